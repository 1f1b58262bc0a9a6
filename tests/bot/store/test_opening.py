"""Opening a store, and moving from one to the other."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from agents.errors import InputError
from bot.cli import main
from bot.store import SQLITE_FILE, NewItem, StoreDown, local_thread, open_store
from tests.support.redis import RedisServer

ISSUE, PULL = "acme/app#1", "acme/app#2"


@pytest.fixture
def redis(monkeypatch, tmp_path):
    with RedisServer() as server:
        monkeypatch.setenv("REMEND_DATA_DIR", str(tmp_path))
        monkeypatch.setenv("REMEND_REDIS_URL", server.url)
        yield server


def test_a_new_store_is_private_and_may_be_opened_by_many_at_once(tmp_path):
    def open_and_post(number):
        with closing(open_store(tmp_path / "data")) as store:
            return store.deliver("one", ISSUE, str(number))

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
        connection.execute("PRAGMA user_version = 2")
    redis.client.set("remend:format", 2)
    for url in (None, redis.url):
        with pytest.raises(InputError, match=r"format 2.*upgrade Remend"):
            open_store(tmp_path, url).ping()


def test_a_bad_redis_address_is_refused_without_quoting_it(tmp_path):
    with pytest.raises(InputError, match="REMEND_REDIS_URL") as refusal:
        open_store(tmp_path, "redis://user:hunter2")
    assert "hunter2" not in str(refusal.value)


def test_a_full_redis_counts_as_down(tmp_path, redis):
    with closing(open_store(tmp_path, redis.url)) as store:
        store.ping()
        redis.client.config_set("maxmemory", 1)
        for write in (store.ping, lambda: store.deliver("a", ISSUE, "")):
            with pytest.raises(StoreDown, match="maxmemory"):
                write()
        redis.client.config_set("maxmemory", 0)
        assert store.deliver("a", ISSUE, "")


def test_migrate_copies_everything_once(tmp_path, redis, capsys):
    terminal = local_thread()
    with closing(open_store(tmp_path)) as old:
        old.deliver("guid", ISSUE, "waiting")
        old.post(NewItem(ISSUE, "delayed", delay=600))
        old.spend("acme/app", 1.5)
        with old.hold(ISSUE) as lease:
            lease.commit(append={"a": ["1", "2"]}, state="s", pinned=True, aliases=[PULL], counts={"n": 2})
        for thread, run in [(terminal, "b"), ("acme/other#1", "c")]:
            with old.hold(thread) as lease:
                lease.commit(append={run: ["3"]}, unfinished=True)
        letters = old.inbox(ISSUE, delayed=True)

    assert main(["migrate"]) == main(["migrate"]) == 0

    first, second = capsys.readouterr().out.splitlines()
    assert "threads 4, runs 3, waiting requests 2" in first
    assert "threads 0" in second
    with closing(open_store(tmp_path, redis.url)) as new:
        assert (new.journal("a"), new.state(PULL), new.thread_of("b")) == (["1", "2"], "s", terminal)
        assert (new.counts(), new.spent("acme/app")) == ({"n": 2}, 1.5)
        assert not new.deliver("guid", ISSUE, "again")
        assert new.deliver("next", ISSUE, "next")
        copied = new.inbox(ISSUE, delayed=True)
        assert [(x.id, x.body, x.key) for x in copied[:2]] == [(x.id, x.body, x.key) for x in letters]
        assert [x.body for x in new.inbox(ISSUE)] == ["waiting", "next"]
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
