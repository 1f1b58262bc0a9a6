"""Logs on standard error: text for a terminal, else one JSON object a line. Every value is redacted."""

import logging
import sys
from collections.abc import Callable

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from bot.config.settings import Settings


def configure_logging(settings: Settings, redact: Callable[[str], str]) -> None:
    """Send Remend's logs and libraries' warnings to standard error, redacted, as text or JSON."""

    def redact_values(_logger: WrappedLogger, _method: str, event: EventDict) -> EventDict:
        """Redact secrets in each value of a log event."""
        # This runs before rendering, whose escapes would hide the start of a token.
        return {key: value if is_plain(value) else redact(str(value)) for key, value in event.items()}

    terminal = sys.stderr.isatty()
    as_text = settings.log_format == "text" if settings.log_format else terminal
    processors: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.format_exc_info,
        redact_values,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.dev.ConsoleRenderer(colors=terminal, exception_formatter=structlog.dev.plain_traceback)
        if as_text
        else structlog.processors.JSONRenderer(),
    ]
    structlog.configure(
        processors=processors,
        wrapper_class=structlog.make_filtering_bound_logger(settings.log_level),
        logger_factory=lambda *_: structlog.WriteLogger(sys.stderr),
    )
    # Libraries log only warnings and errors. At lower levels they log URLs, which can hold tokens.
    formatter = structlog.stdlib.ProcessorFormatter
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(formatter(processors=[formatter.remove_processors_meta, *processors]))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)


def is_plain(value: object) -> bool:
    """True for None and numbers, which are logged as they are, without redaction."""
    return value is None or isinstance(value, int | float)
