"""The three sources of proof: a test written for a patch, a failing check, and the tests in a change."""

from dataclasses import dataclass


@dataclass(frozen=True)
class EarlierTests:
    """The tests that a revision starts from, which count as existing ones."""

    tree: str
    command: str | None


@dataclass(frozen=True)
class ProofSource:
    """A command that should fail before a change and pass after it, and the test files that it needs."""

    command: str | None
    paths: tuple[str, ...] = ()
    first: bool = True
    """The tests were not written to fit the patch, so they may change what an existing test expects."""
    later: tuple[str, ...] = ()
    """Those of `paths` that only a revision has changed, when the patch already existed."""
    earlier: EarlierTests | None = None

    @property
    def first_paths(self) -> list[str]:
        """The test files that were written before the patch, leaving out a revision's later edits."""
        return [path for path in self.paths if path not in self.later]


@dataclass(frozen=True)
class Reproducer(ProofSource):
    """A test that an agent wrote to show a problem."""


@dataclass(frozen=True)
class FailingCheck(ProofSource):
    """A check that fails in CI. It may build or lint, and its tests may exist already."""

    original: str | None = None
    """The check's own command. That, or a line of it, counts whatever it runs."""
    errors: tuple[str, ...] = ()
    """Tests, files or messages that the check reported. One of them must show here too."""
    upgrade_base: str | None = None
    """The commit before a dependency upgrade that the patch must not undo."""


@dataclass(frozen=True)
class FoundTests(ProofSource):
    """The tests in anyone's change. Nobody named a command, so the repository's suites run them."""

    command: None = None
