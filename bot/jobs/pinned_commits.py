"""Pins a command to the head and base that its writer saw. Commands get their pull request only from here.

The author of a pull request can push at any time, and a writer's command vouches only for what was there
when it was written. The pin is stored when the command is authorised, so no wait, crash or other worker
moves it. It follows only Remend's own commits on top of it.
"""

from agents.errors import InputError
from bot.github.models import Pull
from bot.github.pulls import PinnedPull
from bot.jobs.authorize import AuthorizedComment
from bot.jobs.context import JobContext
from bot.jobs.thread import Thread, load_state
from bot.jobs.thread_state import HeadChange, Pin
from bot.lifecycle import find_run
from bot.store import InboxItem
from bot.triggers.requests import REQUEST, Message, PullPush

MAX_HEAD_CHANGES = 200
CLOSED = "The pull request is closed, so nothing was changed."
UNKNOWN_HEAD = (
    "This pull request may have been pushed to since you wrote that, and Remend cannot tell which commit you "
    "saw. Nothing was done. Check its latest commit, then ask again."
)


def pull_of(ctx: JobContext, comment: AuthorizedComment) -> PinnedPull | None:
    """Fetch the pull request that a command is about, at the head and base that its writer saw.

    The head follows Remend's own pushes on top of it, and a missing pin is stored. Returns None on an issue
    that has no pull request. Raises InputError if that head cannot be established.
    """
    if not (number := _pull_number(ctx.thread, comment.message)):
        return None
    pull, pin = ctx.github.pulls.get(number), ctx.thread.state.pins.get(comment.key)
    if not pin or pin.pull != number:  # Remend opened it while the command waited.
        pin = _store_pin(ctx.thread, comment, pull)
    if not pin.head:
        raise InputError(UNKNOWN_HEAD)
    head, own_pushes = pin.head, _own_pushes(ctx.thread, number)
    # The API lags a push by some seconds, so git is asked whether Remend's commit is still there.
    latest = ctx.clone.fetch_latest(pull) if head in own_pushes and pull.state == "open" else pull.head.sha
    while head in own_pushes and head != latest:
        head = own_pushes.pop(head)
    base = pull.base.model_copy(update={"ref": pin.base_ref, "sha": pin.base_sha})
    return PinnedPull.at(pull, head).model_copy(update={"base": base, "moved": head != latest})


def open_pull(ctx: JobContext, comment: AuthorizedComment) -> PinnedPull | None:
    """Fetch the command's pull request as its writer saw it, or None. Raises InputError if closed."""
    pull = pull_of(ctx, comment)
    if pull and pull.state != "open":
        raise InputError(CLOSED)
    return pull


def pin_command(ctx: JobContext, comment: AuthorizedComment) -> None:
    """Store the pull request's head and base for a newly authorised command, unless they are stored."""
    number = _pull_number(ctx.thread, comment.message)
    if number and comment.key not in ctx.thread.state.pins:
        _store_pin(ctx.thread, comment, ctx.github.pulls.get(number))


def record_push(thread: Thread, item: InboxItem, push: PullPush) -> None:
    """Add a push to the log in the repository's thread. It is stored when its item is taken."""
    changes, change = thread.state.head_changes, _head_change(item, push)
    if change not in changes:
        thread.state.head_changes = [*changes, change][-MAX_HEAD_CHANGES:]


def _pull_number(thread: Thread, message: Message) -> int | None:
    """Return the number of the message's pull request, or of its issue's latest one, or None."""
    if message.on_pull:
        return message.number
    record = find_run(thread.state.runs, message.number)
    return record.pull if record else None


def _store_pin(thread: Thread, comment: AuthorizedComment, pull: Pull) -> Pin:
    """Work out, store and return the head and base that the comment's writer saw.

    The pins of comments that have left the inbox are dropped.
    """
    head = _head_seen(thread, comment, pull)
    pin = Pin(pull=pull.number, head=head, base_ref=pull.base.ref, base_sha=pull.base.sha)
    waiting = {
        AuthorizedComment(item, request).key
        for item, request in thread.inbox()
        if isinstance(request, Message)
    }
    thread.save_pin(comment.key, pin, keep=waiting)
    return pin


def _head_seen(thread: Thread, comment: AuthorizedComment, pull: Pull) -> str | None:
    """Return the pull request's head when the comment was written, or None if that is not known."""
    message = comment.message
    if message.source == "push":
        return message.head or message.command.target
    if message.head:
        return message.head
    changes = _head_changes(thread, pull.number)
    earlier = [change for change in changes if not _is_later(change, comment)]
    if later := [change for change in changes if _is_later(change, comment)]:
        if not later[0].before:  # This is the event of its opening, which came late.
            return (earlier[-1] if earlier else later[0]).after
        event_is_missing = earlier and later[0].before not in {change.after for change in earlier}
        return None if event_is_missing else later[0].before
    # The event of a push may be late or lost, but GitHub also says when a fork was last pushed to.
    pushed_at = pull.head.repo.pushed_at if pull.from_fork and pull.head.repo else None
    if not (pushed_at and message.written_at and pushed_at > message.written_at):
        return pull.head.sha
    is_own = pull.head.sha in _own_pushes(thread, pull.number).values()
    return pull.head.sha if is_own or pull.merged_at else None


def _is_later(change: HeadChange, comment: AuthorizedComment) -> bool:
    """Whether the push came after the comment was written.

    Events arrive in any order, so GitHub's clock decides. Within one second, the order of arrival does.
    """
    written_at = comment.message.written_at
    if change.pushed_at and written_at and change.pushed_at != written_at:
        return change.pushed_at > written_at
    return change.received > comment.item.received


def _head_changes(thread: Thread, number: int) -> list[HeadChange]:
    """The known changes of a pull request's head, oldest first."""
    # An event is logged in the transaction that takes it, so reading in this order misses none.
    items = thread.store.inbox(thread.repository)
    state = load_state(thread.store, thread.store.state(thread.repository))
    changes = list(state.head_changes) if state else []
    for item in items:
        if isinstance(request := REQUEST.validate_json(item.body), PullPush):
            changes.append(_head_change(item, request))
    return sorted(
        (change for change in changes if change.pull == number),
        key=lambda change: (change.pushed_at.timestamp() if change.pushed_at else 0, change.received),
    )


def _head_change(item: InboxItem, push: PullPush) -> HeadChange:
    """Convert a pull request's push event to the HeadChange that is logged for it."""
    return HeadChange(
        pull=push.pull, before=push.before, after=push.head, pushed_at=push.pushed_at, received=item.received
    )


def _own_pushes(thread: Thread, number: int) -> dict[str, str]:
    """Map each head of pull request `number` that Remend pushed over to the head that it pushed."""
    pushes: dict[str, str] = {}
    for record in thread.state.runs:
        if record.pull == number:
            pushes |= record.destination.pushes
    return pushes
