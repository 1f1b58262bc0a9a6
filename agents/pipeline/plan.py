"""A repair that begins with a plan: it stops before the patch, and goes on from there after a go-ahead."""

from collections.abc import Sequence

from agents.journal import Ending, Entry, Feedback, Round, Run, Step
from agents.journal.submissions import FixSubmission
from agents.pipeline.stages import RoundUnfinished, Stages
from agents.roles import handoffs
from agents.roles.planners import PLANNERS, ContextWithPlan
from agents.runtime.context import RunContext
from agents.runtime.feedback_targets import AUTHOR, ORDER, Redirected


def latest_plan(run: Run) -> Ending | None:
    return next((ending for ending in reversed(run.all(Ending)) if ending.is_plan), None)


def play(ctx: RunContext, stages: Stages) -> Ending:
    """Play a round as far as the plan."""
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
    """Address new feedback on a planning run. Only a plan that stands finished can get the go-ahead."""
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
    """If a go-ahead waits, the round in which the author starts from the plan's step."""
    plan = latest_plan(run)
    if not plan or not any(remark.approved_plan for remark in run.waiting):
        return None
    author, remarks = AUTHOR[run.task.workflow], [remark.id for remark in run.waiting]
    return Round(number=run.next_round, cause="feedback", agent=author, start=plan.step, feedback=remarks)


def _text(run: Run, step: Step) -> str:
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
