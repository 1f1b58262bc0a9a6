"""A run that an earlier release stored still opens and replays, on either store.

Each folder of fixtures holds one proposed patch for the sample bug, in both stores, and its repository.
Never edit or remake a released one: a new format gets a new folder.
"""

import json
import sqlite3
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from bot.demo import sample
from bot.store import SQLITE_FILE
from tests.support.redis import RedisServer
from tests.support.waiting import eventually
from tests.support.world import calls

FIXTURES = sorted((Path(__file__).parent / "fixtures").iterdir())


@pytest.fixture(params=FIXTURES, ids=lambda path: path.name)
def stored(request):
    return request.param


@pytest.fixture(params=["sqlite", "redis"])
def redis_url(request, stored, tmp_path):
    """Fills the store."""
    with ExitStack() as stack:
        if request.param == "redis":
            redis = stack.enter_context(RedisServer())
            for line in (stored / "redis.jsonl").read_text().splitlines():
                redis.client.execute_command(*json.loads(line))
            yield redis.url
        else:
            (tmp_path / "data").mkdir()
            with closing(sqlite3.connect(tmp_path / "data" / SQLITE_FILE)) as database:
                database.executescript((stored / "sqlite.sql").read_text())
            yield None


@pytest.mark.slow
def test_a_stored_run_is_replayed_and_published(stored, redis_url, make_world, model, tmp_path):
    subprocess.run(["git", "init", "--quiet", "--bare", tmp_path / "shop"], check=True)
    export = (stored / "shop.git-export").read_bytes()
    subprocess.run(["git", "-C", tmp_path / "shop", "fast-import", "--quiet"], input=export, check=True)
    world = make_world(redis_url=redis_url, keep_days=36500)
    while world.github.new_id() < 2000:  # past the ids of the comments that the run has already answered
        pass
    repo = world.github.import_repo("acme/shop", tmp_path / "shop", "refs/heads/main")
    issue = repo.open_issue(sample.TITLE, sample.BODY)
    world.restart()  # It asks for the repository's id on starting.
    assert eventually(lambda: world.state(issue))
    assert world.run(issue).outcome == "verified"

    model.script("patch", sample.revise)
    issue.comment(f"@remend patch: {sample.REMARK}")
    world.settle()
    issue.comment("@remend apply")
    world.settle()

    assert calls(model) == {"patch": 1, "review": 1}
    assert world.run(issue).outcome == "verified"
    (pull,) = repo.pulls
    assert "for an empty list" in pull.read("shop/ratings.py")
    assert "if not values" in pull.read("shop/ratings.py")
