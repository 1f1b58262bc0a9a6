"""The one way in which a repository's code is run."""

import shutil
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from agents.sandbox import bubblewrap, host, installs
from agents.sandbox.indexes import Indexes
from agents.sandbox.options import Limits, Mount, SandboxOptions
from agents.sandbox.process import Finished, Launch, SandboxError, run_isolated, run_on_host
from agents.sandbox.proxy import Proxy
from agents.workspace.eviction import remove

VARIABLES = {"LANG": "C.UTF-8", "TERM": "dumb", "USER": "sandbox", "LOGNAME": "sandbox"}
REFUSAL = "\nRemend refused a connection to {}, which is not public, a package index or an allowed host."


@dataclass(frozen=True)
class Support:
    """What this host's bubblewrap and kernel can do."""

    command: tuple[str, ...] = ()
    overlays: bool = False
    problem: str | None = None


class Sandbox:
    def __init__(self, options: SandboxOptions) -> None:
        self.options = options
        self._indexes = Indexes(options.environ)

    @property
    def isolated(self) -> bool:
        """False when the operator opted out. Mounts are then not honoured, and paths are the host's."""
        return self.options.enabled

    @property
    def problem(self) -> str | None:
        """Why no command can run, and how to mend that."""
        return self._support.problem if self.isolated else None

    @property
    def path(self) -> str:
        """PATH as commands get it."""
        return self._view.path

    def which(self, program: str) -> str | None:
        for folder in self.path.split(":"):
            found = shutil.which(program, path=folder)
            if found and (not self.isolated or self._view.shows(Path(found))):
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
        seconds: float | None = None,
        cancel: threading.Event | None = None,
    ) -> Finished:
        """Run a shell command or an argument list. Only an `install` reaches the network, by the proxy."""
        if self.problem:
            raise SandboxError(self.problem)
        limits = self.options.limits
        launch = Launch(
            command=[self._shell, "-c", command] if isinstance(command, str) else command,
            env={**self._variables, **(env or {})},
            cwd=str(cwd),
            limits=replace(limits, seconds=min(seconds or limits.seconds, limits.seconds)),
            on_disk=[mount.source for mount in mounts if mount.mode == "write"],
            cancel=cancel,
        )
        proxy = Proxy(self.options, self._indexes)
        files = installs.cargo_settings(self._indexes.cargo)
        with ExitStack() as stack:
            if install:
                launch, settings = installs.open_network(launch, proxy, self.isolated, stack)
                files |= settings
            if self.isolated:
                finished = self._run_isolated(launch, mounts, files, self._support, stack)
            else:
                home = _scratch(stack)
                env = {"HOME": str(home), "TMPDIR": str(home), **launch.env}
                finished = run_on_host(replace(launch, env=env, on_disk=[*launch.on_disk, home]))
        refusals = "".join(REFUSAL.format(address) for address in sorted(proxy.refused.copy())[:10])
        return replace(finished, output=finished.output + refusals)

    def _run_isolated(
        self,
        launch: Launch,
        mounts: Sequence[Mount],
        files: Mapping[str, str],
        support: Support,
        stack: ExitStack,
    ) -> Finished:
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
    def _view(self) -> host.View:
        return host.survey(self.options)

    @cached_property
    def _shell(self) -> str:
        return self.which("bash") or "/bin/sh"

    @cached_property
    def _variables(self) -> dict[str, str]:
        environ = self.options.environ
        named = {name: environ[name] for name in self.options.variables if name in environ}
        return {**VARIABLES, "PATH": self.path, **self._view.variables, **named}

    @cached_property
    def _support(self) -> Support:
        """Try the most that bubblewrap offers first: older releases and some containers refuse parts."""
        program = shutil.which("bwrap", path=self.path)
        if program is None:
            return Support(problem=bubblewrap.MISSING)
        launch = Launch(["/bin/sh", "-c", ":"], self._variables, "/", Limits(seconds=60), (), None)
        # A nested user namespace could mount file systems that the meter does not see.
        commands = [(program, "--disable-userns"), (program,)]
        for support in (Support(command, overlays) for overlays in (True, False) for command in commands):
            with ExitStack() as stack:
                mounts = [Mount(_scratch(stack), "/probe", "overlay")]
                try:
                    self._run_isolated(launch, mounts, {}, support, stack)
                except (SandboxError, OSError) as error:
                    said = str(error)
                else:
                    return support
        return Support(problem=bubblewrap.explain(said))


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
