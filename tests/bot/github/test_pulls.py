import pytest

from bot.github.errors import Refused
from bot.github.models import NewReviewComment

MARKER = "<!-- remend:pull:1 -->"


@pytest.fixture
def open_fix(shop, repo):
    shop.push("remend/fix#1", {"fix.py": "fixed\n"}, by="remend[bot]")
    return lambda **options: repo.pulls.create("remend/fix#1", "main", "Fix", "Fixes #1", MARKER, **options)


def test_a_pull_request_is_opened_once_even_after_it_is_closed(github, shop, open_fix):
    github.faults.fail("POST .*/pulls", applied=True)
    first = open_fix(draft=True)
    shop.pulls[0].close()
    assert (open_fix().number, first.draft, len(shop.pulls)) == (first.number, True, 1)


def test_a_pull_request_is_found_after_someone_edits_its_marker_out(shop, open_fix):
    open_fix()
    shop.pulls[0].edit(body="In my own words.")
    assert open_fix().body == "In my own words."


def test_a_persons_pull_request_on_the_branch_is_not_taken_over(shop, open_fix):
    shop.open_pull("remend/fix#1", body=MARKER)
    with pytest.raises(Refused, match="already exists"):
        open_fix()


def test_without_drafts_it_opens_as_an_ordinary_one(shop, repo, open_fix):
    shop.allows_drafts = False
    pull = open_fix(draft=True)
    assert not pull.draft
    repo.pulls.set_draft(pull, True)
    assert not shop.pulls[0].draft


def test_text_and_draft_state_can_change(github, shop, repo, open_fix):
    repo.pulls.set_draft(open_fix(draft=True), False)
    pull = repo.pulls.update(1, title="Fix totals")
    assert (pull.title, pull.draft, MARKER in pull.body) == ("Fix totals", False, True)
    github.faults.fail("graphql", 404)
    for draft in (False, True):
        repo.pulls.set_draft(pull, True)
        assert shop.pulls[0].draft == draft


def test_a_forks_pull_request_is_found_and_outlives_the_fork(shop, repo, pull, clone):
    fork = shop.fork("visitor")
    sha = fork.push("main", {"new.py": "new\n"}, by="visitor")
    number = shop.open_pull("main", fork=fork, by="visitor").number
    assert [found.number for found in repo.pulls.with_head(sha)] == [number]
    assert repo.pulls.find("main", MARKER) is None
    assert [(found.number, found.from_fork) for found in repo.pulls.open("main")] == [(2, True), (1, False)]
    fork.delete()
    assert repo.pulls.get(number).head.repo is None
    assert clone.fetch_pull(number) == sha


def test_merging_closes_the_issue_that_it_fixes(shop, repo, open_fix):
    issue = shop.open_issue("Totals are wrong")
    number = open_fix().number
    shop.pull(number).merge()
    assert (repo.pulls.get(number).state, issue.state, shop.read("fix.py")) == ("closed", "closed", "fixed\n")


def test_a_note_is_anchored_in_a_file_past_the_first_page(shop, repo, pull):
    shop.push("feature", {f"ü {n:03}.txt": "x\n" for n in range(110)} | {"README.md": None})
    repo.reviews.create(
        pull.number, pull.head, "Notes.", [NewReviewComment(path="ü 109.txt", line=1, body="x")], MARKER
    )
    assert [note.path for note in pull.review_comments] == ["ü 109.txt"]


def test_notes_outside_the_diff_move_to_the_body_of_one_review(github, repo, pull):
    notes = [
        NewReviewComment(path="cart.py", line=8, start_line=2, body="a whole hunk"),
        NewReviewComment(path="cart.py", line=27, start_line=27, body="one line"),
        NewReviewComment(path="cart.py", line=9, body="past the hunk"),
        NewReviewComment(path="cart.py", line=30, start_line=5, body="across hunks"),
        NewReviewComment(path="README.md", line=1, body="another file"),
    ]
    github.faults.fail("POST .*/reviews", applied=True)
    for _ in range(2):
        repo.reviews.create(pull.number, pull.head, "Notes.", notes, MARKER)
    [review] = pull.reviews
    assert [(c.start_line, c.line) for c in review.comments] == [(2, 8), (None, 27)]
    assert "`cart.py:9`\n\npast the hunk" in review.body
    assert "across hunks" in review.body and "another file" in review.body


def test_a_review_is_still_posted_when_github_refuses_an_anchor(shop, repo, pull):
    shop.push("feature", {"logo.png": b"\0"})
    notes = [NewReviewComment(path="logo.png", line=1, body=letter * 30_000) for letter in "abc"]
    repo.reviews.create(pull.number, pull.head, "Notes.", notes, MARKER)
    [review] = pull.reviews
    assert review.body.endswith("b\n\n1 more did not fit in this review.")
    assert MARKER in review.body


def test_each_thread_gets_its_answer_once(github, repo, pull):
    one, other = pull.review("Hm.", [("cart.py", 5, "Why?"), ("cart.py", 30, "And here?")]).comments
    one.reply("I wonder too.", by="visitor")
    github.faults.fail("replies", applied=True)
    for comment in repo.reviews.comments(pull.number):
        repo.reviews.reply(pull.number, comment.thread, "Because.", MARKER)
    assert [reply.author for reply in one.replies] == ["visitor", "remend[bot]"]
    assert [reply.author for reply in other.replies] == ["remend[bot]"]


def test_only_a_later_verdict_ends_an_approval(repo, pull):
    pull.approve()
    pull.review("One more thought.")
    assert repo.reviews.approved(pull.number)
    pull.review("No.", state="CHANGES_REQUESTED")
    assert not repo.reviews.approved(pull.number)
