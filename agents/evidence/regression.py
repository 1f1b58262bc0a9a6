"""The existing tests, compared with their results on the baseline."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from agents.code.paths import is_test
from agents.evidence.record import MAX_NAMES, Regression, clip, name_some
from agents.evidence.related import is_among, related_tests
from agents.evidence.results import FAILING, blocker, by_id, remembered, succeeded, with_status
from agents.evidence.verdict import Verdict

if TYPE_CHECKING:
    from agents.environments import Environment, Result, Suite

# Parts of a test's name that may differ from run to run: parameters, and a Rust doctest's line.
_UNSTABLE = re.compile(r"\[.*\]$|\(line \d+\)", re.DOTALL)


def on_baseline(environment: Environment, suite: Suite, files: Sequence[str] = ()) -> Result:
    tree = environment.repository.tree_of(environment.baseline)
    key = (suite.folder, suite.command, list(files))
    return remembered(environment, key, lambda: environment.run_suite(tree, suite, files=files))


class Comparison:
    """Runs suites on a patched tree, and adds up what they show."""

    def __init__(self, environment: Environment, tree: str, verdict: Verdict) -> None:
        self.baseline: dict[str, str] = {}  # each existing test's status there
        self.statuses: dict[str, str] = {}
        self._environment = environment
        self._tree = tree
        self._verdict = verdict
        self._changed = environment.repository.changed_paths(environment.baseline, tree)
        self._commands: list[str] = []
        self._broken: dict[str, str] = {}  # each with why
        self._vanished: list[str] = []
        self._flaky: list[str] = []
        self._added: set[str] = set()
        self._related_only = self._by_exit_code = False

    def run(self, suite: Suite, original: str) -> None:
        """`original` is the patched tree under the baseline's own tests and runner configuration."""
        pair = self._run_both(suite)
        if pair is None:
            return
        base, after, files = pair
        self._commands.append(after.command)
        self.baseline |= {case.id: case.status for case in base.cases or ()}
        self.statuses |= {case.id: case.status for case in after.cases or ()}
        self._added |= self._added_tests(base, after)
        self._judge(suite, base, after, files)
        self._note_what_cannot_run(base, after)
        if original != self._tree and not self._broken:
            self._run_original(suite, base, original, files)

    def record(self) -> Regression | None:
        """Call once, after the last suite."""
        vanished = [name for name in dict.fromkeys(self._vanished) if name not in self._broken]
        flaky = [name for name in dict.fromkeys(self._flaky) if name not in self._broken]
        broken = [name for name in self._broken if name not in self._added]
        if broken:
            self._verdict.faults.append(f"With the patch, these fail: {name_some(broken)}.")
        if new := [name for name in self._broken if name in self._added]:
            self._verdict.faults.append(f"These new tests fail: {name_some(new)}.")
        if vanished:
            self._verdict.faults.append(
                f"These tests passed on the baseline and are now skipped or missing: {name_some(vanished)}."
            )
        if not self._commands:
            return None
        uncounted = {*self._added, *self._broken, *flaky}
        old = Counter(status for name, status in self.statuses.items() if name not in uncounted)
        return Regression(
            commands=list(dict.fromkeys(self._commands)),
            related_only=self._related_only,
            by_exit_code=self._by_exit_code,
            passed=old["passed"],
            skipped=old["skipped"],
            already_failing=old["failed"],
            could_not_run=old["error"],
            broken=broken[:MAX_NAMES],
            flaky=flaky[:MAX_NAMES],
            vanished=vanished[:MAX_NAMES],
            output=clip("\n\n".join(f"{name}:\n{why}" for name, why in self._broken.items())),
        )

    @cached_property
    def _related(self) -> list[str]:
        return related_tests(self._environment.repository, self._tree, self._changed)

    def _run_both(self, suite: Suite) -> tuple[Result, Result, Sequence[str]] | None:
        """The whole suite on both trees or, if that meets a limit, the related tests."""
        environment, verdict = self._environment, self._verdict
        base = stopped = on_baseline(environment, suite)
        if verdict.blocked(base):
            return None
        if not base.limit:
            after = stopped = environment.run_suite(self._tree, suite)
            if verdict.blocked(after, by_patch=True):
                return None
            if not after.limit:
                return base, after, ()
            if "time" not in after.limit or after.seconds > 2 * base.seconds:
                verdict.faults.append(f"With the patch, `{after.command}` is stopped at {after.limit}.")
                return None
        whole = f"`{stopped.command}` is stopped at {stopped.limit}"
        files = [
            path for path in self._related if f"/{path}".startswith(f"/{suite.folder}/".replace("//", "/"))
        ]
        old = [path for path in files if path in environment.repository.entries(environment.baseline)]
        base = on_baseline(environment, suite, old) if old else base
        if not old or base.limit or blocker(base):
            verdict.gaps.append(f"{whole}, and no smaller set of related tests could be run in its place.")
            return None
        after = environment.run_suite(self._tree, suite, files=files)
        if after.limit:
            verdict.faults.append(f"With the patch, `{after.command}` is stopped at {after.limit}.")
        if verdict.blocked(after, by_patch=True) or after.limit:
            return None
        self._related_only = True
        verdict.notes.append(f"{whole}, so only the tests related to the change ran.")
        return base, after, files

    def _judge(self, suite: Suite, base: Result, after: Result, files: Sequence[str]) -> None:
        suspects, missing = self._new_failures(base, after), _vanished(base, after)
        if not suspects and not missing:
            self._judge_exit_code(suite, base, after, files)
            return
        # Alone first, which is quick. A test that passes alone may still fail among the others every time.
        cases, again = by_id(after), after
        if suspects and not missing:
            again = self._environment.run_suite(after.tree, suite, cases=[cases[name] for name in suspects])
        if missing or (
            again.command != after.command and not set(suspects) <= set(with_status(again, *FAILING))
        ):
            again = self._environment.run_suite(after.tree, suite, files=files)
        passed = set(with_status(again, "passed"))
        self._flaky += [name for name in (*suspects, *missing) if name in passed]
        self._vanished += [name for name in missing if name not in passed]
        self._broken |= {name: cases[name].message for name in suspects if name not in passed}
        if after.cases is None and again.cases is None:
            self._broken[after.command] = after.output

    def _judge_exit_code(self, suite: Suite, base: Result, after: Result, files: Sequence[str]) -> None:
        """For suites that name no tests, and for a failure that no test owns, such as a crash at the end."""
        if after.exit_code == 0 or with_status(after, *FAILING):
            self._by_exit_code |= after.cases is None
        elif base.exit_code == 0:
            again = self._environment.run_suite(after.tree, suite, files=files)
            if succeeded(again):
                self._by_exit_code |= after.cases is None
                self._flaky.append(after.command)
            else:
                self._broken[after.command] = after.output
        elif after.cases is None:
            self._verdict.gaps.append(
                f"`{after.command}` fails on the baseline too and names no tests, so it shows nothing."
            )

    def _new_failures(self, base: Result, after: Result) -> list[str]:
        """A test that the baseline could not even load is not held against the patch that lets it run."""
        then, hidden = by_id(base), self._hidden_tests(base, after)
        return [
            name
            for name in with_status(after, *FAILING)
            if (then[name].status not in FAILING if name in then else name not in hidden)
        ]

    def _added_tests(self, base: Result, after: Result) -> set[str]:
        then, now = by_id(base), by_id(after)
        renamed = {_UNSTABLE.sub("", name) for name in then.keys() - now.keys()}
        new = now.keys() - then.keys() - self._hidden_tests(base, after)
        return {name for name in new if _UNSTABLE.sub("", name) not in renamed}

    def _hidden_tests(self, base: Result, after: Result) -> set[str]:
        """Those that the baseline had, in a file or a package that did not load there."""
        then, now = by_id(base), by_id(after)
        unloaded = {then[name].file for name in with_status(base, "error") if name not in now}
        everywhere = base.cases is None or None in unloaded
        return {
            case.id
            for case in now.values()
            if case.id not in then
            and case.file not in self._changed
            and (everywhere or case.file in unloaded)
        }

    def _note_what_cannot_run(self, base: Result, after: Result) -> None:
        errors = set(with_status(base, "error"))
        stuck = [case for case in after.cases or () if case.status == "error" and case.id in errors]
        if near := [case.id for case in stuck if is_among(case, self._related)]:
            self._verdict.gaps.append(
                f"These tests bear on the change, and cannot run even on the baseline: {name_some(near)}."
            )

    def _run_original(self, suite: Suite, base: Result, original: str, files: Sequence[str]) -> None:
        """A patch's changes to tests or their runner may not hide a failure of those that were there."""
        differing = self._environment.repository.changed_paths(self._tree, original)
        if set(differing) <= {case.file for case in base.cases or () if case.file and is_test(case.file)}:
            files, base = differing, _only(base, differing)
        elif files:
            files = [path for path in files if path in self._environment.repository.entries(original)]
        after = self._environment.run_suite(original, suite, files=files)
        if after.limit:
            self._verdict.faults.append(f"As the baseline has it, the suite is stopped at {after.limit}.")
        elif not self._verdict.blocked(after, by_patch=True):
            self._judge(suite, base, _only(after, by_id(base)) if base.cases else after, files)


def _only(result: Result, wanted: Collection[str]) -> Result:
    """The result with only these tests, or the tests of these files."""
    if result.cases is None:
        return result
    cases = tuple(case for case in result.cases if case.id in wanted or case.file in wanted)
    return result.model_copy(update={"cases": cases, "exit_code": 0})


def _vanished(base: Result, after: Result) -> list[str]:
    now = by_id(after)
    passed = with_status(base, "passed")
    fewer = Counter(_UNSTABLE.sub("", name) for name in passed)
    fewer.subtract(_UNSTABLE.sub("", name) for name in with_status(after, "passed"))
    return [
        name
        for name in passed
        if (now[name].status == "skipped" if name in now else fewer[_UNSTABLE.sub("", name)] > 0)
    ]
