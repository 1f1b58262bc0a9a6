import pytest

from tests.support.redis import RedisServer


@pytest.fixture
def redis_server():
    with RedisServer() as server:
        yield server


@pytest.fixture(params=["sqlite", "redis"])
def store_settings(request):
    """The settings for each store in turn. Name it before `make_world`, so that Redis outlives the server."""
    return {"redis_url": request.getfixturevalue("redis_server").url} if request.param == "redis" else {}
