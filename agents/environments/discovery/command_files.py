"""The repository's files that decide what a test or check command does, such as its script or Makefile.

A change could make any command pass by editing these, so it is also run with the baseline's versions.
"""

import json
import posixpath
import re
from collections.abc import Collection, Iterable, Sequence

from agents.environments.ecosystems import ECOSYSTEMS
from agents.environments.ecosystems.node.scripts import script_names, scripts_of
from agents.environments.results import Suite
from agents.environments.tree_folder import Folder, named
from agents.environments.workflows.tasks import flatten
from agents.project.commands import script_of
from agents.project.manifests import CMAKE, MAKE, MESON
from agents.project.paths import is_test
from agents.project.shell import ShellCall, every_call, join_path
from agents.workspace.repository import Changes, File
from merge.diff import common, gaps
from merge.languages import language_for

# By program: the files that define its tasks.
_TASK_FILES = {
    "g?make": rf"{MAKE.markers}|[^/]*\.mk",
    "just": r"\.?[jJ]ustfile|[^/]*\.just",
    "task": r"[tT]askfile[\w.]*\.ya?ml",
    "nox": r"noxfile\.py",
    "rake": r"[rR]akefile|[^/]*\.rake",
}
_DECLARES_TESTS = f"{CMAKE.markers}|{CMAKE.others}|{MESON.markers}"
_TEST_DECLARATION = re.compile(
    r"""(?imx) ^[ \t]* (add_test|set_tests_properties|test) \s*\(\s* (?:NAME\s+)? ['"]?([^\s,()'"]+)
        (?> (?: [^()] | \([^()]*\) )* ) \)"""
)
_PACKAGE = re.compile(r"(.*package\.json) \(.*\)")


class CommandFiles:
    """Finds the scripts and task files that test and check commands run, and undoes edits to them."""

    def __init__(self, baseline: Folder, suites: Iterable[Suite]) -> None:
        self._baseline = baseline
        self._calls: list[ShellCall] = []
        for suite in suites:
            flatten(every_call(suite.command, suite.folder), baseline, self._record_and_unwrap)

    def decides(self, path: str) -> bool:
        """Whether a test or check command runs this file as a script, or takes a task from it."""
        for call in self._calls:
            if script_of(call) == path and _runs_harness_script(call):
                return True
            for program, files in _TASK_FILES.items():
                given = [join_path(call.folder, name) for name in call.values("-f", "--file")]
                if call.matches(program) and (named(files, path) or path in given):
                    return True
        return False

    def restorations(self, patched: Folder) -> Changes:
        """The changes that undo a patch's edits to the scripts and tasks that the commands run.

        Package scripts and CMake or Meson test declarations are restored too.
        """
        baseline, repository = self._baseline, self._baseline.repository
        changed = repository.changed_paths(baseline.tree, patched.tree)
        sources = [path for path in changed if baseline.has(path) != patched.has(path) and _is_compiled(path)]
        changes: Changes = {}
        for path in changed:
            if self.decides(path):
                old, new = repository.read(baseline.tree, path), repository.read(patched.tree, path)
                changes[path] = _with_sources(old, new, sources) if old and new else old
            elif names := self._package_scripts(path):
                changes |= _with_scripts(baseline, patched, path, names)
            elif named(_DECLARES_TESTS, path):
                changes |= _with_test_declarations(baseline, patched, path)
        return changes

    def _record_and_unwrap(self, call: ShellCall, top: Folder) -> Sequence[ShellCall] | None:
        """Record a call, and return the calls that it makes if an ecosystem knows it as a wrapper."""
        self._calls.append(call)
        for ecosystem in ECOSYSTEMS:
            if (calls := ecosystem.unwrap(call, top)) is not None:
                return calls
        return None

    def _package_scripts(self, path: str) -> set[str]:
        """The names of the scripts in this package.json that the test and check commands run."""
        names: set[str] = set()
        for call in self._calls:
            if any(source.startswith(f"{path} (") for source in call.via):
                names.update(script_names(call))
        return names


def _runs_harness_script(call: ShellCall) -> bool:
    """True if the script that a call runs is part of the test harness.

    False for a test, and for a program that a script in another folder runs in order to test it.
    """
    path = script_of(call)
    callers = [source for source in call.via if not _is_task_list(source)]
    is_sibling = all("/" in path and posixpath.dirname(each) == posixpath.dirname(path) for each in callers)
    return is_sibling and not is_test(path)


def _is_task_list(source: str) -> bool:
    """True if a call's source is the command itself, a package script, or a file such as a Makefile."""
    return not source or bool(_PACKAGE.fullmatch(source)) or named("|".join(_TASK_FILES.values()), source)


def _is_compiled(path: str) -> bool:
    """True for a source file in a compiled language that is not a test."""
    language = language_for(path)
    return bool(language and language.testing.compiled) and not is_test(path)


def _with_sources(old: File, new: File, sources: Collection[str]) -> File:
    """The old build file, plus only those edits of the new one that list or drop these source files.

    A build needs those edits when a patch adds or deletes a source file.
    """
    names = {posixpath.basename(path).encode(errors="replace") for path in sources}
    names |= {name.rpartition(b".")[0] + b".o" for name in names}
    before, after = (re.findall(rb"(?:\s|\\\n)+|\S+", file.content) for file in (old, new))
    words = list(before)
    for dropped, added in reversed(list(gaps(common(before, after), len(before), len(after)))):
        edited = b" ".join([*before[dropped.start : dropped.stop], *after[added.start : added.stop]])
        listed = {word.rpartition(b"/")[2] for word in edited.split()} - {b"\\"}
        if listed and listed <= names:
            words[dropped.start : dropped.stop] = after[added.start : added.stop]
    return File(mode=old.mode, content=b"".join(words))


def _with_scripts(baseline: Folder, patched: Folder, path: str, names: set[str]) -> Changes:
    """The file change that restores these scripts of a package.json to the baseline's.

    Their `pre` and `post` scripts are restored too. Empty if none differs, or the patched file is unreadable.
    """
    folder = posixpath.dirname(path)
    old, new = scripts_of(baseline.at(folder)), scripts_of(patched.at(folder))
    run = {f"{when}{name}" for name in names for when in ("pre", "", "post")}
    scripts = {name: text for name, text in new.items() if name not in run}
    scripts |= {name: text for name, text in old.items() if name in run}
    if scripts == new or not (package := patched.data(path)):
        return {}
    text = json.dumps(package | {"scripts": scripts}, indent=2, ensure_ascii=False)
    return {path: File(content=f"{text}\n".encode())}


def _with_test_declarations(baseline: Folder, patched: Folder, path: str) -> Changes:
    """The change that restores the baseline's tests in a CMake or Meson file: commands and properties."""
    text = patched.text(path)
    old = list(_TEST_DECLARATION.finditer(baseline.text(path)))
    new = [found.groups() for found in _TEST_DECLARATION.finditer(text)]

    def restore(found: re.Match[str]) -> str:
        """The baseline's text for one matched test declaration, if it has exactly one counterpart.

        Properties that the patch newly gives a baseline test become "". Any other match is returned
        unchanged.
        """
        earlier = [each[0] for each in old if each.groups() == found.groups()]
        if len(earlier) == new.count(found.groups()) == 1:
            return earlier[0]
        sets_properties = found[1].lower() == "set_tests_properties"
        if sets_properties and not earlier and any(each[2] == found[2] for each in old):
            return ""  # the patch gave properties to a baseline test that had none
        return found[0]

    restored = _TEST_DECLARATION.sub(restore, text)
    return {path: File(content=restored.encode())} if restored != text else {}
