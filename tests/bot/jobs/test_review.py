"""`review` on anyone's pull request."""

import httpx
import pytest

from agents.roles import review_diff
from bot.demo import sample
from bot.demo.model import call, says
from tests.support.world import (
    FIX,
    GUARDED,
    RATINGS,
    calls,
    edit,
    heard,
    live,
    patch,
    propose,
    replies,
    shown,
)

BUGGY = FIX | {RATINGS: GUARDED.replace("if not values:", "if len(values) < 2:")}
TEST = sample.NEW_TEST.replace("no_reviews_show_no_stars", "one").replace('([]), ""', '([2]), "**"')
WRITE = call("write_file", path="tests/test_one.py", content=TEST)
BUG = {
    "path": RATINGS,
    "line": 2,
    "text": "A single rating of 2 gives no stars, where it gave two.",
    "command": "python -m unittest tests/test_one.py",
    "suggestion": "    if not values:",
}
DOUBT = {"path": RATINGS, "line": 3, "text": "Callers may take 0.0 for a real rating."}


def submits(*concerns, before=()):
    verdict = {"patch_ok": not concerns, "test_ok": True, "reasons": "I tried short lists."}
    return says("I look.", *before, call("submit_review", **verdict, concerns=list(concerns)))


def reviews(pull):
    return [each for each in pull.reviews if each.body]


@pytest.mark.slow
def test_a_forks_bug_is_shown_disputed_and_mended_through_crashes(crashing, model):
    world, repo = crashing, crashing.shop()
    pull = propose(repo, BUGGY, by="visitor", fork=True)
    head = pull.head
    model.script("review", submits(DOUBT, BUG, before=[WRITE]))
    world.model.route("Could you review", "review")
    world.say(pull, "@remend Could you review this?")

    (posted,) = pull.reviews
    bug, doubt = posted.comments
    assert (posted.state, pull.head, pull.bot_comments, calls(model)) == (
        "COMMENTED",
        head,
        [],
        {"review": 1},
    )
    assert "1 bug shown by a failing test, 1 possible bug not shown" in shown(posted)
    assert "Verified" in shown(posted) and "not shown by a test" in shown(doubt)
    for words in (
        "passes without this pull request",
        "AssertionError: '' != '**'",
        "passes with the suggestion",
    ):
        assert words in shown(bug)
    assert bug.line == 2 and "```suggestion\n    if not values:\n```" in bug.body

    model.script("review", replies("The README promises a star for each point."))
    world.model.route("really wrong?", "answer")
    assert "README promises" in world.reply(bug, "Is that really wrong?")
    assert (pull.head, len(reviews(pull))) == (head, 1)

    model.script("patch", patch(edit("len(values) < 2", "not values")))
    model.script("review", sample.APPROVE)
    assert "Verified" in world.reply(bug, "fix that")
    assert "reproducer" not in calls(model) and pull.commits() == [head, pull.head]
    assert (pull.read(RATINGS), pull.read("tests/test_one.py")) == (GUARDED, TEST)


@pytest.mark.slow
def test_a_bug_that_an_existing_test_shows_has_no_empty_diff(world, model):
    pull = propose(world.shop(), BUGGY | {"tests/test_one.py": TEST})
    model.script("review", submits(BUG))
    world.say(pull, "@remend review")

    (bug,) = reviews(pull)[0].comments
    assert "AssertionError: '' != '**'" in shown(bug)
    assert "```diff" not in bug.body


@pytest.mark.slow
def test_asked_again_it_reads_what_changed_and_repeats_nothing(world, model):
    repo = world.shop()
    pull = propose(repo, BUGGY)
    model.script("review", submits(BUG, DOUBT, before=[WRITE]), submits(DOUBT))
    world.model.route("take a look", "review")
    world.say(pull, "@remend take a look")
    run = world.run(pull)
    assert "I tried short lists" in httpx.get(f"{world.server.url}/runs/{run.id}?token={run.task.token}").text
    assert "Nothing has changed" in world.say(pull, "@remend review")
    repo.push("main", {"README.md": "# Elsewhere\n"})
    repo.push("topic", FIX, onto="main")
    world.say(pull, "@remend review")

    diff = heard(model, "review").partition("since your last review")[2]
    assert (
        "2 +    if not values:" in diff
        and "b/tests/test_no_reviews.py" not in diff
        and "Elsewhere" not in diff
    )
    again = reviews(pull)[1]
    assert "nothing new found" in shown(again) and "passes now" in shown(again) and not again.comments


@pytest.mark.slow
def test_a_claim_whose_test_passes_is_sent_back_and_never_called_shown(world, model):
    pull = propose(world.shop(), FIX)
    sabotage = call("write_file", path=RATINGS, content="def stars(ratings):\n    return ''\n")
    forged = BUG | {"test": {"command": "x", "baseline": "y", "files": {}}}
    model.script("review", submits(BUG, before=[WRITE]), submits(forged, before=[sabotage]))
    world.say(pull, "@remend review")
    assert "does not show a bug" in heard(model, "review")
    assert "1 possible bug not shown" in shown(pull.reviews[0])


@pytest.mark.slow
def test_two_bugs_get_a_test_file_each_and_are_mended_together(world, model):
    pull = propose(world.shop(), BUGGY)
    second = DOUBT | {"command": "python -m unittest tests/test_one_more.py"}
    shared = DOUBT | {"command": "python -m unittest -v tests/test_one.py"}
    other = call("write_file", path="tests/test_one_more.py", content=TEST.replace("[2]", "[2.5]"))
    model.script(
        "review", submits(BUG, shared, before=[WRITE]), submits(BUG, second, before=[other]), sample.APPROVE
    )
    world.say(pull, "@remend review")
    assert (
        "a file of their own" in heard(model, "review")
        and "test_one_more" not in pull.review_comments[0].body
    )
    assert "test_one.py" not in pull.review_comments[1].body
    model.script("patch", patch(edit("len(values) < 2", "not values")))
    world.say(pull, "@remend fix these")
    assert (
        "Verified" in live(pull) and "reproducer" not in calls(model) and pull.read("tests/test_one_more.py")
    )


@pytest.mark.slow
def test_nothing_found_is_a_review_and_no_approval(world, model):
    model.script("review", submits())
    pull = propose(world.shop(), FIX | {"package-lock.json": "x\n" * 100_000})
    world.say(pull, "@remend review: mind the rounding")
    (posted,) = pull.reviews
    assert (
        posted.state == "COMMENTED"
        and "nothing found" in shown(posted)
        and "package-lock.json" in shown(posted)
    )


@pytest.mark.slow
def test_unread_code_is_in_the_headline(world, model):
    model.script("review", submits())
    repo = world.shop({".gitattributes": "api/** linguist-generated\n"})
    pull = propose(repo, {"api/table.js": f"x('{'a' * 200}');\n" * 1000, "deps/mine.js": "handWritten();\n"})
    world.say(pull, "@remend review")
    assert "nothing found, 1 file not read" in shown(pull.reviews[0])
    assert "Not read (generated): api/table.js" in shown(pull.reviews[0])
    assert "handWritten" in heard(model, "review") and "aaaa" not in heard(model, "review")


@pytest.mark.slow
def test_a_suggestion_is_committable_only_if_the_file_parses_with_it(world, model):
    files = {"a.js": "function a() {\n  return 1;\n}\n", "a.nim": "echo 1\n", "a.md": "One\n"}
    pull = propose(world.shop(), FIX | files | {"a.yml": "a:\n  b: {{ c }}\n  d: 1\n"})
    sound = [(RATINGS, 2, "    if values == []:"), ("a.js", 2, "  return 2;"), ("a.md", 1, "Two")]
    unsound = [
        (RATINGS, 3, "return 0.0"),
        ("a.js", 2, "  return 2; }"),
        ("a.nim", 1, "echo 2"),
        ("a.yml", 3, " d: 2"),
        ("a.md", 2, "Past the end"),
    ]
    for cases in (sound, unsound):
        concerns = [
            {"path": path, "line": line, "suggestion": lines, "text": lines.encode().hex()}
            for path, line, lines in cases
        ]
        model.script("review", submits(*concerns))
        world.say(pull, "@remend review: once more" if pull.reviews else "@remend review")
        posted = reviews(pull)[-1]
        text = posted.body + "".join(each.body for each in posted.comments)
        assert all(concern["text"] in text for concern in concerns)
        assert text.count("```suggestion") == (len(sound) if cases is sound else 0)


def test_what_cannot_be_reviewed(world, model, monkeypatch):
    monkeypatch.setattr(review_diff, "MAX_FILES", 1)
    repo = world.shop()
    assert "too large to review" in world.say(propose(repo, FIX), "@remend review")
    assert "no pull request here" in world.say(repo.open_issue("A question"), "@remend review")
    assert not model.requests


@pytest.mark.slow
def test_a_request_that_may_want_only_an_opinion_pushes_nothing(world):
    pull = propose(world.shop(), {"README.md": "# A shop\n"}, by="visitor", fork=True)
    head = pull.head
    world.model.route("look into", "answer")
    assert "Nothing is pushed yet" in world.say(pull, "@remend look into the empty list")
    assert pull.head == head
    world.say(pull, "@remend apply")
    assert pull.read(RATINGS) == GUARDED


@pytest.mark.slow
def test_both_sides_of_a_review_run_in_the_environment_of_the_base(world, model):
    """The head is newer, so an environment of its own could get other versions of the dependencies."""
    pull = propose(world.shop(), FIX)
    model.script("review", says("I look.", call("run", command="git diff --name-status HEAD")), submits())
    world.say(pull, "@remend review")
    assert f"M\t{RATINGS}" in heard(model, "review")
