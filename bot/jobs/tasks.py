"""Reading an issue or a pull request into the task of a new run."""

import base64
from collections.abc import Sequence
from typing import Any

from agents.code.places import Place
from agents.errors import InputError
from agents.journal import Run, Task
from agents.redaction import Redactor
from agents.text import clip
from bot.assembly import make_models
from bot.config import load_conventions
from bot.github import Clone, Repo
from bot.github.models import Comment, Pull
from bot.jobs.context import JobContext
from bot.jobs.state import Destination, LiveComment, RunRecord
from bot.triggers import visible_text

MAX_DISCUSSION = 20_000
MAX_DIFF = 20_000
MAX_PLACES = 100
CLOSED = "The pull request is closed, so nothing was changed."


def open_pull(github: Repo, number: int) -> Pull:
    if (pull := github.pulls.get(number)).state != "open":
        raise InputError(CLOSED)
    return pull


def new_run(
    ctx: JobContext, number: int | None, pull: Pull | None, text: str, **facts: Any
) -> tuple[RunRecord, Run]:
    """A repair on top of `pull`, or else of the default branch. `facts` are more fields of its task."""
    make_models(ctx.settings)  # Without a model, say so now.
    tip, config = ctx.default_branch()
    repo, baseline = ctx.thread.state.repo, ctx.clone.fetch_head(pull) if pull else tip
    task = Task(
        text=ctx.redact(text),
        baseline=baseline,
        **load_conventions(ctx.clone.repository, tip),
        workflow=config.workflow,
        source=f"{repo.full_name}#{number}" if number else repo.full_name,
        private=repo.private,
        **(_with_changes(ctx.clone, ctx.redact, pull, baseline, facts) if pull else facts),
    )
    destination = Destination(base=repo.default_branch, head=baseline)
    if pull:
        destination = Destination(
            base=pull.base.ref, branch=pull.head.ref, from_fork=pull.from_fork, head=baseline
        )
    record = RunRecord(
        run=task.run,
        pull=pull and pull.number,
        own=not pull,
        config=config,
        destination=destination,
        comment=LiveComment(number=number),
    )
    return record, Run(task)


def conversation(
    github: Repo, redact: Redactor, number: int, text: str, leave_out: int | None
) -> dict[str, Any]:
    """The fields of a task that come from a thread: what others said, and the screenshots in `text`."""
    comments = github.issues.comments(number)
    discussion = redact(quote([c for c in comments if c.id != leave_out and not github.bot.owns(c.user)]))
    shots = github.issues.screenshots(number, text)
    notes = [f"A screenshot was not read: {why}" for why in shots.skipped.values()]
    if comments.cut or len(discussion) > MAX_DISCUSSION:
        notes.append(f"The discussion was cut to {MAX_DISCUSSION:,} characters from its start and its end.")
    images = [
        f"data:{image.media_type};base64,{base64.b64encode(image.data).decode()}" for image in shots.images
    ]
    return {"discussion": clip(discussion, MAX_DISCUSSION), "images": images, "notes": notes}


def quote(comments: Sequence[Comment]) -> str:
    return "\n\n".join(f"{comment.user.login}: {visible_text(comment.body)}" for comment in comments)


def _with_changes(
    clone: Clone, redact: Redactor, pull: Pull, head: str, facts: dict[str, Any]
) -> dict[str, Any]:
    start = clone.fork_point(pull.base.ref, head)
    paths = clone.repository.changed_paths(start, head)
    diff = redact(clone.repository.diff(start, head).decode(errors="replace"))
    places = [Place(path=path, reason="the pull request changes it") for path in paths[:MAX_PLACES]]
    notes = list(facts.get("notes", []))
    if len(diff) > MAX_DIFF or len(paths) > MAX_PLACES:
        notes.append(f"The diff of {len(paths)} files was cut for the agents, who can still read every file.")
    return facts | {"diff": clip(diff, MAX_DIFF), "places": facts.get("places", []) + places, "notes": notes}
