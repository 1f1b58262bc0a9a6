"""Pages that stay open in a browser while things change around them."""

import re

import pytest
from playwright.sync_api import expect

from bot.config.settings import Settings
from bot.server import Server
from bot.web.access import run_token
from tests.support.browser import port_of
from tests.support.runs import Story, verified


def test_back_shows_the_filter_of_the_list_that_it_shows(server, page):
    verified().save(server.store)
    Story(run="other").locate().end("failed").save(server.store)
    page.goto(server.home_url)
    for outcome in ("verified", "failed"):
        page.get_by_label("Outcome").select_option(outcome)
        page.get_by_role("button", name="Filter").click()
        expect(page).to_have_url(re.compile(f"outcome={outcome}"))
    for outcome in ("verified", ""):
        page.go_back()
        expect(page.get_by_label("Outcome")).to_have_value(outcome)
    page.go_forward()
    expect(page.get_by_label("Outcome")).to_have_value("verified")


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["list", "run"])
def test_a_changed_secret_is_told_apart_from_a_server_that_is_down(kind, page, tmp_path):
    def serve(secret, port=0):
        return Server(Settings(data_dir=tmp_path, operator_secret=secret), port=port)

    old, new = "the-operators-old-secret", "the-operators-new-secret"
    notice = page.locator("#offline")
    with serve(old) as server:
        run = verified().save(server.store).run.id
        page.goto(
            server.home_url if kind == "list" else f"{server.url}/runs/{run}?token={run_token(old, run)}"
        )
    expect(notice).to_be_visible()
    expect(notice).to_contain_text("No answer from the server")
    with serve(new, port_of(server)):
        expect(notice).to_contain_text("no longer authorised")
        expect(notice).to_be_visible()
    with serve(old, port_of(server)):
        expect(notice).to_be_hidden()
