"""Whether the source that the context agent is first shown holds the code that a real fix changed.

    python -m benchmarks.functions FIXES.tsv --clones DIR [--data DIR] [--only TEXT ...]

The table and the folders are those of `benchmarks.fixes`. The fix's own tests are the reproducer. No model is
asked, and the task has no text: a commit's message would give the place away.
"""

import argparse
import csv
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agents.code.passages import SourcePassages
from agents.code.search.code_view import Index
from agents.evidence.change import Change
from agents.evidence.command_results import blocker, succeeded
from agents.evidence.suites import paths_in_suite
from agents.journal import Task
from agents.roles.localiser import Localiser
from agents.roles.preloaded_code import ROOM
from benchmarks.fixes import is_named
from bot.config.assembly import Services, make_redactor
from bot.config.remend_yml import Config
from bot.config.settings import Settings, load_settings
from bot.local.clone import LocalClone, open_clone

Lines = dict[str, set[int]]


@contextmanager
def failing(
    row: dict[str, str], clone: LocalClone, settings: Settings
) -> Iterator[tuple[Localiser, Lines] | None]:
    """The parent with the fix's tests, and the lines that the fix changed. None unless those fail here."""
    repository, base = clone.repository, row["parent_commit"]
    change = Change(repository, base, repository.tree_of(row["fix_commit"]))
    tests = row["test_files"].split(",")
    tree = change.base_with_tests(tests)
    services, fetch = Services(settings, make_redactor(settings)), clone.fetch_submodule
    with services.environments(
        repository, str(clone.root), Config(), threading.Event(), fetch=fetch
    ) as opened:
        environment = opened(base, tuple(change.files))
        suites = [environment.baseline_tests.choose(suite) for suite in environment.suites(tests)[:1]]
        failure = suites and environment.results.cached(tree, suites[0], paths_in_suite(suites[0], tests))
        if (
            not failure
            or blocker(failure)
            or succeeded(failure)
            or not environment.baseline_tests.runs_tests(suites[0])
        ):
            yield None
            return
        code = Index(repository, settings.cache / "index").at(tree)
        changed = {file.path: _changed_lines(change, tree, file.path) for file in change.code_files}
        yield Localiser(Task(text="", baseline=base), code, environment, failure), changed


def _changed_lines(change: Change, tree: str, path: str) -> set[int]:
    """Those that were replaced, and those after which others were added."""
    old, new = (change.repository.entries(each).get(path) for each in (tree, change.tree))
    diff = change.repository.git("diff", "--unified=0", old.blob, new.blob) if old and new else b""
    hunks = re.findall(rb"(?m)^@@ -(\d+)(?:,(\d+))?", diff)
    return {int(start) + at for start, count in hunks for at in range(max(int(count or 1), 1))}


def is_shown(localiser: Localiser, changed: Lines) -> bool:
    """A changed line of a function or a constant must be among those shown, not only its signature."""
    sources, suspects = SourcePassages(localiser.code.snapshot), localiser.functions()
    sources.add((suspect.passage for suspect in suspects), ROOM)
    shown = (each for each in suspects if set(each.lines) <= sources.chosen.get(each.path, set()))
    return any(changed.get(each.path, set()).intersection(each.lines) for each in shown)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", type=Path)
    parser.add_argument("--clones", type=Path, required=True)
    parser.add_argument("--data", type=Path, help="Remend's data folder; default: one beside the clones")
    parser.add_argument("--only", nargs="+", default=[], help="languages, commits, or parts of names")
    args = parser.parse_args()
    settings = load_settings(data_dir=(args.data or args.clones / ".remend").resolve())
    with args.table.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    results = []
    for row in rows:
        if args.only and not any(is_named(row, text) for text in args.only):
            continue
        folder = (args.clones / row["repo"].replace("/", "+")).resolve()
        with open_clone(folder, settings) as clone, failing(row, clone, settings) as case:
            if not case:
                print(f"{row['repo']:36} its tests do not run and fail here", flush=True)
                continue
            results.append(is_shown(*case))
            print(f"{row['repo']:36} {'shown' if results[-1] else 'missed'}", flush=True)
    print(f"Of {len(results)} that run, {sum(results)} are shown")


if __name__ == "__main__":
    main()
