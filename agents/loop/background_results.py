"""Tells an agent the results of background work: test setup, the baseline's tests and bisection."""

from collections.abc import Collection

from agents.bisect.record import CommitInfo
from agents.evidence.record import name_some
from agents.roles.prompts import data
from agents.runtime.context import ToolContext

SETUP, FAILING = "setup", "failing-tests"
MAX_NAMED = 10
MAX_CULPRIT_DIFF = 12_000


def news(ctx: ToolContext, heard: Collection[str]) -> dict[str, str]:
    """Return prompt text for each background result that is not in `heard`, by the key to record it under."""
    items = {}
    if SETUP not in heard and ctx.run.setup_lines:
        items[SETUP] = f"Tests now run in another way.\n{ctx.environment.describe()}"
    if FAILING not in heard and (failing := ctx.environment.baseline_tests.failing):
        names = data(name_some(failing, MAX_NAMED), "tests", 2000)
        items[FAILING] = f"These tests fail without any change.\n{names}"
    bisected = ctx.run.bisected_at(ctx.at)
    if bisected and (culprit := bisected.result.culprit):
        name = f"culprit-{culprit.id}"
        if name not in heard:
            items[name] = _about_culprit(ctx, culprit)
    return items


def _about_culprit(ctx: ToolContext, culprit: CommitInfo) -> str:
    """Describe the commit that introduced the bug for a prompt, with its message and diff."""
    diff = ctx.files.repository.git("diff-tree", "-p", "--find-renames", f"{culprit.id}^", culprit.id)
    return (
        f"This is a regression: the reproducer fails at commit {culprit.short_id}, and passes at its parent. "
        "Keep what that commit set out to do. `git show` has whatever is cut from its diff.\n"
        f"{data(culprit.message, 'commit message')}\n"
        f"{data(diff.decode(errors='replace'), 'commit diff', MAX_CULPRIT_DIFF)}"
    )
