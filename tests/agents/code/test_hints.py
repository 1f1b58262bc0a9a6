import json
import subprocess

import pytest

from agents.code.path_resolver import PathResolver
from agents.code.ranking.hints import Place, find_hints
from agents.code.search.code_view import Index
from bot.cli import main
from tests.support.repos import make_repository

BLANK = "\n" * 5
FILES = {
    "shop/cart.py": "class Cart:\n    def add_item(self, item):\n        return item.price\n",
    "shop/tax.py": f'{BLANK}def levy(rate):\n    raise ValueError("no such band in this country")\n',
    "shop/views.py": "def show(cart):\n    return cart.add_item(None)\n",
    "shop/mail/__init__.py": "def deliver(letter):\n    # 发送邮件给客户\n    # отправка письма\n    pass\n",
    "shop/café menu.py": "def dishes():\n    pass\n",
    "tests/test_cart.py": "def test_add_item():\n    # add_item fails for a Cart\n    Cart().add_item(1)\n",
    "docs/cart.md": "Call add_item on a Cart. add_item fails without a price.",
    "src/main/java/org/example/Pool.java": f"class Pool {{{BLANK}void take() {{\n}}\n}}",
    "src/main/java/org/other/Pool.java": "class Pool {}",
    "web/router.ts": f"{BLANK}function route() {{\n}}\n",
    "server/listen.go": f"package server{BLANK}func Listen() {{\n}}\n",
    "crates/io/src/pipe.rs": f"{BLANK}fn drain() {{\n}}\n",
    "native/ring.c": f"{BLANK}void push(void) {{\n}}\n",
    "lib/till.rb": f"{BLANK}def settle\nend\n",
    "Shop/Bank.cs": f"class Bank {{{BLANK}void Pay() {{\n}} }}\n",
    "app/mail.php": f"<?php{BLANK}function post() {{\n}}\n",
    "README.md": "A shop.",
}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    repository, commit = make_repository(tmp_path_factory.mktemp("shop") / "git", FILES)
    repository.git("update-ref", "HEAD", commit)
    return repository


@pytest.fixture(scope="module")
def view(shop):
    return Index(shop, shop.path.parent / "cache").at(shop.resolve("HEAD"))


def first(view, text, **more):
    hint = find_hints(view, text, **more)[0]
    return hint.path, hint.line, hint.symbol


TAX = ("shop/tax.py", 7, "levy")
POOL = ("src/main/java/org/example/Pool.java", 7, "Pool.take")
ROUTER = ("web/router.ts", 7, "route")
PIPE = ("crates/io/src/pipe.rs", 7, "drain")
RING = ("native/ring.c", 7, "push")


@pytest.mark.parametrize(
    ("trace", "expected"),
    [
        ('  File "/srv/shop/views.py", line 2, in a\n  File "/srv/shop/tax.py", line 7, in levy', TAX),
        ('  File "C:\\My Apps\\site-packages\\shop\\tax.py", line 7, in levy\r\n', TAX),
        ("2026-01-01T10:00:00.123Z \x1b[31mshop/tax.py\x1b[0m:7: in levy", TAX),
        ('  File "/srv/shop/tax.py", line 950, in levy', ("shop/tax.py", 6, "levy")),
        ("\tat java.base/java.util.List.of(List.java:1)\n\tat app//org.example.Pool.take(Pool.java:7)", POOL),
        ("    at Object.route (/app/web/router.ts:7:3)", ROUTER),
        ("    at file:///app/web/router.js:7:3", ROUTER),
        ("main.(*T).f(0x0)\n\t/build/server/listen.go:7 +0x1d", ("server/listen.go", 7, "Listen")),
        ("thread 'main' panicked at src/pipe.rs:7:5:", PIPE),
        ("   3: io::f\n             at ./crates/io/src/pipe.rs:7:5", PIPE),
        ("error[E0308]: mismatched types\n --> crates/io/src/pipe.rs:7:5", PIPE),
        ("../native/ring.c:7:1: error: expected ';'", RING),
        ("    #0 0x4f2a in push /build/native/ring.c:7:3", RING),
        ("\tfrom /app/lib/till.rb:7:in 'Object#settle'", ("lib/till.rb", 7, "settle")),
        ("   at Bank.Pay(Int32 n) in C:\\src\\Shop\\Bank.cs:line 7", ("Shop/Bank.cs", 7, "Bank.Pay")),
        ("#0 /srv/app/mail.php(7): mail()", ("app/mail.php", 7, "post")),
    ],
)
def test_a_stack_frame_leads_to_its_function(view, trace, expected):
    assert first(view, f"It crashes\n{trace}") == expected
    assert first(view, "It crashes", failure=trace) == expected
    assert any(
        "in the issue, at line" in reason for reason in find_hints(view, f"It crashes\n{trace}")[0].reasons
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("See https://github.com/org/shop/blob/1a2b3c/shop/tax.py#L7-L9.", TAX),
        ("See [this](https://github.com/org/shop/blob/fix/a/shop/tax.py?plain=1#L7)", TAX),
        (
            "https://github.com/org/shop/blob/main/shop/caf%C3%A9%20menu.py#L2",
            ("shop/café menu.py", 2, "dishes"),
        ),
        ("It is in `ring.c:7`, I think", RING),
        ("問題はnative/ring.c:7にあります", RING),
    ],
)
def test_links_and_paths_lead_to_their_line(view, text, expected):
    assert first(view, f"Wrong result\n{text}") == expected
    assert first(view, "Wrong result", discussion=text) == expected


def test_a_name_leads_to_its_definition_and_then_its_callers_before_tests_and_docs(view):
    hints = find_hints(view, "Cart.add_item fails")
    assert [hint.path for hint in hints[:2]] == ["shop/cart.py", "shop/views.py"]
    assert hints[0].symbol == "Cart.add_item"
    assert "defines Cart.add_item" in hints[0].reasons
    assert "uses add_item" in hints[1].reasons


@pytest.mark.parametrize(
    ("text", "path"),
    [
        ("Error\nIt says: no such band in this country", "shop/tax.py"),
        ("Nothing arrives\nI use shop.mail as usual", "shop/mail/__init__.py"),
        ("无法发送邮件", "shop/mail/__init__.py"),
        ("Отправка не работает", "shop/mail/__init__.py"),
        ("Fix the typo in README.md", "README.md"),
        ("tests/test_cart.py is flaky", "tests/test_cart.py"),
        ("Draining hangs\n<!-- Say which Cart and add_item, as in shop/cart.py -->", PIPE[0]),
    ],
)
def test_words_lead_to_a_file(view, text, path):
    assert first(view, text)[0] == path


def test_a_failure_points_at_its_innermost_frame_outside_the_tests(view_of):
    source = "def backoff():\n    return list(steps())\ndef steps():\n    raise ValueError\n"
    view = view_of(
        {"retry.py": source, "tests/test_retry.py": "def test():\n    backoff()\n", "b.py": "x = 1"}
    )
    failure = "tests/test_retry.py:2: \nretry.py:2: in backoff\nE  ValueError\n\nretry.py:4: ValueError\n"
    hints = find_hints(view, "backoff() fails with this", failure=failure)
    assert (hints[0].path, hints[0].line, hints[0].symbol) == ("retry.py", 4, "steps")
    assert {hint.path: hint.strong for hint in hints} == {
        "retry.py": True,
        "tests/test_retry.py": True,
        "b.py": False,
    }


def test_a_name_in_the_issue_is_its_files_symbol_and_a_stub_comes_second(view_of):
    source = "def zip_evenly(a): pass\ndef last(items):\n    raise IndexError('empty list of items')\n"
    view = view_of({"more.py": source, "more.pyi": "def zip_evenly(a): ...\n"})
    text = "IndexError on an empty list of items\nI called `zip_evenly`."
    assert first(view, text) == ("more.py", 1, "zip_evenly")


def test_places_outrank_guesses(view):
    places = [
        Place(path="README.md", reason="changed in this pull request"),
        Place(path="tests/test_cart.py", line=3, reason="a review comment"),
        Place(path="deleted.py", reason="uncommitted"),
    ]
    hints = find_hints(view, "levy is wrong", places=places, limit=3)
    assert (hints[0].line, hints[0].symbol, hints[0].reasons[0]) == (3, "test_add_item", "a review comment")
    assert {hint.path for hint in hints[1:]} == {"README.md", "shop/tax.py"}


def test_another_projects_file_of_the_same_name_counts_for_little():
    resolver = PathResolver(["pkg/utils.py", "main.go", "a/x.c", "b/x.c"])
    assert resolver.file("/venv/site-packages/other/utils.py") == {"pkg/utils.py": 0.1}
    assert resolver.file("/venv/site-packages/pkg/utils.py") == {"pkg/utils.py": 1}
    assert resolver.file("/build/tool/main.go") == {"main.go": 1}
    assert resolver.file("x.c") == {"a/x.c": 0.5, "b/x.c": 0.5}


@pytest.mark.parametrize(
    "filler", ["a", "a.", "a/", "at a.b(", "<!--", "`", "word ", "漢", "\ud800", "\n", " "]
)
def test_a_long_or_odd_issue_works(view, filler):
    assert first(view, f"Cart.add_item fails\n{filler * (65_000 // len(filler))}")[0] == "shop/cart.py"


def test_an_empty_task_or_repository_works(view, view_of):
    assert len(find_hints(view, "")) == 10
    assert find_hints(view_of({}), "Anything") == []


@pytest.fixture
def locate(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("REMEND_DATA_DIR", str(tmp_path / "data"))

    def run(issue, *arguments):
        (tmp_path / "issue").write_bytes(issue)
        code = main(["locate", "--issue", str(tmp_path / "issue"), *map(str, arguments)])
        return code, *capsys.readouterr()

    return run


def test_locate_prints_reasons_and_leaves_the_repository_alone(locate, shop, tmp_path):
    subprocess.run(["git", "clone", "--quiet", shop.path, tmp_path / "clone"], check=True)
    before = {path: path.stat().st_mtime_ns for path in (tmp_path / "clone").rglob("*")}
    code, output, _ = locate(b"\xef\xbb\xbfCart.add_item fails\r\n", "--repo", tmp_path / "clone/shop")
    assert code == 0
    assert output.startswith(" 1. shop/cart.py:2  Cart.add_item\n")
    assert "\n      defines Cart.add_item\n" in output
    assert {path: path.stat().st_mtime_ns for path in (tmp_path / "clone").rglob("*")} == before


def test_locate_prints_ten_files_of_a_bare_repository_as_json(locate, shop):
    files = json.loads(locate(b"levy", "--repo", shop.path, "--rev", shop.resolve("HEAD"), "--json")[1])[
        "files"
    ]
    assert (len(files), files[0]["path"]) == (10, "shop/tax.py")


def test_locate_finds_the_title_of_an_issue_with_bare_carriage_returns(locate, shop):
    issue = b"Cart.add_item fails\n\nThe levy is wrong.\n"
    clean = locate(issue, "--repo", shop.path, "--json")
    assert clean[0] == 0
    assert locate(issue.replace(b"\n", b"\r"), "--repo", shop.path, "--json") == clean


def test_locate_names_the_cause_of_bad_input(locate, shop, tmp_path):
    for issue, arguments, cause in [
        (b" \n", [], "is empty"),
        (b"\0\1", [], "is not text"),
        (b"a", ["--issue", tmp_path / "absent"], "No such file"),
        (b"a", ["--rev", "absent"], "has no commit 'absent'"),
        (b"a", ["--repo", tmp_path / "absent"], "cannot read a git repository"),
    ]:
        code, output, error = locate(issue, "--repo", shop.path, *arguments)
        assert (code, output, error.count("\n")) == (2, "", 1)
        assert cause in error
