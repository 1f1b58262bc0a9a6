"""How a suite's results differ from those on the baseline. What looks broken is run again."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from typing import TYPE_CHECKING

from agents.evidence.results import FAILING, by_id, succeeded, with_status
from agents.evidence.suites import SuiteRun

if TYPE_CHECKING:
    from agents.environments import Case, Environment, Result

# Parts of a test's name that may differ from run to run: parameters, and a Rust doctest's line.
_UNSTABLE = re.compile(r"\[.*\]$|\(line \d+\)", re.DOTALL)


class Comparison:
    def __init__(self, environment: Environment, run: SuiteRun, changed: Collection[str]) -> None:
        self.run = run
        self.broken: dict[str, str] = {}
        """Each test that newly fails, with why. A suite that names no tests stands under its command."""
        self.vanished: list[Case] = []
        """Those that passed, and are now skipped or missing."""
        self.flaky: list[str] = []
        self._environment, self._changed = environment, changed
        self._then, self._now = by_id(run.base), by_id(run.after)
        self._revealed = self._revealed_tests()
        self._judge()

    @property
    def added(self) -> set[str]:
        renamed = {_UNSTABLE.sub("", name) for name in self._then.keys() - self._now.keys()}
        new = self._now.keys() - self._then.keys() - self._revealed
        return {name for name in new if _UNSTABLE.sub("", name) not in renamed}

    @property
    def shows_nothing(self) -> bool:
        return self.run.after.cases is None and bool(self.run.after.exit_code and self.run.base.exit_code)

    def _judge(self) -> None:
        after = self.run.after
        suspects, self.vanished = self._new_failures(), self._missing()
        # A test that is missing from a file that was edited will be missing the next time too.
        missing = [case.id for case in self.vanished if case.file not in self._changed]
        if not suspects and not missing:
            self._judge_exit_code()
            return
        # Alone first, which is quick. A test that passes alone may still fail among the others every time.
        again = after if missing else self._run_alone(after, suspects)
        fail_alone = not missing and set(suspects) <= set(with_status(again, *FAILING))
        if missing or (again.command != after.command and not fail_alone):
            again = self._run_whole(after)
        cleared = set(with_status(again, "passed"))
        cleared |= self._failing_on_baseline_now(self._then.keys() & set(suspects) - cleared, fail_alone)
        self.flaky = [name for name in (*suspects, *missing) if name in cleared]
        self.vanished = [case for case in self.vanished if case.id not in cleared]
        self.broken = {name: self._now[name].message for name in suspects if name not in cleared}
        if after.cases is None and again.cases is None:
            self.broken[after.command] = after.output

    def _failing_on_baseline_now(self, names: set[str], fail_alone: bool) -> set[str]:
        """A test that depends on the date or on the machine's load may have passed there only by luck."""
        base = self.run.base
        if names and fail_alone:
            names = names.intersection(with_status(self._run_alone(base, sorted(names)), *FAILING))
        # One that fails alone there may only need the tests before it, and then the patch did break it.
        return names.intersection(with_status(self._run_whole(base), *FAILING)) if names else names

    def _run_alone(self, result: Result, names: list[str]) -> Result:
        cases = by_id(result)
        return self._environment.run_suite(result.tree, self.run.suite, cases=[cases[name] for name in names])

    def _run_whole(self, result: Result) -> Result:
        return self._environment.run_suite(result.tree, self.run.suite, files=self.run.files)

    def _judge_exit_code(self) -> None:
        """For suites that name no tests, and for a failure that no test owns, such as a crash at the end."""
        after = self.run.after
        if after.exit_code and not with_status(after, *FAILING) and self.run.base.exit_code == 0:
            if succeeded(self._run_whole(after)):
                self.flaky.append(after.command)
            else:
                self.broken[after.command] = after.output

    def _new_failures(self) -> list[str]:
        """A test that the baseline could not even load is not held against the patch that lets it run."""
        return [
            name
            for name in with_status(self.run.after, *FAILING)
            if (self._then[name].status not in FAILING if name in self._then else name not in self._revealed)
        ]

    def _revealed_tests(self) -> set[str]:
        """Those that the baseline had, in a file or a package that did not load there."""
        errors = with_status(self.run.base, "error")
        unloaded = {self._then[name].file for name in errors if name not in self._now}
        everywhere = self.run.base.cases is None or None in unloaded
        return {
            case.id
            for case in self._now.values()
            if case.id not in self._then
            and case.file not in self._changed
            and (everywhere or case.file in unloaded)
        }

    def _missing(self) -> list[Case]:
        passed, now = with_status(self.run.base, "passed"), self._now
        fewer = Counter(_UNSTABLE.sub("", name) for name in passed)
        fewer.subtract(_UNSTABLE.sub("", name) for name in with_status(self.run.after, "passed"))
        return [
            self._then[name]
            for name in passed
            if (now[name].status == "skipped" if name in now else fewer[_UNSTABLE.sub("", name)] > 0)
        ]
