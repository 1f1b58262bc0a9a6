"""LiteLLM itself, and what its table says of a model."""

import functools
import os
import threading
from collections.abc import Mapping
from typing import Any


@functools.cache
def load_litellm() -> Any:
    """Importing takes seconds, so it is done on first use. A server calls this ahead of time."""
    # Without these, the import fetches a price list and reads any .env file that it finds.
    os.environ.update(
        LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_OFFLINE_MODE="true", LITELLM_MODE="PRODUCTION"
    )
    import litellm

    litellm.suppress_debug_info = True
    return litellm


def preload_litellm() -> None:
    threading.Thread(target=load_litellm, daemon=True).start()


@functools.cache
def facts_of(name: str) -> Mapping[str, Any]:
    """From the table alone: LiteLLM's lookup function would ask some providers."""
    table = load_litellm().model_cost
    facts: Mapping[str, Any] = table.get(name) or table.get(name.partition("/")[2]) or {}
    return facts


def provider_of(name: str) -> str:
    return name.partition("/")[0] if "/" in name else str(facts_of(name).get("litellm_provider", ""))
