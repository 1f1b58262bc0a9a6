"""The branch that a request is to be served on."""

import difflib
from collections.abc import Collection

from agents.errors import InputError
from bot.github import Clone
from bot.triggers.intent import named_branches


def named_base(clone: Clone, words: str) -> str | None:
    """The branch that these words name, if any. Raises InputError for an unknown one, or for several."""
    if not (named := named_branches(words)):
        return None
    branches = clone.branches()
    found = [name for name, is_sure in named.items() if is_sure or name in branches]
    if len(found) > 1:
        raise InputError(
            f"That names the branches `{found[0]}` and `{found[1]}`. Ask for one, then `backport` it."
        )
    return require_branch(found[0], branches) if found else None


def require_branch(name: str, branches: Collection[str]) -> str:
    if name in branches:
        return name
    near = [each for each in branches if each.endswith(name)] or difflib.get_close_matches(name, branches, 3)
    hint = f"Did you mean {' or '.join(f'`{each}`' for each in near[:3])}?" if near else "Check its name."
    raise InputError(f"There is no branch `{name}` in this repository. {hint}")
