"""The value that discovery hands to the install stage."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date

from agents.environments.config import Service
from agents.environments.ecosystems import Project


@dataclass(frozen=True)
class SetupCommand:
    """A `setup` from remend.yml. It replaces the discovered install of all the projects that it covers."""

    folder: str
    script: str
    projects: tuple[Project, ...]


@dataclass(frozen=True)
class CommandSpec:
    """What a command needs installed, started and set."""

    command: str = ""  # a suite's is given before it is narrowed, so that all its runs share their caches
    projects: tuple[Project, ...] = ()
    setups: tuple[SetupCommand, ...] = ()
    services: tuple[Service, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    as_of: Mapping[Project, date] = field(default_factory=dict)  # projects to install with older versions
