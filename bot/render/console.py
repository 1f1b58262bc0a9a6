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
    """One terminal line for a step: its id, then its tool calls, with failed ones marked."""
    done = [f"{act.title} (failed)" if act.call.failed else act.title for act in actions(step)]
    return f"{step.id:<14}{safe_text.shorten(', '.join(done) or gist(step), WIDTH - 16)}"


def terminal(run: Run, delivery: DeliveryState | None = None, commands: str = "") -> str:
    """A run's whole report as terminal text, without the patch's diff.

    It has the headline and next step, evidence, concerns, patch summary, steps, feedback, notes and cost.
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
    concerns = [f"{each.path}:{each.line}: {label_of(each)} {each.text}" for each in view.concerns]
    reviewed = view.review.concerns if view.review else []
    findings = []
    for finding, state in work.findings:
        box = "[x]" if state == "done" else "[ ]"
        findings.append(f"{box} {finding.id} {finding.place} {finding.rule}")
    failing_test = ""
    if view.test:
        caption, test = view.test
        failing_test = _verbatim(caption, f"$ {test.command}\n{test.output}")
    parts = [
        *map(_wrap, said),
        *_evidence(view),
        _section("Concerns", concerns),
        _section("Review", (f"{each.path}:{each.line or 1}: {each.text}" for each in reviewed)),
        f"The pull request's own tests: {_verdict(view.verdict)}" if view.verdict else "",
        failing_test,
        _section(f"Patch ({view.size})", [view.patch.summary] if view.patch else []),
        _section("Findings", findings),
        _section("Steps", map(step_line, work.steps)),
        _section("Self-Fix", (f"to {each.agent}: {each.feedback}" for each in work.diagnoses)),
        _section("Other steps", (step_line(step) for step in run.steps.values() if step not in work.steps)),
        _section("Feedback", (f"{remark.author}: {remark.text}" for remark in view.remarks)),
        _section("Merged", (f"{path}: {how}" for path, how in view.merged.items())),
        _section("Notes", view.notes),
        _verbatim("How the tests run, for .github/remend.yml", run.setup_lines),
        f"Run {run.id} · {_wrap(status.label)} · {status.state.capitalize()} · {cost(run.usage)}",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def verdict_text(evidence: Evidence, next_step: str | None = None) -> str:
    """The verdict of `verify` as terminal text: the evidence, notes, failing output and next step."""
    broken = [evidence.regression.output if evidence.regression else ""]
    broken += [check.output for check in evidence.checks if check.status == "broken"]
    view = EvidenceView(evidence)
    parts = [
        _verdict(view),
        _section("Notes", evidence.notes),
        _section("Output", (clip(each, 1500) for each in broken)),
        _section("Next", [next_step or view.next_step]),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def bisection_text(found: Bisection) -> str:
    """A bisection's result as terminal text: its headline, cause, details and notes."""
    parts = [
        f"{bisection_headline(found).text}.\n{_wrap(found.cause)}",
        _section("Details", (fact.text for fact in bisection_facts(found))),
        _section("Notes", found.notes),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def progress_line(stage: str) -> str:
    """Shorten a progress message to one terminal line with no control characters."""
    return safe_text.shorten(stage, WIDTH)


def _verdict(view: EvidenceView) -> str:
    """A verdict's headline and cause, followed by its evidence sections, as terminal text."""
    opening = f"{view.headline.text}. {without_facts(view.evidence.cause, view.evidence)}"
    return "\n\n".join(filter(None, [_wrap(opening.strip()), *_evidence(view)]))


def _evidence(view: RunView | EvidenceView) -> list[str]:
    """The evidence as titled terminal sections, such as "Warnings". A section with no rows is ""."""
    evidence = view.evidence
    problem = evidence.problem if evidence else None
    warnings = [(each, f"{each}\n  {answer}" if answer else str(each)) for each, answer in view.warnings]
    accepted = f", accepted by {evidence.accepted_by}" if evidence and evidence.accepted_by else ""
    return [
        _section(f"Weakened tests{accepted}", map(str, evidence.weakened if evidence else [])),
        _section("Changed expectations", (row for each, row in warnings if each.kind == "expectation")),
        _section("Warnings", (row for each, row in warnings if each.kind != "expectation")),
        _section("Evidence", (f"{f.sign} {f.subject} {f.text}".replace("  ", " ", 1) for f in view.facts)),
        _section("Promised behaviour", (f"{each.sign} {each.text}" for each in view.promises)),
        _section("Choices made", view.choices),
        _section("Set-up", [problem.summary, problem.error, problem.config] if problem else []),
    ]


def _section(title: str, rows: Iterable[str]) -> str:
    """A titled section with its rows wrapped and indented, or "" if it has no rows."""
    body = "\n".join(_wrap(row, "  ") for row in rows if row)
    return f"{title}\n{body}" if body else ""


def _verbatim(title: str, lines: str) -> str:
    """A titled section that is indented but not wrapped, so that it can be copied. "" if it has no lines."""
    return f"{title}\n{textwrap.indent(safe_text.clean(lines).rstrip(), '  ')}" if lines else ""


def _wrap(words: str, indent: str = "") -> str:
    """Wrap text to the terminal's width, without control characters and cut at 6,000 characters."""
    wrapper = textwrap.TextWrapper(WIDTH, indent, indent, break_long_words=False, break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, safe_text.clean(safe_text.cut(words, 6000)).split("\n")))
