"""What failed checks have to say: job logs, JUnit artifacts, annotations and summaries. No model is asked."""

import hashlib
import re
import tempfile
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from agents.errors import InputError
from agents.reports.artifacts import read_artifact
from agents.reports.triage import Failure, Triage, combine, triage_cases, triage_file, triage_text
from bot.github.errors import HOPELESS, MissingPermission, NotFound, Unavailable
from bot.github.models import CheckRun, Job, Status, WorkflowRun
from bot.jobs.ci.survey import Source, name_of
from bot.jobs.turn import Turn
from bot.triggers import visible_text

ACTIONS = "github-actions"
MAX_CHECKS = 20
MAX_ARTIFACTS = 10
REPORTS = re.compile(r"junit|test|report|result|surefire", re.IGNORECASE)
UNREADABLE = (InputError, Unavailable, *HOPELESS)
"""Downloads come from another service than the API, and waiting for it would hold the thread up."""
NEVER_STARTED = Triage(
    fixable=False,
    kind="runner",
    explanation="The workflow could not start. Check its file, and which actions the repository allows.",
)


@dataclass(frozen=True)
class Reading:
    check: str
    triage: Triage
    telling: bool
    """It has more to go on than a line such as "The build failed"."""
    job: Job | None = None

    @property
    def keys(self) -> set[str]:
        """The same on every commit that has this failure. One with no test or file goes by its check."""
        return {_key(failure) for failure in _located(self.triage)} or {_digest(self.check)}

    def without(self, known: Collection[str]) -> "Reading | None":
        """Only the failures that are not known, if there are any."""
        if not self.keys.difference(known):
            return None
        failures = tuple(failure for failure in self.triage.failures if _key(failure) not in known)
        return replace(self, triage=self.triage.model_copy(update={"failures": failures}))


@dataclass
class Report:
    """The failed checks of one commit."""

    readings: list[Reading]
    notes: list[str] = field(default_factory=list)
    """What could not be read, and why."""

    @property
    def checks(self) -> list[str]:
        return list(dict.fromkeys(reading.check for reading in self.readings))

    @property
    def keys(self) -> set[str]:
        return {key for reading in self.readings for key in reading.keys}

    @property
    def telling(self) -> bool:
        return any(reading.telling for reading in self.readings)

    @property
    def triage(self) -> Triage:
        triages = [reading.triage for reading in self.readings if reading.telling or not self.telling]
        # The first one's command is taken, and it has to be the one that runs the failing tests.
        return combine(sorted(triages, key=lambda triage: not any(each.test for each in triage.failures)))

    def without(self, known: Collection[str]) -> "Report":
        return Report([new for reading in self.readings if (new := reading.without(known))], self.notes)


def read(turn: Turn, failed: Sequence[Source]) -> Report:
    turn.settings.cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="logs-", dir=turn.settings.cache) as folder:
        reader = _Reader(turn, Path(folder) / "download")
        readings = [reader.read(source) for source in failed[:MAX_CHECKS]]
    if len(failed) > MAX_CHECKS:
        reader.notes.append(f"Only {MAX_CHECKS} of the {len(failed)} failed checks were read.")
    return Report(readings, [turn.redact(note) for note in dict.fromkeys(reader.notes)])


class _Reader:
    def __init__(self, turn: Turn, file: Path) -> None:
        self.github, self.redact, self.file = turn.github, turn.redact, file
        self.notes: list[str] = []
        self._reports: dict[int, Triage | None] = {}

    def read(self, source: Source) -> Reading:
        name = self.redact(name_of(source))
        if isinstance(source, WorkflowRun):
            return Reading(name, NEVER_STARTED, telling=True)
        if isinstance(source, Status):
            triage = triage_text(source.description, self.redact)
            return Reading(name, triage, _tells(triage))
        job = self._job(source)
        log = self._log(job) if job else None
        if log and (_located(log) or log.kind not in (None, "cancelled")):
            return Reading(name, log, True, job)
        other = (self._report(job.run_id) if job else None) or self._output(source)
        if log and _located(other):
            other = other.model_copy(update={"command": log.command})
        # A job that ran out of time is only "canceled" in its log. Its annotation gives the cause.
        return Reading(name, other if _tells(other) else log or other, bool(log) or _tells(other), job)

    def _job(self, check: CheckRun) -> Job | None:
        """An action can make check runs of its own, and those are not jobs."""
        with suppress(MissingPermission, NotFound):
            return self.github.actions.job(check.id) if check.app.slug == ACTIONS else None
        return None

    def _log(self, job: Job) -> Triage | None:
        try:
            if not self.github.actions.save_log(job.id, self.file):
                self.notes.append(f"The log of {job.name} is too long, and only its start was read.")
            return triage_file(self.file, self.redact)
        except NotFound:
            self.notes.append(f"The log of {job.name} has expired or is missing.")
        except UNREADABLE as error:
            cause = str(error).replace(str(self.file), "it").rstrip(".")
            self.notes.append(f"The log of {job.name} could not be read: {cause}.")
        return None

    def _report(self, run: int) -> Triage | None:
        """The failed tests in a workflow run's artifacts."""
        if run not in self._reports:
            cases = []
            artifacts = [each for each in self.github.actions.artifacts(run) if REPORTS.search(each.name)]
            for artifact in artifacts[:MAX_ARTIFACTS]:
                try:
                    self.github.actions.save_artifact(artifact, self.file)
                    found = read_artifact(self.file, "it")
                except UNREADABLE as error:
                    cause = "it has expired" if isinstance(error, NotFound) else str(error).rstrip(".")
                    self.notes.append(f"The artifact {artifact.name} was not read: {cause}.")
                    continue
                cases += [case for case in found.cases if case.failed]
                self.notes += [f"In the artifact {artifact.name}, {why}" for why in found.skipped[:3]]
            self._reports[run] = triage_cases(cases, self.redact) if cases else None
        return self._reports[run]

    def _output(self, check: CheckRun) -> Triage:
        """A check run's own text, and its annotations as a compiler would print them."""
        output = check.output
        annotations = self.github.checks.annotations(check.id) if output.annotations_count != 0 else []
        errors = [each for each in annotations if each.annotation_level == "failure"] or [
            each for each in annotations if check.app.slug != ACTIONS
        ]
        lines = [visible_text(text) for text in (output.title, output.summary, output.text)]
        for each in errors:
            # The runner files its own messages under `.github`.
            place = "" if each.path in ("", ".github") else f"{each.path}:{each.start_line or 1}: error: "
            lines.append(place + " ".join(filter(None, [each.title, each.message])))
        return triage_text("\n".join(lines), self.redact)


def _located(triage: Triage) -> list[Failure]:
    return [failure for failure in triage.failures if failure.test or failure.path]


def _tells(triage: Triage) -> bool:
    return bool(triage.kind or _located(triage))


def _key(failure: Failure) -> str:
    return _digest(failure.test.replace("\\", "/") if failure.test else failure.signature)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
