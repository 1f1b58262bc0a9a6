"""What is worked out from the files alone."""

import tomllib

import pytest
from pydantic import ValidationError

from agents.environments import CaseResult, RepoConfig, Suite
from agents.environments.discovery.runners import narrowed
from agents.environments.ecosystems import SelectedTests
from agents.environments.tree_folder import Folder
from agents.project.commands import CommandUsage
from agents.sandbox import Sandbox, SandboxOptions
from agents.workspace.repository import SUBMODULE, File
from tests.support.environments import changed
from tests.support.projects import GO, PLAIN, PYTHON, package

UNITTEST = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n"


def commands(suites):
    return [suite.from_root for suite in suites]


@pytest.mark.parametrize(
    ("files", "command"),
    [
        (PLAIN.files, "python -m pytest"),
        ({"test_a.py": UNITTEST}, "python -m unittest"),
        ({"tests/test_a.py": UNITTEST}, "python -m unittest discover -s tests"),
        ({"tests/test_a.py": UNITTEST, "requirements.txt": "six"}, "python -m pytest"),
        ({"manage.py": "", "shop/tests.py": ""}, "python manage.py test"),
        ({"pyproject.toml": "[broken", "tests/test_a.py": ""}, "python -m pytest"),
        ({"package.json": package(scripts={"test": "pnpm lint && vitest run"})}, "vitest run"),
        ({"package.json": package(scripts={"pretest": "tsc", "test": "jest --ci"})}, "tsc && jest --ci"),
        ({"package.json": package(scripts={"test": "ava"}), "yarn.lock": ""}, "ava --timeout=2m"),
        ({"package.json": package(scripts={"test": "node t.js"}), "yarn.lock": ""}, "yarn run test"),
        ({"package.json": "\ufeff" + package(scripts={"test": "mocha"}) + "\r\n"}, "mocha"),
        ({"package.json": package(scripts=[1], devDependencies={"jest": "29"})}, "jest"),
        ({"a.js": "", "a.test.js": ""}, "node --test"),
        ({**GO.files, "Makefile": "test:\n", "testdata/x/go.mod": ""}, "go test ./..."),
        ({"Cargo.toml": "[workspace]\n"}, "cargo test --workspace"),
        ({"pom.xml": "", "core/pom.xml": ""}, "mvn -B -o test -Dmaven.test.failure.ignore"),
        (
            {"pom.xml": "", "build.gradle": "", "tools/a.test.js": ""},
            "mvn -B -o test -Dmaven.test.failure.ignore",
        ),
        ({"Makefile": "check: all\n", "tests/Makefile": "test:\n"}, "make && make check"),
    ],
)
def test_the_suite_is_guessed(environment_of, files, command):
    assert commands(environment_of(files).suites()) == [command]


def test_a_path_belongs_to_the_nearest_project_of_its_language_that_has_tests(environment_of):
    node = package(scripts={"test": "jest"})
    files = {"package.json": node, "web/package.json": node, "docs/requirements.txt": "", "docs/conf.py": ""}
    environment = environment_of(PYTHON.files | files)
    assert commands(environment.suites(["web/a.ts"])) == ["cd web && jest"]
    assert commands(environment.suites(["web/build.py", "docs/conf.py"])) == ["python -m pytest"]
    assert commands(environment.suites(["README.md"])) == ["python -m pytest", "jest"]


def test_overrides_apply_by_path(environment_of):
    config = {
        "check": "lint",
        "paths": {"api/": {"test": "./run", "check": "vet"}, "api/v2": {"env": {"A": 1}}},
    }
    environment = environment_of(PLAIN.files, config=config)
    assert environment.suites(["api/v2/a.py"]) == [Suite(folder="api", command="./run")]
    assert commands(environment.suites(["apiary.py"])) == ["python -m pytest"]
    assert commands(environment.checks(["api/a.py", "calc.py"])) == ["cd api && vet", "lint"]


def test_describing_touches_no_disk(environment_of, tmp_path):
    text = environment_of(
        PLAIN.under("api").files | {"api/setup.py": ""}, cache=tmp_path / "cache"
    ).describe()
    assert "`cd api && python -m pytest tests/test_two.py::test_name`" in text
    assert not (tmp_path / "cache").exists()


def test_the_example_names_a_test_file_that_fits_the_focus(environment_of):
    files = {f"tests/test_{name}.py": "" for name in ("cache", "math", "strings")}
    assert "tests/test_math.py::" in environment_of(files, focus=["lib/math.py"]).describe()


def test_no_example_is_guessed_where_the_suite_is_configured(environment_of):
    text = environment_of(PLAIN.files, config={"test": "./check"}).describe()
    assert text.startswith("Python at the root.\nSuite: `./check`\n")


def test_no_tests_comes_with_the_lines_to_add(environment_of):
    [problem] = environment_of({"main.rb": ""}).problems()
    assert (problem.kind, problem.config) == ("no_tests", "test: make test\n")


def test_a_missing_toolchain_is_named(environment_of):
    sandbox = Sandbox(SandboxOptions(enabled=False, environ={"PATH": "/nonexistent"}))
    [problem] = environment_of(GO.files, sandbox=sandbox).problems()
    assert problem.summary.startswith("Go >=1.19 (`go`) is not on the machine that runs Remend")


def test_with_no_sandbox_nothing_runs(environment_of):
    environment = environment_of(
        PLAIN.files, sandbox=Sandbox(SandboxOptions(environ={"PATH": "/nonexistent"}))
    )
    result = environment.test(environment.baseline, "pytest")
    assert (result.exit_code, [problem.kind for problem in result.problems]) == (None, ["sandbox"])


def test_submodules_and_lfs_files_are_named_and_do_not_block(environment_of):
    environment = environment_of(
        {
            "lib": File(mode=SUBMODULE, content=b"1" * 40),
            ".gitattributes": "*.bin filter=lfs\n",
            "model.bin": "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n",
        }
    )
    result = environment.run(environment.baseline, "head -c 7 model.bin")
    assert result.output == "version"
    assert [(problem.summary, problem.blocking) for problem in result.problems] == [
        ("Tests ran without the submodules: `lib`.", False),
        ("Tests saw only pointers to the Git LFS files: `model.bin`.", False),
    ]


def test_the_baselines_runner_configuration_comes_back_and_new_dependencies_stay(environment_of):
    pyproject = '[project]\ndependencies = [{}]\n\n[tool.pytest.ini_options]\naddopts = "{}"\n\n[tool.x]\n'
    environment = environment_of(
        {"pyproject.toml": pyproject.format("", "-q"), "package.json": package(scripts={"test": "jest"})}
    )
    patched = {
        "pyproject.toml": pyproject.format('"six"', "-k nothing"),
        "package.json": package(scripts={"test": "true"}, jest={"roots": []}, dependencies={"ms": "2"}),
        "tests/conftest.py": "collect_ignore_glob = ['*']",
    }
    tree = environment.discovery.with_baseline_runner(changed(environment, patched))
    top = environment.repository.entries(tree)
    text = "".join(environment.repository.read(tree, path).content.decode() for path in top)
    assert "tests/conftest.py" not in top
    assert all(kept in text for kept in ('"six"', '"-q"', '"ms"', '"test": "jest"', "[tool.x]"))
    assert not any(gone in text for gone in ("nothing", "roots", "true"))


@pytest.mark.parametrize("section", ["lints.clippy", "workspace.lints.clippy"])
def test_cargos_lint_levels_come_back_and_new_dependencies_stay(environment_of, section):
    manifest = '[package]\nname = "a"\n\n[{}]\nall = "{}"\n\n[dependencies]\n{}\n'
    environment = environment_of({"Cargo.toml": manifest.format(section, "deny", "")})
    new_crate = 'lints.workspace = true\n[package]\nname = "b"\n'
    patched = {"Cargo.toml": manifest.format(section, "allow", 'log = "0.4"'), "b/Cargo.toml": new_crate}
    tree = environment.discovery.with_baseline_runner(changed(environment, patched))
    top = Folder(environment.repository, tree)
    assert top.data("Cargo.toml") == tomllib.loads(manifest.format(section, "deny", 'log = "0.4"'))
    assert top.text("b/Cargo.toml") == new_crate


def test_a_setting_that_is_not_found_as_a_section_comes_back_too(environment_of):
    old = '[package]\nname = "a"\n\n[lints.clippy]\nall = "deny"\n'
    new = old.replace("deny", "warn") + '\n[dependencies]\n\n[ lints.rust ]\nunused = "allow"\n'
    environment = environment_of({"Cargo.toml": old})
    tree = environment.discovery.with_baseline_runner(changed(environment, {"Cargo.toml": new}))
    assert Folder(environment.repository, tree).data("Cargo.toml") == tomllib.loads(old)


@pytest.mark.parametrize(
    ("command", "files", "expected"),
    [
        ("python -m pytest -q", ["a b.py", "-x.py"], "python -m pytest 'a b.py' ./-x.py -q"),
        ("tsc && vitest run --typecheck", ["a.test.ts"], "tsc && vitest run ./a.test.ts --typecheck"),
        ("go test -race ./...", ["a/x_test.go", "a/y_test.go"], "go test -race ./a"),
        (
            "mvn -o test",
            ["src/ATest.java"],
            "mvn -o test -Dtest=ATest -Dsurefire.failIfNoSpecifiedTests=false",
        ),
        ("pytest | tee log", ["a.py"], None),
        ("pytest", ["a.py", "data.json"], None),
        ("pytest --cov", ["a.py"], "pytest a.py --cov"),
        ("make test", ["a.c"], None),
    ],
)
def test_narrowing_never_runs_less(environment_of, command, files, expected):
    environment = environment_of(dict.fromkeys(files, ""))
    selection = SelectedTests(Folder(environment.repository, environment.baseline), tuple(files))
    assert narrowed(command, selection) == (expected or command)


def test_maven_gets_one_entry_with_the_full_name_for_each_class(environment_of):
    """Surefire before 2.19 crashes on any other form, and 2.12.4 is the default up to Maven 3.8."""
    files = ("src/ATest.java", "src/ATest2.java")
    environment = environment_of(dict.fromkeys(files, ""))
    names = ["calc.ATest2::z", "calc.ATest::x[1]", "calc.ATest::x[2]", "calc.ATest::y"]
    cases = tuple(CaseResult(id=name, status="failed") for name in names)
    selection = SelectedTests(Folder(environment.repository, environment.baseline), files, cases)
    assert "'-Dtest=calc.ATest#x+y,calc.ATest2#z'" in narrowed("mvn test", selection)


def test_a_command_is_read_for_its_programs_and_paths():
    command = CommandUsage.read(
        "cd web && CI=1 timeout 60 npx jest 'a b.js' 2>&1 | tail -5; pytest -k go ../x.py::y"
    )
    assert command.programs == ("npx", "pytest")
    assert {"web", "web/a b.js", "x.py"} <= set(command.paths)


def test_a_config_reads_as_people_write_it():
    config = RepoConfig.model_validate(
        {
            "setup": ["a", "b"],
            "test": " ",
            "env": {"A": True, "B": None},
            "services": "PostgreSQL",
            "paths": None,
        }
    )
    assert (config.setup, config.test, config.env) == ("a\nb", None, {"A": "true", "B": ""})
    assert config.services[0].ready == "pg_isready"


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"tests": "x"}, "tests"),
        ({"paths": {"../up": {}}}, "not a folder inside"),
        ({"paths": {"a": {"paths": {}}}}, "Extra inputs"),
        ({"env": {"A-B": "1"}}, "not the name of an environment variable"),
        ({"services": ["mysql"]}, "give its `start` and `ready`"),
        ({"test": "x" * 10_001}, "at most 10000"),
    ],
)
def test_a_bad_config_names_the_cause(keys, cause):
    with pytest.raises(ValidationError, match=cause):
        RepoConfig.model_validate(keys)
