"""Builds bubblewrap's command line, and explains how to fix it when it cannot start."""

import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from agents.sandbox.host import HostView
from agents.sandbox.options import Mount
from agents.sandbox.process import memory_file

HOME = "/home/sandbox"
IN_MEMORY = ("/tmp", "/var/tmp", HOME, "/dev")

# Not root inside: PostgreSQL refuses root, and tests of file permissions fail under it.
ISOLATION = """
    --unshare-all --unshare-user --uid 1000 --gid 1000 --cap-drop ALL --hostname sandbox
    --die-with-parent --new-session --proc /proc --dev /dev
"""

FILES = {
    "/etc/passwd": f"root:x:0:0::/root:/bin/sh\nsandbox:x:1000:1000::{HOME}:/bin/sh\n"
    "nobody:x:65534:65534::/nonexistent:/bin/false\n",
    "/etc/group": "root:x:0:\nsandbox:x:1000:\nnogroup:x:65534:\n",
    "/etc/hosts": "127.0.0.1 localhost sandbox\n::1 ip6-localhost\n",
    "/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
}
BLANKS = {"settings.xml": "<settings/>"}  # Maven refuses an empty file
MOUNT_FLAGS = {"read": "--ro-bind", "write": "--bind", "overlay": "--overlay-src"}

OPT_OUT = "To run repository code without a sandbox, pass --no-sandbox."
MISSING = (
    "Bubblewrap is not installed. Install the `bubblewrap` package (Linux only), "
    f"for example with `sudo apt-get install bubblewrap`. {OPT_OUT}"
)

# Each kernel setting that stops bubblewrap, the value at which it does, and how to fix it.
SWITCHES = (
    (
        "kernel/apparmor_restrict_unprivileged_userns",
        "1",
        "AppArmor restricts user namespaces, as on Ubuntu 24.04. Put `abi <abi/4.0>, profile bwrap "
        "/usr/bin/bwrap flags=(unconfined) { userns, }` in /etc/apparmor.d/bwrap and run "
        "`sudo apparmor_parser -r /etc/apparmor.d/bwrap`.",
    ),
    (
        "kernel/unprivileged_userns_clone",
        "0",
        "User namespaces are off. Run `sudo sysctl kernel.unprivileged_userns_clone=1`.",
    ),
    (
        "user/max_user_namespaces",
        "0",
        "User namespaces are off. Run `sudo sysctl user.max_user_namespaces=15000`.",
    ),
)
IN_CONTAINER = (
    "It needs user namespaces and its own /proc. In Docker, pass `--security-opt seccomp=unconfined "
    "--security-opt apparmor=unconfined --security-opt systempaths=unconfined`."
)


def explain_start_failure(error: str, settings: Path = Path("/proc/sys")) -> str:
    """A message on why bubblewrap failed with `error`, with a fix chosen from the kernel's settings."""
    advice = IN_CONTAINER
    for name, value, fix in SWITCHES:
        if (settings / name).exists() and (settings / name).read_text().strip() == value:
            advice = fix
            break
    said = re.sub(r"\s+", " ", error).strip().rstrip(".")
    return f"Bubblewrap cannot start a sandbox here ({said}). {advice} {OPT_OUT}"


def arguments(
    view: HostView, mounts: Sequence[Mount], files: Mapping[str, str], stack: ExitStack
) -> tuple[list[str], list[int]]:
    """Build bubblewrap's isolation and mount options. Returns them and the descriptors that they read.

    `files` maps paths inside the sandbox to their text. The descriptors stay open until `stack` closes.
    """
    args = ISOLATION.split()
    for folder in IN_MEMORY[:-1]:
        args += ["--tmpfs", folder]
    for path in view.shown:
        args += ["--ro-bind-try", str(path), str(path)]
    for link, target in view.links.items():
        args += ["--symlink", str(target), str(link)]

    masks = view.masks()
    emptied = [str(path) for path in masks if path.is_dir()]
    args += [part for folder in emptied for part in ("--tmpfs", folder)]
    for mount in sorted(mounts, key=lambda mount: len(mount.target)):
        source, flag = str(mount.source.absolute()), MOUNT_FLAGS[mount.mode]
        args += [flag, source, *(["--tmp-overlay"] if mount.mode == "overlay" else []), mount.target]

    texts = {name: text for name, text in {**FILES, **files}.items() if not view.shows(Path(name))}
    texts |= {str(path): BLANKS.get(path.name, "") for path in masks if str(path) not in emptied}
    descriptors = {name: memory_file(text, stack) for name, text in texts.items()}
    for name, descriptor in descriptors.items():
        args += ["--ro-bind-data", str(descriptor), name]
    args += [part for folder in ("/", *emptied) for part in ("--remount-ro", folder)]
    return args, list(descriptors.values())
