"""The evidence and the review as a short list of plain statements."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from agents.evidence.record import Evidence, PatchWarning, Regression
from agents.journal.promises import PromiseStatus
from agents.journal.submissions import Concern, Review
from bot.render.next_steps import verify_next_step
from bot.render.safe_text import code, shorten
from bot.render.status import OUTCOMES, Headline
from bot.render.steps import count

Standing = Literal["good", "bad", "open", "note"]

_CHECKS: dict[str, tuple[Standing, str]] = {
    "passed": ("good", "passes"),
    "broken": ("bad", "fails with the patch"),
    "already_failing": ("note", "fails without the patch too"),
    "could_not_run": ("open", "could not run"),
}


class Fact(NamedTuple):
    standing: Standing
    text: str
    subject: str = ""
    """A test or a command, to show as code before the text."""

    @property
    def sign(self) -> str:
        return {"good": "✓", "bad": "✗", "open": "⚠", "note": "–"}[self.standing]


@dataclass(frozen=True)
class EvidenceView:
    """The evidence for anyone's change, in the shape that a run's view gives that of its patch."""

    evidence: Evidence
    accept_hint: str = ""
    answers: Mapping[int, str] = field(default_factory=dict)
    """What a reviewer said of the warnings, by their numbers."""
    model_resolved = False
    promises = choices = ()

    @property
    def headline(self) -> Headline:
        text, tone = OUTCOMES[self.evidence.outcome]
        warnings = len(self.evidence.warnings)
        return Headline(f"{text}, with {count(warnings, 'warning')}" if warnings else text, tone)

    @property
    def facts(self) -> list[Fact]:
        return facts(self.evidence, None)

    @property
    def cause(self) -> str:
        return "" if self.evidence.holds else without_facts(self.evidence.cause, self.evidence)

    @property
    def next_step(self) -> str:
        """As `remend verify` says it."""
        return verify_next_step(self.evidence)

    @property
    def notes(self) -> list[str]:
        return self.evidence.notes

    @property
    def warnings(self) -> list[tuple[PatchWarning, str | None]]:
        return [
            (warning, self.answers.get(number)) for number, warning in enumerate(self.evidence.warnings, 1)
        ]


def facts(evidence: Evidence | None, review: Review | None, findings: int = 0) -> list[Fact]:
    """The reproducer first, then what stands in the way of proof, then the rest."""
    found = [*_of_reproducer(evidence, findings), *_of_the_rest(evidence)] if evidence else []
    if review:
        rejected = [part for part, ok in (("patch", review.patch_ok), ("test", review.test_ok)) if not ok]
        verdict = f"rejects the {' and the '.join(rejected)}" if rejected else "agrees"
        found.append(Fact("bad" if rejected else "good", f"The review agent {verdict}"))
    return found


def promise_fact(promise: PromiseStatus) -> Fact:
    behaviour = shorten(promise.text, 300).rstrip(".")
    if not promise.tests:
        return Fact("open", f"{behaviour}: not tested")
    more = f" and {len(promise.tests) - 1} more" if promise.tests[1:] else ""
    remarks = [] if promise.in_patch else ["the reviewer's test, not in the patch"]
    remarks += ["run before the branch moved"] if promise.before_move else []
    remark = f" ({'; '.join(remarks)})" if remarks else ""
    return Fact("good", f"{behaviour}: {code(promise.tests[0])}{more}{remark}")


def label_of(concern: Concern) -> str:
    """What kind of concern it is, and whether a test shows it."""
    if concern.test:
        return (
            f"Bug, shown by a test{' that passes without this pull request' if concern.regression else ''}."
        )
    return "Possible bug, not shown by a test." if concern.kind == "bug" else "Question."


def without_facts(cause: str, evidence: Evidence | None) -> str:
    """A cause, less the sentences that are shown beside it."""
    for sentence in evidence.faults + evidence.gaps if evidence else ():
        cause = cause.replace(sentence, "")
    return cause.strip()


def _of_reproducer(evidence: Evidence, findings: int) -> Iterator[Fact]:
    if findings:
        if evidence.reproduced:
            yield Fact(
                "good", f"The analyser reports {count(findings, 'finding')} before the patch, gone after it"
            )
    elif evidence.reproduced:
        tests = evidence.tests or [evidence.command or "The reproducer"]
        verbs = "fails before the patch and passes"
        if len(tests) > 1:
            verbs = f"and {len(tests) - 1} more fail before the patch and pass"
        yield Fact("good", f"{verbs} after it", tests[0])
    elif evidence.command is None:
        yield Fact("note", "No test shows the change, since none fails without it")


def _of_the_rest(evidence: Evidence) -> Iterator[Fact]:
    # Edits to tests are shown apart, with their code.
    edits = [each.text for each in (*evidence.weakened, *evidence.warnings)]
    yield from (Fact("bad", fault) for fault in evidence.faults if fault not in edits)
    yield from (Fact("open", gap) for gap in evidence.gaps if gap not in edits)
    if tests_run := evidence.regression:
        standing: Standing = "good" if tests_run.passed or tests_run.by_exit_code else "open"
        broke = tests_run.broken or tests_run.vanished
        yield Fact("bad" if broke else standing, f"Existing tests: {tests_run.summary()}")
        if tests_run.already_failing_names:
            yield Fact("note", f"Already failing without the patch: {_already_failing(tests_run)}")
    yield from (Fact(*_CHECKS[check.status], check.command) for check in evidence.checks)
    said = " ".join(evidence.faults + evidence.gaps + edits)
    yield from (Fact("open", edit) for edit in evidence.test_edits if edit not in said)


def _already_failing(tests_run: Regression) -> str:
    names = tests_run.already_failing_names[:3]
    more = tests_run.already_failing - len(names)
    return ", ".join(f"`{name}`" for name in names) + (f" and {more:,} more" if more > 0 else "")
