"""The Git Data API."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager

from agents.errors import InputError
from agents.workspace.git import GitError
from agents.workspace.repository import SUBMODULE, Changes, File
from bot.demo.github.pushes import judge
from bot.demo.github.repos import FakeRepo
from bot.demo.github.rest.routes import route
from bot.demo.loopback_http import HttpRefusal, HttpRequest, Json


@contextmanager
def _known_objects() -> Iterator[None]:
    """Turn a git or input error in the block into GitHub's 422 refusal for an unknown object."""
    try:
        yield
    except (GitError, InputError):
        raise HttpRefusal(422, "Object does not exist") from None


@route("POST ~/git/blobs", "contents")
def create_blob(repo: FakeRepo, request: HttpRequest) -> Json:
    """Write the request's text or base64 content as a git blob, and return its id."""
    content = request.need("content").encode()
    if request.json.get("encoding") == "base64":
        content = base64.b64decode(content)
    return {"sha": repo.git.line("hash-object", "-w", "--stdin", stdin=content)}


@route("POST ~/git/trees", "contents")
@_known_objects()
def create_tree(repo: FakeRepo, request: HttpRequest) -> Json:
    """Write a git tree from the request's entries on top of its base tree, and return its id."""
    changes: Changes = {}
    for row in request.need("tree"):
        mode, sha = row["mode"], row["sha"]
        if not sha:
            changes[row["path"]] = None
            continue
        content = sha.encode() if mode == SUBMODULE else repo.git.git("cat-file", "blob", sha)
        changes[row["path"]] = File(mode=mode, content=content)
    return {"sha": repo.git.tree_with(request.json.get("base_tree") or repo.git.line("mktree"), changes)}


@route("POST ~/git/commits", "contents")
@_known_objects()
def create_commit(repo: FakeRepo, request: HttpRequest) -> Json:
    """Write a commit as the App. It counts as signed unless an author, committer or signature is given."""
    bot, parents = repo.hub.bot, request.json.get("parents", [])
    sha = repo.git.commit(
        request.need("tree"), parents, request.need("message"), bot, f"{bot}@signed.invalid"
    )
    verified = not request.json.keys() & {"author", "committer", "signature"}
    if verified:
        repo.signed.add(sha)
    return {"sha": sha, "verification": {"verified": verified, "reason": "valid" if verified else "unsigned"}}


@route("POST ~/git/refs", "contents")
@_known_objects()
def create_ref(repo: FakeRepo, request: HttpRequest) -> Json:
    """Create a branch at a commit, unless it exists or a push to it would be refused."""
    branch = request.need("ref").removeprefix("refs/heads/")
    if branch in repo.branches:
        raise HttpRefusal(422, "Reference already exists")
    return _move(repo, branch, request.need("sha"))


@route("PATCH ~/git/refs/heads/*", "contents")
@_known_objects()
def update_ref(repo: FakeRepo, request: HttpRequest, branch: str) -> Json:
    """Move an existing branch to a commit, which must be a fast-forward unless `force` is set."""
    if branch not in repo.branches:
        raise HttpRefusal(422, "Reference does not exist")
    if not request.json.get("force") and not repo.is_ancestor(repo.branches[branch], request.need("sha")):
        raise HttpRefusal(422, "Update is not a fast forward")
    return _move(repo, branch, request.need("sha"))


def _move(repo: FakeRepo, branch: str, sha: str) -> Json:
    """Move a branch as the App and return the ref's JSON. Raises a refusal if GitHub would not allow it."""
    if rejection := judge(repo, branch, sha):
        if rejection.rules:
            raise HttpRefusal(422, f"Repository rule violations found\n\n{' '.join(rejection.rules)}\n\n")
        raise HttpRefusal(403, "Resource not accessible by integration")
    if repo.branches.get(branch) != sha:
        repo.move(branch, sha, repo.hub.bot)
    return {"ref": f"refs/heads/{branch}", "object": {"type": "commit", "sha": sha}}
