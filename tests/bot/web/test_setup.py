"""Registering the App: in a real browser, and then the wrong turns over plain HTTP."""

import html
import json
import re
import socket
from contextlib import suppress

import httpx
import pytest
from playwright.sync_api import expect

from agents.errors import InputError
from bot.config.credentials import APP_FILE, KEY_FILE, store_public_url, with_stored_app
from bot.config.settings import Settings
from bot.demo.github import StandIn
from bot.server import Server
from bot.web import setup
from bot.web.setup.address import api_url
from bot.web.setup.progress import PROGRESS_FILE
from tests.support.browser import HOSTILE, SECRET, assert_readable, get, port_of, post
from tests.support.serving import Notes, comment_payload
from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
def _no_other_hosts(monkeypatch):
    """Set-up looks up the address that it is given. Here intranet.example is private, and no other exists."""
    look_up = socket.getaddrinfo

    def getaddrinfo(host, port, *more, **options):
        if host == "127.0.0.1":
            return look_up(host, port, *more, **options)
        if (host, port) == ("intranet.example", None):
            return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", ("192.168.1.5", 0))]
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)


@pytest.fixture
def github(tmp_path):
    with StandIn(tmp_path / "github") as github:
        yield github


def choose(server, **choices):
    return get(httpx.URL(server.setup_url).copy_merge_params(choices))


def form_of(page):
    action, manifest = re.search(r'action="(.*?)".*name="manifest" value="(.*?)"', page.text, re.S).groups()
    return httpx.URL(html.unescape(action)), html.unescape(manifest)


def confirm_on_github(server, github, path=""):
    """The address that GitHub sends the browser back to."""
    action, manifest = form_of(choose(server, public_url=server.url + path, github=github.url))
    fields = {"manifest": manifest, "state": action.params["state"]}
    return httpx.URL(post(f"{github.url}/settings/apps", data=fields).headers["location"])


@pytest.mark.slow
def test_behind_nginx_it_forgives_mistakes_and_restarts(settings, github, nginx, page):
    def restart(old):
        old.stop()
        (new := Server(settings, port=port_of(old), jobs=Notes)).start()
        return new

    def submit(address):
        page.get_by_label("Public address").fill(address)
        page.get_by_label("Public address").press("Enter")

    (server := Server(settings, jobs=Notes)).start()
    try:
        nginx.start(server.url)
        link, hostile = (
            server.setup_url.replace(server.url, f"{nginx.url}/remend"),
            HOSTILE.split(SECRET)[0].strip(),
        )
        page.goto(link)
        page.get_by_label("GitHub Enterprise address").fill(github.url)
        page.get_by_label("Organisation").fill(hostile)
        submit(f"{nginx.url}/remnd")
        expect(page.get_by_role("alert")).to_contain_text("organisation")
        expect(page.get_by_label("Organisation")).to_have_value(hostile)
        assert_readable(page)
        page.get_by_label("Organisation").fill("acme")
        submit(f"{nginx.url}/remnd")
        expect(page.get_by_role("alert")).to_contain_text("something else answers there, with 404")
        assert_readable(page)

        server = restart(server)
        page.get_by_role("link", name="Correct the address").click()
        expect(page.get_by_label("Organisation")).to_have_value("acme")
        submit(f"{nginx.url}/remend")
        expect(page.get_by_role("status")).to_contain_text("reached this server")
        page.get_by_role("button", name="Register on GitHub").click()
        page.wait_for_url(f"{github.url}/organizations/acme/settings/apps/new?state=*")
        server = restart(server)
        page.get_by_role("button", name="Create GitHub App").click()
        page.wait_for_url(f"{nginx.url}/remend/setup/callback?*")
        expect(webhook := page.locator("#webhook")).to_contain_text("GitHub has sent nothing yet")

        server = restart(server)
        page.reload()
        github.webhooks.lost = True
        with page.expect_popup() as install:
            page.get_by_role("link", name="Install on repositories").click()
        install.value.get_by_role("button", name="Install").click()
        expect(webhook).to_contain_text("GitHub sent installation, and got no answer")
        github.webhooks.lost = False
        page.get_by_role("button", name="send it again").click()
        expect(webhook).to_contain_text("It has arrived.")
        assert f"@{github.slug} fix this" in page.inner_text("main")
        assert github.webhooks.secret not in page.content()
        assert_readable(page)
        page.get_by_role("link", name="the operator’s page").click()
        expect(page.locator("#webhook")).to_contain_text("installation: nothing to do")
        assert page.goto(link).status == 404
    finally:
        server.stop()


@pytest.mark.parametrize("path", ["", "/bots/remend", "/runs"])
def test_it_works_at_once_under_any_path_that_no_proxy_takes_off(server, github, settings, path):
    assert "reached this server" in choose(server, public_url=server.url + path, github=github.url).text
    assert get(confirm_on_github(server, github, path)).status_code == 200
    assert github.webhooks.url == f"{server.url}{path}/webhook"
    github.webhooks.send("issue_comment", comment_payload(f"@{github.slug} fix this"))
    assert eventually(lambda: server.store.journal("acme/app#1")) == ["fix this"]
    assert (
        get(server.home_url).status_code
        == get(server.home_url.replace("/runs", f"{path}/runs")).status_code
        == 200
    )
    modes = [
        (settings.data_dir / name).stat().st_mode & 0o777 for name in (APP_FILE, KEY_FILE, PROGRESS_FILE)
    ]
    assert modes == [0o600] * 3
    assert server.redactor(github.webhooks.secret) == "[redacted]"


def test_an_address_that_does_not_lead_here_gets_a_warning(server, github, nginx, tmp_path):
    def warning(address, site=github.url):
        page = choose(server, public_url=address, github=site)
        assert "Register on GitHub anyway" in page.text
        return page.text

    assert "remnd.example does not resolve" in warning("remnd.example")
    assert "is on a private network (192.168.1.5)" in warning("intranet.example", "github.com")
    assert "Nothing answers at" in warning(nginx.url)
    with Server(Settings(data_dir=tmp_path / "other")) as other:
        nginx.start(other.url)
        assert "does not lead to this server" in warning(f"{nginx.url}/remend")
        assert f"redirects to {nginx.url}/remend/" in warning(f"{nginx.url}/moved")


def test_the_last_page_names_a_refusal_and_closes_after_a_day(server, github, monkeypatch):
    get(last := confirm_on_github(server, github))
    github.webhooks.secret = "another"
    github.webhooks.send("ping", {})
    github.webhooks.settle()
    assert "It was refused:</b> X-Hub-Signature-256 does not match" in get(last).text
    monkeypatch.setattr(setup, "LAST_PAGE_SECONDS", 0)
    assert get(last).status_code == 404


def test_the_printed_link_goes_on_where_it_was_until_an_app_is_removed(settings, github):
    with Server(settings, jobs=Notes) as server:
        first = server.setup_url.partition("?")[2]
        choose(server, public_url="remend.example", organization="acme")
    with Server(settings, jobs=Notes) as server:
        assert server.setup_url.endswith(first)
        assert "/organizations/acme/" in str(form_of(get(server.setup_url))[0])
        get(confirm_on_github(server, github))
    for name in (APP_FILE, KEY_FILE):
        (settings.data_dir / name).unlink()
    with Server(settings, jobs=Notes) as server:
        assert not server.setup_url.endswith(first)
        assert "acme" not in get(server.setup_url).text


def test_the_next_start_finds_the_app_and_the_environment_still_wins(server, github, tmp_path):
    assert get(confirm_on_github(server, github)).status_code == 200
    with Server(Settings(data_dir=tmp_path / "data", public_url="https://new.example"), jobs=Notes) as again:
        assert again.setup_url is None
        assert get(f"{again.url}/setup").status_code == 404
        eventually(lambda: github.webhooks.url == "https://new.example/webhook")
    assert with_stored_app(Settings(data_dir=tmp_path / "data", app_id="1")).webhook_secret is None
    (tmp_path / "data" / APP_FILE).write_text("{")
    with pytest.raises(InputError, match="cannot read the App's credentials"):
        Server(Settings(data_dir=tmp_path / "data"))


def test_a_corrected_address_is_stored(server, github, settings):
    def start(**more):
        with Server(Settings(data_dir=settings.data_dir, **more), jobs=Notes) as again:
            eventually(lambda: github.webhooks.url == "https://new.example/webhook")
            return again.settings.public_url

    get(confirm_on_github(server, github))
    start(public_url="https://new.example/")
    github.webhooks.url = f"{server.url}/webhook"
    assert start() == "https://new.example"
    assert (settings.data_dir / APP_FILE).stat().st_mode & 0o777 == 0o600

    for other in ({"public_url": "https://a b"}, {"public_url": "https://other.example", "app_id": "1"}):
        with suppress(InputError):
            store_public_url(Settings(data_dir=settings.data_dir, **other))
        assert with_stored_app(settings).public_url == "https://new.example"


@pytest.mark.slow
def test_in_a_browser_each_wrong_turn_is_named(server, github, page):
    def submit(address, site):
        page.get_by_label("GitHub Enterprise address").fill(site)
        page.get_by_label("Public address").fill(address)
        page.get_by_role("button", name="Continue").click()

    page.goto(server.setup_url)
    submit("   ", github.url)
    expect(page.get_by_role("alert")).to_contain_text("The public address is empty")
    submit(server.url, server.url)
    expect(page.get_by_role("alert")).to_contain_text("/api/v3 is not GitHub's API")
    expect(page.get_by_role("button")).to_have_text("Register on GitHub anyway")
    assert_readable(page)
    page.get_by_role("link", name="Correct GitHub’s address").click()
    submit(server.url, github.url)
    page.get_by_role("button", name="Register on GitHub", exact=True).click()

    first_tab = confirm_on_github(server, github)
    assert get(first_tab).status_code == 200
    page.get_by_role("button", name="Create GitHub App").click()
    expect(page.get_by_role("heading")).to_have_text("You have made a spare App")
    expect(page.get_by_role("alert")).to_contain_text(github.slug)
    expect(page.get_by_role("link")).to_have_attribute("href", f"{github.url}/settings/apps")
    assert_readable(page)
    assert get(first_tab).status_code == 200


def test_an_enterprise_address_at_which_nothing_answers_gets_a_warning(server, nginx):
    page = choose(server, public_url=server.url, github=nginx.url)
    assert f"Nothing answers at {nginx.url}/api/v3" in page.text


def test_only_the_printed_link_and_githubs_way_back_open_it(server, github, tmp_path):
    for query in ("", "?token=", "?token=wrong", "?token=é"):
        assert get(f"{server.url}/setup{query}").status_code == 403
    assert post(f"{server.url}/webhook").status_code == 503
    back = confirm_on_github(server, github)
    assert get(back.copy_set_param("state", "forged")).status_code == 403
    assert get(back.copy_set_param("code", "expired")).status_code == 502
    assert not (tmp_path / "data" / APP_FILE).exists()
    assert [get(back).status_code, get(back).status_code] == [200, 200]
    assert get(back.copy_set_param("code", "guessed")).status_code == 403


def test_an_app_that_comes_without_a_secret_is_given_one(server, github):
    github.webhooks.secret = None
    get(confirm_on_github(server, github))
    assert github.webhooks.secret == server.settings.webhook_secret.get_secret_value() != ""


def test_the_manifest_points_at_the_public_address(server):
    action, manifest = form_of(choose(server, public_url=" remend.example/webhook/ "))
    assert str(action).startswith("https://github.com/settings/apps/new?state=")
    assert json.loads(manifest)["hook_attributes"]["url"] == "https://remend.example/webhook"
    assert json.loads(manifest)["redirect_url"] == f"{server.url}/setup/callback"


@pytest.mark.parametrize(
    "address",
    ["http://localhost:8000", "127.0.0.1", "javascript://x", "https://", "a:b", "", " \t", "a\xa0b"],
)
def test_an_address_that_github_cannot_use_is_refused(server, address):
    page = choose(server, public_url=address)
    assert (page.status_code, 'role="alert"' in page.text, "manifest" in page.text) == (400, True, False)


def test_each_kind_of_github_has_its_api():
    assert api_url("https://GitHub.com") == "https://api.github.com"
    assert api_url("https://acme.ghe.com") == "https://api.acme.ghe.com"
    assert api_url("https://git.example:8443/api/v3") == "https://git.example:8443/api/v3"
