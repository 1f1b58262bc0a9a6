"""Languages as data, and their parsers."""

from __future__ import annotations

import os
import re
import time
from functools import cache
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import TYPE_CHECKING

from merge.languages.model import Declaration, Language

if TYPE_CHECKING:
    import tree_sitter

__all__ = ["Declaration", "Language", "grammar", "language_for", "parse"]

# Each language's module, its name there, and its extensions. A module is imported on first use.
LANGUAGES = (
    ("python", "PYTHON", ".py .pyi .pyw"),
    ("java", "JAVA", ".java"),
    ("javascript", "JAVASCRIPT", ".js .jsx .mjs .cjs"),
    ("javascript", "TYPESCRIPT", ".ts .mts .cts"),
    ("javascript", "TSX", ".tsx"),
    ("go", "GO", ".go"),
    ("rust", "RUST", ".rs"),
    ("c", "C", ".c"),
    # A header may hold either language, and the C++ grammar reads both.
    ("c", "CPP", ".cc .cpp .cxx .c++ .h .hh .hpp .hxx .ipp .inl"),
    ("csharp", "CSHARP", ".cs"),
    ("kotlin", "KOTLIN", ".kt"),
    ("ruby", "RUBY", ".rb"),
    ("php", "PHP", ".php"),
)
_BY_EXTENSION = {
    each: (module, name) for module, name, extensions in LANGUAGES for each in extensions.split()
}
EXTENSIONS = "|".join(map(re.escape, _BY_EXTENSION))
"""A pattern for the ending of any source file's name, with its dot."""

MAX_PARSE_SECONDS = 5.0
_CHUNK = 2048


def language_for(path: str) -> Language | None:
    """Return the programming language for a path's extension, or None if it is not supported."""
    found = _BY_EXTENSION.get(os.path.splitext(path)[1].lower())
    return _load(*found) if found else None


@cache
def _load(module: str, name: str) -> Language:
    """Import a module of `merge.languages` and return the named language definition from it."""
    language: Language = getattr(import_module(f"merge.languages.{module}"), name)
    return language


@cache
def grammar(language: Language) -> tree_sitter.Language:
    """Load and cache the compiled tree-sitter grammar for a language. Raises ImportError if it is missing.

    It is loaded straight from the language pack's folder, because importing the pack takes 20 ms.
    """
    from tree_sitter import Language

    package, folder, module = "tree_sitter_language_pack", "bindings", language.name
    if language.name == "csharp":  # The pack depends on this one, and does not bundle it.
        package, folder, module = "tree_sitter_c_sharp", "", "_binding"
    home = find_spec(package)
    roots = (home and home.submodule_search_locations) or []
    spec = PathFinder.find_spec(module, [os.path.join(root, folder) for root in roots])
    if spec is None or spec.loader is None:
        raise ImportError(f"{package} has no grammar for {language.name}")
    binding = module_from_spec(spec)
    spec.loader.exec_module(binding)
    return Language(binding.language())


def parse(language: Language, source: bytes, old: tree_sitter.Tree | None = None) -> tree_sitter.Tree | None:
    """Parse source with tree-sitter, reusing `old` if given. Return None after `MAX_PARSE_SECONDS`.

    Recovering from syntax errors can take quadratic time.
    """
    from tree_sitter import Parser

    deadline, earliest = time.thread_time() + MAX_PARSE_SECONDS, time.monotonic() + MAX_PARSE_SECONDS
    parsing, late = True, False

    def read(offset: int, _: object) -> bytes:
        """Give the parser the next chunk of source, or end its input once the time limit has passed."""
        # Ending the input is the way to stop the parser. The tree reads its nodes' text through this too.
        # The wall clock is asked first because that needs no system call.
        nonlocal late
        late = late or (parsing and time.monotonic() > earliest and time.thread_time() > deadline)
        return b"" if late else source[offset : offset + _CHUNK]

    parser = Parser(grammar(language))
    tree = parser.parse(read, old) if old else parser.parse(read)
    parsing = False
    return None if late else tree
