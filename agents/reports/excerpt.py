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
    """The log lines chosen so far for an excerpt, by offset, and how many characters are left."""

    def __init__(self, room: int) -> None:
        self.room = room
        self.lines: dict[int, str] = {}
        self._texts: set[str] = set()

    def take(self, groups: Iterable[list[Line]], share: float, repeats: bool = False) -> None:
        """Add groups of lines in order, stopping at the first that would exceed `share` of the room left.

        A line that is already chosen is skipped. So is one with the same text, unless `repeats` is set.
        """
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
    """Return a redacted excerpt of a failed step's log, of at most `room` characters.

    It has the job, the command, the most useful lines of the failures and of the log's end, and the exit
    code.
    """
    head = [f"Job: {step.job}"] if step.job else []
    if command := step.script or step.title:
        head.append(f"Run {redact(command)[: room // 10]}")
    head = [redact(line)[: room // 8] for line in head]
    foot = [redact(step.exit)[:MAX_LINE]] if step.exit else []
    chosen = _ExcerptLines(room - sum(len(line) + 1 for line in head + foot))

    failures = _interleave_files([s for s in log_matches if s.weight <= MatchWeight.DIAGNOSTIC])
    crashes = [s for s in log_matches if s.weight == MatchWeight.CRASH]
    verdicts = [s for s in log_matches if s.weight == MatchWeight.VERDICT]
    errors = _ends_first(_distinct([s for s in log_matches if s.weight == MatchWeight.ERROR], _message_shape))
    traces = _distinct([s for s in failures if "\n" in s.block] or crashes[::-1], _message_shape)
    tail = [[line] for line in islice(_tail(step), 30 if failures else 150)]

    chosen.take(tail[:8], 0.15)
    chosen.take(map(_matched_line, reversed(verdicts)), 0.08)
    chosen.take((_detail(s, room // 6) for s in traces[:3]), 0.4, repeats=True)
    chosen.take(_summary_lines(failures), 0.75)
    chosen.take(map(_matched_line, errors), 0.35)
    chosen.take((_detail(s, room // 8) for s in traces[3:20]), 0.5, repeats=True)
    chosen.take(tail[:30], 0.4)
    chosen.take(_summary_lines(failures), 0.8)
    chosen.take((_detail(s, room // 10) for s in [*crashes[::-1][:3], *errors[:12]]), 0.7)
    chosen.take(tail, 1)
    return "\n".join([*head, *_render(chosen.lines, redact), *foot])[:room]


def _render(lines: dict[int, str], redact: Callable[[str], str]) -> Iterator[str]:
    """Yield the chosen log lines in order, redacted and shortened, with an ellipsis at each large gap."""
    joined, end = [], None
    for at, text in sorted(lines.items()):
        if end is not None and at - end > 100:
            joined.append(GAP)
        joined.append(text[:10_000].rstrip())
        end = at + len(text)
    for line in redact("\n".join(joined)).split("\n"):  # redact first: a clipped secret is missed
        half = MAX_LINE // 2
        yield line if len(line) <= MAX_LINE else f"{line[: half + 79]}{GAP}{line[80 - half :]}"


def _block_lines(log_match: LogMatch) -> Iterator[Line]:
    """Yield each line of a match's block with its offset, without noise. The matched line always stays."""
    at = log_match.offset
    for text in log_match.block.split("\n"):
        if at == log_match.start or not _is_noise(text):
            yield at, text
        at += len(text) + 1


def _is_noise(text: str) -> bool:
    """Whether a log line is useless in an excerpt, such as progress, a pass or a dependency's frame."""
    return bool(_NOISE.match(text)) or (
        text.lstrip().startswith(("at ", "❯ ")) and is_foreign(text.split("(")[-1])
    )


def _line_at(log_match: LogMatch, index: int) -> Line:
    """Return the line of a match's block that contains the character `index`, with its offset."""
    start = log_match.block.rfind("\n", 0, index) + 1
    return log_match.offset + start, log_match.block[start:].partition("\n")[0]


def _matched_line(log_match: LogMatch) -> list[Line]:
    """Return the one log line that the parser recognised, as a list."""
    return [_line_at(log_match, log_match.lead)]


def _key_lines(log_match: LogMatch) -> list[Line]:
    """Return the lines of a match's block that give the failure's name, message and location."""
    name = (log_match.path or "").replace("\\", "/").rpartition("/")[2]
    marks = (log_match.message, f"{name}:{log_match.line}", f'{name}", line {log_match.line}')
    found = [log_match.lead, 0, *(log_match.block.find(mark) for mark in marks if mark)]
    return sorted({_line_at(log_match, index) for index in found if index >= 0})


def _summary_lines(failures: list[LogMatch]) -> Iterator[list[Line]]:
    """Yield the key lines of each failure: first once for each test, and then for every match.

    In the first pass, a test whose message was already shown gets only the line with its name.
    """
    said: set[str | None] = set()
    named: set[str | None] = set()
    for failure in sorted(failures, key=lambda s: (s.test or "") not in s.block):
        if failure.test in named:
            continue
        lines = _key_lines(failure)
        if failure.test:
            named.add(failure.test)
            if failure.message in said:
                at, text = _line_at(failure, failure.lead)
                lines = [(at, _RULE.sub("___", text.removesuffix(f" - {failure.message}")))]
        said.add(failure.message)
        yield lines
    yield from map(_key_lines, failures)


def _detail(log_match: LogMatch, room: int) -> list[Line]:
    """Return the lines of a match's block that fit in `room` characters, nearest to its key lines first."""
    essentials = _key_lines(log_match)

    def distance(line: Line) -> float:
        """How far a line is from the nearest key line. Later lines and Python's errors count as nearer."""
        nearest = min(line[0] - at if line[0] >= at else 2 * (at - line[0]) for at, _ in essentials)
        return nearest / 8 if line[1].startswith(("E ", ">", "  File ")) else nearest

    kept = []
    for line in sorted(_block_lines(log_match), key=distance):
        room -= min(len(line[1]), MAX_LINE) + 1
        if room < 0:
            break
        kept.append(line)
    return kept


def _tail(step: LogStep) -> Iterator[Line]:
    """Yield the last lines of a step's output that are not noise, last first, with their offsets."""
    end = len(step.text)
    for _ in range(1_500):
        start = step.text.rfind("\n", 0, end) + 1
        text = step.text[start:end]
        if not _is_noise(text):
            yield step.offset + start, text
        end = start - 1
        if end <= 0:
            return


def _message_shape(log_match: LogMatch) -> str:
    """Return a match's message without digits, as a key for grouping similar errors."""
    return _DIGITS.sub("", log_match.message or "")[:200]


def _distinct(log_matches: list[LogMatch], key: Callable[[LogMatch], str]) -> list[LogMatch]:
    """Keep the first match for each value of `key`, in order."""
    first: dict[str, LogMatch] = {}
    for log_match in log_matches:
        first.setdefault(key(log_match), log_match)
    return list(first.values())


def _ends_first(log_matches: list[LogMatch]) -> list[LogMatch]:
    """Reorder matches from both ends inwards, starting with the last and taking two for each early one.

    The last error is nearest to the exit, and the first often causes it.
    """
    count = len(log_matches)

    def distance_from_an_end(index: int) -> int:
        """How far an index is from the nearer end, counting double from the start."""
        return min(2 * index + 1, count - 1 - index)

    return [log_matches[index] for index in sorted(range(count), key=distance_from_an_end)]


def _interleave_files(failures: list[LogMatch]) -> list[LogMatch]:
    """Reorder failures so that the first five stay, and the rest take turns by file."""
    turns: Counter[tuple[str | None, bool]] = Counter()
    ranked = []
    for position, failure in enumerate(failures):
        file = (failure.path, "\n" in failure.block)
        turns[file] += 1
        ranked.append((0 if position < 5 else turns[file], failure))
    return [failure for _, failure in sorted(ranked, key=lambda pair: pair[0])]
