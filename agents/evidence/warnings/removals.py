"""Warnings about code that a change removes."""

import re

from agents.evidence.file_change import FileChange
from agents.evidence.proof_sources import FoundTests
from agents.evidence.record import name_some
from agents.evidence.references import removed_declarations
from agents.evidence.statements import ParsedCode, Statement, excerpt
from agents.evidence.verification import Verification
from agents.evidence.warnings.finder import Found, shipped_files

_REFUSES = re.compile(
    r"(?:raise|throw|assert\w*|panic|abort|bail|ensure|unreachable)\b"
    r"|(?:Objects \. require|Preconditions \. check|require(?:NotNull)? (?!\")|\w+ \. ThrowIf)"
    r"|return (?:Err\b|- ?(?:1|E[A-Z]+)$|(?:.* )?(?:err|Err[A-Z]\w*)$|.*(?:errors \. New|Errorf)\b)"
)
_CHECKS = re.compile(r"assert|Objects|Pre|ensure|require|\w+ \. ThrowIf|raise .* (?:if|unless) ")
_NOTHING = re.compile(r"\breturn(?: (?:None|null|NULL|nullptr|nil|undefined|0|[fF]alse))?$")
_DECIDES = re.compile(r"if|unless|match|switch|try|and|or|&&|\|\||\?.*")
_PRIVATE = rb"static |private |[#_]"


def removed_guards(v: Verification) -> Found:
    """A check that refused bad input, in a function that is still there."""
    added = sum(_is_guard(each) for file in v.change.code_files for each in file.fresh)
    for file in v.change.own_code_files if _may_be_unintended(v) else ():
        kept = {each.name: each for each in file.product if each.name and not each.function}
        deciding = {each.definition.name for each in file.fresh if any(map(_DECIDES.fullmatch, each.words))}
        guards = [
            each
            for each in file.gone
            if (name := each.definition.name) in kept
            and (_is_guard(each) or (_returns_nothing(each) and name not in deciding))
        ]
        moved = _calling_new_functions(file)
        for guard in [each for each in guards[added:] if each.definition.name not in moved][:1]:
            name = guard.definition.name or ""
            yield file.path, kept[name].line, f"`{name}` no longer has its check: `{excerpt([guard], 1)}`"


def removed_definitions(v: Verification) -> Found:
    """One warning for each file. It leaves out what was deprecated, or what the change's docs mention."""
    for file in shipped_files(v) if _may_be_unintended(v) else ():
        removed = removed_declarations(file) if "/internal/" not in f"/{file.path}" else []
        names = [
            f"`{each.name}`"
            for each in removed
            if each.parent not in removed and is_public(file.old, each) and not _is_accounted_for(v, each)
        ]
        if names:
            verb, them = ("is", "it") if len(names) == 1 else ("are", "them")
            yield file.path, 1, f"{name_some(names, 3)} {verb} removed, and other code may use {them}."


def _may_be_unintended(v: Verification) -> bool:
    """True for Remend's own patch, and beside anyone's proven fix. A clean-up removes things on purpose."""
    return v.proven or not isinstance(v.reproducer, FoundTests)


def _calling_new_functions(file: FileChange) -> set[str | None]:
    """The names of the functions that now call a new one with a check, to which theirs may have moved."""
    checking = {each.definition.name for each in file.added if _is_guard(each) or _returns_nothing(each)}
    new = checking - file.old.words
    return {each.definition.name for each in file.fresh if each.function and new.intersection(each.words)}


def _is_accounted_for(v: Verification, declaration: Statement) -> bool:
    """True if it was deprecated or renamed, or if the change still has its name, in code or in prose."""
    if declaration.name in v.change.renames or re.search(rb"(?i)deprecat", declaration.text):
        return True
    name = re.compile(rf"\b{declaration.name}\b".encode())
    for file in v.change.product_files:
        mentions = [len(name.findall(text)) for text in (file.old_text, file.new_text)]
        if mentions[1] >= max(mentions[0], 1):
            return True
    return False


def _is_guard(statement: Statement) -> bool:
    words = " ".join(statement.words)
    if statement.words[:1] == ["if"]:  # Without braces, what it guards is part of it.
        return any(
            _REFUSES.match(words, found.start()) for found in re.finditer(r"\b(?:throw|return)\b", words)
        )
    is_conditional = _CHECKS.match(words) or (
        statement.parent is not None and not {"if", "unless"}.isdisjoint(statement.parent.words)
    )
    return bool(statement.function and is_conditional and _REFUSES.match(words))


def _returns_nothing(statement: Statement) -> bool:
    """An early return is as often the bug itself, so it counts only where no new condition stands."""
    is_conditional = any(each and each.words[:1] == ["if"] for each in (statement, statement.parent))
    return is_conditional and bool(_NOTHING.search(" ".join(statement.words)))


def is_public(code: ParsedCode, declaration: Statement) -> bool:
    if pattern := code.language.testing.public:
        return bool(re.match(pattern, declaration.head))
    if re.match(_PRIVATE, declaration.head) or not declaration.children:
        return declaration.words[:1] == ["export"]
    name = (next((each for each in declaration.ancestors() if each.name), declaration)).name
    exports = (each for each in code.top if {"export", "exports"}.intersection(each.words))
    return code.language.testing.compiled or any(name in each.words for each in exports)
