"""Runs one command on one checkout, with its installs mounted and its services started."""

import os
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from shlex import join, quote

from agents.environments import advice
from agents.environments.cache import cache_key
from agents.environments.command_builder import CommandBuilder
from agents.environments.ecosystems import ECOSYSTEMS, Project
from agents.environments.ecosystems.base import BuildCache, InstallFacts
from agents.environments.execution.builds import Build
from agents.environments.execution.reports import files_in, printed_cases, read_cases
from agents.environments.execution.scratch import ScratchSpace
from agents.environments.install.plans import in_folder
from agents.environments.install.prepared import PreparedCommand, UsedInstall
from agents.environments.results import Problem, Result
from agents.environments.sandbox_runtime import SandboxRuntime
from agents.environments.tree_folder import Folder
from agents.project.commands import CommandUsage
from agents.reports.tap import read_tap
from agents.sandbox import FinishedProcess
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


class CommandRun:
    """One command on one checkout, with its toolchains, installs, build folders and services."""

    def __init__(
        self,
        runtime: SandboxRuntime,
        checkout: Checkout,
        scratch: Path,
        prepared: PreparedCommand,
        build_folder: Callable[[Build], Path],
    ) -> None:
        """Set up the mounts, variables and preliminary steps. `build_folder` lends a build's folder."""
        reports = scratch / "reports"
        reports.mkdir(parents=True)
        self._checkout = checkout
        self._top = Folder(checkout.repository, checkout.tree)
        self._prepared = prepared
        self._builder = builder = CommandBuilder(runtime.sandbox, checkout, runtime.cancel)
        self._reports, self._reports_inside = reports, builder.mount(reports, "/remend/reports", "write")
        self._steps: list[str] = []
        self._build_folder = build_folder
        self._cancel = runtime.cancel
        builder.add_toolchains(prepared.toolchains)
        for used in prepared.installs:
            self._mount_install(used)
        for project in prepared.spec.projects:
            if not any(project in used.projects for used in prepared.installs):  # it has nothing to install
                self._activate(project, "", "")
            project.package_manager.activate(builder, project)
        builder.configure(prepared.spec.env)
        for service in prepared.spec.services:
            self._add_step(
                "service", join(["bash", f"{builder.probes}/service.sh", service.start, service.ready])
            )

    def share(self, scratch_space: ScratchSpace | None) -> None:
        """Mount the scratch space for this command, if one is given."""
        if scratch_space:
            scratch_space.mount(self._builder)

    def run(self, command: str, seconds: float | None, whole_output: bool) -> Result:
        """Run a model's command, and return its result with a tree of the files as it left them.

        Problems are put at the top of the output, which is what the model reads.
        """
        self._steps.append(listing_step(f"{self._reports_inside}/listing"))
        result = self._execute(command, seconds)
        installs = [used.install.entry / "files" for used in self._prepared.installs]
        tree, left_out = read_changes(self._checkout, command, self._reports / "listing", installs)
        notes = "".join(
            f"[{problem.summary}]\n{problem.error}".strip() + "\n\n" for problem in result.problems
        )
        output = notes + (result.output if whole_output else advice.clip(result.output, MAX_OUTPUT))
        return result.model_copy(update={"output": output, "tree": tree, "left_out": left_out})

    def test(self, command: str, seconds: float | None, whole_output: bool) -> Result:
        """Run a command with every test runner's reporter attached, and read the results."""
        self._builder.env["REMEND_REPORTS"] = self._reports_inside
        for ecosystem in ECOSYSTEMS:  # a script may start any runner
            ecosystem.test_runner.attach(self._builder, self._prepared.spec.projects, command)
        trace = self._reports.with_name("trace")
        trace.mkdir()
        self._builder.env["REMEND_TRACE"] = self._builder.mount(trace, "/remend/trace", "write")
        result = self._execute(command, seconds)
        patterns = [
            p.test_runner.files.reports for p in self._prepared.spec.projects if p.test_runner.files.reports
        ]
        cases = read_cases(self._reports, self._checkout.folder, self._top, patterns)
        runners = dict.fromkeys(project.test_runner for project in self._prepared.spec.projects)
        printed = [test for runner in runners for test in runner.read_output(result.output)]
        if cases is None and not printed:
            printed = read_tap(result.output) or []
        if printed:
            cases = (*(cases or ()), *printed_cases(printed, self._top, CommandUsage.read(command).paths))
        output = result.output if whole_output else advice.clip(result.output, MAX_OUTPUT)
        return result.model_copy(update={"output": output, "cases": cases, "trace": _names_in(trace)})

    def _mount_install(self, used: UsedInstall) -> None:
        """Mount an install, point its projects' tools at it, and add a rebuild step if it is stale."""
        builder, install = self._builder, used.install
        prefix = builder.mount(install.entry / "prefix", f"/remend/{install.key}", "overlay")
        builder.env["PREFIX"] = prefix
        if used.plan.custom:
            builder.prepend("PATH", f"{prefix}/bin")
        for project in dict.fromkeys([*used.plan.projects, *used.projects]):
            self._activate(project, prefix, install.key)
        if used.plan.sees_files:
            self._checkout.make_newer_than(install.time_ns)
        self._add_files(used)
        if used.stale:
            for project in used.plan.projects:
                if link := in_folder(project.root.path, project.in_tree(self._top.tree).steps.link):
                    self._add_step("link", join(["bash", "-ec", link]))

    def _activate(self, project: Project, prefix: str, install: str) -> None:
        """Set the variables that point a project's tools at an install, and mount its build folder.

        `prefix` is the install's path and `install` its cache key. Where the tool expects the build folder
        inside the project, a step is added that links it there.
        """
        facts, cache = project.package_manager.facts, project.ecosystem.build_cache
        build = self._mount_build(project, cache, install) if cache else ""
        # A command can delete a link, as `rm -rf _build` does. It could not delete a mount.
        if cache and cache.link and not self._top.at(project.root.path).holds(cache.link):
            link = quote(f"./{project.root.full(cache.link)}")
            self._steps.append(f"[ -e {link} ] || ln -s {quote(build)} {link} 2>/dev/null")
        self._builder.activate(facts.env, project.folders, prefix, build)
        self._builder.env |= facts.run_env

    def _mount_build(self, project: Project, cache: BuildCache, install: str) -> str:
        """Mount the project's cached build folder as writable, and return its path in the sandbox."""
        name, owner = project.ecosystem.name, self._top.repository.cache_name
        warm_up = partial(self._warm_up, project.package_manager.facts, cache.warm_up)
        build = Build(
            toolchain=cache_key(name, [toolchain.identity for toolchain in self._prepared.toolchains]),
            project=cache_key(owner, project.root.path, install, self._builder.root),
            settings=cache_key(self._prepared.spec.env, cache.key(self._top, self._prepared.spec.command)),
            other_files=self._top.all_but_edits_to(project.layout.sources),
            cache_file=cache.configure_cache,
            remembers_options=bool(cache.link),
            warm_up=warm_up if cache.warm_up else None,
        )
        return self._builder.mount(
            self._build_folder(build), f"/remend/build/{build.project}-{name}", "write"
        )

    def _warm_up(self, facts: InstallFacts, script: str, folder: Path) -> bool:
        """Run an ecosystem's warm-up script to fill a build folder. Returns whether it succeeded.

        All repositories share the folder, so the script gets none of this one's code or variables.
        """
        builder = CommandBuilder(self._builder.sandbox, self._checkout, self._cancel)
        builder.add_toolchains(self._prepared.toolchains)
        build = builder.mount(folder, "/remend/build", "write")
        builder.activate(facts.env, [""], f"{build}/prefix", build)
        builder.env |= facts.run_env
        return builder.run(f'set -e; cd "$(mktemp -d)"\n{script}').exit_code == 0

    def _add_files(self, used: UsedInstall) -> None:
        """Add a step that copies the install's generated files into the checkout; mount node_modules.

        The copy runs in the sandbox, where links are safe.
        """
        builder, files = self._builder, used.install.entry / "files"
        if not any(files.iterdir()):
            return
        inside = quote(builder.mount(files, f"/remend/{used.install.key}-files"))
        skip = "--exclude=node_modules" if builder.sandbox.isolated else ""
        self._steps.append(f"tar -C {inside} {skip} -cf - . | tar -xkf - 2>/dev/null")
        for path in used.install.record.modules:
            place = self._checkout.folder / path
            if (
                self._checkout.contains(place)
                and place.parent.is_dir()
                and (place.is_dir() or not place.exists())
            ):
                builder.mount(files / path, f"{builder.root}/{path}", "overlay")

    def _add_step(self, name: str, command: str) -> None:
        """Add a step before the command. If it fails, its output is kept and the command still runs."""
        log = quote(f"{self._reports_inside}/{name}")
        self._steps.append(f"env -u REMEND_REPORTS {command} >{log}.log 2>&1 || mv {log}.log {log}.failed")

    def _execute(self, command: str, seconds: float | None) -> Result:
        """Run the preliminary steps and the command in the sandbox, and collect any problems.

        If services are needed and there is no sandbox, nothing runs, and the result says so.
        """
        builder, tree = self._builder, self._checkout.tree
        if self._prepared.spec.services and not builder.sandbox.isolated:
            return Result(command=command, exit_code=None, output="", tree=tree, problems=(_NO_SERVICES,))
        finished = builder.run("\n".join([*self._steps, f"exec bash -c {quote(command)}"]), seconds=seconds)
        output = (
            finished.output if builder.sandbox.isolated else finished.output.replace(f"{builder.root}/", "")
        )
        return Result(
            command=command,
            exit_code=finished.exit_code,
            output=output,
            tree=tree,
            limit=finished.limit,
            seconds=finished.seconds,
            problems=(*self._prepared.problems, *self._failed_steps(), *self._not_found(command, finished)),
        )

    def _failed_steps(self) -> list[Problem]:
        """A problem, with its log, for each rebuild or service step that failed before the command."""
        failed = []
        for path in files_in(self._reports):
            if path.name in _FAILURES:
                with path.open(errors="replace") as log:
                    error = advice.clip(log.read(MAX_OUTPUT * 50), advice.MAX_ERROR).strip()
                failed.append(_FAILURES[path.name].model_copy(update={"error": error}))
        return failed

    def _not_found(self, command: str, finished: FinishedProcess) -> list[Problem]:
        """A problem for each of the command's programs that the shell could not find (exit code 127).

        There are none if preparing the command already reported a problem.
        """
        if finished.exit_code != 127 or self._prepared.problems:
            return []
        programs = dict.fromkeys(CommandUsage.read(command).programs)
        return [advice.missing(name) for name in programs if f" {name}: command not found" in finished.output]


def _names_in(folder: Path) -> tuple[str, ...]:
    """The sorted names of a folder's entries, at most MAX_TRACE of them."""
    with os.scandir(folder) as entries:
        return tuple(sorted(entry.name for entry in islice(entries, MAX_TRACE)))
