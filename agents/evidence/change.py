"""The difference between two trees, split into tests, product code and other files."""

import posixpath
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property

from agents.evidence import inline_test_code
from agents.evidence.edited_tests import EditedTests
from agents.evidence.file_change import FileChange
from agents.evidence.parsed_tests import TestCode
from agents.evidence.renames import find_renames, renamed, renames_that_tests_follow
from agents.evidence.statements import ParsedCode, Statement
from agents.project.paths import FileKind, is_borrowed, is_fixture, is_shipped, is_test, kind_of
from agents.workspace.file_tags import foreign_paths
from agents.workspace.repository import Changes, File, Repository
from merge.languages import language_for
from merge.syntax import WORD

MAX_PARSED_FILES = 300


class Change:
    """The files that differ between a base tree and a changed tree, classified and parsed on demand."""

    def __init__(self, repository: Repository, base: str, tree: str, collected: Collection[str] = ()) -> None:
        """Read the changed files. `collected` lists files from which a test runner has taken tests."""
        self.repository = repository
        self.base, self.tree = repository.tree_of(base), repository.tree_of(tree)
        self._collected = collected
        self.files = {
            path: FileChange(path, repository.read(self.base, path), new)
            for path, new in repository.changes(self.base, self.tree).items()
        }

    def with_collected(self, collected: Collection[str]) -> "Change":
        """This change, reclassified now that it is known from which files a runner takes tests.

        Returns the same object if the paths already showed that those files are tests.
        """
        if all(self.is_test(path) for path in collected if path in self.files):
            return self
        return Change(self.repository, self.base, self.tree, collected)

    @cached_property
    def test_files(self) -> list[FileChange]:
        """The changed files that hold nothing but tests, their helpers or their data."""
        return [file for file in self.files.values() if self._is_test(file)]

    @cached_property
    def product_files(self) -> list[FileChange]:
        """The changed files that are not test files."""
        return [file for file in self.files.values() if file not in self.test_files]

    @cached_property
    def code_files(self) -> list[FileChange]:
        """The changed product files that can be parsed as code, up to `MAX_PARSED_FILES`."""
        sources = [file for file in self.product_files if file.language]
        sources.sort(key=lambda file: file.path in self.foreign_paths)
        return [file for file in sources[:MAX_PARSED_FILES] if file.versions]

    @cached_property
    def own_code_files(self) -> list[FileChange]:
        """The changed code files that are neither generated nor vendored."""
        return [file for file in self.code_files if file.path not in self.foreign_paths]

    @cached_property
    def foreign_paths(self) -> set[str]:
        """The paths of the changed files that are generated or vendored."""
        return foreign_paths(self.repository, self.base, self.tree, self.files)

    @cached_property
    def other_files(self) -> list[FileChange]:
        """The changed files that are neither tests nor parsed code: data, settings, manifests, prose."""
        return [file for file in self.product_files if file not in self.code_files]

    @cached_property
    def mixed_files(self) -> list[FileChange]:
        """The changed code files whose inline tests (doctests, Rust test modules) differ."""
        return [
            file
            for file in self.code_files
            if any(map(inline_test_code.holds_tests, (file.old, file.new)))
            and inline_test_code.test_text(file.old) != inline_test_code.test_text(file.new)
        ]

    @cached_property
    def renames(self) -> dict[str, str]:
        """The identifiers that the change renames, as a map from old name to new."""
        followed = renames_that_tests_follow(self.code_files, self.test_files[:MAX_PARSED_FILES])
        for name in list(followed):
            # Code that the change leaves alone may still declare the name.
            users = [path for path in self.files_with([name]) if path not in self.files]
            if any(language_for(path) and not self.is_test(path) for path in users):
                del followed[name]
        return followed | find_renames(self.code_files)

    @cached_property
    def behaviour(self) -> list[tuple[FileChange, Statement]]:
        """The added and removed statements that can alter behaviour, each with its file.

        Imports, documentation, and statements that were only moved or renamed are left out.
        """
        changed = []
        balance: Counter[tuple[str, ...]] = (
            Counter()
        )  # How many of each shape were added, less those removed.
        for file in self.code_files:
            if kind_of(file.path) == FileKind.DOCS:
                continue
            for statements, sign in ((file.fresh, 1), (file.gone, -1)):
                for statement in statements:
                    if statement.is_import or statement.is_package_clause or statement.is_docstring:
                        continue
                    shape = tuple(self.renames.get(word, word) for word in statement.shape)
                    balance[shape] += sign
                    changed.append((file, statement, shape))
        return [(file, statement) for file, statement, shape in changed if balance[shape]]

    @cached_property
    def edits(self) -> EditedTests:
        """The comparison of the old and new test code, with renames applied to the old tests first."""
        olds, news = [], []
        for file in [*self.test_files[:MAX_PARSED_FILES], *self.mixed_files]:
            if file.versions and file.language and not is_fixture(file.path):
                olds.append(self._test_code(file, self._old_following_renames(file)))
                news.append(self._test_code(file, file.new))
        return EditedTests(olds, news)

    @cached_property
    def test_paths(self) -> list[str]:
        """The paths of the changed tests, of new data files they name, and of build files that list them."""
        tests = [*self.test_files, *self.mixed_files]
        text = b"\n".join(file.new_text for file in tests)
        data = [f for f in self.other_files if not f.old_file and _name(f.path) in text and not f.language]
        stems = {_name(file.path).partition(b".")[0] for file in self.test_files if not file.old_file}
        builds = [file for file in self.other_files if file.old_file and _registers(file, stems)]
        return [file.path for file in (*tests, *data, *builds)]

    @property
    def only_tests(self) -> bool:
        """True if the change is not empty and touches nothing but tests."""
        return bool(self.files) and all(map(self.changes_only_tests, self.files))

    @property
    def only_renames(self) -> bool:
        """True if the code only renames things, and its tests only follow the new names."""
        if not self.renames or self.behaviour:
            return False
        return bool(self.edits.new_tests) and not (self.edits.written or self.edits.gained)

    def is_test(self, path: str) -> bool:
        """True if the path looks like a test's, and is not in a shipped package such as `django/test`."""
        return is_test(path) and not is_shipped(path, self.repository.entries(self.base).keys())

    def changes_only_tests(self, path: str) -> bool:
        """True if the change to this file affects only tests (for a code file, its inline tests)."""
        file = self.files[path]
        if file in self.mixed_files:
            return all(each.is_docstring for each in (*file.added, *file.removed))
        return path in self.test_paths

    def inline_tests(self, path: str) -> list[bytes]:
        """The new text of a code file's inline tests, or nothing if the change leaves them alone."""
        file = self.files.get(path)
        return inline_test_code.test_text(file.new) if file and file in self.mixed_files else []

    def base_with_tests(self, paths: Iterable[str]) -> str:
        """Build the base tree with the change's version of these files, and return its id.

        From a code file, only the inline tests are taken.
        """
        changes: Changes = {}
        for file in (self.files[path] for path in paths if path in self.files):
            if file not in self.code_files:
                changes[file.path] = file.new_file
            elif file.old_file and file.new_file:
                changes[file.path] = _with_text(
                    file.old_file, inline_test_code.with_tests_of(file.old, file.new)
                )
        return self.repository.tree_with(self.base, changes)

    def with_old_tests(self, tree: str, but: Collection[str] = ()) -> str:
        """Build `tree` with the base's test code restored, and return its id.

        The restored tests follow the change's renames and moves. The paths in `but` get the change's version.
        """
        changes: Changes = {file.path: self._old_test_file(file) for file in self.test_files}
        for file in self.mixed_files:
            if file.new_file:
                text = inline_test_code.with_tests_of(file.new, self._old_following_renames(file))
                changes[file.path] = _with_text(file.new_file, text)
        kept = {path: self.files[path].new_file for path in but if path in self.files}
        return self.repository.tree_with(tree, changes | kept)

    def files_with(self, words: Iterable[str], tree: str | None = None) -> list[str]:
        """The paths in a tree, by default the changed one, that contain one of these whole words."""
        return self.repository.files_with(tree or self.tree, words)

    def code_with(self, word: str, like: FileChange, most: int = 20) -> Iterator[tuple[str, ParsedCode]]:
        """Yield the path and parsed code of up to `most` files of the changed tree that contain `word`.

        Only the project's own files count, in the language of `like` or a related one.
        """
        for path in self.files_with([word]):
            language, file = language_for(path), self.files.get(path)
            if not (language and language.naming is like.new.language.naming) or is_borrowed(path):
                continue
            most -= 1
            if most < 0:
                return
            code = file.new if file and file.versions else ParsedCode.read(self.text(path), language)
            if code:
                yield path, code

    def text(self, path: str) -> bytes:
        """The content of a file in the changed tree, or empty bytes if there is none."""
        file = self.repository.read(self.tree, path)
        return file.content if file else b""

    def _is_test(self, file: FileChange) -> bool:
        """True for a test file by its path, or if a runner collected it and it declares tests."""
        if self.is_test(file.path):
            return True
        if file.path not in self._collected or not file.versions or inline_test_code.inline_tests(file.new):
            return False
        return any(TestCode(file.path, code, code.top).tests for code in file.versions)

    def _test_code(self, file: FileChange, code: ParsedCode) -> TestCode:
        """The test code in one version of a file: all of a test file, or a code file's inline tests."""
        return TestCode(
            file.path, code, code.top if file in self.test_files else inline_test_code.inline_tests(code)
        )

    def _old_following_renames(self, file: FileChange) -> ParsedCode:
        """The file's old code, with the renames applied that its new version follows.

        A test may follow a rename in its own file, or in the file to which it has moved.
        """
        own = set(WORD.findall(file.new_text))
        followed = {
            old: new
            for old, new in self.renames.items()
            if new.encode() in own or (old.encode() not in own and new.encode() in self._words_of_tests)
        }
        if not followed:
            return file.old
        return ParsedCode.read(renamed(file.old_text, followed), file.old.language) or file.old

    def _old_test_file(self, file: FileChange) -> File | None:
        """The old version of a test file, adapted to the change's renames. None if the file is new.

        If code moved and only the file's imports changed, the new version is returned.
        """
        if not (file.old_file and file.new_file and file.versions):
            return file.old_file
        if self._moves_code and all(each.is_import for each in (*file.added, *file.removed)):
            return file.new_file
        return _with_text(file.old_file, self._old_following_renames(file).source.text)

    @cached_property
    def _words_of_tests(self) -> set[bytes]:
        """All the words in the new versions of the changed test source files."""
        return {word for file in self.test_files if file.language for word in WORD.findall(file.new_text)}

    @cached_property
    def _moves_code(self) -> bool:
        """True if the change deletes a code file or removes a declaration, so imports may differ."""
        names = {each.name for file in self.code_files for each in file.gone if not each.function}
        return any(names) or any(not file.new_file for file in self.code_files)


def _name(path: str) -> bytes:
    """The base name of a path, as bytes."""
    return posixpath.basename(path).encode(errors="replace")


def _with_text(file: File, text: bytes) -> File:
    """A file with the same mode and this content."""
    return File(mode=file.mode, content=text)


def _registers(file: FileChange, stems: set[bytes]) -> bool:
    """True if a build file newly mentions one of `stems`, the names of the new test files."""
    is_build = kind_of(file.path) == FileKind.OTHER
    return is_build and any(stem in file.new_text and stem not in file.old_text for stem in stems)
