"""Ranks the files of a user's clone that an issue is likely about, with no model."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from agents.code.ranking.hints import Hint, find_hints
from agents.code.search.code_view import Index
from agents.errors import InputError
from agents.workspace.git import GitError
from bot.config.settings import Settings
from bot.local.clone import open_clone
from bot.local.git import root_of
from bot.local.revisions import commit_of
from bot.local.working_copy import WorkingCopy


class FileRanking(NamedTuple):
    """The files that an issue is likely about, best first."""

    commit: str
    """The commit that was searched, or that the working copy is on."""
    files: list[Hint]

    def as_json(self) -> dict[str, Any]:
        """The object that `remend locate --json` prints."""
        return {"commit": self.commit, "files": [hint.model_dump() for hint in self.files]}


def locate(settings: Settings, folder: Path, issue: str, revision: str | None, limit: int) -> FileRanking:
    """Rank up to `limit` files that an issue is likely about, at `revision` or else in the working copy.

    With a `revision`, the repository may be bare.
    """
    with open_clone(folder if revision else root_of(folder), settings) as clone:
        commit = commit_of(clone.git, revision or "HEAD")
        with suppress(InputError):  # Files that cannot be fetched are still ranked by their names.
            clone.fetch_missing(commit)
        searched = commit if revision else WorkingCopy(clone).tree()
        try:
            index = Index(clone.repository, settings.cache / "index")
            return FileRanking(commit, find_hints(index.at(searched), issue, limit=limit))
        except GitError as error:
            raise InputError(f"cannot read {folder}: {str(error).splitlines()[-1]}") from None
