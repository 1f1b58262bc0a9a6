"""The projects in a repository, and which of them a path or a command belongs to."""

import posixpath
import re
from collections.abc import Iterable, Sequence

from agents.environments.ecosystems import ECOSYSTEMS, Ecosystem, Project
from agents.environments.tree_folder import Folder, ancestors, named, within
from agents.environments.workflows import Workflows
from agents.project.commands import CommandUsage
from agents.project.paths import FileKind, is_borrowed, is_test, kind_of


class Projects:
    """Finds the projects of every ecosystem in a tree. `all` leaves out second builds of one folder."""

    def __init__(self, top: Folder, workflows: Workflows) -> None:
        self._top = top
        self._workflows = workflows
        markers = top.called("|".join(ecosystem.layout.manifests.markers for ecosystem in ECOSYSTEMS))
        self._markers = [path for path in markers if not is_borrowed(path)]
        self._every = [project for ecosystem in ECOSYSTEMS for project in self._find(ecosystem)]
        self.all = [project for project in self._every if not self._is_spare(project)]

    def builds(self, project: Project) -> list[Project]:
        """The project, then any others with tests that build the same language in the same folder."""
        here = (p for p in self._every if p.folder == project.folder)
        return list(
            dict.fromkeys([project, *(p for p in here if _same_language(p, project) and p.has_tests)])
        )

    def nearest(self, path: str, ecosystem: Ecosystem | None = None) -> list[Project]:
        """The innermost projects that contain a path, preferring those of its language with tests."""
        among = [p for p in self._every if p.ecosystem is ecosystem] if ecosystem else self.all
        above = [p for p in among if within(path, p.folder.path)]
        owners = [p for p in above if _owns(p, path)]
        tested = [p for p in above if p.has_tests]
        for group in (
            [p for p in owners if p.has_tests],
            [p for p in tested if p.declared],
            tested,
            owners,
            above,
        ):
            if group:
                return _deepest(group)
        return []

    def around(self, paths: Iterable[str], ecosystem: Ecosystem | None = None) -> list[Project]:
        """The nearest projects of each of these paths, without duplicates."""
        return list(dict.fromkeys(p for path in paths for p in self.nearest(path, ecosystem)))

    def changed_by(self, paths: Sequence[str]) -> list[Project]:
        """The nearest projects of these changed paths, those with changed code or manifests first.

        A docs file adds no project if any code changed, and nor does a file whose project is already listed.
        """
        nearest = {path: self.nearest(path) for path in paths}
        by_code = [p for path, found in nearest.items() for p in found if _owns(p, path)]
        others: list[Project] = []
        for path, found in nearest.items():
            is_covered = any(project in by_code for project in found)
            if not is_covered and not (by_code and kind_of(path) == FileKind.DOCS):
                others += found
        return list(dict.fromkeys([*by_code, *others]))

    def depending_on(self, paths: Sequence[str]) -> list[Project]:
        """The other projects that depend on the code in these paths, directly or not, nearest first.

        Paths of tests are ignored.
        """
        innermost: list[Project] = []
        for path in paths:
            if is_test(path):
                continue
            if owners := [p for p in self.all if within(path, p.folder.path) and _owns(p, path)]:
                innermost += _deepest(owners)
        found = list(dict.fromkeys(innermost))
        changed = len(found)
        for used in found:  # the list grows, so this is a breadth-first search
            found += [p for p in used.peers if p not in found and p.package_manager.depends(p, used)]
        return found[changed:]

    def reading(self, paths: Sequence[str]) -> list[Project]:
        """The projects, or their workspaces, for which any of these files is a manifest."""
        found: list[Project] = []
        for ecosystem in ECOSYSTEMS:
            found += self.around(filter(ecosystem.layout.is_manifest, paths), ecosystem)
        return list(dict.fromkeys(project.owner for project in found if project in self.all))

    def needed_by(
        self, command: CommandUsage, hints: Sequence[Sequence[str]], likely: list[Project]
    ) -> list[Project]:
        """The projects that a command needs installed, at most one for each ecosystem.

        `hints` are lists of paths, the most telling first. The `likely` projects are added if the command
        runs a program that no project accounts for.
        """
        chosen, unknown = {}, False
        for program in command.programs:
            project = self._pick([each for each in ECOSYSTEMS if re.fullmatch(each.programs, program)], hints)
            if project:
                chosen[project.ecosystem] = project
            # A script may run anything, and so may a language that the repository has no project in.
            unknown = unknown or not (project and (project.declared or project.has_tests))
        if unknown:
            for project in likely:
                chosen.setdefault(project.ecosystem, project)
        return list(chosen.values())

    def _pick(self, ecosystems: Sequence[Ecosystem], hints: Sequence[Sequence[str]]) -> Project | None:
        """The project of one of these ecosystems that is nearest to the hinted paths, or else any.

        If there is none, an ecosystem that needs no manifest gets an undeclared project at the root.
        """
        for paths in hints:
            if found := [project for each in ecosystems for project in self.around(paths, each)[:1]]:
                return _deepest(found)[0]
        if found := [project for project in self._every if project.ecosystem in ecosystems]:
            return max(found, key=lambda project: project.has_tests)
        for ecosystem in ecosystems:
            if ecosystem.layout.runs_without_manifest:
                return Project(ecosystem, self._top, self._top, self._workflows, declared=False)
        return None

    def _find(self, ecosystem: Ecosystem) -> list[Project]:
        """One ecosystem's projects: each folder with its marker file, and the root for loose sources."""
        top = self._top
        markers = [path for path in self._markers if named(ecosystem.layout.manifests.markers, path)]
        folders = {posixpath.dirname(path) for path in markers if ecosystem.layout.is_project(path, top)}
        if ecosystem.layout.outermost_only:
            folders = {folder for folder in folders if folders.isdisjoint(ancestors(folder)[1:])}
        found: list[Project] = []
        if ecosystem.layout.runs_without_manifest and "" not in folders:
            sources = [path for path in top.called(ecosystem.layout.sources) if not is_borrowed(path)]
            loose = [path for path in sources if folders.isdisjoint(ancestors(path))]
            # Beside declared projects, loose sources are a project only if they include tests.
            is_project = any(map(is_test, loose)) if folders else bool(loose)
            if is_project:
                found.append(Project(ecosystem, top, top, self._workflows, declared=False, peers=found))
        for folder in sorted(folders):
            root = top.at(self._root(ecosystem, folder, folders))
            found.append(Project(ecosystem, top.at(folder), root, self._workflows, peers=found))
        return found

    def _root(self, ecosystem: Ecosystem, folder: str, folders: set[str]) -> str:
        """The path of the nearest workspace root among `folders` that includes `folder`, else `folder`.

        A folder with its own lock file is its own root.
        """
        for path in ancestors(folder):
            if path not in folders:
                continue
            here = self._top.at(path)
            manifests = [name for name in here.matching("[^/]*") if ecosystem.layout.is_manifest(name)]
            locks = [name for name in manifests if named(ecosystem.layout.manifests.locks, name)]
            if path == folder and (locks or folders.isdisjoint(ancestors(folder)[1:])):
                break
            texts = here.texts([name for name in manifests if name not in locks])
            if any(re.search(ecosystem.layout.workspace, text) for text in texts):
                return path
        return folder

    def _is_spare(self, project: Project) -> bool:
        """True if another project in the same folder is used in place of this one.

        That is so for a second build of the same sources, or a Makefile beside another manifest.
        """
        here = [p for p in self._every if p.declared and p.folder == project.folder]
        if project not in here or len(here) == 1:
            return False
        rivals = [p for p in here if project.layout.is_task_runner or _same_language(p, project)]
        first = next((p for p in rivals if p.has_tests), None)
        return project != (first or next(p for p in here if _same_language(p, project)))


def _owns(project: Project, path: str) -> bool:
    """True if the file's name makes it a source file or a manifest of the project's ecosystem."""
    return named(project.layout.sources, path) or project.layout.is_manifest(path)


def _same_language(one: Project, other: Project) -> bool:
    """True if two projects' ecosystems build the same kinds of source file."""
    return one.layout.sources == other.layout.sources


def _deepest(projects: Sequence[Project]) -> list[Project]:
    """Those of the projects whose folder has the longest path."""
    depth = max(len(project.folder.path) for project in projects)
    return [project for project in projects if len(project.folder.path) == depth]
