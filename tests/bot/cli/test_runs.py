"""`remend runs`."""

import json
import time
from contextlib import closing
from pathlib import Path

import pytest

from agents.journal import SetupEntry, Usage
from bot.cli import main
from bot.monitoring import overview
from bot.store import local_thread, open_store
from tests.support import snapshots, stored
from tests.support.redis import RedisServer
from tests.support.runs import Story, verified

FORMAT_1 = Path(__file__).parents[1] / "jobs/fixtures/snapshots/format-1"


@pytest.fixture
def runs(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("REMEND_DATA_DIR", str(tmp_path / "data"))

    def runs(*arguments, status=0):
        capsys.readouterr()
        assert main(["runs", *arguments]) == status
        printed = capsys.readouterr()
        return json.loads(printed.out) if "--json" in arguments else printed.out + printed.err

    return runs


def test_it_lists_filters_and_pages(runs, tmp_path, monkeypatch):
    assert "There are no runs yet." in runs()
    with closing(open_store(tmp_path / "data")) as store:
        verified(run="old", at=time.time() - 7300).save(store)
        Story("\x1b[31mred\x07 title", run="new", source="/src/shop").save(store)
    assert runs().splitlines()[-3:] == [
        "RUN  THREAD         KIND    STATE     HEADLINE       COST   STARTED   TITLE",
        "new  /src/shop      Repair  working   Getting ready  $0.00  just now  red title",
        "old  acme/stats#12  Repair  finished  Verified       $0.10  2 h ago   median() is wrong "
        "for even lists",
    ]
    monkeypatch.setattr(overview, "PAGE_SIZE", 1)
    assert "add --page 2" in runs()
    for arguments in (["--repository", "Acme/Stats"], ["--outcome", "Verified"], ["--page", "2"]):
        assert [each["run"] for each in runs("--json", *arguments)["runs"]] == ["old"]
    assert "No run matches." in runs("--outcome", "failed")


def test_all_of_a_runs_cost_counts_once_on_the_day_that_it_arose(runs, tmp_path):
    story = Story()
    with closing(open_store(tmp_path / "data")) as store:
        story.run.add(SetupEntry(folder="", usage=Usage(cost_usd=2), at=time.time() - 3 * 86400))
        story.save(store).locate().save(store).save(store)
    shown = runs("--json")
    assert [amount for amount in shown["spending"].values() if amount] == [2, 0.06]
    assert shown["runs"][0]["cost_usd"] == pytest.approx(2.06)


@pytest.mark.parametrize(
    ("flag", "value"),
    [("repository", "a/b"), ("outcome", "good"), ("page", "0"), ("page", "²"), ("page", "2")],
)
def test_an_unknown_filter_or_page_is_named(runs, flag, value):
    (line,) = runs(f"--{flag}", value, status=2).splitlines()
    assert flag in line
    assert value in line


@pytest.mark.parametrize("kind", ["sqlite", "redis"])
def test_runs_that_were_stored_in_format_1_are_listed(runs, kind, tmp_path, monkeypatch):
    with RedisServer() as redis:
        if kind == "redis":
            snapshots.restore_redis(FORMAT_1 / kind, redis)
            monkeypatch.setenv("REMEND_REDIS_URL", redis.url)
        else:
            stored.restore_store(FORMAT_1 / kind, tmp_path / "data")
        assert [(each["thread"], each["pull"], each["outcome"]) for each in runs("--json")["runs"]] == [
            ("acme/shop#3", None, None),
            ("acme/ask#1", None, "verified"),
            ("acme/shop#1", 2, "verified"),
        ]


def test_an_old_run_from_a_terminal_is_listed_beside_one_that_cannot_be_read(runs, tmp_path):
    journal = [entry.model_dump_json() for entry in verified(source="/src/shop").run.entries]
    with closing(open_store(tmp_path / "data")) as store, store.hold(local_thread()) as lease:
        lease.commit(
            append={"4f2a9c01b7de": journal, "damaged": ["{"]}, state='{"format": 1, "root": "/src/shop"}'
        )
    assert [(each["thread"], each["outcome"]) for each in runs("--json")["runs"]] == [
        ("/src/shop", "verified")
    ]


@pytest.mark.slow
def test_it_follows_a_pull_request_to_its_end(runs, world):
    repo, _, pull = world.repaired()

    def after(action):
        action()
        world.settle()
        return runs("--json")["pull_requests"]["verified"]

    assert after(pull.close) == {"merged": 0, "closed": 1}
    assert after(pull.reopen) == {"merged": 0, "closed": 0}
    repo.rename("acme/store")
    assert after(pull.merge) == {"merged": 1, "closed": 0}
    assert [process["workers"] for process in runs("--json")["processes"]] == [24]
    world.server.stop()
    shown = runs("--json")
    world.start()
    assert [(run["thread"], run["pull"], run["outcome"]) for run in shown["runs"]] == [
        ("acme/store#1", 2, "verified")
    ]
    assert (shown["processes"], shown["last_refused_webhook"]) == ([], None)
    assert shown["last_webhook"]["event"] == world.github.webhooks.deliveries[-1].event
