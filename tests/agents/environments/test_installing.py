"""Installing once, the cache, and locking again."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from agents.environments import Environment
from agents.environments.install import install_cache
from agents.evidence import Reproducer, gather
from tests.support.environments import changed, needs, statuses
from tests.support.projects import PLAIN, PYTHON, package
from tests.support.repos import add_commit

# Each install leaves a different number behind, and a list of what it saw.
MARKING = {"setup": 'echo $RANDOM$RANDOM >"$PREFIX/mark"; ls >"$PREFIX/seen"; echo made >generated'}
FILES = {"package.json": package(), "source.txt": "baseline"}


def again(environment, baseline=None, **options):
    arguments = (environment.config, environment.sandbox, environment.cache_dir)
    return Environment(environment.repository, baseline or environment.baseline, *arguments, **options)


def mark(environment, name="mark", tree=None):
    result = environment.test(tree or environment.baseline, f'seq 0; cat "$PREFIX/{name}"')
    assert result.exit_code == 0, result
    return result.output


def mark_again(*arguments, **options):
    with again(*arguments, **options) as environment:
        return mark(environment)


@needs("npm")
def test_an_install_is_cached_by_repository_and_manifests(environment_of):
    first = environment_of(FILES, config=MARKING)
    source, manifest = (
        add_commit(first.repository, first.baseline, {path: "{}"}) for path in reversed(FILES)
    )
    assert mark(first) == mark_again(first) == mark_again(first, source)
    assert len({mark(first), mark_again(first, manifest), mark(environment_of(FILES, config=MARKING))}) == 3


def test_runs_that_start_together_install_once(environment_of):
    environment = environment_of({"a": ""}, config=MARKING)
    with ThreadPoolExecutor() as pool:
        assert len(set(pool.map(mark_again, [environment] * 3))) == 1


def test_tests_cannot_write_to_the_cache_and_what_the_install_made_stays_out_of_the_patch(environment_of):
    environment = environment_of({"a": ""}, config=MARKING)
    before = mark(environment)
    result = environment.run(
        environment.baseline, 'seq 0; cat generated; echo spoiled | tee generated "$PREFIX/mark"'
    )
    assert (result.output, result.tree) == ("made\nspoiled\n", environment.baseline)
    assert mark_again(environment) == before
    assert environment.test(environment.baseline, "seq 0; cat generated").output == "made\n"


def test_a_fork_reads_the_cache_and_never_fills_it(environment_of):
    environment = environment_of({"a": ""}, config=MARKING)
    forks = mark_again(environment, shared_cache=False)
    assert mark(environment) != forks
    assert mark_again(environment, shared_cache=False) == mark(environment)


def test_old_installs_are_evicted(environment_of, tmp_path, monkeypatch):
    monkeypatch.setattr(install_cache, "MAX_CACHE_BYTES", 1)
    first, second = (environment_of({"a": ""}, cache=tmp_path, config=MARKING) for _ in range(2))
    before = mark_again(first)
    mark_again(second)
    assert mark_again(first) != before


@needs("npm")
def test_an_install_with_the_network_never_sees_both_the_source_and_an_edit(environment_of):
    files = {"package.json": package(), "a.js": "baseline a", "b.js": "baseline b"}
    environment = environment_of(files, config={"setup": 'test "$https_proxy"\ncat ./* >"$PREFIX/seen"'})
    assert mark(environment, "seen", changed(environment, {"a.js": "edited"})) == "edited" + package()
    assert mark(environment, "seen", changed(environment, {"package.json": "{}"})) == "{}"


@needs("npm")
def test_an_edit_cannot_expose_a_file_to_the_network_by_naming_it(environment_of):
    files = {"package.json": package(), "customers.csv": "private"}
    environment = environment_of(files, config={"setup": 'test "$https_proxy"\nls >"$PREFIX/seen"'})
    edited = changed(environment, {"package.json": '{"description": "customers.csv"}'})
    assert mark(environment, "seen", edited).split() == ["package.json"]


def test_a_failed_install_is_reported_and_commands_still_run(environment_of):
    files = PLAIN.under("api").files | {"api/requirements.txt": "./absent-folder\n"}
    environment = environment_of(files)
    result = environment.run(environment.baseline, "python -c 'print(6 * 7)'")
    assert result.output.startswith("[Installing the dependencies in `api` failed.]")
    assert result.output.endswith("42\n")
    sample = PLAIN.under("api")
    tree = changed(environment, sample.reproducer | sample.fix)
    evidence = gather(environment, tree, Reproducer(sample.command, tuple(sample.reproducer)))
    assert not evidence.holds
    assert "absent-folder" in evidence.problem.error
    assert evidence.problem.config == "paths:\n  api:\n    setup: pip install -e '.[test]'\n"


UNITTEST = """import importlib.metadata, unittest, calc
class T(unittest.TestCase):
    def test_double(self): self.assertEqual((importlib.metadata.version("calc"), calc.double(3)), ("1.0", 6))
"""
PACKAGE = {path: PYTHON.files[path] for path in ("pyproject.toml", PYTHON.source)} | {"check.py": UNITTEST}
USES_SIX = {
    "pyproject.toml": PACKAGE["pyproject.toml"].replace("dependencies = []", 'dependencies = ["six"]'),
    PYTHON.source: "import six\ndef double(n):\n    return n * 2\n",
}


@pytest.mark.downloads
def test_tests_import_the_checkout_even_if_setup_installed_a_copy(environment_of):
    environment = environment_of(PACKAGE, config={"setup": "uv pip install ."})
    result = environment.test(changed(environment, PYTHON.fix), "PYTHONPATH= python -m unittest check")
    assert statuses(result) == {"check.py::T::test_double": "passed"}


@pytest.mark.downloads
@pytest.mark.parametrize(
    "lock", [{}, {"uv.lock": 'version = 1\nrequires-python = ">=3.11"\n'}], ids=["pip", "uv"]
)
def test_a_fix_can_add_a_python_dependency(environment_of, lock):
    environment = environment_of(PACKAGE | lock)
    tree = environment.relock(changed(environment, USES_SIX))
    assert statuses(environment.test(tree, "python -m unittest check")) == {
        "check.py::T::test_double": "passed"
    }
    assert all(b'name = "six"' in environment.repository.read(tree, path).content for path in lock)


@pytest.mark.downloads
def test_a_changed_manifest_keeps_the_extras_of_a_project_that_cannot_be_built_without_its_source(
    environment_of,
):
    manifest = PACKAGE["pyproject.toml"].replace('version = "1.0"', 'dynamic = ["version"]')
    files = {"pyproject.toml": f'{manifest}optional-dependencies.test = ["six"]\n', "setup.cfg": ""}
    environment = environment_of(files | {PYTHON.source: '__version__ = "1.0"\n'})
    assert (
        environment.test(changed(environment, {"setup.cfg": None}), "python -c 'import six'").exit_code == 0
    )


@pytest.mark.downloads
@needs("npm")
def test_a_development_dependency_that_the_registry_lacks_costs_only_itself(environment_of):
    environment = environment_of(
        {"package.json": package(devDependencies={"ms": "2.1.3", "is-number": "99"})}
    )
    result = environment.test(environment.baseline, """node -p 'require("ms")(60000)'""")
    assert (result.output, result.problems) == ("1m\n", ())


@pytest.mark.slow
@needs("npm")
@pytest.mark.parametrize("absent", ["direct", "locked"])
def test_a_patch_may_go_without_only_what_the_baseline_lacks(environment_of, index_of, absent):
    mirror = index_of()
    mirror.add_tarball("present", "1.1.0", "2020-01-01", "module.exports = 'here'")
    wanted = {"dependencies": {"present": "^1.0.0"}}
    wanted["devDependencies"] = {"gone": "1.0.0"} if absent == "direct" else {}
    locked = {"node_modules/present": {"version": "1.1.0" if absent == "direct" else "1.0.0"}}
    lock = json.dumps({"lockfileVersion": 3, "packages": {"": wanted, **locked}})
    files = {"package.json": package(**wanted), "package-lock.json": lock}
    environment, command = environment_of(files, sandbox=mirror.as_mirror()), "node -p 'require(`present`)'"

    release = changed(environment, {"package.json": package(version="2.0.0", **wanted)})
    result = environment.test(release, command)
    assert result.output == "here\n"
    assert [problem.summary for problem in result.problems] == [
        "`package-lock.json` is not updated, since it would lack packages that are not available."
    ]
    assert environment.relock(release) == release

    wanted["devDependencies"] |= {"mistyped": "1.0.0"}
    assert environment.test(changed(environment, {"package.json": package(**wanted)}), command).blocked


@pytest.mark.downloads
@needs("npm")
def test_a_fix_can_add_a_node_dependency_in_a_workspace(environment_of):
    files = {
        "package.json": package(name="root", workspaces=["a", "b"]),
        "package-lock.json": '{\n  "lockfileVersion": 3\n}\n',
        "a/package.json": package(name="a"),
        "b/package.json": package(name="b"),
        "b/index.js": "module.exports = 'baseline'",
    }
    environment = environment_of(files)
    patch = {
        "a/package.json": package(name="a", dependencies={"ms": "2.1.3"}),
        "b/index.js": "exports.n = 60000",
    }
    command = """cd a && node -p 'require("ms")(require("b").n)'"""
    result = environment.run(changed(environment, patch), command)
    assert result.output == "1m\n"
    lock = json.loads(environment.repository.read(result.tree, "package-lock.json").content)
    assert lock["packages"]["node_modules/ms"]["version"] == "2.1.3"


@pytest.mark.downloads
@needs("cc")
def test_an_extension_is_built_from_the_patched_source(environment_of):
    source = """#include <Python.h>
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "native", "baseline"};
PyMODINIT_FUNC PyInit_native(void) { return PyModule_Create(&module); }
"""
    setup = (
        "from setuptools import *\nsetup(name='native', ext_modules=[Extension('native', ['native.c'])])\n"
    )
    environment = environment_of(
        {"setup.py": setup, "native.c": source}, config={"setup": "uv pip install -e ."}
    )
    command = "python -c 'import native; print(native.__doc__)'"
    assert environment.test(environment.baseline, command).output == "baseline\n"
    patched = changed(environment, {"native.c": source.replace("baseline", "patched")})
    assert environment.test(patched, command).output == "patched\n"


NPM_LOCK = {"packages": {"node_modules/a": {"version": "1", "resolved": "https://index.example/a"}}}


@pytest.mark.downloads
@needs("npm")
def test_a_lock_file_keeps_its_addresses_and_never_takes_a_mirrors(environment_of):
    relocked = {"packages": {"node_modules/a": {"version": "1"}, "node_modules/b": {"version": "2"}}}
    files = {"package-lock.json": json.dumps(NPM_LOCK), "yarn.lock": 'resolved "https://index.example/a"'}
    setup = f"""echo '{json.dumps(relocked)}' >package-lock.json; sed -i s/index/mirror/ yarn.lock"""
    environment = environment_of(FILES | files, config={"setup": setup})
    result = environment.run(changed(environment, {"package.json": "{}"}), "seq 0")
    lock = json.loads(environment.repository.read(result.tree, "package-lock.json").content)
    assert lock["packages"] == relocked["packages"] | NPM_LOCK["packages"]
    assert "yarn.lock" not in environment.repository.changed_paths(environment.baseline, result.tree)
    assert [problem.kind for problem in result.problems] == ["lock"]
