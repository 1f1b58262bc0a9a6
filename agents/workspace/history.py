"""The history that commands may read: a baseline's ancestors, their tags, and no other object.

The objects are cached in layers. A layer is a pack of what one stretch of the first-parent line added.
The stretches end at round distances from the first commit, so nearby baselines share most layers,
whichever of them comes first. A layer never holds anything newer than its own last commit.
"""

import os
import shutil
import threading
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from agents.text.hashes import short_hash
from agents.workspace.eviction import evict, exclusive, in_use, remove
from agents.workspace.git import GitError
from agents.workspace.repository import Repository

SHORTEST_STRETCH = 32
MAX_CACHE_BYTES = 5 * 2**30
MAX_REPOSITORY_BYTES = 2 * 2**30
"""The history of a larger repository is its commits alone, with no earlier version of any file."""


@dataclass(frozen=True)
class Ancestry:
    """A baseline's line of commits, with the tags and shallow boundaries among its ancestors."""

    line: list[str]
    """The baseline and its first parents, oldest first."""
    tags: dict[str, str]
    """The id of each tag of an ancestor, by its full ref name."""
    shallow: list[str]
    """The ancestors at which a shallow clone's history is cut off."""


class History:
    """Builds an object directory with only a baseline's history, on demand. Threads may share one."""

    def __init__(
        self,
        repository: Repository,
        baseline: str,
        cache: Path,
        folder: Path,
        isolated: bool,
        cancel: threading.Event | None = None,
    ) -> None:
        """Layers are kept in `cache`. `prepare` makes `folder` an object directory for this baseline."""
        self.repository = repository
        self.baseline = baseline
        self.folder = folder
        self.seen_at = "/remend/objects" if isolated else str(folder)
        self._cache = cache
        self._cancel = cancel
        self._lock = threading.Lock()
        self._is_prepared = False

    @cached_property
    def ancestry(self) -> Ancestry:
        """The baseline's first-parent commits, and its ancestors' tags and shallow boundaries."""
        commit = self.repository.resolve(self.baseline)
        rows = self.repository.line("rev-list", "--parents", commit).splitlines()
        parents = {ids[0]: ids[1:] for ids in map(str.split, rows)}
        line = [commit]
        while parents[line[-1]]:
            line.append(parents[line[-1]][0])
        shallow_file = self.repository.path / "shallow"
        cut_off = shallow_file.read_text().split() if shallow_file.exists() else []
        return Ancestry(line[::-1], self._tags_of(parents), sorted(parents.keys() & cut_off))

    @cached_property
    def identity(self) -> str:
        """Hash of all that git can learn from this history, for cache keys."""
        return _history_key(self.ancestry.line[-1], self.ancestry.tags, self.ancestry.shallow)

    @cached_property
    def version_tag(self) -> str | None:
        """The name of the baseline's nearest tag that looks like a version, or None."""
        with suppress(GitError):
            pattern = "--match=*[0-9].[0-9]*"
            return self.repository.line("describe", "--tags", "--abbrev=0", pattern, self.baseline)
        return None

    def prepare(self) -> None:
        """Fill `folder` with the history's objects, once."""
        with self._lock:
            if not self._is_prepared:
                remove(self.folder)
                (self.folder / "pack").mkdir(parents=True)
                self._fill()
                self._is_prepared = True

    def _fill(self) -> None:
        """Link the cached layers of history into `folder`, and pack the tags and objects that they lack."""
        line, tags = self.ancestry.line, self.ancestry.tags
        commits_only = _packed_bytes(self.repository) > MAX_REPOSITORY_BYTES
        missing: set[str] = set()
        previous = None
        for length in stretch_ends(len(line)):
            missing.update(self._add_layer(line[length - 1], previous, commits_only))
            previous = line[length - 1]

        # Tags move, and a partial clone gains files, so neither can be settled when a layer is made.
        others: list[str] = []
        if tags:
            others += list_objects(self.repository, tags.values(), "--no-walk", "--filter=tree:0")[0]
        if missing:
            present = self.repository.line(
                "cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objectname)"
            )
            others += list_objects(self.repository, missing.intersection(present.split()))[0]
        if commits_only:
            others += list_objects(self.repository, [self.repository.tree_of(line[-1])])[0]
        write_pack(self.repository, others, self.folder)

    def _add_layer(self, last: str, previous: str | None, commits_only: bool) -> list[str]:
        """Link into `folder` the pack of what commit `last` adds to `previous`, making it if not cached.

        Returns the objects of that layer that the clone lacked.
        """
        layer = self._cache / _history_key(last, previous, self.ancestry.shallow, commits_only)
        record = layer / "missing"  # Written last, so it also says that the layer is complete.
        with in_use(layer):
            if not record.exists():
                layer.mkdir(exist_ok=True)
                with exclusive(layer / "lock", self._cancel):
                    if not record.exists():
                        revisions = [last, f"^{previous}"] if previous else [last]
                        self._make_layer(record, revisions, commits_only)
                evict(self._cache, MAX_CACHE_BYTES)
            for file in (layer / "pack").iterdir():
                try:
                    os.link(file, self.folder / "pack" / file.name)
                except OSError:  # Some file systems have no hard links.
                    shutil.copy(file, self.folder / "pack")
            return record.read_text().split()

    def _make_layer(self, record: Path, revisions: list[str], commits_only: bool) -> None:
        """Pack the revisions' objects beside `record`, then write the missing objects' ids to `record`."""
        remove(record.with_name("pack"))
        options = ["--filter=tree:0"] if commits_only else []
        present, missing = list_objects(self.repository, revisions, *options, cancel=self._cancel)
        write_pack(self.repository, present, record.parent, durable=True, cancel=self._cancel)
        draft = record.with_suffix(".draft")
        draft.write_text("\n".join(missing))
        draft.replace(record)

    def _tags_of(self, commits: Collection[str]) -> dict[str, str]:
        """Map the full ref name of each tag that points at one of these commits to the tag's id."""
        listing = self.repository.git("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
        tags = {os.fsdecode(name): id_.decode() for id_, name in map(bytes.split, listing.splitlines())}
        if not tags:
            return {}
        request = "".join(f"{id_}^{{}}\n" for id_ in tags.values()).encode()
        targets = self.repository.line("cat-file", "--batch-check=%(objectname)", stdin=request).splitlines()
        return {name: tags[name] for name, target in zip(tags, targets, strict=True) if target in commits}


def stretch_ends(length: int) -> list[int]:
    """Where the layers of a line of commits end: for 1,000 at 512, 768, 896, 960, 992 and 1,000."""
    ends = {length}
    step = SHORTEST_STRETCH
    while step <= length:
        ends.add(length - length % step)
        step *= 2
    return sorted(ends)


def list_objects(
    repository: Repository, revisions: Iterable[str], *options: str, cancel: threading.Event | None = None
) -> tuple[list[str], list[str]]:
    """The objects that the revisions reach: those that are here, and those that a partial clone lacks."""
    request = "".join(f"{revision}\n" for revision in revisions).encode()
    command = ("rev-list", "--objects", "--no-object-names", "--missing=print", *options, "--stdin")
    rows = repository.git(*command, stdin=request, cancel=cancel).decode().split()
    return [row for row in rows if row[0] != "?"], [row[1:] for row in rows if row[0] == "?"]


def write_pack(
    repository: Repository,
    ids: Collection[str],
    objects: Path,
    durable: bool = False,
    cancel: threading.Event | None = None,
) -> None:
    """Write exactly these objects to another object directory, reusing the deltas that they have."""
    (objects / "pack").mkdir(parents=True, exist_ok=True)
    if ids:
        settings = () if durable else ("-c", "core.fsync=none")
        command = ("pack-objects", "--quiet", "--window=0", "--compression=1", "--delta-base-offset")
        request = "".join(f"{id_}\n" for id_ in ids).encode()
        env = writing_to(repository, objects)
        repository.git(*settings, *command, f"{objects}/pack/pack", stdin=request, env=env, cancel=cancel)


def writing_to(repository: Repository, objects: Path) -> dict[str, str]:
    """The variables with which git reads the repository's objects, and writes new ones elsewhere."""
    source = f'"{repository.path.absolute()}/objects"'
    return {"GIT_OBJECT_DIRECTORY": str(objects), "GIT_ALTERNATE_OBJECT_DIRECTORIES": source}


def _packed_bytes(repository: Repository) -> int:
    """The total size of the repository's pack files, including those that it borrows."""
    objects = repository.path / "objects"
    alternates = objects / "info/alternates"
    borrowed = os.fsdecode(alternates.read_bytes()).splitlines() if alternates.exists() else []
    total = 0
    for folder in (objects, *map(Path, borrowed)):
        for pack in folder.glob("pack/*.pack"):
            with suppress(FileNotFoundError):  # The user's git may be repacking.
                total += pack.stat().st_size
    return total


def _history_key(*parts: object) -> str:
    """A short hash of these values, for use as a cache key."""
    return short_hash(ascii(parts), 24)
