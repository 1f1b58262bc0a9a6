"""The server's routes, over real HTTP."""

import hmac
import json
import socket
import tracemalloc
import uuid
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from bot.demo.github import StandIn
from bot.monitoring.metrics import run_ended
from bot.store import NewItem, local_thread, open_store
from tests.support.redis import RedisServer
from tests.support.serving import comment_payload, server_for
from tests.support.waiting import eventually

SECRET = "It's a Secret to Everybody"
MEGABYTE = b" " * 1_000_000


@pytest.fixture(scope="module")
def github(tmp_path_factory):
    with StandIn(tmp_path_factory.mktemp("github")) as github:
        github.webhooks.secret = SECRET
        yield github


@pytest.fixture(scope="module")
def server(github, tmp_path_factory):
    with server_for(github, tmp_path_factory.mktemp("data"), allowed_accounts="ACME, other") as server:
        yield server


@pytest.fixture(scope="module")
def http():
    with httpx.Client(timeout=60, trust_env=False) as client:
        yield client


@pytest.fixture
def send(http):
    def send(server, body, **changes):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        headers = {
            "event": "issue_comment",
            "delivery": str(uuid.uuid4()),
            "signature": f"sha256={hmac.new(SECRET.encode(), body, 'sha256').hexdigest()}",
        } | changes
        names = ["X-GitHub-Event", "X-GitHub-Delivery", "X-Hub-Signature-256"]
        headers = {name: value for name, value in zip(names, headers.values(), strict=True) if value}
        answer = http.post(f"{server.url}/webhook", content=body, headers=headers)
        return answer.status_code, answer.json()["result"]

    return send


def metrics(http, server):
    families = text_string_to_metric_families(http.get(f"{server.url}/metrics").text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_each_delivery_reaches_the_job_once_however_often_it_is_sent(server, send):
    def deliver(number):
        return send(server, comment_payload(f"@remend fix {number % 10}", 1), delivery=f"d{number % 10}")

    with ThreadPoolExecutor(10) as pool:
        answers = sorted(pool.map(deliver, range(30)))
    assert answers == [(202, "queued")] * 10 + [(202, "repeated")] * 20
    eventually(lambda: server.store.backlog().items == 0)
    assert sorted(server.store.journal("acme/app#1")) == [f"fix {number}" for number in range(10)]


@pytest.mark.parametrize("signature", [None, "sha256=" + "0" * 64, "sha1=abc", "sha256=é".encode()])
def test_a_bad_signature_gets_401_and_does_not_use_up_the_delivery(server, send, signature):
    payload, delivery = comment_payload("@remend fix", 2), str(uuid.uuid4())
    assert send(server, payload, signature=signature, delivery=delivery) == (401, "bad_signature")
    assert send(server, payload, delivery=delivery) == (202, "queued")


def test_githubs_own_example_of_a_signature_is_accepted(server, send):
    signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    assert send(server, b"Hello, World!", signature=signature) == (400, "malformed")


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"[]",
        b"null",
        b"\xff\xfe",
        b"payload=\xff",
        b"[" * 100_000,
        {"action": "created"},
        comment_payload("@remend fix", number="one"),
        comment_payload("@remend half of a pair: \ud83d"),
    ],
    ids=lambda body: ascii(body)[:20],
)
def test_a_malformed_body_gets_400(server, send, body):
    assert send(server, body) == (400, "malformed")


@pytest.mark.parametrize("headers", [{"event": None}, {"delivery": None}, {"delivery": "x" * 1000}])
def test_a_delivery_without_its_headers_gets_400(server, send, headers):
    assert send(server, comment_payload("@remend fix"), **headers) == (400, "malformed")


def test_what_is_not_for_remend_gets_2xx_and_starts_nothing(server, send):
    assert send(server, {"zen": "Keep it simple."}, event="ping") == (202, "ignored")
    assert send(server, {"action": "created"}, event="not_yet_invented") == (202, "ignored")
    assert send(server, comment_payload("Thanks!", author="visitor")) == (202, "ignored")
    assert send(server, comment_payload("@remend fix", 1, "stranger/app")) == (202, "account_not_allowed")
    assert (server.store.inbox("stranger/app#1"), server.store.journal("stranger/app#1")) == ([], [])


def test_a_form_and_a_large_body_are_read(server, send):
    form = urlencode({"payload": json.dumps(comment_payload("@remend fix a+b é", 3))})
    assert send(server, form.encode()) == (202, "queued")
    assert send(server, json.dumps(comment_payload("@remend fix c" + " " * 3000, 3)).encode() + MEGABYTE) == (
        202,
        "queued",
    )
    eventually(lambda: server.store.journal("acme/app#3") == ["fix a+b é", "fix c"])


def test_a_body_that_announces_too_much_is_refused_before_it_is_sent(server):
    with socket.create_connection(("127.0.0.1", httpx.URL(server.url).port), timeout=60) as connection:
        connection.sendall(b"POST /webhook HTTP/1.1\r\nHost: remend\r\nContent-Length: 25000001\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_a_body_of_unknown_length_is_refused_without_being_held(server, http):
    tracemalloc.start()
    try:
        answer = http.post(f"{server.url}/webhook", content=iter([MEGABYTE] * 26))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert answer.status_code == 413
    assert peak < 10_000_000


def test_while_github_is_down_a_new_server_asks_for_the_delivery_again(github, tmp_path, send):
    with server_for(github, tmp_path) as server:
        github.faults.fail("GET /app$", 403, times=2)
        assert send(server, {}, event="ping") == (202, "ignored")
        answers = [send(server, comment_payload("@remend fix"), delivery="a") for _ in range(3)]
    assert answers == [(503, "github_down"), (503, "github_down"), (202, "queued")]


def test_while_the_store_is_down_every_route_says_so(github, tmp_path, send, http):
    payload = comment_payload("@remend fix it")
    with RedisServer() as redis, server_for(github, tmp_path, redis_url=redis.url) as server:
        assert http.get(f"{server.url}/healthz").json()["status"] == "ok"
        redis.kill()
        assert send(server, payload, delivery="a") == (503, "store_down")
        health = http.get(f"{server.url}/healthz")
        assert (health.status_code, health.json()["store"]) == (503, "down")
        assert metrics(http, server)["remend_store_up",] == 0
        redis.start()
        assert send(server, payload, delivery="a") == (202, "queued")
        assert eventually(lambda: server.store.journal("acme/app#1")) == ["fix it"]
        assert http.get(f"{server.url}/healthz").status_code == 200


def test_metrics_hold_the_runs_of_other_processes(server, send, http):
    eventually(lambda: server.store.backlog().items == 0)
    worker = open_store(server.settings.data_dir)
    worker.post(NewItem(untouched := local_thread(), ""))
    with worker.hold("acme/app#8") as lease:
        for ending in [("verified", 0.25, 45), ("verified", 0.5, 100), ("failed", 0, 9000)]:
            lease.commit(counts=run_ended(*ending))
    send(server, {}, signature=None)
    seen = metrics(http, server)
    with worker.hold(untouched) as lease:
        lease.commit(take=lease.inbox())
    worker.close()
    assert (seen["remend_runs_total", "verified"], seen["remend_runs_total", "failed"]) == (2, 1)
    assert (seen["remend_cost_usd_total",], seen["remend_queue_depth",]) == (0.75, 1)
    assert [seen["remend_run_seconds_bucket", top] for top in ("30.0", "60.0", "3600.0", "+Inf")] == [
        0,
        1,
        2,
        3,
    ]
    assert seen["remend_webhook_seconds_count",] >= seen["remend_webhooks_total", "bad_signature"] >= 1
