"""Times the index on one repository: python -m benchmarks.index CLONE [--rev REV]

Each figure is CPU time, git's included, and then the wall clock. The clone is only read.
"""

import argparse
import multiprocessing
import random
import resource
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Parser

from agents.code.ranking.hints import find_hints
from agents.code.search.code_view import Index
from agents.workspace.repository import File, Repository
from bot.config.settings import Settings
from bot.local.clone import open_clone
from bot.local.revisions import commit_of
from merge.languages import grammar, language_for

ISSUE = "Wrong order of results after an update\nSorting by a name that is missing raises `KeyError`."


class Timing(NamedTuple):
    cpu: float
    wall: float

    def __str__(self) -> str:
        return f"{self.cpu * 1000:7,.0f} ms CPU {self.wall * 1000:7,.0f} ms wall"


def timed(work: Callable[[], object]) -> Timing:
    def clocks() -> tuple[float, float]:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime, time.perf_counter()

    before = clocks()
    work()
    return Timing(*(after - start for after, start in zip(clocks(), before, strict=True)))


def bare_parse(repository: Repository, tree: str) -> Timing:
    """The parser alone, on the bytes in memory of each distinct file that the index parsed."""
    snapshot = Index(repository, repository.path / "index").at(tree).snapshot
    parsed = {snapshot.entries[p].blob: p for p, record in snapshot.records.items() if record.length}
    sources = [
        (Parser(grammar(lang)), data)
        for p, data in snapshot.contents(parsed.values())
        if (lang := language_for(p))
    ]
    print(
        f"{len(snapshot.files):,} files; {len(sources):,} parsed, {sum(len(s) for _, s in sources):,} bytes"
    )
    return timed(lambda: all(each.parse(source) for each, source in sources))


def hints_from_disk(repository: Repository, tree: str) -> Timing:
    return timed(lambda: find_hints(Index(repository, repository.path / "index").at(tree), ISSUE))


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("clone", type=Path)
    arguments.add_argument("--rev", default="HEAD")
    args = arguments.parse_args()

    with (
        tempfile.TemporaryDirectory() as scratch,
        open_clone(args.clone, Settings(data_dir=Path(scratch))) as clone,
    ):
        repository, tree = clone.repository, commit_of(clone.git, args.rev)
        index = Index(repository, repository.path / "index")
        view = index.at(tree)
        cold = timed(lambda: view.snapshot.records)
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        bare = bare_parse(repository, tree)
        print(f"bare parse              {bare}")
        print(
            f"cold index              {cold}  {cold.cpu / bare.cpu:.2f} of the parse, peak {megabytes:.0f} MB"
        )

        path = max(
            (p for p in view.snapshot.records if language_for(p)), key=lambda p: view.snapshot.entries[p].size
        )
        content = next(view.snapshot.contents([path]))[1] + b"\n"
        edited = repository.tree_with(tree, {path: File(content=content)})
        warm = timed(lambda: index.at(edited).snapshot.records)
        print(f"largest file changed    {warm}  {warm.cpu / cold.cpu:.3f} of the cold index")

        names = sorted({name for record in view.snapshot.records.values() for name in record.names.split()})
        sample = random.Random(0).sample(
            [name for name in names if len(name) < 100], min(100, len(names) // 2)
        )
        common = [*sample, "__init__", "get", "new"]
        for title, wanted in [("symbol search", common), ("symbol miss", [f"{name}q" for name in sample])]:
            timings = sorted(timed(partial(view.search_symbol, name)) for name in wanted)
            print(f"{title + ', median':24}{statistics.median_low(timings)}")
            print(f"{title + ', slowest':24}{timings[-1]}")

        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            print(f"hints in a new process  {fresh.submit(hints_from_disk, repository, tree).result()}")


if __name__ == "__main__":
    main()
