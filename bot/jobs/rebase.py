"""Bringing a pull request up to date with its base. A push that puts one in conflict starts this."""

import time
from contextlib import suppress

from agents.environments.lock_merges import merge_patch
from agents.errors import InputError
from agents.journal import Entry, Run
from agents.pipeline.host_operations import carry_merged
from bot import render
from bot.github import Clone, Repo
from bot.github.errors import FINAL
from bot.github.models import Pull
from bot.jobs import moved_code
from bot.jobs.context import JobContext
from bot.jobs.thread import Thread, load_state
from bot.jobs.thread_state import Move, RunRecord
from bot.lifecycle import AWAITING_APPLY, IDLE, Asker
from bot.render.publication import BaseConflict
from bot.store import InboxItem, NewItem, RetryLater
from bot.triggers.requests import PullPush, Push

LONGEST_BURST = 15
"""The longest wait for a quiet branch, in multiples of `push_wait`, so that a busy one is checked too."""


def rebase(
    clone: Clone, bot: str, record: RunRecord, run: Run, pull: Pull, head: str, onto: str
) -> list[Entry]:
    """Merge the pull request's `head` onto the base commit `onto`, and return the journal entries.

    The run's destination records the new base, any conflict, and that it is rebasing. `bot` is Remend's
    login, which tells its commits from people's. Raises InputError if the base already has the whole change.
    """
    repository, destination = clone.repository, record.destination
    start = repository.merge_base(onto, head)
    merged = merge_patch(repository, start, head, onto)
    if merged.clean and merged.tree == repository.tree_of(onto):
        raise InputError(f"Nothing would be left of this pull request: `{pull.base.ref}` has all of it.")
    destination.base = pull.base.ref
    if repository.conflicts(head, onto):
        destination.conflict = BaseConflict(branch=pull.base.ref, commit=onto)
    moved_code.record_new_head(clone, record, head)
    destination.moves.append(Move(before=destination.rebasing or start, after=onto, baseline=onto))
    destination.rebasing = onto
    destination.carried[run.next_step_id("rebase")] = len(destination.moves)
    parent = record.pushed.step if record.pushed else None
    return carry_merged(run, repository, parent, onto, [merged], repository.authored_paths(start, head, bot))


def on_push(ctx: JobContext, item: InboxItem, push: Push) -> None:
    """Handle a push to a branch: forward it to Remend's pull requests, or check them for conflicts.

    The repository's thread forwards it, and a pull request's thread checks. A conflict may begin a rebase,
    after which RetryLater keeps the event for the thread's other pull requests.
    """
    if not ctx.thread.name:
        return _route_push(ctx.thread, ctx.github, push, ctx.settings.push_wait)
    for record in ctx.thread.state.runs:
        if record.pull and record.state in (IDLE, AWAITING_APPLY) and (record.own or _in_conflict(record)):
            _check_conflict(ctx, record, ctx.github.pulls.get(record.pull))
        if ctx.thread.active:
            raise RetryLater(0)  # The thread's other pull requests are looked at afterwards.
    return None


def on_pull_push(thread: Thread, push: PullPush) -> None:
    """Ask a pull request's thread to check its known conflict again, which this push may resolve.

    This runs in the repository's thread.
    """
    key = thread.sibling(push.pull)
    state = load_state(thread.store, thread.store.state(key))
    for record in state.runs if state else []:
        if record.pull == push.pull and _in_conflict(record):
            origin = push.model_dump(include={"installation_id", "repo", "sender"})
            again = Push(**origin, branch=record.destination.base).model_dump_json()
            thread.save(post=[NewItem(key, again, f"conflict:{push.pull}:{push.head}")])
            return


def _in_conflict(record: RunRecord) -> bool:
    """Whether the run's pull request has a recorded, unresolved conflict with its base."""
    return bool(record.destination.conflict and not record.destination.conflict.ended_at)


def _check_conflict(ctx: JobContext, record: RunRecord, pull: Pull) -> None:
    """Record whether an open pull request conflicts with its base, and show a change in the run's comment.

    A new conflict on Remend's own idle pull request begins an automatic rebase, if one is allowed.
    """
    if pull.state != "open":
        return
    destination, seen = record.destination, record.destination.conflict
    head, onto = ctx.clone.fetch_latest(pull), ctx.clone.fetch_branch(pull.base.ref)
    if not ctx.clone.repository.conflicts(head, onto):
        if seen and not seen.ended_at:
            destination.conflict = seen.model_copy(update={"ended_at": time.time()})
    elif onto != destination.rebasing and record.own and record.state == IDLE:
        _rebase_unasked(ctx, record, pull, head, onto)
    elif not (seen and seen.commit == onto and not seen.ended_at):
        destination.conflict = BaseConflict(branch=pull.base.ref, commit=onto)
    if destination.conflict != seen and not record.active:
        with suppress(*FINAL):
            ctx.comments.update_live(record, ctx.thread.run(record))


def _rebase_unasked(ctx: JobContext, record: RunRecord, pull: Pull, head: str, onto: str) -> None:
    """Start an automatic rebase of a conflicting pull request, or comment on why Remend will not.

    It will not if the pull request is approved, or past a limit on automatic work.
    """
    clone, github, why = ctx.clone, ctx.github, None
    try:
        record.config = ctx.default_branch()[1]
        why = (
            "it has been approved"
            if github.reviews.approved(pull.number)
            else ctx.automation_limit(record.config)
        )
        if why:
            raise InputError(
                f"Remend leaves it, since {why}. To bring it up to date, write `@{github.bot.slug} rebase`"
            )
        entries = rebase(clone, github.bot.login, record, ctx.thread.run(record), pull, head, onto)
    except InputError as error:
        record.destination.conflict = BaseConflict(branch=pull.base.ref, commit=onto, why_left=why or "")
        body = render.message(f"This is in conflict. {render.as_sentence(error)}")
        ctx.comments.reply(Asker(number=pull.number), body, f"conflict:{head}")
    else:
        record.request(automatic=True)
        ctx.thread.resume(record, entries, take=[])


def _route_push(thread: Thread, github: Repo, push: Push, wait: float) -> None:
    """Forward a push to the threads of Remend's open pull requests against that branch.

    Raises RetryLater until the branch has been quiet for `wait` seconds.
    """
    burst = [
        item for item, other in thread.inbox() if isinstance(other, Push) and other.branch == push.branch
    ]
    left = min(burst[-1].received + wait, burst[0].received + wait * LONGEST_BURST) - time.time()
    if left > 0:
        raise RetryLater(left)
    own = [pull for pull in github.pulls.open(push.branch) if github.bot.owns(pull.user)]
    thread.save(burst, post=[NewItem(thread.sibling(pull.number), burst[-1].body) for pull in own])
