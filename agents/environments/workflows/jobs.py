"""Follows one run of a workflow's job through its steps, for one combination of its matrix."""

import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

from agents.environments.config import Service
from agents.environments.services import from_container
from agents.environments.tree_folder import table, within
from agents.environments.workflows.expressions import INCOMPLETE, Contexts, as_text, fill, fill_table, holds
from agents.environments.workflows.matrix import tables
from agents.environments.workflows.run_steps import WORKSPACE, exported, possibly_exported, script_calls
from agents.environments.workflows.tasks import WorkflowTask
from agents.environments.workflows.versions import TOOLS, plain_version
from agents.project.shell import CHECKOUT, UNKNOWN, join_path

MAX_STEPS = 100  # of a job or of an action
MAX_STEPS_IN_ALL = 300  # of a job with its actions
MAX_ACTION_DEPTH = 4
GITHUB = {"workspace": WORKSPACE, "event_name": "pull_request", **INCOMPLETE}

_SECRET = re.compile(r"\bsecrets\s*[.\[)]|\bgithub\.token\b")
_OTHER_SYSTEM = re.compile(r"(?i)windows|mac|\bwin|osx|bsd|-arm\b")
_LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class _WorkflowStep:
    """One step of a job, with the contexts that its expressions are evaluated in."""

    keys: dict[str, Any]
    contexts: Contexts

    @property
    def inputs(self) -> dict[str, str]:
        """The step's `with` table, with its expressions evaluated."""
        return fill_table(self.keys.get("with"), self.contexts)

    @property
    def script(self) -> str:
        """The step's `run` script with its expressions filled in.

        Empty unless it is a sh or bash script that needs no secret.
        """
        shell = fill(as_text(self.keys.get("shell", "bash")), self.contexts)
        readable = re.match(r"(ba)?sh\b", shell) and not _SECRET.search(str(self.keys))
        return fill(as_text(self.keys.get("run")), self.contexts) if readable else ""

    @property
    def folder(self) -> str:
        """The step's working directory, as an absolute path on the CI runner."""
        return join_path(WORKSPACE, fill(as_text(self.keys.get("working-directory")), self.contexts))


class JobRun:
    """One run of a workflow's job, for one set of inputs and one combination of its matrix."""

    def __init__(
        self,
        workflow: dict[str, Any],
        job: dict[str, Any],
        contexts: Contexts,
        read: Callable[[str], dict[str, Any]],
    ) -> None:
        """`contexts` has the job's `inputs` and `matrix`. `read` parses a YAML file of the repository."""
        self._job = job
        self._read = read
        self._defaults = table(workflow, "defaults", "run") | table(job, "defaults", "run")
        self._contexts = {**contexts, "runner": {"os": "Linux", **INCOMPLETE}}
        self._env = fill_table(workflow.get("env"), self._contexts)
        self._contexts["job"] = {"services": self._service_ports(), **INCOMPLETE}
        self._env |= fill_table(job.get("env"), self._contexts | {"env": self._env})
        self._env = fill_table(table(job, "container").get("env"), self._contexts) | self._env
        self._contexts["env"] = self._env
        self._checkout = self._find_checkout()

    @property
    def is_usable(self) -> bool:
        """Whether the job runs on Linux, on a checkout of this repository."""
        runs_on = fill(str(self._job.get("runs-on")), self._contexts)
        return UNKNOWN not in self._checkout and not _OTHER_SYSTEM.search(runs_on)

    @cached_property
    def versions(self) -> dict[str, str]:
        """The version of each tool that the job's matrix or setup actions name, by tool."""
        named = [(key, as_text(value)) for key, value in self._contexts["matrix"].items()]
        for step in self._steps(setup_only=True):
            inputs = step.inputs
            named += inputs.items()
            if "pnpm" in str(step.keys.get("uses")):
                named.append(("pnpm", inputs.get("version", "")))
            runtime, _, runtime_version = inputs.get("runtime", "").partition("@")
            named.append((runtime, runtime_version))
        versions = {}
        for key, value in named:
            tool, version = re.sub(r"[-_]version$", "", key), plain_version(value)
            if tool in TOOLS and version:
                versions[tool] = version
        return versions

    def task(self, source: str) -> WorkflowTask:
        """Convert the job to a `WorkflowTask`: its shell calls, tool versions and services.

        Paths are made relative to the repository, and services' host names become the loopback address.
        """
        services = self._services()
        steps = self._steps()
        calls = []
        for step in steps:
            for call in script_calls(step.script, step.folder, step.contexts["env"]):
                folder = self._in_repository(call.folder)
                if folder is None:
                    continue
                env = {name: self._portable(value) for name, value in call.env.items()}
                for host in services:
                    env = {name: _on_loopback(name, value, host) for name, value in env.items()}
                words = tuple(type(word)(self._portable(word)) for word in call.words)
                calls.append(replace(call, words=words, folder=folder, env=env, via=(source,)))
        return WorkflowTask(tuple(calls), self.versions, self._version_files(steps), tuple(services.values()))

    def _steps(self, setup_only: bool = False) -> list[_WorkflowStep]:
        """The steps that would run, with those of the repository's composite actions in their place.

        `setup_only` leaves out the job's scripts that cannot affect a version, which is much quicker.
        """
        own = [self._defaults | step for step in tables(self._job.get("steps"))]
        if setup_only:
            own = [step for step in own if "uses" in step or "GITHUB_ENV" in as_text(step.get("run"))]
        self._env = self._contexts["env"]  # the walk adds what each step exports
        walked = self._walk(own, self._contexts, {}, depth=0, certain=True)
        return [step for step in islice(walked, MAX_STEPS_IN_ALL) if step]

    def _walk(
        self,
        steps: list[dict[str, Any]],
        contexts: Contexts,
        outer_env: dict[str, str],
        depth: int,
        certain: bool,
    ) -> Iterator[_WorkflowStep | None]:
        """Yield each step, or None for a skipped one, followed by the steps of a local action it uses.

        Variables that a step exports are recorded for later ones. `outer_env` holds the variables of the
        calling steps. `certain` says that those are sure to run.
        """
        for keys in steps[:MAX_STEPS]:
            own_env = outer_env | fill_table(keys.get("env"), {**contexts, "env": self._env | outer_env})
            step = _WorkflowStep(keys, {**contexts, "env": self._env | own_env})
            runs = holds(keys.get("if"), step.contexts)
            yield None if runs is False else step
            if "GITHUB_ENV" in (text := as_text(keys.get("run"))):
                self._export(step, text, runs if certain or runs is False else None)
            uses = as_text(keys.get("uses"))
            if runs is not False and uses.startswith("./") and depth < MAX_ACTION_DEPTH:
                path = join_path(WORKSPACE, uses)
                action = self._action(path)
                defaults = {
                    name: table(held).get("default") for name, held in table(action, "inputs").items()
                }
                inputs = fill_table(defaults, step.contexts) | step.inputs
                inner = {**contexts, "inputs": inputs, "github": GITHUB | {"action_path": path}}
                inner_steps = tables(table(action, "runs").get("steps"))
                yield from self._walk(inner_steps, inner, own_env, depth + 1, certain and bool(runs))

    def _export(self, step: _WorkflowStep, text: str, runs: bool | None) -> None:
        """Record for later steps the variables that this step's script `text` writes to `$GITHUB_ENV`.

        `runs` is None if the step may not run. Then, or if the script cannot be read, their values are
        UNKNOWN.
        """
        if runs and (script := step.script):
            self._env = self._env | exported(script, step.folder, step.contexts["env"])
        elif runs is not False:
            self._env = self._env | possibly_exported(text)

    def _action(self, path: str) -> dict[str, Any]:
        """The parsed `action.yml` of the local action at this path on the runner, or {} if there is none."""
        folder = self._in_repository(path)
        if folder is None:
            return {}
        return self._read(join_path(folder, "action.yml")) or self._read(join_path(folder, "action.yaml"))

    def _find_checkout(self) -> str:
        """Where the job puts this repository. UNKNOWN if it checks out only other repositories."""
        has_others = False
        for keys in tables(self._job.get("steps"))[:MAX_STEPS]:
            is_checkout = as_text(keys.get("uses")).startswith("actions/checkout@")
            if not is_checkout or holds(keys.get("if"), self._contexts) is False:
                continue
            repository = as_text(table(keys, "with").get("repository"))
            if not repository or re.search(r"\bgithub\.(repository\b|event\.)", repository):
                return join_path(WORKSPACE, _WorkflowStep(keys, self._contexts).inputs.get("path", ""))
            has_others = True
        return UNKNOWN if has_others else WORKSPACE

    def _in_repository(self, path: str) -> str | None:
        """A path on the runner as a path from the repository's root, or None if it lies outside."""
        inside = within(path, self._checkout) and UNKNOWN not in path
        return join_path("", posixpath.relpath(path, self._checkout)) if inside else None

    def _portable(self, text: str) -> str:
        """Replace the runner's path of the checkout with CHECKOUT. Any other path of its own is UNKNOWN."""
        if WORKSPACE not in text:
            return text
        return re.sub(rf"{re.escape(self._checkout)}(?![\w.-])", CHECKOUT, text).replace(WORKSPACE, UNKNOWN)

    def _version_files(self, steps: list[_WorkflowStep]) -> dict[str, str]:
        """By tool, the repository's file that an input such as `node-version-file` names."""
        files = {}
        for step in steps:
            for key, value in step.inputs.items():
                tool = key.removesuffix("-version-file")
                if tool != key and (path := self._in_repository(join_path(WORKSPACE, value))):
                    files[tool] = path
        return files

    def _service_ports(self) -> dict[str, Any]:
        """The `job.services` context. A port that Docker would pick at random is the service's usual one."""
        services = {}
        for name, container in table(self._job, "services").items():
            ports = re.findall(r"(?:(\d+):)?(\d+)", fill(str(table(container).get("ports")), self._contexts))
            services[name] = {"ports": {inner: outer or inner for outer, inner in ports}, **INCOMPLETE}
        return services

    def _services(self) -> dict[str, Service]:
        """The service containers that Remend can stand in for, by host name."""
        services = {}
        for name, container in table(self._job, "services").items():
            keys = table(container) or {"image": container}
            image = fill(as_text(keys.get("image")), self._contexts)
            # A job in a container reaches a service by name, on the service's own port.
            ports = "" if self._job.get("container") else fill(str(keys.get("ports")), self._contexts)
            if service := from_container(image, fill_table(keys.get("env"), self._contexts), ports):
                services[name] = service
        return services


def _on_loopback(name: str, value: str, host: str) -> str:
    """Point a variable at the loopback if it names a service as a host, and not as a user or a database."""
    if value == host:
        return _LOOPBACK if re.search(r"(?i)host|server|addr", name) else value
    before = r"(?:(?<=@)|(?<=//)|(?<=(?i:host)=))"
    label = re.escape(host)
    return re.sub(rf"{before}{label}(?![\w.-]|[^/\s]*@)|^{label}(?=:\d+$)", _LOOPBACK, value)
