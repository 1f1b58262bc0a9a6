"""The wording of the command line's help and of `remend triage`."""

import pytest

from bot.cli import main


@pytest.mark.parametrize(
    ("log", "verdict"),
    [
        ("FAILED tests/test_a.py::test_a - assert 1 == 2\n", "A patch could fix this."),
        ("curl: (6) Could not resolve host: example.com\n", "No patch can fix this."),
    ],
)
def test_triage_says_whether_a_patch_could_fix_the_failure(tmp_path, capsys, log, verdict):
    (tmp_path / "log").write_text(f"{log}##[error]Process completed with exit code 1.\n")
    assert main(["triage", str(tmp_path / "log")]) == 0
    assert verdict in capsys.readouterr().out


@pytest.mark.parametrize("arguments", [["--help"], ["doctor", "--help"]])
def test_the_help_says_that_doctor_tells_how_to_fix_problems(capsys, arguments):
    with pytest.raises(SystemExit):
        main(arguments)
    assert "say how to fix any problem" in " ".join(capsys.readouterr().out.split())
