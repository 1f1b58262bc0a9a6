"""Wraps `ctest` to record test results.

As `ctest-only BUILD --file=SOURCE --test=NAME`, it builds and runs just those tests.
"""

import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from wrapping import MAX_MESSAGE, Row, from_root, real, record

# The status follows spaces or stars, or the dots themselves, as in "...Subprocess aborted***Exception:".
RESULT = re.compile(r" *\d+/\d+ Test +#\d+: (.+?) \.*(?:   |\*\*\*|\.(?=[\w ]+\*\*\*))(\w.*?) +[\d.]+ sec$")
NEXT = re.compile(r" +Start +\d+: |\d+% tests passed")


def main(*args: str) -> int:
    """Run ctest with these arguments, recording each test's result. Returns the exit code."""
    ctest = real("ctest")
    os.environ.pop("GTEST_OUTPUT", None)  # CTest's name for a test is the one that counts
    if args[:1] == ("--only",):
        return run_only(ctest, args[1], args[2:])
    if {"-N", "--version", "--build-and-test"} & {*args}:
        os.execv(ctest, ["ctest", *args])
    build = next((value for option, value in pairwise(args) if option == "--test-dir"), ".")
    return run(ctest, build, [arg for arg in args if arg not in ("-Q", "--quiet", "--progress")])


def run(ctest: str, build: str, args: Sequence[str]) -> int:
    """Run ctest, and record each test's result with its source file. Returns the exit code."""
    sources = sources_by_target(build)
    files = {test: main_source(target, sources[target]) for test, target in targets_by_test(build).items()}
    with suppress(OSError):  # what is written from here on is not kept with the build
        Path(build, ".remend-tests-began").touch(exist_ok=False)
    return record([ctest, *args], lambda lines: read_ctest(lines, files))


def run_only(ctest: str, build: str, wanted: Sequence[str]) -> int:
    """Build and run only the tests that the `--test=` and `--file=` arguments name.

    If one of them does not lead to a test program, everything is built. Returns the exit code.
    """
    names = [arg.removeprefix("--test=") for arg in wanted if arg.startswith("--test=")]
    files = [from_root(arg.removeprefix("--file=")) for arg in wanted if arg.startswith("--file=")]
    sources, programs = sources_by_target(build), targets_by_test(build)
    groups = [[programs.get(name, "")] for name in names]
    groups += [[target for target, held in sources.items() if file in held] or [""] for file in files]
    targets = sorted({target for group in groups for target in group})
    known = all(target in sources and target in programs.values() for target in targets)
    if status := subprocess.call(["cmake", "--build", build, *(["--target", *targets] if known else [])]):
        return status
    if known and files:  # a program may list its tests only once it is built
        names += [test for test, target in targets_by_test(build).items() if target in targets]
    pattern = "|".join(re.sub(r"[][^$.*+?()|\\]", r"\\\g<0>", name) for name in names)
    only = ["-R", f"^({pattern})$"] if names and len(pattern) < 10_000 else []
    return run(ctest, build, ["--test-dir", build, "--output-on-failure", *only])


def sources_by_target(build: str) -> dict[str, list[str]]:
    """The source files of each CMake target, read from the build's compile_commands.json."""
    sources = defaultdict(list)
    with suppress(OSError, ValueError):
        for entry in json.loads(Path(build, "compile_commands.json").read_bytes()):
            if target := re.search(r"CMakeFiles/([^/ ]+)\.dir/", entry["command"].rpartition(" -o ")[2]):
                sources[target[1]].append(from_root(entry["file"]))
    return sources


def targets_by_test(build: str) -> dict[str, str]:
    """The name of each test's program, by test name, read from CTest's scripts in the build folder.

    CTest's own listing leaves out a program that is not built yet.
    """
    scripts = [*Path(build).rglob("CTestTestfile.cmake"), *Path(build).rglob("*_tests.cmake")]
    text = "".join(path.read_text(errors="replace") for path in scripts)
    added = re.findall(r'add_test\( *(?:\[=*\[(.+?)\]=*\]|"(.+?)"|(\S+)) +"?([^" )]+)', text)
    return {"".join(name): Path(program).name for *name, program in added}


def main_source(target: str, sources: Sequence[str]) -> str | None:
    """A target's source file that is named after it, or else its only one. None if that is ambiguous."""
    named = [path for path in sources if Path(path).stem == target] or sources
    return named[0] if len(named) == 1 else None


def read_ctest(lines: Iterable[str], files: dict[str, str | None]) -> Iterator[Row]:
    """Echo CTest's output, and yield a report row for each test.

    A failed test's message is the output that follows its result line.
    """
    failed: Row = {}
    said: list[str] = []
    for line in lines:
        print(line, end="", flush=True)
        result = RESULT.match(line)
        if failed and (result or NEXT.match(line)):
            yield failed | {"message": "".join(said)[-MAX_MESSAGE:].strip()}
            failed = {}
        said = [*said[-200:], line] if failed else []
        if result:
            row: Row = {"id": result[1], "status": status_of(result[2]), "file": files.get(result[1])}
            if row["status"] in ("failed", "error"):
                failed = row
            else:
                yield row
    if failed:
        yield failed


def status_of(word: str) -> str:
    """Convert CTest's word for a result to `passed`, `skipped`, `error` or `failed`."""
    if word == "Passed":
        return "passed"
    if re.search("Skipped|Disabled", word):
        return "skipped"
    return "error" if "Not Run" in word else "failed"


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
