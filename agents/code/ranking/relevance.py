"""How well the words of a task match each file, each path and each function, by BM25."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from agents.code.index.records import IndexRecord
from agents.code.index.symbols import Symbol
from agents.code.index.terms import count_terms, terms_of

SATURATION = 1.2
LENGTH_PENALTY = 0.75
TITLE_WEIGHT = 4.0
MAX_TERMS = 300
USUAL_FUNCTION_TERMS = 150
MAX_FUNCTIONS = 1500

# Rarity alone does not discount these in a small repository, or in one with few comments.
_FILLER_WORDS = """
    a about after also am an and are as at be because been but by can could did do does for from had has have
    how if in into is it its me my no not of on or our should so some such than that the their them then there
    these they this those to us was we were what when where which while who why will with would you your
"""
_FILLER = frozenset(terms_of(_FILLER_WORDS))

Weights = Mapping[str, float]


class RelevanceMatch(NamedTuple):
    """The definition in a file that best matches the task, and its score."""

    score: float
    symbol: Symbol | None


class Relevance:
    """Scores files, paths, names and code by how well they match a task's words."""

    def __init__(self, records: Mapping[str, IndexRecord], title: str, texts: Mapping[str, float]) -> None:
        """Weigh the task's terms by frequency and rarity. `texts` maps each part of it to a weight."""
        asked: dict[str, float] = dict.fromkeys(terms_of(title), TITLE_WEIGHT)
        in_title = asked.keys() - _FILLER
        for text, weight in texts.items():
            for term, count in Counter(terms_of(text)).items():
                asked[term] = asked.get(term, 0) + weight * (1 + math.log(count))
        asked = {term: weight for term, weight in asked.items() if term not in _FILLER}

        self._records = {path: record for path, record in records.items() if record.length}
        self._found = {path: record.frequencies(asked.keys()) for path, record in self._records.items()}
        self._usual = sum(record.length for record in self._records.values()) / max(len(self._records), 1)
        files = Counter(term for found in self._found.values() for term in found)
        self.rarity = {
            term: math.log(1 + (len(self._records) - files[term] + 0.5) / (files[term] + 0.5))
            for term in asked
        }
        self._asked = asked
        weights = {term: asked[term] * self.rarity[term] for term in files}
        self.weights = {term: weights[term] for term in sorted(weights, key=weights.__getitem__)[-MAX_TERMS:]}
        self.title = {term: self.rarity[term] for term in in_title}

    def of_files(self, weights: Weights) -> dict[str, float]:
        """Return the BM25 score under these term weights of each file that has any of the task's terms."""
        return {
            path: _bm25(weights, found, self._records[path].length / self._usual)
            for path, found in self._found.items()
            if found
        }

    def of_path(self, path: str) -> float:
        """Score how well a path's words match the task. The file's name counts more than its folders.

        The name of `forms/__init__.py` is taken to be `forms`.
        """
        own, folders = _path_terms(path)
        if self._asked.keys().isdisjoint(own + folders):
            return 0
        score = sum(map(self._weight, own)) / math.sqrt(max(len(own), 1))
        return score + sum(map(self._weight, folders)) / 2

    def of_names(self, symbols: list[Symbol]) -> float:
        """Return the best score among these symbols for how well a qualified name matches the task."""
        names = {symbol.qualified for symbol in symbols}
        return max(
            (sum(self.weights.get(term, 0) for term in set(terms_of(name))) for name in names), default=0
        )

    def of_name(self, symbol: Symbol) -> float:
        """Score how well a symbol's name matches the task, discounting names that have many words."""
        terms = set(terms_of(symbol.name))
        return sum(self.weights.get(term, 0) for term in terms) / math.sqrt(len(terms) or 1)

    def of_code(self, text: str) -> float:
        """Return the BM25 score of a piece of code against the task's terms."""
        counts = count_terms(text.encode())
        return _bm25(self.weights, counts, counts.total() / USUAL_FUNCTION_TERMS)

    def best_function(self, lines: list[bytes], symbols: list[Symbol]) -> RelevanceMatch:
        """Return the function or short top-level definition in a file with the best BM25 score."""
        best = RelevanceMatch(0, None)
        functions = [symbol for symbol in symbols if symbol.kind in ("function", "method")][:MAX_FUNCTIONS]
        others = [
            s
            for s in symbols
            if not s.parent and s.kind not in ("function", "method") and s.end - s.start < 60
        ]
        for symbol in functions + others[:MAX_FUNCTIONS]:
            counts = count_terms(
                b" ".join([symbol.qualified.encode(), *lines[symbol.start - 1 : symbol.end][:400]])
            )
            score = _bm25(self.weights, counts, counts.total() / USUAL_FUNCTION_TERMS)
            if score > best.score:
                best = RelevanceMatch(score, symbol)
        return best

    def shared_terms(self, path: str) -> list[str]:
        """The task's terms that this file has, the weightiest first."""
        found = self._found.get(path, {})
        shared = [term for term in found if term in self.weights]
        return sorted(shared, key=lambda term: -self.weights[term] * found[term] / (found[term] + SATURATION))

    def _weight(self, term: str) -> float:
        """Return a term's weight in the task times its rarity, or 0 if the task lacks it."""
        return self._asked.get(term, 0) * self.rarity.get(term, 0)


@lru_cache(maxsize=1 << 16)
def _path_terms(path: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the search terms of a file's name without its extension, and the other terms of its folders.

    For `__init__`, `index` and `mod` files, the folder counts as the name.
    """
    *folders, name = re.sub(r"(?:/(?:__init__|index|mod))?\.\w+$", "", path).split("/")
    own = set(terms_of(name))
    return tuple(own), tuple(set(terms_of(" ".join(folders))) - own)


def _bm25(weights: Weights, counts: Mapping[str, int], relative_length: float) -> float:
    """Return the BM25 score of a document from its term counts and its length relative to the average."""
    damping = SATURATION * (1 - LENGTH_PENALTY + LENGTH_PENALTY * relative_length)
    return sum(weights[t] * count / (count + damping) for t, count in counts.items() if t in weights)
