"""One model at one provider: what is known of it, and how a request to it is written for LiteLLM."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from agents.journal import Message
from agents.model.features import CACHE_MARKS, LENIENT_TOOLS, STREAM, Feature, effort_in
from agents.model.litellm_library import facts_of, listed_name, load_litellm, provider_of, register
from agents.model.provider_fields import STANDARD_FIELDS

DEFAULT_EFFORT = "high"
MAX_REPLY_TOKENS = 32_000
"""For Claude, which must be given a limit. Thinking counts towards it, so the highest efforts get double."""

_HIGHEST_EFFORTS = ("max", "xhigh")
_EFFORT_FALLBACKS = {"max": ["xhigh", "high"], "xhigh": ["high"], "minimal": ["low"]}
_MAY_USE_RESPONSES = ("openai", "azure", "azure_ai", "chatgpt", "bedrock_mantle", "github_copilot")
_LITELLM_FIELDS = ("reasoning_content", "provider_specific_fields")
_RECENT_CLAUDE = {"supports_reasoning": True, "supports_adaptive_thinking": True}


@dataclass(frozen=True)
class Deployment:
    """A model name at a provider, which knows the model's capabilities and builds its requests."""

    name: str
    underlying: str | None = None
    """The model behind a name that does not show it, such as an Azure deployment or a Bedrock ARN."""

    @property
    def provider(self) -> str:
        """The LiteLLM provider that serves the model, or "" if the name does not show it."""
        return provider_of(self.name)

    @property
    def listed_as(self) -> str | None:
        """The model's key in LiteLLM's table of models, or None if it is not listed."""
        return listed_name(self.underlying or self.name, self.provider)

    @property
    def facts(self) -> Mapping[str, Any]:
        """The model's limits and capabilities from LiteLLM. An unknown Claude is taken to be recent."""
        facts = facts_of(self.underlying or self.name, self.provider)
        return facts or (_RECENT_CLAUDE if self._is_claude else {})

    @property
    def _is_claude(self) -> bool:
        """Whether the name of the model, or of its underlying model, contains "claude"."""
        return "claude" in (self.underlying or self.name).lower()

    @property
    def _is_anthropic(self) -> bool:
        """Whether the request uses Anthropic's API format, which other vendors' servers also offer."""
        return self._is_claude or self.provider == "anthropic"

    def features(self, messages: list[Message], effort: str | None) -> list[Feature]:
        """Return the optional features that a request should have, the least valuable first.

        They are the extra fields of earlier replies, streaming, non-strict tools or cache marks where the
        provider needs them, and the reasoning effort with its fallbacks.
        """
        replies = [message for message in messages if message["role"] == "assistant"]
        fields = {name for reply in replies for name in reply} - STANDARD_FIELDS
        # A provider is more likely to refuse a field that LiteLLM named than one that it sent itself.
        ordered = sorted(fields, key=lambda name: (name not in _LITELLM_FIELDS, name))
        features = [*(Feature("field", name) for name in ordered), STREAM]
        if self.provider in _MAY_USE_RESPONSES:
            features.append(LENIENT_TOOLS)
        if self._is_anthropic:  # Other models cache a stable prefix without being asked.
            features.append(CACHE_MARKS)
        return features + [Feature("effort", level) for level in self._efforts(effort)]

    def _efforts(self, chosen: str | None) -> list[str]:
        """Return the reasoning effort to ask for, followed by the lower ones to fall back on.

        With none `chosen`, a reasoning model gets the default effort and any other gets an empty list.
        """
        if not chosen:
            return [DEFAULT_EFFORT] if self.facts.get("supports_reasoning") else []
        if self.provider == "ollama_chat" and chosen in _EFFORT_FALLBACKS:
            return _EFFORT_FALLBACKS[chosen][-1:]  # LiteLLM would turn thinking off for these levels.
        return [chosen, *_EFFORT_FALLBACKS.get(chosen, [])]

    def request(
        self, messages: list[Message], tools: list[Message], features: list[Feature]
    ) -> dict[str, Any]:
        """Build the arguments of `litellm.completion`, except the address, the key and streaming."""
        effort = effort_in(features)
        kept = STANDARD_FIELDS | {feature.name for feature in features if feature.kind == "field"}
        messages = [_with_only_fields(message, kept) for message in messages]
        if LENIENT_TOOLS in features:
            # In OpenAI's Responses API a tool is strict unless it says not, and then no argument is optional.
            tools = [tool | {"function": tool["function"] | {"strict": False}} for tool in tools]
        request: dict[str, Any] = {"messages": messages, "tools": tools, **self._target(tools, effort)}
        if effort:
            request |= self._effort_arguments(request["model"], effort)
        if CACHE_MARKS in features:
            request["cache_control_injection_points"] = [
                {"location": "message", "role": "system"},
                {"location": "message", "index": -1},
            ]
        if self._is_anthropic:
            limit = MAX_REPLY_TOKENS * (2 if effort in _HIGHEST_EFFORTS else 1)
            request["max_tokens"] = min(self.facts.get("max_output_tokens") or limit, limit)
        return request

    def _target(self, tools: list[Message], effort: str | None) -> dict[str, Any]:
        """Return the request arguments that name the model, so LiteLLM treats it as the underlying one.

        Ollama, Bedrock ARNs and Azure's Responses API each get their own route. An unlisted deployment is
        also registered with LiteLLM.
        """
        prefix, _, rest = self.name.partition("/")
        if prefix == "ollama":
            return {"model": f"{self.provider}/{rest}"}
        if not self.underlying:
            return {"model": self.name}
        model = self.underlying.rpartition("/")[2]
        route, arn, resource = self.name.partition("arn:")
        if prefix == "bedrock" and arn:
            bedrock_id = f"anthropic.{model}" if model.startswith("claude") else model
            route = "bedrock/converse/" if route == "bedrock/" else route
            return {"model": route + bedrock_id, "model_id": arn + resource}
        base_model = self.listed_as or self.underlying
        register(self.name.replace("/responses/", "/"), self.facts)
        if prefix == "azure" and "/" not in rest:
            # Some models take tools only in the Responses API. LiteLLM judges that by the deployment's name.
            check = load_litellm().main.responses_api_bridge_check
            if check(model, prefix, tools=tools, reasoning_effort=effort)[0].get("mode") == "responses":
                return {"model": f"azure/responses/{rest}", "base_model": base_model}
        return {"model": self.name, "base_model": base_model}

    def _effort_arguments(self, model: str, effort: str) -> dict[str, Any]:
        """Return the request arguments that set the reasoning effort.

        Where LiteLLM cannot translate it for the provider, it is let through as OpenAI's `reasoning_effort`.
        An unlisted Anthropic model is also registered with LiteLLM as one that reasons.
        """
        if self._is_anthropic:
            register(model, {**self.facts, "supports_reasoning": True})
        provider, _, rest = model.partition("/")
        supported = load_litellm().get_supported_openai_params(rest, provider) if rest else None
        is_translated = "reasoning_effort" in (supported or ())
        may_reason = self.facts.get("supports_reasoning") or not self.listed_as
        untranslated = ["reasoning_effort"] if rest and may_reason and not is_translated else []
        return {"reasoning_effort": effort, "allowed_openai_params": untranslated}


def _with_only_fields(message: Message, fields: Collection[str]) -> Message:
    """Return an assistant's message with only these fields. Other messages are returned as they are."""
    if message["role"] != "assistant":
        return message
    return {name: value for name, value in message.items() if name in fields}
