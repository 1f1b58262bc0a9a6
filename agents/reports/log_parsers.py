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


def _read(form: LogFormat, text: str) -> Iterator[LogMatch]:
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
    if found := end.search(text, start, start + MAX_BLOCK):
        return found.start()
    if start + MAX_BLOCK >= len(text):
        return len(text)
    last_break = text.rfind("\n", start, start + MAX_BLOCK)
    return last_break if last_break >= 0 else start + MAX_BLOCK


def _complete(log_match: LogMatch, body: str | None = None) -> LogMatch:
    """Fill in the message and the place from the lines under the first."""
    if body is None:
        body = "\n" + (
            log_match.block if log_match.weight == MatchWeight.CRASH else log_match.block.partition("\n")[2]
        )
    if len(body) < 2:
        return log_match
    log_match.message = log_match.message or _message(body)
    if log_match.line is None and (place := own_place(body, log_match.path or log_match.test or "")):
        if not (log_match.path and place.path.endswith(log_match.path)):
            log_match.path = place.path
        log_match.line = place.line
    return log_match


def _message(body: str) -> str | None:
    if "\nTraceback (" in body and (raised := _PYTHON_EXCEPTION.findall(body)):
        return str(raised[-1])
    patterns = (_PYTEST_SYNTAX_ERROR, _PYTEST_ERROR, _EXCEPTION, _PROSE)
    return next((said[1] for pattern in patterns if (said := pattern.search(body))), None)


def _plain(form: LogFormat, text: str) -> Iterator[LogMatch]:
    log_matches = _read(form, text)
    return log_matches if form.weight == MatchWeight.DIAGNOSTIC else map(_complete, log_matches)


def _pytest(text: str) -> Iterator[LogMatch]:
    """Sections have the trace but only a short name. The summary has the full id."""
    summary = list(_read(log_formats.PYTEST_SUMMARY, text))
    by_title = defaultdict(list)
    for named in summary:
        path, _, rest = (named.test or "").partition("::")
        name, bracket, parameters = rest.partition("[")
        by_title[name.replace("::", ".") + bracket + parameters or path].append(named)
    for section in _read(log_formats.PYTEST_SECTION, text):
        entries = by_title.get(section.test or "", [])
        entry = next((e for e in entries if f"{e.path}:" in section.block), entries[0] if entries else None)
        if entry:
            section.test, section.path = entry.test, entry.path
        if entry or "\nE  " in section.block:
            yield _complete(section)
    yield from summary


def _jest(text: str) -> Iterator[LogMatch]:
    files = list(_read(log_formats.JEST_FILE, text))
    starts = [file.offset for file in files]
    for test in _read(log_formats.JEST_TEST, text):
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
    for test in _read(log_formats.VITEST, text):
        if test.test != test.path or " [ " in test.block.partition("\n")[0]:
            yield _complete(test)


def _go(text: str) -> Iterator[LogMatch]:
    for test in _read(log_formats.GO_TEST, text):
        if "\npanic: " in test.block:
            test.block = text[test.offset : _block_end(text, test.offset, log_formats.GO_PANIC_END)]
        elif "\n" not in test.block.strip() and (output := _go_verbose_output(text, test)):
            yield test
            test = output
        yield _complete(test)


def _go_verbose_output(text: str, test: LogMatch) -> LogMatch | None:
    """With -v, a test's output comes under the line that last named it, well before its result."""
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
    """The test harness's own output comes before the panic that explains the failure."""
    for test in _read(log_formats.NEXTEST, text):
        panic = re.search(r"\n *thread '.* panicked at", test.block)
        yield _complete(test, test.block[panic.start() :]) if panic else test


def _bun(text: str) -> Iterator[LogMatch]:
    """Bun prints the error first and the test's name last."""
    previous = 0
    for test in _read(log_formats.BUN_TEST, text):
        start = text.rfind("\nerror: ", max(previous, test.offset - 3_000), test.offset)
        previous = test.offset
        if start >= 0:
            body = text[start : test.offset]
            test.block, test.offset, test.lead = body[1:] + test.block, start + 1, len(body) - 1
            _complete(test, body)
        yield test


def _eslint(form: LogFormat, text: str) -> Iterator[LogMatch]:
    """The file's name stands alone above its problems."""
    for problem in _read(form, text):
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
    """The general fallback: lines that mention an error, each with a few lines around it."""
    seen: set[str] = set()
    for start in sorted(
        {start for stem in log_formats.ERROR_STEMS for start in _lines_with(stem, text, since)}
    ):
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
    """Where the first and the last lines that hold `stem` start."""
    high = len(text)
    for _ in range(MAX_STEM_LINES):
        if (found := text.find(stem, low, high)) < 0:
            return
        yield text.rfind("\n", 0, found) + 1
        if (low := text.find("\n", found)) < 0 or (found := text.rfind(stem, low, high)) < 0:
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
    *(partial(_plain, form) for form in [*log_formats.TESTS, *log_formats.DIAGNOSTICS, *log_formats.CRASHES]),
]
