"""`remend fix`, `replay` and `show`."""

import pytest

from bot.demo import sample
from bot.demo.model import ScriptedFailure, call
from bot.store import SQLITE_FILE
from tests.support import manifests
from tests.support.environments import needs
from tests.support.rig import edit, patch, reply, solo_fix
from tests.support.world import calls


def test_fix_show_and_replay(shell, model):
    assert shell.remend("fix", sample.TITLE, "--json") == 0
    first = shell.json
    assert (first["outcome"], first["baseline"]) == ("verified", shell.git("rev-parse", "HEAD").strip())
    assert first["steps"][0] == {"id": "reproducer-1", "agent": "reproducer"}
    assert {each["agent"]: each["model_calls"] for each in first["agents"]} == calls(model)
    assert sum(each["tokens"] for each in first["agents"]) == first["tokens"]
    assert "patch-1" in shell.err
    how_to_reply = f'To reply: remend replay {first["run"]} patch "YOUR FEEDBACK"'
    assert how_to_reply in shell.err
    assert shell.git("status", "--porcelain") == ""

    assert shell.remend("show", first["run"], "--json") == 0
    assert shell.json.items() <= first.items()
    assert shell.remend("show", first["run"]) == 0
    assert "Verified" in shell.out and how_to_reply in shell.out

    model.requests.clear()
    assert shell.remend("replay", first["run"], "patch", sample.REMARK) == 0
    assert calls(model) == {"patch": 1, "review": 1}
    shell.git("apply", stdin=shell.out.encode())
    assert "The mean to one decimal" in shell.read("shop/ratings.py")
    assert shell.read("tests/test_no_reviews.py") == sample.NEW_TEST

    model.script("context", reply("Because it divides."))
    assert (shell.remend("replay", first["run"], "context", "Why?"), shell.out) == (
        0,
        "Because it divides.\n",
    )
    assert shell.remend("replay", first["run"], "lexer", "Hello") == 2
    assert "patch-2" in shell.err


@pytest.mark.slow
def test_apply_merges_into_uncommitted_edits_and_a_revision_replaces_it(shell, model):
    note = edit("# Shop", "# Shop, revised", "README.md")
    model.script("patch", patch(sample.GUARD, note), patch(edit("# Shop, revised", "# Shop", "README.md")))
    shell.write({"shop/ratings.py": sample.RENAMED, "notes.txt": "Mine.\n"})
    assert shell.remend("fix", sample.TITLE, "--base", "HEAD", "--apply", "--json") == 0
    assert shell.json["baseline"] == shell.git("rev-parse", "HEAD").strip()
    assert "it has uncommitted edits" in model.requests[0].text
    assert "+    if not scores:" in shell.err
    assert "revised" in shell.read("README.md")

    assert shell.remend("replay", shell.json["run"], "patch", "Leave the README.", "--apply") == 0
    assert (
        shell.git("status", "--porcelain")
        == " M shop/ratings.py\n?? notes.txt\n?? tests/test_no_reviews.py\n"
    )
    assert "if not scores:" in shell.read("shop/ratings.py")


@pytest.mark.slow
@pytest.mark.parametrize("terminal", [True, False])
def test_an_applied_patch_is_shown_once_on_a_terminal_and_still_reaches_a_pipe(shell, monkeypatch, terminal):
    monkeypatch.setattr("sys.stdout.isatty", lambda: terminal)
    assert shell.remend("fix", sample.TITLE, "--apply") == 0
    assert "+    if not values:" in shell.err
    assert ("+    if not values:" in shell.out) is not terminal


@pytest.mark.slow
def test_apply_changes_nothing_on_a_conflict_with_an_edit_made_during_the_run(shell, model):
    mine = sample.RATINGS.replace("(values):\n", "(values):\n    assert values\n")
    model.script("review", lambda asked: shell.write({"shop/ratings.py": mine}) or sample.APPROVE)
    assert shell.remend("fix", sample.TITLE, "--apply") == 1
    assert "conflicts with your edits:\n  shop/ratings.py" in shell.err
    assert (shell.read("shop/ratings.py"), shell.git("status", "--porcelain")) == (
        mine,
        " M shop/ratings.py\n",
    )


@pytest.mark.slow
def test_apply_keeps_the_line_endings_of_the_working_copy(shell):
    shell.git("config", "core.autocrlf", "true")
    (shell.folder / "shop/ratings.py").unlink()
    shell.git("checkout", "shop/ratings.py")
    assert shell.remend("fix", sample.TITLE, "--apply") == 0
    assert "    if not values:\r\n" in shell.read("shop/ratings.py")


@pytest.mark.slow
def test_the_patch_of_a_latin_1_file_applies_and_keeps_every_other_byte(shell, model, tmp_path):
    source = b"# coding: latin-1\r\n# caf\xe9\r\n" + sample.RATINGS.replace("\n", "\r\n").encode().rstrip()
    shell.commit({"shop/ratings.py": source})
    model.script("solo", solo_fix(sample.GUARD))
    (tmp_path / "issue.md").write_bytes(b"\xef\xbb\xbfNo stars\r\n<!-- hidden -->\r\nIt crashes.\r\n")
    assert shell.remend("fix", "--issue", tmp_path / "issue.md", "--workflow", "solo", "--json") == 0
    assert '"issue">\nNo stars\n' in model.requests[0].text
    assert "hidden" not in model.requests[0].text
    shell.git("apply", stdin=shell.json["patch"].encode())
    guarded = source.replace(b"(values):\r\n", b"(values):\r\n    if not values:\r\n        return 0.0\r\n")
    assert (shell.folder / "shop/ratings.py").read_bytes() == guarded


def test_without_a_sandbox_no_code_runs_and_the_outcome_says_so(shell, hide_bubblewrap):
    assert shell.remend("fix", sample.TITLE, "--json") == 0
    assert shell.json["outcome"] == "unverified"
    assert "bubblewrap" in shell.json["cause"]
    assert shell.json["evidence"]["before"] is None or shell.json["evidence"]["before"]["exit_code"] is None


def test_no_patch_exits_with_1(shell, model):
    model.script("reproducer", ScriptedFailure(401, "Incorrect API key"))
    assert shell.remend("fix", sample.TITLE, "--json") == 1
    assert (shell.json["outcome"], shell.json["patch"]) == ("failed", "")


@pytest.mark.parametrize(
    ("args", "variables", "cause"),
    [
        (["fix"], {}, "nothing to fix"),
        (["fix", "x"], {"REMEND_MODEL": ""}, "REMEND_MODEL"),
        (["fix", "x"], {"REMEND_MAX_STEPS": "many"}, "REMEND_MAX_STEPS"),
        (["fix", "x", "--repo", "absent"], {}, "absent"),
        (["fix", "--issue", "absent.md"], {}, "absent.md"),
        (["show", "absent"], {}, "no run 'absent'"),
        (["replay", "absent", "patch", "x"], {}, "no run 'absent'"),
    ],
)
def test_bad_input_gets_one_line_that_names_the_cause(shell, monkeypatch, args, variables, cause):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert (shell.remend(*args), shell.out, shell.err.count("\n")) == (2, "", 1)
    assert cause in shell.err


@pytest.mark.slow
def test_a_large_file_that_many_steps_carry_is_stored_once(shell, model, tmp_path, hide_bubblewrap):
    shell.commit({"prices.txt": (prices := "".join(f"item {n} costs {n}\n" for n in range(50_000)))})
    model.script("solo", solo_fix(edit("item 7 costs 7\n", "item 7 costs 8\n", "prices.txt")))
    assert shell.remend("fix", sample.TITLE, "--workflow", "solo", "--json") == 0
    for n in range(3):
        model.script("solo", solo_fix(call("write_file", path="notes.md", content=f"Take {n}\n")))
        assert shell.remend("replay", shell.json["run"], "solo", f"Note take {n}.", "--json") == 0
    assert "+item 7 costs 8" in shell.json["patch"] and "+Take 2" in shell.json["patch"]
    assert (tmp_path / "data" / SQLITE_FILE).stat().st_size < 2 * len(prices)


@pytest.mark.slow
@needs("npm")
def test_apply_locks_again_when_the_working_copy_has_another_new_dependency(shell, model):
    shell.commit(manifests.FILES)
    model.script("patch", patch(sample.GUARD, *manifests.adding("icons", "Allow no ratings.")))
    shell.write(
        {"package.json": manifests.manifest("fonts"), "package-lock.json": '{"lockfileVersion": 3}\n'}
    )
    assert shell.remend("fix", sample.TITLE, "--base", "HEAD", "--apply") == 0
    assert shell.read("package.json") == manifests.manifest("fonts", "icons")
    assert manifests.locked(shell.read("package-lock.json")) == ["fonts", "icons"]
