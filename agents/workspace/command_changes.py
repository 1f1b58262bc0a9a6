"""What a command did to a checkout: all that `git add -A` would take, less build and test artifacts.

The folder is untrusted, so it is walked here and not by git. No link is followed, no repository entered.
"""

import os
import posixpath
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from shlex import quote

from agents.text import printable
from agents.workspace import artifacts
from agents.workspace.checkout import Checkout, folders_of
from agents.workspace.files import is_storable
from agents.workspace.git_rules import IGNORE, LeftOut, ignored
from agents.workspace.repository import LINK, SUBMODULE, Changes, File

MAX_KEPT_FILE_BYTES = 10_000_000
MAX_NEW_FILES, MAX_NEW_BYTES = 1000, 20_000_000
ARTIFACT = "left by a build or a test run"


def listing_step(listing: str) -> str:
    """A shell line that lists the checkout's paths into the file `listing`, just before a command.

    This tells the command's new files from what installs and earlier commands left.
    """
    return rf"find . \( -name .git -o -name node_modules \) -prune -print0 -o -print0 >{quote(listing)} 2>&-"


def read_changes(
    checkout: Checkout, command: str, listing: Path, installs: Collection[Path]
) -> tuple[str, LeftOut]:
    """Read what a command changed in a checkout, and move the checkout to the resulting tree.

    Returns that tree, and why paths were left out of it. `listing` is the file that `listing_step` wrote, and
    `installs` are the folders that hold what installs add to a checkout.
    """
    reader = _ChangeReader(checkout, listing)
    if changes := reader.read(command, installs):
        # Git removes only files that it knows, and the next command may be for a tree without the new ones.
        checkout.move_to(checkout.repository.tree_with(checkout.tree, changes))
    return checkout.tree, {printable(path): printable(cause) for path, cause in reader.left_out.items()}


class _ChangeReader:
    """Collects a command's changes to a checkout, and records in `left_out` what it skips and why."""

    def __init__(self, checkout: Checkout, listing: Path) -> None:
        self.left_out: LeftOut = {}
        self._checkout, self._repository = checkout, checkout.repository
        self._tracked = self._repository.entries(checkout.tree)
        self._folders = folders_of(self._repository, checkout.tree)
        self._listed: set[str] = set()
        self._started = 0
        if listing.is_file() and not listing.is_symlink():
            self._listed = {path[2:] for path in os.fsdecode(listing.read_bytes()).split("\0")}
            self._started = listing.stat().st_ctime_ns

    def read(self, command: str, installs: Collection[Path]) -> Changes:
        """The command's edits, deletions and new files, without ignored files, installs and artifacts."""
        tests_only = artifacts.only_runs_tests(command)
        changes = self._tracked_changes(tests_only)
        deleted = [path for path, file in changes.items() if file is None]
        if not self._listed:  # it was stopped before it began
            return self._keeping(changes, deleted)
        untracked = sorted(self._walk(deleted))
        paths = [path for path in untracked if self._is_new(path)]
        installed = [path for path in paths if any(os.path.lexists(files / path) for files in installs)]
        paths = self._without(
            paths, {path: "the install made it" for path in installed if path in self._listed}
        )
        moved = self._moves(paths, deleted)
        rules = self._checkout.read(path for path in untracked if posixpath.basename(path) == IGNORE)
        paths = self._not_ignored(paths, changes | rules, moved)
        leftovers = [
            path
            for path in paths
            if artifacts.is_artifact(path) or (tests_only and not artifacts.is_snapshot(path))
        ]
        paths = self._without(paths, {path: ARTIFACT for path in leftovers if path not in moved})
        return self._with_new_files(changes, paths, moved)

    def _with_new_files(self, changes: Changes, paths: list[str], moved: Collection[str]) -> Changes:
        """Return `changes` plus those of the new files that can be kept. Past the limits, none is added.

        What is skipped is recorded in `left_out`. Deletions that may be moves to a skipped file are undone.
        """
        deleted = [path for path, file in changes.items() if file is None]
        sizes = {path: self._status(path).st_size for path in paths}
        small = [size for size in sizes.values() if size <= MAX_KEPT_FILE_BYTES]
        if len(small) > MAX_NEW_FILES or sum(small) > MAX_NEW_BYTES:
            limit = f"a command may add at most {MAX_NEW_FILES:,} files and {MAX_NEW_BYTES:,} bytes"
            self.left_out |= dict.fromkeys(paths, limit)
            return self._keeping(changes, deleted)
        new = self._read(paths)
        unread = {sizes[path] for path in paths if path not in new}
        changes = self._keeping(changes, [path for path in deleted if self._tracked[path].size in unread])
        unfit = {path: cause for path, file in new.items() if (cause := _unfit(path, file, path in moved))}
        return changes | {path: new[path] for path in self._without(new, unfit)}

    def _tracked_changes(self, tests_only: bool) -> Changes:
        """The tracked files that the command edited or deleted, without rebuilt caches or artifacts."""
        touched = self._read(self._checkout.touched())
        contents = self._repository.blobs(self._tracked[path].blob for path in touched)
        changes = {
            path: file
            for (path, file), content in zip(touched.items(), contents, strict=True)
            if file != File(mode=self._tracked[path].mode, content=content)
        }
        is_output = artifacts.is_artifact if tests_only else artifacts.is_cache
        rebuilt = {path: ARTIFACT for path, file in changes.items() if file and is_output(path)}
        return {path: changes[path] for path in self._without(changes, rebuilt)}

    def _walk(self, deleted: Collection[str]) -> Iterator[str]:
        """Yield the untracked files, skipping folders that are left out whole."""
        pending: list[tuple[str, Collection[str]]] = [("", ())]
        while pending:
            folder, beside = pending.pop()
            try:
                with os.scandir(self._checkout.folder / folder) as entries:
                    names = {entry.name: entry.is_dir(follow_symlinks=False) for entry in entries}
            except OSError:
                self.left_out[f"{folder}/"] = "it cannot be read"
                continue
            if names and (cause := self._folder_cause(folder, names, beside, deleted)):
                if self._is_new(folder):
                    self.left_out[f"{folder}/"] = cause
                continue
            for name, is_folder in names.items():
                path = f"{folder}/{name}" if folder else name
                if is_folder and name != ".git":
                    pending.append((path, names))
                elif name != ".git" and path not in self._tracked:
                    yield path

    def _folder_cause(
        self, folder: str, inside: Collection[str], beside: Collection[str], deleted: Collection[str]
    ) -> str | None:
        """Why an untracked folder is left out whole (a repository or an artifact), or None to keep it.

        `inside` and `beside` are the names in it and in its parent. One that a deleted file moved into is
        kept.
        """
        if folder in self._folders:
            return None
        if ".git" in inside or (folder in self._tracked and self._tracked[folder].mode == SUBMODULE):
            return "it is a repository of its own"
        parent, name = posixpath.split(folder)
        if not artifacts.is_artifact_folder(name, inside, beside, at_root=not parent):
            return None
        return None if any(self._moved_into(folder, inside, path) for path in deleted) else ARTIFACT

    def _moved_into(self, folder: str, inside: Collection[str], deleted: str) -> bool:
        """True if the folder holds an exact copy of the deleted file, under a tail of its old path."""
        parts = deleted.split("/")
        places = ["/".join([folder, *parts[at:]]) for at, name in enumerate(parts) if name in inside]
        files = self._checkout.read(places, MAX_KEPT_FILE_BYTES).values()
        return any(file and file == self._repository.read(self._checkout.tree, deleted) for file in files)

    def _is_new(self, path: str) -> bool:
        """True if the command created this path, moved it here or wrote it again."""
        return path not in self._listed or self._status(path).st_ctime_ns > self._started

    def _moves(self, paths: list[str], deleted: list[str]) -> dict[str, str]:
        """Map each new path that has the content of a deleted file to that file's path."""
        gone = [path for path in deleted if 0 < self._tracked[path].size <= MAX_KEPT_FILE_BYTES]
        contents = self._repository.blobs(self._tracked[path].blob for path in gone)
        sources = dict(zip(contents, gone, strict=True))
        sizes = set(map(len, sources))
        alike = [path for path in paths if sizes and self._status(path).st_size in sizes]
        files = self._checkout.read(alike[: MAX_NEW_FILES + 1], MAX_KEPT_FILE_BYTES)
        return {
            path: sources[file.content] for path, file in files.items() if file and file.content in sources
        }

    def _not_ignored(self, new: list[str], changes: Changes, moved: dict[str, str]) -> list[str]:
        """The new paths that the `.gitignore` files, as the command left them, do not exclude.

        A file that was tracked in spite of the rules stays so when it moves.
        """
        rules = {path: file for path, file in changes.items() if posixpath.basename(path) == IGNORE}
        tree = self._repository.tree_with(self._checkout.tree, rules)
        forced = ignored(self._repository, self._checkout.tree, list(moved.values()))
        return self._without(
            new, ignored(self._repository, tree, [p for p in new if moved.get(p) not in forced])
        )

    def _read(self, paths: Collection[str]) -> Changes:
        """Read these files from the checkout, and record those too large or unreadable as left out."""
        files = self._checkout.read(paths, MAX_KEPT_FILE_BYTES)
        for path in paths:
            if path not in files:
                large = self._status(path).st_size > MAX_KEPT_FILE_BYTES
                cause = f"it is over the limit of {MAX_KEPT_FILE_BYTES:,} bytes"
                self.left_out[path] = cause if large else "it cannot be read"
        return files

    def _keeping(self, changes: Changes, deleted: Collection[str]) -> Changes:
        """The changes without these deletions, which are recorded as left out.

        Each may be a move to a path that is left out, and half a move would lose the file.
        """
        causes = dict.fromkeys(deleted, "it was not deleted, as it may have moved to a file that is left out")
        return {path: changes[path] for path in self._without(changes, causes)}

    def _without(self, paths: Iterable[str], causes: LeftOut) -> list[str]:
        """The paths that are not in `causes`. Those causes are recorded in `left_out`."""
        self.left_out |= causes
        return [path for path in paths if path not in causes]

    def _status(self, path: str) -> os.stat_result:
        """The `lstat` of a path in the checkout."""
        return (self._checkout.folder / path).lstat()


def _unfit(path: str, file: File | None, moved: bool) -> str | None:
    """Why a new file cannot be part of the patch, or None if it can."""
    if file is None:
        return "it is neither a file nor a link"
    if not is_storable(path):
        return "its name cannot be stored"
    if file.mode == LINK:
        target = posixpath.normpath(posixpath.join(posixpath.dirname(path), os.fsdecode(file.content)))
        if target.partition("/")[0] in ("", "..") and not moved:
            return "it is a link that leads out of the repository"
        return "git refuses a link of that name" if path.lower().endswith(".gitmodules") else None
    return ARTIFACT if artifacts.is_artifact(path, file.content) and not moved else None
