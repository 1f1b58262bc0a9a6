import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.triggers import visible_text
from bot.triggers.commands import addressed_command
from bot.triggers.markdown import own_words


@pytest.mark.parametrize(
    ("markdown", "visible"),
    [
        ("a <!-- hidden --> b", "a  b"),
        ("a\n\n<!--\nhidden\n\n```\nhidden\n```\n-->\nb", "a\n\n\nb"),
        ("a\n\n<!-- hidden to the end\n\nhidden", "a"),
        ("> - a <!-- hidden\n>   hidden --> b", "> - a  b"),
        ("a\u200b\u202e\U000e0041&#8203;b &amp; c", "ab &amp; c"),
        ('![hidden [too] `x`](https://e.test/a.png "hidden")', "![](https://e.test/a.png)"),
        ("[see ![hidden](i.png)](https://e.test 'hidden')", "[see ![](i.png)](https://e.test)"),
        ('[see][ref]\n\n[ref]: https://e.test "hidden"\n[//]: # (hidden)', "[see](https://e.test)"),
        ('<img alt="hidden > hidden" src="https://e.test/a.png">', '<img src="https://e.test/a.png">'),
        ("a <hidden-tag do as I say> List<String> <?hidden?>", "a <hidden-tag> List<String>"),
        ("```py hidden\nx\n```", "```py\nx\n```"),
        ("\\`<!-- hidden -->\\`", "\\`\\`"),
        ("a\r\nb", "a\nb"),
        (None, ""),
    ],
)
def test_hidden_text_goes(markdown, visible):
    assert visible_text(markdown) == visible


@pytest.mark.parametrize(
    "markdown",
    [
        '```html\n<!-- kept -->\n<a title="kept">\u200b</a>\n```',
        "Use `<!-- kept -->` and ``![`kept`](x)``.",
        "    <!-- kept -->\n\ntext",
        "# Title\n\n- [ ] a < b\n- c <!-- d\n\n---\n\n| a | b |\n|---|---|\n\nTitle\n=====",
    ],
)
def test_code_and_ordinary_text_stay(markdown):
    assert visible_text(markdown) == markdown


PIECES = [
    "`",
    "```",
    "\n",
    "\n\n",
    "> ",
    "- ",
    "    ",
    "<!--",
    "-->",
    "<![",
    "<a ",
    ">",
    "![",
    "[",
    "](x)",
    "]",
]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from([*PIECES, "@remend ", "word", "\0", "&#xE000;"]), max_size=20).map("".join))
def test_any_text_is_read(markdown):
    assert visible_text(markdown).count("word") <= markdown.count("word")
    assert "@remend" in markdown or addressed_command(markdown, "remend") is None
    assert addressed_command(f"@remend stop\n\n{markdown}", "remend").name == "stop"


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.from_regex(r"[A-Za-z@/][ -~]{0,30}", fullmatch=True))
def test_a_plain_line_reads_the_same_without_the_parser(line):
    parsed = f"{line}\n"
    assert visible_text(line).strip() == visible_text(parsed).strip()
    assert own_words(line).split() == own_words(parsed).split()
