import json
import os

import pytest

from agents.code.search import occurrences
from agents.errors import ToolError
from agents.project.paths import is_test
from agents.workspace.repository import LINK, SUBMODULE, File

BOUND = 17_000
METHODS = "".join(f"    def step_{n}(self, value):\n        return value + {n}\n" for n in range(1500))


def test_a_class_comes_whole_while_it_fits_and_then_as_an_outline(view_of):
    short, long = ("class Walk:\n" + METHODS[: METHODS.index(f"    def step_{n}(")] for n in (95, 300))
    assert "191|        return value + 94" in view_of({"a.py": short}).search_symbol("Walk")
    found = view_of({"a.py": long}).search_symbol("Walk")
    assert "  2-3 method step_0" in found
    assert "return" not in found
    assert "This is an outline" in found


def test_a_long_file_comes_with_its_outline_and_a_rare_match_with_its_function(view_of):
    view = view_of({"a.py": "class Walk:\n" + METHODS[: METHODS.index("    def step_300(")]})
    assert "400-401 " in view.read_file("a.py")
    assert "400|    def step_199(self, value):" in view.search_text(r"\+ 199$")


def test_a_go_type_comes_with_its_methods(view_of):
    view = view_of({"a.go": "package a\ntype Set struct{}\nfunc (s Set) Len() int { return 0 }\n"})
    assert "3-3 func (s Set) Len() int" in view.search_symbol("Set")


def test_several_short_definitions_come_in_full(view_of):
    view = view_of({f"m{n}.py": f"def run():\n    return {n}" for n in range(5)})
    assert view.search_symbol("run").count("2|    return") == 5


def test_many_definitions_come_as_a_list_with_source_before_tests(view_of):
    files = {f"{folder}/m{n}.py": "def run(): pass" for folder in ("docs", "tests", "zoo") for n in range(15)}
    rows = view_of(files).search_symbol("run").split("\n")
    assert rows[:2] == ["45 definitions of run:", "zoo/m0.py:1-1 function run: def run()"]
    assert rows[16].startswith("tests/")
    assert rows[-1] == "[15 more definitions were cut. Give `within` to narrow them.]"


@pytest.mark.parametrize(
    "arguments",
    [
        ["Lexer.next"],
        ["Lexer::next"],
        ["Lexer#next"],
        ["def Lexer.next(self)"],
        ["lexer.NEXT"],
        ["lang.scan.Lexer.next"],
        ["next", "Lexer"],
        ["next", "./lang/"],
        ["next", "scan.py"],
        ["next", "lang.scan"],
        ["next", "**/s*.py"],
    ],
)
def test_a_name_may_be_spelled_and_narrowed_in_many_ways(view_of, arguments):
    files = {
        "lang/scan.py": "class Lexer:\n  def next(self): pass",
        "b.py": "class Page:\n  def next(self): pass",
    }
    found = view_of(files).search_symbol(*arguments)
    assert found == "lang/scan.py:2-2 method Lexer.next\n2|  def next(self): pass"


def test_a_miss_suggests_near_names_and_paths(view_of):
    view = view_of({"pkg/reader.py": "class Base:\n  def read_header(self): pass\nclass Child(Base): pass"})
    for missing in ("read_headers", "readHeader", "header", "Child.read_header"):
        assert "Near misses:\n  pkg/reader.py:2-2 method Base.read_header" in view.search_symbol(missing)
    assert "Base.read_header" in view.find_references("read_headr")
    assert "It is defined at pkg/reader.py:2-2" in view.find_references("read_header")
    for tool in (view.read_file, view.outline, view.locate, view.list_files):
        with pytest.raises(ToolError, match=r"Near misses: pkg/reader\.py"):
            tool("src/Reader.py")


def test_every_answer_is_bounded_and_says_what_was_cut(view_of):
    files = {"big.py": f"class Walk:\n{METHODS}", "line.txt": "x" * 50_000 + "needle\n"}
    view = view_of(files | {f"many/m{n}.py": "print(value)" for n in range(210)})
    for answer in [
        view.read_file("big.py"),
        view.read_file("line.txt"),
        view.outline("big.py"),
        view.search_symbol("Walk"),
        view.search_text("value"),
        view.search_text("needle"),
        view.find_references("value"),
        view.list_files("many"),
        view.locate("big.py").source,
    ]:
        assert len(answer) < BOUND
        assert " cut" in answer
    assert "needle" in view.search_text("needle")
    assert view.list_files() == "many/ (210 files)\nbig.py\nline.txt"


def test_search_text_reaches_tests_and_other_files_and_forgives_a_literal(view_of):
    view = view_of({"tests/test_a.py": "area(width)\r\n", "conf/app.yml": "Timeout: 3\n"})
    assert "tests/test_a.py\n    1|area(width)" in view.search_text(r"width\)$")
    assert "only as plain text" in view.search_text("area(width)")
    assert "1|Timeout: 3" in view.search_text("timeout", "*.yml")
    assert view.search_text("timeout", "tests") == "No match in 1 file."


@pytest.mark.parametrize("pattern", ["area(", "", "a" * 2000, "(" * 400, "((a{999}){999}){999}", "(?au)a"])
def test_a_bad_pattern_is_an_error(view_of, pattern):
    with pytest.raises(ToolError):
        view_of({"a.txt": "a"}).search_text(pattern)


def test_a_slow_pattern_is_an_error(view_of, monkeypatch):
    monkeypatch.setattr(occurrences, "MATCH_SECONDS", 0.05)
    with pytest.raises(ToolError, match="too slow"):
        view_of({"a.txt": "a" * 80 + "!"}).search_text("(a|aa)+$")


def test_odd_files_never_stop_the_index(view_of):
    odd = os.fsdecode(b"caf\xe9.py")
    view = view_of(
        {
            "broken.py": "def sound(): pass\n\ndef (((:\n",
            "binary.c": b"int sound() {}\0\xff",
            "huge.js": "function sound() {}\n" + "// filler\n" * 450_000,
            "app.js": "function sound(){};" * 500,
            "deep.js": "[\n" * 20_000,
            "empty.go": "",
            odd: b"def latin():\n    return '\xe9'\n",
            "wide.py": "def wide():\r\n    pass\r\n".encode("utf-16"),
            "marked.py": "\ufeffdef größe():\r\n    pass\r\ngröße()\r\n",
            "link.py": File(mode=LINK, content=b"broken.py"),
            "module": File(mode=SUBMODULE, content=b"1" * 40),
        }
    )
    assert view.search_symbol("sound") == "broken.py:1-1 function sound\n1|def sound(): pass"
    assert view.search_symbol("latin") == "café.py:1-2 function latin\n1|def latin():\n2|    return 'é'"
    assert view.search_symbol("wide").endswith("1|def wide():\n2|    pass")
    assert "3|größe()" in view.find_references("größe")
    assert "2|    return 'é'" in view.read_file("café.py")
    assert view.read_file("huge.js", 1, 1).endswith("1|function sound() {}")
    assert view.read_file("empty.go") == "empty.go is empty."
    assert "link.py (link)" in json.dumps(view.list_files(), ensure_ascii=False).encode().decode()
    for path, cause in [("binary.c", "binary"), ("link.py", "link to broken.py"), ("module", "submodule")]:
        with pytest.raises(ToolError, match=cause):
            view.read_file(path)


def test_a_parse_that_takes_too_long_leaves_the_text_searchable(view_of, monkeypatch):
    monkeypatch.setattr("merge.languages.MAX_PARSE_SECONDS", -1)
    view = view_of({"a.py": "def slow(): pass"})
    assert view.search_symbol("slow").startswith("No definition")
    assert "1|def slow" in view.search_text("slow")


@pytest.mark.parametrize(
    "arguments", [["../a.txt"], ["/etc/hosts"], ["d"], ["d/a.txt", 3], ["d/a.txt", 2, 1]]
)
def test_read_file_refuses_what_is_not_there(view_of, arguments):
    with pytest.raises(ToolError):
        view_of({"d/a.txt": "one\ntwo\n"}).read_file(*arguments)


def test_locate_takes_overloads_whole_files_and_plain_text(view_of):
    view = view_of({"A.java": "class A {\nvoid f() {}\nvoid f(int n) {}\n}", "a.yml": "a: 1\nretries: 2\n"})
    assert view.locate("A.java", "f").source == "2|void f() {}\n...\n3|void f(int n) {}"
    assert (view.locate("./A.java").path, view.locate("A.java").end) == ("A.java", 4)
    assert "2|retries: 2" in view.locate("a.yml", "retries").source
    with pytest.raises(ToolError, match="does not define absent"):
        view.locate("a.yml", "absent")


@pytest.mark.parametrize(
    "path",
    [
        "test_a.py",
        "pkg/a_test.py",
        "app/tests.py",
        "conftest.py",
        "testing/python/a.py",
        "tests/data/in.txt",
        "src/test/java/A.java",
        "CartTest.java",
        "CartIT.java",
        "app/src/androidTest/A.java",
        "a.test.js",
        "a.spec.tsx",
        "test.js",
        "src/__tests__/a.ts",
        "a.snap",
        "a_test.go",
        "pkg/testdata/x.json",
        "src/parser/tests.rs",
        "crate/tests/a.rs",
        "test/scan/in/18",
        "src/util_test.cc",
        "unittests/a.cpp",
        "regress/a.sh",
        "Tests/a.c",
    ],
)
def test_paths_that_hold_tests(path):
    assert is_test(path)


@pytest.mark.parametrize(
    "path",
    [
        "latest/a.py",
        "contest.py",
        "src/attest.go",
        "Contest.java",
        "EDIT.java",
        "src/_pytest/main.py",
        "protests/a.js",
        "spec.go",
        ".github/workflows/test.yml",
        "docs/testing.md",
        "pytest.ini",
        "numpy/testing/utils.py",
        "api/spec/openapi.yml",
        "src/main/java/spec/Rule.java",
    ],
)
def test_paths_that_do_not(path):
    assert not is_test(path)
