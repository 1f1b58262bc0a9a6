"""What the agents are told of an issue and a branch, and how little Remend repeats itself."""

import pytest

from bot.demo import sample
from bot.demo.github import JobResult
from bot.demo.model import call, says
from tests.support import ci
from tests.support.world import FIX, RATINGS, calls, edit, heard, live, patch, propose, replies, shown

FILES = "user-attachments/files"


def titles(pull):
    return [pull.repo.git.line("log", "-1", "--format=%s", commit) for commit in pull.commits()]


@pytest.mark.slow
def test_links_attachments_screenshots_and_edits_reach_the_agents_as_data(make_world, model):
    world = make_world(model_vision=True)
    repo, host = world.shop(), world.github.host
    repo.open_issue("An older report", "It began with the rounding.<!-- hidden -->").comment("Seen on 2.1.")
    propose(repo, FIX)
    repo.open_issue("A frame's number")
    log, binary = (
        host("the log's own words\r\n".encode("utf-16"), "text/plain", FILES),
        host(b"\0\1", "", FILES),
    )
    huge = host(b"x" * 2_000_001, "text/plain", FILES)
    body = "See #1, acme/shop#2, other/repo#3 and `#3`.\n"
    body += f"[build.log]({log}) [core.zip]({binary}) [all.log]({huge})"
    issue = repo.open_issue(sample.TITLE, f"{sample.BODY}\n{body}", by="visitor")
    issue.comment(f"![it]({host(b'one', 'image/png')})", by="stranger")
    model.script("reproducer", world.meanwhile(lambda: issue.edit(body="Also for None."), sample.REPRODUCE))
    world.say(issue, "@remend fix this")

    data = heard(model, "patch").partition('<data source="discussion">')[2].partition("</data>")[0]
    for words in ("began with the rounding", "Seen on 2.1", "+    if not values", "own words", "stranger"):
        assert words in data
    assert "data:image/png" in heard(model, "patch")
    assert not any(words in heard(model, "patch") for words in ("hidden", "A frame's", "Also for None"))
    for words in (
        "core.zip was not read: it is not a text file",
        "all.log was not read: it is larger than 2 MB",
    ):
        assert words in live(issue)

    issue.comment(f"And ![this]({host(b'two', 'image/gif')})", by="visitor")
    world.say(repo.pulls[-1], f"@remend {sample.REMARK}")
    news = str(model.requests[-2].body["messages"][-1])
    assert "Also for None" in news and "data:image/gif" in news and "stranger" not in news


def test_an_attachment_elsewhere_is_not_opened(world, model, respx_mock):
    respx_mock.route(host="127.0.0.1").pass_through()  # Any other request fails here, and leaves no process.
    model.script("reproducer", replies("It divides by zero."))
    issue = world.shop().open_issue("A crash", f"[build.log](https://example.test/{FILES}/1/build.log)")
    world.say(issue, "@remend why?")
    assert "it is not an attachment on GitHub" in live(issue)
    assert "\n".join(map(shown, issue.bot_comments)).count("It divides by zero.") == 1


@pytest.mark.slow
def test_a_change_to_a_persons_commit_is_made_on_the_branch_as_it_is(world, model):
    repo, _, pull = world.repaired()
    test = "from shop import ratings\n\n\ndef test_limit():\n    assert ratings.LIMIT == 5\n"
    files = {RATINGS: pull.read(RATINGS) + "\n\nLIMIT = 5\n", "tests/test_limit.py": test}
    theirs = repo.push(pull.branch, files, "Add a limit")
    renames = [edit("LIMIT =", "MAX_STARS =", path) for path in files]
    model.script("patch", patch(*renames, title=pull.title, feedback_1=("done", "Renamed.")))
    assert "Verified" in world.say(pull, "@remend rename my LIMIT to MAX_STARS")
    assert "MAX_STARS" in pull.read(RATINGS) and "LIMIT" not in pull.read(RATINGS)
    assert pull.commits()[1] == theirs and calls(model) == {"patch": 1, "review": 1}
    assert titles(pull)[1:] == ["Add a limit", "Revise ratings.py, test_limit.py"]


@pytest.mark.slow
def test_a_draft_that_a_person_made_ready_stays_ready(make_world, model):
    world = make_world()
    model.script("patch", patch(edit("def stars", "# One.\ndef stars")), patch(edit("# One.", "# Two.")))
    _, _, pull = world.repaired(config="self_fixes: 0")
    assert pull.draft
    pull.set_draft(False)
    assert "Not verified" in world.say(pull, "@remend patch: say two")
    assert "# Two." in pull.read(RATINGS) and not pull.draft


@pytest.mark.slow
def test_a_failing_check_of_titles_is_mended_by_rewording(world, model):
    repo, _, pull = world.repaired(files={"commitlint.config.js": "export default {extends: ['ours']}"})
    world.say(pull, f"@remend {sample.REMARK}")
    assert titles(pull) == [
        "fix: give an average of 0 for no ratings",
        "docs: document the average of no ratings",
    ]
    files, title = pull.read(RATINGS), "SHOP: give an average of 0"
    model.script("patch", says("A title.", call("submit_patch", title=title, summary=sample.SUMMARY)))
    log = ci.log("npx commitlint --from main", "✖   type must be one of [SHOP] [type-enum]")
    ci.report(world, repo, pull.head, lint=JobResult("failure", log))
    assert "must be one of [SHOP]" in heard(model, "patch")
    assert (pull.title, titles(pull), pull.read(RATINGS), pull.draft) == (title, [title], files, False)
