"""A working copy as its user sees it in an editor: the files, with the unsaved edits of open buffers.

An editor may hold a file with plain line feeds and no byte order mark, whatever it has on disk. A buffer is
converted to the file's own form for the merge, and back again. What an editor cannot hold or do is done on
disk: a link, a file that is not UTF-8, a deletion and a change of mode.
"""

import codecs
import os
from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from agents.errors import InputError
from agents.text import printable
from bot.local.local_lines import uses_crlf, with_lf
from bot.local.writes import DiskFile, Write, perform

MAX_BUFFER_BYTES = 5_000_000
PLAIN_PERMISSIONS = (0o644, 0o664)
BOM = "\ufeff"


class EditorFiles(Protocol):
    """An editor's access to the working copy. Paths start at its top."""

    def has(self, path: str) -> bool:
        """Whether the path is in the folder that the editor has open."""

    def read(self, path: str) -> str | None:
        """A file's text with its unsaved edits, or None if the editor cannot give it."""

    def write(self, path: str, text: str) -> None:
        """Replace the text, or create the file. Raises InputError if the editor refuses."""


class Buffers:
    """Reads and writes a working copy through an editor's buffers, or on disk if there is no editor.

    Each buffer's text is cached after its first read.
    """

    def __init__(self, root: Path, editor: EditorFiles | None = None, written: Collection[str] = ()) -> None:
        """Set up access to the working copy at `root`, through `editor` if there is one.

        `written` has the paths of the patch applied before, whose new files may never have been saved.
        """
        self._written = written
        self._root = root
        self._editor = editor
        self._texts: dict[str, str | None] = {}

    def unsaved(self, path: str) -> DiskFile | None:
        """The file as it would be once its buffer is saved, or None if it has no unsaved edits."""
        if (text := self._text(path)) is None:
            return None
        saved, content = self._saved(path), text.encode()
        if not saved:
            return DiskFile(content, PLAIN_PERMISSIONS[0])
        if text == _as_buffer(saved.content, like=text):
            return None
        if uses_crlf(saved.content) and "\r" not in text:
            content = content.replace(b"\n", b"\r\n")
        if saved.content.startswith(codecs.BOM_UTF8) and not text.startswith(BOM):
            content = codecs.BOM_UTF8 + content
        return replace(saved, content=content)

    def are_unchanged(self, writes: Sequence[Write]) -> bool:
        """Whether every file is still as these writes expect to find it."""
        return all((self.unsaved(each.path) or self._saved(each.path)) == each.old for each in writes)

    def perform(self, writes: Sequence[Write]) -> None:
        """Make all the writes, in the editor where it can. On an error, undo them and raise InputError."""
        on_disk, in_editor = [], {}
        for write in writes:
            saved, text = self._saved(write.path), self._new_text(write)
            if text is not None:
                in_editor[write.path] = text
                if saved and write.new and saved.permissions != write.new.permissions:
                    on_disk.append(
                        Write(write.path, saved, replace(saved, permissions=write.new.permissions))
                    )
            else:
                on_disk.append(replace(write, old=saved) if self.unsaved(write.path) else write)
        perform(self._root, on_disk)
        with ExitStack() as undo:
            undo.callback(perform, self._root, [Write(each.path, each.new, each.old) for each in on_disk])
            # New files come last, because an editor cannot be asked to delete one again.
            for path in sorted(in_editor, key=lambda path: self._text(path) is None):
                self._write(path, in_editor[path], undo)
            undo.pop_all()

    def _write(self, path: str, text: str, undo: ExitStack) -> None:
        """Write a file's text through the editor, and register on `undo` how to restore it.

        Raises InputError if the buffer has changed since it was first read, or if the editor refuses.
        """
        assert self._editor
        before = self._text(path)
        if self._read(path) != before:
            cause = f"{printable(path)} has edits that were not merged. Save it, and apply the patch again"
            raise InputError(f"nothing was applied: {cause}")
        (self._root / path).parent.mkdir(parents=True, exist_ok=True)
        try:
            self._editor.write(path, text)
        except InputError as error:
            raise InputError(f"nothing was applied: {error}") from None
        undo.callback(self._restore, path, before)

    def _restore(self, path: str, text: str | None) -> None:
        """Undo a write by putting the earlier text back in the editor. With None, empty and delete the file.

        Raises InputError if the editor refuses.
        """
        assert self._editor
        try:
            self._editor.write(path, text or "")
        except InputError as error:
            raise InputError(f"the patch is partly applied, and cannot be undone: {error}") from None
        if text is None:
            (self._root / path).unlink(missing_ok=True)

    def _new_text(self, write: Write) -> str | None:
        """The text to put in the editor for this write, or None if the write must be made on disk."""
        text = self._text(write.path)
        if not write.new:  # A file that was never saved can only be emptied.
            return "" if text and not self._saved(write.path) else None
        if not _is_text(write.new):
            return None
        if text is not None:
            return _as_buffer(write.new.content, like=text)
        is_plain_and_new = not write.old and write.new.permissions in PLAIN_PERMISSIONS
        return write.new.content.decode() if is_plain_and_new and self._editor_can_reach(write.path) else None

    def _text(self, path: str) -> str | None:
        """The editor's text for a path, cached from the first read. None if the editor has none."""
        if path not in self._texts:
            # Some editors show an error for each read of a missing file, so that waits until it is written.
            may_exist = path in self._written or os.path.lexists(self._root / path)
            self._texts[path] = self._read(path) if may_exist else None
        return self._texts[path]

    def _read(self, path: str) -> str | None:
        """Ask the editor for a file's current text. None for a missing, non-text or unreachable file."""
        if not (self._editor and self._editor_can_reach(path)):
            return None
        if saved := self._saved(path):
            return self._editor.read(path) if _is_text(saved) else None
        if os.path.lexists(self._root / path):  # Something other than a file, such as a folder.
            return None
        # For a file that does not exist, some editors give an empty text, and others an error.
        return self._editor.read(path) or None

    def _editor_can_reach(self, path: str) -> bool:
        """True if the path is in the editor's open folder, and no parent folder is a symlink."""
        folder = (self._root / path).parent
        return bool(self._editor and self._editor.has(path)) and os.path.realpath(folder) == str(folder)

    def _saved(self, path: str) -> DiskFile | None:
        """The file as it is on disk, or None if there is none."""
        return DiskFile.read(self._root / path)


def _is_text(file: DiskFile) -> bool:
    """True if an editor can hold the file: UTF-8 with no NUL, within the size limit, and no symlink."""
    if not file.is_link and len(file.content) <= MAX_BUFFER_BYTES:
        with suppress(UnicodeDecodeError):
            return "\0" not in file.content.decode()
    return False


def _as_buffer(content: bytes, like: str) -> str:
    """Decode a file's bytes, keeping CRLF and a byte order mark only if the text `like` has them."""
    text = (content if "\r" in like else with_lf(content)).decode()
    return text if like.startswith(BOM) else text.removeprefix(BOM)
