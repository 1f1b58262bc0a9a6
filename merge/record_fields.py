"""Says which fields tell what an item of a list stands for, in code and in data files."""

import re
from collections.abc import Sequence

# A gap in this list makes more fields count, and so more edits conflict.
_NAMING_KEY = re.compile(
    rb"(?:^|[\W_]|(?<=[a-z])(?=[A-Z]))"
    rb"(?i:id|uuid|key|name|(?:user|host|file)(?:name)?|login|email|path|url|repo|sku|slug)\W*$"
)


def naming_fields(fields: Sequence[tuple[bytes | None, bool]]) -> set[int]:
    """The positions of the fields that name the item. Each is given as its key, and whether it is a text.

    These are the fields with a key such as `id`, and the first if that is a text. An item that has
    no such key may be named by its first field or by any text.
    """
    known = {at for at, (key, _) in enumerate(fields) if key and _NAMING_KEY.search(key)}
    texts = {at for at, (_, is_text) in enumerate(fields) if is_text}
    return known | (texts & {0}) if known else texts | {0}
