"""Reads the JUnit reports in an artifact. The archive is untrusted, so nothing in it is written to disk."""

import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path

from agents.errors import InputError
from agents.reports.junit import MAX_REPORT_BYTES, JUnitCase, NotJUnit, read_junit

MAX_ARCHIVE_BYTES = 100_000_000
MAX_ENTRIES = 20_000
MAX_UNPACKED_BYTES = 100_000_000  # of all the XML files together

_BROKEN = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OSError)


@dataclass
class ArtifactReports:
    """The test cases found in one CI artifact, and the reports in it that could not be read."""

    cases: list[JUnitCase] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # a sentence for each report that could not be read


def read_artifact(path: Path, name: str = "The artifact") -> ArtifactReports:
    """Read every test case from the JUnit files in a zip archive, ignoring other files.

    A report that cannot be read is noted in `skipped`. Raises InputError, which calls the archive `name`, if
    the archive is broken or over a limit.
    """
    try:
        _check_size(path, name)
        with zipfile.ZipFile(path) as archive:
            reports = [entry for entry in archive.infolist() if entry.filename.lower().endswith(".xml")]
            if sum(entry.file_size for entry in reports) > MAX_UNPACKED_BYTES:
                raise InputError(f"{name} unpacks to over the limit of {MAX_UNPACKED_BYTES:,} bytes of XML.")
            artifact = ArtifactReports()
            for entry in reports:
                try:
                    artifact.cases += _read_entry(archive, entry)
                except NotJUnit:
                    continue
                except InputError as error:
                    artifact.skipped.append(str(error))
            return artifact
    except _BROKEN as error:
        raise InputError(f"{name} cannot be read as a zip archive: {error}.") from error


def _check_size(path: Path, name: str) -> None:
    """Raise InputError if the zip archive is too large or holds too many files."""
    if path.stat().st_size > MAX_ARCHIVE_BYTES:
        raise InputError(f"{name} is over the limit of {MAX_ARCHIVE_BYTES:,} bytes.")
    # zipfile loads the whole directory whatever count the archive claims, so count its records first.
    with path.open("rb") as file:
        entries = sum(block.count(b"PK\x01\x02") for block in iter(lambda: file.read(1 << 20), b""))
    if entries > MAX_ENTRIES:
        raise InputError(f"{name} holds over the limit of {MAX_ENTRIES:,} files.")


def _read_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> list[JUnitCase]:
    """Parse one file of a zip archive as JUnit XML. Raises InputError if it is unsafe to unpack."""
    name = repr(entry.filename[-200:])
    if entry.flag_bits & 1:
        raise InputError(f"{name} is encrypted.")
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"{name} is not compressed with deflate.")  # only that can be unpacked with a bound
    if entry.file_size > MAX_REPORT_BYTES:
        raise InputError(f"{name} is over the limit of {MAX_REPORT_BYTES:,} bytes.")
    with archive.open(entry) as file:
        return read_junit(file.read(entry.file_size), name)
