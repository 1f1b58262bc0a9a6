"""Describes how a language writes tests and how its code is traced. Patterns match source text."""

from typing import NamedTuple

NEVER = rb"(?!)"
ASSERTION = (
    rb"\b_?(?i:\w*assert\w*|expect|expect_\w+|check\w*|verify\w*|ensure\w*|should\w*)(?:::<.*>)?\s*[(!]"
)
"""Calls that assert, by the names that every language gives them."""


class Testing(NamedTuple):
    """Patterns that recognise a language's tests, assertions and public declarations."""

    test: bytes
    """The start of a test, its attributes included. The last group that matches is its name."""
    assertion: bytes
    """Matches anywhere in a statement that asserts."""
    tables: frozenset[str]
    """Lists of values, which may be a test's cases."""
    failure: bytes = NEVER
    """Matches in a statement that fails a test, so that the condition around it is the assertion."""
    inline: bytes = NEVER
    """The start of test code inside a file of product code, such as Rust's `#[cfg(test)]`."""
    doctest: bytes = NEVER
    """Matches in documentation that contains a test."""
    public: bytes | None = None
    """The start of a declaration that other packages may use. None if any non-private one is."""
    compiled: bool = False
    """Whether a build finds undefined names, even in code that never runs."""
    builtins: bytes | None = None
    """The names that need no declaration. None where one file cannot tell what is undefined."""
    may_generate: bool = True
    """Whether a runner can report tests for a file that declares none."""


class Tracing(NamedTuple):
    """The code to insert into a language's source files to record which statements run."""

    bodies: frozenset[str]
    """Lists of statements, to which one may be added."""
    record: str
    """A statement that makes the folder `PROBE` in `$REMEND_TRACE`."""
    abort: str
    """A statement that fails the test, without making what follows it unreachable for a compiler."""
    prelude: str = ""
    """The code that `record` and `abort` need at the top of a file."""
    prelude_after: str | None = None
    """The node that must stay above the prelude."""
    wrap: tuple[str, str] | None = None
    """What goes around `record` and a function's body, where that body is one expression."""
    fixed: bytes = NEVER
    """The start of a statement before which nothing may be inserted, such as `super(...)`."""
    constant: bytes = NEVER
    """The start of a function into which nothing may be inserted, such as Rust's `const fn`."""
