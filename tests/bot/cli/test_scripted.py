import os
from unittest import mock

import pytest

ANSWER = """\
reproducer:
  - list_files:
  - read_file: {path: shop/ratings.py, start: 1, end: 2}
    reply: {text: It divides by the number of ratings.}
"""


@pytest.fixture
def scripted(shell, tmp_path):
    def run(script, *arguments):
        (tmp_path / "replies.yml").write_text(script)
        with mock.patch.dict(os.environ, REMEND_AGENT_MODELS="reproducer=openai/another"):
            return shell.remend("scripted", tmp_path / "replies.yml", *arguments)

    return run


def test_the_file_replaces_every_configured_model(scripted, shell, model):
    assert scripted(ANSWER, "fix", "Why does it crash?", "--json") == 0
    assert shell.json["answer"] == "It divides by the number of ratings."
    assert [step["id"] for step in shell.json["steps"]] == ["reproducer-1", "reproducer-2"]
    assert model.requests == []


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("", "must give a list of replies for each agent"),
        ("patch: [", "is not valid YAML"),
        ("pach: [{reply: {text: a}}]", "`pach` is not an agent"),
        ("patch: {reply: {text: a}}", "`patch` must be a list of replies"),
        ("patch: [{reply: a}]", "`patch` must be a list of replies"),
        ("patch: [{list_files: }]", "the last reply of `patch` must call submit_patch or reply"),
    ],
)
def test_a_bad_script_is_refused(scripted, shell, script, cause):
    assert scripted(script, "fix", "It crashes") == 2
    assert cause in shell.err


def test_a_command_is_required(scripted, shell):
    assert scripted(ANSWER) == 2
    assert "name a command to run" in shell.err
