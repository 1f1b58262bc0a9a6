import hmac
import json
import threading
from contextlib import closing

import httpx
import pytest

from bot.demo.loopback_http import HttpReply, LoopbackServer
from bot.github import GitHubApp, load_manifest
from bot.github.errors import NotFound
from bot.github.manifest import convert_manifest, missing_permissions, registration_url


@pytest.fixture
def received(github):
    """The webhooks that reach a listener."""
    requests = []
    with LoopbackServer(lambda request: requests.append(request) or HttpReply(202)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        github.webhooks.url = f"{server.url}/webhook"
        yield requests
        github.webhooks.settle()
        server.shutdown()


def test_the_bot_commits_under_its_user_id(github, repo):
    assert repo.bot.login == "remend[bot]"
    assert repo.bot.email == f"{github.user('remend[bot]')['id']}+remend[bot]@users.noreply.127.0.0.1"


def test_the_bot_does_without_its_user_id(github, app):
    github.faults.fail("GET /users/", 404)
    assert app.repo(github.installation_id, "acme/shop").bot.email.startswith("remend[bot]@")


def test_installations_show_what_they_lack(github, shop, app):
    assert missing_permissions(app.info().permissions) == []
    github.permissions |= {"checks": "read", "statuses": "write"}
    del github.permissions["security_events"]
    [installation] = app.installations()
    assert missing_permissions(installation.permissions) == ["checks: write", "security_events: read"]


def test_the_webhook_address_can_follow_the_server(github, app):
    secret = github.webhooks.secret
    app.update_hook(f"{github.url}/new")
    assert (app.hook().url, github.webhooks.secret) == (f"{github.url}/new", secret)


def test_webhooks_are_signed_and_echo_the_app(github, shop, repo, received):
    issue = shop.open_issue("Totals are wrong")
    repo.issues.comment(issue.number, "On it.", "<!-- 1 -->")
    github.webhooks.settle()
    echo = received[-1]
    signature = hmac.new(github.webhooks.secret.encode(), echo.body, "sha256").hexdigest()
    assert echo.headers["X-Hub-Signature-256"] == f"sha256={signature}"
    assert (echo.headers["X-GitHub-Event"], echo.json["sender"]["type"]) == ("issue_comment", "Bot")


def test_missed_deliveries_come_again_in_order_with_their_ids(github, received, shop, app):
    github.webhooks.lost = True
    issue = shop.open_issue("Totals are wrong")
    issue.comment("@remend fix")
    github.webhooks.lost = False
    for number in range(110):
        issue.comment(f"Me too, {number}")
    github.webhooks.settle()

    missed = app.missed_deliveries()
    assert [delivery.event for delivery in missed] == ["issues", "issue_comment"]
    for delivery in missed:
        app.redeliver(delivery.id)
    github.webhooks.settle()
    assert [request.headers["X-GitHub-Delivery"] for request in received[-2:]] == [d.guid for d in missed]
    assert app.missed_deliveries() == []


def test_a_delivery_is_given_up_when_it_keeps_failing_or_is_old(github, shop, app):
    for _ in range(5):
        github.webhooks.settle()
        [delivery] = app.missed_deliveries()
        app.redeliver(delivery.id)
    shop.open_issue("Totals are wrong")
    github.webhooks.settle()
    assert [delivery.event for delivery in app.missed_deliveries()] == ["issues"]
    github.webhooks.deliveries[-1].delivered_at = "2020-01-01T00:00:00Z"
    assert app.missed_deliveries() == []


@pytest.mark.parametrize("organization", ["", "acme"])
def test_the_manifest_registers_an_app_once(github, organization):
    here = github.url
    addresses = {"url": here, "redirect_url": f"{here}/done", "hook_attributes": {"url": f"{here}/webhook"}}
    form = {"manifest": json.dumps(load_manifest() | addresses | {"name": "Acme Mender"})}
    page = httpx.post(registration_url(github.api_url, "s1", organization), data=form)
    assert "Create GitHub App" in page.text
    back = httpx.URL(httpx.post(f"{here}/settings/apps", data=form | {"state": "s1"}).headers["Location"])

    made = convert_manifest(back.params["code"], github.api_url)
    with closing(GitHubApp(made.id, made.pem, github.api_url)) as app:
        assert (app.slug(), app.hook().url) == ("acme-mender", f"{here}/webhook")
    assert (back.params["state"], made.webhook_secret) == ("s1", github.webhooks.secret)
    assert "PRIVATE KEY" not in repr(made)
    with pytest.raises(NotFound):
        convert_manifest(back.params["code"], github.api_url)
