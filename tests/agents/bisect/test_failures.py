import pytest

from agents.bisect.failures import FailureMatch, ObservedFailure

TRACE = (
    'Traceback (most recent call last):\n  File "/a/check.py", line {}, in <module>\n    assert f() == 3\n{}'
)


@pytest.mark.parametrize(
    "now, then, match",
    [
        (
            "    a_test.go:12: got 2\n--- FAIL: TestA (0.00s)",
            "    a_test.go:9: got 2\n--- FAIL: TestA (0.31s)",
            "SAME",
        ),
        ("assert <A object at 0x7f12> is None", "assert <A object at 0x55ab> is None", "SAME"),
        ("assert 2 == 3", "AssertionError: assert 'x' == 3", "SIMILAR"),
        ("assert 2 == 3", "TypeError: f() got an unexpected keyword argument 'strict'", "OTHER"),
        (
            "TypeError: unsupported operand type(s) for +",
            "TypeError: f() takes 1 positional argument",
            "OTHER",
        ),
        (
            "--- FAIL: TestA (0.00s)",
            "--- FAIL: TestA (0.00s)\npanic: runtime error: index out of range",
            "OTHER",
        ),
        ("Error: expect(received).toBe(expected)", "TypeError: cart.total is not a function", "OTHER"),
        ("expected:<ab> but was:<c d>", "expected:<ab> but was:<null>", "SIMILAR"),
        ("expected:<A@1b6d3586> but was:<null>", "expected:<A@4554617c> but was:<null>", "SAME"),
        ("assert None == 3", "assert -1.5 == 3", "SIMILAR"),
        ("ValueError: no row 'a81f'", "ValueError: no row 'c07e'", "SIMILAR"),
        ("ValueError: cannot parse the date", "ValueError: cannot parse the header", "OTHER"),
        ("a_test.go:12: wrong total: got 2", "a_test.go:15: wrong count: got 2", "OTHER"),
        ("KeyError: 'price'", "KeyError: 'name'", "OTHER"),
        ("AssertionError: 2 != 3", "AssertionError: 4 != 5", "OTHER"),
    ],
)
def test_failures_of_one_test_are_compared(now, then, match):
    assert ObservedFailure("failed", now).compare(ObservedFailure("failed", then)) is FailureMatch[match]


def test_a_script_is_compared_by_its_error_and_not_by_the_source_that_it_quotes():
    now = ObservedFailure("exit code 1", TRACE.format(3, "AssertionError"))
    assert now.compare(ObservedFailure("exit code 1", TRACE.format(5, "AssertionError"))) is FailureMatch.SAME
    assert (
        now.compare(ObservedFailure("exit code 1", TRACE.format(3, "NameError: no f"))) is FailureMatch.OTHER
    )
    assert now.compare(ObservedFailure("exit code 2", now.message)) is FailureMatch.OTHER


def test_only_an_error_can_be_for_lack_of_a_name():
    assert "total" in ObservedFailure("failed", "cart.total is not a function").names
    assert (
        "strict"
        in ObservedFailure("failed", "TypeError: f() got an unexpected keyword argument 'strict'").names
    )
    assert not ObservedFailure("failed", "AssertionError: assert 'none' == 'total'").names


MAVEN = """[INFO] Compiling 3 source files
[ERROR] COMPILATION ERROR :
[ERROR] /work/src/test/java/a/CartTest.java:[12,9] cannot find symbol
[INFO] BUILD FAILURE
[ERROR] [Help 1] http://cwiki.apache.org/confluence/display/MAVEN/MojoFailureException
"""


@pytest.mark.parametrize(
    ("output", "summary"),
    [(MAVEN, "cannot find symbol"), ("starting\nno such target\n", "no such target"), ("", "exit code 1")],
)
def test_a_failed_command_is_summarised_by_its_error(output, summary):
    assert ObservedFailure("exit code 1", output).summary == summary
