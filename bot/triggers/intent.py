"""What a request in plain words is after. Where that is in doubt, the reading that pushes nothing wins."""

import re

POLITE = (
    r"(?:(?:hi|hey|ok|yes|thanks|please|pls|kindly|now|just|also"
    r"|(?:can|could|would|will) you(?: mind)?)[ ,!.]+)*"
)
_CHANGES = (
    r"(?:fix|repair|mend|patch|solve|resolve|correct|implement|add|remove|delete|drop|rename|change|update"
    r"|write|make|move|refactor|handle|address|apply|commit|push|do (?:it|that|so)|go ahead"
    r"|open a (?:pr|pull request))"
)
_SUBJECT = (
    r"(?: (?:it|this|that|these|(?:this|the|my|these) (?:pr|pull request|changes?|patch|diff|code|one)))?"
)

_ASKS_FOR_CHANGE = re.compile(rf"(?i)(?:^|[.!?,;:\n] *|\b(?:and|then) ){POLITE}{_CHANGES}\b(?! sure| me\b)")
_FORBIDS_CHANGE = re.compile(
    r"(?i)\b(?:do not|don['’]?t|never) (?:push|commit)(?: anything| it| yet| here)*(?:[.,;!]|$)"
    r"|\b(?:do not|don['’]?t) (?:change|edit|touch|fix|modify) (?:anything(?! else)|it yet|yet)"
    r"|\bwithout (?:pushing|committing|(?:changing|touching|fixing) anything(?! else))|\bno commits?\b"
)
_INQUIRES = re.compile(
    r"(?i)\b(?:review|look(?:ing)? (?:at|into|over)|a look|investigate|audit|inspect|examine|explain"
    r"|thoughts|opinion|feedback|wdyt|ptal|what do you think|tell me)\b"
    rf"|^{POLITE}(?:check|see|go (?:over|through)|make sure|test|confirm|assess|evaluate|why|how|what)\b"
    r"|^(?!(?:can|could|would|will) you)[^\n]*[?？]\s*$"
)
_ASKS_FOR_REVIEW = re.compile(
    rf"(?i){POLITE}(?:(?:(?:tak(?:e|ing)|hav(?:e|ing)) (?:a|another) (?:\w+ )?look(?: at| over)?"
    r"|(?:look|go)(?:ing)? (?:at|over|through)|(?:double-|sanity[- ])?check(?:ing)?|audit|ptal|wdyt"
    r"|what do you think(?: of| about)?|how does"
    r"|(?:any |your |give (?:me )?(?:your |some )?)?(?:thoughts|feedback)(?: on)?"
    r"|(?:do you see|are there|is there) any(?:thing)? (?:problems|issues|bugs|wrong)(?: with| in| here)?)"
    rf"{_SUBJECT}(?: over| look)?(?: for (?:me|bugs|problems))?"
    rf"|(?:is|does){_SUBJECT} (?:look )?(?:ok|okay|good|right|correct|safe|ready)(?: to (?:merge|you))?)"
    r"(?:[ ,]+(?:please|again|thanks))*[ .!?]*"
)
_POINTS_BACK = re.compile(
    rf"(?i){POLITE}(?:(?:fix|address|mend)(?: (?:it|this|that|them|these|those|all(?: of them)?"
    r"|(?:the|these|those|that|this) (?:bugs?|issues?|problems?)|what you found))?"
    r"|do (?:it|that|so)|go ahead)(?: please)?(?:[.!?,;:\n]|$)"
)
_BRANCH = re.compile(
    r"""(?ix) (?: (?P<sure> \b(?:against|targeting|based\ on) | ^base:? )
      | (?: ^ | \b(?:fix|do|implement|reproduce|repro|pr|request|needed|it|this)\b
            (?:\ (?:it|this|that|the|issue|bug|one|please))* ,?\ ) (?:on|onto|in|for|to) )
    \ (?:the\ )? (?P<before>branch\ )?
    (?P<quote>`)? (?P<name>[^\s`,;:!?]*[^\s`,;:!?.]) `? (?P<after>\ branch)?"""
)
_RELEASE = re.compile(r"(?i)(?:releases?|stable|maint\w*|support|hotfix|lts)[/-]v?\d\S*|v?\d+(?:\.\d+)*\.x")
_USUAL = re.compile(r"(?i)main|master|trunk|dev|devel|develop|development|stable|next|beta|\S*[\d/]\S*")


def asks_for_change(text: str) -> bool:
    return bool(_ASKS_FOR_CHANGE.search(_opening(text))) and not _FORBIDS_CHANGE.search(text)


def is_tentative(text: str) -> bool:
    """Whether it may want only an answer or an opinion, so that a patch must wait for `apply`."""
    opening = _opening(text)
    return bool(_FORBIDS_CHANGE.search(text) or (_INQUIRES.search(opening) and not asks_for_change(opening)))


def asks_for_review(text: str) -> bool:
    """Without the word itself, as in "could you take a look?". That is so only on a pull request."""
    return bool(_ASKS_FOR_REVIEW.fullmatch(" ".join(_opening(text).split())))


def points_back(text: str) -> bool:
    """As "fix that" does, to what was just found."""
    return bool(_POINTS_BACK.match(_opening(text)))


def named_branches(text: str) -> dict[str, bool]:
    """What may name the branch to work on, each with whether it can be nothing else."""
    found = {}
    for each in _BRANCH.finditer(_opening(text)):
        name, is_called_so = each["name"], bool(each["before"] or each["after"])
        is_called_so |= (each["sure"] or "").lower().startswith("base:")
        if name.lower() in (
            "this",
            "that",
            "my",
            "same",
            "default",
            "new",
            "a",
            "current",
            "your",
            "else",
            "if",
            "error",
        ):
            continue
        if is_called_so or each["quote"] or each["sure"] or _USUAL.fullmatch(name):
            found[name] = is_called_so or bool(_RELEASE.fullmatch(name))
    return found


def _opening(text: str) -> str:
    """The request itself comes first. What follows may be a long log, and a quote is someone else's."""
    return re.sub(r"(?ms)^>[^\n]*|```.*", "", text[:2000]).strip()
