"""Reading Markdown as a person sees it on GitHub."""

import html
from collections.abc import Callable
from html.parser import HTMLParser

import regex
from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.utils import EnvType

_INVISIBLE = regex.compile(r"[[\p{Default_Ignorable_Code_Point}\p{Cc}\p{Cs}]--[\n\t]]", regex.V1)
# These two blocks can spell out whole sentences unseen, so they go even from code.
_SMUGGLED = regex.compile("[\U000e0000-\U000e01ef]")
_ENTITY = regex.compile(r"&#?\w{1,32};")
_HTML = regex.compile(
    r"""<!--(?:-?>|.*?(?:-->|\Z))|<!\[CDATA\[.*?(?:\]\]>|\Z)|<[?!][^>]*+>?
      |<(?P<name>/?[a-z][a-z0-9-]*+)(?P<attributes>(?>(?:=\s*+"[^"]*+"|=\s*+'[^']*+'|[^>])*))>?""",
    regex.S | regex.I | regex.X,
)
_ADDRESS = regex.compile(r"""\s(?:src|href)=(?:"https?://[^"\s]+"|'https?://[^'\s]+')""", regex.I)
_FENCE_OPENING = regex.compile(r"((?:`{3,}|~{3,}) *[\w+#.-]{0,20}).*")
# One line with no markup, as most commands are. It needs no parser, which is most of a webhook's cost.
_PROSE = regex.compile(r"[A-Za-z@/\ue000][[ -~\ue000]--[<>`*_\[\]\\&]]*+(?<! )", regex.V1)
_QUOTING_TAGS = {"blockquote", "code", "pre", "kbd", "samp", "tt", "script", "style"}

_Rule = Callable[[StateInline, bool], bool]
_Edit = tuple[int, int, str]


def visible_text(markdown: str | None) -> str:
    """The same Markdown without what GitHub hides from its reader. Code stays as it is.

    Comments, invisible characters, alt and title text, HTML attributes, link definitions and
    the tail of a fence's first line all go.
    """
    if not markdown or _PROSE.fullmatch(markdown):
        return markdown or ""
    source = _SMUGGLED.sub("", normalise(markdown))
    lines = [f"{line}\n" for line in source.split("\n")]
    env: EnvType = {}
    parts, done = [], 0
    for token in _BLOCKS.parse(source, env):
        if not token.map or token.type not in {"inline", "html_block", "fence", "code_block", "definition"}:
            continue
        start, end = token.map
        block = "".join(lines[start:end])
        parts += lines[done:start]
        done = end
        if token.type == "inline":
            parts.append(_visible_inline(block, env))
        elif token.type == "html_block":
            parts.append(visible_characters(_HTML.sub(_bare_tag, block)))
        elif token.type == "fence":
            parts.append(_FENCE_OPENING.sub(r"\1", block, count=1))
        elif token.type == "code_block":
            parts.append(block)
    return "".join(parts + lines[done:]).lstrip("\n").rstrip()


def own_words(markdown: str) -> str:
    """Return the rendered text of Markdown without its quotes and code: what the author says.

    A line directly under a quoted one counts as quoted, because GitHub shows it so.
    """
    return f"{markdown}\n" if _PROSE.fullmatch(markdown) else "".join(_VisibleTextParser(markdown).words)


def request_words(markdown: str) -> str:
    """Return the rendered text of a request without quotes, with a placeholder for code blocks.

    Unlike `own_words` it keeps code spans, which name branches and files.
    """
    return markdown if _PROSE.fullmatch(markdown) else "".join(_RequestTextParser(markdown).words).strip()


def normalise(markdown: str | None) -> str:
    """Remove a leading byte order mark, and convert line endings to LF. None becomes ""."""
    return (markdown or "").removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


class _VisibleTextParser(HTMLParser):
    """Renders Markdown, and collects its text outside quotes and code in `words`.

    Going through HTML treats `<code>` and a code span alike.
    """

    def __init__(self, markdown: str | None) -> None:
        """Render the Markdown to HTML and parse it at once, which fills `words`."""
        super().__init__()
        self.words: list[str] = []
        self._quoted = 0
        # HTMLParser raises on a malformed `<![`, which browsers read as a comment.
        self.feed(_FULL.render(normalise(markdown)).replace("<![", "<!"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        """Increase the quoting depth if the tag opens a quote or code."""
        self._quoted += tag in _QUOTING_TAGS

    def handle_endtag(self, tag: str) -> None:
        """Decrease the quoting depth if the tag closes a quote or code."""
        self._quoted = max(0, self._quoted - (tag in _QUOTING_TAGS))

    def handle_data(self, data: str) -> None:
        """Collect the text, unless it is inside a quote or code."""
        if not self._quoted:
            self.words.append(data)


class _RequestTextParser(_VisibleTextParser):
    """Collects text outside quotes, but keeps code spans and marks each code block."""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        """Write a backtick for a code span, or a placeholder for a code block or a suggested edit.

        Other tags change the quoting depth, as in the base class.
        """
        if tag == "pre":
            self.handle_data("[code block]")
        if tag != "code":
            super().handle_starttag(tag, attrs)
        elif ("class", "language-suggestion") in attrs and self._quoted == 1:
            self.words.append(" [a suggested edit]")
        else:
            self.handle_data("`")

    def handle_endtag(self, tag: str) -> None:
        """Write the closing backtick of a code span. Other tags may end a quote."""
        if tag == "code":
            self.handle_data("`")
        else:
            super().handle_endtag(tag)


def _visible_inline(block: str, env: EnvType) -> str:
    """Remove the hidden text from a Markdown paragraph, leaving its code spans as they are."""
    edits: list[_Edit] = []
    _SPANS.parseInline(block, {**env, "block": block, "edits": edits})
    parts, done = [], 0
    for start, end, replacement in sorted(edits):
        parts += [visible_characters(block[done:start]), replacement]
        done = end
    return "".join(parts) + visible_characters(block[done:])


def visible_characters(text: str) -> str:
    """Remove invisible and control characters, and HTML entities for them. Tabs and newlines stay."""
    text = _ENTITY.sub(lambda entity: "" if _INVISIBLE.match(html.unescape(entity[0])) else entity[0], text)
    return _INVISIBLE.sub("", text)


def _bare_tag(tag: regex.Match[str]) -> str:
    """Reduce a matched HTML tag to its name and its http(s) `src` or `href`. A comment becomes "".

    The name stays, since `List<String>` and a traceback's `<module>` parse as tags.
    """
    if not tag["name"]:
        return ""
    address = _ADDRESS.search(tag["attributes"])
    return f"<{tag['name']}{address[0] if address else ''}>"


def _recording(rule: _Rule) -> _Rule:
    """Wrap a markdown-it inline rule to record, in `env["edits"]`, the replacement for each match.

    Tokens carry no offsets, so they cannot be used for this afterwards.
    """

    def record(state: StateInline, silent: bool) -> bool:
        """Run the wrapped rule, and record the edits for what it matched."""
        start, known = state.pos, len(state.tokens)
        matched = rule(state, silent)
        # An image's alt text is parsed as a source of its own, where offsets mean something else.
        if matched and not silent and state.src == state.env["block"]:
            state.env["edits"] += _edits(state, start, known)
        return matched

    return record


def _edits(state: StateInline, start: int, known: int) -> list[_Edit]:
    """Return the (start, end, replacement) edit that strips hidden text from the span just parsed.

    The span is an image, a link, an HTML tag or a code span, which is kept whole. `known` is the number of
    tokens before it.
    """
    token = next((token for token in state.tokens[known:] if token.type != "text"), None)
    end = state.pos
    if token is None:
        return []
    if token.type == "image":
        return [(start, end, f"![]({token.attrs['src']})")]
    if token.type == "link_open":
        label_end = state.md.helpers.parseLinkLabel(state, start, True)
        return [(label_end + 1, end, f"({token.attrs['href']})")]
    if token.type == "html_inline":
        return [(start, end, visible_characters(_HTML.sub(_bare_tag, token.content)))]
    return [(start, end, state.src[start:end])]


_FULL = MarkdownIt("commonmark")
_BLOCKS = MarkdownIt("commonmark", {"inline_definitions": True}).disable("inline")
_SPANS = MarkdownIt("commonmark")
_SPANS.inline.ruler.at("backticks", _recording(rules_inline.backtick))
_SPANS.inline.ruler.at("link", _recording(rules_inline.link))
_SPANS.inline.ruler.at("image", _recording(rules_inline.image))
_SPANS.inline.ruler.at("html_inline", _recording(rules_inline.html_inline))
# markdown-it builds its rule tables on first use, which two threads must not do at once.
for _parser in (_FULL, _BLOCKS, _SPANS):
    _parser.parse("ready")
