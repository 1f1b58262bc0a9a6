"""The formats that are merged by key, and the files that have them."""

from __future__ import annotations

import re
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from merge.keyed.files import KeyedFormat

_NAME = r"(?:.*/)?"
# Each format's module and its name there. A module is imported on first use.
_PATHS = {
    r"(?:[^/]*[-_.])?(?:change[-_]?log|changes|history|news|releases|release[-_]?notes|whats[-_]?new)"
    r"(?:[-_.][^/]*)?\.(?:md|markdown|mdx|rst|txt)"
    r"|(?:change[-_]?log|changes|history|news|release[-_]?notes)(?:-[\d.]+)?": "changelogs:CHANGELOG",
    r"[^/]*\.jsonc?|\.(?:babel|eslint|jshint|swc)rc": "formats.json:JSON",
    r"[^/]*\.ya?ml": "formats.yaml:YAML",
    r"[^/]*\.toml|pipfile": "formats.toml:TOML",
    r"[^/]*\.(?:xml|pom|(?:cs|fs|vb)proj|props|targets|resx)": "formats.xml:XML",
    r"go\.(?:mod|work)": "formats.lines:GO_MOD",
    r"go(?:\.work)?\.sum": "formats.lines:GO_SUM",
    r"(?:requirements/[^/]*|[^/]*(?:requirements|constraints)[^/]*)"
    r"\.(?:txt|in)": "formats.lines:REQUIREMENTS",
    r"[^/]*\.(?:ini|cfg)|\.(?:editorconfig|flake8|coveragerc|pylintrc|npmrc)": "formats.ini:INI",
    r"\.\w*ignore|[^/]*\.gitignore": "formats.lines:IGNORE",
}


def format_for(path: str) -> KeyedFormat | None:
    """Return the keyed format (JSON, YAML, changelog and so on) for a file's path, or None."""
    for pattern, place in _PATHS.items():
        if re.fullmatch(f"{_NAME}(?:{pattern})", path.lower()):
            module, _, name = place.partition(":")
            found: KeyedFormat = getattr(import_module(f"merge.{module}"), name)
            return found
    return None
