"""Detects the identifiers that a change renames, which its tests may follow."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from agents.evidence.file_change import FileChange
from agents.evidence.statements import Statement, spelling
from merge.syntax import WORD, Node


def find_renames(files: Iterable[FileChange]) -> dict[str, str]:
    """Map old names to new, from statements that are unchanged except for names new to their file."""
    renames: dict[str, str] = {}
    for file in files:
        for hunk in file.hunks:
            added = {_masked(statement): statement for statement in reversed(hunk.added)}
            for position, old in enumerate(hunk.removed):
                beside = hunk.added[position : position + 1]
                new = beside[0] if beside and _masked(beside[0]) == _masked(old) else added.get(_masked(old))
                if new:
                    renames.update(_renamed(file, old, new))
    return renames


def renames_that_tests_follow(code: Sequence[FileChange], tests: Sequence[FileChange]) -> dict[str, str]:
    """Map old names to new, from test statements that only swap a lost name for a gained one.

    This finds a rename whatever else happened to the declaration, such as a move to another file.
    """
    old_words = {word for file in code for word in file.old.words}
    new_words = {word for file in code for word in file.new.words}
    lost, gained = old_words - new_words, new_words - old_words
    if not (lost and gained):
        return {}
    added = {file: {_without(each, gained): each for each in reversed(file.fresh)} for file in tests}
    anywhere = {shape: each for statements in added.values() for shape, each in statements.items()}
    votes: dict[str, Counter[str]] = {}
    for file in tests:
        for old in (each for each in file.gone if not each.is_import):
            shape = _without(old, lost)
            new = added[file].get(shape) or anywhere.get(shape)
            if not new:
                continue
            for before, after in zip(old.words, new.words, strict=True):
                if before != after:
                    votes.setdefault(before, Counter())[after] += 1
    return {old: names.most_common(1)[0][0] for old, names in votes.items()}


def renamed(text: bytes, renames: dict[str, str]) -> bytes:
    """The text with each whole word that is in `renames` replaced by its new name."""
    encoded = {old.encode(): new.encode() for old, new in renames.items()}
    return WORD.sub(lambda word: encoded.get(word[0], word[0]), text) if renames else text


def _renamed(file: FileChange, old: Statement, new: Statement) -> Iterator[tuple[str, str]]:
    """Yield the (old, new) names in which two statements of the same form show a rename.

    The new name must be new to the file, and either be declared here or replace a name that is gone.
    """
    for before, after in zip(old.tokens, new.tokens, strict=True):
        if _is_name(after) and spelling(after) not in file.old.words:
            declares = file.new.names.binders(after.text, [after.start])
            if declares or spelling(before) not in file.new.words:
                yield spelling(before), spelling(after)


def _masked(statement: Statement) -> tuple[str, ...]:
    """The statement's tokens with every identifier blanked out."""
    return tuple("" if _is_name(token) else spelling(token) for token in statement.tokens)


def _without(statement: Statement, names: Collection[str]) -> tuple[str, ...]:
    """The statement's tokens with the identifiers in `names` blanked out."""
    words = ((spelling(token), _is_name(token)) for token in statement.tokens)
    return tuple("" if is_name and word in names else word for word, is_name in words)


def _is_name(token: Node) -> bool:
    """True if the token is an identifier."""
    return "identifier" in token.kind
