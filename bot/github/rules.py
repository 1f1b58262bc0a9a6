"""Explains a push that a branch rule refused. If rulesets cannot be listed, the error names none."""

import re
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import quote

from bot.github.api import Api, parse_as
from bot.github.errors import GitHubError, RuleRefused, SignaturesWanted
from bot.github.models import Rule, Ruleset

VIOLATION = re.compile(r"GH006|GH013|rule violations|protected branch", re.IGNORECASE)


def rule_refusal(api: Api | None, at: Sequence[str], branch: str, output: str) -> RuleRefused:
    """Build the error for a push that a branch rule refused, from the broken rules in its output.

    It is SignaturesWanted if only signatures are missing. `api` looks up the names of the rulesets, and is
    None for a fork, whose rulesets the App cannot read.
    """
    broken = re.findall(r"^(?:remote: )?- (.+?)\s*$", output, re.MULTILINE)
    if not broken:  # classic protection puts all of them on the last line
        remote_lines = re.findall(r"^remote: (?:error: )?(.*\S)", output, re.MULTILINE)
        last = remote_lines[-1] if remote_lines else output
        broken = re.split(r"(?<=\.) ", " ".join(last.split()))
    signatures = all("signature" in rule.lower() for rule in broken)
    names = []
    if api:
        with suppress(GitHubError):
            rules = api.rows(Rule, api.rest.repos.get_branch_rules, *at, quote(branch, safe=""))
            ids = {
                r.ruleset_id
                for r in rules
                if r.ruleset_id and (not signatures or r.type == "required_signatures")
            }
            names = [
                parse_as(Ruleset, api.rest.repos.get_repo_ruleset(*at, each)).name for each in sorted(ids)
            ]
    return (SignaturesWanted if signatures else RuleRefused)(branch, broken, names)
