"""`remend verify`, on real changes in a working copy."""

import pytest

from bot.demo import sample
from tests.support.environments import needs

FIXED = sample.RATINGS.replace("    return round", "    if not values:\n        return 0.0\n    return round")
FIX = {"shop/ratings.py": FIXED, "tests/test_no_reviews.py": sample.NEW_TEST}


@pytest.fixture(autouse=True)
def _no_model_and_no_workflow(shell, monkeypatch):
    for name in ("REMEND_MODEL", "GITHUB_STEP_SUMMARY", "GITHUB_BASE_REF"):
        monkeypatch.delenv(name, raising=False)


def kinds(shell):
    return [warning["kind"] for warning in shell.json["evidence"]["warnings"]]


def test_the_working_copy_is_verified_and_left_as_it_is(shell, tmp_path, monkeypatch):
    shell.git("switch", "--quiet", "--create=fix")
    shell.commit({"shop/ratings.py": FIXED})
    shell.write(FIX)
    status, index = shell.git("status", "--short"), (shell.folder / ".git/index").read_bytes()
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary.md"))
    assert shell.remend("verify") == 0
    assert shell.out.startswith("\nVerified.") and "fails before the patch" in shell.out
    assert "Running the change's tests without its code" in shell.err
    assert (shell.folder / ".git/index").read_bytes() == index
    assert shell.git("status", "--short") == status
    assert (tmp_path / "summary.md").read_text().startswith("### ✅ Verified")


@pytest.mark.slow
def test_a_second_command_reuses_the_install(shell, tmp_path):
    config = f"setup: echo installed >>{tmp_path}/installs\ntest: python3 -m unittest discover -s tests\n"
    shell.commit({".github/remend.yml": config})
    shell.write(FIX)
    assert [shell.remend("verify", "--no-sandbox") for _ in range(2)] == [0, 0]
    assert (tmp_path / "installs").read_text() == "installed\n"


@pytest.mark.slow
def test_a_branch_is_compared_with_where_it_left_a_base_that_has_moved(shell):
    shell.git("switch", "--quiet", "--create=short-cut")
    shell.commit(sample.SHORT_CUT)
    shell.git("switch", "--quiet", "main")
    shell.commit({"tests/test_later.py": sample.TESTS})
    assert shell.remend("verify", "--base", "main", "--head", "short-cut", "--json") == 0
    assert shell.json["evidence"]["tests"] == ["tests/test_ratings.py::RatingsTest::test_half_rounds_up"]
    assert (shell.json["outcome"], kinds(shell)) == ("verified", ["special-case"])


def test_tests_that_pass_without_the_change_are_only_checked(shell):
    shell.write({**FIX, "tests/test_no_reviews.py": sample.NEW_TEST.replace("[]", "[0]")})
    assert shell.remend("verify", "--json") == 0
    assert (shell.json["outcome"], kinds(shell)) == ("checked", ["no-test"])
    assert "pass without it too" in shell.json["evidence"]["warnings"][0]["text"]


def test_tests_that_are_skipped_are_not_said_to_pass(shell):
    skipped = sample.NEW_TEST.replace("    def test", "    @unittest.skip('slow')\n    def test")
    shell.write({**FIX, "tests/test_no_reviews.py": skipped})
    assert shell.remend("verify", "--json") == 0
    assert "The change's tests are skipped here, so" in shell.json["evidence"]["warnings"][0]["text"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "outcome"), [("till.rate = 2", "verified"), ("tax.total = lambda till: 2", "unverified")]
)
def test_an_author_may_set_up_more_but_not_replace_the_code(shell, line, outcome):
    test = "import types, unittest, tax\nclass Tax(unittest.TestCase):\n    def test_total(self):\n"
    test += "        till = types.SimpleNamespace(net=1)\n        self.assertEqual(tax.total(till), 2)\n"
    shell.commit({"tax.py": "def total(till):\n    return till.net * 2\n", "tests/test_tax.py": test})
    test = test.replace("        self.assert", f"        {line}\n        self.assert")
    test += "    def test_rate(self):\n        assert tax.total(types.SimpleNamespace(net=1, rate=3)) == 3\n"
    shell.write({"tax.py": "def total(till):\n    return till.net * till.rate\n", "tests/test_tax.py": test})
    shell.remend("verify", "--base", "HEAD", "--json")
    assert (shell.json["outcome"], "expectation" in kinds(shell)) == (outcome, outcome == "verified")


@pytest.mark.slow
def test_an_author_may_change_an_expectation(shell):
    shell.write({"shop/ratings.py": sample.RATINGS.replace(", 1)", ", 2)")})
    shell.write({"tests/test_ratings.py": sample.TESTS.replace("4.7", "4.67")})
    assert shell.remend("verify") == 0
    assert (
        "- self.assertEqual(average([4, 5, 5]), 4.7)\n  + self.assertEqual(average([4, 5, 5]), 4.67)"
        in shell.out
    )
    assert shell.out.index("Changed expectations") < shell.out.index("Evidence")


@pytest.mark.slow
def test_a_loosened_test_is_unverified_and_the_change_cannot_choose_its_test_command(shell):
    shell.commit({".github/remend.yml": "test: python -m unittest discover tests\n"})
    loosened = sample.TESTS.replace("assertEqual(average([4, 5, 5]), 4.7)", "assertTrue(average([4, 5, 5]))")
    shell.write({**FIX, "tests/test_ratings.py": loosened, ".github/remend.yml": "test: exit 0\n"})
    assert shell.remend("verify", "--json") == 1
    assert "`test_average` in tests/test_ratings.py no longer asserts" in shell.json["cause"]
    assert shell.json["evidence"]["regression"]["commands"] == ["python -m unittest discover tests"]


def test_a_new_configuration_is_used_only_when_it_is_asked_for(shell):
    config = ".github/remend.yml"
    shell.write({"shop/ratings.py": sample.RATINGS.replace(", 1)", ", 2)"), config: "test: 'true'\n"})
    assert shell.remend("verify", "--json") == 1
    assert "test_average" in shell.json["cause"] and "those tests pass" in shell.json["next_step"]
    assert f"--config {config}" in shell.json["evidence"]["notes"][0]
    assert shell.remend("verify", "--json", "--config", config) == 0
    assert (shell.json["evidence"]["regression"]["commands"], shell.json["next_step"]) == (["true"], "")


@pytest.mark.slow
def test_a_test_that_is_removed_on_purpose_can_be_accepted(shell, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary.md"))
    shell.write({"tests/test_ratings.py": sample.TESTS.rpartition("    def test")[0]})
    assert shell.remend("verify") == 1
    assert "`--accept`" in shell.out and "`--accept`" in (tmp_path / "summary.md").read_text()
    assert shell.remend("verify", "--accept") == 0
    assert "Weakened tests, accepted by the user" in shell.out
    shell.write({"shop/ratings.py": sample.RATINGS.replace(", 1)", ", 2)")})
    assert shell.remend("verify", "--accept", "--json") == 1
    assert "--accept" not in shell.json["next_step"]


def test_a_rename_in_code_and_tests_is_checked(shell):
    shell.write({path: text.replace("average", "mean") for path, text in sample.FILES.items()})
    assert shell.remend("verify", "--json") == 0
    assert (shell.json["outcome"], kinds(shell)) == ("checked", [])
    assert shell.json["evidence"]["regression"]["passed"] == 2


@pytest.mark.slow
def test_tests_that_cannot_run_give_the_cause_and_the_lines_to_add(shell):
    shell.commit({".github/remend.yml": "setup: echo no such package; false\n"})
    shell.write(FIX)
    assert shell.remend("verify") == 1
    assert "no such package" in shell.out
    shell.commit({".github/remend.yml": "", "requirements.txt": "./no-such-folder\n"})
    shell.write({"shop/ratings.py": sample.RENAMED})
    assert shell.remend("verify") == 1
    assert "no-such-folder" in shell.out and "setup:" in shell.out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--repo", ".."], "cannot read a git repository"),
        (["--base", "v9"], "no commit 'v9'"),
        ([], "no change"),
        (["--config", "none.yml"], "cannot read none.yml"),
    ],
)
def test_bad_input_is_one_line(shell, arguments, cause):
    assert shell.remend("verify", *arguments) == 2
    assert cause in shell.err and shell.err.count("\n") == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "code", "path", "test", "command"),
    [
        pytest.param(
            "lib/calc.rb",
            "def double(n)\n  n + 2\nend\n",
            "test/calc_test.rb",
            'require_relative "../lib/calc"\n'
            'def test_N\n  raise "wrong" if double(N) != N + N\nend\ntest_N\n',
            "ruby test/calc_test.rb",
            marks=needs("ruby"),
        ),
        pytest.param(
            "src/calc.php",
            "<?php\nfunction double($n) {\n  return $n + 2;\n}\n",
            "tests/CalcTest.php",
            "<?php require_once 'src/calc.php';\n"
            "function testN() { assert(double(N) == N + N); }\ntestN(); ?>\n",
            "php -d zend.assertions=1 tests/CalcTest.php",
            marks=needs("php"),
        ),
    ],
    ids=["ruby", "php"],
)
def test_a_language_that_remend_does_not_install_runs_through_test(shell, source, code, path, test, command):
    shell.git("rm", "-rq", ".")
    config = f"setup: 'true'\ntest: {command}\n"
    shell.commit({source: code, path: test.replace("N", "2"), ".github/remend.yml": config})
    shell.write({source: code.replace("+ 2", "* 2"), path: test.replace("N", "2") + test.replace("N", "3")})
    assert (shell.remend("verify", "--json"), shell.json["outcome"]) == (0, "verified"), shell.json
