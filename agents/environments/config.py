"""The keys of `.github/remend.yml` that say how to install, test and check a repository."""

import posixpath
import re
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    model_validator,
)

MAX_COMMAND = 10_000


def _join_lines(value: Any) -> Any:
    """Join a list of commands into one script. An empty script becomes None."""
    if isinstance(value, list) and all(isinstance(line, str) for line in value):
        value = "\n".join(line for line in value if line.strip())
    if not isinstance(value, str):
        return value
    return value.replace("\r\n", "\n").strip() or None


def _scalar_as_text(value: Any) -> Any:
    """Convert a YAML boolean, number or null to the text of an environment variable."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return str(value)
    return "" if value is None else value


def _check_variable_name(name: str) -> str:
    """Return a valid environment variable name unchanged. Raises ValueError for any other."""
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError(f"{name!r} is not the name of an environment variable")
    return name


def _normalise_folder(path: str) -> str:
    """Normalise a key of `paths`. Raises ValueError unless it is a plain folder in the repository."""
    folder = posixpath.normpath(path.strip().removesuffix("/**").strip("/"))
    if folder.split("/")[0] in (".", "..") or "*" in folder:
        raise ValueError(f"{path!r} is not a folder inside the repository")
    return folder


Text = Annotated[str, Field(max_length=MAX_COMMAND, pattern=r"^[^\x00]*$")]
Script = Annotated[Text | None, BeforeValidator(_join_lines)]
VariableName = Annotated[str, AfterValidator(_check_variable_name)]
VariableValue = Annotated[Text, BeforeValidator(_scalar_as_text)]


class Service(BaseModel):
    """A server that tests need. `start` may stay in the foreground; tests wait until `ready` succeeds."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    start: Text
    ready: Text = "true"
    env: dict[VariableName, VariableValue] = {}

    @model_validator(mode="before")
    @classmethod
    def _expand_built_in(cls, value: Any) -> Any:
        """Expand a name such as `postgres` to that built-in service. Raises ValueError if unknown."""
        if not isinstance(value, str):
            return value
        if known := SERVICES.get(value.strip().lower().replace("postgresql", "postgres")):
            return known
        raise ValueError(
            f"{value!r} is not one of {', '.join(SERVICES)}; give its `start` and `ready` commands"
        )


SERVICES = {
    "postgres": {
        "start": 'PATH="$PATH:$(pg_config --bindir || ls -dv /usr/lib/postgresql/*/bin | tail -n 1)"\n'
        "initdb --pgdata=/tmp/postgres --username=postgres --auth=trust --encoding=UTF8 --no-sync\n"
        "exec postgres -D /tmp/postgres -F -h 127.0.0.1 -k /tmp",
        "ready": "pg_isready",
        "env": {
            "PGHOST": "127.0.0.1",
            "PGUSER": "postgres",
            "DATABASE_URL": "postgresql://postgres@127.0.0.1:5432/postgres",
        },
    },
    "redis": {
        "start": "exec redis-server --bind 127.0.0.1 --save '' --dir /tmp",
        "ready": "redis-cli ping",
        "env": {"REDIS_URL": "redis://127.0.0.1:6379"},
    },
}


class Override(BaseModel):
    """The commands and variables configured for one folder. They replace the discovered ones."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    setup: Script = None
    test: Script = None
    check: Script = None
    env: dict[VariableName, VariableValue] = {}
    services: Annotated[tuple[Service, ...], Field(max_length=10)] = ()

    @model_validator(mode="before")
    @classmethod
    def _without_empty_keys(cls, value: Any) -> Any:
        """Drop known keys whose value is null, and read a single service name as a list of one."""
        if not isinstance(value, dict):
            return {} if value is None else value
        value = {key: held for key, held in value.items() if held is not None or key not in cls.model_fields}
        if isinstance(value.get("services"), str):
            value["services"] = [value["services"]]
        return value


class RepoConfig(Override):
    """The settings for the root, and under `paths` those for other folders."""

    paths: dict[Annotated[str, AfterValidator(_normalise_folder)], Override] = {}
    _commit: str | None = PrivateAttr(None)

    @property
    def commit(self) -> str | None:
        """The commit that remend.yml and the workflows are read from. None means the baseline."""
        return self._commit

    def read_from(self, commit: str) -> Self:
        """A copy of these settings that records the commit they were read from."""
        copy = self.model_copy()
        copy._commit = commit
        return copy

    def says_how(self, folder: str) -> bool:
        """Whether a `setup` or `test` command is configured for this folder or one above it."""
        return bool(self.command("setup", folder) or self.command("test", folder))

    def with_override(self, folder: str, added: Override) -> Self:
        """A copy in which a folder ("" for the root) has the `setup` and `test` of `added`.

        The variables of `added` fill in those that are not set. Its services are used only if the folder has
        none.
        """
        old = self.paths.get(folder, Override()) if folder else self
        keys = {"setup": added.setup, "test": added.test, "env": added.env | old.env}
        new = old.model_copy(update=keys | {"services": old.services or added.services})
        return self.model_copy(update={"paths": self.paths | {folder: new}} if folder else dict(new))

    def scopes(self, path: str) -> list[tuple[str, Override]]:
        """The overrides that cover a path, each with its folder, nearest first."""
        covering = [
            (folder, held) for folder, held in self.paths.items() if f"{path}/".startswith(f"{folder}/")
        ]
        return [*sorted(covering, key=lambda scope: -len(scope[0])), ("", self)]

    def command(self, key: str, path: str) -> tuple[str, str] | None:
        """The folder and the text of the nearest `setup`, `test` or `check` that covers a path."""
        for folder, override in self.scopes(path):
            if script := getattr(override, key):
                return folder, script
        return None
