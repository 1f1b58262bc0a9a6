"""Says what failed in a CI log or a test report, and whether a patch could fix it."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby
from json import detect_encoding
from pathlib import Path

from agents.errors import InputError
from agents.reports.excerpt import MAX_EXCERPT, build_excerpt
from agents.reports.junit import MAX_REPORT_BYTES, JUnitCase, read_junit
from agents.reports.log_formats import is_harmless
from agents.reports.log_lines import BLOCK_BYTES, clean_blocks, require_text
from agents.reports.log_match import LogMatch, MatchWeight
from agents.reports.log_steps import LogStep, read_steps
from agents.reports.paths import tidy
from agents.reports.stack_frames import is_foreign
from agents.reports.triage_result import MAX_EXCERPTS, MAX_FAILURES, Failure, Triage, combine
from agents.reports.unfixable_causes import UnfixableCause, find_cause
from agents.text import decode
from agents.text.redaction import MASK, Redactor

__all__ = ["Failure", "Triage", "combine", "triage_cases", "triage_file", "triage_log", "triage_text"]

Redact = Callable[[str], str]

MAX_MESSAGE = 500
MAX_COMMAND = 4_000
MAX_FAILED_STEPS = 24  # the most that are kept from one log
CAUSE_LINES = 40  # only a step's last lines can give the cause: it carried on after earlier errors
_XML = re.compile(r"\s*<(?:\?xml|testsuite|!--|!DOCTYPE test)")
# In source code this would match ordinary assignments. In a log it is a value that was printed.
_ASSIGNED = re.compile(
    r"""([=:](?:(?<=(?i:token).)|(?<=(?i:secret|passwd).)|(?<=(?i:password).)|(?<=[_-](?i:key).)
             |(?<=(?i:token)".)|(?<=(?i:secret)".)|(?<=(?i:password)".))\ ?["']?)
        (?=[\w+/=.~!@#$%^&*-]{0,40}\d)[\w+/=.~!@#$%^&*-]{8,}+(?![(\[])""",
    re.VERBOSE,
)
_BARE_EXIT = re.compile(r"(?i)exit (?:code|status)|for more information|log of this run")


def triage_file(path: Path, redact: Redact | None = None) -> Triage:
    """Read a CI log or a JUnit report from a file, and say what failed and whether a patch could fix it.

    Raises InputError if the file is unreadable, empty or binary.
    """
    try:
        with path.open("rb") as file:
            head = file.read(BLOCK_BYTES)
            if _XML.match(decode(head)):
                return triage_cases(read_junit(head + file.read(MAX_REPORT_BYTES), str(path)), redact)
            require_text(head, str(path))
            chunks = chain([head], iter(partial(file.read, BLOCK_BYTES), b""))
            text = codecs.iterdecode(chunks, detect_encoding(head), "replace")
            return triage_log(map(str.encode, text), redact, str(path))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def triage_text(text: str, redact: Redact | None = None) -> Triage:
    """Say what failed in a command's output or a check's summary, and whether a patch could fix it.

    Blank text counts as a fixable failure that printed nothing.
    """
    if not text.strip():
        return Triage(fixable=True, explanation="It failed and printed nothing.")
    return triage_log([text.encode(errors="replace")], redact)


def triage_log(chunks: Iterable[bytes], redact: Redact | None = None, name: str = "The log") -> Triage:
    """Say what failed in a CI log and whether a patch could fix it, with a redacted excerpt.

    The log may be of any size and hold several jobs. Raises InputError if it is empty.
    """
    scrub = _scrubber(redact)
    failed = _failed_steps(read_steps(clean_blocks(chunks)))
    if not failed:
        raise InputError(f"{name} is empty.")
    readings: list[_FailedStep] = []
    for _, job in groupby(failed, key=lambda reading: reading.step.job_number):
        readings += _responsible_steps(list(job))
    triages = [_triage_step(reading, scrub) for reading in readings]
    verdict = combine(triages)
    shown: dict[frozenset[str], _FailedStep] = {}
    for reading, triage in zip(readings, triages, strict=True):
        if triage.kind == verdict.kind:
            shown.setdefault(frozenset(f.test or f.path or "" for f in triage.failures), reading)
    parts = sorted(shown.values(), key=lambda reading: reading.weight)[:MAX_EXCERPTS]
    room = (MAX_EXCERPT + 2) // len(parts) - 2
    excerpt = "\n\n".join(build_excerpt(part.step, part.log_matches, scrub, room) for part in parts)
    return verdict.model_copy(update={"excerpt": excerpt})


def triage_cases(cases: Iterable[JUnitCase], redact: Redact | None = None) -> Triage:
    """Summarise the failed cases of JUnit reports as a Triage, with a redacted excerpt.

    If no case failed, the Triage says so and is not fixable.
    """
    failed = list({case.id: case for case in cases if case.failed}.values())[:MAX_FAILURES]
    if not failed:
        return Triage(fixable=False, explanation="No test in the report failed.")
    step, log_matches = LogStep(), []
    for case in failed:
        details = case.details if case.message in case.details else f"{case.message}\n{case.details}"
        block = f"FAILED {case.id}\n{details}"
        log_matches.append(
            LogMatch(
                MatchWeight.TEST, step.offset, block, 0, case.id, case.file, case.line, case.message or None
            )
        )
        step.offset += len(block) + 1
    scrub = _scrubber(redact)
    verdict = _triage_step(_FailedStep(step, log_matches, None), scrub)
    return verdict.model_copy(update={"excerpt": build_excerpt(step, log_matches, scrub, MAX_EXCERPT)})


def _scrubber(redact: Redact | None) -> Redact:
    """Return a function that applies `redact`, or the default redactor, and masks `token=value` too."""
    known = redact or Redactor()
    return lambda text: _ASSIGNED.sub(rf"\1{MASK}", known(text))


@dataclass
class _FailedStep:
    """A failed CI step, the failures found in its output, and any cause that no patch can fix."""

    step: LogStep
    log_matches: list[LogMatch]
    cause: tuple[UnfixableCause, str] | None

    @property
    def weight(self) -> MatchWeight:
        """The weight of the step's surest match (lower is surer), or ERROR if it has none."""
        return min((log_match.weight for log_match in self.log_matches), default=MatchWeight.ERROR)


def _examine_step(step: LogStep) -> _FailedStep:
    """Collect a step's failures. If none clearly blames the code, look for an unfixable cause at its end."""
    log_matches = step.log_matches()
    reading = _FailedStep(step, log_matches, None)
    if reading.weight > MatchWeight.VERDICT:
        ending = step.text[max(0, step.retries_end - step.offset) :][-20_000:]
        tail = [line for line in ending.split("\n") if line.strip()][-CAUSE_LINES:]
        tail = [line for line in tail if "total=0" in line or not is_harmless(line)]
        errors = [log_match.message or "" for log_match in log_matches[-2:]]
        reading.cause = find_cause([*errors, *tail, step.last_error, step.exit])
    return reading


def _failed_steps(steps: Iterator[LogStep]) -> list[_FailedStep]:
    """Examine and return the steps that the log marks as failed, keeping the clearest if there are many.

    If none is marked, it returns the one of the last few that looks most like a failure, or none if all are
    empty.
    """
    failed: list[_FailedStep] = []
    unmarked: list[LogStep] = []
    for step in steps:
        # A script that exits with 0 has passed, whatever a problem matcher marked in its output.
        if step.exit or (step.last_error and (step.script is None or find_cause([step.last_error]))):
            failed.append(_examine_step(step))
            if len(failed) > MAX_FAILED_STEPS:
                failed.remove(max(failed, key=lambda reading: reading.weight))
        elif step.text.strip() or step.offset:
            unmarked = [*unmarked[-7:], step]
    if failed or not unmarked:
        return failed
    return [min(map(_examine_step, reversed(unmarked)), key=lambda r: (r.weight, not r.log_matches))]


def _responsible_steps(job: list[_FailedStep]) -> list[_FailedStep]:
    """Pick, from one job's failed steps, all that clearly blame the code, such as by a failed test.

    If none does, it picks one: the last with an error or a known cause, preferring steps with an exit code.
    """
    if sure := [reading for reading in job if reading.weight <= MatchWeight.VERDICT]:
        return sure
    scripts = [reading for reading in job if reading.step.exit]
    informative = [reading for reading in scripts or job if reading.log_matches or reading.cause]
    if informative:
        return informative[-1:]
    if scripts and not job[-1].cause:
        return scripts[-1:]
    return job[-1:]


def _triage_step(reading: _FailedStep, scrub: Redact) -> Triage:
    """Build the Triage of one failed step, without an excerpt: its failures or its unfixable cause.

    It has the step's redacted command, and advises a re-run if the failures point to the network or runner.
    """
    command = reading.step.script or reading.step.echoed
    command = scrub(command)[:MAX_COMMAND] if command else None
    if reading.cause:
        cause, line = reading.cause
        failure = Failure(message=scrub(line.removeprefix("##[error]").strip())[:MAX_MESSAGE])
        return Triage(
            fixable=False,
            kind=cause.kind,
            explanation=cause.explanation,
            rerun=cause.rerun,
            failures=(failure,),
            command=command,
        )
    if reading.weight == MatchWeight.TEST:
        explanation = "Tests failed."
    elif reading.weight == MatchWeight.DIAGNOSTIC:
        explanation = "A compiler, linter or formatter reported errors."
    elif reading.log_matches or reading.step.exit:
        explanation = "A command failed."
    else:
        explanation = "No error was recognised."
    rerun = _blames_infrastructure(reading.log_matches)
    if rerun:
        explanation += " They point to the network or the runner, so a re-run may pass."
    failures = _failures(reading.log_matches, scrub)
    return Triage(fixable=True, explanation=explanation, rerun=rerun, failures=failures, command=command)


def _blames_infrastructure(log_matches: list[LogMatch]) -> bool:
    """Whether the failures have stack traces that all show a transient network or runner problem."""
    traces = [s for s in log_matches if s.weight <= MatchWeight.DIAGNOSTIC and "\n" in s.block.strip()]
    causes = (find_cause(s.block.split("\n")[1:]) for s in traces[:20])
    return bool(traces) and all(found and found[0].rerun for found in causes)


def _failures(log_matches: list[LogMatch], scrub: Redact) -> tuple[Failure, ...]:
    """Convert log matches to distinct, redacted Failures, preferring failed tests and diagnostics."""
    chosen = _merge_duplicates([s for s in log_matches if s.weight <= MatchWeight.DIAGNOSTIC])[:MAX_FAILURES]
    if not chosen:
        chosen = _most_informative(log_matches)
    # One pass over all the text is many times quicker than one for each field.
    fields = []
    for log_match in chosen:
        for text in (log_match.path, log_match.test, log_match.message):
            fields.append((text or "").replace("\0", "")[:10_000])
    clean = iter(scrub("\0".join(fields)).split("\0"))
    failures = []
    # Each match takes the next three fields from the one iterator.
    for log_match, path, test, message in zip(chosen, clean, clean, clean, strict=False):
        own = bool(path) and (log_match.weight <= MatchWeight.DIAGNOSTIC or not is_foreign(path))
        failures.append(
            Failure(
                path=tidy(path) if own else None,
                line=log_match.line if own else None,
                test=test[:MAX_MESSAGE] or None,
                message=message.removeprefix("##[error]").strip()[:MAX_MESSAGE] or None,
            )
        )
    return tuple(dict.fromkeys(failures))


def _most_informative(log_matches: list[LogMatch]) -> list[LogMatch]:
    """Pick up to five matches: exceptions and tools' summaries, or else the first and last error lines."""
    if strong := [s for s in log_matches if s.weight < MatchWeight.ERROR]:
        distinct = {s.message: s for s in sorted(strong, key=lambda s: bool(s.path))}
        return sorted(distinct.values(), key=lambda s: (not s.path, -s.offset))[:5]
    errors = [s for s in log_matches if not _BARE_EXIT.search(s.message or "")] or log_matches
    return errors[:2] + errors[2:][-3:]


def _merge_duplicates(log_matches: list[LogMatch]) -> list[LogMatch]:
    """Keep the most detailed match for each test. Drop a failed file if its failed tests are listed."""
    best: dict[object, LogMatch] = {}
    for log_match in log_matches:
        key = log_match.test or log_match.key
        known = best.setdefault(key, log_match)
        if (bool(log_match.line), bool(log_match.message)) > (bool(known.line), bool(known.message)):
            best[key] = log_match
    files = {s.path for s in log_matches if s.test}
    return [s for s in best.values() if s.test or s.weight != MatchWeight.TEST or s.path not in files]
