"""Wraps `meson` to record test results. A test is known by its name, without its project and suite."""

import os
import re
import sys
from collections.abc import Iterable, Iterator

from wrapping import MAX_MESSAGE, Row, real, record

# By Meson's version, a name follows `project:suite / ` or `suite - project:`.
RESULT = re.compile(
    r" *\d+/\d+ (?:\S+ / |(?:[^\s:]+ - )?[\w.+-]+:(?! ))?(.+?) +"
    r"(OK|SKIP|IGNORED|EXPECTEDFAIL|FAIL|UNEXPECTEDPASS|TIMEOUT|ERROR|INTERRUPT) +[\d.]+s\b"
)
STATUSES = {"OK": "passed", "SKIP": "skipped", "IGNORED": "skipped", "EXPECTEDFAIL": "skipped"}


def main(*args: str) -> int:
    """Run meson with these arguments, recording each result of `meson test`. Returns the exit code."""
    meson = real("meson")
    if args[:1] != ("test",) or "--list" in args:
        os.execv(meson, ["meson", *args])
    os.environ.pop("GTEST_OUTPUT", None)
    return record([meson, *(arg for arg in args if arg not in ("-q", "--quiet"))], read_meson)


def read_meson(lines: Iterable[str]) -> Iterator[Row]:
    """Echo the output of `meson test`, and yield a report row for each test, or for a failed build.

    A failed test's message is the output that follows its result line. The final summary is ignored.
    """
    failed: Row = {}
    said: list[str] = []
    listing, ran = True, False
    for line in lines:
        print(line, end="", flush=True)
        listing = listing and not line.startswith(("Summary of Failures", "Ok: "))
        result = RESULT.match(line) if listing else None
        if failed and (result or not listing):
            yield failed | {"message": "".join(said)[-MAX_MESSAGE:].strip()}
            failed = {}
        said = [*said[-200:], line]
        if result:
            ran, said = True, []
            if result[2] in STATUSES:
                yield {"id": result[1], "status": STATUSES[result[2]]}
            else:
                failed = {"id": result[1], "status": "failed"}
    if not ran and any("Could not rebuild" in line for line in said):
        yield {"id": "build", "status": "error", "message": "".join(said)[-MAX_MESSAGE:]}


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
