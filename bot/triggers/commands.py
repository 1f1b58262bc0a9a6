"""Finds out whether a comment addresses Remend, and whether it names a command.

Only a command's own name and arguments are read here. A model reads every other wording: see `routes`.
"""

import difflib
import re
from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

from pydantic import BaseModel

from agents.runtime.feedback_targets import STAGES
from bot.triggers.markdown import normalise, own_words, visible_text


class Command(BaseModel, frozen=True):
    """What a comment asks of Remend, parsed without a model."""

    name: str
    """One of VERBS; `task` for free text; `steer`; `typo`; or `answer` for the reporter's."""
    text: str = ""
    """All that the person wrote, without the mention, a `steer` target or hidden text."""
    target: str | None = None
    """The agent or step to `steer`, not yet checked; the patch to `apply`; or what a `typo` is close to."""
    selectors: tuple[str, ...] = ()
    """For `fix_findings`: ids, rules, paths or `all`; empty to list them. For `backport`: branches."""
    remark: str = ""
    """What follows the verb and its arguments, as in "rebase, and rename the helper"."""
    has_prose: bool = False
    """The text holds more than the named command and its arguments."""
    routed: bool = False
    """It is the rest of a request that has been routed already."""


class Verb(NamedTuple):
    """A command's regular expression, and its row in the help."""

    pattern: str
    usage: str  # For the help, as is `effect`. Empty if it is not listed.
    effect: str


_MARK = "\ue000"
_NUMBERED_MARK = re.compile(f"{_MARK}(\\d+){_MARK}")
_MOST_MENTIONS = 5

_END = r"(?:,? please)?[ .!?)]*$"
_END_OR_REMARK = rf"(?:{_END}| *[,.;:!—–](?: |$)| -+ )"
_PATCH_ID = r"(?: `?(?P<target>[a-z]+-\d+|[0-9a-f]{6,64}|\d+)`?)?"
_ARGUMENTS = rf"(?:{_END}|:? (?P<arguments>.*)|[,.;] )"
VERBS = {
    "stop": Verb(
        rf"(?:stop|cancel)(?: it| this| now)?{_END_OR_REMARK}", "stop", "End the run, and what waits for it"
    ),
    "help": Verb(rf"help{_END}", "", ""),
    "address_review": Verb(
        rf"address the review{_END_OR_REMARK}",
        "address the review",
        "Work through a pull request's review comments",
    ),
    "fix_ci": Verb(rf"fix ci{_END_OR_REMARK}", "fix ci", "Repair a failing check"),
    "fix_findings": Verb(
        rf"fix findings{_ARGUMENTS}",
        "fix findings",
        "List static-analysis findings; add ids, a rule, a path or `all` to fix them",
    ),
    "rebase": Verb(
        rf"rebase{_END_OR_REMARK}", "rebase", "Carry a pull request onto its base, and verify it again"
    ),
    "verify": Verb(
        rf"verify{_END}", "verify", "Run a pull request's tests without it and with it, and give a verdict"
    ),
    "review": Verb(
        rf"review(?! ?[:：])(?:(?: this)?{_END}|[,.;!]? )",
        "review",
        "Get a review of a pull request, with a failing test for each bug, and no commit",
    ),
    "reproduce": Verb(
        rf"reproduce{_END_OR_REMARK}",
        "reproduce",
        "Learn whether an issue reproduces, with the test and its output",
    ),
    "bisect": Verb(
        rf"bisect(?: it| this)?{_END_OR_REMARK}",
        "bisect",
        "Learn which commit caused an issue, or already fixed it",
    ),
    "plan": Verb(rf"plan{_END_OR_REMARK}", "plan", "Learn what Remend would change, before it does"),
    "backport": Verb(
        rf"backport{_ARGUMENTS}",
        "backport release/2.x",
        "Carry a pull request to other branches, and verify it there",
    ),
    "remember": Verb(
        rf"remember(?: ?[:：]|{_END})", "remember: no new dependencies", "Propose that line for `AGENTS.md`"
    ),
    "rerun": Verb(rf"re-?run{_END}", "rerun", "Run the failed jobs again"),
    "accept": Verb(rf"accept{_END}", "accept", "Accept the listed changes to existing tests"),
    # No remark may follow: "apply, but rename it first" is not consent to the patch as it stands.
    "apply": Verb(rf"apply{_PATCH_ID}{_END}", "apply", "Push a proposed or held patch"),
}
_AGENTS = {"self-fix", *(stage for stages in STAGES.values() for stage in stages)} - {"bisect"}
_TARGET = re.compile(r"[`*]*((?P<agent>[a-z]+(?:-[a-z]+)?)(?:-\d+)?)[`*]* ?[:：](?![/:\\\d])\**\s*", re.I)
_WORD = re.compile(r"`[^`]+`|\"[^\"]+\"|[^\s,]+")
_NAME = re.compile(r"[\w@+:*./-]+", re.A)


def addressed_command(body: str | None, slug: str) -> Command | None:
    """Parse the command in a text that mentions the App. None without a mention.

    A mention in a quote or in code does not count. Of several mentions, the first that is more than free text
    wins.
    """
    source = normalise(body).replace(_MARK, "")
    mentions = _mentions(source, slug)
    commands = [_command_at(source, mention) for mention in mentions[:_MOST_MENTIONS]]
    for command in commands:
        if command.name != "task":
            return command
    return commands[0] if commands else None


def remark(body: str | None) -> Command:
    """Wrap a text that does not mention the App as a free-text `task` command, so never `apply`."""
    return Command(name="task", text=visible_text(body))


def words_of(text: str) -> tuple[str, ...]:
    """Split a text into words at spaces and commas. Backticks or quotes keep a phrase together."""
    return tuple(_unquoted(word) for word in _WORD.findall(text))


def _mentions(source: str, slug: str) -> list[re.Match[str]]:
    """Find each `@slug` and line-leading `/remend` in Markdown, outside quotes, code and hidden text."""
    pattern = rf"(?<![a-z0-9/\\@])@{re.escape(slug)}(?:\[bot\])?|^ {{0,3}}/remend"
    pattern = rf"(?:{pattern})(?![a-z0-9-]|[_/.][a-z0-9])"
    found: list[re.Match[str]] = []

    def mark(mention: re.Match[str]) -> str:
        """Record a candidate mention, and return the numbered placeholder that replaces it."""
        found.append(mention)
        return f"{_MARK}{len(found) - 1}{_MARK}"

    # Each candidate gets a numbered mark; those that are still there after rendering are real.
    marked = re.sub(pattern, mark, source, flags=re.I | re.M | re.A)
    shown = set(_NUMBERED_MARK.findall(own_words(marked))) if found else set()
    return [mention for index, mention in enumerate(found) if str(index) in shown]


def _command_at(source: str, mention: re.Match[str]) -> Command:
    """Parse the text after one mention as a named command, a `steer`, a typo, or else a `task`."""
    marked = visible_text(source[: mention.start()] + _MARK + source[mention.end() :])
    before, _, after = marked.partition(_MARK)
    after = re.sub(r"^(?:\]\(\S*\)|[*_]+(?=\s))?[ \t\xa0,:]*", "", after)
    text = (before + after).strip()
    first, _, more = after.lstrip().partition("\n")
    line = " ".join(first.split())
    for name, verb in VERBS.items():
        if match := re.match(f"(?:please )?{verb.pattern}", line, re.I):
            parts = match.groupdict()
            selectors, unread = _arguments(parts.get("arguments") or "")
            rest = f"{unread}{line[match.end() :]}\n{more}".strip()
            is_argument = name == "remember" or (name == "backport" and rest.lower().strip(".!") == "anyway")
            return Command(
                name=name,
                text=text,
                target=(parts.get("target") or "").lower() or None,
                selectors=selectors,
                remark=rest,
                has_prose=bool(re.search(r"\w", before) or (rest and not is_argument)),
            )
    # A misspelt agent is a target too, so that its writer is told the right names.
    if (match := _TARGET.match(after)) and _closest(match["agent"], _AGENTS):
        return Command(name="steer", text=(before + after[match.end() :]).strip(), target=match[1].lower())
    if meant := _near_miss(text):
        return Command(name="typo", text=text, target=meant)
    return Command(name="task", text=text)


def _arguments(text: str) -> tuple[tuple[str, ...], str]:
    """Split a command's text into its leading arguments and the prose that follows them."""
    text = text.rstrip(" .!?)").removesuffix(" please").rstrip(",")
    words = list(_WORD.finditer(text))

    def is_argument(found: re.Match[str]) -> bool:
        """Whether a word is an argument: quoted, `all`, a lone name, or one with a digit, / or dot."""
        word = _unquoted(found[0])
        if found[0][0] in '`"' or word == "all":
            return True
        return bool(_NAME.fullmatch(word) and (len(words) == 1 or re.search(r"[\d/.]", word)))

    taken = list(takewhile(is_argument, words))
    rest = text[taken[-1].end() :] if taken else text
    return tuple(_unquoted(found[0]) for found in taken), rest.lstrip(", ")


def _unquoted(word: str) -> str:
    """Strip a word's quotes or backticks, or else its closing punctuation. `all` is lowercased."""
    bare = word[1:-1] if word[0] in '`"' and word[-1] == word[0] else word.rstrip(".!?")
    return "all" if bare.lower() == "all" else bare


def _near_miss(text: str) -> str | None:
    """Return the command that a one-word text is probably a misspelling of, or None."""
    word = text.rstrip(".!?")
    if not (word.isascii() and word.isalpha()):
        return None
    return _closest(word, (name.replace("_", " ") for name in VERBS))


def _closest(word: str, names: Iterable[str]) -> str | None:
    """Return the name most similar to `word` among those of about its length, or None if none is."""
    alike = [name for name in names if abs(len(name) - len(word)) <= 1]
    matches = difflib.get_close_matches(word.lower(), alike, 1, cutoff=0.75)
    return matches[0] if matches else None
