"""The steps that all CI repairs share before any model is asked. A step raises NoRepair to decline."""

from contextlib import suppress

from agents.journal import Run
from agents.pipeline.check_tasks import check_facts, check_text
from agents.pipeline.failing_checks import fails_in_sandbox
from agents.reports.failed_checks import FailedChecks
from agents.reports.triage import Triage
from agents.text import clip
from bot.config.assembly import make_models
from bot.github import Repo
from bot.github.errors import FINAL
from bot.jobs import tasks
from bot.jobs.ci.failed_commit import FailedCommit, NoRepair
from bot.jobs.discussion import pull_description
from bot.jobs.thread_state import CiRepair, RunRecord
from bot.lifecycle import Fate

MAX_NOTES = 5


def rule_out_infrastructure(commit: FailedCommit, failed: FailedChecks) -> None:
    """Raise NoRepair if the failure is not one that a patch can fix. Otherwise do nothing.

    A transient failure has its jobs started again, once, and raises NoRepair too. Neither marks the commit as
    handled, since a re-run may get further and find a real failure.
    """
    triage = failed.triage
    cause = f"{commit.fails(failed.names)}. {triage.explanation}"
    output = clip("\n".join(failure.message or "" for failure in triage.failures[:3]), 1500)
    if triage.rerun and _rerun(commit.ctx.github, failed):
        sentence = f"{cause} Remend has started the failed jobs again, once."
        raise NoRepair("Running it again", sentence, f"rerun:{commit.sha}", output, final=False)
    if not triage.fixable:
        again = any(check.attempt > 1 for check in failed.checks)
        sentence = f"{cause} {'A re-run did not help. ' if again else ''}No patch can fix this."
        raise NoRepair("No patch can fix this", sentence, triage.fingerprint, output, final=False)


def _rerun(github: Repo, failed: FailedChecks) -> bool:
    """Restart the workflow runs whose first attempt failed transiently. True if any was restarted."""
    started = False
    for run in {each.workflow_run for each in failed.checks if each.triage.rerun and each.attempt == 1}:
        with suppress(*FINAL):
            github.actions.rerun(run)
            started = True
    return started


def failure_of(commit: FailedCommit, failed: FailedChecks, before: str | None) -> Triage:
    """Return the triaged failure for the agents: from CI's logs, or else from tests in the sandbox.

    `before` is a commit that should not have the failure. Raises NoRepair if no cause can be found.
    """
    ctx, triage = commit.ctx, failed.triage
    repository, sha = ctx.clone.repository, ctx.clone.fetch_commit(commit.sha)
    if not failed.telling:
        trusted = not (commit.pull and commit.pull.from_fork)
        with ctx.environments(commit.config, trusted) as environment:
            found = fails_in_sandbox(environment, sha, None if commit.by else before, ctx.redact)
        if not (found or (commit.by and triage.excerpt)):
            sentences = [
                f"{commit.fails(failed.names)}, and Remend cannot tell why.",
                *(failed.notes[:MAX_NOTES] or ["It names no test or file, and has no log on GitHub."]),
                "The repository's own tests show no new failure in the sandbox.",
                f"Run the check again, or write {commit.command('fix this')} with the error.",
            ]
            raise NoRepair(
                "The cause is not known", " ".join(sentences), min(failed.keys), triage.excerpt, False
            )
        triage = found or triage
    return triage.in_repository(repository.entries(sha))


def keep_to_limits(commit: FailedCommit, failed: FailedChecks, triage: Triage) -> None:
    """Raise NoRepair if an automatic repair repeats a failure, or exceeds the attempt or cost limit.

    A repair that a person asked for has no such limits.
    """
    state, fails = commit.ctx.thread.state, commit.fails(failed.names)
    if commit.by:
        return
    again = (
        f"To have it try, write {commit.command('fix ci')}" if commit.asker else "Press Fix to have it try"
    )
    if triage.fingerprint in state.ci.fingerprints:
        offered = any(record.ci and record.fate == Fate.SUGGEST for record in state.runs[-1:])
        stands = " The fix that it offered still stands." if offered else ""
        sentence = f"{fails} in the same way as before, so Remend stops.{stands} {again} again."
        raise NoRepair("The same failure again", sentence, f"repeat:{triage.fingerprint}")
    if why := commit.ctx.automation_limit(commit.config):
        key = f"limit:{state.attempts}:{len(state.runs)}:{triage.fingerprint}"
        raise NoRepair("Not repaired", f"{fails}. Remend stops, since {why}. {again}.", key)


def new_run(
    commit: FailedCommit, failed: FailedChecks, triage: Triage, upgrade_base: str | None = None
) -> tuple[RunRecord, Run]:
    """Build the record and run for a CI repair, without storing them. Raises if no model is set."""
    make_models(commit.ctx.settings)  # Without a model, say so now.
    facts = check_facts(triage, upgrade_base=upgrade_base)
    place = commit.pull or commit.asker
    number = place.number if place else None
    return tasks.new_run(
        commit.ctx,
        number,
        commit.pull,
        check_text(triage),
        author=commit.by,
        request=commit.request,
        story=pull_description(commit.pull, commit.ctx.redact) if commit.pull else None,
        notes=failed.notes[:MAX_NOTES],
        check=facts["check"],
        places=facts["places"],
    )


def note_attempt(
    commit: FailedCommit,
    record: RunRecord,
    failed: FailedChecks,
    triage: Triage,
    marker: str | None,
    suggest: bool = False,
) -> None:
    """Record a CI repair attempt in the thread's history and the run's record, and set the run working.

    The commit is marked as handled. `marker` names the check run for the result, and `suggest` offers the
    patch as suggestions. Nothing is stored yet, and nothing may be refused after this.
    """
    history = commit.ctx.thread.state.ci
    history.close(commit.sha)
    history.fingerprints = [*history.fingerprints, triage.fingerprint][-10:]
    if not (record.own and failed.about_titles):
        history.trees = [*history.trees, commit.ctx.clone.repository.tree_of(commit.sha)][-10:]
    keys = sorted(failed.keys.union(record.ci.failures if record.ci else ()))
    record.ci = CiRepair(
        commit=commit.sha, failures=keys, failed_trees=history.trees, marker=marker, suggest=suggest
    )
    record.tentative = False  # The repair starts from what is pushed.
    record.request(automatic=not commit.by)
