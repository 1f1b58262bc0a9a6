import pytest

from tests.support.rig import Rig


@pytest.fixture
def make_rig(tmp_path, model, shared_cache):
    return lambda **options: Rig(tmp_path, model, cache_dir=shared_cache, **options)


@pytest.fixture
def rig(make_rig):
    return make_rig()
