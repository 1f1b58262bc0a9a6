"""Builds the ending of a request: one outcome, with its cause and what to do next."""

import os

from agents.journal import Ending, Entry, Journal, Outcome, Patch, Run, Step, StepResults
from agents.journal.submissions import Diagnosis
from agents.roles import handoffs, revisions
from agents.roles.self_fix import objections
from agents.runtime.context import RunContext
from agents.runtime.feedback_targets import first_unfinished
from agents.text import clip
from agents.workspace.files import Files


def with_patch(ctx: RunContext, step: Step, gave_up: str = "") -> Ending:
    """Build the ending that delivers the patch at `step`, without journalling it.

    The step's evidence, which must exist, and its review decide the outcome. A rejected patch, or one that
    weakens tests, comes with a question for the maintainer. `gave_up` says why Self-Fix stopped, if it did.
    """
    run = ctx.run
    evidence, review = run.evidence_at(step.id), run.review_at(step.id)
    assert evidence
    outcome: Outcome = "unverified"
    next_step, question = "Review the patch, or reply to any step to change it.", None
    if against := objections(run, step.id):
        cause = f"{clip(' '.join(against), 1500)} {gave_up}".strip()
        next_step = "Answer the question, and Remend continues."
        question = _question(run, step)
    elif evidence.holds and run.task.findings:
        outcome, cause = "verified", "The analyser no longer reports the findings, and no test broke."
    elif evidence.holds or (evidence.clean and (review or not handoffs.change_at(run, step.id))):
        outcome, cause = evidence.outcome, evidence.cause
    else:
        cause = " ".join(evidence.gaps) or "No test shows that the patch does its job."
        next_step = "Test the patch yourself, or fix what is missing and ask again."
    if evidence.awaits_acceptance:
        question = f"May the existing tests change in this way? {evidence.weakened[0].text}"
        next_step = "Answer `accept` if they may. Otherwise say what should hold, and Remend continues."
    earlier = revisions.reviewed_patch(ctx)
    return Ending(
        outcome=outcome,
        cause=ctx.redact(cause),
        next_step=next_step,
        step=step.id,
        agent=step.agent,
        patch=_patch(ctx, step),
        revised=revisions.compare(ctx, earlier, step.id, ctx.files_at(step.id)) if earlier else None,
        question=question,
    )


def with_answer(step: Step) -> Ending:
    """Build the ending for a step in which an agent replied and changed nothing."""
    cause = f"The {step.agent} agent replied, and changed nothing."
    next_step = "Reply if you want Remend to continue."
    return Ending(
        outcome="answered",
        cause=cause,
        next_step=next_step,
        step=step.id,
        agent=step.agent,
        answer=step.answer,
    )


def without_patch(run: Run, step: Step, gave_up: str) -> Ending:
    """Build the failed ending for a request that produced no patch, with a question for the maintainer."""
    cause = f"{clip(' '.join(objections(run, step.id)), 1500)} {gave_up}".strip()
    next_step, question = "Answer the question, and Remend continues.", _question(run, step)
    return Ending(
        outcome="failed", cause=cause, next_step=next_step, step=step.id, agent=step.agent, question=question
    )


def cut_short(
    journal: Journal, outcome: Outcome, cause: str, next_step: str, agent: str | None = None
) -> Ending:
    """Journal and return an ending at the run's current step, for a stop, a limit or an error.

    Tool calls that never ran get a result, so that the conversation can be continued.
    """
    run = journal.run
    tip = run.steps[run.tip] if run.tip else None
    entries: list[Entry] = []
    if tip and not tip.done:
        calls = [call.model_copy(update={"result": not_run(cause), "failed": True}) for call in tip.calls]
        entries.append(StepResults(step=tip.id, parent=tip.parent, calls=calls))
    agent = agent or _current_agent(run, tip)
    ending = Ending(outcome=outcome, cause=cause, next_step=next_step, step=run.tip, agent=agent)
    journal.write(*entries, ending)
    return ending


def not_run(cause: str) -> str:
    """Return the result text for a tool call that did not run because the run ended first."""
    return f"Not run. {cause}"


def _current_agent(run: Run, tip: Step | None) -> str:
    """Return the name of the agent whose turn it currently is."""
    if run.round and (not tip or tip.round != run.round.number):
        return run.round.agent
    return first_unfinished(run, run.history(run.tip))[0]


def _question(run: Run, step: Step) -> str:
    """Choose the question to ask the maintainer about a patch that failed.

    Self-Fix's own question is preferred. Otherwise it is about a broken test, the reproducer, the review or
    the fault's location.
    """
    evidence, review = run.evidence_at(step.id), run.review_at(step.id)
    diagnoses = [
        e for e in run.request() if isinstance(e, StepResults) and run.steps[e.step].agent == "self-fix"
    ]
    for results in reversed(diagnoses):
        if results.submission and (question := Diagnosis.model_validate(results.submission).question):
            return question
    if evidence and evidence.regression and (broken := evidence.regression.broken):
        return f"May `{broken[0]}` change? It fails with the patch."
    if evidence and evidence.command and not evidence.reproduced:
        return f"Does `{evidence.command}` test the behaviour that you want?"
    if review and not review.approves:
        return f"Is the reviewer's objection right? It is: {clip(review.text, 400)}"
    if context := handoffs.context_at(run, step.id):
        return f"Is `{context.locations[0].path}` the right place for this?"
    return "Where does this belong?"


def _patch(ctx: RunContext, step: Step) -> Patch:
    """Build the Patch record for a step's files, with the author's title and summary."""
    files, change = ctx.files_at(step.id), handoffs.change_at(ctx.run, step.id)
    diff = files.diff
    return Patch(
        baseline=files.baseline,
        tree=files.tree,
        title=change.title if change else ctx.run.task.text.partition("\n")[0],
        summary=change.summary if change else "",
        diff=diff,
        exact_diff=_binary_diff(files) if "\ufffd" in diff else None,
    )


def _binary_diff(files: Files) -> str:
    """Return the files' diff in git's binary patch format, which is ASCII whatever their encoding."""
    options = ("-c", "diff.default.binary=true", "-c", "core.quotePath=true")
    return os.fsdecode(
        files.repository.git(*options, "diff-tree", "-r", "-p", "--binary", files.baseline, files.tree)
    )
