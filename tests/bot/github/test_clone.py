import base64
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from agents.errors import Cancelled
from agents.workspace.repository import EXECUTABLE, LINK, SUBMODULE, File
from bot.github.errors import (
    LostRace,
    MissingPermission,
    NoAccess,
    NotFound,
    Refused,
    RuleRefused,
    SignaturesWanted,
    Unavailable,
    WorkflowRefused,
)
from bot.github.rules import rule_refusal
from tests.support.repos import add_commit


@pytest.fixture
def commit(clone):
    """Makes a local commit, on the default branch unless told otherwise."""

    def make(files=None, parent=None):
        return add_commit(clone.repository, parent or clone.fetch_branch("main"), files or {"fix.py": "1\n"})

    return make


def test_odd_branch_names_go_both_ways(shop, clone, commit):
    sha = commit()
    for branch in ["機能/修正#12", "a@b,c", "fix(ui)", "-x", "+plus", "50%"]:
        clone.push(sha, branch)
        assert shop.branches[branch] == clone.fetch_branch(branch) == sha
    with pytest.raises(Refused, match="not a valid branch name"):
        clone.fetch_branch("a:b*")


def test_a_branch_can_give_way_to_a_folder_of_its_name(shop, clone):
    shop.push("fix", {"a": "1"})
    clone.fetch_branch("fix")
    shop.delete_branch("fix")
    assert shop.push("fix/ui", {"a": "2"}) == clone.fetch_branch("fix/ui")
    assert clone.tip("fix") is None


def test_tags_follow_the_remote(shop, clone):
    shop.tag("v1.0")
    clone.fetch_branch("main")
    shop.tag("v1.0", shop.push("main", {"a": "1"}))
    assert clone.repository.line("describe", "--tags", clone.fetch_branch("main")) == "v1.0"


def test_a_commit_that_was_pushed_over_can_be_fetched(shop, clone):
    old = shop.push("feature", {"a": "1"})
    shop.push("feature", {"a": "2"}, onto="main")
    assert clone.repository.read(clone.fetch_commit(old), "a").content == b"1"
    for absent in ("f" * 40, "--all"):
        with pytest.raises(NotFound):
            clone.fetch_commit(absent)


def test_the_token_is_fresh_and_in_no_file_or_argument(github, shop, clone, commit, monkeypatch):
    shop.private = True
    commands, start = [], subprocess.Popen
    monkeypatch.setattr("git.cmd.safer_popen", lambda args, **kw: commands.append(args) or start(args, **kw))
    github.expire_tokens()
    sha = commit()
    minted = len(github.tokens)
    clone.push(sha, "fix")
    assert len(github.tokens) == minted + 1

    files = [path.read_bytes() for path in clone.repository.path.parent.rglob("*") if path.is_file()]
    everything = repr(commands).encode() + b"".join(files)
    assert b"push" in everything
    assert b"ghs_" not in everything and base64.b64encode(b"x-access-token:") not in everything


def test_a_large_push_arrives(shop, clone, commit):
    sha = commit({"noise.bin": random.Random(1).randbytes(1_200_000)})
    clone.push(sha, "fix")
    assert shop.sha("fix") == sha


def test_a_persons_commit_is_never_overwritten(github, shop, clone, commit):
    first = commit()
    clone.push(first, "fix", expected="")
    theirs = shop.push("fix", {"theirs.py": "1"})
    for expected in (None, first, ""):
        with pytest.raises(LostRace):
            clone.publish(commit({"fix.py": "2"}, first), "fix", expected=expected)
    assert shop.sha("fix") == theirs

    rewritten = commit({"fix.py": "3"})
    for _ in range(2):
        clone.push(rewritten, "fix", expected=theirs)
    assert shop.sha("fix") == rewritten


def test_a_race_lost_in_the_middle_of_a_push(github, shop, clone, commit):
    github.faults.before_write = lambda line: shop.push("main", {"theirs.py": "1"})
    with pytest.raises(LostRace):
        clone.push(commit(), "main")
    assert (shop.read("theirs.py"), shop.read("fix.py")) == ("1", None)


@pytest.mark.parametrize("applied", [False, True])
def test_a_push_rides_out_a_server_error(github, shop, clone, commit, applied):
    sha = commit()
    github.faults.fail("POST .*git-receive-pack", applied=applied)
    clone.push(sha, "main", expected=shop.sha())
    assert shop.sha() == sha


def test_fetch_failures_name_their_cause(github, clone):
    github.faults.fail("info/refs", times=3)
    with pytest.raises(Unavailable, match="502"):
        clone.fetch_branch("main")
    del github.permissions["contents"]
    with pytest.raises(MissingPermission, match="contents"):
        clone.fetch_branch("main")


def test_no_push_once_the_lease_is_lost(github, shop, app, commit, tmp_path):
    def lost():
        raise Cancelled

    with pytest.raises(Cancelled):
        app.repo(github.installation_id, shop.full_name, lost).clone(tmp_path / "clones").push(
            commit(), "fix"
        )
    assert "fix" not in shop.branches


def test_workflow_files_are_refused(shop, clone, commit):
    shop.push("main", {".github/workflows/ci.yml": "on: push\n"})
    clone.push(commit(), "fix")
    with pytest.raises(WorkflowRefused):
        clone.push(commit({".github/workflows/ci.yml": "on: fork\n"}), "other")


def test_a_ruleset_is_named_when_it_can_be(github, shop, repo, clone, commit):
    shop.add_ruleset("Protect main", "pull_request", "required_signatures", branches="main")
    with pytest.raises(RuleRefused, match=r"'Protect main' .* through a pull request"):
        clone.publish(commit(), "main")
    github.faults.fail("/rules/", 404)
    with pytest.raises(RuleRefused, match=r"^a rule refuses .* through a pull request"):
        clone.publish(commit(), "main")


@pytest.mark.parametrize(
    ("said", "kind", "count"),
    [
        ("- Commits must have verified signatures.  \nremote:   Found 1 violation:  ", SignaturesWanted, 1),
        ("error: Commits must have valid signatures.  ", SignaturesWanted, 1),
        ("error: Commits must have valid signatures. Changes must be made by pull request.", RuleRefused, 2),
    ],
)
def test_classic_protection_is_read_too(said, kind, count):
    heading = "remote: error: GH006: Protected branch update failed for refs/heads/main."
    refusal = rule_refusal(None, (), "main", f"{heading}\nremote: {said}\nTo the server")
    assert (type(refusal), len(refusal.rules)) == (kind, count)


def test_a_branch_named_after_an_error_is_not_mistaken_for_it(shop, clone, commit):
    shop.push("fix-GH013", {"theirs.py": "1"})
    with pytest.raises(LostRace):
        clone.push(commit(), "fix-GH013")


def test_a_fork_takes_a_push_only_where_its_owner_allows(shop, clone, commit):
    fork = shop.fork("visitor")
    fork.push("idea", {"idea.py": "1"}, by="visitor")
    pull = shop.open_pull("idea", fork=fork, by="visitor", maintainer_can_modify=False)
    sha = commit(parent=clone.fetch_branch("idea", fork.clone_url))
    with pytest.raises(NoAccess):
        clone.push(sha, "idea", fork_url=fork.clone_url)
    pull.maintainer_can_modify = True
    with pytest.raises(NoAccess):
        clone.push(sha, "main", fork_url=fork.clone_url)
    clone.push(sha, "idea", fork_url=fork.clone_url)
    assert pull.head == clone.fetch_pull(pull.number) == sha


def test_signed_copies_keep_every_byte_and_mode(github, shop, clone, commit):
    shop.add_ruleset("Signed", "required_signatures")
    files = {
        "bin/run é": File(mode=EXECUTABLE, content=b"\xff\r\n"),
        "link": File(mode=LINK, content=b"cart.py"),
        "vendor": File(mode=SUBMODULE, content=b"a" * 40),
        "README.md": None,
    }
    sha = commit(parent=commit(files))
    with pytest.raises(SignaturesWanted, match="'Signed'"):
        clone.push(sha, "fix#1")
    github.faults.fail("POST .*/git/refs", applied=True)
    signed = clone.publish(sha, "fix#1")
    assert shop.sha("fix#1") == signed != sha
    assert shop.git.tree_of(signed) == clone.repository.tree_of(sha)
    assert clone.repository.resolve(f"{signed}~2") == shop.sha("main")
    assert clone.publish(sha, "fix#1") == signed


@pytest.mark.slow
def test_a_signed_branch_can_be_merged_into_and_rebased(shop, clone, commit):
    shop.add_ruleset("Signed", "required_signatures")
    first = clone.publish(commit(), "fix#1")
    shop.push("main", {"moved.py": "1"})
    base, rebased = clone.fetch_branch("main"), commit()
    merge = clone.repository.commit(
        clone.repository.tree_of(rebased), [first, base], "Merge", "a", "a@b.test"
    )
    merged = clone.publish(merge, "fix#1")
    assert shop.git.line("rev-parse", f"{merged}^@").split() == [first, base]

    with pytest.raises(LostRace):
        clone.push_signed(rebased, "fix#1", expected=first)
    tip = clone.publish(rebased, "fix#1", expected=merged)
    assert shop.sha("fix#1") == tip and tip in shop.signed
    assert shop.git.line("rev-parse", f"{tip}^@") == base


@pytest.mark.slow
def test_threads_and_processes_share_one_clone(github, shop, repo, tmp_path):
    tips = {f"b{n}": shop.push(f"b{n}", {"a": str(n)}) for n in range(4)}
    shop.tag("v1")
    script = (
        "import sys, pathlib; from bot.github import GitHubApp\n"
        f"app = GitHubApp({github.app_id}, sys.stdin.read(), {github.api_url!r})\n"
        f"repo = app.repo({github.installation_id}, 'acme/shop')\n"
        "print(repo.clone(pathlib.Path(sys.argv[1])).fetch_branch('b0'))"
    )
    command = [sys.executable, "-c", script, tmp_path / "shared"]
    with ThreadPoolExecutor(9) as pool:
        other = pool.submit(subprocess.check_output, command, input=github.private_key, text=True)
        github.wait_for(lambda: len(github.tokens) > 1 or other.done())
        fetched = list(
            pool.map(lambda name: repo.clone(tmp_path / "shared").fetch_branch(name), [*tips, *tips])
        )
    assert fetched == [*tips.values()] * 2
    assert other.result().strip() == tips["b0"]


def test_jobs_that_wait_for_the_clone_share_a_fetch_that_is_new_enough(github, shop, clone):
    clone.fetch_branch("main")
    with ThreadPoolExecutor(8) as pool, clone._locked():
        tip, calls = shop.push("main", {"a": "1"}), len(github.calls)
        waiting = [pool.submit(clone.fetch_branch, "main") for _ in range(8)]
        time.sleep(0.3)
    assert {each.result() for each in waiting} == {tip}
    assert sum(call.line.endswith("info/refs") for call in github.calls[calls:]) < 8
    assert shop.push("main", {"a": "2"}) == clone.fetch_branch("main")


def test_a_killed_fetch_leaves_nothing_in_the_way(shop, clone):
    clone.fetch_branch("main")
    [ref] = (clone.repository.path / "refs/fetched").iterdir()
    ref.with_suffix(".lock").touch()
    assert shop.push("main", {"a": "1"}) == clone.fetch_branch("main")


def test_a_time_out_of_githubs_own_check_is_tried_again_and_a_413_is_not(github, shop, clone, commit):
    github.faults.push_rejections.append(
        "Unable to determine if workflow can be created or updated due to timeout; "
        "`workflows` scope may be required."
    )
    clone.push(sha := commit(), "fix")
    assert shop.sha("fix") == sha
    github.faults.fail("POST .*git-receive-pack", 413)
    with pytest.raises(Refused, match="413 Request Entity Too Large"):
        clone.push(commit(parent=sha, files={"large": "x"}), "fix")


@pytest.mark.parametrize("damaged", ["objects/*/*", "refs/fetched/*", "HEAD", "config"])
def test_a_damaged_clone_is_cloned_again(shop, repo, clone, tmp_path, damaged):
    clone.fetch_branch("main")
    for path in clone.repository.path.glob(damaged):
        path.unlink()
        path.write_text("[damaged")
    again = repo.clone(tmp_path / "clones")
    tip = again.fetch_branch("main")
    assert again.repository.read(tip, "README.md").content == b"# Shop\n"
