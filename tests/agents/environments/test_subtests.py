"""Each subtest has its own result, so that one failing row cannot excuse another."""

import pytest

from tests.support.environments import needs, statuses
from tests.support.projects import GO

UNITTEST = """import unittest
class T(unittest.TestCase):
    def test_rows(self):
        for text in ("a,b", "c::d"):
            with self.subTest("row", text=text): self.assertEqual(text, "c::d")
        for n in (1, 2):
            with self.subTest(thing=object()): self.assertEqual(n, 1)
        self.fail("after the rows")
    def test_other(self):
        with self.subTest(): pass
"""
ROWS = {
    "test_a.py::T::test_rows": "failed",
    "test_a.py::T::test_rows[row, text='a,b']": "failed",
    "test_a.py::T::test_rows[row, text='c::d']": "passed",
    "test_a.py::T::test_rows[thing=<object object>]": "passed",
    "test_a.py::T::test_rows[thing=<object object> #2]": "failed",
    "test_a.py::T::test_rows[outside its subtests]": "failed",
}
OTHER = {
    "test_a.py::T::test_other": "passed",
    "test_a.py::T::test_other[subtest]": "passed",
    "test_a.py::T::test_other[outside its subtests]": "passed",
}


@pytest.mark.parametrize(
    "config",
    [
        {"test": "python -m unittest"},
        {"test": "pytest"},
        pytest.param({"test": "pytest", "setup": "uv pip install 'pytest<9'"}, marks=pytest.mark.downloads),
    ],
    ids=["unittest", "pytest", "pytest 8"],
)
def test_unittest_subtests_have_results_and_can_be_run_again(environment_of, config):
    environment = environment_of({"test_a.py": UNITTEST}, config=config)
    [suite] = environment.suites()
    result = environment.run_suite(environment.baseline, suite)
    assert statuses(result) == ROWS | OTHER
    rows = [case for case in result.cases if "text=" in case.id]
    assert statuses(environment.run_suite(environment.baseline, suite, cases=rows)) == ROWS


def test_pytest_subtests_have_results(environment_of):
    tests = """import pytest
def test_rows(subtests):
    for n in (1, 2, 3):
        with subtests.test(n=n):
            assert n > 1
            if n == 3: pytest.skip()
"""
    environment = environment_of({"test_a.py": tests})
    assert statuses(environment.test(environment.baseline, "pytest")) == {
        "test_a.py::test_rows": "failed",
        "test_a.py::test_rows[n=1]": "failed",
        "test_a.py::test_rows[n=2]": "passed",
        "test_a.py::test_rows[n=3]": "skipped",
        "test_a.py::test_rows[outside its subtests]": "passed",
    }


@needs("node")
def test_node_subtests_have_results(environment_of):
    tests = """require("node:test")("rows", async (t) => {
      await t.test("a", () => { throw new Error("no") });
      await t.test("b", () => {});
      throw new Error("after the rows");
    });"""
    environment = environment_of({"a.test.js": tests})
    assert statuses(environment.test(environment.baseline, "node --test")) == {
        "a.test.js > rows": "failed",
        "a.test.js > rows > a": "failed",
        "a.test.js > rows > b": "passed",
        "a.test.js > rows > outside its subtests": "failed",
    }
    as_tap = "node --test --test-reporter=tap --test-reporter-destination=stdout"
    assert statuses(environment.test(environment.baseline, as_tap)) == {
        "rows > a": "failed",
        "rows > b": "passed",
    }


@pytest.mark.slow
@needs("go")
def test_go_subtests_have_results(environment_of):
    tests = """package calc
import "testing"
func TestRows(t *testing.T) {
    t.Run("a", func(t *testing.T) { t.Fail() })
    t.Run("b", func(t *testing.T) {})
}"""
    environment = environment_of(GO.files | {"rows_test.go": tests})
    assert statuses(environment.test(environment.baseline, "go test -run TestRows")) == {
        "example.com/calc::TestRows": "failed",
        "example.com/calc::TestRows/a": "failed",
        "example.com/calc::TestRows/b": "passed",
    }
