"""Real repositories for the benchmarks, and what became of one test in them."""

import shutil
from pathlib import Path

from agents.environments import Result
from agents.workspace.repository import Repository


def clone(source: Path, folder: Path) -> Repository:
    source = next(path for path in (source / "repo", source / ".git", source) if (path / "objects").is_dir())
    repository = Repository.create(folder)
    repository.borrow_from([source / "objects"])
    if (source / "shallow").exists():
        shutil.copy(source / "shallow", repository.path)
    repository.git("fetch", "--quiet", str(source.resolve()), "refs/tags/*:refs/tags/*")
    return repository


def verdict(result: Result, test: str) -> str:
    if blocking := [problem for problem in result.problems if problem.blocking]:
        return f"no {blocking[0].kind}"
    if result.cases is None:
        return f"{'failed' if result.exit_code else 'passed'} (exit code)"
    named = (case.status for case in result.cases if f"::{case.id}".endswith(f"::{test}"))
    return next(named, "missing")
