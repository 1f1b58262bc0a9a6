"""Builds each whole merge that Remend calls clean, and what people committed for it.

python -m benchmarks.merge_builds WHOLE.tsv CLONES
"""

import argparse
import csv
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from benchmarks.merge_clones import borrowing, find_clone
from merge import MergeError, git, merge_trees

VERDICTS = ("builds", "broken", "people's fails", "conflict")


def run(folder: Path, *command: str) -> subprocess.CompletedProcess[str]:
    # Old code has warnings that were none when it was written.
    settings = {"RUSTFLAGS": "--cap-lints=allow", "CARGO_TARGET_DIR": str(folder.with_name("target"))}
    env = os.environ | settings | {"GOFLAGS": "-mod=mod", "GOTOOLCHAIN": "local"}
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)


def build_errors(folder: Path, repo: str) -> set[str]:
    if (folder / "Cargo.toml").exists():
        done = run(folder, "cargo", "check", "--quiet", "--message-format=short")
    elif any(folder.glob("*.go")) or (folder / "go.mod").exists():
        run(folder, "go", "mod", "init", f"github.com/{repo}")  # It fails where there is a module already.
        done = run(folder, "go", "list", "-export", "-test", "./...")  # It compiles the tests too.
    else:
        options = ("--isolated", "--no-cache", "--select=F821,F822", "--output-format=json")
        found = json.loads(run(folder, sys.executable, "-m", "ruff", "check", *options).stdout)
        return {f"{Path(each['filename']).relative_to(folder)}: {each['message']}" for each in found}
    return {"\n".join(done.stderr.splitlines()[-8:])} if done.returncode else set()


def errors_of(store: git.MergeRepository, tree: str, repo: str, folder: Path) -> set[str]:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    git.run(
        store.folder, f"--work-tree={folder}", "read-tree", "--reset", "-u", tree, index=folder / ".index"
    )
    return build_errors(folder, repo)


def judge(row: dict[str, str], store: git.MergeRepository, folder: Path) -> tuple[str, set[str]]:
    merged = merge_trees(store.folder, row["base"], row["ours"], row["theirs"])
    if not merged.clean:
        return "conflict", set()
    theirs = errors_of(store, row["merge_commit"], row["repo"], folder)
    # Ruff lists every fault, so Python is judged even where people's result has some, such as `unicode`.
    if theirs and not any(folder.glob("setup.py")) and not any(folder.glob("pyproject.toml")):
        return "people's fails", set()
    is_same = merged.tree == store.tree(row["merge_commit"])
    errors = set() if is_same else errors_of(store, merged.tree, row["repo"], folder) - theirs
    return "broken" if errors else "builds", errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("table", type=Path, help="as `benchmarks.merge_mine --kind whole` writes it")
    parser.add_argument("clones", type=Path, help="a folder of clones. Their build scripts are run")
    args = parser.parse_args()
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    with args.table.open(newline="") as file, tempfile.TemporaryDirectory() as scratch:
        for row in csv.DictReader(file, delimiter="\t"):
            with borrowing(find_clone(args.clones, row["repo"])) as store:
                try:
                    verdict, errors = judge(row, store, Path(scratch, "checkout"))
                except MergeError as error:
                    print(f"skipped {row['repo']} {row['merge_commit']}: {error}", file=sys.stderr)
                    continue
            counts[row["repo"]][verdict] += 1
            print(row["repo"], row["merge_commit"][:12], verdict, *sorted(errors), sep="\t", flush=True)
    print(f"\n{'':30}", *(f"{each:>15}" for each in VERDICTS))
    for name, count in [*counts.items(), ("all", sum(counts.values(), Counter()))]:
        print(f"{name:30}", *(f"{count[each]:15}" for each in VERDICTS))


if __name__ == "__main__":
    main()
