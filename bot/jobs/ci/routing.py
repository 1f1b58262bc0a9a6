"""Checks and buttons arrive in the repository's inbox, and are passed on to the thread that they concern."""

from bot.github import Repo
from bot.jobs.ci.branch import repairing_thread
from bot.jobs.ci.failed_commit import APPLY, BRANCH, marker_for
from bot.jobs.thread import Thread
from bot.jobs.thread_state import MAX_REMEMBERED, CiHistory
from bot.store import InboxItem, NewItem
from bot.triggers.requests import ButtonPress, CheckEvent


def coalesce(thread: Thread, item: InboxItem, check: CheckEvent) -> bool:
    """Merge the inbox's check events for one commit. Returns whether `item` is the one to handle.

    That is the oldest failure, or else the oldest event. If it is `item`, the others are removed.
    """
    same = {
        other: event
        for other, event in thread.inbox()
        if isinstance(event, CheckEvent)
        if (event.head_sha, event.branch, event.pulls) == (check.head_sha, check.branch, check.pulls)
    }
    kept = min(same, key=lambda other: (not same[other].failed, other.id))
    if kept == item and len(same) > 1:
        thread.save(same.keys() - {kept})
    return kept == item


def route_check(thread: Thread, github: Repo, item: InboxItem, check: CheckEvent) -> None:
    """Forward a check event to the threads of its pull requests, or of the default branch.

    Each forwarded event names one pull request, or none for the default branch.
    """
    on_default = check.branch == thread.state.repo.default_branch
    numbers = list(check.pulls)
    if not numbers and (check.failed or not on_default):
        numbers = _pulls_with_head(github, thread.state.ci, check)
    targets: dict[object, tuple[int, ...]] = {number: (number,) for number in numbers}
    if on_default or not (check.branch or numbers):
        targets[BRANCH] = ()
    posts = []
    for name, pulls in targets.items():
        forwarded = check.model_copy(update={"pulls": pulls, "branch": None})
        posts.append(NewItem(thread.sibling(name), forwarded.model_dump_json()))
    thread.save([item], post=posts)


def _pulls_with_head(github: Repo, history: CiHistory, check: CheckEvent) -> list[int]:
    """Return the numbers of the open pull requests whose head is the check's commit, cached in `history`.

    A status, or a check on a fork's commit, names no pull request, and listing them is expensive.
    """
    sha = check.head_sha
    if sha not in history.pulls and (numbers := [pull.number for pull in github.pulls.with_head(sha)]):
        history.pulls = dict([*history.pulls.items(), (sha, numbers)][-MAX_REMEMBERED:])
    return history.pulls.get(sha, [])


def route_button(thread: Thread, item: InboxItem, button: ButtonPress) -> None:
    """Forward a button press to the thread that made the check run, which its marker names."""
    name, pulls = button.external_id.removeprefix("ci:"), tuple[int, ...]()
    if name.isascii() and name.isdigit():
        pulls = (int(name),)
    elif button.external_id != marker_for(None):
        return
    elif button.identifier.startswith(APPLY):
        name = repairing_thread(button.head_sha)
    body = button.model_copy(update={"pulls": pulls}).model_dump_json()
    thread.save([item], post=[NewItem(thread.sibling(name), body)])
