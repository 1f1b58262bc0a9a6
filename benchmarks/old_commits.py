"""Whether the tests of older commits run, with no configuration and no model.

    python -m benchmarks.old_commits PATCHES.jsonl --clones DIR [--data DIR] [--all] [--only TEXT ...]

Each row names a `repo`, a `base_commit` and the upstream `test_patch`. The test files that the patch edits
are run on the base commit, as that commit has them. They count as run if the install worked, each of them
loads and reports a test that passes, and at least four in five of their tests that are not skipped pass.

Without `--all`, only the first row of each version (the nearest tag's major and minor number) is run.
"""

import argparse
import json
import re
import threading
import time
from collections import Counter
from pathlib import Path
from typing import Any

from agents.environments import Result
from agents.environments.tree_folder import Folder
from benchmarks.fixes import clone_of
from bot.config.assembly import Services, make_redactor
from bot.config.remend_yml import Config
from bot.config.settings import Settings, load_settings
from bot.local.clone import LocalClone, open_clone


def run_upstream_tests(
    row: dict[str, Any], clone: LocalClone, settings: Settings
) -> tuple[Result, list[str]]:
    """The result of the test files on the base commit, and those files."""
    base, services = row["base_commit"], Services(settings, make_redactor(settings))
    edited = re.findall(r"(?m)^\+\+\+ b/(.*)", row["test_patch"])
    with services.environments(clone.repository, str(clone.root), Config(), threading.Event()) as opened:
        environment = opened(base, ())
        # A patch also edits fixtures and data, which define no test.
        top = Folder(clone.repository, base)
        files = [path for path in edited if re.search(r"(?m)^\s*(async )?def test", top.text(path))]
        # With no file that the commit has, the whole suite would run.
        if not files:
            return Result(command="", exit_code=None, output="Its test files are all new.", tree=base), files
        suite = environment.suites(files)[0]
        return environment.run_suite(base, suite, files=files, seconds=300), files


def has_run(result: Result, files: list[str]) -> bool:
    cases = [case for case in result.cases or () if case.status != "skipped"]
    passing_files = {case.file for case in cases if case.status == "passed"}
    unloaded = any(case.status == "error" and case.id == case.file for case in cases)
    if not files or result.blocked or unloaded:
        return False
    return passing_files.issuperset(files) and 5 * result.passed >= 4 * len(cases)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", type=Path)
    parser.add_argument("--clones", type=Path, required=True)
    parser.add_argument("--data", type=Path, help="Remend's data folder; default: one beside the clones")
    parser.add_argument("--out", type=Path, help="a folder for each row's whole result")
    parser.add_argument("--all", action="store_true", help="run every row, not one for each version")
    parser.add_argument("--only", nargs="+", default=[], help="parts of the rows' ids")
    args = parser.parse_args()
    settings = load_settings(data_dir=(args.data or args.clones / ".remend").resolve())
    versions: set[tuple[str, ...]] = set()
    tried: Counter[tuple[str, str]] = Counter()
    ran: Counter[tuple[str, str]] = Counter()
    for row in map(json.loads, args.table.read_text().splitlines()):
        name, base = row["instance_id"], row["base_commit"]
        if args.only and not any(text in name for text in args.only):
            continue
        with open_clone(clone_of(row, args.clones).resolve(), settings) as clone:
            tag = clone.git.line("describe", "--tags", "--abbrev=0", base)
            version = (row["repo"], *re.findall(r"\d+", tag)[:2])
            if version in versions and not args.all:
                continue
            versions.add(version)
            day, started = clone.git.line("log", "-1", "--format=%cs", base), time.monotonic()
            result, files = run_upstream_tests(row, clone, settings)
        tried[row["repo"], day[:4]] += 1
        ran[row["repo"], day[:4]] += (is_run := has_run(result, files))
        statuses = dict(Counter(case.status for case in result.cases or ()))
        notes = " ".join(problem.summary for problem in result.problems)
        seconds = time.monotonic() - started
        print(f"{name:26} {day} {'ran' if is_run else 'NOT'} {seconds:4.0f} s {statuses} {notes}", flush=True)
        if args.out:
            args.out.mkdir(parents=True, exist_ok=True)
            (args.out / f"{name}.json").write_text(result.model_dump_json(indent=1))
    for (repo, year), count in sorted(tried.items()):
        print(f"{repo:20} {year} {ran[repo, year]} of {count}")
    print(f"The tests ran for {ran.total()} of {tried.total()}")


if __name__ == "__main__":
    main()
