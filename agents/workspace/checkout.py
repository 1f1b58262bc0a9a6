"""A tree on disk, for commands to run in.

Untrusted code may leave anything in the folder. So git's index lies outside it, git is never let into a
repository that it finds there, and files are read back without following links.
"""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

from agents.workspace.files import MAX_FILE_BYTES
from agents.workspace.repository import EXECUTABLE, LINK, REGULAR, Changes, File, GitError, Repository

AUTHOR = ("Remend", "remend@localhost")


class Checkout:
    def __init__(self, repository: Repository, folder: Path, tree: str) -> None:
        """Write out `tree` in a new folder. The index is kept beside it."""
        self.repository = repository
        self.folder = folder
        self._index = folder.with_suffix(".index")
        self._env = {"GIT_INDEX_FILE": str(self._index), "GIT_WORK_TREE": str(folder)}
        self._unchanged: str | None = None  # the tree that the last snapshot found untouched
        folder.mkdir(parents=True)
        self.move_to(tree)

    def move_to(self, tree: str) -> None:
        """Make the tracked files those of `tree`. Only those that differ are written."""
        if tree != self._unchanged:
            self.repository.git("read-tree", "--reset", "-u", tree, env=self._env)
        self.tree, self._unchanged = tree, None

    def rewrite(self) -> None:
        """Write every tracked file again, so that build tools find it newer than what they built before."""
        self._index.unlink()
        self.move_to(self.tree)

    def add_git_folder(self, tag: str | None) -> None:
        """Give a new checkout a throwaway `.git` of one commit, since builds ask git for their version."""
        git = self.folder / ".git"
        for name in ("objects/pack", "refs/heads"):
            (git / name).mkdir(parents=True)
        env = {
            "GIT_OBJECT_DIRECTORY": str(git / "objects"),
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": f'"{self.repository.path.absolute()}/objects"',
        }
        for role in ("AUTHOR", "COMMITTER"):
            env[f"GIT_{role}_NAME"], env[f"GIT_{role}_EMAIL"] = AUTHOR
        commit = self.repository.line("commit-tree", self.tree, "-m", "Checkout", env=env)
        pack = (
            "pack-objects",
            "--quiet",
            "--revs",
            "--window=0",
            "--compression=0",
            f"{git}/objects/pack/pack",
        )
        self.repository.git(*pack, stdin=f"{commit}\n".encode(), env=env)
        if tag:
            text = f"object {commit}\ntype commit\ntag {tag}\ntagger {AUTHOR[0]} <{AUTHOR[1]}> 0 +0000\n\n"
            tag_id = self.repository.line("mktag", stdin=text.encode(), env=env)
            (git / "packed-refs").write_text(f"{tag_id} refs/tags/{tag}\n")
        (git / "refs/heads/main").write_text(f"{commit}\n")
        (git / "HEAD").write_text("ref: refs/heads/main\n")
        (git / "index").write_bytes(self._index.read_bytes())

    def snapshot(self) -> str:
        """The tree with each tracked file as it now stands, unless it has grown past the limit for edits."""
        # `git add` would run git inside a nested repository, under that repository's config.
        names = self.repository.git("diff-files", "-z", "--name-only", "--ignore-submodules", env=self._env)
        self._unchanged = None if names else self.tree
        if not (touched := self.read(os.fsdecode(name) for name in names.split(b"\0")[:-1])):
            return self.tree
        entries = self.repository.entries(self.tree)
        contents = self.repository.blobs(entries[path].blob for path in touched)
        changes = {
            path: file
            for (path, file), content in zip(touched.items(), contents, strict=True)
            if file != File(mode=entries[path].mode, content=content)
        }
        return self.repository.tree_with(self.tree, changes)

    def read(self, paths: Iterable[str], limit: int = MAX_FILE_BYTES) -> Changes:
        """These files as they stand, None where one is gone. Those over `limit` bytes are left out."""
        changes: Changes = {}
        for path in paths:
            place = self.folder / path
            if not self.contains(place.parent) or not os.path.lexists(place):
                changes[path] = None
            elif stat.S_ISLNK((info := place.lstat()).st_mode):
                changes[path] = File(mode=LINK, content=os.fsencode(place.readlink()))
            elif not stat.S_ISREG(info.st_mode):
                changes[path] = None
            elif info.st_size <= limit and os.access(place, os.R_OK):
                mode = EXECUTABLE if info.st_mode & stat.S_IXUSR else REGULAR
                changes[path] = File(mode=mode, content=place.read_bytes())
        return changes

    def contains(self, place: Path) -> bool:
        """Whether the way from the checkout's root to `place` is free of links."""
        return Path(os.path.realpath(place)) == self.folder.resolve() / place.relative_to(self.folder)


def version_tag(repository: Repository, commit: str) -> str | None:
    """The nearest tag before `commit` that looks like a version."""
    try:
        return repository.line("describe", "--tags", "--abbrev=0", "--match=*[0-9].[0-9]*", commit)
    except GitError:
        return None
