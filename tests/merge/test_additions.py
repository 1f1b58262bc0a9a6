"""Both sides add to one list in code. `versions` explains how the cases are written."""

import re

import pytest

from merge import merge_file
from tests.support.merging import versions

# The result is ours and then theirs, unless a third column gives it.
MERGES = {
    "dict": ("a.py", 'A = {\n    "z": 1,\n«    "y": 2,\n¦    "b": 3,\n»}\n'),
    "sorted dict": (
        "a.py",
        'A = {"a": 1, "b": 1, "c": 1«, "z": 2¦, "m": 3»}\n',
        'A = {"a": 1, "b": 1, "c": 1, "m": 3, "z": 2}\n',
    ),
    "one value that runs code": ("a.py", 'A = {"z": 1«, "y": load()¦, "b": 3»}\n'),
    "keyword arguments": ("a.py", "ship(item«, fast=True¦, gift=False»)\n"),
    "set": ("a.py", "A = {1«, 2¦, 3»}\n"),
    "exported names": ("a.py", '__all__ = ["z"«, "y"¦, "b"»]\n'),
    "literal": ("a.py", 'A = Literal["z"«, "y"¦, "b"»]\n'),
    "annotation": ("a.py", "def f(x: int | None« | str¦ | bytes»): ...\n"),
    "class attributes": ("a.py", "class A:\n    z = 1\n«    y: int = 2\n¦    b = 3\n»"),
    "keyword-only dataclass": (
        "a.py",
        "@dataclass(kw_only=True)\nclass A:\n    z: int\n«    y: int\n¦    b: int\n»",
    ),
    "python enum": ("a.py", "class A(Enum):\n    Z = 1\n«    Y = 2\n¦    B = 3\n»"),
    "object": ("a.js", "const a = {\n  z: 1«,\n  y: 2¦,\n  b() {}»\n};\n"),
    "destructuring": ("a.js", "const { z«, y¦, b» } = props;\n"),
    "jsx attributes": ("a.jsx", 'const a = <Cart z="1"« y={2}¦ open» />;\n'),
    "union": ("a.ts", 'type A = "z" | "x"« | "y"¦ | "b"»;\n'),
    "union of lines": ("a.ts", 'type A =\n  | "z"\n  | "x"«\n  | "y"¦\n  | "b"»;\n'),
    "interface": ("a.ts", "interface A {\n  z: 1;\n«  y: 2;\n¦  b?: 3;\n»}\n"),
    "typescript enum": ("a.ts", 'enum A {\n  Z = "z",\n«  Y = "y",\n¦  B = "b",\n»}\n'),
    "annotation parameters": ("A.java", "@Table(z = 1«, y = 2¦, b = 3»)\nclass A {}\n"),
    "java fields": ("A.java", "class A {\n  int z;\n«  int y = 2;\n¦  int b;\n»}\n"),
    "caught types": ("A.java", "class A { void f() { try { g(); } catch (Z | X« | Y¦ | B» e) {} } }\n"),
    "go fields": ("a.go", "package a\n\ntype A struct {\n\tZ int\n«\tY int\n¦\tB int\n»}\n"),
    "go literal": ("a.go", "package a\n\nvar a = A{\n\tZ: 1,\n«\tY: 2,\n¦\tB: 3,\n»}\n"),
    "go constants": ("a.go", "package a\n\nconst (\n\tZ = 1\n«\tY = 2\n¦\tB = 3\n»)\n"),
    "derives": ("a.rs", "#[derive(Debug«, Clone¦, Hash»)]\nstruct A;\n"),
    "rust fields": ("a.rs", "struct A {\n    z: u8,\n«    y: u8,\n¦    b: u8,\n»}\n"),
    "rust literal": ("a.rs", "const A: S = S { z: 1«, y: 2¦, b» };\n"),
    "match arms": (
        "a.rs",
        'fn f() {\n    match x {\n        "z" => z(),\n'
        '«        "y" => y(),\n¦        "b" => b(),\n»    }\n}\n',
    ),
    "designators": ("a.c", "struct s a = {\n  .z = 1,\n«  .y = 2,\n¦  .b = 3,\n»};\n"),
    "c enum": ("a.c", "enum a {\n  Z = 1,\n«  Y = 2,\n¦  B = 3,\n»};\n"),
    "properties": ("A.cs", "class A\n{\n    int z;\n«    int Y { get; set; }\n¦    int b;\n»}\n"),
    "object initializer": ("A.cs", "var a = new A { Z = 1«, Y = 2¦, B = 3» };\n"),
    "c# named arguments": ("A.cs", "Ship(item«, fast: true¦, gift: false»);\n"),
    "kotlin properties": ("a.kt", "class A {\n    val z = 1\n«    val y = 2\n¦    var b = 3\n»}\n"),
    "kotlin named arguments": ("a.kt", "val a = ship(item«, fast = true¦, gift = false»)\n"),
    "kotlin set": ("a.kt", "val a = setOf(1«, 2¦, 3»)\n"),
    "hash": ("a.rb", "A = {\n  z: 1«,\n  y: 2¦,\n  :b => 3»\n}\n"),
    "ruby keywords": ("a.rb", "ship(item«, fast: true¦, gift: false»)\n"),
    "examples": (
        "a.rb",
        'describe A do\n  it "z" do\n  end\n«\n  it "y" do\n  end\n¦\n  it "b" do\n  end\n»end\n',
    ),
    "public before private": (
        "a.rb",
        "class A\n  def z; end\n«\n  private\n\n  def y; end\n¦\n  def b; end\n»end\n",
        "class A\n  def z; end\n\n  def b; end\n\n  private\n\n  def y; end\nend\n",
    ),
    "keyed array": ("a.php", "<?php\n$a = [\n    'z' => 1,\n«    'y' => 2,\n¦    'b' => 3,\n»];\n"),
    "php members": ("a.php", "<?php\nclass A {\n    public $z;\n«    public $y;\n¦    const B = 3;\n»}\n"),
    "php union": ("a.php", "<?php\nfunction f(int|Z«|Y¦|B» $x) {}\n"),
}

ORDER, TWICE = "its order matters", "both sides added `y`"
CONFLICTS = {
    "one key": ("a.py", """A = {"z": 1«, "y": 2¦, 'y': 3»}\n""", TWICE),
    "one keyword": ("a.py", "ship(item«, y=1¦, y=2»)\n", TWICE),
    "one attribute": ("a.jsx", 'const a = <Cart« y="1"¦» z="1"«¦ y="2"» />;\n', TWICE),
    "key and method": ("a.js", "const a = { z: 1«, y: 2¦, y() {}» };\n", TWICE),
    "one symbol": ("a.rb", "A = { z: 1«, y: 2¦, :y => 3» }\n", TWICE),
    "one php key": ("a.php", """<?php\n$a = ['z' => 1«, 'y' => 2¦, "y" => 3»];\n""", TWICE),
    "values that both run code": ("a.py", 'A = {"z": 1«, "y": next(it)¦, "b": next(it)»}\n', ORDER),
    "spread": ("a.js", "const a = { z: 1«, ...more¦, b: 3» };\n", ORDER),
    "jsx spread": ("a.jsx", 'const a = <Cart z="1"« {...more}¦ open» />;\n', ORDER),
    "positional arguments": ("a.py", "ship(item«, 1¦, 2»)\n", ORDER),
    "dataclass": ("a.py", "@dataclass\nclass A:\n    z: int\n«    y: int\n¦    b: int\n»", ORDER),
    "named tuple": ("a.py", "class A(NamedTuple):\n    z: int\n«    y: int\n¦    b: int\n»", ORDER),
    "auto": ("a.py", "class A(Enum):\n    Z = auto()\n«    Y = 5\n¦    B = auto()\n»", ORDER),
    "one value": ("a.py", "class A(Enum):\n    Z = 1\n«    Y = 2\n¦    B = 2\n»", ORDER),
    "typescript enum": ("a.ts", "enum A {\n  Z,\n«  Y,\n¦  B,\n»}\n", ORDER),
    "iota": ("a.go", "package a\n\nconst (\n\tZ = iota\n«\tY\n¦\tB\n»)\n", ORDER),
    "rust enum": ("a.rs", "enum A {\n    Z,\n«    Y,\n¦    B,\n»}\n", ORDER),
    "repr": ("a.rs", "#[repr(C)]\nstruct A {\n    z: u8,\n«    y: u8,\n¦    b: u8,\n»}\n", ORDER),
    "derived order": (
        "a.rs",
        "#[derive(Ord)]\nstruct A {\n    z: u8,\n«    y: u8,\n¦    b: u8,\n»}\n",
        ORDER,
    ),
    "c++ designators": ("a.cc", "S a = {\n  .z = 1,\n«  .y = 2,\n¦  .b = 3,\n»};\n", ORDER),
    "c# struct": ("A.cs", "struct A\n{\n    int z;\n«    int y;\n¦    int b;\n»}\n", ORDER),
    "c# enum": ("A.cs", "enum A\n{\n    Z,\n«    Y,\n¦    B,\n»}\n", ORDER),
    "data class": ("a.kt", "data class A(\n    val z: Int,\n«    val y: Int,\n¦    val b: Int,\n»)\n", ORDER),
    "kotlin enum": ("a.kt", "enum class A {\n    Z,\n«    Y,\n¦    B,\n»}\n", ORDER),
}


@pytest.mark.parametrize("case", MERGES)
def test_merges(case):
    path, text, *given = MERGES[case]
    base, ours, theirs, both = versions(text)
    merged = merge_file(base, ours, theirs, path)
    assert merged.conflicts == ()
    assert merged.content.decode() == (given[0] if given else both.decode())
    swapped = merge_file(base, theirs, ours, path)
    assert sorted(re.findall(rb"\S", swapped.content)) == sorted(re.findall(rb"\S", merged.content))


@pytest.mark.parametrize("case", CONFLICTS)
def test_conflicts(case):
    path, text, reason = CONFLICTS[case]
    base, ours, theirs, _ = versions(text)
    for sides in ((ours, theirs), (theirs, ours)):
        assert [reason in each.reason for each in merge_file(base, *sides, path).conflicts] == [True]
