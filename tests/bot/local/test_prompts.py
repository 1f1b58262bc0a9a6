"""The task that a prompt from an editor becomes."""

import pytest

from agents.errors import InputError
from bot.config.remend_yml import Config
from bot.config.settings import Settings
from bot.demo import sample
from bot.local.caller import Caller
from bot.local.prompts import EditorAttachment, EditorPrompt
from tests.support import ci


@pytest.fixture
def user(make_user):
    return make_user(sample.FILES | {".gitignore": ".env\n"})


def draft(user, text, *attachments):
    with user.open() as clone:
        return EditorPrompt(text, attachments).draft(
            Caller(Settings(data_dir=user.folder.parent)), clone, Config()
        )


@pytest.mark.parametrize(
    "text", [sample.TITLE, "Show a hint when git says fatal: Could not resolve host: example.com"]
)
def test_a_sentence_is_no_failing_check_and_rules_no_patch_out(user, text):
    task, answer = draft(user, text)
    assert (task.text, task.check, answer) == (text, None, None)


def test_a_log_that_no_patch_can_fix_is_answered(user):
    assert "A download or a remote service failed" in draft(user, ci.OFFLINE.log).answer


def test_a_log_that_was_just_saved_is_triaged_without_a_word(user):
    user.write({"build.log": ci.failed().log})
    task, _ = draft(user, "", EditorAttachment("build.log", user.folder / "build.log"))
    assert (task.check.command, task.check.errors) == (ci.COMMAND, ["test_stars"])
    with pytest.raises(InputError, match="nothing to fix"):
        draft(user, "", EditorAttachment("README.md", user.folder / "README.md"))


def test_a_link_to_an_ignored_file_is_not_read(user):
    user.write({".env": "KEY=kiwi\n"})
    task, _ = draft(user, sample.TITLE, EditorAttachment(".env", user.folder / ".env"))
    assert "kiwi" not in task.model_dump_json() and "`.env` was not read" in task.notes[0]
