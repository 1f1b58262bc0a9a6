import pytest

from bot.demo import sample
from tests.support.actions import Job


@pytest.fixture
def repo(github):
    return github.create_repo("acme/shop", sample.FILES, private=True)


@pytest.fixture
def job(tmp_path, repo, shared_cache, monkeypatch):
    monkeypatch.setenv("REMEND_CACHE_DIR", str(shared_cache))
    return Job(tmp_path / "job", repo)
