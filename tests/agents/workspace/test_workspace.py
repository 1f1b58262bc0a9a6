"""Checkouts that are used again, and the search for words in a tree."""

import os
import random
import shutil
import time
from pathlib import Path

import pytest

from agents.workspace.blob_cache import BlobCache
from agents.workspace.checkout import Checkout
from agents.workspace.git import GitError
from agents.workspace.repository import EXECUTABLE, LINK, SUBMODULE, File
from tests.support.repos import add_commit, make_repository

NAMES = ["a", "b", "a/a", "a/b", "b/a", "a/b/a", "a/b/c", "c/a/a"]


def random_tree(repository, chance):
    kinds = [File(content=b"1"), File(content=b"2"), File(mode=EXECUTABLE, content=b"1")]
    kinds += [File(mode=LINK, content=b"a"), File(mode=SUBMODULE, content=b"1" * 40)]
    paths = chance.sample(NAMES, 4)
    files = {p: chance.choice(kinds) for p in paths if not any(o.startswith(f"{p}/") for o in paths)}
    return repository.tree_of(add_commit(repository, None, files))


def meddle(folder, outside, chance):
    place = chance.choice(sorted(folder.rglob("*")) or [folder / "new"])
    is_folder = place.is_dir() and not place.is_symlink()
    action = chance.choice(["write", "chmod", "delete", "link", "folder", "swap"])
    if action == "swap":
        other = chance.choice(sorted(folder.rglob("*")) or [place])
        if not (other.is_relative_to(place) or place.is_relative_to(other)):
            place.rename(aside := folder / "aside")
            other.rename(place)
            aside.rename(other)
    elif action == "write" and not place.is_symlink():
        before = place.stat() if place.exists() else folder.stat()
        (place / "junk" if is_folder else place).write_text("3")
        os.utime(place, ns=(before.st_atime_ns, before.st_mtime_ns))
    elif action == "chmod" and place.exists() and not place.is_symlink():
        place.chmod(0o700)
    else:
        shutil.rmtree(place) if is_folder else place.unlink(missing_ok=True)
        if action == "link":
            place.symlink_to(outside)
        elif action == "folder":
            (place / "deep").mkdir(parents=True)


def look(folder):
    seen = {}
    for place in folder.rglob("*"):
        content = place.readlink() if place.is_symlink() else place.is_file() and place.read_bytes()
        seen[place.relative_to(folder)] = place.lstat().st_mode, content
    return seen


@pytest.mark.parametrize("seed", range(3))
def test_a_checkout_that_is_reset_equals_a_new_one(tmp_path, seed):
    chance = random.Random(seed)
    repository, _ = make_repository(tmp_path / "git", {"a": ""})
    (outside := tmp_path / "outside").mkdir()
    (outside / "a").write_text("not the checkout's")
    trees = [random_tree(repository, chance) for _ in range(3)]
    expected = {}
    for tree in trees:
        Checkout(repository, tmp_path / tree).reset(tree)
        expected[tree] = look(tmp_path / tree)
    for _ in range(20):
        checkout, tree = Checkout(repository, tmp_path / "used"), chance.choice(trees)
        checkout.reset(tree)
        assert look(checkout.folder) == expected[tree]
        if chance.random() < 0.5:
            # As if the seal were made a clock tick after the files, which is usual in a large tree.
            time.sleep(0.01)
            (tmp_path / "used.sealed").touch()
        for _ in range(chance.randrange(4)):
            if chance.random() < 0.3:
                checkout.move_to(chance.choice(trees))
            else:
                meddle(checkout.folder, outside, chance)
    assert (outside / "a").read_text() == "not the checkout's"


def test_a_tree_that_is_listed_by_difference_equals_gits_listing(tmp_path, monkeypatch):
    monkeypatch.setattr("agents.workspace.repository.MIN_FILES_FOR_DIFFERENCE", 0)
    repository, _ = make_repository(tmp_path, {"a": ""})
    chance = random.Random(0)
    for name in ["a-b", "a0", "a.b", "é", "\udcff", "a b\n"] * 2:
        tree = repository.tree_with(random_tree(repository, chance), {name: File(content=b"three")})
        assert list(repository.entries(tree).items()) == list(repository._list(tree).items())


def test_folders_that_changed_places_are_put_back(tmp_path):
    files = {"one/sub/a": "a", "one/sub/b": "b", "two/sub/a": "other", "two/sub/c": "c"}
    repository, commit = make_repository(tmp_path / "git", files)
    (checkout := Checkout(repository, folder := tmp_path / "used")).reset(repository.tree_of(commit))
    expected = look(folder)
    time.sleep(0.01)
    (tmp_path / "used.sealed").touch()
    for old, new in [("one", "aside"), ("two", "one"), ("aside", "two")]:
        (folder / old).rename(folder / new)
    checkout.reset(checkout.tree)
    assert look(folder) == expected


@pytest.mark.parametrize("words", [["cat"], ["cat", "a.b"], ["data/"], ['"lib'], ["é"], ["aa"], ["none"]])
def test_words_are_found_as_git_grep_finds_them(tmp_path, words):
    texts = [
        "cat",
        "cats cat\r\n",
        "cat_ 1cat",
        "écaté",
        "a.b",
        "aXb",
        "data/x",
        "'data/'",
        '("lib")',
        "aaa aa",
    ]
    files = {f"{number}.txt": text for number, text in enumerate(texts)}
    files |= {"binary": b"cat\0", "late": b"cat\n" * 2500 + b"\0", "link": File(mode=LINK, content=b"cat")}
    repository, commit = make_repository(tmp_path, files)
    try:
        rows = repository.line("grep", "-lwFI", *(f"-e{word}" for word in words), commit).splitlines()
    except GitError:
        rows = []
    expected = [row.partition(":")[2] for row in rows]
    assert repository.files_with(commit, words) == expected
    assert repository.files_with(commit, words, among=["1.txt"]) == [p for p in expected if p == "1.txt"]


def test_the_cache_of_contents_keeps_repositories_apart_and_drops_the_oldest():
    cache, (one, two, three) = BlobCache(max_bytes=2500), map(Path, "123")
    cache.put(one, {"a": b"1" * 1000})
    cache.put(two, {"b": b"2" * 1000})
    assert cache.get(one, ["a", "b"]) == {"a": b"1" * 1000}
    cache.put(three, {"c": b"3" * 1000})
    assert [bool(cache.get(each, "abc")) for each in (one, two, three)] == [True, False, True]
