"""Finds out whether a comment addresses Remend, and what it asks for."""

import re
from typing import NamedTuple

from pydantic import BaseModel

from bot.triggers.intent import POLITE
from bot.triggers.markdown import normalise, own_words, visible_text


class Command(BaseModel, frozen=True):
    name: str
    """One of VERBS; or else `task`, `steer`, `answer` or `pleasantry`."""
    text: str = ""
    """All that the person wrote, without the mention, a `steer` target or hidden text."""
    target: str | None = None
    """The agent or step to `steer`, in lower case and not yet checked; or the patch to `apply`."""
    selectors: tuple[str, ...] = ()
    """For `fix_findings`: ids, rules, paths or `all`. None asks for the list. For `backport`: branches."""
    remark: str = ""
    """What follows the verb, as in "rebase, and rename the helper"."""


class Verb(NamedTuple):
    pattern: str
    usage: str  # For the help, as is `effect`. Empty if it is not listed.
    effect: str


_MARK = "\ue000"
_NUMBERED_MARK = re.compile(f"{_MARK}(\\d+){_MARK}")
_MOST_MENTIONS = 5

_POLITE = r"(?:(?:please|pls|kindly|now|(?:can|could|would) you)[ ,]+)*"
_END = r"(?:[ ,]+(?:please|pls|now|again|thanks|thank you))*[ .!?)]*$"
_END_OR_REMARK = rf"(?:{_END}| *[,.;:!—–](?: |$)| -+ )"
_THIS = r"(?: (?:it|this|that|(?:this|the) (?:pr|pull request|branch|run|patch|fix)))?"
_PATCH_ID = r"(?: (?:patch )?`?(?P<target>[a-z]+-\d+|[0-9a-f]{6,64}|\d+)`?)?"
_ONTO_BASE = r"(?: on(?:to)? (?:the )?(?:main|master|trunk|base)(?: branch)?)?"
VERBS = {
    "stop": Verb(rf"(?:stop|cancel){_THIS}{_END_OR_REMARK}", "stop", "End the run, and what waits for it"),
    "help": Verb(rf"help{_END}", "", ""),
    "address_review": Verb(
        rf"address (?:the |this |my |all )?(?:reviews?(?: comments)?|comments){_END_OR_REMARK}",
        "address the review",
        "Work through a pull request's review comments",
    ),
    "fix_ci": Verb(
        rf"fix (?:the )?(?:failing )?(?:ci|checks)(?: failures?)?{_END_OR_REMARK}",
        "fix ci",
        "Repair a failing check",
    ),
    "fix_findings": Verb(
        r"fix (?:the |(?P<all>all) (?:the )?)?findings?\b:?(?P<selectors>.*)",
        "fix findings",
        "List static-analysis findings; add ids, a rule, a path or `all` to fix them",
    ),
    "rebase": Verb(
        rf"rebase{_THIS}{_ONTO_BASE}{_END_OR_REMARK}",
        "rebase",
        "Carry a pull request onto its base, and verify it again",
    ),
    "verify": Verb(
        rf"(?:re-?)?verify(?:{_THIS}| (?:this|the) change){_END}",
        "verify",
        "Run a pull request's tests without it and with it, and give a verdict",
    ),
    "review": Verb(
        r"(?:(?:do|give (?:this|it|me)) (?:a|another) (?:quick )?)?(?:code[- ]|re-?)?"
        r"review(?:ing)?\b(?! ?[:：]|-\d)"
        rf"(?: (?:this|the|these|my) (?:changes?|code|pr|pull request)\b|{_THIS}\b)(?:{_END}|[ ,.]*)",
        "review",
        "Get a review of a pull request, with a failing test for each bug, and no commit",
    ),
    "reproduce": Verb(
        r"(?:(?:(?:try|see if you can)(?: to| and)? )?(?:reproduc(?:e|ing)|repro|replicate)\b"
        r"(?!.*\b(?:and|then),? (?:then )?(?:fix|mend|repair|patch|solve))"
        r"|(?:does|is) (?:it|this|that) (?:still )?reproduc|confirm (?:this|the) (?:bug|issue|report))",
        "reproduce",
        "Learn whether an issue reproduces, with the test and its output",
    ),
    "backport": Verb(
        r"(?:back-?port|cherry-?pick)\b(?: (?:this|the) (?:pr|pull request|change|fix))?:?(?P<selectors>.*?)"
        r"(?:[.,;!?] (?:it|this|we|i|since|because|as|so|but|thanks)\b.*"
        r"| (?:since|because)\b.*|,? (?=anyway)|$)",
        "backport release/2.x",
        "Carry a pull request to other branches, and verify it there",
    ),
    "remember": Verb(
        r"remember(?:(?: this| that)?(?: ?[:：]|[.!]*$)| that )",
        "remember: no new dependencies",
        "Propose that line for `AGENTS.md`",
    ),
    "rerun": Verb(
        r"(?:(?:re-?run|retry|restart|re-?trigger|run(?=.* again))(?: the| this| that)?"
        r"(?: failed| failing| flaky)*"
        rf" (?:ci(?: jobs?)?|jobs?|checks?|workflows?|tests?|builds?)|re-?run{_THIS})"
        rf"(?:{_END}|[,.;:] .*\bflak.*)",
        "rerun",
        "Run the failed jobs again",
    ),
    "accept": Verb(
        rf"accept(?:{_THIS}| them| (?:the|these|those)(?: test)? (?:changes?|edits?|tests?)){_END}",
        "accept",
        "Accept the listed changes to existing tests",
    ),
    # No remark may follow: "apply, but rename it first" is not consent to the patch as it stands.
    "apply": Verb(rf"apply{_THIS}{_PATCH_ID}{_END}", "apply", "Push a proposed or held patch"),
}
"""By the name of the module in `bot.jobs.commands` that does the work."""
_READ_ONLY = ("review", "reproduce")  # These may follow a greeting too.
_TARGET = re.compile(r"[`*]*([a-z]+(?:-[a-z]+)?(?:-\d+)?)[`*]* ?[:：](?![/:\\\d])\**\s*", re.I)
# Words that people put before a colon with no agent in mind.
_LEAD_INS = re.compile(
    "fix|feat|feature|bug|bugfix|chore|docs?|refactor|perf|style|tests?|build|ci|revert|add|implement|do|try|use"
    "|note|nit|todo|question|q|suggestion|idea|hint|task|issue|problem|error|exception|warning|panic|traceback"
    "|request|please|also|again|update|edit|example|expected|actual|important|urgent|see|fyi|ps|btw|ok|yes|no"
    "|help|answer|follow-up|mailto"
)
_FILLERS = {"please", "pls", "and", "in", "for", "from", "under", "thanks"}
_FILLERS |= {
    "this",
    "it",
    "that",
    "to",
    "onto",
    "into",
    "on",
    "the",
    "branch",
    "branches",
    "too",
    "also",
    "&",
}
_PLEASANTRY = re.compile(
    r"(?:(?:(?:many )?thanks|thank you|thx|ty|cheers|lgtm|looks (?:good|great)|sounds good|makes sense"
    r"|got it|well done|nice|great|perfect|awesome|cool|(?:good|nice|great) (?:work|job|catch|bot)|ship it"
    r"|a lot|so much|very much|to me|for (?:the|this) (?:fix|help|patch)) ){0,8}"
)


def addressed_command(body: str | None, slug: str) -> Command | None:
    """The command in a text that mentions the App in its author's own words, else None."""
    source = normalise(body).replace(_MARK, "")
    mentions = _mentions(source, slug)
    commands = [_command_at(source, mention) for mention in mentions[:_MOST_MENTIONS]]
    specific = (command for command in commands if command.name not in {"task", "pleasantry"})
    return next(specific, commands[0] if commands else None)


def remark(body: str | None) -> Command:
    """A text that does not mention the App. It can be feedback, but never an order such as `apply`."""
    return _plain(visible_text(body))


def _mentions(source: str, slug: str) -> list[re.Match[str]]:
    pattern = rf"(?<![a-z0-9/\\@])@{re.escape(slug)}(?:\[bot\])?|^ {{0,3}}/remend"
    pattern = rf"(?:{pattern})(?![a-z0-9-]|[_/.][a-z0-9])"
    found: list[re.Match[str]] = []

    def mark(mention: re.Match[str]) -> str:
        found.append(mention)
        return f"{_MARK}{len(found) - 1}{_MARK}"

    # Each candidate gets a numbered mark; those that are still there after rendering are real.
    marked = re.sub(pattern, mark, source, flags=re.I | re.M | re.A)
    shown = set(_NUMBERED_MARK.findall(own_words(marked))) if found else set()
    return [mention for index, mention in enumerate(found) if str(index) in shown]


def _command_at(source: str, mention: re.Match[str]) -> Command:
    marked = visible_text(source[: mention.start()] + _MARK + source[mention.end() :])
    before, _, after = marked.partition(_MARK)
    after = re.sub(r"^(?:\]\(\S*\)|[*_]+(?=\s))?[ \t\xa0,:]*", "", after)
    text = (before + after).strip()
    first, _, more = after.lstrip().partition("\n")
    line = " ".join(first.split())
    for name, verb in VERBS.items():
        if match := re.match((POLITE if name in _READ_ONLY else _POLITE) + verb.pattern, line, re.I):
            parts = match.groupdict()
            selectors = _selectors(parts.get("selectors") or "") or _selectors(parts.get("all") or "")
            target, rest = (parts.get("target") or "").lower(), f"{line[match.end() :]}\n{more}".strip()
            return Command(name=name, text=text, target=target or None, selectors=selectors, remark=rest)
    if (match := _TARGET.match(after)) and _may_be_target(match[1]):
        return Command(name="steer", text=(before + after[match.end() :]).strip(), target=match[1].lower())
    return _plain(text)


def _may_be_target(word: str) -> bool:
    camel_case = re.search("[a-z][A-Z]", word)  # as in "TypeError: ..."
    return not camel_case and not _LEAD_INS.fullmatch(word.lower())


def _selectors(text: str) -> tuple[str, ...]:
    """Words apart by spaces or commas; a path with spaces goes in backticks or quotes."""
    found = re.findall(r"`([^`]+)`|\"([^\"]+)\"|([^\s,]+)", text)
    words = (code or quoted or bare.rstrip(".!?") for code, quoted, bare in found)
    return tuple(
        "all" if word.lower() == "all" else word for word in words if word and word.lower() not in _FILLERS
    )


def _plain(text: str) -> Command:
    return Command(name="pleasantry" if _is_pleasantry(text) else "task", text=text)


def _is_pleasantry(text: str) -> bool:
    said = re.sub(r"(?m)^>.*", "", text).lower()
    said = re.sub(r":(?:\+1|thumbsup|tada|heart|pray|rocket):|\+1|[👍🎉❤🙏🚀💯]", " thanks ", said)
    words = re.findall(r"[^\s.,!:;()*_-]+", re.sub("[\U0001f3fb-\U0001f3ff]", "", said))
    return bool(words) and bool(_PLEASANTRY.fullmatch(" ".join(words) + " "))
