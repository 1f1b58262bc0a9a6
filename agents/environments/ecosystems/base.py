"""What an ecosystem is made of: a project layout, a package manager and a test runner.

File patterns are regular expressions that match the last whole parts of a path.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from shlex import quote
from typing import Protocol

from agents.environments.command_builder import CommandBuilder
from agents.environments.config import Service
from agents.environments.results import CaseResult
from agents.environments.toolchains import Requirement, ToolchainKind
from agents.environments.tree_folder import Folder, named
from agents.environments.workflows import AGENT_SETUP, Unwrap, Workflows, WorkflowTask, pinned_version
from agents.project.manifests import NOTHING, Manifests
from agents.project.paths import is_fixture, is_test
from agents.project.shell import ShellCall
from agents.reports.tap import TapTest
from agents.workspace.repository import Changes

MAX_CANDIDATES = 4
MAX_CHECKS = 5
# What an install as of a date prints before it fails, if the index does not say when releases were uploaded.
NO_UPLOAD_DATES = "the package index gives no upload dates"


@dataclass(frozen=True)
class InstallSteps:
    """Shell scripts, run with `set -e` where the project is installed. They keep things in `$PREFIX`."""

    tools: str = ""  # gets the package manager; runs before the repository's `setup` too
    install: str = ""  # runs on the baseline, unless `setup` replaces it
    relock: str = ""  # runs in place of `install`, on a patch's manifests with no source beside them
    linters: str = ""  # runs after `install` or `relock` if there is any check to run
    finish: str = ""  # runs last, after `setup` too
    link: str = ""  # runs offline before a command, when what `install` built from the source is out of date
    source: str = ""  # not a script: the files that these steps were derived from, for people to read


@dataclass(frozen=True)
class CandidateCommand:
    """A command that may be the one to test or check a project with, and the files that suggest it."""

    command: str
    source: str
    one_test: str = ""  # an example that runs one test, with FILE for a test file
    env: Mapping[str, str] = field(default_factory=dict, hash=False)
    services: tuple[Service, ...] = field(default=(), hash=False)
    names_tests: bool = True  # whether its runner is known to report test by test

    def after(self, builds: Sequence[str]) -> Iterator[CandidateCommand]:
        """Yield this candidate with the build commands put first. Yields nothing if `builds` is empty."""
        if builds:
            one_test = " && ".join([*builds, self.one_test])
            yield replace(self, command=" && ".join([*builds, self.command]), one_test=one_test)


@dataclass(frozen=True)
class SelectedTests:
    """The tests that a narrowed run must not leave out."""

    folder: Folder  # where the command runs, in the tree that it runs on
    files: tuple[str, ...]  # from that folder; empty if a case's file is not known
    cases: tuple[CaseResult, ...] = ()  # if given, only these of the files' tests are needed

    def all_named(self, pattern: str) -> bool:
        """True if there are selected files, and the name of each matches the pattern."""
        return bool(self.files) and all(named(pattern, path) for path in self.files)


@dataclass(frozen=True)
class ProjectLayout:
    """How to recognise an ecosystem's projects in a repository."""

    manifests: Manifests
    sources: str
    workspace: str = NOTHING  # text in the manifests of a project that installs for the projects below it
    outermost_only: bool = False  # a marker file below another one is part of the same project
    is_task_runner: bool = False  # beside another ecosystem's marker file, this one only lists chores
    runs_without_manifest: bool = False
    is_project: Callable[[str, Folder], bool] = lambda marker, top: True  # can reject a marker file

    def is_manifest(self, path: str) -> bool:
        """True for a marker file, a lock file, or another file that says what to install."""
        return named("|".join(self.manifests), path)


@dataclass(frozen=True)
class InstallFacts:
    """The facts about a package manager that are the same for every project."""

    tools: tuple[ToolchainKind, ...]
    example_setup: str  # suggested for remend.yml when the discovered install fails
    install_calls: str = NOTHING  # commands that only install dependencies
    downloads: str = ""  # the folder in {prefix} that holds what was downloaded
    stubs: str = NOTHING  # files that must exist, even if empty, for the manifests to be read
    native_sources: str = NOTHING  # sources that the install compiles
    keeps_generated_files: bool = False  # tests need the files that the install adds to the checkout
    env: Mapping[str, str] = field(default_factory=dict)  # may use {prefix}, {project}, {build} and {cores}
    run_env: Mapping[str, str] = field(default_factory=dict)  # added for commands after the install
    offline_install_env: Mapping[str, str] = field(default_factory=dict)  # restricts it to `downloads`


class PackageManager(Protocol):
    """Installs a project's dependencies. A subclass inherits these defaults."""

    facts: InstallFacts

    def requirements(self, project: Project) -> list[Requirement]:
        """The toolchains that the project needs. By default, any version of each tool in `facts`."""
        return [Requirement(tool) for tool in self.facts.tools]

    def steps(self, project: Project) -> InstallSteps:
        """The shell scripts that install the project's dependencies. By default there are none."""
        return InstallSteps()

    def earliest_date(self, project: Project) -> date | None:
        """The earliest date whose dependency versions can be installed for the project.

        None, the default, if it cannot be installed as of a date, such as when a lock file decides the
        versions.
        """
        return None

    def before_setup(self, setup: str) -> str:
        """A script that installs what the repository's `setup` command assumes is there. By default ""."""
        return ""

    def activate(self, builder: CommandBuilder, project: Project) -> None:
        """Make a command use the checkout's copy of the project, not the installed one.

        The default does nothing.
        """
        return

    def depends(self, project: Project, other: Project) -> bool:
        """True if the project's tests use the repository's copy of the other project. By default False."""
        return False

    def only_installs(self, call: ShellCall, project: Project) -> bool:
        """True if this call in a `setup` installs dependencies and does nothing else.

        By default, that is a call which matches `facts.install_calls`.
        """
        return call.matches(self.facts.install_calls)

    def unaffected_by(self, path: str, project: Project) -> bool:
        """True if a cached install stays valid when this file changes, even though the install read it.

        By default, that holds for the ecosystem's source files and for the files in `facts.stubs`.
        """
        return named(f"{project.layout.sources}|{self.facts.stubs}", path)


@dataclass(frozen=True)
class RunnerFiles:
    """Patterns for a test runner's settings files, report files and test files."""

    settings: str = NOTHING  # files that only configure tests and checks
    mixed_settings: str = NOTHING  # files that configure them among other things
    reports: str = ""  # JUnit files that a test run leaves in the checkout
    tests: str = ""  # the test files, if only their presence shows that a project has tests


class TestRunner(Protocol):
    """Finds a project's test commands, and gets results test by test. A subclass inherits these defaults."""

    files: RunnerFiles = RunnerFiles()

    def tests(self, project: Project) -> Iterator[CandidateCommand]:
        """Yield commands that run the project's whole test suite and no linter, the most likely first."""

    def checks(self, project: Project) -> Iterator[CandidateCommand]:
        """Yield the lint, type and build commands that the maintainers run. The default yields none."""
        yield from ()

    def narrow(self, calls: Sequence[ShellCall], selection: SelectedTests) -> Sequence[ShellCall] | None:
        """Rewrite a command's calls to run at least the selected tests.

        Returns None if this runner cannot do that, as the default always does.
        """
        return None

    def install_script(self, command: str) -> str:
        """A script that installs the runner that a command starts, in case the project does not list it.

        The default is "", for nothing to install.
        """
        return ""

    def attach(self, builder: CommandBuilder, projects: Sequence[Project], command: str) -> None:
        """Make this runner write its results to `$REMEND_REPORTS` if the command starts it.

        The default does nothing.
        """
        return

    def read_output(self, output: str) -> list[TapTest]:
        """Parse test results from a command's output, for a runner that takes no reporter.

        The default returns an empty list.
        """
        return []

    def restore_settings(self, baseline: Folder, patched: Folder, path: str) -> Changes:
        """The file change that gives `path` the baseline's test settings, and keeps the rest of it.

        The default is no change.
        """
        return {}


def narrow_last_call(
    calls: Sequence[ShellCall],
    selection: SelectedTests,
    narrow: Callable[[ShellCall, SelectedTests], ShellCall | None],
) -> Sequence[ShellCall] | None:
    """Narrow the last call of a command to the selected tests, and keep the calls before it.

    Returns None if `narrow` does not accept the last call, or accepts an earlier one too: the selected tests
    could then be either's.
    """
    *earlier, last = (narrow(call, selection) for call in calls)
    return [*calls[:-1], last] if last and not any(earlier) else None


@dataclass(frozen=True)
class BuildCache:
    """How a compiler's output folder, {build}, is kept from one command to the next."""

    # Given the tree and the command: the inputs that the tool does not track. Each value gets its own folder.
    key: Callable[[Folder, str], object] = lambda top, command: None
    warm_up: str = ""  # a script that fills {build} with what every project needs, from an empty folder
    link: str = ""  # where in the project {build} must appear, if anywhere
    configure_cache: str = ""  # a file in {build} that is deleted whenever the tree changes
    holds_dependencies: bool = False  # it holds compiled dependencies, and listing the tests compiles them


@dataclass(frozen=True, eq=False)
class Ecosystem:
    """One way to build and test code, such as Cargo."""

    name: str
    programs: str  # a command that runs one of these needs this ecosystem's install
    layout: ProjectLayout
    package_manager: PackageManager
    test_runner: TestRunner
    build_cache: BuildCache | None = None
    unwrap: Unwrap = lambda call, top: None  # expands a call of one of its task runners, such as tox


@dataclass(frozen=True)
class Project:
    """One folder that an ecosystem builds, such as a package or a member of a workspace."""

    ecosystem: Ecosystem
    folder: Folder
    root: Folder  # where it is installed: its own folder, or its workspace's
    workflows: Workflows = field(compare=False, repr=False)
    declared: bool = True  # False for sources with no manifest above them
    peers: Sequence[Project] = field(default=(), compare=False, repr=False)  # all those of its ecosystem
    as_of: date | None = None  # if set, the install takes the dependencies and the toolchain of this date

    def in_tree(self, tree: str) -> Project:
        """The same project in another git tree. `as_of` is dropped if it has a lock file there."""
        moved = replace(self, folder=replace(self.folder, tree=tree), root=replace(self.root, tree=tree))
        is_locked = moved.as_of and not self.package_manager.earliest_date(moved)
        return replace(moved, as_of=None) if is_locked else moved

    @property
    def layout(self) -> ProjectLayout:
        return self.ecosystem.layout

    @property
    def package_manager(self) -> PackageManager:
        return self.ecosystem.package_manager

    @property
    def test_runner(self) -> TestRunner:
        return self.ecosystem.test_runner

    @property
    def owner(self) -> Project:
        """The project that installs for this one: its workspace, or itself."""
        return next((peer for peer in self.peers if peer.folder == self.root), self)

    @property
    def folders(self) -> tuple[str, str]:
        """The path of the folder where the project is installed, and the path of its own folder."""
        return self.root.path, self.folder.path

    @property
    def jobs(self) -> list[WorkflowTask]:
        """The repository's CI jobs, with calls of this ecosystem's task runners expanded."""
        return self.workflows.jobs(self.ecosystem.unwrap)

    @property
    def agent_setup(self) -> list[WorkflowTask]:
        """The jobs of the `copilot-setup-steps` workflow, which install and run no tests."""
        return [job for job in self.jobs if any(AGENT_SETUP in call.via[0] for call in job.calls[:1])]

    def calls(self, pattern: str) -> Iterator[tuple[WorkflowTask, ShellCall]]:
        """The CI calls that match the pattern and run in this project or its workspace's root.

        Each comes with its job.
        """
        for job in self.jobs:
            for call in job.calls:
                if call.folder in self.folders and call.matches(pattern):
                    yield job, call

    def version(self, tool: str, runner: str) -> tuple[str, str]:
        """The version of a tool that the project's CI uses, and the file that says so.

        The job that starts `runner` is asked first, then the agent setup job, then version files. Both
        strings are empty if none names a version.
        """
        jobs = [job for job in self.jobs if job.calls and (tool in job.versions or tool in job.version_files)]
        testing = (job for job in jobs if any(call.matches(runner) for call in job.calls))
        job = next(testing, None) or next((job for job in self.agent_setup if job in jobs), None)
        if job and tool in job.versions:
            return job.versions[tool], job.calls[0].via[0]
        return pinned_version(self.folder, tool, job.version_files[tool] if job else None)

    @cached_property
    def requirements(self) -> list[Requirement]:
        """The toolchains that the project needs, with their versions."""
        return self.package_manager.requirements(self)

    @cached_property
    def steps(self) -> InstallSteps:
        """The shell scripts that install the project's dependencies."""
        return self.package_manager.steps(self)

    @cached_property
    def tests(self) -> list[CandidateCommand]:
        """The first few distinct commands that may run the project's tests, the most likely first."""
        distinct: dict[object, CandidateCommand] = {}
        for each in self.test_runner.tests(self):
            distinct.setdefault((each.command, tuple(each.env.items()), len(each.services)), each)
        return list(distinct.values())[:MAX_CANDIDATES]

    @cached_property
    def checks(self) -> list[CandidateCommand]:
        """The first few distinct lint, type and build commands of the project."""
        distinct: dict[str, CandidateCommand] = {}
        for each in self.test_runner.checks(self):
            distinct.setdefault(each.command, each)
        return list(distinct.values())[:MAX_CHECKS]

    @cached_property
    def has_tests(self) -> bool:
        """True if the project has a test command or, where its runner goes by files, a test file."""
        return bool(self.test_files if self.test_runner.files.tests else self.tests)

    @cached_property
    def test_files(self) -> list[str]:
        """The project's test files, as paths from its folder."""
        if pattern := self.test_runner.files.tests:
            return self.folder.called(pattern)
        return list(filter(is_test, self.folder.called(self.layout.sources)))

    @cached_property
    def dependencies(self) -> list[Project]:
        """The other projects of this ecosystem in the repository that this one depends on directly."""
        return [other for other in self.peers if other != self and self.package_manager.depends(self, other)]

    def example(self, candidate: CandidateCommand, focus: Sequence[str]) -> str:
        """The candidate's example command for one test, with a real test file in place of FILE.

        A test file named like one of the `focus` paths is preferred.
        """
        if "FILE" not in candidate.one_test:
            return candidate.one_test
        tests = _usual_tests(self.test_files)
        stems = [posixpath.basename(path).partition(".")[0].strip("_") for path in focus]
        for stem in stems:
            if alike := [path for path in tests if stem in posixpath.basename(path)]:
                return candidate.one_test.replace("FILE", quote(min(alike, key=len)))
        return candidate.one_test.replace("FILE", quote(tests[-1] if tests else "FILE"))


def _usual_tests(paths: Sequence[str]) -> list[str]:
    """The largest group of test files with one top folder, naming style and extension.

    Fixtures are left out, and names with `test` or `spec` win: a helper or a stray example may never be run.
    """
    kinds: dict[tuple[str, str, str], list[str]] = {}
    for path in paths:
        if not is_fixture(path):
            top_folder = path.partition("/")[0] if "/" in path else ""
            name, extension = posixpath.splitext(posixpath.basename(path))
            marker = re.search(r"^(test|spec)|[._-](test|spec)s?$", name)
            kinds.setdefault((top_folder, marker[0] if marker else "", extension), []).append(path)
    commonest = max(kinds, key=lambda kind: (bool(kind[1]), len(kinds[kind])), default=None)
    return kinds[commonest] if commonest else []
