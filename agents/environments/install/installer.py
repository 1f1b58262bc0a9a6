"""Provides the toolchains and dependencies that a command needs, for the baseline or a changed tree."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

from agents.environments import advice, services
from agents.environments.config import RepoConfig
from agents.environments.discovery.spec import CommandSpec
from agents.environments.ecosystems import Project
from agents.environments.install.inputs import is_source, shown_with_network
from agents.environments.install.install_cache import Install, InstallCache
from agents.environments.install.plans import InstallPlan, InstallSite, plan, script
from agents.environments.install.prepared import PreparedCommand, UsedInstall
from agents.environments.install.provisioning import Toolchains
from agents.environments.results import Problem
from agents.environments.sandbox_runtime import SandboxRuntime
from agents.environments.toolchains import Requirement, Toolchain
from agents.environments.tree_folder import Folder
from agents.workspace.history import History


class Installer:
    """Provides the toolchains and installs the dependencies that a `CommandSpec` asks for."""

    def __init__(
        self,
        top: Folder,
        config: RepoConfig,
        toolchains: Toolchains,
        runtime: SandboxRuntime,
        history: History,
    ) -> None:
        """`top` is the root of the baseline commit."""
        self._top = top
        self._config = config
        self._toolchains = toolchains
        self._cache = InstallCache(runtime, history)
        self._plan = cache(lambda site, *rest: plan(site, config, *rest))
        # An install also serves the tree with the lock files that it wrote.
        self._relocked: dict[tuple[InstallSite, str], tuple[InstallPlan, Install]] = {}

    def close(self) -> None:
        """Release the cached installs in use, so that they may be evicted."""
        self._cache.close()

    def prepare(self, spec: CommandSpec, tree: str) -> PreparedCommand:
        """Install what the spec needs on this tree. What fails is listed in the result's `problems`."""
        prepared = PreparedCommand(spec, tree)
        for service in spec.services:
            prepared.toolchains += self.provided(services.requirements(service))
        for project in spec.projects:
            prepared.problems += self._unprovided(project)
        if sites := self._sites(spec):
            changed = self._top.repository.changed_paths(self._top.tree, tree)
            for site, users in sites:
                prepared.toolchains += site.toolchains
                self._install(site, users, changed, prepared)
        return prepared

    def requirements(self, project: Project) -> list[Requirement]:
        """The toolchains and versions to use for a project.

        A configured `setup` was written for the machine's toolchains, so those are used if acceptable.
        """
        if not self._config.command("setup", project.folder.path):
            return project.requirements
        return list(map(self._toolchains.without_fetching, project.requirements))

    def missing(self, projects: Iterable[Project]) -> list[Problem]:
        """A problem for each toolchain that is not installed and cannot be fetched."""
        needed = dict.fromkeys(each for project in projects for each in self.requirements(project))
        return list(filter(None, map(self._toolchains.lacking, needed)))

    def provided(self, requirements: Iterable[Requirement]) -> list[Toolchain]:
        """Find or download a toolchain for each requirement, leaving out those that cannot be had."""
        return [
            found for found in map(self._toolchains.provide, requirements) if isinstance(found, Toolchain)
        ]

    def _unprovided(self, project: Project) -> list[Problem]:
        """A problem for each toolchain of the project that can be neither found nor downloaded."""
        found = map(self._toolchains.provide, self.requirements(project.owner))
        return [each for each in found if isinstance(each, Problem)]

    def _sites(self, spec: CommandSpec) -> list[tuple[InstallSite, list[Project]]]:
        """The places to install in, each with the projects that use it: one per `setup` or other project.

        Projects whose toolchains cannot be found or downloaded are left out.
        """
        usable = [project for project in spec.projects if not self._unprovided(project)]
        sites = []
        for setup in spec.setups:
            outermost = {project.ecosystem: project for project in reversed(setup.projects)}.values()
            installed = [project for project in outermost if not self._unprovided(project)]
            site = self._site(self._top.at(setup.folder), installed, setup.script, spec.command)
            sites.append((site, [project for project in usable if project in setup.projects]))
        for project in usable:
            if not any(project in setup.projects for setup in spec.setups):
                day = spec.as_of.get(project.owner)
                owner = replace(project.owner, as_of=day) if day else project.owner
                sites.append((self._site(project.root, [owner], None, spec.command), [project]))
        return sites

    def _site(
        self, folder: Folder, projects: Sequence[Project], setup: str | None, command: str
    ) -> InstallSite:
        """Build the `InstallSite` for these projects, with their toolchains and the command's runner."""
        asked = script(project.test_runner.install_script(command) for project in projects)
        toolchains = self.provided(each for project in projects for each in self.requirements(project))
        return InstallSite(folder, tuple(projects), setup, asked, tuple(toolchains))

    def _install(
        self, site: InstallSite, users: list[Project], changed: list[str], prepared: PreparedCommand
    ) -> None:
        """Find or run the install for a site, and add it and any problems to `prepared`.

        The baseline's install is used unless the `changed` paths invalidate it. Then the changed tree is
        installed, and its new lock files are taken. If that fails, the baseline's is kept, with a problem.
        """
        top = Folder(self._top.repository, prepared.relocked)
        if known := self._relocked.get((site, top.tree)):
            prepared.installs.append(UsedInstall(*known, users, _is_stale(*known, top)))
            return
        wanted = self._plan(site, self._top.tree, "baseline")
        install = self._cache.get(wanted) if wanted else None
        outdated = set(filter(site.reads, changed))
        if wanted and install:
            outdated.update(install.inputs.outdated(wanted, top))
        if outdated:
            if not (attempts := self._plans_for_change(site, top, outdated, install)):
                return
            failures: dict[str, Problem] = {}
            for attempt in attempts:
                again = self._cache.get(attempt, install)
                if not again.problem:
                    wanted, install = attempt, again
                    self._take_locks(attempt, again, prepared)
                    break
                failures[attempt.mode] = again.problem
            else:
                # The baseline's install still lets a model look around, and the problem blocks any proof.
                prepared.problems.append(failures.get("manifests") or failures["offline"])
        if wanted and install:
            if install.problem:
                prepared.problems.append(install.problem)
            prepared.installs.append(UsedInstall(wanted, install, users, _is_stale(wanted, install, top)))

    def _plans_for_change(
        self, site: InstallSite, top: Folder, outdated: set[str], baseline: Install | None
    ) -> list[InstallPlan]:
        """The plans for installing a changed tree, offline or from its manifests, the likelier first."""
        shown = shown_with_network(top, outdated, baseline.inputs.versions if baseline else ())
        # With no source beside it a `setup` may fail. The discovered install knows of manifests alone.
        may_guess = all(map(site.is_manifest, outdated))
        left_out = baseline.record.left_out if baseline else ()
        plans = [
            self._plan(site, top.tree, "offline"),
            self._plan(site, top.tree, "manifests", shown, may_guess, left_out),
        ]
        if any(map(site.is_manifest, outdated)) and site.installed:
            plans.reverse()
        return list(filter(None, plans))

    def _take_locks(self, used: InstallPlan, install: Install, prepared: PreparedCommand) -> None:
        """Put the lock files that an install wrote into `prepared.relocked`; report withheld ones."""
        record = install.record
        prepared.problems += (advice.stale_lock(path, bool(record.left_out)) for path in record.withheld)
        if record.locks:
            prepared.relocked = self._top.repository.tree_with(prepared.relocked, record.locks)
            self._relocked[used.site, prepared.relocked] = used, install


def _is_stale(used: InstallPlan, install: Install, top: Folder) -> bool:
    """Whether the project itself must be built again, since its install saw other sources."""
    if used.mode == "manifests":
        return True
    if not used.sees_files:
        return False
    inputs = install.inputs
    edited = any(is_source(path) or used.compiles(path) for path in inputs.edited(top))
    return edited or any(map(used.compiles, inputs.added_or_deleted(top)))
