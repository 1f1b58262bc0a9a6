"""Chooses between today's dependency versions and those of the baseline commit's date.

The choice is made by running a few of the baseline's test files, so no change under test has a say in it.
"""

import posixpath
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from pathlib import Path

from agents.environments.cache import cache_key, write_atomically
from agents.environments.config import RepoConfig
from agents.environments.discovery.discovery import Discovery
from agents.environments.discovery.runners import narrowed_suite
from agents.environments.discovery.spec import CommandSpec
from agents.environments.ecosystems import Project
from agents.environments.ecosystems.base import NO_UPLOAD_DATES
from agents.environments.execution.executor import Executor
from agents.environments.install.installer import Installer
from agents.environments.install.prepared import PreparedCommand
from agents.environments.results import Problem, Result, Suite
from agents.environments.sandbox_runtime import SandboxRuntime
from agents.environments.tree_folder import Folder
from agents.project.paths import is_borrowed
from agents.workspace.git import GitError

# When a new release breaks a younger commit, that is the bug to fix, and older versions would hide it.
MIN_AGE = timedelta(days=90)
SAMPLE_FILES = 4
SAMPLE_SECONDS = 60


@dataclass(frozen=True)
class _VersionChoice:
    """The date of the dependency versions that a project gets, and a note for users on why."""

    as_of: date | None = None  # None for today's versions
    note: str = ""


class DependencyVersions:
    """Installs today's dependency versions, or an old baseline's own if only those work."""

    def __init__(
        self,
        top: Folder,
        config: RepoConfig,
        discovery: Callable[[], Discovery],
        installer: Installer,
        executor: Executor,
        memory: Callable[[], Path],
        runtime: SandboxRuntime,
    ) -> None:
        """`memory` returns the folder that records the installs in which today's versions worked."""
        self._top = top
        self._config = config
        self._discovery = discovery
        self._installer = installer
        self._executor = executor
        self._memory = memory
        self._runtime = runtime
        self._choices: dict[Project, _VersionChoice] = {}
        self._locks: dict[Project, threading.Lock] = {}

    def prepare(self, spec: CommandSpec, tree: str) -> PreparedCommand:
        """Install what the spec needs on this tree, with the versions chosen for each of its projects.

        The first call for a project may run sample tests to choose. Any note on the choice is added to the
        result's problems. A project with a configured `setup` is left to that.
        """
        configured = [project for setup in spec.setups for project in setup.projects]
        owners = dict.fromkeys(project.owner for project in spec.projects if project not in configured)
        choices = {owner: self._choice(owner) for owner in owners}
        as_of = {owner: choice.as_of for owner, choice in choices.items() if choice.as_of}
        prepared = self._installer.prepare(replace(spec, as_of=as_of), tree)
        prepared.problems += [Problem(kind="dated", summary=c.note) for c in choices.values() if c.note]
        return prepared

    def chosen(self, project: Project) -> Project:
        """The project with `as_of` set, if older dependency versions have been chosen for it so far."""
        as_of = self._choices.get(project.owner, _VersionChoice()).as_of
        return replace(project, as_of=as_of) if as_of else project

    def _choice(self, project: Project) -> _VersionChoice:
        """The dependency versions for a project, chosen on the first call and then remembered."""
        with self._locks.setdefault(project, threading.Lock()):
            if project not in self._choices:
                self._choices[project] = self._choose(project)
            return self._choices[project]

    def _choose(self, project: Project) -> _VersionChoice:
        """Choose between today's dependency versions and the commit's by running sample tests.

        The older ones are tried only if the commit is old, has no lock file, and fails with today's.
        """
        earliest = project.package_manager.earliest_date(project)
        if not earliest or datetime.now(UTC).date() - self._commit_day < MIN_AGE:
            return _VersionChoice()
        today = self._sample_failure(project, None)
        if not today:
            return _VersionChoice()
        day = max(self._versions_date(project), earliest)
        dated = self._sample_failure(project, day)
        where = f" in `{project.root.path}`" if project.root.path else ""
        reason = f"The baseline{where} does not work with today's dependency versions"
        if dated and any(NO_UPLOAD_DATES in problem.error for problem in dated.problems):
            return _VersionChoice(
                note=f"{reason}, and those of {day} cannot be installed: {NO_UPLOAD_DATES}."
            )
        if dated and not _is_clearly_better(dated, today):
            return _VersionChoice()
        toolchains = self._installer.provided(replace(project, as_of=day).requirements)
        names = ", ".join(f"{each.tool.title} {each.version}" for each in toolchains)
        return _VersionChoice(day, f"{reason}, so tests ran with the versions of {day}, on {names}.")

    def _sample_failure(self, project: Project, as_of: date | None) -> Result | None:
        """Run a few baseline test files with the dependency versions of `as_of` (None: today's).

        Returns None if one of the project's test commands works, or else the best of the failed results. A
        success with today's versions is recorded on disk, so that the same install is not tested again.
        """
        tree = self._top.repository.tree_of(self._top.tree)
        tested = next((p for p in [project, *project.peers] if p.owner == project and p.has_tests), project)
        sample, failures = _sample_test_files(tested), []
        for suite in self._suites(tested):
            spec = replace(self._discovery().spec_for_suite(suite), as_of={project: as_of} if as_of else {})
            prepared = self._installer.prepare(spec, tree)
            command = narrowed_suite(self._top, suite, sample)
            not_run = Result(command=command, exit_code=None, output="", tree=tree)
            if (result := not_run.with_problems(*prepared.problems)).blocked:
                failures.append(result)
                break
            # Only a success with today's versions is remembered, and only for the install that was tried.
            # So an accidental failure is never stored as a choice.
            installs = [(used.install.key, used.install.time_ns) for used in prepared.installs]
            marker = self._memory() / cache_key(suite.model_dump(), command, installs)
            if not tested.has_tests or marker.exists():
                return None
            result = self._executor.test(prepared, tree, command, SAMPLE_SECONDS, for_suite=True)
            if result.works:
                if self._runtime.shared_cache and result.passed and not as_of:
                    with suppress(OSError):  # a full disk costs only the time to try again
                        write_atomically(marker, b"")
                return None
            failures.append(result)
        return max(
            failures, key=lambda each: (not each.blocked, each.passed, _count_loaded(each)), default=None
        )

    def _suites(self, project: Project) -> list[Suite]:
        """The project's configured test command, then its discovered ones in their original order.

        The discovered ones are included because a configured one may need files that the baseline lacks.
        """
        options = sorted(self._discovery().ranking.options(project), key=lambda option: option.rank)
        suites = [option.suite for option in options if option.project == project]
        if given := self._config.command("test", project.folder.path):
            suites.insert(0, Suite(folder=given[0], command=given[1]))
        return suites

    @cached_property
    def _commit_day(self) -> date:
        """The date of the baseline commit, in UTC."""
        return _day(self._top.repository.line("log", "-1", "--format=%ct", self._top.tree))

    def _versions_date(self, project: Project) -> date:
        """The date to take an old commit's dependency versions from.

        It is the first of the commit's month, or the day on which a manifest last changed if that is later.
        So neighbouring commits share an install, and none gets a release from after its own day.
        """
        first = self._commit_day.replace(day=1)
        nearby = (path for path in project.root.files if path.count("/") < 2 and not is_borrowed(path))
        paths = [project.root.full(path) for path in nearby if project.layout.is_manifest(path)]
        options = ["-1", "--first-parent", "--format=%ct", f"--since={first}T00:00:00Z"]
        try:
            changed = paths and self._top.repository.line("log", *options, self._top.tree, "--", *paths)
        except GitError:  # a partial clone may lack the earlier trees
            return self._commit_day
        return min(_day(changed), self._commit_day) if changed else first


def _day(timestamp: str) -> date:
    """The UTC date of a Unix timestamp."""
    return datetime.fromtimestamp(int(timestamp), UTC).date()


def _sample_test_files(project: Project) -> list[str]:
    """Pick a few of a project's test files of middling size, as paths from the repository's root.

    Folders with few test files tend to hold fixtures, and are left out.
    """
    paths = [project.folder.full(path) for path in project.test_files]
    counts = Counter(map(posixpath.dirname, paths))
    fullest = max(counts.values(), default=0)
    usual = [path for path in paths if 4 * counts[posixpath.dirname(path)] >= fullest]
    entries = project.folder.repository.entries(project.folder.tree)
    usual.sort(key=lambda path: entries[path].size)
    start = max(len(usual) - SAMPLE_FILES, 0) // 2
    return sorted(usual[start : start + SAMPLE_FILES])


def _is_clearly_better(dated: Result, today: Result) -> bool:
    """True if the failing run with older dependencies got clearly further than that with today's.

    If either is blocked, that decides. Otherwise the older run must pass over 25% more tests or, if neither
    passes any, load over 25% more. A few more may be chance.
    """
    if dated.blocked or today.blocked:
        return not dated.blocked
    if dated.passed or today.passed:
        return 4 * dated.passed > 5 * today.passed
    return 4 * _count_loaded(dated) > 5 * _count_loaded(today)


def _count_loaded(result: Result) -> int:
    """The number of tests that got as far as running or being skipped."""
    return sum(case.status != "error" for case in result.cases or ())
