"""The operator's settings, read once from `REMEND_` variables."""

import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import platformdirs
from pydantic import (
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from agents.errors import InputError


def _split_commas(value: Any) -> Any:
    """Split a comma-separated string into trimmed, non-empty items. Other values pass through."""
    return [word.strip() for word in value.split(",") if word.strip()] if isinstance(value, str) else value


def _parse_pairs(value: Any) -> Any:
    """Parse `name=value,name=value` into a dict with lower-case names. Other values pass through."""
    if not isinstance(value, str):
        return value
    pairs = (word.partition("=") for word in _split_commas(value))
    return {name.strip().lower(): held.strip() for name, _, held in pairs}


def _parse_underlying(value: Any) -> Any:
    """Parse comma-separated `DEPLOYMENT=MODEL` pairs into a dict. A bare `MODEL` gets the key ""."""
    if not isinstance(value, str):
        return value
    pairs = (word.rpartition("=") for word in _split_commas(value))
    return {deployment.strip(): model.strip() for deployment, _, model in pairs}


def _lower(value: Any) -> Any:
    """Lower-case a string. Other values pass through."""
    return value.lower() if isinstance(value, str) else value


Words = Annotated[list[str], NoDecode, BeforeValidator(_split_commas)]
Agent = Literal["reproducer", "context", "patch", "review", "select", "self-fix", "solo", "setup", "route"]
Effort = Literal["minimal", "low", "medium", "high", "xhigh", "max"]
ModelName = Annotated[str, Field(min_length=1)]


class Settings(BaseSettings):
    """The operator's settings. Each field is read from the variable `REMEND_` plus its name."""

    model_config = SettingsConfigDict(
        env_prefix="REMEND_", env_ignore_empty=True, frozen=True, str_strip_whitespace=True
    )

    data_dir: Path = Field(default_factory=lambda: platformdirs.user_data_path("remend"))

    # The model.
    model: str | None = None
    model_base_url: str | None = None
    model_api_key: SecretStr | None = None
    model_effort: Annotated[Effort | None, BeforeValidator(_lower)] = None
    model_timeout: PositiveFloat = 600
    model_window: PositiveInt | None = None
    model_vision: bool | None = None
    agent_models: Annotated[dict[Agent, ModelName], NoDecode, BeforeValidator(_parse_pairs)] = {}
    model_underlying: Annotated[dict[str, ModelName], NoDecode, BeforeValidator(_parse_underlying)] = {}

    # Limits for each request. A repository can lower them.
    max_dollars: PositiveFloat = 5
    max_tokens: PositiveInt = 3_000_000
    max_steps: PositiveInt = 120
    max_minutes: PositiveFloat = 60
    max_candidates: PositiveInt = 5
    max_self_fixes: int = Field(2, ge=0)
    daily_dollars: PositiveFloat = 20

    # The sandbox.
    no_sandbox: bool = False
    sandbox_env: Words = []
    sandbox_paths: Words = []
    sandbox_hosts: Words = []
    sandbox_seconds: PositiveFloat = 900
    sandbox_memory_gb: PositiveFloat = 4
    toolchains: str = "conda-forge"  # a channel's name, a mirror's URL, or "off"
    cache_dir: Path | None = None
    cache_gb: PositiveFloat = 20

    # The App.
    app_id: str | None = None
    private_key_file: Path | None = None
    webhook_secret: SecretStr | None = None
    github_api_url: str = "https://api.github.com"
    public_url: str | None = None
    redis_url: str | None = None
    private_run_pages: bool = False
    operator_secret: SecretStr | None = None
    allowed_accounts: Words = []

    # The server.
    workers: PositiveInt = 24
    lease_seconds: PositiveFloat = 30
    keep_days: PositiveFloat = 90
    edits_per_hour: PositiveFloat = 300  # of progress, for an installation; GitHub allows 500 writes in all
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(_lower)] = "info"
    log_format: Annotated[Literal["text", "json"] | None, BeforeValidator(_lower)] = None

    # Waits, in seconds, for a burst of events to end.
    feedback_wait: float = Field(5, ge=0)
    push_wait: float = Field(20, ge=0)
    checks_wait: float = Field(600, ge=0)

    @field_validator("model_underlying")
    @classmethod
    def _key_by_deployment(cls, given: dict[str, str], info: ValidationInfo) -> dict[str, str]:
        """Validate `model_underlying`, filing an entry with no deployment name under the default model.

        Returns {} if no model is set. Raises ValueError for a deployment that is neither the default model
        nor an agent's.
        """
        default = info.data.get("model")
        if not default:
            return {}
        underlying = {deployment or default: model for deployment, model in given.items()}
        if unused := underlying.keys() - {default, *info.data.get("agent_models", {}).values()}:
            raise ValueError(f"{min(unused)} is neither REMEND_MODEL nor in REMEND_AGENT_MODELS")
        return underlying

    def allows(self, account: str) -> bool:
        """True if the account is in `allowed_accounts`, ignoring case, or if that list is empty."""
        allowed = {name.lower().removeprefix("@") for name in self.allowed_accounts}
        return not allowed or account.lower() in allowed

    @property
    def cache(self) -> Path:
        """The cache folder: `cache_dir` if set, or else `cache` in the data folder."""
        return self.cache_dir or self.data_dir / "cache"


def load_settings(**overrides: Any) -> Settings:
    """Read the settings from `REMEND_` variables and `overrides`. Raises InputError for a bad value.

    It also creates the data and cache folders, or closes them to other users.
    """
    try:
        settings = Settings(**overrides)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"REMEND_{str(problem['loc'][0]).upper()}: {problem['msg']}") from None
    _make_private(settings.data_dir, "REMEND_DATA_DIR")
    if settings.cache_dir:
        _make_private(settings.cache_dir, "REMEND_CACHE_DIR")
    return settings


def _make_private(folder: Path, variable: str) -> None:
    """Create a folder that only this user can enter, or close an existing one to others.

    Raises InputError, naming the setting `variable`, if this user can write to it and it stays open to all. A
    folder that cannot be created is ignored.
    """
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return  # Whoever needs the folder reports this. A server on Redis can do without it.
    mode = stat.S_IMODE(folder.stat().st_mode)
    if mode & 0o077 and not mode & stat.S_ISVTX:  # Closing a folder such as /tmp would break other programs.
        with suppress(OSError):
            folder.chmod(mode & ~0o077)
    # Access by group is allowed here, since that is how a container gets a volume that it does not own.
    if folder.stat().st_mode & 0o007 and os.access(folder, os.W_OK):
        raise InputError(
            f"{folder} is open to all users, and Remend cannot make it private: "
            f"run `chmod o-rwx` on it as its owner, or set {variable} to a new folder inside it"
        )
