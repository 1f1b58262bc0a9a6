"""One module for each way of building and testing code. To add one, write it and list it here."""

from agents.environments.ecosystems import bun, c, go, java, node, python, rust
from agents.environments.ecosystems.base import (
    CandidateCommand,
    Ecosystem,
    InstallSteps,
    Project,
    SelectedTests,
)

# Of two that build the same sources in one folder, the earlier is tried first.
ECOSYSTEMS: tuple[Ecosystem, ...] = (
    python.ECOSYSTEM,
    bun.ECOSYSTEM,
    node.ECOSYSTEM,
    go.ECOSYSTEM,
    rust.ECOSYSTEM,
    java.WITH_MAVEN,
    java.WITH_GRADLE_WRAPPER,
    java.WITH_GRADLE,
    c.WITH_CMAKE,
    c.WITH_MESON,
    c.WITH_MAKE,
)

__all__ = ["ECOSYSTEMS", "CandidateCommand", "Ecosystem", "InstallSteps", "Project", "SelectedTests"]
