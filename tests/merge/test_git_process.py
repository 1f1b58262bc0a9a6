"""Git through GitPython: its environment, and the processes that it leaves."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from agents.errors import Cancelled, InputError
from agents.workspace.git import GitError
from agents.workspace.repository import Repository
from merge import git_process, merge_trees
from tests.support.repos import add_commit, make_repository

FILES = {f"{number}.txt": f"{number}\n" * number**3 for number in range(8)}


def readers(repository):
    """The ids of the running `cat-file` processes of a repository."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            words = (folder / "cmdline").read_bytes().split(b"\0")
        except OSError:
            continue
        if b"cat-file" in words and os.fsencode(repository.path) in words:
            found.append(int(folder.name))
    return found


def wait_until_none(repository):
    while readers(repository):  # The suite's timeout bounds this.
        time.sleep(0.01)


@pytest.fixture
def repository(tmp_path):
    repository, commit = make_repository(tmp_path / "a $HOME ~", FILES)
    repository.git("update-ref", "HEAD", commit)
    yield repository
    repository.close()


def read(repository, path):
    return repository.read(repository.tree_of("HEAD"), path).content.decode()


def test_git_gets_none_of_this_process_s_variables(repository, monkeypatch):
    monkeypatch.setenv("REMEND_MODEL_API_KEY", "secret")
    monkeypatch.setenv("GIT_OBJECT_DIRECTORY", "/nowhere")
    repository.close()
    seen = repository.line("-c", "alias.variables=!env", "variables")
    assert "GIT_CONFIG_NOSYSTEM=1" in seen and "secret" not in seen
    assert read(repository, "1.txt") == "1\n"


def test_a_user_s_filter_keeps_the_user_s_locale(tmp_path):
    env = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
    seen = git_process.run(tmp_path, ["variables"], settings=["alias.variables=!env"], env=env).stdout
    assert b"LANG=C.UTF-8" in seen and b"LC_ALL" not in seen


def test_threads_share_one_reader_which_ends_on_closing(repository):
    tree, paths = repository.tree_of("HEAD"), [*FILES] * 20
    with ThreadPoolExecutor(8) as pool:
        files = list(pool.map(lambda path: repository.read(tree, path), paths))
    assert [file.content.decode() for file in files] == [FILES[path] for path in paths]
    assert len(readers(repository)) == 1
    repository.close()
    assert not readers(repository)


def test_an_idle_reader_ends_and_starts_again(repository, monkeypatch):
    monkeypatch.setattr(git_process, "IDLE_SECONDS", 0.01)
    repository.close()
    assert read(repository, "1.txt") == "1\n"
    wait_until_none(repository)
    assert read(repository, "2.txt") == FILES["2.txt"]


def test_a_reader_that_was_killed_or_asked_in_vain_is_replaced(repository):
    (reader,) = readers(repository)
    os.kill(reader, signal.SIGKILL)
    assert read(repository, "1.txt") == "1\n"
    with pytest.raises(GitError, match="no blob"):
        repository.blob("1" * 40)
    assert read(repository, "2.txt") == FILES["2.txt"]


def test_a_reader_sees_objects_that_are_borrowed_later(repository, tmp_path):
    other, commit = make_repository(tmp_path / "other", {"new": "new"})
    with pytest.raises(InputError):
        repository.tree_of(commit)
    read(repository, "1.txt")
    repository.borrow_from([other.path / "objects"])
    assert repository.read(repository.tree_of(commit), "new").content == b"new"


def test_no_reader_outlives_a_merge_or_a_killed_python(repository):
    base = repository.resolve("HEAD")
    ours = add_commit(repository, base, {"7.txt": f"first\n{FILES['7.txt']}"})
    theirs = add_commit(repository, base, {"7.txt": f"{FILES['7.txt']}last\n"})
    repository.close()
    assert merge_trees(repository.path, base, ours, theirs).clean
    assert not readers(repository)

    script = "import os, sys, pathlib; from agents.workspace.repository import Repository\n"
    script += "print(Repository(pathlib.Path(sys.argv[1])).resolve(sys.argv[2]), flush=True); os._exit(1)"
    done = subprocess.run([sys.executable, "-c", script, repository.path, base], capture_output=True)
    assert done.stdout.decode().strip() == base
    wait_until_none(repository)


def test_a_cancelled_command_is_ended(tmp_path):
    repository, cancel = Repository.create(tmp_path / "git"), threading.Event()
    os.mkfifo(never_written := tmp_path / "pipe")
    cancel.set()
    with pytest.raises(Cancelled):
        repository.git("hash-object", str(never_written), cancel=cancel)
