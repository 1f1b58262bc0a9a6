"""What a routed comment does, as a table."""

from typing import get_args

import pytest

from agents.roles.route import Action, Route
from bot.config.remend_yml import Config
from bot.jobs.authorize import AuthorizedComment
from bot.jobs.decision import REMARKS, Do, Surroundings, decide
from bot.jobs.dispatch import JOBS
from bot.jobs.thread_state import Destination, LiveComment, RunRecord
from bot.lifecycle import IDLE, REPORTING, WORKING, Fate, Goal
from bot.store import InboxItem
from bot.triggers.commands import VERBS, addressed_command
from bot.triggers.requests import Message, Repo, User
from bot.triggers.routes import Reading

ISSUE, PULL = 1, 2
REPO = Repo(full_name="acme/shop", clone_url="unused", default_branch="main")


def run(name, number, state=IDLE, **fields):
    destination, comment = Destination(base="main", head="0"), LiveComment(number=number)
    return RunRecord(
        run=name, state=state, config=Config(), destination=destination, comment=comment, **fields
    )


def said(number, action, text="some words", note=None, is_open=True, failure="", hold=False, **more):
    message = Message(
        installation_id=1,
        repo=REPO,
        sender=User(),
        number=number,
        source="comment",
        command=addressed_command(f"@remend {text}", "remend"),
        mentioned=True,
        on_pull=number == PULL,
        open=is_open,
    )
    reading = Reading(route=Route(action=action, hold=hold, **more), failure=failure)
    return AuthorizedComment(InboxItem(1, "", 0, None), message, note and (note, "review-1"), reading)


OWN = run("own", ISSUE, pull=PULL, fate=Fate.PUSH)
AT_WORK = run("at work", ISSUE, WORKING)
REPORTS = run("reports", ISSUE, REPORTING)
SERVED = run("served", PULL, pull=PULL, own=False, fate=Fate.PUSH)
PLANNED = run("planned", ISSUE, planning=True)
REVIEW = run("review", PULL, pull=PULL, own=False, goal=Goal.REVIEW)
REVIEWING = run("reviewing", PULL, WORKING, pull=PULL, own=False, goal=Goal.REVIEW)
REPRODUCED = run("reproduced", ISSUE, own=False, goal=Goal.REPRODUCE)
ELSEWHERE = {"base": "2.x", "pull_branches": ("main", "topic")}

TABLE = {
    "a first request": (said(ISSUE, "change"), [], {}, Do.REPAIR, None),
    "a first question": (said(PULL, "answer"), [], {}, Do.REPAIR, None),
    "a remark on its pull request": (said(PULL, "change"), [OWN], {}, Do.FEEDBACK, OWN),
    "a remark on its issue": (said(ISSUE, "answer"), [OWN], {}, Do.FEEDBACK, OWN),
    "a remark during the work": (said(ISSUE, "change"), [AT_WORK], {}, Do.FEEDBACK, AT_WORK),
    "a remark during the report": (said(ISSUE, "change"), [REPORTS], {}, Do.WAIT, None),
    "a remark during another run": (said(PULL, "change"), [OWN, REVIEWING], {}, Do.WAIT, None),
    "another request on a person's": (said(PULL, "change"), [SERVED], {}, Do.REPAIR, None),
    "an agent on a person's": (said(PULL, "change", "patch: again"), [SERVED], {}, Do.FEEDBACK, SERVED),
    "a closed pull request": (said(PULL, "change", is_open=False), [OWN], {}, Do.REFUSE, "closed"),
    "its issue, once closed": (said(ISSUE, "change"), [OWN], {"closed_pulls": [PULL]}, Do.REPAIR, None),
    "another branch, on an issue": (said(ISSUE, "change"), [OWN], {"base": "2.x"}, Do.REPAIR, None),
    "another branch, on a pull request": (said(PULL, "change"), [OWN], ELSEWHERE, Do.REFUSE, "backport 2.x"),
    "a question on another branch": (said(PULL, "answer"), [OWN], ELSEWHERE, Do.FEEDBACK, OWN),
    "a doubt under a review": (said(PULL, "answer", note="review"), [REVIEW], {}, Do.FEEDBACK, REVIEW),
    "fix that": (said(PULL, "change", note="review"), [REVIEW], {}, Do.REPAIR, REVIEW),
    "fix these": (said(PULL, "change"), [REVIEW], {}, Do.REPAIR, REVIEW),
    "fix something else": (said(PULL, "change", fixes_review=False), [REVIEW], {}, Do.REPAIR, None),
    "the reviewer by name": (said(PULL, "change", "review: again"), [REVIEW], {}, Do.FEEDBACK, REVIEW),
    "the reviewer, with no run": (said(PULL, "change", "review: the loop"), [], {}, Do.JOB, "review"),
    "a hint to reproduce": (said(ISSUE, "answer"), [REPRODUCED], {}, Do.FEEDBACK, REPRODUCED),
    "a fix for a reproduction": (said(ISSUE, "change"), [REPRODUCED], {}, Do.REPAIR, REPRODUCED),
    "a plan": (said(ISSUE, "plan"), [], {}, Do.JOB, "plan"),
    "another plan": (said(ISSUE, "plan"), [PLANNED], {}, Do.FEEDBACK, PLANNED),
    "the go-ahead": (said(ISSUE, "change"), [PLANNED], {}, Do.FEEDBACK, PLANNED),
    "a command": (said(PULL, "rebase"), [OWN], {}, Do.JOB, "rebase"),
    "a command during the work": (said(ISSUE, "rebase"), [AT_WORK], {}, Do.WAIT, None),
    "a command behind remarks": (said(PULL, "rebase"), [OWN], {"behind_remarks": True}, Do.WAIT, None),
    "help during the work": (said(ISSUE, "help"), [AT_WORK], {}, Do.JOB, "help"),
    "apply": (said(PULL, "apply", "apply"), [OWN], {}, Do.JOB, "apply"),
    "apply in other words": (said(PULL, "apply"), [OWN], {}, Do.REFUSE, "`@remend apply`"),
    "apply and wait": (said(PULL, "apply", "apply\nNot yet", hold=True), [OWN], {}, Do.REFUSE, "Nothing"),
    "a slip": (said(ISSUE, "none", "stpo"), [AT_WORK], {}, Do.REFUSE, "`@remend stop`"),
    "a failed call": (said(ISSUE, "none", failure="it is down"), [], {}, Do.REFUSE, "it is down"),
    "thanks": (said(PULL, "none"), [OWN], {}, Do.IGNORE, None),
}


@pytest.mark.parametrize(("comment", "runs", "facts", "do", "detail"), TABLE.values(), ids=TABLE)
def test_what_a_comment_does(comment, runs, facts, do, detail):
    decision = decide(comment, Surroundings(runs, **facts))
    assert decision.do == do
    assert detail in decision.reason if do == Do.REFUSE else (decision.job or decision.record) == detail


def test_every_action_and_command_has_a_job():
    actions = set(get_args(Action))
    assert actions == {*VERBS, "change", "answer", "none"}
    assert actions - {*REMARKS, "none", "stop"} == set(JOBS) - {"reporter_answer"}
