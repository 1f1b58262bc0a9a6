"""Gets results test by test out of any command, without rewriting it.

The files in `probes/` attach to each runner from the inside and write rows to a report folder. Whatever they
wrote, and any JUnit XML there or in Maven's and Gradle's report folders, is read back as untrusted input.
"""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from agents.environments.advice import clip
from agents.environments.results import CaseResult, Status
from agents.environments.tree_folder import Folder, named
from agents.errors import InputError
from agents.project.shell import join_path
from agents.reports.junit import MAX_REPORT_BYTES, read_junit
from agents.reports.tap import TapTest

MAX_MESSAGE = 2_000
_WORST_LAST: list[Status] = ["passed", "skipped", "error", "failed"]


class ReportRow(BaseModel):
    """One line of a probe's report: one result of one test."""

    id: str
    status: Status
    message: str = ""
    file: str | None = None
    listable: bool = False
    update: bool = False  # more news of the same test, and not another test of the same name


def read_cases(
    reports: Path, checkout: Path, top: Folder, patterns: Sequence[str]
) -> tuple[CaseResult, ...] | None:
    """Read each test's result from the report folder, and from untracked files matching `patterns`.

    Returns None if no runner reported. If a test ran twice, the worse result counts. An invalid or oversized
    report becomes one case with the status `error`.
    """
    paths = list(files_in(reports))
    if patterns:
        built = (path for path in files_in(checkout) if named("|".join(patterns), path.as_posix()))
        paths += [path for path in built if not top.has(path.relative_to(checkout).as_posix())]
    cases: dict[str, CaseResult] = {}
    recognised, room = False, 4 * MAX_REPORT_BYTES
    for path in paths:
        room -= path.stat().st_size
        if path.suffix not in (".jsonl", ".xml"):
            continue
        try:
            if room < 0:
                raise InputError(f"The test reports are over the limit of {4 * MAX_REPORT_BYTES:,} bytes.")
            rows = _read_junit_rows(path, top) if path.suffix == ".xml" else _read_jsonl(path)
        except InputError as error:
            rows = [ReportRow(id="test report", status="error", message=str(error))]
        recognised = True
        for case in _numbered(rows, top):
            known = cases.get(case.id)
            if not known or _WORST_LAST.index(case.status) > _WORST_LAST.index(known.status):
                cases[case.id] = case
    return tuple(cases.values()) if recognised else None


def printed_cases(points: Sequence[TapTest], top: Folder, folders: Sequence[str]) -> tuple[CaseResult, ...]:
    """Convert the tests that a runner printed to case results, with file paths from the root.

    The runner may name files from the root, or from one of `folders`.
    """
    rows = []
    for point in points:
        first, *rest = point.names
        file = next(filter(top.has, (join_path(folder, first) for folder in (*folders, ""))), None)
        name = " > ".join([file or first, *rest])
        rows.append(ReportRow(id=name, status=point.status, message=point.message, file=file))
    return tuple(_numbered(rows, top))


def files_in(folder: Path) -> Iterator[Path]:
    """Yield the readable regular files below a folder, in sorted order.

    Links are left out because they could lead outside, and pipes because they would never end.
    """
    for parent, folders, names in os.walk(folder):
        folders.sort()
        paths = (Path(parent, name) for name in sorted(names))
        yield from (
            path for path in paths if not path.is_symlink() and path.is_file() and os.access(path, os.R_OK)
        )


def _read_jsonl(path: Path) -> list[ReportRow]:
    """Parse a probe's JSON Lines report, skipping invalid lines."""
    rows = []
    for line in path.read_bytes().splitlines():
        try:
            rows.append(ReportRow.model_validate_json(line))
        except ValidationError:
            continue  # the line that a stopped runner was writing
    return rows


def _read_junit_rows(path: Path, top: Folder) -> list[ReportRow]:
    """Parse a JUnit XML report into rows, each with the Java or Kotlin file of its test's class."""
    sources = {name.rpartition("/")[2].partition(".")[0]: name for name in top.called(r".*\.(java|kt)")}
    rows = []
    for case in read_junit(path.read_bytes(), path.name):
        declared = sources.get(case.classname.rpartition(".")[2].partition("$")[0])
        rows.append(
            ReportRow(id=case.id, status=case.status, message=case.message, file=declared or case.file)
        )
    return rows


def _numbered(rows: list[ReportRow], top: Folder) -> Iterator[CaseResult]:
    """Convert report rows to case results, adding ` #2` and so on to different tests with one id.

    Long messages are shortened, and a file that is not in the tree becomes None.
    """
    seen: Counter[str] = Counter()
    for row in rows:
        seen[row.id] += 1
        yield CaseResult(
            id=row.id if row.update or seen[row.id] == 1 else f"{row.id} #{seen[row.id]}",
            status=row.status,
            message=clip(row.message, MAX_MESSAGE),
            file=row.file if row.file and top.has(row.file) else None,
            listable=row.listable,
        )
