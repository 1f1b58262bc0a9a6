"""Reads failed checks' job logs, JUnit artifacts, annotations and summaries, without a model."""

import re
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from agents.errors import InputError
from agents.reports.artifacts import read_artifact
from agents.reports.failed_checks import FailedCheck, FailedChecks, located, tells
from agents.reports.triage import Triage, triage_cases, triage_file, triage_text
from agents.text.redaction import Redactor
from bot.github import Repo
from bot.github.errors import FINAL, MissingPermission, NotFound, Unavailable
from bot.github.models import CheckRun, CommitStatus, Job, WorkflowRun
from bot.jobs.ci.checks import Source
from bot.triggers import visible_text

ACTIONS = "github-actions"
MAX_CHECKS = 20
MAX_ARTIFACTS = 10
REPORTS = re.compile(r"junit|test|report|result|surefire", re.IGNORECASE)
UNREADABLE = (InputError, Unavailable, *FINAL)
"""Downloads come from another service than the API, and waiting for it would hold the thread up."""
NEVER_STARTED = Triage(
    fixable=False,
    kind="runner",
    explanation="The workflow could not start. Check its file, and which actions the repository allows.",
)


def read_failures(github: Repo, redact: Redactor, cache: Path, failed: Sequence[Source]) -> FailedChecks:
    """Download and triage the output of up to MAX_CHECKS failed checks, noting what was not read."""
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="logs-", dir=cache) as folder:
        reader = _LogReader(github, redact, Path(folder) / "download")
        checks = [reader.read(source) for source in failed[:MAX_CHECKS]]
    if len(failed) > MAX_CHECKS:
        reader.notes.append(f"Only {MAX_CHECKS} of the {len(failed)} failed checks were read.")
    return FailedChecks(checks, [redact(note) for note in dict.fromkeys(reader.notes)])


class _LogReader:
    """Triages failed checks one at a time, downloading into `file`, and collects `notes` on gaps."""

    def __init__(self, github: Repo, redact: Redactor, file: Path) -> None:
        self.github, self.redact, self.file = github, redact, file
        self.notes: list[str] = []
        self._reports: dict[int, Triage | None] = {}

    def read(self, source: Source) -> FailedCheck:
        """Triage one failed check, from its job log, or else its test reports or its own output."""
        name = self.redact(source.name)
        if isinstance(source, WorkflowRun):
            return FailedCheck(name, NEVER_STARTED, telling=True)
        if isinstance(source, CommitStatus):
            triage = triage_text(source.description, self.redact)
            return FailedCheck(name, triage, tells(triage))
        job = self._job(source)
        log = self._triage_log(job) if job else None
        run = (job.run_id, job.run_attempt) if job else (0, 0)
        if log and (located(log) or log.kind not in (None, "cancelled")):
            return FailedCheck(name, log, True, *run)
        report = self._triage_artifacts(job.run_id) if job else None
        other = report or self._triage_output(source)
        if log and located(other):
            other = other.model_copy(update={"command": log.command})
        # A job that ran out of time is only "canceled" in its log. Its annotation gives the cause.
        if tells(other):
            return FailedCheck(name, other, True, *run)
        return FailedCheck(name, log or other, bool(log), *run)

    def _job(self, check: CheckRun) -> Job | None:
        """Fetch the GitHub Actions job behind a check run, or None if it has none that can be read.

        An action can make check runs of its own, and those are not jobs.
        """
        with suppress(MissingPermission, NotFound):
            return self.github.actions.job(check.id) if check.app.slug == ACTIONS else None
        return None

    def _triage_log(self, job: Job) -> Triage | None:
        """Download and triage a job's log. If it cannot be read, adds a note and returns None."""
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

    def _triage_artifacts(self, run: int) -> Triage | None:
        """Triage the failed tests in a workflow run's report artifacts, cached. None if there are none."""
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

    def _triage_output(self, check: CheckRun) -> Triage:
        """Triage a check run's own text, with its annotations written as compiler errors."""
        output = check.output
        annotations = self.github.checks.annotations(check.id) if output.annotations_count != 0 else []
        errors = [each for each in annotations if each.annotation_level == "failure"]
        if not errors and check.app.slug != ACTIONS:
            errors = list(annotations)
        lines = [visible_text(text) for text in (output.title, output.summary, output.text)]
        for each in errors:
            # The runner files its own messages under `.github`.
            place = "" if each.path in ("", ".github") else f"{each.path}:{each.start_line or 1}: error: "
            lines.append(place + " ".join(filter(None, [each.title, each.message])))
        return triage_text("\n".join(lines), self.redact)
