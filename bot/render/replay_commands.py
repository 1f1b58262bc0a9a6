"""The `remend replay` commands that continue a run in a terminal."""

from agents.journal import Run
from agents.journal.endings import was_cut_short
from agents.runtime.feedback_targets import default_target
from bot.render.run_kinds import view_of
from bot.render.status import RunState


def replay_commands(run: Run) -> str:
    """Lines with the commands that answer, resume or revise a local run. Empty if none of them applies."""
    view = view_of(run)
    if not view.latest:
        return ""
    replay, target = f"remend replay {run.id}", default_target(run, None)
    can_resume = was_cut_short(view.latest)
    if view.status.state == RunState.AWAITING_ANSWER:
        answer = f'To answer: {replay} {target} "YOUR ANSWER"'
        return (
            f"{answer}\nOr, to retry the interrupted work without answering: {replay}"
            if can_resume
            else answer
        )
    if can_resume:
        return f"To resume: {replay}"
    if not view.latest.step:  # No agent was needed, so there is nobody to reply to.
        return ""
    reply = f'To reply: {replay} {target} "YOUR FEEDBACK"'
    return f"{reply}\nYou can name another agent or step in place of {target}."
