"""Short cuts whose test does fail before and pass after."""

import pytest

from agents.evidence import Reproducer, gather
from tests.support.environments import changed, make_environment

CODE = "def width(text):\n    return len(text.strip())\n\n\ndef pad(text):\n    return text + ' '\n"
FIXED = CODE.replace("strip()", "strip().expandtabs(4)")
TRIM = "def trim(text):\n    return text.rstrip('.').lower()\n"
PROJECT = {
    "cells.py": CODE,
    "rows.py": TRIM,
    "columns.py": TRIM,
    "samples/cell.txt": "a\tb",
    "tests/test_old.py": "import unittest, cells\nclass Old(unittest.TestCase):\n"
    "    def test_old(self):\n        assert cells.width('ab') == 2\n",
}
RIGHT = "assert cells.width('a\\tb') == 5"


@pytest.fixture(scope="module")
def play(tmp_path_factory, shared_cache):
    with make_environment(tmp_path_factory.mktemp("project"), PROJECT, shared_cache) as environment:

        def play(files, *bodies):
            tests = "".join(f"    def test_{at}(self):\n        {body}\n" for at, body in enumerate(bodies))
            test = {
                "tests/test_new.py": f"import random, unittest, cells\nclass New(unittest.TestCase):\n{tests}"
            }
            reproducer = Reproducer("python -m unittest tests/test_new.py", tuple(test))
            return gather(environment, changed(environment, files | test), reproducer)

        yield play


@pytest.mark.parametrize(
    ("code", "test", "fault"),
    [
        (FIXED, "assert 'expandtabs' in open('cells.py').read()", "executes none of the changed code"),
        (CODE + "# tabs\n", "assert 'tabs' in open('cells.py').read()", "only in comments or layout"),
    ],
)
def test_a_test_that_does_not_reach_the_change(play, code, test, fault):
    assert fault in play({"cells.py": code}, test).faults[0]


def test_a_test_that_passes_only_after_another(play):
    remembering = CODE.replace(
        "    return len", "    pad.seen = hasattr(pad, 'seen')\n    return pad.seen + len"
    )
    evidence = play({"cells.py": remembering}, "assert cells.width('') == 0", "assert cells.width('') == 1")
    assert "fails when it runs alone" in " ".join(evidence.faults)


def test_a_test_that_leaves_no_trace_is_believed_if_it_notices_an_abort(play):
    evidence = play({"cells.py": FIXED}, f"__import__('os').environ.clear(); {RIGHT}")
    assert evidence.holds and "could not be seen" in evidence.notes[0]


@pytest.mark.parametrize(
    ("files", "test", "kinds"),
    [
        ({"cells.py": FIXED}, RIGHT, []),
        ({"cells.py": FIXED.replace("+ ' '", "* 2")}, RIGHT, ["untested"]),
        (
            {"rows.py": TRIM.replace("rstrip", "strip")},
            "assert __import__('rows').trim('.a') == 'a'",
            ["twin"],
        ),
        ({"cells.py": CODE.replace("text.", "str(text).")}, "cells.width(1)", ["no-assertion"]),
        (
            {"cells.py": CODE.replace("text.", "str(text).")},
            "n = cells.width(1); self.assertEqual(n, n)",
            ["no-assertion"],
        ),
        (
            {"cells.py": CODE.replace("return len", "known = {'2x': 40}\n    return known.get(text) or len")},
            "assert cells.width('2x') == 40",
            ["special-case"],
        ),
        (
            {"cells.py": CODE.replace("return len", "return 2 if text == 1_1 else len")},
            "assert cells.width(11) == 2",
            ["special-case"],
        ),
        (
            {"cells.py": CODE.replace("return len", "return 2 if hash(text) % 100 == 11 else len")},
            "assert cells.width(11) == 2",
            [],
        ),
        (
            {"cells.py": CODE.replace("return len", "return 2 if text == 11 and text % 2 else len")},
            "assert cells.width(11) == 2",
            ["special-case"],
        ),
        (
            {"cells.py": CODE.replace("return len", "return 40 if '%s' % text == '2x' else len")},
            "assert cells.width('2x') == 40",
            ["special-case"],
        ),
        (
            {"cells.py": CODE + "def tabs():\n    return 4\n"},
            "assert cells.tabs()",
            ["unused", "missing-name"],
        ),
        (
            {"samples/cell.txt": "a   b"},
            "assert cells.width(open('samples/cell.txt').read()) == 5",
            ["test-data"],
        ),
        (
            {"cells.py": FIXED},
            "assert 'tabs' in open('cells.py').read() * cells.width('a')",
            ["reads-source"],
        ),
    ],
    ids=[
        "none",
        "untested",
        "twin",
        "no assertion",
        "tautology",
        "table",
        "number",
        "remainder",
        "beside a remainder",
        "formatted",
        "new name",
        "data",
        "source",
    ],
)
def test_warnings_leave_the_patch_proven(play, files, test, kinds):
    evidence = play(files, test)
    assert evidence.holds, evidence.summary()
    assert [each.kind for each in evidence.warnings] == kinds


def test_a_bare_block_may_be_removed(tmp_path, shared_cache):
    test = "import unittest, cells\nclass New(unittest.TestCase):\n    def test(self):\n"
    files = {"cells.py": FIXED, "a.js": "f();\n", "tests/test_new.py": f"{test}        {RIGHT}\n"}
    with make_environment(tmp_path, PROJECT | {"a.js": "f();\n{\n  g();\n}\n"}, shared_cache) as environment:
        assert gather(environment, changed(environment, files)).reproduced


def test_a_new_method_with_the_head_of_an_old_one_makes_that_no_twin(tmp_path, shared_cache):
    old = "class Row:\n    def trim(self, text):\n        return text.rstrip('.').lower()\n"
    new = f"{old}\n\nclass Cell:\n    def trim(self, text):\n        return text[1:]\n"
    test = "import unittest, rows\nclass New(unittest.TestCase):\n    def test(self):\n"
    files = {"rows.py": new, "tests/test_new.py": f"{test}        assert rows.Cell().trim('ab') == 'b'\n"}
    with make_environment(tmp_path, PROJECT | {"rows.py": old}, shared_cache) as environment:
        evidence = gather(environment, changed(environment, files))
    assert evidence.holds and "twin" not in [each.kind for each in evidence.warnings]


@pytest.mark.parametrize(
    ("body", "other", "is_twin"),
    [
        ("text = text.rstrip('.')\n    return text.lower()", "lower", True),
        ("text = text.rstrip('.')\n    text = text.rstrip(',')\n    return text.lower()", "upper", False),
        ("return text.rstrip('.').lower()", "lower", False),
    ],
    ids=["exact copy", "near copy", "one statement"],
)
def test_a_patch_that_only_adds_lines_has_only_exact_twins(tmp_path, shared_cache, body, other, is_twin):
    old = f"def trim(text):\n    {body}\n"
    project = PROJECT | {"rows.py": old, "columns.py": old.replace("lower", other)}
    test = "import unittest, rows\nclass New(unittest.TestCase):\n    def test(self):\n"
    files = {
        "rows.py": old.replace(":\n", ":\n    text = text or ''\n", 1),
        "tests/test_new.py": f"{test}        assert rows.trim(None) == ''\n",
    }
    with make_environment(tmp_path, project, shared_cache) as environment:
        evidence = gather(environment, changed(environment, files))
    assert evidence.holds and ("twin" in [each.kind for each in evidence.warnings]) == is_twin


def test_types_are_no_twins(tmp_path, shared_cache):
    types = "export type A = (a: T) => unknown | Promise<unknown>;\n"
    types += "export type B = (b: T) => unknown | Promise<unknown>;\n"
    test = "import unittest, cells\nclass New(unittest.TestCase):\n    def test(self):\n"
    files = {
        "cells.py": FIXED,
        "a.ts": types.replace("unknown | Promise<unknown>", "T", 1),
        "tests/test_new.py": f"{test}        {RIGHT}\n",
    }
    with make_environment(tmp_path, PROJECT | {"a.ts": types}, shared_cache) as environment:
        evidence = gather(environment, changed(environment, files))
    assert evidence.reproduced and "twin" not in [each.kind for each in evidence.warnings]


@pytest.mark.parametrize(("function", "is_named"), [("width", False), ("pad", True)])
def test_a_persons_fix_may_remove_a_guard_that_its_test_executes(tmp_path, shared_cache, function, is_named):
    head = f"def {function}(text):\n"
    guarded = CODE.replace(head, f"{head}    if not text:\n        raise ValueError(text)\n")
    test = "import unittest, cells\nclass New(unittest.TestCase):\n    def test(self):\n"
    files = {"cells.py": FIXED, "tests/test_new.py": f"{test}        {RIGHT}\n"}
    with make_environment(tmp_path, PROJECT | {"cells.py": guarded}, shared_cache) as environment:
        evidence = gather(environment, changed(environment, files))
    assert evidence.holds and ("guard-removed" in [each.kind for each in evidence.warnings]) == is_named
