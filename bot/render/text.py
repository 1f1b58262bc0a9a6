"""Text from people, models and programs stays text.

Markdown is parsed and written out again, keeping paragraphs, lists, emphasis and code and nothing
else. What GitHub would act on (a mention, a reference, an address) goes in a code span.
"""

import html
import re
from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from agents.text import clip


class Safe(str):
    """Markdown that was made here, which a template takes as it is."""

    __slots__ = ()


_PARSER = MarkdownIt("commonmark", {"html": False}).disable("reference")
_PARSER.parse("ready")  # builds the rule tables, which two threads must not do at once

_ANSI = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]{0,2000}(?:\x07|\x1b\\))")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_WORD = re.compile(r"[A-Za-z0-9@#_./:?=&%+~-]+")
_ACTIVE = re.compile(r"@[\w.-]|#\d|gh-\d|://|www\.|/(?:issues|pull|discussions)/\d|^/remend", re.I)
_SPECIAL = re.compile(r"[\\`*\[\]~|]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)")
_BLOCK_START = re.compile(r"^(?=[#>+=-]|:-)|^\d+(?=[.)](?:\s|$))")
_DRAWN_FENCES = {"suggestion", "mermaid", "math", "geojson", "topojson", "stl"}
_MARKER = re.compile(r"<!--(?=\s*/?remend)", re.I)
_SKIP_CI = re.compile(r"\[((?:skip|no)[\s_-]+(?:ci|actions)|(?:ci|actions)[\s_-]+skip)\]", re.I)
_SKIP_TRAILER = re.compile(r"(skip-checks|\*\*\*NO)(?=\s*:|_CI\*\*\*)", re.I)
_CLOSING = re.compile(
    r"(?<![a-z0-9])((?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+)"
    r"(?=[` ]*(?:(?:[\w.-]+/[\w.-]+)?#\d|gh-\d|https?://\S+/(?:issues|pull)/\d))",
    re.I,
)


def clean(text: str) -> str:
    """Without colour codes, control characters, or anything that reorders what is shown."""
    return _CONTROL.sub("", _ANSI.sub("", text.replace("\r\n", "\n").replace("\r", "\n")))


def cut(text: str, limit: int) -> str:
    """The start of a text, saying how much is missing."""
    if len(text) <= limit:
        return text
    return f"{text[:limit].rstrip()}… ({len(text) - limit:,} characters cut)"


def shorten(text: str, limit: int) -> str:
    """One line of at most `limit` characters, for a title."""
    text = " ".join(clean(text[: limit * 20]).split())
    if len(text) <= limit:
        return text
    start = text[: limit - 1]
    return f"{start.rpartition(' ')[0] if ' ' in start[limit // 2 :] else start}…"


def code(text: object, limit: int = 200) -> Safe:
    """A code span."""
    content = literal(shorten(str(text), limit))
    if not content:
        return Safe("")
    ticks = "`" * (_longest_ticks(content) + 1)
    pad = " " if "`" in content else ""
    return Safe(f"{ticks}{pad}{content}{pad}{ticks}")


def block(text: str, limit: int = 4000, language: str = "text") -> Safe:
    """A code block. It must start at the start of a line."""
    return fence(literal(clip(clean(text).strip("\n"), limit)), language)


def fence(content: str, language: str) -> Safe:
    ticks = "`" * max(3, _longest_ticks(content) + 1)
    return Safe(f"{ticks}{language}\n{content}\n{ticks}")


def line(text: object, limit: int = 400) -> Safe:
    """One line of Markdown, to go inside a sentence or a list item."""
    source = " ".join(clean(cut(str(text), limit)).split())
    return Safe(_inline(_PARSER.parseInline(source)[0].children or ()))


def prose(text: str, limit: int = 4000) -> Safe:
    """Paragraphs of Markdown. They must start at the start of a line."""
    return Safe(_blocks(SyntaxTreeNode(_PARSER.parse(clean(cut(text, limit))))))


def quote(text: str, limit: int = 4000) -> Safe:
    return Safe(_prefixed(prose(text, limit), "> ", "> "))


def label(text: object, limit: int = 100) -> Safe:
    """One line of HTML, for a `<summary>`, where Markdown does not work."""
    pieces = _split_active(shorten(str(text), limit).replace("`", ""))
    escaped = ((html.escape(piece, quote=False), active) for piece, active in pieces)
    return Safe("".join(f"<code>{piece}</code>" if active else piece for piece, active in escaped))


def disarm(text: str) -> str:
    """Skips no CI and closes no issue, even in a commit message, where code spans protect nothing."""
    text = _SKIP_TRAILER.sub(r"\1 (not set)", _SKIP_CI.sub(r"(\1)", text))
    return _CLOSING.sub(r"\1issue ", text)


def plain(text: str) -> str:
    """For a commit message or a title, which are not Markdown: `disarm`ed, with no ping or backlink."""
    text = re.sub(r"(?<![A-Za-z0-9])@+(?=[A-Za-z0-9])", "(at)", disarm(clean(text)))
    text = re.sub(r"(?i)(?:(?<=#)|(?<=\bgh-))(?=\d)", " ", text)
    return _MARKER.sub("<!- -", re.sub(r"(/(?:issues|pull|discussions)/)(?=\d)", r"\1 ", text))


def literal(text: str) -> str:
    # GitHub's parser counts only so many backticks in a delimiter, so a longer run would end the code.
    return _MARKER.sub("<!- -", re.sub(r"(`{30})`+", r"\1…", text))


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def _blocks(parent: SyntaxTreeNode) -> str:
    return "\n\n".join(filter(None, map(_block, parent.children)))


def _block(node: SyntaxTreeNode) -> str:
    if node.type in {"paragraph", "heading"}:
        text = _inline(node.children[0].to_tokens()[0].children or ())
        return f"**{text}**" if text and node.type == "heading" else text
    if node.type in {"fence", "code_block"}:
        language = node.info.strip().lower()
        known = re.fullmatch(r"[a-z+]{1,12}", language) and language not in _DRAWN_FENCES
        return fence(literal(node.content.rstrip("\n")), language if known else "text")
    if node.type == "blockquote":
        return _prefixed(_blocks(node), "> ", "> ")
    items = enumerate(node.children, int(node.attrs.get("start", 1)) % 10**6)
    bullets = ((f"{number}. " if node.type == "ordered_list" else "- ", item) for number, item in items)
    return "\n".join(_prefixed(_blocks(item) or "…", bullet, " " * len(bullet)) for bullet, item in bullets)


def _prefixed(text: str, first: str, rest: str) -> str:
    return first + text.replace("\n", f"\n{rest}") if text else ""


def _inline(tokens: Sequence[Token]) -> str:
    lines = [""]
    for kind, content in _pieces(tokens):
        if kind == "break":
            lines.append("")
        elif kind == "code":
            # Two code spans that touch would read as one longer delimiter.
            lines[-1] += (" " if lines[-1].endswith("`") else "") + code(content, len(content) + 1)
        elif kind == "text":
            lines[-1] += _SPECIAL.sub(r"\\\g<0>", content).replace("<", "&lt;")
        else:
            lines[-1] += content
    return "\n".join(_BLOCK_START.sub(r"\g<0>\\", each.strip()) for each in lines if each.strip())


def _pieces(tokens: Sequence[Token]) -> Iterator[tuple[str, str]]:
    """Text, code, emphasis and breaks. Text that touches is judged as one: `[@](x)name` is a mention."""
    text, address = "", ""
    for token in [*_without_emphasis_in_words(tokens), Token("softbreak", "", 0)]:
        if token.type == "link_open":
            address = "" if token.markup == "autolink" else str(token.attrs["href"])
        elif token.type == "link_close":
            text += f" ({address})" if address else ""
        elif token.type in {"text", "image"}:
            text += token.content
        elif token.type != "code_inline" or token.content.strip():
            for piece, active in _split_active(re.sub(r"\s+", " ", clean(text))):
                yield "code" if active else "text", piece
            text = ""
            yield _markup(token)


def _without_emphasis_in_words(tokens: Sequence[Token]) -> list[Token]:
    """Stars that touch a word from outside are code, as in `2*3*4` or `f(*args*2)`, and must not be lost."""
    result, opened = list(tokens), []
    contents = [" ", *(token.content for token in tokens), " "]
    for at, token in enumerate(tokens):
        if token.type in {"em_open", "strong_open"}:
            opened.append(at)
        elif token.type in {"em_close", "strong_close"}:
            start = opened.pop()
            if contents[start][-1:].isalnum() or contents[at + 2][:1].isalnum():
                result[start] = result[at] = Token("text", "", 0, content=token.markup)
    return result


def _markup(token: Token) -> tuple[str, str]:
    if token.type == "code_inline":
        return "code", token.content
    if token.type.endswith("break"):
        return "break", ""
    # In a model's text, `__init__` is a name and not a wish for bold.
    return ("text", token.markup) if token.markup == "__" else ("emphasis", token.markup)


def _split_active(text: str) -> Iterator[tuple[str, bool]]:
    """The text in pieces, each with whether GitHub would act on it."""
    done = 0
    for word in _WORD.finditer(text):
        if _ACTIVE.search(word[0]):
            active = word[0].rstrip(".:?")
            yield text[done : word.start()], False
            yield active, True
            done = word.start() + len(active)
    yield text[done:], False
