"""The clones that the merge's benchmarks read, and the columns of the tables that point into them."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from merge import git

BLOBS = ("base_blob", "ours_blob", "theirs_blob", "merged_blob")
COMMITS = ("merge_commit", "base", "ours", "theirs")


def find_clone(clones: Path, repo: str) -> git.MergeRepository:
    owner, _, name = repo.rpartition("/")
    for folder in (f"{owner}+{name}/repo", f"{owner}+{name}", repo, name, f"{name}.git"):
        if (clones / folder).is_dir():
            return git.MergeRepository.open(clones / folder)
    raise SystemExit(f"no clone of {repo} in {clones}")


@contextmanager
def borrowing(clone: git.MergeRepository) -> Iterator[git.MergeRepository]:
    """An empty repository that reads the clone's objects, so that a merge writes nothing to the clone."""
    with tempfile.TemporaryDirectory() as folder:
        git.run(Path(folder), "init", "--quiet", "--bare")
        Path(folder, "objects/info/alternates").write_text(f"{clone.folder / 'objects'}\n")
        yield git.MergeRepository(Path(folder))
