"""Reading an issue or a pull request into a task, and beginning its run."""

import base64
from collections.abc import Sequence
from typing import Any

from agents.code.places import Place
from agents.errors import InputError
from agents.journal import Run, Task
from agents.text import clip
from bot import render
from bot.assembly import make_models
from bot.config import load_instructions
from bot.github.models import Comment, Pull
from bot.jobs.state import Destination, Work
from bot.jobs.turn import Turn
from bot.triggers import visible_text

MAX_DISCUSSION = 20_000
MAX_DIFF = 20_000
MAX_PLACES = 100
CLOSED = "The pull request is closed, so nothing was changed."


def for_branch(turn: Turn, number: int | None, text: str, **facts: Any) -> tuple[Work, Run]:
    """A repair of the default branch, which opens a pull request. `facts` are more fields of its task."""
    return _prepare(turn, number, None, text, facts)


def for_pull(turn: Turn, pull: Pull, text: str, **facts: Any) -> tuple[Work, Run]:
    """A repair on top of a pull request's head."""
    if pull.state != "open":
        raise InputError(CLOSED)
    return _prepare(turn, pull.number, pull, text, facts)


def head_of(turn: Turn, pull: Pull) -> str:
    if pull.from_fork:
        return turn.clone.fetch_pull(pull.number)
    return turn.clone.fetch_branch(pull.head.ref)


def fork_point(turn: Turn, base: str, head: str) -> str:
    """Where `head` last met the branch `base`."""
    return turn.repository.merge_base(turn.clone.fetch_branch(base), head)


def conversation(turn: Turn, number: int, text: str, leave_out: int | None = None) -> dict[str, Any]:
    """The fields of a task that come from a thread: what others said, and the screenshots in `text`."""
    comments = turn.github.issues.comments(number)
    said = quote(turn, [comment for comment in comments if comment.id != leave_out])
    shots = turn.github.issues.screenshots(number, text)
    notes = [f"A screenshot was not read: {why}" for why in shots.skipped.values()]
    if comments.cut or len(said) > MAX_DISCUSSION:
        notes.append(f"The discussion was cut to {MAX_DISCUSSION:,} characters from its start and its end.")
    images = [
        f"data:{image.media_type};base64,{base64.b64encode(image.data).decode()}" for image in shots.images
    ]
    return {"discussion": clip(said, MAX_DISCUSSION), "images": images, "notes": notes}


def quote(turn: Turn, comments: Sequence[Comment]) -> str:
    others = [comment for comment in comments if not turn.github.bot.owns(comment.user)]
    return turn.redact(
        "\n\n".join(f"{comment.user.login}: {visible_text(comment.body)}" for comment in others)
    )


def _prepare(
    turn: Turn, number: int | None, pull: Pull | None, text: str, facts: dict[str, Any]
) -> tuple[Work, Run]:
    make_models(turn.settings)  # Without a model, say so now.
    tip, config = turn.default_branch()
    baseline = head_of(turn, pull) if pull else tip
    if pull:
        facts = _with_changes(turn, pull, baseline, facts)
    task = Task(
        text=turn.redact(text),
        baseline=baseline,
        instructions=load_instructions(turn.repository, tip),
        workflow=config.workflow,
        source=f"{turn.name}#{number}" if number else turn.name,
        private=turn.state.repo.private,
        **facts,
    )
    if pull:
        destination = Destination(
            base=pull.base.ref, branch=pull.head.ref, pull=pull.number, own=False, from_fork=pull.from_fork
        )
    else:
        branch = f"remend/{number or 'ci'}-{task.run[:6]}"
        destination = Destination(base=turn.state.repo.default_branch, branch=branch)
    run = Run(task)
    page = render.page_url(run, turn.settings.public_url, turn.settings.private_run_pages)
    delivery = render.Publication(slug=turn.github.bot.slug, page=page)
    work = Work(
        run=run.id, number=number, config=config, destination=destination, delivery=delivery, head=baseline
    )
    return work, run


def _with_changes(turn: Turn, pull: Pull, head: str, facts: dict[str, Any]) -> dict[str, Any]:
    start = fork_point(turn, pull.base.ref, head)
    paths = turn.repository.changed_paths(start, head)
    diff = turn.redact(turn.repository.diff(start, head).decode(errors="replace"))
    places = [Place(path=path, reason="the pull request changes it") for path in paths[:MAX_PLACES]]
    notes = list(facts.get("notes", []))
    if len(diff) > MAX_DIFF or len(paths) > MAX_PLACES:
        notes.append(f"The diff of {len(paths)} files was cut for the agents, who can still read every file.")
    return facts | {
        "diff": clip(diff, MAX_DIFF),
        "places": [*facts.get("places", []), *places],
        "notes": notes,
    }
