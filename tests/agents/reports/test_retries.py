"""A test that passes on a retry is no failure. The logs are cut down from each runner's output."""

from textwrap import dedent

import pytest

from agents.reports import log_steps
from agents.reports.junit import read_junit
from agents.reports.triage import triage_cases, triage_log, triage_text

SUREFIRE_FLAKE = """
[ERROR] Tests run: 1, Failures: 1, Errors: 0, Skipped: 0, Time elapsed: 0.3 s <<< FAILURE! -- in shop.CartTest
[ERROR] shop.CartTest.rows(int)[1] -- Time elapsed: 0.004 s <<< FAILURE!
java.net.SocketException: Connection reset
\tat shop.CartTest.rows(CartTest.java:3)

[WARNING] Flakes:
[WARNING] shop.CartTest.rows(int)[1]
[ERROR]   Run 1: CartTest.rows:3 Connection reset
[INFO]   Run 2: PASS
"""
SUREFIRE_FAILURE = """
[ERROR] shop.CartTest.rows(int)[2] -- Time elapsed: 0.068 s <<< FAILURE!
[ERROR] Failures:
[ERROR] shop.CartTest.rows(int)[2]
[ERROR]   Run 1: CartTest.rows:4 expected: <2> but was: <1>
[ERROR]   Run 2: CartTest.rows:4 expected: <2> but was: <1>
"""
GOTESTSUM = """
=== FAIL: shop TestFlaky (0.00s)
    a_test.go:3: first try
=== FAIL: shop TestBroken (0.00s)
=== FAIL: shop TestFlaky (re-run 1) (0.00s)
=== FAIL: shop TestBroken (re-run 1) (0.00s)
=== FAIL: shop TestBroken (re-run 2) (0.00s)
DONE 3 runs, 9 tests, 5 failures in 3.523s
"""


def gradle(*results, end="> Task :test FAILED\nBUILD FAILED in 2s"):
    lines = ["> Task :test"]
    for result in results:
        lines += [
            f"CartTest > {result}",
            "    java.lang.AssertionError at CartTest.java:4" * ("FAIL" in result),
            "",
        ]
    return "\n".join([*lines, end])


LOGS = {
    "Surefire": (SUREFIRE_FLAKE + SUREFIRE_FAILURE, ["shop.CartTest.rows(int)[2]"]),
    "Surefire 2, with the runner's marks": (
        """
        Error:  flaky(shop.CartIT)  Time elapsed: 0 s  <<< FAILURE!
        Error:  broken(shop.CartIT)  Time elapsed: 0.005 s  <<< FAILURE!
        Warning:  Flakes:
        Warning:  shop.CartIT.flaky(shop.CartIT)
        Error:    Run 1: CartIT.flaky:1 expected:<2> but was:<1>
        [INFO]   Run 2: PASS
        """,
        ["shop.CartIT.broken"],
    ),
    "Surefire, flaky in one module and broken in the next": (
        SUREFIRE_FLAKE + SUREFIRE_FAILURE.replace("[2]", "[1]"),
        ["shop.CartTest.rows(int)[1]"],
    ),
    "nextest": (
        """
            Starting 2 tests across 1 binary
          TRY 1 FAIL [   0.330s] (───) shop tests::flaky
        test tests::flaky ... FAILED
          TRY 1 FAIL [   0.246s] (───) shop tests::broken
          TRY 2 PASS [   0.023s] (1/2) shop tests::flaky
          TRY 2 FAIL [   0.236s] (2/2) shop tests::broken
             Summary [   0.755s] 2 tests run: 1 passed (1 flaky), 1 failed, 0 skipped
           FLAKY 2/2 [   0.023s] (1/2) shop tests::flaky
        """,
        ["tests::broken"],
    ),
    "nextest, broken with other features": (
        """
            Starting 1 test across 1 binary
          TRY 2 FAIL [   0.236s] shop tests::a
            Starting 1 test across 1 binary
          TRY 1 FAIL [   0.330s] shop tests::a
          TRY 2 PASS [   0.023s] shop tests::a
        error: test run failed
        """,
        ["tests::a"],
    ),
    "gotestsum": (GOTESTSUM, ["TestBroken"]),
    "gotestsum, stopped by a panic": (
        GOTESTSUM + "ERROR rerun aborted because previous run had a suspected panic",
        ["TestFlaky", "TestBroken"],
    ),
    "Playwright": (
        """
          1) [chromium] › a.spec.js:2:1 › cart › flaky ────────
          2) a.spec.js:3:1 › broken ────────
          1 failed
            a.spec.js:3:1 › broken ─────────
          1 flaky
            [chromium] › a.spec.js:2:1 › cart › flaky ─────────
        Done.
        """,
        ["broken"],
    ),
    "CTest": (
        """
        1/2 Test #1: Cart.Flaky .......................***Failed    0.01 sec
        [  FAILED  ] Cart.Flaky (0 ms)
            Test #1: Cart.Flaky .......................   Passed    0.01 sec
        2/2 Test #2: Cart.Broken ......................***Failed    0.01 sec
        [  FAILED  ] Cart.Broken (0 ms)
        """,
        ["Cart.Broken"],
    ),
    "Gradle": (gradle("flaky() FAILED", "broken() FAILED", "broken() FAILED"), ["CartTest > broken()"]),
    "Gradle, with passes shown": (gradle("a() FAILED", "b() FAILED", "a() PASSED"), ["CartTest > b()"]),
    "Gradle, with no retries": (gradle("a() FAILED", "b() FAILED"), ["CartTest > a()", "CartTest > b()"]),
    "Gradle, set to fail on flaky tests": (gradle("a() FAILED", "a() PASSED"), ["CartTest > a()"]),
    "Gradle, cut short": (gradle("a() FAILED", end=""), ["CartTest > a()"]),
    "Gradle, where another task reports the failure": (
        gradle(
            "a() FAILED", end="Execution failed for task ':all'.\n> There were failing tests.\nBUILD FAILED"
        ),
        ["CartTest > a()"],
    ),
    "pytest, passing with another Python": (
        "test_a.py::test_a FAILED [100%]\ntest_a.py::test_a PASSED [100%]",
        ["test_a.py::test_a"],
    ),
}


@pytest.mark.parametrize("runner", LOGS)
def test_only_tests_that_failed_in_the_end_are_listed(runner):
    log, expected = LOGS[runner]
    assert [failure.test for failure in triage_text(dedent(log)).failures] == expected


@pytest.mark.parametrize(
    "log",
    [
        SUREFIRE_FLAKE,
        "=== FAIL: shop TestFlaky (0.00s)\nDONE 2 runs, 2 tests, 1 failure in 1s",
        gradle("a() FAILED", end="2 tests completed, 1 failed\nBUILD SUCCESSFUL in 2s"),
        "RERUN test_a.py::test_a\nE   AssertionError\n===== 1 passed, 1 rerun in 0.35s =====",
        " LOGGING RETRY ERRORS  flaky\n    AssertionError: no\nTests:       2 passed, 2 total",
    ],
)
def test_after_flaky_tests_the_later_error_is_the_cause(log):
    triage = triage_text(f"{log}\nupload: 403 Forbidden")
    assert (triage.fixable, triage.kind) == (False, "permission")
    triage = triage_text(f"{log}\nerror: the bundle is too large")
    assert [failure.message for failure in triage.failures] == ["error: the bundle is too large"]


def test_a_retry_is_matched_to_a_failure_far_earlier_in_the_log(monkeypatch):
    monkeypatch.setattr(log_steps, "PIECE", 100_000)
    log = SUREFIRE_FLAKE.replace("\n\n", "\n[INFO] Running" * 50_000 + "\n") + SUREFIRE_FAILURE
    assert [failure.test for failure in triage_log([log.encode()]).failures] == ["shop.CartTest.rows(int)[2]"]


def report(suite, *attempts):
    cases = "".join(
        f'<testcase classname="{suite}" name="{name.rstrip("!")}">{"<failure/>" * ("!" in name)}</testcase>'
        for name in attempts
    )
    return f'<testsuite name="{suite}">{cases}</testsuite>'


@pytest.mark.parametrize(
    ("xml", "expected"),
    [
        (report("shop.CartTest", "a!", "b!", "c", "a", "b!"), ["shop.CartTest::b"]),
        (report("example.com/shop", "TestA!", "TestA!", "TestA"), []),
        (report("cart.test.js", "same title!", "same title"), ["cart.test.js::same title"]),
        (report("shop.CartTest", "[1]!", "[2]", "[1]", "[2]"), ["shop.CartTest::[1]"]),
        (report("shop", "TestA!") + report("shop", "TestA"), ["shop::TestA"]),
    ],
)
def test_a_report_that_lists_each_attempt_is_read_by_the_last(xml, expected):
    triage = triage_cases(read_junit(f"<testsuites>{xml}</testsuites>".encode()))
    assert [failure.test for failure in triage.failures] == expected
