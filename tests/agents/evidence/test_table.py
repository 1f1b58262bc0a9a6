"""Which cells of the table of test runs a verdict fills, and what it concludes from them."""

import pytest

from agents.evidence import FailingCheck, Reproducer, gather, suites, table
from agents.sandbox import Sandbox, SandboxOptions
from tests.support.environments import changed, make_environment, needs, offline_sandbox

CODE = "UNITS = ['m', 'km']\n\n\ndef add(a, b):\n    return a - b\n\n\ndef double(a):\n    return a * 2\n"
FIXED = CODE.replace("a - b", "a + b")
OLD = "import calc, pytest\n\n\ndef test_double():\n    assert calc.double(2) == 4\n"
NEW = "import calc\n\n\ndef test_add():\n    assert calc.add(1, 2) == 3\n"
PROJECT = {"calc.py": CODE, "tests/test_old.py": OLD}
FIX = {"calc.py": FIXED, "tests/test_new.py": NEW}
TABLE = "\n\n@pytest.mark.parametrize('unit', {})\ndef test_unit(unit):\n    assert unit\n"


@pytest.fixture
def verify(tmp_path, shared_cache, monkeypatch):
    """Gathers the evidence as for a slow suite. `verify.on_base` lists the commands run on the baseline."""
    monkeypatch.setattr(suites, "CHEAP_SECONDS", 0)
    monkeypatch.setattr(table, "CHEAP_SECONDS", 0)

    def verify(project, files, source=None, **options):
        with make_environment(tmp_path, project, shared_cache, **options) as environment:
            run_suite, base = environment.run_suite, environment.repository.tree_of(environment.baseline)
            verify.on_base = []

            def recording(tree, suite, **selection):
                result = run_suite(tree, suite, **selection)
                if environment.repository.tree_of(tree) == base:
                    verify.on_base.append(result.command)
                return result

            monkeypatch.setattr(environment, "run_suite", recording)
            return gather(environment, changed(environment, files), source)

    return verify


def kinds(evidence):
    return [each.kind for each in evidence.findings if each.severity != "note"]


@pytest.mark.slow
def test_the_baseline_is_not_asked_about_tests_that_the_source_accounts_for(verify):
    evidence = verify(PROJECT, {"calc.py": FIXED, "tests/test_old.py": OLD + NEW.partition("\n")[2]})
    assert (evidence.outcome, evidence.regression.passed, verify.on_base) == ("verified", 1, [])


LIST = "export REMEND_LIST_ONLY=1\n"


@pytest.mark.slow
def test_the_baseline_only_lists_a_file_with_parameters(verify):
    evidence = verify(PROJECT | {"tests/test_units.py": OLD + TABLE.format("calc.UNITS")}, FIX)
    assert (evidence.outcome, verify.on_base) == ("verified", [f"{LIST}python -m pytest tests/test_units.py"])
    assert evidence.regression.passed == 4


@pytest.mark.slow
def test_the_baseline_only_lists_its_tests_when_data_changes(verify):
    evidence = verify(PROJECT | {"units.json": "[]"}, FIX | {"units.json": "[1]"})
    assert (evidence.outcome, verify.on_base) == ("verified", [f"{LIST}python -m pytest"])


@pytest.mark.slow
def test_the_baseline_runs_only_the_test_that_is_skipped(verify):
    skipped = "\n\n@pytest.mark.skipif({}, reason='')\ndef test_rare():\n    pass\n"
    evidence = verify({**PROJECT, "tests/test_old.py": OLD + skipped.format(True)}, FIX)
    assert (evidence.outcome, verify.on_base) == (
        "verified",
        ["python -m pytest tests/test_old.py -k test_rare"],
    )


SUBTESTS = """import calc, unittest
class Test(unittest.TestCase):
    def test_units(self):
        for unit in calc.UNITS:
            with self.subTest(unit):
                pass
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "project",
    [
        {"tests/test_units.py": OLD + TABLE.format("calc.UNITS")},
        {
            "tests/test_units.py": OLD + TABLE.format("[1, 2]").replace("(unit)", "(unit, name)"),
            "conftest.py": "import calc, pytest\n@pytest.fixture(params=calc.UNITS)\ndef name():\n    pass\n",
        },
        {"tests/test_units.py": "import calc\nif 'km' in calc.UNITS:\n    def test_km():\n        pass\n"},
        {
            "tests/test_units.py": "def test_km():\n    pass\n",
            "conftest.py": "import calc\ncollect_ignore_glob = [] if 'km' in calc.UNITS else ['*units.py']\n",
        },
        {"tests/test_units.py": SUBTESTS},
        {
            "tests/test_units.py": OLD
            + "@pytest.mark.skipif('km' not in calc.UNITS, reason='')\ndef test_km(): pass"
        },
    ],
    ids=["a row", "rows that a fixture multiplies", "a test", "a file", "a subtest", "a skip"],
)
def test_a_test_that_product_code_takes_away_is_noticed(verify, project):
    evidence = verify(PROJECT | project, FIX | {"calc.py": FIXED.replace(", 'km'", "")})
    assert evidence.outcome == "unverified" and "km" in "".join(evidence.regression.vanished)


@pytest.mark.slow
def test_a_row_that_data_takes_away_is_noticed(verify):
    test = "import json\n" + OLD + TABLE.format("json.load(open('units.json'))")
    project = PROJECT | {"units.json": '["m", "km"]', "tests/test_units.py": test}
    evidence = verify(project, FIX | {"units.json": '["m"]'})
    assert evidence.regression.vanished == ["tests/test_units.py::test_unit[km]"]


@pytest.mark.slow
def test_a_helper_that_is_turned_off_in_one_test_file_hides_no_failure_in_another(verify):
    helper = "def same(a, b):\n    assert a == b\n\n\ndef test_same():\n    same(1, 1)\n"
    user = "import calc\nfrom test_helper import same\ndef test_twice():\n    same(calc.double(3), 6)\n"
    project = {"calc.py": CODE, "tests/test_helper.py": helper, "tests/test_user.py": user}
    files = {
        "calc.py": FIXED.replace("* 2", "* 3"),
        "tests/test_helper.py": helper.replace("    assert", "    b = a\n    assert"),
    }
    evidence = verify(project, FIX | files)
    assert evidence.outcome == "unverified" and "test_twice" in evidence.cause


@pytest.mark.slow
def test_data_that_is_edited_in_one_test_file_hides_no_failure_in_another(verify):
    data = "SIX = 6\n\n\ndef test_positive():\n    assert SIX > 0\n"
    user = "import calc\nfrom test_data import SIX\ndef test_twice():\n    assert calc.double(3) == SIX\n"
    project = {"calc.py": CODE, "tests/test_data.py": data, "tests/test_user.py": user}
    files = {"calc.py": FIXED.replace("* 2", "* 3"), "tests/test_data.py": data.replace("6", "9")}
    evidence = verify(project, FIX | files)
    assert "test_twice" in " ".join([evidence.cause, *(each.text for each in evidence.warnings)])


def test_what_is_started_early_is_run_once_and_still_counts(tmp_path, shared_cache, monkeypatch):
    commands, run = [], Sandbox.run
    monkeypatch.setattr(
        Sandbox, "run", lambda self, command, **rest: commands.append(command) or run(self, command, **rest)
    )
    config = {"check": "grep -q 'a - b' calc.py"}
    with make_environment(tmp_path, PROJECT, shared_cache, config=config) as environment:
        evidence = gather(environment, changed(environment, FIX))
    assert (kinds(evidence), evidence.tests) == (["check"], ["tests/test_new.py::test_add"])
    assert sum("grep -q" in command for command in commands) == 2  # once on each tree


def test_a_new_test_that_fails_is_reported_before_any_suite_runs(verify):
    project = PROJECT | {"tests/test_slow.py": "import time\ndef test_slow():\n    time.sleep(600)\n"}
    evidence = verify(project, FIX | {"calc.py": CODE.replace("a - b", "a * b")})
    assert evidence.cause == "These new tests fail: tests/test_new.py::test_add."
    assert "assert 2 == 3" in evidence.regression.output


@pytest.mark.slow
def test_a_failing_new_test_that_the_suite_leaves_out_does_not_end_the_verdict(verify):
    project = PROJECT | {"pytest.ini": "[pytest]\ntestpaths = tests\n"}
    evidence = verify(project, FIX | {"online/test_server.py": "def test_server():\n    assert False\n"})
    assert (evidence.outcome, [each.kind for each in evidence.warnings]) == ("verified", ["not-run"])


def test_a_reproducer_that_still_fails_is_reported_before_any_suite_runs(verify):
    source = Reproducer("pytest tests/test_new.py", ("tests/test_new.py",))
    evidence = verify(PROJECT, FIX | {"calc.py": CODE.replace("a - b", "a * b")}, source)
    assert [(each.kind, each.tests) for each in evidence.findings] == [
        ("proof", ("tests/test_new.py::test_add",))
    ]
    assert evidence.regression is None


@pytest.mark.slow
def test_a_check_whose_tests_did_not_load_is_proven_without_the_baselines_suite(verify):
    project = {"calc.py": "import absent\n" + CODE, "tests/test_old.py": OLD}
    assert verify(project, {"calc.py": CODE}, FailingCheck("pytest")).holds


@pytest.mark.slow
def test_a_stored_failure_on_the_baseline_excuses_nothing(tmp_path, shared_cache):
    outage = tmp_path / "outage" / "now"
    outage.parent.mkdir()
    outage.touch()
    project = PROJECT | {
        "tests/test_old.py": f"{OLD}    assert not __import__('os').path.exists('{outage}')\n"
    }
    sandbox = offline_sandbox(read_only=(outage.parent,))
    with make_environment(tmp_path, project, shared_cache, sandbox=sandbox) as first:
        assert first.results.cached(first.baseline, first.suites()[0]).failed
    outage.unlink()
    with first.with_config(first.config) as second:
        evidence = gather(second, changed(second, FIX | {"calc.py": FIXED.replace("* 2", "* 3")}))
    assert evidence.regression.broken == ["tests/test_old.py::test_double"]


@pytest.mark.slow
def test_a_new_test_whose_id_varies_proves_the_change(verify):
    test = "import calc, pytest, uuid\n@pytest.mark.parametrize('key', [str(uuid.uuid1())])\n"
    test += "def test_add(key):\n    assert calc.add(1, 2) == 3\n"
    assert verify(PROJECT, FIX | {"tests/test_new.py": test}).outcome == "verified"


def test_a_failing_row_is_not_fixed_by_replacing_it(verify):
    test = "import calc, pytest\n@pytest.mark.parametrize('unit', calc.UNITS)\n"
    test += "def test_si(unit):\n    assert unit != 'km'\n"
    files = {"calc.py": CODE.replace("km", "cm"), "tests/test_new.py": test}
    evidence = verify(PROJECT, files, Reproducer("pytest tests/test_new.py", ("tests/test_new.py",)))
    assert "skipped or missing" in evidence.cause


GO_TEST = """package calc
import ("fmt"; "os"; "testing")
func TestDouble(t *testing.T) {
	for _, row := range []struct{ name string; in, want int }{
		{"one", 11, 22},
		{"two", 33, 66},
	} {
		t.Run(row.name, func(t *testing.T) { if Double(row.in) != row.want { t.Fail() } })
	}
}
func TestProcess(t *testing.T) {
	t.Run(fmt.Sprint(os.Getpid(), new(int), os.Args[0]), func(t *testing.T) {})
}
"""


@pytest.mark.slow
@needs("go")
def test_subtests_may_have_new_labels_or_ids_that_vary(verify):
    code = "package calc\nfunc Double(a int) int { return a * 2 }\n"
    project = {"go.mod": "module calc\ngo 1.19\n", "calc.go": code, "calc_test.go": GO_TEST}
    files = {
        "calc.go": code.replace("a * 2", "a + a"),
        "calc_test.go": GO_TEST.replace('"one"', '"a small one"'),
    }
    evidence = verify(project, files)
    assert evidence.outcome == "checked", evidence.summary()


@pytest.mark.slow
@needs("go")
def test_a_go_file_of_benchmarks_puts_no_test_in_doubt(verify):
    head, code = 'package calc\nimport "testing"\n', "package calc\nfunc Double(a int) int { return a + 2 }\n"
    test = head + "func Test{}(t *testing.T) {{ if Double({}) != {} {{ t.Fatal() }} }}\n"
    project = {
        "go.mod": "module calc\ngo 1.19\n",
        "calc.go": code,
        "calc_test.go": test.format("Two", 2, 4),
        "bench_test.go": head + "func BenchmarkDouble(b *testing.B) { Double(b.N) }\n",
    }
    files = {"calc.go": code.replace("a + 2", "a * 2"), "new_test.go": test.format("Three", 3, 6)}
    assert (verify(project, files).outcome, verify.on_base) == ("verified", [])


@pytest.mark.slow
def test_a_test_may_move_and_be_renamed_with_its_function(verify):
    files = {
        "calc.py": CODE.partition("\n\n\ndef double")[0] + "\n",
        "scale.py": "def twice(a):\n    return a * 2\n",
        "tests/test_old.py": "def test_other():\n    pass\n",
        "tests/test_scale.py": "from scale import twice\n\n\ndef test_twice():\n    assert twice(2) == 4\n",
    }
    old = "from calc import double\ndef test_double():\n    assert double(2) == 4\n"
    old += "def test_other():\n    pass\n"
    evidence = verify(PROJECT | {"tests/test_old.py": old}, files)
    assert kinds(evidence) == [], evidence.summary()


@pytest.mark.slow
def test_a_new_test_file_that_the_suite_never_collects_is_named(verify):
    evidence = verify(PROJECT, {"tests/adding.py": NEW})
    (warning,) = evidence.warnings
    assert (warning.kind, warning.path) == ("not-run", "tests/adding.py")
    assert "these fail: tests/adding.py::test_add" in warning.text


def test_a_command_that_dies_on_both_trees_shows_its_error(verify):
    evidence = verify(PROJECT, FIX, config={"test": "echo 'no settings module' >&2; exit 3"})
    assert "no settings module" in evidence.cause and "no settings module" in evidence.problem.error


@pytest.mark.slow
@pytest.mark.parametrize("found", [True, False], ids=["found", "written"])
def test_a_missing_dependency_is_no_failure_of_the_old_code(verify, found):
    config = {
        "setup": 'if grep -q PyYAML requirements.txt; then touch "$PREFIX/yaml.py"; fi',
        "test": 'PYTHONPATH="$PYTHONPATH:$PREFIX" python -m unittest tests/test_*.py',
    }
    test = "import calc, unittest\nclass Test(unittest.TestCase):\n"
    test += "    def test_it(self):\n        assert calc.double(2) == 4\n"
    project = {"calc.py": CODE, "requirements.txt": "", "tests/test_old.py": test}
    files = {
        "calc.py": CODE.replace("a * 2", "a + a"),
        "requirements.txt": "PyYAML\n",
        "tests/test_new.py": f"import yaml\n{test}",
    }
    source = None if found else Reproducer(config["test"], ("tests/test_new.py",))
    evidence = verify(project, files, source, config=config)
    assert not evidence.reproduced and "only for a dependency" in evidence.summary()


@pytest.mark.slow
def test_the_fix_of_a_flaky_test_is_proven_by_repeats(verify, tmp_path):
    code = f"def draw():\n    with open('{tmp_path}/runs', 'a') as runs:\n"
    code += "        runs.write('.')\n        return runs.tell() % 2\n"
    test = "import lot, unittest\nclass Test(unittest.TestCase):\n"
    test += "    def test_draw(self):\n        assert lot.draw()\n"
    files = {"lot.py": "def draw():\n    return 1\n"}
    source = FailingCheck("python -m unittest tests/test_lot.py")
    opted_out = Sandbox(SandboxOptions(enabled=False))  # so that the code can count its runs
    evidence = verify({"lot.py": code, "tests/test_lot.py": test}, files, source, sandbox=opted_out)
    assert evidence.holds and "failed 7 of 14 runs before, and 0 of 14 after" in evidence.notes[0]
