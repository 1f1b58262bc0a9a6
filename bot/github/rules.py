"""Rulesets. They only explain a refusal, so a server that cannot list them has none."""

import re
from contextlib import suppress
from urllib.parse import quote

from bot.github.api import Api
from bot.github.errors import GitHubError, RuleRefused, SignaturesWanted
from bot.github.models import Rule, Ruleset

VIOLATION = re.compile(r"GH006|GH013|rule violations|protected branch", re.IGNORECASE)


def branch_rules(api: Api, branch: str) -> list[Rule]:
    try:
        return api.listing(Rule, f"/rules/branches/{quote(branch, safe='')}")
    except GitHubError:
        return []


def rule_refusal(api: Api | None, branch: str, said: str) -> RuleRefused:
    """Read GitHub's account of a refused push. `api` is None for a fork, whose rulesets are out of sight."""
    broken = re.findall(r"^(?:remote: )?- (.+?)\s*$", said, re.MULTILINE)
    if not broken:  # classic protection puts all of them on the last line
        last = [said, *re.findall(r"^remote: (?:error: )?(.*\S)", said, re.MULTILINE)][-1]
        broken = re.split(r"(?<=\.) ", " ".join(last.split()))
    signatures = all("signature" in rule.lower() for rule in broken)
    names = []
    if api:
        rules = [r for r in branch_rules(api, branch) if not signatures or r.type == "required_signatures"]
        with suppress(GitHubError):
            for ruleset_id in sorted({rule.ruleset_id for rule in rules if rule.ruleset_id}):
                names.append(api.get(Ruleset, f"/rulesets/{ruleset_id}").name)
    return (SignaturesWanted if signatures else RuleRefused)(branch, broken, names)
