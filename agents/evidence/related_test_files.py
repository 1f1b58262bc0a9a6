"""Finds the test files that are most likely to be affected by a change."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from agents.project.paths import is_test
from agents.workspace.repository import Repository
from merge.languages import EXTENSIONS

if TYPE_CHECKING:
    from agents.environments import CaseResult

MAX_RELATED = 50

_RUNNABLE = re.compile(rf"(?i)(test|spec)[^/]*(?!\.h\w*$)({EXTENSIONS})$|\.([cm]?[jt]sx?|rs)$")
_NAMED_BY_FOLDER = ("__init__", "index", "mod", "lib", "main")


def related_tests(repository: Repository, tree: str, changed: Sequence[str]) -> list[str]:
    """Up to `MAX_RELATED` test files that are related to the changed paths, closest first.

    The order is: changed, named after a changed file, in the same Go package, mentioning a changed module.
    """
    tests = [
        path
        for path in repository.entries(tree)
        if is_test(path) and _RUNNABLE.search(path) and not re.search(r"(^|/)(conftest\.py|fixtures/)", path)
    ]
    sources = [path for path in changed if not is_test(path)]
    names = {name for path in sources if (name := _module(path))}
    packages = {posixpath.dirname(path) for path in sources if path.endswith(".go")}
    lowered = {name.lower() for name in names}
    found = [path for path in tests if path in changed]
    found += [path for path in tests if _subject(path) in lowered]
    found += [path for path in tests if path.endswith(".go") and posixpath.dirname(path) in packages]
    mentioning = set(repository.files_with(tree, names, among=tests))
    found += [path for path in tests if path in mentioning]
    return list(dict.fromkeys(found))[:MAX_RELATED]


def is_among(case: CaseResult, files: Sequence[str]) -> bool:
    """True if a test result comes from one of the files.

    An error that names no file is matched by its module's or package's name.
    """
    if case.file:
        return case.file in files
    paths = map(PurePosixPath, files)
    names = {path.parent.name if path.suffix == ".go" else path.stem for path in paths}
    return not names.isdisjoint(re.split(r"[^\w-]+", case.id))


def _module(path: str) -> str:
    """A source file's module name: its stem, or its folder's name for `__init__`, `index` and such."""
    file = PurePosixPath(path)
    return file.parent.name if file.stem in _NAMED_BY_FOLDER else file.stem


def _subject(test: str) -> str:
    """What a test file is named after: its lowercase stem without "test" or "spec" at either end."""
    return re.sub(r"^tests?[-_]?|[-_.]?(tests?|spec)$", "", PurePosixPath(test).stem.lower())
