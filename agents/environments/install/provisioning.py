"""Finds a compiler, interpreter or server of the right version, on the machine or in a conda channel."""

import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from string import Template

from packaging.version import Version

from agents.environments.cache import cache_key
from agents.environments.results import Problem
from agents.environments.toolchains import Requirement, Toolchain, ToolchainKind, numbers_in, specifier
from agents.errors import Cancelled
from agents.sandbox import Sandbox
from agents.workspace.eviction import exclusive, in_use, remove

FETCH_SECONDS = 900
_FETCHER = Path(__file__).with_name("conda.py")


@dataclass(frozen=True)
class Channel:
    """Where toolchains come from, and the folder that keeps them for all repositories."""

    address: str  # a channel's name, or a mirror's URL
    cache: Path


class Toolchains:
    """Finds toolchains on the machine, or downloads them from a conda channel."""

    def __init__(self, sandbox: Sandbox, channel: Channel | None, cancel: threading.Event | None) -> None:
        self._sandbox = sandbox
        self._channel = channel
        self._cancel = cancel
        self._provided: dict[Requirement, Toolchain | Problem] = {}
        self._lock = threading.Lock()
        self._held = ExitStack()

    def close(self) -> None:
        """Release the downloaded toolchains in use, so that they may be evicted."""
        self._held.close()

    def installed(self, tool: ToolchainKind, versions: str = "") -> Toolchain | None:
        """The machine's first copy of a tool whose version fits, starting with PATH. None if none does."""
        allowed = specifier(versions)
        found = (Toolchain(tool, program) for program in self._programs(tool))
        return next((one for one in found if not allowed or (one.version and one.version in allowed)), None)

    def fingerprint(self, tools: Iterable[ToolchainKind]) -> str:
        """Hash of the machine's copies of these tools and of the channel. Nothing is run or fetched."""
        found = [one.identity for one in map(self.installed, dict.fromkeys(tools)) if one]
        return cache_key(self._sandbox.isolated, self._channel and self._channel.address, found)

    def prefer(self, tool: ToolchainKind, versions: Sequence[str]) -> str:
        """Pick one of a tool's versions that CI tests with: the machine's, the next newer, or the newest."""
        numbered = sorted((text for text in versions if text[0].isdigit()), key=Version)
        installed = self.installed(tool)
        own = installed.version if installed else None
        if own:
            for text in numbered:
                if Version(text).release >= own.release[: text.count(".") + 1]:
                    return text
        return numbered[-1] if numbered else versions[0]

    def without_fetching(self, requirement: Requirement) -> Requirement:
        """The requirement without its preferred version, if the machine has only another accepted one.

        Otherwise it is returned unchanged.
        """
        tool = requirement.tool
        if self.installed(tool, requirement.best) or not self.installed(tool, requirement.accepted):
            return requirement
        return Requirement(tool, requirement.accepted, source="the machine")

    def lacking(self, requirement: Requirement) -> Problem | None:
        """A problem if the toolchain is not installed and cannot be downloaded, or else None.

        Nothing is downloaded: a channel is assumed to have any tool that has a package.
        """
        can_fetch = self._channel and requirement.tool.package
        if can_fetch or self.installed(requirement.tool, requirement.accepted):
            return None
        return _missing(requirement)

    def provide(self, requirement: Requirement) -> Toolchain | Problem:
        """Find or download a toolchain for the requirement, or return the problem. Remembers the answer."""
        with self._lock:
            if requirement not in self._provided:
                self._provided[requirement] = self._provide(requirement)
            return self._provided[requirement]

    def _provide(self, requirement: Requirement) -> Toolchain | Problem:
        """Find or download the preferred version of a tool, else an accepted one, else return a problem."""
        tool, error = requirement.tool, ""
        for versions in dict.fromkeys([requirement.best, requirement.accepted]):
            if found := self.installed(tool, versions):
                return found
            if self._channel and tool.package:
                try:
                    return self._fetch(self._channel, tool, versions)
                except _NotFetched as failure:
                    error = str(failure)
        return _missing(requirement, error)

    def _programs(self, tool: ToolchainKind) -> Iterator[Path]:
        """Yield the copies of a tool that the sandbox can run: that on PATH, then others, newest first."""
        if tool.on_path and (found := self._sandbox.which(tool.program)):
            yield Path(found)
        for pattern in tool.others:
            pattern = Template(pattern).safe_substitute(self._sandbox.variables).lstrip("/")
            paths = sorted(Path("/").glob(pattern), key=numbers_in, reverse=True)
            yield from (path for path in paths if self._sandbox.shows(path) and os.access(path, os.X_OK))

    def _fetch(self, channel: Channel, tool: ToolchainKind, versions: str) -> Toolchain:
        """Download a toolchain from the channel, unless it is cached. Raises `_NotFetched` on failure.

        A conda prefix holds its own path, so it is made in place, and counts only once its marker is there.
        """
        constraints = ",".join(sorted(re.sub(r"^==(?=.*\*)", "", str(part)) for part in specifier(versions)))
        entry = channel.cache.resolve() / f"{tool.package}-{cache_key(channel.address, constraints)}"
        prefix, marker = entry / "prefix", entry / "complete"
        self._held.enter_context(in_use(entry))
        entry.mkdir(exist_ok=True)
        with exclusive(entry / "lock", self._cancel):
            if not marker.exists():
                remove(prefix)
                self._run_fetcher(channel, f"{tool.package} {constraints}".strip(), prefix, tool.alone)
                if not (prefix / "bin" / tool.program).exists():
                    raise _NotFetched(f"The package `{tool.package}` has no `{tool.program}`.")
                marker.touch()
        return Toolchain(tool, prefix / "bin" / tool.program, prefix, bool(self._sandbox.which("cc")))

    def _run_fetcher(self, channel: Channel, spec: str, prefix: Path, alone: bool) -> None:
        """Run `conda.py` to install a package. Raises `_NotFetched` on failure, or `Cancelled`.

        It is a process of its own so that it can be stopped, and its memory is freed when it ends.
        """
        command = [sys.executable, "-P", str(_FETCHER), spec, str(prefix), str(channel.cache / ".index")]
        deadline = time.monotonic() + FETCH_SECONDS
        with subprocess.Popen(
            [*command, *(["--alone"] if alone else [])],
            env={**self._sandbox.options.environ, "REMEND_CHANNEL": channel.address},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        ) as process:
            try:
                while time.monotonic() < deadline:
                    if self._cancel and self._cancel.is_set():
                        raise Cancelled
                    with suppress(subprocess.TimeoutExpired):
                        output = process.communicate(timeout=0.2)[0]
                        if process.returncode:
                            raise _NotFetched(
                                re.sub(r"\w+://[^\s)'\"]+", "the channel", output.strip()[-1000:])
                            )
                        return
                raise _NotFetched(f"The download took over {FETCH_SECONDS} s.")
            finally:
                process.kill()


class _NotFetched(Exception):
    """A toolchain could not be downloaded. The message has no URL, since a mirror's may hold a login."""


def _missing(requirement: Requirement, error: str = "") -> Problem:
    """The problem to report for a toolchain that is not installed and was not downloaded."""
    needed = str(Requirement(requirement.tool, requirement.accepted))
    how = "could not be fetched" if error else "is not fetched"
    summary = f"{needed} (`{requirement.tool.program}`) is not on the machine that runs Remend"
    if requirement.tool.package:
        summary += f", and {how} (see REMEND_TOOLCHAINS)"
    return Problem(kind="toolchain", summary=f"{summary}. Install it there, on `PATH`.", error=error)
