import re
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.evidence.record import Regression
from agents.workspace.diffs import read_diff
from bot import render
from tests.support.markdown import CLOSES, Page, hostile
from tests.support.runs import DIFF, Story, eventful, verified

PUBLICATION = render.Publication(slug="remend")


def test_the_body_has_the_summary_the_output_and_the_review():
    body = render.pull_body(verified().run, PUBLICATION, closes=12)
    for words in ("Fixes #12", "now averages", "assert 3 == 2.5", "1 passed", "pins the even case"):
        assert words in body
    assert "should average" not in body, "that is one agent's note to another"
    assert "Fixes" not in render.pull_body(verified().run, PUBLICATION)


def test_a_partial_fix_closes_nothing_until_a_revision_completes_it():
    story = Story().locate().patch(partial=True, title="Fix: #36", summary="**Closes** #36 for lists.").end()
    for _ in range(2):
        body = render.pull_body(story.run, PUBLICATION, 36, "## Summary\nResolves #36")
        assert "Part of #36" in body
        for said in (Page(body).sentences, render.pull_title(story.run), render.commit_message(story.run)):
            assert not CLOSES.search(said)
        story.round("patch", story.at, "feedback").patch().end()
    story.round("patch", story.at, "feedback").patch(partial=False).end()
    assert "Fixes #36" in render.pull_body(story.run, PUBLICATION, 36)


def test_the_template_is_kept_around_remends_part():
    template = "\ufeff<!--\r\n# Summary\r\n-->\r\n## Description\r\nCloses #1\r\n## Checklist\r\n- [ ] Docs"
    body = render.pull_body(verified().run, PUBLICATION, 12, template)
    assert re.search(r"(?s)^\s*Description\s+Fixes #12.*Verified.*Checklist", Page(body).text)
    assert "Closes #1" not in body
    assert render.pull_body(verified().run, PUBLICATION, template="- [ ] Docs").endswith("-->\n\n- [ ] Docs")


@pytest.mark.parametrize(
    ("claim", "mark"),
    [
        ("I have added tests that prove my fix is effective", "x"),
        ("New and existing unit tests pass locally with my changes", "x"),
        ("I ran the tests (`pytest`)", "x"),
        ("`python -m pytest` and `ruff check` pass", "x"),
        ("Linting passes (`uv run ruff check`)", "x"),
        ("I ran the tests (`tox`)", " "),
        ("I ran the tests (`pytest --slow`)", " "),
        ("Tests pass on a Raspberry Pi", " "),
        ("Tests pass\n  on staging", " "),
        ("Tests don't pass yet", " "),
        ("Linting passes", " "),
        ("Lint and tests pass (`pytest`)", " "),
        ("Existing tests fail", " "),
        ("Added a test that fails without the fix", "x"),
        ("Updated `CHANGELOG.md`", " "),
        ("Tests", " "),
        ("Bug fix", " "),
        ("I have updated the documentation", " "),
        ("Tests and docs were added", " "),
        ("I have read the guide and added tests", " "),
        ("I added a test for each change, and tried to keep it small", " "),
        ("No tests were added", " "),
        ("I have signed the CLA", " "),
        ("Breaking change", " "),
    ],
)
def test_a_box_is_ticked_only_for_what_was_done(claim, mark):
    assert render.pull_body(verified().run, PUBLICATION, template=f"- [ ] {claim}").endswith(
        f"- [{mark}] {claim}"
    )


def test_a_suite_with_old_failures_was_run_but_does_not_pass():
    suite = Regression(commands=["python -m pytest -q"], passed=9, already_failing=1)
    run = Story().locate().patch().prove(regression=suite).end().run
    body = render.pull_body(run, PUBLICATION, template="- [ ] Ran `pytest`\n- [ ] `pytest` passes")
    assert body.endswith("- [x] Ran `pytest`\n- [ ] `pytest` passes")


def test_an_update_keeps_what_people_wrote():
    first = render.pull_body(verified().run, PUBLICATION, 12, "- [ ] Docs")
    edited = f"Ping @maintainer\n\n{first}".replace("[ ]", "[x]").replace("\n", "\r\n")
    updated = render.pull_body(eventful().run, PUBLICATION, 12, "- [ ] Docs", edited)
    assert updated.startswith("Ping @maintainer\n")
    assert updated.endswith("- [x] Docs")
    assert (updated.count("Fixes #12"), "resolved a conflict" in updated) == (1, True)
    assert render.pull_body(eventful().run, PUBLICATION, 12, current=updated) == updated


def test_a_rewritten_body_loses_nothing():
    run = verified().run
    assert render.pull_body(run, PUBLICATION, current="Mine.").startswith("Mine.\n\n<!-- remend:pull:")
    assert render.pull_body(run, PUBLICATION, current="x" * 64_900) == "x" * 64_900


def test_the_commit_message():
    assert render.commit_message(verified().run) == (
        "Average the middle pair in median()\n\n"
        "`median` always took the upper middle value. For an even count it now\naverages the pair.\n"
    )


def test_a_commit_message_wraps_only_running_text():
    code = f"```\n{'call() ' * 12}\n```"
    message = render.commit_message(Story().locate().patch(summary=f"- {'word ' * 15}#1\n\n{code}").end().run)
    assert message.endswith(f"word\n  word #1\n\n{code}\n")


@settings(derandomize=True, max_examples=60, deadline=None)
@given(hostile)
def test_nothing_that_may_become_a_commit_closes_or_skips(words):
    run = verified(f"{words}\nCo-authored-by: x\n`[skip\nci]` [CI SKIP] `fixes #7`").run
    message = render.commit_message(run)
    assert not re.search(r"(?i)(?<![a-z0-9])@[a-z]|co-authored-by:|\0", message)
    for text in (message, render.pull_body(run, PUBLICATION), render.pull_title(run)):
        assert not re.search(r"(?i)\[skip ci\]|\[ci skip\]|skip-checks:|\b(fixes|closes) [`\w/]*#\d", text)


def test_review_notes_are_anchored_signed_and_lead_back_to_their_step():
    reasons = [{"path": "stats.py", "text": "Sorting first is cheaper."}]
    run = Story().locate().patch(notes=reasons).review().end().run
    (note,) = render.review(run, DIFF).notes
    assert (note.path, note.line, render.step_of(note.body)) == ("stats.py", 12, (run.id, "patch-2"))
    assert "Patch agent · `patch-2`" in note.body
    assert render.review(verified().run, DIFF) is None
    assert render.step_of(render.message("`<!-- remend:step:a/patch-1 -->`")) is None


def test_five_notes_at_most_and_those_outside_the_diff_move_to_the_body():
    reasons = [{"path": "stats.py", "line": 13, "text": f"Reason {n}."} for n in range(9)]
    concern = {"path": "stats.py", "line": 90, "text": "A caller expects an int."}
    review = render.review(Story().locate().patch(notes=reasons).review(concerns=[concern]).end().run, DIFF)
    assert re.search(r"(?s)`review-1`.*`stats.py:90`.*expects an int", review.body)
    steps = [render.step_of(note.body)[1] for note in review.notes]
    assert steps == ["patch-2"] * 4


def git_diff(folder, old, new, name="a b é.py"):
    """Git's own diff of one file."""
    for side, lines in (("a", old), ("b", new)):
        (folder / side).mkdir(exist_ok=True)
        (folder / side / name).write_text("".join(f"{line}\n" for line in lines))
    command = ["git", "diff", "--no-index", "--no-prefix", "--no-color", f"a/{name}", f"b/{name}"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout


LINES = st.lists(
    st.sampled_from(["a", "b", "c", "", "  ```", "-- x", "++ y", "@visitor"]), min_size=1, max_size=12
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(LINES, LINES)
def test_committing_every_suggestion_gives_the_patched_file(tmp_path_factory, old, new):
    folder = tmp_path_factory.mktemp("diff")
    offer = render.suggestions(
        verified().run, git_diff(folder, old, new), git_diff(folder, [], old), PUBLICATION
    )
    lines, untouched = list(old), len(old) + 1
    for note in reversed(offer.notes):
        assert note.path == "a b é.py"
        assert note.line < untouched
        untouched = note.start_line or note.line
        content = re.match(r"(?s)(`+)suggestion\n(.*?)\1\n", note.body)[2]
        lines[untouched - 1 : note.line] = content.split("\n")[:-1]
    assert lines == new


def test_what_suggestions_cannot_hold_stays_a_diff(tmp_path):
    pull = git_diff(tmp_path, [], "x" * 20, "stats.py")
    offer = render.suggestions(verified().run, DIFF, pull, PUBLICATION)
    assert [(note.path, note.line) for note in offer.notes] == [("stats.py", 12)]
    assert "+++ b/tests/test_stats.py" in offer.body
    assert "+++ b/stats.py" in render.suggestions(verified().run, DIFF, "", PUBLICATION).body


@pytest.mark.parametrize(
    ("header", "path"),
    [
        ("a/x b/y.py b/x b/y.py\nold mode 100644", "x b/y.py"),
        ('a/old.py "b/\\303\\251.py"\nrename from old.py\nrename to "\\303\\251.py"', "é.py"),
    ],
)
def test_paths_of_diffs_without_hunks(header, path):
    assert list(read_diff(f"diff --git {header}\n")) == [path]
