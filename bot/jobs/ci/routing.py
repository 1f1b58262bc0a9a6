"""Checks and buttons arrive in the repository's inbox, and are passed on to the thread that they concern."""

from bot.jobs.ci.branch import repairing_thread, watching_thread
from bot.jobs.ci.memory import MAX_REMEMBERED
from bot.jobs.ci.scene import APPLY, marker_for
from bot.jobs.turn import Turn
from bot.store import Letter, Post
from bot.triggers.requests import REQUEST, Button, CheckEvent


def together(turn: Turn, letter: Letter, check: CheckEvent) -> tuple[list[Letter], Letter | None]:
    """The letters that say the same of one commit, and the oldest that speaks for them: a failure, if any."""
    requests = ((other, REQUEST.validate_json(other.body)) for other in turn.lease.inbox())
    same = {
        other: request
        for other, request in requests
        if isinstance(request, CheckEvent) and _subject(request) == _subject(check)
    }
    if letter not in same:  # It went with an earlier one.
        return [], None
    return list(same), min(same, key=lambda other: (not same[other].failed, other.id))


def _subject(check: CheckEvent) -> object:
    return check.head_sha, check.branch, check.pulls


def route_check(turn: Turn, letter: Letter, check: CheckEvent) -> None:
    """A letter that is passed on names one pull request, or none for the default branch."""
    letters, speaker = together(turn, letter, check)
    if letter != speaker:
        return
    default = turn.state.repo.default_branch
    numbers = check.pulls or ([] if check.branch == default and not check.failed else _pulls(turn, check))
    threads: dict[str, tuple[int, ...]] = {f"{turn.name}#{number}": (number,) for number in numbers}
    if check.branch == default or not (check.branch or numbers):
        threads[watching_thread(turn.name)] = ()
    posts = [
        Post(thread, check.model_copy(update={"pulls": pulls, "branch": None}).model_dump_json())
        for thread, pulls in threads.items()
    ]
    turn.save(letters, post=posts)


def _pulls(turn: Turn, check: CheckEvent) -> list[int]:
    """A status, and any check on a fork's commit, names no pull request. Listing them is dear."""
    known = turn.state.ci.pulls
    if check.head_sha not in known:
        if not (numbers := [pull.number for pull in turn.github.pulls.with_head(check.head_sha)]):
            return []
        turn.state.ci.pulls = known = dict([*known.items(), (check.head_sha, numbers)][-MAX_REMEMBERED:])
    return known[check.head_sha]


def route_button(turn: Turn, letter: Letter, button: Button) -> None:
    """The marker, and not GitHub's list of pull requests, says which thread made the check run."""
    place, pulls = button.external_id.removeprefix("ci:"), tuple[int, ...]()
    if place.isascii() and place.isdigit():
        thread, pulls = f"{turn.name}#{place}", (int(place),)
    elif button.external_id != marker_for(None):
        return turn.lease.commit(take=[letter])
    elif button.identifier.startswith(APPLY):
        thread = repairing_thread(turn.name, button.head_sha)
    else:
        thread = watching_thread(turn.name)
    body = button.model_copy(update={"pulls": pulls}).model_dump_json()
    return turn.lease.commit(take=[letter], post=[Post(thread, body)])
