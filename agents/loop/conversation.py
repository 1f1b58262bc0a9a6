"""Builds the messages of an agent's conversation, which is only appended to or restarted from a summary."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from agents.journal import Message, Step
from agents.loop.background_results import SETUP, news
from agents.loop.remarks import feedback_prompt
from agents.loop.resuming import catch_up, conversation_of
from agents.loop.screenshots import digests_in, to_show
from agents.model import Model, ModelError, ThinkingRejected, WindowFull
from agents.roles.prompts import data, render
from agents.roles.role import Role
from agents.runtime.context import ToolContext
from agents.text import clip

CHARACTERS_A_TOKEN = 3
"""Fewer than is usual, so that estimates err on the side of fitting."""
FULL = 0.8
DECLINED = ("refusal", "content_filter")
"""Stop reasons after which a conversation is not continued, since the provider would refuse it again."""
CUT = "Your reply was cut at the output limit, and nothing in it ran. Send it again, shorter or in parts."


@dataclass(frozen=True)
class Prompt:
    """The next model request: the conversation's earlier messages, and those added now."""

    added: list[Message]
    heard: list[str]
    earlier: list[Message] = field(default_factory=list)
    continues: str | None = None
    refused_images: list[str] = field(default_factory=list)

    @property
    def messages(self) -> list[Message]:
        """All messages to send: the earlier ones, then the added ones."""
        return self.earlier + self.added


def next_prompt(role: Role[Any], ctx: ToolContext, model: Model, last: Step | None) -> Prompt:
    """Build the agent's next prompt, continuing the conversation that ended at `last` if possible.

    A new one starts if the model, prompt or tools changed, the provider refused, or the window is nearly
    full.
    """
    if last and last.setup == role.setup(model) and last.stop not in DECLINED:
        prompt = _continued_prompt(role, ctx, model, last)
        if _estimate_tokens(prompt, last) < FULL * model.window:
            return prompt
    return _fresh_prompt(role, ctx, model, model.window)


def prompt_after(
    error: ModelError, refused: Prompt, role: Role[Any], ctx: ToolContext, model: Model
) -> Prompt | None:
    """Return a new conversation to retry with after the provider rejected `refused`, or None.

    It is smaller if the context window was full, has no history if earlier thinking was rejected, and
    otherwise leaves out the images. None means that no such change applies.
    """
    if isinstance(error, WindowFull):
        # The window is smaller than was thought, so aim well below what was just refused.
        return _fresh_prompt(role, ctx, model, min(model.window, len(str(refused.messages)) // 4))
    if isinstance(error, ThinkingRejected) and refused.continues:
        return _fresh_prompt(role, ctx, model, model.window)
    if images := digests_in(refused.messages):
        return replace(_fresh_prompt(role, ctx, model, model.window, images), refused_images=images)
    return None


def _fresh_prompt(
    role: Role[Any], ctx: ToolContext, model: Model, window: int, refused: Sequence[str] = ()
) -> Prompt:
    """Start a new conversation with the task, a summary of the agent's earlier steps, and feedback.

    It also has the system prompt, any screenshots and, for an agent that edits, failed evidence and
    background results. The text is redacted, and clipped to about half of `window` tokens. `refused` holds
    hashes of images to leave out.
    """
    room = window * CHARACTERS_A_TOKEN // 2
    own = [step for step in ctx.run.history(ctx.at) if step.agent == role.name and step.reply]
    parts = [clip(role.opening(ctx), room * 2 // 3)]
    if own:
        parts.append(clip(render("digest", steps=own, diff=ctx.files.diff if role.edits else ""), room // 6))
    if role.edits and (evidence := ctx.run.evidence_at(ctx.at)) and evidence.faults:
        parts.append(data(evidence.summary(), "evidence", room // 6))
    if ctx.run.feedback:
        parts.append(clip(feedback_prompt(role, ctx, heard=()), room // 3))
    items = news(ctx, heard=()) if role.edits else {}
    parts += [text for name, text in items.items() if name != SETUP]  # The opening says how tests run.
    images = [*ctx.run.task.images, *(url for remark in ctx.run.feedback for url in remark.images)]
    shown = to_show(images, ctx.run, model, refused) if role.sees_images else []
    if role.sees_images and shown != images:
        parts.append("The task's screenshots cannot be shown to you.")
    text = ctx.run_context.redact("\n\n".join(parts))
    opening = [{"role": "system", "content": role.system}, _user_message(text, shown)]
    return Prompt(opening, heard=[*(remark.id for remark in ctx.run.feedback), *items])


def _continued_prompt(role: Role[Any], ctx: ToolContext, model: Model, last: Step) -> Prompt:
    """Build a prompt that continues the conversation after `last`, adding what the agent has not seen.

    That is new feedback, changed files, background results, and any error about its last reply.
    """
    steps = conversation_of(ctx.run, last)
    heard = {remark for step in steps for remark in step.heard}
    remarks = [remark for remark in ctx.run.feedback if remark.id not in heard]
    items = news(ctx, heard) if role.edits else {}
    parts: list[str] = []
    if last.stop == "length":
        parts.append(CUT)
    elif not last.calls:
        parts.append(f"Error: no tool was called. Use the tools, and end with `{role.submit}`.")
    parts += filter(None, [catch_up(role, ctx, last), *items.values()])
    if remarks:
        parts.append(feedback_prompt(role, ctx, heard))
    images = [url for remark in remarks if role.sees_images for url in remark.images]
    text = ctx.run_context.redact("\n\n".join(parts))
    added = [_user_message(text, to_show(images, ctx.run, model))] if parts else []
    earlier = [message for step in steps for message in _messages(step)]
    return Prompt(added, [*(remark.id for remark in remarks), *items], earlier, last.id)


def _user_message(text: str, images: list[str]) -> Message:
    """Build a user message from text and image URLs."""
    shown = [{"type": "image_url", "image_url": {"url": url}} for url in images]
    return {"role": "user", "content": [{"type": "text", "text": text}, *shown] if shown else text}


def _messages(step: Step) -> list[Message]:
    """Return the chat messages of one step: its prompt, the model's reply and the tool results."""
    results = [
        {"role": "tool", "tool_call_id": call.id, "content": call.result or "(empty)"} for call in step.calls
    ]
    return [*step.prompt, _sendable(step.reply or {}), *results]


def _sendable(reply: Message) -> Message:
    """Return a model's reply with empty content and broken JSON arguments replaced by placeholders.

    Providers refuse a conversation that contains either.
    """
    if not reply.get("tool_calls"):
        without_calls = {name: value for name, value in reply.items() if name != "tool_calls"}
        return without_calls | {"content": reply.get("content") or "(empty)"}
    calls = []
    for call in reply["tool_calls"]:
        if not _is_object(call["function"]["arguments"]):
            call = call | {"function": call["function"] | {"arguments": "{}"}}
        calls.append(call)
    return reply | {"tool_calls": calls}


def _is_object(text: str) -> bool:
    """Whether the text is a valid JSON object."""
    try:
        return isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False


def _estimate_tokens(prompt: Prompt, last: Step) -> int:
    """Estimate the prompt's size in tokens.

    This is the provider's count up to `last` plus an estimate of the rest. Not every provider counts, so an
    estimate of the whole text is the lower bound.
    """
    texts = [m["content"] for m in prompt.messages if isinstance(m.get("content"), str)]
    news = [call.result for call in last.calls] + [message["content"] for message in prompt.added]
    counted = last.usage.tokens + sum(map(len, news)) // CHARACTERS_A_TOKEN
    return max(counted, sum(map(len, texts)) // (CHARACTERS_A_TOKEN + 1))
