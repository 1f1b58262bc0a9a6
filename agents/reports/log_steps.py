"""Splits a log into the steps of its jobs, keeping a bounded amount of each."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from agents.reports.log_match import LogMatch, MatchWeight
from agents.reports.log_parsers import PARSERS, error_lines
from agents.reports.retries import RetryReader

PIECE = 1_500_000  # characters that are parsed at once
OVERLAP = 60_000  # parsed again with the next piece, so that no block is cut in two
ENDING = 12_000
MAX_LOG_MATCHES = 500  # of one weight in one step

_BOUNDARY = re.compile(
    r"""\n(?: \#\#\[group\]Run\ (?P<title>.*)
            | (?P<exit>(?:\#\#\[error\]|Error:\ )Process\ completed\ with\ exit\ code.*)
            | Complete\ job\ name:\ (?P<job>.*)
            | (?P<runner>Current\ runner\ version:).*
            | Post\ job\ cleanup\. | Cleaning\ up\ orphan\ processes )""",
    re.VERBOSE,
)
_HEADER = re.compile(r"((?:\n.*+){0,400}?)\n(?:(shell: )|with:\n|env:\n|(?=##\[endgroup\]))")
_ECHOED = re.compile(r"\n\$ (\S.*)")


@dataclass
class LogStep:
    """One step of a CI job: its command, the end of its output and the failures found so far."""

    job: str = ""
    job_number: int = 0
    title: str = ""  # empty for output outside any step, and for a log that is not from GitHub Actions
    script: str | None = None  # None for an action
    exit: str = ""  # the runner's line about a non-zero exit code
    last_error: str = ""  # the last line that the runner marked as an error
    echoed: str | None = None  # the last command that a shell echoed
    text: str = ""  # the end of the output
    offset: int = 0  # of `text` in the output
    retries_end: int = 0  # errors before this offset were those of tests that passed on a retry
    _retries: RetryReader = field(default_factory=RetryReader)
    _seen: dict[MatchWeight, dict[tuple[object, ...], LogMatch]] = field(default_factory=dict)

    def add(self, text: str) -> None:
        """Append output to the step. Once a large piece has built up, parse it and keep only its end.

        A leading GitHub Actions header is taken off, and the last `##[error]` line is saved as `last_error`.
        """
        if self.title and not (self.text or self.offset):
            text = self._take_header(text)
        if (marked := text.rfind("\n##[error]")) >= 0:
            self.last_error = text[marked + 1 : marked + 2_000].partition("\n")[0]
        self.text += text
        if len(self.text) > PIECE:
            keep = self.text.find("\n", len(self.text) - OVERLAP)
            keep = keep if keep >= 0 else len(self.text) - OVERLAP
            self._parse(before=keep)
            self._drop(keep)

    def log_matches(self) -> list[LogMatch]:
        """Finish parsing and return the step's failures in order, without tests that passed on a retry.

        Errors printed during such retries are dropped too. Only the end of the buffered output is kept.
        """
        self._parse(before=len(self.text))
        self._drop(max(0, self.text.find("\n", max(0, len(self.text) - 2 * OVERLAP))))
        retried = self._retries.result()
        found = [each for seen in self._seen.values() for each in seen.values()]
        found = [each for each in found if each.test not in retried.flaky]
        if not any(each.weight == MatchWeight.TEST for each in found):
            self.retries_end = retried.end
        found = [
            each for each in found if each.weight <= MatchWeight.DIAGNOSTIC or each.start >= self.retries_end
        ]
        return sorted(found, key=lambda each: each.start)

    def _drop(self, count: int) -> None:
        """Discard the first `count` characters of the buffered output, and advance its offset."""
        self.text, self.offset = self.text[count:], self.offset + count

    def _take_header(self, text: str) -> str:
        """Return the output without GitHub Actions' step header, saving the header's shell script."""
        end = text.find("\n##[endgroup]", 0, 100_000)
        header = _HEADER.match(text) if end >= 0 else None
        if header and header[2]:
            self.script = header[1].strip() or self.title
        return text[end + len("\n##[endgroup]") :] if end >= 0 else text

    def _parse(self, before: int) -> None:
        """Run all parsers on the buffered output, and record failures and retries up to offset `before`.

        Generic error lines are recorded too, and, in a step with no title, the last command that a shell
        echoed.
        """
        if not self.title and (echoed := _ECHOED.findall(self.text)):
            self.echoed = echoed[-1]
        for parser in PARSERS:
            self._keep(parser(self.text), before)
        if MatchWeight.TEST in self._seen:
            self._retries.read(self.text, self.offset, before)
        else:
            self._retries.read_passing_runs(self.text, self.offset)
        # Once a test or compiler failure is found, other error lines matter only near the end.
        recognised = MatchWeight.TEST in self._seen or MatchWeight.DIAGNOSTIC in self._seen
        self._keep(error_lines(self.text, max(0, len(self.text) - ENDING) if recognised else 0), before)

    def _keep(self, log_matches: Iterator[LogMatch], before: int) -> None:
        """Record the new matches that start by `before` in the buffer, with offsets into the whole output.

        At the limit for a weight, further tests and diagnostics are dropped, while vaguer errors evict the
        oldest.
        """
        for log_match in log_matches:
            seen = self._seen.setdefault(log_match.weight, {})
            if log_match.offset > before or log_match.key in seen:
                continue
            if len(seen) == MAX_LOG_MATCHES:
                if log_match.weight <= MatchWeight.DIAGNOSTIC:
                    return
                del seen[next(iter(seen))]  # among vague errors, keep the latest
            log_match.offset += self.offset
            seen[log_match.key] = log_match


def read_steps(blocks: Iterable[str]) -> Iterator[LogStep]:
    """Split cleaned log text at GitHub Actions' markers, and yield each step once it is complete."""
    step = LogStep()
    for block in blocks:
        start = 0
        for boundary in _BOUNDARY.finditer(block):
            step.add(block[start : boundary.start()])
            step.exit = boundary["exit"] or ""
            yield step
            start = boundary.end()
            step = LogStep(
                job="" if boundary["runner"] else boundary["job"] or step.job,
                job_number=step.job_number + bool(boundary["runner"]),
                title=boundary["title"] or "",
            )
        step.add(block[start:])
    yield step
