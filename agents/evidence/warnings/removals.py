"""Warnings about code that a change removes."""

import re

from agents.evidence.code import Statement, excerpt
from agents.evidence.files import FileChange
from agents.evidence.references import removed_declarations
from agents.evidence.verification import Verification
from agents.evidence.warnings.finder import Found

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
    for file in v.change.code_files:
        kept = {each.name: each for each in file.product if each.name and not each.function}
        deciding = {each.definition.name for each in file.fresh if any(map(_DECIDES.fullmatch, each.words))}
        guards = [
            each
            for each in file.gone
            if (name := each.definition.name) in kept
            and (_is_guard(each) or (_returns_nothing(each) and name not in deciding))
        ]
        for guard in guards[added:]:
            name = guard.definition.name or ""
            yield file.path, kept[name].line, f"`{name}` no longer has its check: `{excerpt([guard], 1)}`"


def removed_definitions(v: Verification) -> Found:
    elsewhere = {each.name for file in v.change.code_files for each in file.added}
    for file in v.change.code_files:
        removed = removed_declarations(file)
        for declaration in removed:
            is_kept = declaration.name in elsewhere or declaration.name in v.change.renames
            if not is_kept and declaration.parent not in removed and _is_public(file, declaration):
                yield file.path, 1, f"`{declaration.name}` is removed, and other code may use it."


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


def _is_public(file: FileChange, declaration: Statement) -> bool:
    if pattern := file.old.language.testing.public:
        return bool(re.match(pattern, declaration.head))
    if re.match(_PRIVATE, declaration.head) or not declaration.children:
        return declaration.words[:1] == ["export"]
    name = (next((each for each in declaration.ancestors() if each.name), declaration)).name
    exports = (each for each in file.old.top if {"export", "exports"}.intersection(each.words))
    return file.old.language.testing.compiled or any(name in each.words for each in exports)
