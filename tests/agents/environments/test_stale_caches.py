"""An install, a build or a choice is reused only if nothing that it depends on has changed."""

import pytest

from agents.environments import Environment
from agents.sandbox import Sandbox, file_reads
from tests.support.environments import changed, needs, offline_options, statuses
from tests.support.projects import PLAIN, RUST, package
from tests.support.repos import add_commit
from tests.support.wheels import wheel


def later(environment, files=None, sandbox=None):
    """Another environment with the same cache, on a commit that has these changes."""
    repository, baseline = environment.repository, environment.baseline
    commit = add_commit(repository, baseline, files) if files else baseline
    sandbox = sandbox or environment.sandbox
    return Environment(repository, commit, environment.config, sandbox, environment.cache_dir)


def output(environment, command, files=None):
    result = environment.test(changed(environment, files or {}), command)
    assert (result.exit_code, result.problems) == (0, ()), result
    return result.output.strip()


def outputs(environment, command, files):
    """What a command prints on the baseline, on a change, and once that change is the baseline."""
    with later(environment, files) as committed:
        return output(environment, command), output(environment, command, files), output(committed, command)


def count_installs(environment):
    return len(list(environment.cache_dir.glob("installs/*/install.json")))


WHEELS = {f"wheels/lib-{n}-py3-none-any.whl": wheel("lib", n, {"lib.py": f"VERSION = {n}"}) for n in "12"}
VERSION = "python -c 'import lib; print(lib.VERSION)'"
SCRIPT = """
cat "$(cat pointer)" >"$PREFIX/out"
if [ -f "conf/$USER.cfg" ]; then echo found >"$PREFIX/out"; fi
if [ ! -e marker ]; then echo gone >"$PREFIX/out"; fi
for each in plugins/*.py; do if [ -f "$each" ]; then echo plugin >"$PREFIX/out"; fi; done
grep -rh more a >"$PREFIX/more" && cp "$PREFIX/more" "$PREFIX/out" || true
"""
SCRIPTED = {"setup.sh": SCRIPT, "pointer": "a/data.c", "a/data.c": "old", "marker": "", "code.c": ""}
OUT = 'seq 0; cat "$PREFIX/out"'


@pytest.mark.slow
@pytest.mark.parametrize("option", ["-r", "-c"])
def test_a_file_that_the_requirements_include_is_an_input(environment_of, option):
    files = {"requirements.txt": f"-f wheels\nlib\n{option} deps/pins.cfg\n", "deps/pins.cfg": "lib==1"}
    environment = environment_of(WHEELS | files)
    assert outputs(environment, VERSION, {"deps/pins.cfg": "lib==2"}) == ("1", "2", "2")


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"a/data.c": "new"}, "new"),
        ({"conf/sandbox.cfg": ""}, "found"),
        ({"a/new/extra.c": "more"}, "more"),
        ({"marker": None}, "gone"),
        ({"plugins/a.py": ""}, "plugin"),
    ],
)
def test_what_a_setup_script_reads_or_looks_for_is_an_input(environment_of, change, expected):
    environment = environment_of(SCRIPTED, config={"setup": "sh setup.sh"})
    assert outputs(environment, OUT, change) == ("old", expected, expected)


@pytest.mark.downloads
@needs("go")
def test_a_project_that_the_setup_does_not_install_exempts_no_file(environment_of):
    files = {"go.mod": "module a", "requirements.txt": "-r base.in", "base.in": "six==1.16.0"}
    config = {"setup": "uv pip install -r requirements.txt", "env": {"UV_COMPILE_BYTECODE": "0"}}
    command = "python -c 'import six; print(six.__version__)'"
    assert output(environment_of(files, config=config), command, {"base.in": "six==1.17.0"}) == "1.17.0"


def test_a_change_that_breaks_the_setup_is_a_problem(environment_of):
    environment = environment_of(SCRIPTED, config={"setup": "sh -e setup.sh"})
    [problem] = environment.test(changed(environment, {"pointer": "absent"}), OUT).problems
    assert (problem.kind, problem.summary) == ("install", "The `setup` command failed on the changed files.")


@pytest.mark.slow
@needs("npm")
def test_what_an_npm_install_script_reads_is_an_input(environment_of):
    scripts = {"postinstall": "mkdir -p node_modules && cp lib/shim.js node_modules"}
    environment = environment_of({"package.json": package(scripts=scripts), "lib/shim.js": "exports.n = 1"})
    command = """node -p 'require("shim").n'"""
    assert outputs(environment, command, {"lib/shim.js": "exports.n = 2"}) == ("1", "2", "2")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("config", "installs"), [({}, 1), ({"setup": "git status && python -m zipfile -e wheels/lib-1-* ."}, 2)]
)
def test_an_ordinary_edit_causes_no_install(environment_of, tmp_path, config, installs):
    """An install that asks git about HEAD is repeated for a later baseline, but not for a patch."""
    files = WHEELS | {
        "requirements.txt": "-f wheels\nlib==1",
        "calc.py": "",
        "data.json": "",
        "README.md": "",
    }
    environment = environment_of(files, cache=tmp_path, config=config)
    edit = {"calc.py": "#", "new.py": "", "tests/test_new.py": "", "data.json": "{}", "README.md": "Calc"}
    assert outputs(environment, VERSION, edit | {"NEWS.md": ""}) == ("1", "1", "1")
    assert count_installs(environment) == installs


@pytest.mark.downloads
def test_a_module_that_setup_py_imports_is_an_input(environment_of, tmp_path):
    setup = "from setuptools import setup\nexec(open('about.py').read())\n"
    setup += "setup(name='calc', version=VERSION, install_requires=NEEDS, py_modules=['calc'])\n"
    about = "VERSION, NEEDS = '{}', ['six=={}']"
    files = {"setup.py": setup, "about.py": about.format(1, "1.16.0"), "calc.py": ""}
    environment = environment_of(files, cache=tmp_path, config={"env": {"UV_COMPILE_BYTECODE": "0"}})
    command = """python -c 'from importlib.metadata import version as v; print(v("calc"), v("six"))'"""
    assert output(environment, command, {"calc.py": "#", "test_calc.py": ""}) == "1 1.16.0"
    assert count_installs(environment) == 1
    assert output(environment, command, {"about.py": about.format(2, "1.16.0")}) == "2 1.16.0"
    assert output(environment, command, {"about.py": about.format(1, "1.17.0")}) == "1 1.17.0"


@pytest.mark.downloads
@needs("npm")
def test_a_setup_that_builds_the_source_runs_again_from_its_downloads(environment_of):
    files = {"package.json": package(dependencies={"ms": "2.1.3"}), "a.js": "exports.n = 1000", "b.js": "//"}
    environment = environment_of(files, config={"setup": "npm install && cat b.js - a.js <<<'' >built.js"})
    command = """node -p 'require("ms")(require("./built").n)'"""
    assert output(environment, command, {"a.js": "exports.n = 2000"}) == "2s"


def test_every_file_counts_as_read_where_the_kernel_cannot_tell(tmp_path, monkeypatch):
    for name in "ab":
        (tmp_path / name).touch()
    with file_reads.watch_reads(tmp_path, ["a", "b"]) as read:
        (tmp_path / "a").read_text()
    assert read == {"a"}
    monkeypatch.setattr(file_reads.sys, "platform", "darwin")
    with file_reads.watch_reads(tmp_path, ["a", "b"]) as read:
        pass
    assert read == {"a", "b"}


@pytest.mark.slow
def test_the_sandboxs_variables_and_paths_key_installs_and_results(environment_of, tmp_path):
    setup = f'echo "$MODE" $(cat {tmp_path}/data) >"$PREFIX/out"'
    first = environment_of({"a": ""}, config={"setup": setup, "test": OUT})

    def printed(**options):
        with later(first, sandbox=Sandbox(offline_options(**options))) as environment:
            return environment.results.cached(environment.baseline, *environment.suites()).output.split()[-1:]

    (tmp_path / "data").write_text("one")
    assert printed() == []
    assert printed(variables={"MODE": "on"}) == ["on"]
    assert printed(read_only=[tmp_path]) == ["one"]
    (tmp_path / "data").write_text("three")
    assert printed(read_only=[tmp_path]) == ["three"]


@pytest.mark.slow
def test_a_command_that_was_passed_over_is_tried_again_on_a_later_commit(environment_of):
    files = PLAIN.files | {"tox.ini": "[testenv]\ncommands = python runtests.py\n", "runtests.py": "exit(1)"}
    environment = environment_of(files)
    assert environment.baseline_tests.choose(*environment.suites()).command == "python -m pytest"
    with later(environment, {"runtests.py": "exit(0)"}) as repaired:
        assert repaired.suites()[0].command == "python runtests.py"


CMAKE = """cmake_minimum_required(VERSION 3.20)
project(a NONE)
enable_testing()
option(BROKEN "" OFF)
file(READ ${CMAKE_SOURCE_DIR}/limit.h text)
set(LIMIT ${text} CACHE STRING "")
add_test(NAME option COMMAND test ${BROKEN} = OFF)
add_test(NAME limit COMMAND test ${LIMIT} = 1)
add_test(NAME clean COMMAND mkdir made-by-a-test)
"""


@needs("cmake", "make")
@pytest.mark.parametrize(
    ("change", "failing"),
    [({"CMakeLists.txt": CMAKE.replace('"" OFF', '"" ON')}, "option"), ({"limit.h": "2"}, "limit")],
)
def test_cmake_remembers_nothing_of_another_tree(environment_of, change, failing):
    environment = environment_of({"CMakeLists.txt": CMAKE, "limit.h": "1"})
    [suite] = environment.suites()
    passing = dict.fromkeys(["option", "limit", "clean"], "passed")
    assert statuses(environment.run_suite(environment.baseline, suite)) == passing
    expected = passing | {failing: "failed"}
    assert statuses(environment.run_suite(changed(environment, change), suite)) == expected
    with later(environment, change) as committed:
        assert statuses(committed.run_suite(committed.baseline, *committed.suites())) == expected


@pytest.mark.slow
@needs("cargo")
def test_a_cargo_build_script_runs_again_when_a_file_that_it_does_not_declare_changes(environment_of):
    script = """fn main() {
        println!("cargo:rerun-if-changed=build.rs");
        println!("cargo:warning=it is {}", std::fs::read_to_string("data").unwrap());
    }"""
    environment = environment_of(RUST.files | {"build.rs": script, "data": "old"})
    assert "it is old" in output(environment, "cargo check")
    assert "it is new" in output(environment, "cargo check", {"data": "new"})
