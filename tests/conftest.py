import os
from contextlib import ExitStack

import pytest

from bot.cli import collect_garbage_rarely
from bot.demo import sample
from bot.demo.model import ScriptedModel

collect_garbage_rarely()


@pytest.fixture(autouse=True, scope="session")
def _no_operator_settings():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("REMEND_")]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory, worker_id):
    """Tests share a cache, as the runs of one server do, so that each environment is built once."""
    own = tmp_path_factory.getbasetemp()
    cache = (own if worker_id == "master" else own.parent) / "cache"
    cache.mkdir(exist_ok=True)
    return cache


@pytest.fixture
def model():
    """A scripted model that mends the sample bug, unless a test gives an agent other lines."""
    with ScriptedModel() as scripted:
        sample.script(scripted)
        yield scripted
    assert not scripted.refusals


@pytest.fixture(scope="session")
def api_description(pytestconfig):
    """None, unless the tests marked `downloads` are asked for."""
    if "not downloads" in pytestconfig.option.markexpr:
        return None
    from tests.support import openapi

    return openapi.Description(openapi.download(pytestconfig.cache.mkdir("openapi")))


@pytest.fixture
def github(tmp_path, api_description):
    """The stand-in. All that it is asked and all that it answers must fit GitHub's description of its API."""
    from bot.demo.github import StandIn

    with StandIn(tmp_path / "github") as stand_in:
        yield stand_in
    if api_description:
        assert api_description.faults(stand_in.calls) == []


@pytest.fixture
def make_world(tmp_path, github, model, shared_cache):
    """Starts a World with these settings."""
    from bot.demo.harness import settings_for
    from tests.support.world import World

    with ExitStack() as stack:

        def make(**settings):
            scripted = {
                "cache_dir": shared_cache,
                "model": "openai/scripted",
                "model_base_url": model.url,
                "model_api_key": "sk-the-model-key",
            }
            return stack.enter_context(
                World(github, settings_for(github, tmp_path, **scripted | settings), model)
            )

        yield make


@pytest.fixture
def world(make_world):
    return make_world()
