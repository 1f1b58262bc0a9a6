import os
import sys

import pytest

from bot.demo import sample
from tests.support.working_copies import UserFolder


@pytest.fixture
def user(tmp_path):
    return UserFolder(tmp_path / "shop", sample.FILES)


@pytest.fixture
def env(tmp_path, shared_cache):
    """The variables of a server with no model."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GITHUB_")}
    return inherited | {"REMEND_DATA_DIR": str(tmp_path / "data"), "REMEND_CACHE_DIR": str(shared_cache)}


@pytest.fixture
def remend():
    return [sys.executable, "-m", "bot"]
