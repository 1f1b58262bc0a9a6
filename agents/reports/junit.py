"""Reads JUnit XML in the dialects of pytest, unittest, Jest, Vitest, Surefire, Gradle, Go and nextest."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import IO, Any, Literal
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from agents.errors import InputError
from agents.reports.stack_frames import own_place
from agents.text import decode

MAX_REPORT_BYTES = 50_000_000
MAX_DEPTH = 50
MAX_MESSAGE = 1_000
MAX_DETAILS = 20_000
_SOURCE_FILE = re.compile(r"[\w./\\@:+-]+\.(?:py|[cm]?[jt]sx?|rb|php)")

Status = Literal["passed", "failed", "error", "skipped"]
_STATUSES: dict[str, Status] = {"failure": "failed", "error": "error", "skipped": "skipped"}


class NotJUnit(InputError):
    """Raised for XML that is not a JUnit report, such as a coverage report."""


@dataclass(frozen=True, slots=True)
class JUnitCase:
    """The result of one test case in a JUnit report."""

    classname: str
    name: str
    status: Status
    message: str = ""
    details: str = ""  # the stack trace
    file: str | None = None  # where it failed, or else where it is declared
    line: int | None = None
    flaky: bool = False  # this attempt failed, and a retry that is listed as another case passed

    @property
    def id(self) -> str:
        """The test's id: `classname::name`, or the name alone if the class name adds nothing."""
        return f"{self.classname}::{self.name}" if self.classname not in ("", self.name) else self.name

    @property
    def failed(self) -> bool:
        """Whether the test failed or had an error, and did not pass on a retry."""
        return self.status in ("failed", "error") and not self.flaky


def read_junit(data: bytes, name: str = "The JUnit report") -> list[JUnitCase]:
    """Parse a JUnit XML report into its test cases, in order. Raises InputError for a bad report.

    An id can repeat. A failed attempt of a test that passed on a retry is marked `flaky`.
    """
    if len(data) > MAX_REPORT_BYTES:
        raise InputError(f"{name} is over the limit of {MAX_REPORT_BYTES:,} bytes.")
    try:
        return _mark_flaky(list(_cases(_stream(data), name)))
    except (ParseError, LookupError) as error:
        raise InputError(f"{name} is not well-formed XML: {error}.") from error
    except DefusedXmlException as error:
        raise InputError(f"{name} declares XML entities, which are refused.") from error
    except ValueError as error:
        raise InputError(f"{name} cannot be read: {error}.") from error


def _stream(data: bytes) -> IO[Any]:
    """Wrap a report's bytes in a stream for the XML parser, decoding them first if they are UTF-16.

    PowerShell saves a report as UTF-16 and keeps the old declaration, which the parser ignores in text.
    """
    return io.StringIO(decode(data).lstrip()) if b"\0" in data[:4] else io.BytesIO(data.lstrip())


def _cases(stream: IO[Any], name: str) -> Iterator[tuple[Element, JUnitCase]]:
    """Parse JUnit XML and yield each test case with its suite's element.

    A failure of the suite itself becomes a case. Raises NotJUnit if the root element is of another kind, and
    InputError if the XML is nested too deeply.
    """
    parents: list[Element] = []
    for event, element in iterparse(stream, events=("start", "end")):
        if event == "start":
            element.tag = element.tag.rpartition("}")[2]
            if not parents and element.tag not in ("testsuites", "testsuite"):
                raise NotJUnit(f"{name} has the root <{element.tag[:40]}>, not <testsuites> or <testsuite>.")
            if len(parents) == MAX_DEPTH:
                raise InputError(f"{name} is nested more than {MAX_DEPTH} deep.")
            parents.append(element)
            continue
        parents.pop()
        if element.tag == "testcase":
            yield parents[-1], _case(element, parents[-1])
            element.clear()
        elif element.tag in ("failure", "error") and parents[-1].tag == "testsuite":
            holder = Element("testcase", name=parents[-1].get("name", ""))  # the suite's own set-up failed
            holder.append(element)
            yield parents[-1], _case(holder, parents[-1])


def _mark_flaky(found: list[tuple[Element, JUnitCase]]) -> list[JUnitCase]:
    """Return the cases without their suites, marking as flaky each failed attempt whose retry passed.

    Gradle and gotestsum list each attempt as its own case. Suites whose names repeat anyway are left alone.
    """
    attempts: dict[tuple[Element, str], list[JUnitCase]] = defaultdict(list)
    for suite, case in found:
        if _may_list_attempts(suite, case):
            attempts[suite, case.id].append(case)
    # A passing test is not retried. If one is listed twice, names in that suite repeat for another reason.
    ambiguous = {suite for (suite, _), cases in attempts.items() if len(cases) > 1 and not cases[0].failed}
    flaky = {
        key for key, cases in attempts.items() if key[0] not in ambiguous and cases[-1].status == "passed"
    }
    return [
        replace(case, flaky=True) if case.failed and (suite, case.id) in flaky else case
        for suite, case in found
    ]


def _may_list_attempts(suite: Element, case: JUnitCase) -> bool:
    """True if a repeat of this case's name in its suite may be a retry, as in Gradle's or Go's reports.

    The suite must be named after the case's class or package, and be neither a source file nor Surefire's.
    """
    is_class_or_package = f"/{suite.get('name')}".endswith(f"/{case.classname}")
    is_surefire = any("surefire" in value for value in suite.attrib.values())  # it writes <flakyFailure>
    return is_class_or_package and not is_surefire and not _SOURCE_FILE.fullmatch(case.classname)


def _result_element(testcase: Element) -> Element | None:
    """Return a test case's `<failure>`, `<error>` or `<skipped>` child, in that order, or None."""
    for tag in _STATUSES:
        found = testcase.find(tag)
        if found is not None:
            return found
    return None


def _case(element: Element, suite: Element) -> JUnitCase:
    """Convert a `<testcase>` element to a JUnitCase, with its status, message and the place it failed."""
    classname = element.get("classname") or suite.get("name") or ""
    name = element.get("name", "")
    names = (classname, suite.get("file", ""), suite.get("name", ""))
    file = element.get("file") or next((name for name in names if _SOURCE_FILE.fullmatch(name)), None)
    file = file.replace("\\", "/") if file else None
    declared = element.get("line", "")
    line = int(declared) if declared.isdecimal() and len(declared) < 10 else None
    if line is not None and suite.get("name") == "pytest":
        line += 1  # pytest counts from zero here
    result = _result_element(element)
    if result is None:
        skipped = element.get("status") in ("notrun", "disabled", "skipped")
        return JUnitCase(classname, name, "skipped" if skipped else "passed", file=file, line=line)
    details = "".join(result.itertext()).strip()
    if len(details) > MAX_DETAILS:
        details = f"{details[: MAX_DETAILS // 2]}\n…\n{details[-MAX_DETAILS // 2 :]}"
    message = (result.get("message") or "").strip() or re.split(r"\n\s+at ", details, maxsplit=1)[0].strip()
    if result.tag != "skipped" and (place := own_place(details, file or classname)):
        same = file and (f"/{place.path}".endswith(f"/{file}") or file.endswith(f"/{place.path}"))
        if not same:
            file = place.path
        line = place.line
    return JUnitCase(classname, name, _STATUSES[result.tag], message[:MAX_MESSAGE], details, file, line)
