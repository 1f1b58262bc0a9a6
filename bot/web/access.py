"""The operator's secret, and the tokens in the pages' URLs."""

import hmac
import secrets

import structlog
from starlette.requests import Request

from agents.errors import InputError
from agents.text import decode
from bot.config.credentials import write_private
from bot.config.settings import Settings

SECRET_FILE = "operator-secret"
MIN_SECRET = 16


def operator_secret(settings: Settings) -> str:
    """Return the operator's secret from the settings, or else from a file that is created on first use.

    Raises InputError if it is too short. If the file cannot be used, the secret lasts until a restart.
    """
    path = settings.data_dir / SECRET_FILE
    if settings.operator_secret:
        secret, place = settings.operator_secret.get_secret_value(), "REMEND_OPERATOR_SECRET"
    else:
        secret, place = secrets.token_urlsafe(24), str(path)
        try:
            if not path.exists():
                write_private(path, f"{secret}\n")
            secret = decode(path.read_bytes()).strip()
        except OSError as error:  # A server on Redis can do without a data folder.
            structlog.get_logger().warning("the operator's link will not outlast a restart", cause=str(error))
    if len(secret) < MIN_SECRET:
        raise InputError(f"{place}: the operator's secret needs at least {MIN_SECRET} characters")
    return secret


def run_token(secret: str, run: str) -> str:
    """Derive the operator's token for one run's page. The token reveals nothing of the secret."""
    return hmac.new(secret.encode(), f"run:{run}".encode(), "sha256").hexdigest()[:32]


def has_token(request: Request, token: str) -> bool:
    """Whether the request's `token` query parameter equals `token`, compared in constant time."""
    return hmac.compare_digest(request.query_params.get("token", "").encode(), token.encode())
