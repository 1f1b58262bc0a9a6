"""Runs the formatters among a repository's pre-commit hooks.

pre-commit itself would clone each hook's repository. Known hooks are taken from a package index instead, at
the version that the configuration pins, so that only the sandbox's install step needs the network.
"""

import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import regex
import yaml
from pydantic import BaseModel, ValidationError

from agents.environments import Environment, RepoConfig
from agents.workspace.repository import LINK, SUBMODULE, Repository

CONFIG = ".pre-commit-config.yaml"
MAX_CONFIG_BYTES, MAX_FILES, SECONDS = 100_000, 200, 120
FOLDER = ".remend-formatters"
_EXPORT_PATHS = f'at="$PWD/{FOLDER}"; export PYTHONPATH="$at" PATH="$at/bin:$at/node_modules/.bin:$PATH"'


class Formatter(NamedTuple):
    """A known formatter: the package to install, its command, and a regex for the files it handles."""

    package: str  # On PyPI, or with `npm:` before it. Empty for a program of the machine's toolchains.
    command: str
    files: str


_PYTHON, _ANY = r"\.pyi?$", ""
_WEB = r"\.(?:[cm]?[jt]sx?|json|s?css|less|html|vue|md|ya?ml)$"
FORMATTERS = {
    "black": Formatter("black", "black -q", _PYTHON),
    "black-jupyter": Formatter("black", "black -q", _PYTHON),
    "ruff-format": Formatter("ruff", "ruff format --no-cache --force-exclude", _PYTHON),
    "isort": Formatter("isort", "isort --filter-files", _PYTHON),
    "autopep8": Formatter("autopep8", "autopep8 -i", _PYTHON),
    "yapf": Formatter("yapf", "yapf -i", _PYTHON),
    "pyupgrade": Formatter("pyupgrade", "pyupgrade", _PYTHON),
    "clang-format": Formatter("clang-format", "clang-format -i", r"\.(?:[ch](?:pp|xx)?|cc|hh)$"),
    "trailing-whitespace": Formatter("pre-commit-hooks", "trailing-whitespace-fixer", _ANY),
    "end-of-file-fixer": Formatter("pre-commit-hooks", "end-of-file-fixer", _ANY),
    "prettier": Formatter("npm:prettier", "prettier --write --ignore-unknown", _WEB),
    "go-fmt": Formatter("", "gofmt -w", r"\.go$"),
    "gofmt": Formatter("", "gofmt -w", r"\.go$"),
}
"""By the hook's id."""
_RUFF_FIX = Formatter("ruff", "ruff check --no-cache --force-exclude", _PYTHON)


class _FileFilter(BaseModel):
    """pre-commit's `files` and `exclude` patterns."""

    files: str = ""
    exclude: str = "^$"

    def takes(self, path: str) -> bool:
        """Whether the path matches `files` and does not match `exclude`."""
        if not regex.search(self.files, path, timeout=1):
            return False
        return not regex.search(self.exclude, path, timeout=1)


class _Hook(_FileFilter):
    """One hook in a pre-commit configuration."""

    id: str
    args: list[str] = []
    stages: list[str] = []

    @property
    def formatter(self) -> Formatter | None:
        """The formatter that this hook runs, or None if the hook is manual or not a known formatter."""
        if self.stages == ["manual"]:
            return None
        if self.id in ("ruff", "ruff-check") and "--fix" in self.args:
            return _RUFF_FIX
        return FORMATTERS.get(self.id)


class _HookRepository(BaseModel):
    """One entry of `repos` in a pre-commit configuration: a pinned version and its hooks."""

    rev: str = ""
    hooks: list[_Hook] = []


class _PreCommitConfig(_FileFilter):
    """The parts of `.pre-commit-config.yaml` that formatting needs."""

    repos: list[_HookRepository] = []


def format_files(environment: Environment, tree: str, paths: Sequence[str]) -> str:
    """Run the repository's pre-commit formatters on these files of `tree`, and return the new tree.

    The baseline's configuration names the formatters, which are installed and run in the sandbox. Only known
    ones are used, and one that cannot be installed changes nothing.
    """
    repository, installs, commands = environment.repository, [], []
    config, texts = _read(repository, environment.baseline), _text_files(repository, tree, paths)
    for source in config.repos:
        version = re.fullmatch(r"v?(\d+(?:\.\d+)+(?:-\w+\.\d+)?)", source.rev)
        for hook in source.hooks:
            # Another version might format otherwise, so a package is used only where its version is known.
            if (formatter := hook.formatter) and (version or not formatter.package):
                installs.append(_install_command(formatter.package, version[1] if version else ""))
                if files := _files_to_format(texts, formatter, config, hook):
                    commands.append(f"{formatter.command} {shlex.join([*hook.args, *files])}")
    if not commands or environment.sandbox.problem:
        return tree
    with_tools = RepoConfig(setup="\n".join(dict.fromkeys(filter(None, installs))))
    with environment.with_config(with_tools) as tools:
        formatted = tools.run(tree, "\n".join([_EXPORT_PATHS, *commands]), seconds=SECONDS).tree
    return repository.tree_with(tree, {p: file for p in texts if (file := repository.read(formatted, p))})


def _read(repository: Repository, commit: str) -> _PreCommitConfig:
    """Parse a commit's pre-commit configuration. A missing, oversized or invalid one reads as empty."""
    file = repository.read(commit, CONFIG)
    with suppress(yaml.YAMLError, ValidationError, RecursionError):
        if file and len(file.content) <= MAX_CONFIG_BYTES:
            return _PreCommitConfig.model_validate(yaml.load(file.content, yaml.BaseLoader))
    return _PreCommitConfig()


def _text_files(repository: Repository, tree: str, paths: Sequence[str]) -> list[str]:
    """Return those of the first `MAX_FILES` paths that are regular text files in the tree."""
    text_files = []
    for path in paths[:MAX_FILES]:
        file = repository.read(tree, path)
        if file and file.mode not in (LINK, SUBMODULE) and b"\0" not in file.content:
            text_files.append(path)
    return text_files


def _files_to_format(paths: Sequence[str], formatter: Formatter, *filters: _FileFilter) -> list[str]:
    """Return the paths that the formatter handles and all filters allow, each prefixed with `./`.

    Empty if a filter's pattern is invalid or too slow.
    """
    with suppress(regex.error, TimeoutError):
        return [f"./{p}" for p in paths if re.search(formatter.files, p) and all(f.takes(p) for f in filters)]
    return []


def _install_command(package: str, version: str) -> str:
    """Return the shell command that installs a formatter's npm or PyPI package, or "" for no package."""
    if name := package.partition("npm:")[2]:
        return f"npm install --prefix {FOLDER} --ignore-scripts {name}@{version} || true"
    pip = f'uv pip install -q --python "$REMEND_PYTHON" --target {FOLDER}'
    return f"{pip} {package}=={version} || true" if package else ""
