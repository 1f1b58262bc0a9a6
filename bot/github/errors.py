"""What can go wrong on GitHub. Each message is one line that a person can act on."""

from collections.abc import Sequence


class GitHubError(Exception):
    """GitHub did not do what was asked."""


class Unavailable(GitHubError):
    """A 5xx answer or a network fault that outlasted the retries. The same call may be made again later."""


class RateLimited(GitHubError):
    """Make the same call again in `retry_after` seconds."""

    def __init__(self, retry_after: float) -> None:
        super().__init__(f"GitHub's rate limit is reached for another {retry_after:.0f} s")
        self.retry_after = retry_after


class BadCredentials(GitHubError):
    """GitHub does not accept the App's id and key."""


class MissingPermission(GitHubError):
    def __init__(self, permission: str) -> None:
        super().__init__(f"the App lacks the permission '{permission}' on this repository")
        self.permission = permission


class NotFound(GitHubError):
    """It does not exist, has expired, or is hidden from the App."""


class Refused(GitHubError):
    """GitHub understood the request and will not carry it out."""


FINAL = (MissingPermission, NotFound, Refused)
"""Trying again would not help, as with a thread that was deleted or locked."""
PASSING = (Unavailable, RateLimited, BadCredentials)
"""The same call may work later: for a bad key, once the operator has mended it."""


class PushRefused(Refused):
    """A branch was not updated."""


class LostRace(PushRefused):
    def __init__(self, branch: str) -> None:
        super().__init__(f"the branch {branch} has moved")


class WorkflowRefused(PushRefused):
    def __init__(self) -> None:
        super().__init__("the App may not change files in .github/workflows")


class NoAccess(PushRefused):
    def __init__(self, branch: str) -> None:
        super().__init__(f"the App may not push to the repository of the branch {branch}")


class RuleRefused(PushRefused):
    """`rules` are the broken rules in GitHub's words. `rulesets` name the rulesets on the branch."""

    def __init__(self, branch: str, rules: Sequence[str], rulesets: Sequence[str] = ()) -> None:
        names = ", ".join(f"'{name}'" for name in rulesets)
        source = f"the ruleset {names}" if names else "a rule"
        super().__init__(f"{source} refuses the push to {branch}: {' '.join(rules)}")
        self.rules, self.rulesets = list(rules), list(rulesets)


class SignaturesWanted(RuleRefused):
    """The only broken rule is that commits must be signed."""
