import re

import jinja2
import pytest
from hypothesis import given, settings

from agents.evidence.record import Regression, SetupProblem
from agents.journal import Ending, EvidenceEntry, Round, Usage
from agents.journal.submissions import Concern
from agents.reports.finding import Finding, assign_ids
from bot import render
from bot.render.steps import cost
from bot.render.templating import fill
from bot.triggers.commands import VERBS, addressed_command
from tests.support.markdown import Page, assert_inert, hostile
from tests.support.runs import DIFF, Story, eventful, verified

PAGE = "https://remend.test/runs/1"
PUBLICATION = render.Publication(slug="remend", pull=13, commit="9fceb02d0a", fate="published", page=PAGE)
OWN = {"tags": {"h3", "h4", "b", "sub", "br"}}


def comment(story, **publication):
    return render.live_comment(story.run, PUBLICATION.model_copy(update=publication))


def sections(body):
    return re.findall(r"<summary><b>([^<]+)", body)


def findings(number):
    found = (
        Finding(tool="ruff", rule="F401", path=f"m{n}.py", line=1, message="Unused") for n in range(number)
    )
    return assign_ids(found)


def test_outcome_and_evidence_come_first():
    title = verified().run.task.text.splitlines()[0]
    body = comment(verified())
    assert body.startswith(render.marker("run", "4f2a9c01b7de"))
    assert [line for line in Page(body.partition("<details")[0]).text.split("\n") if line] == [
        "✅ Verified: Average the middle pair in median()",
        "✓ tests/test_stats.py::test_median_of_even_list fails before the patch and passes after it",
        "✓ Existing tests: 42 passed",
        "✓ ruff check passes",
        "✓ The review agent agrees",
        "Promised behaviour",
        f"✓ What “{title}” asks for: tests/test_stats.py::test_median_of_even_list",
        "The patch is in #13, as commit 9fceb02 (2 files, +5 −1).",
        "Next: Review the patch.",
    ]
    assert sections(body) == ["Hints", "Reproducer", "Context", "Patch", "Evidence", "Review", "Cost"]
    assert "`patch`: $0.03 · 2 calls · 8,760 tokens (0 cached)" in body
    assert all(f"`{step}`" in body for step in verified().run.steps)
    assert "$0.10 · 7 model calls · 30,660 tokens" in body


def test_progress_while_at_work():
    story = Story()
    assert "⏳ Getting ready" in comment(story)
    assert "✓ Context → **Patch** → Evidence" in comment(story.locate())
    assert "✓ Evidence → **Review**" in comment(story.patch())
    assert "`@remend stop`" in comment(story)


def test_a_revision_does_not_wear_the_old_verdicts():
    story = verified().feedback("Shorter, please.")
    assert "Waiting for the next step" in comment(story)
    body = comment(story.round("patch", "review-1", "feedback", ["feedback-1"]).step("patch", "Hm."))
    assert "The earlier patch stands until" in body
    assert "Verified" not in body
    assert "agrees" not in body


def test_self_fix_feedback_and_merges_have_their_sections():
    body = comment(eventful())
    assert sections(body)[-5:] == ["Self-Fix", "Rebase", "Feedback", "Other steps", "Cost"]
    for words in (
        "The odd case changed too.",
        "`stats.py`: a model resolved a conflict (both changed median)",
        "`cli.py`: syntax-tree merge, following a rename",
        "It divides as Fractions.",
        "screenshot was not read",
    ):
        assert words in body


def test_other_candidates_show_why_they_lost():
    story = Story().locate().patch(faults=["It breaks test_odd."])
    story.at = "context-2"
    above, _, below = comment(story.patch(2).review(candidate=2).end()).partition("Other candidates")
    assert "✗ It breaks test_odd." in below
    assert "test_odd" not in above


def test_what_stands_in_the_way_is_said_once_with_its_mend():
    gap = "The install failed."
    problem = SetupProblem(summary=gap, error="no libpq", config="setup: make deps")
    story = (
        Story().locate().patch().prove(gaps=[gap], problem=problem, reproduced=False).end("unverified", gap)
    )
    body = comment(story)
    assert (body.count(gap), "Not verified" in body, "setup: make deps" in body) == (1, True, True)


@pytest.mark.parametrize(
    ("patch", "words"),
    [("proposed", "`@remend apply b7e23ec`"), ("held", "held back"), ("refused", "may not push workflows")],
)
def test_a_patch_that_is_not_pushed_is_shown_and_announced(patch, words):
    publication = render.Publication(slug="remend", fate=patch, reason="Remend may not push workflows.")
    body = render.live_comment(verified().run, publication)
    assert words in body
    assert DIFF in Page(body).text
    assert words in render.notice(verified().run, publication)


def test_a_diff_that_is_not_exact_says_so():
    story = Story().locate().patch().end(diff=DIFF.replace("values)\n", "values)\r\n"))
    assert "may refuse it" in comment(story, fate="refused")
    assert "may refuse it" not in comment(verified(), fate="refused")


def test_ci_follow_up():
    assert "✅ CI is green." in comment(verified(), ci_state="green")
    assert "❌ lint fails again." in comment(verified(), ci_state="red", ci="lint fails again.")


def test_findings_are_ticked_off():
    story = Story(findings=findings(3)).locate()
    story.step(
        "patch", "", ("edit_file", {"path": "m0.py"}, "Edited."), ("read_file", {"path": "m2.py"}, "x")
    )
    ticks = r"- \[(.)\] (\*\*In progress)?"
    assert re.findall(ticks, comment(story)) == [("x", ""), (" ", ""), (" ", "**In progress")]
    assert re.findall(ticks, comment(story.patch().prove(reproduced=False, tests=[]))) == [(" ", "")] * 3
    assert re.findall(ticks, comment(story.prove().end())) == [("x", "")] * 3


def test_notices_are_for_what_needs_a_person():
    assert render.notice(verified().run, PUBLICATION) is None
    failed = Story().locate().end("failed", "The key is wrong.", next_step="Set a new key.")
    notice = render.notice(failed.run, PUBLICATION, "https://github.test/c/1")
    assert all(
        words in notice for words in ("The key is wrong.", "Set a new key.", "$0.06", "github.test/c/1")
    )
    asking = Story().locate().patch().end("unverified", question="May the odd case change?")
    assert "> May the odd case change?" in render.notice(asking.run, PUBLICATION)


def test_an_answer_leaves_the_outcome_standing():
    story = verified().feedback("Why?").round("patch", "patch-2", "feedback", ["feedback-1"])
    story.step("patch", answer="For even lists.").end("answered", answer="For even lists.")
    answer = render.answer(story.run, story.run.ending, ["feedback-1"], PUBLICATION)
    assert answer.startswith("For even lists.\n\n<sub>Verified · Repair · Finished · $0.01 · 1 model call")
    assert "### ✅ Verified" in comment(story)


def test_a_failed_revision_says_that_the_patch_stands():
    story = verified().round("patch", "patch-2", "feedback").step("patch").end("over_budget", "Spent.")
    assert re.search("(?s)Over budget.*Spent.*The earlier patch stands.*#13", comment(story))


def revised(**revision):
    story = verified().feedback("No floats.").feedback("Rename it.").feedback("And this?")
    answers = [
        {"feedback": "feedback-1", "status": "done", "text": "It divides as Fractions."},
        {"feedback": "feedback-2", "status": "declined", "text": "The name is public."},
    ]
    story.round("patch", "review-1", "feedback", ["feedback-1", "feedback-2", "feedback-3"])
    revision = {"since": "review-1", "paths": ["stats.py"], "diff": ""} | revision
    return story.patch(answers=answers).review().end(revised=revision).run


def test_a_summary_says_what_the_revision_changed_and_its_own_cost():
    run = revised()
    answer = render.answer(run, run.ending, ["feedback-1"], PUBLICATION)
    assert answer.startswith("It divides as Fractions.\n\n✅ **Verified.**")
    assert "This revision changes `stats.py`. It is pushed to #13 as commit 9fceb02." in answer
    assert "No change was made for 1 comment." in answer
    assert "3 model calls" in answer
    assert render.notice(run, PUBLICATION) is None


def test_what_a_revision_dropped_is_said_everywhere():
    lost = [{"path": "a.py", "whole_file": True}, {"path": "b.py", "whole_file": False, "lines": ["+x"]}]
    run = revised(dropped=lost)
    for said in (
        render.notice(run, PUBLICATION),
        render.live_comment(run, PUBLICATION),
        render.terminal(run),
        render.commit_message(run, revises=run.all(Ending)[0].patch),
    ):
        sentence = "Dropped from the earlier patch: `a.py` (the whole change), `b.py` (1 line)."
        assert sentence in " ".join(said.split())


@pytest.mark.parametrize(
    ("remark", "fate", "reply"),
    [
        ("feedback-1", "published", "It divides as Fractions."),
        ("feedback-1", "held", "It divides as Fractions.\n\nThis change is not pushed yet."),
        ("feedback-2", "held", "Not changed. The name is public."),
        (
            "feedback-3",
            "published",
            "The patch was revised, but the agent did not say whether that addresses this.",
        ),
    ],
)
def test_a_reply_under_a_comment_is_only_its_answer(remark, fate, reply):
    run, publication = revised(), PUBLICATION.model_copy(update={"fate": fate})
    assert render.thread_reply(run, run.ending, [remark], publication) == reply


def test_tests_that_were_already_failing_are_named():
    suite = Regression(passed=9, already_failing=5, already_failing_names=list("abcde"))
    body = comment(Story().locate().patch().prove(regression=suite).end())
    assert "Already failing without the patch: `a`, `b`, `c` and 2 more" in body


def test_an_unknown_price_is_not_shown_as_free():
    assert cost(Usage(calls=2, unpriced_calls=2)).startswith("Price unknown")
    assert cost(Usage(calls=2, unpriced_calls=1, cost_usd=1)).startswith("At least $1.00")


def test_help_pings_nobody_and_its_examples_parse():
    body = render.help_text("mender")
    assert addressed_command(body, "mender") is None
    names = {addressed_command(example, "mender").name for example in re.findall(r"`(@mender [^`]+)`", body)}
    assert names == {"task", "steer", *VERBS} - {"help"}


def test_short_replies():
    assert render.message("Ask @owner.", mention="visitor") == "@visitor Ask `@owner`."
    assert render.findings_list([], "remend") == "There are no findings."


def test_the_findings_list_is_grouped_and_says_what_it_cut():
    listed = findings(3000)
    body = render.findings_list(listed, "remend")
    assert f"#### `m0.py`\n\n- `{listed[0].id}` line 1 · ruff `F401`: Unused" in body
    assert "2,600 more findings cut" in body


def test_the_page_is_linked_only_where_it_is_on():
    public, private = Story().run, Story(private=True).run
    assert render.page_url(public, "https://r.test/", False).endswith(
        f"/runs/{public.id}?token={public.task.token}"
    )
    assert render.page_url(private, "https://r.test", True)
    assert render.page_url(private, "https://r.test", False) is render.page_url(public, None, True) is None


def test_a_missing_variable_raises():
    with pytest.raises(jinja2.UndefinedError):
        fill("help")


def test_the_terminal_gets_no_control_codes():
    shown = render.terminal(eventful("red \x1b[31m\x1b]0;title\x07\x9b").run)
    assert shown.startswith("Verified: red")
    assert "self-fix-1" in shown
    assert not re.search("[\x00-\x09\x0b-\x1f\x9b]", shown)


def bodies(run):
    review = render.review(run, DIFF)
    refused = PUBLICATION.model_copy(update={"fate": "refused", "reason": run.task.text, "ci": run.task.text})
    conflict = {"branch": run.task.text, "commit": "c", "why_left": run.task.text}
    incoming = [{"item": 1, "author": run.task.text, "text": run.task.text}]
    troubled = render.Publication(slug="remend", conflict=conflict, incoming=incoming)
    return [
        render.live_comment(run, refused),
        render.live_comment(run, troubled),
        render.live_comment(run.after([Round(number=9, cause="feedback", agent="patch")]), troubled),
        render.pull_body(run, PUBLICATION),
        render.answer(run, run.all(Ending)[1], ["feedback-1"], PUBLICATION),
        render.suggestions(run, DIFF, "", refused).body,
        render.message(run.task.text, run.task.text),
        review.body,
        *(note.body for note in review.notes),
    ]


@pytest.mark.slow
@settings(derandomize=True, max_examples=25, deadline=None)
@given(hostile)
def test_any_words_stay_text_in_every_body(words):
    written = bodies(eventful(f"x{words}").run)
    for body in written:
        page = assert_inert(body, **OWN)
        assert body.count("<!-- remend") == len(page.comments)
    assert Page(written[0]).tags.count("details") == 12


@settings(derandomize=True, max_examples=25, deadline=None)
@given(hostile)
def test_any_words_stay_text_in_a_review_a_reproduction_and_a_memory(words):
    words, evidence = f"x{words}", verified().run.all(EvidenceEntry)[0].evidence
    test = {"command": words, "baseline": "5d41402", "files": {}, "diff": words, "output": words}
    concern = {"path": words, "line": 1, "text": words, "test": test}
    earlier = [{"concern": concern, "mended": True}]
    subject = {"base": "", "evidence": evidence, "diff": "", "unread": [words], "earlier": earlier}
    said = {"patch_ok": False, "test_ok": True, "reasons": words, "concerns": [concern]}
    bodies = [render.memory_body(words, "maintainer", 13)]
    for workflow, agent in (("review", "review"), ("reproduce", "reproducer")):
        story = (
            Story(words, workflow=workflow, review=subject, notes=[words])
            .round(agent)
            .step(agent, submit=said)
        )
        ending = Ending(
            outcome="answered", cause=words, next_step="", step=story.at, agent=agent, answer=words, test=test
        )
        story.run.add(ending)
        bodies.append(render.answer(story.run, ending, [], PUBLICATION))
        if workflow == "review":
            review = render.pull_review(story.run, ending, [Concern(**concern)], PUBLICATION)
            bodies += [review.body, review.notes[0].body]
    for body in bodies:
        assert body.count("<!-- remend") == len(assert_inert(body, **OWN).comments)


@pytest.mark.parametrize("piece", ["```\n</details> <!-- @visitor ", "<"])
def test_huge_reasoning_is_cut_and_well_formed(piece):
    written = bodies(eventful(piece * (500_000 // len(piece))).run)
    for body in written:
        assert len(body) < 65_000
        assert_inert(body, **OWN)
    assert written[0].startswith("<!-- remend:run:")
    assert "characters cut" in written[0]


def test_a_long_run_keeps_its_latest_steps():
    story = Story().locate()
    for _ in range(400):
        story.step("patch", "Thinking. " * 100, *[("run", {"command": "x" * 200}, "y" * 200)] * 12)
    body = comment(story)
    assert len(body) < 65_000
    assert "`patch-400`" in body
    assert re.search(r"\d+ earlier steps cut", body)
