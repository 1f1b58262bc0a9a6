"""A repair that begins with a plan: it stops before the patch, and continues once the plan is approved."""

from collections.abc import Sequence

from agents.journal import Ending, Entry, Feedback, Round, Run, Step
from agents.journal.submissions import FixSubmission
from agents.pipeline.stages import RoundUnfinished, Stages
from agents.roles import handoffs
from agents.roles.planners import PLANNERS, ContextWithPlan
from agents.runtime.context import RunContext
from agents.runtime.feedback_targets import AUTHOR, ORDER, Redirected


def latest_plan(run: Run) -> Ending | None:
    """Return the run's latest ending that presents a plan, or None."""
    return next((ending for ending in reversed(run.all(Ending)) if ending.is_plan), None)


def play(ctx: RunContext, stages: Stages) -> Ending:
    """Run a round up to the planning agent, and return an unjournalled ending that presents its plan.

    Raises RoundUnfinished if no plan is submitted, and Redirected if new feedback has arrived.
    """
    at = stages.round.start
    if stages.round.agent == "reproducer":
        at = stages.prepare("reproducer", at).id
    step = stages.ask(PLANNERS[ctx.run.task.workflow], at)
    if step.submission is None:
        raise RoundUnfinished(step)
    ctx.listen()
    if ctx.run.waiting:
        raise Redirected
    return Ending(
        outcome="answered",
        cause="A plan was asked for.",
        next_step="Nothing was changed. Give the go-ahead, or say what should differ.",
        step=step.id,
        agent=step.agent,
        answer=ctx.redact(_text(ctx.run, step)),
        is_plan=True,
    )


def as_replies(run: Run, entries: Sequence[Entry], go_ahead: bool) -> list[Entry]:
    """Return the entries with their feedback retargeted for a run that is still planning.

    With `go_ahead` and a finished plan, feedback approves the plan and goes to the author. Otherwise feedback
    for a later agent goes to the planner.
    """
    workflow, plan = run.task.workflow, latest_plan(run)
    planner, order = PLANNERS[workflow].name, ORDER[workflow]
    replies = []
    for entry in entries:
        if isinstance(entry, Feedback):
            if go_ahead and plan and not run.busy:
                entry = entry.model_copy(update={"target": AUTHOR[workflow], "approved_plan": plan.answer})
            elif order.index(run.agent_of(entry.target)) > order.index(planner):
                entry = entry.model_copy(update={"target": planner})
        replies.append(entry)
    return replies


def round_after_go_ahead(run: Run) -> Round | None:
    """Return the round in which the author implements the plan, or None if no approval is waiting."""
    plan = latest_plan(run)
    if not plan or not any(remark.approved_plan for remark in run.waiting):
        return None
    author, remarks = AUTHOR[run.task.workflow], [remark.id for remark in run.waiting]
    return Round(number=run.next_round, cause="feedback", agent=author, start=plan.step, feedback=remarks)


def _text(run: Run, step: Step) -> str:
    """Return the plan that a step submitted as Markdown, with the places to change and the test."""
    if step.agent == "solo":
        return FixSubmission.model_validate(step.submission).summary
    context, test = ContextWithPlan.model_validate(step.submission), handoffs.reproduction_at(run, step.id)
    places = []
    for location in context.locations:
        symbol = f", `{location.symbol}`" if location.symbol else ""
        places.append(f"- `{location.path}`{symbol}: {location.intent}")
    parts = [context.plan, "It would change:", "\n".join(places)]
    if test and test.command:
        parts.append(f"The test for it is `{test.command}`. {test.summary}")
    elif test:
        parts.append(f"No test shows it yet. {test.summary}")
    return "\n\n".join(filter(None, parts))
