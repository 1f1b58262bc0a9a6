"""Webhook payloads become requests here. Nothing in this package does I/O."""

from bot.triggers.events import parse
from bot.triggers.markdown import visible_text
from bot.triggers.requests import REQUEST, Request

__all__ = ["REQUEST", "Request", "parse", "visible_text"]
