"""The table of toolchains. Patterns are regular expressions for a whole file name."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache

from agents.environments import steps
from agents.environments.folder import Folder


@dataclass(frozen=True, eq=False)
class Toolchain:
    name: str
    steps: Callable[[Folder, Folder], steps.Steps]  # from a project's folder and its workspace's
    needs: tuple[str, ...]  # programs that the machine must have
    programs: str  # a command that runs one of these needs this toolchain's install
    sources: str
    markers: str  # a folder with such a file is a project
    manifests: str  # with the markers and the locks, what an install depends on
    example: str  # a `setup` to start from
    locks: str = "(?!)"
    workspace: str = "(?!)"  # text in the manifests of a project that installs for those below it
    nested: bool = False  # whether a project inside another of its kind is only a part of that one
    stubs: str = "(?!)"  # files that must exist, though empty, for the manifests to be read
    native: str = "(?!)"  # sources that an install compiles
    keeps: bool = False  # whether tests need the files that an install leaves in the checkout
    env: Mapping[str, str] = field(default_factory=dict)  # {prefix} and {project} are filled in
    offline: Mapping[str, str] = field(default_factory=dict)  # added once the install is over

    def reads(self, path: str) -> bool:
        """Whether an install depends on this file."""
        return named(f"{self.markers}|{self.manifests}|{self.locks}", path)


def named(pattern: str, path: str) -> bool:
    return bool(_at_any_depth(pattern).fullmatch(path))


@cache
def _at_any_depth(pattern: str) -> re.Pattern[str]:
    return re.compile(f"(?s:.*/)?(?:{pattern})")


_C = r"[^/]*\.(c|cc|cpp|cxx|h|hh|hpp)"
_JVM = r"[^/]*\.(java|kt|groovy|scala)"

PYTHON = Toolchain(
    "Python",
    steps.python,
    needs=(),
    programs=r"python[\d.]*|py\.?test|pip3?|uv|poetry|tox|nox|coverage|ruff|black|flake8|mypy|django-admin",
    sources=r"[^/]*\.py[ix]?",
    markers=r"pyproject\.toml|setup\.py|requirements\.txt|manage\.py",
    manifests=r"setup\.cfg|tox\.ini|uv\.toml|\.python-version|[^/]*(requirements|constraints)[^/]*\.txt"
    r"|requirements/[^/]*\.txt",
    locks=r"uv\.lock|poetry\.lock",
    workspace=r"\[tool\.uv\.workspace\]",
    stubs=r"__init__\.py|(README|LICEN[CS]E|CHANGE)[^/]*",
    native=rf"{_C}|[^/]*\.(pyx|pxd|rs)",
    keeps=True,
    example="pip install -e '.[test]'",
    env={
        "PATH": "{prefix}/venv/bin:{prefix}/bin",
        "VIRTUAL_ENV": "{prefix}/venv",
        "REMEND_BUILDERS": "{prefix}/builders",
        "UV_PROJECT_ENVIRONMENT": "{prefix}/venv",
        "UV_CACHE_DIR": "{prefix}/uv",
        "UV_TOOL_DIR": "{prefix}/tools",
        "UV_TOOL_BIN_DIR": "{prefix}/bin",
        "UV_PYTHON_DOWNLOADS": "never",
        "UV_COMPILE_BYTECODE": "1",
        "POETRY_KEYRING_ENABLED": "false",
    },
    offline={
        "UV_OFFLINE": "1",
        "UV_NO_SYNC": "1",
        "PIP_NO_INDEX": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONUNBUFFERED": "1",
        "PYTEST_ADDOPTS": "--tb=short",
    },
)

NODE = Toolchain(
    "Node",
    steps.node,
    needs=("node", "npm"),
    programs=r"node|np[mx]|pnp[mx]|yarn|jest|vitest|mocha|ts[cx]|eslint|prettier",
    sources=r"[^/]*\.([cm]?[jt]sx?|vue|svelte)",
    markers=r"package\.json",
    manifests=r"\.npmrc|\.yarnrc(\.yml)?|pnpm-workspace\.yaml|patches/[^/]*\.patch|\.yarn/(releases|plugins)/.*",
    locks=r"package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|yarn\.lock",
    workspace=r'"workspaces"\s*:|\Apackages:|\npackages:\s*\n\s*[-#]',
    example="npm ci",
    env={
        "PATH": "{project}/node_modules/.bin:{prefix}/node/bin",
        "npm_config_cache": "{prefix}/downloads",
        "npm_config_audit": "false",
        "npm_config_fund": "false",
        "npm_config_update_notifier": "false",
        "pnpm_config_verify_deps_before_run": "false",
        "YARN_CACHE_FOLDER": "{prefix}/downloads",
        "YARN_NODE_LINKER": "node-modules",
        "YARN_ENABLE_IMMUTABLE_INSTALLS": "false",
        "HUSKY": "0",
    },
    offline={"npm_config_offline": "true"},
)

MAKE = Toolchain(
    "Make",
    steps.make,
    needs=("make",),
    programs="(?!)",  # a Makefile may run anything
    sources=_C,
    markers=r"(GNUm|M|m)akefile",
    manifests="(?!)",
    nested=True,
    example="./configure",
)

TOOLCHAINS = (
    PYTHON,
    NODE,
    Toolchain(
        "Go",
        steps.go,
        needs=("go",),
        programs="go|gofmt",
        sources=r"[^/]*\.go",
        markers=r"go\.mod",
        manifests=r"go\.work",
        locks=r"go\.sum|go\.work\.sum",
        example="go mod download",
        env={"GOPATH": "{prefix}/go", "GOCACHE": "{prefix}/built", "GOFLAGS": "-modcacherw -count=1"},
        offline={"GOPROXY": "off"},
    ),
    Toolchain(
        "Rust",
        steps.cargo,
        needs=("cargo", "cc"),
        programs="cargo|rustc",
        sources=r"[^/]*\.rs",
        markers=r"Cargo\.toml",
        manifests=r"rust-toolchain(\.toml)?|\.cargo/config(\.toml)?",
        locks=r"Cargo\.lock",
        workspace=r"\[workspace[].]",
        stubs=r"[^/]*\.rs",
        keeps=True,
        example="cargo fetch",
        env={"CARGO_HOME": "{prefix}/cargo", "CARGO_TARGET_DIR": "{prefix}/target", "CARGO_INCREMENTAL": "0"},
        offline={"CARGO_NET_OFFLINE": "true"},
    ),
    Toolchain(
        "Maven",
        steps.maven,
        needs=("mvn", "javac"),
        programs="mvnw?",
        sources=_JVM,
        markers=r"pom\.xml",
        manifests=r"\.mvn/.*",
        nested=True,
        example="mvn -B test-compile",
        env={"MAVEN_OPTS": "-Dmaven.repo.local={prefix}/maven -Dstyle.color=never"},
    ),
    Toolchain(
        "Gradle",
        steps.gradle,
        needs=("javac",),
        programs="gradlew?",
        sources=_JVM,
        markers=r"(build|settings)\.gradle(\.kts)?",
        manifests=r"gradlew|gradle\.properties|gradle/.*|[^/]*\.gradle(\.kts)?|gradle\.lockfile",
        nested=True,
        example="./gradlew testClasses",
        env={"GRADLE_USER_HOME": "{prefix}/gradle"},
    ),
    Toolchain(
        "CMake",
        steps.cmake,
        needs=("cmake", "cc"),
        programs="cmake|ctest",
        sources=_C,
        markers=r"CMakeLists\.txt",
        manifests=r"[^/]*\.cmake",
        nested=True,
        stubs=rf"{_C}|[^/]*\.in",
        example="cmake -S . -B _build",
    ),
    MAKE,
)
