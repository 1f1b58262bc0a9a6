"""Every command here stops by itself soon past its tiny limit, so a broken limit cannot hurt the machine."""

import sys
from pathlib import Path

import pytest

from agents.sandbox import Mount, Sandbox, SandboxLimits, SandboxOptions

MIB = 2**20
PYTHON = str(Path(sys.base_prefix, "bin/python3"))
both_modes = pytest.mark.parametrize("enabled", [True, False], ids=["bubblewrap", "opted out"])


def limited(enabled=True, **limits):
    return Sandbox(SandboxOptions(enabled=enabled, limits=SandboxLimits(**{"seconds": 40, **limits})))


def python(code):
    return [PYTHON, "-c", f"import os, time, threading\n{code}\ntime.sleep(60)"]


@both_modes
def test_time(enabled):
    finished = limited(enabled, seconds=0.3).run("exec >&- 2>&-; sleep 60", seconds=50)
    assert (finished.limit, finished.exit_code) == ("the time limit of 0.3 s", 137)


@both_modes
def test_processes(enabled):
    finished = limited(enabled, processes=10).run("for n in $(seq 30); do sleep 60 & done; wait")
    assert finished.limit == "the limit of 10 processes and threads"


def test_threads_count_as_processes():
    code = "for _ in range(30): threading.Thread(target=time.sleep, args=(60,)).start()"
    assert limited(processes=10).run(python(code)).limit == "the limit of 10 processes and threads"


@both_modes
def test_memory_is_summed_over_processes(enabled):
    finished = limited(enabled, memory_bytes=50 * MIB).run(python("os.fork(); held = b'x' * 30 * 2**20"))
    assert finished.limit == "the memory limit of 50 MiB"


def test_shared_and_merely_reserved_memory_is_not_held_against_a_command():
    code = "import mmap; room = mmap.mmap(-1, 2**30); held = b'x' * 20 * 2**20; os.fork(); os.fork()"
    assert limited(memory_bytes=60 * MIB).run(python(code), seconds=1).limit == "the time limit of 1 s"


def test_files_in_memory_count_as_memory():
    finished = limited(memory_bytes=20 * MIB).run("head -c 30M /dev/zero >/dev/shm/file; sleep 60")
    assert finished.limit == "the memory limit of 20 MiB"


@pytest.mark.parametrize("folder", ["/work", "/cache", "/tmp", "~"])
def test_disk(tmp_path, folder):
    (tmp_path / "work").mkdir()
    (tmp_path / "cache").mkdir()
    mounts = [Mount(tmp_path / "work", "/work", "write"), Mount(tmp_path / "cache", "/cache", "overlay")]
    command = f"for n in $(seq 8); do head -c 1M /dev/zero >{folder}/$n; done; sleep 60"
    assert limited(disk_bytes=4 * MIB).run(command, mounts=mounts).limit == "the disk limit of 4 MiB"


def test_open_files_without_a_name_count_as_disk(tmp_path):
    code = "import tempfile; files = [tempfile.TemporaryFile(dir='/work') for _ in range(8)]\n"
    code += "for file in files: file.write(b'x' * 2**20)"
    finished = limited(disk_bytes=4 * MIB).run(python(code), mounts=[Mount(tmp_path, "/work", "write")])
    assert finished.limit == "the disk limit of 4 MiB"


def test_one_file_cannot_outrun_the_meter(tmp_path):
    command = "head -c 20M /dev/zero >/work/file"
    assert limited(disk_bytes=2 * MIB).run(command, mounts=[Mount(tmp_path, "/work", "write")]).exit_code
    assert (tmp_path / "file").stat().st_size <= 6 * MIB


@both_modes
def test_output(enabled):
    sandbox = limited(enabled, output_bytes=1024)
    finished = sandbox.run("yes | head -c 5M")
    assert (finished.limit, finished.output) == ("the output limit of 1 KiB", "y\n" * 512)
    assert sandbox.run("yes | head -c 1024").limit is None
