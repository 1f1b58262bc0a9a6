"""Webhook payloads become requests here. Nothing in this package does I/O."""

from bot.triggers.commands import Command
from bot.triggers.events import parse
from bot.triggers.markdown import image_urls, visible_text
from bot.triggers.requests import (
    REQUEST,
    Button,
    CheckEvent,
    Message,
    PullChange,
    Push,
    Repo,
    Request,
    Sender,
)

__all__ = [
    "REQUEST",
    "Button",
    "CheckEvent",
    "Command",
    "Message",
    "PullChange",
    "Push",
    "Repo",
    "Request",
    "Sender",
    "image_urls",
    "parse",
    "visible_text",
]
