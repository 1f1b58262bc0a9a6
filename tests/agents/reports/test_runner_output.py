import pytest

from agents.reports.runner_output import failures_only

PYTEST = '''\
============================= test session starts ==============================
platform linux -- Python 3.11.7, pytest-8.0.0
rootdir: /work
tests/test_a.py ..F                                                      [100%]

=================================== FAILURES ===================================
    def mean(values):
        """The mean.

        Of anything.
        """
        total = sum(values)
        count = len(values)
>       return total / count
E       ZeroDivisionError: division by zero

a.py:8: ZeroDivisionError
=============================== warnings summary ===============================
a.py:1: DeprecationWarning: old
=========================== 1 failed, 2 passed in 0.1s ===========================
'''


def test_pytest_keeps_the_failing_line_with_its_function():
    assert failures_only(PYTEST).splitlines() == [
        "=== FAILURES ===",
        "    def mean(values):",
        "    …",
        '        """',
        "        total = sum(values)",
        "        count = len(values)",
        ">       return total / count",
        "E       ZeroDivisionError: division by zero",
        "",
        "a.py:8: ZeroDivisionError",
        "=== 1 failed, 2 passed in 0.1s ===",
    ]


@pytest.mark.parametrize(
    ("noise", "failure"),
    [
        ("=== RUN   TestA\n--- PASS: TestA (0.00s)", "--- FAIL: TestB (0.00s)\n    b_test.go:9: got 1"),
        ("   Compiling a v0.1.0\ntest a ... ok", "test b ... FAILED"),
        ("  ✓ adds\n    at run (node:internal/test:1:1)", "1) divides\n    at divide (src/a.js:3:9)"),
        ("ok 1 - adds", "not ok 2 - divides"),
        ("[INFO] Scanning\n\tat org.junit.Assert.fail(Assert.java:89)", "[ERROR] b\n\tat a.B.c(B.java:4)"),
        ("[ 50%] Building C object a.o\n[       OK ] A.b (0 ms)", "[  FAILED  ] A.c (0 ms)"),
        ("", 'E   assert "============" == "==========="'),
    ],
)
def test_only_what_failed_is_left(noise, failure):
    assert failures_only(f"{noise}\n{failure}\n") == failure
