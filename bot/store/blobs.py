"""A run's long strings, such as file contents and diffs, are stored once each, by hash.

An entry is JSON, which never holds a raw control character. So one of those and a hash stand for a string.
"""

import hashlib
import re
from collections.abc import Mapping, Sequence

MIN_CHARACTERS = 500
STRING = re.compile(r'"[^"\\]*+(?>(?:\\.[^"\\]*+)*)"')
REFERENCE = re.compile(r"\x1f([0-9a-f]{64})")

Entries = Mapping[str, Sequence[str]]  # by run
Blobs = Mapping[str, Mapping[str, str]]  # by run, and then by hash


def pack(runs: Entries) -> tuple[Entries, Blobs]:
    blobs: dict[str, dict[str, str]] = {run: {} for run in runs}

    def refer(run: str, string: str) -> str:
        if len(string) < MIN_CHARACTERS:
            return string
        blobs[run][digest := hashlib.sha256(string.encode()).hexdigest()] = string
        return f"\x1f{digest}"

    def packed(run: str, entry: str) -> str:
        return STRING.sub(lambda string: refer(run, string[0]), entry)

    return {run: [packed(run, entry) for entry in entries] for run, entries in runs.items() if entries}, blobs


def references(entries: Sequence[str]) -> list[str]:
    return list({digest for entry in entries for digest in REFERENCE.findall(entry)})


def unpack(entry: str, blobs: Mapping[str, str]) -> str:
    return REFERENCE.sub(lambda reference: blobs[reference[1]], entry)
