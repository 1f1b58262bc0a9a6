"""After a patch: how its repair ended, on the red commit, and what CI made of it, in the run's comment."""

from contextlib import suppress

from agents.evidence.record import name_some
from agents.journal import Ending
from bot import render
from bot.github.errors import HOPELESS
from bot.github.models import Button
from bot.jobs.ci.scene import APPLY, FIX, put_check
from bot.jobs.ci.survey import Survey
from bot.jobs.state import Work
from bot.jobs.turn import Turn

OFFERED = ("suggested", "proposed", "held")


def delivered(turn: Turn, work: Work, ending: Ending) -> None:
    """A repair of the default branch has no conversation until it opens one, so this may be all it says."""
    if not work.ci:
        return
    if ending.patch and ending.patch.tree in work.ci.failed_trees:
        _set(work, "red", "CI has already failed on this very patch, so Remend stops.")
    elif ending.patch and work.delivery.patch == "published" and not work.delivery.ci_state:
        _set(work, "waiting", "")
    if not work.ci.marker:
        return
    run, buttons = turn.run_of(work), []
    if run.result and run.result.patch and work.delivery.patch in OFFERED:
        title = "A fix is ready" if run.result.outcome != "unverified" else "A fix is ready, but not verified"
        name = APPLY + run.result.patch.id
        buttons = [Button(label="Apply fix", identifier=name, description="Commit this patch")]
    elif work.delivery.patch == "published":
        title = f"A fix is in pull request {work.delivery.pull}" if work.delivery.pull else "A fix is pushed"
    else:
        title, buttons = "No fix was pushed", [FIX]
    # The check run is not edited again, so it must not go on waiting for CI.
    delivery = work.delivery.model_copy(update={"ci_state": None})
    if not work.number:
        note = f"Nobody can reply here. To steer a new repair, write @{delivery.slug} fix ci on an issue."
        delivery = delivery.model_copy(update={"notes": [*delivery.notes, note]})
    put_check(turn, work.ci.commit, work.ci.marker, title, render.live_comment(run, delivery), buttons)
    if work.delivery.patch == "published":
        work.ci.marker = None


def followed(turn: Turn, number: int, commit: str) -> Work | None:
    """The run that pushed this commit, or else the latest one, if a person may have committed its patch."""
    works = [work for work in turn.state.works if work.destination.pull == number]
    if pushed := [work for work in works if work.delivery.commit == commit]:
        return pushed[-1]
    last = works[-1] if works else None
    return last if last and last.ci and last.ci.commit != commit and not last.delivery.commit else None


def report(turn: Turn, work: Work, checks: Survey) -> None:
    before, commit = work.delivery, checks.commit[:7]
    if checks.failed:
        _set(work, "red", f"CI fails on {commit}: {name_some(sorted(checks.red), 3)}.")
    elif checks.green:
        _set(work, "green", f"CI is green on {commit}.")
    if work.delivery != before:
        with suppress(*HOPELESS):
            turn.show(work)


def _set(work: Work, state: str, sentence: str) -> None:
    work.delivery = work.delivery.model_copy(update={"ci_state": state, "ci": sentence})
