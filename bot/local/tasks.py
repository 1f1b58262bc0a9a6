"""Turns a request for a repair into a task: its baseline, its text and its hints."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from agents.code.places import Place
from agents.errors import InputError
from agents.journal import Task, Workflow
from agents.pipeline.check_tasks import check_facts, check_text
from agents.reports.finding import Finding
from agents.reports.finding_readers import read_findings_file, task_text
from agents.reports.triage import Triage, triage_file, triage_text
from bot.config.remend_yml import Config, load_conventions
from bot.local.baselines import working_commit
from bot.local.caller import Caller
from bot.local.clone import LocalClone
from bot.local.revisions import commit_of
from bot.local.uncommitted import require_committed
from bot.local.working_copy import WorkingCopy

MAX_PLACES = 50


class Draft(NamedTuple):
    """The task for a new run, and the answer that ends it at once if no patch could help."""

    task: Task
    answer: str | None = None
    """Why no patch could help, if that is known without asking a model."""


class TaskSource(Protocol):
    """A request that starts a run."""

    def draft(self, caller: Caller, clone: LocalClone, config: Config) -> Draft:
        """Build the task for a new run on this clone."""


@dataclass(frozen=True)
class RepairRequest:
    """The arguments of `remend fix`: what is wrong, and the commit to repair."""

    text: str = ""
    log: Path | None = None
    sarif: Path | None = None
    test: str | None = None
    workflow: Workflow | None = None
    base: str | None = None
    """The revision to repair. By default it is the working copy."""

    def __post_init__(self) -> None:
        """Raise InputError if nothing to fix is given, or both a log and a SARIF report are."""
        if not (self.text or self.log or self.sarif or self.test):
            raise InputError("there is nothing to fix: give some text, --issue, --log, --sarif or --test")
        if self.log and self.sarif:
            raise InputError("give --log or --sarif, not both")

    def draft(self, caller: Caller, clone: LocalClone, config: Config) -> Draft:
        """Build the repair task from the text, the log, the failing test command or the SARIF report.

        Files with uncommitted edits become search hints. If triage finds that no patch could help, the draft
        also has that explanation as its answer.
        """
        baseline, edited = self._baseline(caller, clone)
        fields: dict[str, Any] = {"text": self.text}
        if triage := self._failure(caller, clone, config, baseline):
            triage = triage.in_repository(clone.repository.entries(baseline))
            fields = check_facts(triage, self.test) | {"text": self.text or check_text(triage)}
        elif self.sarif:
            findings = read_findings_file(self.sarif, clone.repository.entries(baseline))
            fields = findings_fields(findings) | {"request": self.text}
        if self.base and edited:
            fields["notes"] = [f"The repair started from {self.base}, without your uncommitted edits."]
        fields["places"] = [*fields.get("places", []), *edited_places(edited)]
        task = new_task(caller, clone, baseline, workflow=self.workflow or config.workflow, **fields)
        return Draft(task, triage.explanation if triage and not triage.fixable else None)

    def _baseline(self, caller: Caller, clone: LocalClone) -> tuple[str, list[str]]:
        """The commit to start from (`base`, or else a commit of the working copy), and the uncommitted paths.

        With both `base` and `test`, it raises InputError if the command needs uncommitted files, and warns of
        other uncommitted tests.
        """
        head = commit_of(clone.git)
        if not self.base:
            baseline = working_commit(clone)
            return baseline, clone.repository.changed_paths(head, baseline)
        baseline, working_copy = commit_of(clone.git, self.base), WorkingCopy(clone)
        clone.fetch_missing(baseline, head)
        if self.test:
            edited, committed = working_copy.edited_paths(baseline), clone.repository.entries(baseline)
            if warning := require_committed(self.test, self.base, clone.root, edited, committed):
                caller.progress(warning)
        return baseline, working_copy.edited_paths(head)

    def _failure(self, caller: Caller, clone: LocalClone, config: Config, baseline: str) -> Triage | None:
        """Triage the given log, or run the test command and triage its output if nothing else was given.

        Returns None if neither applies. Raises InputError if the command passes or cannot run.
        """
        redact = caller.services.redactor
        if self.log:
            return triage_file(self.log, redact)
        if not self.test or self.text or self.sarif:
            return None
        with caller.environments(clone, config) as environment:
            result = environment(baseline, ()).test(clone.repository.tree_of(baseline), self.test)
        if result.exit_code is None:
            causes = " ".join(problem.summary for problem in result.problems)
            raise InputError(f"cannot run {self.test!r}: {causes}")
        if result.exit_code == 0:
            where = f"at {self.base}" if self.base else "in the working copy"
            raise InputError(f"{self.test!r} passes {where}, so there is nothing to fix")
        # The command failed here and now, so whatever its output looks like, it is the thing to repair.
        output = f"{result.output}\nThe command exited with {result.exit_code}."
        return triage_text(output, redact).model_copy(update={"fixable": True})


def new_task(
    caller: Caller, clone: LocalClone, baseline: str, text: str, request: str = "", **fields: Any
) -> Task:
    """Build a `Task` for this clone, with secrets redacted and the repository's conventions loaded."""
    redact = caller.services.redactor
    return Task(
        text=redact(text),
        request=redact(request),
        baseline=baseline,
        source=str(clone.root),
        **load_conventions(clone.repository, baseline),
        **fields,
    )


def findings_fields(findings: Sequence[Finding]) -> dict[str, Any]:
    """The `Task` fields for fixing these static-analysis findings: its text, findings and places."""
    places = [Place(path=f.path, line=f.line, reason="a finding is there") for f in findings if f.path]
    return {"text": task_text(findings), "findings": findings, "places": places}


def edited_places(paths: Sequence[str]) -> list[Place]:
    """Search hints for the files that have uncommitted edits, up to `MAX_PLACES` of them."""
    return [Place(path=path, reason="it has uncommitted edits") for path in paths[:MAX_PLACES]]
