"""The interface that each ecosystem fills in: detect a project, install it, test it, and read the results."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from shlex import quote
from types import MappingProxyType
from typing import TYPE_CHECKING

from agents.environments.config import Service
from agents.environments.folder import Folder, named
from agents.environments.results import Case
from agents.environments.toolchains import Requirement, Tool
from agents.environments.workflows import AGENT_SETUP, Task, Workflows
from agents.project.manifests import NOTHING
from agents.project.paths import is_test
from agents.project.shell import Call
from agents.workspace.repository import Changes

if TYPE_CHECKING:
    from agents.environments.command_builder import Stage

MAX_CANDIDATES = 4
MAX_CHECKS = 5


@dataclass(frozen=True)
class Steps:
    """Shell scripts, run with `set -e` where the project is installed. They keep things in `$PREFIX`."""

    tools: str = ""  # gets the package manager; runs before the repository's `setup` too
    install: str = ""  # runs on the baseline, unless `setup` replaces it
    relock: str = ""  # runs in place of `install`, on a patch's manifests with no source beside them
    linters: str = ""  # runs after `install` or `relock` if there is any check to run
    finish: str = ""
    link: str = ""  # runs offline before a command, when what `install` built from the source is out of date
    source: str = ""


@dataclass(frozen=True)
class Candidate:
    """A command that may be the one to test or check a project with, and the files that suggest it."""

    command: str
    source: str
    one: str = ""  # an example that runs one test, with FILE for a test file
    env: Mapping[str, str] = field(default_factory=dict, hash=False)
    services: tuple[Service, ...] = field(default=(), hash=False)
    names_tests: bool = True  # whether its runner is known to report test by test

    def after(self, builds: Sequence[str]) -> Iterator[Candidate]:
        """Itself with these commands first, if there are any."""
        if builds:
            one = " && ".join([*builds, self.one])
            yield replace(self, command=" && ".join([*builds, self.command]), one=one)


@dataclass(frozen=True)
class Selection:
    """The tests that a narrowed run must not leave out."""

    folder: Folder  # where the command runs, in the tree that it runs on
    files: tuple[str, ...]  # from that folder; empty if a case's file is not known
    cases: tuple[Case, ...] = ()  # if given, only these of the files' tests are needed

    def all_named(self, pattern: str) -> bool:
        return bool(self.files) and all(named(pattern, path) for path in self.files)


class Ecosystem:
    """Patterns are regular expressions for a whole file name."""

    name: str
    programs: str  # a command that runs one of these needs this ecosystem's install
    sources: str
    markers: str  # a folder with such a file is a project
    example: str  # a `setup` to start from
    tools: tuple[Tool, ...] = ()
    manifests = NOTHING  # with the markers and the locks, what an install depends on
    locks = NOTHING
    settings = NOTHING  # files that only say how tests and checks are run and judged
    mixed_settings = NOTHING  # files that say so among other things
    workspace = NOTHING  # text in the manifests of a project that installs for those below it
    stubs = NOTHING  # files that must exist, though empty, for the manifests to be read
    native = NOTHING  # sources that an install compiles
    downloads = ""  # the folder in {prefix} that holds what was downloaded
    install_calls = NOTHING  # calls in a `setup` that do no more than the discovered install
    reports = ""  # JUnit files that a test run leaves in the checkout
    nested = False  # whether a project inside another of its kind is only a part of that one
    generic = False  # whether its marker, beside another's, only lists chores
    scripted = False  # whether sources with no manifest can be run
    keeps = False  # whether tests need the files that an install leaves in the checkout
    incremental = False  # whether {build} is kept from one command to the next
    warm_up = ""  # a script that fills {build} with what every project needs, from an empty folder
    build_folder = ""  # where in the project {build} must appear, if anywhere
    build_cache = ""  # a file in {build} that holds what configuring found out about the sources
    env: Mapping[str, str] = MappingProxyType({})  # {prefix}, {project}, {build} and {cores} are filled in
    offline: Mapping[str, str] = MappingProxyType({})  # added once the install is over
    offline_install: Mapping[str, str] = MappingProxyType({})  # has an install use only its `downloads`

    def reads(self, path: str) -> bool:
        """Whether an install depends on this file."""
        return named(f"{self.markers}|{self.manifests}|{self.locks}", path)

    def only_installs(self, call: Call, project: Project) -> bool:
        """Whether a call in a `setup` installs dependencies, and does nothing else."""
        return call.matches(self.install_calls)

    def rebuilds(self, path: str, project: Project) -> bool:
        """Whether commands take this file from their own checkout, even if the install read it."""
        return named(f"{self.sources}|{self.stubs}", path)

    def build_key(self, top: Folder, command: str) -> object:
        """What a build depends on and its tool does not track. Each value gets a {build} of its own."""
        return None

    def declares(self, marker: str, top: Folder) -> bool:
        """Whether a file with a marker's name does make its folder a project."""
        return True

    def depends(self, project: Project, other: Project) -> bool:
        """Whether a project's tests use the repository's own copy of another."""
        return False

    def unwrap(self, call: Call, top: Folder) -> Sequence[Call] | None:
        """The calls that one of this ecosystem's task runners stands for, or None if it is not one."""
        return None

    def requirements(self, project: Project) -> list[Requirement]:
        return [Requirement(tool) for tool in self.tools]

    def steps(self, project: Project) -> Steps:
        return Steps()

    def before_setup(self, setup: str) -> str:
        """What a repository's own `setup` takes for granted, and `Steps.tools` does not install."""
        return ""

    def on_demand(self, command: str) -> str:
        """What a command takes for granted, and the project may not ask for."""
        return ""

    def tests(self, project: Project) -> Iterator[Candidate]:
        """Commands that run the whole suite and no linter, the most likely first."""
        raise NotImplementedError

    def has_tests(self, project: Project) -> bool:
        return bool(project.tests)

    def test_files(self, project: Project) -> list[str]:
        return list(filter(is_test, project.folder.called(self.sources)))

    def checks(self, project: Project) -> Iterator[Candidate]:
        """The lint, type and build steps that the maintainers run."""
        yield from ()

    def narrow(self, call: Call, selection: Selection) -> Call | None:
        """A call that runs at least the selected tests, or None if this is no runner that can be told."""
        return None

    def narrow_chain(self, calls: Sequence[Call], selection: Selection) -> Sequence[Call] | None:
        """With two runners in a command, there is no telling whose the selected tests are."""
        narrowed = [self.narrow(call, selection) for call in calls]
        return [*calls[:-1], narrowed[-1]] if narrowed[-1] and not any(narrowed[:-1]) else None

    def restore(self, baseline: Folder, patched: Folder, path: str) -> Changes:
        """The change that gives a file the baseline's settings, and keeps the rest of what it says."""
        return {}

    def enter(self, stage: Stage, project: Project) -> None:
        """Have commands use the checkout's copy of the project."""

    def attach(self, stage: Stage, projects: Sequence[Project], command: str) -> None:
        """Have each runner that the command starts report to `$REMEND_REPORTS`."""


@dataclass(frozen=True)
class Project:
    ecosystem: Ecosystem
    folder: Folder
    root: Folder  # where it is installed: its own folder, or its workspace's
    workflows: Workflows = field(compare=False, repr=False)
    declared: bool = True  # False for sources with no manifest above them
    peers: Sequence[Project] = field(default=(), compare=False, repr=False)  # all those of its ecosystem

    def in_tree(self, tree: str) -> Project:
        return replace(self, folder=replace(self.folder, tree=tree), root=replace(self.root, tree=tree))

    @property
    def folders(self) -> tuple[str, str]:
        return self.root.path, self.folder.path

    @property
    def jobs(self) -> list[Task]:
        """The workflows' jobs, followed through this ecosystem's task runners."""
        return self.workflows.jobs(self.ecosystem.unwrap)

    @property
    def agent_setup(self) -> list[Task]:
        """The job that prepares the repository for a coding agent. It installs, and runs no tests."""
        return [job for job in self.jobs if any(AGENT_SETUP in call.via[0] for call in job.calls[:1])]

    def calls(self, pattern: str) -> Iterator[tuple[Task, Call]]:
        """The workflows' calls that match, and that run in this project or at its workspace's root."""
        found = ((job, call) for job in self.jobs for call in job.calls if call.folder in self.folders)
        return ((job, call) for job, call in found if call.matches(pattern))

    def version(self, tool: str, runner: str) -> tuple[str, str]:
        """The version of a tool that CI takes, best in a job that starts `runner`, and where it says so."""
        jobs = [job for job in self.jobs if tool in job.versions and job.calls]
        testing = (job for job in jobs if any(call.matches(runner) for call in job.calls))
        job = next(testing, None) or next((job for job in self.agent_setup if job in jobs), None)
        return (job.versions[tool], job.calls[0].via[0]) if job else ("", "")

    @cached_property
    def requirements(self) -> list[Requirement]:
        return self.ecosystem.requirements(self)

    @cached_property
    def steps(self) -> Steps:
        return self.ecosystem.steps(self)

    @cached_property
    def tests(self) -> list[Candidate]:
        distinct: dict[object, Candidate] = {}
        for each in self.ecosystem.tests(self):
            distinct.setdefault((each.command, tuple(each.env.items()), len(each.services)), each)
        return list(distinct.values())[:MAX_CANDIDATES]

    @cached_property
    def checks(self) -> list[Candidate]:
        distinct: dict[str, Candidate] = {}
        for each in self.ecosystem.checks(self):
            distinct.setdefault(each.command, each)
        return list(distinct.values())[:MAX_CHECKS]

    @cached_property
    def has_tests(self) -> bool:
        return self.ecosystem.has_tests(self)

    @cached_property
    def dependencies(self) -> list[Project]:
        return [other for other in self.peers if other != self and self.ecosystem.depends(self, other)]

    def example(self, candidate: Candidate, focus: Sequence[str]) -> str:
        """How to run one test, in the test file whose name is most like that of a path in focus."""
        if "FILE" not in candidate.one:
            return candidate.one
        tests = self.ecosystem.test_files(self)
        stems = [posixpath.basename(path).partition(".")[0].strip("_") for path in focus]
        alike = (
            path for stem in stems for path in sorted(tests, key=len) if stem in posixpath.basename(path)
        )
        usual = (path for path in reversed(tests) if re.search("test|spec", posixpath.basename(path)))
        return candidate.one.replace("FILE", quote(next(alike, None) or next(usual, "FILE")))
