"""`remend fix` on a working copy with uncommitted work."""

import shutil

import pytest

from bot.demo import sample
from bot.demo.model import call, says
from bot.local.uncommitted import require_committed
from tests.support.rig import solo_fix
from tests.support.working_copies import UserFolder

EDITED = sample.RATINGS + "\n\ndef best(ratings):\n    return max(ratings)\n"
SOLO = ("fix", sample.TITLE, "--workflow", "solo", "--json")


def prune(shell):
    shell.git("reflog", "expire", "--expire=now", "--all")
    shell.git("gc", "--quiet", "--prune=now")


@pytest.mark.slow
def test_the_repair_sees_uncommitted_work_but_no_ignored_file(shell, model):
    shell.write({"shop/ratings.py": EDITED, "notes.txt": "Mine.\n", ".gitignore": ".env\n", ".env": "K=kiwi"})
    look = says("I look.", call("run", command="cat notes.txt .env"), call("search_text", pattern="best|K="))
    model.script("solo", look, solo_fix(sample.GUARD))
    before = shell.state(), shell.git("for-each-ref"), shell.git("status", "--porcelain")
    assert shell.remend(*SOLO) == 0
    seen, result = model.requests[-1].text, shell.json
    assert "Mine." in seen and "def best" in seen and "kiwi" not in seen
    assert result["outcome"] == "verified"
    assert "+def best" not in result["patch"] and "notes.txt" not in result["patch"]
    assert (shell.state(), shell.git("for-each-ref"), shell.git("status", "--porcelain")) == before

    prune(shell)
    assert shell.remend("show", result["run"], "--json") == 0
    shell.git("worktree", "add", "--quiet", "--detach", "../baseline", shell.json["baseline"])
    shell.folder = shell.folder.parent / "baseline"
    assert shell.read("shop/ratings.py") == EDITED and not (shell.folder / ".env").exists()
    shell.git("apply", stdin=result["patch"].encode())
    shell.git("fsck", "--strict")


@pytest.mark.slow
@pytest.mark.parametrize("edits", [{}, {"shop/ratings.py": EDITED, "library/stars.txt": "6\n"}])
def test_a_run_is_replayed_after_its_commits_are_pruned(shell, model, edits):
    library = UserFolder(shell.folder.parent / "library", {"stars.txt": "5\n"})
    shell.git(
        "-c", "protocol.file.allow=always", "submodule", "--quiet", "add", str(library.folder), "library"
    )
    shell.commit({})
    shell.commit({"first.txt": "To be reset.\n"})
    shell.commit({"second.txt": "Also to be reset.\n"})
    shell.write(edits)
    model.script("solo", solo_fix(sample.GUARD))
    assert shell.remend(*SOLO) == 0
    run = shell.json["run"]
    shell.git("reset", "--quiet", "--hard", "--recurse-submodules", "HEAD~2")
    prune(shell)

    look = says("I look.", call("run", command="cat second.txt library/stars.txt"))
    model.script("solo", look, solo_fix(call("write_file", path="shop/notes.md", content="Noted.\n")))
    assert shell.remend("replay", run, "solo", "Add a note.", "--apply", "--json") == 0
    assert f"Also to be reset.\n{edits.get('library/stars.txt', '5')}".strip() in model.requests[-1].text
    assert shell.json["outcome"] == "verified"
    status = shell.git("status", "--porcelain")
    assert status == " M shop/ratings.py\n?? shop/notes.md\n?? tests/test_no_reviews.py\n"
    shell.git("fsck", "--strict")

    shutil.rmtree(shell.folder.parent / "data/baselines")
    assert shell.remend("replay", run) == 2 and "no longer has" in shell.err
    assert shell.remend("show", run, "--json") == 0


@pytest.mark.slow
def test_an_uncommitted_test_can_be_the_one_to_repair(shell):
    shell.write({"tests/test_no_reviews.py": sample.NEW_TEST})
    assert shell.remend("fix", "--test", sample.COMMAND, "--json") == 0
    assert shell.json["outcome"] == "verified" and "test_no_reviews" not in shell.json["patch"]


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
def test_with_a_base_an_uncommitted_test_is_refused_before_any_model_call(shell, model, path, command):
    shell.write({path: sample.NEW_TEST})
    assert shell.remend("fix", sample.TITLE, "--test", command, "--base", "HEAD") == 2
    [line] = shell.err.splitlines()
    assert f"{path}, but the repair starts from HEAD: commit that" in line
    assert not model.requests


def test_other_uncommitted_files_are_no_obstacle(shell):
    edited = ["shop/ratings.py", "report.xml", "tests/test_new.py"]
    shell.write(dict.fromkeys(edited, ""))
    command = "pytest tests shop/ratings.py --junitxml report.xml"
    warning = require_committed(command, "HEAD", shell.folder, edited, sample.FILES)
    assert warning.endswith("does not see: tests/test_new.py")
