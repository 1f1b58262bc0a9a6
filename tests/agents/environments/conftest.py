from contextlib import ExitStack

import pytest

from tests.support.environments import make_environment


@pytest.fixture
def environment_of(tmp_path_factory, shared_cache):
    """Makes environments, and closes them after the test. They share the installs that need no manifest."""
    with ExitStack() as stack:

        def make(files, cache=shared_cache, **options):
            return stack.enter_context(
                make_environment(tmp_path_factory.mktemp("repo"), files, cache, **options)
            )

        yield make
