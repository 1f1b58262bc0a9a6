"""What holds for every call: credentials, retries, limits and errors."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from agents.errors import Cancelled, InputError
from bot.github import (
    BadCredentials,
    GitHubApp,
    GitHubError,
    MissingPermission,
    NotFound,
    RateLimited,
    Refused,
    Unavailable,
)
from bot.github.connection import Connection, web_url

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
        (says(403, "Resource not accessible by integration"), MissingPermission, "issues: read"),
        (says(403, "Repository was archived"), Refused, "archived"),
        (says(422, "No", errors=[{"field": "base", "code": "invalid"}]), Refused, "base is invalid"),
        (httpx.Response(410, json=[]), NotFound, "Gone"),
        (says(401, "Bad credentials"), BadCredentials, "id and key"),
        (httpx.Response(503, html="<h1>Unicorn</h1>"), Unavailable, "503"),
        (httpx.Response(200, html="<h1>Sign in</h1>"), Unavailable, "not JSON"),
        (httpx.Response(200, json={"title": "x"}), GitHubError, "Issue: see number"),
        (httpx.ReadTimeout("too slow"), Unavailable, "too slow"),
    ],
)
def test_failures_name_their_cause(github, repo, respx_mock, answer, error, words):
    respx_mock.get(path__regex="/issues/1$").mock(side_effect=[answer] * 3)
    respx_mock.route(host="127.0.0.1").pass_through()
    with pytest.raises(error, match=words):
        repo.issues.get(1)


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
    assert repo.issues.get(issue.number).title == "Totals are wrong"
    assert github.writes == []


def test_the_token_does_not_follow_a_page_link_to_another_address(github, repo, respx_mock):
    link = f'<{github.url}/elsewhere?page=2>; rel="next"'
    pages = [
        httpx.Response(200, json=[{"id": 1}], headers={"Link": link}),
        httpx.Response(200, json=[{"id": 2}]),
    ]
    route = respx_mock.get(path__regex="/issues/1/comments$").mock(side_effect=pages)
    assert [comment.id for comment in repo.issues.comments(1)] == [1, 2]
    assert route.calls.last.request.url.params["page"] == "2"


def test_a_key_that_is_not_one_is_bad_input(github):
    with pytest.raises(InputError, match="private key"):
        GitHubApp(1, "not a key", github.api_url)


def test_a_key_saved_with_crlf_works(github):
    app = GitHubApp(str(github.app_id), github.private_key.replace("\n", "\r\n"), github.api_url + "/")
    assert app.slug() == "remend"
    app.close()


@pytest.mark.parametrize(
    ("api", "web", "graphql"),
    [
        ("https://api.github.com", "https://github.com", "https://api.github.com/graphql"),
        ("https://api.acme.ghe.com/", "https://acme.ghe.com", "https://api.acme.ghe.com/graphql"),
        ("https://api.acme.test/api/v3/", "https://api.acme.test", "https://api.acme.test/api/graphql"),
    ],
)
def test_addresses_of_each_kind_of_server(api, web, graphql):
    assert (web_url(api), Connection(api, timeout=1).graphql_url) == (web, graphql)
