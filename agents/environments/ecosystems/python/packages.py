"""The package manager for Python projects. `installs.py` writes its scripts."""

import re
from datetime import date

from agents.environments.command_builder import CommandBuilder
from agents.environments.ecosystems.base import InstallFacts, InstallSteps, PackageManager, Project
from agents.environments.ecosystems.c import C_SOURCES
from agents.environments.ecosystems.python import dated, installs, runners
from agents.environments.toolchains import Requirement, ToolchainKind, at_least, base_python, series
from agents.environments.tree_folder import Folder, named, strings, table

PYTHON = ToolchainKind(
    "Python",
    "python",
    "python3",
    others=(
        str(base_python()),
        "$PYENV_ROOT/versions/3.*/bin/python3",
        "$UV_PYTHON_INSTALL_DIR/cpython-*/bin/python3",
        "/usr/local/bin/python3",
        "/usr/bin/python3",
    ),
    on_path=False,  # there it may be a virtual environment's, or a version manager's shim
    joins_path=False,
    env={"REMEND_BASE_PYTHON": "{program}"},
    ci_name="python",
)


class PythonPackages(PackageManager):
    """Provides Python, and installs a project in a virtualenv with uv or Poetry."""

    facts = InstallFacts(
        tools=(PYTHON,),
        example_setup="pip install -e '.[test]'",
        install_calls=rf"(python[\d.]* -m )?({installs.INSTALLS})",
        downloads="uv",
        stubs=r"__init__\.py|(README|LICEN[CS]E|CHANGE)[^/]*",
        native_sources=rf"{C_SOURCES}|[^/]*\.(pyx|pxd|rs)",
        keeps_generated_files=True,
        env={
            "PATH": "{prefix}/venv/bin:{prefix}/bin",
            "VIRTUAL_ENV": "{prefix}/venv",
            "REMEND_BUILDERS": "{prefix}/builders",
            "UV_PROJECT_ENVIRONMENT": "{prefix}/venv",
            "UV_CACHE_DIR": "{prefix}/uv",
            "UV_TOOL_DIR": "{prefix}/tools",
            "UV_TOOL_BIN_DIR": "{prefix}/bin",
            "UV_PYTHON_DOWNLOADS": "never",
            "UV_COMPILE_BYTECODE": "1",
            "POETRY_KEYRING_ENABLED": "false",
        },
        run_env={
            "UV_OFFLINE": "1",
            "UV_NO_SYNC": "1",
            "PIP_NO_INDEX": "1",
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONUNBUFFERED": "1",
            "PYTEST_ADDOPTS": "--tb=short",
        },
        offline_install_env={"UV_OFFLINE": "1", "PIP_RETRIES": "0"},
    )

    def requirements(self, project: Project) -> list[Requirement]:
        """A Python that pyproject.toml accepts, preferring the version of .python-version or of CI."""
        manifest = project.root.data("pyproject.toml")
        declared = table(manifest, "project").get("requires-python")
        declared = declared or at_least(table(manifest, "tool", "poetry", "dependencies").get("python"))
        accepted = ",".join(filter(None, [str(declared), ">=3.8"]))  # the probe needs 3.8
        version, source = project.version("python", f"{runners.RUNNER}|invoke|inv")
        if pinned := series(project.root.text(".python-version"), 2):
            python = Requirement(PYTHON, accepted, pinned, ".python-version")
        else:
            if declared and not source:
                source = "pyproject.toml"
            python = Requirement(PYTHON, accepted, series(version, 2), source)
        return [python.of_its_time(dated.python_of(project.as_of)) if project.as_of else python]

    def steps(self, project: Project) -> InstallSteps:
        """The scripts that make a virtualenv and install the project with its tests' dependencies."""
        return installs.steps(project)

    def earliest_date(self, project: Project) -> date | None:
        """The earliest date whose versions can be installed. None with a uv or Poetry lock file."""
        return None if project.root.has("uv.lock") or project.root.has("poetry.lock") else dated.EARLIEST

    def before_setup(self, setup: str) -> str:
        """A command that installs pip if the `setup` script mentions it, or else ""."""
        return "uv pip install -q pip" if re.search(r"\bpip3?\b", setup) else ""

    def activate(self, builder: CommandBuilder, project: Project) -> None:
        """Put the project's folder and its `src` on PYTHONPATH, unless they are packages themselves."""
        top = Folder(builder.checkout.repository, builder.checkout.tree)
        for name in ("", "src"):
            folder = top.at(project.folder.full(name).rstrip("/"))
            if not folder.has("__init__.py") and (not name or folder.files):
                builder.prepend("PYTHONPATH", f"{builder.root}/{folder.path}".rstrip("/"))

    def depends(self, project: Project, other: Project) -> bool:
        """True if both share a workspace, and the project's pyproject.toml names the other's package."""
        name = table(other.folder.data("pyproject.toml"), "project").get("name")
        if not (isinstance(name, str) and project.root == other.root):
            return False
        spellings = "[-_.]".join(map(re.escape, re.split("[-_.]", name)))
        return bool(re.search(rf"""(?i)["']{spellings}(?![\w./-])""", project.folder.text("pyproject.toml")))

    def unaffected_by(self, path: str, project: Project) -> bool:
        """True for sources and files such as a README, whose edits leave a cached install valid.

        False for Python modules if `setup.py` or the build backend computes the dependencies, since a module
        may then say what to install.
        """
        dynamic = strings(table(project.root.data("pyproject.toml"), "project").get("dynamic"))
        computed = project.root.has("setup.py") or any("dependencies" in field for field in dynamic)
        if named(project.layout.sources, path):
            return not computed
        return named(f"{self.facts.native_sources}|{self.facts.stubs}", path)
