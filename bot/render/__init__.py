"""Runs become Markdown here, through pure functions and templates."""

from bot.render.comments import (
    answer,
    applied,
    as_sentence,
    findings_list,
    help_text,
    live_comment,
    message,
    notice,
)
from bot.render.console import step_line, terminal
from bot.render.markers import marker, step_of
from bot.render.publication import Publication, page_url
from bot.render.pulls import commit_message, pull_body, pull_title
from bot.render.reviews import Review, review, suggestions

__all__ = [
    "Publication",
    "Review",
    "answer",
    "applied",
    "as_sentence",
    "commit_message",
    "findings_list",
    "help_text",
    "live_comment",
    "marker",
    "message",
    "notice",
    "page_url",
    "pull_body",
    "pull_title",
    "review",
    "step_line",
    "step_of",
    "suggestions",
    "terminal",
]
