from contextlib import ExitStack, closing

import pytest

from tests.support.environments import SANDBOX, make_environment
from tests.support.indexes import PackageIndex


@pytest.fixture
def environment_of(request, tmp_path_factory, shared_cache):
    """Makes environments, and closes them after the test. They share the installs that need no manifest."""
    with ExitStack() as stack:

        def make(files, cache=shared_cache, **options):
            if request.node.get_closest_marker("downloads"):
                options.setdefault("sandbox", SANDBOX)
            return stack.enter_context(
                make_environment(tmp_path_factory.mktemp("repo"), files, cache, **options)
            )

        yield make


@pytest.fixture
def index_of():
    """Starts package indexes, and stops them after the test."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(closing(PackageIndex(**options)))
