"""The two ways to start a command: inside bubblewrap, or on the host for an operator who opted out."""

import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Protocol

from agents.sandbox import bubblewrap
from agents.sandbox.host import HostView
from agents.sandbox.options import Mount, SandboxLimits
from agents.sandbox.process import FinishedProcess, Launch, SandboxError, run_isolated, run_on_host
from agents.workspace.eviction import remove


class Isolation(Protocol):
    """A way to run commands, with or without a sandbox."""

    @property
    def problem(self) -> str | None:
        """A message on why no command can run and how to fix that, or None if commands can run."""

    def shows(self, path: Path) -> bool:
        """Whether commands see this path of the host."""

    def run(self, launch: Launch, mounts: Sequence[Mount], files: Mapping[str, str]) -> FinishedProcess:
        """Run a command to its end. `files` maps paths inside the sandbox to the text of settings files."""


class NoIsolation:
    """Runs commands directly on the host. Mounts and files are ignored, and paths are the host's."""

    problem = None

    def shows(self, path: Path) -> bool:
        """Always true: without a sandbox, commands see every path."""
        return True

    def run(self, launch: Launch, mounts: Sequence[Mount], files: Mapping[str, str]) -> FinishedProcess:
        """Run the command on the host, with a temporary folder as HOME and TMPDIR."""
        with ExitStack() as stack:
            home = _scratch(stack)
            env = {"HOME": str(home), "TMPDIR": str(home), **launch.env}
            return run_on_host(replace(launch, env=env, on_disk=[*launch.on_disk, home]))


@dataclass(frozen=True)
class BubblewrapSupport:
    """What this host's bubblewrap and kernel can do."""

    command: tuple[str, ...] = ()
    overlays: bool = False
    problem: str | None = None


class Bubblewrap:
    """Runs commands in a bubblewrap sandbox that sees only the given view of the host."""

    def __init__(self, view: HostView) -> None:
        self._view = view

    @property
    def problem(self) -> str | None:
        """A message on why bubblewrap is missing or cannot start, or None if it works."""
        return self._support.problem

    def shows(self, path: Path) -> bool:
        """True if this path of the host is mounted in the sandbox."""
        return self._view.shows(path)

    def run(self, launch: Launch, mounts: Sequence[Mount], files: Mapping[str, str]) -> FinishedProcess:
        """Run the command in a sandbox with these mounts and files, using what this host supports."""
        return self._run(launch, mounts, files, self._support)

    def _run(
        self, launch: Launch, mounts: Sequence[Mount], files: Mapping[str, str], support: BubblewrapSupport
    ) -> FinishedProcess:
        """Run the command in bubblewrap with the features in `support`.

        Where overlay mounts are not supported, temporary copies of their folders are mounted instead.
        """
        with ExitStack() as stack:
            if not support.overlays:
                copies = [_copy(mount, stack) for mount in mounts if mount.mode == "overlay"]
                mounts = [*copies, *(mount for mount in mounts if mount.mode != "overlay")]
                launch = replace(launch, on_disk=[*launch.on_disk, *(copy.source for copy in copies)])
            args, descriptors = bubblewrap.arguments(self._view, mounts, files, stack)
            launch = replace(
                launch,
                env={"HOME": bubblewrap.HOME, **launch.env},
                descriptors=[*launch.descriptors, *descriptors],
            )
            overlays = [mount.target for mount in mounts if mount.mode == "overlay"]
            return run_isolated(launch, [*support.command, *args], [*bubblewrap.IN_MEMORY, *overlays])

    @cached_property
    def _support(self) -> BubblewrapSupport:
        """Find which bubblewrap features work here, or why none does, by starting trial sandboxes.

        The fullest set is tried first, since older releases and some containers refuse parts.
        """
        program = shutil.which("bwrap", path=self._view.path)
        if program is None:
            return BubblewrapSupport(problem=bubblewrap.MISSING)
        launch = Launch(
            ["/bin/sh", "-c", ":"], {"PATH": self._view.path}, "/", SandboxLimits(seconds=60), (), None
        )
        # A nested user namespace could mount file systems that the meter does not see.
        commands = [(program, "--disable-userns"), (program,)]
        for support in (
            BubblewrapSupport(command, overlays) for overlays in (True, False) for command in commands
        ):
            with ExitStack() as stack:
                try:
                    self._run(launch, [Mount(_scratch(stack), "/probe", "overlay")], {}, support)
                except (SandboxError, OSError) as error:
                    said = str(error)
                else:
                    return support
        return BubblewrapSupport(problem=bubblewrap.explain_start_failure(said))


def _scratch(stack: ExitStack) -> Path:
    """Make a temporary folder that is deleted when `stack` closes."""
    folder = Path(tempfile.mkdtemp(prefix="remend-"))
    stack.callback(remove, folder)
    return folder


def _copy(mount: Mount, stack: ExitStack) -> Mount:
    """A writable mount of a temporary copy of the mount's folder, to use in place of an overlay."""
    copy = _scratch(stack) / "copy"
    done = subprocess.run(["cp", "-a", "--reflink=auto", f"{mount.source}/.", copy], capture_output=True)
    if done.returncode:
        raise SandboxError(done.stderr.decode(errors="replace").strip())
    return Mount(copy, mount.target, "write")
