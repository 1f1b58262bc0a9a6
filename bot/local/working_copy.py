"""Reads a user's uncommitted files as a tree, as `git add --all` would.

The user's own git does it, on a copy of their index, so every ignore rule, attribute and filter of theirs
counts. New objects go to the trusted repository, and ignored files are never opened.
"""

import os
import shutil
import uuid
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cached_property

from agents.errors import InputError
from agents.text import printable
from agents.workspace.checkout import AUTHOR
from agents.workspace.repository import SUBMODULE
from bot.local.clone import LocalClone
from bot.local.git import UserGit, nul_separated

MAX_UNTRACKED_FILES = 20_000
MAX_UNTRACKED_BYTES = 500_000_000


class WorkingCopy:
    """Builds git trees from a user's working copy, on a private copy of their index."""

    def __init__(self, clone: LocalClone, git: UserGit | None = None) -> None:
        """Copy the user's git index, and set git up to use that copy and Remend's own object folder.

        `git` is given to read one of the clone's submodules.
        """
        self._clone, self._user_git = clone, git or clone.git
        self._root = self._user_git.folder
        index = clone.repository.path / f"index-{uuid.uuid4().hex}"
        with suppress(FileNotFoundError):
            shutil.copy2(self._user_git.path("index"), index)  # Git compares its time with the files'.
        objects = clone.repository.path / "objects"
        self._git = self._user_git.with_env(GIT_INDEX_FILE=index, GIT_OBJECT_DIRECTORY=objects)

    def tree(self) -> str:
        """Write a git tree of every file that is not ignored, submodules' edits included, and return its id.

        Raises InputError for a nested repository, or if the untracked files are too many or too large.
        """
        if refusal := self._refusal():
            raise InputError(refusal)
        self._add(self._untracked)
        for path, commit in self._edited_submodules().items():
            self._git.run("update-index", "--cacheinfo", SUBMODULE, commit, path)
        return self._write_tree()

    def edited_paths(self, commit: str) -> list[str]:
        """The files that differ from a commit. Untracked ones come last, and are not read."""
        self._add([])
        changed = self._clone.repository.changed_paths(commit, self._write_tree())
        return list(dict.fromkeys([*changed, *self._untracked]))

    def tree_to_merge(self, touched: Collection[str], written: Collection[str]) -> str:
        """Write a git tree of the working copy for a patch to be merged into, and return its id.

        `touched` has the patch's paths, whose edits are read even if the index hides them. `written` has
        files that Remend wrote before, which are included even if ignored. If the untracked files cannot all
        be included, only the touched ones are.
        """
        # Entering a file again clears `assume-unchanged` and `skip-worktree`, which would hide its edits.
        rows = [row for row, path in self._index_rows() if path in touched and self._is_file(path)]
        self._git.run("update-index", "-z", "--index-info", stdin=nul_separated(rows))
        untracked = (
            [path for path in self._untracked if path in touched] if self._refusal() else self._untracked
        )
        self._add([*untracked, *filter(self._is_file, written)])
        return self._write_tree()

    @cached_property
    def _untracked(self) -> list[str]:
        """The untracked files that are neither ignored nor in Remend's own folders.

        A nested repository is listed with a final slash.
        """
        root = self._root.resolve()
        inside = [folder for folder in self._clone.own_folders if root in folder.parents]
        own = tuple(f"{folder.relative_to(root)}/" for folder in inside)
        paths = self._git.rows("ls-files", "-z", "--others", "--exclude-standard")
        return [path for path in paths if not path.startswith(own)]

    def _refusal(self) -> str | None:
        """Why the untracked files cannot be included (a nested repository, or too many), or None."""
        if nested := next((path for path in self._untracked if path.endswith("/")), None):
            place = printable(str(self._root / nested))
            return f"{place} is a repository of its own: ignore it, or add it as a submodule"
        if len(self._untracked) > MAX_UNTRACKED_FILES:
            amount = f"{MAX_UNTRACKED_FILES:,} untracked files"
        elif sum(os.lstat(f"{self._root}/{path}").st_size for path in self._untracked) > MAX_UNTRACKED_BYTES:
            amount = f"{MAX_UNTRACKED_BYTES:,} bytes of untracked files"
        else:
            return None
        return f"{self._root} has over {amount}: ignore them, or `git add` those that belong to the change"

    def _add(self, untracked: Iterable[str]) -> None:
        """Stage the edits to tracked files, and these untracked files, in the private index."""
        self._git.run("add", "--update", "--sparse")
        # Git then writes one pack, which is far quicker to delete than an object for each file.
        one_pack = ("-c", "core.bigFileThreshold=1")
        self._git.run(
            *one_pack, "update-index", "--add", "--replace", "-z", "--stdin", stdin=nul_separated(untracked)
        )

    def _write_tree(self) -> str:
        """Write the private index as a git tree, and return its id."""
        return self._git.line("write-tree", "--missing-ok")

    def _edited_submodules(self) -> dict[str, str]:
        """Commit each edited submodule's files in Remend's own repository, and return the commits by path."""
        repository, commits = self._clone.repository, {}
        for row, path in self._index_rows():
            if row.startswith(SUBMODULE) and (self._root / path / ".git").exists():
                git = self._user_git.in_submodule(path)
                tree = WorkingCopy(self._clone, git).tree()
                if tree != git.line("rev-parse", "HEAD^{tree}"):
                    commits[path] = repository.commit(tree, [], "Uncommitted edits", *AUTHOR)
        return commits

    def _index_rows(self) -> list[tuple[str, str]]:
        """Each row of the index as git lists it, with its path."""
        return [(row, row.partition("\t")[2]) for row in self._git.rows("ls-files", "-z", "--stage")]

    def _is_file(self, path: str) -> bool:
        """True if the path is a file or symlink, and none of its parent folders is a symlink."""
        place = self._root.resolve() / path
        is_direct = os.path.realpath(place.parent) == str(place.parent)
        return is_direct and (place.is_symlink() or place.is_file())
