"""A working copy is read as git reads it, and nothing is left out in silence."""

import os

import pytest

from agents.errors import InputError
from agents.workspace.git import GitError
from bot.config.settings import Settings
from bot.local import working_copy
from bot.local.clone import open_clone
from bot.local.revisions import commit_of
from bot.local.working_copy import WorkingCopy


def changed(user):
    with user.open() as clone:
        return clone.repository.changed_paths(commit_of(clone.git), WorkingCopy(clone).tree())


def test_many_files_large_files_and_links_are_included(make_user):
    user = make_user({"a": "a\n"})
    files = {f"data/{number}": "" for number in range(2100)} | {"large": bytes(1_200_000), "z_test.py": ""}
    user.write(files)
    (user.folder / "link").symlink_to("data")
    assert set(changed(user)) == {*files, "link"}


@pytest.mark.parametrize("limit", ["MAX_UNTRACKED_FILES", "MAX_UNTRACKED_BYTES"])
def test_past_a_limit_it_is_refused_but_a_patch_still_applies(make_user, monkeypatch, limit):
    monkeypatch.setattr(working_copy, limit, 1)
    user = make_user({"a": "a\n"})
    user.write({"b": "b\n", "c": "c\n"})
    with pytest.raises(InputError, match=r"has over 1 .*untracked files"):
        changed(user)
    assert user.apply({"b": "patched\n"}) == ["b"]
    assert user.apply({"a": "patched\n"}) == []


def test_a_nested_repository_is_refused(make_user):
    user = make_user({"a": "a\n"})
    user.git("clone", "--quiet", ".", "vendor")
    with pytest.raises(InputError, match="vendor is a repository of its own"):
        changed(user)


@pytest.mark.parametrize("rules", ["git/ignore", "named"])
def test_a_globally_ignored_file_is_never_read(make_user, tmp_path, monkeypatch, rules):
    user = make_user({"a": "a\n"})
    user.write({f"../config/{rules}": ".env\n", ".env": "KEY=1\n", "b": "b\n"})
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    if rules == "named":
        user.git("config", "core.excludesFile", str(tmp_path / "config/named"))
    with user.open() as clone:
        assert list(clone.repository.entries(WorkingCopy(clone).tree())) == ["a", "b"]
        with pytest.raises(GitError):
            clone.repository.blob(user.git("hash-object", ".env").strip())


def test_a_filtered_file_that_is_saved_again_is_no_change(make_user):
    user = make_user({".gitattributes": "a filter=token\n", "a": "PLACEHOLDER\n"})
    user.git("config", "filter.token.clean", "sed s/s3cret/PLACEHOLDER/")
    user.write({"a": "s3cret\n"})
    assert changed(user) == []


def test_no_hook_runs_and_the_git_folder_is_not_written_to(make_user):
    user = make_user({"a": "a\n"})
    user.git("config", "core.splitIndex", "true")
    user.write(
        {".git/hooks/post-index-change": "#!/bin/sh\ntouch .git/hooked\n", "a": "edited\n", "b": "b\n"}
    )
    (user.folder / ".git/hooks/post-index-change").chmod(0o755)

    def git_files():
        return {place: place.read_bytes() for place in (user.folder / ".git").rglob("*") if place.is_file()}

    before = git_files()
    assert changed(user) == ["a", "b"]
    assert user.apply({"c": "c\n"}) == []
    assert git_files() == before


def test_a_data_folder_inside_the_working_copy_is_not_part_of_it(make_user):
    user = make_user({"a": "a\n"})
    user.write({".remend/private-key.pem": "key\n"})
    with open_clone(user.folder, Settings(data_dir=user.folder / ".remend")) as clone:
        assert list(clone.repository.entries(WorkingCopy(clone).tree())) == ["a"]


def test_no_copy_of_the_files_outlasts_the_command(make_user, tmp_path):
    user = make_user({"a": "a\n"})
    user.write({"large": os.urandom(1_000_000), "../data/local/left-behind/objects/x": os.urandom(1_000_000)})
    assert changed(user) == ["large"]
    assert sum(place.stat().st_size for place in (tmp_path / "data").rglob("*") if place.is_file()) < 10_000
