"""The kinds of run. To add one, subclass `RunView` and name it in `VIEWS`: every surface then shows it."""

from functools import cached_property

from agents.bisect.record import Bisection
from agents.evidence.record import FailingTest, name_some
from agents.journal import Ending, Run
from agents.journal.promises import promises_at
from agents.journal.submissions import Concern, Review
from agents.journal.task import ReviewSubject
from bot.render.bisections import bisection_facts, bisection_headline
from bot.render.evidence_facts import EvidenceView, Fact, promise_fact
from bot.render.next_steps import verify_next_step
from bot.render.publication import DeliveryState
from bot.render.status import OUTCOMES, Headline, Tone
from bot.render.steps import count
from bot.render.view import RunView

_UNREAD = {"newly marked": "too large, and only this pull request marks it as generated or vendored"}


class BackportView(RunView):
    """The view of a run that backports a pull request to another branch."""

    kind = "backport"

    @property
    def branch(self) -> str | None:
        """The branch that the pull request is backported to."""
        return self.run.task.backport.branch if self.run.task.backport else None

    @property
    def subject(self) -> str:
        """A sentence that names the backport's target branch."""
        return f"The backport to `{self.branch}`."


class PlanView(RunView):
    """The view of a repair whose plan has not been approved yet."""

    kind = report_template = "plan"

    def _is_result(self, ending: Ending) -> bool:
        """True if the ending is a plan."""
        return ending.is_plan

    def _result_headline(self, ending: Ending) -> Headline:
        """ "Plan ready" for the run's first plan, and "Plan revised" for a later one."""
        is_first = ending is next(filter(self._is_result, self.run.all(Ending)))
        return Headline("Plan ready" if is_first else "Plan revised", "answered")

    @property
    def _awaits_answer(self) -> bool:
        """True if the plan is waiting for approval, or a question for an answer."""
        return self.ending is self.result or super()._awaits_answer

    @property
    def _next_after_result(self) -> str:
        """Sentences that tell the user how to approve the plan or ask for another."""
        return (
            f"Nothing is pushed. To have the change made, write {self.command('go ahead')}. "
            "You can also ask Remend about the plan, or for a different one."
        )


class ReportView(RunView):
    """The view of a run whose result is an agent's report, such as a review, and never a patch."""

    follows_pull = False
    review = None  # What a reviewer submits here is the result itself, and no opinion of a patch.

    def _is_result(self, ending: Ending) -> bool:
        """True if the request ended with the agent submitting its report, and not just replying."""
        return ending.outcome == "answered" and bool(ending.step and self.run.steps[ending.step].submission)


class ReproductionView(ReportView):
    """The view of a run that only tries to reproduce an issue with a test."""

    kind = "reproduction"
    report_template = "reproduction"

    def _result_headline(self, ending: Ending) -> Headline:
        """ "Reproduced" if a failing test was found, or else "Not reproduced on COMMIT"."""
        if ending.test:
            return Headline("Reproduced", "open")
        return Headline(f"Not reproduced on {self.run.task.baseline[:7]}", "answered")

    def cause_of(self, ending: Ending) -> str:
        """Why a request ended as it did. For a result, the first sentence is left out."""
        # The first sentence of a result's cause only repeats the headline.
        return ending.cause.partition(". ")[2] if self._is_result(ending) else super().cause_of(ending)

    @property
    def test(self) -> tuple[str, FailingTest] | None:
        """A caption and the latest failing test that the run found, or None if it found none."""
        for ending in reversed(self.run.all(Ending)):
            if ending.test:
                caption = (
                    "The test that reproduces it" if ending is self.ending else "The test of an earlier try"
                )
                return caption, ending.test
        return None

    @property
    def _next_after_result(self) -> str:
        """Sentences that tell the user how to ask for a fix, or for another try if it was not reproduced."""
        if self.result and self.result.test:
            return (
                f"Nothing was changed. To fix it, starting from this test, write {self.command('fix this')}."
            )
        return f"Nothing was changed. To try again, write {self.command('reproducer: …')} with more detail."


class BisectionView(ReproductionView):
    """A reproduction whose test was then run on older commits."""

    kind = "bisection"

    def _bisection_of(self, ending: Ending | None) -> Bisection | None:
        """The bisection that belongs to an ending, or None if the reproducer ended with no test."""
        if not (ending and ending.step and (self.run.steps[ending.step].submission or {}).get("command")):
            return None
        bisected = self.run.bisected_at(ending.step)
        return bisected.result if bisected else None

    def _result_headline(self, ending: Ending) -> Headline:
        """The headline of the bisection, or that of the reproduction if nothing was bisected."""
        found = self._bisection_of(ending)
        return bisection_headline(found) if found else super()._result_headline(ending)

    @cached_property
    def facts(self) -> list[Fact]:
        """Statements that detail the bisection. Empty if nothing was bisected."""
        found = self._bisection_of(self.ending)
        return bisection_facts(found) if found else []

    @property
    def _next_after_result(self) -> str:
        """Suggests closing the issue if a commit has already fixed it, or else a reproduction's next step."""
        found = self._bisection_of(self.result)
        if found and found.fixed_by:
            return "Nothing was changed. If the test matches the report, you can close the issue."
        return super()._next_after_result


class ReviewView(ReportView):
    """The view of a run that reviews someone's pull request or working copy."""

    kind = post_name = "review"

    @property
    def _reviewed(self) -> ReviewSubject:
        """The change under review, with its diff, its evidence and earlier reviews' concerns."""
        assert self.run.task.review
        return self.run.task.review

    def _submission(self, ending: Ending) -> Review:
        """The review that the agent submitted at this ending."""
        assert ending.step
        return Review.model_validate(self.run.steps[ending.step].submission)

    def _result_headline(self, ending: Ending) -> Headline:
        """ "Review of COMMIT", with the counts of bugs, questions, unfixed earlier bugs and unread files."""
        review, pull = self._submission(ending), self._reviewed
        shown = sum(bool(each.test) for each in review.concerns)
        claimed = sum(each.kind == "bug" and not each.test for each in review.concerns)
        asked = len(review.concerns) - shown - claimed
        unfixed = len(self.unfixed)
        found = []
        if shown:
            found.append(f"{count(shown, 'bug')} shown by a failing test")
        if claimed:
            found.append(f"{count(claimed, 'possible bug')} not shown")
        if asked:
            found.append(count(asked, "question"))
        if not found and pull.earlier:
            found.append("nothing new found")
        if not found:
            found.append("nothing found" if review.patch_ok else "an objection, not shown by a test")
        if unfixed:
            found.append(f"{count(unfixed, 'earlier bug')} not fixed")
        if unread := [path for path in pull.unread if pull.unread_reasons.get(path) != "lock file"]:
            found.append(f"{count(len(unread), 'file')} not read")

        in_doubt = review.concerns or not review.patch_ok or not all(each.mended for each in pull.earlier)
        has_gaps = {"newly marked", "too large"} & set(pull.unread_reasons.values())
        tone: Tone = "open" if in_doubt or has_gaps else OUTCOMES[pull.evidence.outcome].tone
        since = f" since {pull.since[:7]}" if pull.since else ""
        text = f"Review of {self.run.task.baseline[:7]}{since}: {', '.join(found)}"
        return Headline(text, "bad" if shown or unfixed else tone)

    def cause_of(self, ending: Ending) -> str:
        """Why a request ended as it did, or "" for a finished review."""
        return "" if self._is_result(ending) else super().cause_of(ending)

    @cached_property
    def facts(self) -> list[Fact]:
        """A statement for each test of an earlier review: it passes now, still fails, or could not run."""
        found = []
        for earlier in self._reviewed.earlier:
            concern = earlier.concern
            place = f"{concern.path}:{concern.line}" if concern.line else concern.path
            test = f"The test for the earlier comment on `{place}`"
            if earlier.mended:
                found.append(Fact("good", f"{test} passes now."))
            elif earlier.mended is False:
                found.append(Fact("bad", f"{test} still fails."))
            elif concern.test:
                found.append(Fact("open", f"{test} could not run."))
        return found

    @property
    def concerns(self) -> list[Concern]:
        """The bugs and questions of the latest review. Empty until one is finished."""
        return self._submission(self.result).concerns if self.result else []

    @property
    def unfixed(self) -> list[Concern]:
        """The concerns of earlier reviews whose tests still fail."""
        return [each.concern for each in self._reviewed.earlier if each.mended is False]

    @property
    def verdict(self) -> EvidenceView:
        """The test evidence for the change under review, with the reviewer's answers to its warnings."""
        answers = self._submission(self.result).warnings if self.result else []
        by_number = {each.warning: each.text for each in answers}
        return EvidenceView(self._reviewed.evidence, self._accept_hint(self._reviewed.evidence), by_number)

    @cached_property
    def promises(self) -> list[Fact]:
        """A statement for each behaviour that the pull request's description promises, with its test."""
        if not self.result:
            return []
        return [
            promise_fact(each) for each in promises_at(self.run, self.result.step, self._reviewed.evidence)
        ]

    @property
    def notes(self) -> list[str]:
        """The files that the review did not read, by reason, then the run's and the evidence's notes."""
        by_reason: dict[str, list[str]] = {}
        for path in self._reviewed.unread:
            reason = self._reviewed.unread_reasons.get(path, "generated or binary")
            by_reason.setdefault(_UNREAD.get(reason, reason), []).append(f"`{path}`")
        omitted = [f"Not read ({reason}): {name_some(paths, 5)}." for reason, paths in by_reason.items()]
        return omitted + super().notes + self._reviewed.evidence.notes

    @property
    def _next_after_result(self) -> str:
        """A sentence on how to have the review's bugs fixed, or "" if there are none."""
        if self.unfixed or any(each.kind == "bug" for each in self.concerns):
            return f"To have Remend fix the bugs, write {self.command('fix these')}."
        return ""


class VerdictView(RunView):
    """The view of a `verify` run, which tests someone's change with no model."""

    kind = "verdict"
    follows_pull = False

    def _is_result(self, ending: Ending) -> bool:
        """True, for any ending, once the run has test evidence."""
        return self.evidence is not None

    def _result_headline(self, ending: Ending) -> Headline:
        """The evidence's outcome, with the number of warnings if there are any."""
        assert self.evidence
        return EvidenceView(self.evidence).headline

    def headline_of(self, ending: Ending) -> Headline:
        """The headline for an ending, which is "No verdict" if the run failed."""
        return Headline("No verdict", "bad") if ending.outcome == "failed" else super().headline_of(ending)

    @property
    def subject(self) -> str:
        """A sentence that names the verified commit, and the base that it was compared with."""
        task = self.run.task
        assert task.verify
        change = "the merge queue's commit" if task.verify.merge_queue else "commit"
        return (
            f"For {change} `{task.baseline[:7]}`, against `{task.verify.branch}` at `{task.verify.base[:7]}`."
        )

    @property
    def _next_after_result(self) -> str:
        """What to do about an unverified change, with GitHub's commands. "" for other outcomes."""
        assert self.evidence
        return verify_next_step(self.evidence, self.delivery.mention)

    @property
    def accept_hint(self) -> str:
        """Always "", since `next_step` already says how to accept weakened tests."""
        return ""


VIEWS: dict[str, type[RunView]] = {
    "staged": RunView,
    "solo": RunView,
    "reproduce": ReproductionView,
    "bisect": BisectionView,
    "review": ReviewView,
    "verify": VerdictView,
}
"""By workflow."""


def view_of(run: Run, delivery: DeliveryState | None = None, ending: Ending | None = None) -> RunView:
    """Build the right kind of view for a run, as it is now or as it was at `ending`.

    A run from a terminal has no `delivery`.
    """
    if run.planning or (ending and ending.is_plan):
        return PlanView(run, delivery, ending)
    view = BackportView if run.task.backport else VIEWS[run.task.workflow]
    return view(run, delivery, ending)
