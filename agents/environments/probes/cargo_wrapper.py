"""Wraps `cargo` to record test results. Stable Rust has no structured output, so its text is parsed."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from wrapping import MAX_MESSAGE, Row, from_root, real, record

GARBLING = ("-q", "--quiet", "--nocapture", "--no-capture")  # with these, cargo prints no line for each test
START = re.compile(r" +(?:Running (?:unittests )?(\S+) \(.*/(\w+)-\w+\)|Doc-tests (\w+))")
RESULT = re.compile(r"test (.+?)(?: - (?:should panic|compile|compile fail))? \.\.\. (ok|FAILED|ignored)")
LISTED = re.compile(r"(.+): (?:test|benchmark)$")
LIST_ONLY = "REMEND_LIST_ONLY" in os.environ


def main(*args: str) -> int:
    """Run cargo with these arguments, recording each result of `cargo test`. Returns the exit code."""
    cargo = real("cargo")
    if "REMEND_REPORTS" not in os.environ or "test" not in args[:2] or "--no-run" in args:
        os.execv(cargo, ["cargo", *args])
    at = args.index("test") + 1
    rest = [arg for arg in args[at:] if arg != "--no-fail-fast"]
    if LIST_ONLY:
        rest += ["--list"] if "--" in rest else ["--", "--list"]
    return record(
        [cargo, *(a for a in (*args[:at], "--no-fail-fast", *rest) if a not in GARBLING)], read_cargo
    )


def read_cargo(lines: Iterable[str]) -> Iterator[Row]:
    """Echo the output of `cargo test`, and yield a report row for each test and each build error."""
    program = TestProgram("", "")
    for line in lines:
        print(line, end="", flush=True)
        if start := START.match(line):
            yield from program.finish()
            program = TestProgram(f"{start[2]} {start[1]}" if start[1] else f"{start[3]} doc", start[1] or "")
        yield from program.read(line)
    yield from program.finish()


class TestProgram:
    """Parses the output of one test program or, with no name, the compiler. A test is `program::path`."""

    def __init__(self, name: str, source: str) -> None:
        self.name, self.source = name, source
        self.said: list[str] = []
        self.failed: list[str] = []
        self.listing = bool(name)

    def read(self, line: str) -> Iterator[Row]:
        """Take one line of output, and yield a row if it reports a passed or skipped test.

        Failed tests are held back for `finish`, since their messages come later.
        """
        self.said.append(line)
        self.listing = self.listing and line not in ("failures:\n", "successes:\n")
        if found := self.listing and RESULT.match(line):
            if found[2] == "FAILED":
                self.failed.append(found[1])
            else:
                yield self.row(found[1], "passed" if found[2] == "ok" else "skipped", "")
        elif listed := LIST_ONLY and self.name and LISTED.match(line):
            yield self.row(listed[1], "skipped", "")
        # Doc tests come in several batches.
        self.listing = self.listing or bool(self.name and line.startswith("test result: "))

    def finish(self) -> Iterator[Row]:
        """Yield rows for the program's failed tests and any crash, or for crates that did not compile."""
        output = "".join(self.said)
        if not self.name:
            errors = output[max(output.find("error"), 0) :][:MAX_MESSAGE].strip()
            for crate in dict.fromkeys(re.findall(r"(?m)^error: could not compile `(\S+)`", output)):
                yield {"id": crate, "status": "error", "message": errors}
            return
        messages = dict(re.findall(r"(?ms)^---- ([^\n]+) stdout ----$(.*?)(?=^---- |^failures:$|\Z)", output))
        yield from (self.row(name, "failed", messages.get(name, "").strip()) for name in self.failed)
        if "\nrunning " in output and "\ntest result: " not in output:  # it crashed
            yield {"id": self.name, "status": "error", "message": output[-MAX_MESSAGE:]}

    def row(self, name: str, status: str, message: str) -> Row:
        """The report row of one Rust test, with its id and source file."""
        steady = re.sub(r" \(line \d+\)", "", name)  # a doc test moves with every edit above it
        place = {"id": f"{self.name}::{steady}", "file": self.file(name)}
        return {**place, "status": status, "message": message, "listable": True}

    def file(self, name: str) -> str | None:
        """The source file of a Rust test, from the repository's root. None if it is not found.

        It is the file of the innermost module on the test's path that has one.
        """
        if not self.source:  # a doc test's name begins with its file, from the workspace's root
            found = (folder / name.partition(" - ")[0] for folder in (Path.cwd(), *Path.cwd().parents))
        else:
            root, modules = Path(self.source), name.split("::")[:-1]
            stems = (root.parent.joinpath(*modules[:length]) for length in range(len(modules), 0, -1))
            found = (path for stem in stems for path in (stem.with_suffix(".rs"), stem / "mod.rs"))
        return next((from_root(path) for path in (*found, Path(self.source)) if path.is_file()), None)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
