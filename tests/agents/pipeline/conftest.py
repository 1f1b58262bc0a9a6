import pytest

from tests.support.rig import Rig


@pytest.fixture
def make_rig(tmp_path, model):
    return lambda **options: Rig(tmp_path, model, **options)


@pytest.fixture
def rig(make_rig):
    return make_rig()
