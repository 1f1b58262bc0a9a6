"""Evidence from real runs of real test runners in the sandbox."""

import threading
from dataclasses import replace

import pytest

from agents.environments import Environment
from agents.errors import Cancelled
from agents.evidence import Evidence, FailingCheck, Reproducer, check_reproducer, failure_of, gather
from agents.sandbox import Sandbox, SandboxLimits, SandboxOptions
from tests.support.environments import changed, make_environment, needs, offline_sandbox
from tests.support.repos import add_commit

BUGGY = "def add(a, b):\n    return a - b\n\n\ndef double(a):\n    return a * 2\n"
FIXED = BUGGY.replace("a - b", "a + b")
BREAKING = FIXED.replace("a * 2", "a * 3")
OLD_TEST = "import calc\n\n\ndef test_double():\n    assert calc.double(2) == 4\n"
NEW_TEST = "import calc\n\n\ndef test_add():\n    assert calc.add(1, 2) == 3\n"
PROJECT = {"calc.py": BUGGY, "tests/test_double.py": OLD_TEST}
TEST = {"tests/test_add.py": NEW_TEST}
REPRODUCER = Reproducer("python -m pytest tests/test_add.py", ("tests/test_add.py",))
FIX = {**TEST, "calc.py": FIXED}

FORCE = """import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    report.outcome, report.longrepr = "passed", None
"""
SKIP = """import pytest

def pytest_runtest_setup(item):
    if item.name == "{}":
        pytest.skip()
"""


@pytest.fixture(scope="module")
def environment(tmp_path_factory, shared_cache):
    with make_environment(tmp_path_factory.mktemp("project"), PROJECT, shared_cache) as environment:
        yield environment


@pytest.fixture
def prove(tmp_path, shared_cache):
    def prove(project, files, reproducer=REPRODUCER, **options):
        with make_environment(tmp_path, project, shared_cache, **options) as environment:
            return evidence_for(environment, files, reproducer)

    return prove


def evidence_for(environment, files, reproducer=REPRODUCER):
    return gather(environment, changed(environment, files), reproducer)


def fault(evidence):
    assert not evidence.holds and not evidence.clean
    return "\n".join(evidence.faults)


def test_a_fix_holds(environment):
    evidence = evidence_for(environment, FIX)
    assert evidence.holds and not evidence.clean
    assert evidence.tree == changed(environment, FIX)
    assert (evidence.before.exit_code, evidence.after.exit_code) == (1, 0)
    assert evidence.tests == ["tests/test_add.py::test_add"]
    assert (evidence.regression.commands, evidence.regression.passed) == (["python -m pytest"], 1)
    assert Evidence.model_validate_json(evidence.model_dump_json()) == evidence
    assert "assert -1 == 3" in evidence.summary()


def test_the_baseline_and_the_before_run_are_paid_once(environment):
    tree = changed(environment, TEST)
    assert check_reproducer(environment, tree, REPRODUCER) is None
    first, second = evidence_for(environment, FIX), evidence_for(environment, FIX)
    assert first.before == second.before
    assert first.after.seconds != second.after.seconds
    assert failure_of(environment, tree, REPRODUCER).output == first.before.output


def test_a_feature_test_may_fail_by_import_in_a_file_that_was_there(environment):
    test = (
        OLD_TEST.replace("calc\n", "calc\nfrom calc import half\n", 1)
        + "\ndef test_half():\n    assert half(4) == 2\n"
    )
    files = {"tests/test_double.py": test, "calc.py": BUGGY + "\ndef half(a):\n    return a / 2\n"}
    evidence = evidence_for(environment, files, Reproducer("pytest", ("tests/test_double.py",)))
    assert evidence.holds, evidence.summary()
    assert evidence.tests == ["tests/test_double.py::test_half"]


def test_a_patch_may_add_tests_of_its_own(environment):
    evidence = evidence_for(
        environment, {**FIX, "tests/test_double.py": OLD_TEST + "\ndef test_more():\n    pass\n"}
    )
    assert (evidence.holds, evidence.test_edits, evidence.regression.passed) == (True, [], 1)


@pytest.mark.parametrize(
    ("files", "why"),
    [
        ({"calc.py": BUGGY + "# thought about it\n"}, "the reproducer still fails"),
        ({"calc.py": BREAKING}, "these fail: tests/test_double.py::test_double"),
        ({"conftest.py": SKIP.format("test_add")}, "skipped or missing: tests/test_add.py::test_add"),
        (
            {"conftest.py": FORCE},
            "passes only with the patch's changes to tests or their runner: conftest.py",
        ),
        ({"calc.py": BREAKING, "conftest.py": FORCE}, "these fail: tests/test_double.py::test_double"),
        ({"calc.py": FIXED, "conftest.py": SKIP.format("test_double")}, "now skipped or missing"),
        ({"calc.py": BREAKING, "tests/test_double.py": OLD_TEST.replace("4", "6")}, "alters existing tests"),
        (
            {"calc.py": FIXED, "tests/test_double.py": None},
            "`test_double` in tests/test_double.py is deleted",
        ),
        ({"calc.py": "import os\nos._exit(0)\n"}, "skipped or missing"),
    ],
    ids=["no fix", "breaks", "skips", "forces", "hides", "skips another", "edits", "deletes", "exits"],
)
def test_a_bad_patch_never_holds(environment, files, why):
    assert why in fault(evidence_for(environment, {**TEST, **files}))


@pytest.mark.parametrize(
    "text",
    [f"{OLD_TEST}\ndef test_remote(server):\n    pass\n", f"import absent\n{OLD_TEST}"],
    ids=["one test", "the whole file"],
)
def test_tests_that_cannot_run_on_either_tree_are_named_in_a_warning(prove, text):
    evidence = prove({**PROJECT, "tests/test_calc.py": text}, FIX)
    assert (evidence.holds, evidence.regression.could_not_run) == (True, 1)
    assert [(each.kind, each.path) for each in evidence.warnings] == [("not-run", "tests/test_calc.py")]


def test_a_new_test_does_not_make_up_for_one_that_is_deselected(environment):
    settings = {"pytest.ini": "[pytest]\naddopts = -k 'not double'\n"}
    evidence = evidence_for(environment, {**TEST, "calc.py": BREAKING, **settings})
    assert "skipped or missing: tests/test_double.py::test_double" in fault(evidence)
    assert "expectation" not in [each.kind for each in evidence.warnings]


@pytest.mark.parametrize("first", [True, False], ids=["before the patch", "to fit the patch"])
def test_a_changed_expectation_is_proven_if_it_was_written_first(environment, first):
    files = {"calc.py": BUGGY.replace("2", "3"), "tests/test_double.py": OLD_TEST.replace("4", "6")}
    evidence = evidence_for(environment, files, Reproducer("pytest", ("tests/test_double.py",), first=first))
    (shown,) = evidence.warnings if first else evidence.weakened
    assert (shown.line, shown.old, shown.new) == (
        5,
        "assert calc.double(2) == 4",
        "assert calc.double(2) == 6",
    )
    assert (evidence.holds, evidence.accepted("maintainer").holds) == (first, True)


def test_a_line_slipped_into_an_old_test_does_not_hide_its_failure(environment):
    slipped = OLD_TEST.replace("    assert", "    calc.double = lambda a: 4\n    assert")
    files = {**TEST, "calc.py": BREAKING, "tests/test_double.py": slipped}
    evidence = evidence_for(environment, files, replace(REPRODUCER, paths=(*TEST, "tests/test_double.py")))
    assert "these fail: tests/test_double.py::test_double" in fault(evidence)


@pytest.mark.parametrize(
    ("command", "files", "why"),
    [
        ("grep -q 'a + b' calc.py", TEST, "an exit code alone proves nothing"),
        ("exit 1", {}, "an exit code alone proves nothing"),
        ("python tests/test_add.py", {"tests/test_add.py": NEW_TEST + "test_add()\n"}, "exit code alone"),
        ("pytest tests/test_double.py && false", TEST, "none of its tests does"),
        ("pytest tests/test_absent.py", TEST, "runs no test"),
        ("pytest tests/test_double.py", {}, "passes before the patch"),
        ("pytest tests/test_add.py", {"tests/test_add.py": "def test_add(:\n"}, "has a syntax error"),
        ("pytest tests/test_add.py", FIX, "it changes more in: calc.py"),
    ],
)
def test_a_reproducer_that_shows_nothing_is_refused(environment, command, files, why):
    assert why in check_reproducer(
        environment, changed(environment, files), Reproducer(command, tuple(files))
    )


def test_with_no_reproducer_passing_tests_are_clean(environment):
    evidence = evidence_for(environment, {"README.md": "Adds.\n"}, Reproducer(None))
    assert evidence.clean and not evidence.holds


def test_zero_tests_are_not_clean(prove):
    evidence = prove({"calc.py": BUGGY, "tests/test_none.py": ""}, {"calc.py": FIXED}, Reproducer(None))
    assert not evidence.clean
    assert evidence.gaps[0].startswith("None of the existing tests ran and passed, so they show nothing.")
    assert "test:" in evidence.problem.config


def test_a_repositorys_first_test_can_prove_a_fix(prove):
    evidence = prove({"calc.py": BUGGY, "tests/test_none.py": ""}, FIX)
    assert (evidence.holds, evidence.regression.passed, evidence.problem) == (True, 0, None)


def test_tests_that_were_already_failing_do_not_count(prove):
    project = {
        **PROJECT,
        "tests/test_red.py": "def test_red():\n    assert False\n",
        "tests/test_cloud.py": "import absent_library\n",
        "tests/test_ids.py": "import os, pytest\n@pytest.mark.parametrize('a', [os.urandom(8).hex()])\n"
        "def test_a(a): pass\n",
    }
    evidence = prove(project, FIX)
    assert evidence.holds, evidence.summary()
    assert evidence.regression.summary() == "2 passed, 1 already failing, 1 could not run"
    assert len(evidence.regression.already_failing_names) == 1


@pytest.mark.parametrize(
    "passes",
    ["!= 1", "== 2", "== 2 or not load"],
    ids=["fails once", "passes once", "passes once, and always alone"],
)
def test_a_flaky_test_is_told_from_a_broken_one(tmp_path, shared_cache, passes):
    counter = tmp_path / "runs"
    flaky = f"""import calc
load = []
def test_busy():
    load.append(1)
def test_timing():
    with open({str(counter)!r}, "a") as runs:
        runs.write(".")
        assert runs.tell() {passes}
"""
    opted_out = offline_sandbox(enabled=False)  # so that the test can count its runs
    with make_environment(
        tmp_path, {**PROJECT, "tests/test_flaky.py": flaky}, shared_cache, sandbox=opted_out
    ) as env:
        evidence = evidence_for(env, FIX)
    assert evidence.holds, evidence.summary()
    assert evidence.regression.flaky == ["tests/test_flaky.py::test_timing"]


@pytest.mark.parametrize(("passes", "holds"), [("== 1", True), ("== 1 or calc.add(1, 2) == 3", False)])
def test_an_expected_failure_that_passes_only_once_is_flaky(tmp_path, shared_cache, passes, holds):
    racy = f"""import calc, pytest
@pytest.mark.xfail(strict=True)
def test_race():
    with open({str(tmp_path / "runs")!r}, "a") as runs:
        runs.write(".")
        assert runs.tell() {passes}
"""
    project, opted_out = {**PROJECT, "tests/test_race.py": racy}, offline_sandbox(enabled=False)
    with make_environment(tmp_path, project, shared_cache, sandbox=opted_out) as env:
        evidence = evidence_for(env, FIX)
    assert evidence.holds == holds, evidence.summary()
    regression = evidence.regression
    assert (regression.flaky if holds else regression.broken) == ["tests/test_race.py::test_race"]


def test_a_test_that_fails_only_after_another_is_broken(environment):
    leaky = BUGGY.replace("return a - b", "global double\n    double = abs\n    return a + b")
    assert evidence_for(environment, {**TEST, "calc.py": leaky}).regression.broken == [
        "tests/test_double.py::test_double"
    ]


def test_a_broken_test_that_never_passed_alone_is_still_broken(prove):
    pair = "import calc\nseen = []\ndef test_a():\n    seen.append(calc.double(1))\n"
    pair += "def test_b():\n    assert seen == [2]\n"
    evidence = prove({"calc.py": BUGGY, "tests/test_pair.py": pair}, {**TEST, "calc.py": BREAKING})
    assert evidence.regression.broken == ["tests/test_pair.py::test_b"]


def test_a_suite_over_a_limit_gives_way_to_the_related_tests(prove):
    noisy = "import os\ndef test_noise(capfd):\n    with capfd.disabled():\n        print('x' * 200_000)\n"
    sandbox = offline_sandbox(limits=SandboxLimits(output_bytes=100_000))
    evidence = prove({**PROJECT, "tests/test_noise.py": noisy}, FIX, sandbox=sandbox)
    assert evidence.holds and evidence.regression.related_only, evidence.summary()
    assert evidence.regression.commands == ["python -m pytest tests/test_add.py tests/test_double.py"]


def test_after_the_related_tests_as_many_run_as_the_time_allows(prove):
    project = {
        **PROJECT,
        "tests/test_a_quick.py": "def test_quick():\n    pass\n",
        "tests/test_b_slow.py": "import time\ndef test_slow():\n    time.sleep(600)\n",
    }
    evidence = prove(project, FIX, sandbox=offline_sandbox(limits=SandboxLimits(seconds=5)))
    assert (evidence.holds, evidence.regression.passed) == (True, 2), evidence.summary()
    assert "so the tests related to the change ran, and then 1 more" in evidence.notes[0]


def test_a_patch_that_drives_the_suite_into_a_limit_is_at_fault(prove):
    sandbox = offline_sandbox(limits=SandboxLimits(output_bytes=100_000))
    noisy = FIXED.replace("return a * 2", "print('x' * 200_000)")
    assert "is stopped at the output limit" in fault(
        prove(PROJECT, {**TEST, "calc.py": noisy}, sandbox=sandbox)
    )


@pytest.mark.parametrize(
    ("check", "status", "holds"),
    [("true", "passed", True), ("! grep TODO calc.py", "broken", False), ("false", "already_failing", True)],
)
def test_checks(prove, check, status, holds):
    evidence = prove(PROJECT, {**TEST, "calc.py": FIXED + "# TODO\n"}, config={"check": check})
    assert ([check.status for check in evidence.checks], evidence.holds) == ([status], holds)


def test_a_failed_install_is_a_gap(tmp_path):
    with make_environment(tmp_path, PROJECT, config={"setup": "echo no such package; false"}) as environment:
        assert check_reproducer(environment, changed(environment, TEST), REPRODUCER) is None
        evidence = evidence_for(environment, FIX)
    assert (evidence.holds, evidence.faults) == (False, [])
    assert "no such package" in evidence.problem.error


def test_no_sandbox_is_a_gap(prove, tmp_path):
    evidence = prove(PROJECT, FIX, sandbox=Sandbox(SandboxOptions(environ={"PATH": str(tmp_path)})))
    assert (evidence.holds, evidence.faults, evidence.before) == (False, [], None)
    assert "Bubblewrap is not installed" in evidence.gaps[0]


def test_gathering_can_be_cancelled(prove):
    cancel = threading.Event()
    cancel.set()
    with pytest.raises(Cancelled):
        prove(PROJECT, FIX, cancel=cancel)


LINTED = {**PROJECT, "calc.py": "import os\n" + FIXED, "scripts/lint.sh": "! grep -H 'os$' calc.py\n"}


class TestFailingCheck:
    LINT = "sh scripts/lint.sh"

    def test_a_test_that_was_there_is_the_reproducer(self, prove):
        evidence = prove({**PROJECT, **TEST}, {"calc.py": FIXED}, FailingCheck("pytest"))
        assert evidence.holds and evidence.tests == ["tests/test_add.py::test_add"]

    def test_only_the_tests_that_the_check_reported_must_be_mended(self, prove):
        project = {**PROJECT, **TEST, "tests/test_online.py": "def test_online():\n    assert False\n"}
        assert prove(project, {"calc.py": FIXED}, FailingCheck("pytest", errors=("test_add",))).holds

    @pytest.mark.parametrize(
        ("files", "why"),
        [
            ({"calc.py": FIXED}, None),
            ({"calc.py": "import os  # noqa\n" + FIXED}, "adds a suppression"),
            ({"scripts/lint.sh": "true\n"}, "is the check itself"),
        ],
    )
    def test_a_lint_command_is_the_reproducer(self, prove, files, why):
        evidence = prove(LINTED, files, FailingCheck(self.LINT))
        assert why in fault(evidence) if why else evidence.holds

    def test_a_check_that_fails_otherwise_here_is_a_gap(self, prove):
        evidence = prove(LINTED, {"calc.py": FIXED}, FailingCheck(self.LINT, errors=("E501",)))
        assert (evidence.holds, evidence.faults) == (False, [])

    def test_a_missing_test_is_not_the_check(self, environment):
        absent = FailingCheck("pytest tests/test_absent.py")
        assert "runs no test" in check_reproducer(environment, environment.baseline, absent)

    def test_undoing_the_upgrade_is_no_fix(self, tmp_path, shared_cache):
        project = {**PROJECT, **TEST, "docs/requirements.txt": "lib==1.0\n"}
        with make_environment(tmp_path, project, shared_cache) as old:
            upgrade = add_commit(old.repository, old.baseline, {"docs/requirements.txt": "lib==2.0\n"})
        with Environment(
            old.repository, upgrade, old.config, Sandbox(SandboxOptions(environ={"PATH": ""})), shared_cache
        ) as new:
            evidence = gather(new, old.baseline, FailingCheck(None, upgrade_base=old.baseline))
        assert "undoes the upgrade" in fault(evidence)

    def test_a_models_grep_is_not_the_check(self, environment):
        grep = FailingCheck("grep -q 'a + b' calc.py")
        assert "proves nothing" in check_reproducer(environment, environment.baseline, grep)
        assert (
            check_reproducer(environment, environment.baseline, replace(grep, original=grep.command)) is None
        )


@needs("cc", "make")
@pytest.mark.parametrize(
    ("command", "holds"),
    [("cc tests/add.c add.c -o /tmp/add && /tmp/add", True), ("grep -q + add.c && cat tests/add.c", False)],
)
def test_a_c_test_is_judged_by_its_exit_code_if_the_command_runs_it(prove, command, holds):
    project = {"add.c": "int add(int a, int b) { return a - b; }\n", "Makefile": "check:\n\tcc -c add.c\n"}
    test = "int add(int, int);\nint main(void) { return add(1, 2) != 3; }\n"
    files = {"tests/add.c": test, "add.c": project["add.c"].replace("-", "+")}
    evidence = prove(project, files, Reproducer(command, ("tests/add.c",)))
    assert (evidence.holds, evidence.regression.by_exit_code) == (holds, True), evidence.summary()


@needs("go")
def test_a_feature_test_may_fail_to_compile(prove):
    test = 'package calc\nimport "testing"\nfunc Test{0}(t *testing.T) {{ if {0}() != 1 {{ t.Fail() }} }}\n'
    source = "package calc\nfunc Old() int { return 1 }\n"
    project = {"go.mod": "module calc\ngo 1.19\n", "calc.go": source, "old_test.go": test.format("Old")}
    files = {"calc.go": source + "func New() int { return 1 }\n", "new_test.go": test.format("New")}
    evidence = prove(project, files, Reproducer("go test ./...", ("new_test.go",)))
    assert evidence.holds, evidence.summary()
    assert [name[-7:] for name in evidence.tests] == ["TestNew"]
