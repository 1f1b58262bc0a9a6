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
    @property
    def problem(self) -> str | None:
        """Why no command can run, and how to mend that."""

    def shows(self, path: Path) -> bool:
        """Whether commands see this path of the host."""

    def run(self, launch: Launch, mounts: Sequence[Mount], files: Mapping[str, str]) -> FinishedProcess:
        """`files` are settings, by their paths inside."""


class NoIsolation:
    """Mounts and files are not honoured, and paths are the host's."""

    problem = None

    def shows(self, path: Path) -> bool:
        return True

    def run(self, launch: Launch, mounts: Sequence[Mount], files: Mapping[str, str]) -> FinishedProcess:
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
    def __init__(self, view: HostView) -> None:
        self._view = view

    @property
    def problem(self) -> str | None:
        return self._support.problem

    def shows(self, path: Path) -> bool:
        return self._view.shows(path)

    def run(self, launch: Launch, mounts: Sequence[Mount], files: Mapping[str, str]) -> FinishedProcess:
        return self._run(launch, mounts, files, self._support)

    def _run(
        self, launch: Launch, mounts: Sequence[Mount], files: Mapping[str, str], support: BubblewrapSupport
    ) -> FinishedProcess:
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
        """Try the most that bubblewrap offers first: older releases and some containers refuse parts."""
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
    folder = Path(tempfile.mkdtemp(prefix="remend-"))
    stack.callback(remove, folder)
    return folder


def _copy(mount: Mount, stack: ExitStack) -> Mount:
    copy = _scratch(stack) / "copy"
    done = subprocess.run(["cp", "-a", "--reflink=auto", f"{mount.source}/.", copy], capture_output=True)
    if done.returncode:
        raise SandboxError(done.stderr.decode(errors="replace").strip())
    return Mount(copy, mount.target, "write")
