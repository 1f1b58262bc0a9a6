"""The evidence and the review as a short list of plain statements."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from agents.evidence.record import Evidence
from agents.journal.submissions import Review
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


def facts(evidence: Evidence | None, review: Review | None, findings: int = 0) -> list[Fact]:
    """The reproducer first, then what stands in the way of proof, then the rest."""
    found = [*_of_reproducer(evidence, findings), *_of_the_rest(evidence)] if evidence else []
    if review:
        rejected = [part for part, ok in (("patch", review.patch_ok), ("test", review.test_ok)) if not ok]
        verdict = f"rejects the {' and the '.join(rejected)}" if rejected else "agrees"
        found.append(Fact("bad" if rejected else "good", f"The review agent {verdict}"))
    return found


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
        yield Fact("note", "No test fails before the patch")


def _of_the_rest(evidence: Evidence) -> Iterator[Fact]:
    # Edits to tests are shown apart, with their code.
    edits = [each.text for each in (*evidence.weakened, *evidence.warnings)]
    yield from (Fact("bad", fault) for fault in evidence.faults if fault not in edits)
    yield from (Fact("open", gap) for gap in evidence.gaps if gap not in edits)
    if tests_run := evidence.regression:
        standing: Standing = "good" if tests_run.passed or tests_run.by_exit_code else "open"
        broke = tests_run.broken or tests_run.vanished
        yield Fact("bad" if broke else standing, f"Existing tests: {tests_run.summary()}")
    yield from (Fact(*_CHECKS[check.status], check.command) for check in evidence.checks)
    said = " ".join(evidence.faults + evidence.gaps + edits)
    yield from (Fact("open", edit) for edit in evidence.test_edits if edit not in said)
