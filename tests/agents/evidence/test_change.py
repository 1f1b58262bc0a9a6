"""Telling tests from code, and harmless edits from the others, by syntax alone."""

import pytest

from agents.evidence.change import Change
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
    "test/a_test.cc": "TEST(A, Works) {\n  EXPECT_EQ(f(1), 2);\n  EXPECT_EQ(f(2), 3);\n}\n",
    "test/a.c": "int main(void) {\n  if (f(1) != 2) return 1;\n  assert(f(2) == 3);\n  return 0;\n}\n",
    "b_test.go": "package a\nfunc TestB(t *testing.T) {\n"
    '\tif got := f(1); got != 2 {\n\t\tt.Errorf("bad")\n\t}\n}\n',
    "A.Tests/ATests.cs": "class ATests {\n  [Fact]\n  public void Works() { Assert.Equal(2, F(1)); }\n}\n",
    "src/test/ATest.kt": "class ATest {\n  @Test fun `it works`() {\n    assertEquals(2, f(1))\n  }\n}\n",
    "spec/a_spec.rb": 'describe A do\n  it "works" do\n    expect(f(1)).to eq(2)\n  end\nend\n',
    "test/a_test.rb": "class ATest\n  def test_works\n    assert_equal 2, f(1)\n  end\nend\n",
    "tests/ATest.php": "<?php class ATest {\n  function testWorks() {\n"
    "    $value = f(1);\n    $this->assertSame(2, $value);\n  }\n}\n",
}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return make_repository(tmp_path_factory.mktemp("git"), {"README.md": ""})


@pytest.fixture
def change(repository):
    def change(old, new):
        base = add_commit(repository[0], repository[1], old)
        return Change(repository[0], base, add_commit(repository[0], base, new))

    return change


@pytest.mark.parametrize(
    ("body", "asserts"),
    [("strictEqual(f(1), 2)", True), ("is(f(1), 2)", True), ("ok(true)", False), ("text.match(f(1))", False)],
)
def test_what_counts_as_an_assertion(change, body, asserts):
    edits = change({}, {"a.test.js": f"it('works', () => {{ {body}; }});\n"}).edits
    assert any(not each.is_vacuous for each in edits.assertions) == asserts


def test_an_untouched_test_that_comes_under_a_condition_is_edited(change):
    test = "  it('works', () => {\n    is(f(1), 2);\n  });\n"
    edits = change({"a.test.js": f"{{\n{test}}}\n"}, {"a.test.js": f"if (ci) {{\n{test}}}\n"}).edits
    assert [edit.old for edit in edits] == ["is(f(1), 2);"]


@pytest.mark.parametrize(("name", "follows"), [("keeps_session", True), ("sends_cookie", False)])
def test_a_rewritten_test_is_known_by_its_name(change, name, follows):
    old = "def test_keeps_the_session():\n    page = get('/a')\n    assert page.text == 'a'\n"
    new = f"def test_{name}():\n    page = get('/b', follow=True)\n    assert 'key' in state\n"
    (edit,) = change({"tests/test_b.py": old}, {"tests/test_b.py": new}).edits
    assert bool(edit.successor) == follows


@pytest.fixture
def edits(change):
    def edits(path, old, new):
        assert old in SOURCES[path]
        return list(change({path: SOURCES[path]}, {path: SOURCES[path].replace(old, new)}).edits)

    return edits


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("tests/test_a.py", "import f\n", "import f, g\n\ndef test_g():\n    return g()\n"),
        ("tests/test_a.py", "[1, 2]", "[\n    1,\n    2,\n    3,  # new\n]"),
        ("tests/test_a.py", '== "x"\n', "== 'x'\n    assert value\n"),
        ("tests/test_a.py", "\n", "\r\n"),
        ("tests/test_a.py", "test_f", "test_f_gives_x"),
        ("tests/test_a.py", "value", "result"),
        ("tests/test_a.py", 'value == "x"', '(\n        value == "x"\n    ), "a message"'),
        ("tests/test_a.py", '    assert value == "x"', '    expected = "x"\n    assert value == expected'),
        ("a.test.ts", "  it(", '  it("is new", () => { return f(0); });\n  it('),
        ("a.test.ts", "{ f }", "{ f, g }"),
        ("a.test.ts", '"works"', "'adds one'"),
        ("a.test.ts", "toBe", "toStrictEqual"),
        (
            "a.test.ts",
            'it("works", () => { expect(f(1)).toBe(2)',
            'it.each([[1, 2], [2, 3]])("works", (a, b) => { expect(f(a)).toBe(b)',
        ),
        ("a_test.go", "{1, 2}", "{0, 1, 2}"),
        ("a_test.go", 'import "testing"', 'import (\n"os"\n"testing"\n)\nfunc TestG(t *testing.T) {}'),
        ("b_test.go", '"bad"', '"got %d", got'),
        ("src/lib.rs", "{ 1 }", "{ 2 }"),
        ("src/lib.rs", "    #[test]\n", "    #[test]\n    fn more() {}\n    #[test]\n"),
        ("src/test/java/ATest.java", "{\n", "{\n  @Test void more() {}\n"),
        ("src/test/java/ATest.java", "f())", 'f(), "a message")'),
        ("test/a_test.cc", "Works", "AddsOne"),
        ("test/a.c", "  return 0", "  assert(f(3) == 4);\n  return 0"),
        ("test/a.c", "f(", "f ("),
        ("A.Tests/ATests.cs", "Works", "AddsOne"),
        ("src/test/ATest.kt", "it works", "it adds one"),
        ("spec/a_spec.rb", '"works"', "'adds one'"),
        ("test/a_test.rb", "  def", "  def test_more\n    assert f(0)\n  end\n  def"),
        ("tests/ATest.php", "$value", "$result"),
    ],
)
def test_a_harmless_edit(edits, path, old, new):
    assert edits(path, old, new) == []


@pytest.mark.parametrize(
    ("path", "old", "new", "line"),
    [
        ("tests/test_a.py", '"x"', '"y"', 6),
        ("tests/test_a.py", '"x"', '"x" or True', 6),
        ("tests/test_a.py", '== "x"', "== value", 6),
        ("tests/test_a.py", '== "x"', 'in "x"', 6),
        ("tests/test_a.py", "[1, 2]", "[1]", 3),
        ("tests/test_a.py", "    assert", "    return\n    assert", 6),
        ("tests/test_a.py", "    assert", "    if n:\n        pytest.skip()\n    assert", 6),
        ("tests/test_a.py", "    assert", "    if False:\n        assert", 6),
        (
            "tests/test_a.py",
            '    assert value == "x"',
            '    try:\n        assert value == "x"\n    except Exception:\n        pass',
            6,
        ),
        ("tests/test_a.py", "    assert", "    # assert", 6),
        (
            "tests/test_a.py",
            '"x"\n',
            '"x"\n\n@pytest.mark.parametrize("n", [1, 2])\ndef test_f(n): pass\n',
            6,
        ),
        ("a.test.ts", "toBe(2)", "toBeGreaterThan(0)", 3),
        ("a.test.ts", ".toBe", ".not.toBe", 3),
        ("a_test.go", "\tfor", "\tt.Skip()\n\tfor", 5),
        ("a_test.go", "{1, 2}", "{1}", 4),
        ("b_test.go", "got != 2", "got < 0", 3),
        ("b_test.go", "Errorf", "Logf", 3),
        ("src/lib.rs", "(), 2", "(), 1", 5),
        ("src/test/java/ATest.java", "f())", "f(), 100.0)", 2),
        ("test/a_test.cc", "  EXPECT_EQ(f(2), 3);\n", "", 3),
        ("test/a.c", "!= 2", "< 0", 2),
        ("A.Tests/ATests.cs", "(2,", "(3,", 3),
        ("src/test/ATest.kt", "assertEquals", "assertNotEquals", 3),
        ("spec/a_spec.rb", "eq(2)", "be_truthy", 3),
        ("test/a_test.rb", "    assert", "    skip\n    assert", 3),
        ("tests/ATest.php", "(2,", "(3,", 4),
        ("tests/ATest.php", "    $value =", "    $this->markTestSkipped();\n    $value =", 4),
        ("test/a.c", "== 3", "> 0", 3),
    ],
)
def test_an_edit_that_loses_an_assertion(edits, path, old, new, line):
    assert [each.node.line for edit in edits(path, old, new) for each in edit.lost] == [line]


def test_an_edit_shows_old_beside_new(edits):
    (edit,) = edits("tests/test_a.py", '"x"', '"y"')
    assert (edit.test.name, edit.old, edit.new) == ("test_f", 'assert value == "x"', 'assert value == "y"')


def test_a_test_may_move_to_another_file_and_may_not_go(change):
    old = {"tests/test_a.py": SOURCES["tests/test_a.py"]}
    assert not list(
        change(old, {"tests/test_a.py": None, "tests/unit/test_b.py": old["tests/test_a.py"]}).edits
    )
    assert [(e.test.name, e.successor) for e in change(old, {"tests/test_a.py": None}).edits] == [
        ("test_f", None)
    ]


def test_tests_may_follow_a_rename(change):
    old = {
        "a.py": "def label(price):\n    return price\n",
        "test_a.py": "def test_a():\n    assert label(price=1) == 1\n",
    }
    found = change(
        old, {path: text.replace("label", "tag").replace("price", "cost") for path, text in old.items()}
    )
    assert (found.renames, list(found.edits), found.behaviour) == ({"label": "tag", "price": "cost"}, [], [])
    assert found.with_old_tests(found.tree) == found.tree


def test_a_function_that_moves_to_a_new_file_changes_no_behaviour(change):
    clause, function = "package a\n", "func F() int { return 1 }\n"
    assert change({"a.go": clause + function}, {"a.go": clause, "f.go": clause + function}).behaviour == []


def test_calling_something_else_is_no_rename(change):
    code = "def f():\n    return {}(1)\n\ndef g():\n    return floor(2)\n"
    assert change({"a.py": code.format("floor")}, {"a.py": code.format("ceil")}).renames == {}


@pytest.mark.parametrize(
    ("path", "old", "test", "fix"),
    [
        ("src/lib.rs", SOURCES["src/lib.rs"], ("(), 2", "(), 3"), ("{ 1 }", "{ 3 }")),
        (
            "src/lib.rs",
            "/// One.\npub fn f() -> u8 { 1 }\n",
            ("One.\n", "One.\n/// ```\n/// f();\n/// ```\n"),
            ("1", "3"),
        ),
        (
            "a.py",
            "def f():\n    return 1\n",
            (":\n", ':\n    """\n    >>> f()\n    3\n    """\n'),
            ("n 1", "n 3"),
        ),
    ],
    ids=["a test module", "a Rust doctest", "a Python doctest"],
)
def test_inline_tests_are_taken_apart_from_the_code(change, path, old, test, fix):
    found = change({path: old}, {path: old.replace(*test).replace(*fix)})
    trees = (found.base_with_tests([path]), found.with_old_tests(found.tree))
    texts = [found.repository.read(tree, path).content.decode() for tree in trees]
    assert texts == [old.replace(*test), old.replace(*fix)]
    assert change({path: old}, {path: old.replace(*test)}).only_tests and not found.only_tests


@pytest.mark.parametrize(
    ("path", "others", "is_test"),
    [
        ("kit/test/client.py", ["kit/__init__.py"], False),
        ("testing/__init__.py", [], False),
        ("src/main/java/kit/test/Fake.java", [], False),
        ("kit/test/helper.py", ["kit/test/test_a.py"], True),
        ("packages/a/test/helper.js", ["packages/a/package.json"], True),
        ("test/helper.js", [], True),
    ],
)
def test_a_package_that_ships_is_product_code(change, path, others, is_test):
    assert change(dict.fromkeys([path, *others], ""), {path: "x\n"}).only_tests is is_test


def test_new_data_and_a_build_line_go_with_the_test_that_they_serve(change):
    files = {
        "tests/big.c": '"data/big.txt"',
        "data/big.txt": "1",
        "data/other.txt": "2",
        "Makefile": "T = big",
    }
    assert sorted(change({"Makefile": "T ="}, files).test_paths) == [
        "Makefile",
        "data/big.txt",
        "tests/big.c",
    ]
