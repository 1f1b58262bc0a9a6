"""Keys and writes for what is cached on disk."""

import json
import uuid
from pathlib import Path

from agents.text.hashes import short_hash


def cache_key(*parts: object) -> str:
    """A 24-character hash of these JSON-serialisable values."""
    return short_hash(json.dumps(parts), 24)


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file through a temporary one, so that no reader sees half of it. Creates its folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}")
    draft.write_bytes(content)
    draft.replace(path)
