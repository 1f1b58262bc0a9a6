"""The formats that are merged by key, and the files that have them."""

import re

from merge.changelogs import CHANGELOG
from merge.formats import ini, json, lines, toml, xml, yaml
from merge.keyed.files import Format

_NAME = r"(?:.*/)?"
_PATHS = {
    r"(?:[^/]*[-_.])?(?:change[-_]?log|changes|history|news|releases|release[-_]?notes|whats[-_]?new)"
    r"(?:[-_.][^/]*)?\.(?:md|markdown|mdx|rst|txt)"
    r"|(?:change[-_]?log|changes|history|news|release[-_]?notes)(?:-[\d.]+)?": CHANGELOG,
    r"[^/]*\.jsonc?|\.(?:babel|eslint|jshint|swc)rc": Format("json", json.read),
    r"[^/]*\.ya?ml": Format("yaml", yaml.read, check_input=yaml.check_anchors),
    r"[^/]*\.toml|pipfile": Format("toml", toml.read),
    r"[^/]*\.(?:xml|pom|(?:cs|fs|vb)proj|props|targets|resx)": Format("xml", xml.read),
    r"go\.(?:mod|work)": Format("go.mod", lines.read_go_mod, check=lines.check_go_mod),
    r"go(?:\.work)?\.sum": Format("go.sum", lines.read_go_sum),
    r"(?:requirements/[^/]*|[^/]*(?:requirements|constraints)[^/]*)\.(?:txt|in)": Format(
        "requirements", lines.read_requirements
    ),
    r"[^/]*\.(?:ini|cfg)|\.(?:editorconfig|flake8|coveragerc|pylintrc|npmrc)": Format("ini", ini.read),
    r"\.\w*ignore|[^/]*\.gitignore": Format("ignore", lines.read_ignore),
}


def format_for(path: str) -> Format | None:
    found = (each for pattern, each in _PATHS.items() if re.fullmatch(f"{_NAME}(?:{pattern})", path.lower()))
    return next(found, None)
