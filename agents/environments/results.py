"""What running a command in a repository gives back. Failures are data here, never exceptions."""

from shlex import quote
from typing import Literal, Self, get_args

from pydantic import BaseModel, ConfigDict

Status = Literal["passed", "failed", "error", "skipped"]
Blocking = Literal["sandbox", "checkout", "toolchain", "install", "service", "no_tests"]
Advisory = Literal["submodules", "lfs", "partial", "lock", "guess", "dated"]


class ResultModel(BaseModel):
    """The base of the immutable result models."""

    model_config = ConfigDict(frozen=True)


class CaseResult(ResultModel):
    """One test's result. Its id is the same whichever command or checkout ran it.

    A test file that does not load, or a package that does not compile, is one case with the status `error`.
    """

    id: str
    status: Status
    message: str = ""
    file: str | None = None
    listable: bool = False
    """Its runner can list the tests of a file, with each of their parameters, without running them."""


class Problem(ResultModel):
    """Why tests could not run, or what they lacked: a sentence, the tool's own words, and lines to add."""

    kind: Blocking | Advisory
    summary: str
    error: str = ""
    config: str = ""

    @property
    def blocking(self) -> bool:
        """Whether a result that comes with this problem proves nothing."""
        return self.kind in get_args(Blocking)


class Suite(ResultModel):
    """A project's own test or check command, and the folder it runs in ("" is the root)."""

    folder: str
    command: str
    discovered: bool = False  # True if Remend found it; False if the maintainers or the caller gave it
    source: str = ""  # the files in which it was found
    rank: int = 0  # among its project's candidates, which may differ only in their variables and services

    @property
    def from_root(self) -> str:
        """The command as it is run from the repository's root. One of several lines stops at a failure."""
        enter = f"cd {quote(self.folder)}" if self.folder else ""
        if "\n" in self.command:
            return "\n".join(filter(None, ["set -e", enter, self.command]))
        return " && ".join(filter(None, [enter, self.command]))


class Result(ResultModel):
    """What one command did: its exit code, output, results test by test, and problems."""

    command: str
    exit_code: int | None  # None: the command never ran, and `problems` says why
    output: str
    tree: str  # after `run`, with the command's changes; otherwise the tree that was given
    left_out: dict[str, str] = {}  # after `run`, the changes that the tree lacks: by path, why
    limit: str | None = None  # the sandbox's limit that stopped the command
    seconds: float = 0
    cases: tuple[CaseResult, ...] | None = None  # None: no runner was recognised, so only the exit code tells
    trace: tuple[str, ...] = ()  # the names of what the command made in the folder $REMEND_TRACE
    problems: tuple[Problem, ...] = ()

    def with_problems(self, *problems: Problem) -> Self:
        """A copy of the result with these problems added."""
        return self.model_copy(update={"problems": (*self.problems, *problems)})

    @property
    def passed(self) -> int:
        """The number of tests that passed."""
        return sum(case.status == "passed" for case in self.cases or ())

    @property
    def failed(self) -> int:
        """The number of tests that failed, not counting errors."""
        return sum(case.status == "failed" for case in self.cases or ())

    @property
    def blocked(self) -> bool:
        """True if a problem, such as a failed install, means that this result proves nothing."""
        return any(problem.blocking for problem in self.problems)

    @property
    def works(self) -> bool:
        """True if tests ran, at most a fifth of them failed, and at most a tenth of the files had errors.

        A few tests fail in any sandbox. Many, or many files that do not load, mean a missing step.
        """
        cases = self.cases or ()
        files = {case.file or case.id for case in cases}
        unloaded = {case.file or case.id for case in cases if case.status == "error"}
        return self.ran_tests and 10 * len(unloaded) <= len(files) and 4 * self.failed <= self.passed

    @property
    def ran_tests(self) -> bool:
        """True if the run was not blocked and a test passed.

        With no results test by test, it is enough that the command succeeded or was stopped at a limit.
        """
        if self.blocked:
            return False
        return bool(
            self.passed or (not self.cases and self.limit) or (self.cases is None and not self.exit_code)
        )
