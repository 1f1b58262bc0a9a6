"""A failure either passes, after a bounded wait, or is named in a comment. `stop` is always answered."""

import shutil

import pytest

from bot import jobs
from bot.demo import sample
from bot.workers import pool
from tests.support.waiting import eventually
from tests.support.world import RATINGS, Gate, calls, live, note_by, shown

PUSH = "POST .*git-receive-pack"


@pytest.fixture(autouse=True)
def _no_long_waits(monkeypatch):
    monkeypatch.setattr(jobs, "RETRY_SECONDS", 0.05)
    monkeypatch.setattr(pool, "back_off", lambda failures: 0)


@pytest.mark.slow
def test_clean_restarts_during_one_step_are_no_crashes(world, model):
    gates = [Gate(sample.PATCH) for _ in range(4)]
    model.script("patch", *gates, sample.PATCH)
    issue = world.shop().open_issue(sample.TITLE, f"{sample.BODY}\n@remend fix")
    for gate in gates:
        gate.wait()
        world.restart()
        gate.open()
    world.settle()
    assert "✅ Verified" in live(issue)


@pytest.mark.slow
@pytest.mark.parametrize("damage", ["objects", "HEAD"])
def test_a_damaged_clone_is_made_again(make_world, tmp_path, damage):
    world = make_world(cache_dir=tmp_path / "cache")
    _, _, pull = world.repaired()
    (clone,) = (tmp_path / "cache/clones").glob("*/*.git")
    if damage == "HEAD":
        (clone / "HEAD").write_bytes(b"\0" * 20)
    else:
        for folder in clone.glob("objects/??"):
            shutil.rmtree(folder)

    assert "✅ Verified" in world.reply(note_by(pull, "patch"), sample.REMARK)
    assert "for an empty list" in pull.read(RATINGS)


@pytest.mark.slow
def test_a_push_that_fails_for_good_is_named_and_the_patch_is_shown(world):
    world.github.faults.fail(PUSH, 413, times=1000)
    issue = world.ask(world.shop())

    assert "413" in shown(issue.bot_comments[-1])
    assert "+    if not values:" in live(issue)
    assert "Nothing is running here" in world.say(issue, "@remend stop")
    world.github.faults.clear()
    assert "The patch is in #2" in world.say(issue, "@remend apply")


@pytest.mark.slow
def test_a_push_that_keeps_failing_is_given_up(world, monkeypatch):
    monkeypatch.setattr(jobs, "GIVE_UP_SECONDS", 0)
    world.github.faults.fail(PUSH, 502, times=1000)
    issue = world.ask(world.shop())

    assert "502 Bad Gateway" in shown(issue.bot_comments[-1])
    assert "+    if not values:" in live(issue)


def test_a_disk_that_takes_no_write_is_named_without_its_path(make_world, tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "GIVE_UP_SECONDS", 0)
    (tmp_path / "cache").touch()
    world = make_world(cache_dir=tmp_path / "cache")
    (answer,) = world.ask(world.shop()).bot_comments

    assert "Not a directory" in shown(answer)
    assert str(tmp_path) not in answer.body


@pytest.mark.slow
def test_stop_overtakes_a_push_that_keeps_failing(world, model):
    outage = world.github.faults.fail(PUSH, 502, times=1000)
    repo = world.shop()
    issue = repo.open_issue(sample.TITLE, f"{sample.BODY}\n@remend fix")
    eventually(lambda: outage.times < 996, 120)

    assert "stopped by maintainer" in world.say(issue, "@remend stop")
    assert "+    if not values:" in live(issue)
    assert (repo.pulls, calls(model)["patch"]) == ([], 1)


def test_stop_calls_off_a_request_that_cannot_begin(world, model):
    repo = world.shop()
    outage = world.github.faults.fail("info/refs", 502, times=1000)
    issue = repo.open_issue(sample.TITLE, f"{sample.BODY}\n@remend fix")
    eventually(lambda: outage.times < 996)

    assert "stopped by maintainer before it began" in world.say(issue, "@remend stop")
    assert not model.requests
