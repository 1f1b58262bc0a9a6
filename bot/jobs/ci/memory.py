"""What a thread remembers of CI."""

from pydantic import BaseModel

MAX_REMEMBERED = 100


class Mending(BaseModel):
    """The failure that a run was last asked to mend."""

    commit: str
    failures: list[str] = []
    """The keys of all the failures that the run has been given."""
    failed_trees: list[str] = []
    """CI has failed on these, so a patch that leads back to one is not pushed unasked."""
    marker: str | None = None
    """Of the check run on `commit` that shows how the run ends."""


class RepairedFailures(BaseModel):
    """Failures of the default branch that have had their repair, and the thread that made it."""

    thread: str
    failures: list[str]


class Memory(BaseModel):
    commits: list[str] = []
    """Those that have had their one run, or their answer."""
    fingerprints: list[str] = []
    trees: list[str] = []
    """What has been repaired, and in which trees, since CI was last green."""
    claims: list[RepairedFailures] = []
    pulls: dict[str, list[int]] = {}
    """The pull requests of commits whose checks name none."""

    def record(self, claim: RepairedFailures) -> None:
        others = [each for each in self.claims if each.thread != claim.thread]
        self.claims = [*others, claim][-MAX_REMEMBERED:]

    def close(self, commit: str) -> None:
        self.commits = [*self.commits, commit][-MAX_REMEMBERED:]
