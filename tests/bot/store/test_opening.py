"""Opening a store, and moving from one to the other."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from agents.errors import InputError
from bot.cli import main
from bot.store import SQLITE_FILE, NewItem, StoreDown, database, local_thread, open_store
from tests.support.redis import RedisServer
from tests.support.stored import deliver, restore_store

ISSUE, PULL = "acme/app#1", "acme/app#2"
LONG_ENTRY = f'"{"x" * 5000}"'


@pytest.fixture
def redis(monkeypatch, tmp_path):
    with RedisServer() as server:
        monkeypatch.setenv("REMEND_DATA_DIR", str(tmp_path))
        monkeypatch.setenv("REMEND_REDIS_URL", server.url)
        yield server


def test_a_new_store_is_private_and_may_be_opened_by_many_at_once(tmp_path):
    def open_and_post(number):
        with closing(open_store(tmp_path / "data")) as store:
            return deliver(store, "one", ISSUE, str(number))

    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(open_and_post, range(6))) == 1
    assert (tmp_path / "data" / SQLITE_FILE).stat().st_mode & 0o077 == 0


def test_a_file_that_is_no_store_is_refused_and_kept(tmp_path):
    (tmp_path / SQLITE_FILE).write_text("notes " * 100)
    with pytest.raises(InputError, match=r"cannot open the store .* not a database"):
        open_store(tmp_path)
    assert (tmp_path / SQLITE_FILE).read_text() == "notes " * 100


def test_a_newer_format_is_refused(tmp_path, redis):
    with closing(sqlite3.connect(tmp_path / SQLITE_FILE)) as connection:
        connection.execute("PRAGMA user_version = 3")
    redis.client.set("remend:format", 3)
    for url in (None, redis.url):
        with pytest.raises(InputError, match=r"format 3.*upgrade Remend"):
            open_store(tmp_path, url).ping()


def test_an_upgrade_that_fails_half_way_leaves_the_old_store_whole(tmp_path, monkeypatch):
    restore_store(Path(__file__).parents[1] / "jobs/fixtures/stored/0.1", tmp_path)

    def dump():
        with closing(sqlite3.connect(tmp_path / SQLITE_FILE)) as connection:
            return [*connection.iterdump(), *connection.execute("PRAGMA user_version")]

    def waiting(_):
        with closing(open_store(tmp_path)) as store:
            return len(store.inbox("acme/shop#2"))

    before = dump()
    with monkeypatch.context() as patch:
        patch.setattr(database, "FROM_FORMAT_1", database.FROM_FORMAT_1 + "SELECT crash;")
        with pytest.raises(InputError, match="crash"):
            open_store(tmp_path)
    assert dump() == before
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(waiting, range(4))) == [1] * 4


def test_a_bad_redis_address_is_refused_without_quoting_it(tmp_path):
    with pytest.raises(InputError, match="REMEND_REDIS_URL") as refusal:
        open_store(tmp_path, "redis://user:hunter2")
    assert "hunter2" not in str(refusal.value)


def test_a_full_redis_counts_as_down(tmp_path, redis):
    with closing(open_store(tmp_path, redis.url)) as store:
        store.ping()
        redis.client.config_set("maxmemory", 1)
        for write in (store.ping, lambda: deliver(store, "a", ISSUE, "")):
            with pytest.raises(StoreDown, match="maxmemory"):
                write()
        redis.client.config_set("maxmemory", 0)
        assert deliver(store, "a", ISSUE, "")


def test_migrate_copies_everything_once(tmp_path, redis, capsys):
    terminal = local_thread()
    with closing(open_store(tmp_path)) as old:
        deliver(old, "guid", ISSUE, "waiting")
        old.post(NewItem(ISSUE, "second"))
        old.spend("acme/app", 1.5)
        with old.hold(ISSUE) as lease:
            lease.commit(
                append={"a": ["1", LONG_ENTRY]}, state="s", pinned=True, aliases=[PULL], counts={"n": 2}
            )
        for thread, run in [(terminal, "b"), ("acme/other#1", "c")]:
            with old.hold(thread) as lease:
                lease.commit(append={run: ["3"]}, unfinished=True)
        items = old.inbox(ISSUE)

    assert main(["migrate"]) == main(["migrate"]) == 0

    first, second = capsys.readouterr().out.splitlines()
    assert "threads 4, runs 3, waiting requests 2" in first
    assert "threads 0" in second
    with closing(open_store(tmp_path, redis.url)) as new:
        assert (new.journal("a"), new.state(PULL), new.thread_of("b")) == (["1", LONG_ENTRY], "s", terminal)
        assert (new.dashboard.counts(), new.spent("acme/app")) == ({"n": 2}, 1.5)
        assert not deliver(new, "guid", ISSUE, "again")
        assert deliver(new, "next", ISSUE, "next")
        copied = new.inbox(ISSUE)
        assert [(x.id, x.body, x.key) for x in copied[:2]] == [(x.id, x.body, x.key) for x in items]
        assert [x.body for x in new.inbox(ISSUE)] == ["waiting", "second", "next"]
        assert new.backlog().due == 2
        with new.hold(ISSUE) as lease:
            lease.commit(take=copied)
        assert new.expire(-1) == 0


def test_migrate_overwrites_nothing_and_says_what_it_left(tmp_path, redis, capsys):
    for url, state in [(None, "old"), (redis.url, "new")]:
        with closing(open_store(tmp_path, url)) as store, store.hold(ISSUE) as lease:
            lease.commit(state=state)
    assert main(["migrate"]) == 1
    assert f"{ISSUE} was not copied" in capsys.readouterr().err
    with closing(open_store(tmp_path, redis.url)) as store:
        assert store.state(ISSUE) == "new"


def test_migrate_names_what_is_in_the_way(tmp_path, redis, capsys, monkeypatch):
    def refusal():
        assert main(["migrate"]) == 2
        return capsys.readouterr().err

    assert "there is no store" in refusal()
    with closing(open_store(tmp_path)) as store, store.hold(ISSUE):
        assert "stop it first" in refusal()
    redis.kill()
    assert "Redis: " in refusal()
    monkeypatch.delenv("REMEND_REDIS_URL")
    assert "set REMEND_REDIS_URL" in refusal()
