"""Each tool's way of printing a failure, cut down to what matters."""

from textwrap import dedent

import pytest

from agents.reports.triage import triage_text

OUTPUTS = {
    "pytest": (
        """
        ____________________________ TestSum.test_add[a::b - c] ____________________________
        >       assert add(1, 2) == 3
        E       assert -1 == 3

        tests/test_sum.py:7: AssertionError
        =========================== short test summary info ============================
        FAILED tests/test_sum.py::TestSum::test_add[a::b - c] - assert -1...
        """,
        ("tests/test_sum.py", 7, "tests/test_sum.py::TestSum::test_add[a::b - c]", "assert -1 == 3"),
    ),
    "pytest, cut short": (
        "tests/test_a.py::test_ok PASSED [ 1%]\ntests/test_a.py::test_b FAILED [ 2%]",
        ("tests/test_a.py", None, "tests/test_a.py::test_b", None),
    ),
    "unittest": (
        r"""
        ======================================================================
        ERROR: test_get (tests.test_db.DbTest)
        ----------------------------------------------------------------------
        Traceback (most recent call last):
          File "D:\a\shop\shop\tests\test_db.py", line 9, in test_get
            get()
          File "C:\hostedtoolcache\windows\Python\Lib\os.py", line 5, in get
            raise KeyError(key)
        KeyError: 'x'
        """,
        ("tests/test_db.py", 9, "tests.test_db.DbTest.test_get", "KeyError: 'x'"),
    ),
    "mypy": (
        'a.py:2: note: See here\na.py:3: error: Name "x" is not defined  [name-defined]',
        ("a.py", 3, None, 'error: Name "x" is not defined  [name-defined]'),
    ),
    "ruff": (
        "F401 [*] `os` imported but unused\n --> a.py:1:8\n  |\n1 | import os\n\nFound 1 error.",
        ("a.py", 1, None, "F401 [*] `os` imported but unused"),
    ),
    "ruff, concise": ("a.py:4:89: E501 Line too long", ("a.py", 4, None, "E501 Line too long")),
    "black": ("would reformat /home/runner/work/r/r/a.py", ("a.py", None, None, "would reformat")),
    "jest": (
        """
        FAIL src/sum.test.js (5.1 s)
          ● Console

          ● sum › adds

            expect(received).toBe(expected)

              at run (node_modules/expect/index.js:1:1)
              at Object.toBe (src/sum.test.js:4:17)
        """,
        ("src/sum.test.js", 4, "sum › adds", "expect(received).toBe(expected)"),
    ),
    "vitest": (
        """
         FAIL  |web| src/a.test.ts > sum > adds
        AssertionError: expected 2 to be 3
         ❯ src/a.test.ts:5:50
        ⎯⎯⎯⎯⎯[1/1]⎯
        """,
        ("src/a.test.ts", 5, "src/a.test.ts > sum > adds", "AssertionError: expected 2 to be 3"),
    ),
    "mocha": (
        "  1 failing\n\n  1) sum\n       adds:\n\n      Error: no\n      at Context.<anonymous> (m.js:2:5)",
        ("m.js", 2, "sum adds", "Error: no"),
    ),
    "bun": (
        "error: no\n      at <anonymous> (a.test.ts:3:1)\n(fail) sum > adds [1.00ms]",
        ("a.test.ts", 3, "sum > adds", "error: no"),
    ),
    "tsc": ("##[error]src/t.ts(1,7): error TS2322: No.", ("src/t.ts", 1, None, "error TS2322: No.")),
    "tsc, pretty": ("src/t.ts:1:7 - error TS2322: No.", ("src/t.ts", 1, None, "error TS2322: No.")),
    "eslint": (
        "\n/home/runner/work/r/r/a.js\n  1:1  warning  No  semi\n  2:3  error    'x' unused  no-x\n",
        ("a.js", 2, None, "'x' unused no-x"),
    ),
    "go test": (
        "--- FAIL: TestA (0.00s)\n    a_test.go:3: got 1\nFAIL",
        ("a_test.go", 3, "TestA", "a_test.go:3: got 1"),
    ),
    "go test -v": (
        "=== RUN   TestA\n    a_test.go:3: got 1\n=== RUN   B\n    a_test.go:9: ok\n--- FAIL: TestA (0s)",
        ("a_test.go", 3, "TestA", "a_test.go:3: got 1"),
    ),
    "gotestsum": (
        "=== FAIL: g TestA (0s)\n    a_test.go:3: no",
        ("a_test.go", 3, "TestA", "a_test.go:3: no"),
    ),
    "next": ("./app/(shop)/a.tsx:5:7\nType error: No.", ("app/(shop)/a.tsx", 5, None, "Type error: No.")),
    "go build": ("# example.com/g\n./g.go:2:11: undefined: x", ("g.go", 2, None, "undefined: x")),
    "cargo test": (
        "test adds ... FAILED\n\n---- adds stdout ----\nthread 'adds' (7) panicked at src/lib.rs:3:11:\nno\n",
        ("src/lib.rs", 3, "adds", "no"),
    ),
    "cargo build": (
        "warning: unused\n --> src/a.rs:1:1\n\nerror[E0308]: mismatched types\n --> src/lib.rs:4:21",
        ("src/lib.rs", 4, None, "error[E0308]: mismatched types"),
    ),
    "maven compiler": (
        "[ERROR] /D:/a/r/r/src/A.java:[25,31] cannot find symbol\n" * 2,
        ("src/A.java", 25, None, "cannot find symbol"),
    ),
    "surefire": (
        """
        [ERROR] Tests run: 1, Failures: 1, Errors: 0, Time elapsed: 0.1 s <<< FAILURE! -- in shop.CartTest
        [ERROR] shop.CartTest.adds -- Time elapsed: 0.01 s <<< FAILURE!
        java.lang.AssertionError: no
        \tat org.junit.Assert.fail(Assert.java:89)
        \tat shop.CartTest.adds(CartTest.java:12)
        """,
        ("shop/CartTest.java", 12, "shop.CartTest.adds", "java.lang.AssertionError: no"),
    ),
    "gradle": (
        "> Task :test FAILED\n\nCartTest > adds() FAILED\n    java.lang.AssertionError at CartTest.java:12\n",
        ("CartTest.java", 12, "CartTest > adds()", "java.lang.AssertionError at CartTest.java:12"),
    ),
    "kotlin": ("e: file:///github/workspace/A.kt:3:5 Unresolved", ("A.kt", 3, None, "Unresolved")),
    "gcc": (
        "a.c:1:17: warning: unused\na.c:2:27: error: ‘x’ undeclared\nmake: *** [Makefile:2: a] Error 1",
        ("a.c", 2, None, "error: ‘x’ undeclared"),
    ),
    "clang under pip": ("  a.c:1:10: fatal error: no file", ("a.c", 1, None, "fatal error: no file")),
    "inside a Docker build": ("#9 1.52 a.c:1:1: error: no", ("a.c", 1, None, "error: no")),
    "inside Turborepo": ("web:build: a.ts(1,1): error TS1: No.", ("a.ts", 1, None, "error TS1: No.")),
    "a Python script": (
        'Traceback (most recent call last):\n  File "gen.py", line 2, in <module>\n    f()\nValueError: no',
        ("gen.py", 2, None, "ValueError: no"),
    ),
    "any other tool": (
        "checking\nERROR: the docs are stale\ndone",
        (None, None, None, "ERROR: the docs are stale"),
    ),
}


@pytest.mark.parametrize("tool", OUTPUTS)
def test_the_failure_is_found(tool):
    output, expected = OUTPUTS[tool]
    triage = triage_text(dedent(output) if output.startswith("\n  ") else output)
    assert [(f.path, f.line, f.test, f.message) for f in triage.failures] == [expected]
    assert triage.fixable
    assert (expected[3] or "").split(" ")[0] in triage.excerpt
