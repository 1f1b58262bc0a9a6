"""The trees that a review compares. A repair's patch and anyone's pull request differ only in these."""

import posixpath
import re
from dataclasses import dataclass

from agents.evidence import Evidence
from agents.evidence.change import Change
from agents.runtime.context import ToolContext
from agents.workspace.repository import Changes, Repository


@dataclass(frozen=True)
class ReviewTrees:
    """The old and new code of a review, its evidence, and the reviewer's own files."""

    ctx: ToolContext
    old: str
    """The commit that the change starts from."""
    new: str
    """The code under review, with none of the reviewer's own files."""
    evidence: Evidence

    @classmethod
    def of(cls, ctx: ToolContext) -> "ReviewTrees":
        """Build the trees for the task's pull request, or else for the run's patch at the current step."""
        if pull := ctx.run.task.review:
            return cls(ctx, pull.base, ctx.files.baseline, pull.evidence)
        evidence = ctx.run.evidence_at(ctx.at)
        assert evidence
        return cls(ctx, ctx.files.baseline, ctx.run_context.files_at(ctx.at).tree, evidence)

    @property
    def repository(self) -> Repository:
        """The git repository that holds the trees."""
        return self.ctx.files.repository

    @property
    def drafts(self) -> Change:
        """The files that the reviewer has written, as a change on top of the code under review."""
        return Change(self.repository, self.new, self.ctx.files.tree)

    def drafts_for(self, command: str) -> Changes:
        """Return the reviewer's files that a command needs, without scratch files or unrelated tests."""
        drafts, words = self.drafts, set(re.findall(r"[\w-]+", command))
        named = {path for path in drafts.files if stem_of(path) in words}
        with_tests = {test.path for test in drafts.edits.written}
        for_others = with_tests - named if named & with_tests else set()
        paths = (named | set(drafts.test_paths)) - for_others
        return {path: drafts.files[path].new_file for path in sorted(paths)}

    def new_with(self, drafts: Changes) -> str:
        """Return the tree of the code under review with these files added."""
        return self.repository.tree_with(self.new, drafts)

    def old_with(self, drafts: Changes) -> str:
        """Return the tree of the old code with the change's tests and these files, to run the same tests."""
        whole = Change(self.repository, self.old, self.new_with(drafts))
        existing = self.repository.entries(self.new)
        added = {path: file for path, file in drafts.items() if path not in existing}
        return self.repository.tree_with(whole.base_with_tests(whole.test_paths), added)


def stem_of(path: str) -> str:
    """Return a path's file name up to its first dot."""
    return posixpath.basename(path).partition(".")[0]
