"""How much time the sandbox adds to a command: python -m benchmarks.sandbox"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from agents.sandbox import Mount, Sandbox, SandboxOptions


def milliseconds(run: Callable[[], object]) -> float:
    started = time.perf_counter()
    run()
    return (time.perf_counter() - started) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    runs = parser.parse_args().runs
    sandbox = Sandbox(SandboxOptions())
    if sandbox.problem:
        raise SystemExit(sandbox.problem)
    bare = partial(subprocess.run, ["bash", "-c", "true"], capture_output=True)
    with tempfile.TemporaryDirectory() as checkout, tempfile.TemporaryDirectory() as cache:
        mounts = [Mount(Path(checkout), "/work", "write"), Mount(Path(cache), "/cache", "overlay")]
        for name, install in (("test", False), ("install", True)):
            inside = partial(sandbox.run, "true", cwd="/work", mounts=mounts, install=install)
            inside()  # the first asks the host's package managers, once for the process
            added = [milliseconds(inside) - milliseconds(bare) for _ in range(runs)]
            median, slow = statistics.median(added), statistics.quantiles(added, n=20)[-1]
            print(f"{name}: adds {median:.0f} ms at the median, {slow:.0f} ms at the 95th percentile")
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
