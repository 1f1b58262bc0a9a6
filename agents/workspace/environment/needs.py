"""Works out what a command needs, and has it installed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from agents.workspace.environment import advice
from agents.workspace.environment.config import Override, Recipe, Service
from agents.workspace.environment.folder import Folder, ancestors
from agents.workspace.environment.installs import Install, Installer
from agents.workspace.environment.plans import Plan, base_python, digest, plan
from agents.workspace.environment.projects import Project, Projects
from agents.workspace.environment.results import Problem
from agents.workspace.environment.shell import Command
from agents.workspace.sandbox import Sandbox


@dataclass(frozen=True)
class Needs:
    projects: tuple[Project, ...] = ()
    places: tuple[str, ...] = ("",)  # the paths whose overrides apply
    plain: bool = False  # the command only reads or moves files
    pytest: bool = False


@dataclass(frozen=True)
class Site:
    """Where one install runs."""

    folder: Folder
    members: tuple[Project, ...]  # the projects that it installs
    users: tuple[Project, ...]  # those that the command is about
    setup: str | None = None


@dataclass(frozen=True)
class Part:
    """One install, and the projects that the command uses it for."""

    plan: Plan
    install: Install
    projects: Sequence[Project]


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

    @cached_property
    def projects(self) -> Projects:
        return Projects(self._top)

    def needs(self, text: str, tree: str, focus: Sequence[str]) -> Needs:
        """A command is about the paths that it names; failing that, those that changed, or the focus."""
        command, repository = Command.read(text), self._top.repository
        if not command.programs:
            return Needs(plain=True)
        known = {folder for path in repository.entries(tree) for folder in ancestors(path)}
        named = [path for path in command.paths if path in known]
        hints = [
            paths for paths in (named, repository.changed_paths(self._top.tree, tree), focus, [""]) if paths
        ]
        projects = self.projects.needed_by(command, hints)
        places = (*(project.folder.path for project in projects), *hints[0])
        return Needs(tuple(projects), places, pytest="pytest" in text)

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
        found = (service for _, held in self._overrides(places) for service in held.services)
        return list({service.start: service for service in found}.values())

    def prepare(self, needs: Needs, tree: str) -> Prepared:
        services = [] if needs.plain else self.services(needs.places)
        layers = [*services, *(held for _, held in self._overrides(needs.places))]
        env = {name: value for layer in layers for name, value in layer.env.items()}
        prepared = Prepared(needs.projects, env, services, tree, problems=self.missing(needs.projects))
        if needs.plain:
            return prepared
        for site in self._sites(needs):
            self._install(site, needs.pytest, prepared)
        return prepared

    def _overrides(self, places: Iterable[str]) -> list[tuple[str, Override]]:
        """Those that cover any of the places, the widest first."""
        scopes = {folder: held for place in places for folder, held in self._recipe.scopes(place)}
        return sorted(scopes.items(), key=lambda scope: len(scope[0]))

    def _sites(self, needs: Needs) -> list[Site]:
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
            sites.append(Site(self._top.at(folder), tuple(outermost.values()), tuple(users), setup))
        served = [project for site in sites for project in site.users]
        return sites + [Site(p.root, (self.projects.owner(p),), (p,)) for p in usable if p not in served]

    def _install(self, site: Site, pytest: bool, prepared: Prepared) -> None:
        def planned(tree: str) -> tuple[Plan, str] | None:
            found = plan(site.members, site.folder, tree, self._recipe, site.setup, pytest)
            return found and (found, found.key(self.machine(site.members)))

        if not (wanted := planned(prepared.relocked)):
            return
        install = self._installer.get(*wanted)
        if install.problem:
            prepared.problems.append(install.problem)
            if wanted[0].relocks and (fallback := planned(self._top.tree)):
                wanted, install = fallback, self._installer.get(*fallback)
        elif install.made.locks:
            prepared.relocked = self._top.repository.tree_with(prepared.relocked, install.made.locks)
            if locked := planned(prepared.relocked):
                self._installer.alias(locked[1], install)
        prepared.parts.append(Part(wanted[0], install, site.users))
