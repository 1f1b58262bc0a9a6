"""Workers die, Redis restarts and GitHub misbehaves. Each request is still served, and only once."""

import os
import re
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest

from bot import jobs
from bot.demo import sample
from bot.github import RetryPolicy
from bot.jobs import publish, report, run_agents, tasks, watcher
from bot.store import open_store
from bot.triggers import parse
from bot.workers import pool
from tests.support.crashes import Reaper
from tests.support.stored import deliver
from tests.support.waiting import eventually
from tests.support.world import RATINGS, Gate, after, calls, live, live_comments, note_by, shown

STEPS = ["reproducer-1", "context-1", "context-2", "patch-1", "review-1"]


@pytest.fixture(autouse=True)
def _no_long_waits(monkeypatch):
    monkeypatch.setattr(jobs, "RETRY_SECONDS", 0.05)
    monkeypatch.setattr(pool, "back_off", lambda failures: 0)


def repeatable(model):
    """Lines that depend only on the conversation, so that a call which was lost gets the same reply again."""
    model.script("context", lambda asked: sample.LOCATE if len(asked.body["messages"]) > 2 else sample.SEARCH)
    model.script("patch", lambda asked: sample.REVISE if sample.REMARK in asked.text else sample.PATCH)


def tell_the_story(world, repo, next_part=lambda: None):
    """A repair, a revision and a rebase. Whatever befell them, GitHub shows what it would have anyway."""
    issue = world.ask(repo)
    (pull,) = repo.pulls
    next_part()
    note = note_by(pull, "patch")
    assert world.reply(note, sample.REMARK).count("The docstring") == 1
    assert len(pull.commits()) == 2
    next_part()
    repo.push("main", {"README.md": "# The shop\n"})
    assert world.say(pull, "@remend rebase").count("✅ Verified") == 1

    assert repo.pulls == [pull]
    assert issue.bot_comments == live_comments(issue)
    assert "✅ Verified" in live(issue)
    assert pull.head[:7] in live(issue)
    assert pull.commits() == [pull.head]
    assert "for an empty list" in pull.read(RATINGS)
    assert sum(bool(review.body) for review in pull.reviews) == 1
    assert list(world.run(issue).steps) == [*STEPS, "patch-2", "review-2", "rebase-1"]


@pytest.mark.slow
def test_a_worker_killed_after_every_step_and_write(store_settings, make_world, model, monkeypatch):
    """Between two of these a worker only reads, so this is also a kill before each write."""
    reaper = Reaper(monkeypatch, "after")
    world = make_world(**store_settings)
    world.github.faults.after_write, reaper.aftermath = reaper.strike, world.github.expire_tokens
    # The first comment is posted beside the first model call, and a kill there may lose that call.
    repeatable(model)
    tell_the_story(world, world.shop(), reaper.next_part)

    assert calls(model) | {"reproducer": 1} == {"reproducer": 1, "context": 2, "patch": 2, "review": 2}
    killed = {point for _, point in reaper.points if isinstance(point, str)}
    assert killed == set(world.github.writes)
    assert len(reaper.points) > 35


@pytest.mark.slow
def test_a_worker_killed_before_it_can_store_each_step(make_world, model, monkeypatch):
    reaper = Reaper(monkeypatch, "before")
    world = make_world()
    repeatable(model)
    tell_the_story(world, world.shop(), reaper.next_part)

    # Each reply was lost once, and never asked for again after it had been stored.
    assert calls(model) == {"reproducer": 2, "context": 4, "patch": 4, "review": 4}


@pytest.mark.slow
def test_github_applies_each_write_and_then_fails_while_redis_restarts(redis_server, make_world, model):
    world = make_world(redis_url=redis_server.url)
    faults, repo = world.github.faults, world.shop()
    world.settle()
    writes = ["/comments$", "/replies$", "/pulls$", "/reviews$", "git-receive-pack"]
    injected = []

    def misbehave():
        faults.clear()
        injected.extend(faults.fail(f"POST .*{write}", applied=True) for write in writes)
        injected.append(faults.fail("PATCH ", 0, times=4, applied=True))
        injected.append(faults.fail("GET .*/(pulls|reviews)$", 503, times=4))

    misbehave()
    model.script("context", sample.SEARCH, after(redis_server.restart, sample.LOCATE))
    model.script("review", after(world.github.expire_tokens, sample.APPROVE))
    tell_the_story(world, repo, misbehave)

    assert calls(model) == {"reproducer": 1, "context": 2, "patch": 2, "review": 2}
    assert sum(not fault.times for fault in injected) >= 12


@pytest.mark.slow
def test_a_rate_limit_defers_the_work_and_is_no_missing_permission(make_world, monkeypatch):
    monkeypatch.setattr("tests.support.world.QUICK", RetryPolicy(rate_limit=0))
    world = make_world()
    limits = [world.github.faults.rate_limit(pattern) for pattern in ("/permission", "POST .*/pulls$")]
    _, issue, _ = world.repaired()

    assert not any(limit.times for limit in limits)
    (comment,) = issue.bot_comments
    assert "✅ Verified" in shown(comment)
    assert not any("permission" in text for text in comment.history)
    assert list(world.run(issue).steps) == STEPS


def test_a_worker_that_lost_its_lease_cannot_publish(make_world, model, monkeypatch):
    world = make_world(workers=1, lease_seconds=600)
    reached, woken, original = threading.Event(), threading.Event(), report.report
    stalled = []

    def stall(ctx, record):
        """As if the process were paused past the end of its lease, and knew nothing of that."""
        if not stalled:
            stalled.append(ctx.thread.lease)
            reached.set()
            woken.wait(60)
        original(ctx, record)

    monkeypatch.setattr(report, "report", stall)
    repo = world.shop()
    issue = repo.open_issue(sample.TITLE, f"{sample.BODY}\n@remend fix")
    assert reached.wait(120)
    store, (lease,) = world.server.store, stalled
    store.renew(lease._claim, 0)
    assert store.claim(lease.thread, 60)
    writes = world.github.writes
    woken.set()
    assert lease.ending.wait(60)

    assert world.github.writes == writes
    assert list(repo.branches) == ["main"]
    assert "Verified" not in live(issue)


@pytest.mark.slow
def test_a_review_that_comes_before_the_pull_request_is_stored_is_not_lost(world, model):
    repo = world.shop()

    def review_at_once(line):
        if line.endswith("/pulls"):
            repo.pulls[0].review(sample.REMARK)
            world.github.webhooks.settle()
            eventually(lambda: not world.server.store.backlog().due)

    world.github.faults.after_write = review_at_once
    world.ask(repo)
    assert "for an empty list" in repo.pulls[0].read(RATINGS)


@pytest.mark.slow
def test_work_that_keeps_crashing_says_so(world, monkeypatch):
    def crash(*_):
        raise RuntimeError("a bug")

    repo = world.shop()
    issue = repo.open_issue(sample.TITLE, sample.BODY)
    for module, name in ((tasks, "new_run"), (run_agents, "watching"), (publish.Publisher, "publish")):
        with monkeypatch.context() as broken:
            broken.setattr(module, name, crash)
            world.say(issue, "@remend fix")
        assert "keeps failing on this" in " ".join(shown(each) for each in issue.bot_comments[-2:]).lower()
    assert "+    if not values:" in live(issue)
    assert "The patch is in #2" in world.say(issue, "@remend apply")


@pytest.mark.slow
def test_progress_edits_keep_to_a_budget_that_all_workers_share(make_world, model, monkeypatch):
    monkeypatch.setattr(watcher, "EDIT_SECONDS", 0)
    world = make_world(edits_per_hour=1)
    repo = world.shop()

    def edits():
        return [text for each in repo.threads[1].bot_comments for text in each.history[1:]]

    def slowly(line):
        return after(lambda: time.sleep(2 * watcher.LOOK_SECONDS), line)

    posted = after(lambda: eventually(lambda: repo.threads[1].bot_comments), sample.REPRODUCE)
    model.script("reproducer", posted)
    model.script("context", after(lambda: eventually(edits), sample.SEARCH), slowly(sample.LOCATE))
    model.script("patch", slowly(sample.PATCH), slowly(sample.REVISE))
    issue = world.ask(repo)
    assert [re.search("### (.)", text)[1] for text in edits()] == ["⏳", "✅"]

    world.restart()
    world.say(issue, f"@remend {sample.REMARK}")
    assert [re.search("### (.)", text)[1] for text in edits()] == ["⏳", "✅", "✅"]


@pytest.mark.slow
def test_a_run_outlives_kill_9_and_ends_on_another_disk(redis_server, make_world, model, tmp_path):
    world = make_world(redis_url=redis_server.url, cache_dir=tmp_path / "second disk")
    repo = world.shop()
    world.settle()
    world.server.stop()
    world.github.webhooks.url = ""
    model.script("review", gate := Gate(sample.APPROVE), sample.APPROVE)
    issue = repo.open_issue(sample.TITLE, f"{sample.BODY}\n@remend fix")
    world.github.webhooks.settle()
    opened = world.github.webhooks.deliveries[-1]
    request = parse(opened.event, opened.payload, "remend")
    with closing(open_store(tmp_path, redis_server.url)) as store:
        deliver(store, opened.guid, request.thread, request.model_dump_json())

    variables = world.github.environment() | {
        "REMEND_REDIS_URL": redis_server.url,
        "REMEND_DATA_DIR": str(tmp_path / "first disk"),
        "REMEND_MODEL": "openai/scripted",
        "REMEND_MODEL_BASE_URL": model.url,
        "REMEND_MODEL_API_KEY": "sk-the-model-key",
        "REMEND_LEASE_SECONDS": "6",
    }
    with subprocess.Popen([sys.executable, "-m", "bot", "worker"], env=os.environ | variables) as worker:
        try:
            eventually(lambda: gate.reached.is_set() or (issue.bot_comments and "⏳" not in live(issue)), 200)
            assert gate.reached.is_set(), live(issue)
        finally:
            worker.kill()
    gate.open()
    world.start()
    world.settle()

    (pull,) = repo.pulls
    assert "if not values" in pull.read(RATINGS)
    assert "✅ Verified" in live(issue)
    assert calls(model) == {"reproducer": 1, "context": 2, "patch": 1, "review": 2}


@pytest.mark.slow
def test_a_push_whose_answer_was_lost_counts_even_if_a_person_has_built_on_it(world):
    repo = world.shop()
    repo.push("halves", {"NEWS": "Half stars.\n"})
    pull = repo.open_pull("halves")

    def build_on_it(line):
        if line.endswith("git-receive-pack"):
            repo.push("halves", {"NEWS": "Half stars, and no crash.\n"})

    world.github.faults.fail("POST .*git-receive-pack", applied=True)
    world.github.faults.after_write = build_on_it
    world.say(pull, "@remend it crashes with no ratings")

    _, ours, _ = pull.commits()
    assert "✅ Verified" in live(pull)
    assert ours[:7] in live(pull)
    assert list(world.run(pull).steps) == STEPS
