"""The pipeline: takes a run from the current state of its journal to its next ending."""

from agents.code.ranking.hints import find_hints
from agents.journal import Ending, Hints, Journal, Outcome, Round, Run, Step, WorkerStart
from agents.loop import MAX_MISFIRES
from agents.model import ModelError
from agents.pipeline import acceptance, endings, plan, read_only, self_fix
from agents.pipeline.acceptance import awaits_acceptance
from agents.pipeline.bisecting import bisecting_beside
from agents.pipeline.requests import accept, carry, feedback
from agents.pipeline.setup import start_test_setup
from agents.pipeline.stages import RepeatedPatch, RoundUnfinished, Stages
from agents.runtime.budget import OverBudget
from agents.runtime.context import RunContext
from agents.runtime.feedback_targets import ORDER, READ_ONLY, Redirected, replay_round
from agents.text import clip

__all__ = ["accept", "advance", "answer", "awaits_acceptance", "carry", "fail", "feedback", "stop"]

MAX_CRASHES = 3
GO_ON = "Ask again, and Remend continues from where it left off."
_REWORD = "Ask again in other words, or use another model."
_STOPS = {
    "length": (
        "{model} kept running into its output limit, so the {agent} agent's replies were cut.",
        "Ask for a smaller change, or lower REMEND_MODEL_EFFORT.",
    ),
    "refusal": ("{model} ended the {agent} agent's reply with a refusal.", _REWORD),
    "content_filter": ("The content filter of {model} blocked the {agent} agent's reply.", _REWORD),
}


def advance(ctx: RunContext) -> Ending:
    """Run the agents until the run's current request ends, and return that journalled ending.

    A new run first gets its file hints. Test setup and bisection work in the background. A run that keeps
    crashing its workers fails at once. Raises Cancelled when asked to stop; called again, it repeats no model
    call that was stored.
    """
    run = ctx.run
    if gave_up := start_attempt(ctx.journal):
        return gave_up
    if not run.all(Round):
        _begin(ctx)
    with bisecting_beside(start_test_setup(ctx)) as working:
        return _play_rounds(working)


def _play_rounds(ctx: RunContext) -> Ending:
    """Run rounds until one ends the request, starting a replay whenever feedback redirects the work."""
    run = ctx.run
    while True:
        if not run.round:
            ctx.journal.write(_next_round(run))
        assert run.round
        try:
            if ending := _play(ctx, Stages(ctx, run.round)):
                return ending
        except Redirected:
            ctx.journal.write(replay_round(run, run.waiting, run.tip))


def start_attempt(journal: Journal) -> Ending | None:
    """Journal that a worker is starting. If workers keep crashing, fail the run and return the ending."""
    if journal.run.crashes >= MAX_CRASHES:
        cause = f"The worker crashed {MAX_CRASHES} times at the same step."
        return fail(journal, cause, "See the server's log.")
    journal.write(WorkerStart())
    return None


def stop(journal: Journal, by: str) -> Ending:
    """End the run as stopped by the person `by`, and return the journalled ending."""
    next_step = "Ask again for a verdict." if journal.run.task.verify else GO_ON
    return endings.cut_short(journal, "stopped", f"It was stopped by {by}.", next_step)


def answer(journal: Journal, text: str) -> Ending:
    """End the run with `text` as its answer and without running an agent, since no patch could help."""
    first = ORDER[journal.run.task.workflow][0]
    cause, next_step = "No patch can fix this.", "Nothing was changed."
    ending = Ending(outcome="answered", cause=cause, next_step=next_step, step=None, agent=first, answer=text)
    journal.write(ending)
    return ending


def fail(journal: Journal, cause: str, next_step: str) -> Ending:
    """End the run as failed, and return the journalled ending."""
    return endings.cut_short(journal, "failed", cause, next_step)


def _next_round(run: Run) -> Round:
    """Build the next round for the waiting feedback, without journalling it.

    It implements an approved plan, or only records that weakened tests were accepted, or else reruns the
    agents from the earliest one that the feedback addresses.
    """
    if after_plan := plan.round_after_go_ahead(run):
        return after_plan
    if not acceptance.only_accepts_patch(run, run.waiting):
        return replay_round(run, run.waiting, run.head)
    remarks = [remark.id for remark in run.waiting]
    return Round(number=run.next_round, cause="feedback", agent="evidence", start=run.head, feedback=remarks)


def _begin(ctx: RunContext) -> None:
    """Rank the files that the task is probably about, and journal those hints and the first round.

    The hints get a note if the task has screenshots that the model cannot read.
    """
    task = ctx.run.task
    hints = find_hints(
        ctx.index.at(ctx.repository.tree_of(task.baseline)),
        f"{task.text}\n{task.request}",
        discussion=task.discussion,
        failure=task.check.output if task.check else "",
        places=task.places,
    )
    first = ORDER[task.workflow][0]
    model = ctx.models.for_agent(first)
    notes = []
    if task.images and not model.sees:
        notes.append(f"The screenshots were not read: {model.name} takes no images.")
    early = [remark.id for remark in ctx.run.waiting]
    ctx.journal.write(
        Hints(hints=hints, notes=notes), Round(number=1, cause="task", agent=first, feedback=early)
    )


def _play(ctx: RunContext, stages: Stages) -> Ending | None:
    """Run one round and journal its ending, which a budget limit or a model error also produces.

    Returns None if Self-Fix has started another round instead.
    """
    play = read_only.play if ctx.run.task.workflow in READ_ONLY else self_fix.play
    if ctx.run.planning:
        play = plan.play
    try:
        ending = play(ctx, stages)
    except RepeatedPatch:
        ending = self_fix.give_up(ctx, "Self-Fix stopped, because it led to the same patch again.")
    except RoundUnfinished as unfinished:
        return _unfinished(ctx, stages, unfinished.step)
    except OverBudget as limit:
        return _halt(ctx, stages, "over_budget", str(limit), f"{GO_ON} Each request has a new budget.")
    except ModelError as error:
        return _halt(ctx, stages, "failed", ctx.redact(str(error)), error.next_step)
    if ending:
        ctx.before_ending()
        ctx.journal.write(ending)
    return ending


def _unfinished(ctx: RunContext, stages: Stages, step: Step) -> Ending:
    """Journal and return the ending for an agent that did not submit: it replied, or its replies failed.

    A reply becomes the answer, and failed replies a failure, unless the request already has a patch to
    deliver. If feedback for later agents remains, a round for it is journalled too.
    """
    run = ctx.run
    if step.stop:
        cause, next_step = _STOPS[step.stop]
        return _halt(ctx, stages, "failed", cause.format(model=step.model, agent=step.agent), next_step)
    if step.answer is None:
        error = next((call.result for call in step.calls if call.failed), "It called no tool.")
        cause = f"The {step.agent} agent's last {MAX_MISFIRES} replies could not be used. {clip(error, 600)}"
        return _halt(ctx, stages, "failed", cause, "Ask again with more detail, or use a stronger model.")
    if self_fix.best_try(run) and step.agent != "select":
        # A question in the middle of a repair must not throw away the patch that there is.
        ending = self_fix.give_up(ctx, "").model_copy(update={"question": step.answer})
        ctx.journal.write(ending)
        return ending
    ending = endings.with_answer(step)
    order = ORDER[run.task.workflow]
    given = [
        remark for remark in run.feedback if remark.id in stages.round.feedback or remark in run.request()
    ]
    later = [remark for remark in given if order.index(run.agent_of(remark.target)) > order.index(step.agent)]
    # An answer by one agent does not deal with the remarks for those after it.
    if later and run.result:
        ctx.journal.write(ending, replay_round(run, later, run.head))
    else:
        ctx.journal.write(ending)
    return ending


def _halt(ctx: RunContext, stages: Stages, outcome: Outcome, cause: str, next_step: str) -> Ending:
    """Journal and return the ending of a request that a limit or an error has interrupted.

    It delivers the best patch so far, marked as interrupted. Only without one does it use `outcome` and
    `next_step`.
    """
    if self_fix.best_try(ctx.run):
        ending = self_fix.give_up(ctx, cause).model_copy(update={"interrupted": True})
        ctx.journal.write(ending)
        return ending
    return endings.cut_short(ctx.journal, outcome, cause, next_step, stages.agent)
