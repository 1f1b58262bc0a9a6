"""One command on one checkout, with its installs and services around it."""

import os
import re
import threading
from itertools import islice
from pathlib import Path
from shlex import join, quote

from agents.environments import advice, recording
from agents.environments.folder import Folder
from agents.environments.needs import Part, Prepared
from agents.environments.plans import in_folder
from agents.environments.projects import Project
from agents.environments.results import Problem, Result
from agents.environments.shell import Command
from agents.environments.stage import Stage
from agents.environments.toolchains import PYTHON
from agents.sandbox import Finished, Sandbox
from agents.workspace.checkout import Checkout
from agents.workspace.command_changes import listing_step, read_changes

MAX_OUTPUT = 20_000
MAX_TRACE = 10_000

# What the steps ahead of the command leave in the report folder when they fail.
_FAILURES = {
    "link.failed": Problem(kind="install", summary="Building the project from the patched files failed."),
    "service.failed": Problem(kind="service", summary="A service did not start."),
}
_NO_SERVICES = Problem(
    kind="service",
    summary="Services need the sandbox: without it, tests could reach this machine's own servers.",
)


class Job:
    def __init__(
        self,
        sandbox: Sandbox,
        checkout: Checkout,
        scratch: Path,
        prepared: Prepared,
        cancel: threading.Event | None,
    ) -> None:
        reports = scratch / "reports"
        reports.mkdir(parents=True)
        self._checkout = checkout
        self._top = Folder(checkout.repository, checkout.tree)
        self._prepared = prepared
        self._stage = stage = Stage(sandbox, checkout, cancel)
        self._reports, self._reports_inside = reports, stage.show(reports, "/remend/reports", "write")
        self._steps: list[str] = []
        for part in prepared.parts:
            self._use(part)
        for project in prepared.projects:
            if project.toolchain is PYTHON:
                self._import_from_checkout(project)
        stage.configure(prepared.env)
        for service in prepared.services:
            self._add_step(
                "service", join(["bash", f"{stage.probes}/service.sh", service.start, service.ready])
            )

    def run(self, command: str, seconds: float | None) -> Result:
        """Problems are told in the output too, since that is what a model reads."""
        self._steps.append(listing_step(f"{self._reports_inside}/listing"))
        result = self._execute(command, seconds)
        installs = [part.install.entry / "files" for part in self._prepared.parts]
        tree, left_out = read_changes(self._checkout, command, self._reports / "listing", installs)
        notes = "".join(
            f"[{problem.summary}]\n{problem.error}".strip() + "\n\n" for problem in result.problems
        )
        return result.model_copy(update={"output": notes + result.output, "tree": tree, "left_out": left_out})

    def test(self, command: str, seconds: float | None, whole_output: bool) -> Result:
        scripts = [project.folder.text("package.json") for project in self._prepared.projects]
        indirect = re.search(r"\b(npm|pnpm|yarn)\b", command)
        recording.attach(
            self._stage, self._reports_inside, "\n".join([command, *(scripts if indirect else [])])
        )
        trace = self._reports.with_name("trace")
        trace.mkdir()
        self._stage.env["REMEND_TRACE"] = self._stage.show(trace, "/remend/trace", "write")
        result = self._execute(command, seconds, whole_output)
        jvm = any(project.toolchain.name in ("Maven", "Gradle") for project in self._prepared.projects)
        cases = recording.read_cases(self._reports, self._checkout.folder, self._top, jvm)
        return result.model_copy(update={"cases": cases, "trace": _names_in(trace)})

    def _use(self, part: Part) -> None:
        stage, install = self._stage, part.install
        prefix = stage.show(install.entry / "prefix", f"/remend/{install.key}", "overlay")
        stage.env["PREFIX"] = prefix
        for project in dict.fromkeys([*part.plan.projects, *part.projects]):
            stage.activate(project, prefix)
            stage.env |= project.toolchain.offline
        if part.plan.sees_files:
            self._checkout.make_newer_than(install.time_ns)
        self._add_files(part)
        if part.stale:
            for project in part.plan.projects:
                if link := in_folder(project.root.path, project.steps_in(self._top.tree).link):
                    self._add_step("link", join(["bash", "-ec", link]))

    def _add_files(self, part: Part) -> None:
        """Lay out what the install added to its checkout. The copy runs inside, where links are harmless."""
        stage, files = self._stage, part.install.entry / "files"
        if not any(files.iterdir()):
            return
        inside = quote(stage.show(files, f"/remend/{part.install.key}-files"))
        skip = "--exclude=node_modules" if stage.sandbox.isolated else ""
        self._steps.append(f"tar -C {inside} {skip} -cf - . | tar -xkf - 2>/dev/null")
        for path in part.install.made.modules:
            place = self._checkout.folder / path
            if (
                self._checkout.contains(place)
                and place.parent.is_dir()
                and (place.is_dir() or not place.exists())
            ):
                stage.show(files / path, f"{stage.root}/{path}", "overlay")

    def _import_from_checkout(self, project: Project) -> None:
        for name in ("", "src"):
            folder = self._top.at(project.folder.full(name).rstrip("/"))
            if not folder.has("__init__.py") and (not name or folder.files):
                self._stage.prepend("PYTHONPATH", f"{self._stage.root}/{folder.path}".rstrip("/"))

    def _add_step(self, name: str, command: str) -> None:
        """A step that fails leaves its output behind, and the command still runs."""
        log = quote(f"{self._reports_inside}/{name}")
        self._steps.append(f"env -u REMEND_REPORTS {command} >{log}.log 2>&1 || mv {log}.log {log}.failed")

    def _execute(self, command: str, seconds: float | None, whole_output: bool = False) -> Result:
        stage, tree = self._stage, self._checkout.tree
        if self._prepared.services and not stage.sandbox.isolated:
            return Result(command=command, exit_code=None, output="", tree=tree, problems=(_NO_SERVICES,))
        finished = stage.run("\n".join([*self._steps, f"exec bash -c {quote(command)}"]), seconds=seconds)
        output = finished.output if stage.sandbox.isolated else finished.output.replace(f"{stage.root}/", "")
        return Result(
            command=command,
            exit_code=finished.exit_code,
            output=output if whole_output else advice.clip(output, MAX_OUTPUT),
            tree=tree,
            limit=finished.limit,
            seconds=finished.seconds,
            problems=(*self._prepared.problems, *self._failed_steps(), *self._not_found(command, finished)),
        )

    def _failed_steps(self) -> list[Problem]:
        failed = []
        for path in recording.files_in(self._reports):
            if path.name in _FAILURES:
                with path.open(errors="replace") as log:
                    error = advice.clip(log.read(MAX_OUTPUT * 50), advice.MAX_ERROR).strip()
                failed.append(_FAILURES[path.name].model_copy(update={"error": error}))
        return failed

    def _not_found(self, command: str, finished: Finished) -> list[Problem]:
        if finished.exit_code != 127 or self._prepared.problems:
            return []
        programs = dict.fromkeys(Command.read(command).programs)
        return [advice.missing(name) for name in programs if f" {name}: command not found" in finished.output]


def _names_in(folder: Path) -> tuple[str, ...]:
    with os.scandir(folder) as entries:
        return tuple(sorted(entry.name for entry in islice(entries, MAX_TRACE)))
