from unittest import mock

import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.triggers import markdown


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.from_regex(r"[A-Za-z@/][ -~]{0,30}", fullmatch=True))
def test_the_short_cut_for_prose_agrees_with_the_parser(line):
    quick = markdown.visible_text(line), markdown.own_words(line)
    with mock.patch.object(markdown, "_PROSE", regex.compile("(?!)")):
        assert quick == (markdown.visible_text(line), markdown.own_words(line))
