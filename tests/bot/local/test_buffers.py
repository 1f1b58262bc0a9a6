"""Merging a patch into an editor's buffers."""

import pytest

from agents.errors import InputError

OLD = "one\ntwo\nthree\nfour\nfive\n"
NEW, TYPED = OLD.replace("one", "ONE"), OLD.replace("five", "FIVE")
BOTH = NEW.replace("five", "FIVE")


class Files:
    """An editor that, as most do, holds text with plain line feeds and no byte order mark."""

    def __init__(self, user, buffers, refuses=None):
        self.user, self.buffers, self.refuses, self.reads = user, buffers, refuses, []

    def has(self, path):
        return True

    def read(self, path):
        self.reads.append(path)
        file = self.user.folder / path
        return self.buffers.get(path, file.read_text("utf-8-sig") if file.exists() else None)

    def write(self, path, text):
        if path == self.refuses:
            raise InputError("it is locked")
        self.buffers[path] = text


def windows(text):
    return "\ufeff" + text.replace("\n", "\r\n")


@pytest.mark.parametrize(("on_disk", "in_editor"), [(str, str), (windows, str), (windows, windows)])
def test_a_buffer_keeps_its_edits_and_its_form(make_user, on_disk, in_editor):
    user = make_user({"a.txt": on_disk(OLD)})
    editor, before = Files(user, {"a.txt": in_editor(TYPED)}), user.state()
    assert user.apply({"a.txt": on_disk(NEW)}, editor=editor) == []
    assert (editor.buffers, user.state()) == ({"a.txt": in_editor(BOTH)}, before)


def test_what_an_editor_cannot_do_is_done_on_disk(make_user):
    user = make_user({"gone.txt": OLD, "latin.txt": b"caf\xe9\n"})
    editor = Files(user, {})
    assert user.apply({"gone.txt": None, "latin.txt": b"th\xe9\n", "new/a.txt": "A\n"}, editor=editor) == []
    assert editor.buffers == {"new/a.txt": "A\n"} and not (user.folder / "gone.txt").exists()
    assert (user.folder / "latin.txt").read_bytes() == b"th\xe9\n"


def test_a_file_with_unsaved_edits_is_not_deleted(make_user):
    user = make_user({"a.txt": OLD, "b.txt": "B\n"})
    assert user.apply({"a.txt": None}, editor=Files(user, {"a.txt": TYPED})) == ["a.txt"]
    assert user.read("a.txt") == OLD


def test_the_patch_follows_a_move_into_a_buffer_with_unsaved_edits(make_user):
    user = make_user({"a.txt": OLD})
    user.git("mv", "a.txt", "b.txt")
    editor = Files(user, {"b.txt": TYPED})
    assert user.apply({"a.txt": NEW}, editor=editor) == []
    assert editor.buffers == {"b.txt": BOTH}


def test_an_ignored_file_in_the_way_is_not_read(make_user):
    user = make_user({".gitignore": ".env\n"})
    user.write({".env": "KEY=1\n"})
    editor = Files(user, {})
    assert user.apply({".env": "KEY=\n"}, editor=editor) == [".env"] and not editor.reads


def test_a_new_file_does_not_replace_a_buffer_that_was_never_saved(make_user):
    user = make_user({"a.txt": OLD})
    editor = Files(user, {"new.txt": "Mine.\n"})
    with pytest.raises(InputError, match="has edits that were not merged"):
        user.apply({"new.txt": "New.\n"}, editor=editor)
    assert editor.buffers == {"new.txt": "Mine.\n"}


def test_a_refused_write_undoes_the_others(make_user):
    user = make_user({"a.txt": OLD, "b.txt": OLD, "gone.txt": "Gone.\n"})
    editor, before = Files(user, {"a.txt": TYPED}, refuses="b.txt"), user.state()
    with pytest.raises(InputError, match="nothing was applied: it is locked"):
        user.apply({"a.txt": NEW, "b.txt": NEW, "gone.txt": None, "0.txt": "New.\n"}, editor=editor)
    assert (editor.buffers, user.state()) == ({"a.txt": TYPED}, before)
