"""Who the App is on GitHub, and how it knows its own posts."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from bot.github.api import Api, M
from bot.github.models import Post, User

P = TypeVar("P", bound=Post)


@dataclass(frozen=True)
class Identity:
    """The App's id, slug and commit email address."""

    app_id: int
    slug: str
    email: str

    @property
    def login(self) -> str:
        """The login of the App's bot user: `<slug>[bot]`."""
        return f"{self.slug}[bot]"

    def owns(self, user: User) -> bool:
        """Whether `user` is the App's own bot user."""
        return user.login.lower() == self.login.lower()

    def find(self, posts: Iterable[P], marker: str) -> P | None:
        """Return the first post that the App wrote and that contains `marker`, or None.

        Anyone can copy a marker, so the author counts too.
        """
        return next((post for post in posts if marker in post.body and self.owns(post.user)), None)


class Resource:
    """The base class of a client for one part of a repository's API, such as its issues."""

    def __init__(self, api: Api, full_name: str, bot: Identity) -> None:
        self.bot, self.full_name, self._api, self._rest = bot, full_name, api, api.rest
        self._at = full_name.split("/")  # The owner and the name, with which each call begins.

    def _rows(self, model: type[M], call: Callable[..., Any], *args: Any, **params: Any) -> Iterator[M]:
        """Iterate lazily over a paginated endpoint of this repository, parsing each row as `model`."""
        return self._api.rows(model, call, *self._at, *args, **params)


def marked(body: str, marker: str) -> str:
    """Append `marker` to a post's body, unless the body contains it already.

    A marker is a whole HTML comment, such as `<!-- remend:run:4f2a -->`, so none is part of another.
    """
    return body if marker in body else f"{body}\n\n{marker}"
