import pytest

from bot.cli.uncommitted import require_committed
from bot.demo import sample


@pytest.mark.parametrize(
    ("path", "command"),
    [
        ("tests/test_new.py", "pytest ./tests/test_new.py::test_a"),
        ("tests/test_new.py", "cd tests && python -m unittest test_new"),
        ("tests/test_new.py", "python -m unittest tests.test_new.Case"),
        ("tests/test_ratings.py", "pytest tests/test_ratings.py -k new"),
        ("checks/test_new.py", "pytest checks/"),
        ("src/test/java/NewTest.java", "mvn test -Dtest=NewTest#empty"),
        ("repro.sh", "./repro.sh"),
    ],
)
def test_a_test_that_is_not_committed_is_refused_before_any_model_call(shell, model, path, command):
    shell.write({path: sample.NEW_TEST})
    assert shell.remend("fix", sample.TITLE, "--test", command) == 2
    [line] = shell.err.splitlines()
    assert f"{path}, but a repair starts from HEAD: commit that first" in line
    assert not model.requests


def test_other_uncommitted_files_are_no_obstacle(shell, capsys):
    edited = ["shop/ratings.py", "report.xml", "tests/test_new.py"]
    shell.write(dict.fromkeys(edited, ""))
    command = "pytest tests shop/ratings.py --junitxml report.xml"
    require_committed(command, shell.folder, edited, sample.FILES)
    assert capsys.readouterr().err.endswith("Commit these for it to see them: tests/test_new.py\n")
