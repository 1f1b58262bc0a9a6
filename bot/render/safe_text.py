"""Makes text from people, models and programs safe to show as code, as a label or in a commit message.

For text that is Markdown, see `bot.render.markdown`.
"""

import html
import re

from agents.text import clip


class Safe(str):
    """Markdown that is already safe, which templates insert without escaping."""

    __slots__ = ()


# GitHub closes an issue when one of these keywords is followed by a reference to it.
CLOSING_KEYWORD = r"(?<![a-z0-9])(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)"
ISSUE_REFERENCE = (
    r"(?:[\w.-]{1,100}/[\w.-]{1,100}#|#|gh-|(?:https?://)?[\w.:/-]{0,300}/(?:issues|pull|discussions)/)\d+"
)

_ANSI = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]{0,2000}(?:\x07|\x1b\\))")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MENTION_OR_REFERENCE = re.compile(r"([\w./-]*(?:@|#(?=\d)|gh-(?=\d)|://|www\.)[\w@#./:-]*)", re.I)
_MARKER = re.compile(r"<!--(?=\s*/?remend)", re.I)
_SKIP_CI = re.compile(r"\[((?:skip|no)[\s_-]+(?:ci|actions)|(?:ci|actions)[\s_-]+skip)\]", re.I)
_SKIP_TRAILER = re.compile(r"(skip-checks|\*\*\*NO)(?=\s*:|_CI\*\*\*)", re.I)
_CLOSING = re.compile(rf"{CLOSING_KEYWORD}(?=[\s:*_~`\[<\\]*{ISSUE_REFERENCE})", re.I)


def clean(text: str) -> str:
    """Remove colour codes, control characters and text-direction marks, and make every line ending LF."""
    return _CONTROL.sub("", _ANSI.sub("", text.replace("\r\n", "\n").replace("\r", "\n")))


def cut(text: str, limit: int) -> str:
    """Truncate text to `limit` characters, and add a note of how many were cut."""
    if len(text) <= limit:
        return text
    return f"{text[:limit].rstrip()}… ({len(text) - limit:,} characters cut)"


def shorten(text: str, limit: int) -> str:
    """Clean text and fit it on one line of at most `limit` characters, with an ellipsis if it is cut."""
    text = " ".join(clean(text[: limit * 20]).split())
    if len(text) <= limit:
        return text
    start = text[: limit - 1]
    return f"{start.rpartition(' ')[0] if ' ' in start[limit // 2 :] else start}…"


def code(text: object, limit: int = 200) -> Safe:
    """Put untrusted text in a one-line Markdown code span, shortened to `limit`. "" stays ""."""
    content = literal(shorten(str(text), limit))
    if not content:
        return Safe("")
    ticks = "`" * (_longest_ticks(content) + 1)
    pad = " " if "`" in content else ""
    return Safe(f"{ticks}{pad}{content}{pad}{ticks}")


def block(text: str, limit: int = 4000, language: str = "text") -> Safe:
    """Put untrusted text in a fenced code block, cleaned and clipped. The result must begin a line."""
    return fence(literal(clip(clean(text).strip("\n"), limit)), language)


def fence(content: str, language: str) -> Safe:
    """Wrap content, unchanged, in a code fence that is longer than any run of backticks in it."""
    ticks = "`" * max(3, _longest_ticks(content) + 1)
    return Safe(f"{ticks}{language}\n{content}\n{ticks}")


def label(text: object, limit: int = 100) -> Safe:
    """Escape untrusted text as one line of HTML for a `<summary>`, with mentions and links as code."""
    escaped = html.escape(shorten(str(text), limit).replace("`", ""), quote=False)
    return Safe(_MENTION_OR_REFERENCE.sub(r"<code>\1</code>", escaped))


def disarm(text: str) -> str:
    """Rewrite `[skip ci]` and the like, and turn "fixes #1" into "fixes issue #1", so GitHub ignores them.

    This is for commit messages, where code spans protect nothing.
    """
    text = _SKIP_TRAILER.sub(r"\1 (not set)", _SKIP_CI.sub(r"(\1)", text))
    return _CLOSING.sub(r"\g<0> issue", text)


def plain(text: str) -> str:
    """Rewrite text for a commit message or title, so that it pings nobody, closes nothing and skips no CI."""
    text = re.sub(r"(?<![A-Za-z0-9])@+(?=[A-Za-z0-9])", "(at)", disarm(clean(text)))
    return _MARKER.sub("<!- -", text)


def literal(text: str) -> str:
    """Prepare text for a code span or block: break Remend's markers, and cut runs of over 30 backticks."""
    # GitHub's parser counts only so many backticks in a delimiter, so a longer run would end the code.
    return _MARKER.sub("<!- -", re.sub(r"(`{30})`+", r"\1…", text))


def _longest_ticks(text: str) -> int:
    """The length of the longest run of backticks in the text, or 0."""
    return max(map(len, re.findall("`+", text)), default=0)
