"""The settings of a sandbox: its limits, what it may see and reach, and its mounts."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Literal, NamedTuple

from agents.errors import InputError

MIB, GIB = 2**20, 2**30

_SECRET_NAME = re.compile(
    r"^REMEND_|(?:^|_)(?:KEY|APIKEY|\w*TOKEN|SECRET|\w*PASSWORD|PASSWD|CREDENTIALS?)(?:_|$)", re.IGNORECASE
)
_URL_WITH_PASSWORD = re.compile(r"://[^/\s]+@")


@dataclass(frozen=True)
class SandboxLimits:
    """What one command, with all its processes, may use."""

    seconds: float = 900
    memory_bytes: int = 4 * GIB
    processes: int = 2048  # threads count too
    disk_bytes: int = 10 * GIB
    output_bytes: int = 32 * MIB

    def __post_init__(self) -> None:
        """Raise InputError unless every limit is above zero."""
        for limit in fields(self):
            if getattr(self, limit.name) <= 0:
                raise InputError(f"the sandbox's limit on {limit.name.replace('_', ' ')} must be above zero")


@dataclass(frozen=True)
class SandboxOptions:
    """The operator's settings for the sandbox."""

    enabled: bool = True  # False: the operator opted out, and repository code runs on the host
    hidden: tuple[Path, ...] = ()  # never visible, even when they lie inside a folder that is
    read_only: tuple[Path, ...] = ()
    variables: tuple[str, ...] = ()  # names of the host's variables to pass in
    allowed_hosts: tuple[str, ...] = ()  # for installs: "host", "host:port" or "*.suffix"
    limits: SandboxLimits = SandboxLimits()
    environ: Mapping[str, str] = field(default_factory=lambda: dict(os.environ), repr=False, hash=False)

    def __post_init__(self) -> None:
        """Raise InputError for a variable that looks like a secret, or a missing read-only path."""
        for name in self.variables:
            if _SECRET_NAME.search(name) or _URL_WITH_PASSWORD.search(self.environ.get(name, "")):
                raise InputError(f"{name} looks like a secret, so it cannot be passed into the sandbox")
        for path in self.read_only:
            if not path.exists():
                raise InputError(f"the sandbox's read-only path {path} does not exist")


class Mount(NamedTuple):
    """A host folder at a path inside. What is written to an `overlay` is thrown away afterwards."""

    source: Path
    target: str
    mode: Literal["read", "write", "overlay"] = "read"


def in_units(size: int) -> str:
    """Format a number of bytes in GiB, MiB or KiB."""
    for unit, name in ((GIB, "GiB"), (MIB, "MiB")):
        if size >= unit:
            return f"{size / unit:.4g} {name}"
    return f"{size / 1024:.4g} KiB"
