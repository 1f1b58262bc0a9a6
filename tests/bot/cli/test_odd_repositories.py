"""Repositories and disks as they really come. A command works, or one line names the cause."""

import os
import shutil
import subprocess
import sys

import pytest

from bot.demo import sample
from tests.support.rig import solo_fix

LATIN = os.fsdecode(b"caf\xe9.txt")


def fix(shell, model):
    model.script("solo", solo_fix(sample.GUARD))
    assert shell.remend("fix", sample.TITLE, "--workflow", "solo", "--apply", "--json") == 0, shell.err
    assert shell.json["outcome"] == "verified"
    assert "if not values:" in shell.read("shop/ratings.py")


@pytest.mark.slow
def test_sha_256_a_split_index_and_instructions_in_utf_16(shell, model):
    shutil.rmtree(shell.folder / ".git")
    shell.git("init", "--quiet", "--initial-branch=main", "--object-format=sha256")
    shell.git("config", "core.splitIndex", "true")
    shell.commit({"AGENTS.md": "Be brief, für all.\r\n".encode("utf-16"), ".gitattributes": "* text=auto\n"})
    shell.write({"shop/ratings.py": sample.RATINGS + "\n\nSTARS = 5\n"})
    fix(shell, model)
    assert "Be brief, für all.\n" in model.requests[0].text
    assert shell.remend("verify") == 0


@pytest.mark.slow
def test_file_names_that_are_not_utf_8(shell, model):
    shell.commit({LATIN: "old\n"})
    shell.write({LATIN: "mine\n", f"new-{LATIN}": "mine\n"})
    fix(shell, model)
    assert shell.read(LATIN) == "mine\n"
    assert shell.remend("show", shell.json["run"]) == 0
    shell.write({os.fsdecode(b"shop/th\xe9.py"): "try:\n    pass\nexcept Exception:\n    pass\n"})
    assert shell.remend("verify", "--json") == 0


def test_a_full_disk_is_named(shell, tmp_path):
    shell.write({"noise": os.urandom(900_000)})
    (tmp_path / "data").mkdir()
    small_disk = ["bwrap", "--dev-bind", "/", "/", "--size", "300000", "--tmpfs", tmp_path / "data"]
    done = subprocess.run(
        [*small_disk, sys.executable, "-m", "bot", "verify"], capture_output=True, text=True
    )
    assert done.returncode == 2
    assert "No space left on device" in done.stderr and done.stderr.count("\n") == 1
