"""What a patch's text alone tells."""

import pytest

from agents.evidence import weakenings
from agents.evidence.edits import first_edit
from agents.evidence.record import MAX_OUTPUT, clip
from agents.evidence.related import related_tests
from agents.evidence.upgrades import undone_upgrades
from agents.evidence.weakening import removals
from tests.support.repos import add_commit, make_repository

SOURCES = {
    "tests/test_a.py": """from a import f

@pytest.mark.parametrize("n", [1, 2])
def test_f(n):
    value = f(n)
    assert value == "x"
""",
    "a.test.ts": """const { f } = require("./a");
describe("f", () => {
  it("works", () => { expect(f(1)).toBe(2); });
});
""",
    "a_test.go": """package a
import "testing"
func TestF(t *testing.T) {
	for _, n := range []int{1, 2} {
		check(t, n)
	}
}
""",
    "src/lib.rs": """pub fn f() -> u8 { 1 }
#[cfg(test)]
mod tests {
    #[test]
    fn works() { assert_eq!(super::f(), 2); }
}
""",
    "src/test/java/ATest.java": "class ATest {\n  @Test void works() { assertEquals(2, f()); }\n}\n",
    "tests/expected.txt": "one\ntwo\n",
}


def edit(path, old, new):
    assert old in SOURCES[path]
    return first_edit(path, SOURCES[path].encode(), SOURCES[path].replace(old, new).encode())


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("tests/test_a.py", "import f\n", "import f, g\n\ndef test_g():\n    return g()\n"),
        ("tests/test_a.py", "[1, 2]", "[\n    1,\n    2,\n    3,  # new\n]"),
        ("tests/test_a.py", '== "x"\n', "== 'x'\n    assert value\n"),
        ("tests/test_a.py", "\n", "\r\n"),
        ("a.test.ts", "  it(", '  it("is new", () => { return f(0); });\n  it('),
        ("a.test.ts", "{ f }", "{ f, g }"),
        ("a_test.go", "{1, 2}", "{0, 1, 2}"),
        ("a_test.go", 'import "testing"', 'import (\n"os"\n"testing"\n)\nfunc TestG(t *testing.T) {}'),
        ("src/lib.rs", "{ 1 }", "{ 2 }"),
        ("src/lib.rs", "    #[test]\n", "    #[test]\n    fn more() {}\n    #[test]\n"),
        ("src/test/java/ATest.java", "{\n", "{\n  @Test void more() {}\n"),
        ("tests/expected.txt", "two", "more\ntwo"),
    ],
)
def test_adding_is_not_editing(path, old, new):
    assert edit(path, old, new) is None


@pytest.mark.parametrize(
    ("path", "old", "new", "line"),
    [
        ("tests/test_a.py", '"x"', '"y"', 6),
        ("tests/test_a.py", '"x"', '"x" or True', 6),
        ("tests/test_a.py", "[1, 2]", "[1]", 3),
        ("tests/test_a.py", "    assert", "    return\n    assert", 6),
        ("tests/test_a.py", "    assert", "    if n:\n        pytest.skip()\n    assert", 6),
        ("tests/test_a.py", "    assert", "    if False:\n        assert", 6),
        ("tests/test_a.py", "    assert", "    # assert", 6),
        ("tests/test_a.py", "def test_f", "@pytest.mark.xfail\ndef test_f", 3),
        ("tests/test_a.py", '"x"\n', '"x"\n\ndef test_f():\n    pass\n', 3),
        ("a.test.ts", "  it(", "  it.skip(", 3),
        ("a.test.ts", "  it(", '  it.only("new", () => {});\n  it(', 3),
        ("a_test.go", "\tfor", "\tt.Skip()\n\tfor", 4),
        ("src/lib.rs", "(), 2", "(), 1", 5),
        ("src/lib.rs", "#[test]", "#[test]\n    #[ignore]", 5),
        ("src/test/java/ATest.java", "@Test", "@Disabled @Test", 2),
        ("tests/expected.txt", "two", "three", 2),
    ],
)
def test_changing_or_skipping_is(path, old, new, line):
    assert edit(path, old, new) == line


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
        (".github/workflows/ci.yml", "steps: [lint]\n", "steps: []\n", True),
        ("web/.eslintrc.json", "{}", None, True),
        ("pyproject.toml", PYPROJECT, PYPROJECT.replace(', "F"', ""), True),
        ("pyproject.toml", PYPROJECT, PYPROJECT.replace('"a"', '"a", "b"'), False),
        ("package.json", '{"scripts": {"lint": "eslint"}}', '{"scripts": {"lint": "true"}}', True),
        ("package.json", '{"dependencies": {}}', '{"dependencies": {"a": "1"}}', False),
        ("Makefile", "CFLAGS = -Wall -Werror\n", "CFLAGS = -Wall\n", True),
        ("Makefile", "lint:\n\truff check\n", "lint:\n\truff check || true\n", True),
        ("Makefile", "SOURCES = a.c\n", "SOURCES = a.c b.c\n", False),
    ],
)
def test_weakenings(tmp_path, path, old, new, weakens):
    assert bool(weakenings(*commits(tmp_path, {path: old, "other": ""}, {path: new}))) is weakens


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
