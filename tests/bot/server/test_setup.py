"""Registering the App: in a real browser, and then the wrong turns over plain HTTP."""

import html
import json
import re
import shutil

import httpx
import pytest
from playwright.sync_api import sync_playwright

from agents.errors import InputError
from bot.credentials import APP_FILE, KEY_FILE, with_stored_app
from bot.demo.github import StandIn
from bot.server import Server
from bot.settings import Settings
from bot.web.setup import api_url
from tests.support.serving import Notes, comment_payload
from tests.support.waiting import eventually


@pytest.fixture
def github(tmp_path):
    with StandIn(tmp_path / "github") as github:
        yield github


@pytest.fixture
def server(tmp_path):
    with Server(Settings(data_dir=tmp_path / "data"), jobs=Notes) as server:
        yield server


@pytest.fixture(scope="module")
def http():
    with httpx.Client(timeout=60, trust_env=False) as client:
        yield client


def choose(http, server, **choices):
    return http.get(httpx.URL(server.setup_url).copy_merge_params(choices))


def form_of(page):
    action, manifest = re.search(r'action="(.*?)".*name="manifest" value="(.*?)"', page.text, re.S).groups()
    return httpx.URL(html.unescape(action)), html.unescape(manifest)


def confirm_on_github(http, server, github):
    """The address that GitHub sends the browser back to."""
    action, manifest = form_of(choose(http, server, public_url=server.url, github=github.url))
    fields = {"manifest": manifest, "state": action.params["state"]}
    return httpx.URL(http.post(f"{github.url}/settings/apps", data=fields).headers["location"])


def test_from_the_printed_link_to_a_working_app_with_no_restart(server, github, tmp_path):
    link, hostile = server.setup_url, '"><img src=x><script>document.title="run"</script>'
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 360, "height": 700})
        page.goto(link)
        page.get_by_label("Public address").fill(server.url)
        page.get_by_label("GitHub Enterprise address").fill(github.url)
        page.get_by_label("Organisation").fill(hostile)
        page.get_by_role("button", name="Continue").click()
        assert "organisation" in page.get_by_role("alert").inner_text()
        assert page.get_by_label("Organisation").input_value() == hostile
        assert page.locator("img, script").count() == 0
        page.get_by_label("Organisation").fill("acme")
        page.get_by_role("button", name="Continue").click()
        page.get_by_role("button", name="Register on GitHub").wait_for()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.get_by_role("button", name="Register on GitHub").click()
        page.wait_for_url(f"{github.url}/organizations/acme/settings/apps/new?state=*")
        page.get_by_role("button", name="Create GitHub App").click()
        with page.expect_popup() as install:
            page.get_by_role("link", name="Install on repositories").click()
        install.value.wait_for_url(f"{github.url}/apps/{github.slug}/installations/new")
        assert f"@{github.slug} fix this" in page.inner_text("main")
        assert github.webhooks.secret not in page.content()
        assert page.goto(link).status == 404
        browser.close()

    github.webhooks.send("issue_comment", comment_payload(f"@{github.slug} fix this"))
    assert eventually(lambda: server.store.journal("acme/app#1")) == ["fix this"]
    assert [(tmp_path / "data" / name).stat().st_mode & 0o777 for name in (APP_FILE, KEY_FILE)] == [0o600] * 2
    assert server.redactor(github.webhooks.secret) == "[redacted]"


def test_the_next_start_finds_the_app_and_the_environment_still_wins(server, github, http, tmp_path):
    assert http.get(confirm_on_github(http, server, github)).status_code == 200
    with Server(Settings(data_dir=tmp_path / "data", public_url="https://new.example"), jobs=Notes) as again:
        assert again.setup_url is None
        assert http.get(f"{again.url}/setup").status_code == 404
        eventually(lambda: github.webhooks.url == "https://new.example/webhook")
    assert with_stored_app(Settings(data_dir=tmp_path / "data", app_id="1")).webhook_secret is None
    (tmp_path / "data" / APP_FILE).write_text("{")
    with pytest.raises(InputError, match="cannot read the App's credentials"):
        Server(Settings(data_dir=tmp_path / "data"))


def test_only_the_printed_link_and_githubs_way_back_open_it(server, github, http, tmp_path):
    for query in ("", "?token=", "?token=wrong", "?token=é"):
        assert http.get(f"{server.url}/setup{query}").status_code == 403
    assert http.post(f"{server.url}/webhook").status_code == 503
    back = confirm_on_github(http, server, github)
    assert http.get(back.copy_set_param("state", "forged")).status_code == 403
    assert http.get(back.copy_set_param("code", "expired")).status_code == 502
    assert not (tmp_path / "data" / APP_FILE).exists()
    assert [http.get(back).status_code, http.get(back).status_code] == [200, 404]


def test_an_app_that_comes_without_a_secret_is_given_one(server, github, http):
    github.webhooks.secret = None
    http.get(confirm_on_github(http, server, github))
    assert github.webhooks.secret == server.settings.webhook_secret.get_secret_value() != ""


def test_the_manifest_points_at_the_public_address(server, http):
    action, manifest = form_of(choose(http, server, public_url=" remend.example/webhook/ "))
    assert str(action).startswith("https://github.com/settings/apps/new?state=")
    assert json.loads(manifest)["hook_attributes"]["url"] == "https://remend.example/webhook"
    assert json.loads(manifest)["redirect_url"] == f"{server.url}/setup/callback"


@pytest.mark.parametrize(
    "address", ["http://localhost:8000", "127.0.0.1", "javascript://x", "https://", "a:b"]
)
def test_an_address_that_github_cannot_use_is_refused(server, http, address):
    page = choose(http, server, public_url=address)
    assert (page.status_code, 'role="alert"' in page.text, "manifest" in page.text) == (400, True, False)


def test_each_kind_of_github_has_its_api():
    assert api_url("https://GitHub.com") == "https://api.github.com"
    assert api_url("https://acme.ghe.com") == "https://api.acme.ghe.com"
    assert api_url("https://git.example:8443/api/v3") == "https://git.example:8443/api/v3"
