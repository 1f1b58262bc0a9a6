"""Bringing a pull request up to date with its base: on request, or when pushes put it in conflict."""

import time

from agents.errors import InputError
from agents.journal import Entry, Run
from bot import render
from bot.github.models import Pull
from bot.jobs import moves, tasks
from bot.jobs.mail import Said
from bot.jobs.state import Asker, Move, Work
from bot.jobs.turn import Turn
from bot.store import Later, Letter, Post
from bot.triggers.requests import REQUEST, Push
from merge import merge_trees

LONGEST_BURST = 15
"""In waits. On a branch that is never quiet, pull requests are still looked at."""


def on_request(turn: Turn, said: Said) -> None:
    message, work = said.message, turn.work_on(said.message.number)
    number = message.number if message.on_pull else work.destination.pull if work else None
    if not number:
        raise InputError("There is no pull request here to rebase.")
    pull = turn.github.pulls.get(number)
    if pull.state != "open":
        raise InputError(tasks.CLOSED)
    if pull.from_fork and not (pull.head.repo and pull.maintainer_can_modify):
        raise InputError("Remend may not push to this fork: it must allow edits by maintainers.")
    head, onto = tasks.head_of(turn, pull), turn.clone.fetch_branch(pull.base.ref)
    if turn.repository.merge_base(onto, head) == onto:
        raise InputError(f"This pull request is already up to date with `{pull.base.ref}`.")
    asker = Asker(feedback=None, number=message.number, thread=message.reply_to)
    turn.state.attempts = 0
    if work and work.destination.own and work.destination.pull == number:
        work.config = turn.default_branch()[1]
        entries = _rebase(turn, work, turn.run_of(work), pull, head, onto)
        work.askers.append(asker)
        work.automatic = False
        turn.resume(work)
        turn.journal(work, [said.letter]).write(*entries)
        return
    request = f"Bring this pull request up to date with `{pull.base.ref}`, and keep what it does."
    text = f"{message.title}\n\n{message.body}".strip()
    work, run = tasks.for_pull(turn, pull, text, request=request, author=message.sender.login)
    work.askers.append(asker)
    for entry in _rebase(turn, work, run, pull, work.head, onto):
        run.add(entry)
    turn.begin(work, run, [said.letter])


def on_push(turn: Turn, letter: Letter, push: Push) -> None:
    if turn.lease.thread == push.thread:
        return _route(turn, letter, push)
    for work in [work for work in turn.state.works if work.destination.own and not work.closed]:
        # The letter stays, so that the thread's other pull requests are looked at afterwards.
        if work.destination.pull and work.delivery.patch == "published" and _mend(turn, work):
            return None
    return turn.lease.commit(take=[letter])


def _mend(turn: Turn, work: Work) -> bool:
    """Begin a rebase, if the pull request is in conflict and may be touched."""
    assert work.destination.pull
    pull = turn.github.pulls.get(work.destination.pull)
    if pull.state != "open":
        return False
    head, onto = tasks.head_of(turn, pull), turn.clone.fetch_branch(pull.base.ref)
    tried = onto == work.rebasing
    if tried or not turn.repository.conflicts(head, onto) or turn.github.reviews.approved(pull.number):
        return False
    work.config = turn.default_branch()[1]
    if why := turn.may_automate(work.config):
        sentence = f"This is in conflict. Remend leaves it, since {why}."
        body = render.message(f"{sentence} To bring it up to date, write `@{work.delivery.slug} rebase`.")
        turn.say(pull.number, body, f"conflict:{head}")
        return False
    entries = _rebase(turn, work, turn.run_of(work), pull, head, onto)
    work.automatic = True
    turn.state.attempts += 1
    turn.resume(work)
    turn.journal(work).write(*entries)
    return True


def _route(turn: Turn, letter: Letter, push: Push) -> None:
    """Once a branch has been quiet for a while, tell each of Remend's pull requests that targets it."""
    inbox = [(other, REQUEST.validate_json(other.body)) for other in turn.lease.inbox()]
    burst = [other for other, request in inbox if isinstance(request, Push) and request.branch == push.branch]
    if letter not in burst:  # It went with an earlier one.
        return
    wait = turn.settings.push_wait
    left = min(burst[-1].received + wait, burst[0].received + wait * LONGEST_BURST) - time.time()
    if left > 0:
        raise Later(left)
    own = [pull for pull in turn.github.pulls.open(push.branch) if turn.github.bot.owns(pull.user)]
    turn.lease.commit(take=burst, post=[Post(f"{turn.name}#{pull.number}", letter.body) for pull in own])


def _rebase(turn: Turn, work: Work, run: Run, pull: Pull, head: str, onto: str) -> list[Entry]:
    repository = turn.repository
    start = repository.merge_base(onto, head)
    merged = merge_trees(repository.path, start, head, onto)
    if merged.clean and merged.tree == repository.tree_of(onto):
        raise InputError(f"Nothing would be left of this pull request: `{pull.base.ref}` has all of it.")
    work.destination.base = pull.base.ref
    moves.notice(turn, work, head, on_base=False)
    work.moves.append(Move(before=work.rebasing or start, after=onto, baseline=onto))
    work.rebasing = onto
    by_people = repository.authored_paths(start, head, but=turn.github.bot.login)
    return moves.rebase_entries(turn, work, run, work.published_step, onto, [merged], by_people)
