"""Gets bubblewrap working on a runner."""

import os
import shutil
import subprocess
from pathlib import Path

from agents.errors import InputError
from agents.sandbox.bubblewrap import OPT_OUT
from bot.config.assembly import make_sandbox
from bot.config.settings import Settings

APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
APT = ("env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-o", "DPkg::Lock::Timeout=120")


def prepare_sandbox(settings: Settings) -> None:
    """Install bubblewrap with apt if it is missing, and raise InputError if the sandbox cannot run.

    On a GitHub-hosted runner, it also lifts AppArmor's restriction on user namespaces.
    """
    install = (*APT, "install", "--yes", "--no-install-recommends", "bubblewrap")
    # Updating the package lists is slow, and those of a runner's image are usually recent enough.
    if not shutil.which("bwrap") and not _run_as_root(*install):
        _run_as_root(*APT, "update")
        _run_as_root(*install)
    # Only GitHub's machines are known to be discarded after the job. Any other is for its owner to change.
    is_discarded = os.environ.get("RUNNER_ENVIRONMENT") == "github-hosted"
    if is_discarded and APPARMOR_SWITCH.exists() and APPARMOR_SWITCH.read_text().strip() == "1":
        _run_as_root("sysctl", "--write", f"kernel.{APPARMOR_SWITCH.name}=0")
    if problem := make_sandbox(settings).problem:
        raise InputError(f"the action runs tests only in a sandbox. {problem.removesuffix(OPT_OUT).strip()}")


def _run_as_root(*command: str) -> bool:
    """Run a command, with `sudo` if that exists, and return whether it succeeded. Output goes to the log."""
    sudo = ("sudo", "--non-interactive") if shutil.which("sudo") else ()
    print(f"Running {' '.join((*sudo, *command))}")
    try:
        return subprocess.run([*sudo, *command], stdin=subprocess.DEVNULL).returncode == 0
    except FileNotFoundError:
        return False
