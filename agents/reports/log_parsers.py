"""Finds the failures in a piece of a step's output."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

from agents.reports import log_formats
from agents.reports.log_formats import LogFormat
from agents.reports.log_match import LogMatch, MatchWeight
from agents.reports.stack_frames import own_place

MAX_BLOCK = 12_000
MAX_MATCHES = 1_000  # for one format in one piece
MAX_STEM_LINES = 100  # from each end of a piece
MAX_LINE = 600

_EXCEPTION = re.compile(
    r"\n[ \t]*+((?:[\w.$]++(?:(?<=Error)|(?<=Exception))|error)(?: \[\w+\])?(?::.*|$))", re.MULTILINE
)
_PYTEST_ERROR = re.compile(r'\nE {2,7}(?!File ")(\S.*)')
_PYTEST_SYNTAX_ERROR = re.compile(r"\nE +((?:Syntax|Indentation|Tab)Error: .*)")
_PROSE = re.compile(
    r"\n[ \t]*+(?![-=_─]{3}|at |FAIL|Error Message:|Traceback"
    r"|thread '.* panicked at \S+:$|duration_ms)(\S.*)",
    re.MULTILINE,
)
_PYTHON_EXCEPTION = re.compile(r"\n  [ F].*+\n([A-Za-z_][\w.]*+(?::.*|$))", re.MULTILINE)


def _find_matches(form: LogFormat, text: str) -> Iterator[LogMatch]:
    """Yield a LogMatch for each match of a log format in the text, skipping repeated stack traces."""
    if (first := text.find(form.needle)) < 0:
        return
    reach = len(text) if form.far else MAX_BLOCK
    last = text.find("\n", text.rfind(form.needle) + reach)
    matches = form.pattern.finditer(text, max(0, first - reach), last if last >= 0 else len(text))
    traces: set[str] = set()
    for match in islice(matches, MAX_MATCHES):
        start = match.start() + 1
        block = text[start : _block_end(text, match.end(), form.end)]
        if block in traces:
            continue  # printed again by a retry, a summary or another worker
        if "\n" in block.strip():
            traces.add(block)
        found = match.groupdict()
        test = found.get("test")
        if owner := found.get("owner"):
            test = owner if owner.endswith(f".{found['name']}") else f"{owner}.{found['name']}"
        yield LogMatch(
            form.weight,
            start,
            block,
            test=re.sub(r"\n *", " ", test) if test else None,
            path=found.get("path"),
            line=int(found["line"]) if found.get("line") else None,
            message=found.get("message"),
        )


def _block_end(text: str, start: int, end: re.Pattern[str]) -> int:
    """Return the offset where the `end` pattern next matches after `start`, or at most MAX_BLOCK on."""
    if found := end.search(text, start, start + MAX_BLOCK):
        return found.start()
    if start + MAX_BLOCK >= len(text):
        return len(text)
    last_break = text.rfind("\n", start, start + MAX_BLOCK)
    return last_break if last_break >= 0 else start + MAX_BLOCK


def _complete(log_match: LogMatch, body: str | None = None) -> LogMatch:
    """Fill in a match's missing message and location from `body`, by default its own block, and return it.

    The location is the stack trace's innermost frame in the project, which may replace the match's path.
    """
    if body is None:
        is_crash = log_match.weight == MatchWeight.CRASH
        body = "\n" + (log_match.block if is_crash else log_match.block.partition("\n")[2])
    if len(body) < 2:
        return log_match
    log_match.message = log_match.message or _message(body)
    if log_match.line is None and (place := own_place(body, log_match.path or log_match.test or "")):
        if not (log_match.path and place.path.endswith(log_match.path)):
            log_match.path = place.path
        log_match.line = place.line
    return log_match


def _message(body: str) -> str | None:
    """Extract the error message from a failure's output: the exception, or else the first line of text."""
    if "\nTraceback (" in body and (raised := _PYTHON_EXCEPTION.findall(body)):
        return str(raised[-1])
    for pattern in (_PYTEST_SYNTAX_ERROR, _PYTEST_ERROR, _EXCEPTION, _PROSE):
        if found := pattern.search(body):
            return found[1]
    return None


def _parse_format(form: LogFormat, text: str) -> Iterator[LogMatch]:
    """Yield the failures of a log format that needs no special parser, completed from their traces."""
    log_matches = _find_matches(form, text)
    return log_matches if form.weight == MatchWeight.DIAGNOSTIC else map(_complete, log_matches)


def _pytest(text: str) -> Iterator[LogMatch]:
    """Yield the failures in pytest's output, from its traceback sections and then from its summary.

    A section has the trace but only a short name, so its full test id is taken from the summary.
    """
    summary = list(_find_matches(log_formats.PYTEST_SUMMARY, text))
    by_title = defaultdict(list)
    for named in summary:
        path, _, rest = (named.test or "").partition("::")
        name, bracket, parameters = rest.partition("[")
        by_title[name.replace("::", ".") + bracket + parameters or path].append(named)
    for section in _find_matches(log_formats.PYTEST_SECTION, text):
        entries = by_title.get(section.test or "", [])
        in_trace = (entry for entry in entries if f"{entry.path}:" in section.block)
        entry = next(in_trace, entries[0] if entries else None)
        if entry:
            section.test, section.path = entry.test, entry.path
        if entry or "\nE  " in section.block:
            yield _complete(section)
    yield from summary


def _jest(text: str) -> Iterator[LogMatch]:
    """Yield the failed tests in Jest's output, each with its file, and then the failed files."""
    files = list(_find_matches(log_formats.JEST_FILE, text))
    starts = [file.offset for file in files]
    for test in _find_matches(log_formats.JEST_TEST, text):
        if index := bisect(starts, test.offset):
            test.path = files[index - 1].path
        elif "    at " not in test.block:
            continue  # other tools print bullets too
        if test.test == "Test suite failed to run":
            test.test = test.path
        first = _PROSE.search(test.block)
        test.message = first[1] if first else None
        yield _complete(test)
    for file in files:
        said = _EXCEPTION.search(file.block)
        file.message = said[1] if said else None
        yield file


def _vitest(text: str) -> Iterator[LogMatch]:
    """Yield the failed tests in Vitest's output, and the test files that failed to load."""
    for test in _find_matches(log_formats.VITEST, text):
        if test.test != test.path or " [ " in test.block.partition("\n")[0]:
            yield _complete(test)


def _go(text: str) -> Iterator[LogMatch]:
    """Yield the failed tests in the output of `go test`, with each one's panic or logged output."""
    for test in _find_matches(log_formats.GO_TEST, text):
        if "\npanic: " in test.block:
            test.block = text[test.offset : _block_end(text, test.offset, log_formats.GO_PANIC_END)]
        elif "\n" not in test.block.strip() and (output := _go_verbose_output(text, test)):
            yield test
            test = output
        yield _complete(test)


def _go_verbose_output(text: str, test: LogMatch) -> LogMatch | None:
    """Find what a failed test printed under `go test -v`, or return None.

    The output comes under the `===` line that last named the test, well before its result.
    """
    end = test.offset
    for _ in range(5):
        end = text.rfind(f" {test.test}\n    ", max(0, test.offset - 200_000), end)
        start = text.rfind("\n", 0, max(end, 0)) + 1
        if end < 0:
            break
        if text.startswith("=== ", start):
            block = text[start : _block_end(text, end, log_formats.GO_TEST.end)]
            return LogMatch(MatchWeight.TEST, start, block, test=test.test)
    return None


def _nextest(text: str) -> Iterator[LogMatch]:
    """Yield the failed tests in cargo-nextest's output, with the message and location of each panic.

    The test harness's own output comes before the panic, and is passed over.
    """
    for test in _find_matches(log_formats.NEXTEST, text):
        panic = re.search(r"\n *thread '.* panicked at", test.block)
        yield _complete(test, test.block[panic.start() :]) if panic else test


def _bun(text: str) -> Iterator[LogMatch]:
    """Yield the failed tests in Bun's output, each with the error that is printed above its name."""
    previous = 0
    for test in _find_matches(log_formats.BUN_TEST, text):
        start = text.rfind("\nerror: ", max(previous, test.offset - 3_000), test.offset)
        previous = test.offset
        if start >= 0:
            body = text[start : test.offset]
            test.block, test.offset, test.lead = body[1:] + test.block, start + 1, len(body) - 1
            _complete(test, body)
        yield test


def _eslint(form: LogFormat, text: str) -> Iterator[LogMatch]:
    """Yield the problems in ESLint's output, each with the file name from the heading above it."""
    for problem in _find_matches(form, text):
        above = text[max(0, problem.offset - MAX_BLOCK) : problem.offset]
        start = above.rfind("\n\n") + 1
        heading = re.compile(r"\n(?!##|Error: |> )(\S.*\.\w+)\n").search(above, start)
        if heading:
            problem.path, problem.lead = heading[1], len(above) - heading.start(1)
            problem.offset -= problem.lead
            problem.block = above[heading.start(1) :] + problem.block
        problem.message = re.sub(r" {2,}", " ", problem.message or "")
        yield problem


def error_lines(text: str, since: int = 0) -> Iterator[LogMatch]:
    """Yield a match for each distinct line after offset `since` that mentions an error, with its context.

    This is the fallback for tools that have no parser. Passing tests and warnings are skipped, and a tool's
    own summary of failures gets the weight VERDICT.
    """
    seen: set[str] = set()
    starts: set[int] = set()
    for stem in log_formats.ERROR_STEMS:
        starts.update(_lines_with(stem, text, since))
    for start in sorted(starts):
        line = text[start : start + MAX_LINE].partition("\n")[0]
        if line in seen or log_formats.PASSED.match(line):
            continue
        seen.add(line)
        verdict = log_formats.VERDICT.search(line)
        if (verdict or log_formats.ERROR.search(line)) and not log_formats.is_harmless(line):
            before = "\n".join(text[max(0, start - 600) : start].split("\n")[1:][-3:])
            after = text[start : start + 2_000].split("\n", 7)
            block = before + "\n".join(after[:-1] or after)
            weight = MatchWeight.VERDICT if verdict else MatchWeight.ERROR
            yield LogMatch(
                weight,
                start - len(before),
                block,
                len(before),
                message=block[len(before) :].partition("\n")[0],
            )


def _lines_with(stem: str, text: str, low: int) -> Iterator[int]:
    """Yield the start offsets of lines after `low` that contain `stem`, working inwards from both ends.

    At most MAX_STEM_LINES are taken from each end.
    """
    high = len(text)
    for _ in range(MAX_STEM_LINES):
        if (found := text.find(stem, low, high)) < 0:
            return
        yield text.rfind("\n", 0, found) + 1
        low = text.find("\n", found)
        if low < 0:
            return
        found = text.rfind(stem, low, high)
        if found < 0:
            return
        high = text.rfind("\n", 0, found) + 1
        yield high


PARSERS: list[Callable[[str], Iterator[LogMatch]]] = [
    _pytest,
    _jest,
    _vitest,
    _go,
    _nextest,
    _bun,
    partial(_eslint, log_formats.ESLINT),
    partial(_eslint, log_formats.ESLINT_WARNING),
    *(
        partial(_parse_format, form)
        for form in [*log_formats.TESTS, *log_formats.DIAGNOSTICS, *log_formats.CRASHES]
    ),
]
