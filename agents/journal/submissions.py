"""What each agent hands in. These are the arguments of its `submit_` tool: the model reads them."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, StringConstraints
from pydantic.json_schema import SkipJsonSchema

from agents.evidence.record import FailingTest

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Answer(BaseModel):
    feedback: str = Field(description="The remark's id, such as feedback-2.")
    status: Literal["done", "declined", "question"]
    text: Text = Field(description="What you changed, why you did not, or what you need to know.")


class WarningAnswer(BaseModel):
    warning: int = Field(description="Its number.")
    text: Text = Field(description="For the maintainer: why the patch is sound there, or what is wrong.")


class Note(BaseModel):
    path: str
    line: int | None = Field(None, description="In the file as it stands with the patch.")
    text: Text


class Location(BaseModel):
    path: str
    symbol: str | None = Field(
        None, description="A function, Class.method or type. Leave out for the whole file."
    )
    line: int | None = Field(None, description="In a long function or file, the line that matters most.")
    intent: Text = Field(description="What this code is meant to do, and how it falls short now.")


class Submission(BaseModel):
    answers: list[Answer] = Field([], description="One for each person's remark that you dealt with.")


class Answering(Submission):
    warnings: list[WarningAnswer] = Field([], description="One for each warning that you were shown.")


class Reproduction(Submission):
    command: str | None = Field(
        description="Runs only the failing test, from the root. Null if there is none."
    )
    summary: Text = Field(description="What the test shows, or why there is none.")


class Context(Submission):
    locations: list[Location] = Field(min_length=1, max_length=12)


class Change(Submission):
    title: Text = Field(description="A commit subject: imperative, under 70 characters.")
    summary: Text = Field(
        description="For the maintainer: the cause, and what the whole patch does about it."
    )
    notes: list[Note] = Field(
        [], description="The reason for a line that neither the diff nor the summary explains. Usually none."
    )
    revision: str | None = Field(
        None, description="After feedback: a commit subject for this revision alone."
    )


class Edit(Change):
    reproducer_mistake: str | None = Field(
        None, description="Only to send the reproducer back, with no patch: what is wrong in its files."
    )


class Verdicts(Answering):
    patch_ok: bool
    test_ok: bool
    reasons: str | list[str] = Field(
        description="Why, for each verdict. For a rejection: the input that goes wrong."
    )

    @property
    def approves(self) -> bool:
        return self.patch_ok and self.test_ok

    @property
    def text(self) -> str:
        return self.reasons if isinstance(self.reasons, str) else "\n".join(self.reasons)


class Review(Verdicts):
    concerns: list[Note] = Field([], description="Lines that the maintainer should look at. Usually none.")


class Concern(Note):
    kind: Literal["bug", "question"] = "bug"
    command: str | None = Field(None, description="For a bug: runs only your failing test, from the root.")
    suggestion: str | None = Field(None, description="The whole lines to put in place of line to end_line.")
    end_line: int | None = None
    # What running the command showed. The model has no say in these.
    test: SkipJsonSchema[FailingTest | None] = None
    regression: SkipJsonSchema[bool] = False

    @property
    def last_line(self) -> int:
        return max(self.line or 0, self.end_line or 0)

    @property
    def suggested_lines(self) -> list[str]:
        return self.suggestion.removesuffix("\n").split("\n") if self.suggestion else []


class PullReview(Verdicts):
    concerns: list[Concern] = Field([], max_length=10, description="The worst first. Often none.")


class Choice(Submission):
    candidate: int = Field(description="The number in its heading.")
    reason: Text


class Diagnosis(Submission):
    agent: str = Field(description="The earliest agent whose work must change.")
    feedback: Text = Field(
        description="To that agent: what went wrong, how you know, and what to do instead."
    )
    question: str | None = Field(
        None, description="The one thing to ask the maintainer if the next try fails too."
    )


class Fix(Answering, Change):
    command: str | None = Field(description="Runs only the new test, from the root. Null if there is none.")
    test_paths: list[str] = Field(description="The test files that you wrote or changed for it.")


class Commands(Submission):
    answers: SkipJsonSchema[list[Answer]] = []
    setup: str | None = Field(
        None, description="Installs what tests need. Leave out to keep the guessed one."
    )
    test: Text = Field(description="Builds what must be built, and runs the whole suite.")
    env: list[str] = Field([], description="Variables for both, each as NAME=value, taken literally.")
    services: list[Literal["postgres", "redis"]] = Field([], description="Servers that tests need.")

    def as_keys(self) -> dict[str, Any]:
        """As they are written in remend.yml."""
        scripts = {
            name: (text or "").strip().splitlines() for name, text in self if name in ("setup", "test")
        }
        keys: dict[str, Any] = {
            name: lines if lines[1:] else "".join(lines) for name, lines in scripts.items()
        }
        keys |= {"env": dict(pair.partition("=")[::2] for pair in self.env), "services": self.services}
        return {name: value for name, value in keys.items() if value}
