"""Orders each project's candidate test commands, and remembers which of them worked."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agents.environments.cache import cache_key, write_atomically
from agents.environments.config import RepoConfig
from agents.environments.discovery.projects import Projects
from agents.environments.ecosystems import CandidateCommand, Project
from agents.environments.results import Result, Suite
from agents.environments.tree_folder import within


@dataclass(frozen=True)
class SuiteOption:
    """One way to test or check a project."""

    project: Project
    candidate: CandidateCommand
    rank: int = 0

    @property
    def suite(self) -> Suite:
        folder, found = self.project.folder.path, self.candidate
        return Suite(
            folder=folder, command=found.command, discovered=True, source=found.source, rank=self.rank
        )

    @property
    def key(self) -> str:
        return cache_key(self.suite.model_dump())


class SuiteRanking:
    def __init__(
        self, projects: Projects, config: RepoConfig, memory: Callable[[], Path], shared: bool
    ) -> None:
        """`memory` gives the folder that records which candidate worked. Unless `shared`, it is only read."""
        self._projects = projects
        self._config = config
        self._memory = memory
        self._shared = shared
        self._options: dict[Project, list[SuiteOption]] = {}
        self._ranked: dict[Project, list[SuiteOption]] = {}
        self._by_suite: dict[Suite, SuiteOption] = {}

    def checks(self, project: Project) -> list[Suite]:
        options = [SuiteOption(project, candidate) for candidate in project.checks]
        self._by_suite |= {option.suite: option for option in options}
        return [option.suite for option in options]

    def options(self, project: Project) -> list[SuiteOption]:
        """The ways to test a project, the one that last worked first.

        Its workspace's come after its own, since some workspaces can be tested only from their root.
        """
        if project not in self._options:
            pairs = [(build, each) for build in self._projects.builds(project) for each in build.tests]
            options = [SuiteOption(build, candidate, rank) for rank, (build, candidate) in enumerate(pairs)]
            self._by_suite |= {option.suite: option for option in options}
            if options and (workspace := project.owner) != project:
                self.options(workspace)
                options += self._ranked[workspace]
            self._ranked[project] = list(options)
            record = self._record(options)
            with suppress(OSError, ValueError):
                worked = record.read_text()
                options.sort(key=lambda option: option.key != worked)
            self._options[project] = options
        return self._options[project]

    def option_of(self, suite: Suite) -> SuiteOption | None:
        """Where a discovered suite or check came from. None for one that was configured."""
        return self._by_suite.get(suite)

    def alternatives(self, suite: Suite) -> list[Suite]:
        """The other commands that may be the one to test this suite's project with."""
        option = self.option_of(suite)
        options = next((each for each in self._options.values() if option in each), [])
        return [each.suite for each in options if each != option]

    def in_use(self, project: Project) -> CandidateCommand | None:
        """The candidate whose variables and services any command in this project gets."""
        if self._config.command("test", project.folder.path):
            return None
        return next((option.candidate for option in self.options(project)), None)

    def choose(self, suite: Suite, run: Callable[[Suite], Result], afresh: bool = False) -> Suite:
        """The first of a project's candidates that works when `run`, or else the one that passes most.

        The one that last worked is tried first, unless `afresh`.
        """
        option = self.option_of(suite)
        project = next((project for project, each in self._options.items() if option in each), None)
        if not project or len(options := self._options[project]) < 2:
            return suite
        passed = {}
        for option in self._ranked[project] if afresh else options:
            passed[option] = (result := _for_project(run(option.suite), option, project)).passed
            if result.works and (result.cases or result.limit or not option.candidate.names_tests):
                break
        else:
            option = max(passed, key=passed.__getitem__)
        if self._shared and passed[option] and option != options[0]:
            with suppress(OSError):  # a full disk costs only the time to find out again
                write_atomically(self._record(options), option.key.encode())
        # Not `sort`, during which another thread would find the list empty.
        options[:] = sorted(options, key=lambda each: each != option)
        return option.suite

    def _record(self, options: Sequence[SuiteOption]) -> Path:
        return self._memory() / cache_key(sorted(option.key for option in options))


def _for_project(result: Result, option: SuiteOption, project: Project) -> Result:
    """Keep only the member's own tests, if the suite is that of its whole workspace."""
    if option.project.folder == project.folder:
        return result
    own = (case for case in result.cases or () if within(case.file or "", project.folder.path))
    return result.model_copy(update={"cases": tuple(own)})
