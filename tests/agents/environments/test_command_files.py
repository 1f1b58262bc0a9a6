"""A change cannot pass by editing the files that say what its test command does."""

import json

import pytest

from agents.evidence import gather
from tests.support.environments import changed, make_environment

CTEST = "add_test(NAME a COMMAND a)\n"
MAKEFILE = "SOURCES = a.c\ncheck:\n\tsh ci/run.sh\n"


def package(**scripts):
    return json.dumps({"scripts": scripts}, indent=2) + "\n"


@pytest.fixture
def restore(tmp_path):
    def restore(command, old, new):
        """The changed files, as they are when the change is run under the baseline's command."""
        with make_environment(tmp_path, old, config={"test": command}) as environment:
            tree = environment.discovery.with_baseline_runner(changed(environment, new))
            files = {path: environment.repository.read(tree, path) for path in new}
        return {path: file and file.content.decode() for path, file in files.items()}

    return restore


@pytest.mark.parametrize(
    ("command", "old", "new"),
    [
        ("./scripts/all", {"scripts/all": "#!/bin/sh\nprove\n"}, {"scripts/all": "#!/bin/sh\n"}),
        ("cd ci && env A=1 python run.py | tee log", {"ci/run.py": "run()\n"}, {"ci/run.py": "pass\n"}),
        ("make check", {"Makefile": MAKEFILE}, {"Makefile": MAKEFILE.replace("\tsh", "\t-sh")}),
        ("make check", {"Makefile": MAKEFILE}, {"GNUmakefile": "check:\n"}),
        ("make check", {"Makefile": MAKEFILE, "ci/run.sh": "prove\n"}, {"ci/run.sh": "true\n"}),
        ("sh ci/a.sh", {"ci/a.sh": "sh ci/b.sh\n", "ci/b.sh": "prove\n"}, {"ci/b.sh": "true\n"}),
        ("ctest", {"CMakeLists.txt": CTEST}, {"CMakeLists.txt": CTEST.replace("COMMAND a", "COMMAND true")}),
        ("ctest", {"CMakeLists.txt": CTEST}, {"CMakeLists.txt": f"{CTEST}set_tests_properties(a WILL_FAIL)"}),
        ("meson test", {"meson.build": "test('a', a)"}, {"meson.build": "test('a', a, should_fail: true)"}),
        ("just unit", {"justfile": "unit:\n  prove\n"}, {"justfile": "unit:\n  true\n"}),
        (
            "npm test",
            {"package.json": package(test="npm run unit", unit="node check.js")},
            {"package.json": package(test="npm run unit", unit="true", preunit="rm -r spec")},
        ),
    ],
)
def test_the_files_of_a_command_are_the_baselines(restore, command, old, new):
    assert restore(command, old, new) == {path: old.get(path) for path in new}


def test_the_program_that_a_script_tests_stays_changed(restore):
    old, new = {"ci/run.sh": "bin/tool --help\n", "bin/tool": "old\n"}, {"bin/tool": "new\n"}
    assert restore("sh ci/run.sh", old, new) == new


def test_a_new_test_and_a_new_library_stay_in_a_cmake_build(restore):
    new = {"CMakeLists.txt": f"link_libraries(m)\n{CTEST}add_test(b b)\nset_tests_properties(b TIMEOUT 5)\n"}
    assert restore("ctest", {"CMakeLists.txt": CTEST}, new) == new


def test_a_new_source_file_stays_in_the_build(restore):
    listed = MAKEFILE.replace("a.c", "a.c \\\n  src/b.c")
    new = {"Makefile": listed.replace("run.sh", "run.sh || true"), "src/b.c": "int b;\n"}
    assert restore("make check", {"Makefile": MAKEFILE}, new)["Makefile"] == listed


def test_a_failure_that_the_changed_script_hides_needs_acceptance(tmp_path):
    old = {"ci/run.sh": "sh rate.sh | grep -q 20\n", "rate.sh": "echo 20\n"}
    with make_environment(tmp_path, old, config={"test": "sh ci/run.sh"}) as environment:
        hidden = gather(environment, changed(environment, {"ci/run.sh": "true\n", "rate.sh": "echo 2\n"}))
        tidied = gather(environment, changed(environment, {"ci/run.sh": f"set -e\n{old['ci/run.sh']}"}))
    assert hidden.awaits_acceptance and "Without the changes to ci/run.sh" in hidden.cause
    assert tidied.outcome == "checked"
