"""Edits that do not touch, and yet do not add up. `versions` explains how the cases are written."""

import pytest

from merge import merge_file
from tests.support.merging import versions

GAP = "\n\n\n"


def ship(parameters, call):
    return f"def ship({parameters}):\n    pass{GAP}def main():\n    start()\n«¦    ship({call})\n»"


def chain(*branches):
    return " else ".join(f"if ({each}()) {{\n  handle_{each}();\n}}" for each in branches) + "\n"


MISFIT = "changed the parameters of `ship`"
CONFLICTS = {
    "new parameter": ("a.py", ship("item«, fast¦»", "1"), MISFIT),
    "dropped parameter": ("a.py", ship("item«, fast¦¦, fast»", "1, 2"), MISFIT),
    "dropped keyword": ("a.py", ship("item«, fast=1¦¦, fast=1»", "1, fast=2"), MISFIT),
    "shifted parameter": ("a.py", ship("item«, gift=0¦», fast=1", "1, 2"), MISFIT),
    "keyword only": ("a.py", ship("item«, *¦», fast=1", "1, 2"), MISFIT),
    "constructor": (
        "a.py",
        f"class ship:\n    def __init__(self«, item¦»):\n        pass{GAP}start()\n«¦ship()\n»",
        MISFIT,
    ),
    "typescript": ("a.ts", f"function ship(a: A«, b: B¦») {{}}{GAP}start();\n«¦ship(1);\n»", MISFIT),
    "java": (
        "A.java",
        f"class A {{\nvoid ship(A a«, B b¦») {{}}{GAP}void f() {{ «¦ship(1);» }}\n}}\n",
        MISFIT,
    ),
    "go": ("a.go", f"package a\nfunc ship(a«, b¦» int) {{}}{GAP}func f() {{ «¦ship(1)» }}\n", MISFIT),
    "rust": ("a.rs", f"fn ship(a: A«, b: B¦») {{}}{GAP}fn f() {{ «¦ship(1);» }}\n", MISFIT),
    "c": ("a.c", f"void ship(int a«, int b¦») {{}}{GAP}void f(void) {{ «¦ship(1);» }}\n", MISFIT),
    "c#": ("A.cs", f"class A {{\nvoid ship(A a«, B b¦») {{}}{GAP}void F() {{ «¦ship(1);» }}\n}}\n", MISFIT),
    "kotlin": ("a.kt", f"fun ship(a: A«, b: B¦») {{}}{GAP}fun f() {{ «¦ship(1)» }}\n", MISFIT),
    "ruby": ("a.rb", f"def ship(a«, b:¦»)\nend{GAP}start\n«¦ship(1)\n»", MISFIT),
    "php": ("a.php", f"<?php\nfunction ship($a«, $b¦») {{}}{GAP}start();\n«¦ship(1);\n»", MISFIT),
    "function of another file": ("a.py", f"ship(1«, 0¦»)\nship(2«, 0¦»){GAP}start()\n«¦ship(3)\n»", MISFIT),
    "other type": (
        "a.rs",
        f"fn ship(a: «Id¦Order¦Id») {{}}\nfn f() {{ ship(«id¦order¦id») }}{GAP}fn g() {{ «¦ship(id)» }}\n",
        MISFIT,
    ),
    "other result": (
        "a.go",
        "package a\nfunc size() «int¦error¦int» {\n\tone()\n\ttwo()\n«¦\tif done {\n\t\treturn 2\n\t}\n»"
        "\tthree()\n\tfour()\n\treturn «1¦nil¦1»\n}\n",
        "changed what `size` returns",
    ),
    "arguments added by both": ("a.py", "ship(«0, ¦»item«¦, 1, 2»)\n", "number of arguments"),
    "other callee": ("a.py", "«ship¦send¦ship»(item«¦, 1»)\n", "calls another function"),
    "rows of another form": (
        "a.py",
        "A = [\n" + "".join(f"    ({n}«, 0¦»),\n" for n in range(3)) + "«¦    (9,),\n»]\n",
        "every row",
    ),
    "php field": (
        "a.php",
        f"<?php\nclass A {{\n«  private $tax;\n¦¦  private $tax;\n»{GAP}"
        "  function f() { «¦$this->tax;» }\n}\n",
        "began to use",
    ),
}
MERGES = {
    "optional parameter": ("a.py", ship("item«, fast=1¦»", "1")),
    "any number": ("a.py", ship("item«, *more¦»", "1")),
    "spread": ("a.py", ship("item«, fast¦»", "*pair")),
    "overload": (
        "A.java",
        f"class A {{\n«void ship(A a, B b) {{}}\n¦»void ship(A a) {{}}{GAP}void f() {{ «¦ship(1);» }}\n}}\n",
    ),
    "named argument": ("a.kt", f"fun ship(«a: A = A(), ¦»b: B) {{}}{GAP}fun f() {{ «¦ship(b = B())» }}\n"),
}


@pytest.mark.parametrize("case", CONFLICTS)
def test_conflicts(case):
    path, text, reason = CONFLICTS[case]
    base, ours, theirs, _ = versions(text)
    for sides in ((ours, theirs), (theirs, ours)):
        assert [reason in each.reason for each in merge_file(base, *sides, path).conflicts] == [True]


@pytest.mark.parametrize("case", MERGES)
def test_a_call_that_still_fits_merges(case):
    path, text = MERGES[case]
    *sides, both = versions(text)
    assert merge_file(*sides, path).content == both


def test_a_comment_takes_the_side_that_made_all_of_the_other_s_edits():
    base, ours, theirs, _ = versions("# Ships «an¦one¦one» item «now¦now¦today».\nship()\n")
    assert merge_file(base, ours, theirs, "a.py").content == theirs
    assert not merge_file(base, ours.replace(b"one", b"this"), theirs, "a.py").clean


def test_a_branch_that_both_sides_added_to_a_chain_is_not_repeated():
    texts = chain(*"abcde"), chain(*"ancbde"), chain(*"anbcde")
    merged = merge_file(*(text.encode() for text in texts), "a.js")
    assert not merged.clean or merged.content.count(b"handle_n") == 1


def test_a_conditional_does_not_end_up_around_another_row():
    def table(*rows):
        lines = (row if row.startswith("#") else f"  {{ {row}, 0 }}," for row in rows)
        return "\n".join(["struct s table[] = {", *lines, "};\n"]).encode()

    ours = table(*"abc", "#ifndef APPLE", "d", "#endif", *"efg")
    merged = merge_file(table(*"abcdefg"), ours, table(*"dabcgef"), "a.c")
    assert not merged.clean or b"#ifndef APPLE\n  { d, 0 },\n#endif" in merged.content


def test_a_removed_statement_does_not_come_back_in_code_that_moved():
    ship, rest = "def ship(item):\n", "    send(item)\n\n\ndef hold(item):\n    check(item)\n"
    check = "    check(item)\n"
    texts = ship + check + rest, f"def prepare(item):\n{check}\n\n{ship}{rest}", ship + rest
    merged = merge_file(*(text.encode() for text in texts), "a.py")
    assert "bring back `check(item)`" in merged.conflicts[0].reason
