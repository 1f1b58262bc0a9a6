"""Replays real merges and compares each result with what was committed.

python -m benchmarks.merge MERGES.tsv CLONES

With Mergiraf or weave on `PATH`, each file is merged by them and by `remend merge`, in turns.
"""

import argparse
import csv
import resource
import statistics
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

from benchmarks.merge_clones import BLOBS, borrowing, find_clone
from benchmarks.merge_drivers import attempt, installed_drivers
from merge import MergeError, merge_file, merge_trees
from merge.git import GitEntry, MergeRepository
from merge.git_lines import merge_lines
from merge.languages import language_for

VERDICTS = ("agree", "differ", "conflict")

Row = dict[str, str]


def agrees(merged: bytes, committed: bytes, base: bytes, path: str) -> bool:
    """Whitespace is ignored and, outside code, the order of neighbouring lines that the base lacks."""
    if b"".join(merged.split()) == b"".join(committed.split()):
        return True
    old = set(_lines(base))

    def settled(text: bytes) -> list[list[bytes]]:
        return [list(run) if known else sorted(run) for known, run in groupby(_lines(text), old.__contains__)]

    return not language_for(path) and settled(merged) == settled(committed)


def verdict(merged: bytes, clean: bool, committed: bytes, base: bytes, path: str) -> str:
    return VERDICTS[not agrees(merged, committed, base, path)] if clean else "conflict"


def _lines(text: bytes) -> list[bytes]:
    return [b"".join(line.split()).removesuffix(b",") for line in text.splitlines() if line.strip()]


def cpu_time() -> float:
    """This process's CPU time with that of its children, so that git's line merge counts."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


class Tally:
    def __init__(self) -> None:
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        self.times: dict[str, list[float]] = defaultdict(list)

    @contextmanager
    def timing(self) -> Iterator[None]:
        wall, cpu = time.perf_counter(), cpu_time()
        yield
        self.times["wall clock"].append(time.perf_counter() - wall)
        self.times["CPU"].append(cpu_time() - cpu)

    def show(self) -> None:
        print(f"{'':24}", *(f"{each:>9}" for each in VERDICTS))
        for group, count in [*sorted(self.counts.items()), ("all", sum(self.counts.values(), Counter()))]:
            print(f"{group:24}", *(f"{count[each]:9}" for each in VERDICTS))
        for clock, seconds in self.times.items():
            millis = sorted(each * 1000 for each in seconds)
            median, p95, longest = statistics.median(millis), millis[int(0.95 * len(millis))], millis[-1]
            print(f"{clock}: median {median:.0f} ms, p95 {p95:.0f} ms, longest {longest:.0f} ms", end="")
            print(f", total {sum(seconds):.0f} s")


def read_versions(row: Row, clone: MergeRepository) -> list[bytes]:
    blobs = clone.read_all(GitEntry("100644", row[each]) for each in BLOBS)
    if any(row[each] not in blobs for each in BLOBS):
        raise SystemExit(f"the clone of {row['repo']} lacks a version of {row['path']}")
    return [blobs[row[each]] for each in BLOBS]


def compare_drivers(
    row: Row, clone: MergeRepository, drivers: dict[str, list[str]], tallies: dict[str, Tally]
) -> None:
    *versions, committed = read_versions(row, clone)
    for name, command in drivers.items():
        content, clean, seconds = attempt(command, versions, row["path"])
        found = verdict(content, clean, committed, versions[0], row["path"])
        tallies[name].counts[row["language"]][found] += 1
        tallies[name].times["CPU"].append(seconds)


def replay_file(row: Row, clone: MergeRepository, tally: Tally, union: bool) -> tuple[bytes, bytes] | None:
    """Returns the result and the committed file, if they differ."""
    *versions, committed = read_versions(row, clone)
    with tally.timing():
        if union:
            content, clean = merge_lines(*versions, "--union")[0], True
        else:
            merged = merge_file(*versions, row["path"])
            content, clean = merged.content, merged.clean
    found = verdict(content, clean, committed, versions[0], row["path"])
    tally.counts[row["language"]][found] += 1
    return (content, committed) if found == "differ" else None


def replay_merge(row: Row, clone: MergeRepository, tally: Tally) -> None:
    with borrowing(clone) as scratch:
        try:
            with tally.timing():
                merged = merge_trees(scratch.folder, row["base"], row["ours"], row["theirs"])
            agreed = merged.clean and _trees_agree(scratch, merged.tree, row)
        except MergeError as error:
            print(f"skipped {row['repo']} {row['merge_commit']}: {error}", file=sys.stderr)
            return
    tally.counts[row["repo"]][VERDICTS[not agreed] if merged.clean else "conflict"] += 1


def _trees_agree(store: MergeRepository, tree: str, row: Row) -> bool:
    base = store.entries(row["base"])
    return all(
        change.old
        and change.new
        and change.old.is_file
        and agrees(
            *map(store.read, (change.old, change.new)), store.read(base[path]) if path in base else b"", path
        )
        for path, change in store.changes(tree, row["merge_commit"], renames=False).items()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("table", type=Path, help="a table of merges, as benchmarks.merge_mine writes it")
    parser.add_argument("clones", type=Path, help="a folder of clones")
    parser.add_argument("--differing", type=Path, metavar="DIR", help="save the files that differ here")
    parser.add_argument("--union", action="store_true", help="merge files with `git merge-file --union`")
    parser.add_argument("--processes", action="store_true", help="run `remend merge`, even without a peer")
    args = parser.parse_args()
    drivers = installed_drivers()
    in_turns = (args.processes or len(drivers) > 1) and not (args.union or args.differing)
    tallies: dict[str, Tally] = defaultdict(Tally)
    tally = tallies["Remend"]
    with args.table.open(newline="") as file:
        for number, row in enumerate(csv.DictReader(file, delimiter="\t"), 1):
            clone = find_clone(args.clones, row["repo"])
            if "path" not in row:
                replay_merge(row, clone, tally)
            elif in_turns:
                compare_drivers(row, clone, drivers, tallies)
            elif (differing := replay_file(row, clone, tally, args.union)) and args.differing:
                args.differing.mkdir(parents=True, exist_ok=True)
                (args.differing / f"{number}.merged").write_bytes(differing[0])
                (args.differing / f"{number}.committed").write_bytes(differing[1])
    for name, each in tallies.items():
        print(name)
        each.show()


if __name__ == "__main__":
    main()
