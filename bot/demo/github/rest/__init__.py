"""The part of GitHub's API that Remend calls. Replies hold a subset of GitHub's fields."""

from bot.demo.github.rest import app, ci, conversation, git  # noqa: F401 (importing them adds their routes)
from bot.demo.github.rest.routes import serve_api

__all__ = ["serve_api"]
