"""Models, through LiteLLM. Nothing else in Remend knows of providers."""

import json
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception,
    stop_after_attempt,
    wait_exponential,
    wait_random,
)

from agents.errors import Cancelled
from agents.journal import Message
from agents.model.deployment import Deployment
from agents.model.errors import (
    TRIES,
    MissingPackage,
    ModelError,
    RequestRejected,
    ThinkingRejected,
    WindowFull,
    as_model_error,
    is_transient,
    retry_after,
)
from agents.model.features import STREAM, Feature, FeatureSupport, effort_in
from agents.model.litellm_library import load_litellm, preload_litellm, provider_of
from agents.model.provider_fields import restore_whole
from agents.model.replies import ModelReply, in_order, read_stream, reply_of
from agents.text import to_json

__all__ = [
    "MissingPackage",
    "Model",
    "ModelError",
    "ModelReply",
    "Models",
    "RequestRejected",
    "ThinkingRejected",
    "WindowFull",
    "load_litellm",
    "preload_litellm",
]

DEFAULT_WINDOW = 128_000


@dataclass(frozen=True)
class Models:
    """The operator's choice of models. The address and key go only to the default model's provider."""

    default: str
    """Empty if none is set. A run then fails only when an agent is needed."""
    by_agent: Mapping[str, str] = field(default_factory=dict)
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    effort: str | None = None
    timeout: float = 600
    window: int | None = None
    vision: bool | None = None
    underlying: Mapping[str, str] = field(default_factory=dict)
    """By the name of a deployment, the model that it serves."""
    first_retry_seconds: float = 1
    support: dict[str, FeatureSupport] = field(default_factory=dict, compare=False)
    """By model, what its server has accepted and refused so far."""

    def for_agent(self, agent: str) -> "Model":
        """Return the model configured for this agent, or else the default model."""
        return Model(self.by_agent.get(agent, self.default), self)


@dataclass(frozen=True)
class Model:
    """One language model, called with the operator's settings."""

    name: str
    options: Models

    @property
    def deployment(self) -> Deployment:
        """The provider-specific facts and request format of this model."""
        return Deployment(self.name, self.options.underlying.get(self.name))

    @property
    def window(self) -> int:
        """The context window in tokens: as configured, else as LiteLLM lists it, else a default."""
        return int(self.options.window or self.deployment.facts.get("max_input_tokens") or DEFAULT_WINDOW)

    @property
    def sees(self) -> bool:
        """Whether the model accepts images: as configured, or else as LiteLLM lists it."""
        vision = self.options.vision
        return bool(self.deployment.facts.get("supports_vision") if vision is None else vision)

    @property
    def retires(self) -> date | None:
        """The model's deprecation date according to LiteLLM, or None."""
        day = self.deployment.facts.get("deprecation_date")
        return date.fromisoformat(day) if day else None

    def complete(
        self,
        messages: list[Message],
        tools: list[Message],
        cancel: threading.Event,
        seconds: float | None = None,
    ) -> ModelReply:
        """Send a chat request, with retries, and return the model's reply.

        Raises ModelError if there is no reply, Cancelled as soon as `cancel` is set, and TimeoutError after
        `seconds` in all.
        """
        if not self.name:
            raise ModelError("This needs a model, and none is set.", "Set REMEND_MODEL, then ask again.")
        started = time.monotonic()
        messages = [part for message in json.loads(to_json(messages)) for part in in_order(message)]
        response, effort = _interruptible(lambda stop: self._ask(messages, tools, stop), cancel, seconds)
        if not (response and response.choices):
            raise ModelError(f"{self.name} sent a response with no reply in it.", "Ask again.")
        return reply_of(response, self.deployment.listed_as, effort, time.monotonic() - started)

    def _ask(
        self, messages: list[Message], tools: list[Message], stop: threading.Event
    ) -> tuple[Any, str | None]:
        """Send the request, dropping optional features that the server rejects.

        Returns LiteLLM's response and the reasoning effort that the server accepted.
        """

        def send(features: list[Feature]) -> tuple[Any, str | None]:
            """Send the request with these features, with retries. Returns the response and the effort."""
            return self._retry(lambda: self._send(messages, tools, features, stop), stop), effort_in(features)

        support = self.options.support.setdefault(self.name, FeatureSupport())
        return support.negotiate(self.deployment.features(messages, self.options.effort), send)

    def _send(
        self, messages: list[Message], tools: list[Message], features: list[Feature], stop: threading.Event
    ) -> Any:
        """Make one LiteLLM call with these features, streamed or not, and return the whole response."""
        litellm = load_litellm()
        request = self.deployment.request(messages, tools, features) | self._arguments()
        if STREAM in features:  # A long reply meets no timeout while it flows.
            stream = litellm.completion(**request, stream=True, stream_options={"include_usage": True})
            return read_stream(stream, messages, stop)
        response = litellm.completion(**request)
        for choice in response.choices:
            restore_whole(choice.message)
        return response

    def _retry(self, ask: Callable[[], Any], stop: threading.Event) -> Any:
        """Call `ask`, retrying transient errors with backoff. A provider's error becomes a ModelError."""
        first = self.options.first_retry_seconds
        backoff = wait_exponential(first, max=60, exp_base=3) + wait_random(0, first)

        def pause(state: RetryCallState) -> float:
            """Return the seconds to wait before a retry: the provider's delay, or else a backoff."""
            told = retry_after(state.outcome.exception() if state.outcome else None)
            return told if told > 0 else backoff(state)

        retrying = Retrying(
            retry=retry_if_exception(lambda error: is_transient(error) and not stop.is_set()),
            wait=pause,
            stop=stop_after_attempt(TRIES),
            sleep=lambda seconds: _sleep(seconds, stop),
            reraise=True,
        )
        try:
            return retrying(ask)
        except (ImportError, *load_litellm().LITELLM_EXCEPTION_TYPES) as error:
            raise as_model_error(error, self.name, self.options.timeout) from error

    def _arguments(self) -> dict[str, Any]:
        """Return the arguments of `litellm.completion` that come from the operator's settings."""
        options, provider = self.options, provider_of(self.name)
        arguments: dict[str, Any] = {"timeout": options.timeout, "max_retries": 0}
        if provider == provider_of(options.default):
            arguments |= {"api_base": options.base_url, "api_key": options.api_key}
        if provider == "ollama_chat":
            arguments["num_ctx"] = self.window  # Its own default is small, and it cuts a prompt in silence.
        return arguments


def _sleep(seconds: float, stop: threading.Event) -> None:
    """Sleep for `seconds`, but raise Cancelled as soon as `stop` is set."""
    if stop.wait(seconds):
        raise Cancelled


def _interruptible(
    work: Callable[[threading.Event], Any], cancel: threading.Event, seconds: float | None
) -> Any:
    """Run `work` in a thread and return its result. Raises Cancelled on `cancel`, TimeoutError on timeout.

    An HTTP request cannot be interrupted, so the thread is left behind, and the event given to `work` is set.
    """
    future: Future[Any] = Future()
    abandoned = threading.Event()

    def run() -> None:
        """Run the work and put its result or exception in the future."""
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
