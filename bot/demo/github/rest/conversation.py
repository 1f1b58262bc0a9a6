"""Issues, pull requests, comments and reviews."""

import re

from bot.demo.github.pulls import Anchor
from bot.demo.github.repos import FakeRepo, Host
from bot.demo.github.rest.routes import by_id, route
from bot.demo.github.threads import FakeComment, FakePost
from bot.demo.loopback_http import HttpRefusal, HttpReply, HttpRequest, Json, invalid

STATES = {"COMMENT": "COMMENTED", "APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED"}


def _comment(repo: FakeRepo, comment_id: str) -> FakeComment:
    """Return the issue or pull request comment with this id, or raise a 404 refusal."""
    return by_id((comment for thread in repo.threads.values() for comment in thread.comments), comment_id)


@route("GET ~/issues/#", "issues")
def issue(repo: FakeRepo, request: HttpRequest, number: str) -> Json:
    """Return an issue or pull request as the issues API shows it."""
    return repo.thread(number).issue_json()


@route("GET ~/issues/#/comments", "issues")
def comments(repo: FakeRepo, request: HttpRequest, number: str) -> HttpReply:
    """List a page of the comments on an issue or pull request."""
    return request.page([comment.json() for comment in repo.thread(number).comments])


@route("POST ~/issues/#/comments", "issues")
def create_comment(repo: FakeRepo, request: HttpRequest, number: str) -> Json:
    """Post a comment as the App on an issue or pull request, and return its JSON."""
    return repo.thread(number).comment(request.need("body"), by=repo.hub.bot).json()


@route("PATCH ~/issues/comments/#", "issues")
def edit_comment(repo: FakeRepo, request: HttpRequest, comment_id: str) -> Json:
    """Replace a comment's text, and return its JSON."""
    comment = _comment(repo, comment_id)
    comment.edit(request.need("body"))
    return comment.json()


@route("POST ~/issues/#/reactions", "issues")
def react_to_issue(repo: FakeRepo, request: HttpRequest, number: str) -> HttpReply:
    """Add an emoji reaction to an issue or pull request."""
    return _react(repo.thread(number), request)


@route("POST ~/issues/comments/#/reactions", "issues")
def react_to_comment(repo: FakeRepo, request: HttpRequest, comment_id: str) -> HttpReply:
    """Add an emoji reaction to a comment on an issue or pull request."""
    return _react(_comment(repo, comment_id), request)


@route("POST ~/pulls/comments/#/reactions", "pull_requests")
def react_to_review_comment(repo: FakeRepo, request: HttpRequest, comment_id: str) -> HttpReply:
    """Add an emoji reaction to an inline review comment."""
    return _react(by_id((c for pull in repo.pulls for c in pull.review_comments), comment_id), request)


def _react(post: FakePost, request: HttpRequest) -> HttpReply:
    """Add the request's reaction to a post: 201 if new, 200 if already there, 422 if it is invalid."""
    content = request.need("content")
    if content not in ("+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes"):
        raise invalid(f"{content} is not a reaction")
    new = content not in post.reactions
    if new:
        post.reactions.append(content)
    return HttpReply(201 if new else 200, {"id": post.id, "content": content})


@route("GET ~/pulls", "pull_requests")
def pulls(repo: FakeRepo, request: HttpRequest) -> HttpReply:
    """List a page of pull requests, newest first, filtered by the query's state, base and head."""
    asked = request.query
    return request.page(
        [
            pull.json()
            for pull in reversed(repo.pulls)
            if asked.get("state", "open") in (pull.state, "all")
            and asked.get("base") in (None, pull.base)
            and asked.get("head") in (None, f"{pull.source.owner}:{pull.branch}")
        ]
    )


@route("GET ~/commits/*/pulls", "pull_requests")
def pulls_of_commit(repo: FakeRepo, request: HttpRequest, sha: str) -> HttpReply:
    """List the merged pull requests whose merge created this commit."""
    return request.page([pull.json() for pull in repo.pulls if sha in pull.landed])


@route("POST ~/pulls", "pull_requests")
def create_pull(repo: FakeRepo, request: HttpRequest) -> Json:
    """Open a pull request as the App, and return its JSON."""
    branch = request.need("head").removeprefix(f"{repo.owner}:")
    title, base, body = request.need("title"), request.need("base"), request.json.get("body")
    pull = repo.open_pull(
        branch, title, body, by=repo.hub.bot, base=base, draft=bool(request.json.get("draft"))
    )
    return pull.full_json()


@route("GET ~/pulls/#", "pull_requests")
def get_pull(repo: FakeRepo, request: HttpRequest, number: str) -> Json:
    """Return a pull request's detailed JSON, or 404."""
    return repo.pull(number).full_json()


@route("PATCH ~/pulls/#", "pull_requests")
def update_pull(repo: FakeRepo, request: HttpRequest, number: str) -> Json:
    """Change a pull request's title or description, and return its JSON."""
    pull = repo.pull(number)
    pull.edit(title=request.json.get("title"), body=request.json.get("body"), by=repo.hub.bot)
    return pull.full_json()


@route("POST /api/graphql", "token")
def graphql(hub: Host, request: HttpRequest) -> HttpReply:
    """Run one of two GraphQL mutations: convert a pull request to a draft, or mark it ready for review.

    Any other query, or a refusal, is answered with status 200 and a list of errors.
    """
    mutation = re.search("convertPullRequestToDraft|markPullRequestReadyForReview", request.need("query"))
    node = request.json.get("variables", {}).get("id", "").removeprefix("N_")
    try:
        if not mutation:
            raise invalid("unknown query")
        hub.check_permission("pull_requests", "write")
        pull = by_id((pull for repo in hub.repos.values() for pull in repo.pulls), node)
        pull.set_draft(mutation[0].startswith("convert"), by=hub.bot)
    except HttpRefusal as refusal:
        return HttpReply(200, {"data": None, "errors": [{"message": str(refusal)}]})
    return HttpReply(200, {"data": {mutation[0]: {"clientMutationId": None}}})


@route("GET ~/pulls/#/files", "pull_requests")
def files(repo: FakeRepo, request: HttpRequest, number: str) -> HttpReply:
    """List a page of a pull request's changed files, of which GitHub gives at most 3,000."""
    return request.page(repo.pull(number).files()[:3000])


@route("GET ~/pulls/#/reviews", "pull_requests")
def reviews(repo: FakeRepo, request: HttpRequest, number: str) -> HttpReply:
    """List a page of a pull request's reviews."""
    return request.page([review.json() for review in repo.pull(number).reviews])


@route("POST ~/pulls/#/reviews", "pull_requests")
def create_review(repo: FakeRepo, request: HttpRequest, number: str) -> HttpReply:
    """Submit a review with inline comments as the App. It stays pending if no event is given."""
    sent = request.json
    anchors = [Anchor(c["path"], c["line"], c["body"], c.get("start_line")) for c in sent.get("comments", [])]
    state = STATES.get(sent.get("event", ""), "PENDING")
    review = repo.pull(number).review(
        sent.get("body"), anchors, state=state, by=repo.hub.bot, commit=sent.get("commit_id")
    )
    return HttpReply(200, review.json())


@route("GET ~/pulls/#/comments", "pull_requests")
def review_comments(repo: FakeRepo, request: HttpRequest, number: str) -> HttpReply:
    """List a page of a pull request's inline review comments."""
    return request.page([comment.json() for comment in repo.pull(number).review_comments])


@route("POST ~/pulls/#/comments/#/replies", "pull_requests")
def reply(repo: FakeRepo, request: HttpRequest, number: str, comment_id: str) -> Json:
    """Reply as the App to an inline review comment. A reply to a reply gets 422."""
    comment = by_id(repo.pull(number).review_comments, comment_id)
    if comment.first:
        raise invalid("Replies to replies are not supported")
    return comment.reply(request.need("body"), by=repo.hub.bot).json()
