"""What a routed comment does, as a table."""

from typing import get_args

import pytest

from agents.roles.route import Action, Route
from bot.config.remend_yml import Config
from bot.jobs.authorize import AuthorizedComment
from bot.jobs.decision import REMARKS, DecisionFacts, NextAction, decide
from bot.jobs.dispatch import JOBS
from bot.jobs.thread_state import Destination, LiveComment, RunRecord
from bot.lifecycle import IDLE, REPORTING, WORKING, Fate, Goal
from bot.store import InboxItem
from bot.triggers.commands import VERBS, addressed_command
from bot.triggers.requests import Message, RepoRef, Sender
from bot.triggers.routes import RoutingResult

ISSUE, PULL = 1, 2
REPO = RepoRef(full_name="acme/shop", clone_url="unused", default_branch="main")


def run(name, number, state=IDLE, **fields):
    destination, comment = Destination(base="main", head="0"), LiveComment(number=number)
    return RunRecord(
        run=name, state=state, config=Config(), destination=destination, comment=comment, **fields
    )


def said(number, action, text="some words", note=None, is_open=True, failure="", hold=False, **more):
    message = Message(
        installation_id=1,
        repo=REPO,
        sender=Sender(),
        number=number,
        source="comment",
        command=addressed_command(f"@remend {text}", "remend"),
        mentioned=True,
        on_pull=number == PULL,
        open=is_open,
    )
    reading = RoutingResult(route=Route(action=action, hold=hold, **more), failure=failure)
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
    "a first request": (said(ISSUE, "change"), [], {}, NextAction.REPAIR, None),
    "a first question": (said(PULL, "answer"), [], {}, NextAction.REPAIR, None),
    "a remark on its pull request": (said(PULL, "change"), [OWN], {}, NextAction.FEEDBACK, OWN),
    "a remark on its issue": (said(ISSUE, "answer"), [OWN], {}, NextAction.FEEDBACK, OWN),
    "a remark during the work": (said(ISSUE, "change"), [AT_WORK], {}, NextAction.FEEDBACK, AT_WORK),
    "a remark during the report": (said(ISSUE, "change"), [REPORTS], {}, NextAction.WAIT, None),
    "a remark during another run": (said(PULL, "change"), [OWN, REVIEWING], {}, NextAction.WAIT, None),
    "another request on a person's": (said(PULL, "change"), [SERVED], {}, NextAction.REPAIR, None),
    "an agent on a person's": (
        said(PULL, "change", "patch: again"),
        [SERVED],
        {},
        NextAction.FEEDBACK,
        SERVED,
    ),
    "a closed pull request": (said(PULL, "change", is_open=False), [OWN], {}, NextAction.REFUSE, "closed"),
    "its issue, once closed": (
        said(ISSUE, "change"),
        [OWN],
        {"closed_pulls": [PULL]},
        NextAction.REPAIR,
        None,
    ),
    "another branch, on an issue": (said(ISSUE, "change"), [OWN], {"base": "2.x"}, NextAction.REPAIR, None),
    "another branch, on a pull request": (
        said(PULL, "change"),
        [OWN],
        ELSEWHERE,
        NextAction.REFUSE,
        "backport 2.x",
    ),
    "a question on another branch": (said(PULL, "answer"), [OWN], ELSEWHERE, NextAction.FEEDBACK, OWN),
    "a doubt under a review": (
        said(PULL, "answer", note="review"),
        [REVIEW],
        {},
        NextAction.FEEDBACK,
        REVIEW,
    ),
    "fix that": (said(PULL, "change", note="review"), [REVIEW], {}, NextAction.REPAIR, REVIEW),
    "fix these": (said(PULL, "change"), [REVIEW], {}, NextAction.REPAIR, REVIEW),
    "fix something else": (said(PULL, "change", fixes_review=False), [REVIEW], {}, NextAction.REPAIR, None),
    "the reviewer by name": (
        said(PULL, "change", "review: again"),
        [REVIEW],
        {},
        NextAction.FEEDBACK,
        REVIEW,
    ),
    "the reviewer, with no run": (said(PULL, "change", "review: the loop"), [], {}, NextAction.JOB, "review"),
    "a hint to reproduce": (said(ISSUE, "answer"), [REPRODUCED], {}, NextAction.FEEDBACK, REPRODUCED),
    "a fix for a reproduction": (said(ISSUE, "change"), [REPRODUCED], {}, NextAction.REPAIR, REPRODUCED),
    "a plan": (said(ISSUE, "plan"), [], {}, NextAction.JOB, "plan"),
    "another plan": (said(ISSUE, "plan"), [PLANNED], {}, NextAction.FEEDBACK, PLANNED),
    "the go-ahead": (said(ISSUE, "change"), [PLANNED], {}, NextAction.FEEDBACK, PLANNED),
    "a command": (said(PULL, "rebase"), [OWN], {}, NextAction.JOB, "rebase"),
    "a command during the work": (said(ISSUE, "rebase"), [AT_WORK], {}, NextAction.WAIT, None),
    "a command behind remarks": (
        said(PULL, "rebase"),
        [OWN],
        {"behind_remarks": True},
        NextAction.WAIT,
        None,
    ),
    "help during the work": (said(ISSUE, "help"), [AT_WORK], {}, NextAction.JOB, "help"),
    "apply": (said(PULL, "apply", "apply"), [OWN], {}, NextAction.JOB, "apply"),
    "apply in other words": (said(PULL, "apply"), [OWN], {}, NextAction.REFUSE, "`@remend apply`"),
    "apply and wait": (
        said(PULL, "apply", "apply\nNot yet", hold=True),
        [OWN],
        {},
        NextAction.REFUSE,
        "Nothing",
    ),
    "a slip": (said(ISSUE, "none", "stpo"), [AT_WORK], {}, NextAction.REFUSE, "`@remend stop`"),
    "a failed call": (said(ISSUE, "none", failure="it is down"), [], {}, NextAction.REFUSE, "it is down"),
    "thanks": (said(PULL, "none"), [OWN], {}, NextAction.IGNORE, None),
}


@pytest.mark.parametrize(("comment", "runs", "facts", "do", "detail"), TABLE.values(), ids=TABLE)
def test_what_a_comment_does(comment, runs, facts, do, detail):
    decision = decide(comment, DecisionFacts(runs, **facts))
    assert decision.do == do
    assert (
        detail in decision.reason if do == NextAction.REFUSE else (decision.job or decision.record) == detail
    )


def test_every_action_and_command_has_a_job():
    actions = set(get_args(Action))
    assert actions == {*VERBS, "change", "answer", "none"}
    assert actions - {*REMARKS, "none", "stop"} == set(JOBS) - {"reporter_answer"}
