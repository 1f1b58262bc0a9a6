"""What the index knows of one blob."""

import re
from collections.abc import Set
from functools import lru_cache
from itertools import compress
from typing import NamedTuple

from agents.code.file_text import FileText
from agents.code.index.symbols import Symbol, extract
from agents.code.index.terms import count_terms
from agents.project.classifier import is_minified
from merge.languages import Language

MAX_PROSE_BYTES = 16_000
_ROW = "\n%s\t%s\t%s\t%d\t%d\t%d\t%s"


class IndexRecord(NamedTuple):
    """The symbols and term counts of one file.

    They are packed in flat strings, so that thousands load at once and only those that match a search are
    unpacked.
    """

    names: str = ""
    """Each defined name in lower case, between line feeds."""
    packed_symbols: str = ""
    """Each symbol after a line feed, with tabs between its fields."""
    terms: str = ""
    """Each term, between spaces."""
    counts: bytes = b""
    """How often each term occurs, up to 255."""
    length: int = 0

    @classmethod
    def of(cls, language: Language | None, content: bytes) -> "IndexRecord":
        """Index a file's content for its symbols and terms. A binary or minified file's record is empty."""
        text = FileText(content)
        if text.binary or is_minified(content):
            return cls()
        source = content if content.isascii() else text.shown.encode()
        symbols = extract(language, source) if language else []
        counts = count_terms(source if language else source[:MAX_PROSE_BYTES])
        return cls(
            names="\n".join(["", *{symbol.name.lower(): None for symbol in symbols}, ""]),
            packed_symbols="".join([_ROW % symbol for symbol in symbols]),
            terms=" ".join(["", *counts, ""]),
            counts=bytes([count if count < 255 else 255 for count in counts.values()]),
            length=counts.total(),
        )

    @property
    def size(self) -> int:
        """The record's approximate size in memory, in bytes."""
        return 400 + len(self.names) + len(self.packed_symbols) + len(self.terms) + len(self.counts)

    def symbols(self) -> list[Symbol]:
        """Unpack and return all symbols that the file defines."""
        return [_unpack(row) for row in self.packed_symbols.split("\n")[1:]]

    def named(self, name: str) -> list[Symbol]:
        """The symbols with this name, in any letter case."""
        return [_unpack(row) for row in _rows_of(name).findall(self.packed_symbols)]

    def frequencies(self, wanted: Set[str]) -> dict[str, int]:
        """Return how often each of the wanted terms occurs in the file, omitting those that do not."""
        terms = self.terms.split()
        return dict(compress(zip(terms, self.counts, strict=True), map(wanted.__contains__, terms)))


@lru_cache(maxsize=256)
def _rows_of(name: str) -> re.Pattern[str]:
    """Compile a pattern that finds the packed symbol rows with this name, in any letter case."""
    return re.compile(rf"\n((?i:{re.escape(name)})\t.*)")


def _unpack(row: str) -> Symbol:
    """Parse one tab-separated row of `packed_symbols` into a Symbol."""
    name, kind, parent, start, end, line, signature = row.split("\t")
    return Symbol(name, kind, parent, int(start), int(end), int(line), signature)
