"""Chooses the lines of a failed step that are worth reading, within a budget."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from agents.reports.log_match import LogMatch, MatchWeight
from agents.reports.log_steps import LogStep
from agents.reports.stack_frames import is_foreign

MAX_EXCERPT = 8_000
MAX_LINE = 400
GAP = "…"

Line = tuple[int, str]  # its offset in the step's output, and its text

_NOISE = re.compile(
    r"""\s*+(?: $ | [-=_~^⎯─*+|\ ]++$ | \#\#\[(?:endgroup|debug) | [✓✔√] | ok\s | PASS\b | \(pass\)
        | ---\ (?:PASS|SKIP)
              | ===\ (?:RUN|CONT|PAUSE) | \?\s.*\[no\ test
              | (?:\[INFO\]\ )?(?:Download(?:ing|ed)|Progress\ \() | go:\ downloading
              | (?:Compiling|Checking)\ \S+\ v\d | Requirement\ already | Collecting\  | Using\ cached
              | \[INFO\][\ -]*+$
              | [\d.]+s\ (?:call|setup|teardown) | \S+\s+\d+\s+\d+\s.{0,20}?\d% | \S+\ +\|\ +[\d.]+\ \|
              | test\ \S+\ \.\.\.\ ok
              | \S+\ (?:PASSED|SKIPPED) | \S+\ [.sx]++\ *+\[\ *\d+%\] | [.sx]++\ *+\[\ *\d+%\]
              | \#\d+\ (?:DONE|CACHED|sha256|extracting)
              | at\ (?:java\.|jdk\.|sun\.|org\.(?:junit|gradle|apache\.maven)) | [A-Za-z0-9+/]{64}$ )""",
    re.VERBOSE,
)
_RULE = re.compile(r"_{4,}")
_DIGITS = re.compile(r"\d+")


class _ExcerptLines:
    def __init__(self, room: int) -> None:
        self.room = room
        self.lines: dict[int, str] = {}
        self._texts: set[str] = set()

    def take(self, groups: Iterable[list[Line]], share: float, repeats: bool = False) -> None:
        """Take whole groups, in order, until `share` of the room that is left is used."""
        floor = self.room * (1 - share)
        for group in groups:
            new = [
                (at, text)
                for at, text in group
                if at not in self.lines and (repeats or text not in self._texts)
            ]
            cost = sum(min(len(text), MAX_LINE) + 1 for _, text in new) + (len(GAP) + 1) * bool(new)
            if self.room - cost < floor:
                return
            self.room -= cost
            self.lines.update(new)
            self._texts.update(text for _, text in new)


def build_excerpt(step: LogStep, log_matches: list[LogMatch], redact: Callable[[str], str], room: int) -> str:
    head = [f"Job: {step.job}"] if step.job else []
    if command := step.script or step.title:
        head.append(f"Run {redact(command)[: room // 10]}")
    head = [redact(line)[: room // 8] for line in head]
    foot = [redact(step.exit)[:MAX_LINE]] if step.exit else []
    chosen = _ExcerptLines(room - sum(len(line) + 1 for line in head + foot))

    failures = _varied([s for s in log_matches if s.weight <= MatchWeight.DIAGNOSTIC])
    crashes = [s for s in log_matches if s.weight == MatchWeight.CRASH]
    verdicts = [s for s in log_matches if s.weight == MatchWeight.VERDICT]
    errors = _ends_first(_distinct([s for s in log_matches if s.weight == MatchWeight.ERROR], _shape))
    traces = _distinct([s for s in failures if "\n" in s.block] or crashes[::-1], _shape)
    tail = [[line] for line in islice(_tail(step), 30 if failures else 150)]

    chosen.take(tail[:8], 0.15)
    chosen.take(map(_lead, reversed(verdicts)), 0.08)
    chosen.take((_detail(s, room // 6) for s in traces[:3]), 0.4, repeats=True)
    chosen.take(_briefs(failures), 0.75)
    chosen.take(map(_lead, errors), 0.35)
    chosen.take((_detail(s, room // 8) for s in traces[3:20]), 0.5, repeats=True)
    chosen.take(tail[:30], 0.4)
    chosen.take(_briefs(failures), 0.8)
    chosen.take((_detail(s, room // 10) for s in [*crashes[::-1][:3], *errors[:12]]), 0.7)
    chosen.take(tail, 1)
    return "\n".join([*head, *_render(chosen.lines, redact), *foot])[:room]


def _render(lines: dict[int, str], redact: Callable[[str], str]) -> Iterator[str]:
    joined, end = [], None
    for at, text in sorted(lines.items()):
        if end is not None and at - end > 100:
            joined.append(GAP)
        joined.append(text[:10_000].rstrip())
        end = at + len(text)
    for line in redact("\n".join(joined)).split("\n"):  # before clipping: half a secret is not found
        half = MAX_LINE // 2
        yield line if len(line) <= MAX_LINE else f"{line[: half + 79]}{GAP}{line[80 - half :]}"


def _lines(log_match: LogMatch) -> Iterator[Line]:
    at = log_match.offset
    for text in log_match.block.split("\n"):
        if at == log_match.start or not _is_noise(text):
            yield at, text
        at += len(text) + 1


def _is_noise(text: str) -> bool:
    return bool(_NOISE.match(text)) or (
        text.lstrip().startswith(("at ", "❯ ")) and is_foreign(text.split("(")[-1])
    )


def _line_at(log_match: LogMatch, index: int) -> Line:
    start = log_match.block.rfind("\n", 0, index) + 1
    return log_match.offset + start, log_match.block[start:].partition("\n")[0]


def _lead(log_match: LogMatch) -> list[Line]:
    return [_line_at(log_match, log_match.lead)]


def _essentials(log_match: LogMatch) -> list[Line]:
    """The lines that name the failure, its message and its place."""
    name = (log_match.path or "").replace("\\", "/").rpartition("/")[2]
    marks = (log_match.message, f"{name}:{log_match.line}", f'{name}", line {log_match.line}')
    found = [log_match.lead, 0, *(log_match.block.find(mark) for mark in marks if mark)]
    return sorted({_line_at(log_match, index) for index in found if index >= 0})


def _briefs(failures: list[LogMatch]) -> Iterator[list[Line]]:
    """Yield each failure's name, with its message unless that repeats, and then their locations."""
    said: set[str | None] = set()
    named: set[str | None] = set()
    for failure in sorted(failures, key=lambda s: (s.test or "") not in s.block):
        if failure.test in named:
            continue
        lines = _essentials(failure)
        if failure.test:
            named.add(failure.test)
            if failure.message in said:
                at, text = _line_at(failure, failure.lead)
                lines = [(at, _RULE.sub("___", text.removesuffix(f" - {failure.message}")))]
        said.add(failure.message)
        yield lines
    yield from map(_essentials, failures)


def _detail(log_match: LogMatch, room: int) -> list[Line]:
    """A block, or if it is too long, its lines that are nearest to the essential ones."""
    essentials = _essentials(log_match)

    def distance(line: Line) -> float:
        nearest = min(line[0] - at if line[0] >= at else 2 * (at - line[0]) for at, _ in essentials)
        return nearest / 8 if line[1].startswith(("E ", ">", "  File ")) else nearest

    kept = []
    for line in sorted(_lines(log_match), key=distance):
        room -= min(len(line[1]), MAX_LINE) + 1
        if room < 0:
            break
        kept.append(line)
    return kept


def _tail(step: LogStep) -> Iterator[Line]:
    """The last lines that are not noise, last first."""
    end = len(step.text)
    for _ in range(1_500):
        start = step.text.rfind("\n", 0, end) + 1
        if not _is_noise(text := step.text[start:end]):
            yield step.offset + start, text
        if (end := start - 1) <= 0:
            return


def _shape(log_match: LogMatch) -> str:
    return _DIGITS.sub("", log_match.message or "")[:200]


def _distinct(log_matches: list[LogMatch], key: Callable[[LogMatch], str]) -> list[LogMatch]:
    first: dict[str, LogMatch] = {}
    for log_match in log_matches:
        first.setdefault(key(log_match), log_match)
    return list(first.values())


def _ends_first(log_matches: list[LogMatch]) -> list[LogMatch]:
    """Order errors from both ends: the last is nearest to the exit, and the first often causes it."""
    count = len(log_matches)
    return [log_matches[i] for i in sorted(range(count), key=lambda i: min(2 * i + 1, count - 1 - i))]


def _varied(failures: list[LogMatch]) -> list[LogMatch]:
    """Keep the first few failures in order, then alternate between files so that all are shown."""
    turns: Counter[tuple[str | None, bool]] = Counter()

    def turn(numbered: tuple[int, LogMatch]) -> int:
        file = (numbered[1].path, "\n" in numbered[1].block)
        turns[file] += 1
        return 0 if numbered[0] < 5 else turns[file]

    return [failure for _, failure in sorted(enumerate(failures), key=turn)]
