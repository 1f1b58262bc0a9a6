"""The entry of .pre-commit-hooks.yaml, with the variables that pre-commit gives it."""

from pathlib import Path

import pytest
import yaml

from bot.demo import sample

[HOOK] = yaml.safe_load((Path(__file__).parents[3] / ".pre-commit-hooks.yaml").read_text())
BROKEN = {"shop/ratings.py": sample.RATINGS.replace(", 1)", ", 2)")}


@pytest.fixture
def hook(shell, monkeypatch):
    for name in ("GITHUB_STEP_SUMMARY", "GITHUB_BASE_REF"):
        monkeypatch.delenv(name, raising=False)

    def run(*args, **variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"PRE_COMMIT_{name.upper()}", value)
        return shell.remend(*HOOK["entry"].split()[1:], *args)

    return run


def test_the_pushed_commits_are_verified_and_not_the_working_copy(shell, hook):
    shell.commit(BROKEN)
    shell.git("switch", "--quiet", "--detach", "main~")
    assert hook(remote_name="origin", from_ref="main~", to_ref="main") == 1
    assert "test_average" in shell.out


def test_a_push_that_only_merges_the_default_branch_passes(shell, hook):
    shell.git("branch", "fix")
    shell.commit(BROKEN)
    shell.git("update-ref", "refs/remotes/origin/main", "main")
    assert hook(remote_name="origin", from_ref="fix", to_ref="main") == 0
    assert "no change" in shell.out


def test_a_new_message_alone_is_no_change(shell, hook):
    before = shell.git("rev-parse", "HEAD").strip()
    shell.git("commit", "--quiet", "--amend", "--message=Start")
    assert hook("--json", remote_name="origin", from_ref=before, to_ref="main") == 0
    assert shell.json["outcome"] == "skipped"


@pytest.mark.parametrize("branch", ["main", "trial"])
def test_a_first_push_passes(shell, hook, branch):
    shell.git("remote", "add", "origin", "../empty.git")
    shell.git("branch", "--move", branch)
    assert hook(remote_name="origin", local_branch=f"refs/heads/{branch}") == 0


@pytest.mark.slow
def test_run_by_hand_it_verifies_the_branch(shell, hook):
    assert hook() == 0
    shell.git("switch", "--quiet", "--create=fix")
    shell.commit(BROKEN)
    assert hook() == 1
    assert hook("--base", "main") == 2 and "--base" in shell.err
