"""A run as plain text for a terminal. No text in it can move the cursor or change colours."""

import textwrap
from collections.abc import Iterable

from agents.evidence.record import Evidence
from agents.journal import Run, Step
from agents.text import clip
from bot.render import text
from bot.render.steps import actions, cost
from bot.render.verdicts import EvidenceView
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
    parts += [
        *_evidence(view),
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
        _verbatim("How the tests run, for .github/remend.yml", run.setup_lines),
        f"Run {run.id} · {cost(run.usage)}",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def verdict_text(evidence: Evidence) -> str:
    view = EvidenceView(evidence)
    broken = [evidence.regression.output if evidence.regression else ""]
    broken += [check.output for check in evidence.checks if check.status == "broken"]
    parts = [
        _wrap(f"{view.headline}. {view.cause}".strip()),
        *_evidence(view),
        _part("Notes", evidence.notes),
    ]
    return "\n\n".join(filter(None, [*parts, _part("Output", (clip(each, 1500) for each in broken))])) + "\n"


def progress_line(stage: str) -> str:
    return text.shorten(stage, WIDTH)


def _evidence(view: RunView | EvidenceView) -> list[str]:
    evidence = view.evidence
    problem = evidence.problem if evidence else None
    warnings = [(each, f"{each}\n  {answer}" if answer else str(each)) for each, answer in view.warnings]
    return [
        _part("Weakened tests", map(str, evidence.weakened if evidence else [])),
        _part("Changed expectations", (row for each, row in warnings if each.kind == "expectation")),
        _part("Warnings", (row for each, row in warnings if each.kind != "expectation")),
        _part("Evidence", (f"{f.sign} {f.subject} {f.text}".replace("  ", " ", 1) for f in view.facts)),
        _part("Set-up", [problem.summary, problem.error, problem.config] if problem else []),
    ]


def _part(title: str, rows: Iterable[str]) -> str:
    body = "\n".join(_wrap(row, "  ") for row in rows if row)
    return f"{title}\n{body}" if body else ""


def _verbatim(title: str, lines: str) -> str:
    """For what is to be copied, and so must not be wrapped."""
    return f"{title}\n{textwrap.indent(text.clean(lines).rstrip(), '  ')}" if lines else ""


def _wrap(words: str, indent: str = "") -> str:
    wrapper = textwrap.TextWrapper(WIDTH, indent, indent, break_long_words=False, break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, text.clean(text.cut(words, 6000)).split("\n")))
