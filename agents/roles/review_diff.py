"""Chooses which of a pull request's files the reviewer reads."""

from typing import NamedTuple

from agents.errors import InputError
from agents.journal.task import UnreadReason
from agents.project.classifier import FileTag
from agents.workspace.diffs import read_diff
from agents.workspace.file_tags import classify
from agents.workspace.repository import Repository
from merge.languages import language_for

MAX_FILES, MAX_CHARACTERS = 100, 150_000


class ReviewDiff(NamedTuple):
    """The diff that the reviewer reads, and the files left out of it, each with the reason."""

    text: str
    unread: dict[str, UnreadReason]


def review_diff(repository: Repository, base: str, start: str, head: str) -> ReviewDiff:
    """Return the diff from `start` to `head` for the reviewer, and the files left out, with reasons.

    Lock files, binaries, and files that `base` too marks as generated or vendored are left out. If the diff
    is too large, so are newly marked and non-code files, largest first. Raises InputError if it still is.
    """
    files = read_diff(repository.diff(start, head, "--unified=8").decode(errors="replace"))
    before, after = classify(repository, base, files), classify(repository, head, files)
    at_head = repository.entries(head)
    unread: dict[str, UnreadReason] = {}
    if_too_large: dict[str, UnreadReason] = {}
    for path in files:
        tags = after[path] if path in at_head else before[path]
        if reason := _reason_to_skip(tags, before[path]):
            unread[path] = reason
        elif tags & {FileTag.GENERATED, FileTag.VENDORED}:
            if_too_large[path] = "newly marked"
        elif not language_for(path):
            if_too_large[path] = "too large"

    texts = {path: file.text for path, file in files.items() if path not in unread}
    size = sum(map(len, texts.values()))
    for path in sorted(if_too_large, key=lambda path: len(texts[path]), reverse=True):
        if _fits(len(texts), size):
            break
        size -= len(texts.pop(path))
        unread[path] = if_too_large[path]
    if not _fits(len(texts), size):
        raise InputError(
            f"This pull request is too large to review: its code has a diff of {size:,} characters in "
            f"{len(texts):,} files, and the limits are {MAX_CHARACTERS:,} and {MAX_FILES}. Split it, mark "
            "what nobody wrote for it as `linguist-generated` or `linguist-vendored` in `.gitattributes`, "
            "or ask for `verify`, which has no limit."
        )
    return ReviewDiff("".join(texts.values()), unread)


def _reason_to_skip(tags: set[FileTag], on_base: set[FileTag]) -> UnreadReason | None:
    """Return why a file with these tags need not be reviewed, or None if it must be read.

    It counts as generated or vendored only if the base marks it so too.
    """
    if FileTag.LOCK in tags:
        return "lock file"
    if FileTag.BINARY in tags:
        return "binary"
    if FileTag.GENERATED in tags & on_base:
        return "generated"
    return "vendored" if FileTag.VENDORED in tags & on_base else None


def _fits(files: int, characters: int) -> bool:
    """Whether a diff of this many files and characters is within the limits for a review."""
    return files <= MAX_FILES and characters <= MAX_CHARACTERS
