"""The MCP tools. Each class's docstring and fields are what the calling model reads.

No tool has an argument for the sandbox, the repository's test command or accepting weakened tests: an agent
must not choose how its own change is judged.
"""

from abc import abstractmethod
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from agents.errors import InputError
from bot import render
from bot.local.bisect import bisect_working_copy
from bot.local.caller import Caller
from bot.local.locate import locate
from bot.local.text_output import failures_text, hints_text
from bot.local.triage import triage_in_clone
from bot.local.verify import verdict_json, verify
from bot.render import agent_steps

MAX_TEXT = 5_000_000

INSTRUCTIONS = (
    "Remend checks a code change by running the repository's tests in a sandbox, with no model. "
    "To fix a bug: use `triage` on a failing log or `locate` on the report, write a test that fails because "
    "of the bug, fix the code, and call `verify`. Follow each result's `next_step` until the outcome is "
    "`verified`. If it used to work, `bisect` names the commit that broke it. No tool changes your files."
)

Name = Annotated[str, Field(max_length=4096, pattern=r"^[^\x00]*$")]
Repo = Annotated[Name, Field(description="A folder in the git repository. Default: the server's own folder.")]


class ToolOutput(NamedTuple):
    """A tool's result, as structured data and as text."""

    data: dict[str, Any]
    text: str
    """The result as text, since some clients show their model only this."""


class ToolCall(BaseModel):
    """The base class of the MCP tools. An instance holds one call's validated arguments."""

    model_config = ConfigDict(extra="forbid")

    returns: ClassVar[dict[str, Any]]
    """The JSON type of each key that a result always has, besides `next_step`."""
    after_error: ClassVar[str]
    """The next step that the agent is given when the call fails."""
    runs_tests: ClassVar[bool] = False

    repo: Repo | None = None

    @abstractmethod
    def run(self, caller: Caller) -> ToolOutput:
        """Do the tool's work, and return its result with the next step. It blocks."""

    @property
    def folder(self) -> Path:
        """The absolute path of the `repo` argument, or of the current folder if there is none."""
        return Path(self.repo or ".").expanduser().absolute()

    @classmethod
    def input_schema(cls) -> dict[str, Any]:
        """The JSON schema of the tool's arguments, without titles or unions with null."""
        schema = cls.model_json_schema()
        for name, field in schema["properties"].items():
            # Some clients mishandle a union with null. An argument that is left out means the same.
            field |= field.pop("anyOf", [{}])[0]
            schema["properties"][name] = {k: v for k, v in field.items() if k != "title" and v is not None}
        return {key: value for key, value in schema.items() if key not in ("title", "description")}

    @classmethod
    def output_schema(cls) -> dict[str, Any]:
        """The JSON schema of the tool's result: the keys in `returns`, and `next_step`."""
        properties = {name: {"type": kind} for name, kind in (cls.returns | {"next_step": "string"}).items()}
        return {"type": "object", "properties": properties, "required": list(properties)}


class VerifyCall(ToolCall):
    """Prove a change. Finds the tests that the change adds, runs them without it and with it, then runs the
    existing tests and checks. By default the change is the working copy, uncommitted and untracked files
    included, against the default branch. The outcome is `verified` (a test fails before and passes after, and
    nothing broke), `checked` (nothing broke, but no test shows the change) or `unverified`. Call it after
    each attempt, and follow `next_step`. It can take as long as the test suite.
    """

    returns: ClassVar = {"outcome": "string", "cause": "string", "evidence": "object"}
    after_error = (
        "Check that `repo` is a git repository that holds your change and its test, and that `base` is the "
        "commit before the change. Then call `verify` again."
    )
    runs_tests = True

    base: Name | None = Field(None, description="What the change branched from. Default: the default branch.")
    head: Name | None = Field(None, description="A commit to judge. Default: the working copy.")

    def run(self, caller: Caller) -> ToolOutput:
        """Verify the change by running the tests, and return the verdict with the agent's next step."""
        evidence = verify(caller, self.folder, self.base, self.head)
        next_step = agent_steps.after_verify(evidence)
        return ToolOutput(verdict_json(evidence, next_step), render.verdict_text(evidence, next_step))


class BisectCall(ToolCall):
    """Find the commit that broke a test. Runs the command in a sandbox on older commits, each with today's
    version of the test's files, which need not be committed. `culprit` is that commit's id, or null.
    """

    returns: ClassVar = {"culprit": ["string", "null"], "cause": "string"}
    after_error = "Correct `repo`, `test` or `good`, and call `bisect` again."
    runs_tests = True

    test: str = Field(description="A command that fails now, run from the repository's top folder.")
    good: Name | None = Field(None, description="A commit at which it passes. Default: search for one.")

    def run(self, caller: Caller) -> ToolOutput:
        """Find the commit that broke the test, and return it with the agent's next step."""
        found = bisect_working_copy(
            self.folder,
            self.test,
            caller.settings,
            good=self.good,
            progress=caller.progress,
            cancel=caller.cancel,
        )
        return _output(
            render.bisection_json(found), render.bisection_text(found), agent_steps.after_bisect(found)
        )


class LocateCall(ToolCall):
    """Rank the files that a bug report or feature request is likely about, best first, each with a line, a
    symbol and the reasons. It runs no code, and takes a few seconds.
    """

    returns: ClassVar = {"files": "array"}
    after_error = "Correct `repo` or `rev`, and call `locate` again."

    issue: str = Field(
        max_length=MAX_TEXT, pattern=r"\S", description="The report, title first, with any traceback."
    )
    rev: Name | None = Field(None, description="A commit to search. Default: the working copy.")
    limit: int = Field(10, ge=1, le=100, description="How many files.")

    def run(self, caller: Caller) -> ToolOutput:
        """Rank the files that the issue is likely about, and return them with the agent's next step."""
        ranking = locate(caller.settings, self.folder, self.issue, self.rev, self.limit)
        return _output(ranking.as_json(), hints_text(ranking.files), agent_steps.after_locate(ranking.files))


class TriageCall(ToolCall):
    """Find the failures in a build or test log: each one's file, line, test and message, a short excerpt, and
    whether a patch could fix it. Give the text as `log`, or a large log or a JUnit report as `path`.
    """

    returns: ClassVar = {"fixable": "boolean", "failures": "array", "excerpt": "string"}
    after_error = "Give the failing command's output as `log`, and call `triage` again."

    log: str | None = Field(None, max_length=MAX_TEXT, description="The log's text.")
    path: Name | None = Field(None, description="A file in the repository or in the temporary folder.")

    def run(self, caller: Caller) -> ToolOutput:
        """Find the failures in the log's text or file, and return them with the agent's next step.

        Raises InputError unless exactly one of `log` and `path` is given.
        """
        if bool(self.log) == bool(self.path):
            raise InputError("give either `log` or `path`")
        triage = triage_in_clone(caller, self.folder, self.log or Path(self.path or "").expanduser())
        return _output(
            triage.model_dump(mode="json"), failures_text(triage), agent_steps.after_triage(triage)
        )


TOOLS: dict[str, type[ToolCall]] = {
    "verify": VerifyCall,
    "bisect": BisectCall,
    "locate": LocateCall,
    "triage": TriageCall,
}


def _output(data: dict[str, Any], text: str, next_step: str) -> ToolOutput:
    """Build a tool's result, with `next_step` added to both its data and its text."""
    return ToolOutput(data | {"next_step": next_step}, f"{text.rstrip()}\n\nNext\n  {next_step}\n")
