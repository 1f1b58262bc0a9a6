import json

import pytest

from agents.errors import InputError
from agents.reports.finding import Finding
from agents.reports.finding_readers import (
    from_annotations,
    normalise_findings,
    read_findings,
    select,
    task_text,
)


def read(report, paths=None):
    return [
        (f.tool, f.rule, f.place, f.message) for f in read_findings(json.dumps(report).encode(), paths=paths)
    ]


def sarif(*results, rules=(), **run):
    tool = {"driver": {"name": "lint", "rules": rules}}
    return {"version": "2.1.0", "runs": [{"tool": tool, "results": results, **run}]}


def result(line=3, location=None, **more):
    place = {"artifactLocation": location or {"uri": "a.py"}, "region": {"startLine": line}}
    return {"ruleId": "R1", "message": {"text": "No."}, "locations": [{"physicalLocation": place}], **more}


def test_sarif_references_are_followed():
    report = sarif(
        result(location={"index": 0}, ruleId=None, ruleIndex=0, message={"id": "m", "arguments": ["x"]}),
        rules=[{"id": "R9", "messageStrings": {"m": {"text": "{0} is [unused](1) in {{}}."}}}],
        artifacts=[{"location": {"uri": "my%20file.py", "uriBaseId": "SRC"}}],
        originalUriBaseIds={"SRC": {"uri": "src/", "uriBaseId": "TOP"}, "TOP": {"uri": "file:///C:/work/"}},
    )
    assert read(report, ["src/my file.py"]) == [("lint", "R9", "src/my file.py:3", "x is unused in {}.")]


def test_only_results_that_stand_are_findings():
    report = sarif(
        result(1, suppressions=[{"kind": "inSource"}]),
        result(2, suppressions=[{"kind": "external", "status": "rejected"}]),
        result(3, kind="pass"),
        result(4, baselineState="absent"),
        result(locations=[]),
    )
    assert [place for _, _, place, _ in read(report)] == ["(no file)", "a.py:2"]


def test_sonarqube_issues():
    issue = {
        "rule": "java:S1",
        "component": "org:shop:src/A.java",
        "textRange": {"startLine": 4},
        "message": "No.",
    }
    report = {"issues": [issue, {**issue, "status": "RESOLVED", "resolution": "FIXED"}]}
    assert read(report) == [("SonarQube", "java:S1", "src/A.java:4", "No.")]


def test_code_scanning_alerts():
    instance = {"location": {"path": "a.js", "start_line": 2}, "message": {"text": "No."}}
    alert = {
        "state": "open",
        "tool": {"name": "CodeQL"},
        "rule": {"id": "js/x"},
        "most_recent_instance": instance,
    }
    assert read([alert, {**alert, "state": "dismissed"}]) == [("CodeQL", "js/x", "a.js:2", "No.")]


def test_check_annotations():
    annotations = [
        {"path": ".github", "start_line": 1, "title": None, "message": "Process completed with exit code 1."},
        {"path": "a.py", "start_line": 1, "title": "Ruff (F401)", "message": "Unused"},
        {"path": "b.js", "start_line": 2, "title": None, "message": "Missing semicolon (semi)"},
    ]
    assert [(f.rule, f.place) for f in from_annotations(annotations, "lint")] == [
        ("F401", "a.py:1"),
        ("semi", "b.js:2"),
    ]


def test_ids_are_distinct_and_survive_moved_lines():
    def ids(*lines):
        return [
            f.id for f in read_findings(b"\xef\xbb\xbf" + json.dumps(sarif(*map(result, lines))).encode())
        ]

    assert ids(1, 5) == ids(11, 15)
    assert len(set(ids(1, 1, 5))) == 3


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b'{"runs": [', "not valid JSON"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"name": "shop"}', "is not SARIF"),
        (b'{"version": "1.0.0", "runs": []}', "SARIF 1"),
        (b'{"runs": [{"results": [{"locations": 3}]}]}', "malformed at runs.0.results.0.locations"),
        (b'{"runs": [{"results": [], "invocations": [{"executionSuccessful": false}]}]}', "did not finish"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_report_is_refused(data, cause):
    with pytest.raises(InputError, match=cause):
        read_findings(data)


FINDINGS = normalise_findings(
    Finding(tool="lint", rule=rule, path=path, line=1, message="No.\nReally.")
    for rule, path in [("F401", "a.py"), ("java:S1", "src/B.java"), ("F401", "src/c.py")]
)


@pytest.mark.parametrize(
    ("selectors", "chosen"),
    [
        (["ALL"], [0, 1, 2]),
        (["f401"], [0, 2]),
        (["S1,", "./a.py"], [0, 1]),
        (["src/"], [1, 2]),
        (["*.py"], [0, 2]),
        ([r"src\B.java", FINDINGS[1].id], [1]),
    ],
)
def test_selection(selectors, chosen):
    assert select(FINDINGS, selectors) == [FINDINGS[index] for index in chosen]


def test_an_unknown_selector_is_named():
    with pytest.raises(InputError, match="'E999'"):
        select(FINDINGS, ["F401", "E999"])


def test_the_task_lists_a_bounded_batch_by_file():
    text = task_text(FINDINGS)
    assert text.startswith("Fix 3 findings from lint\n")
    assert f"a.py:\n- [{FINDINGS[0].id}] line 1, F401: No. Really." in text
    with pytest.raises(InputError, match="over the limit of 100"):
        task_text(FINDINGS * 40)
