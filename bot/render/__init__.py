"""Renders runs and verdicts as Markdown and terminal text, through pure functions and templates."""

from bot.render.bisections import bisection_json
from bot.render.comments import (
    answer,
    applied,
    as_sentence,
    findings_list,
    help_text,
    live_comment,
    message,
    notice,
    thread_reply,
)
from bot.render.console import bisection_text, progress_line, step_line, terminal, verdict_text
from bot.render.markers import concern_of, is_memory, marker, step_of
from bot.render.next_steps import verify_next_step
from bot.render.publication import Publication, page_url
from bot.render.pull_reviews import pull_review
from bot.render.pulls import commit_message, done_for_template, pull_body, pull_title
from bot.render.remember_pull import memory_body, memory_title, remembered
from bot.render.reviews import RenderedReview, review, suggestions
from bot.render.run_kinds import view_of
from bot.render.verdicts import job_summary, verdict_comment

__all__ = [
    "Publication",
    "RenderedReview",
    "answer",
    "applied",
    "as_sentence",
    "bisection_json",
    "bisection_text",
    "commit_message",
    "concern_of",
    "done_for_template",
    "findings_list",
    "help_text",
    "is_memory",
    "job_summary",
    "live_comment",
    "marker",
    "memory_body",
    "memory_title",
    "message",
    "notice",
    "page_url",
    "progress_line",
    "pull_body",
    "pull_review",
    "pull_title",
    "remembered",
    "review",
    "step_line",
    "step_of",
    "suggestions",
    "terminal",
    "thread_reply",
    "verdict_comment",
    "verdict_text",
    "verify_next_step",
    "view_of",
]
