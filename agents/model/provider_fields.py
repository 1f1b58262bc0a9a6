"""Keeps the fields that a provider adds to a reply, so that they go back to it with the next request.

They often hold the model's signed reasoning: OpenRouter's `reasoning_details` on the message, or Google's
`extra_content` on a tool call. LiteLLM drops them from a stream, and moves them aside in a whole reply.
"""

from collections import defaultdict
from typing import Any

STANDARD_FIELDS = frozenset({"role", "content", "tool_calls"})
_TEXT_KEYS = ("text", "summary")


def restore_whole(message: Any) -> None:
    """Copy a non-streamed message's `provider_specific_fields` back onto the message itself."""
    for name, value in (getattr(message, "provider_specific_fields", None) or {}).items():
        _restore(message, name, value)


def restore_streamed(message: Any, deltas: list[Any]) -> None:
    """Add the provider-specific fields of a stream's deltas to the message that LiteLLM assembled."""
    _restore_pieces(message, deltas, STANDARD_FIELDS)
    call_ids: dict[int, str] = {}
    deltas_by_call = defaultdict(list)
    for delta in deltas:
        for call in delta.tool_calls or ():
            if call.id:  # Only a call's first delta has its id.
                call_ids[call.index] = call.id
            deltas_by_call[call_ids.get(call.index)].append(call)
    for call in message.tool_calls or ():
        _restore_pieces(call, deltas_by_call[call.id], frozenset())


def _restore_pieces(whole: Any, deltas: list[Any], skipped: frozenset[str]) -> None:
    """Join each extra field streamed in `deltas` and set it on `whole`, except the `skipped` fields."""
    pieces = defaultdict(list)
    for delta in deltas:
        for name, value in (delta.model_extra or {}).items():
            if value and name not in skipped:
                pieces[name].append(value)
    for name, values in pieces.items():
        _restore(whole, name, _join(values))


def _restore(whole: Any, name: str, value: Any) -> None:
    """Set a field on a message or tool call, unless it is empty, already set, or repeats the reasoning."""
    is_copy = value == getattr(whole, "reasoning_content", None)  # LiteLLM's name for `reasoning`
    if value and not is_copy and getattr(whole, name, None) is None:
        whole[name] = value


def _join(pieces: list[Any]) -> Any:
    """Combine the streamed pieces of one field: join lists or text, merge dicts, else take the last."""
    if all(isinstance(piece, list) for piece in pieces):
        return _join_blocks([item for piece in pieces for item in piece])
    if all(isinstance(piece, dict) for piece in pieces):
        return {name: value for piece in pieces for name, value in piece.items()}
    if all(isinstance(piece, str) for piece in pieces) and len(set(pieces)) > 1:
        return "".join(pieces)
    return pieces[-1]  # A label that each delta repeats, or a number.


def _join_blocks(fragments: list[Any]) -> list[Any]:
    """Join the fragments of each block of text, since a signature holds only for the whole block."""
    blocks: list[Any] = []
    for fragment in fragments:
        if not (blocks and _continues(blocks[-1], fragment)):
            blocks.append(dict(fragment) if isinstance(fragment, dict) else fragment)
            continue
        block = blocks[-1]
        for name, value in fragment.items():
            if name in _TEXT_KEYS and value:
                block[name] = (block.get(name) or "") + value
            elif block.get(name) in (None, ""):
                block[name] = value
    return blocks


def _continues(block: Any, fragment: Any) -> bool:
    """Whether a streamed fragment continues the text block before it.

    `index` cannot tell, because some streams never increase it.
    """
    if not (isinstance(block, dict) and isinstance(fragment, dict)):
        return False
    if not any(isinstance(block.get(name), str) for name in _TEXT_KEYS):
        return False
    for name, value in fragment.items():
        if value in (None, ""):
            continue
        if name in _TEXT_KEYS:
            if block.get("signature") or not isinstance(value, str):
                return False
        elif block.get(name) not in (None, "", value):
            return False
    return True
