"""A run's long strings, such as file contents and diffs, are stored once each, by hash.

An entry is JSON, which never holds a raw control character. So a control character followed by a hash
can safely replace a string.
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
    """Replace the long JSON strings in journal entries with hashes. Returns the entries and the strings."""
    blobs: dict[str, dict[str, str]] = {run: {} for run in runs}

    def refer(run: str, string: str) -> str:
        """Save a long string among the run's blobs and return a reference to it. A short one is unchanged."""
        if len(string) < MIN_CHARACTERS:
            return string
        digest = hashlib.sha256(string.encode()).hexdigest()
        blobs[run][digest] = string
        return f"\x1f{digest}"

    def packed(run: str, entry: str) -> str:
        """Return a journal entry with each long string replaced by a reference."""
        return STRING.sub(lambda string: refer(run, string[0]), entry)

    packed_runs = {}
    for run, entries in runs.items():
        if entries:
            packed_runs[run] = [packed(run, entry) for entry in entries]
    return packed_runs, blobs


def references(entries: Sequence[str]) -> list[str]:
    """Return the distinct blob hashes that packed journal entries refer to."""
    return list({digest for entry in entries for digest in REFERENCE.findall(entry)})


def unpack(entry: str, blobs: Mapping[str, str]) -> str:
    """Restore a packed journal entry by replacing each hash with its string from `blobs`."""
    return REFERENCE.sub(lambda reference: blobs[reference[1]], entry)
