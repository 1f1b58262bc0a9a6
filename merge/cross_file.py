"""What takes more than one file to see: code that moved between files, and changed declarations."""

from contextlib import suppress
from functools import cached_property

from merge.errors import Doubt, PastLimit
from merge.exports import Exports
from merge.git import MergeRepository
from merge.languages import Language, language_for
from merge.moves import follow_moves
from merge.paths import FileAtPath, FileVersions, PathOutcome, merge_path
from merge.picks import OURS, THEIRS, other
from merge.syntax import MAX_BYTES
from merge.versions import ChangedLines, Version


class CrossFileMerge:
    def __init__(
        self, store: MergeRepository, histories: dict[str, FileVersions], outcomes: dict[str, PathOutcome]
    ) -> None:
        self.store, self.outcomes = store, outcomes
        self.histories = dict(histories)
        self.languages = {
            key: language
            for key, history in histories.items()
            if (language := language_for(key)) and all(file.entry.is_file for file in history if file)
        }

    @cached_property
    def _blobs(self) -> dict[str, bytes]:
        entries = [file.entry for key in self.languages for file in self.histories[key] if file]
        return self.store.read_all(entries, MAX_BYTES)

    def _text(self, file: FileAtPath | None) -> bytes:
        if file is None:
            return b""
        return self._blobs[file.entry.id] if file.entry.id in self._blobs else self.store.read(file.entry)

    def _changed(self, side: int) -> list[str]:
        """The source files whose content a side changed, except any that is too large or is missing."""
        return [
            key
            for key in self.languages
            if _id(self.histories[key].base) != _id(self.histories[key][side])
            and all(file.entry.id in self._blobs for file in self.histories[key] if file)
        ]

    def follow_moves(self) -> None:
        for key in self.languages:
            for mover in (OURS, THEIRS):
                if self.outcomes[key].conflicts:
                    with suppress(PastLimit):
                        self._follow(key, mover)

    def _follow(self, key: str, mover: int) -> None:
        history, language = self.histories[key], self.languages[key]
        editor = history[other(mover)]
        if history.base is None or editor is None:
            return
        keys = {
            file.path: each
            for each in self._changed(mover)
            if each != key
            and _family(self.languages[each]) == _family(language)
            and (file := self.histories[each][mover])
        }
        others = {
            path: (self._text(self.histories[each].base), self._text(self.histories[each][mover]))
            for path, each in keys.items()
        }
        if not others:
            return
        base, moved, edited = (
            Version(self._text(file), language) for file in (history.base, history[mover], editor)
        )
        followed = follow_moves(base, moved, edited, others)
        changed = {keys[path]: self._with(keys[path], mover, text) for path, text in followed.arrived.items()}
        if not changed:
            return
        changed[key] = self._with(key, other(mover), followed.left)
        outcomes = {each: merge_path(self.store, new) for each, new in changed.items()}
        if not any(outcome.conflicts for outcome in outcomes.values()):
            outcomes[key].notes += [f"{key}: {note}" for note in followed.notes]
            for each, outcome in outcomes.items():
                outcome.method = "move"
                outcome.notes += [note for note in self.outcomes[each].notes if note not in outcome.notes]
            self.histories |= changed
            self.outcomes |= outcomes

    def _with(self, key: str, side: int, text: bytes) -> FileVersions:
        files = list(self.histories[key])
        file = files[side]
        assert file
        files[side] = FileAtPath(file.path, self.store.write(text, file.entry.mode))
        self._blobs[_id(files[side])] = text
        return FileVersions(*files)

    def broken_files(self, trees: dict[int, str]) -> dict[str, Doubt]:
        """The files that merged, and whose new code the other side's changes to other files would break."""
        broken: dict[str, Doubt] = {}
        for side, tree in trees.items():
            changed, used = self._changed(side), self._changed(other(side))
            for family in {_family(self.languages[key]) for key in changed}:
                changes = {
                    key: self._change(key, self.histories[key].base, self.histories[key][side])
                    for key in changed
                    if _family(self.languages[key]) == family and not self._is_agreed(key)
                }
                uses = {
                    key: self._change(key, self.histories[key][side], self.outcomes[key].files[0])
                    for key in used
                    if _family(self.languages[key]) == family and self._is_merged(key)
                }
                if changes and uses:
                    broken |= Exports(self.store, tree, changes, uses).check()
        return broken

    def _is_agreed(self, key: str) -> bool:
        return self.histories[key].ours == self.histories[key].theirs

    def _is_merged(self, key: str) -> bool:
        outcome = self.outcomes[key]
        return bool(outcome.files) and not outcome.conflicts and not self._is_agreed(key)

    def _change(self, key: str, old: FileAtPath | None, new: FileAtPath | None) -> ChangedLines:
        before = Version(self._text(old), self.languages[key])
        return ChangedLines(before, before.edited(self._text(new)))


def _id(file: FileAtPath | None) -> str:
    return file.entry.id if file else ""


def _family(language: Language) -> int:
    """C and C++ share their names, as JavaScript and TypeScript do."""
    return id(language.naming)
