"""What a provider's error means: whether to try again, when, and what to tell the user."""

import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

from agents.model.litellm_library import load_litellm

TRIES = 5
MAX_WAIT_SECONDS = 600

_REJECTIONS = (400, 404, 405, 413, 415, 422, 501)
_NO_CREDIT = re.compile(r"insufficient_quota|billing_hard_limit|credit balance is too low")
_THINKING = re.compile(r"(?i)thinking|thought.?signature|type 'reasoning'|encrypted.content")
_REASONING_FIELD = re.compile(r"\breasoning_(?:effort|content)\b")
_RETRY_DELAY = re.compile(r'retryDelay\W+([\d.]+)s"')


class ModelError(Exception):
    """The model gave no reply. The message is the cause."""

    def __init__(self, cause: str, next_step: str) -> None:
        super().__init__(cause)
        self.next_step = next_step


class MissingPackage(ModelError):
    """LiteLLM needs a package for this provider that Remend does not depend on."""


class WindowFull(ModelError):
    """The prompt does not fit the model's context window."""

    pass


class RequestRejected(ModelError):
    """The provider rejected the request itself, so a different request may succeed."""


class ThinkingRejected(RequestRejected):
    """The provider rejected the model's earlier thinking, which the request sent back."""


def is_transient(error: BaseException) -> bool:
    """Whether a provider's error is transient, such as a rate limit or an outage, and worth a retry."""
    status = _status(error)
    is_busy = status in (408, 409, 429) or (status >= 500 and not _is_rejection(error))
    is_lasting = "api_key" in str(error) or _lacks_credit(error) or retry_after(error) > MAX_WAIT_SECONDS
    return is_busy and not is_lasting and not _import_error(error)


def retry_after(error: BaseException | None) -> float:
    """Return the seconds that the provider asks to wait, from Retry-After or Gemini's body, or 0."""
    headers = getattr(error, "litellm_response_headers", None) or {}
    in_body = _RETRY_DELAY.search(str(error))
    told = headers.get("retry-after") or (in_body[1] if in_body else "0")
    with suppress(ValueError):
        return float(told)
    with suppress(ValueError):
        return parsedate_to_datetime(told).timestamp() - time.time()
    return 0


def as_model_error(error: Exception, model: str, timeout: float) -> ModelError:
    """Translate a LiteLLM error into the matching ModelError, with a cause and next step for the user."""
    litellm, detail = load_litellm(), " ".join(_message(error).split())[:400]
    if missing := _import_error(error):
        cause = f"{model} needs a Python package that is not installed: {missing}"
        return MissingPackage(cause, "Install it in Remend's environment, and start Remend again.")
    if isinstance(error, litellm.ContextWindowExceededError):
        return WindowFull(f"The task does not fit the window of {model}.", "Check REMEND_MODEL_WINDOW.")
    if _lacks_credit(error):
        cause = f"The account for {model} is out of credit or quota: {detail}"
        return ModelError(cause, "Add credit or raise the quota with the provider, then ask again.")
    if _status(error) in (401, 403) or "api_key" in detail:
        return ModelError(
            f"The key for {model} is missing or refused: {detail}", "Check REMEND_MODEL_API_KEY."
        )
    if isinstance(error, litellm.Timeout):
        cause = f"{model} timed out after {timeout:g} seconds."
        return ModelError(cause, "Ask again, or raise REMEND_MODEL_TIMEOUT.")
    if (seconds := retry_after(error)) > MAX_WAIT_SECONDS:
        return ModelError(
            f"{model} takes no request for {seconds / 60:,.0f} minutes: {detail}",
            "Ask again after that time.",
        )
    if is_transient(error):
        return ModelError(f"{model} failed {TRIES} times in a row: {detail}", "Ask again later.")
    kind: type[ModelError] = ModelError
    if _is_rejection(error):
        kind = ThinkingRejected if _THINKING.search(detail) else RequestRejected
    return kind(f"{model} refused the request: {detail}", "Check REMEND_MODEL with `remend doctor`.")


def _import_error(error: BaseException) -> ImportError | None:
    """Return the ImportError in an error's chain of causes, or None.

    LiteLLM reports a failed import as a fault of the server or of the request.
    """
    chain: list[BaseException] = []
    link: BaseException | None = error
    while link and link not in chain:
        chain.append(link)
        link = link.__cause__ or link.__context__
    return next((each for each in reversed(chain) if isinstance(each, ImportError)), None)


def _message(error: BaseException) -> str:
    """An error's text, without the traceback that LiteLLM adds to one that it does not recognise."""
    return str(error).partition("Traceback (most recent call last)")[0]


def _is_rejection(error: BaseException) -> bool:
    """Whether the request is at fault. Some local servers answer an unknown parameter with status 500."""
    status = _status(error)
    return status in _REJECTIONS or (status == 500 and bool(_REASONING_FIELD.search(_message(error))))


def _status(error: BaseException) -> int:
    """Return the error's HTTP status code, or 0 if it has none."""
    return int(getattr(error, "status_code", None) or 0)


def _lacks_credit(error: BaseException) -> bool:
    """Whether the error says that the provider account is out of credit or quota."""
    return _status(error) == 402 or bool(_NO_CREDIT.search(f"{error} {getattr(error, 'body', '')}"))
