"""The life of a run on GitHub: its states, the transitions between them, and what becomes of its patch.

Nothing here does I/O. The jobs in `bot.jobs` ask this module what to do, and then do it.

A run begins with a request, and keeps one comment up to date. Each time that its agents finish, it reports:
it decides the fate of the new patch, if there is one, and answers whoever asked. A later request revises
the patch. A patch is *proven* when its outcome is `verified` or `checked`, and not when it is `unverified`.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import TypeVar

from pydantic import BaseModel, Field


class State(StrEnum):
    """The states of a run on GitHub."""

    WORKING = "working"  # The agents are at work.
    REPORTING = "reporting"  # They have finished. Their patch is being published, and people answered.
    AWAITING_APPLY = "awaiting apply"  # The latest patch is not on the branch. `apply` tries to push it.
    IDLE = "idle"  # The latest patch is on the branch, or there is none.
    CLOSED = "closed"  # The pull request is closed or merged.


WORKING, REPORTING, AWAITING_APPLY, IDLE, CLOSED = State


class Goal(StrEnum):
    """What a run was started to do."""

    REPAIR = "repair"
    BACKPORT = "backport"  # A pull request's change, as a pull request against another branch.
    REPRODUCE = "reproduce"  # These three end in a report, and never have a patch.
    REVIEW = "review"
    VERIFY = "verify"


class Fate(StrEnum):
    """What becomes of a patch. Only PUSH changes the branch or the pull request; the rest await `apply`."""

    PUSH = "published"  # Committed. Remend's own pull request is opened or updated: as a draft, if unproven.
    SUGGEST = "suggested"  # Posted as suggestions in a review.
    PROPOSE = "proposed"  # Shown in the run's comment, since the repository or a writer wants to be asked.
    HOLD = "held"  # Shown in the run's comment, since it is too weak to push unasked.
    REFUSE = "refused"  # Shown in the run's comment, with the reason why it cannot be pushed.


@dataclass(frozen=True)
class Situation:
    """The facts that decide whether a patch is pushed, suggested, proposed, held or refused."""

    proven: bool = True
    faulty: bool = False  # The evidence shows it to be wrong, which is worse than not proving it.
    failed_in_ci: bool = False  # Nobody asked for it, and CI has already failed on the very same files.
    applied: bool = False  # A person wrote `apply` for it, and no model has edited it since.
    replaces_proven: bool = False  # What the person applied, or else what is on the branch, was proven.
    only_rebased: bool = False  # It is the branch as it stands, carried onto a newer base with no model.
    own: bool = True  # The pull request is Remend's, or will be.
    propose_mode: bool = False  # The repository has `mode: propose`.
    told_to_wait: bool = False  # A writer has asked for no push before `apply`.
    tentative: bool = False  # The request asked only for an answer.
    suggest_mode: bool = False  # It fixes a person's CI, and they did not ask for a commit.
    suggestions_only: bool = False  # GitHub takes no push to this pull request, but would take suggestions.
    blocked: bool = False  # The pull request is closed, GitHub refuses the push, or a person wrote `stop`.


FATES: Sequence[tuple[dict[str, bool], Fate]] = (
    ({"blocked": True}, Fate.REFUSE),
    ({"failed_in_ci": True}, Fate.HOLD),
    ({"suggest_mode": True, "applied": False}, Fate.SUGGEST),
    ({"told_to_wait": True, "applied": False}, Fate.PROPOSE),
    ({"tentative": True, "applied": False, "only_rebased": False}, Fate.PROPOSE),
    ({"propose_mode": True, "applied": False, "only_rebased": False}, Fate.PROPOSE),
    # The branch keeps its proven patch. After `apply`, the weaker one is only compared with itself.
    ({"proven": False, "replaces_proven": True}, Fate.HOLD),
    # A person's pull request cannot be made a draft, to warn of a patch that is known to be wrong.
    ({"proven": False, "faulty": True, "own": False, "applied": False}, Fate.HOLD),
    ({"suggestions_only": True}, Fate.SUGGEST),
    ({}, Fate.PUSH),
)


def decide_fate(situation: Situation) -> Fate:
    """Decide what becomes of a patch, by the first row of FATES whose conditions all hold."""
    return next(fate for conditions, fate in FATES if conditions.items() <= asdict(situation).items())


class Revision(BaseModel, frozen=True):
    """One version of a run's patch, by the step of the journal that made it."""

    step: str | None
    proven: bool
    commit: str | None = None


class Asker(BaseModel, frozen=True):
    """Somebody who is owed an answer, on an issue or a pull request, or under one of its review comments."""

    number: int
    reply_to: int | None = None
    feedback: str | None = None  # The id of their remark in the journal, if they made one.


class Lifecycle(BaseModel):
    """The state machine of one run. Only its transition methods change the frozen fields."""

    run: str = Field(frozen=True)
    goal: Goal = Field(Goal.REPAIR, frozen=True)
    state: State = Field(WORKING, frozen=True)
    pull: int | None = Field(None, frozen=True)
    own: bool = Field(True, frozen=True)  # Remend opened the pull request, or will.
    automatic: bool = Field(False, frozen=True)  # No person asked for the work, so the daily cap applies.
    askers: tuple[Asker, ...] = Field((), frozen=True)
    fate: Fate | None = Field(None, frozen=True)  # That of the latest patch.
    reason: str = Field("", frozen=True)  # Why it was refused, or only suggested.
    pushed: Revision | None = Field(None, frozen=True)  # What is on the branch.
    applied: Revision | None = Field(None, frozen=True)  # What a person has just told Remend to push.
    set_aside: Revision | None = Field(None, frozen=True)  # It awaited `apply` when a rebase began.
    obstacle: str = Field("", frozen=True)  # Why the report under way must push nothing.
    reports: int = Field(0, frozen=True)
    reported_at: float = Field(0, frozen=True)  # The time of the last ending that was reported.
    told_to_wait: bool = False  # A writer's "don't push" stands.
    tentative: bool = False  # The request asked only for an answer, so a patch waits for `apply`.
    planning: bool = False  # It is to post a plan, or has posted one and waits for the go-ahead.

    def situation(self, same_code: Collection[str | None], rebasing: bool, **facts: bool) -> Situation:
        """Combine the run's state with `facts` into the Situation that decides what becomes of its patch.

        `same_code` has the ids of the steps that hold this same patch, and None if no model ever edited it.
        An `apply` counts only if it was for one of those steps.
        """
        applied = self.applied if self.applied and self.applied.step in same_code else None
        replaced = applied or self.pushed
        return Situation(
            applied=bool(applied),
            replaces_proven=bool(replaced and replaced.proven),
            only_rebased=rebasing and (self.pushed.step if self.pushed else None) in same_code,
            own=self.own,
            told_to_wait=self.told_to_wait,
            tentative=self.tentative,
            blocked=bool(self.obstacle),
            **facts,
        )

    # The transitions. Each names the states that allow it, and the state that follows.

    def request(self, askers: Iterable[Asker] = (), automatic: bool = False) -> None:
        """Move to WORKING for new feedback, a failing check or a rebase, and add the `askers`.

        An earlier `apply` no longer counts.
        """
        changes = {"askers": (*self.askers, *askers), "automatic": automatic, "applied": None}
        self._transition({WORKING, AWAITING_APPLY, IDLE, CLOSED}, WORKING, **changes)

    def put_aside(self, waiting: Revision) -> None:
        """Remember the patch that awaits `apply`, so that it is offered again after a rebase.

        The rebase itself works on what is pushed.
        """
        self._transition({AWAITING_APPLY}, AWAITING_APPLY, set_aside=waiting)

    def bring_back(self, included: bool) -> None:
        """Clear the patch that was set aside for a rebase, and move to WORKING to offer it again.

        The state stays if the rebased result has already `included` that patch.
        """
        self._transition({AWAITING_APPLY, IDLE}, self.state if included else WORKING, set_aside=None)

    def end(self) -> None:
        """Move from WORKING to REPORTING: the agents have finished, failed or been stopped."""
        self._transition({WORKING}, REPORTING)

    def apply(self, patch: Revision, askers: Iterable[Asker] = ()) -> None:
        """Record a person's `apply` of the waiting patch, and move to REPORTING to publish it.

        The patch may be unproven. Its fate is decided again.
        """
        changes = {"askers": (*self.askers, *askers), "automatic": False, "set_aside": None}
        self._transition({AWAITING_APPLY}, REPORTING, applied=patch, **changes)

    def carry(self) -> None:
        """Move from REPORTING back to WORKING, to test the patch again on a branch that has moved."""
        self._transition({REPORTING}, WORKING)

    def block(self, obstacle: str, askers: Iterable[Asker] = ()) -> None:
        """Record why the report under way must push nothing, such as `stop`, and add the `askers`."""
        self._transition({REPORTING}, REPORTING, obstacle=obstacle, askers=(*self.askers, *askers))

    def set_fate(self, fate: Fate, reason: str = "", pushed: Revision | None = None) -> None:
        """Record what became of the patch during a report, why, and the revision pushed, if any."""
        self._transition({REPORTING}, REPORTING, fate=fate, reason=reason, pushed=pushed or self.pushed)

    def open_pull(self, number: int) -> None:
        """Record the number of the pull request that the report has just opened."""
        self._transition({REPORTING}, REPORTING, pull=number)

    def finish_report(self, ended_at: float, answered: Collection[Asker], more_work: bool) -> None:
        """Leave REPORTING for IDLE or AWAITING_APPLY, or for WORKING if there is `more_work`.

        It counts the report, notes the time `ended_at` of its ending, drops the askers who were `answered`,
        and clears any `apply` and obstacle. A run that goes idle with its patch pushed stops being tentative.
        """
        if self.pushed and self._resting_state == IDLE and not more_work:  # The question has had its answer.
            self.tentative = False
        self._transition(
            {REPORTING},
            WORKING if more_work else self._resting_state,
            askers=tuple(asker for asker in self.askers if asker not in answered),
            reports=self.reports + 1,
            reported_at=max(ended_at, self.reported_at),
            applied=None,
            obstacle="",
        )

    def close(self) -> None:
        """Move to CLOSED, as the pull request was closed. An active run must first stop and report."""
        self._transition({AWAITING_APPLY, IDLE, CLOSED}, CLOSED)

    def reopen(self) -> None:
        """Move from CLOSED back to IDLE or AWAITING_APPLY, as the pull request was reopened."""
        self._transition({CLOSED}, self._resting_state)

    @property
    def active(self) -> bool:
        """Whether the run is working or reporting.

        An issue and its pull requests have one active run at a time. Other requests wait for it.
        """
        return self.state in (WORKING, REPORTING)

    @property
    def read_only(self) -> bool:
        """Whether the run only reproduces, reviews or verifies, and so never has a patch."""
        return self.goal in (Goal.REPRODUCE, Goal.REVIEW, Goal.VERIFY)

    @property
    def done(self) -> bool:
        """Whether the run is inactive and its patch was pushed or suggested.

        On a person's pull request, a further request then starts a new run.
        """
        return not self.active and self.fate in (Fate.PUSH, Fate.SUGGEST)

    @property
    def _resting_state(self) -> State:
        """The state for when no work is left: AWAITING_APPLY if a patch is unpushed, or else IDLE."""
        return IDLE if self.fate in (None, Fate.PUSH) else AWAITING_APPLY

    def _transition(self, allowed: Collection[State], state: State, **changes: object) -> None:
        """Move to `state` and set the frozen fields in `changes`.

        Raises RuntimeError unless the current state is one of those `allowed`.
        """
        if self.state not in allowed:
            raise RuntimeError(f"run {self.run} cannot make this transition while it is {self.state}")
        vars(self).update(changes, state=state)


L = TypeVar("L", bound=Lifecycle)


def find_run(runs: Sequence[L], number: int | None, prefer: Callable[[L], object] | None = None) -> L | None:
    """Return the repair or backport run that an event on issue or pull request `number` is about, or None.

    `runs` has the most recent last, and an issue means its latest pull request. Of that pull request's runs,
    the newest that satisfies `prefer` wins; else the latest, unless it is done and another run opened the
    pull request. A backport counts only on its own pull request.
    """
    runs = [
        run for run in runs if run.goal == Goal.REPAIR or (run.goal == Goal.BACKPORT and run.pull == number)
    ]
    if not runs:
        return None
    pull = number if number and any(run.pull == number for run in runs) else runs[-1].pull
    newest_first = [run for run in reversed(runs) if run.pull == pull]
    for run in newest_first:
        if prefer and prefer(run):
            return run
    latest = newest_first[0]
    if latest.done:
        return next((run for run in newest_first if run.own), latest)
    return latest
