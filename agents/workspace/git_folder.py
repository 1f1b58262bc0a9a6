"""The throwaway `.git` of a checkout. Commands may do anything to it, so trusted git never reads it."""

import os
import re
import shutil
import time
from collections.abc import Mapping
from pathlib import Path

from agents.workspace.checkout import AUTHOR, Checkout
from agents.workspace.eviction import remove
from agents.workspace.history import History, list_objects, write_pack, writing_to
from agents.workspace.submodules import submodule_names

BRANCH = "refs/heads/main"
REF_FILES = (f".git/{BRANCH}", ".git/packed-refs")
"""A command that asks git about a commit or a tag opens one of these."""

_STASH = ("refs/stash", "logs/refs/stash")


class GitFolder:
    """Writes and restores the `.git` folder that commands see in a checkout."""

    def __init__(self, checkout: Checkout, history: History) -> None:
        """Save the index of a checkout that has just been reset to the tree that HEAD is to have."""
        self._checkout, self._history = checkout, history
        self._repository, self._tree = checkout.repository, checkout.tree
        self._path = checkout.folder / ".git"
        self._index = checkout.folder.with_suffix(".head-index")
        self._write_index()

    def write(self) -> None:
        """Write `.git` with the real history. Any tree but the baseline's gets a commit on top, as in CI."""
        history, ancestry = self._history, self._history.ancestry
        history.prepare()
        self._checkout.history = history
        self._write_settings()
        head = ancestry.line[-1]
        if self._tree != self._repository.tree_of(head):
            head = self._commit("The change under test", parent=head)
        self._write_refs(head, ancestry.tags)
        (self._path / "objects/info/alternates").write_text(f"{history.seen_at}\n")
        if ancestry.shallow:
            (self._path / "shallow").write_text("".join(f"{commit}\n" for commit in ancestry.shallow))

    def write_without_history(self) -> None:
        """Write `.git` with one commit of the checkout's own files, under the nearest version tag.

        This is for a command that must not see the repository's other files.
        """
        self._write_settings()
        head, tags = self._commit("Checkout"), {}
        if name := self._history.version_tag:
            text = f"object {head}\ntype commit\ntag {name}\ntagger {AUTHOR[0]} <{AUTHOR[1]}> 0 +0000\n\n"
            env = writing_to(self._repository, self._path / "objects")
            tags[f"refs/tags/{name}"] = self._repository.line("mktag", stdin=text.encode(), env=env)
        self._write_refs(head, tags)

    def restore(self) -> None:
        """Write `.git` afresh, to undo whatever commands did to it.

        Only the stash stays, since it may hold the one copy of edits.
        """
        old = self._checkout.folder.with_suffix(".old-git")
        remove(old)
        if self._path.is_dir() and not self._path.is_symlink():
            self._path.chmod(0o700)
            self._path.rename(old)
        else:
            self._path.unlink(missing_ok=True)
        self.write()
        if _is_plain(old, "refs/stash"):
            # A stash's commits are loose objects.
            for name in (*_STASH, *(f"objects/{number:02x}" for number in range(256))):
                if _is_plain(old, name):
                    (self._path / name).parent.mkdir(parents=True, exist_ok=True)
                    (old / name).rename(self._path / name)
        remove(old)

    def trust_index(self) -> None:
        """Keep `git status` from opening every file, as it does under another user id or a new index."""
        with (self._path / "config").open("a") as config:
            config.write("[core]\n\tcheckStat = minimal\n")
        later = time.time() + 2  # git doubts a file that was written in the same second as the index
        os.utime(self._path / "index", (later, later))

    def _write_index(self) -> None:
        """Save an index file for HEAD's tree, in which the files that a partial clone lacks are skipped.

        The checkout's own index has submodules as plain files, and omits missing files.
        """
        shutil.copy2(self._checkout.index, self._index)
        if self._checkout.written != self._tree:
            env = {"GIT_INDEX_FILE": str(self._index), "GIT_WORK_TREE": str(self._checkout.folder)}
            Path(f"{self._index}.lock").unlink(missing_ok=True)
            self._repository.git("read-tree", "--reset", "-i", self._tree, env=env)
            absent = [path for path, entry in self._repository.entries(self._tree).items() if entry.size < 0]
            request = b"".join(os.fsencode(path) + b"\0" for path in absent)
            self._repository.git("update-index", "--skip-worktree", "-z", "--stdin", stdin=request, env=env)

    def _write_settings(self) -> None:
        """Create the folders, config, attributes and index of `.git`."""
        for name in ("objects/info", "refs/heads", "refs/tags", "info"):
            (self._path / name).mkdir(parents=True)
        config = ["[core]", "bare = false"]
        if (object_format := self._repository.object_format) != "sha1":
            config += ["repositoryFormatVersion = 1", "[extensions]", f"objectFormat = {object_format}"]
        # Their files are in place already, so a build's `git submodule update` has nothing to do.
        for name in submodule_names(self._repository, self._tree):
            quoted = re.sub(r'["\\]', r"\\\g<0>", name)
            config += [f'[submodule "{quoted}"]', "update = none"]
        (self._path / "config").write_text("\n".join(config) + "\n")
        # Files are written out as git stores them.
        (self._path / "info/attributes").write_text("* -working-tree-encoding\n")
        shutil.copy2(self._index, self._path / "index")

    def _write_refs(self, head: str, tags: Mapping[str, str]) -> None:
        """Point HEAD and the main branch at the commit `head`, and write the tags."""
        (self._path / "HEAD").write_text(f"ref: {BRANCH}\n")
        (self._path / BRANCH).write_text(f"{head}\n")
        rows = "".join(f"{id_} {name}\n" for name, id_ in tags.items())
        (self._path / "packed-refs").write_bytes(os.fsencode(rows))

    def _commit(self, message: str, parent: str | None = None) -> str:
        """Commit the checkout's tree in `.git`, with the objects that the parent lacks. Returns its id."""
        parents = [parent] if parent else []
        known = [f"^{self._repository.tree_of(commit)}" for commit in parents]
        new, _ = list_objects(self._repository, [self._tree, *known])
        write_pack(self._repository, new, self._path / "objects")
        env = writing_to(self._repository, self._path / "objects")
        return self._repository.commit(self._tree, parents, message, *AUTHOR, env=env)


def _is_plain(folder: Path, name: str) -> bool:
    """True if `name` exists in the folder, and is reached through no symbolic link."""
    place = folder.parent.resolve() / folder.name / name
    return os.path.lexists(place) and os.path.realpath(place) == str(place)
