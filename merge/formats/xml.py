"""XML. A file that declares an entity is not read, so none is expanded."""

import re
from collections import Counter
from xml.parsers import expat

from merge.errors import PastLimit, Unreadable
from merge.keyed.entries import EntryBuilder, KeyedEntry, check_depth
from merge.keyed.files import KeyedFormat

_BLOCK_COMMENT = rb"<!--.*?-->"
_MARKUP = re.compile(
    _BLOCK_COMMENT
    + rb"""|<\?.*?\?>|<!\[CDATA\[.*?\]\]>|<(/?)([^\s/>!]++)((?>(?:[^>"']++|"[^"]*+"|'[^']*+')*))>""",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(rb"""([^\s=]++)\s*=\s*("[^"]*+"|'[^']*+')""")
_NAMING_ATTRIBUTES = (b"id", b"name", b"key", b"Include", b"Update", b"android:name")
_NAMING_CHILDREN = (b"groupId", b"artifactId", b"type", b"classifier", b"id")
# In a POM, only the lists below repeat a child's tag, and order matters only in `_POM_SEQUENCES`.
_POM_LISTS = re.compile(rb"dependencies|exclusions|modules|profiles|(?:in|ex)cludes|developers|contributors")
_POM_SEQUENCES = re.compile(
    rb"plugins|executions|goals|(?:plugin)?[rR]epositories|\w*[rR]esources|\w*[aA]rg(?:ument)?s|target|tasks"
)
# MSBuild's references, and the resources of Android and .NET, are looked up by name.
_LOOKED_UP = re.compile(
    rb"<(?:(?:Package|Project)?Reference|PackageVersion|string|color|dimen|plurals|data)\s"
)


def read(text: bytes, name: str) -> KeyedEntry:
    """Parse XML into a tree of entries. Raises Unreadable, or PastLimit if it declares an entity."""
    _check(text)
    reader = _XmlReader(text, is_pom=name == "pom.xml" or name.endswith(".pom"))
    return reader.build.root(reader.elements(), ordered=True)


def _check(text: bytes) -> None:
    """Raise Unreadable if the XML is not well formed, or PastLimit if it declares an entity."""

    def refuse(*_: object) -> None:
        """Stop the XML parser at an entity declaration by raising PastLimit."""
        raise PastLimit("declares an XML entity")

    parser = expat.ParserCreate("ISO-8859-1")
    parser.EntityDeclHandler = refuse
    try:
        parser.Parse(re.sub(rb"[\x80-\xff]", b"x", text.lstrip()), True)
    except expat.ExpatError:
        raise Unreadable("XML") from None


class _XmlReader:
    """Finds the elements in XML text that is known to be well formed."""

    def __init__(self, text: bytes, is_pom: bool) -> None:
        self.text, self.is_pom, self.build = text, is_pom, EntryBuilder(text, _BLOCK_COMMENT)

    def elements(self) -> list[KeyedEntry]:
        """Parse all the tags, and return a list that holds the root element's entry."""
        tags: list[re.Match[bytes]] = []
        levels: list[list[KeyedEntry]] = [[]]
        for tag in _MARKUP.finditer(self.text):
            if not tag[2]:
                continue
            if tag[1]:
                children = levels.pop()
                levels[-1].append(self._element(tags.pop(), tag, children))
            elif tag[3].endswith(b"/"):
                levels[-1].append(self._empty(tag))
            else:
                tags.append(tag)
                levels.append([])
                check_depth(len(tags))
        levels[0][0].key = b""
        return levels[0]

    def _empty(self, tag: re.Match[bytes]) -> KeyedEntry:
        """Build the entry for a self-closing element, with its attributes as unordered children."""
        attributes = [
            self.build.value(found[1], *found.span(), found.start(2))
            for found in _ATTRIBUTE.finditer(self.text, *tag.span(3))
        ]
        inner = range(tag.end(2), tag.end() - 2)
        entry = self.build.parent("set", _key(tag), range(*tag.span()), inner, attributes)
        entry.whole = True
        return entry

    def _element(
        self, tag: re.Match[bytes], closing: re.Match[bytes], children: list[KeyedEntry]
    ) -> KeyedEntry:
        """Build the entry for an element with a closing tag: a value if it has text, else a list.

        For a list it also marks which children are list items, and whether their order matters.
        """
        outer, inner = range(tag.start(), closing.end()), range(tag.end(), closing.start())
        edges = [inner.start, *(edge for child in children for edge in (child.start, child.end)), inner.stop]
        between = b"".join(self.text[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True))
        if re.sub(_BLOCK_COMMENT, b"", between, flags=re.DOTALL).strip():
            return self.build.value(_key(tag), outer.start, outer.stop)
        entry = self.build.parent("list", _key(tag), outer, inner, children)
        entry.whole = entry.key is not None
        repeats = Counter(map(_tag, children))
        for child in children:
            has_attributes = child.kind == "set" or b"=" in child.head
            child.is_item = has_attributes or repeats[_tag(child)] > 1 or _is_plural(tag[2], _tag(child))
        if self.is_pom:
            _apply_pom_schema(tag[2], entry)
        elif all(child.key and _LOOKED_UP.match(self.text, child.start) for child in children):
            entry.ordered = False
        return entry


def _key(tag: re.Match[bytes]) -> bytes | None:
    """Return an XML tag's name plus its identifying attribute, such as `id`, or None if it has none."""
    attributes = dict(_ATTRIBUTE.findall(tag[3]))
    for attribute in _NAMING_ATTRIBUTES:
        if quoted := attributes.get(attribute):
            name: bytes = quoted[1:-1]
            return tag[2] + b" " + name
    return None


def _is_plural(outer: bytes, inner: bytes) -> bool:
    """True if the outer tag looks like the plural of the inner, as `dependencies` of `dependency`."""
    return outer.endswith(b"s") and outer.startswith(inner[:-1])


def _tag(entry: KeyedEntry) -> bytes:
    """Return the tag name of an XML element's entry."""
    return re.split(rb"[\s/>]", entry.head[1:], maxsplit=1)[0]


def _apply_pom_schema(tag: bytes, entry: KeyedEntry) -> None:
    """Set whether a Maven POM element's children are ordered, and give each child its key."""
    entry.ordered = bool(_POM_SEQUENCES.fullmatch(tag))
    if entry.ordered or _POM_LISTS.fullmatch(tag):
        for item in entry.members:
            names = [_text(item.field_value(name)) for name in _NAMING_CHILDREN] if item.children else []
            names = [name for name in names if name not in (b"jar", b"org.apache.maven.plugins")]
            own_text = _text(item.value) if not entry.ordered else b""
            item.key, item.whole = b":".join(filter(None, names)) or own_text or None, True
        return
    for child in entry.members:
        child.key = child.key or _tag(child)
    # Siblings with the same tag form a list that is not known here, so their order may matter.
    entry.interact = lambda first, second: _tag(first) == _tag(second)


def _text(element: bytes) -> bytes:
    """Return the text between an XML element's opening and closing tags, stripped."""
    return element.partition(b">")[2].rpartition(b"<")[0].strip()


XML = KeyedFormat("xml", read)
