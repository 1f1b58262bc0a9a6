"""A user's uncommitted files: reading them as a tree, and merging a patch into them."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from agents.environments import Environment
from agents.environments.merges import lock_again, merge_patch, taken_locks, unchanged_locks
from agents.errors import InputError
from agents.workspace.git import GitError, run_git
from agents.workspace.repository import Repository
from bot.cli.local import git_path
from merge import TreeMerge

MAX_UNTRACKED_BYTES = 1_000_000
MAX_UNTRACKED_FILES = 2000
# How files are spelt on this disk is all that is taken from the user's configuration.
DISK_SETTINGS = ("core.autocrlf", "core.eol", "core.filemode", "core.symlinks", "core.ignorecase")


@dataclass(frozen=True)
class WorkingCopy:
    """Git works from a throwaway directory: the user's index is not touched, and no hook or filter runs."""

    root: Path
    repository: Repository
    scratch: Repository

    def tree(self, also: Iterable[str] = ()) -> str:
        """Tracked files as they stand, small new ones that are not ignored, and those in `also`."""
        self._git("add", "--update")
        new = self._git("ls-files", "-z", "--others", "--exclude-standard").split(b"\0")[:MAX_UNTRACKED_FILES]
        files = [name for name in map(os.fsdecode, new) if _small(self.root / name)]
        files += [path for path in also if (self.root / path).is_file() or (self.root / path).is_symlink()]
        self._git(
            "update-index", "--add", "-z", "--stdin", stdin=b"".join(os.fsencode(f) + b"\0" for f in files)
        )
        return self._git("write-tree").decode().strip()

    def base_for(self, baseline: str, applied: str | None) -> str:
        """A revision replaces the patch applied before it, unless the user has taken that out again."""
        if not applied:
            return baseline
        paths = set(self.repository.changed_paths(baseline, applied))
        edited = self.repository.changed_paths(baseline, self.tree(also=paths))
        return applied if paths.intersection(edited) else baseline

    def merge(self, base: str, patched: str, environment: Environment) -> tuple[TreeMerge, str]:
        """Changes the files only if the merge is clean. Returns it, with the diff of what it changed."""
        before = self.tree(also=self.repository.changed_paths(base, patched))
        merged = merge_patch(self.repository, base, patched, before)
        if not merged.clean:
            return merged, ""
        if locks := taken_locks(merged.methods):
            tree = lock_again(environment, merged.tree, locks)
            notes = unchanged_locks(self.repository, before, tree, locks)
            merged = replace(merged, tree=tree, notes=(*merged.notes, *notes))
        self._git("update-index", "-q", "--refresh")
        self._git("read-tree", "-m", "-u", before, merged.tree)
        return merged, self.repository.diff(before, merged.tree).decode(errors="replace")

    def _git(self, *args: str, stdin: bytes = b"") -> bytes:
        env = {
            "GIT_WORK_TREE": str(self.root),
            "GIT_OBJECT_DIRECTORY": str(self.repository.path.absolute() / "objects"),
        }
        try:
            return self.scratch.git(*args, stdin=stdin, env=env)
        except GitError as error:
            raise InputError(f"cannot use the files in {self.root}: {' '.join(str(error).split())}") from None


@contextmanager
def working_copy(root: Path, repository: Repository) -> Iterator[WorkingCopy]:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Repository(Path(folder))
        scratch.git("init", "--quiet", "--bare", "--template=", f"--object-format={repository.object_format}")
        index = git_path(root, "index")
        shared = [part.name for part in index.parent.glob("sharedindex.*")]  # the rest of a split index
        for name in ("index", "info/exclude", *shared):
            if (source := git_path(root, name)).exists():
                (scratch.path / name).parent.mkdir(exist_ok=True)
                shutil.copy2(source, scratch.path / name)
        for entry in os.fsdecode(run_git("-C", root, "config", "--list", "-z")).split("\0"):
            key, _, value = entry.partition("\n")
            if key in DISK_SETTINGS:
                scratch.git("config", key, value or "true")
        yield WorkingCopy(root, repository, scratch)


def _small(path: Path) -> bool:
    return path.is_file() and path.stat().st_size <= MAX_UNTRACKED_BYTES
