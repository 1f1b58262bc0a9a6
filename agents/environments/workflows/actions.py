"""The Linux jobs of a repository's GitHub workflows, each as one task."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice, product
from typing import Any

from agents.environments.folder import Folder, table
from agents.environments.services import from_container
from agents.environments.workflows.expressions import fill, may_hold
from agents.environments.workflows.tasks import MAX_CALLS, Task, Unwrap, flatten
from agents.errors import InputError
from agents.project.shell import UNKNOWN, Call, join_path, read_calls
from agents.yaml_text import read_yaml

MAX_WORKFLOWS = 50
MAX_JOBS = 50
MAX_STEPS = 100
MAX_COMBINATIONS = 256  # GitHub's own limit
MAX_BYTES = 200_000
AGENT_SETUP = "copilot-setup-steps"

Prefer = Callable[[str, Sequence[str]], str]
"""Given a tool and the versions that a job is run with, the one to take."""

_EVENTS = {"push", "pull_request", "pull_request_target", "merge_group", "workflow_call"}
_DELIVERS = re.compile(r"(?i)deploy|publish|(^|[^a-z])release")
_SIDE_JOB = re.compile(
    r"(?i)integration|e2e|bench|speed|nightly|fuzz|doc|browser|coverage|codecov|downstream|min|old|legacy|compat"
    r"|msrv|miri|wasm|native|dist|example|cross|saniti|canary|future|latest"
)
_SECRET = re.compile(r"\bsecrets\s*[.\[)]|\bgithub\.token\b")
_OTHER_SYSTEM = re.compile(r"(?i)windows|mac|\bwin|osx|bsd|-arm\b")
_TOOLS = ("python", "node", "go", "java")


class Workflows:
    def __init__(self, top: Folder, prefer: Prefer) -> None:
        self._top = top
        self._prefer = prefer
        self._flattened: dict[Unwrap, list[Task]] = {}

    def jobs(self, unwrap: Unwrap) -> list[Task]:
        """Each job, followed through its scripts and through the task runners that `unwrap` knows."""
        if unwrap not in self._flattened:
            self._flattened[unwrap] = [self._follow(job, unwrap) for job in self._jobs]
        return self._flattened[unwrap]

    def _follow(self, job: Task, unwrap: Unwrap) -> Task:
        steps, room = [], MAX_CALLS
        for call in job.calls:
            steps.append((call, tuple(flatten([call], self._top, unwrap))))
            if (room := room - max(len(steps[-1][1]), 1)) < 0:
                break
        return replace(job, calls=tuple(call for _, calls in steps for call in calls), steps=tuple(steps))

    @cached_property
    def _jobs(self) -> list[Task]:
        return _read_jobs(self._top, self._prefer)


def _read_jobs(top: Folder, prefer: Prefer) -> list[Task]:
    """Those most likely to be the main test job come first. A file that is not a workflow is passed over."""
    ranked = []
    for path in top.matching(r"\.github/workflows/[^/]*\.ya?ml")[:MAX_WORKFLOWS]:
        workflow, stem = _read(top, path), posixpath.basename(path).partition(".")[0]
        if not (stem == AGENT_SETUP or _checks_changes(workflow.get("on"))):
            continue
        for name, job in islice(table(workflow, "jobs").items(), MAX_JOBS):
            if not isinstance(job, dict) or "environment" in job or _DELIVERS.search(name):
                continue
            if task := _Job(top, workflow, job, f"{path} ({name})").task(prefer):
                label = f"{stem} {name}"
                rank = (
                    bool(_SIDE_JOB.search(label)),
                    bool(_DELIVERS.search(stem)),
                    "test" not in label.lower(),
                )
                ranked.append((rank, task))
    return [task for _, task in sorted(ranked, key=lambda pair: pair[0])]


def _read(top: Folder, path: str) -> dict[str, Any]:
    try:
        return table(read_yaml(top.text(path).encode(), path, MAX_BYTES, unique_keys=False))
    except InputError:
        return {}


def _checks_changes(events: Any) -> bool:
    names = {
        name for name in (events if isinstance(events, list | dict) else [events]) if isinstance(name, str)
    }
    if set(table(events, "push")) == {"tags"}:
        names.remove("push")
    return bool(names & _EVENTS)


class _Job:
    def __init__(self, top: Folder, workflow: dict[str, Any], job: dict[str, Any], source: str) -> None:
        self._top = top
        self._workflow = workflow
        self._job = job
        self._source = source

    def task(self, prefer: Prefer) -> Task | None:
        """The first Linux combination of the matrix that has the preferred version of each tool."""
        steps = _steps(self._job)
        if any(
            "repository" in table(step, "with") and not table(step, "with").get("path") for step in steps[:2]
        ):
            return None  # it tests another repository
        linux = [
            contexts for contexts in map(self._contexts, _combinations(self._job)) if self._runs(contexts)
        ]
        if not linux:
            return None
        versions = [dict(self._versions(steps, contexts)) for contexts in linux]
        wanted = {
            tool: prefer(tool, offered)
            for tool in (*_TOOLS, "pnpm")
            if (offered := [found[tool] for found in versions if tool in found])
        }
        best = max(range(len(linux)), key=lambda at: len(versions[at].items() & wanted.items()))
        contexts = linux[best]
        containers = [table(held) for held in table(self._job, "services").values()]
        services = [
            from_container(
                fill(str(held.get("image")), contexts),
                _filled(table(held, "env"), contexts),
                fill(str(held.get("ports", "")), contexts),
            )
            for held in containers
        ]
        return Task(tuple(self._calls(steps, contexts)), wanted, tuple(filter(None, services)))

    def _contexts(self, matrix: dict[str, Any]) -> dict[str, Any]:
        contexts: dict[str, Any] = {
            "matrix": matrix,
            "runner": {"os": "Linux"},
            "github": {"workspace": "$GITHUB_WORKSPACE", "event_name": "pull_request"},
            "inputs": _defaults(table(self._workflow, "on", "workflow_call")),
            "env": {},
        }
        for holder in (self._workflow, self._job):
            contexts["env"] = contexts["env"] | _filled(table(holder, "env"), contexts)
        return contexts

    def _runs(self, contexts: dict[str, Any]) -> bool:
        elsewhere = _OTHER_SYSTEM.search(fill(str(self._job.get("runs-on")), contexts))
        return not elsewhere and may_hold(str(self._job.get("if", "true")), contexts)

    def _unfolded(
        self, steps: list[dict[str, Any]], contexts: dict[str, Any], nested: bool = False
    ) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        """The steps that would run, those of the repository's own composite actions among them."""
        for step in steps:
            if not may_hold(str(step.get("if", "true")), contexts):
                continue
            if (uses := str(step.get("uses"))).startswith("./") and not nested:
                paths = (join_path(uses, name) for name in ("action.yml", "action.yaml"))
                action = _read(self._top, next(filter(self._top.has, paths), ""))
                inputs = _defaults(action) | _filled(table(step, "with"), contexts)
                yield from self._unfolded(_steps(table(action, "runs")), contexts | {"inputs": inputs}, True)
            else:
                yield step, contexts

    def _versions(self, steps: list[dict[str, Any]], contexts: dict[str, Any]) -> Iterator[tuple[str, str]]:
        named = [(str(key), value) for key, value in contexts["matrix"].items() if isinstance(value, str)]
        for step, held in self._unfolded(steps, contexts):
            given = _filled(table(step, "with"), held)
            named += given.items()
            named += [("pnpm", given.get("version", ""))] * ("pnpm" in str(step.get("uses")))
            named.append(given.get("runtime", "").partition("@")[::2])
        for key, value in named:
            tool = re.sub(r"[-_]version$", "", key)
            if tool in (*_TOOLS, "pnpm") and re.fullmatch(r"v?\d+(\.\d+){0,2}(\.x)?|lts/\*|latest", value):
                yield tool, value.removeprefix("v").removesuffix(".x")

    def _calls(self, steps: list[dict[str, Any]], contexts: dict[str, Any]) -> Iterator[Call]:
        defaults = table(self._workflow, "defaults", "run") | table(self._job, "defaults", "run")
        for step, held in self._unfolded(steps, contexts):
            step = defaults | step
            shell = fill(str(step.get("shell", "bash")), held)
            if _SECRET.search(str(step)) or not re.match(r"(ba)?sh\b", shell) or "run" not in step:
                continue
            env = held["env"] | _filled(table(step, "env"), held)
            folder = fill(str(step.get("working-directory", "")), held).replace("$GITHUB_WORKSPACE", ".")
            script = fill(str(step["run"]), held | {"env": env})
            env = {name: value for name, value in env.items() if "$GITHUB_WORKSPACE" not in value}
            for call in read_calls(script, join_path("", folder), env):
                yield replace(call, via=(self._source,))


def _steps(holder: dict[str, Any]) -> list[dict[str, Any]]:
    return _tables(holder.get("steps"))[:MAX_STEPS]


def _tables(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _filled(values: Mapping[str, Any], contexts: Mapping[str, Any]) -> dict[str, str]:
    return {
        name: fill(value, contexts) if isinstance(value, str) else UNKNOWN for name, value in values.items()
    }


def _defaults(holder: dict[str, Any]) -> dict[str, str]:
    return {name: str(table(held).get("default", UNKNOWN)) for name, held in table(holder, "inputs").items()}


def _combinations(job: dict[str, Any]) -> list[dict[str, Any]]:
    matrix = table(job, "strategy", "matrix")
    axes = {
        name: values if isinstance(values, list) else [UNKNOWN]
        for name, values in matrix.items()
        if name not in ("include", "exclude")
    }
    rows = islice(product(*axes.values()), MAX_COMBINATIONS) if axes else ()
    found = [dict(zip(axes, row, strict=True)) for row in rows]
    for unwanted in _tables(matrix.get("exclude"))[:MAX_COMBINATIONS]:
        found = [row for row in found if any(row.get(key) != value for key, value in unwanted.items())]
    added = []
    for extra in _tables(matrix.get("include"))[:MAX_COMBINATIONS]:
        fitting = [row for row in found if all(row[key] == extra[key] for key in extra if key in axes)]
        for row in fitting:
            row.update(extra)
        added += [] if fitting else [extra]
    return [*found, *added][:MAX_COMBINATIONS] or [{}]
