"""The App's credentials: from the environment, or as the set-up page stored them."""

import os
import tempfile
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

import structlog
from pydantic import BaseModel, SecretStr, ValidationError

from agents.errors import InputError
from agents.text import decode
from bot.config.settings import Settings

APP_FILE = "app.json"
KEY_FILE = "private-key.pem"
CREDENTIALS = ("app_id", "private_key_file", "webhook_secret")


class StoredApp(BaseModel, frozen=True):
    """The GitHub App's credentials and addresses, as the set-up page saves them in `app.json`."""

    version: Literal[1] = 1
    app_id: str
    webhook_secret: str
    github_api_url: str
    public_url: str


def save_app(data_dir: Path, app: StoredApp, private_key: str) -> None:
    """Write the App's credentials and private key to the data folder, readable only by this user."""
    write_private(data_dir / KEY_FILE, private_key)
    write_private(data_dir / APP_FILE, app.model_dump_json(indent=2))


def write_private(path: Path, text: str) -> None:
    """Write a file atomically, so that it is never partly written or readable by other users."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    Path(file.name).replace(path)


def with_stored_app(settings: Settings) -> Settings:
    """A copy of the settings in which the stored App fills the values that the environment leaves unset."""
    if not (stored := _stored_app(settings)):
        return settings
    values = stored.model_dump(exclude={"version"})
    values["webhook_secret"] = SecretStr(stored.webhook_secret)
    values["private_key_file"] = settings.data_dir / KEY_FILE
    given = {name for name in settings.model_fields_set if getattr(settings, name) is not None}
    return settings.model_copy(update={name: value for name, value in values.items() if name not in given})


def store_public_url(settings: Settings) -> None:
    """Rewrite the stored App's file with the settings' public URL, if that is set and differs.

    A later start then keeps the new address. A failure to write is only logged.
    """
    stored = _stored_app(settings)
    if stored and settings.public_url and settings.public_url != stored.public_url:
        changed = stored.model_copy(
            update={"public_url": web_address(settings.public_url, "REMEND_PUBLIC_URL")}
        )
        try:
            write_private(settings.data_dir / APP_FILE, changed.model_dump_json(indent=2))
        except OSError as error:
            structlog.get_logger().warning(
                "the new public address cannot be stored: keep REMEND_PUBLIC_URL set", cause=str(error)
            )


def _stored_app(settings: Settings) -> StoredApp | None:
    """Read the App that the set-up page stored. None if there is none, or the settings name another App.

    Raises InputError if its file is unreadable or invalid.
    """
    path = settings.data_dir / APP_FILE
    try:
        stored = StoredApp.model_validate_json(decode(path.read_bytes()))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValidationError) as error:
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
        raise InputError(f"cannot read the App's credentials in {path}: {cause}") from None
    return stored if settings.app_id in (None, stored.app_id) else None


def has_app(settings: Settings) -> bool:
    """True if all the GitHub App's credentials are set, False if none is. Only some is an InputError."""
    if not any(getattr(settings, name) for name in CREDENTIALS):
        return False
    if missing := [f"REMEND_{name.upper()}" for name in CREDENTIALS if not getattr(settings, name)]:
        raise InputError(f"the App's credentials are incomplete: set {' and '.join(missing)}")
    return True


def read_private_key(settings: Settings) -> str:
    """Read the GitHub App's private key from its file. Raises InputError if that cannot be read."""
    assert settings.private_key_file
    try:
        return decode(settings.private_key_file.expanduser().read_bytes()).replace("\r\n", "\n")
    except OSError as error:
        raise InputError(f"REMEND_PRIVATE_KEY_FILE: cannot read {error.filename}: {error.strerror}") from None


def web_address(text: str, name: str) -> str:
    """Validate an http(s) base URL, and strip its final slash. An InputError names the setting `name`."""
    try:
        parts = urlsplit(text)
        good = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        good = False
    if not good or any(character.isspace() or character in "?#@" for character in text):
        raise InputError(f"{name} must be an address like https://remend.example.com")
    return text.rstrip("/")


def webhook_url(public_url: str) -> str:
    """The URL to which GitHub should send webhooks, given the server's public address."""
    return f"{web_address(public_url, 'REMEND_PUBLIC_URL')}/webhook"
