"""Runs git's plumbing commands so that none of a repository's hooks, filters or drivers run."""

import io
import math
import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from merge import git_process
from merge.errors import MergeError

MAX_RENAME_CANDIDATES = 2000

_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.sparseCheckout=false",
    "core.ignoreCase=false",
    "core.attributesFile=/dev/null",
    "merge.conflictStyle=merge",
)


def run(
    folder: Path, *args: str, stdin: bytes = b"", index: Path | None = None, worst: int = 0
) -> subprocess.CompletedProcess[bytes]:
    """Run git in `folder` with hooks disabled, and return the finished process.

    `index` is an index file to use. Raises MergeError if git is missing, or its exit status is above `worst`.
    """
    env = _environment() | ({"GIT_INDEX_FILE": str(index)} if index else {})
    try:
        done = git_process.run(folder, args, settings=_SETTINGS, env=env, stdin=stdin)
    except git_process.GitNotFound as error:
        raise MergeError("git is not installed") from error
    if not 0 <= done.returncode <= worst:
        cause = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise MergeError(f"git {args[0]} failed in {folder}: {cause}")
    return done


def _environment() -> dict[str, str]:
    """Return the environment for git: this process's, without most `GIT_` variables, in the C locale."""
    # As a merge driver or in a hook, the caller's GIT_DIR and GIT_INDEX_FILE would point git elsewhere.
    env = {key: value for key, value in os.environ.items() if not re.match("GIT_(?!CONFIG)", key)}
    return env | {"LC_ALL": "C", "GIT_NO_REPLACE_OBJECTS": "1", "GIT_ATTR_NOSYSTEM": "1"}


@dataclass(frozen=True)
class GitEntry:
    """The mode and object id of an entry in a git tree."""

    mode: str
    id: str

    @property
    def is_file(self) -> bool:
        """True for a regular file, as opposed to a symbolic link or a submodule."""
        return self.mode.startswith("100")


@dataclass(frozen=True)
class PathChange:
    """What one side did to a path. `path` differs from the base's after a rename."""

    path: str
    old: GitEntry | None
    new: GitEntry | None


@dataclass(frozen=True)
class MergeRepository:
    """Reads and writes the objects of a git repository, without touching its index or working copy."""

    folder: Path

    @classmethod
    def open(cls, path: Path) -> "MergeRepository":
        """Open the repository that contains `path`, by its git directory, so no working copy is used."""
        return cls(Path(os.fsdecode(run(path, "rev-parse", "--absolute-git-dir").stdout.removesuffix(b"\n"))))

    def close(self) -> None:
        """End the process that reads objects. A later read starts another."""
        self._reader.close()

    @cached_property
    def _reader(self) -> git_process.ObjectReader:
        """The long-lived `git cat-file` reader for this repository, created on first use."""
        return git_process.ObjectReader(self.folder, _SETTINGS, _environment())

    def tree(self, revision: str) -> str:
        """Resolve a revision to its tree id. Raises MergeError if it is not a commit or a tree."""
        args = ("rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{tree}}")
        found = run(self.folder, *args, worst=1).stdout.decode().strip()
        if not found:
            raise MergeError(f"{revision} is not a commit or a tree in {self.folder}")
        return found

    def changes(self, base: str, side: str, renames: bool = True) -> dict[str, PathChange]:
        """Diff two trees, and return each file's change by its base path (a new file's by its own)."""
        find = f"-l{MAX_RENAME_CANDIDATES}", "-M" if renames else "--no-renames"
        args = (
            "diff-tree",
            "-r",
            "-z",
            "--raw",
            *find,
            "--no-rename-empty",
            "--ignore-submodules=none",
            base,
            side,
        )
        fields = iter(run(self.folder, *args).stdout.split(b"\0")[:-1])
        changes = {}
        for header in fields:
            old_mode, new_mode, old_id, new_id, status = header[1:].decode().split()
            source = os.fsdecode(next(fields))
            changes[source] = PathChange(
                os.fsdecode(next(fields)) if status.startswith("R") else source,
                None if status == "A" else GitEntry(old_mode, old_id),
                None if status == "D" else GitEntry(new_mode, new_id),
            )
        return changes

    def entries(self, tree: str) -> dict[str, GitEntry]:
        """List a tree recursively, mapping each file's path to its mode and object id."""
        entries = {}
        for line in run(self.folder, "ls-tree", "-r", "-z", "--full-tree", tree).stdout.split(b"\0")[:-1]:
            header, _, path = line.partition(b"\t")
            mode, _, id_ = header.decode().split()
            entries[os.fsdecode(path)] = GitEntry(mode, id_)
        return entries

    def read(self, entry: GitEntry) -> bytes:
        """Return a blob's content. Raises MergeError if it cannot be read."""
        if not (found := self._reader.read(entry.id)):
            raise MergeError(f"git cat-file failed in {self.folder}: it cannot read {entry.id}")
        return found[1]

    def sizes(self, entries: Iterable[GitEntry]) -> dict[str, int]:
        """Return each blob's size in bytes, by id. Missing objects are left out."""
        ids = "".join(f"{id_}\n" for id_ in {entry.id for entry in entries})
        lines = run(self.folder, "cat-file", "--batch-check", stdin=ids.encode()).stdout.decode().splitlines()
        return {fields[0]: int(fields[2]) for fields in map(str.split, lines) if fields[1] == "blob"}

    def read_all(self, entries: Iterable[GitEntry], max_bytes: float = math.inf) -> dict[str, bytes]:
        """Read many blobs at once, by id. Missing ones and those over `max_bytes` are left out."""
        ids = "".join(f"{id_}\n" for id_, size in self.sizes(entries).items() if size <= max_bytes)
        stream = io.BytesIO(run(self.folder, "cat-file", "--batch", stdin=ids.encode()).stdout)
        blobs = {}
        while header := stream.readline().split():
            blobs[header[0].decode()] = stream.read(int(header[2]) + 1)[:-1]
        return blobs

    def write(self, content: bytes, mode: str) -> GitEntry:
        """Store the content as a git blob, and return an entry for it with this mode."""
        done = run(self.folder, "hash-object", "-w", "--no-filters", "--stdin", stdin=content)
        return GitEntry(mode, done.stdout.decode().strip())

    def write_tree(self, entries: Mapping[str, GitEntry]) -> str:
        """Store a git tree that holds these entries at these paths, and return its id."""
        with self._index(entries) as index:
            return run(self.folder, "write-tree", "--missing-ok", index=index).stdout.decode().strip()

    def attribute(self, name: str, sources: Mapping[str, GitEntry], paths: Iterable[str]) -> dict[str, str]:
        """Return each path's value of a git attribute, by the `.gitattributes` files in `sources`."""
        listing = b"".join(os.fsencode(path) + b"\0" for path in paths)
        # Git asks for a work tree, though with `--cached` it reads none.
        args = ("--work-tree=.", "check-attr", "--cached", "--stdin", "-z", name)
        with self._index(sources) as index:
            done = run(self.folder, *args, stdin=listing, index=index)
        fields = [os.fsdecode(each) for each in done.stdout.split(b"\0")[:-1]]
        return dict(zip(fields[::3], fields[2::3], strict=True))

    @contextmanager
    def _index(self, entries: Mapping[str, GitEntry]) -> Iterator[Path]:
        """Yield the path of a temporary git index of these entries. Raises MergeError on a bad path."""
        listing = b"".join(os.fsencode(f"{each.mode} {each.id}\t{path}\0") for path, each in entries.items())
        with tempfile.TemporaryDirectory(prefix="remend-merge-") as scratch:
            index = Path(scratch, "index")
            added = run(self.folder, "update-index", "-z", "--index-info", stdin=listing, index=index)
            if b"Ignoring path" in added.stderr:
                raise MergeError(f"git refuses a path: {added.stderr.decode(errors='replace').strip()}")
            yield index
