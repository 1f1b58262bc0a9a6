import os
import threading

from agents.workspace.eviction import evict, in_use, remove

SIZE = 64 * 1024


def fill(folder, *names):
    for age, name in enumerate(names):
        (folder / name).mkdir()
        (folder / name / "file").write_bytes(os.urandom(SIZE))
        os.utime(folder / name, (age, age))


def test_the_least_recently_used_go_first(tmp_path):
    fill(tmp_path, "used again", "old", "newer", "newest")
    with in_use(tmp_path / "used again"):
        pass
    assert evict(tmp_path, 2 * SIZE + SIZE // 2) == [tmp_path / "old", tmp_path / "newer"]
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["newest", "used again"]


def test_an_entry_in_use_is_spared_until_its_last_user_is_done(tmp_path):
    fill(tmp_path, "busy", "idle")
    with in_use(tmp_path / "busy"):
        with in_use(tmp_path / "busy"):
            pass
        assert evict(tmp_path, 0) == [tmp_path / "idle"]
    assert evict(tmp_path, 0) == [tmp_path / "busy"]
    assert [path.name for path in tmp_path.rglob("*")] == [".in-use"]


def test_a_folder_that_does_not_exist_yet_is_fine(tmp_path):
    assert evict(tmp_path / "absent", 0) == []


def test_links_are_neither_counted_nor_followed(tmp_path):
    fill(tmp_path, "outside")
    entry = tmp_path / "cache/entry"
    (entry / "sealed").mkdir(parents=True)
    (entry / "sealed/link").symlink_to(tmp_path / "outside")
    (entry / "sealed").chmod(0o500)
    assert evict(entry.parent, SIZE // 2) == []
    remove(entry)
    assert not entry.exists()
    assert (tmp_path / "outside/file").exists()


def test_an_entry_that_grew_while_in_use_is_measured_again(tmp_path):
    entry = tmp_path / "a"
    with in_use(entry):
        entry.mkdir()
        os.utime(tmp_path / ".in-use/a", (1, 1))  # as if that took a while
        evict(tmp_path, 500_000)
        (entry / "larger").write_bytes(b"x" * 1_000_000)
    assert evict(tmp_path, 500_000) == [entry]


def test_in_a_hurry_a_recent_size_stands_and_an_old_one_does_not(tmp_path):
    entry, hurry = tmp_path / "a", threading.Event()
    hurry.set()
    with in_use(entry):
        fill(tmp_path, "a")
    assert evict(tmp_path, 2 * SIZE, hurry) == []
    with in_use(entry):
        (entry / "larger").write_bytes(os.urandom(4 * SIZE))
    assert evict(tmp_path, 2 * SIZE, hurry) == []
    os.utime(tmp_path / ".in-use/.a.size", (1, 1))
    assert evict(tmp_path, 2 * SIZE, hurry) == [entry]
