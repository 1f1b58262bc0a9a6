"""Verify runs: the evidence for anyone's pull request, shown as a check run and one comment.

The run is stored before its check run is created, and its report completes that check run. A stored run
always reaches its report, so no check run stays in progress.
"""

import time
from collections.abc import Sequence
from contextlib import suppress

import structlog

from agents import pipeline
from agents.evidence import Evidence, gather
from agents.journal import Ending, Run, Task
from agents.journal.task import VerifySubject
from agents.pipeline import verify
from agents.text import to_json
from bot import render
from bot.config.remend_yml import Config
from bot.github.errors import FINAL
from bot.github.models import Annotation, Pull
from bot.jobs.comments import Comments
from bot.jobs.context import JobContext
from bot.jobs.thread import Thread
from bot.jobs.thread_state import Destination, LiveComment, PullVerdict, RunRecord
from bot.lifecycle import Asker, Goal
from bot.store import InboxItem
from bot.triggers import visible_text

log = structlog.get_logger()

CHECK = "Remend verify"


def begin(
    ctx: JobContext,
    take: Sequence[InboxItem],
    pull: Pull | None,
    subject: VerifySubject,
    head: str,
    marker: str,
    author: str = "",
    askers: Sequence[Asker] = (),
    evidence: Evidence | None = None,
) -> None:
    """Store a run that verifies the commit `head`, and remove the requests in `take` from the inbox.

    Given `evidence`, the run only reports it. Without an `author` it is automatic. `marker` names the check
    run: each request has its own, since annotations cannot be taken back.
    """
    thread, repo = ctx.thread, ctx.thread.state.repo
    task = Task(
        text=ctx.redact(visible_text(pull.title)) if pull else f"Merge queue for {subject.branch}",
        baseline=head,
        workflow="verify",
        verify=subject,
        author=author,
        source=f"{repo.full_name}#{pull.number}" if pull else repo.full_name,
        private=repo.private,
    )
    # A merge queue's commit also holds the pull requests ahead of this one, and any may be a fork's.
    from_fork = subject.merge_queue or not pull or pull.from_fork
    record = RunRecord(
        run=task.run,
        goal=Goal.VERIFY,
        pull=pull.number if pull else None,
        own=False,
        askers=tuple(askers),
        automatic=not author,
        config=Config(),  # The real one is read when the tests run, so that an error in it ends the check.
        destination=Destination(base=subject.branch, head=head, from_fork=from_fork),
        # The pull request's comment speaks for its head. Any other commit gets only the check.
        comment=LiveComment(number=pull.number if pull and pull.head.sha == head else None),
        check_marker=marker,
    )
    run = verify.new_run(task)
    if evidence:
        run = run.after(verify.conclude(evidence))
        record.end()
    # `Thread.begin` would change the count of automatic repairs, which a verdict must neither use nor reset.
    thread.state.runs.append(record)
    thread.save(take, grown=run, append={run.id: [to_json(entry) for entry in run.entries]})


def advance(ctx: JobContext, record: RunRecord) -> None:
    """Do a verify run's work: show its check as in progress, run the tests, and journal the verdict.

    The run fails instead if it keeps crashing its workers, or the pull request changes nothing.
    """
    journal, started = ctx.thread.journal(record), time.monotonic()
    subject, head = journal.run.task.verify, journal.run.task.baseline
    assert subject
    if pipeline.start_attempt(journal):
        return
    summary = render.message("They run without the change, and with it.")
    ctx.github.checks.put(
        head, CHECK, record.check_marker, title="Running the tests", summary=summary, conclusion=None
    )
    clone = ctx.clone
    if not clone.repository.changed_paths(clone.fetch_commit(subject.base), clone.fetch_commit(head)):
        cause = "This pull request changes nothing, so there is nothing to verify."
        pipeline.fail(journal, cause, "Push a change, then ask again.")
        return
    trusted = not record.destination.from_fork
    evidence = compute(ctx, record.pull, subject, head, trusted)
    journal.write(*verify.conclude(evidence, time.monotonic() - started))


def compute(
    ctx: JobContext, number: int | None, subject: VerifySubject, head: str, trusted: bool
) -> Evidence:
    """Run the tests without and with the change up to `head`, and return the redacted evidence.

    A writer's earlier acceptance of weakened tests on pull request `number` carries over if it still holds.
    """
    paths = ctx.clone.repository.changed_paths(subject.base, head)
    with ctx.environments(ctx.default_branch()[1], trusted) as environment:
        evidence = gather(environment(subject.base, tuple(paths)), head).redacted(ctx.redact)
    if number and evidence.weakened:
        for earlier in _earlier_evidence(ctx.thread, number):
            if earlier.accepted_by and _acceptance_holds(earlier, evidence, subject.merge_queue):
                return evidence.accepted(earlier.accepted_by)
    return evidence


def complete_check(comments: Comments, record: RunRecord, run: Run, ending: Ending) -> None:
    """Complete a verify run's check run, with its conclusion, report and annotations.

    If there is no report or GitHub refuses it, a short message takes its place.
    """
    evidence, head = run.evidence_at(None), run.task.baseline

    def put(title: str, summary: str, annotations: Sequence[Annotation] = ()) -> None:
        """Post the completed check run with this title, summary and annotations."""
        comments.github.checks.put(
            head,
            CHECK,
            record.check_marker,
            title=title,
            summary=comments.redact(summary),
            conclusion=_conclusion(ending, evidence),
            annotations=annotations,
        )

    publication = comments.publication(record, run)
    view = render.view_of(run, publication)
    title = view.status.headline
    if evidence and not record.obstacle:
        try:
            return put(title, render.verdict_comment(run, publication), _annotations(evidence))
        except FINAL as error:
            log.warning("GitHub refused the check run's report", cause=str(error))
    with suppress(*FINAL):
        put(title, render.message(f"{ending.cause} {view.next_step}".strip()))
    return None


def show(ctx: JobContext, record: RunRecord, run: Run, evidence: Evidence) -> None:
    """Post or edit the pull request's verdict comment, and keep the verdict for `accept` and `review`.

    It does nothing if the verified commit was not the pull request's head.
    """
    number, head = record.comment.number, run.task.baseline
    if not number:
        return
    ctx.thread.state.verdicts[number] = PullVerdict(commit=head, evidence=evidence, at=time.time())
    with suppress(*FINAL):
        body = ctx.redact(render.verdict_comment(run, ctx.comments.publication(record, run)))
        posted = ctx.github.issues.put_comment(number, body, render.marker("verdict", number))
        record.comment.url = posted.html_url or None


def _earlier_evidence(thread: Thread, number: int) -> list[Evidence]:
    """Return the evidence of Remend's patches on a pull request, and of its last verdict."""
    runs = [thread.run(record) for record in thread.state.agent_runs if record.pull == number]
    found = [run.evidence_at(run.result.step) for run in runs if run.result]
    if verdict := thread.state.verdicts.get(number):
        found.append(verdict.evidence)
    return [evidence for evidence in found if evidence]


def _acceptance_holds(accepted: Evidence, new: Evidence, merge_queue: bool) -> bool:
    """Whether a writer's acceptance of weakened tests in `accepted` also covers the `new` evidence.

    It is for the files that were shown, and the edits to tests that were listed. On another base the same
    files may weaken more tests. A merge queue has other files, but the same edits.
    """
    if accepted.tree != new.tree and not merge_queue:
        return False
    if (accepted.baseline, accepted.tree) == (new.baseline, new.tree):
        return True
    return accepted.lists_edits_of(new)


def _conclusion(ending: Ending, evidence: Evidence | None) -> str:
    """Return the check run's conclusion for a verify run: `success`, `failure` or `cancelled`.

    It is never `neutral`, which GitHub counts as a pass for a required check.
    """
    if not evidence:
        return "cancelled" if ending.outcome == "stopped" else "failure"
    return "failure" if evidence.outcome == "unverified" else "success"


def _annotations(evidence: Evidence) -> list[Annotation]:
    """Return a check run annotation for each weakened test and each warning in the evidence."""
    weakened = "failure" if evidence.awaits_acceptance else "notice"
    levels = [(each, weakened) for each in evidence.weakened] + [(w, "warning") for w in evidence.warnings]
    return [
        Annotation(
            path=each.path,
            start_line=max(each.line, 1),
            end_line=max(each.line, 1),
            annotation_level=level,
            title=each.kind,
            message=f"{each.text}\n{each.edit}".strip(),
        )
        for each, level in levels
    ]
