"""Lists the warnings that merged commits get from their two trees alone. No test runs.

    python -m benchmarks.warning_noise CLONES [--skip N] [--commits N] > warnings.jsonl

CLONES is a folder of git clones, which are only read. Each commit that changes a source file is compared
with its first parent, newest first. If it writes a test, that test is taken to prove it and to execute all
of its code. The kinds in NEED_A_RUN, which depend on what really ran, are left out.
"""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

from agents.evidence.change import Change
from agents.evidence.proof_sources import FoundTests
from agents.evidence.tracing import changed_places, probes_before
from agents.evidence.warnings import MAX_OF_A_KIND, WARNINGS
from agents.workspace.git import GitError
from agents.workspace.repository import Repository
from merge.languages import language_for

NEED_A_RUN = ("untested", "guard-removed", "missing-name", "test-data", "no-test")
MAX_FILES = 30


def code_commits(repository: Repository) -> Iterator[tuple[str, str]]:
    """Each commit that changes a source file and at most MAX_FILES files, with its first parent."""
    log = repository.line("log", "--first-parent", "--min-parents=1", "-1000", "--format=%H %P")
    for line in log.splitlines():
        commit, parent, *_ = line.split()
        paths = repository.changed_paths(parent, commit)
        if len(paths) <= MAX_FILES and any(map(language_for, paths)):
            yield commit, parent


def assumed_run(change: Change) -> SimpleNamespace:
    """Stands in for the verification of a change whose own tests prove it."""
    tests = change.edits.written
    places = [(file.path, place) for file in change.code_files if tests for place in changed_places(file)]
    return SimpleNamespace(
        change=change,
        proven=bool(tests),
        proving_tests=tests,
        executed={probe for path, place in places for probe in probes_before(path, place)},
        verdict=SimpleNamespace(checks=True),
        reproducer=FoundTests(),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--skip", type=int, default=0, help="newest commits to leave out in each clone")
    parser.add_argument("--commits", type=int, default=10, help="commits to read in each clone; default: 10")
    args = parser.parse_args()
    kinds: Counter[str] = Counter()
    commits = 0
    for clone in sorted(args.clones.glob("[!.]*")):
        repository = Repository(clone / ".git" if (clone / ".git").is_dir() else clone)
        for commit, parent in islice(code_commits(repository), args.skip, args.skip + args.commits):
            try:
                run = assumed_run(Change(repository, parent, commit))
            except GitError as error:
                print(f"skipped {clone.name} {commit[:10]}: {error}", file=sys.stderr)
                continue
            commits += 1
            for kind in [kind for kind in WARNINGS if kind not in NEED_A_RUN]:
                for path, line, text in islice(WARNINGS[kind](run), MAX_OF_A_KIND):
                    kinds[kind] += 1
                    place = {"clone": clone.name, "commit": commit[:10], "path": path, "line": line}
                    print(json.dumps({"kind": kind, **place, "text": text}), flush=True)
    print(f"{kinds.total()} warnings on {commits} commits: {dict(kinds.most_common())}", file=sys.stderr)


if __name__ == "__main__":
    main()
