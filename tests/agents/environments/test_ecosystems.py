"""Checks every ecosystem against everything that uses its facts, so that none can be half added."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.environments.ecosystems import ECOSYSTEMS
from agents.environments.install.plans import InstallSite, plan
from agents.environments.tree_folder import named
from agents.project.commands import CommandUsage
from agents.project.manifests import NOTHING, is_lock_file, is_manifest, marks_project
from agents.project.paths import is_test
from agents.project.shell import every_call
from agents.sandbox.host import PROGRAMS
from agents.workspace.artifacts import only_runs_tests
from merge.languages import language_for
from merge.locks import LOCK_COMMANDS
from tests.support import projects
from tests.support.environments import changed

ROOT = Path(__file__).parents[3]
WRAPPER = {"gradlew": "", "gradle/wrapper/gradle-wrapper.jar": ""}
MESON = {"meson.build": "project('calc', 'c')\ntest('two', executable('two', 'tests/two.c', 'calc.c'))\n"}
SAMPLES = [
    projects.PYTHON,
    projects.BUN,
    projects.JAVASCRIPT,
    projects.GO,
    projects.RUST,
    projects.MAVEN,
    projects.GRADLE._replace(files=projects.GRADLE.files | WRAPPER),
    projects.GRADLE,
    projects.CPP,
    projects.C._replace(files=projects.C.files | MESON),
    projects.C,
]
"""One for each ecosystem, in the same order."""


def names(pattern):
    return st.nothing() if pattern == NOTHING else st.from_regex(pattern, fullmatch=True, alphabet=NAME)


NAME = st.characters(min_codepoint=33, max_codepoint=126)


@pytest.mark.parametrize("ecosystem", ECOSYSTEMS, ids=lambda ecosystem: ecosystem.name)
@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(data=st.data())
def test_the_rest_of_remend_knows_its_files(ecosystem, data):
    markers, others, locks = ecosystem.layout.manifests
    assert marks_project(data.draw(names(markers)))
    if others != NOTHING:
        other = data.draw(names(others))
        assert is_manifest(other) or is_lock_file(other)
    if locks != NOTHING:
        assert is_lock_file(data.draw(names(locks)))


@pytest.mark.parametrize(
    ("ecosystem", "sample"), list(zip(ECOSYSTEMS, SAMPLES, strict=True)), ids=[e.name for e in ECOSYSTEMS]
)
def test_a_sample_project_is_understood_by_every_user(environment_of, ecosystem, sample):
    environment = environment_of(sample.files, focus=[sample.source])
    discovery, facts = environment.discovery, ecosystem.package_manager.facts
    [suite] = environment.suites()
    [project] = discovery.spec_for_suite(suite).projects
    assert project.ecosystem is ecosystem

    # The merge, the index and the evidence can read its sources, and tell its tests from them.
    assert language_for(sample.source)
    assert all(map(is_test, sample.reproducer))
    assert project.test_files

    # A model is told how to run one test, and that command gets this ecosystem's install.
    assert f"{ecosystem.name} at the root. One test: " in environment.describe()
    example = project.example(project.tests[0], [sample.source])
    assert project in discovery.spec_for_command(example, environment.baseline).projects

    # The `setup` that an error suggests is one for this ecosystem, and so is each command that locks again.
    relocks = [
        command for name, command in LOCK_COMMANDS.items() if named(project.layout.manifests.locks, name)
    ]
    for command in [facts.example_setup, *relocks] if ecosystem.programs != NOTHING else []:
        [program] = CommandUsage.read(command).programs
        assert any(re.fullmatch(each.programs, program) for each in ECOSYSTEMS if each.name == ecosystem.name)

    # What its tests leave behind stays out of a patch, unless the command builds as well.
    if len(every_call(suite.command)) == 1:
        assert only_runs_tests(suite.command)

    # Its toolchains are among its tools, which the result cache is keyed on, and the sandbox shows them.
    assert {each.tool.program for each in project.requirements} <= {tool.program for tool in facts.tools}
    # Meson in a personal folder is a script whose package the sandbox would not see, so it is fetched.
    assert {tool.program for tool in facts.tools if tool.package} <= {*PROGRAMS.split(), "meson"}

    # Each manifest is in the key of its install, and its source file is not.
    site = InstallSite(project.root, (project,), setup="true")

    def key(files):
        return plan(site, environment.config, changed(environment, files), "baseline").key

    manifests = [path for path in sample.files if is_manifest(path) or is_lock_file(path)]
    assert key({sample.source: ""}) == key({})
    for path in filter(project.layout.is_manifest, manifests):
        assert discovery.is_manifest(path)
        assert key({path: sample.files[path] + "\n"}) != key({})

    # The manual's table has its files.
    table = re.findall(r"(?m)^\| `.*?(?= \|)", (ROOT / "docs/environments.md").read_text())
    listed = re.findall(r"`([^`]+)`", "\n".join(table))
    assert any(named(project.layout.manifests.markers, name) for name in listed)
