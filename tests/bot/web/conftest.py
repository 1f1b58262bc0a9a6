import os
import shutil
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from bot.config.settings import Settings
from bot.server import Server
from bot.web import run_snapshots
from tests.support.browser import NARROW, SECRET
from tests.support.nginx import Nginx
from tests.support.serving import Notes

SHORT_PAUSES = """
const wait = setTimeout;
window.setTimeout = (action, milliseconds) => wait(action, milliseconds > 5000 ? milliseconds : 200);
"""


def program(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or pytest.skip(f"needs {name}")


@pytest.fixture(autouse=True)
def _quick_polls(monkeypatch):
    monkeypatch.setattr(run_snapshots, "POLL_SECONDS", 0.05)


@pytest.fixture
def page():
    """A phone's. It fails the test if a script does, or if the content security policy refuses anything."""
    expect.set_options(timeout=30_000)
    chromium, complaints = program("chromium"), []
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page(viewport={"width": NARROW, "height": 740})
        page.add_init_script(SHORT_PAUSES)
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("console", lambda message: "Policy" in message.text and complaints.append(message.text))
        yield page
    assert not complaints


@pytest.fixture
def nginx(tmp_path_factory):
    with closing(Nginx(program("nginx"), tmp_path_factory.mktemp("nginx"))) as nginx:
        yield nginx


@pytest.fixture
def settings(tmp_path):
    return Settings(data_dir=tmp_path / "data", model_api_key=SECRET)


@pytest.fixture
def server(settings):
    """One with no App."""
    with Server(settings, jobs=Notes) as server:
        yield server
