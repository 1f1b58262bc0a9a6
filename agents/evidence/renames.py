"""The names that a change renames, which its tests may follow."""

from collections.abc import Iterable, Iterator

from agents.evidence.code import Statement, spelling
from agents.evidence.files import FileChange
from merge.syntax import WORD, Node


def find_renames(files: Iterable[FileChange]) -> dict[str, str]:
    """Old name to new, where a declaration stands as before but for names that are new to its file."""
    renames: dict[str, str] = {}
    for file in files:
        for hunk in file.hunks:
            added = {_masked(statement): statement for statement in reversed(hunk.added)}
            for position, old in enumerate(hunk.removed):
                beside = hunk.added[position : position + 1]
                new = beside[0] if beside and _masked(beside[0]) == _masked(old) else added.get(_masked(old))
                renames |= dict(_renamed(file, old, new)) if new else {}
    return renames


def renamed(text: bytes, renames: dict[str, str]) -> bytes:
    encoded = {old.encode(): new.encode() for old, new in renames.items()}
    return WORD.sub(lambda word: encoded.get(word[0], word[0]), text) if renames else text


def _renamed(file: FileChange, old: Statement, new: Statement) -> Iterator[tuple[str, str]]:
    for before, after in zip(old.tokens, new.tokens, strict=True):
        if _is_name(after) and spelling(after) not in file.old.words:
            declares = file.new.names.binders(after.text, [after.start])
            if declares or spelling(before) not in file.new.words:
                yield spelling(before), spelling(after)


def _masked(statement: Statement) -> tuple[str, ...]:
    return tuple("" if _is_name(token) else spelling(token) for token in statement.tokens)


def _is_name(token: Node) -> bool:
    return "identifier" in token.kind
