"""Tests that are whole programs, or that a harness of the project's own runs from data."""

import pytest

from agents.evidence import gather
from agents.sandbox import Sandbox
from tests.support.environments import changed, make_environment, needs
from tests.support.projects import CPP, RUST

HARNESS = """fn main() {
    for line in std::fs::read_to_string("tests/doubles.txt").unwrap().lines() {
        let (n, twice) = line.split_once(' ').unwrap();
        assert_eq!(calc::double(n.parse().unwrap()).to_string(), twice);
    }
}
"""


ASSERTING = "#include <cassert>\nint twice(int);\nint main() { assert(twice(31) == 62); }\n"


@pytest.fixture(scope="module")
def verify(tmp_path_factory, shared_cache):
    with make_environment(tmp_path_factory.mktemp("cmake"), CPP.files, shared_cache) as environment:
        yield lambda files: gather(environment, changed(environment, files))


@pytest.mark.slow
@needs(*CPP.needs)
def test_an_edited_test_program_that_did_not_link_is_a_proof(verify):
    code = CPP.files["calc.cpp"] + "int half(int n) { return n / 2; }\n"
    test = "int twice(int), half(int);\nint main(void) { return twice(2) != 4 || half(6) != 3; }\n"
    evidence = verify({"calc.cpp": code, "tests/two.cpp": test})
    assert (evidence.reproduced, evidence.tests) == (True, ["two"])


@pytest.mark.slow
@needs(*CPP.needs)
def test_a_program_that_aborts_has_failed_and_its_values_are_the_tests(verify):
    code = "int twice(int n) { if (n == 31) return 62; return n + 2; }\n"
    evidence = verify({"calc.cpp": code, "tests/odd.cpp": ASSERTING})
    assert (evidence.tests, [each.kind for each in evidence.warnings]) == (["odd"], ["special-case"])


@pytest.mark.slow
@needs(*CPP.needs)
def test_a_build_that_turns_assertions_off_proves_nothing(verify):
    build = CPP.files["CMakeLists.txt"].replace("enable_testing", "add_definitions(-DNDEBUG)\nenable_testing")
    code = CPP.files["calc.cpp"].replace("n + 2", "2 + n")
    evidence = verify({"CMakeLists.txt": build, "calc.cpp": code, "tests/odd.cpp": ASSERTING})
    assert "CMakeLists.txt, which turns assertions off" in evidence.faults[0]


@pytest.mark.slow
@needs(*CPP.needs)
@pytest.mark.parametrize(("condition", "holds"), [("n > 9", False), ("n < 0", True)])
def test_code_that_ends_the_test_program_proves_nothing(verify, condition, holds):
    code = f"#include <cstdlib>\nint twice(int n) {{ if ({condition}) std::exit(0); return n * 2; }}\n"
    assert verify({"calc.cpp": code, "tests/odd.cpp": ASSERTING}).holds is holds


@pytest.mark.slow
@needs("cargo")
def test_data_of_a_harness_that_names_no_tests_is_an_expectation_if_it_fails_before(tmp_path, shared_cache):
    files = RUST.files | {
        "Cargo.toml": RUST.files["Cargo.toml"] + '[[test]]\nname = "doubles"\nharness = false\n',
        "tests/doubles.rs": HARNESS,
        "tests/doubles.txt": "2 4\n5 7\n",
    }
    fix = RUST.reproducer | {"src/lib.rs": files["src/lib.rs"].replace("+", "*")}
    with make_environment(tmp_path, files, shared_cache) as environment:
        corrected, dropped = (
            gather(environment, changed(environment, fix | {"tests/doubles.txt": rows}))
            for rows in ("2 4\n5 10\n", "2 4\n")
        )
    assert corrected.holds and [(each.old, each.new) for each in corrected.warnings] == [("5 7", "5 10")]
    assert [each.path for each in dropped.weakened] == ["tests/doubles.txt"]


@needs("cargo")
def test_a_later_verdict_starts_from_the_baselines_build(tmp_path, monkeypatch):
    commands, run = [], Sandbox.run
    monkeypatch.setattr(
        Sandbox, "run", lambda self, command, **rest: commands.append(command) or run(self, command, **rest)
    )
    with make_environment(tmp_path, RUST.files) as first:
        first.compile_dependencies()
        assert "REMEND_LIST_ONLY" in commands[-1]
        commands.clear()
        with first.with_config(first.config) as later:
            later.compile_dependencies()
            assert commands == []
            broken = changed(later, {"src/lib.rs": RUST.files["src/lib.rs"].replace("+ 2", "+ 3")})
            assert later.run_suite(broken, *later.suites()).failed


@pytest.mark.slow
@needs(*CPP.needs)
@pytest.mark.parametrize(("path", "is_named"), [("tests/more.cpp", False), ("tests/forgotten.cpp", True)])
def test_a_test_that_is_built_into_a_program_is_run(tmp_path, shared_cache, path, is_named):
    build = """cmake_minimum_required(VERSION 3.21)
project(calc CXX)
enable_testing()
add_executable(suite tests/main.cpp tests/more.cpp calc.cpp)
add_test(NAME everything COMMAND sh -c ./suite)
"""
    header = "#include <cassert>\n#define TEST(a, b) void b()\nint twice(int);\n"
    old = f"{header}TEST(Calc, two) {{ assert(twice(2) == 4); }}\n"
    project = {
        "CMakeLists.txt": build,
        "calc.cpp": CPP.files["calc.cpp"],
        "tests/main.cpp": "void two();\nint main() { two(); }\n",
        "tests/more.cpp": old,
        "tests/forgotten.cpp": old,
    }
    with make_environment(tmp_path, project, shared_cache) as environment:
        tree = changed(environment, {path: f"{old}TEST(Calc, again) {{ assert(twice(2) > 0); }}\n"})
        warnings = gather(environment, tree).warnings
    assert ("not-run" in [each.kind for each in warnings]) == is_named
