"""Builds the parts of a repair from the operator's settings and a repository's configuration."""

import functools
import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

from agents.code.search.code_view import Index
from agents.environments import Channel, Environment
from agents.environments.discovery.saved_setups import SavedSetups
from agents.errors import InputError
from agents.journal import Journal, Run
from agents.model import Models
from agents.runtime.budget import Limits
from agents.runtime.context import RunContext
from agents.sandbox import Sandbox, SandboxLimits, SandboxOptions
from agents.text.hashes import short_hash
from agents.text.redaction import Redactor
from agents.workspace.eviction import evict, in_use
from agents.workspace.repository import Repository
from agents.workspace.submodules import Fetch
from bot.config.remend_yml import Config
from bot.config.settings import Settings

N = TypeVar("N", int, float)
OpenEnvironment = Callable[[str, tuple[str, ...]], Environment]

CACHE_SHARES = {"clones": 0.3, "environments": 0.5, "toolchains": 0.2}
SECRET_VARIABLE = re.compile(r"(?:API_KEY|ACCESS_KEY|_TOKEN|_SECRET|_PASSWORD|_CREDENTIALS|_TOKEN_BEDROCK)$")


def make_models(settings: Settings) -> Models:
    """Build the model clients' configuration from the settings. Raises InputError if no model is set."""
    if not settings.model:
        raise InputError(
            "no model is set: set REMEND_MODEL to a LiteLLM name, such as anthropic/claude-sonnet-5-5"
        )
    return Models(
        default=settings.model,
        by_agent={str(agent): model for agent, model in settings.agent_models.items()},
        base_url=settings.model_base_url,
        api_key=settings.model_api_key.get_secret_value() if settings.model_api_key else None,
        effort=settings.model_effort,
        timeout=settings.model_timeout,
        window=settings.model_window,
        vision=settings.model_vision,
        underlying=settings.model_underlying,
    )


def make_sandbox(settings: Settings) -> Sandbox:
    """Build the sandbox from the settings, with the data folder, cache and private key hidden from it."""
    hidden = (settings.data_dir, settings.cache_dir, settings.private_key_file)
    options = SandboxOptions(
        enabled=not settings.no_sandbox,
        hidden=tuple(path for path in hidden if path),
        read_only=tuple(map(Path, settings.sandbox_paths)),
        variables=tuple(settings.sandbox_env),
        allowed_hosts=tuple(settings.sandbox_hosts),
        limits=SandboxLimits(settings.sandbox_seconds, int(settings.sandbox_memory_gb * 2**30)),
    )
    return Sandbox(options)


def make_channel(settings: Settings) -> Channel | None:
    """The conda channel from which toolchains are installed, or None if the settings turn that off."""
    is_off = settings.toolchains.lower() in ("off", "false", "no", "0")
    return None if is_off else Channel(settings.toolchains, settings.cache / "toolchains")


def make_redactor(settings: Settings) -> Redactor:
    """Build a redactor for the server's own secrets, and for keys and tokens in the environment."""
    secrets = [
        secret.get_secret_value() for secret in (settings.model_api_key, settings.webhook_secret) if secret
    ]
    secrets += [value for name, value in os.environ.items() if SECRET_VARIABLE.search(name)]
    secrets += [urlsplit(url or "").password or "" for url in (settings.redis_url, settings.toolchains)]
    if settings.private_key_file:
        with suppress(OSError):  # Whoever needs the key reports that it is missing.
            secrets.append(settings.private_key_file.read_text(errors="replace"))
    return Redactor(secrets)


@contextmanager
def cache_folder(settings: Settings, kind: str, name: str) -> Iterator[Path]:
    """Yield a repository's folder in the cache named `kind`, and protect it from eviction meanwhile."""
    path = settings.cache / kind / _folder_name(name)
    with in_use(path):
        yield path


def baselines_folder(settings: Settings, name: str) -> Path:
    """The folder that keeps the commits that a clone's runs started from.

    Stored runs need them, so it is in the data folder and never evicted.
    """
    return settings.data_dir.resolve() / "baselines" / _folder_name(name)


def lowest(operator: N, repository: N | None) -> N:
    """The lower of the operator's limit and the repository's, if the repository sets one."""
    return operator if repository is None else min(operator, repository)


@dataclass(frozen=True)
class Services:
    """The settings, redactor, sandbox and caches that all the runs of one process share."""

    settings: Settings
    redactor: Redactor

    @functools.cached_property
    def sandbox(self) -> Sandbox:
        """The sandbox for repositories' commands, built on first use."""
        return make_sandbox(self.settings)

    def folder(self, kind: str, name: str) -> AbstractContextManager[Path]:
        """Hold a repository's folder in the cache named `kind`, so that it is not evicted meanwhile."""
        return cache_folder(self.settings, kind, name)

    def setups(self, name: str) -> SavedSetups:
        """The store of test set-ups that the setup agent found for a repository.

        They cost money to find, so they are in the data folder and never evicted.
        """
        return SavedSetups(self.settings.data_dir / "setups" / f"{_folder_name(name)}.json")

    def tidy(self, hurry: threading.Event | None = None) -> None:
        """Evict entries from each cache until it fits its share of the size limit.

        Once `hurry` is set, recently measured caches are not measured again.
        """
        for kind, share in CACHE_SHARES.items():
            evict(self.settings.cache / kind, int(self.settings.cache_gb * 2**30 * share), hurry)

    @contextmanager
    def environments(
        self,
        repository: Repository,
        name: str,
        config: Config,
        cancel: threading.Event,
        trusted: bool = True,
        fetch: Fetch | None = None,
    ) -> Iterator[OpenEnvironment]:
        """Yield a function that opens a repository's test environments, and close them all at the end.

        The function takes a baseline commit and the paths in focus, and reuses an environment that is open
        already. `name` keys the caches, which only `trusted` code may fill. `fetch` gets a submodule's
        commit.
        """
        with ExitStack() as stack:
            cache = stack.enter_context(self.folder("environments", name))

            opened: dict[object, Environment] = {}

            def environment(baseline: str, focus: tuple[str, ...]) -> Environment:
                """Open the test environment for a baseline commit and the paths in focus, or reuse it."""
                merged = self.setups(name).added_to(config)  # The setup agent may add to it during a run.
                key = (baseline, focus, merged.model_dump_json())
                if key not in opened:
                    new = Environment(
                        repository,
                        baseline,
                        merged,
                        self.sandbox,
                        cache,
                        focus=focus,
                        shared_cache=trusted,
                        channel=make_channel(self.settings),
                        fetch=fetch,
                        cancel=cancel,
                    )
                    opened[key] = stack.enter_context(new)
                return opened[key]

            yield environment

    @contextmanager
    def run_context(
        self,
        journal: Journal,
        repository: Repository,
        name: str,
        config: Config,
        cancel: threading.Event,
        listen: Callable[[], None] = lambda: None,
        trusted: bool = True,
        fetch: Fetch | None = None,
    ) -> Iterator[RunContext]:
        """Yield the `RunContext` for a run: its models, limits, code index and test environments.

        `name` is the repository's, and keys its caches. Code from a fork is not `trusted` to fill them.
        """
        settings, limits = self.settings, config.limits
        with self.environments(repository, name, config, cancel, trusted, fetch) as environment:
            yield RunContext(
                journal=journal,
                repository=repository,
                index=Index(repository, self.settings.cache / "index"),
                environment=lambda baseline: environment(baseline, _focus(journal.run)),
                models=make_models(settings) if settings.model else Models(default=""),
                redact=self.redactor,
                limits=Limits(
                    dollars=lowest(settings.max_dollars, limits.dollars),
                    tokens=lowest(settings.max_tokens, limits.tokens),
                    steps=lowest(settings.max_steps, limits.steps),
                    minutes=lowest(settings.max_minutes, limits.minutes),
                ),
                candidates=lowest(settings.max_candidates, config.candidates),
                self_fixes=lowest(settings.max_self_fixes, config.self_fixes),
                analyser=config.analyser,
                setups=self.setups(name) if trusted else None,
                cancel=cancel,
                listen=listen,
            )


def _folder_name(name: str) -> str:
    """A short hash of a repository's name, for use as a file or folder name."""
    return short_hash(os.fsencode(name), 16)


def _focus(run: Run) -> tuple[str, ...]:
    """The paths of a run's top three hints, which tell the test environment where to look."""
    return tuple(hint.path for hint in run.hints[:3])
