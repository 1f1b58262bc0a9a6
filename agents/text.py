"""Keeping text within bounds."""


def clip(text: str, limit: int) -> str:
    """At most about `limit` characters: the start and the end, with a line that says what was cut."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[... {len(text) - 2 * half:,} characters cut ...]\n{text[len(text) - half :]}"
