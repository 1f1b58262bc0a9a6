"""Warnings about changed code that nothing runs."""

from agents.evidence.code import Statement
from agents.evidence.files import FileChange
from agents.evidence.references import MAX_NAMES, users_of
from agents.evidence.related import related_tests
from agents.evidence.tracing import Probe, met, probes_before, recording
from agents.evidence.verification import Verification
from agents.evidence.warnings.finder import Found

MAX_SECONDS = 10.0


def untested_functions(v: Verification) -> Found:
    """A changed function in which no test meets a changed line. Only a trace that works can show that."""
    functions: dict[tuple[str, Statement], set[Probe]] = {}
    for file, statement in v.change.behaviour if v.executed and not v.verdict.faults else ():
        if statement in file.fresh:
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
    """What is added and only tests use, unless the change is proven through code that was there."""
    for file in v.change.code_files:
        for name, line in new_names(v, file):
            users = users_of(v.change, file, name)
            if not all(path != file.path and v.change.is_test(path) for path in users):
                continue
            if users and not mends_old_code(v):
                yield file.path, line, f"Only tests use `{name}`."
            elif not users and not _is_executed(v, file, name):
                yield file.path, line, f"Nothing uses `{name}`."


def new_names(v: Verification, file: FileChange) -> list[tuple[str, int]]:
    """What the change declares for the first time, outside any function."""
    old = {word for each in v.change.code_files for statement in each.removed for word in statement.words}
    found = []
    for statement in file.fresh:
        name = statement.name or ""
        is_new = name not in file.old.words and name not in old and name not in v.change.renames.values()
        if name.isidentifier() and is_new and not statement.function and not statement.is_import:
            found.append((name, statement.line))
    return [(name, line) for name, line in found if not name.startswith("__") and name != "main"][:MAX_NAMES]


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


def _is_executed(v: Verification, file: FileChange, name: str) -> bool:
    """A method may be called through an interface, and a function through a decorator."""
    declaration = next(each for each in file.fresh if name in each.words)
    probes = {probe for each in declaration.walk() for probe in probes_before(file.path, each)}
    is_member = any(each.name for each in declaration.ancestors()) or b"@" in declaration.head
    return bool(probes & v.executed) or (is_member and not v.executed) or not (probes or file.old_file)
