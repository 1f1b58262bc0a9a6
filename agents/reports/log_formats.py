"""How each tool prints a failure. Most formats are data; `log_parsers` reads them.

A pattern is matched at the start of a line, and may name `test`, `path`, `line` and `message`. What it
leaves out is looked for in the block that follows.
"""

import re
from dataclasses import dataclass

from agents.reports.log_match import MatchWeight


@dataclass(frozen=True)
class LogFormat:
    """How one tool prints a failure: a pattern for its first line, and one for the end of its block."""

    weight: MatchWeight
    needle: str  # is in every match or just beside it, so the pattern is tried only around it
    pattern: re.Pattern[str]
    end: re.Pattern[str]
    far: bool  # the needle is a heading or a summary, which may stand far from the match


def _format(weight: MatchWeight, needle: str, pattern: str, end: str = "", far: bool = False) -> LogFormat:
    """Build a LogFormat, compiling its patterns to match at the start of a line.

    `end` matches the first line after the block. By default the block is one line.
    """
    return LogFormat(
        weight, needle, re.compile(rf"\n(?:{pattern})", re.MULTILINE), re.compile(rf"\n(?:{end})"), far
    )


_MARK = r"(?>(?:##\[(?:error|warning)\]|Error: )?)"
_PATH = r"(?P<path>(?:/?[A-Za-z]:)?[\w./\\@+~\[\]-]{1,300}+(?<=\w))"
_LINE = r"(?P<line>\d{1,9})"
_TEST = r"(?P<test>\S.{0,500}?)"
_MESSAGE = r"(?P<message>.+)"
_UNINDENTED = r"\S"
_BLANK = r" *\n"
_JVM_END = r"\[(?:INFO|ERROR|WARNING)\]|(?:Error|Warning):  |Tests run:|Running |\S.{0,300}<<< "
_JS_END = r" {0,2}(?:● |FAIL |PASS )|Test Suites:|Snapshot Summary|Summary of all|-{5,}\||##\["

PYTEST_SECTION = _format(
    MatchWeight.TEST,
    "\n_",
    r"_++ (?!_ |summary _|coverage: )(?:ERROR (?:collecting|at \w+ of) |\[doctest\] )?" + _TEST + r" _+$",
    r"_++ (?!_ )\S|={3,} |-{3,} (?:Captured|generated|coverage)",
)
_NODE = r"(?P<test>(?P<path>[^\s:]{1,300}\.(?:py|rst|md|txt))(?:::[^\s\[]++(?:\[.{0,500}?\])?)?)"
PYTEST_SUMMARY = _format(
    MatchWeight.TEST, "", rf"(?:\[gw\d+\] \[ *\d+%\] )?(?:FAILED|ERROR) {_NODE}(?: - {_MESSAGE}| *$)"
)
JEST_TEST = _format(
    MatchWeight.TEST,
    "● ",
    r" {0,4}● (?!Console$|Validation Warning|Deprecation|Cannot log)" + _TEST + "$",
    _JS_END,
)
JEST_FILE = _format(
    MatchWeight.TEST,
    "FAIL ",
    r" ?FAIL +(?:[\w@/-]+ +)?(?P<path>\S{1,300}\.[cm]?[jt]sx?)(?: \(.{0,40}\))? *$",
    _JS_END + "| +[✓✕√]",
)
VITEST = _format(
    MatchWeight.TEST,
    " FAIL ",
    r" FAIL +(?:\|?[\w@/():-]+\|? +)?(?P<test>(?P<path>\S{1,300}\.\w+)(?: > .{1,500})?)"
    r"(?: \[ .* \])?$",
    r"⎯⎯| Test Files ",
)
GO_TEST = _format(MatchWeight.TEST, "--- FAIL: ", r" *+--- FAIL: (?P<test>\S+)", r" *+--- |(?!panic: )\S")
GO_PANIC_END = re.compile(r"\n(?:FAIL|exit status)")
NEXTEST = _format(
    MatchWeight.TEST,
    " FAIL [",
    r" ++(?:TRY \d+ )?FAIL \[ *[\d.]+s\] (?:\(.{1,20}\) )?\S+ (?P<test>\S+)",
    r" *+(?:[A-Z][A-Z\d /+-]{2,20}|Summary )\[[ >]*[\d.]+s\]|error: test run failed",
)
BUN_TEST = _format(MatchWeight.TEST, "\n(fail) ", r"\(fail\) " + _TEST + r"(?: \[[\d.]+m?s\])?$")

TESTS = [
    # unittest
    _format(
        MatchWeight.TEST,
        "\n======",
        r"(?:FAIL|ERROR|UNEXPECTED SUCCESS)(?: \[[\d.]+s\])?: (?P<name>[\w.]++) \((?P<owner>[\w.]++)\).*",
        r"={20}|-{20,}\nRan |Ran \d+ test|Stdout:",
    ),
    # pytest -v, which is all there is when the run was cut short
    _format(
        MatchWeight.TEST, ".py::", r"(?P<test>(?P<path>[^\s:]++)::\S.{0,500}?) (?:FAILED|ERROR)(?: +\[|$)"
    ),
    # gotestsum
    _format(MatchWeight.TEST, "\n=== FAIL: ", r"=== FAIL: \S+ (?P<test>\S+)", r"=== |DONE "),
    # cargo test
    _format(
        MatchWeight.TEST, " stdout ----", rf"---- {_TEST} stdout ----", r"---- |failures:|note: run with"
    ),
    _format(MatchWeight.TEST, " ... FAILED", rf"test {_TEST}(?: - should panic)? \.\.\. FAILED"),
    # Surefire, Gradle
    _format(
        MatchWeight.TEST,
        "<<< ",
        r"(?>(?:\[ERROR\] |Error:  |##\[error\] ?)?)(?!Tests run)"
        r"(?:(?P<name>\w++)\((?P<owner>[\w$]++\.[\w.$]++)\)|"
        + _TEST
        + r")(?: --)? {1,3}Time elapsed: .{1,30}<<< (?:FAILURE|ERROR)!",
        _JVM_END,
    ),
    _format(
        MatchWeight.TEST,
        " FAILED",
        r"(?P<test>[\w.$][^>\n]{0,200}+(?<= )> .{1,400}?) FAILED *$",
        r"(?!FAILURE: )\S",
    ),
    # Mocha, Playwright, PHPUnit
    _format(
        MatchWeight.TEST,
        " failing\n",
        r"  \d+\) (?P<test>.{1,300}(?:\n {5,20}\S.{0,300}){0,8}?):$",
        r"  \d+\) |\S",
        far=True,
    ),
    _format(
        MatchWeight.TEST,
        " › ",
        rf"  \d+\) (?:\[.{{1,40}}\] › )?{_PATH}:{_LINE}:\d+ › {_TEST}[ ─=]*+$",
        r"  \d+\) |  \d+ (?:failed|flaky)|\S",
    ),
    _format(MatchWeight.TEST, "\n1) ", r"\d+\) (?P<test>[\w\\]++::\w+.*)", r"\d+\) |FAILURES!|ERRORS!"),
    # TAP and node:test, RSpec, .NET, GoogleTest, CTest
    _format(
        MatchWeight.TEST,
        "not ok ",
        r" *+not ok \d+ (?:- )?(?!.*# (?i:TODO|SKIP))(?P<test>.+)",
        r" *\.\.\.$|\S",
    ),
    _format(MatchWeight.TEST, "✖ failing tests:", rf"✖ {_TEST} \([\d.]+ms\)$", _UNINDENTED, far=True),
    _format(MatchWeight.TEST, "\nrspec ./", rf"rspec {_PATH}:{_LINE} # (?P<test>.+)"),
    _format(
        MatchWeight.TEST, "\n  Failed ", rf"  Failed {_TEST} \[[<\d .]+ ?m?s\]$", r"  (?:Failed|Passed) |\S"
    ),
    _format(MatchWeight.TEST, "[  FAILED  ]", r"\[  FAILED  \] (?P<test>[\w/]+\.[\w/]+)"),
    _format(
        MatchWeight.TEST,
        "tests FAILED:",
        r"\s{1,8}\d+ - (?P<test>\S+) \((?P<message>[A-Z][\w ]+)\)",
        far=True,
    ),
]

_CONTINUED = r"\S(?!\S{0,300} note: )|[ \t]*\n| ++\S{1,300}: (?:error|warning)"
DIAGNOSTICS = [
    # gcc, clang, javac, mypy, pyright, go, flake8, pylint, ruff's concise form, tsc --pretty
    _format(
        MatchWeight.DIAGNOSTIC,
        "",
        rf" *+{_MARK}{_PATH}(?<!\.go):{_LINE}(?::\d+)?(?::| -) "
        r"(?P<message>(?:(?:fatal )?error\b|[A-Z]{1,5}\d{3,4}\b|[CWEF]: |SyntaxError|invalid-syntax).*)",
        _CONTINUED,
    ),
    _format(
        MatchWeight.DIAGNOSTIC,
        ".go:",
        rf"(?:vet: )?{_MARK}(?P<path>(?:[A-Za-z]:)?[\w./\\@+-]++(?<=\.go)):{_LINE}:\d+: "
        rf"(?!.*https?://){_MESSAGE}",
        _CONTINUED,
    ),
    # tsc, MSVC, C#
    *(
        _format(
            MatchWeight.DIAGNOSTIC,
            f"): {level}",
            rf" *+{_MARK}(?P<path>\S{{1,300}}?\.\w+)\({_LINE}(?:,\d+)*\): (?P<message>{level} .+)",
            _CONTINUED,
        )
        for level in ("error", "fatal error")
    ),
    # next build
    _format(
        MatchWeight.DIAGNOSTIC,
        "\nType error: ",
        rf"(?P<path>\S{{1,300}}?):{_LINE}:\d+\n(?P<message>Type error: .+)",
    ),
    # rustc, clippy, ruff
    _format(
        MatchWeight.DIAGNOSTIC,
        "--> ",
        rf"{_MARK}(?P<message>(?:error|[A-Z]{{1,5}}\d{{3,4}} |(?:unformatted|[a-z]+(?:-[a-z]+)+): ).*+)"
        rf"\n *+--> {_PATH}:{_LINE}",
        r"\n|error|warning",
    ),
    # Maven's compiler and Checkstyle, Kotlin
    _format(
        MatchWeight.DIAGNOSTIC,
        ":[",
        rf"(?:\[ERROR\]|##\[error\]|Error:) ++{_PATH}:\[{_LINE}(?:,\d+)?\] {_MESSAGE}",
        r"(?!\[ERROR\]   )\S|\n",
    ),
    _format(
        MatchWeight.DIAGNOSTIC,
        "[ERROR] ",
        rf"(?:\[ant:\w+\] )?\[ERROR\] {_PATH}:{_LINE}(?::\d+)?: {_MESSAGE}",
    ),
    _format(MatchWeight.DIAGNOSTIC, "\ne: ", rf"e: (?:file://)?{_PATH}:(?: \()?{_LINE}[:, \d)]*+{_MESSAGE}"),
    # formatters, and workflow commands as a terminal shows them
    _format(MatchWeight.DIAGNOSTIC, "ould reformat", rf"(?P<message>[Ww]ould reformat):? {_PATH}"),
    _format(MatchWeight.DIAGNOSTIC, "Code style issues", rf"\[warn\] {_PATH}$", far=True),
    _format(
        MatchWeight.DIAGNOSTIC, "Imports are inc", rf"ERROR: {_PATH} (?P<message>Imports are incorrectly.*)"
    ),
    _format(
        MatchWeight.DIAGNOSTIC,
        "\nDiff in ",
        rf"(?P<message>Diff) in {_PATH}(?::| at line ){_LINE}",
        "Diff in|##",
    ),
    _format(
        MatchWeight.DIAGNOSTIC,
        "\n::error ",
        rf"::error .{{0,200}}?file={_PATH},line={_LINE}.{{0,200}}?::{_MESSAGE}",
    ),
]
ESLINT = _format(
    MatchWeight.DIAGNOSTIC,
    "  error  ",
    rf"{_MARK} ++{_LINE}:\d+ +error +{_MESSAGE}",
)
ESLINT_WARNING = _format(
    MatchWeight.DIAGNOSTIC,
    "ESLint found too many warnings",
    rf"{_MARK} ++{_LINE}:\d+ +warning +{_MESSAGE}",
    far=True,
)

CRASHES = [
    _format(
        MatchWeight.CRASH,
        "Traceback (most",
        r"Traceback \(most recent call last\):(?>(?:\n[ \t].*+){1,200})\n" + _MESSAGE,
        r"\S|\n",
    ),
    _format(
        MatchWeight.CRASH,
        '  File "',
        r'  File ".{1,300}", line \d+(?>(?:\n .*+){1,3})\n(?P<message>\w+Error: .*)',
    ),
    _format(
        MatchWeight.CRASH,
        " at ",
        rf"{_MARK}(?P<message>(?:Exception in thread .{{1,60}} )?[\w.$]++(?:(?<=Error)|(?<=Exception)).*+)"
        r"(?=\n[ \t]+at )",
        _UNINDENTED,
    ),
    _format(MatchWeight.CRASH, "goroutine ", r"(?P<message>(?:panic|fatal error): .+)", r"FAIL|exit status"),
    _format(
        MatchWeight.CRASH, "CMake Error", rf" *+CMake Error at {_PATH}:{_LINE}.*+\n *+{_MESSAGE}", _BLANK
    ),
    _format(
        MatchWeight.CRASH, "\n------", r"(?P<path>[\w./-]*Dockerfile[\w.-]*):(?P<line>\d{1,9})\n-+$", r"-{20}"
    ),
    _format(MatchWeight.CRASH, "\n* What went", r"\* What went wrong:\n" + _MESSAGE, r"\* Try"),
]

# A tool's own summary that says the repository is at fault.
VERDICT = re.compile(
    r"""\b[1-9]\d*+\ (?:failed|failing|(?:snapshots?|tests?)\ failed|errors?\ (?:in|generated))\b
      | ^FAIL(?:ED\ \(|\t) | test\ result:\ FAILED | (?:Failures|Errors):\ [1-9]
      | There\ (?:were|are)\ (?:failing|test\ fail)
      | COMPILATION\ ERROR | Compilation\ fail | could\ not\ compile | undefined\ reference\ to
      | Found\ [1-9]\d*\ error | \ problems?\ \([1-9] | \b(?:Syntax|Assertion)Error\b
      | [Cc]overage.{0,60}(?:not\ reached|not\ met|less\ than|does\ not\ meet)
      | ERESOLVE\ (?:could\ not|unable) | ResolutionImpossible | OUTDATED_LOCKFILE
      | lock\ ?file.{0,60}needs\ to\ be\ updated
      | are\ not\ up.to.date | files\ were\ modified\ by\ this\ hook""",
    re.VERBOSE,
)
# One of these is in every line that `VERDICT` or `ERROR` matches. Searching for them is far quicker.
ERROR_STEMS = (
    *(
        "rror",
        "ERR",
        "ail",
        "FAIL",
        "atal",
        "FATAL",
        "anic",
        "xception",
        " not ",
        " NOT ",
        "annot ",
        "nable to",
    ),
    *("denied", "imed out", "No such", "No space", "undefined ref", "Killed", "egmentation", "needs to be"),
    *("ResolutionImp", "modified by", "less than"),
)
ERROR = re.compile(
    r"""(?<![\w/.=-]) (?: (?:[\w.]++(?:(?<=Error)|(?<=Exception))|[Ee]rror|[Ff]atal|panic)
                          (?:\[\w+\])?(?::|\ TS\d|\ -\ )
                        | ERROR | FATAL | FAIL(?:ED|URE)?\b | ERR[!_] | Error\ \d
                        | [Ff]ail(?:ed|ure)\b(?![-/=.]\w)
                        | [Cc]ould\ (?:not|NOT) | [Cc]annot\ | [Uu]nable\ to
                        | not\ (?:found|accessible) | denied\b | timed\ out
                        | No\ (?:such|space) | Killed\b | Segmentation\ fault )
      | ^\#\#\[error\] | ^(?:npm\ )?error\ """,
    re.VERBOSE,
)
PASSED = re.compile(
    r"""\s*+(?: [✓✔√] | ok\s | PASS | \(pass\) | ===\ (?:RUN|CONT|PAUSE|NAME) | ---\ (?:PASS|SKIP)
              | SKIPPED | XFAIL | at\  | \d+\ *\| | npm\ (?:warn|WARN) | (?:Compiling|Checking|Download\w+)\s
              | (?:\#\#|--\ )?\[?(?:[Ww]arning|WARNING|WARN|debug|DEBUG|command)\b )""",
    re.VERBOSE,
)
_PASSED_LATER = re.compile(r" (?:PASSED|SKIPPED|XFAIL|\.\.\. (?:ok|skipped|ignored)|0 failed)\b| warning: ")


def is_harmless(line: str) -> bool:
    """Whether a line may mention an error without being one, such as a passing test's name."""
    return bool(PASSED.match(line) or _PASSED_LATER.search(line))
