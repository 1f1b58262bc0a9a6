"""Finds the tests in a log that failed and then passed when their test runner retried them.

Only the runner's own account of a retry counts. A test that merely passes later in the log may have run
with another Python version or other options, so it is still a failure.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

MAX_LINES = 100_000  # for one runner in one step; past this, none of its failures counts as flaky

Line = dict[str, str]  # the named groups that matched
Outcomes = Iterator[tuple[str, bool]]  # each test that failed at least once, and whether it passed in the end


def _surefire(lines: list[Line]) -> Outcomes:
    """Yield each test that Maven's Surefire or Failsafe retried, and whether it is listed as a flake.

    A flake passed in the end. A `method(Class)` name is yielded both as it is and as `Class.method`.
    """
    heading = ""
    for line in lines:
        heading = line.get("heading", heading)
        if test := line.get("test"):
            if junit4 := re.fullmatch(r"(.+)\(([\w$]+\.[\w.$]+)\)", test):  # method(package.Class)
                method, owner = junit4.groups()
                test = f"{owner}.{method.removeprefix(f'{owner}.')}"
                yield junit4[0], heading.startswith("Flake")
            yield test, heading.startswith("Flake")


def _last_attempts(lines: list[Line]) -> Outcomes:
    """Yield each test in nextest's or CTest's result lines, and whether its last attempt in a run passed."""
    passed: dict[tuple[str, str], bool] = {}
    for line in [*lines, {}]:
        if "test" in line:
            passed[line["owner"], line["test"]] = "passed" in line
        else:  # another run starts, or the log ends
            yield from ((test, outcome) for (_, test), outcome in passed.items())
            passed = {}


def _playwright(lines: list[Line]) -> Outcomes:
    """Yield each test that Playwright's summary lists as failed or flaky, and whether it was flaky."""
    for line in lines:
        for title in re.findall(r":\d+:\d+ › (.+)", line["tests"]):
            yield title.rstrip(" ─="), line["heading"] == "flaky"


def _gotestsum(lines: list[Line]) -> Outcomes:
    """Yield each failed test in gotestsum's summary, and whether it passed on a re-run.

    A test passed if it did not fail in the last run. Nothing is yielded if the re-runs were aborted.
    """
    if any("aborted" in line for line in lines):
        return
    last_failure: dict[tuple[str, str], int] = {}
    for line in lines:
        if "test" in line:
            last_failure[line["owner"], line["test"]] = int(line.get("rerun", 0))
            continue
        last_run = int(line.get("runs", 1)) - 1
        yield from ((test, run < last_run) for (_, test), run in last_failure.items())
        last_failure = {}


def _gradle(lines: list[Line]) -> Outcomes:
    """Yield each test with a failed attempt in Gradle's output, and whether it passed in the end.

    Gradle prints each failed attempt under its task, and by default no passing one.
    """
    attempts: dict[str, list[Line]] = defaultdict(list)
    reasons: dict[str, str] = {}  # why each failed task failed
    task = ""
    for line in lines:
        task = line.get("task", task)
        if "test" in line:
            attempts[task].append(line)
        elif "failed" in line:
            reasons[task] = line.get("reason", "")
    ended = any("ended" in line for line in lines)
    # One task may fail on behalf of others, which then succeed whatever their tests do.
    reported_elsewhere = any("test" in why.lower() and name not in attempts for name, why in reasons.items())
    for task, own in attempts.items():
        succeeded = bool(task) and ended and task not in reasons and not reported_elsewhere
        failed = set() if succeeded else _gradle_failures(own)
        yield from ((line["test"], line["test"] not in failed) for line in own if "trace" in line)


def _gradle_failures(attempts: list[Line]) -> set[str]:
    """Return the tests that made a Gradle task fail, leaving out those that passed on a retry.

    Passes may not be printed, so if retries are on, a test with too few failures counts as passed. If that
    leaves none, every test with a failed attempt is returned.
    """
    failures = [line for line in attempts if "trace" in line]
    counts = Counter(line["test"] for line in failures)
    last = {line["test"]: line for line in attempts}
    failed = {test for test in counts if "trace" in last[test]}
    # The very same failure twice shows that retries are on. A broken test then fails every attempt.
    repeats = Counter((line["test"], line["trace"]) for line in failures)
    retried = [counts[test] for (test, _), count in repeats.items() if count > 1 and test in failed]
    if retried:
        failed = {test for test in failed if counts[test] >= min(retried)}
    return failed or set(counts)


@dataclass(frozen=True)
class _RetryFormat:
    """How one test runner reports retries: the lines to collect, and the function that reads them."""

    needles: tuple[str, ...]  # the pattern is tried only from the first piece that has one of these
    pattern: str  # for the lines that `outcomes` reads
    outcomes: Callable[[list[Line]], Outcomes]


_LEVEL = r"(?:\[(?:ERROR|WARNING|INFO)\] |\#\#\[(?:error|warning)\] ?|(?:Error|Warning):  )?"
_RUNNERS = (
    _RetryFormat(
        ("  Run 1: ",),
        rf"{_LEVEL}(?:(?P<heading>Flakes|Flaked tests|Failures|Errors|Failed tests|Tests in error): *$"
        rf"|(?P<test>\S.{{0,500}}?) *(?>(?:\n{_LEVEL} *+Run \d+: .*+)+))",
        _surefire,
    ),
    _RetryFormat(
        (" TRY ", " FAIL ["),
        r" ++(?:Starting \d+ test|(?:(?P<passed>TRY \d+ (?:PASS|LEAK)|FLAKY \d+/\d+)"
        r"|TRY \d+ (?!SLOW|START)[A-Z+-]+|FLKY-FL \d+/\d+|FAIL)"
        r" \[ *[\d.]+s\] (?:\(.{1,20}\) )?(?P<owner>\S+) (?P<test>\S+))",
        _last_attempts,
    ),
    _RetryFormat(
        ("...***",),
        r"(?:Test project |(?:(?P<first> *\d+/\d+) | ++)Test +#(?P<owner>\d+): (?P<test>\S+) \.*+"
        r"(?:\*\*\*|(?(first)(?!)|(?P<passed> +Passed))))",
        _last_attempts,
    ),
    _RetryFormat(
        (" flaky\n", " failed\n    "),
        r"  \d+ (?P<heading>failed|flaky|interrupted)(?P<tests>(?>(?:\n    \S.*+)+))",
        _playwright,
    ),
    _RetryFormat(
        ("\n=== FAIL: ",),
        r"=== FAIL: (?P<owner>\S+) (?P<test>\S+)(?: \(re-run (?P<rerun>\d{1,4})\))?"
        r"|DONE (?:(?P<runs>\d{1,4}) runs, )?\d+ test.*|(?P<aborted>ERROR rerun aborted)",
        _gotestsum,
    ),
    _RetryFormat(
        ("\n> Task :", " completed, ", "\nBUILD FAILED"),
        r"(?:> Task |Execution failed for task ')(?P<task>:[^\s']++)"
        r"(?P<failed> FAILED|'.*(?:\n> (?P<reason>.*))?)?|(?P<ended>BUILD (?:SUCCESSFUL|FAILED))"
        r"|(?P<summary>\d+ tests? completed, .*|There were failing tests.*)"
        r"|(?P<test>[\w.$][^>\n]{0,200}+(?<= )> .{1,400}?) (?:PASSED|FAILED *(?P<trace>(?:\n .*+){0,3}))$",
        _gradle,
    ),
)
# Jest's and pytest's retries print the error of a failed attempt, but in no form that names a failed test.
_QUIET_RETRIES = ("LOGGING RETRY ERRORS", " rerun in ", " retried in ", "Flaky Test Report")
_ALL_PASSED = re.compile(r"\n(?:=* ?|Tests: +(?:\d+ (?:skipped|todo), )*)\d+ passed(?!.*\berrors?\b).*")


@dataclass(frozen=True)
class RetriedTest:
    """What a step's output says about retries: the flaky tests, and where their output ends."""

    flaky: set[str]  # the tests that passed on a retry
    end: int  # where in the output the last retried run ends; 0 if there is none, or if a test still failed


@dataclass
class RetryReader:
    """Collects what one step's output says about retries, a piece at a time."""

    _lines: dict[_RetryFormat, list[Line]] = field(default_factory=lambda: defaultdict(list))
    _ends: dict[_RetryFormat, int] = field(default_factory=dict)
    _has_quiet_retries: bool = False
    _quiet_end: int = 0

    def read(self, text: str, offset: int, before: int) -> None:
        """Record test runners' result lines from a piece of output, up to its index `before`.

        `offset` is where the piece starts in the step's whole output.
        """
        for runner in _RUNNERS:
            lines = self._lines[runner]
            if len(lines) > MAX_LINES or not (lines or any(needle in text for needle in runner.needles)):
                continue
            for match in re.finditer(rf"(?m)\n(?:{runner.pattern})", text):
                if match.start() >= before:
                    break
                line = {name: value for name, value in match.groupdict().items() if value is not None}
                lines.append(line)
                if line.keys() & {"test", "tests", "runs", "summary"}:
                    self._ends[runner] = offset + match.end()

    def read_passing_runs(self, text: str, offset: int) -> None:
        """Record where a run ends that passed after retries, for runners that name no failed attempt."""
        self._has_quiet_retries |= any(needle in text for needle in _QUIET_RETRIES)
        if self._has_quiet_retries:
            for match in _ALL_PASSED.finditer(text):
                self._quiet_end = offset + match.end()

    def result(self) -> RetriedTest:
        """Return the tests that passed on a retry, and the offset where the last retried run ends.

        The offset is 0 if any test still failed. Where two tests have one name, both must have passed.
        """
        passed, failed, end = set(), set(), self._quiet_end
        for runner, lines in self._lines.items():
            if len(lines) > MAX_LINES:
                continue
            for test, has_passed in runner.outcomes(lines):
                if has_passed:
                    passed.add(test)
                    end = max(end, self._ends[runner])
                else:
                    failed.add(test)
        return RetriedTest(passed - failed, 0 if failed else end)
