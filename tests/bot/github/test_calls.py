"""What holds for every call: credentials, retries, limits and errors."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest

from agents.errors import Cancelled, InputError
from bot.github import GitHubApp, GitHubError, RetryPolicy
from bot.github.api import web_url
from bot.github.errors import BadCredentials, MissingPermission, NotFound, RateLimited, Refused, Unavailable
from tests.support.repos import add_commit

SLOW_TO_AGE = RetryPolicy(backoff=0.25)
MARKER = "<!-- remend:run:1 -->"


def says(status, message, **more):
    return httpx.Response(status, json={"message": message, **more})


def test_an_expired_token_is_renewed_and_the_write_happens_once(github, shop, repo):
    issue = shop.open_issue("Totals are wrong")
    github.expire_tokens()
    repo.issues.comment(issue.number, "On it.", MARKER)
    assert len(issue.comments) == 1


def test_threads_share_one_token(github, app, repo):
    with ThreadPoolExecutor(8) as pool:
        names = set(
            pool.map(lambda _: app.repo(github.installation_id, "acme/shop").info().full_name, range(16))
        )
    assert names == {"acme/shop"}
    assert len(github.tokens) == 1


def test_a_token_near_its_end_is_not_used(github, shop, app):
    github.token_seconds = 60
    repo = app.repo(github.installation_id, shop.full_name)
    minted = len(github.tokens)
    repo.info()
    assert len(github.tokens) == minted + 1


@pytest.mark.parametrize("status", [403, 429])
@pytest.mark.parametrize("primary", [False, True])
def test_a_long_rate_limit_is_raised_with_its_wait(github, repo, status, primary):
    github.faults.rate_limit(seconds=900, status=status, primary=primary)
    with pytest.raises(RateLimited) as caught:
        repo.info()
    assert 840 < caught.value.retry_after <= 900


def test_a_short_rate_limit_is_waited_out(github, shop, repo):
    issue = shop.open_issue("Totals are wrong")
    fault = github.faults.rate_limit("POST .*/comments", seconds=1)
    repo.issues.comment(issue.number, "On it.", MARKER)
    assert (fault.times, len(issue.comments)) == (0, 1)


@pytest.mark.parametrize(
    ("answer", "error", "words"),
    [
        (says(403, "You have exceeded a secondary rate limit"), RateLimited, "60 s"),
        (httpx.Response(429), RateLimited, "60 s"),
        (says(403, "Resource not accessible by integration"), MissingPermission, "GET .*/pulls/1"),
        (says(403, "Repository was archived"), Refused, "archived"),
        (says(422, "No", errors=[{"field": "base", "code": "invalid"}]), Refused, "base is invalid"),
        (httpx.Response(410, json=[]), NotFound, "Gone"),
        (says(401, "Bad credentials"), BadCredentials, "id and key"),
        (httpx.Response(503, html="<h1>Unicorn</h1>"), Unavailable, "503"),
        (httpx.Response(200, html="<h1>Sign in</h1>"), Unavailable, "not JSON"),
        (httpx.Response(200, json={"title": "x"}), GitHubError, "Pull: see number"),
        (httpx.ReadTimeout("too slow"), Unavailable, "too slow"),
    ],
)
def test_failures_name_their_cause(github, repo, respx_mock, answer, error, words):
    respx_mock.get(path__regex="/pulls/1$").mock(side_effect=[answer] * 3)
    respx_mock.route(host="127.0.0.1").pass_through()
    with pytest.raises(error, match=words):
        repo.pulls.get(1)


def test_a_missing_permission_is_named(github, repo):
    github.permissions["checks"] = "read"
    with pytest.raises(MissingPermission) as caught:
        repo.checks.put("a" * 40, "Remend", "run-1", title="A fix", summary="")
    assert caught.value.permission == "checks: write"


def test_reads_ride_out_two_faults_but_not_three(github, repo):
    github.faults.fail("GET", times=2)
    assert repo.info().default_branch == "main"
    github.faults.fail("GET", times=3)
    with pytest.raises(Unavailable):
        repo.info()


def test_nothing_is_written_once_the_lease_is_lost(github, shop, app):
    issue = shop.open_issue("Totals are wrong")
    checks = []

    def check_lease():
        checks.append(1)
        if len(checks) > 1:
            raise Cancelled

    repo = app.repo(github.installation_id, shop.full_name, before_write=check_lease)
    github.faults.fail("POST .*/comments")
    with pytest.raises(Cancelled):
        repo.issues.comment(issue.number, "On it.", MARKER)
    with pytest.raises(Cancelled):
        repo.issues.react("issue", issue.number)
    assert repo.issues.comments(issue.number) == []
    assert github.writes == []


def test_the_token_does_not_follow_a_page_link_to_another_address(github, repo, respx_mock):
    link = '<https://elsewhere.test/api/v3/repositories/7/issues/1/comments?page=2>; rel="next"'
    pages = [
        httpx.Response(200, json=[{"id": 1}], headers={"Link": link}),
        httpx.Response(200, json=[{"id": 2}]),
    ]
    route = respx_mock.get(path__regex="/issues/1/comments$").mock(side_effect=pages)
    assert [comment.id for comment in repo.issues.comments(1)] == [1, 2]
    assert route.calls.last.request.url == f"{github.api_url}/repositories/7/issues/1/comments?page=2"


def test_a_key_that_is_not_one_is_bad_input(github):
    with pytest.raises(InputError, match="private key"):
        GitHubApp(1, "not a key", github.api_url)


def test_a_key_saved_with_crlf_works(github):
    app = GitHubApp(str(github.app_id), github.private_key.replace("\n", "\r\n"), github.api_url + "/")
    assert app.slug() == "remend"
    app.close()


@pytest.mark.parametrize(
    ("api", "web"),
    [
        ("https://api.github.com", "https://github.com"),
        ("https://api.acme.ghe.com/", "https://acme.ghe.com"),
        ("https://api.acme.test/api/v3/", "https://api.acme.test"),
    ],
)
def test_addresses_of_each_kind_of_server(api, web):
    assert web_url(api) == web


@pytest.mark.parametrize("status", [401, 403, 404])
def test_a_token_that_github_does_not_know_yet_is_tried_again(github, shop, tmp_path, status):
    shop.private, issue = True, shop.open_issue("Totals are wrong")
    with closing(
        GitHubApp(github.app_id, github.private_key, github.api_url, retry_policy=SLOW_TO_AGE)
    ) as app:
        repo = app.repo(github.installation_id, shop.full_name)
        patterns = ["/permission", "POST .*/comments", "GET .*/info/refs"]
        faults = [github.faults.fail(pattern, status) for pattern in patterns]
        assert repo.can_write("maintainer")
        repo.issues.comment(issue.number, "On it.", MARKER)
        clone = repo.clone(tmp_path)
        commit = add_commit(clone.repository, clone.fetch_branch("main"), {"a": "1"})
        faults.append(github.faults.fail("GET .*/info/refs", status))
        clone.push(commit, "fix")

    assert (shop.sha("fix"), len(issue.comments)) == (commit, 1)
    assert not any(fault.times for fault in faults)
    assert len(github.tokens) == 2, "one for the API and one for the push: a newer one would be as unknown"


def test_a_repository_is_found_after_a_rename_even_if_its_name_is_reused(github, shop, app):
    shop.rename("other/store")
    assert app.locate(1, "acme/shop", shop.id)[0] == github.installation_id
    github.repos.pop("acme/shop")
    github.create_repo("acme/shop", {"new": ""})
    assert app.locate(github.installation_id, "acme/shop", shop.id)[1].full_name == "other/store"
