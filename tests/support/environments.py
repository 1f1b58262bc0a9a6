"""Real environments for small repositories."""

import os
import shutil
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import pytest

from agents.environments import Environment, RepoConfig
from agents.sandbox import Sandbox, SandboxOptions
from tests.support.repos import as_file, make_repository
from tests.support.wheels import pack_installed

SANDBOX = Sandbox(SandboxOptions())


def needs(*programs):
    """Skips a test whose toolchain is absent. On CI it runs, and fails."""
    absent = [name for name in programs if not (shutil.which(name) or Path("/", name).is_dir())]
    return pytest.mark.skipif(
        bool(absent) and os.environ.get("CI") != "true",
        reason=f"needs {', '.join(absent)}: see .ci/toolchains",
    )


@cache
def wheel_folder():
    """Wheels of the pytest that runs these tests. All processes share the folder, and so their installs."""
    folder = Path(sys.prefix, f"wheels-of-pytest-{pytest.__version__}")
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=sys.prefix) as draft, suppress(OSError):  # another was first
            pack_installed("pytest", Path(draft))
            Path(draft).rename(folder)
    return folder


@cache
def offline_sandbox(**options):
    """A sandbox in which pytest is installed with no network. It takes the fields of `SandboxOptions`."""
    return Sandbox(offline_options(**options))


def offline_options(variables=None, read_only=(), **options):
    variables = {"UV_OFFLINE": "1", "UV_FIND_LINKS": str(wheel_folder()), **(variables or {})}
    return SandboxOptions(
        read_only=(wheel_folder(), *read_only),
        variables=tuple(variables),
        environ=os.environ | variables,
        **options,
    )


def make_environment(folder, files, cache=None, config=None, sandbox=None, **options):
    """Its installs reach no package index, unless it is given `SANDBOX`."""
    sandbox = sandbox or offline_sandbox()
    repository, baseline = make_repository(folder / "git", files)
    config = RepoConfig.model_validate(config or {})
    return Environment(repository, baseline, config, sandbox, cache or folder / "cache", **options)


def changed(environment, files, tree=None):
    """The tree of the baseline, or `tree`, with these files written."""
    changes = {path: as_file(content) for path, content in files.items()}
    return environment.repository.tree_with(tree or environment.baseline, changes)


def statuses(result):
    assert result.cases is not None, result
    return {case.id: case.status for case in result.cases}
