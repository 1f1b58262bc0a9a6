"""Finds the Linux jobs of a repository's GitHub workflows, and turns each into a task."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import islice
from typing import Any

from agents.environments.tree_folder import Folder, strings, table
from agents.environments.workflows.expressions import Contexts, fill_table, holds
from agents.environments.workflows.jobs import GITHUB, JobRun
from agents.environments.workflows.matrix import MAX_COMBINATIONS, combinations
from agents.environments.workflows.tasks import MAX_CALLS, Unwrap, WorkflowTask, flatten, with_relative_paths
from agents.environments.workflows.versions import TOOLS
from agents.errors import InputError
from agents.project.shell import UNKNOWN, join_path
from agents.text.yaml_reader import read_yaml

MAX_WORKFLOWS = 50
MAX_REUSES = 50  # calls of reusable workflows that are followed, in all
MAX_JOBS = 50
MAX_BYTES = 200_000
AGENT_SETUP = "copilot-setup-steps"

Prefer = Callable[[str, Sequence[str]], str]
"""Given a tool and the versions that a job is run with, returns the one to use."""

_CHANGE_EVENTS = {"push", "pull_request", "pull_request_target", "merge_group"}
_DELIVERY = re.compile(r"(?i)deploy|publish|(^|[^a-z])release")
_SIDE_JOB = re.compile(
    r"(?i)integration|e2e|bench|speed|nightly|fuzz|doc|browser|coverage|codecov|downstream|min|old|legacy|compat"
    r"|msrv|miri|wasm|native|dist|example|cross|saniti|canary|future|latest"
)


class Workflows:
    """The Linux CI jobs of a repository's GitHub workflows, as lists of shell calls."""

    def __init__(self, top: Folder, prefer: Prefer) -> None:
        self._top = top
        self._prefer = prefer
        self._flattened: dict[Unwrap, list[WorkflowTask]] = {}

    def jobs(self, unwrap: Unwrap) -> list[WorkflowTask]:
        """Each job, followed through its scripts and through the task runners that `unwrap` knows."""
        if unwrap not in self._flattened:
            self._flattened[unwrap] = [self._flatten(job, unwrap) for job in self._jobs]
        return self._flattened[unwrap]

    def _flatten(self, job: WorkflowTask, unwrap: Unwrap) -> WorkflowTask:
        """A copy of the job with each step expanded to the calls that it makes, up to about MAX_CALLS."""
        steps, room = [], MAX_CALLS
        for step in map(with_relative_paths, job.calls):
            calls = tuple(map(with_relative_paths, flatten([step], self._top, unwrap)))
            steps.append((step, calls))
            room -= max(len(calls), 1)
            if room < 0:
                break
        return replace(job, calls=tuple(call for _, calls in steps for call in calls), steps=tuple(steps))

    @cached_property
    def _jobs(self) -> list[WorkflowTask]:
        """One task for each job. Those most likely to be the main test job come first."""
        jobs = sorted(_JobFinder(self._top).jobs(), key=lambda job: job.rank)
        return [_preferred_run(job.runs, self._prefer).task(job.source) for job in jobs]


@dataclass(frozen=True)
class _WorkflowJob:
    """One job of a workflow, with its runs on Linux."""

    source: str
    names: tuple[str, ...]  # of its workflow and itself, after those of any job that calls it
    runs: list[JobRun]  # one for each Linux combination of its matrix

    @property
    def rank(self) -> tuple[bool, ...]:
        """A sort key that puts likely main test jobs before side jobs and release jobs, by their names."""
        label = " ".join(self.names)
        return bool(_SIDE_JOB.search(label)), bool(_DELIVERY.search(label)), "test" not in label.lower()


class _JobFinder:
    """Reads the workflow files to find their jobs, following calls of reusable workflows."""

    def __init__(self, top: Folder) -> None:
        self._top = top
        self._read = cache(self._parse)
        self._reused: list[str] = []

    def jobs(self) -> Iterator[_WorkflowJob]:
        """Yield the jobs of the workflows that run on pushes or pull requests, and of the agent setup one.

        The jobs of reusable workflows that none of those calls follow, with their default inputs.
        """
        paths = self._top.matching(r"\.github/workflows/[^/]*\.ya?ml")[:MAX_WORKFLOWS]
        reusable = []
        for path in paths:
            events = _events(self._read(path))
            if events & _CHANGE_EVENTS or _stem(path) == AGENT_SETUP:
                yield from self._jobs_in(path, [{}], ())
            elif "workflow_call" in events:
                reusable.append(path)
        for path in reusable:
            if path not in self._reused:
                yield from self._jobs_in(path, [_default_inputs(self._read(path))], ())

    def _jobs_in(
        self, path: str, inputs: list[dict[str, str]], callers: tuple[str, ...]
    ) -> Iterator[_WorkflowJob]:
        """Yield a workflow's Linux jobs for these sets of inputs, except deployments and releases."""
        workflow = self._read(path)
        for name, job in islice(table(workflow, "jobs").items(), MAX_JOBS):
            if not isinstance(job, dict) or "environment" in job or _DELIVERY.search(name):
                continue
            names = (*callers, _stem(path), name)
            variants = list(islice(_variants(job, inputs), MAX_COMBINATIONS))
            if "uses" in job:
                yield from self._called_jobs(job, variants, names)
                continue
            runs = (JobRun(workflow, job, contexts, self._read) for contexts in variants)
            if usable := [run for run in runs if run.is_usable]:
                yield _WorkflowJob(f"{path} ({name})", names, usable)

    def _called_jobs(
        self, job: dict[str, Any], variants: list[Contexts], names: tuple[str, ...]
    ) -> Iterator[_WorkflowJob]:
        """Yield the jobs of the reusable workflow that `job` calls, with the caller's `with` as inputs.

        Yields nothing for another repository's workflow, or once `MAX_REUSES` calls have been followed.
        """
        uses = str(job["uses"])
        if not uses.startswith("./") or len(self._reused) >= MAX_REUSES:
            return
        path = join_path("", uses)
        self._reused.append(path)
        defaults = _default_inputs(self._read(path))
        inputs = [defaults | fill_table(job.get("with"), contexts) for contexts in variants]
        yield from self._jobs_in(path, inputs, names)

    def _parse(self, path: str) -> dict[str, Any]:
        """A YAML file's top table. It is empty if the file is absent or broken."""
        try:
            return table(read_yaml(self._top.text(path).encode(), path, MAX_BYTES, unique_keys=False))
        except InputError:
            return {}


def _variants(job: dict[str, Any], inputs: list[dict[str, str]]) -> Iterator[Contexts]:
    """Yield the expression contexts of each run of a job: each set of inputs by each matrix row.

    Inputs for which the job's `if` is false are skipped.
    """
    for given in inputs:
        contexts = {"github": GITHUB, "inputs": given}
        if holds(job.get("if"), contexts) is not False:
            for matrix in combinations(job, contexts):
                yield contexts | {"matrix": matrix}


def _preferred_run(runs: list[JobRun], prefer: Prefer) -> JobRun:
    """The first run that has the preferred version of the most tools."""
    preferred = {}
    for tool in TOOLS:
        if offered := [run.versions[tool] for run in runs if tool in run.versions]:
            preferred[tool] = prefer(tool, offered)
    return max(runs, key=lambda run: len(run.versions.items() & preferred.items()))


def _events(workflow: dict[str, Any]) -> set[str]:
    """The events that start a workflow. A push of tags alone is a release, and is left out."""
    events = workflow.get("on")
    names = set(table(events) or strings(events))
    return names - {"push"} if set(table(events, "push")) == {"tags"} else names


def _default_inputs(workflow: dict[str, Any]) -> dict[str, str]:
    """A reusable workflow's inputs when its caller gives none."""
    defaults = {}
    for name, declared in table(workflow, "on", "workflow_call", "inputs").items():
        keys = table(declared)
        empty = {"boolean": "false", "number": "0"}.get(str(keys.get("type")), "")
        defaults[name] = keys.get("default", UNKNOWN if keys.get("required") == "true" else empty)
    return fill_table(defaults, {"github": GITHUB})


def _stem(path: str) -> str:
    """A file's name without its folder and extensions."""
    return posixpath.basename(path).partition(".")[0]
