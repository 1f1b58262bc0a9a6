"""What well-known files say about their lists and mappings. By default order matters only in a list.

A place is written as the file's name and the keys that lead to it, with `.` between keys and `:` before them.
"""

import re

from merge.keyed.entries import KeyedEntry

_REQUIREMENTS = re.compile(
    r"""pyproject\.toml:(?: project\.(?:dependencies|optional-dependencies\..+) | dependency-groups\..+
            | build-system\.requires | tool\.(?:uv\.dev-dependencies|pdm\.dev-dependencies\..+)
            | tool\.hatch\.envs\.[^.]+\.(?:extra-)?dependencies )
      | setup\.cfg:options\.(?:(?:install|setup)_requires|tests_require|extras_require\..+)
      | tox\.ini:testenv.*\.deps
      | environment\.ya?ml:dependencies(?:\.\*\.pip)?
      | \.pre-commit-config\.ya?ml:.*\.additional_dependencies""",
    re.VERBOSE,
)
_SETS = re.compile(
    r"""package\.json:(?:keywords|files|bundled?Dependencies|workspaces(?:\.packages)?|os|cpu)
      | composer\.json:keywords
      | [tj]sconfig.*\.json:(?:include|exclude|compilerOptions\.(?:lib|types))
      | .*schema\.(?:json|ya?ml):(?:.*\.)?(?:required|enum)
      | pyproject\.toml:(?:project|tool\.poetry)\.(?:classifiers|keywords|dynamic)
      | (?:pyproject\.toml:tool\.ruff\.|\.?ruff\.toml:)(?:lint\.)?(?:extend-)?(?:select|ignore)
      | setup\.cfg:metadata\.classifiers
      | cargo\.toml:(?:features\..+|.*dependencies\..+\.features|package\.(?:keywords|categories)
            |workspace\.(?:members|exclude))
      | .*\.ya?ml:jobs\.[^.]+\.needs""",
    re.VERBOSE,
)
# Node tries the conditions of an export from first to last.
_ORDERED = re.compile(r"package\.json:(?:(?:exports|imports)\..+|typesVersions(?:\..+)?)")
_NAMED_TABLES = re.compile(rb"\[\[(bin|test|bench|example)\]\]")
_ITEM_NAMES = (b"id", b"name", b"repo", b"key")
_REQUIREMENT = re.compile(rb"([A-Za-z0-9][\w.-]*)\s*(?:\[[^\]]*\]\s*)?(?:[<>=!~(@][^;]*)?(;.*)?", re.DOTALL)


def requirement_key(line: bytes) -> bytes:
    """Return a Python requirement's normalised package name plus its environment markers.

    The markers are included because each platform may have its own line. Any other line is its own key.
    """
    found = _REQUIREMENT.fullmatch(line.strip())
    if not found:
        return line.strip()
    markers = b"".join((found[2] or b"").replace(b"'", b'"').split())
    return re.sub(rb"[-_.]+", b"-", found[1]).lower() + markers


def is_set(place: str) -> bool:
    """True if the list at this place, such as `package.json:keywords`, is known to be unordered."""
    return bool(_REQUIREMENTS.fullmatch(place) or _SETS.fullmatch(place))


def apply_schema(document: KeyedEntry, name: str) -> None:
    """Mark where order matters in a parsed data file and give its list items keys, by the file's name."""
    pending = [(document, f"{name}:")]
    while pending:
        entry, place = pending.pop()
        if entry.kind == "list":
            _name_items(entry, place[:-1])
        elif _ORDERED.fullmatch(place[:-1]) or place == "package.json:exports.":
            entry.ordered = not all((child.key or b"").startswith(b".") for child in entry.members)
        elif name == "cargo.toml" and (target := _NAMED_TABLES.match(entry.head)):
            entry.key = target[1] + b" " + entry.field_value(b"name")
        for child in entry.children:
            if child.kind not in ("value", "comment"):
                key = child.key if child.key and entry.kind != "list" else b"*"
                pending.append((child, f"{place}{key.decode(errors='replace')}."))


def _name_items(entry: KeyedEntry, place: str) -> None:
    """Set whether a list is ordered, and key its items by an `id` or `name` field or, in a set, by value.

    It is unordered only if `place` is a known set and no item starts with `!`. Nested items are marked
    `whole`.
    """
    # A `!` pattern overrides the patterns before it, so their order matters.
    excludes = any(item.value.lstrip(b"\"'").startswith(b"!") for item in entry.members)
    entry.ordered = excludes or not is_set(place)
    for item in entry.members:
        if item.kind != "value":
            item.key = next(filter(None, map(item.field_value, _ITEM_NAMES)), None)
            item.whole = item.is_item = True
        elif is_set(place):
            text = item.value[1:-1] if item.value.startswith((b'"', b"'")) else item.value
            item.key = requirement_key(text) if _REQUIREMENTS.fullmatch(place) else text
