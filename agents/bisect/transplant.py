"""Puts a test's files, as they are now, onto older commits."""

import os
import posixpath
import re
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from agents.environments import CaseResult
from agents.evidence import inline_test_code
from agents.evidence.change import Change
from agents.evidence.parsed_tests import TestCode, owner
from agents.evidence.statements import ParsedCode
from agents.project.commands import CommandUsage, script_of
from agents.project.manifests import is_lock_file, is_manifest
from agents.project.paths import is_fixture, is_shipped, is_test
from agents.project.shell import every_call, read_calls
from agents.workspace.repository import Changes, File, Repository, TreeEntry
from merge import MergeError, merge_file
from merge.languages import language_for


class Transplant:
    def __init__(self, repository: Repository, tip: str, working_tree: str, command: str) -> None:
        """`working_tree` is the commit `tip` with any uncommitted files."""
        self._repository, self._tip, self._command = repository, tip, command
        present = repository.entries(working_tree)
        self._named = [path for path in CommandUsage.read(command).paths if path in present]
        self._scripts = [path for path in _scripts_of(command) if path in present]
        self._tests: list[CaseResult] = []

        change = Change(repository, tip, working_tree, self._named)
        whole = [file.path for file in change.test_files]
        whole += [path for path, file in change.files.items() if not file.old_file or path in self._scripts]
        # A new test may need a library, or a place in the build.
        builds = [file.path for file in change.other_files if whole and is_manifest(file.path)]
        builds += [file.path for file in change.other_files if file.path in change.test_paths]
        self._builds = [path for path in builds if path not in whole and path in present]
        self._inline = [file.path for file in change.mixed_files if file.path not in whole]
        self._uncommitted = list(dict.fromkeys(whole))

        taken = {path: change.files[path].new_file for path in [*whole, *self._builds]}
        self.tree = repository.tree_with(change.base_with_tests(self._inline), taken)
        """The tip with the test, and without any other uncommitted edit."""
        self.left_out = repository.changed_paths(self.tree, working_tree)

    def focus_on(self, tests: Iterable[CaseResult]) -> None:
        """Say which tests matter. If their runner names their files, a script only starts that runner."""
        self._tests = [case for case in tests if case.file]
        if self._tests:
            self._scripts = []

    def drop_programs(self) -> bool:
        """Treat committed scripts that assert nothing as the program under test. True if there are any."""
        programs = [
            path for path in self._scripts if path not in self._uncommitted and not self._checks(path)
        ]
        self._scripts = [path for path in self._scripts if path not in programs]
        return bool(programs)

    @property
    def files(self) -> list[str]:
        """The test's own files."""
        paths = [*self._uncommitted, *self._inline, *self._scripts]
        paths += [path for path in self._named if path in self._all_tests]
        paths += [case.file for case in self._tests if case.file]
        return [path for path in dict.fromkeys(paths) if path in self._entries]

    def trees_at(self, commit: str) -> Iterator[str]:
        """The commit with the test, in up to three ways, from the most of today's test code to the least.

        Today's other tests and helpers may use names that the commit lacks, and so stop the test loading.
        """
        old = self._repository.entries(commit)
        rewritten = self._merged_builds(commit) | self._inline_tests(commit)
        own = {path: self._entries[path] for path in self.files if path not in rewritten}
        named = {path: self._entries[path] for path in self._named if path not in old}

        every_test = dict.fromkeys(_test_files(old)) | self._all_tests
        yield self._tree_with(commit, every_test | named | own, rewritten)

        support = {}
        for path, entry in self._all_tests.items():
            if path not in old and not is_test(posixpath.basename(path)):
                support[path] = entry
        own_files = self._tree_with(commit, support | named | own, rewritten)
        yield own_files

        if grafts := self._grafts(commit):
            yield self._repository.tree_with(own_files, grafts)

    def lacks(self, commit: str, names: Collection[str]) -> str | None:
        """One of these names that the test uses, and that the product has now and lacks at the commit."""
        for name in sorted(self._words.intersection(names)):
            if not self._has_name(commit, name) and self._has_name(self._tip, name):
                return name
        return None

    @cached_property
    def _entries(self) -> Mapping[str, TreeEntry]:
        return self._repository.entries(self.tree)

    @cached_property
    def _all_tests(self) -> dict[str, TreeEntry]:
        return {path: self._entries[path] for path in _test_files(self._entries)}

    @property
    def _words(self) -> set[str]:
        texts = [self._content(self.tree, path) for path in self.files if language_for(path)]
        return set(re.findall(r"\w+", "\n".join([self._command, *map(os.fsdecode, texts)])))

    def _has_name(self, commit: str, name: str) -> bool:
        """True if the product's code has this word, or a module of this name."""
        paths = self._repository.files_with(commit, [name])
        paths += [path for path in self._repository.entries(commit) if name in re.split(r"[/.]", path)]
        own = set(self._scripts)
        return any(language_for(path) and not is_test(path) and path not in own for path in paths)

    def _checks(self, path: str) -> bool:
        """True if a script is a test by its name or its assertions, or cannot be read."""
        code = self._code(self.tree, path)
        return is_test(path) or not code or bool(TestCode(path, code, code.top).assertions())

    def _merged_builds(self, commit: str) -> Changes:
        """The commit's own manifests, with the uncommitted edits where those merge."""
        changes: Changes = {}
        for path in self._builds:
            base, edited = self._content(self._tip, path), self._content(self.tree, path)
            if old := self._repository.read(commit, path):
                changes[path] = _merged(base, old, edited, path) or old
        return changes

    def _inline_tests(self, commit: str) -> Changes:
        """The commit's own code, with today's tests, for the files that hold both."""
        changes: Changes = {}
        for path in self.files:
            now = (
                None if path in self._all_tests or path in self._uncommitted else self._code(self.tree, path)
            )
            if now and inline_test_code.holds_tests(now):
                old, then = self._repository.read(commit, path), self._code(commit, path)
                if old and then:
                    old = File(mode=old.mode, content=inline_test_code.with_tests_of(then, now))
                changes[path] = old
        return changes

    def _grafts(self, commit: str) -> Changes:
        """The commit's own test files, with the tests that matter and the uncommitted edits merged in."""
        changes: Changes = {}
        for path in self.files:
            if not (old := self._repository.read(commit, path)) or not language_for(path):
                continue
            base, without = self._without_tests(self._tip, path), self._without_tests(commit, path)
            now = self._content(self.tree, path)
            if base != now and (merged := _merged(base, File(mode=old.mode, content=without), now, path)):
                changes[path] = merged
        return changes

    def _without_tests(self, tree: str, path: str) -> bytes:
        """A file's text without the tests that matter, and without the blank lines before them."""
        text = self._content(tree, path)
        if not (code := self._code(tree, path)):
            return text
        declared = TestCode(path, code, inline_test_code.inline_tests(code) or code.top).tests
        found = {owner(declared, case.id, path) for case in self._tests if case.file == path}
        for test in sorted(filter(None, found), key=lambda test: test.line, reverse=True):
            text = text[: test.roots[0].start].rstrip() + text[test.roots[-1].node.end :]
        return text

    def _code(self, tree: str, path: str) -> ParsedCode | None:
        language = language_for(path)
        return ParsedCode.read(self._content(tree, path), language) if language else None

    def _content(self, tree: str, path: str) -> bytes:
        file = self._repository.read(tree, path)
        return file.content if file else b""

    def _tree_with(self, commit: str, entries: Mapping[str, TreeEntry | None], rewritten: Changes) -> str:
        """The commit with these entries. There may be thousands, so they go through an index, unread."""
        old, rows = self._repository.entries(commit), []
        for path, entry in entries.items():
            if entry != old.get(path):
                row = f"{entry.mode} {entry.blob}" if entry else f"0 {old[path].blob}"
                rows.append(os.fsencode(f"{row}\t{path}\0"))
        tree = commit
        if rows:
            with tempfile.TemporaryDirectory() as folder:
                env = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
                self._repository.git("read-tree", commit, env=env)
                self._repository.git("update-index", "-z", "--index-info", stdin=b"".join(rows), env=env)
                tree = self._repository.line("write-tree", "--missing-ok", env=env)
        return self._repository.tree_with(tree, rewritten)


def _scripts_of(command: str) -> list[str]:
    """The files that the command runs. One whose output it goes on to inspect is the program under test."""
    calls = read_calls(command)
    return [] if len(every_call(command)) > len(calls) else list(map(script_of, calls))


def _test_files(entries: Mapping[str, TreeEntry]) -> list[str]:
    """Tests, their helpers and their data. What the tests install stays as each commit has it."""
    paths = []
    for path in filter(is_test, entries):
        installs = (is_manifest(path) or is_lock_file(path)) and not is_fixture(path)
        if not (installs or is_shipped(path, entries.keys())):
            paths.append(path)
    return paths


def _merged(base: bytes, ours: File, theirs: bytes, path: str) -> File | None:
    with suppress(MergeError):
        if (merge := merge_file(base, ours.content, theirs, path)).clean:
            return File(mode=ours.mode, content=merge.content)
    return None
