"""A run as plain text for a terminal. No text in it can move the cursor or change colours."""

import textwrap
from collections.abc import Iterable

from agents.bisect.record import Bisection
from agents.evidence.record import Evidence
from agents.journal import Run, Step
from agents.text import clip
from bot.render import safe_text
from bot.render.bisections import bisection_facts, bisection_headline
from bot.render.evidence_facts import EvidenceView, label_of, without_facts
from bot.render.publication import DeliveryState
from bot.render.run_kinds import view_of
from bot.render.steps import actions, cost, gist
from bot.render.view import RunView

WIDTH = 100


def step_line(step: Step) -> str:
    done = [f"{act.title} (failed)" if act.call.failed else act.title for act in actions(step)]
    return f"{step.id:<14}{safe_text.shorten(', '.join(done) or gist(step), WIDTH - 16)}"


def terminal(run: Run, delivery: DeliveryState | None = None, commands: str = "") -> str:
    """A run's outcome, evidence, steps and cost as terminal text, without the patch's diff.

    `commands` are shown after the next step, as the way to take it.
    """
    view = view_of(run, delivery)
    status, work = view.status, view.work
    title = view.patch.title if view.patch and not view.earlier_patch else view.title
    said = [
        f"{status.headline}: {safe_text.shorten(title, 80)}",
        view.subject,
        view.conflict.sentence if view.conflict else "",
        view.cause,
        view.answer,
        view.follow_up[1] if view.follow_up else "",
        view.question,
        view.next_step,
        commands,
        view.earlier_patch,
        view.changed,
        view.dropped,
        " ".join(view.unpushed or ()),
        view.ci,
    ]
    parts = [
        *map(_wrap, said),
        *_evidence(view),
        _part(
            "Concerns", (f"{each.path}:{each.line}: {label_of(each)} {each.text}" for each in view.concerns)
        ),
        _part(
            "Review",
            (
                f"{each.path}:{each.line or 1}: {each.text}"
                for each in (view.review.concerns if view.review else ())
            ),
        ),
        f"The pull request's own tests: {_verdict(view.verdict)}" if view.verdict else "",
        _verbatim(view.test[0], f"$ {view.test[1].command}\n{view.test[1].output}") if view.test else "",
        _part(f"Patch ({view.size})", [view.patch.summary] if view.patch else []),
        _part(
            "Findings",
            (f"[{'x' if at == 'done' else ' '}] {f.id} {f.place} {f.rule}" for f, at in work.findings),
        ),
        _part("Steps", map(step_line, work.steps)),
        _part("Self-Fix", (f"to {each.agent}: {each.feedback}" for each in work.diagnoses)),
        _part("Other steps", (step_line(step) for step in run.steps.values() if step not in work.steps)),
        _part("Feedback", (f"{remark.author}: {remark.text}" for remark in view.remarks)),
        _part("Merged", (f"{path}: {how}" for path, how in view.merged.items())),
        _part("Notes", view.notes),
        _verbatim("How the tests run, for .github/remend.yml", run.setup_lines),
        f"Run {run.id} · {_wrap(status.label)} · {status.state.capitalize()} · {cost(run.usage)}",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def verdict_text(evidence: Evidence, next_step: str | None = None) -> str:
    broken = [evidence.regression.output if evidence.regression else ""]
    broken += [check.output for check in evidence.checks if check.status == "broken"]
    view = EvidenceView(evidence)
    parts = [
        _verdict(view),
        _part("Notes", evidence.notes),
        _part("Output", (clip(each, 1500) for each in broken)),
        _part("Next", [next_step or view.next_step]),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def bisection_text(found: Bisection) -> str:
    parts = [
        f"{bisection_headline(found).text}.\n{_wrap(found.cause)}",
        _part("Details", (fact.text for fact in bisection_facts(found))),
        _part("Notes", found.notes),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def progress_line(stage: str) -> str:
    return safe_text.shorten(stage, WIDTH)


def _verdict(view: EvidenceView) -> str:
    opening = f"{view.headline.text}. {without_facts(view.evidence.cause, view.evidence)}"
    return "\n\n".join(filter(None, [_wrap(opening.strip()), *_evidence(view)]))


def _evidence(view: RunView | EvidenceView) -> list[str]:
    evidence = view.evidence
    problem = evidence.problem if evidence else None
    warnings = [(each, f"{each}\n  {answer}" if answer else str(each)) for each, answer in view.warnings]
    accepted = f", accepted by {evidence.accepted_by}" if evidence and evidence.accepted_by else ""
    return [
        _part(f"Weakened tests{accepted}", map(str, evidence.weakened if evidence else [])),
        _part("Changed expectations", (row for each, row in warnings if each.kind == "expectation")),
        _part("Warnings", (row for each, row in warnings if each.kind != "expectation")),
        _part("Evidence", (f"{f.sign} {f.subject} {f.text}".replace("  ", " ", 1) for f in view.facts)),
        _part("Promised behaviour", (f"{each.sign} {each.text}" for each in view.promises)),
        _part("Choices made", view.choices),
        _part("Set-up", [problem.summary, problem.error, problem.config] if problem else []),
    ]


def _part(title: str, rows: Iterable[str]) -> str:
    body = "\n".join(_wrap(row, "  ") for row in rows if row)
    return f"{title}\n{body}" if body else ""


def _verbatim(title: str, lines: str) -> str:
    """For what is to be copied, and so must not be wrapped."""
    return f"{title}\n{textwrap.indent(safe_text.clean(lines).rstrip(), '  ')}" if lines else ""


def _wrap(words: str, indent: str = "") -> str:
    wrapper = textwrap.TextWrapper(WIDTH, indent, indent, break_long_words=False, break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, safe_text.clean(safe_text.cut(words, 6000)).split("\n")))
