"""Wraps `go` to record the results of `go test`."""

import io
import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

from wrapping import MAX_MESSAGE, Row, from_root, real, record

STATUSES = {"pass": "passed", "fail": "failed", "skip": "skipped"}
# Go lists no subtests, so its rows are not marked as listable.
LIST_ONLY = "REMEND_LIST_ONLY" in os.environ


def main(*args: str) -> int:
    """Run go with these arguments, recording each result of `go test`. Returns the exit code."""
    go, at = real("go"), 2 if args[:1] == ("-C",) else 0
    if "REMEND_REPORTS" not in os.environ or args[at : at + 1] != ("test",) or "-c" in args:
        os.execv(go, ["go", *args])
    options = ["-json", "-list=."] if LIST_ONLY else ["-json"]
    command = [go, *args[: at + 1], *options, *args[at + 1 :]]
    flags = {arg.lstrip("-").removeprefix("test.").removesuffix("=true") for arg in args if arg[:1] == "-"}
    if flags & {"v", "json"}:
        return record(command, lambda lines: read_go(echo(lines, "json" in flags), go, io.StringIO()))
    return record(command, lambda lines: read_go(lines, go, sys.stdout))


def parse_event(line: str) -> dict[str, str]:
    """Parse a line of `go test -json`. One that is no event, such as a compiler's error, is plain output."""
    return json.loads(line) if line.startswith('{"') else {"Output": line}


def echo(lines: Iterable[str], as_json: bool) -> Iterator[str]:
    """Pass the lines on, printing each as `go test -json` or `go test -v` would."""
    for line in lines:
        print(line if as_json else parse_event(line).get("Output", ""), end="", flush=True)
        yield line


def read_go(lines: Iterable[str], go: str, summary: TextIO) -> Iterator[Row]:
    """Parse the output of `go test -json`, and yield a row for each `package::test`.

    Write to `summary` what a plain `go test` prints: failing tests' output, and each package's result.
    A package that fails with no failing test did not build, or crashed, and gets an error row.
    """
    files, said, failing = go_test_files(go), defaultdict(list), set()
    for line in lines:
        event = parse_event(line)
        package, test, action = event.get("Package", ""), event.get("Test", ""), event.get("Action")
        if LIST_ONLY and re.fullmatch(r"(Test|Example|Fuzz)\w*\n", event.get("Output", "")):
            test, action = event["Output"].strip(), "skip"
        if (text := event.get("Output")) and not text.startswith("=== "):
            said[package, test].append(text)
        if unbuilt := re.fullmatch(r"FAIL\t(\S+) \[\w+ failed\]\n", line):  # before Go 1.21 this is no event
            package, action = unbuilt[1], "fail"
        if action not in STATUSES:
            continue
        output = "".join(said.pop((package, test), []))
        if not test and action == "fail":  # with the compiler's errors, and tests that never finished
            rest = [key for key in said if key[0] in ("", package)]
            output = "".join(text for key in rest for text in said.pop(key)) + output
        if not test or action == "fail":
            print(output, end="", file=summary, flush=True)
        message = output[-MAX_MESSAGE:].strip() if action != "pass" else ""
        if test:
            failing |= {package} if action == "fail" else set()
            file = files.get((package, test.partition("/")[0]))
            yield {"id": f"{package}::{test}", "status": STATUSES[action], "message": message, "file": file}
        elif action == "fail" and package not in failing:
            failing.add(package)
            yield {"id": package, "status": "error", "message": message}
    print("".join(text for texts in said.values() for text in texts), end="", file=summary)


def go_test_files(go: str) -> dict[tuple[str, str], str]:
    """The file that declares each test of the current module, by package and name."""
    listing = subprocess.run([go, "list", "-m", "-f", "{{.Path}}\t{{.Dir}}"], capture_output=True, text=True)
    files = {}
    for module, _, folder in (line.partition("\t") for line in listing.stdout.splitlines()):
        for path in Path(folder).rglob("*_test.go") if folder else ():
            package = Path(module, path.parent.relative_to(folder)).as_posix()
            for name in re.findall(r"(?m)^func ((?:Test|Example|Fuzz)\w*)", path.read_text(errors="replace")):
                files[package, name] = from_root(path)
    return files


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
