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
    ctx: ToolContext
    old: str
    """The commit that the change starts from."""
    new: str
    """The code under review, with none of the reviewer's own files."""
    evidence: Evidence

    @classmethod
    def of(cls, ctx: ToolContext) -> "ReviewTrees":
        if pull := ctx.run.task.review:
            return cls(ctx, pull.base, ctx.files.baseline, pull.evidence)
        evidence = ctx.run.evidence_at(ctx.at)
        assert evidence
        return cls(ctx, ctx.files.baseline, ctx.run_context.files_at(ctx.at).tree, evidence)

    @property
    def repository(self) -> Repository:
        return self.ctx.files.repository

    @property
    def drafts(self) -> Change:
        """What the reviewer has written."""
        return Change(self.repository, self.new, self.ctx.files.tree)

    def drafts_for(self, command: str) -> Changes:
        """The reviewer's files that a command needs: not its probes, nor its tests for other commands."""
        drafts, words = self.drafts, set(re.findall(r"[\w-]+", command))
        named = {path for path in drafts.files if stem_of(path) in words}
        with_tests = {test.path for test in drafts.edits.written}
        for_others = with_tests - named if named & with_tests else set()
        paths = (named | set(drafts.test_paths)) - for_others
        return {path: drafts.files[path].new_file for path in sorted(paths)}

    def new_with(self, drafts: Changes) -> str:
        return self.repository.tree_with(self.new, drafts)

    def old_with(self, drafts: Changes) -> str:
        """The old code with the change's tests and these files, so that both sides run the same tests."""
        whole = Change(self.repository, self.old, self.new_with(drafts))
        existing = self.repository.entries(self.new)
        added = {path: file for path, file in drafts.items() if path not in existing}
        return self.repository.tree_with(whole.base_with_tests(whole.test_paths), added)


def stem_of(path: str) -> str:
    return posixpath.basename(path).partition(".")[0]
