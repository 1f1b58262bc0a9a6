import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from agents.code.index.cache import IndexCache, shared_cache
from agents.code.index.records import IndexRecord
from agents.code.search.code_view import Index
from agents.workspace.files import Files
from tests.support.repos import make_repository

FILES = {f"m{n}.py": f"def f{n}(): pass\n" for n in range(5)}


@pytest.fixture
def parsed(monkeypatch):
    """The contents that the index has had to parse."""
    contents, of = [], IndexRecord.of
    monkeypatch.setattr(IndexRecord, "of", lambda language, data: contents.append(data) or of(language, data))
    return contents


def test_an_edit_is_seen_and_only_its_file_is_parsed(tmp_path, parsed):
    repository, commit = make_repository(tmp_path / "git", FILES)
    index, files = Index(repository, tmp_path / "cache"), Files(repository, commit)
    index.at(commit).read_file("m0.py")
    assert parsed == []
    index.at(commit).search_symbol("f1")
    parsed.clear()

    files.write("m1.py", b"def renamed(): pass\n")
    assert "m1.py:1-1" in index.at(files.tree).search_symbol("renamed")
    assert index.at(files.tree).search_symbol("f1").startswith("No definition")
    assert "m1.py:1-1" in index.at(commit).search_symbol("f1")
    assert parsed == [b"def renamed(): pass\n"]


def test_the_disk_serves_a_new_process_and_a_damaged_file_is_replaced(tmp_path, parsed):
    repository, commit = make_repository(tmp_path / "git", FILES)

    def parses_after_a_restart():
        shared_cache.cache_clear()
        parsed.clear()
        assert "m2.py:1-1" in Index(repository, tmp_path / "cache").at(commit).search_symbol("f2")
        return len(parsed)

    assert [parses_after_a_restart(), parses_after_a_restart()] == [5, 0]
    next((tmp_path / "cache").iterdir()).write_bytes(b"damaged" * 1000)
    assert [parses_after_a_restart(), parses_after_a_restart()] == [5, 0]


def test_it_works_where_the_cache_cannot_be_written(tmp_path, view_of):
    (tmp_path / "cache").write_text("a file where the folder should be")
    assert "m2.py:1-1" in view_of(FILES).search_symbol("f2")


def test_the_same_bytes_are_read_by_each_extension(view_of):
    view = view_of({"a.txt": "def f(): pass", "b.py": "def f(): pass"})
    assert view.search_symbol("f") == "b.py:1-1 function f\n1|def f(): pass"


def test_memory_and_disk_are_bounded(tmp_path):
    cache = IndexCache(tmp_path / "cache", memory_bytes=50_000, disk_bytes=200_000)
    keys = [str(n) for n in range(100)]
    for key in keys:
        cache.put({key: IndexRecord(terms="x" * 10_000)})
    kept = cache.get(keys)
    assert "99" in kept
    assert len(kept) < 25
    assert sum(file.stat().st_size for file in (tmp_path / "cache").iterdir()) < 250_000


def test_threads_share_one_cache(tmp_path):
    repository, commit = make_repository(tmp_path / "git", FILES)

    def search(n):
        return Index(repository, tmp_path / "cache").at(commit).search_symbol(f"f{n % 5}").partition(":")[0]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(search, range(20))) == [*FILES] * 4


def test_places_load_without_the_parsers():
    script = "import sys, agents.code.places, agents.project.paths; sys.exit('tree_sitter' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
