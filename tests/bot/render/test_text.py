import re

import pytest
from hypothesis import given, settings

from bot.render import text
from tests.support.markdown import Page, assert_inert, hostile


@pytest.mark.parametrize(
    "kept",
    [
        "Handle empty input in mean() of snake_case.py, 100% of the time.",
        "It is **not** the `lexer`.\n\n- one\n- two\n\n1. first\n2. second",
        "```python\nprint('@visitor #1')\n```",
        "> quoted",
    ],
)
def test_ordinary_markdown_is_kept(kept):
    assert text.prose(kept) == kept


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("Fixes #12, thanks @visitor.", "Fixes `#12`, thanks `@visitor`."),
        ("See acme/tool#3 and GH-4", "See `acme/tool#3` and `GH-4`"),
        ("2*3*4, x**2 + y**2, f(*args*2)", r"2\*3\*4, x\*\*2 + y\*\*2, f(\*args\*2)"),
        ("&#64;visitor", "`@visitor`"),
        ("[docs](https://e.test/a) ![logo](https://e.test/a.png)", "docs (`https://e.test/a`) logo"),
        ("</details> List<T>", "&lt;/details> List&lt;T>"),
        ("# Verified", "**Verified**"),
        ("__init__", r"\_\_init\_\_"),
        ("```suggestion\nx", "```text\nx\n```"),
        ("\x1b[31mred\x1b[0m\u202e", "red"),
    ],
)
def test_what_github_would_act_on_is_disarmed(written, shown):
    assert text.prose(written) == shown


@settings(derandomize=True, max_examples=400, deadline=None)
@given(hostile)
def test_any_text_stays_text(written):
    markdown = (
        f"<details><summary>{text.label(written)}</summary>\n\n{text.prose(written)}\n\n"
        f"- {text.line(written)} and {text.code(written)}\n\n{text.block(written)}\n\n"
        f"{text.quote(written, 40)}\n\n</details>\n\nThe end."
    )
    assert_inert(markdown)
    page = Page(markdown)
    assert page.tags.count("details") == 1
    assert page.html.endswith("</details>\n<p>The end.</p>\n")
    assert "<!-- remend" not in markdown


@settings(derandomize=True, max_examples=200, deadline=None)
@given(hostile)
def test_plain_text_pings_closes_and_skips_nothing(written):
    assert not re.search(
        r"(?i)(?<![a-z0-9])@[a-z]|#\d|\[skip ci\]|skip-checks:|/issues/\d", text.plain(written)
    )


def test_cuts_say_how_much_is_missing():
    assert text.cut("x" * 1500, 100).endswith("(1,400 characters cut)")
    output = text.clip("first\n" + "noise\n" * 1000 + "verdict", 90)
    assert re.fullmatch(r"(?s)first\n.*… 5,9\d\d characters cut ….*\nverdict", output)
