"""The projects in a repository, and which of them a path or a command belongs to."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from shlex import quote

from agents.code.paths import is_test
from agents.environments.folder import Folder, ancestors, within
from agents.environments.shell import Command
from agents.environments.steps import PYTHON_TESTS, Steps
from agents.environments.toolchains import MAKE, NODE, PYTHON, TOOLCHAINS, Toolchain, named

FOREIGN = re.compile(r"(^|/)(node_modules|vendor|third[-_]party|testdata|_*fixtures_*|\.?venv)/")


@dataclass(frozen=True)
class Project:
    toolchain: Toolchain
    folder: Folder
    root: Folder  # where it is installed: its own folder, or its workspace's
    declared: bool = True  # False for sources with no manifest above them

    def steps_in(self, tree: str) -> Steps:
        folder, root = (Folder(at.repository, tree, at.path) for at in (self.folder, self.root))
        return self.toolchain.steps(folder, root)

    @cached_property
    def steps(self) -> Steps:
        return self.toolchain.steps(self.folder, self.root)

    def example(self, focus: Sequence[str]) -> str:
        """How to run one test, in the test file whose name is most like that of a path in focus."""
        if "FILE" not in self.steps.one:
            return self.steps.one
        if self.toolchain is PYTHON:
            tests = self.folder.called(PYTHON_TESTS)
        else:
            tests = list(filter(is_test, self.folder.called(self.toolchain.sources)))
        stems = [posixpath.basename(path).partition(".")[0].strip("_") for path in focus]
        alike = (
            path for stem in stems for path in sorted(tests, key=len) if stem in posixpath.basename(path)
        )
        usual = (path for path in reversed(tests) if re.search("test|spec", posixpath.basename(path)))
        return self.steps.one.replace("FILE", quote(next(alike, None) or next(usual, "FILE")))

    @cached_property
    def has_tests(self) -> bool:
        return bool(self.folder.called(PYTHON_TESTS) if self.toolchain is PYTHON else self.steps.test)


class Projects:
    def __init__(self, top: Folder) -> None:
        self._top = top
        markers = top.called("|".join(toolchain.markers for toolchain in TOOLCHAINS))
        self._markers = [path for path in markers if not FOREIGN.search(path)]
        found = [project for toolchain in TOOLCHAINS for project in self._find(toolchain)]
        self.all = [project for project in found if not _is_spare(project, found)]

    def nearest(self, path: str, toolchain: Toolchain | None = None) -> list[Project]:
        """The projects whose tests bear on a file or folder: best those of its language, and with tests."""
        above = [p for p in self.all if within(path, p.folder.path) and toolchain in (None, p.toolchain)]
        akin = [p for p in above if named(p.toolchain.sources, path) or p.toolchain.reads(path)]
        tested = [p for p in above if p.has_tests]
        for group in (
            [p for p in akin if p.has_tests],
            [p for p in tested if p.declared],
            tested,
            akin,
            above,
        ):
            if group:
                depth = max(len(p.folder.path) for p in group)
                return [p for p in group if len(p.folder.path) == depth]
        return []

    def around(self, paths: Iterable[str], toolchain: Toolchain | None = None) -> list[Project]:
        return list(dict.fromkeys(p for path in paths for p in self.nearest(path, toolchain)))

    def reading(self, paths: Sequence[str]) -> list[Project]:
        """The projects for which any of these files is a manifest."""
        found = (p for t in TOOLCHAINS for p in self.around(filter(t.reads, paths), t))
        return list(dict.fromkeys(map(self.owner, found)))

    def owner(self, project: Project) -> Project:
        """The project that installs for this one: its workspace, or itself."""
        return next(
            (p for p in self.all if (p.toolchain, p.folder) == (project.toolchain, project.root)), project
        )

    def needed_by(
        self, command: Command, hints: Sequence[Sequence[str]], likely: list[Project]
    ) -> list[Project]:
        """The projects that a command needs installed. `hints` are lists of paths, the most telling first."""
        chosen, unknown = {}, False
        for program in command.programs:
            toolchain = next((t for t in TOOLCHAINS if re.fullmatch(t.programs, program)), None)
            project = self._pick(toolchain, hints) if toolchain else None
            if project:
                chosen[project.toolchain] = project
            # A script may run anything, and so may a language that the repository has no project in.
            unknown = unknown or not (project and (project.declared or project.has_tests))
        if unknown:
            for project in likely:
                chosen.setdefault(project.toolchain, project)
        return list(chosen.values())

    def _pick(self, toolchain: Toolchain, hints: Sequence[Sequence[str]]) -> Project | None:
        found = next(filter(None, (self.around(paths, toolchain) for paths in hints)), None)
        found = found or sorted(
            (p for p in self.all if p.toolchain is toolchain), key=lambda p: not p.has_tests
        )
        if not found and toolchain in (PYTHON, NODE):
            return Project(toolchain, self._top, self._top, declared=False)
        return found[0] if found else None

    def _find(self, toolchain: Toolchain) -> list[Project]:
        markers = [path for path in self._markers if named(toolchain.markers, path)]
        if toolchain is PYTHON:  # tests/requirements.txt belongs to the project above
            markers = [path for path in markers if not is_test(path)]
        folders = {posixpath.dirname(path) for path in markers}
        if toolchain.nested:
            folders = {folder for folder in folders if folders.isdisjoint(ancestors(folder)[1:])}
        found = [
            Project(toolchain, self._top.at(folder), self._top.at(self._root(toolchain, folder, folders)))
            for folder in sorted(folders)
        ]
        if toolchain in (PYTHON, NODE) and "" not in folders:
            sources = [path for path in self._top.called(toolchain.sources) if not FOREIGN.search(path)]
            loose = [path for path in sources if folders.isdisjoint(ancestors(path))]
            if any(map(is_test, loose)) if folders else loose:
                found.insert(0, Project(toolchain, self._top, self._top, declared=False))
        return found

    def _root(self, toolchain: Toolchain, folder: str, folders: set[str]) -> str:
        for path in ancestors(folder):
            if path not in folders:
                continue
            here = self._top.at(path)
            manifests = [name for name in here.matching("[^/]*") if toolchain.reads(name)]
            locks = [name for name in manifests if named(toolchain.locks, name)]
            if path == folder and (locks or folders.isdisjoint(ancestors(folder)[1:])):
                break
            texts = here.texts([name for name in manifests if name not in locks])
            if any(re.search(toolchain.workspace, text) for text in texts):
                return path
        return folder


def _is_spare(project: Project, found: list[Project]) -> bool:
    """A second build of the same sources, or a Makefile beside another manifest, which only lists chores."""
    earlier = [p for p in found[: found.index(project)] if p.declared and p.folder == project.folder]
    if project.toolchain is MAKE:
        return any(p.has_tests for p in earlier)
    return any(p.toolchain.sources == project.toolchain.sources for p in earlier)
