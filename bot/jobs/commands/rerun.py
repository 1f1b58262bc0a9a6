"""`rerun` starts a pull request's failed jobs again. On an issue with none, those of the default branch."""

from agents.errors import InputError
from agents.evidence.record import name_some
from bot import render
from bot.github.models import WorkflowRun
from bot.jobs import pinned_commits
from bot.jobs.authorize import AuthorizedComment
from bot.jobs.ci.checks import latest_workflow_runs, read_checks
from bot.jobs.ci.failed_commit import code
from bot.jobs.context import JobContext


def handle(ctx: JobContext, comment: AuthorizedComment) -> None:
    """Restart the failed GitHub Actions jobs, and reply with the names of their workflows.

    They are those of the open pull request's head, or else of the default branch. The list is stored first,
    so that a retry uses the same one. Raises InputError if there are none.
    """
    history = ctx.thread.state.ci
    if comment.key not in history.reruns:
        # Stored first: once they have been started, they no longer show as failed.
        history.reruns = {comment.key: _failed_runs(ctx, _commit_to_rerun(ctx, comment))}
        ctx.thread.save()
    runs = history.reruns[comment.key]
    for run in runs:
        ctx.github.actions.rerun(run.id, run.run_attempt)
    sentence = f"The failed jobs of {name_some(code(run.name) for run in runs)} are running again."
    ctx.comments.reply(comment.asker, render.message(sentence), comment.key)


def _commit_to_rerun(ctx: JobContext, comment: AuthorizedComment) -> str:
    """Return the commit whose jobs to rerun: the open pull request's head, or the default branch's tip."""
    pull = (
        pinned_commits.open_pull(ctx, comment)
        if comment.message.on_pull
        else pinned_commits.pull_of(ctx, comment)
    )
    return pull.head.sha if pull and pull.state == "open" else ctx.default_branch()[0]


def _failed_runs(ctx: JobContext, sha: str) -> list[WorkflowRun]:
    """List a commit's latest workflow runs that failed, timed out or were cancelled.

    Raises InputError if there are none. A run that waits for approval is left out: to start it would be to
    approve it.
    """
    latest = latest_workflow_runs(ctx.github.actions.runs(sha))
    if failed := [run for run in latest if run.conclusion in ("failure", "timed_out", "cancelled")]:
        return failed
    checks = read_checks(ctx.github, sha, ctx.default_branch()[1], asked=True)
    if any(run.status != "completed" for run in latest):
        raise InputError("GitHub runs a job again only once its workflow has finished. Ask again then.")
    if checks.failed:
        names = name_some(map(code, sorted(checks.red)))
        raise InputError(f"Remend can run only GitHub Actions jobs again. Restart {names} from its own page.")
    raise InputError(f"No job has failed on `{sha[:7]}`.")
