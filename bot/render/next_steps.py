"""What to do about a change that `verify` refuses."""

from typing import NamedTuple

from agents.evidence.record import Evidence, GateFinding, Kind

_FIXES: dict[Kind, str] = {
    "broken": "Fix the code so that those tests pass. Edit a test only if it is wrong.",
    "vanished": "Make the missing tests run again.",
    "check": "Run the failing check, and fix what it reports.",
    "soundness": "Fix the code at the line that is named.",
    "proof": "Make the change's test fail without its code and pass with it, also when it runs alone.",
    "flaky": "Make the flaky test give the same result each time.",
    "reach": "Add a test that runs the changed code.",
    "assertions": "Leave the tests' assertions switched on.",
    "limit": "Find what makes the tests reach the limit, such as an endless loop.",
    "set-up": "Fix the install, which works without the change.",
}


class Wording(NamedTuple):
    """A front end's phrases for how to verify again, how to accept weakened tests, and where to configure."""

    again: str
    accept: str
    where: str


_TERMINAL = Wording(
    again="run `remend verify` again",
    accept="run `remend verify` again with `--accept`",
    where="on the base, or in a file that `--config` names",
)


def verify_next_step(evidence: Evidence, mention: str | None = None, wording: Wording = _TERMINAL) -> str:
    """Sentences that say what to do about an unverified change, or "" for any other outcome.

    With `mention`, the App's name on GitHub, they give GitHub's commands in place of `wording`.
    """
    if evidence.outcome != "unverified":
        return ""
    if mention:
        wording = Wording(
            f"write `{mention} verify` again", f"write `{mention} accept`", "on the default branch"
        )
    again, accept, where = wording
    blocking = [each for each in evidence.findings if each.severity in ("fault", "gap")]
    steps = list(dict.fromkeys(_advice_for(each, where) for each in blocking if each.kind != "weakened"))
    if not (steps or evidence.awaits_acceptance):
        steps.append("Add a test that runs and passes with the change.")
    if steps:
        steps.append(f"Then {again}.")
    if evidence.awaits_acceptance:
        steps.append(f"If the existing tests are meant to change, {accept}. If not, restore them.")
    return " ".join(steps)


def _advice_for(finding: GateFinding, where: str) -> str:
    """The advice for one blocking finding: fix the change for a fault, or the set-up or limit for a gap."""
    if finding.severity == "fault":
        return _FIXES.get(finding.kind, "Fix what is marked ✗.")
    if finding.kind == "limit":
        return f"Raise the sandbox's limit, or set a quicker `test` in `.github/remend.yml` {where}."
    return (
        "Fix the set-up problem that is shown. "
        f"If Remend has the wrong commands, set `setup`, `test` or `check` in `.github/remend.yml` {where}."
    )
