"""Starts one command, watches it, and leaves nothing of it behind."""

import json
import os
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from agents.errors import Cancelled
from agents.sandbox.options import MIB, SandboxLimits, in_units
from agents.sandbox.resource_meter import ResourceMeter

TICK = 0.025
PROC = Path("/proc")
READY = b"\0"
KILLED = 128 + signal.SIGKILL

# Says that it is ready, and waits until it is being watched. Its standard input then serves as a lifeline:
# the pipe closes when the worker dies, however it dies, and that ends the whole process group.
PRELUDE = r"""
ulimit -c 0; ulimit -f {blocks} 2>/dev/null
echo 1000 2>/dev/null >/proc/self/oom_score_adj
printf '\0'; read -r _ || exit
exec 3<&0 </dev/null
( (read -r _ <&3; kill -9 0) >/dev/null 2>&1 & )
exec "$(command -pv nice)" -n 5 "$@" 3<&-
"""
# The kernel's own limit backs the meter up, though not for root. The shells differ on its flag.
PROCESS_LIMIT = "{{ ulimit -u {0} || ulimit -p {0}; }} 2>/dev/null"


class SandboxError(Exception):
    """The sandbox could not be started, so the command never ran."""


@dataclass(frozen=True)
class FinishedProcess:
    """The exit code, output and duration of a command, and the limit that stopped it, if any."""

    exit_code: int
    output: str  # standard output and standard error, as they came
    limit: str | None  # the one that stopped it, such as "the time limit of 60 s"
    seconds: float


@dataclass(frozen=True)
class Launch:
    """All that is needed to start one command. `on_disk` lists the folders that count to its disk limit."""

    command: Sequence[str]
    env: Mapping[str, str]
    cwd: str
    limits: SandboxLimits
    on_disk: Sequence[Path]
    cancel: threading.Event | None
    descriptors: Sequence[int] = ()


def run_isolated(launch: Launch, bubblewrap: Sequence[str], in_memory: Sequence[str]) -> FinishedProcess:
    """Run a command under the `bubblewrap` command line, enforce its limits, and kill what is left.

    Files in the folders `in_memory` count to its memory limit.
    """
    with ExitStack() as stack:
        info = memory_file("", stack)
        # The variables go in as arguments: a repository's LD_PRELOAD must not reach bubblewrap itself.
        args = [*bubblewrap, "--info-fd", str(info), "--chdir", launch.cwd]
        args += [part for name, value in launch.env.items() for part in ("--setenv", name, value)]
        backstop = PROCESS_LIMIT.format(2 * launch.limits.processes + 256)
        args += ["--", *_wrapped(launch, backstop)]
        process = _start(stack, args, {}, "/", [*launch.descriptors, info])

        def attach() -> ResourceMeter:
            """Make the meter for the started sandbox, and arrange for its processes to be killed."""
            first = json.loads(os.pread(info, 4096, 0))["child-pid"]
            stack.callback(_end_namespace, os.pidfd_open(first))
            held = os.open(f"/proc/{first}/root", os.O_PATH)
            stack.callback(os.close, held)
            root = Path(f"/proc/self/fd/{held}")
            folders = [root / folder.lstrip("/") for folder in in_memory]
            return ResourceMeter(launch.limits, root / "proc", folders, launch.on_disk)

        return _watch(process, launch, attach)


def run_on_host(launch: Launch) -> FinishedProcess:
    """Run a command with no sandbox, enforce its limits, and kill what is left of its session."""
    with ExitStack() as stack:
        process = _start(stack, _wrapped(launch), launch.env, launch.cwd, launch.descriptors)
        meter = ResourceMeter(launch.limits, PROC, (), launch.on_disk, session=process.pid)
        stack.callback(_end_session, meter)
        return _watch(process, launch, lambda: meter)


def memory_file(text: str, stack: ExitStack) -> int:
    """Make an in-memory file with this text, and return its descriptor, which `stack` closes."""
    descriptor = os.memfd_create("remend")
    stack.callback(os.close, descriptor)
    os.pwrite(descriptor, text.encode(), 0)
    return descriptor


def _wrapped(launch: Launch, first: str = "") -> list[str]:
    """The command line that runs the shell code `first`, then `PRELUDE`, then the launch's command."""
    prelude = first + PRELUDE.format(blocks=(launch.limits.disk_bytes + MIB) // 512)
    return ["/bin/sh", "-c", prelude, "sh", *launch.command]


def _start(
    stack: ExitStack, args: Sequence[str], env: Mapping[str, str], cwd: str, descriptors: Sequence[int]
) -> subprocess.Popen[bytes]:
    """Start a process in a new session with pipes, to be killed when `stack` closes.

    Raises SandboxError if it cannot start.
    """
    try:
        process = subprocess.Popen(
            args,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=env,
            cwd=cwd,
            pass_fds=descriptors,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        raise SandboxError(f"the command could not be started: {error}") from error
    stack.enter_context(process)
    stack.callback(_end_group, process)
    return process


def _watch(
    process: subprocess.Popen[bytes], launch: Launch, attach: Callable[[], ResourceMeter]
) -> FinishedProcess:
    """Collect a process's output until it ends or exceeds a limit, and return the result.

    Raises Cancelled if the launch is cancelled, and SandboxError if the command never started.
    """
    assert process.stdin and process.stdout
    limits, started = launch.limits, time.monotonic()
    output, meter, limit, next_look = bytearray(), None, None, started + TICK
    while limit is None:
        if launch.cancel and launch.cancel.is_set():
            raise Cancelled
        ended = process.poll() is not None
        more = _read(process.stdout, output, 0 if ended else TICK)
        if meter is None and READY in output:
            meter = _release(process.stdin, attach)
            del output[: output.index(READY) + 1]
        now = time.monotonic()
        if len(output) > limits.output_bytes:
            limit = f"the output limit of {in_units(limits.output_bytes)}"
        elif ended and not more:
            limit = meter.exceeded() if meter and process.returncode else None
            break
        elif now - started > limits.seconds:
            limit = f"the time limit of {limits.seconds:g} s"
        elif meter and now >= next_look:
            limit = meter.exceeded()
            next_look = time.monotonic() + max(TICK, meter.seconds_between_looks)
        elif more is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(TICK)
    text = output[: limits.output_bytes].decode(errors="replace")
    if meter is None and limit is None:
        raise SandboxError(text.strip())
    code = KILLED if limit else process.returncode
    return FinishedProcess(code if code >= 0 else 128 - code, text, limit, time.monotonic() - started)


def _release(lifeline: IO[bytes], attach: Callable[[], ResourceMeter]) -> ResourceMeter:
    """Attach the resource meter, then tell the waiting command to start. Returns the meter."""
    try:
        meter = attach()
        lifeline.write(b"\n")
    except OSError as error:
        raise SandboxError(f"the command could not be watched: {error}") from error
    return meter


def _read(pipe: IO[bytes], output: bytearray, seconds: float) -> bool | None:
    """Append what the pipe has to `output`. Returns whether there was any, or None once it is closed."""
    if not _readable(pipe.fileno(), seconds):
        return False
    chunk = pipe.read(MIB)
    output += chunk
    return True if chunk else None


def _readable(descriptor: int, seconds: float) -> bool:
    """Wait up to `seconds` for a descriptor to become readable, and return whether it did."""
    with selectors.DefaultSelector() as selector:
        selector.register(descriptor, selectors.EVENT_READ)
        return bool(selector.select(seconds))


def _end_namespace(first: int) -> None:
    """Kill a sandbox's first process by its pidfd, wait for it to die, and close the pidfd.

    The kernel kills the rest of the namespace, and only then reports that death.
    """
    with suppress(ProcessLookupError):
        signal.pidfd_send_signal(first, signal.SIGKILL)
    _readable(first, 30)
    os.close(first)


def _end_group(process: subprocess.Popen[bytes]) -> None:
    """Kill the process's whole group, unless the process has already been waited for."""
    if process.returncode is None:  # once it has been waited for, its id may be another's
        with suppress(ProcessLookupError, PermissionError):  # macOS refuses if only zombies are left
            os.killpg(process.pid, signal.SIGKILL)


def _end_session(meter: ResourceMeter) -> None:
    """Kill every process that the meter lists."""
    for folder, _, _ in meter.processes():
        with suppress(ProcessLookupError, PermissionError):
            os.kill(int(folder.name), signal.SIGKILL)
