"""Short hashes, for file names, cache keys and ids. They are stored, so the method must not change."""

import hashlib


def short_hash(content: str | bytes, length: int) -> str:
    """The first hex digits of the SHA-256. Text is hashed as UTF-8, with `?` for a lone surrogate."""
    encoded = content.encode(errors="replace") if isinstance(content, str) else content
    return hashlib.sha256(encoded).hexdigest()[:length]
