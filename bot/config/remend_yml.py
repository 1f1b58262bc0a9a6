"""A repository's `.github/remend.yml`. It can only lower limits, and sets no endpoint or credential."""

import difflib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)

from agents.conventions.instructions import read_instructions
from agents.conventions.titles import read_title_style
from agents.environments import RepoConfig
from agents.errors import InputError
from agents.journal import Workflow
from agents.text.yaml_reader import read_yaml
from agents.workspace.repository import Repository

PATHS = (".github/remend.yml", ".github/remend.yaml")
MAX_BYTES = 64_000
MAX_DEPTH = 10
MAX_ALIASES = 20


def _normalise_keyword(value: Any) -> Any:
    """Trim and lower-case a keyword in `remend.yml`, and read `no` and `false` as `off`, as YAML does."""
    word = value.strip().lower() if isinstance(value, str) else value
    return "off" if word in ("no", "false") else word


Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]


class LimitsConfig(BaseModel):
    """The `limits` section of `remend.yml`. None leaves the operator's limit in force."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    dollars: PositiveFloat | None = None
    tokens: PositiveInt | None = None
    steps: PositiveInt | None = None
    minutes: PositiveFloat | None = None
    daily_dollars: PositiveFloat | None = None


class Config(RepoConfig):
    """All of a repository's `remend.yml`: how it is tested (`RepoConfig`), and how the App behaves there."""

    mode: Annotated[Literal["commit", "propose"], BeforeValidator(_normalise_keyword)] = "commit"
    workflow: Annotated[Workflow, BeforeValidator(_normalise_keyword)] = "staged"
    candidates: PositiveInt = 1
    self_fixes: int | None = Field(None, ge=0)
    limits: LimitsConfig = LimitsConfig()
    sign_off: bool = False
    base: str | None = Field(None, max_length=250, coerce_numbers_to_str=True)
    branch_prefix: str = Field("remend/", pattern=r"^(\w[\w-]*[/.]?)+$", max_length=100)
    ci: Annotated[Literal["suggest", "push", "off"], BeforeValidator(_normalise_keyword)] = "suggest"
    ignore_checks: Names = ()
    trusted_bots: Names = ("dependabot[bot]", "renovate[bot]")
    analyser: str | None = None
    verify: Annotated[Literal["asked", "always"], BeforeValidator(_normalise_keyword)] = "asked"

    def with_test(self, command: str | None) -> "Config":
        """A copy with `command` as its test command, or this configuration if no command is given."""
        return self.model_copy(update={"test": command}) if command else self

    def trusts_bot(self, login: str) -> bool:
        """True if `login` is a bot in `trusted_bots`.

        The login must end in `[bot]`, so that a person called `renovate` is not taken for the bot.
        """
        listed = {name.strip().lower().lstrip("@").removesuffix("[bot]") for name in self.trusted_bots}
        return login.lower() in {f"{name}[bot]" for name in listed}


def load_local_config(root: Path) -> Config:
    """Read `remend.yml` from a working copy on disk. With no such file, return the defaults."""
    for path in PATHS:
        if (root / path).is_file():
            return parse_config((root / path).read_bytes(), path)
    return Config()


def load_config(repository: Repository, commit: str) -> Config:
    """Read `remend.yml` as a commit has it. With no such file, return the defaults."""
    for path in PATHS:
        if file := repository.read(commit, path):
            return parse_config(file.content, path)
    return Config()


def load_conventions(repository: Repository, commit: str) -> dict[str, Any]:
    """Read a commit's instruction files (such as `AGENTS.md`) and commit title style, as `Task` fields."""
    return {
        "instruction_files": read_instructions(repository, commit),
        "titles": read_title_style(repository, commit),
    }


def parse_config(content: bytes, path: str = PATHS[0]) -> Config:
    """Parse and validate the content of a `remend.yml`. Raises InputError, naming `path`, if invalid."""
    values = read_yaml(content, path, MAX_BYTES, max_depth=MAX_DEPTH, max_aliases=MAX_ALIASES) or {}
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold keys and values, such as `test: make check`")
    try:
        given = {str(key).lower(): None if value == "" else value for key, value in values.items()}
        return Config.model_validate(given)
    except ValidationError as error:
        raise InputError(f"{path}: {'; '.join(map(_explain, error.errors()[:3]))}") from None


def _explain(problem: Any) -> str:
    """Describe one pydantic validation error for users, suggesting the nearest name for an unknown key."""
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] != "extra_forbidden":
        return f"`{key}`: {problem['msg'].removeprefix('Value error, ')}"
    near = difflib.get_close_matches(
        str(problem["loc"][-1]), [*Config.model_fields, *LimitsConfig.model_fields], 1
    )
    return f"unknown key `{key}`" + (f" (did you mean `{near[0]}`?)" if near else "")
