"""Finds the processes that a test's commands have started, also inside the sandbox."""

import subprocess
import uuid


class Sleeper:
    """A command that runs until it is killed."""

    def __init__(self):
        self.command = f"sleep 600.{uuid.uuid4().int % 10**9}"

    def is_running(self):
        listing = subprocess.run(["ps", "-A", "-o", "args="], capture_output=True, text=True, check=True)
        return self.command in map(str.strip, listing.stdout.splitlines())
