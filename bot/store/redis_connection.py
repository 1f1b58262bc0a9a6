"""The connection to Redis that the store and its dashboard share."""

import json
from dataclasses import asdict
from importlib.resources import files
from typing import Any

from redis import Redis, RedisError

from agents.errors import InputError
from bot.store.records import FORMAT, StoreDown, check_format

TIMEOUT_SECONDS = 4  # GitHub gives up on a webhook after ten


class RedisConnection:
    """A Redis client that connects when first used, so that a server can start before its Redis does."""

    def __init__(self, url: str) -> None:
        """Create the client without connecting. Raises InputError for a malformed URL."""
        try:
            self.client = Redis.from_url(
                url,
                decode_responses=True,
                socket_timeout=TIMEOUT_SECONDS,
                socket_connect_timeout=TIMEOUT_SECONDS,
            )
        except ValueError:  # its text may quote the password
            raise InputError(
                "REMEND_REDIS_URL must look like redis://HOST:6379/0, rediss://HOST or unix:///PATH"
            ) from None
        self._script = self.client.register_script(files("bot.store").joinpath("redis.lua").read_text())
        self._format_checked = False

    def command(self, name: str, key: str, *arguments: object) -> Any:
        """Run one Redis command on a key, which is given without Remend's prefix."""
        return self.send(self.client.execute_command, name, f"remend:{key}", *arguments)

    def script(self, operation: str, **arguments: object) -> Any:
        """Run one operation of redis.lua, as a transaction."""
        text = json.dumps(without_none(arguments.items()), default=plain, ensure_ascii=False)
        return self.send(self._script, (), (operation, text))

    def send(self, method: Any, *arguments: object) -> Any:
        """Call a client `method` with `arguments`, and return its result. A Redis error becomes StoreDown.

        The first call also upgrades the store's format, and raises InputError if that is too new.
        """
        try:
            if not self._format_checked:
                check_format(int(str(self._script((), ("upgrade", FORMAT)))), "the store in Redis")
                self._format_checked = True
            return method(*arguments)
        except RedisError as error:
            raise StoreDown(f"Redis: {error}") from error


def without_none(fields: Any) -> dict[str, Any]:
    """Build a dict from (name, value) pairs, leaving out the values that are None.

    Lua reads a missing field as nil, but JSON's null as a true value.
    """
    return {name: value for name, value in fields if value is not None}


def plain(record: Any) -> dict[str, Any]:
    """Convert a dataclass to a dict for JSON, without the fields that are None."""
    return asdict(record, dict_factory=without_none)
