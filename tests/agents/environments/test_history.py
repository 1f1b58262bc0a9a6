"""The git history that commands see."""

from contextlib import ExitStack

import pytest

from agents.environments import Environment, RepoConfig
from agents.sandbox import Sandbox, SandboxOptions
from agents.workspace import history
from agents.workspace.history import stretch_ends
from agents.workspace.repository import SUBMODULE, File, Repository
from tests.support.environments import SANDBOX, changed, offline_sandbox
from tests.support.repos import add_commit

EVERY_OBJECT = "git cat-file --batch-all-objects --batch-check='%(objectname)'"
TAGGER = {"GIT_COMMITTER_NAME": "maintainer", "GIT_COMMITTER_EMAIL": "maintainer@example.com"}


class Project:
    """Six commits with a merge among them, and a branch that was never merged."""

    def __init__(self, folder, stack, object_format="sha1"):
        self.repository = repository = Repository.create(folder / "git", object_format)
        self.cache, self._stack = folder / "cache", stack
        first = add_commit(repository, None, {"a": "1\n", ".gitattributes": "a export-ignore\n"}, "First")
        second = add_commit(repository, first, {"a": "1\n2\n"}, "Second")
        side = add_commit(repository, first, {"b": "side\n"}, "Side")
        tree = repository.tree_with(second, {"b": File(content=b"side\n")})
        self.merge = repository.commit(tree, [second, side], "Merge", "maintainer", "maintainer@example.com")
        self.baseline = add_commit(repository, self.merge, {"a": "1\n2\n3\n"}, "Third")
        self.later = add_commit(repository, self.baseline, {"a": "the fix\n"}, "Later")
        other = add_commit(repository, second, {"secret": "another branch\n"}, "Other")
        repository.git("update-ref", "refs/heads/other", other)
        for name, commit in {"v1.0": second, "v2.0": self.later, "v1.1": other}.items():
            self.tag(name, commit)
        repository.git("tag", "light", side)
        repository.git("tag", "a-file", repository.entries(other)["secret"].blob)
        repository.git("repack", "-adq")

    def tag(self, name, commit):
        self.repository.git("tag", "--force", "-m", name, name, commit, env=TAGGER)

    def open(self, baseline=None, sandbox=None, **config):
        config, sandbox = RepoConfig.model_validate(config), sandbox or offline_sandbox()
        environment = Environment(self.repository, baseline or self.baseline, config, sandbox, self.cache)
        return self._stack.enter_context(environment)

    def reachable(self, *revisions):
        return set(self.repository.line("rev-list", "--objects", "--no-object-names", *revisions).split())

    def cached(self, kind):
        return set((self.cache / kind).glob("[!.]*"))


@pytest.fixture
def project(request, tmp_path, monkeypatch):
    monkeypatch.setattr(history, "SHORTEST_STRETCH", 1)
    with ExitStack() as stack:
        yield Project(tmp_path, stack, getattr(request, "param", "sha1"))


def output(environment, command, tree=None):
    result = environment.test(tree or environment.baseline, f"set -e; {command}")
    assert result.exit_code == 0 and not result.problems, result
    return result.output


@pytest.mark.parametrize("project", ["sha1", "sha256"], indirect=True)
def test_log_blame_describe_and_status_tell_the_truth(project):
    environment = project.open()
    assert output(environment, "git log --first-parent --format=%s; git fsck; git status -s").split() == [
        *("Third", "Merge", "Second", "First")
    ]
    blame = output(environment, "git blame --porcelain a | sed -n 's/^summary //p'")
    assert blame.split() == ["First", "Second", "Third"]
    assert output(environment, "git describe --dirty") == f"v1.0-3-g{project.baseline[:7]}\n"


def test_no_other_object_is_there_whichever_baseline_came_first(project):
    for baseline, tags in [(project.later, ["v2.0"]), (project.baseline, []), (project.merge, [])]:
        environment, tags = project.open(baseline), ["light", "v1.0", *tags]
        assert set(output(environment, EVERY_OBJECT).split()) == project.reachable(baseline, *tags)
        assert output(environment, "git for-each-ref --format='%(refname:short)'").split() == ["main", *tags]


def test_a_change_is_one_commit_for_its_tests_and_a_diff_for_an_agent(project):
    environment = project.open()
    tree = changed(environment, {"a": "1\n2\n4\n", "new": "new\n"})
    look = "git status -s; git rev-parse HEAD~; git diff --name-only HEAD~; git fsck"
    assert output(environment, look, tree).split() == [project.baseline, "a", "new"]
    seen = environment.run(tree, "git status -s; git rev-parse HEAD; git diff | tail -2").output
    assert seen == f" M a\n?? new\n{project.baseline}\n-3\n+4\n"


@pytest.mark.parametrize(
    "damage",
    [
        "rm -rf .git /remend/objects/*",
        "git tag -d v1.0; git reset --soft HEAD~; git gc --prune=now; chmod 0 .git",
        "rm -r .git; ln -s /tmp .git",
    ],
)
def test_a_command_cannot_damage_the_history_for_the_next(project, damage):
    environment = project.open()
    environment.run(project.baseline, damage)
    look = "git fsck; git describe --dirty"
    expected = f"v1.0-3-g{project.baseline[:7]}\n"
    assert environment.run(project.baseline, look).output == output(project.open(), look) == expected


def test_an_agents_stash_outlives_its_command(project):
    environment = project.open()
    tree = changed(environment, {"a": "edited\n"})
    stashed = environment.run(tree, "git stash").tree
    assert stashed == project.repository.tree_of(project.baseline)
    assert environment.run(stashed, "git stash pop").tree == tree


def test_the_next_baseline_packs_only_what_it_adds_and_the_cache_is_bounded(project, monkeypatch):
    output(project.open(), "true")
    before = project.cached("history")
    output(project.open(project.later), "true")
    (added,) = project.cached("history") - before
    (index,) = added.glob("pack/*.idx")
    assert len(project.repository.line("show-index", stdin=index.read_bytes()).splitlines()) == 3

    monkeypatch.setattr(history, "MAX_CACHE_BYTES", 0)
    assert output(project.open(project.merge), "git fsck; git rev-list --count HEAD") == "4\n"
    assert len(project.cached("history")) == 1


def test_layers_end_at_round_distances():
    assert stretch_ends(1000) == [512, 768, 896, 960, 992, 1000]
    assert (stretch_ends(1), stretch_ends(64)) == ([1], [64])


def test_a_huge_repository_gives_commits_but_no_old_files(project, monkeypatch):
    monkeypatch.setattr(history, "MAX_REPOSITORY_BYTES", 0)
    look = "git describe --dirty --abbrev=0; git show HEAD:b; ! git show v1.0:a 2>/dev/null"
    assert output(project.open(), look).split() == ["v1.0", "side"]


def test_a_file_that_a_partial_clone_gains_later_joins_the_cached_history(project):
    baseline = add_commit(project.repository, project.baseline, {"late": "fetched late\n"})
    blob = project.repository.entries(baseline)["late"].blob
    (loose := project.repository.path / "objects" / blob[:2] / blob[2:]).rename(
        project.cache.with_name("away")
    )
    Repository.entries.cache_clear()
    result = project.open(baseline).test(baseline, "git status -s; git describe --dirty --abbrev=0; ls")
    assert result.output == "v1.0\na\nb\n"

    project.cache.with_name("away").rename(loose)
    Repository.entries.cache_clear()
    assert output(project.open(baseline), "git fsck; git show HEAD:late") == "fetched late\n"


def test_the_history_is_there_without_a_sandbox(project):
    environment = project.open(sandbox=Sandbox(SandboxOptions(enabled=False)))
    assert output(environment, "git rev-list --count HEAD") == "5\n"


def test_a_submodule_is_clean_and_needs_no_update(project):
    inner = add_commit(project.repository, None, {"file": "inner\n"})
    files = {
        "lib": File(mode=SUBMODULE, content=inner.encode()),
        ".gitmodules": '[submodule "the \\"lib\\""]\npath = lib\nurl = ../lib\n',
    }
    environment = project.open(add_commit(project.repository, project.baseline, files))
    look = "git submodule update --init --recursive >/dev/null 2>&1; git status -s; cat lib/file"
    assert output(environment, look) == "inner\n"


def test_an_install_that_asks_git_is_repeated_when_the_answer_may_differ(project):
    def installed(baseline):
        return output(project.open(baseline, setup="git describe >$PREFIX/version"), "sh -c 'cat $PREFIX/v*'")

    assert installed(project.baseline) == installed(project.baseline) == f"v1.0-3-g{project.baseline[:7]}\n"
    assert len(project.cached("installs")) == 1
    assert installed(project.merge) == f"v1.0-2-g{project.merge[:7]}\n"
    project.tag("v1.5", project.baseline)
    assert installed(project.baseline) == "v1.5\n"


def test_an_install_that_does_not_ask_git_serves_other_commits(project):
    for baseline in (project.baseline, project.later):
        output(project.open(baseline, setup="git config core.hooksPath .husky"), "sh -c 'ls $PREFIX'")
    assert len(project.cached("installs")) == 1


def test_an_install_with_edits_and_the_network_gets_no_source_from_the_history(project):
    baseline = add_commit(project.repository, project.baseline, {"list": "1", "app.py": "SOURCE"})
    look = f"({EVERY_OBJECT}; ls /remend; git describe) >$PREFIX/seen"
    setup = f'cat list; test -z "$REMEND_OFFLINE_INSTALL"; {look}'
    environment = project.open(baseline, setup=setup)
    source = project.repository.entries(baseline)["app.py"].blob
    assert source in output(environment, "sh -c 'cat $PREFIX/seen'")
    seen = output(environment, "sh -c 'cat $PREFIX/seen'", changed(environment, {"list": "2"})).split()
    assert not {*project.reachable(baseline), "objects"}.intersection(seen)
    assert seen[-1] == "v1.0"


@pytest.mark.downloads
def test_setuptools_scm_gets_the_real_version(project):
    manifest = """[build-system]
requires = ["setuptools", "setuptools-scm"]
[project]
name = "calc"
dynamic = ["version"]
dependencies = []
[tool.setuptools_scm]
"""
    baseline = add_commit(project.repository, project.baseline, {"pyproject.toml": manifest, "calc.py": ""})
    environment = project.open(baseline, sandbox=SANDBOX)
    version = """python -c 'from importlib.metadata import version; print(version("calc"))'"""
    assert output(environment, version).startswith(f"1.1.dev4+g{baseline[:7]}")
    tree = changed(environment, {"pyproject.toml": manifest.replace("[]", '["six"]')})
    assert output(environment, version, tree).startswith("1.1.dev5+g")
