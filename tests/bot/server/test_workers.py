"""Workers on both stores, with small jobs in place of the repair."""

import threading
import time
from contextlib import ExitStack

import pytest
import structlog

from bot.config.settings import Settings
from bot.store import LeaseLost, NewItem, RetryLater, open_store
from bot.workers import make_scheduler, pool
from tests.support.redis import RedisServer
from tests.support.stored import deliver
from tests.support.waiting import eventually

ISSUE = "acme/app#1"
on_redis = pytest.mark.parametrize("redis", [True], indirect=True, ids=["redis"])


@pytest.fixture(params=[False, True], ids=["sqlite", "redis"])
def redis(request):
    with ExitStack() as stack:
        yield stack.enter_context(RedisServer()) if request.param else None


@pytest.fixture
def store(redis, tmp_path):
    store = open_store(tmp_path, redis and redis.url)
    yield store
    store.close()


@pytest.fixture
def start(store, redis, tmp_path):
    with ExitStack() as stack:

        def start(work, **settings):
            settings = Settings(data_dir=tmp_path, redis_url=redis and redis.url, **settings)
            scheduler = make_scheduler(settings, store, work)
            scheduler.start()
            stack.callback(scheduler.stop)
            return scheduler

        yield start


def copy_items(lease):
    items = lease.inbox()
    lease.commit(take=items, append={lease.thread: [item.body for item in items]}, unfinished=False)


def test_the_sweep_finds_items_that_nobody_announced(store, start):
    store.post(NewItem(ISSUE, "before the start"))
    start(copy_items)
    store.post(NewItem(ISSUE, "after it"))
    eventually(lambda: store.journal(ISSUE) == ["before the start", "after it"])


def test_twenty_threads_of_one_repository_are_worked_on_at_once(store, start):
    everyone = threading.Barrier(20)

    def work(lease):
        everyone.wait(60)
        copy_items(lease)

    store.post(*(NewItem(f"acme/app#{n}", "") for n in range(20)))
    start(work)
    eventually(lambda: store.backlog().items == 0)


def test_a_busy_repository_leaves_room_for_another(store, start):
    def work(lease):
        lease.ending.wait() if lease.thread.startswith("acme/busy") else copy_items(lease)

    store.post(*(NewItem(f"acme/busy#{n}", "") for n in range(40)))
    scheduler = start(work, workers=6)
    eventually(lambda: store.backlog().held == 5)
    store.post(NewItem(ISSUE, "quiet"))
    scheduler.wake()
    assert eventually(lambda: store.journal(ISSUE)) == ["quiet"]


def test_a_job_that_raises_is_tried_again_later_and_told_so(store, start, monkeypatch):
    assert [pool.back_off(failures) for failures in (0, 1, 2, 5000)] == [2, 4, 8, 600]
    monkeypatch.setattr(pool, "back_off", lambda failures: 0.1)
    jobs = []

    def work(lease):
        jobs.append((lease.failures, time.time(), structlog.contextvars.get_contextvars()))
        if len(jobs) == 1:
            raise RetryLater(0.1)
        if len(jobs) < 4:
            raise KeyError("a bug")
        copy_items(lease)

    deliver(store, "guid", ISSUE, "kept")
    time.sleep(0.002)
    start(work)
    assert eventually(lambda: store.journal(ISSUE)) == ["kept"]
    assert [failures for failures, _, _ in jobs] == [0, 0, 1, 2]
    assert jobs[-1][1] - jobs[0][1] > 0.29
    assert jobs[0][2] == {"thread": ISSUE, "delivery": "guid"}


def test_a_job_that_leaves_its_items_is_not_called_in_a_tight_loop(store, start, monkeypatch):
    monkeypatch.setattr(pool, "IDLE_JOB_SECONDS", 0.2)
    jobs = []
    store.post(NewItem(ISSUE, ""))
    time.sleep(0.002)
    start(lambda lease: jobs.append(time.time()))
    eventually(lambda: len(jobs) >= 2)
    assert jobs[1] - jobs[0] > 0.19


def test_stopping_hands_a_thread_over_even_from_a_job_that_does_not_listen(store, start, monkeypatch):
    monkeypatch.setattr(pool, "GRACE_SECONDS", 0.05)
    answered, refusals = threading.Event(), []

    def deaf(lease):
        lease.commit(take=lease.inbox(), append={ISSUE: ["asked"]}, unfinished=True)
        answered.wait(60)
        try:
            lease.commit(append={ISSUE: ["too late"]})
        except LeaseLost as error:
            refusals.append(error)

    def heir(lease):
        lease.commit(append={ISSUE: [f"resumed after {lease.failures} crashes"]}, unfinished=False)

    store.post(NewItem(ISSUE, ""))
    first = start(deaf, lease_seconds=600)
    eventually(lambda: store.journal(ISSUE))
    assert first.stop() is False
    start(heir)
    answered.set()
    eventually(lambda: refusals and len(store.journal(ISSUE)) > 1)
    assert store.journal(ISSUE) == ["asked", "resumed after 0 crashes"]


def test_a_job_that_listens_may_store_its_last_step_while_stopping(store, start):
    def work(lease):
        lease.ending.wait()
        lease.commit(append={ISSUE: ["last step"]})
        lease.check()

    store.post(NewItem(ISSUE, ""))
    scheduler = start(work)
    eventually(lambda: store.backlog().held)
    assert scheduler.stop() is True
    assert store.journal(ISSUE) == ["last step"]
    assert store.claim_next(60).failures == 0


@on_redis
def test_a_full_process_leaves_work_to_the_others(store, start):
    def work(lease):
        lease.ending.wait()

    store.post(*(NewItem(f"acme/app#{n}", "") for n in range(9)))
    for _ in range(3):
        start(work, workers=3)
    eventually(lambda: store.backlog().held == 9)


@on_redis
def test_a_run_and_its_workers_outlive_a_restart_of_redis(store, start, redis):
    killed, jobs = threading.Event(), []

    def work(lease):
        jobs.append(lease.thread)
        killed.wait(60)
        copy_items(lease)

    store.post(NewItem(ISSUE, "during"))
    start(work)
    eventually(lambda: jobs)
    redis.kill()
    killed.set()
    time.sleep(0.3)
    redis.start()
    assert eventually(lambda: store.journal(ISSUE)) == ["during"]
    eventually(lambda: store.backlog().held == 0)
    store.post(NewItem("acme/app#2", "after"))
    assert eventually(lambda: store.journal("acme/app#2")) == ["after"]
    assert jobs == [ISSUE, "acme/app#2"]


@on_redis
def test_a_lease_that_cannot_be_renewed_tells_the_job_to_leave_off(store, redis):
    with store.hold(ISSUE, seconds=0.3) as lease:
        redis.kill()
        assert lease.ending.wait(60)
        with pytest.raises(LeaseLost):
            lease.check()
