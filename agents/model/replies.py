"""Reads a model's reply, streamed or whole, and keeps the order of its parts for sending it back."""

import json
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from agents.errors import Cancelled
from agents.journal import Message, ModelToolCall, Usage
from agents.journal.steps import Stop
from agents.model.litellm_library import load_litellm
from agents.model.provider_fields import restore_streamed
from agents.text import to_json

ORDER = "remend_order"
"""In a stored message whose thinking stood between its other parts: the kind of each part, in turn."""


class NoStream(Exception):
    """The server accepted a request to stream, but sent no event."""


@dataclass(frozen=True)
class ModelReply:
    """A model's reply: the message, its tool calls, its cost, and why it was cut short, if it was."""

    message: Message
    calls: list[ModelToolCall]
    usage: Usage
    stop: Stop | None = None
    effort: str | None = None
    """The effort that the model was asked for, which is lower than the setting if that was refused."""


def read_stream(stream: Any, messages: list[Message], abandoned: threading.Event) -> Any:
    """Consume a LiteLLM stream and assemble it into one response.

    Raises Cancelled once `abandoned` is set, NoStream if nothing came, and a connection error if the stream
    broke off.
    """
    litellm, http = load_litellm(), getattr(stream.completion_stream, "response", None)
    if http is not None and "json" in http.headers.get("content-type", "json"):
        return litellm.ModelResponse(**json.loads(http.read()))  # Some servers answer whole in any case.
    chunks = []
    for chunk in stream:
        if abandoned.is_set():
            raise Cancelled
        chunks.append(chunk)
    deltas = [choice.delta for chunk in chunks for choice in chunk.choices]
    order = list(_parts(deltas))
    if not (stream.received_finish_reason or stream.received_any_finish_reason):
        if not order:
            raise NoStream
        raise litellm.APIConnectionError("The reply broke off.", stream.custom_llm_provider, stream.model)
    response = litellm.stream_chunk_builder(chunks, messages, logging_obj=stream.logging_obj)
    restore_streamed(response.choices[0].message, deltas)
    kinds = [kind for kind, _ in order]
    if "thinking" in kinds[kinds.count("thinking") :]:  # Not all of the thinking came first.
        response.choices[0].message[ORDER] = order
    return response


def _parts(deltas: list[Any]) -> Iterator[tuple[str, str]]:
    """Yield (kind, text) for each thinking block, text and tool call of a stream, in order.

    Only text parts have text, since the assembled message holds all of them joined.
    """
    pieces = []
    for delta in deltas:
        pieces += [
            ("thinking", block.get("index"), "") for block in getattr(delta, "thinking_blocks", None) or ()
        ]
        pieces += [("text", None, delta.content)] if delta.content else []
        pieces += [("call", call.index, "") for call in delta.tool_calls or ()]
    for (kind, _), group in groupby(pieces, lambda piece: piece[:2]):
        yield kind, "".join(text for _, _, text in group)


def in_order(message: Message) -> list[Message]:
    """Split a stored reply into one message for each part, if thinking came between its other parts.

    LiteLLM moves a message's thinking to the front, but keeps the order when it joins adjacent messages.
    """
    if ORDER not in message:
        return [message]
    thinking, calls = (iter(message.get(key) or ()) for key in ("thinking_blocks", "tool_calls"))
    parts = []
    for kind, text in message[ORDER]:
        part: Message = {"role": "assistant", "content": text or None}
        if kind == "thinking" and (block := next(thinking, None)):
            part["thinking_blocks"] = [block]
        elif kind == "call" and (call := next(calls, None)):
            part["tool_calls"] = [call]
        parts.append(part)
    return parts


def reply_of(response: Any, listed_as: str | None, effort: str | None, seconds: float) -> ModelReply:
    """Convert a LiteLLM response into a ModelReply, with its tool calls, usage and stop reason."""
    choice = response.choices[0]
    message = json.loads(to_json(choice.message.model_dump(exclude_none=True)))
    calls = [
        ModelToolCall(
            id=call["id"], name=call["function"].get("name") or "", arguments=call["function"]["arguments"]
        )
        for call in message.get("tool_calls") or []
    ]
    return ModelReply(message, calls, _usage(response, listed_as, seconds), _stop(choice, message), effort)


def _stop(choice: Any, message: Message) -> Stop | None:
    """Return why the provider cut the reply short (refusal, length or content filter), or None."""
    fields = message.get("provider_specific_fields", {})
    if message.get("refusal") or fields.get("refusal") or fields.get("stop_reason") == "refusal":
        return "refusal"
    return choice.finish_reason if choice.finish_reason in ("length", "content_filter") else None


def _usage(response: Any, listed_as: str | None, seconds: float) -> Usage:
    """Return the token counts, cost and duration of one model response.

    Without a cost from LiteLLM, the price of the model `listed_as` is used. A cost of zero counts as
    unpriced.
    """
    usage = getattr(response, "usage", None)
    cost = response._hidden_params.get("response_cost") or _price(usage, listed_as)
    return Usage(
        calls=1,
        input_tokens=getattr(usage, "prompt_tokens", 0) or 0,
        output_tokens=getattr(usage, "completion_tokens", 0) or 0,
        cached_tokens=getattr(getattr(usage, "prompt_tokens_details", None), "cached_tokens", 0) or 0,
        cost_usd=cost,
        unpriced_calls=not cost,
        seconds=seconds,
    )


def _price(usage: Any, listed_as: str | None) -> float:
    """Compute a reply's cost in dollars from LiteLLM's table, or 0 if the model has no listed price."""
    row = load_litellm().model_cost.get(listed_as, {})
    if not (usage and row.get("input_cost_per_token")):
        return 0.0
    from litellm.cost.shared.utils import generic_cost_per_token

    return float(sum(generic_cost_per_token(listed_as, usage, row["litellm_provider"], model_info=row)))
