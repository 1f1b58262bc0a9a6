"""Replays real merges and compares each result with the file that was committed.

python -m benchmarks.merge MERGES.tsv CLONES
"""

import argparse
import csv
import resource
import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks.merge_mine import BLOBS, find_clone
from merge import FileMerge, merge_file
from merge.git import Entry

VERDICTS = ("agree", "differ", "conflict")


def read_cases(table: Path, clones: Path) -> Iterator[tuple[dict[str, str], list[bytes]]]:
    with table.open(newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            blobs = find_clone(clones, row["repo"]).read_all(Entry("100644", row[each]) for each in BLOBS)
            if any(row[each] not in blobs for each in BLOBS):
                raise SystemExit(f"the clone of {row['repo']} lacks a version of {row['path']}")
            yield row, [blobs[row[each]] for each in BLOBS]


def verdict(merged: FileMerge, committed: bytes) -> str:
    if not merged.clean:
        return "conflict"
    return "agree" if b"".join(merged.content.split()) == b"".join(committed.split()) else "differ"


def cpu_time() -> float:
    """This process's CPU time with that of its children, so that git's line merge counts."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("table", type=Path, help="a table of merges, as benchmarks.merge_mine writes it")
    parser.add_argument("clones", type=Path, help="a folder of clones")
    parser.add_argument("--differing", type=Path, metavar="DIR", help="save the results that differ here")
    args = parser.parse_args()
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    times: dict[str, list[float]] = defaultdict(list)
    for number, (row, (base, ours, theirs, committed)) in enumerate(read_cases(args.table, args.clones), 1):
        wall, cpu = time.perf_counter(), cpu_time()
        merged = merge_file(base, ours, theirs, row["path"])
        times["wall clock"].append(time.perf_counter() - wall)
        times["CPU"].append(cpu_time() - cpu)
        found = verdict(merged, committed)
        counts[row["language"]][found] += 1
        if args.differing and found == "differ":
            args.differing.mkdir(parents=True, exist_ok=True)
            (args.differing / f"{number}.merged").write_bytes(merged.content)
            (args.differing / f"{number}.committed").write_bytes(committed)
    print(f"{'':12}", *(f"{each:>9}" for each in VERDICTS))
    for language, count in [*sorted(counts.items()), ("all", sum(counts.values(), Counter()))]:
        print(f"{language:12}", *(f"{count[each]:9}" for each in VERDICTS))
    for clock, seconds in times.items():
        millis = sorted(each * 1000 for each in seconds)
        median, p95, longest = statistics.median(millis), millis[int(0.95 * len(millis))], millis[-1]
        print(f"{clock}: median {median:.0f} ms, p95 {p95:.0f} ms, longest {longest:.0f} ms")


if __name__ == "__main__":
    main()
