"""Imports LiteLLM lazily, and looks up models in its table."""

import functools
import os
import threading
from collections.abc import Mapping
from typing import Any


@functools.cache
def load_litellm() -> Any:
    """Import LiteLLM. That takes seconds, so it is done on first use, or by a server ahead of time."""
    # Without these, the import fetches a price list and reads any .env file that it finds.
    os.environ.update(
        LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_OFFLINE_MODE="true", LITELLM_MODE="PRODUCTION"
    )
    import litellm

    litellm.suppress_debug_info = True
    return litellm


def preload_litellm() -> None:
    """Start importing LiteLLM in a background thread, so that the first model call need not wait."""
    threading.Thread(target=load_litellm, daemon=True).start()


@functools.cache
def _table() -> Mapping[str, Mapping[str, Any]]:
    """LiteLLM's table of models as it was shipped. Its lookup function would call some providers."""
    return dict(load_litellm().model_cost)


def listed_name(name: str, provider: str) -> str | None:
    """The model's name in LiteLLM's table, where the provider's own row comes before the maker's.

    What stands before the model's own name may be left out: `responses/`, a region, the start of an ARN.
    """
    parts = name.split("/")
    tails = ["/".join(parts[start:]) for start in range(len(parts))]
    candidates = [f"{provider}/{tail}" for tail in tails] + tails
    return next((candidate for candidate in candidates if candidate in _table()), None)


@functools.cache
def facts_of(name: str, provider: str) -> Mapping[str, Any]:
    """Return the model's row in LiteLLM's table, or else its family's capabilities, which have no price."""
    if listed := listed_name(name, provider):
        return _table()[listed]
    from litellm.litellm_core_utils.fallback_generalizations import match_capability_generalizations

    return match_capability_generalizations(name) or {}


def provider_of(name: str) -> str:
    """The provider that LiteLLM is to call for a model. Empty if the name does not show it."""
    if "/" not in name:
        return str(_table().get(name, {}).get("litellm_provider", ""))
    provider = name.partition("/")[0]
    # LiteLLM's `ollama` imitates tool calls in a prompt. The same server's chat API has native ones.
    return "ollama_chat" if provider == "ollama" else provider


def register(name: str, facts: Mapping[str, Any]) -> None:
    """Tell LiteLLM about a model that it does not list, so that it knows how to write requests for it."""
    provider = provider_of(name)
    if provider and not listed_name(name, provider) and name not in load_litellm().model_cost:
        load_litellm().register_model({name: {**facts, "litellm_provider": provider, "mode": "chat"}})
