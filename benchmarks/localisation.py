"""Scores the hints on issues whose fix is known: python -m benchmarks.localisation ISSUES CLONES [--fit]

ISSUES has one JSON object a line, with clone_from, base_commit, problem_statement and gold_file. CLONES
holds each repository at OWNER+NAME. Only the issue's text and the base commit's tree are read.
`--fit` also learns the weights, and scores each repository with weights learnt on the others alone.
"""

import argparse
import json
import math
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from agents.code.ranking.clues import CandidateFile, Clues
from agents.code.ranking.hints import EXAMINED, FITTED, find_hints, rank, score
from agents.code.search.code_view import Index
from agents.workspace.repository import Repository

START = 2.0
"""Every weight starts here, and is drawn back to it."""
PULL = 0.03


class Case(NamedTuple):
    repository: str
    gold: str
    candidates: list[CandidateFile]


def open_clone(clones: Path, name: str) -> Repository:
    folder = clones / name.replace("/", "+")
    return Repository(next((each for each in (folder / "repo", folder / ".git") if each.is_dir()), folder))


def fit(cases: list[Case]) -> dict[str, float]:
    """Gradient ascent on the softmax of the right file. A large repository counts for less an issue."""
    sizes = Counter(case.repository for case in cases)
    total = sum(math.sqrt(size) for size in sizes.values())
    weights = dict.fromkeys(FITTED, START)
    for _ in range(80):
        slope = {signal: PULL * (START - weight) for signal, weight in weights.items()}
        for case in cases:
            if all(candidate.path != case.gold for candidate in case.candidates):
                continue
            odds = [math.exp(score(candidate, weights)) for candidate in case.candidates]
            share, all_odds = 1 / math.sqrt(sizes[case.repository]) / total, sum(odds)
            for candidate, odd in zip(case.candidates, odds, strict=True):
                error = share * ((candidate.path == case.gold) - odd / all_odds)
                for signal in weights:
                    slope[signal] += error * candidate.signals.get(signal, 0)
        weights = {signal: max(weight + 4 * slope[signal], 0) for signal, weight in weights.items()}
    return weights


def place(paths: list[str], gold: str) -> float:
    return paths.index(gold) + 1 if gold in paths else math.inf


def place_under(weights: Mapping[str, float], case: Case) -> float:
    ranked = sorted(case.candidates, key=lambda candidate: -score(candidate, weights))
    return place([candidate.path for candidate in ranked], case.gold)


def report(title: str, places: list[tuple[str, float]]) -> None:
    print(f"\n{title:28} issues   first   top 5  top 10")
    for name in [*dict(places), "all"]:
        mine = [at for repository, at in places if name in (repository, "all")]
        shares = "".join(f"{sum(at <= top for at in mine) / len(mine):8.1%}" for top in (1, 5, 10))
        print(f"{name:28} {len(mine):6}{shares}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("issues", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--fit", action="store_true")
    parser.add_argument("--cache", type=Path, help="keep the index here between runs")
    args = parser.parse_args()

    places, seconds, cases = [], [], []
    with tempfile.TemporaryDirectory() as scratch:
        for issue in map(json.loads, args.issues.read_text().splitlines()):
            name, text, gold = issue["clone_from"], issue["problem_statement"], issue["gold_file"]
            view = Index(open_clone(args.clones, name), args.cache or Path(scratch)).at(issue["base_commit"])
            assert view.snapshot.records
            started = time.process_time()
            places.append((name, place([hint.path for hint in find_hints(view, text)], gold)))
            seconds.append(time.process_time() - started)
            if args.fit:
                # Even the shortlist is drawn up with equal weights, so that nothing learnt leaks into it.
                clues = Clues(view.snapshot, text, "", "", (), "")
                cases.append(Case(name, gold, rank(clues, EXAMINED, dict.fromkeys(FITTED, START))))

    report("Weights as shipped", places)
    print(f"\nCPU for the hints: median {statistics.median(seconds):.2f} s, longest {max(seconds):.2f} s")
    if args.fit:
        learnt = {name: fit([case for case in cases if case.repository != name]) for name in dict(places)}
        report("Cross-validated", [(c.repository, place_under(learnt[c.repository], c)) for c in cases])
        print("\nFITTED =", json.dumps({signal: round(weight, 1) for signal, weight in fit(cases).items()}))


if __name__ == "__main__":
    main()
