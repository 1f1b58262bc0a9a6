"""What can go wrong on GitHub. Each message is one line that a person can act on."""

import time
from collections.abc import Sequence

import httpx


class GitHubError(Exception):
    """GitHub did not do what was asked."""

    may_be_the_token = False  # True if a token that is too new for GitHub to know also causes this error.


class Unavailable(GitHubError):
    """A 5xx answer or a network fault that outlasted the retries. The same call may be made again later."""


class RateLimited(GitHubError):
    """GitHub's rate limit is reached. The same call may be made again in `retry_after` seconds."""

    def __init__(self, retry_after: float) -> None:
        super().__init__(f"GitHub's rate limit is reached for another {retry_after:.0f} s")
        self.retry_after = retry_after


class BadCredentials(GitHubError):
    """GitHub does not accept the App's id and key."""

    may_be_the_token = True


class MissingPermission(GitHubError):
    """The App has not been granted a permission that the call needs."""

    may_be_the_token = True

    def __init__(self, permission: str) -> None:
        super().__init__(f"the App lacks the permission '{permission}' on this repository")
        self.permission = permission


class NotFound(GitHubError):
    """The requested object does not exist, has expired, or is hidden from the App."""

    may_be_the_token = True


class Refused(GitHubError):
    """GitHub understood the request and will not carry it out."""


FINAL = (MissingPermission, NotFound, Refused)
"""Permanent errors: trying again would not help, as with an issue that was deleted or locked."""
PASSING = (Unavailable, RateLimited, BadCredentials, OSError)
"""Temporary errors: the same call may work later, if need be once the operator fixes a key or a disk."""


class PushRefused(Refused):
    """A branch was not updated."""


class LostRace(PushRefused):
    """A push was refused because someone else has moved the branch."""

    def __init__(self, branch: str) -> None:
        super().__init__(f"the branch {branch} has moved")


class WorkflowRefused(PushRefused):
    """A push was refused because it changes a GitHub Actions workflow."""

    def __init__(self) -> None:
        super().__init__("the App may not change files in .github/workflows")


class NoAccess(PushRefused):
    """A push was refused because the App cannot write to the branch's repository."""

    may_be_the_token = True

    def __init__(self, branch: str) -> None:
        super().__init__(f"the App may not push to the repository of the branch {branch}")


class RuleRefused(PushRefused):
    """A push was refused by branch protection or a ruleset.

    `rules` are the broken rules in GitHub's words. `rulesets` name the rulesets on the branch.
    """

    def __init__(self, branch: str, rules: Sequence[str], rulesets: Sequence[str] = ()) -> None:
        names = ", ".join(f"'{name}'" for name in rulesets)
        source = f"the ruleset {names}" if names else "a rule"
        super().__init__(f"{source} refuses the push to {branch}: {' '.join(rules)}")
        self.rules, self.rulesets = list(rules), list(rulesets)


class SignaturesWanted(RuleRefused):
    """The only broken rule is that commits must be signed."""


def error_of(response: httpx.Response, request: str) -> GitHubError:
    """Return the GitHubError for a failed HTTP response. `request` names the call in the message."""
    status, detail = response.status_code, _explanation(response)
    message = f"GitHub answered {status} to {request}: {detail}"
    if status == 429 or (status == 403 and "rate limit" in detail.lower()):
        return RateLimited(60)
    if status == 403 and "not accessible by" in detail:
        accepted = response.headers.get("x-accepted-github-permissions", "")
        return MissingPermission(accepted.replace("=", ": ").replace(";", " or") or request)
    if status == 401:
        return BadCredentials(f"{message} (check the App's id and key, and the clock: {time.ctime()})")
    error: GitHubError
    if status in (404, 410):
        error = NotFound(message)
    elif status >= 500:
        error = Unavailable(message)
    else:
        error = Refused(message)
    error.may_be_the_token = status in (403, 404)
    return error


def _explanation(response: httpx.Response) -> str:
    """Return the messages in an error response's body as one line, or else the HTTP reason phrase."""
    try:
        body = response.json()
        text = "; ".join([body["message"], *map(_detail, body.get("errors") or [])])
        return " ".join(text.split())[:1000]
    except (ValueError, KeyError, TypeError, AttributeError):
        return response.reason_phrase


def _detail(error: str | dict[str, str]) -> str:
    """Return the text of one entry in the `errors` list of a GitHub error response."""
    if isinstance(error, str):
        return error
    return error.get("message") or f"{error.get('field')} is {error.get('code')}"
