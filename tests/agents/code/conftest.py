import pytest

from agents.code.search.code_view import Index
from tests.support.repos import make_repository


@pytest.fixture
def view_of(tmp_path):
    """A view of a new repository that holds the given files."""

    def view(files):
        repository, commit = make_repository(tmp_path / "git", files)
        return Index(repository, tmp_path / "cache").at(commit)

    return view
