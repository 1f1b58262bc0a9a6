"""The contents of recently read files, in memory. A run searches nearly the same tree many times."""

import threading
from collections.abc import Iterable, Mapping
from pathlib import Path

MAX_BYTES = 100_000_000
_BYTES_AN_ENTRY = 200


class BlobCache:
    """Holds blobs by repository and id. When full, it drops the repository that was read longest ago."""

    def __init__(self, max_bytes: int = MAX_BYTES) -> None:
        self._max_bytes = max_bytes
        self._blobs: dict[Path, dict[str, bytes]] = {}  # The least recently used comes first.
        self._sizes: dict[Path, int] = {}
        self._lock = threading.Lock()

    def get(self, repository: Path, ids: Iterable[str]) -> dict[str, bytes]:
        """The contents of those of the blobs that are cached, by id. Marks the repository as used."""
        with self._lock:
            if (known := self._blobs.pop(repository, None)) is None:
                return {}
            self._blobs[repository] = known
            return {id_: known[id_] for id_ in ids if id_ in known}

    def put(self, repository: Path, blobs: Mapping[str, bytes]) -> None:
        """Cache these blobs, then drop the least recently used repositories until the rest fit."""
        size = sum(map(len, blobs.values())) + _BYTES_AN_ENTRY * len(blobs)
        with self._lock:
            self._blobs.setdefault(repository, {}).update(blobs)
            self._sizes[repository] = self._sizes.get(repository, 0) + size
            while sum(self._sizes.values()) > self._max_bytes:
                oldest = next(iter(self._blobs))
                del self._blobs[oldest], self._sizes[oldest]
