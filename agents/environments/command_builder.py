"""Collects the mounts and environment variables of one sandboxed command, and runs it."""

import os
import shutil
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

from uv import find_uv_bin

from agents.environments.toolchains import Toolchain, base_python
from agents.project.shell import CHECKOUT
from agents.sandbox import FinishedProcess, Mount, Sandbox
from agents.workspace.checkout import Checkout

ROOT = "/repo"
PROBES = Path(__file__).with_name("probes")


class CommandBuilder:
    """The mounts and environment variables of one command that will run on a checkout in the sandbox."""

    def __init__(self, sandbox: Sandbox, checkout: Checkout, cancel: threading.Event | None) -> None:
        """Mount the checkout, its git history, Remend's probes, uv and ruff, and set basic variables."""
        self.sandbox = sandbox
        self.checkout = checkout
        self._cancel = cancel
        self._mounts: list[Mount] = []
        self.root = self.mount(checkout.folder, ROOT, "write")
        if checkout.history:
            self.mount(checkout.history.folder, checkout.history.seen_at)
        self.probes = self.mount(PROBES, "/remend/probes")
        self.env = {
            "CI": "true",
            "PATH": sandbox.path,
            "REMEND_ROOT": self.root,
            "REMEND_PROBES": self.probes,
            "REMEND_PYTHON": str(base_python()),
        }
        uv = Path(self.mount(Path(find_uv_bin()), "/remend/bin/uv"))
        # Remend's own ruff comes last, for projects that have none. Outside a sandbox, it lies beside uv.
        if (ruff := Path(find_uv_bin()).with_name("ruff")).exists():
            self.env["PATH"] += f":{Path(self.mount(ruff, '/remend/spare/ruff')).parent}"
        if sandbox.isolated:
            self.env["PATH"] = f"{uv.parent}:{self.env['PATH']}"
        else:
            self.env["PATH"] += f":{uv.parent}"

    def mount(self, source: Path, target: str, mode: Literal["read", "write", "overlay"] = "read") -> str:
        """Make a host path visible in the sandbox, and return the path at which the command finds it."""
        self._mounts.append(Mount(source, target, mode))
        return target if self.sandbox.isolated else str(source.resolve())

    def prepend(self, name: str, value: str, separator: str = ":") -> None:
        """Put a value at the front of a list-valued environment variable, such as PATH."""
        self.env[name] = separator.join(filter(None, [value, self.env.get(name)]))

    def add_toolchains(self, toolchains: Iterable[Toolchain]) -> None:
        """Put toolchains on the command's PATH, and set their environment variables.

        A downloaded toolchain has its own path built in, so it is mounted at that same path.
        """
        for toolchain in dict.fromkeys(toolchains):
            if toolchain.prefix:
                self.mount(toolchain.prefix, str(toolchain.prefix))
            usual = self.sandbox.which(toolchain.tool.program) == str(toolchain.program)
            if toolchain.tool.joins_path and not usual:
                self.prepend("PATH", str(toolchain.program.parent))
            self.env |= toolchain.env

    def activate(self, templates: Mapping[str, str], folders: Iterable[str], prefix: str, build: str) -> None:
        """Set the environment variables that point an ecosystem's tools at an install.

        The templates are filled in for each of the project's folders. PATH is extended, not replaced.
        """
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        for folder in dict.fromkeys(folders):
            project = f"{self.root}/{folder}".rstrip("/")
            for name, template in templates.items():
                value = template.format(prefix=prefix, project=project, build=build, cores=cores)
                if name == "PATH":
                    self.prepend(name, value)
                else:
                    self.env[name] = value

    def configure(self, variables: Mapping[str, str]) -> None:
        """Set a repository's own environment variables, except those named REMEND_*.

        PATH and PYTHONPATH are extended, not replaced. The CHECKOUT placeholder becomes the checkout's path.
        """
        for name, text in variables.items():
            value = text.replace(CHECKOUT, self.root)
            if name in ("PATH", "PYTHONPATH"):
                self.prepend(name, value)
            elif not name.startswith("REMEND_"):
                self.env[name] = value

    def wrap(self, program: str) -> None:
        """Put a program's reporting wrapper ahead of it on PATH, if the program is installed."""
        wrapper = f"{self.probes}/wrapped/{program}"
        if wrapper not in self.env["PATH"] and shutil.which(program, path=self.env["PATH"]):
            self.prepend("PATH", wrapper)

    def run(
        self, script: str, *, install: bool = False, offline: bool = False, seconds: float | None = None
    ) -> FinishedProcess:
        """Run a shell script at the checkout's root in the sandbox, with these mounts and variables.

        Only an `install` that is not `offline` has the network. `seconds` lowers the time limit.
        """
        return self.sandbox.run(
            script,
            cwd=self.root,
            mounts=self._mounts,
            env=self.env,
            install=install,
            offline=offline,
            seconds=seconds,
            cancel=self._cancel,
        )
