"""Warnings about code that a change adds."""

import posixpath
import re
import sys
from collections.abc import Iterator
from itertools import pairwise

from agents.evidence.file_change import FileChange
from agents.evidence.proof_sources import FoundTests, Reproducer
from agents.evidence.silencing import first_new_suppression
from agents.evidence.statements import Statement, decode
from agents.evidence.verification import Verification
from agents.evidence.warnings.finder import Found, shipped_files
from agents.project.manifests import is_manifest
from merge.languages import language_for

MAX_MANIFESTS = 200

_CATCHES_ALL = re.compile(
    rb"except(?: (?:Base)?Exception\b[^:]*)?:"
    rb"|catch\s*(?:\((?:\w+|\.\.\.|(?:Exception|Throwable) \w+)\))?\s*\{"
)
_SAYS_NOTHING = re.compile(r"pass|continue|\.\.\.|return(?: (?:None|null|undefined|0|false|False|\"\"))?")
_NODE_MODULES = re.compile(
    r"node:.*|assert|async_hooks|buffer|child_process|cluster|console|constants|crypto|dgram|diagnostics_channel"
    r"|dns|domain|events|fs|https?2?|inspector|module|net|os|path|perf_hooks|process|punycode|querystring"
    r"|readline|repl|stream|string_decoder|timers|tls|tty|url|util|v8|vm|worker_threads|zlib"
)


def swallowed_errors(verification: Verification) -> Found:
    """Warn of each added handler that catches every error and does nothing with it.

    In a change that is not Remend's own, it must enclose old code. Around new code it hides no earlier error.
    """
    is_someone_elses = isinstance(verification.reproducer, FoundTests)
    for file in verification.change.own_code_files:
        fresh = set(file.fresh)
        for statement in file.fresh:
            if is_someone_elses and fresh.issuperset(statement.walk()):
                continue
            for handler in filter(lambda node: _CATCHES_ALL.match(node.text), statement.node.children):
                body = [each for each in statement.children if handler.start <= each.start < handler.end]
                if all(_SAYS_NOTHING.fullmatch(" ".join(each.words)) for each in body):
                    yield file.path, handler.line, "Every error is caught here, and dropped."


def suppressions(verification: Verification) -> Found:
    """Warn of each file that gains a comment which suppresses a linter or a type checker.

    This is only for Remend's own patch, and only if a check ran from which it could hide a fault.
    """
    if not (verification.verdict.checks and isinstance(verification.reproducer, Reproducer)):
        return
    for file in shipped_files(verification):
        if line := first_new_suppression(decode(file.old_text), decode(file.new_text)):
            yield file.path, line, "A linter or a type checker is told to skip this code."


def undeclared_imports(verification: Verification) -> Found:
    """Warn of each added import of a package that no manifest declares.

    Compiled languages are skipped, since their compilers find these.
    """
    for file in verification.change.own_code_files:
        if file.new.language.testing.compiled:
            continue
        for statement in file.fresh:
            for package in _packages(file, statement):
                if not _is_optional(statement) and not _is_available(verification, package):
                    yield file.path, statement.line, f"`{package}` is imported, and no manifest declares it."


def _packages(file: FileChange, statement: Statement) -> Iterator[str]:
    """Yield the third-party or project packages that a Python or JavaScript statement imports.

    For Python, it is only the first top-level package, and none for a relative import.
    """
    words = statement.words
    if file.new.language.shape.indented:
        if statement.is_import and words[1] != "." and words[1] not in sys.stdlib_module_names:
            yield words[1]
        return
    for before, word in pairwise(words):
        found = re.match(r'"((?:@[\w.-]+/)?\w[\w:.-]*)', word)
        imports = before == "require" or (before in ("from", "import") and "type" not in words[:2])
        if found and imports and not _NODE_MODULES.fullmatch(found[1]):
            yield found[1]


def _is_optional(statement: Statement) -> bool:
    """True if the import is inside a `try` or an `if TYPE_CHECKING`."""
    return any({"try", "TYPE_CHECKING"}.intersection(each.words) for each in statement.ancestors())


def _is_available(verification: Verification, package: str) -> bool:
    """True if the package is the repository's own, is in a manifest, or was already imported.

    If the change edits any manifest, the package is taken to be declared.
    """
    change = verification.change
    paths = change.repository.entries(change.tree)
    if any(package in (*path.split("/"), posixpath.basename(path).partition(".")[0]) for path in paths):
        return True
    manifests = list(filter(is_manifest, paths))
    declared = (
        b"\n".join(map(change.text, manifests[:MAX_MANIFESTS]))
        .decode(errors="replace")
        .lower()
        .replace("_", "-")
    )
    if package.lower().replace("_", "-") in declared or any(path in change.files for path in manifests):
        return True
    spellings = [f"import {package}", f"from {package}", f'"{package}', f"'{package}"]
    users = change.files_with(spellings, change.base)
    return any(not change.is_test(path) and bool(language_for(path)) for path in users)
