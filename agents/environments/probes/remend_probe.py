"""Records what pytest and unittest report, however they were started. Runs in any Python from 3.8 on.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import importlib.machinery
import os
import sys

TYPE_CHECKING = False  # every Python process imports this module, so it imports little
if TYPE_CHECKING:
    from typing import Any

MAX_LABEL = 200
OUTSIDE = "outside its subtests"
LIST_ONLY = "REMEND_LIST_ONLY" in os.environ  # every test is then reported as skipped, and none runs

_reports = None
_label_counts: dict[tuple[str, str, str], int] = {}
_with_subtests: set[tuple[str, str]] = set()


def watch() -> None:
    """Install the import hook that attaches the recorder to pytest or unittest when either is imported."""
    sys.meta_path.insert(0, _Watcher())


class _Watcher:
    """An import hook that attaches the recorder to a test runner when it is imported."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        """Register this module as a plug-in when pytest is imported; patch `unittest.runner` as it loads."""
        if name == "_pytest" and "REMEND_REPORTS" in os.environ:
            os.environ["PYTEST_PLUGINS"] = ",".join(
                filter(None, [os.environ.get("PYTEST_PLUGINS"), __name__])
            )
        if name != "unittest.runner":
            return None
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path)
        load = spec.loader.exec_module

        def load_and_attach(module: Any) -> None:
            """Load `unittest.runner`, then patch it to record results and to select tests."""
            load(module)
            _attach(module.TextTestResult)
            _narrow(module.TextTestRunner)

        spec.loader.exec_module = load_and_attach
        return spec


def _claim() -> bool:
    """Open a report file for this test run. Returns False if $REMEND_REPORTS is not set.

    The variable is removed, so that a runner which a test starts is not recorded.
    """
    global _reports
    folder = os.environ.pop("REMEND_REPORTS", None)
    if folder:
        import json
        import time

        root = os.environ["REMEND_ROOT"]
        # Held open, and with what it needs at hand, since tests patch open() and the environment.
        name = f"{folder}/{time.time_ns()}.jsonl"
        log = open(name, "a", buffering=1, encoding="utf-8")  # noqa: SIM115, PTH123
        _reports = (folder, root, log, json.dumps)
    return bool(folder)


def _release() -> None:
    """Close the report file, and restore $REMEND_REPORTS so that a later test run can be recorded."""
    assert _reports
    _reports[2].close()
    _label_counts.clear()
    _with_subtests.clear()
    os.environ["REMEND_REPORTS"] = _reports[0]


def _record(file: str, name: str, status: str, message: str = "") -> None:
    """Append one result, with the id `file::name`, to the open report file."""
    assert _reports
    _, root, log, dumps = _reports
    file = file[len(root) + 1 :] if file.startswith(f"{root}/") else file
    row = {"id": "::".join(filter(None, [file, name])), "file": file or None, "status": status}
    log.write(dumps({**row, "message": message[-4000:], "update": True, "listable": True}) + "\n")


def _record_test(file: str, name: str, status: str, message: str) -> None:
    """Record a test's own result. If it has subtests, its failure gets a row that theirs cannot excuse."""
    if status in ("failed", "error") and (file, name) in _with_subtests:
        _record(file, f"{name}[{OUTSIDE}]", status, message)
    _record(file, name, status, message)


def _record_subtest(file: str, name: str, label: str, status: str, message: str) -> None:
    """Record a subtest as `name[label]`. If it failed, so did its test."""
    import re

    label = re.sub(r" at 0x[0-9a-f]+", "", label)[:MAX_LABEL] or "subtest"
    label = label.encode(errors="backslashreplace").decode()  # a lone surrogate would spoil the row
    count = _label_counts[file, name, label] = _label_counts.get((file, name, label), 0) + 1
    _record(file, f"{name}[{label}]" if count == 1 else f"{name}[{label} #{count}]", status, message)
    if status == "failed":
        _record(file, name, status, message)
    if (file, name) not in _with_subtests:
        _with_subtests.add((file, name))
        _record(file, f"{name}[{OUTSIDE}]", "passed")  # until the test fails by itself


def _label(message: Any, parameters: dict[str, Any]) -> str:
    """A subtest's label: its message, then its parameters as `key=value`, joined with commas."""
    words = [] if message is None else [str(message)]
    return ", ".join([*words, *(f"{key}={value}" for key, value in parameters.items())])


def _unittest_label(subtest: Any) -> str:
    """The label of a unittest subtest, from its message and its parameters."""
    from unittest.util import safe_repr

    message = None if type(subtest._message) is object else subtest._message  # a bare object means none
    return _label(message, {key: safe_repr(value) for key, value in subtest.params.items()})


def _exception_text(exc_info: Any) -> str:
    """An exception's type and message without the traceback, or "" if there is no exception."""
    import traceback

    return "".join(traceback.format_exception_only(*exc_info[:2])).strip() if exc_info else ""


def pytest_load_initial_conftests(early_config: Any, args: list[str]) -> None:
    """A pytest hook that registers the recording plug-in, and hides this module from child processes."""
    others = [name for name in os.environ.pop("PYTEST_PLUGINS", "").split(",") if name not in ("", __name__)]
    if others:
        os.environ["PYTEST_PLUGINS"] = ",".join(others)
    if _claim():
        early_config.pluginmanager.register(_Pytest(early_config))
        early_config.add_cleanup(_release)
        if LIST_ONLY:
            args.insert(0, "--collect-only")


class _Pytest:
    """The pytest plug-in that records each test's result."""

    def __init__(self, config: Any) -> None:
        self.config = config

    def pytest_sessionstart(self) -> None:
        """Make pytest go on after failures and collection errors, and report unittest's subtests."""
        # One broken file or test must not hide the results of the others.
        self.config.option.continue_on_collection_errors = True
        self.config.option.maxfail = 0
        plugin = sys.modules.get("_pytest.unittest")
        if plugin and not hasattr(plugin.TestCaseFunction, "addSubTest"):
            plugin.TestCaseFunction.addSubTest = _report_subtest
            plugin.TestCaseFunction.failfast = False

    def pytest_collectreport(self, report: Any) -> None:
        """Record a file that failed to load as an error, and one skipped as a whole as skipped."""
        if not report.passed:
            self.record(report, "error" if report.failed else "skipped")

    def pytest_collection_finish(self, session: Any) -> None:
        """When only listing tests, record each collected test as skipped."""
        if LIST_ONLY:
            for item in session.items:
                _record(*self.place(item.nodeid), "skipped")

    def pytest_runtest_logreport(self, report: Any) -> None:
        """Record a test's outcome. A failure in its setup or teardown is an error."""
        if report.failed:
            self.record(report, "failed" if report.when == "call" else "error")
        elif report.skipped or (report.passed and report.when == "call"):
            self.record(report, report.outcome)

    def place(self, node_id: str) -> tuple[str, str]:
        """Split a pytest node id into its file's absolute path and the test's name."""
        file, _, name = node_id.partition("::")
        root = getattr(self.config, "rootpath", None) or self.config.rootdir  # the latter before pytest 6.1
        return os.path.normpath(f"{root}/{file}"), name

    def record(self, report: Any, status: str) -> None:
        """Write a pytest report as the result of a test or a subtest, with its error message."""
        path, name = self.place(report.nodeid)
        crash = getattr(report.longrepr, "reprcrash", None)
        text = crash.message if crash else report.longreprtext
        raised = "\n".join(line[4:] for line in text.splitlines() if line.startswith("E   "))
        if hasattr(getattr(report, "context", None), "kwargs"):
            label = _label(report.context.msg, report.context.kwargs)
            _record_subtest(path, name, label, status, raised or text)
        elif not (text.startswith("contains ") and " failed subtest" in text):  # that is recorded already
            _record_test(path, name, status, raised or text)


def _report_subtest(item: Any, _test: Any, subtest: Any, exc_info: Any) -> None:
    """Report a `subTest` in pytest before 9, which would otherwise end the test at the first that fails."""
    from types import SimpleNamespace

    report = sys.modules["_pytest.reports"].TestReport(
        item.nodeid,
        item.location,
        keywords={},
        outcome="failed" if exc_info else "passed",
        longrepr=_exception_text(exc_info) or None,
        when="call",
        context=SimpleNamespace(msg=_unittest_label(subtest), kwargs={}),
    )
    item.ihook.pytest_runtest_logreport(report=report)


_UNITTEST = {
    "addSuccess": "passed",
    "addUnexpectedSuccess": "failed",
    "addFailure": "failed",
    "addError": "failed",  # as pytest has it: an exception in a test is that test's failure
    "addSubTest": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}


def _attach(result_class: Any) -> None:
    """Patch unittest's result class so that it also records each outcome in the report."""

    def wrap(method: str) -> None:
        """Replace a method of the result class with one that records the event, then calls the original."""
        original = getattr(result_class, method)

        def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
            """Open the report, close it or record an outcome, then call unittest's original method."""
            if method == "startTestRun":
                self._recorded = _claim()
            elif getattr(self, "_recorded", False):
                if method == "stopTestRun":
                    _release()
                else:
                    _record_unittest(method, *args)
            return original(self, *args, **kwargs)

        setattr(result_class, method, wrapper)

    for method in ("startTestRun", "stopTestRun", *_UNITTEST):
        wrap(method)


def _record_unittest(method: str, test: Any, *details: Any) -> None:
    """Record the outcome that unittest passed to a result method such as `addFailure`."""
    detail = details[-1] if details else None
    message = detail if isinstance(detail, str) else _exception_text(detail)
    kind, status = type(test), _UNITTEST[method]
    if method == "addSubTest":
        _record_subtest(*_place(test), _unittest_label(details[0]), status if detail else "passed", message)
    elif kind.__name__ == "_SubTest":  # it was skipped
        _record_subtest(*_place(test.test_case), _unittest_label(test), status, message)
    elif kind.__module__.startswith("unittest."):  # a module that did not load, or a failed setUpClass
        name = getattr(test, "_testMethodName", None) or test.id()
        _record("", name, "skipped" if status == "skipped" else "error", message)
    elif kind.__module__ == "doctest":
        _record("", test.id(), status, message)
    else:
        _record_test(*_place(test), status, message)


def _place(test: Any) -> tuple[str, str]:
    """The real path of a unittest test's file, and its name as `Class::method`."""
    kind = type(test)
    file = getattr(sys.modules.get(kind.__module__), "__file__", None) or kind.__module__
    return os.path.realpath(file), f"{kind.__qualname__}::{getattr(test, '_testMethodName', '')}"


def _list(test: Any, result: Any) -> None:
    """Report each unittest test as skipped. A module that did not load is run, which reports why."""
    if hasattr(test, "_tests"):
        for inner in test._tests:
            _list(inner, result)
    elif type(test).__module__ == "unittest.loader" or not hasattr(test, "id"):
        test(result)
    else:
        result.startTest(test)
        result.addSkip(test, "listed")
        result.stopTest(test)


def _narrow(runner_class: Any) -> None:
    """Patch unittest's runner to run only what $REMEND_ONLY lists, or only to list the tests."""
    run = runner_class.run

    def keeps(test: Any, wanted: set[str]) -> bool:
        """True if a test is wanted, is a doctest or did not load. A suite is pruned in place, and kept."""
        if hasattr(test, "_tests"):
            test._tests[:] = [inner for inner in test._tests if keeps(inner, wanted)]
            return True
        file, name = _place(test)
        file = os.path.relpath(file, os.environ["REMEND_ROOT"])
        return bool(wanted & {file, f"{file}::{name}"}) or type(test).__module__ in (
            "unittest.loader",
            "doctest",
        )

    def run_wanted(self: Any, suite: Any) -> Any:
        """Run the suite without the tests that $REMEND_ONLY leaves out, or only list them if asked to."""
        if only := os.environ.pop("REMEND_ONLY", None):
            keeps(suite, set(only.split(",")))
        if LIST_ONLY and "REMEND_REPORTS" in os.environ:
            return run(self, lambda result: _list(suite, result))
        return run(self, suite)

    runner_class.run = run_wanted
