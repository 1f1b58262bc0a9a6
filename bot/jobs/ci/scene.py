"""One red commit: where it is, who wants it mended, and how to speak of it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from agents.evidence.record import name_some
from bot import render
from bot.config import Config
from bot.github.errors import HOPELESS
from bot.github.models import Button, Pull
from bot.jobs.mail import Said
from bot.jobs.turn import Turn
from bot.store import Letter

CHECK_NAME = "Remend"
BRANCH = "ci"
"""Where a pull request has its number in the names of threads and markers, the default branch has this."""
FIX = Button(label="Fix", identifier="fix", description="Repair the failing checks")
APPLY = "apply:"


class Halt(Exception):
    """No repair is made, and this says why. Unasked, each `key` is said once."""

    def __init__(
        self, title: str, sentence: str, key: object, output: str = "", *, final: bool = True
    ) -> None:
        super().__init__(sentence)
        self.title, self.key, self.output, self.final = title, key, output, final


@dataclass(frozen=True)
class Scene:
    turn: Turn
    letter: Letter
    commit: str
    config: Config
    pull: Pull | None = None
    said: Said | None = None
    by: str = ""
    """Who asked for the repair, in `said` or with the button. Without one, it is automatic."""

    @property
    def marker(self) -> str:
        return marker_for(self.pull.number if self.pull else None)

    @property
    def number(self) -> int | None:
        return self.said.message.number if self.said else self.pull.number if self.pull else None

    def command(self, words: str) -> str:
        return f"`@{self.turn.github.bot.slug} {words}`"

    def fails(self, checks: Iterable[str]) -> str:
        names = [code(name) for name in sorted(checks)]
        return f"{name_some(names, 3)} {'fails' if len(names) == 1 else 'fail'} on `{self.commit[:7]}`"

    def show(self, title: str, sentence: str, output: str = "", buttons: Sequence[Button] = ()) -> None:
        put_check(self.turn, self.commit, self.marker, title, render.message(sentence, output), buttons)

    def halt(self, halt: Halt) -> None:
        """Say it in the conversation, if there is one, and take the letter."""
        turn = self.turn
        with suppress(*HOPELESS):
            if self.number:
                key = f"ci:{self.letter.key or self.letter.id}" if self.by else f"ci:{halt.key}"
                thread = self.said.message.reply_to if self.said else None
                turn.say(self.number, render.message(str(halt), halt.output), key, thread)
            else:
                self.show(halt.title, str(halt), halt.output, [FIX])
        if halt.final:
            turn.state.ci.close(self.commit)
        turn.save([self.letter])


def marker_for(pull: int | None) -> str:
    """A pressed button sends it back."""
    return f"ci:{pull or BRANCH}"


def code(name: str) -> str:
    return f"`{' '.join(name.replace('`', ' ').split())[:100] or 'a check'}`"


def put_check(
    turn: Turn, commit: str, marker: str, title: str, summary: str, buttons: Sequence[Button] = ()
) -> None:
    """Always neutral: Remend's own check must never block a merge, or pass for the project's CI."""
    turn.github.checks.put(
        commit, CHECK_NAME, marker, title=title, summary=turn.redact(summary), buttons=buttons
    )
