"""Git over HTTP, on a cached bare clone that threads and processes share."""

import base64
import fcntl
import os
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote, urlsplit

import httpx

from agents.errors import InputError
from agents.text.hashes import short_hash
from agents.workspace.git import GitError, run_git
from agents.workspace.repository import OBJECT_ID, Repository
from agents.workspace.submodules import fetch_arguments, on_same_host
from bot.github.api import Api
from bot.github.errors import (
    BadCredentials,
    GitHubError,
    LostRace,
    MissingPermission,
    NoAccess,
    NotFound,
    PushRefused,
    RateLimited,
    Refused,
    SignaturesWanted,
    Unavailable,
    WorkflowRefused,
)
from bot.github.models import GitHubModel, Pull
from bot.github.pulls import PinnedPull
from bot.github.rules import VIOLATION, rule_refusal
from bot.github.signing import sign

FETCHED = "refs/fetched"
STALL_SECONDS = 120
NETWORK_VARIABLE = re.compile(r"(?i)\w+_proxy|(GIT_(PROXY_)?)?SSL_\w+|CURL_CA_BUNDLE|LD_LIBRARY_PATH")

EXPIRED = re.compile(r"Authentication failed|could not read Username|returned error: 401")
DENIED = re.compile(r"returned error: 403|Permission to .* denied|\(permission denied\)")
NO_REF = re.compile(r"couldn't find remote ref|not our ref|unadvertised object")
HIDDEN = re.compile(r"[Rr]epository .*not found")
HTTP_ERROR = re.compile(r"(?:returned error:|HTTP) (\d{3})\b")
MOVED = re.compile(r"\[rejected\]|cannot lock ref|failed to update ref|fast.forward|already exists")
WORKFLOW = re.compile(r"refusing to allow .* workflow")
TEMPORARY = re.compile(r"due to timeout|Internal Server Error")


class Clone:
    """A cached bare clone of one GitHub repository, which fetches and pushes with the App's token.

    Objects are never pruned: runs hold commits and trees that no ref names.
    """

    def __init__(self, api: Api, at: Sequence[str], url: str, cache: Path) -> None:
        """Open or create the bare clone in `cache`, a folder for this repository alone.

        `at` is the repository's owner and name. Ids repeat between servers, so each server has a clone.
        """
        self._api, self._at, self._url = api, at, url
        self._path = cache.absolute() / f"{_hashed_name(urlsplit(url).netloc)}.git"
        cache.mkdir(parents=True, exist_ok=True)
        with self._locked():
            self._create(afresh=not (self._path / "info/attributes").exists())

    def fetch_branch(self, branch: str, fork_url: str | None = None) -> str:
        """Fetch a branch, here or from a fork, and return its tip. Raises NotFound if it is missing."""
        return self._fetch(_ref(branch), fork_url or self._url)

    def fetch_pull(self, number: int) -> str:
        """Fetch and return a pull request's head commit, even from a deleted fork.

        It can lag a push by a few seconds.
        """
        return self._fetch(f"refs/pull/{number}/head", self._url)

    def fetch_head(self, pull: PinnedPull) -> str:
        """Fetch and return the commit that the pull request is pinned to, even after a force-push."""
        return self.fetch_commit(pull.head.sha)

    def fetch_latest(self, pull: Pull) -> str:
        """Fetch and return the pull request's current head, which no maintainer may have seen yet."""
        return self.fetch_pull(pull.number) if pull.from_fork else self.fetch_branch(pull.head.ref)

    def branches(self) -> list[str]:
        """List the names of the repository's branches on GitHub."""

        def ask() -> bytes:
            """Return the output of `git ls-remote --heads`, or raise a GitHubError."""
            try:
                return self._git(
                    self._api.credentials.get(), self._url, "ls-remote", "--heads", "--", self._url
                )
            except GitError as error:
                cause = f"cannot list the branches: {_one_line(str(error))}"
                raise _http_error(str(error), "the list of branches") or Unavailable(cause) from None

        return re.findall(r"\trefs/heads/(.+)", self._api.retrying(ask).decode(errors="replace"))

    def fork_point(self, base: str, head: str) -> str:
        """Fetch the branch `base`, and return its merge base with the commit `head`."""
        return self.repository.merge_base(self.fetch_branch(base), head)

    def check(self) -> bool:
        """Run `git fsck`, and replace the clone with an empty one if it fails. True if it was sound."""
        with self._locked():
            try:
                self.repository.git("fsck", "--no-dangling")
                return True
            except GitError:
                self._create(afresh=True)
                return False

    def fetch_commit(self, sha: str) -> str:
        """Fetch a commit unless it is here already, and return its id. Works after a force-push too."""
        if not OBJECT_ID.fullmatch(sha):
            raise NotFound(f"{sha!r} is not a commit id")
        if sha in self._fetched:
            return sha
        with suppress(GitError):
            # A fetch that was killed can leave a commit without its history, so ask for all of it.
            self.repository.git("rev-list", "--quiet", "--objects", sha, "--not", "--all")
            return sha
        return self._fetch(sha, self._url)

    def fetch_submodule(self, url: str, commit: str, private: bool) -> None:
        """Fetch a submodule's commit if it is hosted on the same server. A failed fetch is ignored.

        The token is sent only from a `private` repository to one with the same owner. Tests print what they
        read, so a public repository must not get a private submodule.
        """
        if not (address := on_same_host(self._url, url)):
            return
        same_owner = address.lower().startswith(f"{self._url.rpartition('/')[0]}/".lower())
        token = self._api.credentials.get() if private and same_owner else None
        with self._locked(), suppress(GitError):  # The evidence says which submodules are missing.
            self._git(token, address, *fetch_arguments(address, commit))

    def tip(self, branch: str, fork_url: str | None = None) -> str | None:
        """Fetch a branch and return its tip commit, or None if the branch does not exist."""
        try:
            return self.fetch_branch(branch, fork_url)
        except NotFound:
            return None

    def push(
        self, commit: str, branch: str, *, expected: str | None = None, fork_url: str | None = None
    ) -> None:
        """Push a commit to create or fast-forward a branch, or to replace exactly the tip `expected`.

        Raises a kind of PushRefused. Pushing the same commit again does nothing.
        """
        ref, url = _ref(branch), fork_url or self._url
        lease = [] if expected is None else [f"--force-with-lease={ref}:{expected}"]
        api = Api(self._api.connection, self._api.credentials.separate())  # Its token is not about to expire.

        def attempt() -> None:
            """Run `git push` once, and raise its failure as a GitHubError."""
            token = api.credentials.get()
            self._api.before_write()
            try:
                self._git(token, url, "push", *lease, "--", url, f"{commit}:{ref}")
            except GitError as error:
                raise self._push_error(str(error), branch, url) from None

        api.retrying(attempt)

    def publish(
        self, commit: str, branch: str, *, expected: str | None = None, fork_url: str | None = None
    ) -> str:
        """Push a commit, or signed copies if a rule requires signatures. Returns the branch's new tip.

        The arguments and errors are those of `push`. Commits for a fork cannot be signed. A lost race counts
        as success if the tip already has the same tree and message.
        """
        try:
            self.push(commit, branch, expected=expected, fork_url=fork_url)
        except SignaturesWanted:
            if fork_url not in (None, self._url):
                raise
            return self.push_signed(commit, branch, expected=expected)
        except LostRace:
            # An earlier call may have put a signed copy there, and died before it could say so.
            tip = self.tip(branch, fork_url)
            if tip and self._tree_and_message(tip) == self._tree_and_message(commit):
                return tip
            raise
        return commit

    def push_signed(self, commit: str, branch: str, *, expected: str | None = None) -> str:
        """Update a branch with copies of its new commits that GitHub creates and signs. Returns the new tip.

        Raises LostRace unless the update is a fast-forward or, with `expected`, the branch is at exactly that
        tip.
        """
        tip = self.tip(branch)
        forward = tip is None or not self.repository.line("rev-list", "-1", tip, "--not", commit)
        if not (forward if expected is None else expected == (tip or "")):
            raise LostRace(branch)
        unknown = ("rev-list", "--reverse", "--topo-order", commit, "--not", f"--glob={FETCHED}", "--tags")
        commits = self.repository.line(*unknown).split()
        signed = sign(self._api, self._at, self.repository, commits) if commits else commit
        if forward:
            self._advance_branch(branch, signed, exists=tip is not None)
            self.fetch_branch(branch)
        else:  # the API can force a branch, but only git can do so under a lease
            self.push(self.fetch_commit(signed), branch, expected=expected)
        return signed

    def _advance_branch(self, branch: str, sha: str, exists: bool) -> None:
        """Create a branch at `sha`, or fast-forward it if it `exists`, through the REST API.

        A refusal is raised as a push error, unless the branch is at `sha` already.
        """
        try:
            if exists:
                self._api.rest.git.update_ref(*self._at, f"heads/{quote(branch)}", sha=sha, force=False)
            else:
                self._api.create(
                    GitHubModel, lambda: self._api.rest.git.create_ref(*self._at, ref=_ref(branch), sha=sha)
                )
        except Refused as error:
            if self.tip(branch) != sha:  # else an attempt was applied, and only its answer was lost
                raise self._push_error(str(error), branch, self._url, otherwise=PushRefused) from None

    def _push_error(
        self, output: str, branch: str, url: str, otherwise: type[GitHubError] = Unavailable
    ) -> GitHubError:
        """Classify the output of a failed push, and return the GitHubError for it."""
        # A branch may be named after any of the errors below.
        output = re.sub(
            rf"(refs/heads/|-> )({re.escape(branch)}|{re.escape(quote(branch))})", r"\1HEAD", output
        )
        if TEMPORARY.search(output):  # Such as GitHub's own search of the push for changes to workflows.
            return Unavailable(f"the push to {branch} failed: {_one_line(output)}")
        if WORKFLOW.search(output):
            return WorkflowRefused()
        if VIOLATION.search(output):
            return rule_refusal(self._api if url == self._url else None, self._at, branch, output)
        if MOVED.search(output):
            return LostRace(branch)
        if DENIED.search(output) or HIDDEN.search(output):
            return NoAccess(branch)
        kind = PushRefused if "[remote rejected]" in output else otherwise
        return _http_error(output, f"the push to {branch}") or kind(
            f"the push to {branch} failed: {_one_line(output)}"
        )

    def _fetch(self, source: str, url: str, again: bool = True) -> str:
        """Fetch a ref or a commit from `url` with retries, and return the commit's id.

        A damaged clone is rebuilt, and the fetch tried once more. Raises NotFound or Unavailable.
        """
        try:
            commit = self._api.retrying(lambda: self._fetch_once(source, url))
        except (GitError, InputError) as error:  # Not GitHub's answer: the network, or this clone.
            if "unable to access" in str(error) or not again or self.check():
                raise Unavailable(f"cannot fetch {source}: {_one_line(str(error))}") from None
            return self._fetch(source, url, again=False)
        if not commit:
            raise NotFound(f"GitHub has no {source} in that repository")
        self._fetched.add(commit)
        return commit

    def _fetch_once(self, source: str, url: str) -> str | None:
        """Fetch `source` under the clone's lock. Returns its commit, or None if it does not exist.

        Reuses the result of a fetch that another job began while this one waited for the lock.
        """
        # Hashed names cannot collide as `fix` and `fix/ui` do, or `Fix` and `fix` on some disks.
        local = f"{FETCHED}/{_hashed_name(f'{url} {source}')}"
        token, asked = self._api.credentials.get(), time.monotonic()
        with self._locked():
            # A fetch that began while this one waited is new enough, so a burst of jobs shares one.
            if (latest := _latest_fetch(self._path, local)).began < asked:
                latest.began, latest.commit = time.monotonic(), self._download(token, url, source, local)
            if latest.commit:
                self.repository.tree_of(latest.commit)  # Fails if the clone is damaged.
            return latest.commit

    def _download(self, token: str, url: str, source: str, local: str) -> str | None:
        """Run `git fetch` of `source` into the ref `local`. Returns the commit, or None if it is missing.

        It deletes stale lock files first, and fetches the tags too unless `url` is a fork's. Denied access
        and HTTP failures are raised as a GitHubError.
        """
        tags = ["+refs/tags/*:refs/tags/*"] if url == self._url else []
        options = ["--quiet", "--prune", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head"]
        self._drop_stale_locks()
        try:
            self._git(token, url, "fetch", *options, "--", url, f"+{source}:{local}", *tags)
        except GitError as error:
            if NO_REF.search(output := str(error)):
                return None
            if DENIED.search(output):
                raise MissingPermission("contents: read") from None
            if HIDDEN.search(output):
                raise NotFound("GitHub has no such repository for the App") from None
            raise _http_error(output, f"the fetch of {source}") or error from None
        return self.repository.resolve(local)

    def _create(self, afresh: bool) -> None:
        """Open the bare repository, creating it if needed. With `afresh`, delete the old one first."""
        if afresh:
            shutil.rmtree(self._path, ignore_errors=True)
        self.repository = Repository.create(self._path)
        self._fetched: set[str] = set()

    def _git(self, token: str | None, url: str, *args: str) -> bytes:
        """Run a git command in the clone, authenticated for `url`, and return its output.

        The token is passed in git's environment, and never in a file, a URL or an argument.
        """
        secret = base64.b64encode(f"x-access-token:{token}".encode()).decode()
        scope = f"http.{url}" if "://" in url else "http"
        config = {
            **({f"{scope}.extraHeader": f"Authorization: Basic {secret}"} if token else {}),
            "http.lowSpeedLimit": "1",
            "http.lowSpeedTime": str(STALL_SECONDS),
            "maintenance.auto": "false",
        }
        env = {name: value for name, value in os.environ.items() if NETWORK_VARIABLE.fullmatch(name)}
        env |= {"GIT_ALLOW_PROTOCOL": "https:http:file", "GIT_CONFIG_COUNT": str(len(config))}
        for index, (key, value) in enumerate(config.items()):
            env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        return self.repository.git(*args, env=env)

    def _tree_and_message(self, commit: str) -> str:
        """Return a commit's tree id and message, which are the same in a signed copy of it."""
        return self.repository.line("show", "--no-patch", "--format=%T %B", commit)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Hold the clone's exclusive file lock, against other threads and processes."""
        with self._path.with_suffix(".lock").open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def _drop_stale_locks(self) -> None:
        """Delete the ref lock files that a killed `git fetch` left behind.

        Only a fetch writes these refs, and the caller holds the clone's lock, so none of them is in use.
        """
        for folder in (FETCHED, "refs/tags"):
            for lock in (self._path / folder).rglob("*.lock"):
                lock.unlink(missing_ok=True)
        (self._path / "packed-refs.lock").unlink(missing_ok=True)


@dataclass
class _Fetch:
    """When the latest fetch of a ref began, and the commit that it found."""

    began: float = 0.0
    commit: str | None = None


@lru_cache(maxsize=1000)
def _latest_fetch(_clone: Path, _local: str) -> _Fetch:
    """Return the mutable record of a ref's latest fetch, which this process's jobs share.

    Use it only under the clone's lock.
    """
    return _Fetch()


@lru_cache(maxsize=1000)
def _ref(branch: str) -> str:
    """Return `refs/heads/<branch>`. Raises Refused if that is not a valid branch name."""
    try:
        run_git("check-ref-format", ref := f"refs/heads/{branch}")
    except GitError:
        raise Refused(f"{branch!r} is not a valid branch name") from None
    return ref


def _http_error(output: str, what: str) -> GitHubError | None:
    """Return the GitHubError for an HTTP failure in git's output, or None if it shows none."""
    if EXPIRED.search(output):
        return BadCredentials(f"GitHub did not accept the App's token for {what}")
    if not (found := HTTP_ERROR.search(output)):
        return None
    status = int(found[1])
    kind = Unavailable if status >= 500 or status == 408 else Refused
    message = f"GitHub answered {status} {httpx.codes.get_reason_phrase(status)} to {what}"
    return RateLimited(60) if status == 429 else kind(message)


def _hashed_name(text: str) -> str:
    """Return a 24-character hash of a text, for use as a file or ref name."""
    return short_hash(text, 24)


def _one_line(text: str) -> str:
    """Collapse a text's whitespace, and cut it to 500 characters."""
    return " ".join(text.split())[:500]
