"""Real environments for small repositories."""

import os
import shutil
from pathlib import Path

import pytest

from agents.environments import Environment, Recipe
from agents.sandbox import Sandbox, SandboxOptions
from tests.support.repos import as_file, make_repository

SANDBOX = Sandbox(SandboxOptions())


def needs(*programs):
    """Skips a test whose toolchain is absent. On CI it runs, and fails."""
    absent = [name for name in programs if not (shutil.which(name) or Path("/", name).is_dir())]
    return pytest.mark.skipif(
        bool(absent) and os.environ.get("CI") != "true",
        reason=f"needs {', '.join(absent)}: see .ci/toolchains",
    )


def make_environment(folder, files, cache=None, recipe=None, sandbox=SANDBOX, **options):
    repository, baseline = make_repository(folder / "git", files)
    recipe = Recipe.model_validate(recipe or {})
    return Environment(repository, baseline, recipe, sandbox, cache or folder / "cache", **options)


def changed(environment, files, tree=None):
    """The tree of the baseline, or `tree`, with these files written."""
    changes = {path: as_file(content) for path, content in files.items()}
    return environment.repository.tree_with(tree or environment.baseline, changes)


def statuses(result):
    assert result.cases is not None, result
    return {case.id: case.status for case in result.cases}
