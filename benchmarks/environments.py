"""Runs real repositories' tests: each bug's upstream test should fail before its fix and pass after.

    python -m benchmarks.environments BUGS.tsv CLONES [--recipes FILE] [--only TEXT]

BUGS.tsv has the columns repo, parent_commit, fix_commit, test_files and failing_tests. CLONES holds a git
directory for each repository, as `owner+name` or `owner+name/repo`. The recipes file maps `owner/name` to the
keys of remend.yml; a repository that is not in it gets no configuration.
"""

import argparse
import csv
import statistics
import sys
import tempfile
import time
from pathlib import Path

import yaml

from agents.environments import Environment, Recipe, Result
from agents.sandbox import Sandbox, SandboxOptions
from agents.workspace.repository import Repository

COLUMNS = (
    "Repository",
    "Fix",
    "Configuration",
    "Before",
    "After",
    "Tests run",
    "First",
    "Warm",
    "Installs",
    "Added",
)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("bugs", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--recipes", type=Path)
    parser.add_argument("--only", default="", help="only the repositories whose name holds this text")
    args = parser.parse_args()
    recipes = yaml.safe_load(args.recipes.read_text()) if args.recipes else {}
    with args.bugs.open(newline="") as file:
        bugs = [
            bug
            for bug in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
            if args.only in bug["repo"]
        ]
    print("|", " | ".join(COLUMNS), "|\n" + "|---" * len(COLUMNS) + "|")
    shown = 0
    for bug in bugs:
        with tempfile.TemporaryDirectory() as scratch:
            repository = clone(args.clones / bug["repo"].replace("/", "+"), Path(scratch, "git"))
            row = measure(bug, repository, recipes.get(bug["repo"], {}), Path(scratch, "cache"))
        print("|", " | ".join(row), "|", flush=True)
        shown += row[3].startswith("failed") and row[4].startswith("passed")
    print(f"\n{shown} of {len(bugs)} fail before and pass after.")
    return int(shown < len(bugs))


def clone(source: Path, folder: Path) -> Repository:
    source = next(path for path in (source / "repo", source / ".git", source) if (path / "objects").is_dir())
    repository = Repository.create(folder)
    repository.borrow_from([source / "objects"])
    repository.git("fetch", "--quiet", str(source.resolve()), "refs/tags/*:refs/tags/*")
    return repository


def measure(bug: dict[str, str], repository: Repository, keys: dict[str, str], cache: Path) -> list[str]:
    """The first run starts with an empty cache. The second is a new environment on the same cache."""
    parent, fix, files = bug["parent_commit"], bug["fix_commit"], bug["test_files"].split(",")
    before = repository.tree_with(parent, {path: repository.read(fix, path) for path in files})
    sandbox, results, seconds, installs = Sandbox(SandboxOptions()), [], [], []
    for tree in (before, repository.tree_of(fix)):
        started = time.monotonic()
        with Environment(
            repository, parent, Recipe.model_validate(keys), sandbox, cache, focus=files
        ) as environment:
            results.append(environment.run_suite(tree, environment.suites()[0], files=files))
            seconds.append(time.monotonic() - started)
            installs.append(
                {(path, path.stat().st_mtime_ns) for path in cache.glob("installs/*/install.json")}
            )
            added = overhead(environment, tree)
    verdicts = [verdict(result, bug["failing_tests"]) for result in results]
    for result, said, wanted in zip(results, verdicts, ("failed", "passed"), strict=True):
        if not said.startswith(wanted):
            print(result.command, *result.problems, result.output, sep="\n", file=sys.stderr)
    return [
        bug["repo"],
        fix[:7],
        ", ".join(keys) or "none",
        *verdicts,
        str(len(results[1].cases)) if results[1].cases else "",
        *(f"{spent:.1f} s" for spent in seconds),
        f"{len(installs[0])}, then {len(installs[1] - installs[0])}",
        f"{added * 1000:.0f} ms",
    ]


def overhead(environment: Environment, tree: str) -> float:
    """The median time of `run` for a program that does nothing, with the project's install mounted."""
    times = []
    for _ in range(11):
        started = time.monotonic()
        environment.run(tree, "sync --version")  # unlike `true`, not known to need no install
        times.append(time.monotonic() - started)
    return statistics.median(times)


def verdict(result: Result, test: str) -> str:
    if blocking := [problem for problem in result.problems if problem.blocking]:
        return f"no {blocking[0].kind}"
    if result.cases is None:
        return f"{'failed' if result.exit_code else 'passed'} (exit code)"
    named = (case.status for case in result.cases if f"::{case.id}".endswith(f"::{test}"))
    return next(named, "missing")


if __name__ == "__main__":
    sys.exit(main())
