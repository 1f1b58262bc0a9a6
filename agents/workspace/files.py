"""The files as an agent sees them: a baseline and its changes, held in git and not on disk.

No path is ever opened, so none can lead outside the repository, through a link or otherwise.
"""

import posixpath
import re
from collections.abc import Collection

from agents.errors import ToolError
from agents.workspace.git_rules import ATTRIBUTES, IGNORE, LFS_POINTER, LeftOut, as_stored, ignored
from agents.workspace.repository import EXECUTABLE, LINK, REGULAR, SUBMODULE, Changes, File, Repository

MAX_FILE_BYTES = 2_000_000
MAX_PATH_BYTES, MAX_NAME_BYTES = 2000, 255
# Git refuses what any file system would take for `.git`, and the journal a name that is not Unicode.
_UNSTORABLE = re.compile(r"(^|[/\\])(\.git|git~1)[. ]*($|[/\\:])|[\0\ud800-\udfff]", re.IGNORECASE)


class Files:
    """An editable view of a baseline plus a patch, held as a git tree. `frozen` paths cannot be edited."""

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
        """The files that differ from the baseline, by path. None means deleted."""
        return self.repository.changes(self.baseline, self.tree)

    @property
    def changed_paths(self) -> list[str]:
        """The paths that differ from the baseline."""
        return self.repository.changed_paths(self.baseline, self.tree)

    @property
    def diff(self) -> str:
        """The patch against the baseline, as text."""
        return self.repository.diff(self.baseline, self.tree).decode(errors="replace")

    def read(self, path: str) -> File:
        """Read a regular file. Raises ToolError if it is missing, a link or a submodule."""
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

    def write(self, path: str, content: bytes) -> LeftOut:
        """Create or replace a file, and return the paths that were left out of the patch, with why.

        An existing file keeps its mode, and a new one that is ignored stays out. Raises ToolError if refused.
        """
        path = self._writable(path)
        if len(content) > MAX_FILE_BYTES:
            raise ToolError(f"{path} would be over the limit of {MAX_FILE_BYTES:,} bytes for an edited file.")
        entries = self.repository.entries(self.tree)
        if path in entries:
            mode = self.read(path).mode
        elif clash := next((other for other in entries if _clash(path, other)), None):
            raise ToolError(f"{path} cannot be a file while {clash} is one.")
        else:
            mode = EXECUTABLE if content.startswith(b"#!") else REGULAR
        if path not in entries and not is_storable(path):
            raise ToolError(f"Git cannot store a file named {path!a}.")
        is_new = path not in entries and path not in self.repository.entries(self.baseline)
        if is_new and (left_out := ignored(self.repository, self.tree, [path])):
            return left_out
        tree, left_out = self._staged({path: File(mode=mode, content=content)})
        if path in left_out:
            raise ToolError(f"{path} cannot be part of the patch: {left_out[path]}.")
        self.tree = tree
        return left_out

    def delete(self, path: str) -> LeftOut:
        """Delete a file, and return any paths that this leaves out of the patch, with why.

        Raises ToolError if the file is missing, frozen or outside the repository.
        """
        path = self._writable(path, deleting=True)
        if path not in self.repository.entries(self.tree):
            raise ToolError(f"There is no file {path}.")
        self.tree, left_out = self._staged({path: None})
        return left_out

    def revert(self, path: str) -> LeftOut:
        """Restore a file to its baseline state, and return any paths that this leaves out of the patch.

        A new file is deleted. Raises ToolError if the file is frozen or outside the repository.
        """
        path = self._writable(path, deleting=True)
        self.tree, left_out = self._staged({path: self.repository.read(self.baseline, path)})
        return left_out

    def adopt(self, tree: str) -> LeftOut:
        """Take over the changes in a command's tree, except to files that may not be edited.

        Returns the paths that were left out, with why.
        """
        changes = self.repository.changes(self.tree, tree)
        refused = {path: cause for path, file in changes.items() if (cause := self._refusal(path, not file))}
        for kept in [path for path in refused if changes[path] is None]:
            refused |= {path: f"{kept} is in its way" for path in changes if _clash(path, kept)}
        self.tree, left_out = self._staged({p: file for p, file in changes.items() if p not in refused})
        return refused | left_out

    def _staged(self, changes: Changes) -> tuple[str, LeftOut]:
        """Build the tree with these changes as `git add` would store them. Returns it and what is left out.

        A changed `.gitignore` or `.gitattributes` applies to the whole patch so far.
        """
        repository, tracked = self.repository, self.repository.entries(self.baseline)
        tree = repository.tree_with(self.tree, changes)
        names = {posixpath.basename(path) for path in changes}
        patch = [path for path in repository.changed_paths(self.baseline, tree) if path not in self.frozen]
        added = [path for path in patch if path not in tracked] if IGNORE in names else []
        left_out = ignored(repository, tree, added)
        files = {
            path: file
            for path in patch
            if (ATTRIBUTES in names or path in changes) and path not in left_out
            if (file := changes[path] if path in changes else repository.read(tree, path))
        }
        converted, refused = as_stored(repository, self.baseline, tree, files)
        undone = {path: repository.read(self.tree, path) if path in tracked else None for path in refused}
        corrections: Changes = {**converted, **undone, **dict.fromkeys(left_out)}
        return repository.tree_with(tree, corrections), left_out | refused

    def _writable(self, path: str, deleting: bool = False) -> str:
        """Return the normalised path, or raise ToolError if the file may not be edited."""
        path = clean_path(path)
        if refusal := self._refusal(path, deleting):
            raise ToolError(f"You may not edit {path}: {refusal}.")
        return path

    def _refusal(self, path: str, deleting: bool) -> str | None:
        """Why a file may not be edited (it is frozen, or a Git LFS pointer), or None if it may."""
        if path in self.frozen:
            return "it belongs to the reproducer and is frozen. If it is wrong, say so in your summary"
        file = None if deleting else self.repository.read(self.tree, path)
        if file and file.content.startswith(LFS_POINTER):
            return "it is a Git LFS pointer"
        return None


def _clash(one: str, other: str) -> bool:
    """Whether one path needs a folder where the other is a file."""
    return one.startswith(f"{other}/") or other.startswith(f"{one}/")


def is_storable(path: str) -> bool:
    """True if git and the journal can store this path: valid Unicode, not too long, nothing like `.git`."""
    if _UNSTORABLE.search(path):
        return False
    name = path.encode()
    return len(name) <= MAX_PATH_BYTES and max(map(len, name.split(b"/"))) <= MAX_NAME_BYTES


def clean_path(path: str) -> str:
    """Normalise a path as git spells it. Raises ToolError if it is not inside the repository."""
    cleaned = posixpath.normpath(path)
    parts = cleaned.lower().split("/")
    if parts[0] in ("", ".", "..") or ".git" in parts or "\0" in cleaned:
        raise ToolError(f"{path!r} is not a path inside the repository. Give it relative to the root.")
    return cleaned
