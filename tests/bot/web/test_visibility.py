"""Who can read a run's page and its stream, as its repository changes with no event to say so."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest
from playwright.sync_api import expect

from bot.demo import sample
from bot.demo.github import FakeRepo
from bot.demo.harness import settings_for
from bot.monitoring.run_summaries import run_row
from bot.server import Server
from bot.web import visibility
from bot.web.access import run_token
from tests.support.browser import get
from tests.support.runs import Story, verified
from tests.support.serving import Notes
from tests.support.world import QUICK

LATER = "Written after the change."


class Published:
    """A run in a public repository, stored as a worker stores it, with its links."""

    def __init__(self, server, repo, story):
        self.server, self.store, self.repo, self.story = server, server.store, repo, story
        self.state = json.dumps({"format": 2, "installation_id": 77, "repo": repo.json()})
        self.save()
        address, secret = server.home_url.split("?token=")
        self.link = f"{address}/{story.run.id}?token={story.run.task.token}"
        self.operators_link = f"{address}/{story.run.id}?token={run_token(secret, story.run.id)}"
        self.stream = self.link.replace("?", "/events?")

    def save(self):
        run = self.story.run
        new = [entry.model_dump_json() for entry in run.entries[len(self.store.journal(run.id)) :]]
        with self.store.hold(f"{self.repo.id}#1") as lease:
            lease.commit(append={run.id: new}, rows=[run_row(run)], state=self.state)

    def write(self, text=LATER):
        self.story.step("patch", text)
        self.save()

    def statuses(self):
        return {get(link).status_code for link in (self.link, self.stream, f"{self.stream}&shown=x")}


@pytest.fixture
def publish(github, tmp_path):
    """Starts a server that has an App and one run."""
    repo = github.create_repo("acme/shop", sample.FILES)
    github.webhooks.settle()
    github.webhooks.deliveries.clear()
    with ExitStack() as stack:

        def publish(story, **more):
            server = Server(settings_for(github, tmp_path, **more), jobs=Notes, retry_policy=QUICK)
            return Published(stack.enter_context(server), repo, story)

        yield publish


@pytest.fixture
def run(publish):
    return publish(verified())


@pytest.fixture
def working(publish):
    return publish(Story().locate())


def checks(github):
    return sum(call.line.startswith("GET /repos") for call in github.calls)


def make_private(repo):
    repo.private = True


def make_internal(repo):
    shown = repo.json() | {"visibility": "internal"}
    repo.json = lambda: shown


def delete_and_reuse_the_name(repo):
    repo.delete()
    repo.hub.create_repo("acme/other", sample.FILES).rename("acme/shop")


def transfer_in_private_and_reuse_the_name(repo):
    repo.rename("globex/shop")
    repo.private = True
    repo.hub.create_repo("acme/other", sample.FILES).rename("acme/shop")


def uninstall(repo):
    repo.hub.expire_tokens()
    repo.hub.faults.fail("/installation", 404, times=1000)


CHANGES = [
    make_private,
    make_internal,
    FakeRepo.delete,
    delete_and_reuse_the_name,
    transfer_in_private_and_reuse_the_name,
    uninstall,
]


@pytest.mark.parametrize("change", CHANGES)
def test_the_public_link_closes_at_once_and_the_operators_stays_open(run, change):
    assert get(run.link).status_code == 200
    change(run.repo)
    assert run.statuses() == {404}
    assert "REMEND_PRIVATE_RUN_PAGES" in get(run.link).text
    assert get(run.operators_link).status_code == 200


def test_an_answer_that_says_nothing_of_visibility_closes_the_link(run, github):
    assert get(run.link).status_code == 200
    shown = run.repo.json() | {"private": None}
    run.repo.json = lambda: shown
    assert run.statuses() == {404}
    assert get(run.operators_link).status_code == 200
    github.calls.clear()  # That answer breaks GitHub's API description on purpose.


def test_the_link_follows_a_public_repository_that_moves_or_is_public_again(run, github):
    github.installation_id += 1
    run.repo.rename("globex/store")
    github.create_repo("acme/other", sample.FILES, private=True).rename("acme/shop")
    assert get(run.link).status_code == 200
    run.repo.private = True
    assert get(run.link).status_code == 404
    run.repo.private = False
    assert run.statuses() == {200}


def test_an_earlier_answer_never_covers_later_text(working, monkeypatch):
    monkeypatch.setattr(visibility, "RELOAD_CHECKS", 0)
    assert get(working.link).status_code == 200
    working.repo.private = True
    assert get(working.link).status_code == 200
    working.write()
    assert working.statuses() == {404}


def test_an_answer_expires(run, monkeypatch):
    assert get(poll := f"{run.stream}&shown=x").status_code == 200
    run.repo.private = True
    monkeypatch.setattr(visibility, "MAX_AGE_SECONDS", 0)
    assert get(poll).status_code == 404


def test_an_open_stream_ends_before_any_private_text(working):
    with httpx.stream("GET", working.stream, trust_env=False, timeout=60) as stream:
        lines = stream.iter_lines()
        working.write("Written in public.")
        assert any("Written in public." in line for line in lines)
        working.repo.private = True
        working.write()
        assert LATER not in "".join(lines)


@pytest.mark.parametrize("outage", ["fail", "rate_limit"])
def test_while_github_cannot_be_asked_only_the_operator_reads(run, github, outage):
    assert get(run.link).status_code == 200
    options = {"seconds": 600} if outage == "rate_limit" else {}
    getattr(github.faults, outage)("GET /repos", times=1000, **options)
    assert run.statuses() == {503}
    assert get(run.operators_link).status_code == 200
    github.faults.clear()
    assert get(run.link).status_code == 200


@pytest.mark.parametrize("private", [False, True])
def test_many_visitors_cause_few_checks(run, github, private):
    run.repo.private = private
    for link in (run.link[:-1], run.operators_link):
        get(link)
    assert checks(github) == 0
    began = time.monotonic()
    with ThreadPoolExecutor(4) as pool:
        statuses = {page.status_code for page in pool.map(get, [run.link, run.stream] * 30)}
    assert statuses == {404 if private else 200}
    refilled = (time.monotonic() - began) * visibility.CHECKS_PER_HOUR / 3600
    assert checks(github) <= visibility.RELOAD_CHECKS + 1 + refilled


def test_past_the_budget_new_text_waits_and_github_is_not_asked(publish, github, monkeypatch):
    for name, value in {"BURST": 1, "CHECKS_PER_HOUR": 1, "RELOAD_CHECKS": 0}.items():
        monkeypatch.setattr(visibility, name, value)
    working = publish(Story().locate())
    assert get(working.link).status_code == 200
    monkeypatch.setattr(visibility, "WAIT_SECONDS", 0.05)
    working.write()
    assert (working.statuses(), checks(github)) == ({503}, 1)


def test_the_operator_can_open_all_pages_to_their_links(publish, github):
    run = publish(verified(private=True), private_run_pages=True)
    run.repo.private = True
    assert (run.statuses(), checks(github)) == ({200}, 0)


def test_a_terminals_run_and_a_server_with_no_app_have_no_public_link(run, settings):
    task = verified(run="local").save(run.store).run.task
    assert get(f"{run.server.url}/runs/local?token={task.token}").status_code == 404
    with Server(settings) as no_app:
        assert get(run.operators_link.replace(run.server.url, no_app.url)).status_code == 200
        assert get(run.link.replace(run.server.url, no_app.url)).status_code == 404


@pytest.mark.slow
def test_feedback_after_a_repository_became_private_stays_off_the_old_link(world, page):
    repo, issue, pull = world.repaired()
    run = world.run(issue)
    page.goto(link := f"{world.server.url}/runs/{run.id}?token={run.task.token}")
    expect(page.locator("main")).to_contain_text(sample.TITLE)
    repo.private = True
    world.say(pull, f"@remend patch: {sample.REMARK}")
    expect(page.locator("#offline")).to_contain_text("no longer authorised")
    assert sample.REMARK not in page.content()
    assert get(link).status_code == 404
