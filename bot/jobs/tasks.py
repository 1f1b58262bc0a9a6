"""Reading an issue or a pull request into the task of a new run."""

from collections.abc import Sequence

from agents.code.places import Place
from agents.errors import InputError
from agents.journal import FailingCommand, Run, Task
from agents.journal.task import Backport
from agents.reports.finding import Finding
from agents.text import clip
from agents.text.redaction import Redactor
from bot.config.assembly import make_models
from bot.config.remend_yml import Config, load_conventions
from bot.github import Clone
from bot.github.models import Pull
from bot.github.pulls import PinnedPull
from bot.jobs.authorize import AuthorizedComment
from bot.jobs.context import JobContext
from bot.jobs.discussion import Discussion, DiscussionReader
from bot.jobs.thread_state import Destination, LiveComment, RunRecord
from bot.lifecycle import Goal
from bot.triggers import visible_text

MAX_DIFF = 20_000
MAX_PLACES = 100


def subject_of(pull: Pull) -> str:
    """Return a pull request's title and body as one text, without hidden text."""
    return f"{visible_text(pull.title)}\n\n{visible_text(pull.body)}".strip()


def run_for(
    ctx: JobContext,
    comment: AuthorizedComment,
    pull: PinnedPull | None,
    text: str,
    goal: Goal = Goal.REPAIR,
    base: str | None = None,
    *,
    words: str | None = None,
    places: Sequence[Place] = (),
) -> tuple[RunRecord, Run]:
    """Build the record and run for a person's request, with its discussion, without storing them.

    `text` is the issue's text, and `words` replaces the comment's. Without `pull` or `base`, the configured
    base branch is used. Raises InputError if that does not exist, or if no model is set.
    """
    make_models(ctx.settings)  # Before anything is downloaded for it.
    message, story = comment.message, DiscussionReader(ctx.github, ctx.redact, comment, ()).first()
    request = "" if message.source == "issue" else ctx.redact(words or message.command.text)
    default_branch = ctx.default_branch()
    if not (pull or base):
        _, config = default_branch
        base = config.base
        if base and not ctx.clone.tip(base):
            raise InputError(
                f"There is no branch `{base}`, which `base` in remend.yml names. Fix that, and ask again."
            )
    record, run = new_run(
        ctx,
        message.number,
        pull,
        text,
        goal,
        base,
        author=message.sender.login,
        request=request,
        story=story,
        places=places,
        default_branch=default_branch,
    )
    record.story = story.keys
    return record, run


def new_run(
    ctx: JobContext,
    number: int | None,
    pull: PinnedPull | None,
    text: str,
    goal: Goal = Goal.REPAIR,
    base: str | None = None,
    *,
    author: str = "",
    request: str = "",
    story: Discussion | None = None,
    places: Sequence[Place] = (),
    notes: Sequence[str] = (),
    check: FailingCommand | None = None,
    findings: Sequence[Finding] = (),
    backport: Backport | None = None,
    default_branch: tuple[str, Config] | None = None,
) -> tuple[RunRecord, Run]:
    """Build a record and run on top of `pull`, or else of `base` or the default branch.

    Neither is stored. `default_branch` is its tip and configuration, if the caller has just fetched them.
    """
    tip, config = default_branch or ctx.default_branch()
    repo, clone = ctx.thread.state.repo, ctx.clone
    if pull:
        baseline = clone.fetch_head(pull)
    elif base:
        baseline = clone.fetch_branch(base)
    else:
        baseline = tip
    workflow = {Goal.REPRODUCE: "reproduce", Goal.REVIEW: "review"}.get(goal, config.workflow)
    story, conventions = story or Discussion(), load_conventions(clone.repository, tip)
    task = Task(
        text=ctx.redact(text),
        baseline=baseline,
        workflow=workflow,
        source=f"{repo.full_name}#{number}" if number else repo.full_name,
        private=repo.private,
        instruction_files=conventions["instruction_files"],
        titles=conventions["titles"],
        author=author,
        request=request,
        discussion=story.text,
        images=story.images,
        places=list(places),
        notes=[*story.notes, *notes],
        check=check,
        findings=list(findings),
        backport=backport,
    )
    if pull:
        task = _with_changes(ctx.clone, ctx.redact, pull, task, with_diff=goal != Goal.REVIEW)
    destination = Destination(base=base or repo.default_branch, head=baseline)
    if pull:
        destination = Destination(
            base=pull.base.ref, branch=pull.head.ref, from_fork=pull.from_fork, head=baseline
        )
    record = RunRecord(
        run=task.run,
        goal=goal,
        pull=pull.number if pull else None,
        own=not pull and goal != Goal.REPRODUCE,
        told_to_wait=ctx.thread.state.told_to_wait,
        config=config,
        destination=destination,
        comment=LiveComment(number=number),
    )
    return record, Run(task)


def _with_changes(clone: Clone, redact: Redactor, pull: PinnedPull, task: Task, with_diff: bool) -> Task:
    """Return the task with the pull request's changed files as places, and optionally its diff."""
    head = task.baseline
    start = clone.fork_point(pull.base.ref, head)
    paths = clone.repository.changed_paths(start, head)
    diff = redact(clone.repository.diff(start, head).decode(errors="replace")) if with_diff else ""
    places = [Place(path=path, reason="the pull request changes it") for path in paths[:MAX_PLACES]]
    notes = list(task.notes)
    if len(diff) > MAX_DIFF or len(paths) > MAX_PLACES:
        notes.append(f"The diff of {len(paths)} files was cut for the agents, who can still read every file.")
    return task.model_copy(
        update={"diff": clip(diff, MAX_DIFF), "places": task.places + places, "notes": notes}
    )
