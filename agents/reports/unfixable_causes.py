"""Recognises CI failures that no patch can fix, such as an outage or a missing secret."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Kind = Literal["network", "runner", "secret", "permission", "cancelled"]


@dataclass(frozen=True)
class UnfixableCause:
    """A cause of CI failure outside the code, the log phrases that show it, and whether a re-run helps."""

    kind: Kind
    rerun: bool
    explanation: str
    signs: tuple[str, ...]  # in lower case; `…` stands for a short stretch of the same line


def _signs(text: str) -> tuple[str, ...]:
    """Split a block of text into phrases, at `|` and at line breaks."""
    return tuple(sign.strip() for sign in re.split(r"[|\n]", text) if sign.strip())


CAUSES = [
    UnfixableCause(
        "runner",
        True,
        "The runner ran out of disk or memory. If a re-run fails too, use a larger runner.",
        _signs("""
            no space left on device | not enough space on the disk | exit code 137 | oomkilled
            cannot allocate memory | you are running out of disk space
        """),
    ),
    UnfixableCause(
        "runner",
        True,
        "The runner was lost, or could not do its work.",
        _signs("""
            runner has received a shutdown signal | lost communication with the server | exit code 143
            cannot connect to the docker daemon | not acquired by runner | runner encountered an error
            could not get lock /var/lib | failed to initialize container
        """),
    ),
    UnfixableCause(
        "runner",
        True,
        "The job ran past its time limit. If a re-run does too, look for a hang or raise the limit.",
        _signs("""
            exceeded the maximum execution time | ##[error]the action…has timed out
        """),
    ),
    UnfixableCause(
        "runner",
        False,
        "The account's limit for GitHub Actions was reached. Check its billing and storage.",
        _signs("""
            storage quota has been hit | spending limit needs to be | account payments have failed
        """),
    ),
    UnfixableCause(
        "network",
        True,
        "A service limited the rate of requests.",
        _signs("""
            rate limit exceeded | toomanyrequests | too many requests | secondary rate limit
            pull rate limit
        """),
    ),
    UnfixableCause(
        "secret",
        False,
        "A secret is missing, expired or wrong. Runs for forks and Dependabot do not get the usual ones.",
        _signs("""
            input required and not supplied:…token | input required and not supplied:…key
            input required and not supplied:…password | input required and not supplied:…secret
            bad credentials | could not load credentials | unable to locate credentials | eneedauth
            code e401 | credentials could not be loaded | username and password required
            authentication failed | could not read username | 401 unauthorized | 401 (unauthorized)
            http 401 | returned error: 401 | status code 401 | 401 client error | authentication required
            incorrect username or password | token required | token is required | invalid api key
            incorrect api key | token has expired | token…is not set | api_key…is not set
            secret…is not set | missing…api key | missing…api_key | missing…_token
            set the gh_token environment | security token included in the request is
            permission denied (publickey | non-existent authentication information
            ssh-private-key argument is empty | no gpg secret key
        """),
    ),
    UnfixableCause(
        "permission",
        False,
        "The job was refused access. Check the workflow's `permissions` and what its token may do.",
        _signs("""
            resource not accessible by | permission to…denied to | returned error: 403 | 403 forbidden
            http 403 | code e403 | status code 403 | 403 client error | 403 (forbidden) | 403: forbidden
            write access to repository not granted | requested access to the resource is denied
            is not authorized to perform | not authorized to perform sts | denied: permission_denied
            denied: installation not allowed | protected branch update failed | repository rule violations
            refusing to allow a github app | github actions is not permitted to
            actions_id_token_request_url | insufficient_scope
        """),
    ),
    UnfixableCause(
        "network",
        True,
        "A download or a remote service failed.",
        _signs("""
            could not resolve host | temporary failure in name resolution | temporary failure resolving
            name or service not known | no such host | unknownhostexception | eai_again | enotfound
            econnreset | etimedout | esockettimedout | err_socket_timeout | socket hang up
            tls handshake timeout | i/o timeout | connection reset | connection timed out
            connect timed out | read timed out | operation timed out | network is unreachable
            no route to host | bad gateway | service unavailable | gateway time
            service temporarily unavailable | 500 internal server error | returned error: 50 | http error 50
            http 50 | status code 50 | status code: 50 | unexpected http response: 50 | code e50
            50… server error | remote end hung up | rpc failed; | early eof | failed to connect to
            max retries exceeded with url | client.timeout exceeded | condahttperror | hash sum mismatch
            trouble with your network connection | spurious network error | incompleteread
            remote host terminated the handshake | npm error network | failed to fetch oauth token
            httpreadseeker: failed open | npm err! network | unexpected status code…: 50
            unexpected status…: 50 | stream error: stream id
        """),
    ),
    UnfixableCause(
        "cancelled",
        False,
        "The job was cancelled. If another job of the run failed, the cause is there.",
        _signs("""
            ##[error]the operation was canceled | error: the operation was canceled | the job was canceled
            ##[error]the run was canceled | canceling since a higher priority | configuration was canceled
        """),
    ),
]

_PATTERNS = {
    sign: re.compile(rf"(?<![a-z]){'.{0,60}?'.join(map(re.escape, sign.split('…')))}")
    for cause in CAUSES
    for sign in cause.signs
}
# The job carried on after a warning, unless that was its last retry. A local server is the project's own.
_SURVIVED = re.compile(r"\s*(?:##|npm |w: )?\[?(?:warn|info|debug)(?!.*total=0)|.*\bretrying in\b")
_LOCAL = re.compile(r"localhost|127\.0\.0\.1|\[::1\]")


def find_cause(lines: Iterable[str]) -> tuple[UnfixableCause, str] | None:
    """Return the unfixable cause that log lines show, and the last line that shows it, or None.

    Warnings that the job survived, and errors from a server on localhost, do not count.
    """
    originals = list(lines)
    text = "\n".join(line[:2_000] for line in originals).lower()
    for cause in CAUSES:
        signs = [_PATTERNS[sign] for sign in cause.signs if sign.partition("…")[0] in text]
        if not signs:
            continue
        for original in reversed(originals):
            line = original[:2_000].lower()
            local = cause.kind != "runner" and _LOCAL.search(line) and "lookup " not in line
            if any(sign.search(line) for sign in signs) and not _SURVIVED.match(line) and not local:
                return cause, original
    return None
