"""Stands in for go, cargo and ctest, which take no plug-in: runs the real one, and records results."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

Row = dict[str, str | None]
STATUSES = {"pass": "passed", "fail": "failed", "skip": "skipped", "ok": "passed", "FAILED": "failed"}
GARBLING = ("-q", "--quiet", "--nocapture", "--no-capture")  # with these, cargo prints no line for each test


def main(program: str, *args: str) -> int:
    here = f"{os.environ['REMEND_PROBES']}/wrapped/{program}"
    os.environ["PATH"] = ":".join(part for part in os.environ["PATH"].split(":") if part != here)
    real = shutil.which(program) or program
    report = f"{os.environ['REMEND_REPORTS']}/{time.time_ns()}" if "REMEND_REPORTS" in os.environ else None
    if report and program == "ctest":
        os.environ.pop("GTEST_OUTPUT", None)
        return subprocess.call([real, *args, "--output-junit", f"{report}.xml"])
    if not report or "test" not in args[: 3 if args[:1] == ("-C",) else 2] or {"-c", "--no-run"} & {*args}:
        os.execv(real, [program, *args])
    before, after = args[: args.index("test") + 1], args[args.index("test") + 1 :]
    if program == "go":
        return record([real, *before, "-json", *after], lambda lines: read_go(lines, real), report)
    complete = [*before, "--no-fail-fast", *(arg for arg in after if arg != "--no-fail-fast")]
    return record([real, *(arg for arg in complete if arg not in GARBLING)], read_cargo, report)


def record(command: list[str], read: Callable[[Iterable[str]], Iterator[Row]], report: str) -> int:
    del os.environ["REMEND_REPORTS"]
    with (
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
        ) as process,
        Path(f"{report}.jsonl").open("w", buffering=1) as log,
    ):
        for row in read(process.stdout or ()):
            log.write(json.dumps(row) + "\n")
    return process.returncode


def read_go(lines: Iterable[str], go: str) -> Iterator[Row]:
    """A test is `package::name`. A package that fails with no failing test did not build, or crashed."""
    files, said, failing = go_test_files(go), defaultdict(list), set()
    for line in lines:
        event = json.loads(line) if line.startswith('{"') else {"Output": line}
        package, test, action = event.get("Package", ""), event.get("Test", ""), event.get("Action")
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
            print(output, end="", flush=True)
        message = output[-4000:].strip() if action != "pass" else ""
        if test:
            failing |= {package} if action == "fail" else set()
            file = files.get((package, test.partition("/")[0]))
            yield {"id": f"{package}::{test}", "status": STATUSES[action], "message": message, "file": file}
        elif action == "fail" and package not in failing:
            failing.add(package)
            yield {"id": package, "status": "error", "message": message}
    print("".join(text for texts in said.values() for text in texts), end="")


def go_test_files(go: str) -> dict[tuple[str, str], str]:
    """The file that declares each test of the current module, by package and name."""
    listing = subprocess.run([go, "list", "-m", "-f", "{{.Path}}\t{{.Dir}}"], capture_output=True, text=True)
    files = {}
    for module, _, folder in (line.partition("\t") for line in listing.stdout.splitlines()):
        for path in Path(folder).rglob("*_test.go") if folder else ():
            package = Path(module, path.parent.relative_to(folder)).as_posix()
            for name in re.findall(r"(?m)^func ((?:Test|Example|Fuzz)\w*)", path.read_text(errors="replace")):
                files[package, name] = os.path.relpath(path, os.environ["REMEND_ROOT"])
    return files


def read_cargo(lines: Iterable[str]) -> Iterator[Row]:
    """Stable Rust has no structured output, so this reads the harness's fixed lines."""
    binary = source = ""
    said: list[str] = []
    for line in lines:
        print(line, end="", flush=True)
        if start := re.match(r" +(?:Running (?:unittests )?(\S+) \(.*/(\w+)-\w+\)|Doc-tests (\w+))", line):
            yield from cargo_results(binary, source, "".join(said))
            source, said = start[1] or "", []
            binary = f"{start[2]} {source}" if source else f"{start[3]} doc"
        said.append(line)
    yield from cargo_results(binary, source, "".join(said))


def cargo_results(binary: str, source: str, output: str) -> Iterator[Row]:
    """What one test binary printed, or with no binary, the compiler. A test is `binary::path`."""
    if not binary:
        errors = output[max(output.find("error"), 0) :][:4000].strip()
        for crate in dict.fromkeys(re.findall(r"(?m)^error: could not compile `(\S+)`", output)):
            yield {"id": crate, "status": "error", "message": errors}
        return
    listing, *details = re.split(r"(?m)^(?:failures|successes):$", output)
    messages = dict(re.findall(r"(?ms)^---- ([^\n]+) stdout ----$(.*?)(?=^---- |\Z)", "".join(details[:1])))
    file = os.path.relpath(source, os.environ["REMEND_ROOT"]) if source.startswith("tests/") else None
    for name, word in re.findall(r"(?m)^test (.+?)(?: - should panic)? \.\.\. (ok|FAILED|ignored)", listing):
        steady = re.sub(r" \(line \d+\)", "", name)  # a doc test moves with every edit above it
        status, message = STATUSES.get(word, "skipped"), messages.get(name, "").strip()
        yield {"id": f"{binary}::{steady}", "status": status, "message": message, "file": file}
    if "\nrunning " in output and "\ntest result: " not in output:  # it crashed
        yield {"id": binary, "status": "error", "message": output[-4000:], "file": file}


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
