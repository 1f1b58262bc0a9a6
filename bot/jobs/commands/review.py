"""`review` computes the evidence for a pull request, and has the reviewer read it. It commits nothing."""

import time

from agents.errors import InputError
from agents.evidence.counterexamples import passes_on
from agents.journal import Ending, Run
from agents.journal.task import EarlierConcern, ReviewSubject, VerifySubject
from agents.roles.review_diff import review_diff
from bot.github import Clone
from bot.github.models import Pull
from bot.jobs import pinned_commits, reviews, tasks, verify_runs
from bot.jobs.authorize import AuthorizedComment
from bot.jobs.context import JobContext
from bot.jobs.thread_state import PullVerdict
from bot.lifecycle import Goal
from merge import merge_trees

MAX_EARLIER = 20


def handle(ctx: JobContext, comment: AuthorizedComment) -> None:
    """Begin a run that reviews the open pull request. Raises InputError if there is none."""
    message, thread = comment.message, ctx.thread
    if not (pull := pinned_commits.open_pull(ctx, comment)):
        raise InputError("There is no pull request here to review.")
    text = message.subject if message.on_pull else tasks.subject_of(pull)
    record, run = tasks.run_for(ctx, comment, pull, text, Goal.REVIEW)
    subject = _subject(ctx, pull, run.task.baseline, has_focus=bool(message.command.remark))
    record.request([comment.asker])
    thread.begin(record, Run(run.task.model_copy(update={"review": subject})), comment.item)


def _subject(ctx: JobContext, pull: Pull, head: str, has_focus: bool) -> ReviewSubject:
    """Prepare a review's input: the diff, the test evidence and the concerns of earlier reviews.

    Unless the thread has a verdict for this change, it runs the tests and keeps one. The diff is that since
    the last review, unless the request has a focus. Raises InputError if it is empty or too large.
    """
    clone, state = ctx.clone, ctx.thread.state
    base, last = clone.fork_point(pull.base.ref, head), _last_review(ctx, pull.number)
    start = _last_reviewed_tree(clone, last, base) if last and not has_focus else None
    diff, unread = review_diff(clone.repository, base, start or base, head)
    if start and not (diff or unread):
        focus = f"`@{ctx.github.bot.slug} review the error handling`"
        raise InputError(
            f"Nothing has changed since the last review. For a second look, name a subject: {focus}."
        )
    if not (diff or unread):
        raise InputError("This pull request changes nothing, so there is nothing to review.")
    verdict = state.verdicts.get(pull.number)
    if verdict is None or not verdict.is_for(base, head):
        change = VerifySubject(base=base, branch=pull.base.ref)
        evidence = verify_runs.compute(ctx, pull.number, change, head, trusted=not pull.from_fork)
        verdict = state.verdicts[pull.number] = PullVerdict(commit=head, evidence=evidence, at=time.time())
    return ReviewSubject(
        base=base,
        evidence=verdict.evidence,
        diff=ctx.redact(diff),
        since=last.task.baseline if last and start else None,
        unread=list(unread),
        unread_reasons=unread,
        earlier=_earlier_concerns(ctx, pull, base, head, last) if last else [],
    )


def _last_review(ctx: JobContext, number: int) -> Run | None:
    """Return the latest run that submitted a review of pull request `number`, or None."""
    for record in reversed(ctx.thread.state.runs):
        if record.goal == Goal.REVIEW and record.pull == number:
            run = ctx.thread.run(record)
            if any(reviews.is_submitted(run, ending) for ending in run.all(Ending)):
                return run
    return None


def _last_reviewed_tree(clone: Clone, last: Run, base: str) -> str | None:
    """Return the tree of the last reviewed change merged onto `base`, or None if that conflicts.

    A rebase alone then shows as no change.
    """
    assert last.task.review
    old_base, old_head = clone.fetch_commit(last.task.review.base), clone.fetch_commit(last.task.baseline)
    merged = merge_trees(clone.repository.path, old_base, old_head, base)
    return merged.tree if merged.clean else None


def _earlier_concerns(ctx: JobContext, pull: Pull, base: str, head: str, last: Run) -> list[EarlierConcern]:
    """Return the last review's open concerns, running each one's test to see if `head` has fixed it."""
    repository, name, config = ctx.clone.repository, ctx.thread.repository, ctx.default_branch()[1]
    with ctx.services.environments(repository, name, config, ctx.cancel, not pull.from_fork) as environment:
        earlier = []
        for concern in reviews.standing_concerns(last)[:MAX_EARLIER]:
            is_fixed = None
            if test := concern.test:
                tree = repository.tree_with(head, test.files)
                is_fixed = passes_on(environment(base, ()), tree, test.command)
            earlier.append(EarlierConcern(concern=concern, mended=is_fixed))
        return earlier
