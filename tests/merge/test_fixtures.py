"""Each folder in fixtures/ holds base, ours, theirs, and the result or part of the conflict's reason."""

from pathlib import Path

import pytest

from merge import merge_file

FIXTURES = Path(__file__).parent / "fixtures"
CASES = sorted(base.parent for base in FIXTURES.glob("*/*/base.*"))
CLEAN = [case for case in CASES if not (case / "conflict.txt").exists()]
CONFLICTS = [case for case in CASES if case not in CLEAN]


def name(case):
    return str(case.relative_to(FIXTURES))


def read(case, *versions):
    return [next(case.glob(f"{version}.*")).read_bytes() for version in versions]


def path(case):
    return next(case.glob("base.*")).name


@pytest.mark.parametrize("case", CLEAN, ids=name)
def test_merges(case):
    base, ours, theirs, expected = read(case, "base", "ours", "theirs", "expected")
    merged = merge_file(base, ours, theirs, path(case))
    assert merged.conflicts == ()
    assert merged.content.decode() == expected.decode()

    swapped = merge_file(base, theirs, ours, path(case))
    assert swapped.conflicts == ()
    if "added" in case.parent.name:
        assert sorted(swapped.content.splitlines()) == sorted(expected.splitlines())
    else:
        assert swapped.content.decode() == expected.decode()


@pytest.mark.parametrize("case", CLEAN, ids=name)
def test_keeps_line_endings_byte_order_mark_and_encoding(case):
    def as_saved(text):
        comment = b"#" if path(case).endswith((".py", ".rb")) else b"//"
        tag = b"<?php\n" * path(case).endswith(".php")
        text = tag + comment + b" caf\xe9\n\n" + text.removeprefix(tag)
        return b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n")

    *versions, expected = map(as_saved, read(case, "base", "ours", "theirs", "expected"))
    assert merge_file(*versions, path(case).upper()).content == expected


@pytest.mark.parametrize("case", CONFLICTS, ids=name)
def test_conflicts_and_keeps_both_sides(case):
    base, ours, theirs = read(case, "base", "ours", "theirs")
    for first, second in ((ours, theirs), (theirs, ours)):
        merged = merge_file(base, first, second, path(case))
        assert merged.method == "conflict"
        assert (case / "conflict.txt").read_text().strip() in merged.conflicts[0].reason
        lines = set(merged.content.splitlines())
        assert {b"<<<<<<< ours", b"=======", b">>>>>>> theirs"} <= lines
        assert set((ours + theirs).splitlines()) - set(base.splitlines()) <= lines
