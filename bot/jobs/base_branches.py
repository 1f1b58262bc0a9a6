"""Finds and validates the base branch that a request names."""

import difflib
from collections.abc import Collection

from agents.errors import InputError
from agents.roles.route import Route
from bot.github import Clone
from bot.triggers.commands import words_of


def named_base(clone: Clone, route: Route) -> str | None:
    """Return the branch that a request's route names, or None.

    Raises InputError for several, or for an unknown one, unless the name was only the router's guess.
    """
    if not (named := words_of(route.branch or "")):
        return None
    branches = clone.branches()
    found = [name for name in named if name in branches or not route.branch_is_guess]
    if len(found) > 1:
        raise InputError(
            f"That names the branches `{found[0]}` and `{found[1]}`. Ask for one, then `backport` it."
        )
    return require_branch(found[0], branches) if found else None


def require_branch(name: str, branches: Collection[str]) -> str:
    """Return `name` if it is among `branches`, or raise an InputError that suggests similar ones."""
    if name in branches:
        return name
    near = [each for each in branches if each.endswith(name)] or difflib.get_close_matches(name, branches, 3)
    suggestions = " or ".join(f"`{each}`" for each in near[:3])
    hint = f"Did you mean {suggestions}?" if near else "Check its name."
    raise InputError(f"There is no branch `{name}` in this repository. {hint}")
