"""Splits text into search terms for ranking. `parseHTTPHeaders` gives pars, http, header, and itself."""

import re
from collections import Counter
from functools import lru_cache
from itertools import chain

MAX_WORD = 120
MAX_KNOWN_WORDS = 150_000

_SEPARATORS = bytes(byte if byte > 127 or chr(byte).isalnum() or byte == 95 else 32 for byte in range(256))
_PART = re.compile(r"[A-Z]+s?(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d{3,}")
_UNSPACED = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_RUN = re.compile(rf"([{_UNSPACED}]+)|([^\W{_UNSPACED}]+)")
_SUFFIX = re.compile(r"(?<=[a-z]{3})(?:ations?|ating|ate[ds]?|ings?|ions?|ie[ds]|e[ds]?|(?<![su])s|y)$")


def words_of(source: bytes) -> list[bytes]:
    """Split source into words: runs of letters, digits, underscores and non-ASCII bytes."""
    return source.translate(_SEPARATORS).split()


def count_terms(source: bytes) -> Counter[str]:
    """Count how often each stemmed search term occurs in the source."""
    return Counter(chain.from_iterable(map(_KNOWN.__getitem__, words_of(source))))


def terms_of(text: str) -> list[str]:
    """Return the text's search terms in order: the stemmed parts of each word, and compounds whole."""
    words = words_of(text.encode(errors="ignore"))
    return list(chain.from_iterable(map(_KNOWN.__getitem__, words)))


class _TermCache(dict[bytes, tuple[str, ...]]):
    """Maps a word to its search terms. It is used for every word, which is too often for lru_cache."""

    def __missing__(self, word: bytes) -> tuple[str, ...]:
        """Compute a word's terms, and cache them unless it is very long. A full cache is cleared first."""
        if len(word) > MAX_WORD:
            return _terms(word)
        if len(self) > MAX_KNOWN_WORDS:
            self.clear()
        terms = self[word] = _terms(word)
        return terms


_KNOWN = _TermCache()


def _terms(word: bytes) -> tuple[str, ...]:
    """Split one word, in any script, into lower-case search terms. An overlong ASCII word gives none.

    ASCII identifiers are split into stemmed parts. Scripts without spaces give each pair of characters.
    """
    if word.isascii():
        return _split(word.decode()) if len(word) <= MAX_WORD else ()
    terms: list[str] = []
    for unspaced, spaced in _RUN.findall(word.decode(errors="ignore")):
        if unspaced:  # These scripts do not mark where a word ends, so each pair of characters is a term.
            terms += [unspaced[at : at + 2] for at in range(max(len(unspaced) - 1, 1))]
        else:
            terms += _terms(spaced.encode()) if spaced.isascii() else spaced.lower().split("_")
    return tuple(filter(None, terms))


def _split(word: str) -> tuple[str, ...]:
    """Split an ASCII identifier into stemmed parts, followed by the whole if it has several parts."""
    parts = _PART.findall(word)
    if len(parts) < 2:
        return tuple(filter(None, map(_stem, parts)))
    whole = "".join(parts[:-1]).lower() + (_stem(parts[-1]) or parts[-1].lower())
    return (*filter(None, map(_stem, parts)), whole)


@lru_cache(maxsize=1 << 16)
def _stem(part: str) -> str:
    """Lower-case a word and strip a common English suffix. A single character gives ""."""
    return _SUFFIX.sub("", part.lower()) if len(part) > 1 else ""
