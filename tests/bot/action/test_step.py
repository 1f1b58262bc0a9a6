"""The action's last step, in this process: what it tells the runner, and what it keeps from tests."""

import os
import shutil
from unittest import mock

import pytest

from agents.errors import InputError
from bot.action import sandbox
from bot.action.step import main
from bot.action.workflow_commands import annotation
from bot.config.settings import Settings
from bot.demo import sample
from tests.support.actions import workflow_commands


@pytest.fixture
def step(job, capfd):
    def run(**variables):
        with mock.patch.dict(os.environ, {**job.env, "INPUT_TOKEN": job.token, **variables}):
            return main(), capfd.readouterr().out

    return run


@pytest.mark.slow
@pytest.mark.parametrize("persist_credentials", [True, False])
def test_the_token_fetches_the_base_and_never_reaches_a_test(job, step, persist_credentials):
    test = f"""\
import os, subprocess, unittest
class Token(unittest.TestCase):
    def test_it_is_out_of_sight(self):
        seen = str(os.environ) + subprocess.getoutput("git config --list")
        assert {job.token!r} not in seen and {job.login!r} not in seen
        assert not os.path.exists({str(job.workspace)!r}) and not os.path.exists({job.env["GITHUB_OUTPUT"]!r})
"""
    checkout = {"options": ["--depth=1", "--filter=blob:none"], "persist_credentials": persist_credentials}
    job.repo.git.git("config", "uploadpack.allowFilter", "true")
    job.repo.push("main", {"tests/test_token.py": test})
    job.pull_request({"README.md": "# The shop\n"}, **checkout)
    code, log = step(REMEND_NO_SANDBOX="1")
    assert (code, job.outputs) == (0, {"outcome": "checked"}), log
    assert "3 passed" in job.summary
    assert all(len(call.request.headers.get("Authorization", "").split()) <= 2 for call in job.repo.hub.calls)


@pytest.mark.slow
def test_a_tests_output_is_no_workflow_command(job, step):
    failure = "raise ValueError('\\n::add-mask::shop\\n##[warning]from a test')"
    job.pull_request({"shop/ratings.py": sample.RATINGS.replace("return round", f"{failure}  # ")})
    code, log = step()
    assert (code, job.outputs) == (1, {"outcome": "unverified"})
    assert "::add-mask::shop" in log and job.summary.startswith("### ")
    assert {command.partition(" ")[0] for command in workflow_commands(log)} <= {"::error", "::warning"}
    assert workflow_commands(log)[0].startswith("::error title=Unverified::")


def test_an_annotation_is_one_line_whatever_it_quotes():
    line = annotation("warning", "100%0A\n::error::no", file="a,line=9::b\r.py")
    assert line == "::warning file=a%2Cline=9%3A%3Ab%0D.py::100%250A%0A::error::no"


@pytest.mark.slow
def test_a_removed_test_is_marked_on_its_file_until_it_is_accepted(job, step):
    job.pull_request({"tests/test_ratings.py": sample.TESTS.rpartition("    def test")[0]})
    code, log = step()
    assert code == 1 and "`accept` input" in job.summary
    assert workflow_commands(log)[1].startswith("::error title=weakened,file=tests/test_ratings.py,line=")
    code, log = step(INPUT_ACCEPT="True")
    assert code == 0 and workflow_commands(log)[-1].startswith("::notice title=weakened,")


def test_a_change_that_alters_no_file_is_skipped(job, step):
    job.pull_request({})
    assert (step()[0], job.outputs) == (0, {"outcome": "skipped"})


@pytest.mark.parametrize(
    ("variables", "cause"), [({}, "Run actions/checkout first"), ({"INPUT_ACCEPT": "yes"}, "true or false")]
)
def test_a_wrong_workflow_fails_with_its_cause(job, step, variables, cause):
    code, log = step(**variables)
    assert (code, job.outputs) == (2, {"outcome": "unverified"})
    assert cause in job.summary and cause in workflow_commands(log)[0]


@pytest.fixture
def runner_image(tmp_path, monkeypatch):
    """A machine with no bubblewrap, old package lists and AppArmor's restriction. Its `sudo` is a fake."""
    folder, switch = tmp_path / "bin", tmp_path / "apparmor_restrict_unprivileged_userns"
    folder.mkdir()
    (folder / "cp").symlink_to(shutil.which("cp"))
    switch.write_text("1\n")
    (tmp_path / "bwrap").write_text(
        f'#!/bin/sh\nread on <{switch}\n[ "$on" = 0 ] && exec {shutil.which("bwrap")} "$@"\n'
        "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n"
    )
    (folder / "sudo").write_text(
        f"""#!/bin/sh
case "$*" in
*apt-get*update) : >{tmp_path}/lists ;;
*apt-get*install*bubblewrap) [ -e {tmp_path}/lists ] && {shutil.which("install")} {tmp_path}/bwrap {folder} ;;
*"sysctl --write kernel.{switch.name}=0") echo 0 >{switch} ;;
esac
"""
    )
    (folder / "sudo").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setattr(sandbox, "APPARMOR_SWITCH", switch)
    return switch


def test_githubs_runner_gets_a_sandbox(runner_image, tmp_path, monkeypatch):
    monkeypatch.setenv("RUNNER_ENVIRONMENT", "github-hosted")
    sandbox.prepare_sandbox(Settings(data_dir=tmp_path / "data"))
    assert shutil.which("bwrap") and runner_image.read_text() == "0\n"


def test_another_runner_keeps_its_restriction_and_runs_nothing(runner_image, tmp_path, monkeypatch):
    monkeypatch.setenv("RUNNER_ENVIRONMENT", "self-hosted")
    with pytest.raises(InputError, match=r"only in a sandbox.*Permission denied") as refusal:
        sandbox.prepare_sandbox(Settings(data_dir=tmp_path / "data"))
    assert runner_image.read_text() == "1\n" and "--no-sandbox" not in str(refusal.value)
