"""Finds a string or symbol that one side added, and that spells a name which the other side renamed."""

import re

from merge.declarations import name_span, outermost
from merge.errors import Doubt, shown
from merge.matching import Counterparts
from merge.syntax import Node
from merge.versions import ChangedLines, Version

_SIGILS = (b"", b"$", b"@")
_WORD_BEFORE = re.compile(rb"[A-Za-z]{2} $")
_WORD_AFTER = re.compile(rb" [A-Za-z]{2}")


def check_spellings(renamer: ChangedLines, writer: ChangedLines) -> None:
    """Raise Doubt if `writer` added a string or symbol that spells a name `renamer` renamed or removed.

    No tool can tell whether `compact('n')` means the variable, so a rename is not carried into it.
    """
    for word in sorted(writer.added.words):
        lost = [sigil + word for sigil in _SIGILS if sigil + word in renamer.lost]
        if not lost or word.isdigit():
            continue
        spelt = [at for at in writer.added.words[word] if _is_name_in_string(writer.new, word, at)]
        # A line that the writer only edited may have had the string before.
        removed = writer.removed.words.get(word, ())
        if len(spelt) <= sum(_is_name_in_string(writer.old, word, at) for at in removed):
            continue
        for name in lost:
            scopes = _abandoned_scopes(name, renamer)
            if any(_is_near_scope(at, scope, writer) for scope in scopes for at in spelt):
                reason = f"one side removed or renamed {shown(name)}"
                raise Doubt(f"{reason}, and the other added a string that spells it", word)


def _is_name_in_string(version: Version, word: bytes, offset: int) -> bool:
    """True if the word at this offset is in a string or symbol, and is not part of a sentence."""
    text, language = version.text, version.language
    leaf = version.source.root.raw.descendant_for_byte_range(offset, offset + 1)
    kinds = {leaf.type, leaf.parent.type if leaf.parent else ""} if leaf else set()
    if not kinds & (language.strings | language.naming.symbols) or version.names.at(word, [offset]):
        return False
    assert leaf
    before, after = text[leaf.start_byte : offset], text[offset + len(word) : leaf.end_byte]
    return not (_WORD_BEFORE.search(before[-3:]) or _WORD_AFTER.match(after) or b"\n" in before + after)


def _abandoned_scopes(name: bytes, renamer: ChangedLines) -> list[Node]:
    """Return the base's scopes in which the name was declared or a key, and after the change is not."""
    old, new = renamer.old, renamer.new
    counterparts, scopes = Counterparts(old.source.root, new.source.root), []
    for mention in renamer.removed.binders(name):
        binding = old.names.resolve(mention)
        scope = binding if isinstance(binding, Node) else old.source.root
        twin = counterparts.of(scope)
        if twin and not new.names.binders(name, new.names.find(name, twin)):
            scopes.append(scope)
    is_key = any(_is_key(old.source.at(at)) for at in renamer.removed.words[name])
    if is_key and not new.names.find(name, new.source.root):
        scopes.append(old.source.root)
    return scopes


def _is_key(leaf: Node) -> bool:
    """True if the leaf is the whole key of a pair, keyword argument or the like, apart from quotes."""
    keys = leaf.source.language.shape.keys
    owner = next((each for each in leaf.ancestors() if each.kind in keys), None)
    span = name_span(owner) if owner else None
    return bool(span and span[0] <= leaf.start < span[1] and span[1] - span[0] <= len(leaf.text) + 2)


def _is_near_scope(offset: int, scope: Node, writer: ChangedLines) -> bool:
    """True if the writer's string at `offset` is in the scope or its decorators, or follows its name.

    The name counts only on the same line.
    """
    twin = Counterparts(writer.old.source.root, writer.new.source.root).of(scope)
    if twin is None:
        return False
    whole, span, text = outermost(twin), name_span(twin), writer.new.text
    line = text[text.rfind(b"\n", 0, offset) + 1 : offset]
    named = span and text[span[0] : span[1]] in writer.new.language.word.findall(line)
    return whole.start <= offset < whole.end or bool(named)
