"""Judges a patch by the tests that came with the upstream fix."""

import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

from agents.environments import Result
from agents.evidence.command_results import with_status
from agents.project.paths import is_test
from agents.workspace.repository import Changes, Repository
from benchmarks.clones import clone, verdict
from benchmarks.evaluate.cases import Case, applied
from bot.config.assembly import Services, make_redactor
from bot.config.remend_yml import Config
from bot.config.settings import load_settings

RERUNS = 2  # Some upstream tests are timed, so a failure counts only if it repeats.


@dataclass(frozen=True)
class Grade:
    upstream_passes: bool | None = None  # None: there is no patch, or the upstream fix fails here too
    upstream_failures: tuple[str, ...] = ()


class Judge:
    """Runs the upstream tests, from a repository of its own that no agent can reach."""

    def __init__(self, case: Case, repository: Repository, services: Services, config: Config) -> None:
        self.case, self.repository, self.services, self.config = case, repository, services, config
        self.tests, self.fixed = case.upstream(repository)

    def grade(self, patch: Changes) -> Grade:
        """Every test in the fix's test files that passes with the upstream fix must pass with the patch.

        The patch's own tests are left out. In Go, a name that upstream also uses would not compile.
        """
        code = {path: file for path, file in patch.items() if not is_test(path)}
        tree = self.repository.tree_with(self.case.base, code | self.tests)
        failures = self._failures(tree) if patch and self.case.failing else None
        if failures is None:
            return Grade()
        for _ in range(RERUNS):
            if failures and (again := self._failures(tree)) is not None:
                failures = [test for test in failures if test in again]
        return Grade(not failures, tuple(failures))

    def _failures(self, tree: str) -> list[str] | None:
        """The tests that pass with the upstream fix and not on this tree. None if the tests cannot tell."""
        reference = self.run(self.fixed)
        if reference is None or self._not_passed(reference) or (result := self.run(tree)) is None:
            return None
        passed = set(with_status(result, "passed"))
        lost = [test for test in with_status(reference, "passed") if test not in passed]
        return lost or self._not_passed(result)

    def run(self, tree: str) -> Result | None:
        name, files = f"upstream of {self.case.repo}", tuple(self.tests)
        with self.services.environments(
            self.repository, name, self.config, threading.Event()
        ) as environments:
            environment = environments(self.case.base, files)
            suites = environment.suites()
            return environment.run_suite(tree, suites[0], files=files) if suites else None

    def _not_passed(self, result: Result) -> list[str]:
        """The tests that the task names and that did not pass. With no list of tests, the exit code tells."""
        return [test for test in self.case.failing if not verdict(result, test).startswith("passed")]


def grade_diff(case: Case, source: Path, cache: Path, config: dict, diff: str) -> Grade:
    """Judges a diff against the task's base commit, such as another agent's."""
    with tempfile.TemporaryDirectory() as scratch:
        settings = load_settings(data_dir=Path(scratch, "data"), cache_dir=cache)
        repository = clone(source, Path(scratch, "original"))
        services = Services(settings, make_redactor(settings))
        judge = Judge(case, repository, services, Config.model_validate(config))
        return judge.grade(repository.changes(case.base, applied(repository, case.base, diff)))
