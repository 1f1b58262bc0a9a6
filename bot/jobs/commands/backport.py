"""`backport` carries a pull request to other branches: one run, and one pull request, for each."""

from agents.errors import InputError
from agents.evidence.backports import passes_already
from agents.evidence.record import name_some
from agents.journal.task import Backport
from agents.pipeline.host_operations import carry_merged
from bot import render
from bot.github.pulls import PinnedPull
from bot.jobs import base_branches, pinned_commits, tasks
from bot.jobs.authorize import AuthorizedComment
from bot.jobs.context import JobContext
from bot.jobs.pull_changes import PullChangeset, changeset_of
from bot.lifecycle import Goal
from bot.store import NewItem
from bot.triggers.commands import words_of
from merge import TreeMerge, merge_trees

MAX_BRANCHES = 10
MAX_CITED = 20
MAX_AUTHORS = 200


def handle(ctx: JobContext, comment: AuthorizedComment) -> None:
    """Begin a backport run for the first named branch that can take one, and queue the others.

    A branch that is refused gets a reply with the reason. Raises InputError for no branches or too many, or
    if the pull request is missing, was closed unmerged, or was pushed to and merged since the request.
    """
    branches = list(dict.fromkeys(comment.message.command.selectors))
    if not (pull := pinned_commits.pull_of(ctx, comment)):
        raise InputError("There is no pull request here to backport.")
    if not 0 < len(branches) <= MAX_BRANCHES:
        example = f"`@{ctx.github.bot.slug} backport release/2.x`"
        raise InputError(f"Name the branches, {MAX_BRANCHES} at most, as in {example}.")
    if pull.state != "open" and not pull.merged_at:
        raise InputError(
            "This pull request was closed without being merged. Reopen it to have it backported."
        )
    if pull.merged_at and pull.moved:
        raise InputError(
            f"This pull request was pushed to and merged after you asked about `{pull.head.sha[:7]}`. "
            "To backport what was merged, ask again."
        )
    known, change = ctx.clone.branches(), changeset_of(ctx.clone, ctx.github.pulls, pull)
    while branches:
        branch = branches.pop(0)
        try:
            return _begin(ctx, comment, pull, change, base_branches.require_branch(branch, known), branches)
        except InputError as error:
            ctx.comments.reply(
                comment.asker, render.message(render.as_sentence(error)), f"{comment.key}:{branch}"
            )
    return None


def _begin(
    ctx: JobContext,
    comment: AuthorizedComment,
    pull: PinnedPull,
    change: PullChangeset,
    branch: str,
    rest: list[str],
) -> None:
    """Merge the pull request's change onto `branch`, and store a backport run for the result.

    The `rest` of the branches go back in the inbox, in the same transaction. Raises InputError if the
    backport is a duplicate, is not needed, or conflicts with no model to resolve it.
    """
    clone, thread, message = ctx.clone, ctx.thread, comment.message
    _refuse_repeat(ctx, pull, branch)
    original = Backport(
        pull=pull.number,
        title=pull.title,
        branch=branch,
        commits=change.commits[-MAX_CITED:],
        authors=change.authors[:MAX_AUTHORS],
    )
    request = (
        f"Backport this pull request to `{branch}`: do there what it does, and bring nothing else along."
    )
    record, run = tasks.new_run(
        ctx,
        message.number,
        None,
        tasks.subject_of(pull),
        Goal.BACKPORT,
        branch,
        request=request,
        author=message.sender.login,
        backport=original,
    )
    onto = run.task.baseline
    record.destination.from_fork = pull.from_fork and not pull.merged_at
    merged = merge_trees(clone.repository.path, change.start, change.end, onto)
    if merged.clean and merged.tree == clone.repository.tree_of(onto):
        raise InputError(f"`{branch}` has all of this change already, so no pull request was opened.")
    if "anyway" not in words_of(message.command.text.lower()):
        _refuse_needless(ctx, branch, onto, merged, trusted=not record.destination.from_fork)
    if not (merged.clean or ctx.settings.model):
        paths = name_some(dict.fromkeys(f"`{conflict.path}`" for conflict in merged.conflicts), 3)
        raise InputError(
            f"This change conflicts with `{branch}` in {paths}, and no model is set to resolve that. "
            "Set REMEND_MODEL, or backport it by hand."
        )
    record.destination.carried[run.next_step_id("rebase")] = 0
    for entry in carry_merged(run, clone.repository, None, onto, [merged], ()):
        run.add(entry)
    again = message.model_copy(
        update={"command": message.command.model_copy(update={"selectors": tuple(rest), "routed": True})}
    )
    post = [NewItem(thread.lease.thread, again.model_dump_json())] if rest else []
    thread.begin(record, run, comment.item, post)


def _refuse_repeat(ctx: JobContext, pull: PinnedPull, branch: str) -> None:
    """Raise InputError if `branch` is the pull request's own base or head, or has an open backport."""
    if branch == pull.base.ref or (branch == pull.head.ref and not pull.from_fork):
        raise InputError(f"This pull request is itself on `{branch}`. Name another branch.")
    for record in ctx.thread.state.runs:
        earlier = ctx.thread.run(record).task.backport if record.goal == Goal.BACKPORT else None
        is_same = earlier and (earlier.pull, earlier.branch) == (pull.number, branch)
        if is_same and record.pull and ctx.github.pulls.is_open(record.pull):
            raise InputError(
                f"The backport to `{branch}` is open already, as #{record.pull}. Close it to get a new one."
            )


def _refuse_needless(ctx: JobContext, branch: str, onto: str, merged: TreeMerge, trusted: bool) -> None:
    """Raise InputError if the change's tests already pass on `branch` without the change.

    This comes before any model call: a branch that never had the bug often lacks the code, which is a
    conflict.
    """
    with ctx.environments(ctx.default_branch()[1], trusted) as environment:
        tests = passes_already(environment(onto, ()), merged.tree, [each.path for each in merged.conflicts])
    if tests:
        raise InputError(
            f"This change's tests already pass on `{branch}` without it, so no pull request was opened: "
            f"{name_some((f'`{test}`' for test in tests), 3)}. "
            f"To get one all the same, write `@{ctx.github.bot.slug} backport {branch} anyway`."
        )
