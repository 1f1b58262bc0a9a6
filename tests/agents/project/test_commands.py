"""Reading every command of a shell text."""

import pytest

from agents.project.commands import CommandUsage, script_of
from agents.project.shell import UNKNOWN, every_call


@pytest.mark.parametrize(
    ("text", "calls"),
    [
        ("a || b | c 2>&1", ["a", "b", "c"]),
        ("echo 'a; b' > c && d", ["echo a; b > c", "d"]),
        ("a && b >> log", ["a", "b >> log"]),
        ("DAY=$(date) a > c", ["date", "a > c"]),
        ("if [ -f x ]; then a; fi", ["[", "a", "if"]),
        ("for f in x y; do a $f; done", [f"a {UNKNOWN}", "for x y"]),
        ("python - <<END\nimport os\nEND", ["python <<"]),
        ("$RUNNER tests # and; more", [f"{UNKNOWN} tests"]),
    ],
)
def test_every_call_is_found(text, calls):
    assert [" ".join(call.words) for call in every_call(text)] == calls


def test_text_that_cannot_be_read_may_run_anything():
    assert UNKNOWN in CommandUsage.read("echo 'a").programs


def test_the_file_that_a_call_runs():
    calls = every_call("(cd ci && bash -e check.sh a); ./lint b; python3 -u tools/run.py c")
    assert list(map(script_of, calls)) == ["ci/check.sh", "lint", "tools/run.py"]
