"""Describes toolchains: a tool, the versions of it that a project needs, and an installed copy."""

import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version


@dataclass(frozen=True)
class ToolchainKind:
    """A compiler, interpreter or server: how to find it, download it and ask for its version."""

    title: str
    package: str | None  # in the channel; None if only the machine can have it
    program: str
    version_argument: str = "--version"
    others: tuple[str, ...] = ()  # globs for the program where it is not on PATH; they may name variables
    on_path: bool = True  # whether the one on PATH will do
    joins_path: bool = True  # whether commands find it on PATH
    version_file: str = ""  # a glob from its home whose match names the version, where asking is slow
    ci_name: str = ""  # as workflows' `setup-` actions call it
    alone: bool = False  # fetched without its dependencies, which are tools of their own
    # In these variables, {home}, {prefix} and {program} are filled in.
    env: Mapping[str, str] = field(default_factory=dict, hash=False)
    fetched_env: Mapping[str, str] = field(default_factory=dict, hash=False)  # added for a fetched copy
    cc_env: Mapping[str, str] = field(default_factory=dict, hash=False)  # and this, if the machine has `cc`


@dataclass(frozen=True)
class Requirement:
    """A tool that a project needs, with version specifiers such as `>=3.12,<4`. Empty means any."""

    tool: ToolchainKind
    accepted: str = ""  # what the project can work with
    wanted: str = ""  # what its maintainers test with
    source: str = ""

    @property
    def best(self) -> str:
        """The version specifier that is both wanted and accepted."""
        return ",".join(filter(None, [self.wanted, self.accepted]))

    def of_its_time(self, versions: Sequence[str]) -> "Requirement":
        """A copy that prefers the first accepted one of `versions`, the series current at a past date.

        A version that is already preferred, accepted and no newer than them is kept. If none is accepted, the
        requirement is returned unchanged.
        """
        own = self.wanted.strip("=.*")
        is_older = own and numbers_in(own) <= numbers_in(versions[0])
        for version in [own, *versions] if is_older else versions:
            if f"{version}.99" in specifier(self.accepted):
                return replace(self, wanted=f"=={version}.*", source="the commit's date")
        return self

    def __str__(self) -> str:
        """The tool and its versions for people to read, such as `Python 3.12` or `Node >=18`."""
        parts = sorted(specifier(self.wanted or self.accepted), key=lambda each: numbers_in(each.version))
        implied = [part for part in parts if part.operator == ">="][:-1]
        versions = ",".join(str(part) for part in parts if part not in implied)
        return f"{self.tool.title} {versions}".strip().replace("==", "").removesuffix(".*")


@dataclass(frozen=True)
class Toolchain:
    """An installed copy of a tool, the machine's own or a downloaded one."""

    tool: ToolchainKind
    program: Path
    prefix: Path | None = None  # of one that was fetched
    uses_cc: bool = False  # whether it was fetched for a machine that has a C compiler

    @property
    def version(self) -> Version | None:
        """The tool's version, from a file name in its home or by running it. None if unknown."""
        if self.tool.version_file:
            for path in self.home.glob(self.tool.version_file):
                if found := re.search(r"\d+(\.\d+)+", path.name):
                    return Version(found[0])
        return _version(self.program, self.tool.version_argument, self.program.stat().st_mtime_ns)

    @property
    def home(self) -> Path:
        """The folder that the tool is installed in: the parent of its program's `bin` folder."""
        return self.program.resolve().parent.parent

    @property
    def env(self) -> dict[str, str]:
        """The environment variables that commands need in order to use this copy of the tool."""
        templates = {**self.tool.env, **(self.tool.fetched_env if self.prefix else {})}
        templates |= self.tool.cc_env if self.uses_cc else {}
        places = {"home": self.home, "prefix": self.prefix, "program": self.program}
        return {name: text.format(**places) for name, text in templates.items()}

    @property
    def identity(self) -> tuple[str, int]:
        """The program's real path and modification time, which stand for its version in cache keys."""
        return str(self.program.resolve()), self.program.stat().st_mtime_ns


def base_python() -> Path:
    """The interpreter that Remend runs on, outside its virtual environment. The sandbox always shows it."""
    return Path(sys.executable).resolve()


def series(version: str, parts: int) -> str:
    """The specifier for the first `parts` numbers of a version, such as `==3.12.*`. Empty if no version."""
    found = re.match(rf"v?(\d+(?:\.\d+){{0,{parts - 1}}})", version.strip())
    return f"=={found[1]}.*" if found else ""


def at_least(version: object) -> str:
    """The specifier `>=X` for the version at the start of a text such as `^1.2`. Empty if there is none."""
    found = re.match(r"[>=^~v\s]*(\d+(?:\.\d+){0,2})", str(version))
    return f">={found[1]}" if found else ""


def specifier(text: str) -> SpecifierSet:
    """Parse a version specifier. An invalid one accepts any version: the project's tools will report it."""
    try:
        return SpecifierSet(text if re.fullmatch(r"[\d\s.,*<>=!~]*", text) else "")
    except InvalidSpecifier:
        return SpecifierSet()


def numbers_in(text: Path | str) -> list[int]:
    """The integers in a text or a path, in order, for sorting by version."""
    return [int(number) for number in re.findall(r"\d+", str(text))]


@lru_cache(maxsize=256)
def _version(program: Path, argument: str, _modified: int) -> Version | None:
    """Run a program to ask for its version. None if it fails or prints none.

    The machine's own programs are trusted, so this runs outside the sandbox, in `/`, where no project's
    settings apply. `_modified` is only part of the cache key.
    """
    try:
        done = subprocess.run(
            [program, argument], input="", capture_output=True, cwd="/", timeout=60, errors="replace"
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(r"(?m)^(?!Picked up).*?(?<![\d.])(\d+(?:\.\d+){0,2})", done.stdout + done.stderr)
    if done.returncode or not found:
        return None
    return Version(found[1].removeprefix("1.") if program.name == "javac" else found[1])
