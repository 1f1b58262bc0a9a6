"""Text as the terms that ranking counts. `parseHTTPHeaders` gives pars, http, header, and itself."""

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
    """The runs of letters, digits, underscores and bytes beyond ASCII."""
    return source.translate(_SEPARATORS).split()


def count_terms(source: bytes) -> Counter[str]:
    return Counter(chain.from_iterable(map(_KNOWN.__getitem__, words_of(source))))


def terms_of(text: str) -> list[str]:
    words = words_of(text.encode(errors="ignore"))
    return list(chain.from_iterable(map(_KNOWN.__getitem__, words)))


class _TermCache(dict[bytes, tuple[str, ...]]):
    """Asked once for every word of every file, which is too often for lru_cache's bookkeeping."""

    def __missing__(self, word: bytes) -> tuple[str, ...]:
        if len(word) > MAX_WORD:
            return _terms(word)
        if len(self) > MAX_KNOWN_WORDS:
            self.clear()
        terms = self[word] = _terms(word)
        return terms


_KNOWN = _TermCache()


def _terms(word: bytes) -> tuple[str, ...]:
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
    parts = _PART.findall(word)
    if len(parts) < 2:
        return tuple(filter(None, map(_stem, parts)))
    whole = "".join(parts[:-1]).lower() + (_stem(parts[-1]) or parts[-1].lower())
    return (*filter(None, map(_stem, parts)), whole)


@lru_cache(maxsize=1 << 16)
def _stem(part: str) -> str:
    return _SUFFIX.sub("", part.lower()) if len(part) > 1 else ""
