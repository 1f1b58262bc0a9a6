"""The steps of a tree merge that span files: following moved code, and checking changed declarations."""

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
    """Revises and checks the per-file results of a tree merge. Files are keyed by their base path."""

    def __init__(
        self, store: MergeRepository, histories: dict[str, FileVersions], outcomes: dict[str, PathOutcome]
    ) -> None:
        """Store the per-file results, and find the language of each changed regular source file."""
        self.store, self.outcomes = store, outcomes
        self.histories = dict(histories)
        self.languages = {
            key: language
            for key, history in histories.items()
            if (language := language_for(key)) and all(file.entry.is_file for file in history if file)
        }

    @cached_property
    def _blobs(self) -> dict[str, bytes]:
        """The content of each version of the changed source files, by blob id, except oversized ones."""
        entries = [file.entry for key in self.languages for file in self.histories[key] if file]
        return self.store.read_all(entries, MAX_BYTES)

    def _text(self, file: FileAtPath | None) -> bytes:
        """Return a file's content, from the cache or from git. A missing file gives empty bytes."""
        if file is None:
            return b""
        return self._blobs[file.entry.id] if file.entry.id in self._blobs else self.store.read(file.entry)

    def _changed_by(self, side: int) -> list[str]:
        """List the source files whose content a side changed, except oversized or unreadable ones."""
        return [
            key
            for key in self.languages
            if _blob_id(self.histories[key].base) != _blob_id(self.histories[key][side])
            and all(file.entry.id in self._blobs for file in self.histories[key] if file)
        ]

    def follow_moves(self) -> None:
        """Try to resolve each conflicted source file by following code that moved to other files.

        Updates `outcomes` in place.
        """
        for key in self.languages:
            for mover in (OURS, THEIRS):
                if self.outcomes[key].conflicts:
                    with suppress(PastLimit):
                        self._follow(key, mover)

    def _follow(self, key: str, mover: int) -> None:
        """Apply the other side's edits in file `key` to the files where side `mover` moved that code.

        Only if all the files involved then merge cleanly are their outcomes and versions updated, as a
        "move".
        """
        history, language = self.histories[key], self.languages[key]
        editor = history[other(mover)]
        if history.base is None or editor is None:
            return
        keys: dict[str, str] = {}
        others: dict[str, tuple[bytes, bytes]] = {}
        for each in self._changed_by(mover):
            file = self.histories[each][mover]
            if file and each != key and _family(self.languages[each]) == _family(language):
                keys[file.path] = each
                others[file.path] = self._text(self.histories[each].base), self._text(file)
        if not others:
            return
        base, moved, edited = (
            Version(self._text(file), language) for file in (history.base, history[mover], editor)
        )
        followed = follow_moves(base, moved, edited, others)
        changed = {
            keys[path]: self._with_content(keys[path], mover, text) for path, text in followed.arrived.items()
        }
        if not changed:
            return
        changed[key] = self._with_content(key, other(mover), followed.left)
        outcomes = {each: merge_path(self.store, new) for each, new in changed.items()}
        if not any(outcome.conflicts for outcome in outcomes.values()):
            outcomes[key].notes += [f"{key}: {note}" for note in followed.notes]
            for each, outcome in outcomes.items():
                outcome.method = "move"
                outcome.notes += [note for note in self.outcomes[each].notes if note not in outcome.notes]
            self.histories |= changed
            self.outcomes |= outcomes

    def _with_content(self, key: str, side: int, text: bytes) -> FileVersions:
        """Return the file's three versions with one side's content replaced by `text`.

        The text is written to git as a blob, and cached. `histories` is not changed.
        """
        files = list(self.histories[key])
        file = files[side]
        assert file
        files[side] = FileAtPath(file.path, self.store.write(text, file.entry.mode))
        self._blobs[_blob_id(files[side])] = text
        return FileVersions(*files)

    def broken_files(self, trees: dict[int, str]) -> dict[str, Doubt]:
        """Map each cleanly merged file that the other side's changes elsewhere break to the reason.

        `trees` gives each side's git tree id.
        """
        broken: dict[str, Doubt] = {}
        for side, tree in trees.items():
            changed, used = self._changed_by(side), self._changed_by(other(side))
            for family in {_family(self.languages[key]) for key in changed}:
                changes = {
                    key: self._diff(key, self.histories[key].base, self.histories[key][side])
                    for key in changed
                    if _family(self.languages[key]) == family and not self._is_agreed(key)
                }
                uses = {
                    key: self._diff(key, self.histories[key][side], self.outcomes[key].files[0])
                    for key in used
                    if _family(self.languages[key]) == family and self._is_merged(key)
                }
                if changes and uses:
                    broken |= Exports(self.store, tree, changes, uses).check()
        return broken

    def _is_agreed(self, key: str) -> bool:
        """True if both sides have the identical version of this file."""
        return self.histories[key].ours == self.histories[key].theirs

    def _is_merged(self, key: str) -> bool:
        """True if the sides' versions of this file differ, and it merged cleanly and still exists."""
        outcome = self.outcomes[key]
        return bool(outcome.files) and not outcome.conflicts and not self._is_agreed(key)

    def _diff(self, key: str, old: FileAtPath | None, new: FileAtPath | None) -> ChangedLines:
        """Return the line diff between two versions of a source file. A missing one counts as empty."""
        before = Version(self._text(old), self.languages[key])
        return ChangedLines(before, before.edited(self._text(new)))


def _blob_id(file: FileAtPath | None) -> str:
    """Return the file's git blob id, or an empty string for no file."""
    return file.entry.id if file else ""


def _family(language: Language) -> int:
    """Return an id that is equal for languages that share names, such as C and C++."""
    return id(language.naming)
