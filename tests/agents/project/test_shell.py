"""Where the commands of a shell script run, and with which words."""

import pytest

from agents.project.shell import every_call, read_calls


@pytest.mark.parametrize("read", [read_calls, every_call])
@pytest.mark.parametrize(
    ("script", "calls"),
    [
        ("pushd a; make; popd; pytest", [("a", "make"), ("", "pytest")]),
        ("pushd a; pushd b; popd >/dev/null; pytest", [("a", "pytest")]),
        ("d=src; (pytest $d)", [("", "pytest src")]),
        ("d=src; (cd a; d=lib); pytest $d", [("", "pytest src")]),
    ],
)
def test_folders_and_variables_follow_the_shell(read, script, calls):
    found = [(call.folder, call.text) for call in read(script) if call.words[0] != ":"]
    assert found == calls
