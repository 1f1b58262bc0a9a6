"""`apply` releases the one patch that is waiting for it."""

from agents.errors import InputError
from bot.jobs.mail import Said
from bot.jobs.state import Asker, Work
from bot.jobs.turn import Turn

WAITING = ("proposed", "held", "suggested", "refused")


def release(turn: Turn, said: Said) -> None:
    message = said.message
    work = turn.work_on(message.number)
    if not work:
        raise InputError("There is no patch here to apply.")
    check(turn, work, message.command.target, said.letter.received)
    work.askers.append(Asker(feedback=None, number=message.number, thread=message.reply_to))
    turn.resume(work)
    turn.save([said.letter])


def check(turn: Turn, work: Work, name: str | None, asked_at: float) -> None:
    """Mark the patch as released, unless the person may have meant another one."""
    run = turn.run_of(work)
    result = run.result
    if not result or not result.patch or work.delivery.patch not in WAITING:
        raise InputError("There is no patch here that is waiting to be applied.")
    author = run.last_step("patch", result.step) or run.last_step("solo", result.step)
    named = name and (result.patch.tree.startswith(name) or (author and author.id == name))
    if not (named if name else asked_at >= result.at):
        command = f"@{work.delivery.slug} apply {result.patch.id}"
        raise InputError(
            f"That patch is stale, so nothing was applied. Read the latest one, then write `{command}`."
        )
    work.released, work.due = result.outcome, True
    work.automatic, turn.state.attempts = False, 0
