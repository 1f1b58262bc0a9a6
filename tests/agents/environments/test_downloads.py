"""Toolchains from the channel, and real dependencies through the install proxy."""

import pytest

from agents.environments import Channel
from agents.environments.explanation import explain_suite
from tests.support.environments import needs, statuses
from tests.support.projects import GO, JAVASCRIPT, MAVEN, PYTHON, RUST, c_file


@pytest.fixture(scope="module")
def channel(tmp_path_factory):
    return Channel("conda-forge", tmp_path_factory.mktemp("toolchains"))


def passes(environment):
    result = environment.run_suite(environment.baseline, *environment.suites())
    assert (result.exit_code, result.problems) == (0, ()), result.output
    return list(statuses(result).values()) == ["passed"]


def python_from(version):
    return PYTHON.files | {
        "pyproject.toml": PYTHON.files["pyproject.toml"] + f'requires-python = "{version}"\n'
    }


@pytest.mark.parametrize(("config", "used"), [({}, "Python 3.98"), ({"setup": "true"}, "Python >=3.8")])
def test_a_configured_setup_keeps_the_machines_toolchain(environment_of, config, used):
    environment = environment_of(PYTHON.files | {".python-version": "3.98\n"}, config=config)
    assert explain_suite(environment, *environment.suites()).parts[0].value == used


def test_a_toolchain_that_cannot_be_had_is_named_and_a_mirrors_login_is_not(environment_of, tmp_path):
    mirror = Channel(f"file://user:hunter2@{tmp_path}/absent", tmp_path / "toolchains")
    environment = environment_of(python_from(">=3.99"), channel=mirror)
    [problem, *_] = environment.run_suite(environment.baseline, *environment.suites()).problems
    assert (problem.kind, problem.blocking) == ("toolchain", True)
    assert problem.summary.startswith("Python >=3.99 (`python3`) is not on the machine")
    assert "hunter2" not in problem.summary + problem.error


@pytest.mark.downloads
def test_python_is_fetched_and_cannot_be_written_to(environment_of, channel):
    environment = environment_of(python_from("==3.13.*"), channel=channel)
    assert passes(environment)
    script = "import sys, os; print(sys.version_info[:2], os.access(sys.base_prefix, os.W_OK))"
    assert environment.test(environment.baseline, f"python -c '{script}'").output == "(3, 13) False\n"


@pytest.mark.downloads
def test_node_is_fetched(environment_of, channel):
    environment = environment_of(JAVASCRIPT.files | {".nvmrc": "22\n"}, channel=channel)
    assert passes(environment)
    assert environment.test(environment.baseline, "node -v").output.startswith("v22.")


@pytest.mark.downloads
@needs("cc")
def test_meson_is_fetched_and_reports_each_test(environment_of, channel):
    build = "project('calc', 'c')\n" + "".join(
        f"test('is - {name}', executable('{name}', 'calc.c', '{name}.c'))\n" for name in ("two", "three")
    )
    files = {"meson.build": build, "calc.c": "int twice(int n) { return n + 2; }\n"}
    environment = environment_of(files | {"two.c": c_file(2), "three.c": c_file(3)}, channel=channel)
    result = environment.run_suite(environment.baseline, *environment.suites())
    assert statuses(result) == {"is - two": "passed", "is - three": "failed"}
    failed = [case for case in result.cases if case.status == "failed"]
    again = environment.run_suite(environment.baseline, *environment.suites(), cases=failed)
    assert statuses(again) == {"is - three": "failed"}


_JAVA = {path: text for path, text in MAVEN.files.items() if path.endswith(".java")}
WITH_A_DEPENDENCY = {
    "go": GO.files
    | {
        "go.mod": GO.files["go.mod"] + "require github.com/google/uuid v1.6.0\n",
        "go.sum": "github.com/google/uuid v1.6.0 h1:NIvaJDMOsjHA8n1jAhLSgzrAzy1Hgr+hNrb57e+94F0=\n"
        "github.com/google/uuid v1.6.0/go.mod h1:TIyPZe4MgqvfeYDBFedMoGGpEw/LqOeaOT+nhxU+yHo=\n",
        "id.go": 'package calc\n\nimport _ "github.com/google/uuid"\n',
    },
    "cargo": RUST.files | {"Cargo.toml": RUST.files["Cargo.toml"] + '[dependencies]\nitoa = "1"\n'},
    "maven": _JAVA
    | {
        "pom.xml": """<project><modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId><artifactId>calc</artifactId><version>1.0</version>
  <properties>
    <maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target>
  </properties>
  <dependencies><dependency>
    <groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version>
  </dependency></dependencies>
</project>"""
    },
    "gradle": _JAVA
    | {
        "build.gradle": "plugins { id 'java' }\nrepositories { mavenCentral() }\n"
        "dependencies { testImplementation 'junit:junit:4.13.2' }\n",
        "gradle/wrapper/gradle-wrapper.properties": "distributionUrl=gradle-8.10-bin.zip\n",
    },
}


@pytest.mark.downloads
@pytest.mark.timeout(900)
@pytest.mark.parametrize("manager", WITH_A_DEPENDENCY)
def test_a_real_dependency_comes_through_the_proxy(environment_of, channel, manager):
    assert passes(environment_of(WITH_A_DEPENDENCY[manager], channel=channel))
