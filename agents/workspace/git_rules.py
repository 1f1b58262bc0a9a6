"""What a tree's `.gitignore` and `.gitattributes` files make `git add` do.

Git itself answers, in a throwaway repository with no configuration, so there is no filter that it could run.
"""

import os
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from agents.workspace.git import GitError
from agents.workspace.repository import EXECUTABLE, REGULAR, File, Repository, TreeEntry

IGNORE, ATTRIBUTES = ".gitignore", ".gitattributes"
LFS_POINTER = b"version https://git-lfs."

LeftOut = dict[str, str]
"""By path, why a file or a change to it is not in the patch."""


def ignored(repository: Repository, tree: str, paths: Collection[str]) -> LeftOut:
    """Map each of the paths that the tree's `.gitignore` files exclude to the rule that does so."""
    if not (rules := _rule_files(repository, tree, IGNORE, paths)):
        return {}
    with _scratch_repository(repository, rules) as scratch:
        # The leading "./" keeps a name that starts with a colon from being read as a pattern.
        request = _joined(f"./{path}" for path in paths)
        try:
            rows = scratch.rows(4, "check-ignore", "--no-index", "--verbose", "-z", "--stdin", stdin=request)
        except GitError as error:
            if str(error):
                raise
            return {}  # it fails in silence when nothing matches
    return {
        path.removeprefix("./"): f"{source} ignores `{pattern}`"
        for source, _, pattern, path in rows
        if not pattern.startswith("!")
    }


def attributes_of(
    repository: Repository, tree: str, paths: Collection[str], names: Collection[str]
) -> dict[str, dict[str, str]]:
    """By path, those of these attributes that the tree specifies: `set`, `unset` or a value."""
    if not (rules := _rule_files(repository, tree, ATTRIBUTES, paths)):
        return {}
    with _scratch_repository(repository, rules) as scratch:
        rows = scratch.rows(3, "check-attr", "-z", "--stdin", *names, stdin=_joined(paths))
    found: dict[str, dict[str, str]] = {}
    for path, name, value in rows:
        if value != "unspecified":
            found.setdefault(path, {})[name] = value
    return found


def as_stored(
    repository: Repository, baseline: str, tree: str, files: Mapping[str, File]
) -> tuple[dict[str, File], LeftOut]:
    """Apply the tree's `.gitattributes` to the files, as `git add` would.

    Returns the files whose content that changes, converted, and those that cannot be stored, with why.
    """
    files = {path: file for path, file in files.items() if file.mode in (REGULAR, EXECUTABLE)}
    if not (rules := _rule_files(repository, tree, ATTRIBUTES, files)):
        return {}, {}
    tracked = repository.entries(baseline)
    contents, refused = {}, {}
    with _scratch_repository(repository, rules) as scratch:
        names = ("filter", "working-tree-encoding")
        rows = scratch.rows(3, "check-attr", "-z", "--stdin", *names, stdin=_joined(files))
        attributes = {(path, name): value for path, name, value in rows}
        for path, file in files.items():
            driver, encoding = (attributes[path, name] for name in names)
            if path not in tracked and (cause := _needs_filter(driver, file.content)):
                refused[path] = cause
                continue
            try:
                contents[path] = _in_utf8(file.content, encoding)
            except (UnicodeError, LookupError):
                refused[path] = f"{ATTRIBUTES} says that it is in {encoding}, and its text does not fit that"
        # With `text=auto`, git leaves alone the line endings of a file that was committed with CRLF.
        index = (f"{REGULAR} {tracked[path].blob}\t{path}" for path in contents if _is_file(tracked, path))
        blobs = scratch.add(contents, index)
    stored = zip(blobs, repository.blobs(blobs.values()), strict=True)
    converted = {path: File(mode=files[path].mode, content=content) for path, content in stored}
    return {path: file for path, file in converted.items() if file != files[path]}, refused


def _needs_filter(driver: str, content: bytes) -> str | None:
    """Why a file cannot be committed without its git filter (LFS or encryption), or None if it can.

    Other filters only tidy a file.
    """
    if driver == "lfs" and content and not content.startswith(LFS_POINTER):
        return f"{ATTRIBUTES} gives it to Git LFS, and Remend cannot upload LFS files"
    if "crypt" in driver:
        return f"{ATTRIBUTES} has it encrypted by the filter `{driver}`, and Remend runs no filter"
    return None


def _in_utf8(content: bytes, encoding: str) -> bytes:
    """Convert content from its `working-tree-encoding` to UTF-8, unless it is UTF-8 already.

    Agents see files as git stores them, so only what a generator wrote may be in the working encoding. Raises
    UnicodeError if the text does not fit that encoding.
    """
    if encoding in ("unspecified", "unset", "set", "") or (content.isascii() and b"\0" not in content):
        return content
    codec = encoding.upper().removesuffix("LE-BOM").removesuffix("BE-BOM")
    if b"\0" in content or content.decode(errors="ignore").encode() != content:
        return content.decode(codec).encode()
    content.decode().encode(codec)  # or else git could not check it out
    return content


class _ScratchRepository:
    """A temporary repository with no configuration, which shares another's objects."""

    def __init__(self, repository: Repository, folder: Path) -> None:
        self._git, self._work = Repository(folder / "git"), folder / "work"
        for place in (self._git.path / "refs", self._git.path / "info", self._work):
            place.mkdir(parents=True)
        (self._git.path / "HEAD").write_text("ref: refs/heads/main\n")
        (self._git.path / "config").write_text(
            f"[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = {repository.object_format}\n"
        )
        self._env = {
            "GIT_WORK_TREE": str(self._work),
            "GIT_OBJECT_DIRECTORY": str(repository.path.absolute() / "objects"),
            "GIT_LITERAL_PATHSPECS": "0",  # check-ignore refuses it
        }

    def write(self, files: Mapping[str, bytes]) -> None:
        """Write these files into the scratch work tree."""
        for path, content in files.items():
            (self._work / path).parent.mkdir(parents=True, exist_ok=True)
            (self._work / path).write_bytes(content)

    def rows(self, width: int, *args: str, stdin: bytes = b"") -> list[list[str]]:
        """Run git, and split its NUL-separated output into rows of `width` fields."""
        fields = os.fsdecode(self._git.git(*args, stdin=stdin, env=self._env)).split("\0")[:-1]
        return [fields[at : at + width] for at in range(0, len(fields), width)]

    def add(self, files: Mapping[str, bytes], index: Iterable[str]) -> dict[str, str]:
        """Stage UTF-8 files on an index with these entries, and return the blob id of each path."""
        (self._git.path / "info/attributes").write_text("* -filter -working-tree-encoding\n")
        self.write(files)
        self.rows(1, "update-index", "-z", "--index-info", stdin=_joined(index))
        self.rows(1, "update-index", "--add", "-z", "--stdin", stdin=_joined(files))
        entries = (row.split("\t", 1) for (row,) in self.rows(1, "ls-files", "--stage", "-z"))
        return {path: meta.split()[1] for meta, path in entries}


@contextmanager
def _scratch_repository(repository: Repository, files: Mapping[str, bytes]) -> Iterator[_ScratchRepository]:
    """Yield a temporary repository whose work tree holds these files."""
    with tempfile.TemporaryDirectory() as folder:
        scratch = _ScratchRepository(repository, Path(folder))
        scratch.write(files)
        yield scratch


def _rule_files(repository: Repository, tree: str, name: str, paths: Iterable[str]) -> dict[str, bytes]:
    """The contents, by path, of the files called `name` in the folders above the paths.

    Links are skipped, since git follows no link to such a file.
    """
    entries = repository.entries(tree)
    folders = {folder for path in paths for folder in PurePosixPath(path).parents}
    found = [path for folder in folders if _is_file(entries, path := str(folder / name))]
    return dict(zip(found, repository.blobs(entries[path].blob for path in found), strict=True))


def _is_file(entries: Mapping[str, TreeEntry], path: str) -> bool:
    """True if the tree has a regular or executable file at this path."""
    return path in entries and entries[path].mode in (REGULAR, EXECUTABLE)


def _joined(paths: Iterable[str]) -> bytes:
    """Encode paths as NUL-terminated bytes, for git's `-z --stdin`."""
    return b"".join(os.fsencode(path) + b"\0" for path in paths)
