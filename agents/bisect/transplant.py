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
    """Knows which files make up the test, and builds trees of older commits that have them."""

    def __init__(self, repository: Repository, tip: str, working_tree: str, command: str) -> None:
        """Pick the test's files out of `working_tree`, which is `tip` with the uncommitted edits."""
        self._repository, self._tip, self._command = repository, tip, command
        present = repository.entries(working_tree)
        self._named = [path for path in CommandUsage.read(command).paths if path in present]
        self._scripts = [path for path in _scripts_of(command) if path in present]
        self._tests: list[CaseResult] = []

        change = Change(repository, tip, working_tree, self._named)
        whole = [file.path for file in change.test_files]
        whole += [path for path, file in change.files.items() if not file.old_file or path in self._scripts]
        # A new test may need a library, or a place in the build.
        manifests = [file.path for file in change.other_files if whole and is_manifest(file.path)]
        manifests += [file.path for file in change.other_files if file.path in change.test_paths]
        self._manifests = [path for path in manifests if path not in whole and path in present]
        self._inline = [file.path for file in change.mixed_files if file.path not in whole]
        self._uncommitted = list(dict.fromkeys(whole))

        taken = {path: change.files[path].new_file for path in [*whole, *self._manifests]}
        self.tree = repository.tree_with(change.base_with_tests(self._inline), taken)
        """The tip with the test, and without any other uncommitted edit."""
        self.left_out = repository.changed_paths(self.tree, working_tree)

    def focus_on(self, tests: Iterable[CaseResult]) -> None:
        """Set the tests that the search is about.

        If their files are known, a script in the command only starts the test runner, and is not copied.
        """
        self._tests = [case for case in tests if case.file]
        if self._tests:
            self._scripts = []

    def drop_programs(self) -> bool:
        """Stop copying committed scripts that assert nothing, since they may be the program under test.

        Returns whether there were any.
        """
        programs = [
            path for path in self._scripts if path not in self._uncommitted and not self._is_test_script(path)
        ]
        self._scripts = [path for path in self._scripts if path not in programs]
        return bool(programs)

    @property
    def files(self) -> list[str]:
        """The paths of the test's own files: uncommitted, named by the command, or holding its tests."""
        paths = [*self._uncommitted, *self._inline, *self._scripts]
        paths += [path for path in self._named if path in self._all_tests]
        paths += [case.file for case in self._tests if case.file]
        return [path for path in dict.fromkeys(paths) if path in self._entries]

    def trees_at(self, commit: str) -> Iterator[str]:
        """Yield up to three trees of the commit with the test in it, with less of today's code in each.

        The first has all of today's test files. Those may use names that the commit lacks, so the second has
        only the test's own files and new helpers, and the third only the tests, merged into the old files.
        """
        old = self._repository.entries(commit)
        rewritten = self._merged_manifests(commit) | self._inline_tests(commit)
        own = {path: self._entries[path] for path in self.files if path not in rewritten}
        named = {path: self._entries[path] for path in self._named if path not in old}

        every_test = dict.fromkeys(_test_files(old)) | self._all_tests  # None deletes an old test file.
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
        """Return one of `names` that the test uses and the product has now, but lacks at the commit."""
        for name in sorted(self._words.intersection(names)):
            if not self._has_name(commit, name) and self._has_name(self._tip, name):
                return name
        return None

    @cached_property
    def _entries(self) -> Mapping[str, TreeEntry]:
        """The files of the tip with the test, by path."""
        return self._repository.entries(self.tree)

    @cached_property
    def _all_tests(self) -> dict[str, TreeEntry]:
        """Today's test files, with their helpers and data, by path."""
        return {path: self._entries[path] for path in _test_files(self._entries)}

    @property
    def _words(self) -> set[str]:
        """Every word in the command and in the test's own code."""
        texts = [self._content(self.tree, path) for path in self.files if language_for(path)]
        return set(re.findall(r"\w+", "\n".join([self._command, *map(os.fsdecode, texts)])))

    def _has_name(self, commit: str, name: str) -> bool:
        """True if the product's code at the commit has this word, or a module of this name."""
        paths = self._repository.files_with(commit, [name])
        paths += [path for path in self._repository.entries(commit) if name in re.split(r"[/.]", path)]
        own = set(self._scripts)
        return any(language_for(path) and not is_test(path) and path not in own for path in paths)

    def _is_test_script(self, path: str) -> bool:
        """True if a script is a test by its name or its assertions, or cannot be read."""
        code = self._code(self.tree, path)
        return is_test(path) or not code or bool(TestCode(path, code, code.top).assertions())

    def _merged_manifests(self, commit: str) -> Changes:
        """The commit's own manifests, each with the uncommitted edits if they merge cleanly."""
        changes: Changes = {}
        for path in self._manifests:
            base, edited = self._content(self._tip, path), self._content(self.tree, path)
            if old := self._repository.read(commit, path):
                changes[path] = _merged(base, old, edited, path) or old
        return changes

    def _inline_tests(self, commit: str) -> Changes:
        """For source files that also hold tests, as in Rust: the commit's code with today's tests."""
        changes: Changes = {}
        for path in self.files:
            if path in self._all_tests or path in self._uncommitted:
                continue
            now = self._code(self.tree, path)
            if now and inline_test_code.holds_tests(now):
                old, then = self._repository.read(commit, path), self._code(commit, path)
                if old and then:
                    old = File(mode=old.mode, content=inline_test_code.with_tests_of(then, now))
                changes[path] = old
        return changes

    def _grafts(self, commit: str) -> Changes:
        """The commit's own test files, with the chosen tests and the uncommitted edits merged in."""
        changes: Changes = {}
        for path in self.files:
            if not (old := self._repository.read(commit, path)) or not language_for(path):
                continue
            base, without = self._without_tests(self._tip, path), self._without_tests(commit, path)
            now = self._content(self.tree, path)
            if base == now:
                continue
            if merged := _merged(base, File(mode=old.mode, content=without), now, path):
                changes[path] = merged
        return changes

    def _without_tests(self, tree: str, path: str) -> bytes:
        """A file's text without the chosen tests, and without the blank lines before them."""
        text = self._content(tree, path)
        if not (code := self._code(tree, path)):
            return text
        declared = TestCode(path, code, inline_test_code.inline_tests(code) or code.top).tests
        found = {owner(declared, case.id, path) for case in self._tests if case.file == path}
        for test in sorted(filter(None, found), key=lambda test: test.line, reverse=True):
            text = text[: test.roots[0].start].rstrip() + text[test.roots[-1].node.end :]
        return text

    def _code(self, tree: str, path: str) -> ParsedCode | None:
        """Parse a file of this tree. None if its language is unknown or it cannot be parsed."""
        language = language_for(path)
        return ParsedCode.read(self._content(tree, path), language) if language else None

    def _content(self, tree: str, path: str) -> bytes:
        """A file's bytes in this tree, which are empty if it has no such file."""
        file = self._repository.read(tree, path)
        return file.content if file else b""

    def _tree_with(self, commit: str, entries: Mapping[str, TreeEntry | None], rewritten: Changes) -> str:
        """Build a tree from the commit with these entries and rewritten files. None deletes an entry.

        There may be thousands of entries, so they go through a git index and their content is never read.
        """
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
    """The scripts that the command runs, which are taken to be part of the test.

    There are none if it inspects a program's output, as `./tool | grep 3` does: that program is under test.
    """
    calls = read_calls(command)
    return [] if len(every_call(command)) > len(calls) else list(map(script_of, calls))


def _test_files(entries: Mapping[str, TreeEntry]) -> list[str]:
    """The paths of tests, their helpers and their data, without manifests, lock files and shipped code."""
    paths = []
    for path in filter(is_test, entries):
        installs = (is_manifest(path) or is_lock_file(path)) and not is_fixture(path)
        if not (installs or is_shipped(path, entries.keys())):
            paths.append(path)
    return paths


def _merged(base: bytes, ours: File, theirs: bytes, path: str) -> File | None:
    """Merge a file three ways. None if the merge has a conflict or fails."""
    with suppress(MergeError):
        if (merge := merge_file(base, ours.content, theirs, path)).clean:
            return File(mode=ours.mode, content=merge.content)
    return None
