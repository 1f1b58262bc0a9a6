"""Verify runs that GitHub asks for: Re-run on the check, a change of base, and a merge queue's commit.

Each event arrives in the repository's inbox, which decides whether there is work. If so it is passed on to
the pull request's thread, which knows what has been accepted there.
"""

import re
from contextlib import suppress

import structlog

from agents.journal.task import VerifySubject
from bot import render
from bot.github import Repo
from bot.github.errors import FINAL
from bot.github.models import CheckRun, Pull
from bot.jobs import verify_runs
from bot.jobs.context import JobContext
from bot.jobs.thread import Thread
from bot.store import InboxItem, NewItem
from bot.triggers.requests import CheckRerun, MergeGroup

log = structlog.get_logger()

QUEUE_THREAD = "queue"
"""The thread for a merge queue's commit whose pull request is not known."""
QUEUE_MARKER = re.compile(r"queue:(?P<pull>[0-9]*):(?P<base>[0-9a-f]+):(?P<branch>[^:]+):.*")
"""The marker of a check on a merge queue's commit holds what is needed to run it again."""


def on_rerun(ctx: JobContext, item: InboxItem, rerun: CheckRerun) -> None:
    """Handle Re-run or a change of base: forward it to the pull request's thread, or verify there.

    The commit that the check is on is verified, whatever has been pushed since.
    """
    if not ctx.thread.name:
        if not rerun.retargeted or ctx.default_branch()[1].verify == "always":
            _route_rerun(ctx.thread, ctx.github, item, rerun)
        return
    pull, head = ctx.github.pulls.get(rerun.pulls[0]), ctx.clone.fetch_commit(rerun.head_sha)
    subject = VerifySubject(base=ctx.clone.fork_point(pull.base.ref, head), branch=pull.base.ref)
    verify_runs.begin(ctx, [item], pull, subject, head, f"verify:{_key(item)}", rerun.sender.login)


def on_merge_group(ctx: JobContext, item: InboxItem, group: MergeGroup) -> None:
    """Handle a merge queue's commit: forward it if it needs the check, or verify it in its thread.

    Only a writer can put a pull request in the queue, so its code may be run, whoever sent the event.
    """
    pull = None
    with suppress(*FINAL):
        pull = ctx.github.pulls.get(group.pull) if group.pull else None
    if ctx.thread.name:
        subject = VerifySubject(base=group.base_sha, branch=group.branch, merge_queue=True)
        marker = f"queue:{group.pull or ''}:{group.base_sha}:{group.branch}:{_key(item)}"
        verify_runs.begin(ctx, [item], pull, subject, group.head_sha, marker)
    elif _may_be_required(ctx.github, pull) or ctx.default_branch()[1].verify == "always":
        _route_group(ctx.thread, item, group)


def _may_be_required(github: Repo, pull: Pull | None) -> bool:
    """Whether the verify check may be required: the pull request's head has it, or is unknown.

    A pull request enters the queue only with its required checks, so one that it lacks is not required.
    """
    return not pull or bool(_latest_check(github, pull.head.sha))


def _route_group(thread: Thread, item: InboxItem, group: MergeGroup) -> None:
    """Forward a merge queue's event to its pull request's thread, or else to the queue's thread."""
    thread.save([item], post=[NewItem(thread.sibling(group.pull or QUEUE_THREAD), group.model_dump_json())])


def _route_rerun(thread: Thread, github: Repo, item: InboxItem, rerun: CheckRerun) -> None:
    """Forward a writer's Re-run of the verify check to each pull request or merge queue it is for.

    If no open pull request has the commit, the earlier conclusion is posted again.
    """
    if rerun.check not in (None, verify_runs.CHECK) or not (check := _latest_check(github, rerun.head_sha)):
        return
    if not github.can_write(rerun.sender.login):
        log.info("ignored a re-run by someone without write access", sender=rerun.sender.login)
    elif queued := QUEUE_MARKER.fullmatch(check.external_id):
        group = MergeGroup(
            **rerun.model_dump(include={"installation_id", "repo", "sender", "head_sha"}),
            base_sha=queued["base"],
            branch=queued["branch"],
            pull=int(queued["pull"]) if queued["pull"] else None,
        )
        _route_group(thread, item, group)
    # The event names no pull request from a fork.
    elif numbers := rerun.pulls or [pull.number for pull in github.pulls.with_head(rerun.head_sha)]:
        posts = [
            NewItem(thread.sibling(number), rerun.model_copy(update={"pulls": (number,)}).model_dump_json())
            for number in numbers
        ]
        thread.save([item], post=posts)
    elif check.conclusion:  # GitHub shows the suite as queued until a check run answers.
        github.checks.put(
            rerun.head_sha,
            verify_runs.CHECK,
            f"verify:{_key(item)}",
            title="Not run again",
            summary=render.message("No open pull request has this head, so the earlier result stands."),
            conclusion=check.conclusion,
        )


def _latest_check(github: Repo, sha: str) -> CheckRun | None:
    """Fetch Remend's verify check run on a commit, or None if it has none."""
    checks = github.checks
    return next(
        (each for each in checks.on(sha) if each.name == verify_runs.CHECK and checks.is_own(each)), None
    )


def _key(item: InboxItem) -> str:
    """Return an id for an inbox item, which makes the marker of its check run unique."""
    return f"{item.id}-{item.received:.3f}"
