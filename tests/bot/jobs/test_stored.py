"""What any released version stored must still open and replay. See stored.py and snapshots.py."""

import html
import json
import re
from contextlib import closing
from pathlib import Path

import pytest

from agents.journal import Feedback, Run
from bot.cli import main
from bot.config.settings import Settings
from bot.demo import sample
from bot.demo.github import StandIn
from bot.demo.harness import settings_for
from bot.jobs.thread import load_state
from bot.server import Server
from bot.store import open_store
from bot.triggers import REQUEST
from tests.support import snapshots, stored
from tests.support.browser import get
from tests.support.world import (
    RATINGS,
    World,
    calls,
    edit,
    live,
    live_comments,
    note_by,
    patch,
    replies,
    shown,
)

RELEASES = sorted((Path(__file__).parent / "fixtures/stored").iterdir())
SNAPSHOTS = Path(__file__).parent / "fixtures/snapshots"


@pytest.mark.slow
@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_stored_thread_opens_and_its_waiting_remark_is_replayed(release, model, tmp_path):
    model.script("patch", sample.revise)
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


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["sqlite", "redis"])
def test_work_that_was_stored_in_format_1_goes_on(kind, request, model, shared_cache, tmp_path):
    snapshot = SNAPSHOTS / "format-1" / kind
    redis = request.getfixturevalue("redis_server") if kind == "redis" else None
    model.script("patch", sample.revise)
    with StandIn(tmp_path / "github") as github:
        scripted = {"model": "openai/scripted", "model_base_url": model.url, "model_api_key": "unused"}
        where = {"redis_url": redis and redis.url, "cache_dir": shared_cache, "keep_days": 36500}
        settings = settings_for(github, tmp_path, **scripted, **where)
        snapshots.restore_store(snapshot, github, settings.data_dir, redis)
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
        assert "The docstring" in shown(note_by(pull, "patch").replies[-1])
        assert [len(each.commits()) for each in (*shop.pulls, *ask.pulls)] == [2, 1, 1]
        for issue in (repaired, interrupted, ask.threads[1]):
            assert live_comments(issue)[0].id < 5000
            assert "✅ Verified" in live(issue)


PROOF = "test_no_reviews_show_no_stars"
FORMAT_2_RUNS = {  # By title: the outcome, the number of steps, and words that its page must show.
    "In a terminal": ("verified", 5, PROOF),
    "Revised": ("verified", 6, sample.REMARK),
    "Held": ("verified", 4, PROOF),
    "Accepted": ("verified", 4, "test_stars"),
    "Not yet accepted": ("unverified", 4, "test_stars"),
    "Reproduced": ("answered", 1, "ZeroDivisionError"),
    "Reviewed": ("answered", 1, "A single rating of 2 gives no stars"),
    "Stopped": ("stopped", 2, "It should give the mean of any ratings"),
    "Interrupted": (None, 3, PROOF),
}


@pytest.fixture(params=["sqlite", "redis"])
def format_2(request, github, tmp_path):
    """Fills the store from the snapshot of format 2. Returns the snapshot's folder and the Redis address."""
    snapshot = SNAPSHOTS / "format-2" / request.param
    redis = request.getfixturevalue("redis_server") if request.param == "redis" else None
    snapshots.restore_store(snapshot, github, tmp_path / "data", redis)
    return snapshot, redis and redis.url


def test_a_store_in_format_2_opens_whole_and_every_run_is_listed_with_its_page(format_2, tmp_path):
    with Server(Settings(data_dir=tmp_path / "data", redis_url=format_2[1])) as server:
        store, found = server.store, {}
        for link, name in set(re.findall(r'href="(runs/(\w+)[^"]*)"', get(server.home_url).text)):
            run = Run.load(store.journal(name))
            found[run.task.text.partition("\n")[0]] = run, html.unescape(get(f"{server.url}/{link}").text)
        for title, (outcome, steps, words) in FORMAT_2_RUNS.items():
            run, page = found[title]
            assert (title, run.outcome, len(run.steps), words in page) == (title, outcome, steps, True)
        assert [remark.text for remark in found["Revised"][0].all(Feedback)] == [sample.REMARK]

        for number in (1, 3, 5, 7, 8, 9, 10, 11, 13, 14):
            assert load_state(store, store.state(f"1000#{number}")).repo.full_name == "acme/shop"
        waiting = [item for thread in ("1000#2", "1001#1", "1000#12") for item in store.inbox(thread)]
        assert [REQUEST.validate_json(item.body).number for item in waiting] == [2, 1, 12]


@pytest.mark.slow
def test_work_that_was_stored_in_format_2_goes_on(format_2, github, make_world, model):
    snapshot, redis_url = format_2
    shop, ask = snapshots.restore_github(snapshot, github)
    thread = {each.title: each for each in shop.threads.values()}
    revised, accepted, not_accepted = shop.pulls[:3]
    model.script("patch", replies("The README lists no functions."))
    world = make_world(redis_url=redis_url, keep_days=36500)
    world.settle()

    # The interrupted run and the three requests that waited are done, and no earlier step is paid for again.
    assert (calls(model)["patch"], calls(model)["review"]) == (1, 1)
    assert not {"reproducer", "context"} & calls(model).keys()
    assert "Verified" in live(thread["Interrupted"])
    assert live_comments(thread["Interrupted"])[0].id < 5000
    assert "The README lists no functions." in shown(revised.bot_comments[-1])
    assert "if not values" in ask.pulls[0].read(RATINGS)
    assert PROOF in shown(thread["Waiting for a verdict"].bot_comments[-1])

    model.requests.clear()
    assert (accepted.draft, not_accepted.draft) == (False, True)
    world.say(not_accepted, "@remend accept")
    assert "Verified" in live(thread["Not yet accepted"]) and not not_accepted.draft
    for title, command in [("Verdict not yet accepted", "accept"), ("Accepted verdict", "verify")]:
        world.say(thread[title], f"@remend {command}")
        assert "accepted by maintainer" in "".join(map(shown, thread[title].bot_comments))
    assert "Nothing has changed" in world.say(thread["Reviewed"], "@remend review")
    assert not model.requests

    for title, request in [("Reproduced", "fix this"), ("Stopped", "patch: go on")]:
        model.script("patch", sample.PATCH)
        world.say(thread[title], f"@remend {request}")
        assert "if not values" in shop.pulls[-1].read(RATINGS)
        assert f"Fixes #{thread[title].number}" in shop.pulls[-1].body
    assert "reproducer" not in calls(model)

    model.script("patch", patch(edit("return 0.0", "return 0.0  # No ratings.")))
    world.reply(note_by(revised, "patch"), "Say why.")
    assert "# No ratings." in revised.read(RATINGS) and "for an empty list" in revised.read(RATINGS)


@pytest.mark.slow
def test_a_terminal_run_in_format_2_is_replayed(format_2, github, model, tmp_path, monkeypatch, capsys):
    snapshot, redis_url = format_2
    checkout = snapshots.restore_github(snapshot, github)[0].checkout(tmp_path / "shop")
    with closing(open_store(tmp_path / "data", redis_url)) as store:
        (row,) = store.dashboard.list_rows(str(checkout), "", 0, 10)
    variables = {"DATA_DIR": tmp_path / "data", "REDIS_URL": redis_url, "MODEL": "openai/scripted"}
    for name, value in (variables | {"MODEL_BASE_URL": model.url, "MODEL_API_KEY": "unused"}).items():
        if value:
            monkeypatch.setenv(f"REMEND_{name}", str(value))
    model.script("patch", sample.revise)

    assert main(["replay", json.loads(row)["run"], "patch", sample.REMARK, "--apply", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["outcome"] == "verified"
    assert "for an empty list" in (checkout / RATINGS).read_text()
    assert calls(model) == {"patch": 1, "review": 1}
