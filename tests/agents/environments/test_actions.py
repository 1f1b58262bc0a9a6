"""Workflows are read as GitHub Actions runs them. What is not understood gives way to the usual command."""

import pytest

from agents.environments.workflows.expressions import fill
from agents.environments.workflows.matrix import combinations
from agents.project.shell import UNKNOWN
from tests.support.projects import PLAIN, PYTHON, package
from tests.support.workflows import CI, parts, workflow

USUAL = "python -m pytest"
UNIT = "python -m pytest unit"
ACTION = ".github/actions/test/action.yml"
CALLED = ".github/workflows/called.yml"
SETUP = "{uses: actions/setup-python@v5, with: {python-version: '${{ %s }}'}}"


@pytest.fixture
def found(environment_of):
    """Gives the toolchain, variables, service and test command that are found with these files."""

    def read(files):
        environment = environment_of(PYTHON.files | {"unit/test_a.py": "", "slow/test_b.py": ""} | files)
        return {name: " ".join(parts(environment, name)) for name in ("toolchain", "env", "service", "test")}

    return read


def reusable(*steps, job=""):
    inputs = "{python: {type: string}, folder: {type: string, default: slow}, slow: {type: boolean}}"
    return {CALLED: workflow(*steps, job=job, on=f"{{workflow_call: {{inputs: {inputs}}}}}")[CI]}


def caller(given, extra=""):
    job = f"{{uses: ./{CALLED}, with: {given}, {extra}}}"
    return {CI: f"on: push\nenv: {{CALLER: x}}\njobs:\n  ci: {job}"}


def composite(*steps):
    return {ACTION: f"inputs: {{extra: {{}}}}\nruns: {{using: composite, steps: [{', '.join(steps)}]}}"}


def test_a_reusable_workflow_gets_its_callers_inputs_and_not_its_variables(found):
    steps = (SETUP % "inputs.python", "{run: pytest slow, if: inputs.slow}", "pytest ${{ inputs.folder }}")
    given = caller("{python: '${{ matrix.py }}', folder: unit}", "strategy: {matrix: {py: ['3.9']}}")
    result = found(reusable(*steps) | given)
    assert (result["toolchain"], result["env"], result["test"]) == ("Python 3.9", "", UNIT)


def test_a_matrix_from_json_in_an_input_is_expanded(found):
    job = "strategy: {matrix: {py: '${{ fromJSON(inputs.python) }}'}}"
    files = reusable(SETUP % "matrix.py", "pytest", job=job) | caller("""{python: '["3.9"]'}""")
    assert found(files)["toolchain"] == "Python 3.9"


COMPUTED = "'${{ fromJSON(needs.plan.outputs.matrix) }}'"


@pytest.mark.parametrize(
    ("matrix", "step"),
    [
        (COMPUTED, "pytest -m ${{ matrix.kind }} slow"),
        (f"{{include: {COMPUTED}}}", "pytest slow --ignore=${{ matrix.kind }}"),
        (f"{{kind: {COMPUTED}}}", "pytest slow${{ matrix.kind }}"),
        (COMPUTED, "python -m unittest discover -s ${{ matrix.kind }}"),
        (COMPUTED, "{run: pytest slow, if: \"matrix.kind != 'quick'\"}"),
    ],
)
def test_a_command_that_depends_on_a_computed_matrix_is_given_up(found, matrix, step):
    job = f"strategy: {{matrix: {matrix}}}\nenv: {{KIND: '${{{{ matrix.kind }}}}'}}"
    result = found(workflow(step, job=job))
    assert (result["env"], result["test"]) == ("", USUAL)


def test_an_unknown_value_that_chooses_no_tests_keeps_the_command(found):
    assert found(workflow("pytest -n $(nproc) --junitxml=${{ github.sha }}.xml unit"))["test"] == UNIT


def test_an_exclude_or_include_matches_part_of_a_combination():
    matrix = {
        "os": ["linux"],
        "py": [{"version": "3.9", "env": "a"}, {"version": "3.12", "env": "b"}],
        "exclude": [{"py": {"version": "3.9"}}, {"os": "${{ vars.SKIP }}"}],
        "include": [{"py": {"env": "b"}, "extra": "yes"}, {"os": "mac"}],
    }
    assert combinations({"strategy": {"matrix": matrix}}, {}) == [
        {"os": "linux", "py": {"version": "3.12", "env": "b"}, "extra": "yes"},
        {"os": "mac"},
    ]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("matrix['py'].Version", "3.10"),
        ("fromJSON('{\"a\": [3.10]}').a[0]", "3.10"),
        ("contains(fromJSON('[\"ab\"]'), 'a')", "false"),
        ("contains(fromJSON('[\"ab\"]'), 'AB')", "true"),
        ("matrix.py.version >= 24", "false"),
        ("fromJSON('{')", UNKNOWN),
        ("matrix.*.version", UNKNOWN),
        ("hashFiles('a') == ''", UNKNOWN),
    ],
)
def test_expressions(expression, value):
    assert fill(f"${{{{ {expression} }}}}", {"matrix": {"py": {"version": "3.10"}}}) == value


@pytest.mark.parametrize(
    ("step", "env", "command"),
    [
        ('echo "SUITE=unit" >> "$GITHUB_ENV"', "SUITE=unit", UNIT),
        ('{run: "{\\n  echo SUITE=unit\\n  echo B=$(date)\\n} >> $GITHUB_ENV"}', "SUITE=unit", UNIT),
        ('echo "SUITE=$(pick)" >> $GITHUB_ENV', "", USUAL),
        ("if test -e a; then echo SUITE=unit >> $GITHUB_ENV; fi", "", USUAL),
        ("{run: echo SUITE=unit >> $GITHUB_ENV, if: github.ref == 'a'}", "", USUAL),
        ("{run: echo SUITE=unit >> $GITHUB_ENV, if: runner.os == 'macOS'}", "SUITE=slow", f"{USUAL} slow"),
    ],
)
def test_github_env_sets_variables_for_later_steps(found, step, env, command):
    result = found(workflow(step, "pytest $SUITE ${{ env.SUITE }}", job="env: {SUITE: slow}"))
    assert (result["env"], result["test"]) == (env, command)


def test_a_variable_that_some_action_may_have_exported_is_unknown(found):
    assert found(workflow("{uses: some/action@v1}", "pytest -m $MARK slow"))["test"] == USUAL


def test_a_composite_action_gets_its_steps_env_and_not_the_jobs_defaults(found):
    action = composite("{run: 'pytest $SUITE ${{ inputs.extra }}', shell: bash, env: {INNER: b}}")
    step = "{uses: ./.github/actions/test, env: {SUITE: unit}}"
    result = found(action | workflow(step, job="defaults: {run: {working-directory: slow}}"))
    assert (result["env"], result["test"]) == ("SUITE=unit INNER=b", UNIT)


def test_actions_and_workflows_that_call_themselves_end(found):
    again = "{uses: ./.github/actions/test}"
    loop = {CALLED: f"on: push\njobs: {{a: {{uses: ./{CALLED}}}, b: {{uses: ./{CALLED}}}}}"}
    assert found(composite(*[again] * 50) | loop | workflow("pytest unit", again))["test"] == UNIT


@pytest.mark.parametrize(
    ("steps", "command"),
    [
        (["{run: pytest unit, working-directory: main}"], UNIT),
        (["cd ${{ github.workspace }}/main && pytest $GITHUB_WORKSPACE/main/unit"], UNIT),
        (["{uses: ./main/.github/actions/test}"], UNIT),
        (["pytest slow"], USUAL),  # outside the checkout
    ],
)
def test_a_checkout_may_lie_in_a_folder_of_the_workspace(found, steps, command):
    checkouts = (
        f"{{uses: actions/checkout@v4, with: {{{each}}}}}" for each in ("repository: a/b", "path: main")
    )
    action = composite("{run: pytest unit, shell: bash, working-directory: main}")
    assert found(action | workflow(*checkouts, *steps))["test"] == command


def test_tests_get_the_real_path_of_the_workspace(environment_of):
    test = """import os, unittest
class T(unittest.TestCase):
    def test_it(self):
        self.assertEqual([os.environ["A"], os.environ["B"]], [os.path.abspath("data")] * 2)
"""
    steps = ('echo "B=$PWD/data" >> $GITHUB_ENV', "python -m unittest test_it")
    files = workflow(*steps, job="env: {A: '${{ github.workspace }}/data'}")
    environment = environment_of(PLAIN.files | files | {"test_it.py": test})
    result = environment.run_suite(environment.baseline, *environment.suites())
    assert [case.status for case in result.cases] == ["passed"]


def test_a_service_that_is_reached_by_name_is_on_the_loopback(found):
    job = """
        container: python:3.12
        services: {postgres: {image: postgres, ports: ["5433:5432"]}}
        env: {URL: "postgres://postgres:postgres@postgres:5432/postgres", PGHOST: postgres, PGUSER: postgres}
    """
    result = found(workflow("pytest", job=job))
    url = "postgres://postgres:postgres@127.0.0.1:5432/postgres"
    assert result["env"] == f"URL={url} PGHOST=127.0.0.1 PGUSER=postgres"
    assert result["service"].endswith("-p 5432")


def test_a_services_random_port_is_its_usual_one(found):
    step = "{run: pytest, env: {PORT: '${{ job.services.cache.ports[6379] }}'}}"
    assert (
        found(workflow(step, job="services: {cache: {image: redis, ports: [6379/tcp]}}"))["env"]
        == "PORT=6379"
    )


TOOL_VERSIONS = "# tools\nnodejs 22.3.0\npython 3.9.18 3.8.1  # two\njava temurin-21.0.2+13\n"


@pytest.mark.parametrize(
    ("files", "toolchain"),
    [
        (PYTHON.files, "Python 3.9"),
        ({"package.json": package(scripts={"test": "jest"})}, "Node 22"),
        ({"pom.xml": "<project/>", "src/test/java/ATest.java": ""}, "21"),
        (PYTHON.files | workflow(SETUP % "3.13", "pytest"), "Python 3.13"),
        (
            PYTHON.files
            | workflow("{uses: actions/setup-python@v5, with: {python-version-file: ci/python}}", "pytest")
            | {"ci/python": "3.10\n"},
            "Python 3.10",
        ),
    ],
)
def test_a_version_file_gives_the_toolchain_unless_the_job_names_a_version(environment_of, files, toolchain):
    assert toolchain in parts(environment_of(files | {".tool-versions": TOOL_VERSIONS}), "toolchain")[0]


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"Makefile": "A = -x\nA += unit\ntest:\n\tpytest $(A)\n"}, UNIT),
        ({"Makefile": "A = unit\nifdef ALL\nA = slow\nendif\ntest:\n\tpytest $(A)\n"}, USUAL),
        ({"Makefile": "include a.mk\ntest:\n\tpytest -m $(MARK) slow\n"}, USUAL),
        (
            workflow("make -f ci.mk a")
            | {"ci.mk": "a: b\nb:\n\tpytest unit\n", "Makefile": "a:\n\tpytest\n"},
            UNIT,
        ),
        (workflow("just test -x unit") | {"justfile": "test *args:\n  pytest {{args}}\n"}, UNIT),
        ({"noxfile.py": "def tests(s):\n    s.run('pytest', '-m', MARK, 'slow')\n"}, USUAL),
        ({"noxfile.py": "def tests(s):\n    s.run('pytest', 'unit', *s.posargs)\n"}, UNIT),
    ],
)
def test_a_task_runners_command_is_taken_only_if_its_arguments_are_known(found, files, command):
    assert found(files)["test"] == command
