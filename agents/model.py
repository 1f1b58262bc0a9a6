"""Models, through LiteLLM. Nothing else in Remend knows of providers."""

import functools
import json
import os
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import Any

from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential, wait_random

from agents.errors import Cancelled
from agents.journal import Call, Message, Usage
from agents.text import to_json

DEFAULT_WINDOW = 128_000
MAX_REPLY_TOKENS = 32_000
TRIES = 5


class ModelError(Exception):
    """The model gave no reply. The message is the cause."""

    def __init__(self, cause: str, next_step: str) -> None:
        super().__init__(cause)
        self.next_step = next_step


class WindowFull(ModelError):
    pass


@dataclass(frozen=True)
class Reply:
    message: Message
    calls: list[Call]
    usage: Usage


@dataclass(frozen=True)
class Models:
    """The operator's choice of models. The address and key go only to the default model's provider."""

    default: str
    by_agent: Mapping[str, str] = field(default_factory=dict)
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    effort: str | None = None
    timeout: float = 600
    window: int | None = None
    vision: bool | None = None
    first_retry_seconds: float = 1

    def for_agent(self, agent: str) -> "Model":
        return Model(self.by_agent.get(agent, self.default), self)


@dataclass(frozen=True)
class Model:
    name: str
    options: Models

    @property
    def window(self) -> int:
        return int(self.options.window or _facts(self.name).get("max_input_tokens") or DEFAULT_WINDOW)

    @property
    def sees(self) -> bool:
        return bool(
            _facts(self.name).get("supports_vision") if self.options.vision is None else self.options.vision
        )

    def complete(
        self,
        messages: list[Message],
        tools: list[Message],
        cancel: threading.Event,
        seconds: float | None = None,
    ) -> Reply:
        """One reply, with retries. Gives up at once when cancelled, and after `seconds` in all."""
        started, messages = time.monotonic(), json.loads(to_json(messages))
        response = _interruptible(lambda stop: self._ask(messages, tools, stop), cancel, seconds)
        if not response.choices:
            raise ModelError(f"{self.name} sent a response with no reply in it.", "Ask again.")
        message = json.loads(to_json(response.choices[0].message.model_dump(exclude_none=True)))
        calls = [
            Call(
                id=call["id"],
                name=call["function"].get("name") or "",
                arguments=call["function"]["arguments"],
            )
            for call in message.get("tool_calls") or []
        ]
        return Reply(message, calls, _usage(response, time.monotonic() - started))

    def _ask(self, messages: list[Message], tools: list[Message], stop: threading.Event) -> Any:
        litellm, first = load_litellm(), self.options.first_retry_seconds
        retrying = Retrying(
            retry=retry_if_exception(lambda error: _passing(error) and not stop.is_set()),
            wait=wait_exponential(first, max=60, exp_base=3) + wait_random(0, first),
            stop=stop_after_attempt(TRIES),
            sleep=lambda seconds: _sleep(seconds, stop),
            reraise=True,
        )
        try:
            return retrying(litellm.completion, messages=messages, tools=tools, **self._arguments())
        except tuple(litellm.LITELLM_EXCEPTION_TYPES) as error:
            raise self._explain(error) from error

    def _arguments(self) -> dict[str, Any]:
        options = self.options
        arguments: dict[str, Any] = {"model": self.name, "timeout": options.timeout, "max_retries": 0}
        if _provider(self.name) == _provider(options.default):
            arguments |= {"api_base": options.base_url, "api_key": options.api_key}
        if options.effort:
            # For a model that LiteLLM does not know, the operator's word that it can think is taken.
            allowed = [] if _facts(self.name).get("max_input_tokens") else ["reasoning_effort"]
            arguments |= {
                "reasoning_effort": options.effort,
                "drop_params": True,
                "allowed_openai_params": allowed,
            }
        if "claude" in self.name.lower() or _provider(self.name) == "anthropic":
            # Other providers cache a stable prefix by themselves, and allow long replies by default.
            points = [{"location": "message", "role": "system"}, {"location": "message", "index": -1}]
            limit = min(_facts(self.name).get("max_output_tokens") or MAX_REPLY_TOKENS, MAX_REPLY_TOKENS)
            arguments |= {"cache_control_injection_points": points, "max_tokens": limit}
        return arguments

    def _explain(self, error: Exception) -> ModelError:
        litellm = load_litellm()
        detail = " ".join(str(error).split())[:400]
        if isinstance(error, litellm.ContextWindowExceededError):
            return WindowFull(
                f"The task does not fit the window of {self.name}.", "Check REMEND_MODEL_WINDOW."
            )
        if (
            isinstance(error, litellm.AuthenticationError | litellm.PermissionDeniedError)
            or "api_key" in detail
        ):
            return ModelError(
                f"The key for {self.name} is missing or refused: {detail}", "Check REMEND_MODEL_API_KEY."
            )
        if isinstance(error, litellm.Timeout):
            cause = f"{self.name} timed out after {self.options.timeout:g} seconds."
            return ModelError(cause, "Ask again, or raise REMEND_MODEL_TIMEOUT.")
        if _passing(error):
            return ModelError(f"{self.name} failed {TRIES} times in a row: {detail}", "Ask again later.")
        return ModelError(
            f"{self.name} refused the request: {detail}", "Check REMEND_MODEL with `remend doctor`."
        )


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
def _facts(name: str) -> Mapping[str, Any]:
    """What LiteLLM's table says of a model. Its lookup function would ask some providers."""
    table = load_litellm().model_cost
    facts: Mapping[str, Any] = table.get(name) or table.get(name.partition("/")[2]) or {}
    return facts


def _provider(name: str) -> str:
    return name.partition("/")[0] if "/" in name else str(_facts(name).get("litellm_provider", ""))


def _passing(error: BaseException) -> bool:
    status = getattr(error, "status_code", None) or 0
    return (status in (408, 409, 429) or status >= 500) and "api_key" not in str(error)


def _sleep(seconds: float, stop: threading.Event) -> None:
    if stop.wait(seconds):
        raise Cancelled


def _interruptible(
    work: Callable[[threading.Event], Any], cancel: threading.Event, seconds: float | None
) -> Any:
    """An HTTP request cannot be interrupted, so it runs in a thread that can be left behind."""
    future: Future[Any] = Future()
    abandoned = threading.Event()

    def run() -> None:
        try:
            future.set_result(work(abandoned))
        except Exception as error:  # noqa: BLE001 (raised again in the caller's thread)
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    started = time.monotonic()
    while not wait([future], timeout=0.1).done:
        if cancel.is_set() or (seconds is not None and time.monotonic() - started > seconds):
            abandoned.set()
            raise Cancelled if cancel.is_set() else TimeoutError
    return future.result()


def _usage(response: Any, seconds: float) -> Usage:
    usage = getattr(response, "usage", None)
    cost = response._hidden_params.get("response_cost")
    return Usage(
        calls=1,
        input_tokens=getattr(usage, "prompt_tokens", 0) or 0,
        output_tokens=getattr(usage, "completion_tokens", 0) or 0,
        cached_tokens=getattr(getattr(usage, "prompt_tokens_details", None), "cached_tokens", 0) or 0,
        cost_usd=cost or 0.0,
        unpriced_calls=not cost,
        seconds=seconds,
    )
