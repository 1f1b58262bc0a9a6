"""Which two commits the action compares for each event, from a shallow checkout of a private repository."""

import json

import pytest

from agents.errors import InputError
from bot.action.events import event_commits
from bot.demo.github.remote import NO_COMMIT
from bot.local.git import UserGit
from tests.support.actions import merge_commit

GONE = "1" * 40


def commits(job, name, payload):
    return event_commits(UserGit(job.workspace), name, json.dumps(payload).encode())


def pushed(job, ref, before, after, **checkout):
    job.checkout(job.repo.sha() if after == NO_COMMIT else after, **checkout)
    payload = {"ref": f"refs/{ref}", "before": before, "after": after}
    return commits(job, "push", payload | {"repository": {"default_branch": "main"}})


def grow(repo, branch, count=2, onto=None):
    """Adds commits to a branch, and returns the last."""
    for _ in range(count):
        name = f"{branch}-{repo.hub.new_id()}.txt"
        tip, onto = repo.push(branch, {name: name}, onto=onto), None
    return tip


def pull_request(base, head):
    return {"pull_request": {"base": {"sha": base}, "head": {"sha": head}}}


def test_a_test_merge_is_compared_with_the_base_that_was_merged(job, repo):
    old_base, head, base = repo.sha(), grow(repo, "fix"), grow(repo, "main")
    job.checkout(merged := merge_commit(repo, base, head))
    assert commits(job, "pull_request", pull_request(old_base, head)) == (base, merged)
    assert job.git("cat-file", "-t", base) == "commit"


@pytest.mark.parametrize("checked_out", ["fix", "main"])
def test_without_the_test_merge_the_head_is_compared_with_its_merge_base(job, repo, checked_out):
    fork, head, base = repo.sha(), grow(repo, "fix", 10), grow(repo, "main")
    job.checkout(repo.sha(checked_out))
    assert commits(job, "pull_request", pull_request(base, head)) == (fork, head)


def test_an_older_merge_base_that_comes_into_view_first_is_not_taken(job, repo):
    old = repo.sha()
    grow(repo, "side", 1)
    fork = grow(repo, "main", 1)
    head = merge_commit(repo, grow(repo, "fix", 10), repo.sha("side"))
    job.checkout(head, options=["--depth=3"])
    job.git("fetch", "--quiet", "origin", fork)
    assert job.git("merge-base", fork, head) == old
    assert commits(job, "pull_request", pull_request(fork, head)) == (fork, head)


def test_a_merge_group_is_compared_with_the_commit_before_it(job, repo):
    base = grow(repo, "queue")
    job.checkout(head := merge_commit(repo, base, grow(repo, "fix")))
    assert commits(job, "merge_group", {"merge_group": {"base_sha": base, "head_sha": head}}) == (base, head)
    assert job.git("cat-file", "-t", base) == "commit"


@pytest.mark.parametrize("branch", ["main", "fix"])
def test_a_push_is_compared_with_the_old_tip(job, repo, branch):
    before, after = grow(repo, branch), grow(repo, branch)
    assert pushed(job, f"heads/{branch}", before, after) == (before, after)


def test_a_full_clone_stays_full(job, repo):
    kept, before = repo.sha(), grow(repo, "main")
    after = grow(repo, "main", onto=kept)
    assert pushed(job, "heads/main", before, after, options=[]) == (kept, after)
    assert job.git("rev-parse", "--is-shallow-repository") == "false"


@pytest.mark.parametrize("before", [NO_COMMIT, GONE])
def test_a_branch_with_no_old_tip_is_compared_with_the_default_branch(job, repo, before):
    fork, after = repo.sha(), grow(repo, "fix")
    grow(repo, "main")
    assert pushed(job, "heads/fix", before, after) == (fork, after)


def test_an_amended_commit_is_compared_with_its_parent(job, repo):
    kept, before = grow(repo, "fix"), grow(repo, "fix", 1)
    after = grow(repo, "fix", 1, onto=kept)
    assert pushed(job, "heads/fix", before, after) == (kept, after)


@pytest.mark.parametrize("how", ["rebase", "merge"])
def test_commits_taken_from_the_default_branch_are_not_part_of_a_push(job, repo, how):
    before, main = grow(repo, "fix"), grow(repo, "main")
    after = grow(repo, "fix", onto=main) if how == "rebase" else merge_commit(repo, before, main)
    assert pushed(job, "heads/fix", before, after) == (main, after)


def test_a_lost_old_tip_of_the_default_branch_is_an_error(job, repo):
    with pytest.raises(InputError, match="cannot fetch the commit 1111111"):
        pushed(job, "heads/main", GONE, grow(repo, "main"))


def test_a_first_push_has_nothing_to_compare(job, repo):
    assert pushed(job, "heads/main", NO_COMMIT, repo.sha()) is None


def test_a_deleted_branch_has_nothing_to_compare(job, repo):
    assert pushed(job, "heads/fix", grow(repo, "fix"), NO_COMMIT) is None


@pytest.mark.parametrize(
    ("name", "payload", "cause"),
    [
        ("pull_request_target", {}, "use pull_request, merge_group, push"),
        ("pull_request", pull_request("--upload-pack=x", GONE), "event's pull_request.base.sha"),
        ("push", [], "event's payload"),
    ],
)
def test_an_event_that_names_no_commits_is_refused(job, name, payload, cause):
    with pytest.raises(InputError, match=cause):
        commits(job, name, payload)
