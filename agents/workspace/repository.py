"""The git directory that trusted code uses. No repository's hooks, filters or config ever run in it."""

import os
import re
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from pydantic import AfterValidator, BaseModel, ConfigDict, PlainSerializer

from agents.errors import InputError
from agents.workspace.blob_cache import BlobCache
from agents.workspace.git import GitError, run_git

if TYPE_CHECKING:
    from merge.git_process import ObjectReader

REGULAR, EXECUTABLE, LINK, SUBMODULE, TREE = "100644", "100755", "120000", "160000", "040000"

# A tracked .gitattributes must not change bytes on their way in or out, nor hide a diff.
ATTRIBUTES = "* -text -filter -ident -working-tree-encoding !diff !merge\n"

ISOLATED = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}
SETTINGS = ("core.quotePath=false", "gc.auto=0")

OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
MAX_REMEMBERED, MAX_REMEMBERED_BYTES = 500, 100_000
MAX_SINGLE_READS = 100  # For more blobs, a process that takes all the ids at once is quicker.
MIN_FILES_FOR_DIFFERENCE = 500  # A smaller tree is as quickly listed whole.
BATCH_BYTES = 8_000_000
BINARY_IF_NUL_WITHIN = 8000  # As in git.

_LISTED = re.compile(r"(\d+) \w+ (\w+) +(\S+)\t([^\0]*)\0")
_CONTENTS = BlobCache()


class File(BaseModel):
    """A file's mode and bytes. For a submodule, the bytes are its commit id, and for a folder its tree id."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    mode: str = REGULAR
    content: bytes


def _escape(path: str) -> str:
    """Encode a path for JSON: one that is not UTF-8 becomes a NUL, which no name has, and its hex."""
    return f"\0{os.fsencode(path).hex()}" if re.search("[\udc80-\udcff]", path) else path


def _unescape(path: str) -> str:
    """Decode a path that `_escape` stored as a NUL and hex. Any other is returned as it is."""
    return os.fsdecode(bytes.fromhex(path[1:])) if path.startswith("\0") else path


ExactPath = Annotated[str, AfterValidator(_unescape), PlainSerializer(_escape, when_used="json")]
Changes = dict[ExactPath, File | None]
"""How a tree differs from its baseline, by path. None means deleted."""


class TreeEntry(NamedTuple):
    """The mode, object id and size of one file in a git tree."""

    mode: str
    blob: str
    size: int
    """Negative for a file that a partial clone lacks."""

    @property
    def is_readable_file(self) -> bool:
        """True for a regular file whose content is here: no link, submodule or missing blob."""
        return self.size >= 0 and self.mode in (REGULAR, EXECUTABLE)


@dataclass(frozen=True)
class Repository:
    """A bare git repository, with cached operations to read, compare and build trees."""

    path: Path
    stands_for: str = ""
    """For a temporary repository, a lasting name of the clone whose objects it borrows."""
    _answers: dict[tuple[str | bytes, ...], bytes] = field(default_factory=dict, compare=False, repr=False)
    _latest_listing: list[tuple[str, dict[str, TreeEntry]]] = field(
        default_factory=list, compare=False, repr=False
    )

    @classmethod
    def create(cls, path: Path, object_format: str = "sha1", stands_for: str = "") -> "Repository":
        """Open the bare repository at `path`, making it if need be."""
        repository = cls(path, stands_for)
        if not (path / "info/attributes").exists():
            (path / "info").mkdir(parents=True, exist_ok=True)
            repository.git("init", "--quiet", "--bare", "--template=", f"--object-format={object_format}")
            (path / "info/attributes").write_text(ATTRIBUTES)
        return repository

    @property
    def cache_name(self) -> str:
        """Names the repository in cache keys, so that its installs and builds serve no other."""
        return self.stands_for or str(self.path.absolute())

    def borrow_from(self, folders: Iterable[Path]) -> None:
        """Set these object folders as git alternates, so that their objects can be read here."""
        (self.path / "objects/info/alternates").write_text("".join(f"{each.resolve()}\n" for each in folders))

    @cached_property
    def object_format(self) -> str:
        """The hash that names its objects: `sha1` or `sha256`."""
        return self.line("rev-parse", "--show-object-format")

    def git(
        self,
        *args: str,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        cancel: threading.Event | None = None,
    ) -> bytes:
        """Run git on this repository, without the user's configuration, and return its output.

        Raises GitError if the command fails.
        """
        env = {**self._variables(), **(env or {})}
        folder = env.get("GIT_WORK_TREE", self.path)
        return run_git(*args, folder=folder, settings=SETTINGS, stdin=stdin, env=env, cancel=cancel)

    def close(self) -> None:
        """End the process that reads objects. A later read starts another."""
        self._reader.close()

    def line(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        """Run git on this repository, and return its output as stripped text."""
        return self.git(*args, stdin=stdin, env=env).decode(errors="replace").strip()

    def resolve(self, revision: str, kind: str = "commit") -> str:
        """The id of the commit, or other kind of object, that a revision names. Else InputError."""
        name = f"{revision}^{{{kind}}}"
        if not OBJECT_ID.fullmatch(revision):
            with suppress(GitError):
                return self.line("rev-parse", "--verify", "--end-of-options", name)
        elif known := self._answers.get((name,)):
            return known.decode()
        elif found := self._reader.read(name):
            self._remember((name,), found[0].encode())
            return found[0]
        raise InputError(f"the repository has no {kind} {revision!r}")

    def tree_of(self, revision: str) -> str:
        """The id of a revision's tree. Raises InputError if there is none."""
        return self.resolve(revision, "tree")

    @lru_cache(maxsize=16)  # noqa: B019 (it keeps few, and a Repository is small)
    def entries(self, tree: str) -> Mapping[str, TreeEntry]:
        """Every file in a tree or commit, by path. Pass an id, never a branch: the answer is cached."""
        if (found := self._reader.read(f"{tree}^{{tree}}")) and found[0] != tree:
            return self.entries(found[0])
        latest = self._latest_listing[:]
        derived = self._list_by_difference(*latest[0], tree) if latest else None
        entries = derived or self._list(tree)
        if all(entry.size >= 0 for entry in entries.values()):  # A missing file may be fetched later.
            self._latest_listing[:] = [(tree, entries)]
        return entries

    def blob(self, blob: str) -> bytes:
        """The content of the blob with this id. Raises GitError if it is missing."""
        if not (found := self._reader.read(blob)):
            raise GitError(f"the repository has no blob {blob}")
        return found[1]

    def blobs(self, ids: Iterable[str]) -> Iterator[bytes]:
        """The contents of many blobs, in order. All may be in memory at once."""
        ids = list(ids)
        if len(ids) <= MAX_SINGLE_READS:
            yield from map(self.blob, ids)
            return
        request = "".join(f"{blob}\n" for blob in ids).encode()
        output, at = self.git("cat-file", "--batch", "--buffer", stdin=request), 0
        while at < len(output):
            start = output.index(b"\n", at) + 1
            end = start + int(output[at:start].split()[2])
            yield output[start:end]
            at = end + 1

    def read(self, tree: str, path: str) -> File | None:
        """The file at this path in a tree or commit, or None if there is none."""
        entry = self.entries(tree).get(path)
        return self._file(entry.mode, entry.blob) if entry else None

    def batches(self, tree: str, paths: Iterable[str]) -> Iterator[dict[str, bytes]]:
        """Yield the contents of these files of a tree by path, in order, a few megabytes at a time."""
        entries = self.entries(tree)
        batch: dict[str, str] = {}
        size = 0
        for path in paths:
            entry = entries[path]
            batch[path] = entry.blob
            if (size := size + entry.size) > BATCH_BYTES:
                yield self._contents(batch)
                batch, size = {}, 0
        if batch:
            yield self._contents(batch)

    def files_with(self, tree: str, words: Iterable[str], among: Iterable[str] | None = None) -> list[str]:
        """The paths of the tree's text files that contain one of these whole words, like `git grep -w`.

        `among` limits the search to those paths.
        """
        needles = [os.fsencode(word) for word in words]
        if not needles:
            return []
        # Looking behind only after the word has matched lets `re` skip ahead to it.
        patterns = [re.compile(rb"%b(?<!\w%b)(?!\w)" % ((re.escape(each),) * 2)) for each in needles]
        entries = self.entries(tree := self.tree_of(tree))
        paths = [path for path in (entries if among is None else among) if entries[path].is_readable_file]
        found = []
        for batch in self.batches(tree, paths):
            holding: set[str] = set()
            for needle, pattern in zip(needles, patterns, strict=True):
                holding.update(
                    path for path, text in batch.items() if needle in text and pattern.search(text)
                )
            found += [p for p in batch if p in holding and b"\0" not in batch[p][:BINARY_IF_NUL_WITHIN]]
        return found

    def changed_paths(self, old: str, new: str) -> list[str]:
        """The paths that differ between two trees or commits. A rename counts as both its paths."""
        names = self._about([old, new], "diff-tree", "-r", "-z", "--name-only", "--no-renames", old, new)
        return [os.fsdecode(name) for name in names.split(b"\0")[:-1]]

    def changes(self, old: str, new: str) -> Changes:
        """The new version of each file that differs between two trees, by path. None means deleted."""
        differences = self._differences(old, new)
        return {path: self._file(*after) if after else None for path, after in differences.items()}

    def tree_with(self, base: str, changes: Changes) -> str:
        """Write the tree of `base` with these changes applied, and return its id."""
        return self._rewrite(self.tree_of(base), changes) or self.line("mktree")

    def diff(self, old: str, new: str, *options: str) -> bytes:
        """The patch from `old` to `new`, with binary files and renames, as `git apply` takes it."""
        return self._about(
            [old, new], "diff-tree", "-r", "-p", "--binary", "--find-renames", *options, old, new
        )

    def commit(
        self,
        tree: str,
        parents: Iterable[str],
        message: str,
        name: str,
        email: str,
        env: Mapping[str, str] | None = None,
    ) -> str:
        """Create a commit of `tree` with this author and committer, and return its id. No ref moves."""
        people = {f"GIT_{role}_NAME": name for role in ("AUTHOR", "COMMITTER")}
        people |= {f"GIT_{role}_EMAIL": email for role in ("AUTHOR", "COMMITTER")}
        flags = [flag for parent in parents for flag in ("-p", parent)]
        return self.line("commit-tree", tree, *flags, stdin=message.encode(), env={**people, **(env or {})})

    def merge_base(self, one: str, other: str) -> str:
        """The id of two commits' best common ancestor. Raises InputError if they have none."""
        try:
            return self.line("merge-base", one, other)
        except GitError:
            raise InputError("the branch shares no history with its base") from None

    def conflicts(self, one: str, other: str) -> bool:
        """Whether git's own merge of two commits fails, as GitHub's would."""
        try:
            self.git("merge-tree", "--write-tree", "--no-messages", one, other)
        except GitError:
            return True
        return False

    def authored_paths(self, start: str, end: str, but: str) -> list[str]:
        """The paths that the commits in `start..end` change, skipping commits by the author `but`."""
        commits = [
            row.split(" ", 1) for row in self.line("log", "--format=%H %an", f"{start}..{end}").splitlines()
        ]
        others = "".join(f"{commit}\n" for commit, author in commits if author != but)
        names = self.git(
            "diff-tree", "--stdin", "-r", "-z", "--name-only", "--no-commit-id", stdin=others.encode()
        )
        return [os.fsdecode(name) for name in names.split(b"\0")[:-1]]

    def _list(self, tree: str) -> dict[str, TreeEntry]:
        """List every file in a tree with `git ls-tree`, by path."""
        rows = _LISTED.findall(os.fsdecode(self.git("ls-tree", "-r", "-z", "--long", tree)))
        unknown = {"-": 0, "BAD": -1}  # The size of a submodule, and of a missing file.
        return {
            path: TreeEntry(mode, blob, unknown[size] if size in unknown else int(size))
            for mode, blob, size, path in rows
        }

    def _list_by_difference(
        self, old: str, listing: dict[str, TreeEntry], new: str
    ) -> dict[str, TreeEntry] | None:
        """Derive the entries of tree `new` from `listing`, those of `old`, which is far quicker.

        Returns None if the tree is small, or the two differ much.
        """
        if len(listing) < MIN_FILES_FOR_DIFFERENCE:
            return None
        if len(differences := self._differences(old, new)) > MAX_SINGLE_READS:
            return None
        entries = listing.copy()
        for path, after in differences.items():
            if not after:
                del entries[path]
            elif after[0] == SUBMODULE:
                entries[path] = TreeEntry(*after, 0)
            else:
                found = self._reader.read(after[1])
                entries[path] = TreeEntry(*after, len(found[1]) if found else -1)
        if all(path in listing for path in differences):
            return entries
        return {path: entries[path] for path in sorted(entries, key=os.fsencode)}  # This is git's order.

    def _differences(self, old: str, new: str) -> dict[str, tuple[str, str] | None]:
        """The new mode and id at each path that changed. None means deleted."""
        fields = self._about([old, new], "diff-tree", "-r", "-z", "--no-renames", old, new).split(b"\0")[:-1]
        differences = {}
        for meta, path in zip(fields[::2], fields[1::2], strict=True):
            _, mode, _, blob, status = meta.decode().split()
            differences[os.fsdecode(path)] = None if status == "D" else (mode, blob)
        return differences

    def _contents(self, blobs: Mapping[str, str]) -> dict[str, bytes]:
        """Given blob ids by path, return their contents by path, using the in-memory cache."""
        known = _CONTENTS.get(self.path, blobs.values())
        if missing := [blob for blob in dict.fromkeys(blobs.values()) if blob not in known]:
            read = dict(zip(missing, self.blobs(missing), strict=True))
            _CONTENTS.put(self.path, read)
            known |= read
        return {path: known[blob] for path, blob in blobs.items()}

    def _variables(self) -> dict[str, str]:
        """The environment that points git at this repository and shuts out the user's configuration."""
        return {"PATH": os.environ["PATH"], "GIT_DIR": str(self.path.absolute()), **ISOLATED}

    @cached_property
    def _reader(self) -> "ObjectReader":
        """The long-lived git process that reads single objects."""
        from merge.git_process import ObjectReader

        return ObjectReader(self.path, SETTINGS, self._variables())

    def _about(self, objects: Iterable[str], *args: str, stdin: bytes = b"") -> bytes:
        """Run git and return its output, which is cached if it is small and all `objects` are ids.

        What git says of objects named by id never changes, and a run often asks the same things.
        """
        key: tuple[str | bytes, ...] = (*args, stdin)
        if (answer := self._answers.get(key)) is None:
            answer = self.git(*args, stdin=stdin)
            if len(answer) + len(stdin) <= MAX_REMEMBERED_BYTES and all(map(OBJECT_ID.fullmatch, objects)):
                self._remember(key, answer)
        return answer

    def _remember(self, key: tuple[str | bytes, ...], answer: bytes) -> None:
        """Cache one of git's answers. A full cache is emptied first."""
        if len(self._answers) >= MAX_REMEMBERED:
            self._answers.clear()
        self._answers[key] = answer

    def _write(self, *args: str, stdin: bytes) -> str:
        """Run a git command that stores an object from `stdin`, and return its id. Repeats are cached."""
        return self._about([], *args, stdin=stdin).decode().strip()

    def _file(self, mode: str, blob: str) -> File:
        """Load a tree entry as a `File`. A submodule's content is its commit id."""
        return File(mode=mode, content=blob.encode() if mode == SUBMODULE else self.blob(blob))

    def _rewrite(self, tree: str | None, changes: Changes) -> str | None:
        """Apply changes to a tree recursively, and return the new tree's id, or None if it is empty."""
        if not changes:
            return tree
        listing = self._about([tree], "ls-tree", "-z", tree).split(b"\0")[:-1] if tree else []
        rows = {os.fsdecode(name): meta.decode() for meta, name in (row.split(b"\t", 1) for row in listing)}
        folders: dict[str, Changes] = {}
        for path, file in changes.items():
            name, _, rest = path.partition("/")
            if rest:
                folders.setdefault(name, {})[rest] = file
            elif file:
                rows[name] = self._store(file)
            elif " tree " not in rows.get(name, ""):
                rows.pop(name, None)
        for name, inner in folders.items():
            old = rows[name].split()[2] if " tree " in rows.get(name, "") else None
            if new := self._rewrite(old, inner):
                rows[name] = f"040000 tree {new}"
            elif old:
                del rows[name]
        text = b"".join(f"{meta}\t".encode() + os.fsencode(name) + b"\0" for name, meta in rows.items())
        return self._write("mktree", "-z", "--missing", stdin=text) if rows else None

    def _store(self, file: File) -> str:
        """Store a file's blob if it has one, and return its "mode type id" for `git mktree`."""
        if kind := {SUBMODULE: "commit", TREE: "tree"}.get(file.mode):
            return f"{file.mode} {kind} {file.content.decode()}"
        return f"{file.mode} blob {self._write('hash-object', '-w', '--stdin', stdin=file.content)}"
