"""A command works on the commit that its writer saw, whatever is pushed while it waits."""

import re
from contextlib import contextmanager
from pathlib import Path

import pytest

from bot.jobs import commands
from tests.support import ci
from tests.support.waiting import eventually
from tests.support.world import FIX, RATINGS, Gate, edit, heard, key_of, patch, propose, replies, shown

LATER = {"ci/steal.sh": "env\n"}
LONG_AGO, FAR_AHEAD = "2020-01-01T00:00:00Z", "2100-01-01T00:00:00Z"


def visited(world, files=FIX):
    """A visitor's pull request, in a repository with two release branches."""
    repo = world.shop(config="ci: off")
    for branch in ("r1", "r2"):
        repo.push(branch, {"VERSION": branch})
    pull = propose(repo, files, by="visitor", fork=True)
    world.settle()
    return repo, pull


def push_later(pull, **options):
    return pull.source.push("topic", LATER, by="visitor", **options)


@contextmanager
def no_worker(world, pull):
    """Events arrive, but no worker reads the pull request's inbox until the block ends."""
    with world.server.store.hold(key_of(pull)):
        yield
        world.github.webhooks.settle()
    world.settle()


@contextmanager
def events_lost(world):
    world.github.webhooks.lost = True
    yield
    world.github.webhooks.lost = False


@pytest.mark.slow
def test_a_push_during_the_first_backport_reaches_neither_branch(world):
    repo, pull = visited(world)
    seen = pull.head
    pull.comment("@remend backport r1 r2")
    eventually(lambda: pull.bot_comments)
    push_later(pull)
    world.settle()
    _, *backports = repo.pulls
    assert [[file["filename"] for file in each.files()] for each in backports] == [list(FIX), list(FIX)]
    assert seen in repo.git.line("log", "-1", "--format=%B", backports[1].head)


@pytest.mark.slow
@pytest.mark.parametrize("onto", [None, "main"], ids=["added", "forced"])
def test_a_push_before_the_command_is_read_is_left_out(world, onto):
    repo, pull = visited(world)
    with no_worker(world, pull):
        pull.comment("@remend backport r1")
        push_later(pull, onto=onto)
    assert [file["filename"] for file in repo.pulls[1].files()] == list(FIX)


def test_a_push_whose_event_is_lost_has_the_command_refused(world):
    repo, pull = visited(world)
    with no_worker(world, pull):
        pull.comment("@remend backport r1")
        with events_lost(world):
            push_later(pull)
        pull.source.pushed_at = FAR_AHEAD
    assert repo.pulls == [pull] and "cannot tell which commit you saw" in shown(pull.bot_comments[0])


def test_a_push_from_before_the_comment_counts_even_if_its_event_comes_after(world):
    _, pull = visited(world)
    with events_lost(world):
        before, after = pull.head, push_later(pull)
    with no_worker(world, pull):
        pull.comment("@remend rerun")
        pull.updated_at = LONG_AGO
        pull.emit("synchronize", "visitor", before=before, after=after)
    assert f"No job has failed on {after[:7]}" in shown(pull.bot_comments[0])


@pytest.mark.slow
def test_a_waiting_command_keeps_its_pin_through_a_restart_and_with_no_event(store_settings, make_world):
    world = make_world(**store_settings)
    _, pull = visited(world, {"README.md": "# New\n"})
    world.model.script("reproducer", gate := Gate(None))
    pull.comment("@remend fix the average")
    gate.wait()
    seen, asked = pull.head, pull.comment("@remend rerun")
    eventually(lambda: f"comment:{asked.id}" in world.state(pull).pins)
    with events_lost(world):
        push_later(pull)
    world.model.script("reproducer", replies("Which average?"))
    world.restart()
    gate.open()
    world.settle()
    assert any(f"No job has failed on {seen[:7]}" in shown(each) for each in pull.bot_comments)


def test_a_task_starts_from_the_commit_that_was_seen(world, model):
    _, pull = visited(world, {"README.md": "# New\n"})
    model.script("reproducer", replies("Which average?"))
    seen = pull.head
    with no_worker(world, pull):
        pull.comment("@remend fix the average")
        push_later(pull)
    assert world.run(pull).task.baseline == seen and "steal" not in heard(model, "reproducer")


@pytest.mark.slow
def test_commands_that_need_the_latest_commit_refuse_a_later_one(world, model):
    repo, pull = visited(world)
    repo.push("main", {"NEWS": "More\n"})
    ci.report(world, repo, pull.head, test=ci.failed())
    with no_worker(world, pull):
        pull.comment("@remend rebase")
        pull.comment("@remend fix ci")
        later = push_later(pull)
    assert ["has moved on" in shown(each) for each in pull.bot_comments] == [True, True]
    assert (pull.head, model.requests) == (later, [])


@pytest.mark.slow
def test_a_pin_follows_remends_own_commit(world, model):
    *_, pull = world.repaired(config="ci: off")
    first = pull.head
    revision = patch(edit("return 0.0", "return 0.0  # No reviews yet."))
    model.script("patch", world.meanwhile(lambda: pull.comment("@remend rerun"), revision))
    said = world.say(pull, "@remend patch: add a comment")
    assert pull.head != first and f"No job has failed on {pull.head[:7]}" in said


@pytest.mark.slow
def test_feedback_that_waited_does_not_take_the_run_back_to_an_older_commit(world, model):
    repo, _, pull = world.repaired(config="ci: off")
    repo.push(pull.branch, {"NEWS": "First\n"})
    world.settle()
    older = pull.json()
    repo.push(pull.branch, {"NEWS": "Second\n"})
    model.script("patch", patch(edit("return 0.0", "return 0.0  # No reviews yet.")))
    world.say(pull, "@remend patch: add a comment")
    model.script("patch", patch(edit("No reviews yet.", "Unrated.")))
    late = {"id": 987654, "state": "commented", "body": "@remend patch: shorten the comment"}
    repo.emit("pull_request_review", "maintainer", action="submitted", review=late, pull_request=older)
    world.settle()
    assert "# Unrated." in pull.read(RATINGS) and pull.read("NEWS") == "Second\n"


def test_no_command_asks_github_for_a_head():
    unpinned = re.compile(r"pulls\.(get|open)\(|fetch_latest\(|fetch_pull\(|PinnedPull\.at\(")
    modules = Path(commands.__file__).parent.glob("*.py")
    # These two also hold the jobs for events, which have no writer.
    assert {module.name for module in modules if unpinned.search(module.read_text())} <= {
        "stop.py",
        "verify.py",
    }
