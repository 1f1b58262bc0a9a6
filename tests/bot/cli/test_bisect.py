"""`remend bisect`, on real histories."""

import threading

import pytest

from agents.bisect import bisection, runner
from agents.errors import Cancelled
from bot.config.settings import load_settings
from bot.local.bisect import bisect_working_copy
from tests.support.environments import needs

GOOD, BAD = "def total(items):\n    return sum(items)\n", "def total(items):\n    return sum(items[1:])\n"
TEST = """import unittest

from shop.cart import total


class CartTest(unittest.TestCase):
    def test_total(self):
        self.assertEqual(total([1, 2]), 3)
"""
COMMAND = "python -m unittest tests.test_cart"
SCRIPT = "from shop.cart import total\n\nassert total([1, 2]) == 3\n"


@pytest.fixture(autouse=True)
def _few_repeats(monkeypatch):
    monkeypatch.setattr(runner, "MAX_RUNS", 2)


def commit(shell, cart=None, files=None, message="Change files"):
    count = shell.git("rev-list", "--count", "--all")
    shell.write(
        {"notes/" + count.strip(): count, **({"shop/cart.py": cart} if cart else {}), **(files or {})}
    )
    shell.git("add", "--all")
    shell.git("commit", "--quiet", "--message", message)
    return shell.git("rev-parse", "HEAD").strip()


def bisect(shell, command=COMMAND, *options):
    code = shell.remend("bisect", "--test", command, "--json", *options)
    assert code == (0 if shell.json["culprit"] else 1)
    return shell.json["outcome"], shell.json["culprit"] or shell.json["fixed_by"]


@pytest.mark.slow
def test_an_uncommitted_test_finds_the_culprit_on_a_merged_branch(shell):
    commit(shell, GOOD)
    shell.git("tag", "--annotate", "--message=Release", "v1.0")
    shell.git("switch", "--quiet", "--create=faster")
    culprit = commit(shell, BAD, message="Skip the header row")
    commit(shell)
    shell.git("switch", "--quiet", "main")
    commit(shell)
    shell.git("merge", "--quiet", "--no-ff", "--message=Merge pull request #12 from a/faster", "faster")
    shell.write({"tests/test_cart.py": TEST, "shop/cart.py": GOOD})
    before = shell.state(), shell.git("for-each-ref"), shell.git("count-objects")
    assert shell.remend("bisect", "--test", COMMAND) == 0
    assert shell.out.startswith(f"\nBroken by {culprit[:7]} (#12).")
    assert "`Skip the header row`" in shell.out and "left out: shop/cart.py" in shell.out
    assert (shell.state(), shell.git("for-each-ref"), shell.git("count-objects")) == before


@pytest.mark.slow
def test_a_missing_name_and_an_earlier_breakage_are_not_the_culprit(shell):
    shell.git("tag", "v0.1")  # It has no cart yet.
    commit(shell, GOOD.replace("sum(items)", "0"))
    commit(shell, GOOD)
    culprit = commit(shell, BAD)
    commit(shell, "def total(:\n")
    commit(shell, BAD, {"tests/test_cart.py": TEST})
    assert bisect(shell) == ("broken", culprit)


@pytest.mark.slow
def test_a_later_change_of_the_wrong_value_is_not_the_culprit(shell):
    good = commit(shell, GOOD)
    culprit = commit(shell, GOOD.replace("sum(items)", "0"))
    commit(shell, BAD, {"tests/test_cart.py": TEST})
    assert bisect(shell, COMMAND, "--good", good) == ("broken", culprit)
    assert shell.json["notes"][0].endswith("other values than it does now: AssertionError: 0 != 3")


@pytest.mark.slow
def test_another_bug_with_a_like_message_is_not_taken_for_this_one(shell):
    raising = "def total(items):\n    raise ValueError('cannot add up the {}')\n"
    good = commit(shell, GOOD)
    other_bug = commit(shell, raising.format("taxes"))
    this_bug = commit(shell, raising.format("prices"), {"tests/test_cart.py": TEST})
    assert bisect(shell, COMMAND, "--good", good) == ("range", None)
    assert shell.json["suspects"] == [this_bug, other_bug]


@pytest.mark.slow
def test_commits_that_fail_in_another_way_leave_a_range(shell):
    good = commit(shell, GOOD)
    hidden = [commit(shell, GOOD.replace("items)\n", "item)\n")), commit(shell, BAD)]
    shell.write({"tests/test_cart.py": TEST})
    assert bisect(shell) == ("range", None)
    assert shell.json["suspects"] == hidden[::-1]
    assert f"{good[:7]}..{hidden[1][:7]}" in shell.json["cause"]


@pytest.mark.slow
def test_a_test_in_a_file_that_imports_newer_names_is_merged_into_the_old_file(shell):
    empty = TEST.replace("test_total", "test_empty").replace("[1, 2]), 3", "[]), 0")
    commit(shell, GOOD, {"tests/test_cart.py": empty})
    culprit = commit(shell, BAD)
    newer = empty.replace("import total", "import RATE, total") + "\n" + TEST.split("TestCase):\n")[1]
    commit(shell, f"RATE = 2\n{BAD}", {"tests/test_cart.py": newer})
    assert bisect(shell) == ("broken", culprit)


@pytest.mark.slow
@pytest.mark.parametrize("state", ["committed", "ignored"])
def test_a_script_that_only_the_command_names_comes_from_the_working_copy(shell, state):
    commit(shell, GOOD, {"check.py": "assert True\n"} if state == "committed" else {".gitignore": "check.py"})
    culprit = commit(shell, BAD)
    commit(shell, files={"check.py": SCRIPT})
    assert bisect(shell, "cd . && python check.py") == ("broken", culprit)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["python tool.py | grep -x 3", "python tool.py"])
def test_the_program_under_test_stays_as_each_commit_has_it(shell, command):
    commit(shell, files={"tool.py": "print(1 + 2)\n"})
    culprit = commit(shell, files={"tool.py": "print(1 + '2')\n"})
    assert bisect(shell, command) == ("broken", culprit)


@pytest.mark.slow
@pytest.mark.parametrize("name, text", [("tests/test_cart.py", TEST), ("check.py", SCRIPT)])
def test_an_old_report_gets_the_commit_that_fixed_it(shell, name, text):
    shell.git("tag", "v0.1")
    commit(shell, BAD)
    fix = commit(shell, GOOD)
    commit(shell)
    shell.write({name: text})
    assert bisect(shell, "python check.py" if name == "check.py" else COMMAND) == ("fixed", fix)
    assert shell.json["culprit"] is None and "passes now" in shell.json["cause"]


def test_adding_a_feature_is_no_fix(shell):
    commit(shell, GOOD)
    shell.write({"check.py": SCRIPT})
    assert bisect(shell, "python check.py") == ("passes", None)


@pytest.mark.slow
def test_a_bug_as_old_as_its_feature_has_no_good_commit(shell):
    first = commit(shell, BAD)
    commit(shell, files={"tests/test_cart.py": TEST})
    assert bisect(shell) == ("no_good_commit", None)
    assert bisect(shell, COMMAND, "--good", first) == ("no_good_commit", None)
    assert "fails there too" in shell.json["cause"]


@pytest.mark.slow
def test_a_test_that_never_passed_is_left_out_and_named(shell):
    commit(shell, GOOD)
    never = "\n    def test_never(self):\n        self.assertEqual(total([]), 1)\n"
    culprit = commit(shell, BAD, {"tests/test_cart.py": TEST + never})
    assert bisect(shell) == ("broken", culprit)
    assert shell.json["tests"] == ["tests/test_cart.py::CartTest::test_total"]
    assert "test_never" in shell.json["notes"][0]


def test_a_limit_gives_the_range_so_far(shell, monkeypatch):
    monkeypatch.setattr(bisection, "SearchLimits", lambda: runner.SearchLimits(commits=2))
    good = commit(shell, GOOD)
    suspects = [commit(shell, BAD), commit(shell, files={"tests/test_cart.py": TEST})]
    assert bisect(shell, COMMAND, "--good", good) == ("limit", None)
    assert shell.json["suspects"] == suspects[::-1] and "limit of 2 commits" in shell.json["cause"]


@pytest.mark.slow
def test_a_partial_clone_fetches_the_commits_that_it_tests(shell, tmp_path):
    commit(shell, GOOD)
    culprit = commit(shell, BAD, {"tests/test_cart.py": TEST})
    shell.git("config", "uploadpack.allowFilter", "true")
    shell.git("clone", "--quiet", "--filter=blob:none", f"file://{shell.folder}", tmp_path / "partial")
    assert bisect(shell, COMMAND, "--repo", tmp_path / "partial") == ("broken", culprit)


def test_a_flaky_test_names_no_culprit(shell, tmp_path):
    commit(shell)
    flag = tmp_path / "flag"
    command = f"if [ -e {flag} ]; then rm {flag}; else touch {flag}; false; fi"
    assert bisect(shell, command, "--no-sandbox") == ("flaky", None)


def test_a_shallow_clone_is_refused(shell, tmp_path):
    commit(shell, GOOD)
    commit(shell, BAD, {"tests/test_cart.py": TEST})
    shell.git("clone", "--quiet", "--depth=2", f"file://{shell.folder}", tmp_path / "shallow")
    assert bisect(shell, COMMAND, "--repo", tmp_path / "shallow") == ("shallow", None)
    assert "--unshallow" in shell.json["cause"]


def test_bad_usage_and_cancelling(shell):
    assert shell.remend("bisect", "--test", " ") == 2
    assert shell.remend("bisect", "--test", "false", "--good", "v9") == 2
    assert "has no commit 'v9'" in shell.err
    cancel = threading.Event()
    with pytest.raises(Cancelled):
        bisect_working_copy(
            shell.folder, "false", load_settings(), progress=lambda _: cancel.set(), cancel=cancel
        )


@needs("go")
@pytest.mark.slow
def test_a_go_test_runs_where_its_neighbours_do_not_compile(shell):
    def test(name, check):
        return f'\nfunc Test{name}(t *testing.T) {{\n\tif {check} {{\n\t\tt.Fatal("wrong")\n\t}}\n}}\n'

    code, tests = "package cart\n\nfunc Total() int { return 3 }\n", 'package cart\n\nimport "testing"\n'
    tests += test("Positive", "Total() < 0")
    module = "module example.com/cart\n\ngo 1.18\n"
    commit(shell, files={"cart/go.mod": module, "cart/cart.go": code, "cart/cart_test.go": tests})
    code = code.replace("3", "2")
    culprit = commit(shell, files={"cart/cart.go": code})
    tests += test("Rate", "Rate != 2")
    commit(shell, files={"cart/cart.go": f"{code}\nconst Rate = 2\n", "cart/cart_test.go": tests})
    shell.write({"cart/cart_test.go": tests + test("Total", "Total() != 3")})
    assert bisect(shell, "cd cart && go test ./...") == ("broken", culprit)


@needs("cargo")
@pytest.mark.slow
def test_a_committed_rust_test_is_carried_without_the_code_around_it(shell):
    manifest = '[package]\nname = "cart"\nversion = "0.1.0"\nedition = "2021"\n'
    code = "pub fn total() -> u8 {\n    3\n}\n"
    test = "\n#[cfg(test)]\nmod tests {\n    #[test]\n"
    test += "    fn adds() {\n        assert_eq!(super::total(), 3);\n    }\n}\n"
    commit(shell, files={"cart/Cargo.toml": manifest, "cart/src/lib.rs": code})
    culprit = commit(shell, files={"cart/src/lib.rs": code.replace("3", "2")})
    commit(shell, files={"cart/src/lib.rs": code.replace("3", "2") + test})
    assert bisect(shell, "cd cart && cargo test --lib") == ("broken", culprit)


@needs("node")
@pytest.mark.slow
def test_a_javascript_function_that_is_missing_is_no_old_failure(shell):
    test = """const { test } = require("node:test");
const cart = require("../cart.js");
test("adds", () => require("node:assert").equal(cart.total(), 3));
"""
    commit(shell, files={"web/package.json": '{"name": "web"}', "web/cart.js": "exports.rate = 1;\n"})
    commit(shell, files={"web/cart.js": "exports.total = () => 3;\n", "web/test/cart.test.js": test})
    assert bisect(shell, "cd web && node --test test/cart.test.js") == ("passes", None)
    culprit = commit(shell, files={"web/cart.js": "exports.total = () => 2;\n"})
    assert bisect(shell, "cd web && node --test test/cart.test.js") == ("broken", culprit)
