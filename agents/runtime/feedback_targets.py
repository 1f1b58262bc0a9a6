"""Decides which agent gets a piece of feedback, and which step the replay starts from."""

from collections.abc import Sequence

from agents.errors import InputError
from agents.journal import Feedback, Round, Run, Step

STAGES = {
    "staged": ("reproducer", "context", "patch", "evidence", "review", "select"),
    "solo": ("solo", "evidence"),
    "reproduce": ("reproducer",),
    "bisect": ("reproducer", "bisect"),
    "review": ("review",),
    "verify": ("evidence",),
}
"""The stages of each workflow in order, as the pipeline runs them and as users are shown them."""
ORDER = {
    workflow: [*(stage for stage in stages if stage not in ("evidence", "bisect")), "self-fix"]
    for workflow, stages in STAGES.items()
}
"""The agents of each workflow in order, without the other stages. Feedback can go to any of them."""
AUTHOR = {
    "staged": "patch",
    "solo": "solo",
    "reproduce": "reproducer",
    "bisect": "reproducer",
    "review": "review",
    "verify": "evidence",
}
READ_ONLY = ("reproduce", "bisect", "review", "verify")


class Redirected(Exception):
    """Raised to abandon the current round for a replay, because feedback came for work already done."""


def check_target(run: Run, target: str) -> None:
    """Raise InputError, listing the valid targets, unless `target` is an agent or step of this run."""
    steps = [step.id for step in run.steps.values() if step.agent != "rebase"]
    agents = [a for a in ORDER[run.task.workflow] if a not in ("select", "self-fix") or f"{a}-1" in steps]
    if target not in agents + steps:
        known = f"Agents: {', '.join(agents)}. Steps: {', '.join(steps) or 'none yet'}."
        raise InputError(f"There is no agent or step {target!r} in this run. {known}")


def default_target(run: Run, path: str | None) -> str:
    """Return the agent or step that gets feedback which names no target.

    That is the agent that last asked a question or was cut short, or else the patch's author. Once there is a
    patch, a comment on a file (`path`) always goes to the author.
    """
    ending = run.ending
    if ending and not run.round and not ending.patch and ending.agent in ORDER[run.task.workflow]:
        asked = run.replied_with_question(ending)
        if not run.result or (not path and (asked or ending.outcome in ("failed", "over_budget"))):
            if ending.step and run.steps[ending.step].agent == ending.agent:
                return ending.step
            return ending.agent
    return AUTHOR[run.task.workflow]


def turns_back(run: Run, agent: str) -> bool:
    """Whether waiting feedback forces a replay: it is for a step, a finished agent or one before `agent`."""
    assert run.round
    order = ORDER[run.task.workflow]
    finished = {
        s.agent for s in run.steps.values() if s.round == run.round.number and s.submission is not None
    }
    return any(
        remark.target in run.steps
        or remark.target in finished
        or order.index(remark.target) < order.index(agent)
        for remark in run.waiting
    )


def replay_round(run: Run, remarks: Sequence[Feedback], at: str | None) -> Round:
    """Build the round that handles these remarks, from the earliest agent and step that any of them names.

    A remark that names an agent refers to that agent's work in the history of step `at`.
    """
    order = ORDER[run.task.workflow]
    age = {step: number for number, step in enumerate(run.steps)}
    starts = [start_for(run, remark.target, at) for remark in remarks]
    if rewinds(run, remarks) and (written := run.last_step("reproducer", at)):
        starts = [
            ("reproducer", written.id) if remark.target == "reproducer" else start
            for remark, start in zip(remarks, starts, strict=True)
        ]

    def position(start: tuple[str, str | None]) -> tuple[int, int]:
        """Return a sort key for an agent and step: the agent's place in the workflow, then the step's."""
        agent, step = start
        return order.index(agent), age.get(step or "", -1)

    agent, start = min(starts, key=position)
    feedback = [remark.id for remark in remarks]
    return Round(number=run.next_round, cause="feedback", agent=agent, start=start, feedback=feedback)


def rewinds(run: Run, remarks: Sequence[Feedback]) -> bool:
    """Whether a remark asks to rewrite the patch, by targeting `context` or a context or patch step."""
    return any(
        remark.target == "context"
        or (remark.target in run.steps and run.agent_of(remark.target) in ("context", "patch"))
        for remark in remarks
    )


def holds_patch(run: Run, at: str | None) -> bool:
    """Whether a patch was submitted or rebased in the history of step `at`."""
    for step in run.history(at):
        if step.merge:
            return True
        submitted = step.submission if step.agent in ("patch", "solo") else None
        if submitted and not (submitted.get("reproducer_mistake") or submitted.get("is_plan")):
            return True
    return False


def start_for(run: Run, target: str, at: str | None) -> tuple[str, str | None]:
    """Return the agent that handles feedback for `target`, and the step that it continues from.

    A step id means that step. An agent continues from its last step in the history of `at`, or from the
    latest patch or rebase if it revises those. If it has not run yet, the agent whose turn it is gets the
    feedback.
    """
    if target in run.steps:
        return run.steps[target].agent, target
    if target == "self-fix":
        return target, next(step.id for step in reversed(run.steps.values()) if step.agent == target)
    author = AUTHOR[run.task.workflow]
    if step := run.last_step(target, at):
        if target == author or (target == "reproducer" and holds_patch(run, at)):
            step = next(s for s in reversed(run.history(at)) if s.agent in (target, author, "rebase"))
        return target, step.id
    # The agent named has not worked yet, so the run goes on from where it stands.
    return first_unfinished(run, run.history(at))


def first_unfinished(run: Run, history: list[Step]) -> tuple[str, str | None]:
    """Return the agent whose turn it is after these steps, and the step that it continues from."""
    order = ORDER[run.task.workflow]
    steps = [step for step in history if step.agent != "self-fix"]
    if not steps:
        return order[0], None
    last = steps[-1]
    if last.agent == "rebase":
        return AUTHOR[run.task.workflow], last.id
    if last.submission is None or last.agent in ("review", order[-2]):
        return last.agent, last.id
    return order[order.index(last.agent) + 1], last.id
