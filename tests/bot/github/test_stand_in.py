"""What the stand-in refuses although the client never sends it, and what it tells the App."""

import time

import httpx
import jwt
import pytest

from bot.demo.github import JobResult
from bot.triggers import parse


@pytest.mark.parametrize(("lasts", "status"), [(300, 200), (-10, 401), (3600, 401)])
def test_a_jwt_must_be_short_lived(github, lasts, status):
    now = int(time.time())
    token = jwt.encode(
        {"iss": str(github.app_id), "iat": now - 60, "exp": now + lasts}, github.private_key, "RS256"
    )
    assert (
        httpx.get(f"{github.api_url}/app", headers={"Authorization": f"Bearer {token}"}).status_code == status
    )


def test_each_route_wants_its_own_kind_of_credential(github, shop):
    shop.private = True
    with httpx.Client() as http:
        token = {"Authorization": f"token {github.new_token()}"}
        assert http.get(f"{github.api_url}/repos/acme/shop", headers=token).status_code == 200
        assert http.get(f"{github.api_url}/app", headers=token).status_code == 401
        assert http.get(f"{github.api_url}/repos/acme/shop").status_code == 401
        assert http.get(f"{shop.clone_url}/info/refs?service=git-upload-pack").status_code == 401


def test_a_ref_moves_only_forward_unless_forced(github, shop, pull):
    url, token = f"{github.api_url}/repos/acme/shop/git/refs/heads/feature", github.new_token()
    with httpx.Client(headers={"Authorization": f"token {token}"}) as http:
        assert http.patch(url, json={"sha": shop.sha()}).json()["message"] == "Update is not a fast forward"
        assert http.patch(url, json={"sha": shop.sha(), "force": True}).is_success
    assert pull.head == shop.sha()


def test_what_people_do_reaches_the_app_as_requests(github, shop, pull):
    issue = shop.open_issue("Totals are wrong", "@remend fix")
    issue.comment("@remend stop")
    pull.label("remend")
    pull.review("Shorter, please.", [("cart.py", 5, "Why?")]).comments[0].reply("And this.")
    shop.ci.workflow("feature", {"test": JobResult("failure")})
    shop.ci.status("feature", "build", "failure")
    pull.merge()
    github.webhooks.settle()
    requests = filter(None, (parse(d.event, d.payload, github.slug) for d in github.webhooks.deliveries))
    assert [getattr(request, "source", type(request).__name__) for request in requests] == [
        *("Push", "Push", "PullPush", "issue", "comment", "label", "review", "review_comment"),
        *("review_comment", "CheckEvent", "CheckEvent", "CheckEvent", "PullChange", "Push"),
    ]


def test_an_import_holds_nothing_newer_than_its_revision(github, shop, tmp_path):
    old = shop.sha()
    shop.tag("v1")
    shop.tag("v2", shop.push("main", {"README.md": "newer"}))
    copy = github.import_repo("acme/copy", shop.git.path, old, branch="trunk")
    assert copy.git.line("tag") == "v1"
    assert (copy.checkout(tmp_path / "work") / "README.md").read_text() == "# Shop\n"


def test_hooks_run_around_each_write(github, shop, repo):
    issue, seen = shop.open_issue("Totals are wrong"), []
    github.faults.before_write = github.faults.after_write = lambda line: seen.append(
        (line, len(issue.comments))
    )
    repo.issues.comment(issue.number, "On it.", "<!-- 1 -->")
    assert seen == [("POST /repos/acme/shop/issues/1/comments", count) for count in (0, 1)]
