"""A run's page and its stream, for journals that the tests write. test_run_life.py has real runs."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import closing

import httpx
import pytest
from playwright.sync_api import expect

from agents.evidence.record import FailingTest, PatchWarning
from agents.journal import ModelToolCall, Round, StepResults
from agents.journal.task import ReviewSubject
from bot.store import open_store
from bot.web import run_stream
from bot.web.access import run_token
from bot.web.templating import prose
from tests.support.browser import HOSTILE, assert_readable, get
from tests.support.runs import Story, eventful, verified


@pytest.fixture
def save(server):
    """Stores what is new of a story, and gives the operator's link to it."""

    def save(story, **github):
        story.save(server.store, **github)
        secret = server.home_url.partition("?token=")[2]
        return f"{server.url}/runs/{story.run.id}?token={run_token(secret, story.run.id)}"

    return save


def events(url, last):
    blocks = get(url.replace("?", "/events?"), headers={"Last-Event-ID": str(last)}).text.split("\n\n")
    return [dict(line.split(": ", 1) for line in block.split("\n")) for block in blocks[1:-1]]


def text_of(url):
    return " ".join(re.sub(r"<.*?>", "", get(url).text.partition("<main")[2]).split())


@pytest.mark.parametrize("suffix", ["", "/events"])
def test_a_wrong_token_looks_like_no_run(save, suffix):
    url = save(verified()).replace("?", f"{suffix}?")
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
    assert "There is no such run." in text_of(address)


def test_a_run_that_expires_while_it_is_read_is_gone(save, server):
    assert get(url := save(verified())).status_code == 200
    server.store.expire(-1)
    assert get(url).status_code == 404


def test_the_page_holds_everything_and_keeps_its_token_to_itself(save):
    story = eventful()
    response = get(url := save(story, notes=["A note of the job's."], ci_state="red"))
    assert all(f'id="{step}"' in response.text for step in story.run.steps)
    assert '<details id="patch-1" class="step aside">' in response.text
    shown = text_of(url)
    for words in (
        "ordered[middle - 1]",
        "assert 3 == 2.5",
        "19 model calls",
        "It divides as Fractions.",
    ):
        assert words in shown
    for words in ("a model resolved a conflict", "A note of the job&#39;s.", "CI still fails."):
        assert words in shown
    assert response.headers["Content-Security-Policy"].startswith("default-src 'none'")
    assert response.headers["Referrer-Policy"] == "no-referrer"


@pytest.mark.parametrize(
    ("github", "words"),
    [
        ({"fate": "published", "pull": 13, "commit": "c" * 40}, "The patch is in #13, as commit ccccccc."),
        ({"fate": "published", "state": "reporting"}, "Publishing the patch…"),
        ({"fate": "proposed"}, "Nothing is pushed yet. To apply this patch, write /remend apply b7e23ec."),
        ({"fate": "held"}, "This patch is held back"),
        ({"fate": "refused", "reason": "A ruleset."}, "The patch could not be published. A ruleset."),
        ({"fate": "suggested", "reason": "A fork."}, "The patch is offered in a review. A fork."),
        ({"pull": 13, "state": "closed", "closed_as": "merged"}, "Issue #12 Pull request #13 (merged)"),
    ],
)
def test_it_says_what_became_of_the_patch(save, github, words):
    assert words in text_of(save(verified(), **github))


@pytest.mark.parametrize(
    "words",
    ["f(*args, **kwargs) and 2*3*4", "* args", "__init__ in C:\\new\\*.py", "# 1. a_b_ ~~x~~", "``` a"],
)
def test_prose_stays_as_it_was_written(words):
    assert prose(words).striptags() == words


def test_a_reproduction_and_a_review_show_their_failing_tests_and_warnings(save):
    test = FailingTest(
        command="pytest new.py", baseline="a" * 40, files={}, diff="+assert f()", output="1 failed"
    )
    story = Story(run="a", workflow="reproduce").round("reproducer").step("reproducer")
    story.end("answered", "It was reproduced.", answer="It crashes.", test=test)
    assert "on aaaaaaa $ pytest new.py 1 failed +assert f()" in text_of(save(story))

    warning = PatchWarning(kind="untested", path="stats.py", line=3, text="No test runs this.")
    evidence = Story().locate().patch().prove(warnings=[warning]).run.entries[-1].evidence
    assert "stats.py:3 No test runs this." in text_of(
        save(Story(run="b").locate().patch().prove(warnings=[warning]))
    )
    story = Story(run="c", workflow="review", review=ReviewSubject(base="b", evidence=evidence, diff=""))
    concern = {"path": "f.py", "line": 2, "text": "It is off by one.", "test": test.model_dump()}
    shown = text_of(
        save(story.round("review").review(False, concerns=[concern]).end("answered", answer="One."))
    )
    assert "Bug, shown by a test. f.py:2 It is off by one. Failing test" in shown
    assert "stats.py:3 No test runs this." in shown


def test_code_in_prose_is_set_as_code():
    assert (
        prose("Use `a<b`:\n```py\nf(*x)\n```\n")
        == '<p class="prose">Use <code>a&lt;b</code>:</p><pre>f(*x)</pre>'
    )


def test_a_stream_resumes_after_the_last_event(save, monkeypatch):
    monkeypatch.setattr(run_stream, "STREAM_SECONDS", 0.1)
    story = Story().locate()
    url = save(story)
    (first,) = events(url, 0)
    assert events(url, first["id"]) == []
    save(story.step("patch").end("stopped"))
    update, end = events(url, first["id"])
    assert list(json.loads(update["data"])["timeline"]) == ["patch-1", f"entry-{int(update['id']) - 1}"]
    assert end == {"event": "end", "data": "stopped"}
    assert get(url.replace("?", "/events?after=-1&")).status_code == 400


def test_pages_that_are_open_do_not_read_a_journal_again(save, server, monkeypatch):
    url = save(story := verified())
    get(url)
    monkeypatch.setattr(server.store, "journal", None)
    assert events(url, len(story.run.entries)) == [{"event": "end", "data": "verified"}]


@pytest.mark.slow
def test_in_a_browser_it_follows_the_run_and_hostile_text_stays_text(save, server, nginx, page):
    nginx.start(server.url)
    story, github = Story(HOSTILE).locate(), {"branch": HOSTILE, "reason": HOSTILE, "notes": [HOSTILE]}
    page.goto(save(story).replace(server.url, f"{nginx.url}/remend"))
    page.locator("#context-1 summary").press("Enter")

    # Well before the stream ends, so nginx has held nothing back.
    save(story.patch(), **github)
    expect(page.locator(".outcome h2")).to_have_text("Reviewing the patch", timeout=15_000)
    story.step("patch")
    failed = ModelToolCall(id="1", name="read_file", arguments="{}", result="No such file.", failed=True)
    story.run.add(StepResults(step="patch-3", parent="patch-2", calls=[failed]))
    save(story.review().end(), fate="refused", **github)
    expect(page.locator(".outcome h2")).to_have_text("Verified")
    expect(page.locator("#patch-3 summary")).to_contain_text("1 call failed")
    assert page.locator(".step").evaluate_all("all => all.map(each => each.id)") == list(story.run.steps)
    assert page.evaluate("document.activeElement.closest('details[open]').id") == "context-1"

    save(story, fate="held", **github)  # with no new entry
    expect(page.locator("#fate")).to_contain_text("held back")

    withdrawal = Round(number=2, cause="rebase", agent="rebase", start="review-1", resumes=True)
    story.run.add(withdrawal)
    with server.store.hold(f"local:{story.run.id}") as lease:
        lease.commit(append={story.run.id: [withdrawal.model_dump_json()]})
    save(story, **github)
    expect(page.locator("main")).not_to_contain_text("verified", ignore_case=True)

    page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
    for part in ("#context-1", "#patch-1", "#links"):
        assert "<script>window.ran = 1</script>" in page.locator(part).text_content()
    assert page.locator("a:not([href^='#'], [href^='https://github.com/acme/stats'])").count() == 0
    assert_readable(page)


@pytest.mark.slow
def test_serve_prints_the_operators_link_and_stops_quietly_with_a_page_open(tmp_path):
    with closing(open_store(tmp_path)) as store:
        task = Story(at=time.time()).locate().save(store).run.task
    command, env = [sys.executable, "-m", "bot", "serve", "--port", "0"], {"REMEND_DATA_DIR": str(tmp_path)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | env, **pipes) as process:
        try:
            home = next(line.strip() for line in process.stdout if "http" in line)
            assert get(home).status_code == 200
            address, _, secret = home.partition("?token=")
            with httpx.stream(
                "GET", f"{address}/{task.run}/events?token={run_token(secret, task.run)}", trust_env=False
            ) as stream:
                next(lines := stream.iter_lines())
                process.send_signal(signal.SIGTERM)
                assert "event: end" not in list(lines)
            log = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert [word for word in ("Traceback", '"error"', secret) if word in log] == []
    assert process.returncode == 0
