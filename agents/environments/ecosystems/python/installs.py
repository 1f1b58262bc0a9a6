"""Writes the scripts that install a Python project: what its manifest says, and what CI adds for tests."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from shlex import join, quote

from agents.environments.ecosystems.base import InstallSteps, Project
from agents.environments.ecosystems.python import dated, locks, runners
from agents.environments.tree_folder import Folder, strings, table
from agents.environments.workflows import source_of
from agents.project.shell import ShellCall, join_path

_TEST_NAMES = ("test", "tests", "testing")
_DEV_NAMES = ("dev", "develop", "development")
_LINT_NAMES = ("lint", "linting", "style", "format", "typing")
_REQUIREMENTS = r"([\w-]+/)?[\w.-]*requirements[\w.-]*\.txt|requirements/[\w.-]+\.txt"
INSTALLS = r"(uv )?pip3? install|uv sync|pdm (install|sync)|poetry (install|sync)"
_PACKAGE = re.compile(r"""([A-Za-z][\w.-]*)(\[[\w, -]*\])? *([<>=!~][\w<>=!~.,* ]*)?(;[\w<>=!~.,"' ()]*)?""")
# These drive a CI job, and no test imports them.
_DRIVERS = (
    r"(?i)pip|wheel|build|twine|uv|nox|(tox|hatch|poetry|pdm)([-_].*)?|pre[-_]commit|codecov|coveralls"
    r"|.*\.(whl|gz)"
)
_PLUGINS = {
    r"--cov\b": "pytest-cov",
    r"(?<!\S)-n ?\w|--numprocesses": "pytest-xdist",
    "--timeout": "pytest-timeout",
}
_NEW_VENV = 'uv venv -q --no-project -p "$REMEND_BASE_PYTHON" "$VIRTUAL_ENV"'
_LINK = (
    'PYTHONPATH="$REMEND_BUILDERS" PATH="$REMEND_BUILDERS/bin:$PATH" '
    "uv pip install -q --no-index --no-deps --no-build-isolation --reinstall -e ."
)


@dataclass
class WantedDependencies:
    """What tests need besides the project's own dependencies."""

    extras: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    lists: list[str] = field(default_factory=list)  # requirements files
    packages: list[str] = field(default_factory=list)


def steps(project: Project) -> InstallSteps:
    """The scripts that make a virtualenv and install a Python project with its tests' dependencies.

    They use Poetry, uv's lock file or `uv pip install`, according to the project's files.
    """
    root, manifest = project.root, project.root.data("pyproject.toml")
    task = runners.find_test_task(project)
    tasks = [*([task] if task else []), *project.agent_setup]
    calls = [call for each in tasks for call in each.calls if call.matches(INSTALLS)]
    wanted = _test_dependencies(root, calls)
    builds = root.has("setup.py") or "build-system" in manifest
    backend = dated.later_backend(root, project.as_of)
    tools = [locks.get_required_uv(root), _NEW_VENV, dated.limit_uv(project.as_of) if project.as_of else ""]
    for_tests = [f"--requirements={name}" for name in wanted.lists] + wanted.packages
    # Poetry cannot resolve as of a date, so uv then takes its place.
    if root.has("poetry.lock") or (table(manifest, "tool", "poetry", "dependencies") and not project.as_of):
        tools.append(locks.GET_POETRY)
        install = [locks.with_poetry(root, wanted.groups, with_source=True), _install_available(for_tests)]
        relock = [locks.with_poetry(root, wanted.groups, with_source=False), _install_available(for_tests)]
        builds = builds and table(manifest, "tool", "poetry").get("package-mode", True)
    elif root.has("uv.lock"):
        choices = root, wanted.extras, wanted.groups
        install = [locks.from_uv_lock(*choices, with_source=True), _install_available(for_tests)]
        relock = [locks.from_uv_lock(*choices, with_source=False), _install_available(for_tests)]
    else:
        in_groups = _group_arguments(root, wanted.groups) + dated.poetry_test_packages(root, wanted.groups)
        install, relock = _install_without_lock(root, builds, backend, wanted.extras, in_groups + for_tests)
    has_dependencies = bool(install[0])
    pytest = has_dependencies or (runners.PYTEST in project.tests[0].command and project.has_tests)
    finish = [_install_build_requirements(root, backend)] if builds else []
    if pytest:
        finish.append(runners.ADD_PYTEST)
    return InstallSteps(
        tools="\n".join(filter(None, tools)),
        install="\n".join(filter(None, install)),
        relock="\n".join(filter(None, relock)),
        linters=_install_linters(project),
        finish="\n".join([*finish, 'python "$REMEND_PROBES/prepare_venv.py"']),
        link=_LINK if builds else "",
        source=", ".join(
            filter(None, [*root.matching(r"pyproject\.toml|setup\.py|\w+\.lock"), source_of(calls)])
        ),
    )


def _test_dependencies(root: Folder, calls: list[ShellCall]) -> WantedDependencies:
    """The extras, groups, requirements files and packages that a Python project's tests need.

    They are those that CI's install `calls` name, and those whose own name says that they are for tests.
    """
    extras, groups = _declared_extras(root), _declared_groups(root)
    given = _named_by_installs(root, calls, extras)
    options = runners.pytest_options(root)
    given.packages += [plugin for pattern, plugin in _PLUGINS.items() if re.search(pattern, options)]
    own_name = str(table(root.data("pyproject.toml"), "project").get("name")).lower()
    packages = []
    for line in dict.fromkeys(given.packages):
        found = _PACKAGE.fullmatch(line)
        if found and found[1].lower() != own_name and not re.fullmatch(_DRIVERS, found[1]):
            packages.append(line)
    return WantedDependencies(
        extras=_chosen(given.extras, extras),
        groups=_chosen(given.groups, groups),
        lists=_chosen(given.lists, root.matching(_REQUIREMENTS), filter(root.has, given.lists)),
        packages=packages,
    )


def _named_by_installs(root: Folder, calls: list[ShellCall], all_extras: list[str]) -> WantedDependencies:
    """The extras, groups, requirements files and packages in these install calls, existing or not."""
    given = WantedDependencies()
    for call in calls:
        chosen = re.findall(r"[\w-]+", " ".join(call.values("-G", "-dG", "-E", "--extras", "--with")))
        if "--all-extras" in call.words:
            given.extras += all_extras
        else:
            brackets = re.findall(r"(?:^| )\./?\[(.*?)\]", " ".join(call.args))  # as in `.[test,docs]`
            given.extras += [*call.values("--extra"), *chosen, *re.findall(r"[\w-]+", " ".join(brackets))]
        given.groups += [*call.values("--group", "--only-group"), *chosen]
        if call.matches("pdm|uv sync"):  # these install the `dev` group by default
            given.groups.append("dev")
        for name in call.values("-r", "--requirement", "--with-requirements"):
            given.lists.append(join_path(call.folder, name).removeprefix(root.full("")))
        if call.matches("(uv )?pip3? install"):
            with_value = r"-[rcefip]|--(group|extra|requirement|constraint|python|\w+-binary)"
            words = call.without("-.*", with_value).args
            if "install" in words:
                given.packages += words[words.index("install") + 1 :]
    return given


def _chosen(given: list[str], declared: list[str], others: Iterable[str] = ()) -> list[str]:
    """Pick the `given` names that are in `declared` or `others`, and declared ones named like `test`.

    If there are none, pick the declared ones with a name such as `dev`.
    """
    known = {*declared, *others}
    found = [name for name in given if name in known] + [n for n in declared if _is_named(n, _TEST_NAMES)]
    return list(dict.fromkeys(found or [name for name in declared if _is_named(name, _DEV_NAMES)]))


def _is_named(name: str, wanted: tuple[str, ...]) -> bool:
    """True if an extra, group or requirements file has one of the `wanted` names.

    Case, punctuation, `requirements` and `.txt` are ignored, so `requirements-test.txt` is named `test`.
    """
    return re.sub(r"requirements|\.txt$|[-_./]", "", name.lower()) in wanted


def _declared_extras(root: Folder) -> list[str]:
    """The names of the project's extras. Without a static list, every key in its setup files counts."""
    manifest = root.data("pyproject.toml")
    if "project" in manifest and "optional-dependencies" not in strings(
        table(manifest, "project").get("dynamic")
    ):
        return list(table(manifest, "project", "optional-dependencies"))
    source = root.text("setup.py") + root.text("setup.cfg") + root.text("pyproject.toml")
    return sorted(set(re.findall(r"""(?m)(?:['"]|^)([\w-]+)(?:['"]\s*:| *=)""", source)))


def _declared_groups(root: Folder) -> list[str]:
    """The names of the dependency groups in pyproject.toml: standard, PDM's and Poetry's."""
    manifest = root.data("pyproject.toml")
    tables = (("dependency-groups",), ("tool", "pdm", "dev-dependencies"), ("tool", "poetry", "group"))
    return [name for keys in tables for name in table(manifest, *keys)]


def _extra_arguments(declared: str, extras: list[str]) -> list[str]:
    """The `uv pip install` arguments for each extra of `declared`: "." or a `--requirements` option."""
    if declared == ".":
        return [f"--editable=.[{extra}]" for extra in extras]
    return [f"{declared} --extra={extra}" for extra in extras]


def _group_arguments(root: Folder, names: list[str]) -> list[str]:
    """The `uv pip install` arguments that install these dependency groups, standard or PDM's."""
    manifest = root.data("pyproject.toml")
    pdm = table(manifest, "tool", "pdm", "dev-dependencies")
    packages = [line for name in names for line in strings(pdm.get(name)) if _PACKAGE.fullmatch(line)]
    return [f"--group={name}" for name in names if name in table(manifest, "dependency-groups")] + packages


def _install_available(requirements: list[str]) -> str:
    """A command that installs as many of these requirements as it can, or "" if there are none.

    One that does not build here costs only the tests that use it.
    """
    return f"{locks.INSTALL_AVAILABLE} {join(requirements)}" if requirements else ""


def _manifest(root: Folder, builds: bool) -> str | None:
    """The name of the file that declares the project's dependencies, or None if there is none."""
    if "project" in root.data("pyproject.toml"):
        return "pyproject.toml"
    if root.has("setup.py"):
        return "setup.py"
    return "pyproject.toml" if builds else None


def _install_without_lock(
    root: Folder, builds: bool, backend: list[str], extras: list[str], for_tests: list[str]
) -> tuple[list[str], list[str]]:
    """Two lists of install commands for a project with no lock file: in full, and dependencies only.

    `builds` says that it can be packaged, `backend` holds uv's options for its build backend, and `for_tests`
    lists more requirements, which are installed if possible.
    """
    lists = [f"--requirements={n}" for n in root.matching(_REQUIREMENTS) if _is_named(n, ("", "base"))]
    declared = _manifest(root, builds)
    listed = _extra_arguments(f"--requirements={declared or 'pyproject.toml'}", extras)
    if not declared:
        commands = [f"uv pip install {join(lists)}" if lists else "", _install_available(listed + for_tests)]
        return commands, commands
    # Beside a manifest, requirements.txt tends to list the maintainers' tools, so it is optional.
    alone = [
        f"uv pip install --requirements={declared}",
        _install_available(lists),
        _install_available(listed + for_tests),
    ]
    if not builds:  # An application often has a [project] table and nothing that a backend could package.
        return [f"uv pip install -e . || {alone[0]}", *alone[1:]], alone
    if backend:
        whole = [
            dated.install_editable(backend, extras),
            _install_available(lists),
            _install_available(for_tests),
        ]
        return whole, [dated.use_everywhere(backend), *alone]  # an old backend may misread the manifest
    return [
        "uv pip install -e .",
        _install_available(lists),
        _install_available(_extra_arguments(".", extras) + for_tests),
    ], alone


def _install_build_requirements(root: Folder, backend: list[str]) -> str:
    """A command that installs the build requirements in their own folder, for rebuilding offline."""
    needs = strings(table(root.data("pyproject.toml"), "build-system").get("requires")) or ["setuptools"]
    install = 'UV_COMPILE_BYTECODE=0 uv pip install -q --target "$REMEND_BUILDERS"'
    return f"{install} {join([*backend, '--', 'wheel', 'editables', *needs])} || true"


def _install_linters(project: Project) -> str:
    """A script that installs the project's lint dependencies and the programs that its checks run.

    With a lock file, only the programs are installed, in their locked versions. Failures are ignored.
    """
    root = project.root
    locked = root.text("uv.lock") + root.text("poetry.lock")
    wanted = (*_LINT_NAMES, *(() if project.checks else _DEV_NAMES))

    def named(names: list[str]) -> list[str]:
        return [name for name in names if _is_named(name, wanted) and not locked]

    requirements = [
        *_group_arguments(root, named(_declared_groups(root))),
        *_extra_arguments("--requirements=pyproject.toml", named(_declared_extras(root))),
        *(f"--requirements={name}" for name in named(root.matching(_REQUIREMENTS))),
    ]
    lines = [_install_available(requirements)]
    for program in dict.fromkeys(check.command.split()[0] for check in project.checks):
        version = re.search(rf'name = "{program}"\nversion = "([\w.]+)"', locked)
        lines.append(f"uv pip install -q {quote(f'{program}=={version[1]}' if version else program)} || true")
    return "\n".join(filter(None, lines))
