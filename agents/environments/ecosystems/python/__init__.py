"""Python projects, installed with uv or Poetry and tested with pytest or unittest."""

import re
from collections.abc import Iterator, Sequence
from types import MappingProxyType

from agents.environments.command_builder import Stage
from agents.environments.ecosystems.base import Candidate, Ecosystem, Project, Selection, Steps
from agents.environments.ecosystems.c import C_SOURCES
from agents.environments.ecosystems.python import installs, runners, wrappers
from agents.environments.folder import Folder, named, strings, table
from agents.environments.toolchains import Requirement, Tool, at_least, base_python, series
from agents.project import manifests as project_files
from agents.project.paths import is_test
from agents.project.shell import Call
from agents.workspace.repository import Changes, File

PYTHON = Tool(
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

_TOOLS = "pytest|ruff|mypy|flake8|black|isort|pyright|pylint"
_SECTION = re.compile(rf"(?ms)^\[\[?(?:tool[.:])?(?:{_TOOLS})\b[^\n]*\].*?(?=^\[[\w.\[\"]|\Z)")


class Python(Ecosystem):
    name = "Python"
    programs = rf"python[\d.]*|py\.test|pip3?|uv|poetry|tox|nox|coverage|django-admin|{_TOOLS}"
    sources = r"[^/]*\.py[ix]?"
    markers, manifests, locks = project_files.PYTHON
    settings = (
        r"conftest\.py|\.?pytest\.(ini|toml)|(site|user)customize\.py"
        r"|\.?ruff\.toml|\.?mypy\.ini|\.flake8|\.isort\.cfg|\.?pylintrc|pyrightconfig\.json"
    )
    mixed_settings = r"pyproject\.toml|setup\.cfg|tox\.ini"
    workspace = r"\[tool\.uv\.workspace\]"
    stubs = r"__init__\.py|(README|LICEN[CS]E|CHANGE)[^/]*"
    native = rf"{C_SOURCES}|[^/]*\.(pyx|pxd|rs)"
    downloads = "uv"
    install_calls = rf"(python[\d.]* -m )?({installs.INSTALLS})"
    example = "pip install -e '.[test]'"
    tools = (PYTHON,)
    scripted = True
    keeps = True
    env = MappingProxyType(
        {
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
        }
    )
    offline = MappingProxyType(
        {
            "UV_OFFLINE": "1",
            "UV_NO_SYNC": "1",
            "PIP_NO_INDEX": "1",
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONUNBUFFERED": "1",
            "PYTEST_ADDOPTS": "--tb=short",
        }
    )
    offline_install = MappingProxyType({"UV_OFFLINE": "1", "PIP_RETRIES": "0"})

    def rebuilds(self, path: str, project: Project) -> bool:
        """A module may say what to install if `setup.py` or the build backend computes that."""
        dynamic = strings(table(project.root.data("pyproject.toml"), "project").get("dynamic"))
        computed = project.root.has("setup.py") or any("dependencies" in field for field in dynamic)
        if named(self.sources, path):
            return not computed
        return named(f"{self.native}|{self.stubs}", path)

    def declares(self, marker: str, top: Folder) -> bool:
        """`tests/requirements.txt` belongs to the project above, and so does a script inside a package."""
        return not is_test(marker) and not (named(r"manage\.py", marker) and _is_in_package(marker, top))

    def depends(self, project: Project, other: Project) -> bool:
        name = table(other.folder.data("pyproject.toml"), "project").get("name")
        if not (isinstance(name, str) and project.root == other.root):
            return False
        spellings = "[-_.]".join(map(re.escape, re.split("[-_.]", name)))
        return bool(re.search(rf"""(?i)["']{spellings}(?![\w./-])""", project.folder.text("pyproject.toml")))

    def unwrap(self, call: Call, top: Folder) -> Sequence[Call] | None:
        return wrappers.unwrap(call, top)

    def requirements(self, project: Project) -> list[Requirement]:
        manifest = project.root.data("pyproject.toml")
        declared = table(manifest, "project").get("requires-python")
        declared = declared or at_least(table(manifest, "tool", "poetry", "dependencies").get("python"))
        accepted = ",".join(filter(None, [str(declared), ">=3.8"]))  # which the probe needs
        version, source = project.version("python", f"{runners.RUNNER}|invoke|inv")
        if pinned := series(project.root.text(".python-version"), 2):
            return [Requirement(PYTHON, accepted, pinned, ".python-version")]
        return [
            Requirement(PYTHON, accepted, series(version, 2), source or "pyproject.toml" * bool(declared))
        ]

    def steps(self, project: Project) -> Steps:
        return installs.steps(project)

    def before_setup(self, setup: str) -> str:
        return "uv pip install -q pip" if re.search(r"\bpip3?\b", setup) else ""

    def on_demand(self, command: str) -> str:
        return installs.ADD_PYTEST if "pytest" in command else ""

    def tests(self, project: Project) -> Iterator[Candidate]:
        return runners.tests(project)

    def has_tests(self, project: Project) -> bool:
        return bool(self.test_files(project))

    def test_files(self, project: Project) -> list[str]:
        return project.folder.called(runners.TEST_FILES)

    def checks(self, project: Project) -> Iterator[Candidate]:
        return runners.checks(project)

    def narrow(self, call: Call, selection: Selection) -> Call | None:
        return runners.narrow(call, selection)

    def restore(self, baseline: Folder, patched: Folder, path: str) -> Changes:
        if not named(self.mixed_settings, path) or not patched.has(path):
            return {}
        old, new = ([part.strip() for part in _SECTION.findall(at.text(path))] for at in (baseline, patched))
        if old != new:
            text = "\n".join([_SECTION.sub("", patched.text(path)), *old, ""])
            return {path: File(content=text.encode())}
        then, now = (table(at.data(path), "tool") for at in (baseline, patched))
        if any(then.get(tool) != now.get(tool) for tool in _TOOLS.split("|")):  # it was set by dotted keys
            return {path: baseline.repository.read(baseline.tree, path)}
        return {}

    def attach(self, stage: Stage, projects: Sequence[Project], command: str) -> None:
        """On a fresh checkout no bytecode goes stale, and tests that start Python need not compile again."""
        stage.env.pop("PYTHONDONTWRITEBYTECODE", None)

    def enter(self, stage: Stage, project: Project) -> None:
        top = Folder(stage.checkout.repository, stage.checkout.tree)
        for name in ("", "src"):
            folder = top.at(project.folder.full(name).rstrip("/"))
            if not folder.has("__init__.py") and (not name or folder.files):
                stage.prepend("PYTHONPATH", f"{stage.root}/{folder.path}".rstrip("/"))


def _is_in_package(path: str, top: Folder) -> bool:
    folder = path.rpartition("/")[0]
    return bool(folder) and top.at(folder).has("__init__.py") and "django" not in top.text(path)
