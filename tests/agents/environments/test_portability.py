"""Runs without the sandbox, and without the calls and options that macOS lacks."""

import os
import select
import shutil
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest

from agents.sandbox import Sandbox, SandboxLimits, SandboxOptions, file_reads, process
from tests.support.environments import changed, needs, offline_options, statuses

# The options of the BSD programs that Remend may use. They have no long ones.
BSD_OPTIONS = {"cp": "aRpPf", "ln": "sfn", "xargs": "0n", "mktemp": "d", "tar": "Ccfkx", "sed": "En"}
STRICT = """#!/bin/sh
for word; do
  case $word in -*[!{options}]*) echo "{name} $word" >>{log}; exit 64;; esac
done
exec {program} "$@"
"""


@pytest.fixture
def like_macos(tmp_path, monkeypatch):
    """Removes Linux's own calls, and fails the test if a program was given a GNU option."""
    for name in ("sched_getaffinity", "memfd_create", "pidfd_open", "O_PATH"):
        monkeypatch.delattr(os, name)
    monkeypatch.delattr(signal, "pidfd_send_signal")
    monkeypatch.delattr(select, "poll")
    monkeypatch.setattr(file_reads, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(process, "PROC", tmp_path / "no-proc")
    folder, log = tmp_path / "bsd", tmp_path / "refused"
    folder.mkdir()
    log.touch()
    for name, options in BSD_OPTIONS.items():
        (folder / name).write_text(
            STRICT.format(name=name, options=options, log=log, program=shutil.which(name))
        )
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    yield
    assert log.read_text() == ""


@pytest.fixture
def unsandboxed(like_macos, environment_of, tmp_path):
    sandbox = Sandbox(offline_options(enabled=False))
    return lambda files, **options: environment_of(files, tmp_path / "cache", sandbox=sandbox, **options)


@pytest.mark.slow
def test_a_list_of_requirements_is_installed_as_far_as_it_can_be(unsandboxed):
    files = {"requirements-test.txt": "absent-package\niniconfig  # a comment\n", "a.py": ""}
    environment = unsandboxed(files, config={"env": {"UV_COMPILE_BYTECODE": "0"}})
    assert environment.run(environment.baseline, "python -c 'import iniconfig'").exit_code == 0


@needs("cmake", "make", "cc")
def test_a_build_folder_is_linked_and_cached(unsandboxed):
    text = "cmake_minimum_required(VERSION 3.21)\nproject(a NONE)\nenable_testing()\nadd_test(one true)\n"
    environment = unsandboxed({"CMakeLists.txt": text})
    assert statuses(environment.run_suite(environment.baseline, *environment.suites())) == {"one": "passed"}
    assert list(environment.cache_dir.glob("builds/*/files/CMakeCache.txt"))


def test_an_install_is_repeated_for_any_file_that_it_may_have_read(unsandboxed):
    files = {"setup.sh": "cat conf/* >generated", "conf/a.txt": "old\n"}
    environment = unsandboxed(files, config={"setup": "sh setup.sh"})

    def generated(files):
        return environment.test(changed(environment, files), "seq 0; cat generated").output

    assert generated({}) == "old\n"
    assert generated({"conf/a.txt": "new\n"}) == "new\n"
    assert generated({"conf/b.txt": "more\n"}) == "old\nmore\n"


@needs("ps")
@pytest.mark.usefixtures("like_macos")
def test_limits_hold_and_no_process_is_left():
    def run(command, **limits):
        return Sandbox(SandboxOptions(enabled=False, limits=SandboxLimits(seconds=40, **limits))).run(command)

    many = "for n in 1 2 3 4 5 6; do sleep 60 & done; wait"
    assert run(many, processes=5).limit == "the limit of 5 processes and threads"
    large = [sys.executable, "-c", "import time; held = b'x' * 60 * 2**20; time.sleep(60)"]
    assert run(large, memory_bytes=50 * 2**20).limit == "the memory limit of 50 MiB"
    pid = run("set -m; sleep 60 >/dev/null 2>&1 & echo $!").output.strip()  # in a process group of its own
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    assert not state.startswith("S")
