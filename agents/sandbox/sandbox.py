"""The one way in which a repository's code is run."""

import hashlib
import shutil
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from agents.sandbox import host, install_access
from agents.sandbox.isolation import Bubblewrap, Isolation, NoIsolation
from agents.sandbox.options import Mount, SandboxOptions
from agents.sandbox.package_indexes import PackageIndexes
from agents.sandbox.process import FinishedProcess, Launch, SandboxError
from agents.sandbox.proxy import Proxy

VARIABLES = {"LANG": "C.UTF-8", "TERM": "dumb", "USER": "sandbox", "LOGNAME": "sandbox"}
REFUSAL = "\nRemend refused a connection to {}, which is not public, a package index or an allowed host."


class Sandbox:
    """Runs a repository's commands with no secrets, no network except for installs, and limits."""

    def __init__(self, options: SandboxOptions) -> None:
        self.options = options
        self._indexes = PackageIndexes(options.environ)

    @property
    def isolated(self) -> bool:
        """False when the operator opted out. Mounts are then not honoured, and paths are the host's."""
        return self.options.enabled

    @property
    def problem(self) -> str | None:
        """A message on why no command can run and how to fix that, or None if commands can run."""
        return self._isolation.problem

    @property
    def path(self) -> str:
        """PATH as commands get it."""
        return self._view.path

    @cached_property
    def variables(self) -> Mapping[str, str]:
        """The environment variables that every command gets."""
        environ = self.options.environ
        named = {name: environ[name] for name in self.options.variables if name in environ}
        return {**VARIABLES, "PATH": self.path, **self._view.variables, **named}

    def fingerprint(self) -> str:
        """Hash of what the operator lets commands see, for cache keys: variables, paths and their files."""
        options = self.options
        hidden = {path.resolve() for path in options.hidden}
        files = [host.file_stamps(path, hidden) for path in options.read_only]
        seen = self.isolated, sorted(self.variables.items()), options.allowed_hosts, options.read_only, files
        return hashlib.sha256(repr(seen).encode()).hexdigest()

    def shows(self, path: Path) -> bool:
        """True if commands can see this path of the host."""
        return self._isolation.shows(path)

    def which(self, program: str) -> str | None:
        """The path of a program on PATH that commands can see, or None."""
        for folder in self.path.split(":"):
            found = shutil.which(program, path=folder)
            if found and self.shows(Path(found)):
                return found
        return None

    def run(
        self,
        command: str | Sequence[str],
        *,
        cwd: str | Path = "/tmp",
        mounts: Sequence[Mount] = (),
        env: Mapping[str, str] | None = None,
        install: bool = False,
        offline: bool = False,
        seconds: float | None = None,
        cancel: threading.Event | None = None,
    ) -> FinishedProcess:
        """Run a shell command or an argument list in the sandbox, under its limits, and return the result.

        Only an `install` reaches the network, by the proxy, and refused addresses are added to its output. An
        `offline` install does not, but is told of the same indexes, under which its downloads are filed.
        `seconds` can only lower the time limit. Raises SandboxError if it cannot start, or Cancelled.
        """
        if self.problem:
            raise SandboxError(self.problem)
        limits = self.options.limits
        launch = Launch(
            command=[self._shell, "-c", command] if isinstance(command, str) else command,
            env={**self.variables, **(env or {})},
            cwd=str(cwd),
            limits=replace(limits, seconds=min(seconds or limits.seconds, limits.seconds)),
            on_disk=[mount.source for mount in mounts if mount.mode == "write"],
            cancel=cancel,
        )
        proxy = Proxy(self.options, self._indexes)
        files = install_access.cargo_settings(self._indexes.cargo)
        with ExitStack() as stack:
            if install and offline:
                launch = install_access.name_indexes(launch, self._indexes, self.isolated)
            elif install:
                launch, settings = install_access.open_network(launch, proxy, self.isolated, stack)
                files |= settings
            finished = self._isolation.run(launch, mounts, files)
        refusals = "".join(REFUSAL.format(address) for address in sorted(proxy.refused.copy())[:10])
        return replace(finished, output=finished.output + refusals)

    @cached_property
    def _isolation(self) -> Isolation:
        """The way to run commands: bubblewrap, or directly on the host if the operator opted out."""
        return Bubblewrap(self._view) if self.isolated else NoIsolation()

    @cached_property
    def _view(self) -> host.HostView:
        """The parts of the host that commands may see, surveyed once."""
        return host.survey(self.options)

    @cached_property
    def _shell(self) -> str:
        """The path of bash if commands can see it, or else /bin/sh."""
        return self.which("bash") or "/bin/sh"
