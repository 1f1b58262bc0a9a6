"""The value that the install stage hands to execution."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from agents.environments.discovery.spec import CommandSpec
from agents.environments.ecosystems import Project
from agents.environments.install.install_cache import Install
from agents.environments.install.plans import InstallPlan
from agents.environments.results import Problem
from agents.environments.toolchains import Toolchain


@dataclass(frozen=True)
class UsedInstall:
    """One install, and the projects that a command uses it for."""

    plan: InstallPlan
    install: Install
    projects: Sequence[Project]
    stale: bool  # what it built from the source does not match the tree


@dataclass
class PreparedCommand:
    """A command's spec, with everything that was installed for it."""

    spec: CommandSpec
    relocked: str  # the tree, with the lock files that the installs wrote
    toolchains: list[Toolchain] = field(default_factory=list)
    installs: list[UsedInstall] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
