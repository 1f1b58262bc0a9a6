"""Each terminal command in each kind of clone. It works, or one line names the cause."""

import shutil

import pytest

from bot.demo import sample
from bot.demo.model import call
from tests.support.rig import solo_fix
from tests.support.working_copies import UserFolder

FIXED = sample.RATINGS.replace("    return round", "    if not values:\n        return 0.0\n    return round")
FIX = {"shop/ratings.py": FIXED, "tests/test_no_reviews.py": sample.NEW_TEST}


@pytest.fixture(autouse=True)
def _no_workflow(monkeypatch):
    for name in ("GITHUB_STEP_SUMMARY", "GITHUB_BASE_REF"):
        monkeypatch.delenv(name, raising=False)


def clone(shell, *options):
    """Clone the shell's repository, and move the shell into the clone."""
    shell.git("config", "uploadpack.allowFilter", "true")
    shell.git("clone", "--quiet", *options, shell.folder.as_uri(), "../clone")
    shell.folder = shell.folder.parent / "clone"


def sparse(shell):
    clone(shell, "--filter=blob:none", "--sparse")
    shell.git("sparse-checkout", "set", "--sparse-index", "shop", "tests")


def worktree(shell):
    shell.git("worktree", "add", "--quiet", "../linked")
    shell.folder = shell.folder.parent / "linked"


def submodules(shell):
    library = UserFolder(shell.folder.parent / "library", {"stars.txt": "5\n"})
    shell.git(
        "-c", "protocol.file.allow=always", "submodule", "--quiet", "add", str(library.folder), "library"
    )
    shell.commit({})


def no_commit(shell):
    shutil.rmtree(shell.folder / ".git")
    shell.git("init", "--quiet")


KINDS = {
    "shallow": lambda shell: clone(shell, "--depth=1"),
    "partial": lambda shell: clone(shell, "--filter=blob:none"),
    "sparse": sparse,
    "worktree": worktree,
    "detached": lambda shell: shell.git("switch", "--quiet", "--detach"),
    "submodules": submodules,
    "no commit": no_commit,
}
QUICK = ("shallow", "no commit")


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind", [pytest.param(kind, marks=() if kind in QUICK else pytest.mark.slow) for kind in KINDS]
)
def test_each_command_in_each_kind_of_clone(shell, model, tmp_path, monkeypatch, kind):
    shell.commit({"docs/guide.md": "A second commit, and a folder that a sparse checkout lacks.\n"})
    KINDS[kind](shell)
    monkeypatch.chdir(shell.folder)
    (tmp_path / "issue.md").write_text(sample.TITLE)
    model.script("solo", solo_fix(sample.GUARD))
    locate, doctor = ["locate", "--issue", tmp_path / "issue.md"], ["doctor", "--repo", "."]
    fix, verify = ["fix", sample.TITLE, "--workflow", "solo", "--json"], ["verify", "--json"]
    if kind == "no commit":
        for command in (locate, doctor, fix, verify):
            assert shell.remend(*command) == 2
            assert shell.err.endswith("has no commit 'HEAD'\n") and shell.err.count("\n") == 1
        return

    assert shell.remend(*locate) == 0 and "shop/ratings.py" in shell.out
    assert shell.remend(*doctor) == 0 and "2 passed" in shell.out
    assert (shell.remend(*fix, "--apply"), shell.json["outcome"]) == (0, "verified")
    run = shell.json["run"]
    assert (shell.remend(*verify), shell.json["outcome"]) == (0, "verified")
    model.script("solo", solo_fix(call("write_file", path="shop/notes.md", content="Noted.\n")))
    assert shell.remend("replay", run, "solo", "Add a note.", "--apply") == 0
    assert shell.remend("show", run) == 0 and "+Noted." in shell.out
    assert shell.remend("runs") == 0 and run in shell.out
    status = shell.git("status", "--porcelain")
    assert status == " M shop/ratings.py\n?? shop/notes.md\n?? tests/test_no_reviews.py\n"


@pytest.fixture
def on_a_branch(shell):
    shell.git("switch", "--quiet", "--create=fix")
    shell.commit(FIX)
    shell.git("switch", "--quiet", "main")


@pytest.mark.slow
@pytest.mark.parametrize("spec", ["blob:none", "tree:0"])
def test_a_partial_clone_fetches_a_base_that_only_the_remote_has(shell, on_a_branch, spec):
    clone(shell, f"--filter={spec}", "--branch=fix")
    assert shell.remend("verify", "--repo", shell.folder, "--base", "main", "--json") == 0
    assert shell.json["outcome"] == "verified"


def test_a_partial_clone_whose_remote_is_gone_says_so(shell, on_a_branch, tmp_path):
    clone(shell, "--filter=blob:none", "--branch=fix")
    shell.git("remote", "set-url", "origin", str(tmp_path / "gone"))
    assert shell.remend("verify", "--repo", shell.folder) == 2
    assert "lacks files that could not be fetched" in shell.err and shell.err.count("\n") == 1


@pytest.mark.parametrize(("branch", "target"), [("fix", ""), ("fix", "main"), ("develop", "")])
def test_a_shallow_checkout_without_its_base_is_refused(shell, monkeypatch, branch, target):
    shell.git("switch", "--quiet", f"--create={branch}")
    shell.commit({"shop/ratings.py": "broken"})
    shell.git("switch", "--quiet", "main")
    clone(shell, "--depth=1", f"--branch={branch}")
    shell.write({"report.txt": "untracked\n"})
    monkeypatch.setenv("GITHUB_BASE_REF", target)
    assert shell.remend("verify", "--repo", shell.folder) == 2
    assert "fetch-depth: 0" in shell.err and shell.err.count("\n") == 1


@pytest.mark.slow
def test_an_uncommitted_edit_in_a_submodule_is_tested(shell):
    submodules(shell)
    test = "import pathlib, unittest\nclass Stars(unittest.TestCase):\n    def test_stars(self):\n"
    test += "        self.assertEqual(pathlib.Path('library/stars.txt').read_text(), '5\\n')\n"
    shell.commit({"tests/test_stars.py": test})
    shell.write({**FIX, "library/stars.txt": "6\n"})
    assert shell.remend("verify", "--json") == 1
    assert "test_stars" in shell.json["cause"]


@pytest.mark.parametrize(
    ("options", "log"),
    [
        ([], "Third Second First"),
        (["--depth=2"], "Third Second"),
        (["--filter=blob:none"], "Third Second First"),
        (["--filter=tree:0"], "Third Second First"),
    ],
)
def test_tests_see_the_clones_history_and_tags_under_uncommitted_edits(shell, options, log):
    shell.git("commit", "--quiet", "--amend", "--message=First")
    for message in ("Second", "Third"):
        shell.write({"README.md": message})
        shell.git("add", "--all")
        shell.git("commit", "--quiet", f"--message={message}")
    shell.git("tag", "v1.0", "HEAD~")
    clone(shell, *options)
    shell.write({"README.md": "Not committed"})
    checks = [
        f"""test "$(git log --format=%s | grep -v 'under test' | xargs)" = '{log}'""",
        'test "$(git describe --tags --dirty --abbrev=0)" = v1.0',
        "git show HEAD:shop/ratings.py",
        "python -m unittest discover -s tests",
    ]
    assert shell.remend("verify", "--repo", shell.folder, "--test", " && ".join(checks), "--json") == 0
    assert shell.json["outcome"] == "checked"
