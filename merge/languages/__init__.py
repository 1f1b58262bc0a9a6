"""Languages as data, and their parsers."""

from __future__ import annotations

import re
import threading
import time
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any, cast

from merge.languages.c import CPP, C
from merge.languages.csharp import CSHARP
from merge.languages.go import GO
from merge.languages.java import JAVA
from merge.languages.javascript import JAVASCRIPT, TSX, TYPESCRIPT
from merge.languages.kotlin import KOTLIN
from merge.languages.model import Declaration, Language
from merge.languages.php import PHP
from merge.languages.python import PYTHON
from merge.languages.ruby import RUBY
from merge.languages.rust import RUST

if TYPE_CHECKING:
    import tree_sitter

__all__ = ["LANGUAGES", "Declaration", "Language", "grammar", "language_for", "parse", "parser"]

LANGUAGES = {
    each.name: each
    for each in (PYTHON, JAVA, JAVASCRIPT, TYPESCRIPT, TSX, GO, RUST, C, CPP, CSHARP, KOTLIN, RUBY, PHP)
}
_BY_EXTENSION = {extension: each for each in LANGUAGES.values() for extension in each.extensions}
EXTENSIONS = "|".join(map(re.escape, _BY_EXTENSION))
"""A pattern for the ending of any source file's name, with its dot."""
_parsers = threading.local()

MAX_PARSE_SECONDS = 5.0
_CHUNK = 2048


def language_for(path: str) -> Language | None:
    return _BY_EXTENSION.get(PurePosixPath(path).suffix.lower())


def grammar(language: Language) -> tree_sitter.Language:
    """The compiled grammar, as queries need it."""
    from tree_sitter_language_pack import get_language

    return get_language(cast(Any, language.name))


def parser(language: Language) -> tree_sitter.Parser:
    """This thread's parser for `language`. A parser must not be shared between threads."""
    from tree_sitter import Parser

    mine: dict[str, Parser] = vars(_parsers)
    if language.name not in mine:
        mine[language.name] = Parser(grammar(language))
    return mine[language.name]


def parse(language: Language, source: bytes, old: tree_sitter.Tree | None = None) -> tree_sitter.Tree | None:
    """The syntax tree, or None if it takes too long: recovering from errors can take quadratic time."""
    deadline = time.thread_time() + MAX_PARSE_SECONDS
    parsing, late = True, False

    def read(offset: int, _: object) -> bytes:
        # Ending the input is the way to stop the parser. The tree reads its nodes' text through this too.
        nonlocal late
        late = late or (parsing and time.thread_time() > deadline)
        return b"" if late else source[offset : offset + _CHUNK]

    tree = parser(language).parse(read, old) if old else parser(language).parse(read)
    parsing = False
    return None if late else tree
