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
        """This candidate command as a discovered `Suite` in its project's folder."""
        folder, found = self.project.folder.path, self.candidate
        return Suite(
            folder=folder, command=found.command, discovered=True, source=found.source, rank=self.rank
        )

    @property
    def key(self) -> str:
        """Hash of this option's suite, by which the cache records that it worked."""
        return cache_key(self.suite.model_dump())


class SuiteRanking:
    """Orders each project's candidate test commands, and chooses the one that works."""

    def __init__(
        self, projects: Projects, config: RepoConfig, memory: Callable[[], Path], shared: bool
    ) -> None:
        """`memory` returns the folder that records which command worked. It is written if `shared`."""
        self._projects = projects
        self._config = config
        self._memory = memory
        self._shared = shared
        self._options: dict[Project, list[SuiteOption]] = {}
        self._ranked: dict[Project, list[SuiteOption]] = {}
        self._by_suite: dict[Suite, SuiteOption] = {}

    def checks(self, project: Project) -> list[Suite]:
        """A project's discovered lint, type and build commands as suites, noted for `option_of`."""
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
            record = self._choice_file(options)
            with suppress(OSError, ValueError):
                worked = record.read_text()
                options.sort(key=lambda option: option.key != worked)
            self._options[project] = options
        return self._options[project]

    def option_of(self, suite: Suite) -> SuiteOption | None:
        """The project and candidate that a discovered suite or check came from. None if configured."""
        return self._by_suite.get(suite)

    def alternatives(self, suite: Suite) -> list[Suite]:
        """The other candidate test commands of the project that this suite belongs to."""
        option = self.option_of(suite)
        options = next((each for each in self._options.values() if option in each), [])
        return [each.suite for each in options if each != option]

    def in_use(self, project: Project) -> CandidateCommand | None:
        """The project's best discovered test command. None if remend.yml gives one, or there is none.

        Every command in the project gets this candidate's variables and services.
        """
        if self._config.command("test", project.folder.path):
            return None
        return next((option.candidate for option in self.options(project)), None)

    def choose(self, suite: Suite, run: Callable[[Suite], Result], afresh: bool = False) -> Suite:
        """Run the candidate test commands of the suite's project in turn; return the first that works.

        If none works, return the one that passes most tests. The choice is remembered, and is tried first the
        next time, unless `afresh`. A suite with no alternatives is returned without being run.
        """
        option = self.option_of(suite)
        project = next((project for project, each in self._options.items() if option in each), None)
        if not project or len(options := self._options[project]) < 2:
            return suite
        passed = {}
        for option in self._ranked[project] if afresh else options:
            result = _for_project(run(option.suite), option, project)
            passed[option] = result.passed
            if result.works and (result.cases or result.limit or not option.candidate.names_tests):
                break
        else:
            option = max(passed, key=passed.__getitem__)
        if self._shared and passed[option] and option != options[0]:
            with suppress(OSError):  # a full disk costs only the time to find out again
                write_atomically(self._choice_file(options), option.key.encode())
        # Not `sort`, during which another thread would find the list empty.
        options[:] = sorted(options, key=lambda each: each != option)
        return option.suite

    def _choice_file(self, options: Sequence[SuiteOption]) -> Path:
        """The path of the file that records which of these options last worked."""
        return self._memory() / cache_key(sorted(option.key for option in options))


def _for_project(result: Result, option: SuiteOption, project: Project) -> Result:
    """Keep only the project's own tests in a result, if the suite was that of its whole workspace."""
    if option.project.folder == project.folder:
        return result
    own = (case for case in result.cases or () if within(case.file or "", project.folder.path))
    return result.model_copy(update={"cases": tuple(own)})
