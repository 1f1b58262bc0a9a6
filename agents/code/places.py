"""Places in a repository, as the journal stores them."""

from pydantic import BaseModel, ConfigDict


class Place(BaseModel):
    """A place that a task points at: a commented line, a changed file, an uncommitted file."""

    model_config = ConfigDict(frozen=True)

    path: str
    line: int | None = None
    reason: str


class Hint(BaseModel):
    """A file that a task is likely about, the likeliest place in it, and why."""

    model_config = ConfigDict(frozen=True)

    path: str
    line: int | None = None
    symbol: str | None = None
    reasons: list[str]
    strong: bool = False
    """Does the task point at it, or is it nearly the best guess?"""
