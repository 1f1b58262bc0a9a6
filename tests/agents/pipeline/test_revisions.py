"""Feedback revises the patch. Nothing that was reviewed is lost, or weakened, in silence."""

import pytest

from agents import pipeline
from bot.demo import sample
from bot.demo.model import call, says
from tests.support.environments import needs
from tests.support.rig import blame, edit, patch, reject, reply, solo_fix
from tests.support.world import calls, heard

TEST = "tests/test_no_reviews.py"
NAME = "test_no_reviews_show_no_stars"
BY_NAME = f"python -m unittest tests.test_no_reviews.NoReviewsTest.{NAME}"
ASSERTION = '        self.assertEqual(stars([]), "")\n'
RENAME = edit(NAME, "test_no_stars", TEST)
LOOSEN = edit(ASSERTION, "        self.assertIsNotNone(stars([]))\n", TEST)
TEST_NONE = edit(ASSERTION, ASSERTION + ASSERTION.replace("[]", "None"), TEST)
GUIDE = "".join(f"Line {number} of a guide that is too long to retype.\n" for number in range(1000))
WRITE_GUIDE = call("write_file", path="GUIDE.md", content=GUIDE)
NODE_TEST = """\
const assert = require("node:assert");
const {{ test }} = require("node:test");
const {{ sum }} = require("../sum.js");

test("{}", () => {{
  {};
}});
"""
RESUBMIT_TEST = call("submit_reproducer", command=sample.COMMAND, summary="No stars.")


@pytest.mark.slow
def test_a_renamed_test_is_all_that_changes_and_still_proves_the_fix(rig, model):
    write = sample.REPRODUCE["tool_calls"][0]
    model.script("reproducer", says("", write, call("submit_reproducer", command=BY_NAME, summary="None.")))
    model.script("patch", patch(sample.GUARD, WRITE_GUIDE), reply("It is the empty list."), patch(RENAME))
    assert rig.work().revised is None
    first = {request.agent: request.body["messages"] for request in model.requests}
    rig.replay("What does it test?")

    ending = rig.replay("Nit: call it test_no_stars.", path=TEST, line=7)
    assert (ending.outcome, calls(model)) == ("verified", {"patch": 1, "review": 1})
    assert (ending.revised.paths, ending.revised.dropped) == ([TEST], [])
    assert rig.run.evidence_at(ending.step).tests[0].endswith("test_no_stars")
    for request in model.requests:
        messages = request.body["messages"]
        assert messages[: len(first[request.agent])] == first[request.agent]
        assert "def test_no" in messages[-1]["content"]
        assert "too long to retype" not in messages[-1]["content"]
    assert "It is the empty list." in str(model.requests[0].body)


@pytest.mark.slow
def test_one_revision_changes_the_code_the_tests_and_the_command(rig, model):
    rig.work()
    test = sample.NEW_TEST.replace("[]", '"n/a"').replace(NAME, "test_not_applicable")
    command = f"{sample.COMMAND} tests/test_text.py"
    revision = [
        edit("if not values:", 'if not values or values == "n/a":'),
        call("write_file", path="tests/test_text.py", content=test),
        call("submit_patch", title="Guard", summary="Both.", command=command),
    ]
    model.script("patch", says("", *revision))
    ending = rig.replay("Handle n/a too, with a test.", path="shop/ratings.py", line=2)
    evidence = rig.run.evidence_at(ending.step)
    assert (ending.outcome, evidence.command, len(evidence.tests)) == ("verified", command, 2)


@pytest.mark.slow
@pytest.mark.parametrize("workflow", ["staged", "solo"])
def test_a_weakened_assertion_waits_for_accept_through_later_revisions(make_rig, model, workflow):
    submit = solo_fix()["tool_calls"][-1] if workflow == "solo" else sample.SUBMIT
    comment = edit("return 0.0", "return 0.0  # new")
    model.script("solo", solo_fix(sample.GUARD), says("", LOOSEN, submit), says("", comment, submit))
    model.script("patch", sample.PATCH, patch(LOOSEN), patch(comment))
    rig = make_rig(task={"workflow": workflow})
    rig.work()
    for remark in ("Assert less.", "Add a comment."):
        ending = rig.replay(remark)
        assert (ending.outcome, "self-fix" in calls(model)) == ("unverified", False)
        assert f"`{NAME}` in {TEST} no longer asserts" in ending.question
    rig.journal.write(pipeline.accept(rig.run, "maintainer"))
    assert rig.work().outcome == "verified"


def test_a_changed_input_of_a_test_is_a_weakening_too(make_rig, model):
    test = sample.NEW_TEST.replace("stars([])", "stars(EMPTY)") + "\n\nEMPTY = list()\n"
    model.script("reproducer", says("", call("write_file", path=TEST, content=test), RESUBMIT_TEST))
    only_tuples = patch(edit("not values", "values == ()"), edit("list()", "tuple()", TEST))
    model.script("patch", sample.PATCH, only_tuples)
    rig = make_rig()
    rig.work()
    ending = rig.replay("Tidy it.")
    assert ending.outcome == "unverified"
    assert "As they were before this revision, these tests now fail" in ending.question


@pytest.mark.slow
def test_the_proof_must_still_fail_on_the_base(make_rig, model):
    passes = call("submit_patch", title="A", summary="B", command="python -m unittest tests/test_ratings.py")
    model.script("patch", sample.PATCH, says("", passes))
    rig = make_rig(config={"self_fixes": 0})
    rig.work()
    assert "passes before the patch" in rig.replay("Run the other tests.").cause
    assert "the command no longer shows the fault" in heard(model, "patch")


@pytest.mark.slow
def test_the_patch_is_merged_back_over_a_revised_test_and_revised_only_if_that_fails(rig, model):
    model.script("patch", patch(sample.GUARD, WRITE_GUIDE), patch(RENAME))
    rig.work()
    rig.replay("Rename the test.")
    model.script("reproducer", says("", TEST_NONE, RESUBMIT_TEST))
    ending = rig.replay("Test None too.", "reproducer")
    assert (ending.outcome, calls(model)) == ("verified", {"reproducer": 1, "review": 1})
    assert ending.revised.paths == [TEST]
    assert "test_no_stars" in rig.read(TEST)

    text = edit("stars(None)", 'stars("n/a")', TEST)
    model.script("reproducer", says("", text, RESUBMIT_TEST))
    model.script("patch", patch(edit("if not values:", 'if not values or values == "n/a":')))
    ending = rig.replay("Test n/a instead.", "reproducer")
    assert (ending.outcome, calls(model)) == ("verified", {"reproducer": 1, "patch": 1, "review": 1})
    assert "TypeError" in heard(model, "patch")
    assert rig.read("GUIDE.md") == GUIDE

    model.script("reproducer", sample.REPRODUCE)
    assert rig.replay("Write it again.", "reproducer").revised.dropped[0].path == TEST
    assert f"- {TEST}: some lines" in heard(model, "reproducer")


@pytest.mark.slow
def test_after_a_rewind_files_are_restored_whole_and_what_is_dropped_is_named(rig, model):
    news = call("write_file", path="NEWS", content="No crash.\n")
    model.script("patch", patch(sample.GUARD, WRITE_GUIDE, news))
    rig.work()
    preview = says("", call("restore_file", path="NEWS", preview=True))
    model.script("patch", preview, sample.PATCH, patch(call("restore_file", path="GUIDE.md")))
    ending = rig.replay("Look again.", "context")

    told = heard(model, "patch")
    assert "These files differ from the earlier patch: GUIDE.md, NEWS, shop/ratings.py." in told
    assert "- GUIDE.md: the whole change\n- NEWS: the whole change" in told
    assert "- NEWS: the whole change" in heard(model, "review")
    assert rig.read("GUIDE.md") == GUIDE
    assert [(each.path, each.whole_file, each.lines) for each in ending.revised.dropped] == [
        ("NEWS", True, ["+No crash."])
    ]


@pytest.mark.slow
def test_lines_that_are_lost_in_rewriting_a_file_are_sent_back_and_a_removal_by_name_is_not(rig, model):
    model.script(
        "patch", patch(sample.GUARD, call("write_file", path="NEWS", content="One.\nTwo.\nThree.\n"))
    )
    rig.work()
    model.script("patch", patch(edit("Two.\n", "", "NEWS")))
    assert rig.replay("Leave out two.").revised.dropped[0].lines == ["+Two."]
    assert calls(model)["patch"] == 1

    model.script("patch", patch(call("write_file", path="NEWS", content="Zero.\nOne.\n")), patch())
    assert rig.replay("Add zero.").revised.dropped[0].lines == ["+Three."]
    assert "- NEWS: some lines" in heard(model, "patch")


@pytest.mark.slow
def test_self_fix_does_not_rewind_a_patch_that_a_person_has_seen(rig, model):
    model.script("patch", sample.PATCH, sample.REVISE, patch(TEST_NONE))
    rig.work()
    model.script("review", reject("None is not tested."), sample.APPROVE)
    model.script("self-fix", blame("context"), blame("patch"))
    assert rig.replay(sample.REMARK).outcome == "verified"
    assert "The agent must be one of: patch, review." in heard(model, "self-fix")
    assert "stars(None)" in rig.read(TEST)


@needs("npm")
@pytest.mark.downloads
@pytest.mark.parametrize("agent", ["reproducer", "patch"])
def test_a_new_test_may_bring_a_development_dependency(make_rig, model, agent):
    manifest = '{\n  "name": "sum",\n  "scripts": {"test": "node --test"}\n}\n'
    files = {
        **dict.fromkeys(sample.FILES),
        "package.json": manifest,
        "sum.js": "exports.sum = (values) => values.reduce((a, b) => a + b);\n",
        "test/sum.test.js": NODE_TEST.format("adds", "assert.equal(sum([1, 2]), 3)"),
    }
    empty = NODE_TEST.format("empty", "assert.equal(sum([]), 0)")
    found = [{"path": "sum.js", "intent": "It gives 0 for no values."}]
    submit = call("submit_reproducer", command="node --test", summary="Empty.", locations=found)
    model.script("reproducer", says("", call("write_file", path="test/empty.test.js", content=empty), submit))
    model.script("patch", patch(edit("a + b)", "a + b, 0)", "sum.js")))
    rig = make_rig(files=files, config={"self_fixes": 0})
    assert rig.work().outcome == "verified"

    check = "fc.assert(fc.property(fc.integer(), (n) => sum([n]) === n))"
    test = 'const fc = require("fast-check");\n' + NODE_TEST.format("one value", check)
    edits = [
        edit('"sum",\n', '"sum",\n  "devDependencies": {"fast-check": "3.23.2"},\n', "package.json"),
        call("write_file", path="test/property.test.js", content=test),
    ]
    model.script(agent, says("", *edits, submit if agent == "reproducer" else sample.SUBMIT))
    ending = rig.replay("Add a property test using fast-check.", agent)
    assert (ending.outcome, calls(model)) == ("verified", {agent: 1, "review": 1})
    assert ending.revised.paths == ["package.json", "test/property.test.js"]
    (proof,) = rig.run.evidence_at(ending.step).tests  # The property holds on the base too.
    assert proof.endswith("empty")
