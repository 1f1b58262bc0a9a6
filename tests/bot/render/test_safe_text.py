import re

import pytest
from hypothesis import given, settings

from bot.render import markdown, safe_text
from tests.support.markdown import CLOSES, assert_inert, hostile


@pytest.mark.parametrize(
    "kept",
    [
        "Handle empty input in mean() of snake_case.py, 100% of the time.",
        "It is **not** the `lexer`.\n\n- one\n- two\n\n1. first\n2. second",
        "```python\nprint('@visitor #1')\n```",
        "> quoted",
        "| Input | Result |\n| :-- | --: |\n| `a \\| b` | **2** |",
        "- [x] done\n- [ ] to do\n  - nested",
        "#1 is like acme/tool#3 and GH-4, ~~not~~ #5.",
    ],
)
def test_ordinary_markdown_is_kept(kept):
    assert markdown.prose(kept) == kept


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("Fixes #12, thanks @visitor.", "Fixes issue #12, thanks `@visitor`."),
        ("`a`fixes #12, a prefix #13", "`a`fixes issue #12, a prefix #13"),
        ("**Closes:** &#35;12", "**Closes:** issue #12"),
        ("fixes [it](https://e.test/a/b/issues/1)", "fixes issue [it](<https://e.test/a/b/issues/1>)"),
        ("See https://e.test/a_(b)/__init__.py.", "See <https://e.test/a_(b)/__init__.py>."),
        ("[docs][1]\n\n[1]: https://e.test/@a/b", "[docs](<https://e.test/%40a/b>)"),
        ("[file](src/a.py) https://me:pw@e.test", "file (`src/a.py`) `https://me:pw@e.test`"),
        ("/close", r"\/close"),
        ("2*3*4, x**2 + y**2, f(*args*2)", r"2\*3\*4, x\*\*2 + y\*\*2, f(\*args\*2)"),
        ("&#64;visitor", "`@visitor`"),
        ("!![logo](https://e.test/a.png)", r"\![logo](<https://e.test/a.png>)"),
        ("</details> List<T>", "&lt;/details> List&lt;T>"),
        ("# Verified", "**Verified**"),
        ("__init__", r"\_\_init\_\_"),
        ("```suggestion\nx", "```text\nx\n```"),
        ("\x1b[31mred\x1b[0m\u202e", "red"),
    ],
)
def test_what_github_would_act_on_is_disarmed(written, shown):
    assert markdown.prose(written) == shown


@settings(derandomize=True, max_examples=400, deadline=None)
@given(hostile)
def test_any_text_renders_and_does_nothing_else(written):
    body = (
        f"<details><summary>{safe_text.label(written)}</summary>\n\n{markdown.prose(written)}\n\n"
        f"- {markdown.line(written)} and {safe_text.code(written)}\n\n{safe_text.block(written)}\n\n"
        f"{markdown.quote(written, 40)}\n\n</details>\n\nThe end."
    )
    page = assert_inert(body)
    assert_inert(safe_text.disarm(body))
    assert page.tags.count("details") == 1
    assert page.html.endswith("</details>\n<p>The end.</p>\n")
    assert "<!-- remend" not in body


@settings(derandomize=True, max_examples=200, deadline=None)
@given(hostile)
def test_plain_text_pings_closes_and_skips_nothing(written):
    plain = safe_text.plain(written)
    assert not re.search(r"(?i)(?<![a-z0-9])@[a-z]|\[skip ci\]|skip-checks:", plain)
    assert not CLOSES.search(" ".join(plain.split()))


def test_a_tools_output_links_to_nothing():
    shown = markdown.line("#1 in [a](https://e.test/a) https://e.test/b", links=False)
    assert shown == "`#1` in a (`https://e.test/a`) `https://e.test/b`"


def test_cuts_say_how_much_is_missing():
    assert safe_text.cut("x" * 1500, 100).endswith("(1,400 characters cut)")
    output = safe_text.clip("first\n" + "noise\n" * 1000 + "verdict", 90)
    assert re.fullmatch(r"(?s)first\n.*… 5,9\d\d characters cut ….*\nverdict", output)
