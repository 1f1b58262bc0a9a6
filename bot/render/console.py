"""A run as plain text for a terminal. No text in it can move the cursor or change colours."""

import textwrap
from collections.abc import Iterable

from agents.journal import Run, Step
from bot.render import text
from bot.render.steps import actions, cost
from bot.render.view import RunView

WIDTH = 100


def step_line(step: Step) -> str:
    done = [f"{act.title} (failed)" if act.call.failed else act.title for act in actions(step)]
    idle = (
        "carried the patch onto the moved code"
        if step.merge
        else "no tool call"
        if step.reply
        else "no model call"
    )
    return f"{step.id:<14}{text.shorten(', '.join(done) or idle, WIDTH - 16)}"


def terminal(run: Run) -> str:
    """The outcome, the evidence, the steps and the cost. The patch is the caller's to print."""
    view = RunView(run)
    ending = run.ending if view.outcome else None
    parts = [f"{view.headline}: {text.shorten(view.patch.title if view.patch else view.title, 80)}"]
    if ending and view.ending:
        said = [view.cause, ending.answer, ending.question, view.ending.next_step]
        parts += [_wrap(each) for each in said if each]
    facts = (f"{fact.sign} {fact.subject} {fact.text}".replace("  ", " ", 1) for fact in view.facts)
    problem = view.evidence.problem if view.evidence else None
    parts += [
        _part("Evidence", facts),
        _part("Set-up", [problem.summary, problem.error, problem.config] if problem else []),
        _part(f"Patch ({view.size})", [view.patch.summary] if view.patch else []),
        _part(
            "Findings",
            (f"[{'x' if at == 'done' else ' '}] {f.id} {f.place} {f.rule}" for f, at in view.findings),
        ),
        _part("Steps", map(step_line, view.steps)),
        _part("Self-Fix", (f"to {each.agent}: {each.feedback}" for each in view.diagnoses)),
        _part("Other steps", (step_line(step) for step in run.steps.values() if step not in view.steps)),
        _part("Feedback", (f"{remark.author}: {remark.text}" for remark, _ in view.remarks)),
        _part("Merged", (f"{path}: {how}" for path, how in view.merged.items())),
        _part("Notes", view.notes),
        f"Run {run.id} · {cost(run.usage)}",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _part(title: str, rows: Iterable[str]) -> str:
    body = "\n".join(_wrap(row, "  ") for row in rows if row)
    return f"{title}\n{body}" if body else ""


def _wrap(words: str, indent: str = "") -> str:
    wrapper = textwrap.TextWrapper(WIDTH, indent, indent, break_long_words=False, break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, text.clean(text.cut(words, 6000)).split("\n")))
