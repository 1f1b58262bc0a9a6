"""Git over HTTP through `git http-backend`, and the pushes that GitHub would refuse the App."""

import base64
from typing import NamedTuple

from agents.workspace.git import GitError
from bot.demo.github.remote import NO_COMMIT
from bot.demo.github.repos import RULES, FakeRepo
from bot.demo.loopback_http import HttpRefusal, HttpReply, HttpRequest


class Rejection(NamedTuple):
    """Why a push is refused, and the repository rules that it broke."""

    reason: str
    rules: tuple[str, ...] = ()

    @property
    def listed(self) -> str:
        """The broken rules as a bulleted list, as in GitHub's message."""
        return "".join(f"- {rule}\n\n" for rule in self.rules)


def judge(repo: FakeRepo, branch: str, commit: str) -> Rejection | None:
    """Return why GitHub would refuse the App's push of `commit` to `branch`, or None if it is allowed.

    It checks a fork's permission, changes to workflows, and the rulesets. A rejection that was injected as a
    fault is returned too, and used up.
    """
    if repo.parent and not any(pull.maintainer_can_modify for pull in repo.pulls_from(branch)):
        return Rejection("permission denied")
    if repo.hub.faults.push_rejections:
        return Rejection(repo.hub.faults.push_rejections.pop(0))
    if commit == NO_COMMIT:
        return None
    old = repo.branches.get(branch)
    added = [commit, "--not", *([old] if old else ["--branches"])]
    changed = repo.git.line("log", "-c", "--format=", "--name-only", *added, "--", ".github/workflows")
    if changed and (repo.parent or repo.hub.permissions.get("workflows") != "write"):
        what = f"create or update workflow `{changed.splitlines()[0]}`"
        return Rejection(f"refusing to allow a GitHub App to {what} without `workflows` permission")
    broken = tuple(RULES[rule] for _, rule in repo.rules(branch) if _breaks(repo, rule, old, commit))
    return Rejection("push declined due to repository rule violations", broken) if broken else None


def _breaks(repo: FakeRepo, rule: str, old: str | None, commit: str) -> bool:
    """Whether moving a branch from `old` (None for a new branch) to `commit` breaks a ruleset's rule."""
    new = [commit, "--not", "--branches"]
    match rule:
        case "required_signatures":
            return not repo.signed.issuperset(repo.git.line("rev-list", *new).split())
        case "required_linear_history":
            return bool(repo.git.line("rev-list", "--merges", *new))
        case "non_fast_forward":
            return old is not None and not repo.is_ancestor(old, commit)
        case "creation":
            return old is None
    return old is not None


def serve_git(repo: FakeRepo, request: HttpRequest, service: str) -> HttpReply:
    """Authorise and answer a git fetch or push over HTTP."""
    pushing = "git-receive-pack" in (service, request.query.get("service"))
    with repo.hub.lock:
        _authorise(repo, request, pushing)
        if service == "git-receive-pack":
            return _receive(repo, request)
    return _backend(repo, request, service)


def _authorise(repo: FakeRepo, request: HttpRequest, pushing: bool) -> None:
    """Raise an HTTP refusal unless the git request may fetch or push. Public fetches need no token."""
    secret = request.headers.get("Authorization", "").partition(" ")[2]
    if not secret and not pushing and not repo.private:
        return
    try:
        repo.hub.check_token(base64.b64decode(secret).decode().removeprefix("x-access-token:"))
    except (HttpRefusal, ValueError):
        raise HttpRefusal(
            401, "Invalid username or token.", {"WWW-Authenticate": 'Basic realm="GitHub"'}
        ) from None
    repo.hub.check_permission("contents", "write" if pushing else "read")
    if pushing and repo.parent and not any(pull.maintainer_can_modify for pull in repo.pulls_from()):
        raise HttpRefusal(403, f"Permission to {repo.full_name}.git denied to {repo.hub.bot}.")


def _receive(repo: FakeRepo, request: HttpRequest) -> HttpReply:
    """Handle a git push: reject it if GitHub would, or else update the branches and send the webhooks."""
    updates, at = {}, 0
    while size := int(request.body[at : at + 4], 16):
        line = request.body[at + 4 : at + size].partition(b"\0")[0].decode().strip()
        if not line.startswith("shallow "):
            _, commit, ref = line.split(" ")
            updates[ref] = commit
        at += size
    if pack := request.body[at + 4 :]:
        repo.git.git("unpack-objects", "-q", stdin=pack)  # so that the commits can be judged
    for ref, commit in updates.items():
        if not ref.startswith("refs/heads/"):
            return _reject(ref, Rejection("deny updating a hidden ref"))
        if rejection := judge(repo, ref.removeprefix("refs/heads/"), commit):
            return _reject(ref, rejection)
    reply = _backend(repo, request, "git-receive-pack")
    for ref, commit in updates.items():
        if isinstance(reply.body, bytes) and f"ok {ref}\n".encode() in reply.body:
            repo.move(ref.removeprefix("refs/heads/"), commit, repo.hub.bot)
    return reply


def _reject(ref: str, rejection: Rejection) -> HttpReply:
    """Build the git protocol reply that rejects a push to `ref`, listing any broken rules.

    In that protocol, band 2 is shown as `remote:` lines and band 1 holds the report.
    """

    def packet(data: bytes) -> bytes:
        """Frame data as a git pkt-line, with its length in front."""
        return b"%04x%s" % (len(data) + 4, data)

    said = f"error: GH013: Repository rule violations found for {ref}.\n\n{rejection.listed}"
    report = packet(b"unpack ok\n") + packet(f"ng {ref} {rejection.reason}\n".encode()) + b"0000"
    body = (packet(b"\2" + said.encode()) if rejection.rules else b"") + packet(b"\1" + report) + b"0000"
    return HttpReply(200, body, {"Content-Type": "application/x-git-receive-pack-result"})


def _backend(repo: FakeRepo, request: HttpRequest, service: str) -> HttpReply:
    """Run `git http-backend` on the request, and return its output as an HTTP reply."""
    env = {
        "GIT_PROJECT_ROOT": str(repo.git.path),
        "GIT_HTTP_EXPORT_ALL": "1",
        "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
        "PATH_INFO": f"/{service}",
        "QUERY_STRING": f"service={request.query.get('service', '')}",
        "REQUEST_METHOD": request.method,
        "REMOTE_USER": "app",
        "CONTENT_TYPE": request.headers.get("Content-Type", ""),
    }
    try:
        output = repo.git.git("http-backend", stdin=request.body, env=env)
    except GitError as error:  # It has told the client why.
        output = error.stdout
    head, _, body = output.partition(b"\r\n\r\n")
    headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
    return HttpReply(int(headers.pop("Status", "200")[:3]), body, headers)
