"""The mounts and variables of one command, gathered piece by piece and then run."""

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from uv import find_uv_bin

from agents.environments.plans import PROBES, base_python
from agents.environments.projects import Project
from agents.sandbox import Finished, Mount, Sandbox
from agents.workspace.checkout import Checkout

ROOT = "/repo"


class Stage:
    def __init__(self, sandbox: Sandbox, checkout: Checkout, cancel: threading.Event | None) -> None:
        self.sandbox = sandbox
        self.checkout = checkout
        self._cancel = cancel
        self._mounts: list[Mount] = []
        self.root = self.show(checkout.folder, ROOT, "write")
        if checkout.pack:
            self.show(checkout.pack.folder, checkout.pack.seen_at)
        self.probes = self.show(PROBES, "/remend/probes")
        self.env = {
            "CI": "true",
            "PATH": sandbox.path,
            "REMEND_ROOT": self.root,
            "REMEND_PROBES": self.probes,
            "REMEND_PYTHON": str(base_python()),
        }
        uv = Path(self.show(Path(find_uv_bin()), "/remend/bin/uv"))
        # Remend's own ruff comes last, for projects that have none. Outside a sandbox, it lies beside uv.
        if (ruff := Path(find_uv_bin()).with_name("ruff")).exists():
            self.env["PATH"] += f":{Path(self.show(ruff, '/remend/spare/ruff')).parent}"
        self.env["PATH"] = (
            f"{uv.parent}:{self.env['PATH']}" if sandbox.isolated else f"{self.env['PATH']}:{uv.parent}"
        )

    def show(self, source: Path, target: str, mode: Literal["read", "write", "overlay"] = "read") -> str:
        """Make a host path visible. Returns the path at which the command finds it."""
        self._mounts.append(Mount(source, target, mode))
        return target if self.sandbox.isolated else str(source.resolve())

    def prepend(self, name: str, value: str, separator: str = ":") -> None:
        self.env[name] = separator.join(filter(None, [value, self.env.get(name)]))

    def activate(self, project: Project, prefix: str) -> None:
        """Point a project's tools at an install."""
        for folder in dict.fromkeys([project.root.path, project.folder.path]):
            for name, template in project.toolchain.env.items():
                value = template.format(prefix=prefix, project=f"{self.root}/{folder}".rstrip("/"))
                if name == "PATH":
                    self.prepend(name, value)
                else:
                    self.env[name] = value

    def configure(self, variables: Mapping[str, str]) -> None:
        """Add a repository's own variables. Those that list places are added to, not replaced."""
        for name, value in variables.items():
            if name in ("PATH", "PYTHONPATH"):
                self.prepend(name, value)
            elif not name.startswith("REMEND_"):
                self.env[name] = value

    def run(self, script: str, *, install: bool = False, seconds: float | None = None) -> Finished:
        return self.sandbox.run(
            script,
            cwd=self.root,
            mounts=self._mounts,
            env=self.env,
            install=install,
            seconds=seconds,
            cancel=self._cancel,
        )
