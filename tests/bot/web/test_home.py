"""The operator's page."""

import html
import json
import re
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

from agents.errors import InputError
from bot.config.settings import Settings
from bot.demo.github import StandIn
from bot.monitoring import overview
from bot.server import Server
from bot.web.access import SECRET_FILE
from tests.support import snapshots, stored
from tests.support.browser import HOSTILE, SECRET, assert_readable, get, post
from tests.support.redis import RedisServer
from tests.support.runs import Story, verified
from tests.support.serving import comment_payload, server_for
from tests.support.waiting import eventually

FORMAT_1 = Path(__file__).parents[1] / "jobs/fixtures/snapshots/format-1"


def run_links(response):
    return [str(response.url.join(html.unescape(link))) for link in re.findall('"(runs/.*?)"', response.text)]


def test_a_wrong_secret_gets_403_and_nothing_else(server):
    task = verified().save(server.store).run.task
    (link,) = run_links(get(server.home_url))
    tokens = ["", "é", task.token, link.rpartition("=")[2], server.setup_url.rpartition("=")[2]]
    wrong = [
        f"{server.url}/runs",
        f"{server.home_url}x&page=0",
        *(f"{server.url}/runs?token={x}" for x in tokens),
    ]
    assert {(each.status_code, each.text) for each in map(get, wrong)} == {(403, "Forbidden\n")}


def test_it_opens_a_private_run_with_a_link_that_leads_nowhere_else(server):
    for name in "ab":
        verified(run=name, private=True).save(server.store)
    second, first = run_links(get(server.home_url))
    assert get(first).status_code == get(second).status_code == 200
    assert get(first.replace("/runs/a", "/runs/b")).status_code == 404
    secret = server.home_url.rpartition("=")[2]
    assert secret not in first + get(first).text + get(f"{server.url}/").text


@pytest.mark.parametrize(
    ("suffix", "words"),
    [
        ("&repository=<b>", "no run in a repository named &#39;&lt;b&gt;&#39;"),
        ("&outcome=good", "no outcome &#39;good&#39;: choose from working, verified"),
        ("&page=2", "no page 2"),
        ("&page=-1", "pages are numbered from 1"),
        (f"&page={'9' * 5000}", "pages are numbered from 1"),
        ("&colour=red", "no filter &#39;colour&#39;"),
    ],
    ids=lambda value: value[:20],
)
def test_an_unknown_filter_or_page_gets_a_page_that_says_so(server, suffix, words):
    response = get(server.home_url + suffix)
    assert (response.status_code, words in response.text) == (404, True)


def test_an_unknown_address_and_a_store_that_is_down_get_plain_pages(tmp_path):
    with RedisServer() as redis, Server(Settings(data_dir=tmp_path, redis_url=redis.url)) as server:
        assert "There is no such page." in get(f"{server.url}/nowhere").text
        redis.kill()
        for response in map(get, (server.home_url, f"{server.url}/runs/a")):
            assert (response.status_code, "The store is down." in response.text) == (503, True)


def test_the_secret_outlasts_a_restart_unless_the_operator_replaces_it(settings):
    def secret(**more):
        with Server(Settings(data_dir=settings.data_dir, **more)) as server:
            assert get(server.home_url).status_code == 200
            return server.home_url.partition("=")[2]

    assert (first := secret()) == secret()
    assert (settings.data_dir / SECRET_FILE).stat().st_mode & 0o777 == 0o600
    (settings.data_dir / SECRET_FILE).unlink()
    assert secret() != first
    assert secret(operator_secret="a&b c+d/0123456789") == "a%26b+c%2Bd%2F0123456789"
    with pytest.raises(InputError, match=r"REMEND_OPERATOR_SECRET.*at least 16"):
        secret(operator_secret="short")


@pytest.mark.parametrize("kind", ["sqlite", "redis"])
def test_runs_from_format_1_are_listed_and_their_old_links_open(kind, tmp_path):
    with RedisServer() as redis:
        if kind == "redis":
            snapshots.restore_redis(FORMAT_1 / kind, redis)
        else:
            stored.restore_store(FORMAT_1 / kind, tmp_path)
        redis_url = redis.url if kind == "redis" else None
        with Server(Settings(data_dir=tmp_path, redis_url=redis_url, private_run_pages=True)) as server:
            links = eventually(lambda: run_links(get(server.home_url)))
            tasks = [json.loads(server.store.journal(re.search(r"runs/(\w+)", x)[1])[0]) for x in links]
            pages = [get(f"{server.url}/runs/{task['run']}?token={task['token']}").text for task in tasks]
    for page, words in zip(
        pages, ["Reviewing the patch", "Nothing is pushed yet", "Pull request #2"], strict=True
    ):
        assert words in page


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["sqlite", "redis"])
def test_in_a_browser_behind_nginx(kind, tmp_path, nginx, page, monkeypatch):
    monkeypatch.setattr(overview, "PAGE_SIZE", 2)
    with RedisServer() as redis, StandIn(tmp_path / "github") as github:
        more = {"redis_url": redis.url if kind == "redis" else None, "model_api_key": SECRET}
        with server_for(github, tmp_path, **more) as server:
            nginx.start(server.url)
            page.goto(server.home_url.replace(server.url, f"{nginx.url}/remend"))
            expect(page.locator("main")).to_contain_text("There are no runs yet.")
            expect(page.locator("#workers")).to_contain_text("0 of 24 busy")

            merged = {"pull": 13, "state": "closed", "closed_as": "merged", "pushed_outcome": "verified"}
            verified(run="old", at=time.time() - 200_000).save(server.store, **merged)
            Story(run="failed", source="acme/vault#3", private=True).end("failed").save(server.store)
            Story(HOSTILE, run="new").locate().save(server.store)
            github.webhooks.send("issue_comment", comment_payload("Thanks!", author="visitor"))
            post(f"{nginx.url}/remend/webhook", headers={"X-GitHub-Event": "<img src=x>"})
            rows = page.locator(".runs tbody tr")
            expect(rows).to_contain_text(["<script>window.ran = 1</script>", "acme/vault"])
            expect(page.locator("#webhook")).to_contain_text("issue_comment: nothing to do")
            expect(page.locator("#refused")).to_contain_text(
                "<img src=x>: X-Hub-Signature-256 does not match"
            )
            expect(page.locator("#spending")).to_contain_text(re.compile(r"\$0.1[67] in 30 days"))
            expect(page.locator("#pulls tbody tr").first.locator("td")).to_have_text(["1", "0"])
            assert_readable(page)

            page.get_by_role("link", name="Older").press("Enter")
            expect(rows).to_have_text(
                [re.compile(r"Repair.*Verified.*Merged.*acme/stats.*#12.*#13.*\$0.1.*2 d ago", re.S)]
            )
            page.get_by_label("Repository", exact=True).select_option("acme/stats")
            page.get_by_label("Outcome", exact=True).select_option("working")
            page.get_by_role("button", name="Filter").press("Enter")
            expect(rows).to_contain_text(["Working"])
            expect(rows).to_have_count(1)
            rows.locator(".task a").press("Enter")
            expect(page.locator(".outcome h2")).to_have_text("Writing the patch")
            assert page.url.startswith(f"{nginx.url}/remend/runs/new?")
