"""Times `remend verify` beside one plain run of the same suite and linters.

    python -m benchmarks.speed FIXES.tsv --clones DIR --only TEXT ... [--data DIR] [--repeats N]

For each fix, one `verify` installs the dependencies first. Then the two are timed in turns. The plain time is
that of the commands alone, on the fix, with the same install. The time of `verify` is its whole process.
"""

import argparse
import csv
import statistics
from pathlib import Path

from benchmarks.fixes import clone_of, is_named, measure
from bot.config.remend_yml import Config
from bot.config.settings import load_settings
from bot.local.caller import Caller
from bot.local.clone import open_clone


def plain_seconds(row: dict[str, str], folder: Path, data: Path) -> tuple[float, float]:
    """The seconds that the suites take on the fix, and the seconds that the linters take."""
    settings, base = load_settings(data_dir=data), row["parent_commit"]
    with open_clone(folder, settings) as clone, Caller(settings).environments(clone, Config()) as open_at:
        tree = clone.repository.tree_of(row["fix_commit"])
        paths = clone.repository.changed_paths(base, tree)
        environment = open_at(base, tuple(paths))
        suites = [*environment.suites(paths), *environment.discovery.dependent_suites(paths)]
        suite_seconds = sum(environment.run_suite(tree, suite).seconds for suite in suites)
        check_seconds = sum(environment.run_suite(tree, check).seconds for check in environment.checks(paths))
    return suite_seconds, check_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", type=Path)
    parser.add_argument("--clones", type=Path, required=True)
    parser.add_argument("--data", type=Path, help="Remend's data folder; default: one beside the clones")
    parser.add_argument("--only", nargs="+", required=True, help="languages, commits, or parts of names")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--installed", action="store_true", help="skip the first run, which installs")
    args = parser.parse_args()
    with args.table.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    data = (args.data or args.clones / ".remend").resolve()

    for row in rows:
        if not any(is_named(row, text) for text in args.only):
            continue
        clone = clone_of(row, args.clones)
        if not args.installed:
            measure(row, clone, data)
        times = []
        for _ in range(args.repeats):
            result = measure(row, clone, data)
            times.append((*plain_seconds(row, clone, data), result["seconds"]["whole"]))
        suite, linters, verify = map(statistics.median, zip(*times, strict=True))
        plain = suite + linters
        print(
            f"{row['repo']:36} {result['outcome']:10} suite {suite:5.1f} linters {linters:5.1f}"
            f" verify {verify:5.1f} ratio {verify / plain:.2f} added {verify - plain:.1f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
