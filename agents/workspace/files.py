"""The files as an agent sees them: a baseline and its changes, held in git and not on disk.

No path is ever opened, so none can lead outside the repository, through a link or otherwise.
"""

import posixpath
from collections.abc import Collection

from agents.errors import ToolError
from agents.workspace.repository import EXECUTABLE, LINK, REGULAR, SUBMODULE, Changes, File, Repository

MAX_FILE_BYTES = 2_000_000
LFS_POINTER = b"version https://git-lfs."


class Files:
    def __init__(
        self,
        repository: Repository,
        baseline: str,
        changes: Changes | None = None,
        frozen: Collection[str] = (),
    ) -> None:
        self.repository = repository
        self.baseline = baseline
        self.frozen = frozenset(frozen)
        self.tree = repository.tree_with(baseline, changes or {})

    @property
    def changes(self) -> Changes:
        return self.repository.changes(self.baseline, self.tree)

    @property
    def changed_paths(self) -> list[str]:
        return self.repository.changed_paths(self.baseline, self.tree)

    @property
    def diff(self) -> str:
        return self.repository.diff(self.baseline, self.tree).decode(errors="replace")

    def read(self, path: str) -> File:
        """A regular file, or a ToolError that says what is there instead."""
        path = clean_path(path)
        file = self.repository.read(self.tree, path)
        if file is None:
            raise ToolError(f"There is no file {path}.")
        if file.mode == LINK:
            raise ToolError(
                f"{path} is a link to {file.content.decode(errors='replace')}; links are not followed."
            )
        if file.mode == SUBMODULE:
            raise ToolError(f"{path} is a submodule, and its files are not checked out.")
        return file

    def write(self, path: str, content: bytes) -> None:
        """Create or replace a file. One that exists keeps its mode."""
        path = self._writable(path)
        if len(content) > MAX_FILE_BYTES:
            raise ToolError(f"{path} would be over the limit of {MAX_FILE_BYTES:,} bytes for an edited file.")
        entries = self.repository.entries(self.tree)
        if path in entries:
            mode = self.read(path).mode
        elif clash := next(
            (p for p in entries if p.startswith(f"{path}/") or path.startswith(f"{p}/")), None
        ):
            raise ToolError(f"{path} cannot be a file while {clash} is one.")
        else:
            mode = EXECUTABLE if content.startswith(b"#!") else REGULAR
        self.tree = self.repository.tree_with(self.tree, {path: File(mode=mode, content=content)})

    def delete(self, path: str) -> None:
        path = self._writable(path)
        if path not in self.repository.entries(self.tree):
            raise ToolError(f"There is no file {path}.")
        self.tree = self.repository.tree_with(self.tree, {path: None})

    def revert(self, path: str) -> None:
        path = self._writable(path)
        self.tree = self.repository.tree_with(self.tree, {path: self.repository.read(self.baseline, path)})

    def adopt(self, tree: str) -> tuple[list[str], list[str]]:
        """Take over what a command did to tracked files. Returns the paths taken, and those refused."""
        changes = self.repository.changes(self.tree, tree)
        taken = {
            path: file
            for path, file in changes.items()
            if not self._refusal(path) and len(file.content if file else b"") <= MAX_FILE_BYTES
        }
        self.tree = self.repository.tree_with(self.tree, taken)
        return list(taken), [path for path in changes if path not in taken]

    def _writable(self, path: str) -> str:
        path = clean_path(path)
        if refusal := self._refusal(path):
            raise ToolError(refusal)
        return path

    def _refusal(self, path: str) -> str | None:
        if path in self.frozen:
            return f"{path} belongs to the reproducer and is frozen. If it is wrong, say so in your summary."
        file = self.repository.read(self.tree, path)
        if file and file.content.startswith(LFS_POINTER):
            return f"{path} is a Git LFS pointer, and is never edited."
        return None


def clean_path(path: str) -> str:
    """A path as git spells it, or a ToolError if it is not one inside the repository."""
    cleaned = posixpath.normpath(path)
    parts = cleaned.lower().split("/")
    if parts[0] in ("", ".", "..") or ".git" in parts or "\0" in cleaned:
        raise ToolError(f"{path!r} is not a path inside the repository. Give it relative to the root.")
    return cleaned
