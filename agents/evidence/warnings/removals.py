"""Warnings about code that a change removes."""

import re

from agents.evidence.file_change import FileChange
from agents.evidence.proof_sources import FoundTests
from agents.evidence.record import name_some
from agents.evidence.references import removed_declarations
from agents.evidence.statements import ParsedCode, Statement, excerpt
from agents.evidence.tracing import changed_places, probes_before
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


def removed_guards(verification: Verification) -> Found:
    """Warn, once for each file, of a check for bad input that a remaining function has lost.

    Checks that may have been moved or replaced are left out. It applies only to Remend's patch or a proven
    fix. In someone else's fix, a removal that the proving test executes is taken to be the fix itself.
    """
    if not _may_be_unintended(verification):
        return
    added = sum(_is_guard(each) for file in verification.change.code_files for each in file.fresh)
    for file in verification.change.own_code_files:
        kept = _remaining_declarations(file)
        deciding = {each.definition.name for each in file.fresh if any(map(_DECIDES.fullmatch, each.words))}
        guards = []
        for statement in file.gone:
            name = statement.definition.name
            if name in kept and (
                _is_guard(statement) or (_returns_nothing(statement) and name not in deciding)
            ):
                guards.append(statement)
        excused = _calling_new_functions(file)
        if isinstance(verification.reproducer, FoundTests):
            excused |= _executed_functions(verification, file)
        for guard in [each for each in guards[added:] if each.definition.name not in excused][:1]:
            name = guard.definition.name or ""
            yield file.path, kept[name].line, f"`{name}` no longer has its check: `{excerpt([guard], 1)}`"


def removed_definitions(verification: Verification) -> Found:
    """Warn, once for each file, of the public definitions that the change removes.

    It leaves out what was deprecated, renamed or internal, is still named in a changed file, or is a helper
    that the change stops using. It applies only to Remend's patch or a proven fix.
    """
    if not _may_be_unintended(verification):
        return
    no_longer_used = _words_edited_out(verification)
    for file in shipped_files(verification):
        removed = removed_declarations(file) if "/internal/" not in f"/{file.path}" else []
        names = [
            f"`{each.name}`"
            for each in removed
            if each.parent not in removed
            and each.name not in no_longer_used
            and is_public(file.old, each)
            and not _is_accounted_for(verification, each)
        ]
        if names:
            verb, them = ("is", "it") if len(names) == 1 else ("are", "them")
            yield file.path, 1, f"{name_some(names, 3)} {verb} removed, and other code may use {them}."


def _may_be_unintended(verification: Verification) -> bool:
    """True if removals deserve a warning: in Remend's own patch, or in anyone's proven fix.

    Any other change may be a clean-up, which removes things on purpose.
    """
    return verification.proven or not isinstance(verification.reproducer, FoundTests)


def _remaining_declarations(file: FileChange) -> dict[str, Statement]:
    """The declarations outside any function in the file's new version, by name."""
    return {each.name: each for each in file.product if each.name and not each.function}


def _calling_new_functions(file: FileChange) -> set[str | None]:
    """The names of the functions that now call a new one with a guard, to which theirs may have moved."""
    checking = {each.definition.name for each in file.added if _is_guard(each) or _returns_nothing(each)}
    new = checking - file.old.words
    return {each.definition.name for each in file.fresh if each.function and new.intersection(each.words)}


def _executed_functions(verification: Verification, file: FileChange) -> set[str | None]:
    """The names of the file's functions in which the proving tests execute a changed place."""
    places = changed_places(file)
    executed = verification.executed
    return {each.definition.name for each in places if executed.intersection(probes_before(file.path, each))}


def _words_edited_out(verification: Verification) -> set[str]:
    """The words of the statements that the change removes from functions that remain."""
    words: set[str] = set()
    for file in verification.change.code_files:
        kept = _remaining_declarations(file)
        for statement in file.gone:
            if statement.function and statement.definition.name in kept:
                words.update(statement.words)
    return words


def _is_accounted_for(verification: Verification, declaration: Statement) -> bool:
    """True if a removed declaration was deprecated or renamed, or a changed file keeps its name."""
    if declaration.name in verification.change.renames or re.search(rb"(?i)deprecat", declaration.text):
        return True
    name = re.compile(rf"\b{declaration.name}\b".encode())
    for file in verification.change.product_files:
        before, after = len(name.findall(file.old_text)), len(name.findall(file.new_text))
        if after >= max(before, 1):
            return True
    return False


def _is_guard(statement: Statement) -> bool:
    """True if the statement rejects bad input: an assertion, or a conditional raise or error return."""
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
    """True for a conditional `return` of nothing, null, zero or false.

    Such an early return is as often the bug itself, so it counts as a guard only if no condition is added.
    """
    is_conditional = any(each and each.words[:1] == ["if"] for each in (statement, statement.parent))
    return is_conditional and bool(_NOTHING.search(" ".join(statement.words)))


def is_public(code: ParsedCode, declaration: Statement) -> bool:
    """True if other modules can use the declaration, by its language's rules on visibility and exports."""
    if pattern := code.language.testing.public:
        return bool(re.match(pattern, declaration.head))
    if re.match(_PRIVATE, declaration.head) or not declaration.children:
        return declaration.words[:1] == ["export"]
    name = (next((each for each in declaration.ancestors() if each.name), declaration)).name
    exports = (each for each in code.top if {"export", "exports"}.intersection(each.words))
    return code.language.testing.compiled or any(name in each.words for each in exports)
