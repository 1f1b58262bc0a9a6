"""Which files declare a project, list its dependencies, or lock their versions."""

import re
from typing import NamedTuple

from merge.locks import LOCK_COMMANDS

NOTHING = "(?!)"

# Git can merge Go's lists of checksums line by line, so the merge does not count them as lock files.
_LOCK_TOOLS = {name: command.split()[0] for name, command in LOCK_COMMANDS.items()}
_LOCK_TOOLS |= {"go.sum": "go", "go.work.sum": "go"}


def locks_of(*tools: str) -> str:
    """Return a case-insensitive regular expression for the names of the lock files that these tools write."""
    names = [re.escape(name) for name, tool in _LOCK_TOOLS.items() if tool in tools]
    return f"(?i:{'|'.join(names)})"


class Manifests(NamedTuple):
    """The files of one build system. Each is a regular expression for the last whole parts of a path."""

    markers: str
    """A folder with such a file is a project."""
    others: str = NOTHING
    """The other files that say what is installed or built."""
    locks: str = NOTHING


PYTHON = Manifests(
    r"pyproject\.toml|setup\.py|requirements\.txt|manage\.py",
    r"setup\.cfg|tox\.(ini|toml)|uv\.toml|\.python-version|[^/]*(requirements|constraints)[^/]*\.(txt|in)"
    r"|requirements/[^/]*\.(txt|in)",
    locks_of("uv", "poetry"),
)
NODE = Manifests(
    r"package\.json",
    r"\.npmrc|\.yarnrc(\.yml)?|pnpm-workspace\.yaml|patches/[^/]*\.patch|\.yarn/(releases|plugins)/.*",
    locks_of("npm", "pnpm", "yarn"),
)
GO = Manifests(r"go\.mod", r"go\.work", locks_of("go"))
RUST = Manifests(r"Cargo\.toml", r"rust-toolchain(\.toml)?|\.cargo/config(\.toml)?", locks_of("cargo"))
MAVEN = Manifests(r"pom\.xml", r"\.mvn/.*")
GRADLE = Manifests(
    r"(build|settings)\.gradle(\.kts)?",
    r"gradlew|gradle\.properties|gradle/.*|[^/]*\.gradle(\.kts)?|gradle\.lockfile",
)
CMAKE = Manifests(r"CMakeLists\.txt", r"[^/]*\.cmake")
MESON = Manifests(r"meson\.build", r"meson_options\.txt|meson\.options|[^/]*\.wrap")
MAKE = Manifests(r"(GNUm|M|m)akefile")
_NOT_INSTALLED = Manifests(
    r"[^/]*\.csproj|Gemfile|composer\.json",
    r"Pipfile|[^/]*\.versions\.toml|vcpkg\.json|conanfile\.\w+|\.gitmodules|[^/]*\.mk",
)
_ALL = (PYTHON, NODE, GO, RUST, MAVEN, GRADLE, CMAKE, MESON, MAKE, _NOT_INSTALLED)

_MARKER = re.compile(f"(?:^|/)(?:{'|'.join(each.markers for each in _ALL)})$")
_OTHER = re.compile(f"(?:^|/)(?:{'|'.join(each.others for each in _ALL)})$")


def is_lock_file(path: str) -> bool:
    """True if the file's name is that of a package manager's lock file."""
    name = path.rpartition("/")[2].lower()
    return name in _LOCK_TOOLS or name.endswith((".lock", ".lockfile"))


def marks_project(path: str) -> bool:
    """True if the file's name marks its folder as a project's root, as `pyproject.toml` or `go.mod` does."""
    return bool(_MARKER.search(path))


def is_manifest(path: str) -> bool:
    """True if the path names a dependency or build file, such as `package.json`, and not a lock file."""
    return (marks_project(path) or bool(_OTHER.search(path))) and not is_lock_file(path)
