"""Random sequences of feedback, failure and restart."""

import itertools
import random

import pytest

from agents import pipeline
from agents.journal import Ending, Feedback, Step
from agents.runtime.feedback_targets import ORDER
from bot.demo import sample
from bot.demo.model import ScriptedFailure, call, says
from tests.support.rig import Crash, blame, choose, patch, reject, reply

NO_CODE = dict.fromkeys(path for path in sample.FILES if path != "README.md")
LOCATE = says("", call("submit_context", locations=[{"path": "README.md", "intent": "It names the shop."}]))


def script(model, rig, chance):
    numbers = itertools.count()

    def one_of(*lines):
        def say(asked):
            if chance.random() < 0.06:
                rig.incoming.append((f"Meanwhile {next(numbers)}.", chance.choice(ORDER["staged"][:4])))
            mishaps = [
                ScriptedFailure(400, "Refused."),
                reply("Why?"),
                says("Prose."),
                says("", call("list_files")),
            ]
            line = chance.choice(mishaps if chance.random() < 0.15 else lines)
            return line() if callable(line) else line

        return say

    def new_patch():
        return patch(call("write_file", path="README.md", content=f"Version {next(numbers)}\n"))

    # With no test to run, a round is quick. The history is what is under test.
    model.script("reproducer", one_of(says("", call("submit_reproducer", command=None, summary="Docs."))))
    model.script("context", one_of(LOCATE))
    model.script("patch", one_of(new_patch))
    model.script("review", one_of(sample.APPROVE, sample.APPROVE, reject("No.")))
    model.script("select", one_of(choose(1), choose(2)))
    model.script("self-fix", one_of(blame("context"), blame("patch"), blame("review")))


def work_through_crashes(rig, chance):
    rig.crash_at = lambda entries: chance.random() < 0.08
    while rig.run.busy:
        try:
            rig.work()
        except Crash:
            if chance.random() < 0.15:
                rig.crash_at = None
                pipeline.stop(rig.journal, "maintainer")
    rig.crash_at = None


def check_history(run):
    ids = [step.id for step in run.all(Step)]
    assert len(ids) == len(set(ids))
    assert all(step.done and (not step.parent or step.parent in run.steps) for step in run.steps.values())
    live = run.live
    assert [step.parent for step in live] == [None, *(step.id for step in live)][: len(live)]
    for step, following in itertools.pairwise(live):
        sets_patch_aside = following.agent == "reproducer" and not following.reply
        places = [ORDER["staged"].index(each.agent) for each in (step, following)]
        assert sets_patch_aside or places == sorted(places)
        is_finished = step.submission is not None or step.misfire or sets_patch_aside
        assert step.agent == following.agent or is_finished
    if run.result:
        assert run.evidence_at(run.head).tree == run.result.patch.tree
        assert {"reproducer", "context", "patch", "review"} <= {step.agent for step in live}


@pytest.mark.parametrize("seed", range(6))
def test_nothing_is_lost_and_the_live_steps_form_one_history(make_rig, model, seed):
    chance = random.Random(seed)
    rig = make_rig(files=NO_CODE, config={"candidates": 1 + seed % 2})
    script(model, rig, chance)
    told, steps = [], {}
    for turn in range(6):
        work_through_crashes(rig, chance)
        run = rig.run
        check_history(run)
        assert steps.items() <= run.steps.items()
        steps = run.steps
        for _ in range(chance.randint(1, 2)):
            told.append(f"Remark {turn}.{len(told)}")
            rig.tell(told[-1], chance.choice([None, *ORDER["staged"][:4], *list(steps)[-8:]]))

    # Whatever came before, the next agent to start afresh hears all of it.
    sample.script(model)
    model.script("reproducer", reply("Noted."))
    rig.incoming.clear()
    rig.replay("Start again.", "reproducer")
    assert [remark.text for remark in rig.run.all(Feedback) if remark.text in told] == told
    assert all(text in model.requests[0].text for text in told)
    assert len(rig.run.all(Ending)) >= 7
