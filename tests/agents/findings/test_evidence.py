"""Real analysers, run in the real sandbox."""

import pytest

from agents.errors import InputError
from agents.findings import analyse, gather_findings, remaining
from agents.reports.finding import Finding
from tests.support.environments import SANDBOX, changed, make_environment

CODE = "import os\nimport sys\n\n\ndef double(n):\n    return n * 2\n"
MENDED = "def double(n):\n    return n * 2\n"
FILES = {
    "shop.py": CODE,
    "ruff.toml": 'fix = true\nlint.select = ["F"]\n',
    "tests/check.sh": "python3 -c 'import shop; assert shop.double(2) == 4'\n",
}
TODO_FINDER = r"""
import json
place = lambda n: {"physicalLocation": {"artifactLocation": {"uri": "notes.c"}, "region": {"startLine": n}}}
results = [
    {"ruleId": "todo", "message": {"text": "Unfinished."}, "locations": [place(n)]}
    for n, line in enumerate(open("notes.c"), 1) if "todo(" in line and "// fine" not in line
]
print(json.dumps({"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "todo"}}, "results": results}]}))
"""


def environment_with(folder, files):
    return make_environment(folder, files, config={"test": "sh tests/check.sh"})


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    files = {**FILES, "notes.c": "todo(1);\n", "find.py": TODO_FINDER}
    with environment_with(tmp_path_factory.mktemp("findings"), files) as environment:
        yield environment


@pytest.fixture(scope="module")
def findings(environment):
    return analyse(environment, environment.baseline)


def test_ruff_is_the_default_for_python(findings):
    assert [(f.tool, f.rule, f.place) for f in findings] == [("ruff", "F401", f"shop.py:{n}") for n in (1, 2)]


def test_a_real_fix_is_proven(environment, findings):
    evidence = gather_findings(environment, changed(environment, {"shop.py": MENDED}), findings)
    assert evidence.holds, evidence.summary()
    assert "shop.py:1: F401" in evidence.before.output
    assert set(evidence.tests) == {finding.id for finding in findings}


def test_progress_is_followed_though_lines_move(environment, findings):
    tree = changed(environment, {"shop.py": CODE.replace("import os\n", "")})
    assert remaining(environment, tree, findings) == findings[1:]


@pytest.mark.parametrize(
    ("files", "fault"),
    [
        ({"shop.py": "\n" + CODE}, "still reports F401 at shop.py:2"),
        ({"shop.py": "import json\n" + MENDED}, "new findings: F401 at shop.py:1"),
        ({"shop.py": "# ruff: noqa\n" + CODE}, "suppression"),
        ({"ruff.toml": 'lint.select = ["E9"]\n'}, "ruff.toml"),
        ({".gitignore": "shop.py\n"}, ".gitignore"),
        ({"shop.py": None}, "removes shop.py"),
        ({"shop.py": MENDED.replace("* 2", "* 3")}, "check.sh"),
    ],
)
def test_what_is_no_fix(environment, findings, files, fault):
    evidence = gather_findings(environment, changed(environment, files), findings)
    assert not evidence.holds
    assert fault in " ".join(evidence.faults)


@pytest.mark.parametrize(
    ("finding", "command", "gap"),
    [
        (
            Finding(tool="CodeQL", rule="py/x", path="shop.py", line=1, message=""),
            None,
            "CodeQL cannot be run",
        ),
        (Finding(tool="ruff", rule="F841", path="shop.py", line=6, message=""), None, "does not report"),
        (Finding(tool="lint", rule="x", path="shop.py", line=1, message=""), "no-such-lint", "not installed"),
    ],
)
def test_what_cannot_be_shown_here_is_a_gap(environment, finding, command, gap):
    evidence = gather_findings(environment, changed(environment, {"shop.py": MENDED}), [finding], command)
    assert (evidence.holds, evidence.faults) == (False, [])
    assert gap in " ".join(evidence.gaps)


def test_a_report_from_elsewhere_may_use_other_rules_and_paths(environment):
    finding = Finding(id="a", tool="ruff", rule="ANN001", path="/build/shop.py", line=5, message="Old words")
    tree = changed(environment, {"shop.py": CODE.replace("(n)", "(n: int)")})
    assert remaining(environment, tree, [finding]) == []


@pytest.mark.parametrize("command", ["echo Scanning; python3 find.py; exit 4", "python3 find.py > out.sarif"])
def test_a_configured_command_may_print_its_report_or_write_it(environment, command):
    assert [f.place for f in analyse(environment, environment.baseline, command)] == ["notes.c:1"]


@pytest.mark.parametrize(
    ("files", "fixed"),
    [
        ({"notes.c": "done(1);\n"}, True),
        ({"notes.c": "todo(1); // fine\n"}, False),
        ({"find.py": TODO_FINDER.replace("todo(", "never(")}, False),
    ],
)
def test_a_configured_command_cannot_be_silenced(environment, files, fixed):
    found = analyse(environment, environment.baseline, "python3 find.py")
    assert (remaining(environment, changed(environment, files), found, "python3 find.py") == []) == fixed


def test_a_report_that_was_committed_is_not_the_analysers(environment):
    tree = changed(environment, {"old.sarif": '{"runs": [{"results": []}]}'})
    with pytest.raises(InputError, match="wrote no valid SARIF"):
        analyse(environment, tree, "true")


def test_a_long_report_is_read_whole(environment):
    tree = changed(environment, {"shop.py": "".join(f"import m{n}\n" for n in range(200))})
    assert len(analyse(environment, tree)) == 200


@pytest.mark.skipif(not SANDBOX.which("pmd"), reason="PMD is optional, and not installed")
def test_pmd_is_the_default_for_java(tmp_path):
    code = "package a;\n\npublic class A {\n    public void f() {\n        int spare = 1;\n    }\n}\n"
    with environment_with(tmp_path, {"a/A.java": code}) as environment:
        found = analyse(environment, environment.baseline)
    assert ("UnusedLocalVariable", "a/A.java:5") in [(f.rule, f.place) for f in found]
