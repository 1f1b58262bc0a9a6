"""A bisection whose commits get different versions of a dependency."""

from contextlib import closing

import pytest

from agents.bisect import runner
from agents.bisect.bisection import bisect
from agents.environments import Environment, RepoConfig
from agents.workspace.repository import Repository
from tests.support.indexes import PackageIndex
from tests.support.repos import add_commit, as_file

APP = {
    "requirements.txt": "helper\n",
    "calc.py": "from helper import add\n\ndef double(n):\n    return add(n, n)\n",
    "test_calc.py": "from calc import double\n\ndef test_three():\n    assert double(3) == 6\n",
}


def first_commit_on(day, repository, files):
    tree = repository.tree_with(repository.line("mktree"), {path: as_file(files[path]) for path in files})
    who = {"NAME": "maintainer", "EMAIL": "maintainer@example.com", "DATE": f"{day}T15:00:00Z"}
    env = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in who.items()}
    return repository.line("commit-tree", tree, "-m", "Add calc", env=env)


@pytest.mark.slow
def test_no_commit_is_blamed_for_a_release_of_a_dependency(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "MAX_RUNS", 1)
    repository = Repository.create(tmp_path / "git")
    old = first_commit_on("2023-06-13", repository, APP)
    recent = add_commit(repository, old, {"README.md": "Doubles numbers.\n"})
    config = RepoConfig(env={"UV_COMPILE_BYTECODE": "0"})  # Compiling takes most of an install's time.
    with closing(PackageIndex()) as index:
        index.add_wheel("helper", "1.0", "2023-01-01", "def add(a, b):\n    return a + b\n")
        index.add_wheel("helper", "2.0", "2024-01-01", "def add(a, b):\n    return a * b\n")
        with Environment(repository, recent, config, index.as_mirror(), tmp_path / "cache") as environment:
            found = bisect(environment, repository.tree_of(recent), "python -m pytest test_calc.py")

    assert {each.id: each.verdict for each in found.tested} == {recent: "fails", old: "passes"}
    assert (found.outcome, found.commit) == ("dependency", None)
