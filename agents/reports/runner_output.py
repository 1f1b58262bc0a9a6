"""Cuts a test runner's output down to its failures."""

import re

TRACEBACK_LINES = 3
"""How many lines to keep of the source that pytest prints above each failing line."""

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_PYTEST_SECTION = re.compile(
    r"(?ms)^[=_-]{3,} (?:warnings summary|slowest [^\n]*|tests coverage|coverage: [^\n]*|PASSES) [=_-]{3,}$"
    r".*?(?=^={3,} |^\d+ (?:failed|passed)|\Z)"
)
_NOISE = {
    "pytest": [
        r"=+ test session starts =+",
        r"(?:platform \w+ -- Python|rootdir:|configfile:|cachedir:|plugins:|testpaths:) .*",
        r"(?:\S+ )?[.sxFE]+ +\[ *\d+%\]|\S+::.* (?:PASSED|SKIPPED|XFAIL)\b.*|(?:_ ){10,}_?",
    ],
    "unittest, Cargo": [r".* \.\.\. (?:ok|ignored|skipped\b.*)", r"\s+(?:Compiling|Finished|Downloaded) .*"],
    "Go": [r"\s*(?:=== (?:RUN|PAUSE|CONT)|--- (?:PASS|SKIP):) .*", r"\?\s+\S+\s+\[no test files\]"],
    "JavaScript, TAP": [
        r"\s*(?:[✓✔√]|PASS|ok \d+|# Subtest:) .*",
        r"\s+at .*(?:node_modules/|node:internal|\(<anonymous>\)).*",
    ],
    "JVM": [
        r"\s+at (?:org\.junit|junit\.framework|java\.base/|org\.apache\.maven|org\.gradle).*",
        r"\[INFO\](?! (?:Tests run|BUILD)).*",
    ],
    "C": [r"\[ *\d+(?:%|/\d+)\] (?:Built|Building|Linking|Compiling) .*", r"\[ (?:RUN {5}| {6}OK) \].*"],
}
_IS_NOISE = re.compile("|".join(pattern for patterns in _NOISE.values() for pattern in patterns))
_BANNER = re.compile(r"^([=_-])\1{9,}( .* )\1{9,}$")


def failures_only(output: str) -> str:
    """Shorten test output by removing passing tests, progress, colour and the runner's own stack frames.

    Pytest's warnings, coverage and long source listings are cut too. Unknown lines stay.
    """
    kept: list[str] = []
    for line in _PYTEST_SECTION.sub("", _COLOUR.sub("", output)).splitlines():
        if line.startswith(">   "):
            _cut_source(kept)
        if not _IS_NOISE.fullmatch(line[:1000]) and (line.strip() or (kept and kept[-1].strip())):
            kept.append(_BANNER.sub(r"\1\1\1\2\1\1\1", line))
    return "\n".join(kept).strip()


def _cut_source(kept: list[str]) -> None:
    """Shorten, in place, the source that pytest printed at the end of `kept` to its `def` and last lines."""
    start = len(kept)
    while start and (kept[start - 1].startswith("    ") or not kept[start - 1].strip()):
        start -= 1
    source = kept[start:]
    if named := [line for line in source[:-TRACEBACK_LINES] if re.match(r"\s+(?:async )?def ", line)]:
        kept[start:] = [named[0], "    …", *source[-TRACEBACK_LINES:]]
