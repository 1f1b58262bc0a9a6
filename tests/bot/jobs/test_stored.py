"""What any released version stored must still open and replay. See stored.py and snapshots.py."""

from contextlib import closing
from pathlib import Path

import pytest

from bot.demo import sample
from bot.demo.github import StandIn
from bot.demo.harness import settings_for
from bot.jobs.thread import load_state
from bot.store import open_store
from tests.support import snapshots, stored
from tests.support.world import RATINGS, World, calls, live, live_comments, note_by, shown

RELEASES = sorted((Path(__file__).parent / "fixtures/stored").iterdir())
SNAPSHOTS = sorted((Path(__file__).parent / "fixtures/snapshots").glob("*/*"))


@pytest.mark.slow
@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_stored_thread_opens_and_its_waiting_remark_is_replayed(release, model, tmp_path):
    model.script("patch", sample.REVISE)
    with StandIn(tmp_path / "github") as github:
        scripted = {"model": "openai/scripted", "model_base_url": model.url, "model_api_key": "unused"}
        settings = settings_for(github, tmp_path, **scripted)
        stored.restore_store(release, settings.data_dir)
        with closing(open_store(settings.data_dir)) as store:
            state = load_state(store, store.state("acme/shop#2"))
        issue, pull = stored.restore_repository(release, github, state)
        github.webhooks.settle()
        github.webhooks.deliveries.clear()
        head = pull.head
        with World(github, settings, model) as world:
            world.settle()

        assert calls(model) == {"patch": 1, "review": 1}
        assert pull.commits() == [head, pull.head]
        assert "for an empty list" in pull.read(RATINGS)
        assert "if not scores" in pull.read(RATINGS)
        assert "✅ Verified" in shown(pull.bot_comments[0])
        assert "why is this needed?" in live(issue)


@pytest.mark.parametrize("snapshot", SNAPSHOTS, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_servers_work_goes_on_after_an_upgrade(snapshot, request, model, shared_cache, tmp_path):
    redis = request.getfixturevalue("redis_server") if snapshot.name == "redis" else None
    model.script("patch", sample.REVISE)
    with StandIn(tmp_path / "github") as github:
        scripted = {"model": "openai/scripted", "model_base_url": model.url, "model_api_key": "unused"}
        where = {"redis_url": redis and redis.url, "cache_dir": shared_cache, "keep_days": 36500}
        settings = settings_for(github, tmp_path, **scripted, **where)
        if redis:
            snapshots.restore_redis(snapshot, redis)
        else:
            stored.restore_store(snapshot, settings.data_dir)
        shop, ask = snapshots.restore_github(snapshot, github)
        repaired, pull, interrupted = shop.threads.values()
        shop.rename("acme/store")
        outage = github.faults.fail("GET /repos/acme/ask$", times=3)
        with World(github, settings, model) as world:
            note_by(pull, "patch").reply(sample.REMARK)
            assert "The patch is in #2" in world.say(ask.threads[1], "@remend apply")
            assert (outage.times, world.server.store.named_threads()) == (0, [])
            assert [len(world.run(issue).steps) for issue in (repaired, interrupted)] == [7, 5]

        assert calls(model) == {"patch": 1, "review": 2}
        assert "for an empty list" in pull.read(RATINGS)
        assert "Done." in shown(note_by(pull, "patch").replies[-1])
        assert [len(each.commits()) for each in (*shop.pulls, *ask.pulls)] == [2, 1, 1]
        for issue in (repaired, interrupted, ask.threads[1]):
            assert live_comments(issue)[0].id < 5000
            assert "✅ Verified" in live(issue)
