"""Works out what a command needs, and has it installed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from agents.environments import advice, services
from agents.environments.config import Override, RepoConfig, Service
from agents.environments.discovery.projects import Projects
from agents.environments.discovery.ranking import Suites
from agents.environments.ecosystems import Candidate, Project
from agents.environments.folder import Folder, ancestors, within
from agents.environments.install.inputs import is_source, shown_with_network
from agents.environments.install.install_cache import Install, Installer
from agents.environments.install.plans import Plan, Site, plan, script
from agents.environments.install.provisioning import Toolchains
from agents.environments.results import Problem, Suite
from agents.environments.toolchains import Requirement, Toolchain
from agents.project.commands import Command
from agents.project.paths import is_test
from agents.workspace.checkout import folders_of


@dataclass(frozen=True)
class Needs:
    projects: tuple[Project, ...] = ()
    places: tuple[str, ...] = ("",)  # the paths whose overrides apply
    command: str = ""
    candidates: tuple[Candidate, ...] = ()  # those whose variables and services apply
    plain: bool = False  # the command only reads or moves files


@dataclass(frozen=True)
class Part:
    """One install, and the projects that the command uses it for."""

    plan: Plan
    install: Install
    projects: Sequence[Project]
    stale: bool  # what it built from the source does not match the tree


@dataclass
class Prepared:
    projects: Sequence[Project]
    env: dict[str, str]
    services: Sequence[Service]
    command: str
    relocked: str  # the tree with the lock files that its installs wrote
    toolchains: list[Toolchain] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


class Planner:
    def __init__(
        self,
        top: Folder,
        config: RepoConfig,
        projects: Projects,
        suites: Suites,
        toolchains: Toolchains,
        installer: Installer,
    ) -> None:
        self._top = top
        self._config = config
        self._projects = projects
        self._suites = suites
        self._toolchains = toolchains
        self._installer = installer
        self._plan = cache(lambda site, *rest: plan(site, config, *rest))
        # An install also serves the tree with the lock files that it wrote.
        self._relocked: dict[tuple[Site, str], tuple[Plan, Install]] = {}

    def for_command(self, text: str, tree: str, focus: Sequence[str]) -> Needs:
        """A command is about the paths that it names; failing that, those that changed, or the focus."""
        command = Command.read(text)
        if not command.programs:
            return Needs(plain=True)
        changed = self._changed(tree)
        # Tests come first, so that a reproducer gets the same install before and after the fix.
        hints = [self._named(command, tree), list(filter(is_test, changed)), changed, list(focus), [""]]
        hints = list(filter(None, hints))
        projects = self._projects.needed_by(
            command, hints, next(filter(None, map(self._projects.around, hints)), [])
        )
        return self.for_projects(projects, hints[0], text)

    def for_projects(self, projects: Sequence[Project], paths: Iterable[str], command: str = "") -> Needs:
        places = (*(project.folder.path for project in projects), *paths)
        return Needs(
            tuple(projects), places, command, tuple(filter(None, map(self._suites.in_use, projects)))
        )

    def for_suite(self, suite: Suite) -> Needs:
        """This depends on no patch, so that both sides of a comparison run alike."""
        below = [p for p in self._projects.all if within(p.folder.path, suite.folder)]
        here = [p for p in below if p.folder.path == suite.folder]
        option = self._suites.option_of(suite)
        projects = [option.project] if option else []
        named = self._named(command := Command.read(suite.command, suite.folder), self._top.tree)
        if not projects:
            likely = [p for p in here if p.declared] or [p for p in below if p.has_tests]
            likely = [p for p in likely or self._projects.nearest(suite.folder) if not self.missing([p])]
            projects = self._projects.needed_by(command, [named, [suite.folder]], likely)
        others = {p.folder.path for p in below if p not in projects} - {suite.folder}
        covered = [
            folder
            for folder, held in self._config.paths.items()
            if within(folder, suite.folder) and not held.test and others.isdisjoint(ancestors(folder))
        ]
        places = (suite.folder, *named, *covered)
        needs = self.for_projects(projects, places, suite.command)
        return replace(needs, candidates=(option.candidate,)) if option else needs

    def _named(self, command: Command, tree: str) -> list[str]:
        files = self._top.repository.entries(tree)
        folders = folders_of(self._top.repository, self._top.tree)
        return [path for path in command.paths if path in files or path in folders]

    def _changed(self, tree: str) -> list[str]:
        return self._top.repository.changed_paths(self._top.tree, tree)

    def requirements(self, project: Project) -> list[Requirement]:
        """A `setup` was written for the machine's toolchains, so those stay if the manifest accepts them."""
        if not self._config.command("setup", project.folder.path):
            return project.requirements
        return list(map(self._toolchains.without_fetching, project.requirements))

    def missing(self, projects: Iterable[Project]) -> list[Problem]:
        """The toolchains that are certain to be lacking."""
        needed = dict.fromkeys(each for project in projects for each in self.requirements(project))
        return list(filter(None, map(self._toolchains.lacking, needed)))

    def services(self, needs: Needs) -> list[Service]:
        """Those configured stand in place of those found, which would want the same ports."""
        given = [service for held in self._overrides(needs.places) for service in held.services]
        found = given or [service for candidate in needs.candidates for service in candidate.services]
        return list({service.start: service for service in found}.values())

    def prepare(self, needs: Needs, tree: str) -> Prepared:
        started = [] if needs.plain else self.services(needs)
        layers: list[Service | Candidate | Override] = [*started, *needs.candidates]
        layers += self._overrides(needs.places)
        env = {name: value for layer in layers for name, value in layer.env.items()}
        prepared = Prepared(needs.projects, env, started, needs.command, tree)
        if needs.plain:
            return prepared
        for service in started:
            prepared.toolchains += self._provided(services.requirements(service))
        changed = self._changed(tree)
        for site, users in self._sites(needs, prepared):
            prepared.toolchains += site.toolchains
            self._install(site, users, changed, prepared)
        return prepared

    def _provided(self, requirements: Iterable[Requirement]) -> list[Toolchain]:
        return [
            found for found in map(self._toolchains.provide, requirements) if isinstance(found, Toolchain)
        ]

    def _unprovided(self, project: Project) -> list[Problem]:
        found = map(self._toolchains.provide, self.requirements(project.owner))
        return [each for each in found if isinstance(each, Problem)]

    def _overrides(self, places: Iterable[str]) -> list[Override]:
        """Those that cover any of the places, the widest first."""
        scopes = {folder: held for place in places for folder, held in self._config.scopes(place)}
        return [scopes[folder] for folder in sorted(scopes, key=len)]

    def _sites(self, needs: Needs, prepared: Prepared) -> list[tuple[Site, list[Project]]]:
        """A project has an install of its own, unless a `setup` covers it: that is one for all it covers."""
        prepared.problems += [problem for project in needs.projects for problem in self._unprovided(project)]
        usable = [project for project in needs.projects if not self._unprovided(project)]
        given = {self._config.command("setup", place) for place in needs.places}
        sites = []
        for folder, setup in sorted(filter(None, given)):
            covered = [
                p
                for p in dict.fromkeys([*self._projects.all, *usable])
                if self._config.command("setup", p.folder.path) == (folder, setup)
                and (p.declared or p in self._projects.all)
            ]
            outermost = {p.ecosystem: p for p in reversed(covered)}.values()
            installed = [project for project in outermost if not self._unprovided(project)]
            users = [project for project in usable if project in covered]
            sites.append((self._site(self._top.at(folder), installed, setup, needs.command), users))
        served = [project for _, users in sites for project in users]
        rest = (project for project in usable if project not in served)
        return sites + [(self._site(p.root, [p.owner], None, needs.command), [p]) for p in rest]

    def _site(self, folder: Folder, projects: Sequence[Project], setup: str | None, command: str) -> Site:
        asked = script(project.test_runner.install_script(command) for project in projects)
        toolchains = self._provided(each for project in projects for each in self.requirements(project))
        return Site(folder, tuple(projects), setup, asked, tuple(toolchains))

    def _install(self, site: Site, users: list[Project], changed: list[str], prepared: Prepared) -> None:
        """Use the baseline's install, unless the tree has changed something that it depends on."""
        top = Folder(self._top.repository, prepared.relocked)
        if known := self._relocked.get((site, top.tree)):
            prepared.parts.append(Part(*known, users, _is_stale(*known, top)))
            return
        wanted = self._plan(site, self._top.tree, "baseline")
        install = self._installer.get(wanted) if wanted else None
        outdated = set(filter(site.reads, changed))
        if wanted and install:
            outdated.update(install.inputs.outdated(wanted, top))
        if outdated:
            if not (attempts := self._plans_for_change(site, top, outdated, install)):
                return
            failures: dict[str, Problem] = {}
            for attempt in attempts:
                again = self._installer.get(attempt, install)
                if not again.problem:
                    wanted, install = attempt, again
                    self._take_locks(attempt, again, prepared)
                    break
                failures[attempt.mode] = again.problem
            else:
                # The baseline's install still lets a model look around, and the problem blocks any proof.
                prepared.problems.append(failures.get("manifests") or failures["offline"])
        if wanted and install:
            prepared.problems += [install.problem] if install.problem else []
            prepared.parts.append(Part(wanted, install, users, _is_stale(wanted, install, top)))

    def _plans_for_change(
        self, site: Site, top: Folder, outdated: set[str], baseline: Install | None
    ) -> list[Plan]:
        """The ways to install a changed tree, the more likely first."""
        shown = shown_with_network(top, outdated, baseline.inputs.versions if baseline else ())
        # With no source beside it a `setup` may fail. The discovered install knows of manifests alone.
        may_guess = all(map(site.is_manifest, outdated))
        plans = [
            self._plan(site, top.tree, "offline"),
            self._plan(site, top.tree, "manifests", shown, may_guess),
        ]
        if any(map(site.is_manifest, outdated)) and site.installed:
            plans.reverse()
        return list(filter(None, plans))

    def _take_locks(self, used: Plan, install: Install, prepared: Prepared) -> None:
        prepared.problems += map(advice.stale_lock, install.made.withheld)
        if install.made.locks:
            prepared.relocked = self._top.repository.tree_with(prepared.relocked, install.made.locks)
            self._relocked[used.site, prepared.relocked] = used, install


def _is_stale(used: Plan, install: Install, top: Folder) -> bool:
    """Whether the project itself must be built again, since its install saw other sources."""
    if used.mode == "manifests":
        return True
    if not used.sees_files:
        return False
    inputs = install.inputs
    edited = any(is_source(path) or used.compiles(path) for path in inputs.edited(top))
    return edited or any(map(used.compiles, inputs.added_or_deleted(top)))
