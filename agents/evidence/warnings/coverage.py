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


def untested_functions(v: Verification) -> Found:
    """A changed function in which no test meets a changed line. Only a trace that works can show that."""
    functions: dict[tuple[str, Statement], set[TraceProbe]] = {}
    for file, statement in v.change.behaviour if v.executed and not v.verdict.faults else ():
        if file in v.change.own_code_files and statement in file.fresh and _needs_a_test(statement):
            functions.setdefault((file.path, statement.definition), set()).update(
                probes_before(file.path, statement)
            )
    unmet = {place: probes for place, probes in functions.items() if probes and not probes & v.executed}
    if not unmet or sum(run.after.seconds for run in v.runs) > MAX_SECONDS or not v.runs:
        return
    v.progress("Seeing which of the changed code the other tests execute")
    related = related_tests(v.change.repository, v.change.tree, [path for path, _ in unmet])
    executed = met(
        v.probes, v.run_suites(recording(v.change.repository, v.change.tree, v.probes), related).trace
    )
    for (path, function), probes in unmet.items() if executed else ():
        if not probes & executed:
            where = f" in `{function.name}`" if function.name else " here"
            yield path, min(probe.node.line for probe in probes), f"No test executes the changed code{where}."


def unused_definitions(v: Verification) -> Found:
    """A new definition that nothing uses, or that only tests use in a change that touches no old code."""
    for file in shipped_files(v):
        for declaration in new_declarations(v, file):
            name = declaration.name or ""
            users = users_of(v.change, file, name)
            if not all(path != file.path and v.change.is_test(path) for path in users):
                continue
            if users and not mends_old_code(v) and not is_new_feature(v, declaration):
                yield file.path, declaration.line, f"Only tests use `{name}`."
            elif not users and not _may_be_used_unnamed(v, file, declaration):
                yield file.path, declaration.line, f"Nothing uses `{name}`."


def is_new_feature(v: Verification, declaration: Statement) -> bool:
    """True if someone's own change adds a member or a documented name, which is for the project's users."""
    return isinstance(v.reproducer, FoundTests) and (_is_member(declaration) or _is_documented(declaration))


def new_declarations(v: Verification, file: FileChange) -> list[Statement]:
    """What the change declares for the first time, outside any function."""
    old = {word for each in v.change.code_files for statement in each.removed for word in statement.words}
    found = []
    for statement in file.fresh:
        name = statement.name or ""
        is_new = name not in file.old.words and name not in old and name not in v.change.renames.values()
        is_declaration = name.isidentifier() and not (statement.function or statement.is_import)
        if is_new and is_declaration and not name.startswith("__") and name != "main":
            found.append(statement)
    return found[:MAX_NAMES]


def mends_old_code(v: Verification) -> bool:
    """Whether the change touches a function or a declaration that was there."""
    for file in v.change.code_files:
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


def _may_be_used_unnamed(v: Verification, file: FileChange, declaration: Statement) -> bool:
    """True if a framework, a tool or the project's users may use it, with no mention in the repository.

    That holds for a setting, a method, a decorated definition, and a public one in someone's own change.
    """
    probes = {probe for each in declaration.walk() for probe in probes_before(file.path, each)}
    if probes & v.executed or not declaration.children or b"@" in declaration.head:
        return True
    if _is_member(declaration):
        return not re.search(rb"\bprivate ", declaration.head)
    return isinstance(v.reproducer, FoundTests) and is_public(file.new, declaration)


def _is_member(declaration: Statement) -> bool:
    has_receiver = declaration.node.child("receiver") is not None
    return has_receiver or any(each.name for each in declaration.ancestors())


def _is_documented(declaration: Statement) -> bool:
    before = declaration.node.source.text[: declaration.start].rstrip().rpartition(b"\n")[2].strip()
    has_comment = before.startswith((b"//", b"# ")) or before.endswith(b"*/")
    return has_comment or any(each.is_docstring for each in declaration.children[:1])
