"""Which test is cited for a promised behaviour."""

import pytest

from agents.evidence.record import Evidence
from agents.journal.promises import status_of
from agents.journal.submissions import PromiseCheck, SeenPassing

COLOURS = ["a.py::test_colour[0-fg]", "a.py::test_colour[0-bg]", "a.py::test_colour_name"]


@pytest.mark.parametrize(
    ("name", "passed", "cited"),
    [
        ("test_colour", COLOURS, ["a.py::test_colour"]),
        ("test_colour[0-bg]", COLOURS, ["a.py::test_colour[0-bg]"]),
        ("test_colour_name", COLOURS, ["a.py::test_colour_name"]),
        ("test_shade", COLOURS, []),
        ("TestLoop", ["log::TestLoop/self/a", "log::TestLoop/self/b"], ["log::TestLoop"]),
        ("TestLoop/self", ["log::TestLoop/self/a", "log::TestLoop/pair/a"], ["log::TestLoop/self"]),
        ("parse", ["parse.js > parse"], ["parse.js > parse"]),
        ("test_a", ["x.py::test_a[1]", "y.py::test_a[1]"], ["x.py::test_a", "y.py::test_a"]),
    ],
)
def test_a_promise_cites_the_test_that_it_names_and_not_one_of_its_cases(name, passed, cited):
    evidence = Evidence.model_construct(tree="new", tests=passed)
    assert status_of(PromiseCheck(text="It works", test=name), evidence).tests == cited


def test_so_does_one_whose_test_passed_before_the_patch_too():
    seen = SeenPassing(tests=COLOURS[:2], tree="new", in_patch=True)
    check = PromiseCheck(text="It works", test="test_colour", seen=seen)
    assert status_of(check, Evidence.model_construct(tree="new", tests=[])).tests == ["a.py::test_colour"]
