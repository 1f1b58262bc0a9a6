"""Finds the fields that identify a record in a list, in code and in data files."""

import re
from collections.abc import Sequence

# A key that this pattern misses fails safe: more fields count as identifying, so more edits conflict.
_NAMING_KEY = re.compile(
    rb"(?:^|[\W_]|(?<=[a-z])(?=[A-Z]))"
    rb"(?i:id|uuid|key|name|(?:user|host|file)(?:name)?|login|email|path|url|repo|sku|slug)\W*$"
)


def naming_fields(fields: Sequence[tuple[bytes | None, bool]]) -> set[int]:
    """Return the indexes of the fields that identify a record, given each as (key, is a string).

    These are the fields with a key such as `id` or `name`, and the first field if it is a string. Without
    such a key, they are the first field and every string.
    """
    known = {at for at, (key, _) in enumerate(fields) if key and _NAMING_KEY.search(key)}
    texts = {at for at, (_, is_text) in enumerate(fields) if is_text}
    return known | (texts & {0}) if known else texts | {0}
