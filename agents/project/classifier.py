"""Gives each path its tags, from `.gitattributes` and the file's own content. No folder's name counts."""

import re
from collections.abc import Mapping
from enum import StrEnum

from agents.project.manifests import is_lock_file


class FileTag(StrEnum):
    """A kind of file that is not ordinary source code."""

    GENERATED = "generated"
    VENDORED = "vendored"
    LOCK = "lock file"
    BINARY = "binary"
    PROSE = "prose"


SNIFFED_BYTES = 8000
"""How far git looks for a NUL byte to call a file binary. A header is looked for as far."""
HEADER_LINES = 40

ATTRIBUTES = {"linguist-generated": FileTag.GENERATED, "linguist-vendored": FileTag.VENDORED}
_PROSE = re.compile(r"\.(?:md|markdown|rst|adoc)$|(?:^|/)(?:readme|changelog|changes|news)(?:\.txt)?$", re.I)
_COMMENT = re.compile(r"""\s*(?://|/\*|\*|#|--|;|%|<!--|<\?|\(\*|\{-|\"\"\"|''')""")
_SAYS_GENERATED = re.compile(
    r"""^\W*@generated\b | <auto-?generated
      | ^\W*(?:code\ |auto-?|automatically\ )?generated\b (?s:.{0,200}?) \bdo\ not\ (?:edit|modify)
      | \bdo\ not\ (?:edit|modify)\b (?s:.{0,80}?) generated\b
      | \bthis\ (?:file|code)\ (?:is|was|has\ been)\ (?:auto-?|automatically\ |machine[-\ ])?@?generated\b""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)


def is_minified(source: bytes) -> bool:
    """True if the content is over 2,000 bytes, and its lines average over 300."""
    return len(source) > 2000 and len(source) > 300 * (source.count(b"\n") + 1)


def tags_of(path: str, content: bytes, attributes: Mapping[str, str]) -> set[FileTag]:
    """Tag a file as a lock file, prose, binary, generated or vendored, by its path and content.

    Minified code counts as generated. `attributes` are the file's `linguist-generated` and
    `linguist-vendored` values from `.gitattributes`, which set or clear those two tags whatever the content.
    """
    tags = set()
    if is_lock_file(path):
        tags.add(FileTag.LOCK)
    if _PROSE.search(path):
        tags.add(FileTag.PROSE)
    if b"\0" in content[:SNIFFED_BYTES]:
        tags.add(FileTag.BINARY)
    elif (FileTag.PROSE not in tags and is_minified(content)) or _SAYS_GENERATED.search(_header(content)):
        tags.add(FileTag.GENERATED)
    for name, value in attributes.items():  # An attribute has the last word, either way.
        if value in ("unset", "false"):
            tags.discard(ATTRIBUTES[name])
        else:
            tags.add(ATTRIBUTES[name])
    return tags


def _header(content: bytes) -> str:
    """The comment lines near the top of a file."""
    lines = content[:SNIFFED_BYTES].decode("utf-8-sig", errors="replace").splitlines()[:HEADER_LINES]
    return "\n".join(line for line in lines if _COMMENT.match(line))
