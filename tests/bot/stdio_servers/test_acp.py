"""`remend acp` as a subprocess, driven by the ACP SDK's client."""

import asyncio

import pytest
from acp import RequestError, schema

from bot.demo import sample
from bot.demo.model import call, says
from tests.support import ci
from tests.support.editors import AcpEditor
from tests.support.processes import Sleeper
from tests.support.world import calls

RATINGS = "shop/ratings.py"


@pytest.fixture
def with_model(env, model):
    scripted = {"MODEL": "openai/scripted", "MODEL_BASE_URL": model.url, "MODEL_API_KEY": "sk-the-model-key"}
    return env | {f"REMEND_{name}": value for name, value in scripted.items()}


@pytest.mark.slow
def test_a_repair_with_feedback_and_unsaved_edits(user, remend, with_model, model, tmp_path):
    (tmp_path / "link").symlink_to(user.folder)
    editor = AcpEditor(tmp_path / "link")
    file = editor.folder / RATINGS
    selection = schema.TextResourceContents(uri=f"{file.as_uri()}#L2:2", text="return round(sum(values)")

    def keep_typing():
        editor.buffers[RATINGS] += "# Typed while it asked.\n"
        return "allow_once"

    async def converse():
        async with editor.connected(remend, with_model):
            [commands] = editor.of_kind("available_commands_update")
            assert {"verify", "review", "findings", "bisect"} <= {c.name for c in commands.available_commands}

            editor.buffers[RATINGS], editor.decide = sample.RENAMED, keep_typing
            attached = schema.EmbeddedResourceContentBlock(resource=selection)
            assert await editor.send(sample.TITLE, attached) == "end_turn"
            assert "the user selected it" in model.requests[0].text
            assert list(editor.steps) == ["reproducer-1", "context-1", "context-2", "patch-1", "review-1"]
            assert (editor.steps["patch-1"].kind, editor.steps["patch-1"].locations[0].path) == (
                "edit",
                str(file),
            )
            plans = [{each.content: each.status for each in plan.entries} for plan in editor.of_kind("plan")]
            assert list(plans[0]) == ["Reproducer", "Context", "Patch", "Evidence", "Review"]
            assert any(plan["Patch"] == "in_progress" for plan in plans)
            assert set(plans[-1].values()) == {"completed"} and not editor.unfinished
            [patch] = editor.asked
            assert patch.title.startswith("Verified: ") and "Verified" in editor.said
            assert "</" not in editor.said  # A chat panel shows HTML as text.
            assert [diff.old_text for diff in patch.content] == [sample.RENAMED, None]
            assert "    if not scores:\n" in editor.buffers[RATINGS]
            assert editor.buffers[RATINGS].endswith("# Typed while it asked.\n")
            assert editor.buffers["tests/test_no_reviews.py"] == sample.NEW_TEST

            model.requests.clear()
            editor.decide, before = lambda: "reject_once", dict(editor.buffers)
            await editor.send(sample.REMARK)
            assert (calls(model), editor.buffers) == ({"patch": 1, "review": 1}, before)

            editor.decide = lambda: "allow_once"
            editor.buffers[RATINGS] = before[RATINGS].replace("(scores):\n", '(scores):\n    """Mine."""\n')
            await editor.send("/apply")
            assert "conflicts with your edits" in editor.said and len(editor.asked) == 2

            editor.buffers = before
            await editor.send("/apply")
            assert editor.buffers[RATINGS].count("if not scores:") == 1
            assert "The mean to one decimal" in editor.buffers[RATINGS]
            assert user.git("status", "--porcelain") == ""

            with pytest.raises(RequestError, match="no agent or step 'patch-7'"):
                await editor.send("patch-7: no new dependency")
            model.requests.clear()
            model.script("patch", sample.PATCH)
            await editor.send("context: it is in average")
            assert set(calls(model)) == {"context", "patch", "review"}
            assert "The mean" not in editor.buffers[RATINGS] and "# Typed" in editor.buffers[RATINGS]

    asyncio.run(converse())


@pytest.mark.slow
def test_a_pasted_failure_survives_a_cancel_and_a_disconnect_and_reaches_the_files(
    user, remend, with_model, model
):
    user.write({RATINGS: ci.BROKEN})
    ci.script(model)
    sleeper, editor = Sleeper(), AcpEditor(user.folder, has_files=False)
    waiting = says("I wait.", call("run", command=sleeper.command))
    model.script("patch", waiting, waiting, ci.MEND)

    async def converse():
        async with editor.connected(remend, with_model):
            turn = asyncio.create_task(editor.send(f"Why this?\n{ci.failed().log}"))
            await editor.until(lambda: "patch-1" in editor.steps and sleeper.is_running())
            assert editor.of_kind("tool_call")[0].title == "Triaged the failure"
            with pytest.raises(RequestError, match="still answering"):
                await editor.send("Hello?")
            await editor.agent.cancel(session_id=editor.session)
            assert await turn == "cancelled"
            await editor.until(lambda: not sleeper.is_running())

            turn = asyncio.create_task(editor.send("Try again."))
            await editor.until(lambda: "patch-2" in editor.steps and sleeper.is_running())
            editor.process.stdin.close()
            assert await editor.process.wait() == 0 and not sleeper.is_running()
            await asyncio.gather(turn, return_exceptions=True)

        async with editor.connected(remend, with_model):
            prompts = [chunk.content.text[:9] for chunk in editor.of_kind("user_message_chunk")]
            assert prompts == ["Why this?", "Try again"] and "/resume" in editor.said
            assert list(editor.steps) == ["reproducer-1", "context-1", "patch-1", "patch-2"]
            turn = asyncio.create_task(editor.send("/resume"))
            await editor.until(sleeper.is_running)  # The command that was cut short runs again.
            await editor.agent.cancel(session_id=editor.session)
            await turn
            assert await editor.send("Do not wait.") == "end_turn"
            assert "Verified" in editor.said and user.read(RATINGS) == sample.RATINGS
            assert calls(model) == {"context": 1, "patch": 3, "review": 1}

    asyncio.run(converse())


def test_with_no_model_errors_name_their_cause_and_commands_work(user, remend, env, tmp_path):
    user.commit({RATINGS: ci.BROKEN})
    culprit, editor = user.git("rev-parse", "--short=7", "HEAD").strip(), AcpEditor(user.folder)
    open_file = schema.ResourceContentBlock(name="ratings.py", uri=(user.folder / RATINGS).as_uri())

    async def converse():
        async with editor.connected(remend, env):
            with pytest.raises(RequestError, match="not a git repository"):
                await editor.agent.new_session(cwd=str(tmp_path), mcp_servers=[])
            with pytest.raises(RequestError, match="no session 'absent'"):
                await editor.agent.load_session(cwd=str(user.folder), session_id="absent", mcp_servers=[])
            causes = {
                sample.TITLE: "REMEND_MODEL",
                "/apply": "no run",
                "/oops": "/bisect",
            }
            for text, cause in causes.items():
                with pytest.raises(RequestError, match=cause):
                    await editor.send(text)

            for command in ("/verify", "/verify accept"):
                await editor.send(command)
                assert "There is no change: the working copy is the same as" in editor.said

            await editor.send(f"/bisect {ci.COMMAND}", open_file)
            assert f"Broken by {culprit}" in editor.said
            user.write(
                {RATINGS: f"import json\n{sample.RATINGS}", "tests/test_no_reviews.py": sample.NEW_TEST}
            )
            await editor.send("/verify", open_file)
            assert "Not verified" in editor.said and "write `/verify` again" in editor.said
            assert editor.of_kind("tool_call") and not editor.unfinished
            await editor.send("/findings", open_file)
            assert "F401" in editor.said and "`/findings " in editor.said

    asyncio.run(converse())


@pytest.mark.slow
def test_a_review_and_findings_lead_to_repairs(user, remend, with_model, model):
    user.write({RATINGS: f"import json\n\n{sample.RATINGS}"})
    concern = {"path": RATINGS, "line": 1, "text": "It divides by zero.", "command": sample.COMMAND}
    test = call("write_file", path="tests/test_no_reviews.py", content=sample.NEW_TEST)
    verdict = call("submit_review", patch_ok=False, test_ok=True, reasons="A crash.", concerns=[concern])
    model.script("review", says("I look.", test, verdict), sample.APPROVE)
    model.script("patch", sample.PATCH, ci.edit("import json\n\n", ""))
    editor = AcpEditor(user.folder, has_files=False)

    async def converse():
        async with editor.connected(remend, with_model):
            await editor.send("/review the empty list")
            assert "the empty list" in model.requests[0].text and "+import json" in model.requests[0].text
            assert "1 bug shown by a failing test" in editor.said and "`/fix these`" in editor.said
            assert not editor.asked

            await editor.send("/fix these")
            assert "It divides by zero." in model.requests[1].text and "if not values" in user.read(RATINGS)
            await editor.send("/findings F401")
            assert "Verified" in editor.said and "import json" not in user.read(RATINGS)

    asyncio.run(converse())
