"""Starting, stopping and dying."""

import json
import logging
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest
import structlog

from agents.errors import InputError
from agents.text.redaction import Redactor
from bot.cli import main
from bot.config.logs import configure_logging
from bot.config.settings import Settings
from bot.server import Server
from bot.store import NewItem, open_store
from tests.support.redis import RedisServer
from tests.support.serving import comment_payload, server_for
from tests.support.waiting import eventually

ISSUE = "acme/app#1"

# A server whose job takes its item and then waits for ever, in a thread that Python would join on exit.
STUCK_SERVER = """
import threading
from bot.server import Server, run_until_signal
from bot.config.settings import load_settings
from bot.workers import pool

class Stuck:
    def __init__(self, *_): pass
    def work(self, lease):
        lease.commit(take=lease.inbox(), append={"run": ["began"]}, unfinished=True)
        call = threading.Thread(target=threading.Event().wait, daemon=False)
        call.start()
        call.join()

pool.GRACE_SECONDS = 0.05
server = Server(load_settings(), jobs=Stuck)
run_until_signal(server.start, server.stop)
"""


class Resume:
    def __init__(self, *_):
        pass

    def work(self, lease):
        lease.commit(append={"run": [f"resumed after {lease.failures} crashes"]}, unfinished=False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("on_redis", "sent", "lease", "status", "crashes"),
    [(False, signal.SIGKILL, 1, -9, 1), (True, signal.SIGKILL, 1, -9, 1), (True, signal.SIGTERM, 600, 0, 0)],
)
def test_another_process_resumes_the_work_of_one_that_ends(
    github, tmp_path, on_redis, sent, lease, status, crashes
):
    with ExitStack() as stack:
        url = stack.enter_context(RedisServer()).url if on_redis else ""
        store = stack.enter_context(closing(open_store(tmp_path, url)))
        store.post(NewItem(ISSUE, ""))
        env = {"REMEND_DATA_DIR": str(tmp_path), "REMEND_REDIS_URL": url, "REMEND_LEASE_SECONDS": str(lease)}
        process = subprocess.Popen(
            [sys.executable, "-c", STUCK_SERVER], env=os.environ | github.environment() | env
        )
        stack.callback(process.kill)
        eventually(lambda: store.journal("run"))
        process.send_signal(sent)
        assert process.wait(60) == status
        with server_for(github, tmp_path, Resume, redis_url=url):
            eventually(lambda: store.journal("run", 1))
        assert store.journal("run") == ["began", f"resumed after {crashes} crashes"]


def test_on_starting_it_moves_the_webhook_and_asks_for_what_it_missed(github, tmp_path):
    github.webhooks.send("issue_comment", comment_payload("@remend fix while the server was away"))
    github.webhooks.settle()
    with closing(open_store(tmp_path)) as store, store.hold("acme/old#1") as lease:
        lease.commit(append={"old": ["a"]})
    with server_for(github, tmp_path, keep_days=1e-9) as server:
        eventually(lambda: github.webhooks.deliveries[-1].status == 202)
        eventually(lambda: not server.store.journal("old"))
    with server_for(github, tmp_path, public_url="https://moved.example/"):
        eventually(lambda: github.webhooks.url == "https://moved.example/webhook")
    assert [(d.status, d.redelivery) for d in github.webhooks.deliveries] == [(0, False), (202, True)]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"webhook_secret": None}, "set REMEND_WEBHOOK_SECRET"),
        ({"private_key_file": "missing.pem"}, "REMEND_PRIVATE_KEY_FILE: cannot read missing.pem"),
        ({"private_key_file": __file__}, "not an RSA key"),
        ({"public_url": "remend.example"}, "REMEND_PUBLIC_URL must be an address"),
        ({"github_api_url": "github.example"}, "REMEND_GITHUB_API_URL must be an address"),
    ],
)
def test_a_wrong_setting_is_named(github, tmp_path, change, cause):
    with pytest.raises(InputError, match=cause), server_for(github, tmp_path, **change):
        pass


def test_a_port_in_use_is_named(github, tmp_path):
    with (
        server_for(github, tmp_path) as server,
        pytest.raises(InputError, match=r"cannot listen on .* in use"),
    ):
        Server(server.settings, port=int(server.url.rpartition(":")[2]))


def test_a_worker_says_what_it_needs(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("REMEND_DATA_DIR", str(tmp_path))
    assert main(["worker"]) == 2
    assert "needs REMEND_REDIS_URL" in capsys.readouterr().err
    monkeypatch.setenv("REMEND_REDIS_URL", f"unix://{tmp_path}/socket")
    assert main(["worker"]) == 2
    assert "set REMEND_APP_ID" in capsys.readouterr().err


def test_logs_carry_their_ids_and_no_secret(capsys, monkeypatch):
    token, secret = "ghs_" + "a1" * 20, "a known secret"
    monkeypatch.setattr(logging.root, "handlers", [])
    before = structlog.get_config()
    configure_logging(Settings(), Redactor([secret]))
    try:
        with structlog.contextvars.bound_contextvars(delivery="guid", run="4f2a"):
            structlog.get_logger().error("failed", exc_info=OSError(f"line\n{token}"), detail={"k": secret})
            logging.getLogger("library").warning("sent %s", secret)
            logging.getLogger("library").info("GET /runs/4f2a?token=abc")
    finally:
        structlog.configure(**before)
    written = capsys.readouterr().err
    ours, theirs = map(json.loads, written.splitlines())
    assert (ours["delivery"], ours["run"], ours["level"]) == ("guid", "4f2a", "error")
    assert (ours["exception"], theirs["event"]) == ("OSError: line\n[redacted]", "sent [redacted]")
    assert secret not in written
