"""Reports how a CI repair ended, on the failed commit, and CI's result for a patch, in the run's comment."""

from contextlib import suppress

from agents.evidence.record import name_some
from agents.journal import Ending, Run
from bot import render
from bot.github.errors import FINAL
from bot.github.models import Button
from bot.jobs.ci.checks import CommitChecks
from bot.jobs.ci.failed_commit import APPLY, FIX
from bot.jobs.comments import Comments
from bot.jobs.thread_state import RunRecord
from bot.lifecycle import Fate


def report_repair(comments: Comments, record: RunRecord, run: Run, ending: Ending) -> None:
    """Show a CI repair's result on the failed commit's check run, and set the run's CI status.

    The check run offers Apply fix for a patch that was not pushed, or Fix if there is none. After a push it
    is not edited again. A run that repairs no CI is left alone.
    """
    ci, comment, is_pushed = record.ci, record.comment, record.fate == Fate.PUSH
    if ci and ending.patch and ending.patch.tree in ci.failed_trees:
        comment.ci_state, comment.ci = "red", "CI has already failed on this very patch, so Remend stops."
    elif ci and ending.patch and is_pushed and not comment.ci_state:
        comment.ci_state, comment.ci = "waiting", ""
    if not (ci and ci.marker):
        return
    title, buttons = "No fix was pushed", [FIX]
    if is_pushed:
        title = f"A fix is in pull request {record.pull}" if record.own else "A fix is pushed"
        buttons = []
    elif run.result and run.result.patch and record.fate != Fate.REFUSE:
        title = "A fix is ready" if run.result.outcome != "unverified" else "A fix is ready, but not verified"
        name = APPLY + run.result.patch.id
        buttons = [Button(label="Apply fix", identifier=name, description="Commit this patch")]
    shown = comments.publication(record, run)
    note = f"Nobody can reply here. To steer a new repair, write @{shown.slug} fix ci on an issue."
    # The check run is not edited again, so it must not go on waiting for CI.
    shown = shown.model_copy(
        update={"ci_state": None, "notes": shown.notes + ([] if comment.number else [note])}
    )
    comments.check(ci.commit, ci.marker, title, render.live_comment(run, shown), buttons)
    if is_pushed:
        ci.marker = None


def pushed(record: RunRecord, sha: str) -> bool:
    """Whether `sha` is the commit that the run last pushed."""
    return bool(record.pushed and record.pushed.commit == sha)


def report_checks(comments: Comments, record: RunRecord, run: Run, checks: CommitChecks) -> None:
    """Update the run's live comment to say that CI passed or failed, if that has changed."""
    comment, before, sha = record.comment, record.comment.ci, checks.commit[:7]
    if checks.failed:
        comment.ci_state, comment.ci = "red", f"CI fails on {sha}: {name_some(sorted(checks.red), 3)}."
    elif checks.green:
        comment.ci_state, comment.ci = "green", f"CI is green on {sha}."
    if comment.ci != before:
        with suppress(*FINAL):
            comments.update_live(record, run)
