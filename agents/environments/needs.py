"""Works out what a command needs, and has it installed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from agents.code.paths import is_test
from agents.environments import advice
from agents.environments.config import Override, Recipe, Service
from agents.environments.folder import Folder, ancestors, within
from agents.environments.installs import Install, Installer
from agents.environments.plans import Plan, Site, base_python, digest, plan
from agents.environments.projects import Project, Projects
from agents.environments.results import Problem, Suite
from agents.environments.shell import Command
from agents.sandbox import Sandbox
from agents.workspace.checkout import folders_of


@dataclass(frozen=True)
class Needs:
    projects: tuple[Project, ...] = ()
    places: tuple[str, ...] = ("",)  # the paths whose overrides apply
    plain: bool = False  # the command only reads or moves files
    pytest: bool = False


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
    relocked: str  # the tree with the lock files that its installs wrote
    parts: list[Part] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


class Planner:
    def __init__(self, top: Folder, recipe: Recipe, sandbox: Sandbox, installer: Installer) -> None:
        self._top = top
        self._recipe = recipe
        self._sandbox = sandbox
        self._installer = installer
        self._plan = cache(self._new_plan)

    @cached_property
    def projects(self) -> Projects:
        return Projects(self._top)

    def for_command(self, text: str, tree: str, focus: Sequence[str]) -> Needs:
        """A command is about the paths that it names; failing that, those that changed, or the focus."""
        command = Command.read(text)
        if not command.programs:
            return Needs(plain=True)
        changed = self._changed(tree)
        # Tests come first, so that a reproducer gets the same install before and after the fix.
        hints = [self._named(command, tree), list(filter(is_test, changed)), changed, list(focus), [""]]
        hints = list(filter(None, hints))
        projects = self.projects.needed_by(
            command, hints, next(filter(None, map(self.projects.around, hints)), [])
        )
        return Needs(
            tuple(projects), (*(p.folder.path for p in projects), *hints[0]), pytest="pytest" in text
        )

    def for_suite(self, suite: Suite) -> Needs:
        """This depends on no patch, so that both sides of a comparison run alike."""
        below = [p for p in self.projects.all if within(p.folder.path, suite.folder)]
        here = [p for p in below if p.folder.path == suite.folder]
        projects = [p for p in here if p.steps.test == suite.command]
        named = self._named(command := Command.read(suite.command, suite.folder), self._top.tree)
        if not projects:
            likely = [p for p in here if p.declared] or [p for p in below if p.has_tests]
            likely = [p for p in likely or self.projects.nearest(suite.folder) if not self.missing([p])]
            projects = self.projects.needed_by(command, [named, [suite.folder]], likely)
        others = {p.folder.path for p in below if p not in projects} - {suite.folder}
        covered = [
            folder
            for folder, held in self._recipe.paths.items()
            if within(folder, suite.folder) and not held.test and others.isdisjoint(ancestors(folder))
        ]
        places = (suite.folder, *(project.folder.path for project in projects), *named, *covered)
        return Needs(tuple(projects), places, pytest="pytest" in suite.command)

    def _named(self, command: Command, tree: str) -> list[str]:
        files = self._top.repository.entries(tree)
        folders = folders_of(self._top.repository, self._top.tree)
        return [path for path in command.paths if path in files or path in folders]

    def _changed(self, tree: str) -> list[str]:
        return self._top.repository.changed_paths(self._top.tree, tree)

    def missing(self, projects: Iterable[Project]) -> list[Problem]:
        needed = {program: p.toolchain.name for p in projects for program in p.toolchain.needs}
        return [
            advice.missing(program, name)
            for program, name in needed.items()
            if not self._sandbox.which(program)
        ]

    def machine(self, projects: Iterable[Project]) -> str:
        """Stands for the versions of the projects' toolchains, without running them."""
        programs = sorted({program for project in projects for program in project.toolchain.needs})
        paths = [
            base_python(),
            *(Path(found).resolve() for found in map(self._sandbox.which, programs) if found),
        ]
        return digest(self._sandbox.isolated, [(str(path), path.stat().st_mtime_ns) for path in paths])

    def services(self, places: Iterable[str]) -> list[Service]:
        found = (service for held in self._overrides(places) for service in held.services)
        return list({service.start: service for service in found}.values())

    def prepare(self, needs: Needs, tree: str) -> Prepared:
        services = [] if needs.plain else self.services(needs.places)
        layers = [service.env for service in services] + [held.env for held in self._overrides(needs.places)]
        env = {name: value for layer in layers for name, value in layer.items()}
        prepared = Prepared(needs.projects, env, services, tree, problems=self.missing(needs.projects))
        if needs.plain:
            return prepared
        changed = self._changed(tree)
        for site, users in self._sites(needs):
            self._install(site, users, changed, prepared)
        return prepared

    def _overrides(self, places: Iterable[str]) -> list[Override]:
        """Those that cover any of the places, the widest first."""
        scopes = {folder: held for place in places for folder, held in self._recipe.scopes(place)}
        return [scopes[folder] for folder in sorted(scopes, key=len)]

    def _sites(self, needs: Needs) -> list[tuple[Site, list[Project]]]:
        """A project has an install of its own, unless a `setup` covers it: that is one for all it covers."""
        usable = [project for project in needs.projects if not self.missing([project])]
        given = {self._recipe.command("setup", place) for place in needs.places}
        sites = []
        for folder, setup in sorted(filter(None, given)):
            covered = [
                p
                for p in self.projects.all
                if self._recipe.command("setup", p.folder.path) == (folder, setup)
            ]
            outermost = {p.toolchain: p for p in reversed(covered) if not self.missing([p])}
            users = [project for project in usable if project in covered]
            sites.append((Site(self._top.at(folder), tuple(outermost.values()), setup, needs.pytest), users))
        served = [project for _, users in sites for project in users]
        rest = (project for project in usable if project not in served)
        return sites + [(Site(p.root, (self.projects.owner(p),), None, needs.pytest), [p]) for p in rest]

    def _new_plan(self, site: Site, tree: str) -> Plan | None:
        return plan(site, tree, self._recipe, self.machine(site.projects))

    def _install(self, site: Site, users: list[Project], changed: list[str], prepared: Prepared) -> None:
        baseline = self._top.tree
        if not (wanted := self._plan(site, prepared.relocked if any(map(site.reads, changed)) else baseline)):
            return
        install = self._installer.get(wanted)
        prepared.problems += map(advice.stale_lock, install.made.withheld)
        if install.problem:
            prepared.problems.append(install.problem)
            if wanted.relocks and (fallback := self._plan(site, baseline)):
                wanted, install = fallback, self._installer.get(fallback)
        elif install.made.locks:
            prepared.relocked = self._top.repository.tree_with(prepared.relocked, install.made.locks)
            if locked := self._plan(site, prepared.relocked):
                self._installer.alias(locked, install)
        stale = wanted.relocks or install.made.native != wanted.native or any(map(wanted.compiles, changed))
        prepared.parts.append(Part(wanted, install, users, stale))
