from agents.reports.tap import read_tap


def read(text):
    return {" > ".join(test.names): test.status for test in read_tap(text)}


NESTED = """TAP version 14
# Subtest: test/a.js
    # Subtest: adds
        ok 1 - should be equal
        not ok 2 - should be equal
          ---
          diff: |
            ok 9 - this is text
          ...
        1..2
    not ok 1 - adds # time=3ms
    # Subtest: rounds
        ok 1
        1..1
    ok 2 - rounds # time=1ms
    1..2
not ok 1 - test/a.js # time=90ms
"""


def test_a_subtest_is_a_test_and_its_points_are_assertions():
    assert read(NESTED) == {"test/a.js > adds": "failed", "test/a.js > rounds": "passed"}
    assert "this is text" in read_tap(NESTED)[0].message


def test_a_file_that_fails_after_its_subtests_passed_is_an_error():
    assert read(NESTED.replace("    not ok", "    ok"))["test/a.js"] == "error"


def test_flat_points_take_their_heading_and_directives():
    text = "noise\r\n# adds\r\nok 1 equal\r\nnot ok 2 later # TODO\r\n# rounds\r\nnot ok 3\r\n1..3\r\n"
    assert read(text) == {"adds > equal": "passed", "adds > later": "skipped", "rounds": "failed"}


def test_a_run_that_was_stopped_keeps_the_files_that_finished():
    assert read(NESTED + "# Subtest: test/b.js\n    ok 1 - half\n").keys() == read(NESTED).keys()


def test_other_output_is_not_tap():
    assert read_tap("ok  \texample.com/calc\t0.1s\nnot ok at all\n") is None


def test_deep_nesting_is_cut_off():
    text = "1..1\n" + "".join(f"{' ' * depth}ok - a\n" for depth in reversed(range(2000)))
    assert list(read(text).values()) == ["passed"]
