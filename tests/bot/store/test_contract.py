"""What every store must do."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from agents.errors import InputError
from bot.store import Lease, LeaseLost, NewItem, local_thread, open_store
from bot.store.blobs import references
from bot.store.records import Backlog, ThreadUpdate
from tests.support.redis import RedisServer
from tests.support.stored import deliver
from tests.support.waiting import eventually

ISSUE, PULL = "acme/app#1", "acme/app#2"
LONG = 600


@pytest.fixture(scope="module")
def redis_server():
    with RedisServer() as server:
        yield server


@pytest.fixture(params=["sqlite", "redis"])
def connect(request, tmp_path):
    url, stores = None, []
    if request.param == "redis":
        server = request.getfixturevalue("redis_server")
        server.client.flushall()
        url = server.url

    def connect():
        stores.append(open_store(tmp_path, url))
        return stores[-1]

    yield connect
    for store in stores:
        store.close()


@pytest.fixture
def store(connect):
    return connect()


def bodies(items):
    return [item.body for item in items]


def finish(store, claim):
    store.apply(claim, 1, ThreadUpdate(take=[item.id for item in store.inbox(claim.thread)]))
    store.release(claim, None, 0)


def test_a_repeated_delivery_is_dropped_even_after_it_was_taken(store):
    assert deliver(store, "a", ISSUE, "one")
    assert not deliver(store, "a", ISSUE, "one")
    (item,) = store.inbox(ISSUE)
    assert (item.body, item.key) == ("one", "delivery:a")
    assert item.received == pytest.approx(time.time(), abs=60)
    finish(store, store.claim_next(LONG))
    assert not deliver(store, "a", ISSUE, "one")
    assert store.backlog() == Backlog(items=0, due=0, held=0)


def test_posts_arrive_in_order_and_once_for_each_key(store):
    posts = [NewItem(ISSUE, str(n)) for n in range(12)] + [
        NewItem(ISSUE, "k", key="k"),
        NewItem(PULL, "k", key="k"),
    ]
    assert store.post(*posts) == [True] * 13 + [False]
    assert bodies(store.inbox(ISSUE)) == [*map(str, range(12)), "k"]


def test_a_batch_of_any_size_arrives(store):
    assert store.post() == []
    assert store.post(*(NewItem(ISSUE, str(n), key=str(n % 2500)) for n in range(2600))).count(True) == 2500
    assert bodies(store.inbox(ISSUE)) == [str(n) for n in range(2500)]


@pytest.mark.parametrize("text", ["", "nul\0 '\"\\ \r\n 機能 🙂 \u2028 /", "x" * 2_000_000], ids=len)
def test_text_comes_back_as_it_went_in(store, connect, text):
    deliver(store, "a", ISSUE, text)
    with store.hold(ISSUE) as lease:
        lease.commit(append={"run": [text]}, state=text)
    other = connect()
    assert (bodies(other.inbox(ISSUE)), other.journal("run"), other.state(ISSUE)) == ([text], [text], text)


def test_a_long_string_is_stored_once_in_a_run_and_expires_with_it(store):
    file = 'say("é")\n' * 1000
    entries = [json.dumps({"step": n, "file": file, "short": "x"}) for n in range(3)]
    with store.hold(ISSUE) as lease:
        lease.commit(append={"run": entries[:2]})
        lease.commit(append={"run": entries[2:]})
    assert (store.journal("run"), store.journal("run", 2)) == (entries, entries[2:])
    packed = store.packed_entries("run", 0)
    assert max(map(len, packed)) < 120
    assert list(store.blobs("run", hashes := references(packed)).values()) == [json.dumps(file)]
    store.expire(-1)
    assert store.blobs("run", hashes) == {}


def test_renamed_threads_keep_all_that_they_had_and_their_old_holder_is_fenced(store):
    old = store.claim(ISSUE, LONG)
    store.apply(old, 1, ThreadUpdate(append={"run": ["a"]}, state="s", unfinished=True, aliases=[PULL]))
    store.post(NewItem(PULL, "before"), NewItem("7#2", "after"))
    for thread in ("acme/app#3", "7#3"):
        with store.hold(thread) as lease:
            lease.commit(state=thread)
    names = {thread: thread.replace("acme/app", "7") for thread in store.named_threads()}
    store.rename(names)
    store.rename(names)

    assert (store.state("7#2"), store.thread_of("run"), store.journal("run")) == ("s", "7#1", ["a"])
    assert bodies(store.inbox("7#1")) == ["before", "after"]
    assert (store.named_threads(), store.state("7#3")) == (["acme/app#3"], "7#3")
    assert not store.apply(old, 2, ThreadUpdate(state="late"))
    claim = store.claim_next(LONG)
    assert (claim.thread, claim.unfinished, store.backlog()) == ("7#1", True, Backlog(2, 0, 1))


def test_one_commit_takes_appends_saves_posts_and_counts(store):
    store.post(NewItem(ISSUE, "first"), NewItem(ISSUE, "second"))
    with store.hold(ISSUE) as lease:
        assert lease.state() is None
        lease.commit(
            take=lease.inbox()[:1],
            append={"run": ["a", "b"]},
            state="working",
            post=[NewItem("acme/app", "note")],
            counts={"cost": 0.25},
        )
        lease.commit(append={"run": ["c"]}, counts={"cost": 0.5})
        assert (bodies(lease.inbox()), lease.state()) == (["second"], "working")
    assert [store.journal("run", n) for n in (0, 2, 3)] == [["a", "b", "c"], ["c"], []]
    assert (store.thread_of("run"), store.thread_of("other"), store.journal("other")) == (ISSUE, None, [])
    assert bodies(store.inbox("acme/app")) == ["note"]
    assert store.dashboard.counts() == {"cost": 0.75}


def test_a_commit_that_is_refused_changes_nothing(store):
    with store.hold(ISSUE) as lease:
        lease.commit(append={"run": ["a"]})
    deliver(store, "a", PULL, "request")
    with store.hold(PULL) as lease, pytest.raises(ValueError, match="another thread"):
        lease.commit(take=lease.inbox(), append={"new": ["x"], "run": ["b"]}, state="half")
    assert (store.journal("run"), store.journal("new"), store.state(PULL)) == (["a"], [], None)
    assert bodies(store.inbox(PULL)) == ["request"]


def test_a_commit_sent_twice_is_made_once(store):
    claim = store.claim(ISSUE, LONG)
    change = ThreadUpdate(append={"run": ["a"]}, post=[NewItem(PULL, "note")], counts={"n": 1})
    assert store.apply(claim, 1, change) and store.apply(claim, 1, change)
    assert (store.journal("run"), len(store.inbox(PULL)), store.dashboard.counts()) == (["a"], 1, {"n": 1})


def test_a_held_thread_is_given_to_nobody_else(store, connect):
    with store.hold(ISSUE):
        deliver(store, "a", ISSUE, "during")
        assert connect().claim_next(LONG) is None
        with pytest.raises(InputError, match="another process"), connect().hold(ISSUE):
            pass
        assert store.backlog() == Backlog(items=1, due=0, held=1)
    assert store.claim_next(LONG).thread == ISSUE


def test_a_dead_workers_thread_is_taken_over_and_the_worker_fenced(store):
    dead = store.claim(ISSUE, 0.05)
    store.apply(dead, 1, ThreadUpdate(append={"run": ["a"]}, unfinished=True))
    heir = eventually(lambda: store.claim_next(LONG))
    assert (heir.thread, heir.failures) == (ISSUE, 1)
    lease = Lease(store, dead)
    with pytest.raises(LeaseLost):
        lease.commit(append={"run": ["late"]}, state="late")
    assert lease.ending.is_set()
    assert not store.renew(dead, LONG)
    lease.release()
    assert (store.journal("run"), store.state(ISSUE)) == (["a"], None)
    assert store.renew(heir, LONG)


def test_a_lease_renews_itself_and_notices_its_loss(store):
    claim = store.claim(ISSUE, 0)
    lease = Lease(store, claim, seconds=1.2)
    eventually(lambda: store.backlog().held)
    lease.check()
    store.release(claim, None, 0)
    assert lease.ending.wait(60)
    with pytest.raises(LeaseLost):
        lease.check()


def test_an_unfinished_thread_stays_due_with_an_empty_inbox(store):
    with store.hold(ISSUE) as lease:
        lease.commit(unfinished=True)
        lease.commit(state="None leaves the mark")
    claim = store.claim_next(LONG)
    store.apply(claim, 1, ThreadUpdate(unfinished=False))
    store.release(claim, None, 0)
    assert store.claim_next(LONG) is None


def test_a_thread_put_off_wakes_for_a_new_item_but_not_for_an_old_one(store):
    deliver(store, "a", ISSUE, "fix")
    time.sleep(0.002)
    store.release(store.claim_next(LONG), LONG, 2)
    assert store.claim_next(LONG) is None
    deliver(store, "b", ISSUE, "stop")
    claim = store.claim_next(LONG)
    assert claim.failures == 2
    deliver(store, "c", ISSUE, "came while it was held")
    store.release(claim, LONG, 0)
    assert store.claim_next(LONG).failures == 0


def test_a_thread_put_off_comes_due_again(store):
    store.release(store.claim(ISSUE, LONG), 0.05, 0)
    assert eventually(lambda: store.claim_next(LONG)).thread == ISSUE


def test_a_pull_requests_thread_leads_to_its_issues(store):
    deliver(store, "a", PULL, "early")
    with store.hold(ISSUE) as lease:
        lease.commit(state="open", aliases=[PULL, ISSUE])
        deliver(store, "b", PULL, "late")
        assert bodies(lease.inbox()) == bodies(store.inbox(PULL)) == ["early", "late"]
        assert store.claim_next(LONG) is None
    assert (store.resolve(PULL), store.resolve(ISSUE), store.state(PULL)) == (ISSUE, ISSUE, "open")
    assert store.backlog() == Backlog(items=2, due=1, held=0)
    with store.hold(PULL) as lease:
        assert lease.thread == ISSUE


def test_items_that_a_worker_is_reading_move_only_when_it_is_done(store):
    store.post(NewItem(PULL, "in hand"), NewItem(PULL, "left"))
    with store.hold(PULL) as busy:
        with store.hold(ISSUE) as lease:
            lease.commit(aliases=[PULL])
        assert store.inbox(ISSUE) == []
        busy.commit(take=busy.inbox()[:1])
    assert bodies(store.inbox(ISSUE)) == ["left"]
    assert [store.claim_next(LONG).thread, store.claim_next(LONG)] == [ISSUE, None]


def test_aliases_never_form_a_chain(store):
    for thread, alias in [(ISSUE, PULL), ("acme/app#3", ISSUE)]:
        with store.hold(thread) as lease:
            lease.commit(aliases=[alias])
    assert store.resolve(PULL) == store.resolve(ISSUE) == "acme/app#3"


def test_workers_leave_a_terminals_thread_alone(store):
    thread = local_thread()
    store.apply(store.claim(thread, 0), 1, ThreadUpdate(unfinished=True, post=[NewItem(thread, "feedback")]))
    assert store.claim_next(LONG) is None
    with store.hold(thread) as lease:
        assert bodies(lease.inbox()) == ["feedback"]
    assert (store.claim_next(LONG), store.backlog().due) == (None, 0)


def test_repositories_take_turns(store):
    store.post(*(NewItem(f"acme/busy#{n}", "") for n in range(50)))
    finish(store, store.claim_next(LONG))
    store.post(NewItem("acme/quiet#1", ""), NewItem("acme/quiet#2", ""))
    order = []
    for _ in range(4):
        claim = store.claim_next(LONG)
        order.append(claim.thread.partition("#")[0])
        finish(store, claim)
    assert order == ["acme/quiet", "acme/busy"] * 2


def test_the_repository_with_the_fewest_workers_goes_first(store):
    store.post(*(NewItem(f"acme/busy#{n}", "") for n in range(9)))
    for _ in range(3):
        store.claim_next(LONG)
    assert store.claim_next(LONG, idle_only=True) is None
    store.post(*(NewItem(f"acme/quiet#{n}", "") for n in range(3)))
    claims = [store.claim_next(LONG, idle_only=True), store.claim_next(LONG), store.claim_next(LONG)]
    assert {claim.thread for claim in claims} == {f"acme/quiet#{n}" for n in range(3)}


def test_racing_workers_take_each_item_exactly_once(connect):
    sent = threading.Event()

    def send(store):
        return sum(deliver(store, str(n), f"acme/app#{n % 5}", str(n)) for n in range(60))

    def work(store):
        while not sent.is_set() or store.backlog().items:
            if claim := store.claim_next(LONG):
                items = store.inbox(claim.thread)
                store.apply(claim, 1, ThreadUpdate([x.id for x in items], {claim.thread: bodies(items)}))
                store.release(claim, None, 0)
            time.sleep(0.002)

    with ThreadPoolExecutor(5) as pool:
        workers = [pool.submit(work, connect()) for _ in range(3)]
        try:
            assert sum(pool.map(send, [connect(), connect()])) == 60
        finally:
            sent.set()
        for worker in workers:
            worker.result()
    store = connect()
    for n in range(5):
        assert store.journal(f"acme/app#{n}") == [str(m) for m in range(n, 60, 5)]


def test_spending_is_counted_by_repository_and_day(store, monkeypatch):
    assert [store.spend("acme/app", 1), store.spend("acme/app", 0.5)] == [1, 1.5]
    assert [store.spent("acme/app"), store.spent("acme/other")] == [1.5, 0]
    monkeypatch.setattr(f"{type(store).__module__}.today", lambda: "2999-01-01")
    assert store.spent("acme/app") == 0


def test_once_is_true_once_in_a_period(store, connect):
    assert [store.once("a", LONG), connect().once("a", LONG), store.once("b", 0.05)] == [True, False, True]
    assert eventually(lambda: store.once("b", LONG))


def test_idle_threads_expire_and_no_others(store):
    marks = {
        "old": {},
        "pinned": {"pinned": True},
        "unfinished": {"unfinished": True},
        "waiting": {},
        "held": {},
    }
    for name, mark in marks.items():
        with store.hold(f"acme/{name}#1") as lease:
            lease.commit(append={name: ["a"]}, state="s", aliases=[f"acme/{name}#0"], **mark)
    store.post(NewItem("acme/waiting#1", "", key="recent"))
    store.claim("acme/held#1", LONG)
    assert store.expire(LONG) == 0
    assert store.expire(-1) == 2
    assert [name for name in marks if not store.journal(name)] == ["old"]
    assert [name for name in marks if store.resolve(f"acme/{name}#0").endswith("#0")] == ["old"]
    assert (store.thread_of("old"), store.state("acme/old#1")) == (None, None)
    assert store.post(NewItem(ISSUE, "", key="recent")) == [False]
    with store.hold("acme/pinned#1") as lease:
        lease.commit(pinned=False)
    assert store.expire(-1) == 2
