from contextlib import closing

import pytest

from bot.github import GitHubApp, RetryPolicy


@pytest.fixture
def shop(github):
    """The repository as people see it."""
    cart = "".join(f"line {number}\n" for number in range(1, 41))
    return github.create_repo("acme/shop", {"cart.py": cart, "README.md": "# Shop\n"})


@pytest.fixture
def app(github):
    retry_policy = RetryPolicy(backoff=0)
    with closing(
        GitHubApp(github.app_id, github.private_key, github.api_url, retry_policy=retry_policy)
    ) as app:
        yield app


@pytest.fixture
def repo(app, github, shop):
    """The same repository as the App sees it."""
    return app.repo(github.installation_id, shop.full_name)


@pytest.fixture
def clone(repo, tmp_path):
    return repo.clone(tmp_path / "clones")


@pytest.fixture
def pull(shop):
    """A person's pull request, whose two hunks cover lines 2-8 and 27-33 of cart.py."""
    cart = shop.read("cart.py").replace("line 5\n", "five\n").replace("line 30\n", "thirty\n")
    shop.push("feature", {"cart.py": cart}, "Spell out numbers")
    return shop.open_pull("feature")
