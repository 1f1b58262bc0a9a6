"""Rewrites Markdown from a model or a person, so that it renders on GitHub and does nothing else.

The text is parsed, and new Markdown is written from the tree. No source text is copied through: each node
is written by a function here, with its text escaped and its delimiters closed. HTML is only ever text, so
nothing can end a section or forge a marker. An image becomes a link, a mention goes in a code span, and a
closing keyword is separated from the issue that follows it.
"""

import re
from collections.abc import Iterator, Sequence
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from bot.render.safe_text import CLOSING_KEYWORD, ISSUE_REFERENCE, Safe, clean, code, cut, fence, literal

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_PARSER.parse("ready")  # builds the rule tables, which two threads must not do at once

_URL_OR_WORD = re.compile(
    r"(?P<url>https?://(?:[^\s<>()\"`]|\([^\s<>()]*\))*(?:[\w/=#-]|\([^\s<>()]*\)))|[\w@#./:?=&%+~-]+",
    re.IGNORECASE | re.ASCII,
)
_WEB_ADDRESS = re.compile(r"https?://[^/@\s]+(?:/\S*)?", re.IGNORECASE)  # With no user or password.
_SHOWN_AS_CODE = re.compile(r"@|://|www\.|^/remend", re.IGNORECASE)
_REFERENCE = re.compile(ISSUE_REFERENCE, re.IGNORECASE)
_ENDS_IN_KEYWORD = re.compile(rf"{CLOSING_KEYWORD}\Z", re.IGNORECASE)
_ENTITY_START = r"&(?=#?\w+;)"
_SPECIAL = re.compile(rf"[\\`*\[\]~|]|(?<![^\W_])_|_(?![^\W_])|{_ENTITY_START}")
# What would start a block, or a slash command for another bot.
_LINE_START = re.compile(r"^(?=[>+=/-]|#(?!\d)|:-|~~~|\*+(?:\s|$))|^\d+(?=[.)](?:\s|$))")
_TASK_BOX = re.compile(r"\[[ xX]\] ")
_DRAWN_FENCES = {"suggestion", "mermaid", "math", "geojson", "topojson", "stl"}
_DELIMITERS = {"em": "*", "strong": "**", "s": "~~"}
_ALIGNMENTS = {"text-align:left": ":--", "text-align:center": ":-:", "text-align:right": "--:"}


def line(text: object, limit: int = 400, links: bool = True) -> Safe:
    """Rewrite untrusted text as one line of safe Markdown, to go inside a sentence or a list item.

    Without `links`, addresses and issue numbers are shown as code, so they leave no trace on other issues.
    """
    source = " ".join(clean(cut(str(text), limit)).split())
    return Safe(_InlineWriter(links).write(_PARSER.parseInline(source)[0].children or ()))


def prose(text: str, limit: int = 4000) -> Safe:
    """Rewrite untrusted Markdown as safe paragraphs, cut at `limit`. The result must begin a line."""
    return Safe(_blocks(SyntaxTreeNode(_PARSER.parse(clean(cut(text, limit))))))


def quote(text: str, limit: int = 4000) -> Safe:
    """Rewrite untrusted Markdown safely, as `prose` does, and put it in a block quote."""
    return Safe(_prefixed(prose(text, limit), "> ", "> "))


def paragraph_lines(text: str) -> set[int]:
    """The indexes of the lines that are running text, as opposed to code or a table."""
    spans = [token.map for token in _PARSER.parse(text) if token.type == "paragraph_open" and token.map]
    return {index for start, end in spans for index in range(start, end)}


def _blocks(parent: SyntaxTreeNode) -> str:
    """Write a node's child blocks as safe Markdown, separated by blank lines."""
    written = ""
    for node in parent.children:
        if not (block := _block(node)):
            continue
        # A blank line before a nested list would space out the whole list.
        previous = node.previous_sibling
        is_tight = node.type == "bullet_list" and previous and previous.hidden
        written += ("\n" if is_tight else "\n\n") + block
    return written.lstrip("\n")


def _block(node: SyntaxTreeNode) -> str:
    """Write one block, such as a paragraph, list or table, as safe Markdown. A heading becomes bold text."""
    match node.type:
        case "paragraph":
            return _inline(node)
        case "heading":  # A real heading could pass for Remend's verdict.
            text = _inline(node)
            return f"**{text}**" if text else ""
        case "fence" | "code_block":
            language = node.info.strip().lower()
            is_plain = re.fullmatch(r"[a-z+]{1,12}", language) and language not in _DRAWN_FENCES
            return fence(literal(node.content.rstrip("\n")), language if is_plain else "text")
        case "blockquote":
            return _prefixed(_blocks(node), "> ", "> ")
        case "bullet_list" | "ordered_list":
            return _list(node)
        case "table":
            return _table(node)
        case "hr":
            return "***"
    return ""


def _list(node: SyntaxTreeNode) -> str:
    """Write a bullet or numbered list as safe Markdown, keeping its task checkboxes."""
    items = []
    for number, item in enumerate(node.children, int(node.attrs.get("start", 1)) % 10**6):
        bullet = f"{number}. " if node.type == "ordered_list" else "- "
        box = _take_task_box(item)
        items.append(_prefixed(box + (_blocks(item) or "…"), bullet, " " * len(bullet)))
    return "\n".join(items)


def _take_task_box(item: SyntaxTreeNode) -> str:
    """Remove a leading `[x] ` or `[ ] ` from a list item's text and return it, or "" if there is none.

    An item that this leaves empty gets an ellipsis.
    """
    if not item.children or item.children[0].type != "paragraph":
        return ""
    paragraph = item.children[0]
    tokens = _tokens(paragraph)
    box = _TASK_BOX.match(tokens[0].content) if tokens and tokens[0].type == "text" else None
    if not box:
        return ""
    tokens[0].content = tokens[0].content[box.end() :]
    if not _inline(paragraph):  # The next block must not move up onto the box's line.
        tokens[0].content = "…"
    return box[0]


def _table(node: SyntaxTreeNode) -> str:
    """Write a table as safe Markdown, keeping the alignment of its columns."""
    head, *body = [row for section in node.children for row in section.children]
    rows = [[_inline(cell, in_table=True) for cell in row.children] for row in (head, *body)]
    rows.insert(1, [_ALIGNMENTS.get(str(cell.attrs.get("style")), "---") for cell in head.children])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in rows)


def _prefixed(text: str, first: str, rest: str) -> str:
    """Put `first` before the first line of a text and `rest` before each other line. "" stays ""."""
    return first + text.replace("\n", f"\n{rest}") if text else ""


def _tokens(node: SyntaxTreeNode) -> list[Token]:
    """The inline tokens of a paragraph, heading or table cell."""
    return node.children[0].to_tokens()[0].children or []


def _inline(node: SyntaxTreeNode, in_table: bool = False) -> str:
    """Write the content of a paragraph, heading or table cell as safe Markdown."""
    return _InlineWriter(in_table=in_table).write(_tokens(node))


class _InlineWriter:
    """Writes the content of one paragraph, heading or table cell."""

    def __init__(self, links: bool = True, in_table: bool = False) -> None:
        self._links, self._in_table = links, in_table
        self._written = ""
        self._visible = ""  # What a reader sees so far, with a NUL for each piece of markup.
        self._address: str | None = None  # The URL of the link that is open.

    def write(self, tokens: Sequence[Token]) -> str:
        """Write inline tokens as safe Markdown, escaping anything that would start a block on a new line."""
        for token in _with_text_joined(self._simplified(tokens)):
            if token.type == "text":
                self._text(re.sub(r"\s+", " ", clean(token.content)))
            elif token.type == "code_inline":
                self._append_code(token.content)
            elif token.type == "link_open":
                self._open_link(str(token.attrs["href"]))
            elif token.type == "link_close":
                self._close_link()
            elif token.type in {"softbreak", "hardbreak"}:
                self._written += "\n"
                self._track_visible(" ")
            else:
                self._written += _DELIMITERS[token.tag]
            if token.type != "text":
                self._track_visible("\0")
        lines = filter(None, map(str.strip, self._written.split("\n")))
        return "\n".join(_LINE_START.sub(r"\g<0>\\", each) for each in lines)

    def _simplified(self, tokens: Sequence[Token]) -> Iterator[Token]:
        """Yield the tokens with images turned into links, and links that are not allowed turned into text.

        Autolinks and emphasis inside names also become text, and blank code spans are dropped.
        """
        link: Token | None = None
        for token in _without_emphasis_in_names(tokens):
            if token.type == "image":
                yield from self._image(token, in_link=link is not None)
            elif token.markup == "autolink":
                continue  # Its text is the address, which `_text` links.
            elif token.type == "link_open":
                link = token
                if self._may_link(str(link.attrs["href"])):
                    yield token
            elif token.type == "link_close" and link:
                address, link = str(link.attrs["href"]), None
                if self._may_link(address):
                    yield token
                elif address:
                    yield from (_text(" ("), Token("code_inline", "", 0, content=address), _text(")"))
            elif token.type != "code_inline" or clean(token.content).strip():
                yield token

    def _image(self, image: Token, in_link: bool) -> list[Token]:
        """The tokens that replace an image: a link to it, or only its description if it cannot be linked."""
        address, description = str(image.attrs["src"]), _text(image.content or "image")
        if in_link or not self._may_link(address):
            return [description]
        return [Token("link_open", "a", 1, {"href": address}), description, Token("link_close", "a", -1)]

    def _may_link(self, address: str) -> bool:
        """True if links are allowed, and the address is an http(s) URL with no user or password."""
        return self._links and bool(_WEB_ADDRESS.fullmatch(address))

    def _text(self, text: str) -> None:
        """Append plain text, escaped, with its URLs, mentions and issue references made harmless."""
        done = 0
        for found in _URL_OR_WORD.finditer(text):
            word = found[0].rstrip(".:?")
            if not (_SHOWN_AS_CODE.search(word) or _REFERENCE.search(word) or found[0].endswith("www.")):
                continue
            self._append_escaped(text[done : found.start()])
            done = found.start() + len(word)
            if found["url"] and self._may_link(word) and not self._address:
                self._append_url(word)
            elif self._links and _REFERENCE.fullmatch(word) and not _SHOWN_AS_CODE.search(word):
                self._separate_from_keyword()
                self._append_escaped(word)
            else:
                self._append_code(word)
        self._append_escaped(text[done:])

    def _append_escaped(self, text: str) -> None:
        """Append text with its Markdown and HTML characters escaped."""
        self._written += _SPECIAL.sub(r"\\\g<0>", text).replace("<", "&lt;")
        self._track_visible(text)

    def _append_code(self, content: str) -> None:
        """Append a code span, with its pipes escaped if it is in a table."""
        span: str = code(content, len(content) + 1)
        if self._written.endswith("`"):  # Two code spans that touch would read as one longer delimiter.
            self._written += " "
        self._written += span.replace("|", r"\|") if self._in_table else span
        self._track_visible(f"\0{content}\0")

    def _append_url(self, address: str) -> None:
        """Append a URL as an autolink, `<URL>`, in such a way that it cannot close an issue."""
        if _REFERENCE.search(unquote(address)):
            self._separate_from_keyword()
        self._written += f"<{_encoded(address)}>"
        self._track_visible(f"\0{address}\0")

    def _open_link(self, address: str) -> None:
        """Append the `[` that starts a link, making sure that it forms no image and closes no issue."""
        if _REFERENCE.search(unquote(address)):
            self._separate_from_keyword()
        if self._written.endswith("!"):  # It would make the link an image.
            self._written = self._written[:-1] + r"\!"
        self._written += "["
        self._address = address

    def _close_link(self) -> None:
        """Append the `](<URL>)` that ends the open link."""
        assert self._address
        self._written += f"](<{_encoded(self._address)}>)"
        self._address = None

    def _separate_from_keyword(self) -> None:
        """Append the word "issue" if the text so far ends in a closing keyword. Call it before a reference.

        GitHub acts on "fixes #1", and not on "fixes issue #1".
        """
        # Markup may or may not end a word for GitHub, so both readings are tried.
        joined, parted = self._visible.replace("\0", ""), self._visible.replace("\0", " ")
        if any(_ENDS_IN_KEYWORD.search(each.rstrip(": ")[-20:]) for each in (joined, parted)):
            self._append_escaped("issue " if joined.endswith(" ") else " issue ")

    def _track_visible(self, text: str) -> None:
        """Add to the record of what a reader sees, which is searched for closing keywords."""
        self._visible += text


def _encoded(address: str) -> str:
    """Percent-encode the characters of a URL that mean something to Markdown or to GitHub."""
    encoded = _PARSER.normalizeLink(address)
    encoded = re.sub(r"[@*`|<>\\\s]", lambda found: f"%{ord(found[0]):02X}", encoded)
    return re.sub(_ENTITY_START, "%26", encoded)


def _text(content: str) -> Token:
    """Make a plain-text Markdown token."""
    return Token("text", "", 0, content=content)


def _with_text_joined(tokens: Iterator[Token]) -> Iterator[Token]:
    """Join text tokens that touch, so that a mention cannot be put together from harmless pieces."""
    text = ""
    for token in tokens:
        if token.type in {"text", "text_special"}:
            text += token.content
        else:
            yield from (_text(text), token)
            text = ""
    yield _text(text)


def _without_emphasis_in_names(tokens: Sequence[Token]) -> list[Token]:
    """Turn emphasis back into text where it is really code, as in `2*3*4` and `__init__`."""
    result, opened = list(tokens), []
    contents = [" ", *(token.content for token in tokens), " "]
    for at, token in enumerate(tokens):
        if token.type in {"em_open", "strong_open"}:
            opened.append(at)
        elif token.type in {"em_close", "strong_close"}:
            start = opened.pop()
            touches_word = contents[start][-1:].isalnum() or contents[at + 2][:1].isalnum()
            is_dunder = token.markup == "__" and " " not in contents[at]
            if touches_word or is_dunder:
                result[start] = result[at] = _text(token.markup)
    return result
