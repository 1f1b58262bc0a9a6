"""Prepares people's feedback on a run, and the agents' answers, for display."""

from collections import Counter
from typing import NamedTuple

from agents.journal import Ending, Feedback, Run
from bot.render.steps import count


class ShownRemark(NamedTuple):
    """One piece of feedback as it is displayed, with the agent's answer."""

    author: str
    text: str
    target: str = ""
    path: str | None = None
    line: int | None = None
    answer: str = ""
    waiting: bool = False
    """No agent has been given it yet."""


def shown_remarks(run: Run) -> dict[str, ShownRemark]:
    """All the run's feedback by its id, each with the agent's answer."""
    answers: dict[str, str] = {}
    for ending in run.all(Ending):
        answers |= shown_answers(run, ending)
    waiting = {feedback.id for feedback in run.waiting}
    return {
        each.id: _as_written(each)._replace(answer=answers.get(each.id, ""), waiting=each.id in waiting)
        for each in run.feedback
    }


def shown_answers(run: Run, ending: Ending) -> dict[str, str]:
    """The agents' answers to feedback in the request that led to `ending`, by feedback id.

    An answer that declines starts with "Not changed."
    """
    return {
        name: f"Not changed. {answer.text}" if answer.status == "declined" else answer.text
        for name, answer in run.answers(ending).items()
    }


def open_points_sentences(run: Run, ending: Ending) -> str:
    """Sentences that count the comments that were declined or met with a question.

    Empty if the request answered fewer than two comments.
    """
    answers = run.answers(ending)
    if len(answers) < 2:
        return ""
    statuses = Counter(answer.status for answer in answers.values())
    sentences = []
    if statuses["declined"]:
        sentences.append(f"No change was made for {count(statuses['declined'], 'comment')}.")
    if statuses["question"]:
        sentences.append(f"Remend has {count(statuses['question'], 'question')} for you.")
    return " ".join(sentences)


def _as_written(feedback: Feedback) -> ShownRemark:
    """Convert feedback for display. A reporter's answer that Remend relayed is credited to the reporter."""
    if feedback.author == "Remend" and feedback.automatic and feedback.quoted and not feedback.check:
        # The reporter's answer is quoted as data, after their login. The text is Remend's own prompt.
        author, _, text = feedback.quoted.partition(": ")
        return ShownRemark(author, text)
    return ShownRemark(feedback.author, feedback.text, feedback.target, feedback.path, feedback.line)
