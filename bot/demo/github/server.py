"""The HTTP server of the GitHub stand-in."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self, TypeVar

from bot.demo.github.hub import MAINTAINER
from bot.demo.github.pages import serve_page
from bot.demo.github.pushes import serve_git
from bot.demo.github.repos import FakeRepo, Files, Host
from bot.demo.github.rest import serve_api
from bot.demo.loopback_http import HttpRefusal, HttpReply, HttpRequest, LoopbackServer, not_found

T = TypeVar("T")

GIT = re.compile(r"/([^/]+/[^/]+)\.git/(info/refs|git-upload-pack|git-receive-pack)")
WRITE = re.compile(r"(?!GET)\w+ (/repos/.*|/api/graphql|.*/git-receive-pack)")


@dataclass(frozen=True)
class RecordedApiCall:
    """A request that the stand-in received, with its reply."""

    line: str
    status: int
    request: HttpRequest = field(repr=False)
    reply: HttpReply = field(repr=False)


class StandIn(Host):
    """A fake GitHub on loopback, with an Enterprise Server's URLs. It serves as soon as it is created.

    The App is registered as app-manifest.yml asks, and installed on every repository but forks.
    """

    def __init__(self, folder: Path, slug: str = "remend") -> None:
        self._server = LoopbackServer(self._answer)
        super().__init__(folder, self._server.url, slug)
        self.calls: list[RecordedApiCall] = []
        self._server.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop the HTTP server and the thread that sends webhooks."""
        self._server.stop()
        self.webhooks.close()

    def environment(self) -> dict[str, str]:
        """Write the App's key file, and return the environment variables that point Remend here."""
        self.folder.mkdir(parents=True, exist_ok=True)
        key_file = self.folder / "app.pem"
        key_file.touch(0o600)
        key_file.write_text(self.private_key)
        return {
            "REMEND_APP_ID": str(self.app_id),
            "REMEND_PRIVATE_KEY_FILE": str(key_file),
            "REMEND_WEBHOOK_SECRET": self.webhooks.secret,
            "REMEND_GITHUB_API_URL": self.api_url,
        }

    def create_repo(
        self, full_name: str, files: Files, *, default_branch: str = "main", private: bool = False
    ) -> FakeRepo:
        """Create a repository with these files in one commit. `maintainer` is its admin."""
        with self.lock:
            repo = FakeRepo(self, full_name, default_branch, private)
            repo.push(default_branch, files, "Start the project")
            return repo

    def import_repo(
        self, full_name: str, source: Path, revision: str = "HEAD", branch: str = "main"
    ) -> FakeRepo:
        """Create a repository from a local one's history and tags up to `revision`, a ref or a commit id."""
        with self.lock:
            repo = FakeRepo(self, full_name, branch, private=False)
            refspec = f"{revision}:refs/heads/{branch}"
            repo.git.git("fetch", "--quiet", "--update-shallow", str(source.absolute()), refspec)
            repo.move(branch, repo.git.resolve(f"refs/heads/{branch}"), MAINTAINER)
            return repo

    @property
    def writes(self) -> list[str]:
        """The request lines of the App's successful writes to repositories, in order."""
        return [call.line for call in list(self.calls) if WRITE.match(call.line) and 200 <= call.status < 300]

    def wait_for(self, condition: Callable[[], T | None], seconds: float = 60) -> T:
        """Poll `condition` under the lock and return its first true value, or raise TimeoutError."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            with self.lock:
                if value := condition():
                    return value
            time.sleep(0.02)
        last = "".join(f"\n  {call.status} {call.line}" for call in self.calls[-10:])
        raise TimeoutError(f"it did not happen within {seconds} s; the last calls were:{last}")

    def _answer(self, request: HttpRequest) -> HttpReply:
        """Answer a request, applying any injected fault and write hooks, and record the call."""
        line = f"{request.method} {request.path.removeprefix('/api/v3')}"
        fault, writing = self.faults.take(line), WRITE.match(line)
        if writing:
            self.faults.before_write(line)
        reply = fault.reply if fault and not fault.applied else self._serve(request)
        if writing:
            self.faults.after_write(line)
        reply = fault.reply if fault else reply
        self.calls.append(RecordedApiCall(line, reply.status, request, reply))
        return reply

    def _serve(self, request: HttpRequest) -> HttpReply:
        """Route a request to git, the API or the web pages, and turn a refusal into its reply."""
        try:
            if git := GIT.fullmatch(request.path):
                if repo := self.repos.get(git[1].lower()):
                    return serve_git(repo, request, git[2])
                raise not_found()
            with self.lock:
                return (serve_api if request.path.startswith("/api/") else serve_page)(self, request)
        except HttpRefusal as refusal:
            return refusal.reply
