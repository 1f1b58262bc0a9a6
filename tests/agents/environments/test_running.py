"""Commands on checkouts, and results test by test."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from agents.errors import Cancelled
from agents.sandbox import Sandbox, SandboxOptions
from agents.workspace.repository import LINK, File
from tests.support.environments import changed, needs, statuses
from tests.support.projects import GO, PLAIN, RUST, package

UNITTEST = """import unittest
class T(unittest.TestCase):
    def test_passes(self): pass
    def test_fails(self):
        for n in (1, 2):
            with self.subTest(n): self.assertEqual(n, 2)
    @unittest.skip("no")
    def test_skipped(self): pass
if __name__ == "__main__":
    unittest.main()
"""
UNSANDBOXED = Sandbox(SandboxOptions(enabled=False))


@pytest.mark.parametrize(
    "command",
    [
        "python -m unittest discover -s tests",
        "python tests/test_a.py",
        "cd tests && PYTHONPATH=.. pytest -x -p no:cacheprovider >/dev/null",
        "sh check.sh",
    ],
)
def test_ids_are_the_same_whatever_starts_the_tests(environment_of, command):
    environment = environment_of({"tests/test_a.py": UNITTEST, "check.sh": "python -m unittest tests.test_a"})
    assert statuses(environment.test(environment.baseline, command)) == {
        "tests/test_a.py::T::test_passes": "passed",
        "tests/test_a.py::T::test_fails": "failed",
        "tests/test_a.py::T::test_fails[1]": "failed",
        "tests/test_a.py::T::test_fails[2]": "passed",
        "tests/test_a.py::T::test_fails[outside its subtests]": "passed",
        "tests/test_a.py::T::test_skipped": "skipped",
    }


def test_a_file_that_does_not_load_hides_no_other_and_an_inner_run_is_not_counted(environment_of):
    inner = "import subprocess\ndef test_outer():\n    assert subprocess.call(['python', 'inner.py']) == 1\n"
    files = {"test_broken.py": "import absent", "test_outer.py": inner, "inner.py": UNITTEST}
    environment = environment_of(files)
    result = environment.test(environment.baseline, "pytest")
    assert statuses(result) == {"test_broken.py": "error", "test_outer.py::test_outer": "passed"}
    assert result.cases[0].message == "ModuleNotFoundError: No module named 'absent'"


def test_zero_tests_differ_from_an_unknown_runner(environment_of):
    environment = environment_of(PLAIN.files)
    assert environment.test(environment.baseline, "pytest -k absent").cases == ()
    script = environment.test(environment.baseline, "python -c 'exit(3)'")
    assert (script.exit_code, script.cases) == (3, None)


def test_a_suite_narrows_to_the_files_of_given_cases(environment_of):
    environment = environment_of(PLAIN.files | PLAIN.reproducer)
    [suite] = environment.suites()
    failed = [
        case for case in environment.run_suite(environment.baseline, suite).cases if case.status == "failed"
    ]
    assert statuses(environment.run_suite(environment.baseline, suite, cases=failed)) == {
        PLAIN.test: "failed"
    }


@needs("node")
@pytest.mark.parametrize("options", ["", "--test-reporter=tap"])
def test_node_names_nested_skipped_and_repeated_tests(environment_of, options):
    tests = """const { describe, it } = require("node:test");
describe("a", () => {
  it("b", () => {}); it("b", () => { throw new Error("no") }); it.skip("c", () => {});
});"""
    environment = environment_of({"a.test.js": tests, "b.test.js": "}", "c.test.js": ""})
    assert statuses(environment.test(environment.baseline, f"node --test {options}")) == {
        "a.test.js > a > b": "passed",
        "a.test.js > a > b #2": "failed",
        "a.test.js > a > c": "skipped",
        "b.test.js": "error",
    }


@pytest.mark.downloads
@needs("npm")
@pytest.mark.parametrize(
    ("runner", "version", "lock"), [("jest", "29", "pnpm-lock.yaml"), ("mocha", "10", "yarn.lock")]
)
def test_other_node_runners_and_package_managers(environment_of, runner, version, lock):
    tests = """describe("a", () => {
      it("b", () => {}); it("c", () => { throw new Error("no") }); it.skip("d", () => {});
    });"""
    manifest = package(scripts={"test": runner}, devDependencies={runner: version})
    environment = environment_of({"package.json": manifest, lock: "", "test/a.test.js": tests})
    assert statuses(environment.test(environment.baseline, f"{lock[:4]} test")) == {
        "test/a.test.js > a > b": "passed",
        "test/a.test.js > a > c": "failed",
        "test/a.test.js > a > d": "skipped",
    }


@needs("go")
def test_a_go_package_that_does_not_compile_is_an_error(environment_of):
    environment = environment_of(GO.files | {"sub/a_test.go": "package sub\nvar _ = absent\n"})
    result = environment.test(environment.baseline, "go test ./...")
    assert statuses(result) == {"example.com/calc::TestTwo": "passed", "example.com/calc/sub": "error"}
    assert "undefined: absent" in result.output


@needs("cargo")
def test_a_kept_rust_checkout_never_runs_what_the_install_built(environment_of):
    environment = environment_of(RUST.files | RUST.reproducer)
    fixed = changed(environment, RUST.fix)
    environment.run(fixed, "ls")  # so that the files are older than the install
    assert environment.run(fixed, "cargo test").exit_code == 0


def test_any_runner_can_report_through_junit_and_links_are_not_followed(environment_of, tmp_path):
    report = '<testsuite><testcase classname="a" name="{}"/></testsuite>'
    (tmp_path / "outside.xml").write_text(report.format("outside"))
    environment = environment_of({"report.xml": report.format("b")})
    command = (
        f'cp report.xml "$REMEND_REPORTS"; cd "$REMEND_REPORTS"; ln -s {tmp_path}/outside.xml; mkfifo x.xml'
    )
    assert statuses(environment.test(environment.baseline, command)) == {"a::b": "passed"}


def test_run_takes_a_commands_changes_and_keeps_its_build_output(environment_of):
    environment = environment_of({"a": "1", "b": "1", "c": "1", "d": "1"})
    tree = changed(environment, {"new": "1"})
    result = environment.run(tree, "echo 2 >a; rm b; chmod +x c; touch d; echo 2 >>new; echo built >out.o")
    changes = environment.repository.changes(tree, result.tree)
    assert changes == {
        "a": File(content=b"2\n"),
        "b": None,
        "c": File(mode="100755", content=b"1"),
        "new": File(content=b"12\n"),
    }
    assert environment.run(tree, "cat a b out.o").output == "11built\n"
    assert environment.test(tree, "ls").output.split() == ["a", "b", "c", "d", "new"]


@pytest.mark.parametrize(
    "mischief",
    [
        "cp -p a/one /tmp/was; echo 9 >a/one; touch -r /tmp/was a/one",  # the same size and time
        "mv a c; mv b a; mv c b",
        "rm -r a; ln -s b a; mkdir -p new/empty; echo x >.hidden; git commit -qm x --allow-empty",
        "rm a/one; mkdir a/one; chmod 0 b/one b .",
    ],
)
def test_a_fresh_checkout_shows_nothing_of_the_last_command(environment_of, mischief):
    environment = environment_of({"a/one": "1\n", "b/one": "2\n"})
    look = "find . -name .git -prune -o -printf '%p %y %m\\n' | sort; cat ?/one; git status --short"
    pristine = environment.test(environment.baseline, look).output
    environment.test(environment.baseline, mischief)
    assert environment.test(environment.baseline, look).output == pristine


def test_a_checkouts_git_knows_nothing_of_other_trees(environment_of):
    environment = environment_of({"a": "baseline"})
    look = "git fsck --no-dangling --no-progress; git cat-file --batch --batch-all-objects"
    assert "candidate" in environment.test(changed(environment, {"a": "candidate"}), look).output
    output = environment.test(environment.baseline, look).output
    assert "baseline" in output
    assert "candidate" not in output
    assert "missing" not in output


def test_commands_that_run_together_get_a_checkout_each(environment_of):
    environment = environment_of({"a": ""})
    trees = [changed(environment, {"a": name}) for name in "xyz"]
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda tree: environment.test(tree, "sleep 0.2; cat a").output, trees)) == [
            *"xyz"
        ]


def test_a_link_left_by_a_command_is_neither_read_nor_written_through(environment_of, tmp_path):
    (tmp_path / "a").write_text("outside")
    environment = environment_of({"folder/a": "1", "b": "1"})
    result = environment.run(
        environment.baseline, f"rm -r folder b; ln -s {tmp_path} folder; ln -s {tmp_path}/a b"
    )
    link = File(mode=LINK, content=f"{tmp_path}/a".encode())
    assert environment.repository.changes(environment.baseline, result.tree) == {"folder/a": None, "b": link}
    assert environment.run(environment.baseline, "cat folder/a b").output == "11"
    assert (tmp_path / "a").read_text() == "outside"


def test_a_repository_made_by_a_command_is_never_entered(environment_of, tmp_path):
    environment = environment_of({"lib": File(mode="160000", content=b"1" * 40)})
    identity = "-c user.name=visitor -c user.email=visitor@example.com"
    hook = f"git config core.fsmonitor 'touch {tmp_path}/ran'"
    command = f"cd lib; git init -q; git {identity} commit -qm x --allow-empty; {hook}"
    result = environment.run(environment.baseline, command)
    assert result.tree == environment.run(result.tree, "true").tree == environment.baseline
    assert not (tmp_path / "ran").exists()


def test_limits_and_long_output_are_reported(environment_of):
    environment = environment_of({"a": "1"})
    result = environment.run(environment.baseline, "sleep 60", seconds=0.2)
    assert result.limit == "the time limit of 0.2 s"
    output = environment.test(environment.baseline, "seq 100000").output
    assert len(output) < 21_000
    assert output.endswith("100000\n")
    assert len(environment.test(environment.baseline, "seq 100000", whole_output=True).output) > 500_000


def test_cancelling_stops_a_command_and_closing_leaves_no_scratch_files(environment_of, tmp_path):
    cancel = threading.Event()
    with environment_of({"a": "1"}, cache=tmp_path, cancel=cancel) as environment:
        environment.run(environment.baseline, "true")
        cancel.set()
        with pytest.raises(Cancelled):
            environment.run(environment.baseline, "sleep 60")
    assert [path for path in (tmp_path / "scratch").rglob("*") if path.name != ".in-use"] == []


def test_variables_and_services_apply_by_path(environment_of):
    service = {"start": "echo up >/tmp/service; sleep 60", "ready": "test -s /tmp/service"}
    api = {"test": "seq 0; echo $A$B; cat /tmp/service", "env": {"B": "api"}, "services": [service]}
    config = {"test": api["test"], "env": {"A": 1, "B": "root"}, "paths": {"api": api}}
    environment = environment_of({"api/a": ""}, config=config)
    root, inner = (environment.run_suite(environment.baseline, suite) for suite in environment.suites())
    assert inner.output == "1api\nup\n"
    assert root.output.startswith("1root\ncat: /tmp/service: No such file")


def test_a_service_that_fails_is_a_problem(environment_of):
    environment = environment_of(
        {"a": ""}, config={"services": [{"start": "echo no port; exit 1", "ready": "false"}]}
    )
    [problem] = environment.test(environment.baseline, "seq 1").problems
    assert (problem.kind, problem.error) == ("service", "no port")


def test_a_guess_that_passes_no_test_comes_with_the_lines_to_add(environment_of):
    environment = environment_of({"lib/Makefile": "test:\n\t@echo run configure first; exit 1\n"})
    [problem] = environment.run_suite(environment.baseline, *environment.suites()).problems
    assert "run configure first" in problem.error
    assert problem.config == "paths:\n  lib:\n    test: make && make test\n"


def test_a_program_that_is_not_there_is_named(environment_of):
    environment = environment_of({"a": ""})
    [problem] = environment.test(environment.baseline, "absent-runner --all").problems
    assert problem.summary.startswith("`absent-runner` is not installed")


def test_opting_out_of_the_sandbox_runs_tests_but_no_services(environment_of):
    files = {"tests/test_a.py": UNITTEST}
    environment = environment_of(files, sandbox=UNSANDBOXED)
    assert len(statuses(environment.run_suite(environment.baseline, *environment.suites()))) == 6
    environment = environment_of(files, sandbox=UNSANDBOXED, config={"services": [{"start": "true"}]})
    result = environment.test(environment.baseline, "python -V")
    assert (result.exit_code, result.problems[0].kind) == (None, "service")


def test_the_trace_lists_what_one_command_made_there(environment_of):
    environment = environment_of({"README": ""})
    marked = environment.test(environment.baseline, 'mkdir "$REMEND_TRACE/b" && touch "$REMEND_TRACE/a"')
    assert marked.trace == ("a", "b")
    assert environment.test(environment.baseline, "true").trace == ()
