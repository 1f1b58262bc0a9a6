"""What a patch's text alone tells."""

import pytest

from agents.evidence.record import MAX_OUTPUT, clip
from agents.evidence.related_test_files import related_tests
from agents.evidence.silencing import removals, silenced_checks
from agents.evidence.upgrades import undone_upgrades
from tests.support.repos import add_commit, make_repository


def commits(tmp_path, *versions):
    repository, commit = make_repository(tmp_path, versions[0])
    found = [commit]
    for files in versions[1:]:
        found.append(add_commit(repository, found[-1], files))
    return repository, *found


PYPROJECT = '[project]\ndependencies = ["a"]\n\n[tool.ruff.lint]\nselect = ["E", "F"]\n'


@pytest.mark.parametrize(
    ("path", "old", "new", "weakens"),
    [
        ("a.py", "x = y\n", "x = y  # type: ignore\n", True),
        ("a.py", "x = y  # noqa: E1\n", "x = y  # NOQA: E1, F2\n", True),
        ("a.py", "x = y  # noqa: E1\n", "x = y  # noqa\n", True),
        ("a.py", "x = y  # noqa: E1, F2\n", "x = z  # noqa: E1\n", False),
        ("a.ts", "f()\n", "// eslint-disable-next-line\nf()\n", True),
        ("a.rs", "fn f() {}\n", "#[allow(dead_code)]\nfn f() {}\n", True),
        ("A.java", "class A {}\n", '@SuppressWarnings("PMD") class A {}\n', True),
        ("A.cs", "class A {}\n", "#pragma warning disable CS0168\nclass A {}\n", True),
        ("a.rb", "x = y\n", "x = y # rubocop:disable Lint\n", True),
        ("a.php", "<?php f();\n", "<?php f(); // @phpstan-ignore-line\n", True),
        (".github/workflows/ci.yml", "steps: [lint]\n", "steps: []\n", True),
        ("web/.eslintrc.json", "{}", None, True),
        ("pyproject.toml", PYPROJECT, PYPROJECT.replace(', "F"', ""), True),
        ("pyproject.toml", PYPROJECT, PYPROJECT.replace('"a"', '"a", "b"'), False),
        ("package.json", '{"scripts": {"lint": "eslint"}}', '{"scripts": {"lint": "true"}}', True),
        ("package.json", '{"dependencies": {}}', '{"dependencies": {"a": "1"}}', False),
        ("Makefile", "CFLAGS = -Wall -Werror\n", "CFLAGS = -Wall\n", True),
        ("Makefile", "lint:\n\truff check\n", "lint:\n\truff check || true\n", True),
        ("Makefile", "CFLAGS = -Werror\n", "CFLAGS = # -Werror\n", True),
        ("CMakeLists.txt", "add_compile_options(-Werror)\n", "add_compile_options(-Wall)\n", True),
        ("meson.build", "c_args: ['-Wall', '-Werror']\n", "c_args: ['-Wall', '-Wextra']\n", True),
        ("meson.build", "options: ['werror=true']\n", "options: ['werror=false']\n", True),
        ("meson.build", "options: ['werror=false']\n", "options: ['werror=true']\n", False),
        ("meson.build", "c_args: ['-Wall']\n", "c_args: ['-Wextra', '-Wall']\n", False),
        ("lib/BUILD", 'copts = ["-Werror"]\n', 'copts = ["-Werror", "-Wno-unused"]\n', True),
        ("build.rs", 'cc.flag("-Werror");\n', "\n", True),
        (".cargo/config.toml", 'rustflags = ["-Dwarnings"]\n', "rustflags = []\n", True),
        ("A.csproj", "<TreatWarningsAsErrors>true<", "<TreatWarningsAsErrors>false<", True),
        ("README.md", "Build with -Werror.\n", "Build it.\n", False),
        ("cli.py", "FLAGS = []\n", "FLAGS = ['--ignore']\n", False),
        ("Makefile", "SOURCES = a.c\n", "SOURCES = a.c b.c\n", False),
    ],
)
def test_silenced_checks(tmp_path, path, old, new, weakens):
    assert bool(silenced_checks(*commits(tmp_path, {path: old, "other": ""}, {path: new}))) is weakens


def test_deleting_the_file_that_a_check_complained_of_is_no_fix(tmp_path):
    history = commits(
        tmp_path, {"a.py": "import os\n", "b.py": "x", "c.py": "x"}, {"a.py": None, "b.py": None}
    )
    assert removals(*history, "a.py:1:8: F401") == ["The patch removes a.py, which the check complained of."]


@pytest.mark.parametrize(
    ("patch", "undoes"),
    [
        ({"requirements.txt": "lib==1.4\nother==1.0\n"}, True),
        ({"requirements.txt": "lib<2\nother==1.0\n"}, True),
        ({"constraints.txt": "Lib<2\n"}, True),
        ({"uv.lock": 'name = "lib"\nversion = "1.4"\n'}, True),
        ({"package.json": '{\n"dependencies": {\n"kit": "^5.0.0"},\n"overrides": {"kit": "4.0.0"}}'}, True),
        ({"requirements.txt": "lib==2.0\nother==1.4\nnew==3.0\n"}, False),
        ({"app.py": "import lib\n"}, False),
    ],
)
def test_undoing_an_upgrade(tmp_path, patch, undoes):
    def versions(lib, kit):
        return {
            "requirements.txt": f"lib=={lib}\nother==1.0\n",
            "uv.lock": f'name = "lib"\nversion = "{lib}"\n',
            "package.json": f'{{\n"dependencies": {{\n"kit": "^{kit}"}}}}',
        }

    history = commits(tmp_path, versions("1.4", "4.0.0"), versions("2.0", "5.0.0"), patch)
    assert bool(undone_upgrades(*history)) is undoes


def test_related_tests_come_nearest_first(tmp_path):
    files = {
        "tests/test_cli.py": "from app.lexer import lex",
        "tests/test_lexer.py": "",
        "tests/test_other.py": "flexer",
        "tests/conftest.py": "import lexer",
    }
    repository, commit = make_repository(tmp_path, files)
    assert related_tests(repository, commit, ["app/lexer.py"]) == ["tests/test_lexer.py", "tests/test_cli.py"]


def test_long_output_keeps_its_start_and_end():
    clipped = clip("start" + "x" * 100_000 + "end")
    assert (clipped[:5], clipped[-3:]) == ("start", "end")
    assert MAX_OUTPUT - 5 < len(clipped) <= MAX_OUTPUT
    assert f"{100_008 - clipped.count('x') - 8:,} characters cut" in clipped
