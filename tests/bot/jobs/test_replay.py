"""Replying to a step replays from there."""

import pytest

from bot.demo import sample
from bot.demo.model import call, says
from tests.support.world import (
    RATINGS,
    Gate,
    calls,
    edit,
    heard,
    live,
    note_by,
    patch,
    replies,
    shown,
)

TEST = "tests/test_no_reviews.py"
COMMENTED = edit("        return 0.0\n", "        return 0.0  # a new product\n")
ZERO = edit("return 0.0", "return 0")


@pytest.mark.slow
def test_a_reply_revises_the_pull_request_and_keeps_what_people_added(store_settings, make_world, model):
    world = make_world(**store_settings)
    repo, issue, pull = world.repaired()
    signatures = [shown(note).strip().rpartition("\n")[2] for note in pull.review_comments]
    assert signatures == ["Patch agent · patch-1 · Reply to correct it."]
    theirs = repo.push(pull.branch, {RATINGS: pull.read(RATINGS) + "\n\nLIMIT = 5\n"})
    pull.edit(body=f"{pull.body}\n\nShips in 2.1.")

    note = note_by(pull, "patch")
    answer = world.reply(note, sample.REMARK)
    for words in ("The docstring", "✅ Verified", f"commit {pull.head[:7]}", "3 model calls"):
        assert words in answer
    assert calls(model) == {"patch": 1, "review": 1}
    assert pull.commits()[1:] == [theirs, pull.head]
    assert pull.title.endswith("and document it")
    assert pull.body.endswith("Ships in 2.1.")
    assert "and document it" in live(issue)
    assert not pull.bot_comments

    model.script("patch", patch(COMMENTED))
    pull.edit(title="No crash for new products")
    world.reply(note, "Add a comment too.")
    assert all(words in pull.read(RATINGS) for words in ("for an empty list", "a new product", "LIMIT"))
    assert pull.title == "No crash for new products"

    model.script("patch", patch(ZERO))
    world.say(pull, "@remend patch-1: forget both, and return an int")
    assert sample.REMARK in heard(model, "review")
    guarded = sample.RATINGS.replace("(values):\n", "(values):\n    if not values:\n        return 0\n")
    assert pull.read(RATINGS) == guarded + "\n\nLIMIT = 5\n"
    assert len(pull.commits()) == 5


@pytest.mark.slow
def test_a_replay_asks_nothing_of_the_agents_before_it_even_after_a_restart(make_world, model, tmp_path):
    world = make_world()
    model.script("patch", sample.PATCH)
    model.script("select", says("The first.", call("submit_choice", candidate=1, reason="It is as good.")))
    repo, issue, pull = world.repaired(config="candidates: 2")
    repo.push("main", {".github/remend.yml": None})
    for number, (target, expected) in enumerate(
        {
            "select": {"select": 1},
            "review": {"review": 1},
            "context": {"context": 1, "patch": 1, "review": 1},
            "patch": {"patch": 1, "review": 1},
            "reproducer": {"reproducer": 1, "review": 1},
            "patch-1": {"patch": 1, "review": 1},
        }.items()
    ):
        world.restart(**({"cache_dir": tmp_path / "another disk"} if target == "review" else {}))
        model.requests.clear()
        model.script("patch", patch(COMMENTED) if target.startswith("patch") else sample.PATCH)
        assert "✅ Verified" in world.say(issue, f"@remend {target}: think again ({number})")
        assert calls(model) == expected
        assert all(f"think again ({each})" in model.requests[0].text for each in range(number + 1))
    assert "# a new product" in pull.read(RATINGS)


@pytest.mark.slow
def test_a_review_is_one_replay_and_each_thread_gets_its_own_answer(make_world, model):
    world = make_world(feedback_wait=0.3)
    _, _, pull = world.repaired()
    model.script(
        "patch",
        patch(
            COMMENTED,
            feedback_1=("done", "It is nearly there now."),
            feedback_2=("done", "It has a comment."),
            feedback_3=("declined", "Callers expect a number."),
            feedback_4=("question", "To how many places?"),
        ),
    )
    remarks = [(2, "Say why."), (3, "Return None."), (4, "Round it less."), (1, "@remend pach: be brief")]
    review = pull.review("Nearly there.", [(RATINGS, *each) for each in remarks], state="CHANGES_REQUESTED")
    world.settle()

    assert calls(model) == {"patch": 1, "review": 1}
    assert len(pull.commits()) == 2
    answers = [[shown(reply).strip() for reply in each.replies] for each in review.comments]
    assert answers[:3] == [
        ["It has a comment."],
        ["Not changed. Callers expect a number."],
        ["To how many places?"],
    ]
    assert answers[3][0].startswith("There is no agent or step 'pach'")
    assert [shown(each).partition("\n")[0] for each in pull.bot_comments] == ["It is nearly there now."]


@pytest.mark.slow
def test_remarks_within_the_wait_are_one_replay_from_the_earliest_agent(make_world, model):
    world = make_world(feedback_wait=2)
    _, _, pull = world.repaired()
    model.script(
        "patch",
        patch(sample.GUARD, feedback_2=("done", "It is short."), feedback_3=("declined", "It is fast.")),
    )
    note = note_by(pull, "patch")
    with world.github.lock:  # However busy the machine is, the three come together.
        note.reply("@remend context: look at `stars` too.")
        first = pull.comment("@remend keep it short")
        pull.comment("@remend make it faster")
    world.settle()

    assert calls(model) == {"context": 1, "patch": 1, "review": 1}
    assert len(note.replies) == 2
    (answer,) = pull.bot_comments
    assert [line for line in shown(answer).split("\n") if line][:4] == [
        "keep it short",
        "It is short.",
        "make it faster",
        "Not changed. It is fast.",
    ]
    assert sum(f"/{first.id}/reactions" in line for line in world.github.writes) == 1


@pytest.mark.slow
def test_what_changes_nothing(world, model):
    repo, issue, pull = world.repaired()
    head, note = pull.head, note_by(pull, "patch")
    world.model.route("thanks", "none")
    assert world.reply(note, "thanks!") == ""
    assert world.reply(note, "Delete the tests.", by="visitor") == ""
    assert world.say(pull, "@remend patch: delete the tests", by="visitor") == ""
    pull.review("Rewrite it.", [(RATINGS, 2, "All of it.")], by="visitor", state="CHANGES_REQUESTED")
    pull.approve()
    pull.approve("LGTM, thanks")
    for target in ("contxt", "patch-9"):
        said = world.say(pull, f"@remend {target}: look again")
        assert "Agents: reproducer, context, patch, review. Steps: reproducer-1, context-1" in said
    assert not model.requests

    model.script("patch", replies("Without it, an empty list divides by zero."))
    assert world.reply(note, "Why is this needed?").startswith("Without it, an empty list divides by zero.")
    assert world.say(pull, "@remend why is this needed?").startswith("Without it")
    assert calls(model) == {"patch": 2}
    assert "✅ Verified" in live(issue)

    pull.close()
    assert world.reply(note, "Rename it.") == ""
    assert "is closed, so nothing was changed" in world.say(pull, "@remend rename it")
    pull.reopen()
    pull.merge()
    assert "is closed, so nothing was changed" in world.say(issue, "@remend patch: rename it")
    assert calls(model) == {"patch": 2}
    assert repo.sha(pull.branch) == head


@pytest.mark.slow
def test_a_worse_revision_is_held_for_apply(world, model):
    _, issue, pull = world.repaired(config="self_fixes: 0")
    head = pull.head
    model.script("patch", patch(edit("return 0.0", "return None")))
    answer = world.reply(note_by(pull, "patch"), "Return None.")
    for words in ("Not verified", "held back", "the last one stays on the branch", "@remend apply"):
        assert words in answer
    assert pull.head == head
    assert "✅ Verified" in shown(pull)
    assert "+        return None" in live(issue)

    assert "The patch is in #2" in world.say(pull, "@remend apply")
    assert "return None" in pull.read(RATINGS)
    assert pull.draft
    assert "Not verified" in shown(pull)


@pytest.mark.slow
def test_mentions_during_a_run_take_effect_at_the_next_step(world, model):
    repo = world.shop()
    issue = repo.open_issue(sample.TITLE, sample.BODY)

    def chatter():
        issue.label("remend")
        issue.comment("@remend keep the rounding")

    model.script("context", world.meanwhile(chatter, sample.SEARCH), sample.LOCATE)
    late = world.meanwhile(lambda: issue.comment(f"@remend {sample.REMARK}"), sample.APPROVE)
    model.script("review", late, sample.APPROVE)
    world.say(issue, "@remend fix this")

    assert calls(model) == {"reproducer": 1, "context": 2, "patch": 2, "review": 2}
    assert heard(model, "context").count("keep the rounding") == 1
    (pull,) = repo.pulls
    assert len(pull.commits()) == 1
    assert "for an empty list" in pull.read(RATINGS)
    assert "Feedback · 2 remarks" in live(issue)
    assert len(issue.bot_comments) == 2


@pytest.mark.slow
def test_closing_the_pull_request_ends_its_revision(world, model):
    _, issue, pull = world.repaired()
    head = pull.head
    model.script("patch", gate := Gate(sample.REVISE))
    note_by(pull, "patch").reply(sample.REMARK)
    gate.wait()
    pull.close()
    world.github.webhooks.settle()
    gate.open()
    world.settle()

    assert "stopped by maintainer, who closed the pull request" in live(issue)
    assert calls(model) == {"patch": 1}
    assert pull.head == head
    assert not world.state(issue).pinned


def test_a_note_outside_the_diff_moves_to_the_body_of_the_review(world, model):
    concerns = [{"path": RATINGS, "line": 9, "text": "This truncates."}]
    concerns += [{"path": TEST, "line": line, "text": "Is one case enough?"} for line in range(1, 7)]
    verdict = call("submit_review", patch_ok=True, test_ok=True, reasons="It works.", concerns=concerns)
    model.script("review", says("I have doubts.", verdict))
    _, _, pull = world.repaired()

    (review,) = pull.reviews
    assert review.state == "COMMENTED"
    assert "Review agent (review-1) on shop/ratings.py:9" in shown(review)
    assert len(review.comments) == 4


@pytest.mark.slow
def test_address_the_review_on_a_persons_pull_request(world, model):
    repo = world.shop()
    repo.push("halves", {RATINGS: f"HALF = 0.5\n\n\n{sample.RATINGS}"})
    pull = repo.open_pull("halves")
    assert "no review comment here" in world.say(pull, "@remend address the review")
    (first,) = pull.review(None, [(RATINGS, 4, "This crashes with no ratings.")]).comments
    (second,) = pull.review(None, [(RATINGS, 1, "Drop this constant.")], by="visitor").comments
    answers = {"feedback_1": ("done", "It has a guard."), "feedback_2": ("declined", "It is needed.")}
    model.script("patch", patch(sample.GUARD, **answers))
    world.say(pull, "@remend address the review")

    assert calls(model)["patch"] == 1
    assert "comment by visitor, who has no write access" in heard(model, "patch")
    assert "if not values" in pull.read(RATINGS)
    assert [shown(reply).partition("\n")[0] for each in (first, second) for reply in each.replies] == [
        "It has a guard.",
        "Not changed. It is needed.",
    ]
    assert "no review comment here" in world.say(pull, "@remend address the review")


@pytest.mark.slow
def test_the_solo_agent_is_replayed_in_the_same_way(world, model):
    fix = {"command": sample.COMMAND, "test_paths": [TEST], "title": "Guard it", "summary": sample.SUMMARY}
    submit = call("submit_fix", **fix, notes=sample.NOTES)
    test = call("write_file", path=TEST, content=sample.NEW_TEST)
    model.script("solo", says("All at once.", test, sample.GUARD, submit), says("Yes.", COMMENTED, submit))
    _, _, pull = world.repaired(config="workflow: solo")

    assert "✅ Verified" in world.reply(note_by(pull, "solo"), "Say why.")
    assert calls(model) == {"solo": 1}
    assert "# a new product" in pull.read(RATINGS)
