"""What a finished check, a pressed button and `fix ci` each lead to."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import structlog

from agents.errors import InputError
from bot import render
from bot.config import Config
from bot.jobs import apply, tasks
from bot.jobs.ci import branch, follow_up, pull, routing
from bot.jobs.ci.scene import APPLY, FIX, Halt, Scene, marker_for, put_check
from bot.jobs.ci.survey import Survey, survey
from bot.jobs.mail import Said
from bot.jobs.turn import Turn
from bot.store import Later, Letter
from bot.triggers.requests import Button, CheckEvent

log = structlog.get_logger()

LOOK_SECONDS = 30
"""The last event can come while GitHub still says that its check is running, so events are not enough."""


def on_check(turn: Turn, letter: Letter, check: CheckEvent) -> None:
    if turn.lease.thread == check.thread:
        return routing.route_check(turn, letter, check)
    letters, speaker = routing.together(turn, letter, check)
    if letter != speaker:
        return None
    if len(letters) > 1:
        turn.lease.commit(take=[other for other in letters if other != letter])
    with _refusing(turn, letter, check):
        if check.pulls:
            _on_pull(turn, letter, check, check.pulls[0])
        else:
            _on_branch(turn, letter, check)
    return None


def _on_pull(turn: Turn, letter: Letter, check: CheckEvent, number: int) -> None:
    memory, commit = turn.state.ci, check.head_sha
    work = follow_up.followed(turn, number, commit)
    if not (work or (check.failed and commit not in memory.commits)):
        return turn.lease.commit(take=[letter])
    request = turn.github.pulls.get(number)
    current = request.state == "open" and request.head.sha == commit
    if not (current or (work and work.delivery.commit == commit)):
        return turn.lease.commit(take=[letter])
    scene = Scene(turn, letter, commit, turn.default_branch()[1], request)
    checks = _settled(turn, letter, commit, scene.config)
    if work:
        follow_up.report(turn, work, checks)
    if current and checks.green:
        memory.fingerprints, memory.trees = [], []
    if not (current and checks.failed) or commit in memory.commits:
        return turn.save([letter])
    with _halting(scene):
        pull.unasked(scene, request, checks)
    return None


def _on_branch(turn: Turn, letter: Letter, check: CheckEvent) -> None:
    memory, commit = turn.state.ci, check.head_sha
    if commit in memory.commits or not (check.failed or memory.claims):
        return turn.lease.commit(take=[letter])
    tip, config = turn.default_branch()
    if not branch.is_on(turn, tip, commit):
        return turn.lease.commit(take=[letter])
    scene = Scene(turn, letter, commit, config)
    with _halting(scene):
        if turn.lease.thread == branch.watching_thread(turn.name):
            branch.watch(scene, _settled(turn, letter, commit, config), tip)
        else:
            branch.mend(scene, survey(turn.github, commit, config))
    return None


def _settled(turn: Turn, letter: Letter, commit: str, config: Config) -> Survey:
    """The letter stays in the inbox until every check has finished, or the wait is over."""
    checks = survey(turn.github, commit, config)
    left = letter.received + turn.settings.checks_wait - time.time()
    if checks.pending and left > 0:
        raise Later(min(left, LOOK_SECONDS))
    return checks


def on_request(turn: Turn, said: Said) -> None:
    """On an issue it means the issue's open pull request, or else the default branch."""
    message = said.message
    number = message.number if message.on_pull else turn.work.destination.pull if turn.work else None
    request = turn.github.pulls.get(number) if number else None
    if request and request.state != "open":
        if message.on_pull:
            raise InputError(tasks.CLOSED)
        request = None
    tip, config = turn.default_branch()
    commit = request.head.sha if request else tip
    scene = Scene(turn, said.letter, commit, config, request, said, message.sender.login)
    with _halting(scene):
        checks = _red(scene)
        if request:
            pull.mend(scene, request, checks)
        else:
            branch.mend(scene, checks)


def on_button(turn: Turn, letter: Letter, button: Button) -> None:
    if turn.lease.thread == button.thread:
        return routing.route_button(turn, letter, button)
    if not turn.github.can_write(button.sender.login):
        log.info("ignored a button pressed by someone without write access", sender=button.sender.login)
    elif button.identifier.startswith(APPLY):
        return _apply(turn, letter, button)
    elif button.identifier == FIX.identifier and not _pressed_twice(turn, letter, button):
        with _refusing(turn, letter, button):
            _fix(turn, letter, button)
        return None
    return turn.lease.commit(take=[letter])


def _pressed_twice(turn: Turn, letter: Letter, button: Button) -> bool:
    """This press waited in the inbox while the commit was being repaired."""
    work = turn.work
    return bool(work and work.ci and work.ci.commit == button.head_sha and letter.received < work.delivered)


def _fix(turn: Turn, letter: Letter, button: Button) -> None:
    request = turn.github.pulls.get(button.pulls[0]) if button.pulls else None
    scene = Scene(turn, letter, button.head_sha, turn.default_branch()[1], request, by=button.sender.login)
    with _halting(scene):
        if request and request.head.sha != scene.commit:
            pull.moved(scene)
        elif request:
            pull.mend(scene, request, _red(scene))
        elif turn.lease.thread == branch.watching_thread(turn.name):
            branch.on_fix(scene, _red(scene))
        else:
            branch.mend(scene, _red(scene))


def _apply(turn: Turn, letter: Letter, button: Button) -> None:
    work = turn.work_on(button.pulls[0]) if button.pulls else turn.work
    if not work or (work.ci and work.ci.commit == button.head_sha and work.delivery.patch == "published"):
        return turn.lease.commit(take=[letter])
    try:
        apply.check(turn, work, button.identifier.removeprefix(APPLY), letter.received)
        turn.resume(work)
    except InputError as error:
        if work.number:
            turn.say(work.number, render.message(str(error)), f"ci:{letter.key or letter.id}")
    return turn.save([letter])


def _red(scene: Scene) -> Survey:
    checks = survey(scene.turn.github, scene.commit, scene.config)
    if not checks.failed:
        sentence = f"No check is failing on `{scene.commit[:7]}`."
        running = " Some are still running." if checks.pending else ""
        raise Halt("Nothing to repair", sentence + running, "green", final=False)
    return checks


@contextmanager
def _halting(scene: Scene) -> Iterator[None]:
    try:
        yield
    except Halt as halt:
        scene.halt(halt)


@contextmanager
def _refusing(turn: Turn, letter: Letter, event: CheckEvent | Button) -> Iterator[None]:
    """A broken configuration or a missing model is named on the commit, since there is nobody to answer."""
    try:
        yield
    except InputError as error:
        if isinstance(event, Button) or event.failed:
            summary = render.message(f"Remend cannot repair this commit: {str(error).rstrip('.')}.")
            marker = marker_for(event.pulls[0] if event.pulls else None)
            put_check(turn, event.head_sha, marker, "Not repaired", summary, [FIX])
        turn.lease.commit(take=[letter])
