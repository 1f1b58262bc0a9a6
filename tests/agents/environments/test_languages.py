"""From a reproducer to evidence, with each real toolchain and no configuration but what a test shows."""

import pytest

from agents.environments import CaseResult
from agents.evidence import Reproducer, gather
from tests.support import projects
from tests.support.environments import changed, needs, statuses

QUICK_JVM = {"env": {"JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"}}


def prove(environment, sample):
    tree = changed(environment, sample.reproducer | sample.fix)
    evidence = gather(environment, tree, Reproducer(sample.command, tuple(sample.reproducer)))
    assert evidence.holds, evidence.summary()
    assert evidence.before.exit_code != 0
    assert evidence.after.exit_code == 0
    assert evidence.tests == ([sample.test] if sample.test else [])
    assert evidence.regression.passed == (1 if sample.test else 0)
    return evidence


def sample(name, *marks):
    return pytest.param(
        found := getattr(projects, name), id=name.lower(), marks=[needs(*found.needs), *marks]
    )


@pytest.mark.parametrize(
    "sample",
    [
        *(sample(name) for name in ["JAVASCRIPT", "RUST", "C"]),
        *(sample(name, pytest.mark.downloads) for name in ["PYTHON", "TYPESCRIPT", "BUN"]),
        *(sample(name, pytest.mark.slow) for name in ["MAVEN", "GO", "CPP"]),
    ],
)
def test_the_reproducer_fails_before_and_passes_after(environment_of, sample):
    prove(environment_of(sample.files, config=QUICK_JVM if sample is projects.MAVEN else {}), sample)


@pytest.mark.slow
@needs(*projects.GRADLE.needs)
def test_gradle_reports_each_test(environment_of):
    environment = environment_of(projects.GRADLE.files, config=QUICK_JVM)
    result = environment.run_suite(changed(environment, projects.GRADLE.reproducer), *environment.suites())
    assert statuses(result) == {"calc.TwoTest::doubles": "passed", "calc.ThreeTest::doubles": "failed"}


@pytest.mark.slow
@pytest.mark.parametrize("sample", [sample("MAVEN"), sample("GRADLE")])
def test_a_jvm_run_is_narrowed_to_methods_of_several_classes(environment_of, sample):
    path = "src/test/java/calc/ManyTest.java"
    methods = "".join(f"@org.junit.Test public void {name}() {{}}\n" for name in ("one", "two", "three"))
    files = sample.files | {path: f"package calc; public class ManyTest {{\n{methods}}}"}
    environment = environment_of(files, config=QUICK_JVM)
    wanted = {
        "calc.ManyTest::one": path,
        "calc.ManyTest::two": path,
        "calc.TwoTest::doubles": "src/test/java/calc/TwoTest.java",
    }
    cases = [CaseResult(id=name, status="passed", file=file) for name, file in wanted.items()]
    result = environment.run_suite(environment.baseline, *environment.suites(), cases=cases)
    assert statuses(result) == dict.fromkeys(wanted, "passed")


@pytest.mark.downloads
@needs("node", "npm")
def test_a_monorepo_uses_the_manifest_nearest_to_the_change(environment_of):
    api, web = projects.PLAIN.under("api"), projects.JAVASCRIPT.under("web")
    environment = environment_of({"api/requirements.txt": "", **api.files, **web.files, "README.md": "Both."})
    assert prove(environment, api).regression.commands == ["cd api && python -m pytest"]
    assert prove(environment, web).regression.commands == ["cd web && node --test"]


@pytest.mark.downloads
@needs("psql", "/usr/lib/postgresql")
def test_tests_can_use_a_real_postgresql(environment_of):
    source = """import os, subprocess
def double(n):
    query = f"select n + 2 from (values ({n})) as given (n)"
    return int(subprocess.check_output(["psql", os.environ["DATABASE_URL"], "-Atc", query]))
"""
    sample = projects.PLAIN._replace(files=projects.PLAIN.files | {"calc.py": source})
    evidence = prove(environment_of(sample.files, config={"services": ["postgres"]}), sample)
    assert "assert 5 == 6" in evidence.before.output
