"""Groups a node's children into items, each with its own comments, attributes and punctuation."""

from itertools import pairwise

from merge.additions import rule_for
from merge.declarations import is_import
from merge.syntax import Node, same


class Item:
    """A syntax node with what belongs to it before (`lead`) and after (`tail`), such as comments."""

    __slots__ = ("lead", "node", "tail")

    def __init__(self, node: Node) -> None:
        self.node = node
        self.lead: list[Node] = []
        self.tail: list[Node] = []

    @property
    def nodes(self) -> list[Node]:
        """The item's leading nodes, main node and trailing nodes, in source order."""
        return [*self.lead, self.node, *self.tail]

    @property
    def loose(self) -> bytes:
        """The text of the item, including its comments, without whitespace."""
        return b"".join(node.loose for node in self.nodes)


def same_items(first: list[Item], second: list[Item]) -> bool:
    """True if two lists of items have the same code and comments, ignoring layout."""
    return len(first) == len(second) and all(
        same(a.nodes, b.nodes) for a, b in zip(first, second, strict=True)
    )


def group(nodes: list[Node]) -> list[Item]:
    """Group sibling nodes into items, attaching comments, attributes and semicolons to their code."""
    items: list[Item] = []
    for node in nodes:
        if items and _trails(node, items[-1].node):
            items[-1].tail.append(node)
            continue
        item = Item(node)
        while items and node.named and not _is_prefix(node) and _leads(items[-1], item):
            item.lead[:0] = items.pop().nodes
        items.append(item)
    return items


def _is_prefix(node: Node) -> bool:
    """True if the node is a comment, attribute or decorator, which can attach to the next node."""
    return node.is_comment or node.kind in node.source.language.shape.prefixes


def _trails(node: Node, before: Node) -> bool:
    """True if `node` attaches to the end of `before`, as a semicolon or comment on the same line does."""
    if node.kind in node.source.language.shape.suffixes:
        return True
    if b"\n" in node.gap or before.kind == "start of file" or not before.named:
        return False
    return node.kind == ";" or (node.is_comment and not before.is_comment)


def _leads(before: Item, item: Item) -> bool:
    """True if `before` is an attribute, or a comment directly above, that attaches to the front of `item`.

    A comment never attaches to an import, and nothing attaches to the end of the file.
    """
    if not _is_prefix(before.node) or item.node.kind == "end of file":
        return False
    if not before.node.is_comment:
        return True
    # A comment above an import usually heads the file or a group of imports.
    if is_import(item.node):
        return False
    first = item.lead[0] if item.lead else item.node
    return first.gap.count(b"\n") < 2


class Commas:
    """Knows which children of a list are separated by commas, so that the merge can rewrite the commas.

    `fields` holds their grammar fields. It is empty if the commas follow no regular pattern.
    """

    def __init__(self, versions: list[list[Node]]) -> None:
        """Find which grammar fields are separated by commas, from each version's list of children."""
        self.fields: set[str | None] = set()
        code = [[node for node in nodes if not _is_prefix(node)] for nodes in versions]
        for nodes in code:
            self.fields.update(a.field for a, b in pairwise(nodes) if b.kind == ",")
        last = next((node for nodes in code for node in nodes[::-1] if node.named), None)
        if last and not self.fields and _takes_commas(last):
            self.fields.add(last.field)
        if not all(self._explains(nodes) for nodes in code):
            self.fields.clear()

    def separates(self, node: Node) -> bool:
        """True if the node is one of the list's comma-separated members."""
        return node.field in self.fields and node.named and not _is_prefix(node)

    def without(self, nodes: list[Node]) -> list[Node]:
        """Return the nodes without their commas, or unchanged if the list is not comma-separated."""
        return [node for node in nodes if node.kind != ","] if self.fields else nodes

    def _explains(self, nodes: list[Node]) -> bool:
        """True if a comma follows every member, except perhaps the last, and there are no other commas."""
        members = [node for node in nodes if self.separates(node)]
        commas = sum(node.kind == "," for node in nodes)
        return all(map(comma_after, members[:-1])) and commas == sum(bool(comma_after(m)) for m in members)


def _takes_commas(member: Node) -> bool:
    """True if the language puts commas between the members of the list that this node is in."""
    rule = rule_for(member.parent)
    return member.has_role(member.source.language.shape.sets) or bool(rule and rule.commas)


def comma_after(node: Node) -> Node | None:
    """Return the node's next sibling if it is a comma, or None."""
    after = node.sibling(1)
    return after if after and after.kind == "," else None
