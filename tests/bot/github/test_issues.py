import httpx
import pytest

from bot.github.api import listing
from bot.github.errors import Refused

MARKER = "<!-- remend:run:1 -->"


@pytest.fixture
def issue(shop):
    return shop.open_issue("Totals are wrong")


def test_only_writers_can_write(shop, repo, github):
    for role in ("maintain", "write", "triage", "read"):
        shop.grant(role, role)
    people = ["maintainer", "maintain", "write", "triage", "read", "visitor", "renovate[bot]"]
    assert [login for login in people if repo.can_write(login)] == people[:3]
    github.faults.fail("permission", 404)
    assert not repo.can_write("maintainer")


def test_the_barest_answer_is_enough_and_null_reads_as_empty_and_ghost(repo, respx_mock):
    respx_mock.get(path__regex="/issues/1/comments$").respond(json=[{"id": 1, "body": None, "user": None}])
    assert [(comment.body, comment.user.login) for comment in repo.issues.comments(1)] == [("", "ghost")]


def test_a_long_thread_is_read_whole_or_says_that_it_was_cut(issue, repo):
    for number in range(250):
        issue.comment(str(number), by="visitor")
    comments = repo.issues.comments(issue.number)
    assert ([int(comment.body) for comment in comments], comments.cut) == (list(range(250)), False)
    for limit, cut in ((100, True), (250, False)):
        some = listing(iter(comments), limit)
        assert (len(some), some.cut) == (limit, cut)


@pytest.mark.parametrize("status", [502, 0])
@pytest.mark.parametrize("applied", [False, True])
def test_a_comment_is_posted_once_whatever_the_fault(github, issue, repo, status, applied):
    github.faults.fail("POST .*/comments", status, applied=applied)
    first = repo.issues.comment(issue.number, "On it.", MARKER)
    assert repo.issues.comment(issue.number, "On it.", MARKER) == first
    assert [comment.body for comment in issue.comments] == [f"On it.\n\n{MARKER}"]


def test_a_copied_marker_does_not_pass_for_the_apps_comment(issue, repo):
    issue.comment(MARKER, by="visitor")
    issue.comment(MARKER, by="other[bot]")
    repo.issues.put_comment(issue.number, "On it.", MARKER)
    assert [len(comment.history) for comment in issue.comments] == [1, 1, 1]


def test_the_live_comment_is_edited_and_comes_back_when_deleted(issue, repo):
    live = repo.issues.put_comment(issue.number, "Step 1", MARKER)
    repo.issues.put_comment(issue.number, "Another run", "<!-- remend:run:12 -->")
    repo.issues.put_comment(issue.number, "Step 2", MARKER, live.id)
    repo.issues.put_comment(issue.number, "Step 3", MARKER)
    assert [text[:6] for text in issue.comments[0].history] == ["Step 1", "Step 2", "Step 3"]
    issue.comments[0].delete()
    repo.issues.put_comment(issue.number, "Step 4", MARKER, live.id)
    assert [comment.body.split("\n")[0] for comment in issue.comments] == ["Another run", "Step 4"]


def test_an_oversized_comment_is_refused(issue, repo):
    with pytest.raises(Refused, match="too long"):
        repo.issues.comment(issue.number, "x" * 65_536, MARKER)


def test_reactions_work_or_fail_softly(github, issue, pull, repo):
    comment, [note] = issue.comment("@remend fix"), pull.review("", [("cart.py", 5, "Why?")]).comments
    for subject, key, post in (
        ("issue", issue.number, issue),
        ("comment", comment.id, comment),
        ("review_comment", note.id, note),
    ):
        for _ in range(2):
            repo.issues.react(subject, key)
        assert post.reactions == ["eyes"]
    github.faults.fail("reactions")
    repo.issues.react("issue", pull.number)
    assert not pull.reactions


def test_screenshots_are_read_within_limits_and_with_no_token(github, issue, repo):
    first, second = github.host(b"one", "image/png"), github.host(b"two", "image/jpeg")
    huge, drawing = github.host(bytes(5_000_001), "image/png"), github.host(b"<svg/>", "image/svg+xml")
    gone, sixth = f"{github.url}/gone.png", github.host(b"six", "image/png")
    text = f'![a]({first} "title")\r\n<img width="9" src="{second}">'
    text += "".join(f"![]({url})" for url in (first, huge, drawing, gone, sixth))

    shots = repo.issues.screenshots(issue.number, text)
    assert [(image.media_type, image.data) for image in shots.images] == [
        ("image/png", b"one"),
        ("image/jpeg", b"two"),
    ]
    assert shots.skipped == {
        huge: "it is larger than 5 MB",
        drawing: "it is not a PNG, JPEG, GIF or WebP image",
        gone: "it could not be downloaded",
        sixth: "only the first 5 images are read",
    }
    assert not any("Authorization" in c.request.headers for c in github.calls if "attachments" in c.line)


def test_other_hosts_are_not_opened_even_by_a_redirect(github, issue, repo, respx_mock):
    # respx answers every request here, so nothing leaves the process.
    elsewhere = ["https://example.test/a.png", "https://github.com.example.test/user-attachments/assets/a"]
    respx_mock.get(path__regex="/issues/1$").respond(404)
    respx_mock.get(f"{github.url}/moved.png").respond(302, headers={"Location": elsewhere[0]})
    urls = [*elsewhere, f"{github.url}/moved.png"]
    shots = repo.issues.screenshots(issue.number, "".join(f"![]({url})" for url in urls))
    assert shots.skipped == dict.fromkeys(urls, "it is not an attachment on GitHub")
    assert {call.request.url.host for call in respx_mock.calls} == {"127.0.0.1"}


def test_a_private_attachment_opens_through_its_signed_link(github, issue, repo, respx_mock):
    name = "0b9c6f0e-58a1-4c52-9d0c-6f1f6c1d2e3a"
    url, signed = f"{github.url}/user-attachments/assets/{name}", f"{github.url}/storage/77-{name}.png"
    rendered = {"number": 1, "body_html": f'<a><img src="{signed}?jwt=a&amp;b=c" alt=""></a>'}
    respx_mock.get(path__regex="/issues/1$").respond(json=rendered)
    respx_mock.get(f"{signed}?jwt=a&b=c").mock(
        httpx.Response(200, content=b"png", headers={"Content-Type": "image/png"})
    )
    [image] = repo.issues.screenshots(issue.number, f"![]({url})").images
    assert (image.url, image.data) == (url, b"png")
