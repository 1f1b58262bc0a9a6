import zipfile

import pytest

from agents.errors import InputError
from agents.reports import artifacts
from agents.reports.artifacts import read_artifact
from agents.reports.junit import read_junit

REPORT = """<?xml version="1.0" encoding="UTF-8"?>
<testsuites><testsuite name="outer"><testsuite name="shop.CartTest">
  <testcase name="passes"/>
  <testcase name="retried"><flakyFailure message="once"/></testcase>
  <testcase name="skips"><skipped/></testcase>
  <testcase name="breaks"><error message="no db"/></testcase>
  <testcase name="fails"><failure>expected 1
    at org.junit.Assert.fail(Assert.java:89)
    at shop.Helper.check(Helper.java:3)
    at shop.CartTest.fails(CartTest.java:12)</failure></testcase>
</testsuite></testsuite></testsuites>"""


@pytest.mark.parametrize("saved", [REPORT, "\ufeff" + REPORT.replace("\n", "\r\n"), "\n" + REPORT])
def test_cases_have_a_status_a_message_and_a_place(saved):
    cases = read_junit(saved.encode())
    assert [case.status for case in cases] == ["passed", "passed", "skipped", "error", "failed"]
    last = cases[-1]
    assert (last.id, last.message) == ("shop.CartTest::fails", "expected 1")
    assert (last.file, last.line) == ("shop/CartTest.java", 12)


def test_a_suite_that_could_not_start_is_a_case():
    (case,) = read_junit(b'<testsuite name="db"><error message="no server"/></testsuite>')
    assert (case.id, case.status, case.message) == ("db", "error", "no server")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not well-formed"),
        (REPORT[:200].encode(), "not well-formed"),
        (b"<coverage/>", "root <coverage>"),
        (b'<!DOCTYPE a [<!ENTITY b "c">]><testsuite>&b;</testsuite>', "entities"),
        (b"<testsuite>" * 100, "nested"),
    ],
)
def test_a_bad_report_is_refused(data, cause):
    with pytest.raises(InputError, match=cause):
        read_junit(data)


def archive(tmp_path, files):
    with zipfile.ZipFile(tmp_path / "artifact.zip", "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in files.items():
            file.writestr(name, content)
    return tmp_path / "artifact.zip"


def test_an_artifact_gives_its_reports_and_names_the_broken_ones(tmp_path):
    path = archive(
        tmp_path, {"../a.XML": REPORT, "b.xml": "<testsuite>", "cov.xml": "<coverage/>", "c.txt": ""}
    )
    artifact = read_artifact(path)
    assert len(artifact.cases) == 5
    assert [line.partition(":")[0] for line in artifact.skipped] == ["'b.xml' is not well-formed XML"]
    assert not (tmp_path.parent / "a.XML").exists()


@pytest.mark.parametrize("limit", ["MAX_ARCHIVE_BYTES", "MAX_ENTRIES", "MAX_UNPACKED_BYTES"])
def test_an_oversized_artifact_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(artifacts, limit, 1)
    with pytest.raises(InputError, match="over the limit of 1 "):
        read_artifact(archive(tmp_path, {"a.xml": REPORT, "b.xml": REPORT}))


@pytest.mark.parametrize("damage", [lambda data: data[:100], lambda data: data[:60] + bytes(20) + data[80:]])
def test_a_damaged_artifact_is_refused(tmp_path, damage):
    path = archive(tmp_path, {"a.xml": REPORT})
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match="cannot be read as a zip archive"):
        read_artifact(path)
