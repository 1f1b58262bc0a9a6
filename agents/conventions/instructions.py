"""The instruction files that a repository keeps for coding agents, and its guide for contributors."""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase

from pydantic import BaseModel

from agents.code.file_text import FileText
from agents.project.paths import is_borrowed
from agents.text import clip
from agents.workspace.repository import LINK, SUBMODULE, Repository

MAX_FILES, MAX_FILE_BYTES = 100, 500_000
MAX_STORED, MAX_SHOWN, MAX_GUIDE = 200_000, 16_000, 4_000
MAX_HOPS = 5

# An instruction file applies to the folder that comes before its name.
_FOR_AGENTS = re.compile(
    r"""(?ix) (?P<folder> (?:.+/)?? ) (?:
        agents?\.md | agents\.override\.md | (?:\.claude/)?claude\.md | gemini\.md
      | \.github/copilot-instructions\.md | \.github/instructions/.+\.instructions\.md
      | \.(?:claude|cursor|windsurf|roo)/rules/.+\.mdc? | \.(?:cursor|windsurf|cline)rules
      | \.clinerules/.+\.md | \.junie/guidelines\.md | \.gemini/styleguide\.md )"""
)
_GUIDE = re.compile(r"(?i)(?:\.github/|docs?/)?contributing(?:\.(?:md|rst|txt|adoc))?")
_FRONT_MATTER = re.compile(r"\A---\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
# Not read as YAML: editors write `globs: *.py, *.pyi`, which is not valid YAML.
_GLOBS = re.compile(r"(?m)^(?:applyTo|globs|paths):(.*(?:\n\s*- .*)*)")
_IMPORT = re.compile(r"(?<!\S)@([\w./-]*\w)|\A\s*([\w./-]+\.md)\s*\Z")
_HEADING = re.compile(r"(?m)^(?=#{1,4} |\S.*\n[-=~^]{3,}$)")
_ON_CHANGES = re.compile(
    r"(?i)style|convention|standard|test|commit|pull request|\bPRs?\b|patch|change ?log|lint|format"
    r"|cod(?:e|ing)(?! of conduct)"
)


class Instructions(BaseModel, frozen=True):
    """The text of one instruction file, and the globs of the files that it applies to."""

    path: str
    text: str
    globs: list[str] = []
    """Empty if the instructions apply to every file."""

    def covers(self, paths: Collection[str]) -> bool:
        """Whether the instructions apply to any of these paths. Without globs they always apply."""
        patterns = [each for glob in self.globs for each in (glob, glob.replace("**/", ""))]
        return not patterns or any(fnmatchcase(path, each) for path in paths for each in patterns)


def read_instructions(repository: Repository, commit: str) -> list[Instructions]:
    """Read a commit's agent instruction files and contributing guide, repository-wide ones first.

    A text that several files share, by link, import or copy, is returned once. Empty files, and those past
    the limits on count and total size, are left out.
    """
    entries = repository.entries(commit)
    matches = (_FOR_AGENTS.fullmatch(path) for path in entries if not is_borrowed(path))
    ordered = sorted(filter(None, matches), key=lambda m: (len(m["folder"]), m[0].count("/"), m[0]))
    found = [each for m in ordered[:MAX_FILES] for each in _read(repository, commit, m[0], m["folder"])]
    found += [_guide(repository, commit, path) for path in entries if _GUIDE.fullmatch(path)]
    kept: list[Instructions] = []
    for each in sorted(found, key=lambda each: bool(each.globs)):
        repeats = any(other.text == each.text and other.globs in ([], each.globs) for other in kept)
        if each.text and not repeats and sum(len(other.text) for other in [*kept, each]) <= MAX_STORED:
            kept.append(each)
    return kept


def instructions_for(files: Sequence[Instructions], paths: Collection[str]) -> str:
    """Join the instruction files that apply to `paths` into prompt text, and list the others by name.

    A long file is cut, so that it cannot crowd out the others.
    """
    shown = [each for each in files if each.covers(paths)]
    room, parts = MAX_SHOWN, {}
    # Shortest first, each with an equal share of the room that is left.
    for done, each in enumerate(sorted(shown, key=lambda each: len(each.text))):
        parts[id(each)] = clip(each.text, room // (len(shown) - done))
        room -= len(parts[id(each)])
    sections = [f"## {each.path}\n{parts[id(each)]}" for each in shown]
    if others := [f"- {each.path}, for {', '.join(each.globs)}" for each in files if each not in shown]:
        sections.append("\n".join(["## To read before you change the files that they are for", *others[:20]]))
    return "\n\n".join(sections)


def follow_links(repository: Repository, commit: str, path: str) -> str:
    """Return the path that a symbolic link in the commit leads to, or `path` itself if it is no link."""
    for _ in range(MAX_HOPS):
        if not ((file := repository.read(commit, path)) and file.mode == LINK):
            break
        path = _beside(path, file.content.decode(errors="replace"))
    return path


def _read(
    repository: Repository, commit: str, path: str, folder: str, globs: Sequence[str] = (), hops: int = 0
) -> Iterator[Instructions]:
    """Yield an instruction file, then recursively the files that it imports with `@path`.

    A file that only points to another is not yielded itself. Each applies to the inherited `globs`, else to
    those in its front matter, else to all of `folder`. `hops` is the depth of imports so far.
    """
    path = follow_links(repository, commit, path)
    text = _text(repository, commit, path)
    if front := _FRONT_MATTER.match(text):
        globs, text = globs or _globs(front[1], folder), text[front.end() :]
    globs = globs or ([f"{folder}*"] if folder else [])
    names = {each[0]: _beside(path, each[1] or each[2]) for each in _IMPORT.finditer(text)}
    imports = {said: name for said, name in names.items() if name in repository.entries(commit)}
    if text.strip() not in map(str.strip, imports):
        yield Instructions(path=path, text=clip(text.strip(), MAX_SHOWN), globs=list(globs))
    max_imports = max(MAX_HOPS - 2 * hops, 0)  # Fewer at each level, so that a cycle of imports ends.
    for name in list(imports.values())[:max_imports]:
        yield from _read(repository, commit, name, folder, globs, hops + 1)


def _globs(front_matter: str, folder: str) -> list[str]:
    """Return the file globs in an instruction file's front matter, under `folder`. Empty means all files."""
    listed = _GLOBS.search(front_matter)
    if not listed or re.search(r"(?m)^(?:alwaysApply: *\W?true|trigger: *always_on)", front_matter):
        return []
    words = re.findall(r"(?:\{[^{}]*\}|[^\s,\"'\[\]{}])+", listed[1])
    globs = [folder + glob for word in words if word != "-" for glob in _without_braces(word)]
    if {"*", "**", "**/*"} & set(globs):
        return []
    return [f"{glob}*" if glob.endswith("/") else glob for glob in globs]


def _without_braces(glob: str) -> list[str]:
    """Expand a glob's `{a,b}` alternatives into separate globs, at most 50."""
    globs = [""]
    for at, part in enumerate(re.split("[{}]", glob.removeprefix("./"))):
        is_in_braces = at % 2 == 1
        alternatives = part.split(",") if is_in_braces else [part]
        globs = [start + end for start in globs for end in alternatives][:50]
    return globs


def _guide(repository: Repository, commit: str, path: str) -> Instructions:
    """Read a contributing guide as instructions. Of a long one, only sections on making changes are kept."""
    text = _text(repository, commit, follow_links(repository, commit, path))
    if len(text) > MAX_GUIDE:
        sections = _HEADING.split(text)
        text = "".join(each for each in sections if _ON_CHANGES.search(each.partition("\n")[0])) or text
    return Instructions(path=path, text=clip(text.strip(), MAX_GUIDE))


def _text(repository: Repository, commit: str, path: str) -> str:
    """Return a file's text at a commit, or "" if it is missing, binary, too large or not a regular file."""
    entry = repository.entries(commit).get(path)
    readable = entry and entry.mode not in (LINK, SUBMODULE) and entry.size <= MAX_FILE_BYTES
    file = repository.read(commit, path) if readable else None
    text = FileText(file.content if file else b"")
    return "" if text.binary else text.shown


def _beside(path: str, name: str) -> str:
    """Resolve `name` relative to the folder that contains `path`."""
    return posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
