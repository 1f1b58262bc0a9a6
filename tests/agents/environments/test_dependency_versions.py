"""Older commits whose unpinned dependencies have moved on."""

import json
from contextlib import ExitStack
from dataclasses import replace
from datetime import date

import pytest

from agents.environments import Environment, RepoConfig
from agents.evidence import gather
from agents.sandbox import Sandbox
from agents.workspace.repository import Repository
from bot import render
from tests.support.environments import SANDBOX, changed, needs, statuses
from tests.support.projects import package
from tests.support.repos import as_file

APP = {
    "requirements.txt": "helper\n",
    "calc.py": "from helper import add\n\ndef double(n):\n    return add(n, 2)\n",
    "test_calc.py": "from calc import double\n\ndef test_two():\n    assert double(2) == 4\n",
}
FIX = {
    "calc.py": APP["calc.py"].replace("n, 2", "n, n"),
    "test_calc.py": APP["test_calc.py"] + "\ndef test_three():\n    assert double(3) == 6\n",
}
CONFIG = RepoConfig(env={"UV_COMPILE_BYTECODE": "0"})  # which takes most of an install's time
ADD = "def add(a, b):\n    return a + b\n"


@pytest.fixture
def history(tmp_path):
    """`history(day, files)` adds a commit, and returns a function that opens an environment on it."""
    repository, commits = Repository.create(tmp_path / "git"), []

    def commit(day, files):
        base = commits[-1] if commits else repository.line("mktree")
        tree = repository.tree_with(base, {path: as_file(text) for path, text in files.items()})
        who = {"NAME": "maintainer", "EMAIL": "maintainer@example.com", "DATE": f"{day}T15:00:00Z"}
        env = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in who.items()}
        parents = ["-p", commits[-1]] if commits else []
        commits.append(made := repository.line("commit-tree", tree, *parents, "-m", "Change", env=env))
        return lambda sandbox, config=CONFIG: stack.enter_context(
            Environment(repository, made, config, sandbox, tmp_path / "cache")
        )

    with ExitStack() as stack:
        yield commit


def with_breaking_release(index):
    index.add_wheel("helper", "1.0", "2023-01-01", ADD)
    index.add_wheel("helper", "2.0", "2024-01-01", ADD.replace("add", "plus"))
    return index


def run_suite(environment, files=None):
    return environment.run_suite(changed(environment, files or {}), *environment.suites())


def notes(result):
    return [problem.summary for problem in result.problems if problem.kind == "dated"]


@pytest.mark.slow
def test_a_fix_is_verified_with_the_versions_of_its_base_and_the_evidence_says_so(history, index_of):
    environment = history("2023-06-13", APP)(with_breaking_release(index_of()).as_mirror())
    evidence = gather(environment, changed(environment, FIX))
    assert evidence.outcome == "verified"
    said = "so tests ran with the versions of 2023-06-13, on Python 3."
    assert said in evidence.model_dump_json()
    assert said in " ".join(render.verdict_text(evidence).split())
    assert said in render.job_summary(evidence)


@pytest.mark.slow
def test_a_change_that_breaks_with_todays_versions_does_not_get_older_ones(history, index_of, monkeypatch):
    index = with_breaking_release(index_of())
    on_commit = history("2023-06-13", APP | {"calc.py": "def double(n):\n    return n + 2\n"})
    result = run_suite(on_commit(index.as_mirror()), APP)
    assert (statuses(result), notes(result)) == ({"test_calc.py": "error"}, [])

    commands, run = [], Sandbox.run
    monkeypatch.setattr(Sandbox, "run", lambda *args, **options: commands.append(1) or run(*args, **options))
    run_suite(on_commit(index.as_mirror()))
    assert len(commands) == 1  # that today's versions work is remembered


@pytest.mark.slow
def test_a_recent_commit_keeps_the_release_that_broke_it(history, index_of):
    result = run_suite(history(date.today(), APP)(with_breaking_release(index_of()).as_mirror()))
    assert (statuses(result), notes(result)) == ({"test_calc.py": "error"}, [])


@pytest.mark.slow
def test_a_change_can_add_a_later_dependency_while_the_others_keep_their_versions(history, index_of):
    index = with_breaking_release(index_of())
    index.add_wheel("later", "1.0", "2025-01-01", "")
    environment = history("2023-06-13", APP)(index.as_mirror())
    patch = {"requirements.txt": "helper\nlater\n", "calc.py": f"import later\n{APP['calc.py']}"}
    assert statuses(run_suite(environment, patch)) == {"test_calc.py::test_two": "passed"}


@pytest.mark.slow
def test_tests_that_load_and_fail_are_better_than_tests_that_do_not_load(history, index_of):
    files = APP | {"test_calc.py": APP["test_calc.py"].replace("(2) == 4", "(3) == 6")}
    result = run_suite(history("2023-06-13", files)(with_breaking_release(index_of()).as_mirror()))
    assert statuses(result) == {"test_calc.py::test_two": "failed"}


@pytest.mark.slow
def test_a_given_command_that_the_baseline_lacks_does_not_decide(history, index_of):
    config = CONFIG.model_copy(update={"test": "python check.py"})
    environment = history("2023-06-13", APP)(with_breaking_release(index_of()).as_mirror(), config)
    assert run_suite(environment, {"check.py": "import calc\n"}).exit_code == 0


def test_a_lock_file_that_a_change_adds_is_not_resolved_as_of_a_date(history):
    environment = history("2023-06-13", {"pyproject.toml": "[project]\n"})(SANDBOX)
    project = replace(environment.discovery.projects.all[0], as_of=date(2023, 6, 1))
    assert project.in_tree(changed(environment, {"a.py": ""})).as_of
    assert not project.in_tree(changed(environment, {"uv.lock": ""})).as_of


@pytest.mark.slow
def test_commits_of_one_month_share_an_install(history, index_of):
    sandbox = with_breaking_release(index_of()).as_mirror()
    history("2023-05-20", APP)
    commits = [history("2023-06-05", {"a.py": ""}), history("2023-06-25", {"b.py": ""})]
    first, second = (commit(sandbox) for commit in commits)
    results = [
        each.test(each.baseline, 'python -c "import sys; print(sys.prefix)"') for each in (first, second)
    ]
    assert results[0].output == results[1].output
    assert "versions of 2023-06-01" in notes(results[1])[0]


@pytest.mark.slow
def test_an_index_with_no_upload_dates_is_named_as_the_cause(history, index_of):
    result = run_suite(history("2023-06-13", APP)(with_breaking_release(index_of(dates=False)).as_mirror()))
    assert statuses(result) == {"test_calc.py": "error"}
    assert notes(result)[0].endswith("cannot be installed: the package index gives no upload dates.")


@needs("npm")
@pytest.mark.slow
@pytest.mark.parametrize("dates", [True, False])
def test_npm_installs_as_of_the_commit(history, index_of, dates):
    index = index_of(dates=dates)
    index.add_tarball("helper", "1.0.0", "2023-01-01", "exports.add = (a, b) => a + b;")
    index.add_tarball("helper", "1.1.0", "2024-01-01", "")
    index.add_tarball("later", "1.0.0", "2025-01-01", "")
    test = 'require("node:test")("adds", () => require("assert").equal(require("helper").add(2, 2), 4));\n'
    manifest = package(scripts={"test": "node --test"}, dependencies={"helper": "^1.0.0"})
    files = {"package.json": manifest, ".npmrc": "package-lock=false\n", "add.test.js": test}
    environment = history("2023-06-13", files)(index.as_mirror())

    added = json.loads(manifest)
    added["dependencies"]["later"] = "^1.0.0"
    patch = {"package.json": json.dumps(added), "add.test.js": f'require("later");\n{test}'}
    for result in (run_suite(environment), run_suite(environment, patch)):
        assert statuses(result) == {"add.test.js > adds": "passed" if dates else "failed"}
        assert ("versions of 2023-06-13, on Node" if dates else "no upload dates") in notes(result)[0]


@pytest.mark.downloads
def test_a_project_from_before_editable_installs_is_built_and_can_gain_a_dependency(history):
    setup = "from setuptools import setup\nsetup(name='app', version='1', py_modules=['app'], "
    setup += "install_requires=['markupsafe'], extras_require={'test': ['six']})\n"
    files = {
        "setup.py": setup,
        "app.py": "from markupsafe import soft_unicode\n",  # which version 2.1 removed
        "test_app.py": "import app, six, importlib.metadata\n\ndef test_installed():\n"
        "    assert importlib.metadata.version('app') == '1'\n",
    }
    environment = history("2021-06-13", files)(SANDBOX)
    patch = {"setup.py": setup.replace("'markupsafe'", "'markupsafe', 'exceptiongroup>=1'")}
    patch["app.py"] = files["app.py"] + "import exceptiongroup\n"
    for result in (run_suite(environment), run_suite(environment, patch)):
        assert (statuses(result), result.blocked) == ({"test_app.py::test_installed": "passed"}, False), (
            result
        )
