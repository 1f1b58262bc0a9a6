"""Whether a run's patch or pull request is in conflict, from its journal and what its thread has seen."""

from dataclasses import dataclass

from agents.evidence.record import name_some
from agents.journal import Ending, Run, Step
from bot.render.publication import BaseConflict, DeliveryState


@dataclass(frozen=True)
class OpenConflict:
    """A merge conflict that still blocks a run's patch or pull request."""

    branch: str | None
    """None where the patch met commits that were pushed while it was written."""
    paths: list[str]
    """The files that a merge left for the patch agent. Empty if no merge is unfinished."""
    of_pull: bool = False
    """The pull request on GitHub is in conflict, and not only a patch that is yet to be pushed."""
    has_resolution: bool = False
    """The run's patch resolves it, but is not pushed."""
    why_left: str = ""

    @property
    def sentence(self) -> str:
        """Tells the user what conflicts with which branch, in which files, and why it was left."""
        subject = "The pull request" if self.of_pull else "The patch"
        other = f"`{self.branch}`" if self.branch else "newer commits"
        conflict = f"{subject} is in conflict with {other}"
        if self.has_resolution:
            return f"{conflict} until this patch is pushed."
        if self.paths:
            conflict += f", in {name_some((f'`{path}`' for path in self.paths), 3)}"
        return f"{conflict}. Remend leaves it, since {self.why_left}." if self.why_left else f"{conflict}."


def open_conflict(run: Run, delivery: DeliveryState) -> OpenConflict | None:
    """The merge conflict that now affects a run's pull request or patch, or None if there is none."""
    if delivery.closed:
        return None
    seen = delivery.conflict
    paths = _unresolved_paths(run, seen)
    if seen and not seen.ended_at:
        patch = run.result.patch if run.result else None
        has_resolution = bool(patch and patch.baseline == seen.commit and not paths)
        return OpenConflict(seen.branch, paths, True, has_resolution, seen.why_left)
    backport = run.task.backport
    return OpenConflict(backport.branch if backport else None, paths) if paths else None


def _unresolved_paths(run: Run, seen: BaseConflict | None) -> list[str]:
    """The conflicting paths of the latest merge. Empty if a patch or a person has resolved them since."""
    for entry in reversed(run.entries):
        if isinstance(entry, Ending) and entry.patch:
            break
        if isinstance(entry, Step) and entry.merge:
            by_person = seen and seen.ended_at and seen.ended_at > entry.at
            return [] if by_person else list(entry.merge.conflicts)
    return []
