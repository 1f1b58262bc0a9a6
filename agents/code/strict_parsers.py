"""Strict readers of source and data files. They raise on a syntax error, and run and fetch nothing."""

import ast
import json
import re
import tomllib
import warnings
from collections.abc import Callable
from functools import partial
from xml.parsers import expat

import yaml

MAX_YAML_DEPTH = 200

Reader = Callable[[str], object]

warnings.filterwarnings("ignore", module="<edited>")  # compile() would print warnings about users' code

_STRING = r'("(?>(?:[^"\\\n]|\\.)*)"?)'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)")
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*+[\]}}])")
_TEMPLATE = re.compile(r"(?<![$\"'])\{\{|\{%|<%")


def read_python(source: str, flags: int = 0) -> object:
    """Compile Python source without running it. Raises SyntaxError if it is invalid."""
    return compile(source, "<edited>", "exec", flags, dont_inherit=True)


def _read_commented_json(source: str) -> object:
    """Parse JSON that may have comments."""
    return json.loads(_blanked(_COMMENT, source))


def _read_jsonc(source: str) -> object:
    """Parse JSON that may have comments and trailing commas."""
    return json.loads(_blanked(_TRAILING_COMMA, _blanked(_COMMENT, source)))


def _blanked(pattern: re.Pattern[str], source: str) -> str:
    """Replace the pattern's matches with whitespace, keeping string literals and line numbers intact."""
    return pattern.sub(lambda match: match[1] or " " + "\n" * match[0].count("\n"), source)


def _read_yaml(source: str) -> None:
    """Check YAML's syntax, raising on an error, an undefined alias or nesting that is too deep.

    Any tag is allowed, and no alias is expanded.
    """
    anchors, depth = set(), 0
    for event in yaml.parse(source, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_YAML_DEPTH:
            raise RecursionError
        if isinstance(event, yaml.AliasEvent) and event.anchor not in anchors:
            line = event.start_mark.line + 1 if event.start_mark else 1
            raise SyntaxError(f"undefined alias {event.anchor}", ("", line, 0, ""))
        anchors.add(getattr(event, "anchor", None))


def _read_yaml_or_template(source: str, templates: bool = True) -> None:
    """Raise SyntaxError for invalid YAML, unless `templates` is set and the text has template markup."""
    try:
        _read_yaml(source)
    except yaml.MarkedYAMLError as error:
        if not (templates and _TEMPLATE.search(source)):
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise SyntaxError(str(error.problem), ("", line, 0, "")) from None
    except yaml.YAMLError as error:
        raise SyntaxError(str(error).partition("\n")[0]) from None


def _read_xml(source: str) -> None:
    """Raise SyntaxError if the XML is not well formed."""
    try:
        expat.ParserCreate().Parse(source, True)
    except expat.ExpatError as error:
        raise SyntaxError(expat.ErrorString(error.code), ("", error.lineno, 0, "")) from None


def read_notebook(source: str) -> list[str]:
    """Return a Jupyter notebook's plain Python code cells, without those that use IPython syntax.

    Raises if the source is not a valid notebook.
    """
    notebook = json.loads(source)
    try:
        cells = notebook["cells"] if "worksheets" not in notebook else []
        code = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
        language = notebook.get("metadata", {}).get("kernelspec", {}).get("language", "python")
    except (KeyError, TypeError, AttributeError):
        raise SyntaxError("not a notebook: it needs `cells`, each with `cell_type` and `source`") from None
    return [cell for cell in code if language == "python" and not _IPYTHON.search(cell)]


def read_cell(source: str) -> object:
    """Compile a notebook cell, where top-level `await` is allowed. Raises SyntaxError if it is invalid."""
    return read_python(source, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)


_IPYTHON = re.compile(r"^[ \t]*([%!?]|(pip|conda|cd|ls) )|= *[%!]|\?$|\A[ \t]", re.MULTILINE)

# The parsers for each pattern of paths, strictest first. An edited file must pass the first one that it
# passed before the edit.
_DIALECTS: dict[str, tuple[Reader, ...]] = {
    r"(^|/)(package(-lock)?|composer)\.json$": (json.loads,),
    r"\.jsonc$|(^|/)([tj]sconfig[^/]*|\.?(eslintrc|babelrc|devcontainer)|deno|turbo|appsettings[^/]*)\.json$"
    r"|(^|/)\.vscode/.*\.json$": (_read_jsonc,),
    r"\.json$": (_read_commented_json, _read_jsonc),
    r"\.ipynb$": (read_notebook,),
    r"\.toml$": (tomllib.loads,),
    r"\.ya?ml$": (_read_yaml_or_template,),
    r"\.(xml|xsd|xslt?|svg|plist|resx|xaml|(cs|fs|vb|vcx)proj)$": (_read_xml,),
}


STRICTER: dict[Reader, Reader] = {_read_yaml_or_template: partial(_read_yaml_or_template, templates=False)}
"""Maps a parser that tolerates templates to a strict version of it."""


def data_readers(path: str) -> tuple[Reader, ...]:
    """Return the parsers for a data file's format by its path, strictest first. Empty for other files."""
    return next((readers for name, readers in _DIALECTS.items() if re.search(name, path.lower())), ())
