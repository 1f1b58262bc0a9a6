"""Finds new code in one file that the other side's changes to another file would break."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from merge.calls import Function, calls_of, misfits, touched_functions
from merge.declarations import is_import, is_repeatable
from merge.errors import Doubt, PastLimit, shown
from merge.git import GitEntry, MergeRepository
from merge.interfaces import lost_forms, new_members, shared_declarations
from merge.languages import language_for
from merge.names import NameUse
from merge.syntax import MAX_BYTES, Node
from merge.versions import ChangedLines, Version

# A name that occurs in more files than this is assumed to have several meanings.
MAX_FILES_READ = 30
_FILES_AT_ONCE = 1000
_FOLDER_FILES = ("__init__", "mod", "index", "lib")
_SYSTEM_FILE = r"_(?:linux|darwin|windows|\w+bsd|solaris|plan9|js|wasm|amd64|arm(?:64)?|386)(?:_test)?\.go$"
_PASSES_ON = rb"(?:import|export|::) ?\*"


class LookupScope(NamedTuple):
    """The files in which a name is looked up: a folder, a module, or by default any file."""

    folder: str | None = None
    module: str | None = None

    def holds(self, path: str) -> bool:
        """True if the file at `path` is in this scope's module or folder, or the scope has neither."""
        if self.module is not None:
            return self.module in path.rpartition(".")[0].split("/")
        return self.folder in (None, _folder(path))


class Exports:
    """Checks one side's `changes`, which produced `tree`, against the other side's new `uses`."""

    def __init__(
        self,
        store: MergeRepository,
        tree: str,
        changes: Mapping[str, ChangedLines],
        uses: Mapping[str, ChangedLines],
    ) -> None:
        """Store both sides' diffs, and index the files in `uses` by the words in their added lines."""
        self.store, self.tree, self.changes, self.uses = store, tree, changes, uses
        self.broken: dict[str, Doubt] = {}
        self._users: dict[bytes, list[str]] = defaultdict(list)
        for path, change in uses.items():
            for word in change.added.words:
                self._users[word].append(path)
        self._versions = {path: change.new for path, change in changes.items()}
        self._outward_uses, self._is_provided = cache(self._find_outward_uses), cache(self._has_provider)

    def check(self) -> dict[str, Doubt]:
        """Map each file whose new code the other side's changed declarations would break to the reason."""
        for source, change in self.changes.items():
            with suppress(PastLimit):
                self._check_members(source, change)
                self._check_duplicates(source, change)
                self._check_forms(source, change)
        for source, names in self._declared.items():
            with suppress(PastLimit):
                for name in names:
                    self._check_declaration(source, name)
        return self.broken

    def _other_users(self, name: bytes, source: str) -> list[str]:
        """List the files, other than `source` and those already broken, whose new lines have this name."""
        return [path for path in self._users.get(name, ()) if path != source and path not in self.broken]

    @contextmanager
    def _recording_doubt(self, path: str) -> Iterator[None]:
        """Record a Doubt raised in the block as the reason that `path` is broken. Ignore PastLimit."""
        try:
            yield
        except Doubt as doubt:
            self.broken[path] = doubt
        except PastLimit:
            pass

    def _check_members(self, source: str, change: ChangedLines) -> None:
        """Mark as broken the files whose new code lacks a required member that `source` added to a type."""
        for member in new_members(change):
            for path in self._other_users(member.others[0], source):
                with self._recording_doubt(path):
                    member.check(self.uses[path])

    def _check_forms(self, source: str, change: ChangedLines) -> None:
        """Mark as broken the files that newly use a field that `source` made a method, or the reverse."""
        for lost in lost_forms(change, self._users.keys(), is_same_file=False):
            for path in self._other_users(lost.name, source):
                with self._recording_doubt(path):
                    lost.check(self.uses[path])

    def _check_duplicates(self, source: str, change: ChangedLines) -> None:
        """Mark as broken the files that newly declare a name that `source` added to the same Go package."""
        if not change.new.language.naming.shares_folder:
            return
        for path, other in self.uses.items():
            if (
                path != source
                and _folder(path) == _folder(source)
                and _are_built_together(change, other, source, path)
            ):
                for name in sorted(change.added.words.keys() & other.added.words.keys()):
                    if _new_declarations(change, name) & _new_declarations(other, name):
                        self.broken[path] = Doubt(
                            f"both sides added {shown(name)}, here and in {source}", name
                        )

    @cached_property
    def _declared(self) -> dict[str, list[bytes]]:
        """For each changed file, the names whose declarations it touched and that the other side uses."""
        declared = {}
        for source, change in self.changes.items():
            with suppress(PastLimit):
                touched = touched_functions(change)
                names = sorted(name for name in touched if self._other_users(name, source))
                declared[source] = [
                    name for name in names if shared_declarations(change.old, name, touched[name])
                ]
        return declared

    def _check_declaration(self, source: str, name: bytes) -> None:
        """Mark as broken the files that newly use `name`, if file `source` removed or changed it.

        A removal counts only if no other file provides the name. A change counts only if a new call no longer
        fits the parameters.
        """
        change = self.changes[source]
        is_kept = bool(shared_declarations(change.new, name))
        old, new = Function(change.old, name), Function(change.new, name)
        if is_kept and (not old.signatures or not new.signatures or old.signatures == new.signatures):
            return
        for path in self._other_users(name, source):
            with self._recording_doubt(path):
                if not (uses := self._outward_uses(path, name)):
                    continue
                if is_kept:
                    self._check_calls(uses, old, new, source)
                elif not all(
                    self._is_provided(name, home) for home in self._lookup_scopes(uses, source, path)
                ):
                    reason = f"one side removed or renamed {shown(name)} of {source}"
                    raise Doubt(f"{reason}, which the other began to use", name)

    def _find_outward_uses(self, path: str, name: bytes) -> list[NameUse]:
        """Return a file's new uses of a name that may refer to another file; none if it declares it."""
        user = self.uses[path]
        mentions = user.added.mentions(name)
        if not mentions or shared_declarations(user.new, name):
            return []
        return [each for each in mentions if user.new.names.reach(each) != "local" or _import_of(each)]

    def _check_calls(self, uses: list[NameUse], old: Function, new: Function, source: str) -> None:
        """Raise Doubt if a call among `uses` fits the function's old parameters but not its new ones.

        A call is let through if it may be to another function with the same name, or if very many files have
        it.
        """
        unfit = set(misfits(set(calls_of(uses)), old, new, new.calls))
        if not unfit:
            return
        paths = self._files_with.get(old.name, [])
        if len(paths) > MAX_FILES_READ:
            return
        # A call that the changed tree still makes or accepts is to another function with this name.
        for path in paths:
            there = Function(self._version(path), old.name)
            rivals = there.signatures - new.signatures
            unfit = set(misfits(unfit, old, new, there.calls))
            unfit -= {call for call in unfit for each in rivals if each.accept(call)}
        if unfit:
            reason = f"one side changed the parameters of {shown(old.name)} in {source}"
            raise Doubt(f"{reason}, and the other added a call", old.name)

    def _lookup_scopes(self, uses: list[NameUse], source: str, user: str) -> set[LookupScope]:
        """Return the scopes (folder, module or anywhere) in which these uses look up a name of `source`."""
        language, homes = self.changes[source].old.language, set()
        for use in uses:
            home = LookupScope()
            if language.naming.shares_folder:
                is_neighbour = use.receiver is None and _folder(user) == _folder(source)
                if is_neighbour or _names_package(use, _folder(source)):
                    home = LookupScope(folder=_folder(source))
            elif statement := _import_of(use):
                names_module = _module(source).encode() in language.word.findall(statement.text)
                if names_module and not re.search(_PASSES_ON, self.changes[source].new.text):
                    home = LookupScope(module=_module(source))
            homes.add(home)
        return homes

    def _has_provider(self, name: bytes, home: LookupScope) -> bool:
        """True if a file in the scope still provides the name, or the other side newly declares it there.

        Also True if too many files have the name to read them all.
        """
        paths = [path for path in self._files_with.get(name, ()) if home.holds(path)]
        if len(paths) > MAX_FILES_READ or any(
            _has_nonlocal_mention(self._version(path), name) for path in paths
        ):
            return True
        return any(_new_declarations(self.uses[path], name) for path in self._users[name] if home.holds(path))

    @cached_property
    def _files_with(self) -> dict[bytes, list[str]]:
        """For each touched name, the source files in the changed tree that contain it as a word."""
        names = {name for each in self._declared.values() for name in each}
        found, paths = defaultdict(list), list(self._sources)
        word = next(iter(self.changes.values())).old.language.word
        for start in range(0, len(paths), _FILES_AT_ONCE):
            batch = {path: self._sources[path] for path in paths[start : start + _FILES_AT_ONCE]}
            blobs = self.store.read_all(batch.values(), MAX_BYTES)
            for path, entry in batch.items():
                for name in names.intersection(word.findall(blobs.get(entry.id, b""))):
                    found[name].append(path)
        return found

    @cached_property
    def _sources(self) -> dict[str, GitEntry]:
        """The changed tree's source files in the same language family as the changes, by path."""
        naming = next(iter(self.changes.values())).old.language.naming
        return {
            path: entry
            for path, entry in self.store.entries(self.tree).items()
            if entry.is_file and (language := language_for(path)) and language.naming is naming
        }

    def _version(self, path: str) -> Version:
        """Return a source file of the changed tree as a `Version`, reading it from git on first use."""
        if path not in self._versions:
            language = language_for(path)
            assert language
            self._versions[path] = Version(self.store.read(self._sources[path]), language)
        return self._versions[path]


def _folder(path: str) -> str:
    """Return the directory part of a path, which is empty at the top level."""
    return path.rpartition("/")[0]


def _module(path: str) -> str:
    """Return the name by which a file is imported: its stem, or its folder's for `__init__` or `index`."""
    file = PurePosixPath(path)
    return file.parent.name if file.stem in _FOLDER_FILES else file.stem


def _names_package(use: NameUse, folder: str) -> bool:
    """True if a Go use such as `errors.Is` refers to the package in this folder, going by the imports."""
    ending = os.fsencode(f'/{folder}"')
    return use.receiver == ending[:-1].rpartition(b"/")[2] and ending in use.node.source.text


def _import_of(mention: NameUse) -> Node | None:
    """Return the import statement that contains this mention, or None."""
    return next(filter(is_import, mention.node.ancestors()), None)


def _has_nonlocal_mention(version: Version, name: bytes) -> bool:
    """True if the file mentions the name as anything other than a local variable."""
    return any(version.names.reach(each) != "local" for each in version.mentions(name))


def _new_declarations(change: ChangedLines, name: bytes) -> set[bytes]:
    """Return the classes in which a change newly declares this name. Empty bytes mean the top level."""

    def owners(version: Version, offsets: list[int]) -> set[bytes]:
        """Return the classes that declare the name at these offsets, with empty bytes for top level."""
        found = [
            each
            for each in shared_declarations(version, name, offsets)
            if each.binder and not is_repeatable(each.binder)
        ]
        bindings = map(version.names.bound_in, found)
        return {each if isinstance(each, bytes) else b"" for each in bindings}

    added = owners(change.new, change.added.words[name])
    if not added:
        return set()
    return added - owners(change.old, change.removed.words.get(name, []))


def _are_built_together(first: ChangedLines, second: ChangedLines, *paths: str) -> bool:
    """True if two Go files are in one package, and neither has a build tag or a platform suffix."""
    texts = first.new.text, second.new.text
    packages = {tuple(re.findall(rb"(?m)^package (\w+)", text)[:1]) for text in texts}
    tagged = [re.search(rb"(?m)^//\s*(?:go:|\+)build", text) for text in texts]
    is_for_one_system = any(re.search(_SYSTEM_FILE, path) for path in paths)
    return len(packages) == 1 and not any(tagged) and not is_for_one_system
