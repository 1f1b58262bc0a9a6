"""Self-Fix: when a patch fails its evidence or review, find the agent at fault and replay it."""

from agents.journal import Ending, Feedback, Round, Run, Step
from agents.journal.submissions import Diagnosis
from agents.pipeline import endings
from agents.pipeline.stages import SentBack, Stages, merit
from agents.roles import counterexamples, handoffs
from agents.roles.self_fix import SELF_FIX, objections
from agents.runtime.context import RunContext
from agents.runtime.feedback_targets import Redirected, start_for

FIX_OR_EXPLAIN = (
    "The evidence has the warnings below. Fix each one that is right. "
    "For the others, say in `warnings` why the patch is sound."
)


def play(ctx: RunContext, stages: Stages) -> Ending | None:
    """Run a repair round and return its ending, or None after journalling another round to try again.

    If the patch fails its evidence or review, the Self-Fix agent chooses who must try again, up to the limit
    on tries. The ending is not journalled. Raises Redirected if new feedback has arrived.
    """
    run, at = ctx.run, stages.round.start
    if stages.round.agent != "self-fix":
        try:
            step = stages.play()
        except SentBack as sent:
            _replay(ctx, sent.step, "patch", "reproducer", sent.mistake)
            return None
        ctx.listen()
        if run.waiting:
            raise Redirected
        if not objections(run, step.id):
            return None if _asks_about_warnings(ctx, step) else endings.with_patch(ctx, step)
        # A clean backport is revised only when someone asks.
        if run.task.backport and not any(each.reply for each in run.steps.values()):
            next_step = "Say on its pull request what should change, and Remend revises the patch."
            return endings.with_patch(ctx, step).model_copy(update={"next_step": next_step, "question": None})
        if (tries := len(_rounds(run)) - 1) >= ctx.self_fixes:
            return give_up(ctx, f"Self-Fix reached its limit of {tries}." if tries else "")
        at = step.id
    step = stages.ask(SELF_FIX, at)
    diagnosis = Diagnosis.model_validate(step.submission)
    _replay(
        ctx, step, "self-fix", diagnosis.agent, diagnosis.feedback, counterexamples.describe_findings(run, at)
    )
    return None


def give_up(ctx: RunContext, why: str) -> Ending:
    """Build the ending for a request that stops trying: with its best patch, or else as a failure."""
    run = ctx.run
    if best := best_try(run):
        return endings.with_patch(ctx, best, why)
    return endings.without_patch(run, next(s for s in reversed(run.steps.values()) if s.misfire), why)


def best_try(run: Run) -> Step | None:
    """Return the step of the best patch that has been judged in the current request, or None."""
    rounds = _rounds(run)
    judged = [
        step
        for step in reversed(run.steps.values())
        if step.round in rounds
        and (step.agent == "rebase" or (step.agent in ("review", "solo") and step.submission))
        and run.evidence_at(step.id)
    ]
    return max(judged, key=lambda step: merit(run, step), default=None)


def _rounds(run: Run) -> list[int]:
    """Return the numbers of the last round that Self-Fix did not start, and of all rounds after it."""
    rounds = run.all(Round)
    asked = max(round.number for round in rounds if round.cause != "self-fix")
    return [round.number for round in rounds if round.number >= asked]


def _asks_about_warnings(ctx: RunContext, step: Step) -> bool:
    """Journal a round that asks the solo agent to fix or explain its warnings. Returns whether it did.

    It does so only for a step of that agent with unanswered warnings, and once for each request.
    """
    warnings = ctx.run.warnings_at(step.id)
    was_asked = any(isinstance(e, Feedback) and e.author == handoffs.EVIDENCE for e in ctx.run.request())
    # A new expectation is what the author was told to write, and is the maintainer's to judge.
    is_open = any(not answer and warning.kind != "expectation" for warning, answer in warnings)
    if step.agent != "solo" or was_asked or not is_open:
        return False
    listed = "\n".join(f"{number}. {warning}" for number, (warning, _) in enumerate(warnings, 1))
    _replay(ctx, step, handoffs.EVIDENCE, "solo", FIX_OR_EXPLAIN, listed)
    return True


def _replay(ctx: RunContext, step: Step, author: str, agent: str, text: str, quoted: str = "") -> None:
    """Journal automatic feedback on the patch at `step`, and a Self-Fix round in which `agent` handles it."""
    run = ctx.run
    remark = Feedback(
        id=f"feedback-{len(run.feedback) + 1}",
        author=author,
        text=text,
        target=agent,
        patch=ctx.redact(ctx.files_at(step.id).diff),
        quoted=ctx.redact(quoted),
        automatic=True,
    )
    _, start = start_for(run, agent, step.id)
    round = Round(number=run.next_round, cause="self-fix", agent=agent, start=start, feedback=[remark.id])
    ctx.journal.write(remark, round)
