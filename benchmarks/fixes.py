"""Runs `remend verify` on real fixes, with no configuration and no model.

    python -m benchmarks.fixes FIXES.tsv --clones DIR [--data DIR] [--out DIR] [--only TEXT ...]

Each row names a `repo`, its `language`, a `parent_commit` and a `fix_commit`. The clone of `owner/name` is
`DIR/owner+name`; one that is missing is made from GitHub. A second run has warm caches.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

FAMILIES = {"TypeScript": "JavaScript", "C++": "C"}
HOST = "https://github.com"


def timed_verify(log: str, *arguments: str) -> int:
    """The command line's own `verify`, with a line in `log` for each command that it runs in the sandbox."""
    from agents.sandbox import FinishedProcess, Sandbox
    from bot.cli import main

    run = Sandbox.run

    def logged(self: Sandbox, command: str, **options: Any) -> FinishedProcess:
        finished = run(self, command, **options)
        row = {"install": bool(options.get("install")), "command": command, **vars(finished)}
        with Path(log).open("a") as file:
            print(json.dumps(row | {"output": finished.output[-3000:]}), file=file)
        return finished

    Sandbox.run = logged  # type: ignore[method-assign, assignment]
    return main(["verify", "--json", *arguments])


def clone_of(row: dict[str, str], clones: Path) -> Path:
    """The folder of the row's repository, which is cloned if it is missing."""
    clone = clones / row["repo"].replace("/", "+")
    if not clone.exists():
        subprocess.run(["git", "clone", "--quiet", f"{HOST}/{row['repo']}", clone], check=True)
    return clone


def measure(row: dict[str, str], clone: Path, data: Path) -> dict[str, Any]:
    change = ["--repo", str(clone), "--base", row["parent_commit"], "--head", row["fix_commit"]]
    env = {name: value for name, value in os.environ.items() if not name.startswith("REMEND_MODEL")}
    with tempfile.NamedTemporaryFile("r") as log:
        started = time.monotonic()
        done = subprocess.run(
            [sys.executable, "-m", "benchmarks.fixes", "--verify", log.name, *change],
            capture_output=True,
            text=True,
            env=env | {"REMEND_DATA_DIR": str(data)},
        )
        whole = time.monotonic() - started
        commands = [json.loads(line) for line in log]
    installs, tests = (sum(c["seconds"] for c in commands if c["install"] == kind) for kind in (True, False))
    verdict = json.loads(done.stdout) if done.stdout else {"outcome": "error", "cause": done.stderr[-3000:]}
    seconds = {"whole": whole, "installs": installs, "tests": tests, "own": whole - installs - tests}
    return {**row, **verdict, "seconds": seconds, "commands": commands}


def show(result: dict[str, Any]) -> None:
    seconds, warnings = result["seconds"], len(result.get("evidence", {}).get("warnings", ()))
    cause = "" if result["outcome"] == "verified" else " ".join(str(result["cause"]).split())[-300:]
    times = " ".join(f"{name} {value:5.1f}" for name, value in seconds.items())
    print(f"{result['repo']:36} {result['outcome']:10} {times} warnings {warnings} {cause}", flush=True)


def summarise(results: list[dict[str, Any]]) -> None:
    families = [FAMILIES.get(result["language"], result["language"]) for result in results]
    verified = Counter(
        f for f, result in zip(families, results, strict=True) if result["outcome"] == "verified"
    )
    parts = ", ".join(f"{family} {verified[family]}/{count}" for family, count in Counter(families).items())
    print(f"verified {verified.total()} of {len(results)}: {parts}")
    whole, tests = (sum(result["seconds"][name] for result in results) for name in ("whole", "tests"))
    print(f"{whole:.0f} s in all, {whole / max(tests, 0.001):.2f} times the test commands")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", type=Path)
    parser.add_argument("--clones", type=Path, required=True)
    parser.add_argument("--data", type=Path, help="Remend's data folder; default: one beside the clones")
    parser.add_argument("--out", type=Path, help="a folder for each case's verdict, times and commands")
    parser.add_argument("--only", nargs="+", default=[], help="languages, commits, or parts of names")
    args = parser.parse_args()
    with args.table.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    results = []
    for row in rows:
        if args.only and not any(is_named(row, text) for text in args.only):
            continue
        clone = clone_of(row, args.clones)
        results.append(result := measure(row, clone, (args.data or args.clones / ".remend").resolve()))
        show(result)
        if args.out:
            args.out.mkdir(parents=True, exist_ok=True)
            (args.out / f"{clone.name}-{row['fix_commit'][:7]}.json").write_text(json.dumps(result, indent=1))
    summarise(results)


def is_named(row: dict[str, str], text: str) -> bool:
    if text in ("Python", "JavaScript", "Go", "Rust", "Java", "C"):
        return FAMILIES.get(row["language"], row["language"]) == text
    return text in row["repo"] or row["fix_commit"].startswith(text)


if __name__ == "__main__":
    sys.exit(timed_verify(*sys.argv[2:])) if sys.argv[1:2] == ["--verify"] else main()
