"""The evidence for anyone's change, as Markdown."""

from agents.evidence.record import Evidence
from agents.journal import Run
from bot.render.evidence_facts import EvidenceView
from bot.render.publication import Publication
from bot.render.run_kinds import view_of
from bot.render.templating import fill


def verdict_comment(run: Run, publication: Publication) -> str:
    """The Markdown that reports a `verify` run, in its check run and its pull request comment."""
    return fill("verdict", view=view_of(run, publication), publication=publication)


def job_summary(evidence: Evidence) -> str:
    """The verdict of `remend verify` as Markdown, for the summary of a GitHub Actions job."""
    return fill("job_summary", view=EvidenceView(evidence))
