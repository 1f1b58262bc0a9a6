"""One tree's files and their records, each read only when something asks for it."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, lru_cache

from rapidfuzz import fuzz, process

from agents.code.excerpts import clip_line
from agents.code.file_text import FileText
from agents.code.index.cache import IndexCache
from agents.code.index.records import IndexRecord
from agents.code.index.symbols import Symbol
from agents.code.syntax import MAX_PARSED_BYTES
from agents.errors import ToolError
from agents.project.paths import FileKind, kind_of
from agents.text import printable
from agents.workspace.files import clean_path
from agents.workspace.repository import LINK, SUBMODULE, Repository, TreeEntry
from merge.languages import language_for

MAX_READ_BYTES = 20_000_000


class IndexedTree:
    """The files of one git tree, with their index records loaded on demand."""

    def __init__(self, repository: Repository, cache: IndexCache, tree: str) -> None:
        self._repository = repository
        self._cache = cache
        self.tree = tree

    @cached_property
    def entries(self) -> Mapping[str, TreeEntry]:
        """Every entry of the git tree by path, including links and submodules."""
        return self._repository.entries(self.tree)

    @cached_property
    def files(self) -> list[str]:
        """The regular files: no links, no submodules, and none that a partial clone lacks."""
        return [path for path, entry in self.entries.items() if entry.is_readable_file]

    @cached_property
    def records(self) -> dict[str, IndexRecord]:
        """Each file's index record by path, except huge files and opaque ones such as images and locks.

        Only blobs that are not in the cache are parsed.
        """
        return self._load(
            path
            for path in self.files
            if self.entries[path].size <= MAX_PARSED_BYTES and kind_of(path) != FileKind.OPAQUE
        )

    def symbols(self, paths: Iterable[str]) -> dict[str, list[Symbol]]:
        """Return the symbols that each of these files defines, without indexing the rest of the tree.

        A file that is too large, or in no supported language, gets an empty list.
        """
        symbols: dict[str, list[Symbol]] = {path: [] for path in paths}
        code = [p for p in symbols if language_for(p) and 0 <= self.entries[p].size <= MAX_PARSED_BYTES]
        return symbols | {path: record.symbols() for path, record in self._load(code).items()}

    def defining(self, name: str) -> list[str]:
        """The files that define `name`, in any letter case."""
        needle = f"\n{name.lower()}\n"
        return [path for path, record in self.records.items() if needle in record.names]

    def contents(self, paths: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """Yield each path with its file's bytes, read from git in batches."""
        for batch in self._repository.batches(self.tree, paths):
            yield from batch.items()

    def text(self, path: str) -> FileText:
        """Read a file as text. Raises ToolError if it is binary or too large."""
        size = self.entries[path].size
        if size > MAX_READ_BYTES:
            raise ToolError(f"{path} has {size:,} bytes, over the limit of {MAX_READ_BYTES:,} for reading.")
        text = FileText(self._repository.blob(self.entries[path].blob))
        if text.binary:
            raise ToolError(f"{path} is a binary file of {size:,} bytes.")
        return text

    def file(self, path: str) -> str:
        """Return the tree's own path for the regular file that `path` names.

        Raises a ToolError that says what is there instead: nothing, a folder, a link or a submodule.
        """
        path = clean_path(path)
        if path not in self.entries and not path.isascii():
            path = next((other for other in self.entries if printable(other) == path), path)
        entry = self.entries.get(path)
        if entry is None and any(other.startswith(f"{path}/") for other in self.entries):
            raise ToolError(f"{path} is a folder. Use list_files.")
        if entry is None:
            raise ToolError(f"There is no file {clip_line(path)}.{self.near_paths(path)}")
        if entry.size < 0:
            raise ToolError(f"{path} is missing from this partial clone.")
        if entry.mode == LINK:
            raise ToolError(
                f"{path} is a link to {clip_line(self.text(path).shown)}; links are not followed."
            )
        if entry.mode == SUBMODULE:
            raise ToolError(f"{path} is a submodule, and its files are not checked out.")
        return path

    def near_paths(self, path: str) -> str:
        """Return " Near misses: …" with up to five files or folders of a similar name, or "" if none."""
        path = path[-300:].lower()
        name = path.rpartition("/")[2]
        folders = {other[: other.rfind("/") + 1] for other in self.entries} - {""}
        paths = [*self.entries, *sorted(folders)]
        names = [other.rstrip("/").rpartition("/")[2].lower() for other in paths]
        near = process.extract(name, names, scorer=fuzz.ratio, limit=None, score_cutoff=70)
        near.sort(key=lambda hit: -hit[1] - fuzz.ratio(path, paths[hit[2]].lower()))
        return f" Near misses: {', '.join(paths[at] for _, _, at in near[:5])}" if near else ""

    def _load(self, paths: Iterable[str]) -> dict[str, IndexRecord]:
        """Return these files' index records by path, parsing and caching those not yet in the cache."""
        keys = {path: f"{self.entries[path].blob}:{_language_name(path)}" for path in paths}
        records = self._cache.get(keys.values())
        missing = {key: path for path, key in keys.items() if key not in records}
        for batch in self._repository.batches(self.tree, missing.values()):
            made = {keys[path]: IndexRecord.of(language_for(path), data) for path, data in batch.items()}
            self._cache.put(made)
            records |= made
        return {path: records[key] for path, key in keys.items()}


@lru_cache(maxsize=1 << 16)
def _language_name(path: str) -> str:
    """Return the name of a path's language, or "text". It is part of the index cache key."""
    language = language_for(path)
    return language.name if language else "text"
