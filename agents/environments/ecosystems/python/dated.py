"""What changes when a Python project is installed with the versions of an earlier date."""

from datetime import date
from shlex import join, quote

from agents.environments.ecosystems.base import NO_UPLOAD_DATES
from agents.environments.ecosystems.python.locks import INSTALL_AVAILABLE
from agents.environments.tree_folder import Folder, table

# The probe needs Python 3.8, and by this date the common packages had wheels for it.
EARLIEST = date(2019, 12, 1)
# By this date the common build backends could make an editable install that uv understands (PEP 660).
_EDITABLE_INSTALLS = date(2022, 9, 1)


def python_of(day: date) -> list[str]:
    """The newest Python version that was six months old on this day (at least 3.8), and the next two."""
    minor = max(day.year - (2012 if day.month >= 4 else 2013), 8)  # one comes out each October
    return [f"3.{each}" for each in range(minor, minor + 3)]


def limit_uv(day: date) -> str:
    """A shell script after which uv ignores releases later than this day, of build requirements too."""
    return (
        f"export UV_EXCLUDE_NEWER={day}T23:59:59Z\n"
        f'source "$REMEND_PROBES/uv_as_of.sh" {quote(NO_UPLOAD_DATES)}'
    )


def later_backend(root: Folder, day: date | None) -> list[str]:
    """uv's options that allow a newer build backend than that of `day`, for an editable install.

    Empty if `day` is None, or late enough for its own backend to make one.
    """
    if not day or day >= _EDITABLE_INSTALLS:
        return []
    backend = str(table(root.data("pyproject.toml"), "build-system").get("build-backend", "setuptools"))
    # The package is named after its top module, or the top two, as in `poetry.core.masonry.api`.
    modules = [part for part in backend.partition(":")[0].split(".") if part.isidentifier()]
    names = dict.fromkeys("-".join(modules[:count]).strip("_") for count in (1, 2))
    return [f"--exclude-newer-package={name}={_EDITABLE_INSTALLS}T00:00:00Z" for name in names if name]


def install_editable(backend: list[str], extras: list[str]) -> str:
    """A script that installs the project as editable, then its dependencies and these extras.

    The uv options in `backend` apply only to the first step, so the dependencies keep their own date's
    versions. Asking for the installed project by name gets them without building it again.
    """
    lines = [
        f"uv pip install --no-deps {join(backend)} -e .",
        "project=$(uv pip list -q --editable --format=freeze)",
        'uv pip install "$project"',
    ]
    with_extras = [f'"${{project%%==*}}"{quote(f"[{name}]")}"==${{project#*==}}"' for name in extras]
    return "\n".join([*lines, " ".join([INSTALL_AVAILABLE, *with_extras])] if extras else lines)


def use_everywhere(backend: list[str]) -> str:
    """A shell script that adds these build backend options to every later `uv pip install`."""
    return f"export REMEND_UV_OPTIONS={quote(' '.join(backend))}"


def poetry_test_packages(root: Folder, groups: list[str]) -> list[str]:
    """The names of the packages that Poetry would install for these groups, for uv to install."""
    settings = table(root.data("pyproject.toml"), "tool", "poetry")
    names = list(table(settings, "dev-dependencies"))
    for group in groups:
        names += table(settings, "group", group, "dependencies")
    return [name for name in names if name[:1].isalnum()]
