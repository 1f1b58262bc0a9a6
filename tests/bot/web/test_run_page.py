import json
import shutil
import socket
import threading

import httpx
import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright
from starlette.applications import Starlette

from agents.journal import Round
from agents.redaction import Redactor
from bot.store import open_store
from bot.web import run_page
from tests.support.runs import Story, eventful, verified

SECRET = "an-operators-secret"
HOSTILE = (
    '"></pre></details></title><script>window.ran = 1</script><img src=x onerror="window.ran = 1"> '
    f"[click](javascript:alert(1)) ![x](/x.png) {SECRET}\n\nevent: end\ndata: x\n\n"
)


class Site:
    """The routes on a real server and store. Private pages are on under /on."""

    def __init__(self, store, url):
        self.store, self.url = store, url

    def save(self, story):
        run = story.run
        fresh = [entry.model_dump_json() for entry in run.entries[len(self.store.journal(run.id)) :]]
        with self.store.hold(run.task.source) as lease:
            lease.commit(append={run.id: fresh})
        return f"{self.url}/runs/{run.id}?token={run.task.token}"


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setattr(run_page, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(run_page, "STREAM_SECONDS", 0.3)
    store = open_store(tmp_path)
    app = Starlette(routes=run_page.routes(store.journal, Redactor([SECRET]), private=False))
    app.mount("/on", Starlette(routes=run_page.routes(store.journal, Redactor(), private=True)))
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield Site(store, f"http://127.0.0.1:{listener.getsockname()[1]}")
        server.should_exit = True
        thread.join()
    store.close()


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        yield browser.new_page(viewport={"width": 360, "height": 740})


def get(url, **headers):
    return httpx.get(url, headers=headers, trust_env=False, timeout=60)


def events(url, last):
    blocks = get(url.replace("?", "/events?"), **{"Last-Event-ID": str(last)}).text.split("\n\n")
    return [dict(line.split(": ", 1) for line in block.split("\n")) for block in blocks[1:-1]]


@pytest.mark.parametrize("suffix", ["", "/events"])
def test_a_wrong_token_looks_like_no_run(site, suffix):
    url = site.save(verified()).replace("?", f"{suffix}?")
    assert get(url).status_code == 200
    address = url.partition("?")[0]
    wrong = [
        address,
        f"{address}?token=é",
        url[:-1],
        url.replace("/runs/", "/runs/0"),
        url.replace("/runs/", "/runs/%00"),
    ]
    assert {(each.status_code, each.text) for each in map(get, wrong)} == {(404, get(address).text)}


def test_private_repositories_have_no_page_until_it_is_turned_on(site):
    url = site.save(verified(private=True))
    assert get(url).status_code == get(url.replace("?", "/events?")).status_code == 404
    assert "REMEND_PRIVATE_RUN_PAGES" in get(url).text
    assert get(url.replace("/runs", "/on/runs")).status_code == 200


def test_the_page_holds_everything_and_keeps_its_token_to_itself(site):
    story = eventful()
    response = get(site.save(story))
    assert all(f'id="{step}"' in response.text for step in story.run.steps)
    assert all(
        words in response.text for words in ("ordered[middle - 1]", "assert 3 == 2.5", "19 model calls")
    )
    assert response.headers["Content-Security-Policy"].startswith("default-src 'none'")
    assert response.headers["Referrer-Policy"] == "no-referrer"


def test_a_stream_resumes_after_the_last_event(site):
    story = Story().locate()
    url = site.save(story)
    (first,) = events(url, 0)
    assert events(url, first["id"]) == []
    site.save(story.step("patch").end("stopped"))
    update, end = events(url, first["id"])
    assert list(json.loads(update["data"])["timeline"]) == ["patch-1", f"entry-{int(update['id']) - 1}"]
    assert end == {"event": "end", "data": "stopped"}
    assert get(url.replace("?", "/events?after=-1&")).status_code == 400


def test_event_ids_count_a_withdrawn_ending_too(site):
    story = verified()
    url = site.save(story)
    resumed = Round(number=2, cause="rebase", agent="rebase", start="review-1", resumes=True)
    with site.store.hold(story.run.task.source) as lease:
        lease.commit(append={story.run.id: [resumed.model_dump_json()]})
    assert [event["id"] for event in events(url, 0)] == [str(len(story.run.entries) + 1)]
    assert "Verified" not in get(url).text


def test_in_a_browser_it_follows_the_run_and_hostile_text_stays_text(site, page):
    complaints = []
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("console", lambda message: "Policy" in message.text and complaints.append(message.text))
    story = Story(HOSTILE).locate()
    page.goto(site.save(story))
    page.click("#context-1 summary")

    site.save(story.patch())
    expect(page.locator(".outcome h2")).to_have_text("Reviewing the patch")
    with page.expect_request(lambda request: "last-event-id" in request.all_headers()):
        pass  # the server ends each stream after a moment, and the browser resumes it
    site.save(story.review().end())
    expect(page.locator(".outcome h2")).to_have_text("Verified")

    assert page.locator(".step").evaluate_all("all => all.map(each => each.id)") == list(story.run.steps)
    assert page.locator("#context-1").get_attribute("open") is not None
    for step in ("#context-1", "#patch-1"):
        assert "<script>window.ran = 1</script>" in page.locator(step).text_content()
    assert page.locator("img, main script, a:not([href^='#'])").count() == 0
    assert (page.evaluate("window.ran"), complaints, SECRET in page.content()) == (None, [], False)

    page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert (light, page.evaluate(background)) == ("rgb(255, 255, 255)", "rgb(16, 19, 24)")
