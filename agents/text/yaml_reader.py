"""Reads untrusted YAML within limits, keeping each scalar as the text that was typed."""

from typing import Any

import yaml

from agents.errors import InputError

MAX_DEPTH = 20
MAX_ALIASES = 100
MAX_VALUES = 100_000
_NULL = "tag:yaml.org,2002:null"
_MERGE = "tag:yaml.org,2002:merge"
_LOADER = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader


def read_yaml(
    content: bytes,
    name: str,
    max_bytes: int,
    *,
    max_depth: int = MAX_DEPTH,
    max_aliases: int = MAX_ALIASES,
    unique_keys: bool = True,
) -> Any:
    """Parse YAML into dicts, lists, strings and None. Raises InputError if it is invalid or over a limit.

    Scalars stay strings, because YAML's own types would make `3.10` 3.1 and `NO` false.
    """
    if len(content) > max_bytes:
        raise InputError(f"{name} is over the limit of {max_bytes:,} bytes")
    too_much = InputError(f"{name} is over the limit of {max_depth} levels or {max_aliases} aliases")
    try:
        depth = aliases = 0
        for event in yaml.parse(content, _LOADER):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            aliases += isinstance(event, yaml.AliasEvent)
            if depth > max_depth or aliases > max_aliases:
                raise too_much
        return _YamlBuilder(name, unique_keys).value(yaml.compose(content, _LOADER), 0)
    except yaml.YAMLError as error:
        if "nesting depth" in str(error):  # libyaml reads ahead, and may meet its own limit first
            raise too_much from None
        raise InputError(f"{name} is not valid YAML: {' '.join(str(error).split())}") from None


class _YamlBuilder:
    """Converts YAML nodes to plain values, with a limit on how far aliases may expand."""

    def __init__(self, name: str, unique_keys: bool) -> None:
        self._name = name
        self._unique_keys = unique_keys
        self._count = 0

    def value(self, node: yaml.Node | None, depth: int) -> Any:
        """Convert a node to a dict, list, string or None. Raises InputError on a custom tag or a limit."""
        self._count += 1
        if self._count > MAX_VALUES or depth > 2 * MAX_DEPTH:
            raise InputError(
                f"{self._name} has aliases that nest without end, or give over {MAX_VALUES:,} values"
            )
        if node is None or node.tag == _NULL:
            return None
        if not node.tag.startswith("tag:yaml.org,2002:") or "python" in node.tag:
            raise self._error(node, f"the tag {node.tag} is not valid YAML here; quote the value")
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, depth + 1) for item in node.value]
        return self._mapping(node, depth) if isinstance(node, yaml.MappingNode) else node.value

    def _mapping(self, node: yaml.MappingNode, depth: int) -> dict[str, Any]:
        """Convert a mapping node to a dict, applying `<<` merge keys, which its own keys override.

        Raises InputError for a key that is not a scalar, or that repeats where keys must be unique.
        """
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, held in node.value:
            value = self.value(held, depth + 1)
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(key, "a key must be plain text")
            if key.tag == _MERGE:
                for part in value if isinstance(value, list) else [value]:
                    merged = (part if isinstance(part, dict) else {}) | merged
            elif self._unique_keys and key.value in own:
                raise self._error(key, f"the key `{key.value}` is given twice")
            else:
                own[key.value] = value
        return merged | own

    def _error(self, node: yaml.Node, cause: str) -> InputError:
        """Build an InputError that names the file and the node's line."""
        return InputError(f"{self._name}, line {node.start_mark.line + 1}: {cause}")
