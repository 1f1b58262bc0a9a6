"""The evidence for a change that has no run: anyone's patch."""

from dataclasses import dataclass

from agents.evidence.record import Evidence, PatchWarning
from bot.render.facts import Fact, facts, without_facts
from bot.render.publication import Publication
from bot.render.steps import count
from bot.render.templating import fill
from bot.render.view import OUTCOMES


@dataclass(frozen=True)
class EvidenceView:
    """What the templates of a run's evidence need."""

    evidence: Evidence
    model_resolved = False

    @property
    def headline(self) -> str:
        return OUTCOMES[self.evidence.outcome]

    @property
    def facts(self) -> list[Fact]:
        return facts(self.evidence, None)

    @property
    def cause(self) -> str:
        return without_facts(self.evidence.cause, self.evidence)

    @property
    def warnings(self) -> list[tuple[PatchWarning, str | None]]:
        return [(warning, None) for warning in self.evidence.warnings]


def verdict_title(evidence: Evidence) -> str:
    warnings = f", with {count(len(evidence.warnings), 'warning')}" if evidence.warnings else ""
    return OUTCOMES[evidence.outcome] + warnings


def verdict(evidence: Evidence, commit: str = "", slug: str = "") -> str:
    """For a job summary, a check run or a comment. With a `slug`, it says how to accept."""
    return fill("verdict", view=EvidenceView(evidence), commit=commit, publication=Publication(slug=slug))
