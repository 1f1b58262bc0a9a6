import pytest

from agents.text import has_question


@pytest.mark.parametrize(
    ("text", "asks"),
    [
        ("Which version? I tried 2.1.", True),
        ("**どのバージョンですか\uff1f**", True),
        ("ما هو الإصدار\u061f", True),
        ("It calls `a ? b : c`, then a?.b and /find?q=1.", False),
    ],
)
def test_a_question_is_found_anywhere_but_in_code(text, asks):
    assert has_question(text) == asks
