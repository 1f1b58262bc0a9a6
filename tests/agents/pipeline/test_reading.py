"""What each agent is shown before it asks, and what it is spared."""

import json
import re

import pytest

from agents.pipeline.stages import ROLES
from agents.roles.self_fix import SELF_FIX
from agents.roles.setup import SETUP
from bot.demo import sample
from bot.demo.model import call, says
from tests.support.rig import Crash, blame, patch, reject, reply
from tests.support.world import calls

AVERAGE = {"path": "shop/ratings.py", "symbol": "average", "intent": "It gives 0 for no ratings."}


def reproduce(*locations):
    done = call("submit_reproducer", command=sample.COMMAND, summary="No stars.", locations=locations)
    return says(
        "I saw it.", call("write_file", path="tests/test_no_reviews.py", content=sample.NEW_TEST), done
    )


def shown(model, agent):
    return next(request.text for request in model.requests if request.agent == agent)


@pytest.mark.slow
def test_locations_that_are_handed_on_need_no_call_and_can_be_replayed(rig, model):
    model.script("reproducer", reproduce(AVERAGE))
    assert rig.work().outcome == "verified"
    assert calls(model) == {"reproducer": 1, "patch": 1, "review": 1}
    assert rig.live == ["reproducer-1", "context-1", "patch-1", "review-1"]
    assert "average: It gives 0 for no ratings." in shown(model, "patch")
    assert "2|    return round(sum(values)" in shown(model, "patch")

    model.script("context", sample.LOCATE)
    model.script("patch", sample.PATCH)
    assert rig.replay("Look at stars too.", "context").outcome == "verified"
    assert calls(model) == {"context": 1, "patch": 1, "review": 1}
    assert all(said in shown(model, "context") for said in ("Look at stars too.", "It gives 0 for no"))

    assert rig.replay("Name it better.", "reproducer-1").outcome == "verified"
    assert calls(model)["context"] == 1


def test_a_location_may_be_a_file_that_the_patch_will_add(rig, model):
    new = {"path": "shop/empty.py", "new_file": True, "intent": "It holds the default rating."}
    model.script("reproducer", reproduce(AVERAGE, new))
    assert rig.work().outcome == "verified"
    assert "shop/empty.py (a new file): It holds the default rating." in shown(model, "patch")


@pytest.mark.slow
def test_only_the_agent_that_a_remark_is_for_is_asked_to_answer_it(rig, model):
    rig.work()
    rig.replay("Add a docstring.", "patch")
    last = {request.agent: request.text for request in model.requests}
    assert "an entry for each of feedback-1" in last["patch"]
    assert "an entry for each of" not in last["review"]


@pytest.mark.slow
def test_the_reviewer_is_shown_the_reply_to_a_remark_that_changed_nothing(rig, model):
    rig.work()
    model.script("patch", reply("There are no weights here. Should I add them?"))
    rig.replay("Handle weights too.", "patch")
    model.script("patch", sample.REVISE)
    assert rig.replay("Add a docstring.", "patch").outcome == "verified"
    assert "There are no weights here." in model.requests[-1].text
    assert model.requests[-1].agent == "review"


def test_a_crash_after_the_locations_records_them_once(rig, model):
    model.script("reproducer", reproduce(AVERAGE))
    rig.crash_at = lambda entries: getattr(entries[0], "agent", None) == "patch"
    with pytest.raises(Crash):
        rig.work()
    rig.crash_at = None
    model.script("patch", sample.PATCH)
    assert rig.work().outcome == "verified"
    assert [step for step in rig.run.steps if "context" in step] == ["context-1"]


@pytest.mark.slow
def test_self_fix_can_blame_locations_that_were_handed_on(rig, model):
    model.script("reproducer", reproduce(AVERAGE))
    model.script("review", reject("It is in stars."), sample.APPROVE)
    model.script("self-fix", blame("context"))
    noted = call(
        "submit_patch", title="Guard", summary="It is.", notes=[AVERAGE | {"line": 2, "text": "Why."}]
    )
    model.script(
        "patch", says("", sample.GUARD, noted), patch(sample.GUARD, call("delete_file", path="README.md"))
    )
    assert rig.work().outcome == "verified"
    assert "No remark here needs an entry in `answers`" in shown(model, "context")
    assert "- shop/ratings.py:2: Why." in shown(model, "review")


@pytest.mark.parametrize("wrong", [{"symbol": "averge"}, {"path": "tests/test_ratings.py", "symbol": None}])
def test_a_location_that_is_no_code_costs_the_test_nothing(rig, model, wrong):
    model.script("reproducer", reproduce(AVERAGE | wrong))
    assert rig.work().outcome == "verified"
    assert (calls(model)["reproducer"], calls(model)["context"]) == (1, 2)


def test_what_one_agent_read_reaches_the_next_as_source(make_rig, model):
    files = {
        "shop/money.py": "RATE = 3\n\n\ndef tax(price):\n    return price * RATE\n",
        "shop/ids.py": "SEED = 7\n",
    }
    look = says("", call("search_symbol", name="tax"), call("read_file", path="shop/ids.py"))
    model.script("reproducer", look, reproduce(AVERAGE))
    assert make_rig(files=files).work().outcome == "verified"
    for agent in ("patch", "review"):
        assert all(line in shown(model, agent) for line in ("5|    return price * RATE", "1|SEED = 7"))
    assert "3|        return 0.0" in shown(model, "review")


def test_the_function_that_is_called_comes_with_its_helper_and_its_whole_table(make_rig, model):
    rows = "".join(f"        ({number}, {number}),\n" for number in range(50))
    table = f"@pytest.mark.parametrize(\n    'a, b',\n    [\n{rows}    ],\n)\n"
    test = f"{table}def test_it(a, b):\n    assert backoff(a) == b\n"
    files = {
        "shop/retry.py": "def backoff(start):\n    return _steps(start)\n\n\ndef _steps(n):\n    return n\n",
        "shop/util.py": "def whoops():\n    raise ZeroDivisionError\n",
        "tests/test_retry.py": "import pytest\n" + "# Filler.\n" * 100 + test,
    }
    model.script("reproducer", reply("No."))
    rig = make_rig(
        files=files, task={"text": "A constant delay crashes\n\n`backoff(0)` gives ZeroDivisionError."}
    )
    rig.work()
    assert shown(model, "reproducer").partition('<data source="source">\n')[2].startswith("shop/retry.py")
    assert all(
        line in shown(model, "reproducer")
        for line in ("6|    return n", "(0, 0)", "(49, 49)", "1|import pytest")
    )


def test_agents_are_told_once_what_fails_already_and_that_tmp_is_emptied(make_rig, model):
    old = "import unittest\n\n\nclass Old(unittest.TestCase):\n    def test_old(self):\n        self.fail()\n"
    note = says("", call("run", command="echo a > /tmp/note"))
    model.script("reproducer", note, note, sample.REPRODUCE)
    assert make_rig(files={"tests/test_old.py": old}).work().outcome == "verified"
    for told in (model.requests[2].text, shown(model, "patch")):
        assert told.count("These tests fail without any change") == 1
        assert "test_old" in told.partition("These tests fail")[2]
    assert "/tmp is emptied" in model.requests[1].text


def test_the_first_call_does_not_wait_for_the_suite_nor_the_answer_for_its_end(make_rig, model):
    model.script("reproducer", reply("Which page?"))
    rig = make_rig(files={"tests/test_slow.py": "import time\ntime.sleep(3600)\n"})
    assert rig.work().answer == "Which page?"


def test_the_reviewers_commands_change_nothing_and_say_so(rig, model):
    model.script("review", says("", call("run", command="echo b >> README.md")), sample.APPROVE)
    assert rig.work().outcome == "verified"
    assert "thrown away" in rig.run.steps["review-1"].calls[0].result
    assert "joins the patch" not in json.dumps(model.requests[-1].body["tools"])
    assert "README.md" not in rig.run.changes_at(rig.run.head)


def test_every_tool_is_offered(rig, model):
    tools = [
        call("outline", path="shop/ratings.py"),
        call("find_references", name="average"),
        call("list_files"),
    ]
    more = [
        call("read_file", path="shop"),
        call("delete_file", path="README.md"),
        call("revert_file", path="README.md"),
    ]
    model.script("reproducer", says("", *tools, *more), reply("Done."))
    rig.work()
    offered = {tool["function"]["name"] for tool in model.requests[0].body["tools"]}
    assert offered >= {each["function"]["name"] for each in tools + more}
    made = rig.run.steps["reproducer-1"].calls
    assert [each.failed for each in made] == [False] * 6
    assert "shop/ratings.py" in made[3].result


@pytest.mark.parametrize("role", [*ROLES.values(), SELF_FIX, SETUP], ids=lambda role: role.name)
def test_what_every_request_repeats_stays_short(role):
    assert len(json.dumps([role.system, role.schemas])) < 9000


def test_scratch_files_last_and_a_cut_output_can_be_read_whole(rig, model):
    def read_on(asked):
        path = re.search(r"\$OUTPUTS/\w+\.txt", asked.text)[0]
        return says("", call("run", command=f"cat $SCRATCH/note; grep -x 10000 {path}; git log --format=%H"))

    first = says("", call("run", command="echo kept > $SCRATCH/note; seq 20000"))
    model.script("reproducer", first, read_on, reply("Done."))
    rig.work()
    cut, rest = (rig.run.steps[f"reproducer-{number}"].calls[0].result for number in (1, 2))
    assert "\n10000\n" not in cut
    assert rest.split()[3:] == ["kept", "10000", rig.baseline]
    assert not rig.run.changes_at(rig.run.tip)


def test_a_file_that_the_issue_names_is_in_the_first_prompts(make_rig, model):
    task = {"text": f"{sample.TITLE}\n\nIt should be as docs/stars.md says."}
    make_rig(files={"docs/stars.md": "A new product has a blank row.\n"}, task=task).work()
    for agent in ("reproducer", "context", "patch"):
        assert "1|A new product has a blank row." in shown(model, agent)
