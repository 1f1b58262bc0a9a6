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
    """One statement in a list of evidence, marked as good, bad, open or a note."""

    standing: Standing
    text: str
    subject: str = ""
    """A test or a command, to show as code before the text."""

    @property
    def sign(self) -> str:
        """The symbol shown before the statement: a tick, a cross, a warning sign or a dash."""
        return {"good": "✓", "bad": "✗", "open": "⚠", "note": "–"}[self.standing]


@dataclass(frozen=True)
class EvidenceView:
    """Presents the evidence for any change with the attributes that templates expect of a `RunView`."""

    evidence: Evidence
    accept_hint: str = ""
    answers: Mapping[int, str] = field(default_factory=dict)
    """What a reviewer said of the warnings, by their numbers."""
    model_resolved = False
    promises = choices = ()

    @property
    def headline(self) -> Headline:
        """The outcome as a headline, with the number of warnings if there are any."""
        text, tone = OUTCOMES[self.evidence.outcome]
        warnings = len(self.evidence.warnings)
        return Headline(f"{text}, with {count(warnings, 'warning')}" if warnings else text, tone)

    @property
    def facts(self) -> list[Fact]:
        """The evidence as a list of short statements."""
        return facts(self.evidence, None)

    @property
    def cause(self) -> str:
        """The reason for the outcome, without the sentences in `facts`. "" if the change is proven."""
        return "" if self.evidence.holds else without_facts(self.evidence.cause, self.evidence)

    @property
    def next_step(self) -> str:
        """What to do about an unverified change, worded for `remend verify`. "" for other outcomes."""
        return verify_next_step(self.evidence)

    @property
    def notes(self) -> list[str]:
        """The evidence's notes, such as on what could not be tested."""
        return self.evidence.notes

    @property
    def warnings(self) -> list[tuple[PatchWarning, str | None]]:
        """Each warning about the change, paired with the reviewer's answer to it or None."""
        return [
            (warning, self.answers.get(number)) for number, warning in enumerate(self.evidence.warnings, 1)
        ]


def facts(evidence: Evidence | None, review: Review | None, findings: int = 0) -> list[Fact]:
    """List the evidence and the review as statements: the reproducer, faults and gaps, tests, then review.

    `findings` is the number of static-analysis findings that the task is to fix.
    """
    found = [*_reproducer_facts(evidence, findings), *_other_facts(evidence)] if evidence else []
    if review:
        rejected = [part for part, ok in (("patch", review.patch_ok), ("test", review.test_ok)) if not ok]
        verdict = f"rejects the {' and the '.join(rejected)}" if rejected else "agrees"
        found.append(Fact("bad" if rejected else "good", f"The review agent {verdict}"))
    return found


def promise_fact(promise: PromiseStatus) -> Fact:
    """A statement of a behaviour that an issue asks for, with the test that covers it or "not tested".

    It adds if that test is not in the patch, or was run before the branch moved.
    """
    behaviour = shorten(promise.text, 300).rstrip(".")
    if not promise.tests:
        return Fact("open", f"{behaviour}: not tested")
    more = f" and {len(promise.tests) - 1} more" if promise.tests[1:] else ""
    remarks = [] if promise.in_patch else ["the reviewer's test, not in the patch"]
    remarks += ["run before the branch moved"] if promise.before_move else []
    remark = f" ({'; '.join(remarks)})" if remarks else ""
    return Fact("good", f"{behaviour}: {code(promise.tests[0])}{more}{remark}")


def label_of(concern: Concern) -> str:
    """The label of a review concern: a bug shown by a test, a possible bug, or a question."""
    if concern.test and concern.regression:
        return "Bug, shown by a test that passes without this pull request."
    if concern.test:
        return "Bug, shown by a test."
    return "Possible bug, not shown by a test." if concern.kind == "bug" else "Question."


def without_facts(cause: str, evidence: Evidence | None) -> str:
    """Remove from `cause` the evidence's faults and gaps, which are displayed separately."""
    if evidence:
        for sentence in evidence.faults + evidence.gaps:
            cause = cause.replace(sentence, "")
    return cause.strip()


def _reproducer_facts(evidence: Evidence, findings: int) -> Iterator[Fact]:
    """Yield a statement that a test or finding was fixed by the patch, or that no test shows the change."""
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
    elif evidence.command is None and not evidence.faults:  # After a fault, no proof may have been tried.
        yield Fact("note", "No test shows the change, since none fails without it")


def _other_facts(evidence: Evidence) -> Iterator[Fact]:
    """Yield statements on the evidence's faults, gaps, existing tests, checks and edits to tests."""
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
    """Name up to three tests that fail without the patch too, followed by how many more do."""
    names = tests_run.already_failing_names[:3]
    more = tests_run.already_failing - len(names)
    return ", ".join(f"`{name}`" for name in names) + (f" and {more:,} more" if more > 0 else "")
