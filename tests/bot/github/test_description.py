"""The check that every test's `github` fixture makes of its calls finds what it should."""

import json

import pytest

from bot.demo.github.server import RecordedApiCall
from bot.demo.loopback_http import HttpReply, HttpRequest

pytestmark = pytest.mark.downloads
COMMENTS = "/repos/acme/shop/issues/1/comments"


@pytest.mark.parametrize(
    ("method", "path", "query", "body", "reply", "fault"),
    [
        ("POST", COMMENTS, {}, {"body": "Hello"}, HttpReply(201, {"id": 1, "user": None}), None),
        ("PUT", COMMENTS, {}, None, HttpReply(200, []), "no such operation"),
        ("GET", COMMENTS, {"limit": "5"}, None, HttpReply(200, []), "`limit` is no parameter"),
        ("POST", COMMENTS, {}, {}, HttpReply(201, {"id": 1}), "'body' is a required property"),
        ("POST", COMMENTS, {}, {"body": "", "draft": True}, HttpReply(201, {"id": 1}), "$.draft is no field"),
        ("POST", COMMENTS, {}, {"body": ""}, HttpReply(200, {"id": 1}), "never answers 200"),
        ("GET", COMMENTS, {}, None, HttpReply(200, [{"id": "1"}]), "is not of type 'integer'"),
        ("GET", COMMENTS, {}, None, HttpReply(200, [{"user": {"nick": "a"}}]), "$[].user.nick is no field"),
    ],
)
def test_calls_are_checked(api_description, method, path, query, body, reply, fault):
    sent = b"" if body is None else json.dumps(body).encode()
    request = HttpRequest(method, f"http://127.0.0.1/api/v3{path}", query, {}, sent)
    found = api_description.faults([RecordedApiCall(f"{method} {path}", reply.status, request, reply)])
    assert [fault in each for each in found] == [True] * bool(fault)
