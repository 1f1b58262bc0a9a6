"""Answers what to run for a path, and what each command needs. It only reads git trees."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from agents.environments.config import Override, RepoConfig, Service
from agents.environments.discovery import runners
from agents.environments.discovery.command_files import CommandFiles
from agents.environments.discovery.projects import Projects
from agents.environments.discovery.ranking import SuiteRanking
from agents.environments.discovery.spec import CommandSpec, SetupCommand
from agents.environments.ecosystems import CandidateCommand, Project
from agents.environments.results import Suite
from agents.environments.tree_folder import Folder, ancestors, within
from agents.project.commands import CommandUsage
from agents.project.paths import is_test
from agents.workspace.checkout import folders_of

MAX_DEPENDENTS = 20
_EXAMPLE_FOLDER = re.compile(r"(^|/)(examples?|docs?|website|playground|bench\w*|templates?)(/|$)")


class Discovery:
    """Finds the test and check commands for a path, and what each command needs installed.

    Commands come from remend.yml where it gives them, and otherwise from the baseline's projects.
    """

    def __init__(
        self,
        top: Folder,
        config: RepoConfig,
        focus: Sequence[str],
        projects: Projects,
        ranking: SuiteRanking,
        has_toolchains: Callable[[Project], bool],
    ) -> None:
        self.projects = projects
        self.ranking = ranking
        self._top = top
        self._config = config
        self._focus = focus
        self._has_toolchains = has_toolchains

    def suites(self, paths: Sequence[str] = ()) -> list[Suite]:
        """The test suites for these paths; with none, for the focus paths or the whole repository."""
        if paths := paths or self._focus:
            return self._suites_for(paths)
        places = ["", *self._config.paths, *(project.folder.path for project in self.projects.all)]
        return list(dict.fromkeys(suite for place in places for suite in self._suites_for([place])))

    def dependent_suites(self, paths: Sequence[str]) -> list[Suite]:
        """The suites of the other projects in the repository that use the code in these paths.

        Examples and docs count only if they have a configured command. At most `MAX_DEPENDENTS` are returned.
        """
        own, found = self._suites_for(paths), []
        for project in self.projects.depending_on(paths):
            if given := self._config.command("test", project.folder.path):
                found.append(Suite(folder=given[0], command=given[1]))
            elif project.has_tests and not _EXAMPLE_FOLDER.search(project.folder.path):
                found += [option.suite for option in self.ranking.options(project)[:1]]
        return [suite for suite in dict.fromkeys(found) if suite not in own][:MAX_DEPENDENTS]

    def checks(self, paths: Sequence[str] = ()) -> list[Suite]:
        """The lint, type and build commands for these paths: the configured ones, or else discovered.

        With no paths, they are those of the focus paths, or else of the root and the configured folders.
        """
        given, projects = self._configured_or_projects(
            "check", paths or self._focus or ["", *self._config.paths]
        )
        found = dict.fromkeys(check for project in projects for check in self.ranking.checks(project))
        return [*given, *found]

    def expects_tests(self, suite: Suite) -> bool:
        """False for the suite of a project that has no test files yet."""
        option = self.ranking.option_of(suite)
        return not option or option.project.has_tests

    def can_narrow(self, tree: str, suite: Suite, files: Sequence[str]) -> bool:
        """True if the suite's runner can be told to run only these files."""
        return runners.narrowed_suite(Folder(self._top.repository, tree), suite, files) != suite.from_root

    def is_manifest(self, path: str) -> bool:
        """True if the install of one of the repository's projects reads this file."""
        return bool(self.projects.reading([path]))

    def is_runner_config(self, path: str) -> bool:
        """True if this file can change which tests and checks run, or how they are judged."""
        return runners.is_runner_config(path) or self._command_files([path]).decides(path)

    def with_baseline_runner(self, tree: str) -> str:
        """Build `tree` with the baseline's settings and scripts for tests and checks. Returns its id.

        The rest of the tree is kept, including its changes to dependencies.
        """
        repository = self._top.repository
        files = self._command_files(self._changed_paths(tree))
        tree = repository.tree_with(tree, runners.restorations(self._top, Folder(repository, tree)))
        return repository.tree_with(tree, files.restorations(Folder(repository, tree)))

    def spec_for_command(self, text: str, tree: str, always_install: bool = False) -> CommandSpec:
        """Work out the projects, services and variables that an arbitrary shell command needs.

        The projects are those of the paths that the command names, else of the changed paths, else of the
        focus. A command that only reads or moves files needs no install, unless `always_install`.
        """
        command = CommandUsage.read(text)
        if not (command.programs or always_install):
            return CommandSpec(env=self._config.env)  # it only reads or moves files
        changed = self._changed_paths(tree)
        # Tests come first, so that a reproducer gets the same install before and after the fix.
        changed_tests = list(filter(is_test, changed))
        sources = [self._existing_paths(command, tree), changed_tests, changed, self._focus, [""]]
        hints = [paths for paths in sources if paths]
        likely: list[Project] = []
        for paths in hints:
            if likely := self.projects.around(paths):
                break
        if not command.programs:
            return replace(self.spec_for_projects(likely, hints[0], text), services=())
        return self.spec_for_projects(self.projects.needed_by(command, hints, likely), hints[0], text)

    def spec_for_projects(
        self, projects: Sequence[Project], paths: Iterable[str], command: str = ""
    ) -> CommandSpec:
        """The setups, services and variables that a command in these projects needs.

        The entries of remend.yml that cover `paths` apply, as well as those that cover the projects.
        """
        candidates = filter(None, map(self.ranking.in_use, projects))
        return self._spec(command, projects, paths, list(candidates))

    def spec_for_suite(self, suite: Suite) -> CommandSpec:
        """Work out the projects, setups, services and variables that a suite or check needs.

        The answer depends only on the baseline, so that both sides of a comparison run alike.
        """
        command = CommandUsage.read(suite.command, suite.folder)
        named = self._existing_paths(command, self._top.tree)
        below = [project for project in self.projects.all if within(project.folder.path, suite.folder)]
        if option := self.ranking.option_of(suite):
            projects = [option.project]
        else:
            likely = [p for p in below if p.declared and p.folder.path == suite.folder]
            likely = likely or [p for p in below if p.has_tests] or self.projects.nearest(suite.folder)
            likely = list(filter(self._has_toolchains, likely))
            projects = self.projects.needed_by(command, [named, [suite.folder]], likely)
        paths = [suite.folder, *named]
        # The suite also covers configured folders below it, unless they have a suite or project of their own.
        others = {project.folder.path for project in below if project not in projects} - {suite.folder}
        for folder, override in self._config.paths.items():
            if within(folder, suite.folder) and not override.test and others.isdisjoint(ancestors(folder)):
                paths.append(folder)
        if option:
            return self._spec(suite.command, projects, paths, [option.candidate])
        return self.spec_for_projects(projects, paths, suite.command)

    def _spec(
        self,
        command: str,
        projects: Sequence[Project],
        paths: Iterable[str],
        candidates: list[CandidateCommand],
    ) -> CommandSpec:
        """Build a `CommandSpec` from the candidates and the remend.yml settings that cover the paths.

        Configured variables override discovered ones, and configured services replace discovered ones.
        """
        places = [*(project.folder.path for project in projects), *paths]
        scopes = {folder: override for place in places for folder, override in self._config.scopes(place)}
        overrides = [scopes[folder] for folder in sorted(scopes, key=len)]
        # Configured services replace discovered ones, which would want the same ports.
        services = [service for override in overrides for service in override.services]
        services = services or [service for candidate in candidates for service in candidate.services]
        services = list({service.start: service for service in services}.values())
        layers: list[Service | CandidateCommand | Override] = [*services, *candidates, *overrides]
        env = {name: value for layer in layers for name, value in layer.env.items()}
        return CommandSpec(command, tuple(projects), self._setups(projects, places), tuple(services), env)

    def _setups(self, projects: Sequence[Project], places: Sequence[str]) -> tuple[SetupCommand, ...]:
        """The configured `setup` commands that cover these paths, each with the projects it installs."""
        known = dict.fromkeys([*self.projects.all, *(project for project in projects if project.declared)])
        setups = []
        for given in sorted(filter(None, {self._config.command("setup", place) for place in places})):
            covered = (p for p in known if self._config.command("setup", p.folder.path) == given)
            setups.append(SetupCommand(*given, tuple(covered)))
        return tuple(setups)

    def _suites_for(self, paths: Sequence[str]) -> list[Suite]:
        """For each path, its configured test command or else its project's best discovered one."""
        given, projects = self._configured_or_projects("test", paths)
        return [*given, *(option.suite for p in projects for option in self.ranking.options(p)[:1])]

    def _configured_or_projects(self, key: str, paths: Sequence[str]) -> tuple[list[Suite], list[Project]]:
        """The configured `key` commands for these paths, and the projects of the paths that have none."""
        commands = {path: self._config.command(key, path) for path in paths}
        given = dict.fromkeys(filter(None, commands.values()))
        projects = self.projects.changed_by([path for path, command in commands.items() if not command])
        return [Suite(folder=folder, command=command) for folder, command in given], projects

    def _command_files(self, paths: Sequence[str]) -> CommandFiles:
        """The `CommandFiles` of the default test suites, and of these paths' suites and checks."""
        suites = dict.fromkeys([*self.suites(paths), *self.suites(), *self.checks(paths)])
        return CommandFiles(self._top, suites)

    def _existing_paths(self, command: CommandUsage, tree: str) -> list[str]:
        """The paths in a command that are files in `tree` or folders in the baseline."""
        files = self._top.repository.entries(tree)
        folders = folders_of(self._top.repository, self._top.tree)
        return [path for path in command.paths if path in files or path in folders]

    def _changed_paths(self, tree: str) -> list[str]:
        """The paths that differ between the baseline and `tree`."""
        return self._top.repository.changed_paths(self._top.tree, tree)
