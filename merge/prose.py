"""Merges the text of a comment or a docstring."""

import re

from merge.diff import choose, chunks, is_conflict

_WORDS = re.compile(rb"\s+|\S+")


def merge_words(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Three-way merge text word by word. Return None if the sides' edits overlap or touch."""
    merged = b""
    for old, mine, other in chunks(*(_WORDS.findall(text) for text in (base, ours, theirs))):
        if is_conflict(old, mine, other):
            return None
        merged += b"".join(choose(old, mine, other))
    return merged
