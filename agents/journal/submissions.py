"""What each agent submits: the arguments of its `submit_` tool.

The model reads the field descriptions and would read a class docstring too, so most classes have none.
"""

from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, Field, StringConstraints
from pydantic.json_schema import SkipJsonSchema

from agents.evidence.record import FailingTest

MAX_LOCATIONS = 12
MAX_PROMISES = 12

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Answer(BaseModel):
    feedback: str = Field(description="Its id.")
    status: Literal["done", "declined", "question"]
    text: Text


class WarningAnswer(BaseModel):
    warning: int = Field(description="Its number.")
    text: Text


class LineNote(BaseModel):
    path: str
    line: int | None = None
    text: Text


class FaultLocation(BaseModel):
    path: str
    symbol: str | None = None
    line: int | None = None
    new_file: bool = False
    intent: Text = Field(description="What it should do for all inputs, and how it fails.")


class Promise(BaseModel):
    text: Text = Field(description="One behaviour that a test could show, in a short sentence.")
    test: str | None = Field(None, description="The name of the test that shows it, if one does.")


class Submission(BaseModel):
    answers: list[Answer] = Field([], description="Only for feedback that asks you for an answer.")


class AnsweringSubmission(Submission):
    warnings: list[WarningAnswer] = Field(
        [],
        description="For each numbered warning that you were shown, a sentence on whether it is a problem.",
    )


class Reproduction(Submission):
    command: str | None = Field(description="Runs only the new tests. Null if there are none.")
    summary: Text
    promises: list[Promise] = Field(
        [], max_length=MAX_PROMISES, description="The behaviours that the task promises, tested or not."
    )
    locations: list[FaultLocation] = Field([], max_length=MAX_LOCATIONS)


class ContextSubmission(Submission):
    locations: list[FaultLocation] = Field(min_length=1, max_length=MAX_LOCATIONS)


class ChangeSubmission(Submission):
    title: Text = Field(description="A commit subject.")
    summary: Text = Field(description="The cause and the fix, briefly.")
    notes: list[LineNote] = Field([], description="Rarely: why a line is so.")
    partial: bool | None = Field(None, description="True if part of the issue stays unfixed. Say which.")
    choices: list[Text] | None = Field(
        None, description="Only where the task left a real choice open: what you chose, over what, and why."
    )
    revision: str | None = Field(
        None, description="When you revise a patch: a commit subject for that alone."
    )
    revision_body: str | None = Field(None, description="That commit's body.")


class PatchSubmission(ChangeSubmission):
    command: str | None = Field(
        None, description="When you revise a patch: a new test command, if the reproducer's no longer fits."
    )
    reproducer_mistake: str | None = Field(
        None, description="What is wrong with the frozen tests. They go back to their author, with no patch."
    )


Harm = Literal["unsafe", "wrong result", "crash", "minor", "test only"]
"""The worst comes first."""


class Concern(LineNote):
    kind: Literal["bug", "question"] = "bug"
    harm: Harm = Field("wrong result", description="To users. `unsafe` is lost data or a security hole.")
    command: str | None = Field(None, description="Runs only your failing test.")
    suggestion: str | None = Field(None, description="Whole lines to replace line to end_line.")
    end_line: int | None = None
    # What running the command showed. The model has no say in these.
    test: SkipJsonSchema[FailingTest | None] = None
    regression: SkipJsonSchema[bool] = False

    @property
    def last_line(self) -> int:
        """The last line number that the concern covers, or 0 if it names no line."""
        return max(self.line or 0, self.end_line or 0)

    @property
    def suggested_lines(self) -> list[str]:
        """The suggested replacement text split into lines. Empty if there is no suggestion."""
        return self.suggestion.removesuffix("\n").split("\n") if self.suggestion else []

    @property
    def rank(self) -> tuple[bool, bool, bool, int]:
        """A sort key that puts the most serious concern first.

        Harm to users comes before minor slips. Within each: bugs shown by a test, other bugs, then questions.
        """
        is_slip = self.harm in ("minor", "test only")
        return is_slip, not self.test, self.kind != "bug", get_args(Harm).index(self.harm)


class SeenPassing(BaseModel):
    """Tests that passed when Remend ran them on a patch."""

    tests: list[str]
    tree: str
    in_patch: bool
    """False for the reviewer's own tests, which the patch does not hold."""


class PromiseCheck(BaseModel):
    number: int | None = Field(None, description="Of a listed promise. Omit it to add one.")
    text: str = Field("", description="For one that you add, or that a maintainer's feedback has changed.")
    test: str | None = Field(None, description="The name of the test that shows it. Omit it if none does.")
    command: str | None = Field(None, description="Runs that test. Default: the reproducer's.")
    # What running the command showed. The model has no say in these.
    seen: SkipJsonSchema[SeenPassing | None] = None
    is_whole_task: SkipJsonSchema[bool] = False  # No promises were listed, so the task stands as one.


class Review(AnsweringSubmission):
    patch_ok: bool = Field(description="False if you found a defect that must be fixed.")
    test_ok: bool = Field(
        description="False if a needed test is missing, or the change's tests are wrong or miss the fault."
    )
    reasons: str | list[str] = Field(description="Briefly, what you checked and found. Claim nothing more.")
    concerns: list[Concern] = Field([], description="Your findings, at most five.")
    promises: list[PromiseCheck] = Field([], description="Only those to add, or whose test is not as listed.")

    @property
    def approves(self) -> bool:
        """True if the reviewer accepts both the patch and its tests."""
        return self.patch_ok and self.test_ok

    @property
    def text(self) -> str:
        """The reviewer's reasons as one string."""
        return self.reasons if isinstance(self.reasons, str) else "\n".join(self.reasons)


class Choice(Submission):
    candidate: int
    reason: Text


class Diagnosis(Submission):
    agent: str = Field(description="The agent at fault.")
    feedback: Text
    question: str | None = Field(None, description="For the maintainer, if the next try fails too.")


class FixSubmission(AnsweringSubmission, ChangeSubmission):
    command: str | None = Field(description="Runs only the new test. Null if none.")
    test_paths: list[str] = Field(description="The test files that you wrote or changed.")
    is_plan: SkipJsonSchema[bool] = False  # `summary` is a plan, and there is no patch yet.


class SetupSubmission(Submission):
    answers: SkipJsonSchema[list[Answer]] = []
    setup: str | None = Field(None, description="Default: the guessed install.")
    test: Text
    env: list[str] = Field([], description="NAME=value")
    services: list[Literal["postgres", "redis"]] = []

    def as_keys(self) -> dict[str, Any]:
        """Return the non-empty settings as a dict in the form that remend.yml uses."""
        keys: dict[str, Any] = {}
        for name, script in (("setup", self.setup), ("test", self.test)):
            lines = (script or "").strip().splitlines()
            keys[name] = lines if len(lines) > 1 else "".join(lines)
        env = {}
        for assignment in self.env:
            variable, _, setting = assignment.partition("=")
            env[variable] = setting
        keys |= {"env": env, "services": self.services}
        return {name: value for name, value in keys.items() if value}
