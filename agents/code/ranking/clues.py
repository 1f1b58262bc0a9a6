"""Measures the signals that tie a task to each file. `hints` weighs them into a score."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from agents.code.excerpts import clip_line
from agents.code.index.snapshot import IndexedTree
from agents.code.index.symbols import Symbol
from agents.code.index.terms import terms_of, words_of
from agents.code.path_resolver import PathResolver
from agents.code.places import Place
from agents.code.ranking import mentions
from agents.code.ranking.mentions import NameMention, PathMention
from agents.code.ranking.relevance import Relevance, RelevanceMatch
from agents.code.search.definitions import Definition, belongs_to
from agents.project.paths import FileKind, kind_of

MAX_CHARACTERS = 70_000
MAX_NAMES = 300
MAX_DEFINERS = 20
PHRASE_WORDS = 4
_FAILURE = "the failure"


class TaskPart(NamedTuple):
    """One part of a task's text, such as its title or failure output, with its weights for ranking."""

    label: str
    text: str
    weight: float
    """How much the words and names in this part count."""
    path_weight: float
    """How much the paths and stack frames in this part count."""


class RankingReason(NamedTuple):
    """One piece of evidence that ties a task to a file, with its explanation for the reader."""

    signal: str
    strength: float
    text: str
    line: int | None = None
    function: str | None = None
    asked_for: bool = False
    """Does the task name this very definition?"""


@dataclass
class CandidateFile:
    """A file being ranked, with the strength of each signal and the reasons behind them."""

    path: str
    signals: dict[str, float] = field(default_factory=dict)
    reasons: list[RankingReason] = field(default_factory=list)

    def note(self, reason: RankingReason) -> None:
        """Add a reason, and raise its signal to the reason's strength if that is higher."""
        self.reasons.append(reason)
        self.signals[reason.signal] = max(self.signals.get(reason.signal, 0), reason.strength)


class _TextOverlap(NamedTuple):
    """What a file's text has in common with the task."""

    function: RelevanceMatch
    named_like: float
    uses: list[str]
    quotes: set[tuple[bytes, ...]]


class Clues:
    """The ranking signals of every file for one task.

    They come from the index alone. `examined` then reads the likeliest files for more.
    """

    def __init__(
        self,
        snapshot: IndexedTree,
        text: str,
        discussion: str,
        failure: str,
        places: Sequence[Place],
        test: str,
    ) -> None:
        """Measure all files against the task. `test` is a failing test's name on a line, then its source."""
        self.snapshot = snapshot
        title, _, body = _bounded(text).partition("\n")
        self._title = title[:300]
        self._sources = [
            TaskPart("the title", self._title, 0, 1.5),
            TaskPart("the issue", title[300:] + "\n" + body, 1, 1),
            TaskPart("the discussion", _bounded(discussion), 0.5, 0.8),
            TaskPart(_FAILURE, _bounded(failure), 0.4, 1),
            TaskPart("the test", _bounded(test), 1, 0),
        ]
        texts = {source.text: source.weight for source in reversed(self._sources[1:])}
        self.relevance = Relevance(
            snapshot.records, " ".join([self._title, *test[:300].splitlines()[:1]]), texts
        )
        self._resolver = PathResolver(snapshot.files)
        self._resolved: dict[str, str] = {}
        """Each name in the task that has one clear definition, with its file."""
        self.candidates = {path: CandidateFile(path) for path in snapshot.files}
        self._readings: dict[str, _TextOverlap] = {}
        self._survey(places)

    def examined(self, paths: list[str]) -> list[CandidateFile]:
        """Return copies of these files' candidates, with the extra signals that need their contents read."""
        view = copy(self)
        view.candidates = {path: deepcopy(self.candidates[path]) for path in paths}
        view._examine(paths)
        return list(view.candidates.values())

    def _survey(self, places: Sequence[Place]) -> None:
        """Set every file's ranking signals that need only the index, and not the file's contents.

        They are shared words, size, the stack frames, paths, names and calls in the task, and the given
        `places`.
        """
        relevance = self.relevance
        self._scale("words", relevance.of_files(relevance.weights))
        self._scale("title", relevance.of_files(relevance.title))
        self._scale("path", {path: relevance.of_path(path) for path in self.snapshot.records})
        for path, record in self.snapshot.records.items():
            if kind_of(path) == FileKind.SOURCE:
                self.candidates[path].signals["size"] = min(math.log1p(record.length) / 10, 1)
        for source in self._sources:
            self._follow_frames(source)
            self._follow_paths(source)
        self._follow_names()
        self._follow_calls()
        self._follow_places(places)

    def _examine(self, paths: list[str]) -> None:
        """Add the signals and reasons that come from these files' contents: best function, names, quotes."""
        records = self.snapshot.records
        paths = [path for path in paths if path in records and records[path].length]
        self._read([path for path in paths if path not in self._readings])
        readings = {path: self._readings[path] for path in paths}
        for path, reading in readings.items():
            if reading.uses:
                # A reference gives a reason but no weight: the file's words have counted it already.
                self._explain(path, "title", f"uses {', '.join(reading.uses[:3])}")
            if symbol := reading.function.symbol:
                self._explain(path, "function", f"{symbol.qualified} is most like the task", symbol)
        self._scale("function", {path: reading.function.score for path, reading in readings.items()})
        self._scale("named_like", {path: reading.named_like for path, reading in readings.items()})
        self._weigh_quotes({path: reading.quotes for path, reading in readings.items()})
        spellings = self._spellings()
        for path in paths:
            shared = [spellings[term] for term in self.relevance.shared_terms(path) if term in spellings]
            if shared:
                self._explain(path, "words", f"mentions {', '.join(list(dict.fromkeys(shared))[:4])}")

    def _read(self, paths: list[str]) -> None:
        """Read these files, and cache what each one's text has in common with the task."""
        symbols = self.snapshot.symbols(paths)
        asked = {
            phrase
            for source in self._sources
            for phrase in _phrases(words_of(source.text.encode(errors="ignore")))
        }
        for path, content in self.snapshot.contents(paths):
            words = words_of(content)
            self._readings[path] = _TextOverlap(
                function=self.relevance.best_function(content.split(b"\n"), symbols[path]),
                named_like=self.relevance.of_names(symbols[path]),
                uses=self._used_names(path, set(words)),
                quotes=asked.intersection(_phrases(words)),
            )

    def _follow_frames(self, source: TaskPart) -> None:
        """Boost the files in this text's stack frames and compiler errors, most for those near the fault."""
        depth = 0
        for frame in mentions.frames(source.text)[:200]:
            files = self._resolver.file(frame.path)
            signal = "failure" if frame.kind == "error" or source.label == _FAILURE else "frame"
            for path, sure in files.items():
                what = "a compiler error" if frame.kind == "error" else "a stack frame"
                text = f"{what} in {source.label}{_at(frame)}"
                strength = sure * min(source.path_weight, 1) / (1 + depth)
                self.candidates[path].note(RankingReason(signal, strength, text, frame.line, frame.function))
            depth += any(sure > 0.2 and kind_of(path) == FileKind.SOURCE for path, sure in files.items())

    def _follow_paths(self, source: TaskPart) -> None:
        """Boost the files whose paths this text names or links to, by less the more files it names."""
        found = [(each, self._resolver.file(each.path)) for each in mentions.paths(source.text)]
        # A single path is a strong hint, while many are probably just a listing.
        crowd = math.sqrt(len({path for _, files in found for path in list(files)[:1]}) or 1)
        for mention, files in found:
            for path, sure in files.items():
                text = f"{'linked' if mention.kind == 'link' else 'named'} in {source.label}{_at(mention)}"
                strength = sure * source.path_weight / crowd
                self.candidates[path].note(RankingReason("mention", strength, text, mention.line))

    def _follow_names(self) -> None:
        """Boost the files that define, or are the module of, the identifiers that the task mentions.

        Each name that has one clear definition is also recorded in `_resolved`, with its file.
        """
        weights: dict[NameMention, float] = defaultdict(float)
        for source in self._sources:
            for name, count in Counter(mentions.names(source.text)).items():
                weights[name] += (source.weight or 3) * (1 + math.log(count)) * (1 if name.code else 0.2)
        definers = self._definers({part.lower() for name in weights for part in name.parts})
        totals: dict[str, dict[str, float]] = defaultdict(dict)
        for name in sorted(weights, key=weights.__getitem__, reverse=True)[:MAX_NAMES]:
            for path, sure in self._resolver.module(name.parts).items():
                self.candidates[path].note(
                    RankingReason("module", sure, f"the module of {'.'.join(name.parts)}")
                )
            for (path, symbol), sure in self._definitions(name, definers):
                if name.code and sure == 1:
                    self._resolved[symbol.name] = path
                strength = weights[name] * sure * self._rarity(symbol.name)
                if strength > totals[path].get(symbol.name, 0):
                    totals[path][symbol.name] = strength
                    reason = RankingReason(
                        "defines", min(strength / 20, 1), f"defines {symbol.qualified}", symbol.line
                    )
                    self.candidates[path].reasons.append(reason._replace(asked_for=name.code and sure >= 0.5))
        self._scale("defines", {path: math.hypot(*each.values()) for path, each in totals.items()}, floor=5)

    def _follow_calls(self) -> None:
        """Boost the files that define functions which the issue calls, by less the more it calls."""
        called = {name for source in self._sources[:2] for name in mentions.calls(source.text)}
        known = sorted(called & self._resolved.keys())
        for name in known:
            self.candidates[self._resolved[name]].note(
                RankingReason("call", 1 / len(known), f"the issue calls {name}")
            )

    def _definers(self, names: set[str]) -> dict[str, list[str]]:
        """Map each of these lower-case names to the files that define it."""
        definers = defaultdict(list)
        for path, record in self.snapshot.records.items():
            for name in names.intersection(record.names.split("\n")):
                definers[name].append(path)
        return definers

    def _definitions(
        self, name: NameMention, definers: Mapping[str, list[str]]
    ) -> Iterator[tuple[Definition, float]]:
        """Yield the definitions that each part of a mentioned name may mean, each with a confidence.

        Source files are preferred. The confidence is lower for a field or variable, and the more files define
        the name. A name that very many files define is skipped.
        """
        for at, part in enumerate(name.parts[:8]):
            paths = definers.get(part.lower(), [])
            paths = [path for path in paths if kind_of(path) == FileKind.SOURCE] or paths
            if len(paths) > (MAX_DEFINERS * 5 if at else MAX_DEFINERS):
                continue
            found = [Definition(p, each) for p in paths for each in self.snapshot.records[p].named(part)]
            found = [each for each in found if each.symbol.name == part] or ([] if name.code else found)
            if at:
                found = [each for each in found if belongs_to(each, [name.parts[at - 1]])] or found
            files = len({each.path for each in found})
            for each in found:
                yield each, (0.4 if each.symbol.kind in ("field", "variable", "prototype") else 1) / files

    def _used_names(self, path: str, words: set[bytes]) -> list[str]:
        """The task's names that this file uses and another defines, the rarest first."""
        used = [name for name, home in self._resolved.items() if home != path and name.encode() in words]
        return sorted(used, key=self._rarity, reverse=True)

    def _follow_places(self, places: Sequence[Place]) -> None:
        """Boost the files that the task points at directly, such as a commented line or a changed file."""
        for place in places:
            if place.path in self.candidates:
                signal = "line" if place.line else "place"
                self.candidates[place.path].note(RankingReason(signal, 1, place.reason, place.line))

    def _weigh_quotes(self, quoted: Mapping[str, set[tuple[bytes, ...]]]) -> None:
        """Boost the files that share rare phrases with the task, often an error message or pasted code."""
        holders = Counter(phrase for phrases in quoted.values() for phrase in phrases)
        for path, phrases in quoted.items():
            texts = {b" ".join(phrase).decode(errors="ignore"): holders[phrase] for phrase in sorted(phrases)}
            worth = {text: self._rarity(text) / 5 / count**2 for text, count in texts.items()}
            if any(worth.values()):
                strength = min(math.log1p(sum(worth.values())) / 3, 1)
                text = clip_line(max(worth, key=worth.__getitem__), 80)
                self.candidates[path].note(RankingReason("quote", strength, f'has the words "{text}"'))

    def _rarity(self, text: str) -> float:
        """Return the inverse document frequency of the text's rarest term that is in the task, or 0."""
        return max((self.relevance.rarity.get(term, 0) for term in terms_of(text)), default=0)

    def _spellings(self) -> dict[str, str]:
        """Map each stemmed term to the word that the task first used for it, for display."""
        words = (word for source in self._sources for word in re.findall(r"\w{3,60}", source.text))
        return {term: word for word in reversed(dict.fromkeys(words)) for term in terms_of(word)[-1:]}

    def _explain(self, path: str, signal: str, text: str, symbol: Symbol | None = None) -> None:
        """Add a reason to show for a file, without changing its score."""
        self.candidates[path].reasons.append(
            RankingReason(signal, 0.5, text, symbol.line if symbol else None)
        )

    def _scale(self, signal: str, scores: Mapping[str, float], floor: float = 0) -> None:
        """Set a signal on each file with a non-zero score to that score divided by the best source file's.

        The divisor is at least `floor`, and at least half of the best score of any file.
        """
        best = max((score for path, score in scores.items() if kind_of(path) == FileKind.SOURCE), default=0)
        best = max(best, floor, max(scores.values(), default=0) / 2)
        for path, score in scores.items():
            if score:
                self.candidates[path].signals[signal] = score / best


@lru_cache(maxsize=2)
def clues_for(
    snapshot: IndexedTree, text: str, discussion: str, failure: str, places: tuple[Place, ...], test: str
) -> Clues:
    """Return the ranking signals for a task on a tree, cached for hints and the first prompt to share."""
    return Clues(snapshot, text, discussion, failure, places, test)


def _bounded(text: str) -> str:
    """Clean a text for ranking, keeping only both ends of a very long one, since a log fails at its end."""
    if len(text) > MAX_CHARACTERS:
        text = f"{text[: MAX_CHARACTERS // 2]}\n{text[-MAX_CHARACTERS // 2 :]}"
    return mentions.cleaned(text)


def _phrases(words: list[bytes]) -> Iterator[tuple[bytes, ...]]:
    """Return every run of `PHRASE_WORDS` consecutive words."""
    return zip(*(words[at:] for at in range(PHRASE_WORDS)), strict=False)


def _at(mention: PathMention) -> str:
    """Return ", at line N" for a mention that has a line, or else ""."""
    return f", at line {mention.line}" if mention.line else ""
