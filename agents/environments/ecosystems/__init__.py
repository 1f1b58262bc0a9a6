"""One module for each way of building and testing code. To add one, write it and list it here."""

from agents.environments.ecosystems.base import Candidate, Ecosystem, Project, Selection, Steps
from agents.environments.ecosystems.c import CMake, Make, Meson
from agents.environments.ecosystems.go import Go
from agents.environments.ecosystems.java import Gradle, GradleWrapper, Maven
from agents.environments.ecosystems.node import Node
from agents.environments.ecosystems.python import Python
from agents.environments.ecosystems.rust import Rust

# Of two that build the same sources in one folder, the earlier is tried first.
ECOSYSTEMS: tuple[Ecosystem, ...] = (
    Python(),
    Node(),
    Go(),
    Rust(),
    Maven(),
    GradleWrapper(),
    Gradle(),
    CMake(),
    Meson(),
    Make(),
)

__all__ = ["ECOSYSTEMS", "Candidate", "Ecosystem", "Project", "Selection", "Steps"]
