"""Runs `remend bisect` on real regressions, with no configuration and no model.

    python -m benchmarks.bisect benchmarks/regressions.tsv --clones DIR --out DIR [--cases 20]

Each row names a `repo`, a `fix` and the `culprit` that its message blames. Rows are taken in order, until
enough have proved to be regressions: with the fix's test files copied in, a test fails on the fix's parent,
passes on the fix, fails on the culprit and passes on the culprit's parent. That check does not use bisect.

A table may also give `before_fix` and `tests` (`package.Class#method`), as RegressionBug4APR does for Java.
Its authors confirmed each culprit, so such a row counts if its tests fail before the fix and pass with it.

Bisect gets a working copy of the fix's parent with the fix's test files uncommitted, and the command. It is
right if it names the culprit or, for a merge, one of the commits merged. The test files are then copied onto
each parent of what it named, and run. A row with a result in `--out` is never run again.
"""

import argparse
import csv
import json
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agents.environments import CaseResult, Result
from agents.environments.discovery.runners import narrowed_suite
from agents.environments.tree_folder import Folder
from agents.evidence.command_results import FAILING, with_status
from agents.project.paths import is_fixture, is_test
from agents.workspace.repository import Changes
from benchmarks.bisect_mine import bare_or_plain
from benchmarks.fixes import clone_of
from bot.config.assembly import OpenEnvironment, Services, make_redactor
from bot.config.remend_yml import Config
from bot.config.settings import Settings, load_settings
from bot.local.bisect import bisect_working_copy
from bot.local.clone import open_clone
from bot.local.git import UserGit
from bot.render import bisection_json
from merge.languages import language_for

TEST_SECONDS = 600


@dataclass
class PlainTest:
    """The fix's test files, copied whole onto any commit."""

    environment: OpenEnvironment
    files: Changes
    command: str = ""
    last_output: str = ""

    def run(self, commit: str) -> Result:
        environment = self.environment(commit, ())
        tree = environment.repository.tree_with(commit, self.files)
        result = environment.test(tree, self.command, seconds=TEST_SECONDS)
        self.last_output = "\n".join([*map(str, result.problems), result.output[-2000:]])
        return result

    def standing(self, commit: str, tests: Sequence[str]) -> str:
        """Run the command on a commit, and say whether these tests fail, pass or do not run there."""
        result = self.run(commit)
        if set(tests) & set(with_status(result, "failed")):
            return "fails"
        return "passes" if set(tests) <= set(with_status(result, "passed")) else "does not run"


def listed_tests(row: dict[str, str], top: Folder) -> list[CaseResult]:
    """The Java tests that a row names, each with its file. Empty for a table without that column."""
    tests = []
    for name in row.get("tests", "").split():
        class_name, _, method = name.partition("#")
        ending = f"/{class_name.replace('.', '/')}.java"
        file = next((path for path in top.files if path.endswith(ending)), None)
        tests.append(CaseResult(id=f"{class_name}::{method}", status="failed", file=file))
    return tests


def why_no_regression(test: PlainTest, git: UserGit, row: dict[str, str]) -> str | None:
    """Set the test's command, from the fix alone. Return why the row is no case, or None if it is one."""
    before, fix, culprit = git.line("rev-parse", "HEAD"), row["fix"], row["culprit"]
    environment = test.environment(before, ())
    top, paths = Folder(environment.repository, fix), [path for path in test.files if test.files[path]]
    if not (suites := environment.suites(paths)):
        return "no test command was found"
    code = [path for path in paths if language_for(path) and not is_fixture(path) and "conftest" not in path]
    runnable = [path for path in code if is_test(path.rpartition("/")[2])] or code
    if listed := listed_tests(row, top):
        test.command = narrowed_suite(top, suites[0], [], listed)
    elif runnable:
        test.command = narrowed_suite(top, suites[0], runnable)
    else:
        return "the fix changes only the tests' helpers or data"
    failing = [case for case in test.run(before).cases or () if case.status in FAILING]
    if not failing:
        return "no test runs and fails before the fix"
    passing = with_status(
        test.environment(before, ()).test(fix, test.command, seconds=TEST_SECONDS), "passed"
    )
    if not (fixed := [case for case in failing if case.id in passing]):
        return "no test that failed before the fix passes with it"
    if listed:
        return None
    test.command = narrowed_suite(top, suites[0], [], fixed)
    earlier = test.run(git.line("rev-parse", f"{culprit}^"))
    worked = with_status(earlier, "passed")
    if not (tests := [case.id for case in fixed if case.id in worked]):
        return f"the test {'fails' if earlier.failed else 'does not run'} before the culprit"
    return None if test.standing(culprit, tests) == "fails" else "the test does not fail on the culprit"


def working_copy(row: dict[str, str], clones: Path, out: Path) -> UserGit:
    """Check out the commit before the fix, in a clone under `out`."""
    folder = out / "work" / row["repo"].replace("/", "+")
    if not folder.exists():
        source = bare_or_plain(clone_of(row, clones))
        UserGit(out).run("clone", "--quiet", "--shared", "--no-checkout", str(source), str(folder))
    git = UserGit(folder)
    git.run("checkout", "--quiet", "--force", "--detach", row.get("before_fix", f"{row['fix']}^"))
    git.run("clean", "--quiet", "--force", "-dx")
    return git


def measure(row: dict[str, str], git: UserGit, settings: Settings) -> dict[str, Any]:
    """Check that a row is a regression, bisect it, and compare the answer with the row's culprit."""
    fix, culprit, services = row["fix"], row["culprit"], Services(settings, make_redactor(settings))
    with (
        open_clone(git.folder, settings) as clone,
        services.environments(clone.repository, str(clone.root), Config(), threading.Event()) as environment,
    ):
        changes = clone.repository.changes(git.line("rev-parse", "HEAD"), fix)
        test = PlainTest(environment, {path: file for path, file in changes.items() if is_test(path)})
        if reason := why_no_regression(test, git, row):
            return {
                "result": "left out",
                "cause": reason,
                "command": test.command,
                "output": test.last_output,
            }
        if test.files:
            git.run("restore", f"--source={fix}", "--worktree", "--", *test.files)
        found = bisect_working_copy(
            git.folder, test.command, settings, progress=lambda line: print("   ", line)
        )
        measured = {"result": "no culprit", "command": test.command, **bisection_json(found)}
        if found.culprit:
            merged = git.line("rev-list", f"{culprit}^..{culprit}").split()
            parents = git.line("rev-parse", f"{found.culprit.id}^@").split()
            measured["result"] = "right" if found.culprit.id in merged else "another commit"
            measured["on_parents"] = [test.standing(parent, found.tests) for parent in parents]
        return measured


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", type=Path)
    parser.add_argument("--clones", type=Path, required=True)
    parser.add_argument(
        "--out", type=Path, required=True, help="a folder for results, working copies and caches"
    )
    parser.add_argument("--cases", type=int, default=20)
    args = parser.parse_args()
    out = args.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    settings = load_settings(data_dir=out / "data")
    results: Counter[str] = Counter()
    on_parents: Counter[str] = Counter()
    for row in csv.DictReader(args.table.read_text().splitlines(), delimiter="\t"):
        if results.total() - results["left out"] >= args.cases:
            break
        record = out / f"{row['repo'].replace('/', '+')}-{row['fix'][:7]}.json"
        if not record.exists():
            measured = measure(row, working_copy(row, args.clones, out), settings)
            record.write_text(json.dumps({"row": row, **measured}, indent=1))
        measured = json.loads(record.read_text())
        results[measured["result"]] += 1
        on_parents.update(measured.get("on_parents", ()))
        print(f"{record.stem:36} {measured['result']:14} {measured['cause']}", flush=True)
    print(f"Results: {dict(results)}. On the parents of the commits named, the test: {dict(on_parents)}")


if __name__ == "__main__":
    main()
