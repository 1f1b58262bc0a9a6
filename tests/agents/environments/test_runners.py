"""Each runner's results by test, narrowing, and the next candidate when one runs no test."""

import pytest

from agents.environments import Environment
from tests.support.environments import changed, needs, statuses
from tests.support.projects import CPP, GO, PLAIN, RUST, package


def narrowed(environment, tree, **selection):
    return statuses(environment.run_suite(tree, *environment.suites(), **selection))


def check_narrowing(environment, tree, file, wanted, beside=()):
    """`wanted` is a test in `file`, and `beside` are the others there."""
    cases = {case.id: case for case in environment.run_suite(tree, *environment.suites()).cases}
    assert cases[wanted].file == file
    assert cases.keys() > {wanted, *beside}
    assert narrowed(environment, tree, files=[file]).keys() == {wanted, *beside}
    alone = narrowed(environment, tree, cases=[cases[wanted]])
    assert [name for name, status in alone.items() if status != "skipped"] == [wanted]


def check_listing(environment, tree):
    """A listing has the ids of a run, and runs none of them."""
    assert narrowed(environment, tree, list_only=True) == dict.fromkeys(
        narrowed(environment, tree), "skipped"
    )


def test_a_script_that_starts_unittest_is_narrowed(environment_of):
    tests = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n"
    tests += "    def test_b(self): pass\n"
    script = "import unittest\nunittest.TextTestRunner().run(unittest.defaultTestLoader.discover('.'))\n"
    environment = environment_of({"runtests.py": script, "test_one.py": tests, "test_two.py": tests})
    tree = environment.baseline
    check_narrowing(environment, tree, "test_one.py", "test_one.py::T::test_a", ["test_one.py::T::test_b"])
    check_listing(environment, tree)


@pytest.mark.slow
@needs("cmake", "c++", "make")
def test_ctest_is_narrowed_and_builds_only_what_changed(environment_of):
    environment = environment_of(CPP.files | CPP.reproducer)
    check_narrowing(environment, environment.baseline, "tests/three.cpp", "three")
    result = environment.run_suite(changed(environment, CPP.fix), *environment.suites())
    assert statuses(result) == {"two": "passed", "three": "passed"}
    assert result.output.count("Building CXX") == 1
    assert narrowed(environment, environment.baseline)["three"] == "failed"


@needs("cargo")
def test_cargo_is_narrowed_and_a_later_run_never_takes_a_kept_build_for_its_own(environment_of):
    first = environment_of(RUST.files | RUST.reproducer)
    check_narrowing(first, first.baseline, "tests/three.rs", RUST.test)
    check_listing(first, first.baseline)
    fixed = changed(first, RUST.fix)
    first.run(fixed, "ls")  # so that the files are written before the next run starts from the kept build
    with Environment(first.repository, first.baseline, first.config, first.sandbox, first.cache_dir) as later:
        assert narrowed(later, fixed)[RUST.test] == "passed"


@pytest.mark.slow
@needs("go")
def test_go_is_narrowed_to_a_test(environment_of):
    environment = environment_of(GO.files | GO.reproducer)
    cases = [
        case
        for case in environment.run_suite(environment.baseline, *environment.suites()).cases
        if case.id == GO.test
    ]
    assert narrowed(environment, environment.baseline, cases=cases) == {GO.test: "failed"}
    assert narrowed(environment, environment.baseline, files=list(GO.reproducer)) == {GO.test: "failed"}
    check_listing(environment, environment.baseline)


@pytest.mark.slow
@needs("go")
def test_go_prints_what_its_flags_ask_for(environment_of):
    test = 'package a\n\nimport "testing"\n\nfunc TestA(t *testing.T) { t.Log("the value") }\n'
    environment = environment_of({"go.mod": "module a\n\ngo 1.19\n", "a_test.go": test})
    plain, verbose, events = (
        environment.test(environment.baseline, f"go test {flag} ./...") for flag in ("", "-v", "-json")
    )
    assert statuses(plain) == statuses(verbose) == statuses(events) == {"a::TestA": "passed"}
    assert "the value" not in plain.output
    assert "the value\n--- PASS: TestA" in verbose.output
    assert '"Action":"pass"' in events.output


def test_a_suite_that_is_stopped_reports_what_it_finished(environment_of):
    slow = "import os, time, unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n"
    slow += "    def test_b(self):\n        while True: print('x' * 10**6)\n"
    environment = environment_of({"test_a.py": slow})
    result = environment.run_suite(environment.baseline, *environment.suites())
    assert result.limit
    assert statuses(result) == {"test_a.py::T::test_a": "passed"}


def test_any_runner_that_prints_tap_reports_each_test(environment_of):
    environment = environment_of(
        {"t.sh": "echo 1..3; echo ok 1 - a; echo not ok 2 - b; echo 'ok 3 c # SKIP'"}
    )
    result = environment.test(environment.baseline, "sh t.sh")
    assert statuses(result) == {"a": "passed", "b": "failed", "c": "skipped"}


@pytest.mark.downloads
def test_the_next_candidate_is_tried_and_remembered(environment_of, tmp_path):
    files = PLAIN.files | {"tox.ini": "[testenv]\ncommands = python runtests.py\n", "runtests.py": "exit(1)"}
    environment = environment_of(files)
    [first] = environment.suites()
    assert (first.command, environment.baseline_tests.choose(first).command) == (
        "python runtests.py",
        "python -m pytest",
    )
    arguments = (environment.baseline, environment.config, environment.sandbox, environment.cache_dir)
    assert Environment(environment.repository, *arguments).suites()[0].command == "python -m pytest"


def workspace(**members):
    files = {"package.json": package(workspaces=list(members))}
    for name, test in members.items():
        files[f"{name}/package.json"] = package(name=name, scripts={"test": "node --test"})
        files[f"{name}/{name}.test.js"] = f"require('node:test')('works', () => {{ {test} }});"
    return files


@needs("npm")
@pytest.mark.parametrize(("tested", "folder"), [("a", ""), ("b", "a")])
def test_a_member_is_tested_from_the_root_if_only_that_runs_its_tests(environment_of, tested, folder):
    files = workspace(a="require('fs').readFileSync('a/package.json')", b="")
    scripts = {"test": f"node --test {tested}/{tested}.test.js"}
    environment = environment_of(files | {"package.json": package(workspaces=["a", "b"], scripts=scripts)})
    [first] = environment.suites(["a/index.js"])
    assert (first.folder, environment.baseline_tests.choose(first).folder) == ("a", folder)


@pytest.mark.slow
@needs("npm")
def test_a_member_gets_the_builds_that_ci_runs_for_the_whole_workspace(environment_of):
    steps = "[{run: npm run compile --workspaces --if-present}, {run: npm test --workspaces}]"
    files = workspace(a="require('b/built.js')", b="") | {
        "b/package.json": package(name="b", scripts={"compile": "touch built.js"}),
        ".github/workflows/ci.yml": f"on: push\njobs: {{test: {{runs-on: ubuntu-latest, steps: {steps}}}}}",
    }
    environment = environment_of(files)
    suite = environment.baseline_tests.choose(*environment.suites(["a/index.js"]))
    assert environment.run_suite(environment.baseline, suite).passed == 1


NODE_RUNNERS = {
    "ava": ("6", 'import test from "ava";', 'test("{}", (t) => t.is(1, {}));', "ava"),
    "uvu": ("0.5", 'import {{ test }} from "uvu";', 'test("{}", () => assert.equal(1, {}));', "uvu test"),
    "tap": ("16", 'import tap from "tap";', 'tap.test("{}", async (t) => t.equal(1, {}));', "tap"),
    "mocha": ("10", "", 'it("{}", () => assert.equal(1, {}));', "mocha"),
    "jest": ("29", "", 'it("{}", () => assert.equal(1, {}));', "NODE_OPTIONS=--experimental-vm-modules jest"),
    "vitest": (
        "2",
        'import {{ test }} from "vitest";',
        'test("{}", () => assert.equal(1, {}));',
        "vitest run",
    ),
}


@pytest.mark.downloads
@pytest.mark.parametrize("runner", NODE_RUNNERS)
def test_node_runners_report_each_test_and_are_narrowed(environment_of, runner):
    version, imports, case, script = NODE_RUNNERS[runner]
    lines = [
        'import assert from "node:assert";',
        imports.format(),
        case.format("good", 1),
        case.format("bad", 2),
    ]
    text = "\n".join([*lines, "test.run();" if runner == "uvu" else ""])
    manifest = package(type="module", scripts={"test": script}, devDependencies={runner: version})
    environment = environment_of({"package.json": manifest, "test/a.test.js": text, "test/b.test.js": text})
    expected = {"test/a.test.js > good": "passed", "test/a.test.js > bad": "failed"}
    assert narrowed(environment, environment.baseline, files=["test/a.test.js"]) == expected
    whole = narrowed(environment, environment.baseline)
    assert whole == expected | {name.replace("/a.", "/b."): status for name, status in expected.items()}
    if runner in ("mocha", "jest", "vitest"):
        check_listing(environment, environment.baseline)
