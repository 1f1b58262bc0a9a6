"""Finds the conversation that an agent continues, and describes what has changed since it last spoke."""

from typing import Any

from agents.journal import Run, Step
from agents.roles import handoffs, revisions
from agents.roles.prompts import render
from agents.roles.role import Role
from agents.runtime.context import ToolContext


def step_to_resume(run: Run, role: Role[Any], at: str | None) -> Step | None:
    """Return the last step of the conversation that the agent continues after `at`, or None to start anew.

    An agent that edits continues from its latest model reply in the history. Another does so only if that
    reply is `at` itself, except that the reviewer returns to its review of an earlier version of the patch.
    Only the reproducer's conversation outlasts a new step of the context agent.
    """
    history = run.history(at)
    # A new context means a new patch, which is written and judged afresh.
    start = max((number for number, step in enumerate(history) if step.agent == "context"), default=0)
    steps = history if role.name == "reproducer" else history[start:]
    own = [step for step in (steps if role.edits else history[-1:]) if step.agent == role.name and step.reply]
    if own:
        return _with_later_replies(run, own[-1])
    if role.news:
        patches = {step.id for step in steps}
        for step in reversed(run.steps.values()):
            if step.agent == role.name and step.submission and handoffs.last_edit(run, step.id) in patches:
                return step
    return None


def conversation_of(run: Run, last: Step) -> list[Step]:
    """Return the steps of the model conversation that ends at `last`, oldest first."""
    steps = [last]
    while steps[-1].continues:
        steps.append(run.steps[steps[-1].continues])
    return steps[::-1]


def catch_up(role: Role[Any], ctx: ToolContext, last: Step) -> str:
    """Return prompt text on how the files changed since the agent's step `last`, or "" if they did not.

    It has the diff, any merge conflicts and failed evidence. A role with a `news` hook writes its own text.
    """
    if last.id == ctx.at:
        return ""
    if role.news:
        return role.news(ctx, last)
    repository, then = ctx.files.repository, ctx.run_context.files_at(last.id)
    seen = {step.id for step in ctx.run.history(last.id)}
    merges = [step.merge for step in ctx.run.history(ctx.at) if step.merge and step.id not in seen]
    changed = repository.changed_paths(then.tree, ctx.files.tree)
    merged_back = bool(ctx.at and revisions.is_merge_back(ctx.run.steps[ctx.at]))
    if not (changed or merged_back):
        return ""
    patched = {*then.changed_paths, *ctx.files.changed_paths}
    shown = {path: repository.read(ctx.files.tree, path) for path in changed if path in patched}
    if evidence := ctx.run.evidence_at(ctx.at):
        evidence = handoffs.without_seen_failure(evidence, ctx.run.evidence_before(last.id))
    return render(
        "catch_up",
        diff=repository.diff(then.tree, repository.tree_with(then.tree, shown)).decode(errors="replace"),
        others=[path for path in changed if path not in patched],
        conflicts=merges[-1].conflicts if merges else {},
        reproduction=handoffs.reproduction_at(ctx.run, ctx.at),
        merged_back=merged_back,
        evidence=evidence if evidence and evidence.faults else None,
    )


def _with_later_replies(run: Run, last: Step) -> Step:
    """Return the latest step that only answered a question after `last` in its conversation, or `last`.

    Such an answer changes no file, but belongs to the conversation. `last` is kept if it is in the current
    round or feedback names it.
    """
    assert run.round
    named = {remark.target for remark in run.feedback if remark.id in run.round.feedback}
    if last.round == run.round.number or last.id in named:
        return last
    for step in reversed(run.steps.values()):
        if step.agent == last.agent and step.answer is not None:
            steps = conversation_of(run, step)
            if last in steps and not any(each.submission for each in steps[steps.index(last) + 1 :]):
                return step
    return last
