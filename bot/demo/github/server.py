"""The stand-in as a whole."""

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
    line: str
    status: int
    request: HttpRequest = field(repr=False)
    reply: HttpReply = field(repr=False)


class StandIn(Host):
    """It serves from the moment it is made, at the addresses of an Enterprise Server.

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
        self._server.stop()
        self.webhooks.close()

    def environment(self) -> dict[str, str]:
        """The variables that point Remend here."""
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
        """A repository with one commit. `maintainer` is its admin."""
        with self.lock:
            repo = FakeRepo(self, full_name, default_branch, private)
            repo.push(default_branch, files, "Start the project")
            return repo

    def import_repo(
        self, full_name: str, source: Path, revision: str = "HEAD", branch: str = "main"
    ) -> FakeRepo:
        """A repository with a local one's history and tags up to `revision`: a ref or a full commit id."""
        with self.lock:
            repo = FakeRepo(self, full_name, branch, private=False)
            refspec = f"{revision}:refs/heads/{branch}"
            repo.git.git("fetch", "--quiet", "--update-shallow", str(source.absolute()), refspec)
            repo.move(branch, repo.git.resolve(f"refs/heads/{branch}"), MAINTAINER)
            return repo

    @property
    def writes(self) -> list[str]:
        """The App's writes to repositories that were answered with success."""
        return [call.line for call in list(self.calls) if WRITE.match(call.line) and 200 <= call.status < 300]

    def wait_for(self, condition: Callable[[], T | None], seconds: float = 60) -> T:
        """The first true value of `condition`, which is asked while nothing else changes."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            with self.lock:
                if value := condition():
                    return value
            time.sleep(0.02)
        last = "".join(f"\n  {call.status} {call.line}" for call in self.calls[-10:])
        raise TimeoutError(f"it did not happen within {seconds} s; the last calls were:{last}")

    def _answer(self, request: HttpRequest) -> HttpReply:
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
        try:
            if git := GIT.fullmatch(request.path):
                if repo := self.repos.get(git[1].lower()):
                    return serve_git(repo, request, git[2])
                raise not_found()
            with self.lock:
                return (serve_api if request.path.startswith("/api/") else serve_page)(self, request)
        except HttpRefusal as refusal:
            return refusal.reply
