"""Warnings about changed code that nothing runs."""

import re

from agents.evidence.file_change import FileChange
from agents.evidence.proof_sources import FoundTests
from agents.evidence.references import MAX_NAMES, users_of
from agents.evidence.related_test_files import related_tests
from agents.evidence.statements import Statement
from agents.evidence.tracing import TraceProbe, met, probes_before, recording
from agents.evidence.verification import Verification
from agents.evidence.warnings.finder import Found, shipped_files
from agents.evidence.warnings.removals import is_public

MAX_SECONDS = 10.0

_STUB = re.compile(r"(?:\.\.\.|pass)$|(?:raise|throw new) (?:NotImplemented|UnsupportedOperation)")
_DESCRIBES = ("__repr__", "GoString", "inspect")


def untested_functions(verification: Verification) -> Found:
    """Warn of each changed function in which no test executes a changed line.

    This may run the related tests with trace probes. Nothing is reported if tracing does not work, the change
    has a fault, or the suites take over `MAX_SECONDS`.
    """
    change = verification.change
    if not verification.executed or verification.verdict.faults:
        return
    functions: dict[tuple[str, Statement], set[TraceProbe]] = {}
    for file, statement in change.behaviour:
        if file in change.own_code_files and statement in file.fresh and _needs_a_test(statement):
            functions.setdefault((file.path, statement.definition), set()).update(
                probes_before(file.path, statement)
            )
    unmet = {
        place: probes for place, probes in functions.items() if probes and not probes & verification.executed
    }
    if (
        not unmet
        or sum(run.after.seconds for run in verification.runs) > MAX_SECONDS
        or not verification.runs
    ):
        return
    verification.progress("Seeing which of the changed code the other tests execute")
    related = related_tests(change.repository, change.tree, [path for path, _ in unmet])
    traced = verification.run_suites(recording(change.repository, change.tree, verification.probes), related)
    executed = met(verification.probes, traced.trace)
    if not executed:
        return
    for (path, function), probes in unmet.items():
        if not probes & executed:
            where = f" in `{function.name}`" if function.name else " here"
            yield path, min(probe.node.line for probe in probes), f"No test executes the changed code{where}."


def unused_definitions(verification: Verification) -> Found:
    """Warn of each new definition that nothing uses, or only tests use while no old code changes."""
    for file in shipped_files(verification):
        for declaration in new_declarations(verification, file):
            name = declaration.name or ""
            users = users_of(verification.change, file, name)
            if not all(path != file.path and verification.change.is_test(path) for path in users):
                continue
            if (
                users
                and not changes_existing_code(verification)
                and not is_new_feature(verification, declaration)
            ):
                yield file.path, declaration.line, f"Only tests use `{name}`."
            elif not users and not _may_be_used_unnamed(verification, file, declaration):
                yield file.path, declaration.line, f"Nothing uses `{name}`."


def is_new_feature(verification: Verification, declaration: Statement) -> bool:
    """True if a human author's change adds this as a member or a documented name, meant for users."""
    return isinstance(verification.reproducer, FoundTests) and (
        _is_member(declaration) or _is_documented(declaration)
    )


def new_declarations(verification: Verification, file: FileChange) -> list[Statement]:
    """The declarations outside any function whose names the change introduces in this file."""
    old = {
        word
        for each in verification.change.code_files
        for statement in each.removed
        for word in statement.words
    }
    found = []
    for statement in file.fresh:
        name = statement.name or ""
        is_new = (
            name not in file.old.words
            and name not in old
            and name not in verification.change.renames.values()
        )
        is_declaration = name.isidentifier() and not (statement.function or statement.is_import)
        if is_new and is_declaration and not name.startswith("__") and name != "main":
            found.append(statement)
    return found[:MAX_NAMES]


def changes_existing_code(verification: Verification) -> bool:
    """True if the change edits or removes a function or a declaration that already existed."""
    for file in verification.change.code_files:
        added = set(file.added)
        if any(each.definition not in added for each in file.fresh):
            return True
        if any(
            not each.is_import and each.words[:4] != ["module", ".", "exports", "="] for each in file.gone
        ):
            return True
    return False


def _needs_a_test(statement: Statement) -> bool:
    """False for a stub, which cannot run, and for a method that only describes an object for debugging."""
    function = statement.definition
    body = [each for each in function.children if not each.is_docstring]
    is_stub = len(body) == 1 and bool(_STUB.match(" ".join(body[0].words)))
    return not is_stub and function.name not in _DESCRIBES


def _may_be_used_unnamed(verification: Verification, file: FileChange, declaration: Statement) -> bool:
    """True if a framework, a tool or the project's users may use it, with no mention in the repository.

    That holds for a setting, a method, a decorated definition, and a public one in someone's own change.
    """
    probes = {probe for each in declaration.walk() for probe in probes_before(file.path, each)}
    if probes & verification.executed or not declaration.children or b"@" in declaration.head:
        return True
    if _is_member(declaration):
        return not re.search(rb"\bprivate ", declaration.head)
    return isinstance(verification.reproducer, FoundTests) and is_public(file.new, declaration)


def _is_member(declaration: Statement) -> bool:
    """True if the declaration is inside a class or another declaration, or is a Go method."""
    has_receiver = declaration.node.child("receiver") is not None
    return has_receiver or any(each.name for each in declaration.ancestors())


def _is_documented(declaration: Statement) -> bool:
    """True if the declaration has a docstring, or a comment just before it."""
    before = declaration.node.source.text[: declaration.start].rstrip().rpartition(b"\n")[2].strip()
    has_comment = before.startswith((b"//", b"# ")) or before.endswith(b"*/")
    return has_comment or any(each.is_docstring for each in declaration.children[:1])
