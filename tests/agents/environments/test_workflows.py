"""What is read from a repository's workflows and task runners. Nothing runs."""

import pytest

from agents.environments import Environment, RepoConfig
from agents.environments.explanation import explain_suite
from agents.environments.workflows.expressions import fill, holds
from agents.project.shell import UNKNOWN, read_calls
from tests.support.projects import GO, PLAIN, PYTHON, RUST, package
from tests.support.repos import add_commit
from tests.support.workflows import CI, parts, workflow

TOX = """[testenv]
deps = freezegun
setenv = MODE = quick
commands = coverage run --source calc runtests.py {posargs}
"""
HATCH = """[tool.hatch.envs.test]
dependencies = ["freezegun"]
scripts.all = 'python -m unittest discover -p "*tests.py"'
"""
NOX = 'def tests(session):\n    session.install("freezegun")\n    session.run("pytest", "-m", "not slow")\n'


@pytest.mark.parametrize(
    ("files", "command"),
    [
        (workflow("pip install freezegun", "pytest -n 4 --cov=calc tests"), "python -m pytest tests"),
        (workflow("tox") | {"tox.ini": TOX, "runtests.py": ""}, "python runtests.py"),
        ({"tox.ini": TOX, "runtests.py": ""}, "python runtests.py"),
        (
            workflow("hatch run test:all") | {"pyproject.toml": HATCH},
            "python -m unittest discover -p '*tests.py'",
        ),
        ({"noxfile.py": NOX}, "python -m pytest -m 'not slow'"),
        (
            workflow("make check")
            | {"Makefile": "check: deps\n\tpytest tests\ndeps:\n\tpip install freezegun\n"},
            "python -m pytest tests",
        ),
        ({"justfile": "test *args:\n  uv pip install freezegun\n  pytest tests\n"}, "python -m pytest tests"),
    ],
)
def test_the_maintainers_own_command_and_packages_are_taken(environment_of, files, command):
    environment = environment_of(PLAIN.files | files)
    assert parts(environment, "test", ["calc.py"]) == [command]
    assert "freezegun" in parts(environment, "install", ["calc.py"])[0]


def test_one_linux_job_of_a_matrix_gives_the_version_variables_and_services(environment_of):
    job = """
        strategy:
          matrix:
            os: [windows-latest, ubuntu-latest]
            python: [3.9, 3.10]
        env: {DB: "pg-${{ matrix.python }}", TOKEN: "${{ secrets.TOKEN }}"}
        services:
          db: {image: "postgres:16", env: {POSTGRES_DB: shop}, ports: ["5433:5432"]}
    """
    files = workflow("pytest", job=job)
    environment = environment_of(
        PYTHON.files | {CI: files[CI].replace("on: ubuntu-latest", "on: ${{ matrix.os }}")}
    )
    assert parts(environment, "toolchain") == ["Python 3.10"]
    assert parts(environment, "env") == ["DB=pg-3.10"]
    assert "-p 5433" in parts(environment, "service")[0]


@pytest.mark.parametrize(
    "files",
    [
        workflow("pip install marked; pytest marked", name="deploy"),
        workflow("pip install marked; pytest marked", on="release"),
        workflow("pip install marked; pytest marked", job="environment: production"),
        workflow('{run: "pip install marked; pytest marked", env: {KEY: "${{ secrets.KEY }}"}}'),
        workflow('{run: "pip install marked; pytest marked", if: "runner.os == \'Windows\'"}'),
        workflow("curl marked | sh; twine upload marked; pip install marked${{ github.head_ref }}; pytest"),
        workflow("pip install $(marked) `marked`; pytest -k ${{ github.event.issue.title }}"),
        {CI: "jobs: [marked"},
        {CI: "a: &a [*a]\njobs: {test: {steps: marked}}"},
    ],
)
def test_what_delivers_needs_a_secret_or_is_not_known_is_never_taken(environment_of, files):
    environment = environment_of(PYTHON.files | files | {"marked/test_a.py": ""})
    text = str(explain_suite(environment, *environment.suites()))
    assert parts(environment, "test") == ["python -m pytest"]
    assert not any(word in text for word in ("marked", "${{", UNKNOWN))


def test_build_steps_come_before_the_runner_and_chores_do_not(environment_of):
    steps = ("python gen.py --all", "make lint", "make assets", "python absent.py", "pytest", "make later")
    files = {"gen.py": "", "Makefile": "lint:\n\truff check\nassets:\n\tcp a b\n"}
    environment = environment_of(PYTHON.files | files | workflow(*steps))
    assert parts(environment, "test") == ["python gen.py --all && make assets && python -m pytest"]


def test_a_package_whose_tests_import_its_output_is_built_first(environment_of):
    files = {"package.json": package(scripts={"test": "mocha", "build": "tsc"})}
    environment = environment_of(files | {"test/a.js": "require('../dist/a')", "dist/a.js": ""})
    assert parts(environment, "test") == ["npm run build && mocha"]


def test_the_set_up_steps_for_coding_agents_give_versions_and_packages(environment_of):
    python = "{uses: actions/setup-python@v5, with: {python-version: 3.13}}"
    steps = workflow(python, "pip install freezegun", on="workflow_dispatch", name="copilot-setup-steps")
    environment = environment_of(PYTHON.files | {".github/workflows/copilot-setup-steps.yml": steps[CI]})
    assert parts(environment, "toolchain") == ["Python 3.13"]
    assert parts(environment, "install")[0].endswith(" freezegun")


def test_a_recipe_that_calls_itself_ends(environment_of):
    files = workflow("make test") | {"Makefile": "test: test\n\tmake test test test\n\tpytest\n"}
    assert parts(environment_of(PYTHON.files | files), "test")[0].startswith("python -m pytest")


def test_workflows_are_read_from_the_default_branch(environment_of):
    default = environment_of(PYTHON.files | workflow("pip install trusted; pytest"))
    branch = add_commit(default.repository, default.baseline, workflow("pip install other; pytest"))
    config = RepoConfig().read_from(default.baseline)
    environment = Environment(default.repository, branch, config, default.sandbox, default.cache_dir)
    assert parts(environment, "install")[0].endswith(" trusted")


def test_shell_text_is_read_as_the_commands_that_run():
    script = 'export A=1; cd "a b" && B=$A run --x="$A" *.py | tee log\nif true; then no; fi; yes || no'
    assert [(call.folder, call.text, dict(call.env)) for call in read_calls(script)] == [
        ("a b", "run --x=1 *.py", {"A": "1", "B": "1"}),
        ("a b", "yes", {"A": "1"}),
    ]


def test_expressions_are_decided_only_as_far_as_the_file_does():
    contexts = {"matrix": {"os": "ubuntu", "old": ""}}
    assert (
        fill("${{ matrix.old || format('{0}-x', matrix.os) }} ${{ github.ref }}", contexts)
        == f"ubuntu-x {UNKNOWN}"
    )
    assert holds("github.ref == 'main'", contexts) is None
    assert holds("${{ github.ref == 'main' && !startsWith(matrix.os, 'Ubu') }}", contexts) is False


SCRIPTS = {
    "test": "npm run shapes && npm run unit",
    "shapes": "tsc --noEmit",
    "unit": "jest -u",
    "build": "rollup",
}


def test_checks_are_found_apart_from_the_runner_and_give_way_to_configured_ones(environment_of):
    files = {"package.json": package(scripts=SCRIPTS)}
    environment = environment_of(files)
    assert parts(environment, "test") == ["jest"]
    assert [(check.command, check.discovered) for check in environment.checks(["a.ts"])] == [
        ("tsc --noEmit", True),
        ("npm run build", True),
    ]
    [check] = environment_of(files, config={"check": "lint"}).checks(["a.ts"])
    assert (check.command, check.discovered) == ("lint", False)


@pytest.mark.parametrize(
    ("files", "checks"),
    [
        (PYTHON.files | workflow("ruff check --fix src; mypy src; black ."), ["ruff check src", "mypy src"]),
        (GO.files | workflow("go vet ./..."), ["go vet ./..."]),
        (RUST.files | workflow("cargo clippy -- -D warnings"), ["cargo clippy --no-deps -- -D warnings"]),
    ],
)
def test_checks_are_found_in_workflows(environment_of, files, checks):
    assert [check.command for check in environment_of(files).checks()] == checks


def test_a_change_brings_in_only_the_suites_that_it_can_affect(environment_of):
    environment = environment_of(PYTHON.files | {"package.json": package(scripts={"test": "jest"})})
    changed = [PYTHON.source, "CHANGES.md", "src/calc/table.json"]
    assert [suite.command for suite in environment.suites(changed)] == ["python -m pytest"]


def test_projects_that_use_a_changed_one_are_found_through_others(environment_of):
    def member(name, *uses):
        return package(name=name, scripts={"test": "jest"}, dependencies=dict.fromkeys(uses, "*"))

    members = {"a": member("a"), "b": member("b", "a"), "c": member("c", "b"), "d": member("d")}
    files = {f"{name}/package.json": text for name, text in members.items()}
    environment = environment_of(files | {"package.json": package(workspaces=["*"])})
    assert [suite.folder for suite in environment.discovery.dependent_suites(["a/index.js"])] == ["b", "c"]
    assert environment.discovery.dependent_suites(["a/index.test.js", "a/README.md"]) == []
