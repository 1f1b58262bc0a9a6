"""Interprets changelog headings: which release one names, and whether that release has been made."""

import re
from enum import IntEnum

from merge.keyed.entries import KeyedEntry

UNRELEASED = b"unreleased"

_VERSION = re.compile(
    rb"\d+(?:\.(?:\d+|x\b))+(?:[-.]?(?:a|b|rc|alpha|beta|dev|pre|post)[-.]?\d*\b|[a-z]\b)?", re.I
)
_MONTH = rb"\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rb"\b\d{4}[-/]\d\d?[-/]\d\d?\b|\b\d\d?[-/.]\d\d?[-/.]\d{4}\b|"
    + rb"%b,? (?:\d\d?\w*,? )?\d{4}\b" % _MONTH,
    re.IGNORECASE,
)
_PENDING = re.compile(
    rb"un-?released|not (?:yet )?released|(?:yet|date) to be|\bto be (?:released|decided|announced)"
    rb"|(?:in|under) (?:development|progress)|development version|upcoming|\btb[ad]\b|\?\?|-xx\b|snapshot\b"
    rb"|\d[-.]dev|[(\[] ?(?:next|dev|wip|pending|future)\b",
    re.IGNORECASE,
)
_PENDING_TITLE = re.compile(
    rb"\W*(?:(?:version|release) )?(?:v?next|master|main|head|trunk|dev|develop(?:ment)?|pending|upcoming"
    rb"|(?:not yet |un-?)released|in development)(?: (?:release|version|changes|branch))?"
    rb"\W*(?:[(\[/-].*)?",
    re.IGNORECASE,
)
_BEFORE_VERSION = re.compile(rb"\W*(?:[\w@/.'-]+[ :]+){0,3}\W*v?", re.IGNORECASE)
_LEADING_VERSION = re.compile(
    rb"\W*(?:(?:version|release|changes (?:in|from|since|for|with)(?: \w+)?):? )?\W*v?", re.IGNORECASE
)
_STATUS = re.compile(
    rb"\W*(?:(?:\w+ )?(?:un-?)?released?\b|not (?:yet )?released|yet to be|to be released|in development"
    rb"|tb[ad]\b|date:)",
    re.IGNORECASE,
)


class ReleaseState(IntEnum):
    """How far along a release is, according to its heading."""

    UNRELEASED = 0
    UNDATED = 1
    RELEASED = 2


def release_key(title: bytes, strict: bool) -> bytes | None:
    """Return the version or date in a changelog heading, `UNRELEASED`, or None if it names no release.

    Up to three words may precede the version. With `strict`, only words such as "Version" may.
    """
    if _PENDING_TITLE.fullmatch(title):
        return UNRELEASED
    before = _LEADING_VERSION if strict else _BEFORE_VERSION
    if (version := _VERSION.search(title)) and before.fullmatch(title, 0, version.start()):
        onwards = re.match(rb"(?i) to v?(?=\d)", title[version.end() :])  # "Changes from 3.1 to 3.2"
        if onwards and (target := _VERSION.match(title, version.end() + onwards.end())):
            return target[0].lower()
        return version[0].lower()
    if (date := _DATE.search(title)) and before.fullmatch(title, 0, date.start()):
        return b" ".join(title[date.start() :].split())
    return None


def is_status(line: bytes) -> bool:
    """True if a line gives a release's date or status, such as "Released 2020-01-01" or "Unreleased"."""
    return bool(_STATUS.match(line) or _DATE.fullmatch(line.strip(b"*_() ")))


def state(release: KeyedEntry) -> ReleaseState:
    """Classify a release by its heading as unreleased, undated, or released with a date."""
    if release.key == UNRELEASED or _PENDING.search(release.head):
        return ReleaseState.UNRELEASED
    return ReleaseState.RELEASED if _DATE.search(release.head) else ReleaseState.UNDATED


def oldest_first(entry: KeyedEntry) -> tuple[float, ...]:
    """Sort key that orders releases by ascending version, with unreleased changes last."""
    if entry.key == UNRELEASED or entry.kind != "section":
        return (float("inf"),)
    # Letters map to numbers below the final -1, so that a pre-release sorts before its release.
    parts = re.findall(rb"\d{1,20}|[a-z]+", entry.key or b"")
    return (*(int(part) if part.isdigit() else part[0] - 256 for part in parts), -1)


def newest_first(entry: KeyedEntry) -> tuple[float, ...]:
    """Sort key that orders releases by descending version, with unreleased changes first."""
    return tuple(-part for part in oldest_first(entry))


def unreleased_heading(old: KeyedEntry) -> bytes:
    """Return an "Unreleased" heading with the same markup as the heading of `old`."""
    if old.key == UNRELEASED:
        return old.head
    title = b"Unreleased"
    if marks := re.match(rb"[#=]+ +", old.head):
        return marks[0] + title
    lines = old.head.partition(b"\n\n")[0].split(b"\n")[:3]
    rules = [line[:1] * len(title) if len(set(line.strip())) == 1 else b"" for line in lines]
    return b"\n".join(filter(None, [rules[0], title, *rules[1:]]))
