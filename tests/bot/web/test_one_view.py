"""The comment, the page, the list and the terminal say the same of a run."""

import html
import re

import pytest

from agents.evidence.record import FailingTest, GateFinding
from agents.evidence.verdict import fault
from agents.journal import EvidenceEntry, Run, Usage
from agents.pipeline import verify
from bot import render
from bot.cli import runs
from bot.demo import sample
from bot.demo.model import call, says
from bot.monitoring.heartbeats import ServiceStatus
from bot.monitoring.overview import read_overview
from bot.monitoring.run_summaries import RunSummary
from bot.render.publication import DeliveryState
from bot.render.run_kinds import VIEWS
from tests.bot.jobs.test_moving_code import BOTH, RIVAL
from tests.bot.jobs.test_review import BUG, BUGGY, WRITE, submits
from tests.support.browser import get
from tests.support.markdown import Page
from tests.support.runs import Story, verified
from tests.support.waiting import eventually
from tests.support.world import FIX, RATINGS, Gate, live, propose, replies, shown

EVIDENCE = verified().run.all(EvidenceEntry)[0].evidence
TEST = FailingTest(
    command="pytest new.py", baseline="a" * 40, files={}, diff="+assert f()", output="1 failed"
)
CONCERN = {"path": "f.py", "line": 2, "text": "It is off by one.", "test": TEST.model_dump()}
WEAKENED = GateFinding(kind="weakened", severity="fault", path="test_f.py", line=1, text="It skips test_f.")
BASE_CONFLICT = {"branch": "main", "commit": "c" * 40}
BACKPORT = {"pull": 3, "title": "Fix it", "branch": "release/2.x", "commits": []}
KINDS = {
    "Repair": ({}, "patch"),
    "Repair, solo": ({"workflow": "solo"}, "solo"),
    "Backport to release/2.x": ({"backport": BACKPORT}, "patch"),
    "Reproduction": ({"workflow": "reproduce"}, "reproducer"),
    "Bisection": ({"workflow": "bisect"}, "reproducer"),
    "Review": ({"workflow": "review", "review": {"base": "b", "evidence": EVIDENCE, "diff": ""}}, "review"),
    "Verdict": ({"workflow": "verify", "verify": {"base": "b" * 40, "branch": "main"}}, "evidence"),
}


def begun(kind, **changes):
    task, agent = KINDS[kind]
    return Story(**task | changes).round(agent)


def reply(story, text, agent="patch"):
    return story.step(agent, answer=text).end("answered", answer=text)


def patched(kind, outcome="verified", **ending):
    return begun(kind).patch().review().end(outcome, **ending)


def asked_again(story):
    return story.feedback("Why?").round("patch", "patch-2", "feedback", ["feedback-1"])


def in_conflict(story):
    merge = {"methods": {"stats.py": "conflict"}, "conflicts": {"stats.py": "both changed median"}}
    return story.round("rebase", story.at, "rebase").step("rebase", merge=merge, reply=None, usage=Usage())


def reproduction(story=None, **ending):
    story = (story or begun("Reproduction")).step("reproducer", submit={"command": "x", "summary": "So."})
    return story.end("answered", answer="So.", **ending)


def reviewed(*concerns, **subject):
    story = begun("Review", review=KINDS["Review"][0]["review"] | subject)
    return story.review(not concerns, concerns=concerns).end("answered", answer="I tried short lists.")


def verdict(**evidence):
    story = begun("Verdict")
    story.run = story.run.after(verify.conclude(EVIDENCE.model_copy(update=evidence)))
    return story


def cases():
    """Each is the kind, the run, what its thread knows, and the headline and state that it must have."""
    for kind, (_, agent) in KINDS.items():
        failed = "No verdict" if kind == "Verdict" else "Failed"
        yield kind, begun(kind).end("failed"), {}, failed, "finished"
        yield kind, begun(kind).end("stopped"), {}, "Stopped", "finished"
        if kind != "Verdict":
            yield kind, begun(kind).end("over_budget"), {}, "Over budget", "finished"
            yield kind, reply(begun(kind), "It uses `a ? b : c`.", agent), {}, "Answered", "finished"
            asking = reply(begun(kind), "Which version? Say so.", agent)
            yield kind, asking, {}, "Asked a question", "waiting for an answer"
    for kind in ("Repair", "Backport to release/2.x"):
        yield kind, begun(kind), {}, "Writing the patch", "working"
        yield kind, patched(kind), {"fate": "published", "pull": 13}, "Verified", "finished"
        yield kind, patched(kind, "checked"), {}, "Checked", "finished"
        yield kind, patched(kind, "unverified"), {"fate": "held"}, "Not verified", "waiting for apply"
        yield kind, patched(kind, "unverified", question="So?"), {}, "Not verified", "waiting for an answer"
        yield kind, reply(asked_again(patched(kind)), "Since."), {}, "Verified", "finished"
        yield kind, reply(asked_again(patched(kind)), "Which?"), {}, "Verified", "waiting for an answer"
        yield kind, asked_again(patched(kind)).end("failed"), {}, "Failed", "finished"
        seen = {"pull": 13, "conflict": BASE_CONFLICT}
        yield kind, in_conflict(patched(kind)), seen, "Resolving a conflict", "working"
        for story in (
            patched(kind),
            reply(in_conflict(patched(kind)), "Which comes first?"),
            in_conflict(patched(kind)).end("failed"),
        ):
            yield kind, story, seen, "Conflicts with main", "in conflict"
        for end in ("merged", "closed"):
            yield kind, patched(kind), seen | {"state": "closed", "closed_as": end}, "Verified", end
    yield (
        "Repair",
        in_conflict(begun("Repair")).end("stopped"),
        {},
        "Conflicts with newer commits",
        "in conflict",
    )
    kind = "Backport to release/2.x"
    yield kind, in_conflict(begun(kind)).end("failed"), {}, "Conflicts with release/2.x", "in conflict"
    yield "Reproduction", reproduction(test=TEST), {}, "Reproduced", "finished"
    yield "Reproduction", reproduction(), {}, "Not reproduced on 5d41402", "finished"
    yield "Review", reviewed(), {"closed_as": "merged"}, "Review of 5d41402: nothing found", "finished"
    disputed = reply(reviewed(CONCERN).round("review", "review-1"), "It is.", "review")
    for story in (reviewed(CONCERN), disputed):
        yield "Review", story, {}, "Review of 5d41402: 1 bug shown by a failing test", "finished"
    again = reviewed(since="e" * 40, earlier=[{"concern": CONCERN, "mended": False}])
    headline = "Review of 5d41402 since eeeeeee: nothing new found, 1 earlier bug not fixed"
    yield "Review", again, {}, headline, "finished"
    yield "Verdict", verdict(), {}, "Verified", "finished"
    yield "Verdict", verdict(command=None, reproduced=False), {}, "Checked", "finished"
    yield (
        "Verdict",
        verdict(findings=[fault("broken", "It breaks one.")]),
        {},
        "Not verified",
        "finished",
    )
    weakened = verdict(findings=[WEAKENED])
    yield "Verdict", weakened, {}, "Not verified", "waiting for an answer"


def posted(run, publication):
    """The last thing that the run wrote on GitHub."""
    view = render.view_of(run, publication)
    if view.follows_pull:
        return render.live_comment(run, publication)
    if view.kind == "review" and view.latest is view.result:
        return render.pull_review(run, run.ending, view.concerns, publication).body
    if view.kind == "verdict" and view.result:
        return render.verdict_comment(run, publication)
    return render.answer(run, run.ending, [], publication)


def plain(markup):
    return " ".join(html.unescape(re.sub(r"<.*?>", "", markup)).split())


def page_of(server, run):
    link = re.search(f'"(runs/{run.id}.*?)"', get(server.home_url).text)[1]
    return get(f"{server.url}/{html.unescape(link)}").text.partition("<main")[2].partition("</main>")[0]


def assert_agree(server, run, comment, kind, headline, state):
    """`comment` is what a reader sees of the run's post on GitHub."""
    heading, footer = comment.strip().partition("\n")[0], f"{kind} · {state.capitalize()} · "
    assert footer in comment
    assert headline in heading or f"{headline} · {footer}" in comment

    card = re.search('(?s)id="kind">(.*?)<.*?id="state".*?>(.*?)<.*?<h2.*?>(.*?)</h2>', page_of(server, run))
    assert tuple(map(plain, card.groups())) == (kind, state.capitalize(), headline)

    row = re.search(f'(?s)<tr id="run-{run.id}">.*?</tr>', get(server.home_url).text)[0]
    assert f"{kind} {headline} {state.capitalize()}" in plain(row)

    overview = read_overview(server.store, ServiceStatus.parse({}), "", "", "1")
    (line,) = (each for each in runs.as_text(overview) if each.startswith(run.id))
    assert re.split(" {2,}", line)[2:5] == [kind, state, headline]

    (summary,) = (each for each in overview.runs if each.run == run.id)
    terminal = render.terminal(run, summary.github)
    assert terminal.startswith(headline)
    assert footer in terminal


@pytest.mark.slow
def test_every_kind_of_run_and_every_ending_reads_the_same_everywhere(server):
    assert {task.get("workflow", "staged") for task, _ in KINDS.values()} == set(VIEWS)
    for number, (kind, story, github, headline, state) in enumerate(cases()):
        run = story.run
        run.entries[0] = run.task = run.task.model_copy(update={"run": f"case{number:02}", "at": number})
        story.save(server.store, **github)
        comment = posted(run, render.Publication(slug="remend", **dict(DeliveryState(**github))))
        assert_agree(server, run, Page(comment).text, kind.partition(",")[0], headline, state)


def test_a_row_that_was_stored_without_a_status_is_listed_with_one(server, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(
            "bot.monitoring.run_summaries.to_json",
            lambda summary: summary.model_dump_json(exclude={"status"}),
        )
        run = reproduction(test=TEST).save(server.store).run
    assert RunSummary.model_validate_json(server.store.dashboard.row_texts([run.id])[run.id]).status is None
    assert "Reproduction Reproduced Finished" in plain(get(server.home_url).text)


def test_a_test_that_a_later_try_did_not_confirm_is_marked_as_earlier(server):
    story = reproduction(test=TEST).save(server.store)
    assert "The test that reproduces it" in page_of(server, story.run)
    page = plain(page_of(server, reproduction(story.round("reproducer", story.at)).save(server.store).run))
    assert "The test of an earlier try" in page
    assert "The test that reproduces it" not in page


def test_a_question_after_a_rebase_keeps_the_evidence_of_the_patch_shown(server):
    story = verified()
    story.round("rebase", story.at, "rebase").step("rebase", merge={}, changes={}, reply=None)
    asked_again(story.prove(tests=["test_after_the_rebase"]).end())
    for stage in (lambda: story, lambda: reply(story, "Since.")):
        page = plain(page_of(server, stage().save(server.store).run))
        assert "test_after_the_rebase fails before" in page
        assert "test_median_of_even_list fails before" not in page


@pytest.mark.slow
def test_a_second_review_has_the_same_facts_on_its_page(world, model):
    repo = world.shop()
    pull = propose(repo, BUGGY)
    first = pull.head
    model.script("review", submits(BUG, before=[WRITE]), submits())
    world.say(pull, "@remend review")
    repo.push("topic", {"README.md": "# Stars\n", "package-lock.json": "{}\n"})
    world.say(pull, "@remend review")

    run, review = world.run(pull), pull.reviews[-1]
    headline = f"Review of {pull.head[:7]} since {first[:7]}: nothing new found, 1 earlier bug not fixed"
    assert_agree(world.server, run, shown(review), "Review", headline, "finished")
    page = page_of(world.server, run)
    assert 'class="outcome bad"' in page
    assert BUG["text"] in plain(page)
    assert f'#pullrequestreview-{review.id}"' in page
    for text in (shown(review), plain(page)):
        assert f"earlier comment on {RATINGS}:2 still fails" in text
        assert "Not read (lock file): package-lock.json" in text


def test_a_verdict_has_a_page_that_links_to_its_comment(world):
    pull = propose(world.shop(), FIX)
    said = world.say(pull, "@remend verify")
    (summary,) = read_overview(world.server.store, ServiceStatus.parse({}), "", "", "1").runs
    run = Run.load(world.server.store.journal(summary.run))
    assert_agree(world.server, run, said, "Verdict", "Verified", "finished")
    assert f'#issuecomment-{pull.bot_comments[-1].id}"' in page_of(world.server, run)


@pytest.mark.slow
def test_a_conflict_is_shown_until_a_person_resolves_it(world, model):
    repo, issue, pull = world.repaired()
    model.script("patch", says("I cannot.", call("reply", text="Which of the two comes first?")))
    repo.push("main", {RATINGS: RIVAL})
    world.settle()
    run = world.run(issue)
    assert_agree(world.server, run, live(issue), "Repair", "Conflicts with main", "in conflict")
    page = plain(page_of(world.server, run))
    for text in (live(issue), shown(pull.bot_comments[-1]), page):
        assert f"in conflict with main, in {RATINGS}" in text
        assert "Which of the two comes first?" in text
        assert "Next: Answer the question" in text
    assert "Carried the patch" not in page

    repo.push(pull.branch, FIX | {RATINGS: BOTH}, onto="main")
    world.settle()
    assert "in conflict" not in live(issue).lower()
    pull.close()
    world.settle()
    assert_agree(world.server, run, live(issue), "Repair", "Verified", "closed")


@pytest.mark.slow
def test_the_reporters_answer_and_a_remark_during_a_model_call_are_shown(world, model):
    issue = world.shop().open_issue(sample.TITLE, sample.BODY, by="visitor")
    model.script("reproducer", replies("Which version?"), gate := Gate(sample.REPRODUCE), sample.REPRODUCE)
    said = world.say(issue, "@remend reproduce")
    run = world.run(issue)
    assert_agree(world.server, run, said, "Reproduction", "Asked a question", "waiting for an answer")

    issue.comment("It is 2.1.", by="visitor")
    gate.wait()
    issue.comment("@remend reproducer: from a stranger", by="stranger")
    issue.comment("@remend reproducer: try an empty list")
    waiting = "Waiting for the next step, from maintainer"
    eventually(lambda: waiting in plain(page_of(world.server, run)))
    page = plain(page_of(world.server, run))
    gate.open()
    assert "try an empty list" in page
    assert "visitor It is 2.1." in page
    assert "The reporter has answered" not in page
    assert "stranger" not in page

    world.settle()
    page = page_of(world.server, run)
    assert "Waiting for the next step" not in page
    assert f'#issuecomment-{issue.bot_comments[-1].id}"' in page
