"""The scripts that install a Python project with uv or Poetry, from its lock file."""

from collections.abc import Sequence
from importlib import metadata
from shlex import join, quote

from agents.environments.toolchains import specifier
from agents.environments.tree_folder import Folder, table

INSTALL_AVAILABLE = 'bash "$REMEND_PROBES/pip_optional.sh"'
_TOOL_INSTALL = 'uv tool install -q --no-config -p "$REMEND_BASE_PYTHON"'
_LOCKED = '"$TMPDIR/locked.txt"'

GET_POETRY = f"{_TOOL_INSTALL} poetry ${{UV_DEFAULT_INDEX:+--with poetry-plugin-export}}"


def get_required_uv(root: Folder) -> str:
    """A script that installs the uv that the project requires, or "" if Remend's own will do."""
    settings = root.data("uv.toml") or table(root.data("pyproject.toml"), "tool", "uv")
    required = str(settings.get("required-version", "")).strip()
    versions = specifier(f"=={required}" if required[:1].isdigit() else required)
    if metadata.version("uv") in versions:
        return ""
    return f"{_TOOL_INSTALL} {quote(f'uv{versions}')}\nhash -r"


def from_uv_lock(root: Folder, extras: Sequence[str], groups: Sequence[str], with_source: bool) -> str:
    """A script that installs the versions in uv.lock and, as far as it can, these extras and groups.

    Without `with_source`, it updates the lock first and leaves out the project's own packages. `uv sync`
    downloads from the addresses in the lock, which a machine behind a mirror cannot reach. So the lock is
    exported, and `uv sync` installs only the packages that are tied to an index of the project's own.
    """
    declared = table(root.data("pyproject.toml"), "dependency-groups")
    options = [f"--extra={name}" for name in extras]
    options += [f"--group={name}" for name in groups if name in declared]
    tied = _tied_to_an_index(root)
    export = join(["uv", "export", "-q", "--frozen", "--all-packages", "--no-hashes"])
    export += "".join(f" {quote(f'--no-emit-package={name}')}" for name in tied) + f" -o {_LOCKED}"
    sync = "uv sync --frozen --inexact --all-packages --no-install-workspace"

    required = [f"{export} --no-default-groups{'' if with_source else ' --no-emit-workspace'}"]
    required.append(f"uv pip install {'--no-deps ' if tied else ''}-r {_LOCKED}")
    for_tests = [f"{export} {join(options)} --no-emit-workspace || {export} --no-emit-workspace"]
    for_tests.append(f"{INSTALL_AVAILABLE} --requirements={_LOCKED}")
    if tied:
        required.append(f"{sync} --no-default-groups")
        for_tests.append(f"{sync} {join(options)} || true")
    return "\n".join([*([] if with_source else ["uv lock"]), *required, *for_tests])


def _tied_to_an_index(root: Folder) -> list[str]:
    """The packages that `[tool.uv.sources]` takes from a named index, in any member of the workspace."""
    names = set()
    for path in root.called(r"pyproject\.toml"):
        for name, sources in table(root.data(path), "tool", "uv", "sources").items():
            alternatives = sources if isinstance(sources, list) else [sources]
            if any("index" in table(source) for source in alternatives):
                names.add(name)
    return sorted(names)


def with_poetry(root: Folder, groups: Sequence[str], with_source: bool) -> str:
    """A script that installs a Poetry project with all its extras and these dependency groups.

    Without `with_source`, it updates the lock and installs only the dependencies. Otherwise, on a machine
    with a mirror, uv installs what Poetry exports, since Poetry cannot be told of a mirror.
    """
    settings = table(root.data("pyproject.toml"), "tool", "poetry")
    declared = table(settings, "group")
    options = join(["--all-extras", *(f"--with={name}" for name in groups if name in declared)])
    install = f"poetry install -n --no-root {options}"
    if not with_source:
        return f"poetry lock -n\n{install}"
    by_default = [name for name in declared if not table(declared, name).get("optional")]
    by_default += ["dev"] if "dev-dependencies" in settings else []
    export = join(["poetry", "export", "-n", "--without-hashes", *(f"--with={name}" for name in by_default)])
    export += f" {options} -o {_LOCKED}"
    from_mirror = f'[ "$UV_DEFAULT_INDEX" ] && {export} && uv pip install -r {_LOCKED}'
    return (
        f"{from_mirror} || {install} || {{ poetry lock -n && {install}; }}\n"
        "poetry install -n --only-root || true"
    )
