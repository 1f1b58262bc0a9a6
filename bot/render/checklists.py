"""Ticks the boxes of a pull request template, for what Remend really did.

A box is ticked only if every word of it is understood, and the evidence or the diff shows all that it claims.
So a word that is missing from the lists below leaves a box for a person, and never ticks a wrong one.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from markdown_it import MarkdownIt
from markdown_it.token import Token

from agents.project.paths import FileKind, is_test, kind_of
from bot.render.view import RunView

_BOX = re.compile(r"\[[ xX]\]\s")
_CHANGELOG = re.compile(r"(?i)(?:^|/)(?:\.?change(?:log|s|set)|news|history|release.?notes)")
_WORDS_BY_MEANING = {
    "tests": "test tests suite testsuite",
    "docs": "docs documentation",
    "changelog": "changelog changeset news",
    "check": "lint linter linters linting format formatter formatting type types check checks checker",
    "write": "add added write wrote written include included includes update updated made extended cover "
    "covers covered covering",
    "run": "run ran executed",
    "pass": "pass passes passed passing green succeed succeeds successfully",
    "prove": "prove proves",
    "": "i i've we we've have has had is are was were be been it my our the a an this that these all and or "
    "to for of in with by using via if where when as new existing unit regression case cases entry file "
    "change changes code fix bug feature pr pull request locally still sure ensure ensured verified "
    "effective works corresponding relevant appropriate applicable necessary needed accordingly full",
}
_MEANINGS = {word: meaning for meaning, words in _WORDS_BY_MEANING.items() for word in words.split()}
# What starts a tool and is no part of its name, as in `uv run pytest`.
_LAUNCHER = re.compile(r"^(?:\w+=\S* )*(?:\S+ (?:-m|run|exec) (?=\S)|npx )?(?:\S*/)?")


@dataclass(frozen=True)
class _CheckboxClaim:
    """What one checkbox of a pull request template claims."""

    meanings: frozenset[str | None]
    """The meanings of its words. None stands for a word that is not understood."""
    quoted: list[str]
    """Its code spans: commands or paths."""

    def holds(self, done: Collection[str]) -> bool:
        """True if the checkbox is fully understood, and the facts in `done` show all that it claims."""
        needed = self._needed_facts()
        if needed is None or not (needed or self.quoted):
            return False
        if "check" in self.meanings and not any(_has_command(done, "check", each) for each in self.quoted):
            return False
        return needed <= set(done) and all(self._is_shown(each, done) for each in self.quoted)

    def _needed_facts(self) -> set[str] | None:
        """The names of the facts that the checkbox's words claim, such as `docs`, `ran` or `passes`.

        None if a word is not understood, or the claim is too vague for Remend to know.
        """
        said = self.meanings
        if None in said or ("docs" in said and "write" not in said):
            return None
        needed: set[str] = {topic for topic in ("docs", "changelog") if topic in said}
        if "tests" not in said:
            return None if "prove" in said else needed
        facts_by_verb = {"write": "tests", "run": "ran", "pass": "passes", "prove": "proves"}
        about_tests = {fact for verb, fact in facts_by_verb.items() if verb in said}
        return needed | about_tests if about_tests else None

    def _is_shown(self, quoted: str, done: Collection[str]) -> bool:
        """True if the file or command that the checkbox quotes was changed, run or passed, as it claims."""
        if f"changed {quoted}" in done:
            return "write" in self.meanings and "run" not in self.meanings
        verb = "passed" if "pass" in self.meanings else "ran"
        return bool(self.meanings & {"run", "pass"}) and _has_command(done, verb, quoted)


def work_done(view: RunView) -> set[str]:
    """The facts that a run's diff and evidence show, such as `passes` or `ran pytest`, as input to `tick`."""
    paths, evidence = [file.path for file in view.files], view.evidence
    logs = [path for path in paths if _CHANGELOG.search(path)]
    documents = [path for path in paths if kind_of(path) == FileKind.DOCS and path not in logs]
    suite = evidence.regression if evidence and evidence.outcome != "unverified" else None
    ran_all = suite and not suite.related_only and (suite.passed or suite.by_exit_code)
    passes = suite and ran_all and not (suite.already_failing or suite.could_not_run or suite.flaky)
    facts = {
        "ran": ran_all,
        "passes": passes,
        "tests": suite and any(map(is_test, paths)),
        "proves": evidence and evidence.holds,
        "changelog": logs,
        "docs": documents,
    }
    done = {name for name, holds in facts.items() if holds}
    done |= {f"changed {path}" for path in logs + documents}

    if suite and ran_all:
        for command in suite.commands:
            done |= _command_facts(command, ["ran", "passed"] if passes else ["ran"])
    for check in evidence.checks if evidence else []:
        if check.status == "passed":
            done |= _command_facts(check.command, ["ran", "passed", "check"])
    return done


def tick(text: str, done: Collection[str], before: Collection[str] = ()) -> str:
    """Tick or clear each Markdown checkbox whose claim's truth differs between `before` and `done`.

    Both are sets of facts from `work_done`. Other checkboxes stay as people left them.
    """
    lines = re.split(r"(?<=\n)|(?<=\r)(?!\n)", text)
    tokens = MarkdownIt("commonmark").parse(text)
    for item, inline in zip(tokens, tokens[2:], strict=False):
        if item.type != "list_item_open" or not (inline.map and _BOX.match(inline.content)):
            continue
        claim = _read_claim(inline.children or [])
        if claim.holds(done) != claim.holds(before):
            row = inline.map[0]
            lines[row] = re.sub(r"\[[ xX]\]", "[x]" if claim.holds(done) else "[ ]", lines[row], count=1)
    return "".join(lines)


def _read_claim(tokens: Sequence[Token]) -> _CheckboxClaim:
    """Parse a checkbox's Markdown tokens into the meanings of its words, and its code spans."""
    text = " ".join(token.content for token in tokens if token.type == "text")
    text = _BOX.sub("", text, count=1).lower().replace("’", "'")
    text = re.sub(r"change log|release notes?|news fragment|changelog\.\w+", "changelog", text)
    text = re.sub(r"\bfails? (?:without|before)\b", "prove", text)
    return _CheckboxClaim(
        meanings=frozenset(_MEANINGS.get(word) for word in re.findall(r"[\w']+", text)),
        quoted=[token.content for token in tokens if token.type == "code_inline"],
    )


def _command_facts(command: str, kinds: Sequence[str]) -> set[str]:
    """One fact of each kind about a command, such as `ran pytest -q` and `passed pytest -q`."""
    return {f"{kind} {_tool_and_arguments(command)}" for kind in kinds}


def _has_command(done: Collection[str], kind: str, command: str) -> bool:
    """True if `done` has a fact of this kind for the command, possibly run with more arguments."""
    return any(f"{fact} ".startswith(f"{kind} {_tool_and_arguments(command)} ") for fact in done)


def _tool_and_arguments(command: str) -> str:
    """Strip a command's variables, launcher and folder, so `uv run pytest -q` becomes `pytest -q`."""
    return _LAUNCHER.sub("", " ".join(command.split()), count=1)
