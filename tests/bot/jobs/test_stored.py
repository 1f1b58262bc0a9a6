"""What any released version stored must still open and replay. See tests/support/stored.py."""

from contextlib import closing
from pathlib import Path

import pytest

from bot.demo import sample
from bot.demo.github import StandIn
from bot.demo.harness import settings_for
from bot.jobs.thread import load_state
from bot.store import open_store
from tests.support import stored
from tests.support.world import RATINGS, World, calls, live, shown

RELEASES = sorted((Path(__file__).parent / "fixtures/stored").iterdir())


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_stored_thread_opens_and_its_waiting_remark_is_replayed(release, model, tmp_path):
    model.script("patch", sample.REVISE)
    with StandIn(tmp_path / "github") as github:
        scripted = {"model": "openai/scripted", "model_base_url": model.url, "model_api_key": "unused"}
        settings = settings_for(github, tmp_path, **scripted)
        stored.restore_store(release, settings.data_dir)
        with closing(open_store(settings.data_dir)) as store:
            state = load_state(store, store.state("acme/shop#2"))
        issue, pull = stored.restore_repository(release, github, state)
        github.webhooks.settle()
        github.webhooks.deliveries.clear()
        head = pull.head
        with World(github, settings, model) as world:
            world.settle()

        assert calls(model) == {"patch": 1, "review": 1}
        assert pull.commits() == [head, pull.head]
        assert "for an empty list" in pull.read(RATINGS)
        assert "if not scores" in pull.read(RATINGS)
        assert "✅ Verified" in shown(pull.bot_comments[0])
        assert "why is this needed?" in live(issue)
