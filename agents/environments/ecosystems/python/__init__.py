"""Python projects, installed with uv or Poetry and tested with pytest or unittest."""

from agents.environments.ecosystems.base import Ecosystem, ProjectLayout
from agents.environments.ecosystems.python import packages, runners, wrappers
from agents.environments.tree_folder import Folder, named
from agents.project import manifests as project_files
from agents.project.paths import is_test


def _is_project(marker: str, top: Folder) -> bool:
    """True if this manifest makes its folder a Python project.

    One among tests, such as `tests/requirements.txt`, does not. Nor does a `manage.py` that is an ordinary
    module of a package.
    """
    folder = marker.rpartition("/")[0]
    in_package = bool(folder) and top.at(folder).has("__init__.py")
    is_module = named(r"manage\.py", marker) and in_package and "django" not in top.text(marker)
    return not (is_test(marker) or is_module)


ECOSYSTEM = Ecosystem(
    name="Python",
    programs=rf"python[\d.]*|py\.test|pip3?|uv|poetry|tox|nox|coverage|django-admin|{runners.TOOLS}",
    layout=ProjectLayout(
        project_files.PYTHON,
        sources=r"[^/]*\.py[ix]?",
        workspace=r"\[tool\.uv\.workspace\]",
        runs_without_manifest=True,
        is_project=_is_project,
    ),
    package_manager=packages.PythonPackages(),
    test_runner=runners.PythonTests(),
    unwrap=wrappers.unwrap,
)
