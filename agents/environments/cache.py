"""Keys and locks for what is cached on disk."""

import fcntl
import hashlib
import json
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agents.errors import Cancelled


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}")
    draft.write_bytes(content)
    draft.replace(path)


@contextmanager
def exclusive(path: Path, cancel: threading.Event | None) -> Iterator[None]:
    """Wait for another run that is making the same thing."""
    with path.open("w") as lock:
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if cancel and cancel.is_set():
                    raise Cancelled from None
                time.sleep(0.05)
        yield
