"""The list of runs, on both stores."""

from contextlib import closing

import pytest

from bot.cli.migrate import migrate
from bot.store import LeaseLost, RunRow, open_store
from tests.support.redis import RedisServer

SHOP, FOLDER = "acme/shop", "/home/é/a:b"


@pytest.fixture(scope="module")
def redis_server():
    with RedisServer() as server:
        yield server


@pytest.fixture
def stores(redis_server, tmp_path):
    redis_server.client.flushall()
    with closing(open_store(tmp_path)) as sqlite, closing(open_store(tmp_path, redis_server.url)) as redis:
        yield {"sqlite": sqlite, "redis": redis}


@pytest.fixture(params=["sqlite", "redis"])
def store(request, stores):
    return stores[request.param]


def row(run, started=1.0, repository=SHOP, outcome="verified", **counts):
    return RunRow(run, started, repository, outcome, counts, f"{run} {outcome}")


def save(store, *rows, thread="1#1", **change):
    with store.hold(thread) as lease:
        lease.commit(append={each.run: ["entry"] for each in rows}, rows=rows, **change)


def listed(store, repository="", outcome="", offset=0, limit=9):
    return "".join(text[0] for text in store.dashboard.list_rows(repository, outcome, offset, limit))


def test_rows_come_newest_first_by_any_filter_and_page(store):
    save(
        store, row("a", 3), row("b", 1, FOLDER), row("c", 2, outcome="failed"), row("d", 2, FOLDER, "failed")
    )
    assert [listed(store), listed(store, offset=1, limit=2), listed(store, offset=4)] == ["adcb", "dc", ""]
    assert [listed(store, SHOP), listed(store, "", "failed"), listed(store, FOLDER, "failed")] == [
        "ac",
        "dc",
        "d",
    ]
    assert store.dashboard.listed_repositories() == [FOLDER, SHOP]
    assert (store.dashboard.row_texts(["b", "unknown"]), store.dashboard.row_texts([])) == (
        {"b": "b verified"},
        {},
    )


def test_a_new_row_takes_the_place_of_the_last_in_lists_and_counts(store):
    save(store, row("a", outcome="working", cost=0.25, closed=1), row("b", cost=1))
    save(store, row("a", repository="acme/store", cost=0.5), row("b", repository="acme/store", cost=1))
    assert [listed(store, "", "working"), listed(store, SHOP), listed(store, "acme/store")] == ["", "", "ba"]
    assert (store.dashboard.counts(), store.dashboard.listed_repositories()) == (
        {"cost": 1.5, "closed": 0},
        ["acme/store"],
    )


def test_a_worker_that_lost_its_lease_changes_no_row(store):
    save(store, row("a"))
    with store.hold("1#1") as lease:
        lease.release()
        with pytest.raises(LeaseLost):
            lease.commit(rows=[row("a", outcome="failed")])
    assert store.dashboard.row_texts(["a"]) == {"a": "a verified"}


def test_rows_go_with_their_thread_and_their_counts_stay(store):
    save(store, row("a", cost=1), thread="acme/shop#1")
    save(store, row("b", repository=FOLDER), thread="2#1", pinned=True)
    store.rename({"acme/shop#1": "1#1"})
    assert listed(store) == "ba"
    store.expire(-1)
    assert (listed(store), store.dashboard.listed_repositories(), store.dashboard.counts()) == (
        "b",
        [FOLDER],
        {"cost": 1},
    )


def test_a_row_is_added_only_for_a_stored_run_that_has_none(store):
    save(store, row("a"))
    with store.hold("1#2") as lease:
        lease.commit(append={"b": ["entry"]})
    assert store.dashboard.unlisted_runs() == ["b"]
    for _ in range(2):
        store.dashboard.add_rows([row(run, outcome="failed", cost=1) for run in "abc"])
    assert store.dashboard.list_rows("", "", 0, 9) == ["b failed", "a verified"]
    assert (store.dashboard.unlisted_runs(), store.dashboard.counts()) == ([], {"cost": 1})


def test_a_move_to_redis_keeps_the_list_and_counts_nothing_twice(stores):
    save(stores["sqlite"], row("a", cost=1), row("b", 2, cost=2))
    migrate(stores["sqlite"], redis := stores["redis"])
    save(redis, row("a", cost=4))
    assert (listed(redis, SHOP), redis.dashboard.counts()) == ("ba", {"cost": 6})


def test_a_status_is_shown_for_as_long_as_was_asked(store):
    for name, text, seconds in [("a", "old", 60), ("a", "new", 60), ("b", "here", 60), ("b", "gone", 0)]:
        store.dashboard.set_status(name, text, seconds)
    assert store.dashboard.statuses() == {"a": "new"}
