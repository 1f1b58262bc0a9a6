import pytest

from bot.workers import pool
from tests.support.crashes import Reaper
from tests.support.redis import RedisServer


@pytest.fixture
def redis_server():
    with RedisServer() as server:
        yield server


@pytest.fixture(params=["sqlite", "redis"])
def store_settings(request):
    """The settings for each store in turn. Name it before `make_world`, so that Redis outlives the server."""
    return {"redis_url": request.getfixturevalue("redis_server").url} if request.param == "redis" else {}


@pytest.fixture
def crashing(make_world, monkeypatch):
    """A world whose worker is killed once after each write, to GitHub or to the store."""
    monkeypatch.setattr(pool, "back_off", lambda failures: 0)
    reaper, world = Reaper(monkeypatch, "after"), make_world()
    world.github.faults.after_write = reaper.strike
    yield world
    assert sum(isinstance(point, str) for _, point in reaper.points) > 2, "too few writes were fatal"
