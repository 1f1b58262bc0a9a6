"""One view of a run. The comment, the page, the list and the terminal render it, and decide nothing.

`RunView` is the view of a repair. Other kinds of run refine it in `bot.render.run_kinds`.
"""

from functools import cached_property
from typing import ClassVar

from agents.evidence.record import Evidence, FailingTest, PatchWarning
from agents.journal import Ending, Feedback, Patch, Run, Step
from agents.journal.promises import promises_at
from agents.journal.submissions import Concern, Review
from agents.workspace.diffs import FileDiff, read_diff
from bot.lifecycle import Fate
from bot.render.bisections import culprit_facts
from bot.render.conflicts import open_conflict
from bot.render.delivery_notices import Notice, apply_instructions, ci_sentence, unpushed_notice
from bot.render.evidence_facts import EvidenceView, Fact, facts, promise_fact, without_facts
from bot.render.merge_methods import describe_merges
from bot.render.publication import DeliveryState
from bot.render.remarks import ShownRemark, open_points_sentences, shown_remarks
from bot.render.revisions import changed_sentence, dropped_sentence
from bot.render.status import OUTCOMES, Headline, RunState, RunStatus
from bot.render.steps import count
from bot.render.work_view import WorkView


class RunView:
    """All that is shown of a repair: its status, result, evidence, patch and feedback."""

    kind: ClassVar[str] = "repair"
    follows_pull: ClassVar[bool] = True
    """True if the run's comment is kept up to date, so its state can follow the pull request's."""
    post_name: ClassVar[str] = "comment"
    """What a link to the result on GitHub calls it."""
    report_template: ClassVar[str | None] = None
    """The comment that gives the result to whoever asked, if the usual short answer would not do."""

    def __init__(self, run: Run, delivery: DeliveryState | None = None, ending: Ending | None = None) -> None:
        """View the run as it is now, or as it was at `ending`.

        It works out the latest ending, the last result, the ending to report, the patch and any open
        conflict. `delivery` is the state of the work on GitHub.
        """
        self.run = run = run.until(ending) if ending else run
        self.delivery = delivery or DeliveryState()
        self.on_github = delivery is not None
        self.latest: Ending | None = ending or (None if run.busy else run.ending)
        """How the latest request ended. None while there is work to do."""
        self.result = next(filter(self._is_result, reversed(run.all(Ending))), None)
        """The last ending that has what the run is for, such as a patch."""
        only_replied = self.latest and self.latest.outcome == "answered"
        self.ending = self.result if self.result and only_replied else self.latest
        """The ending that the headline is about: the latest, or the result if only a reply followed it."""
        self.outcome = self.ending.outcome if self.ending else None
        self.patch: Patch | None = run.result.patch if run.result else None
        self._conflict = open_conflict(run, self.delivery)
        self.conflict = self._conflict if self.latest else None
        """The open merge conflict. None while Remend is working, since it may yet resolve it."""

    # What a kind of run may define differently.

    def _is_result(self, ending: Ending) -> bool:
        """True if the ending has what this kind of run is meant to produce: for a repair, a patch."""
        return ending.patch is not None

    def _result_headline(self, ending: Ending) -> Headline:
        """The headline for an ending that has a result: for a repair, its outcome, such as "Verified"."""
        return OUTCOMES[ending.outcome]

    def cause_of(self, ending: Ending) -> str:
        """Why a request ended as it did, or "" if it ended with an agent's reply, which is shown instead."""
        return "" if ending.answer and ending.step else ending.cause

    @property
    def _next_after_result(self) -> str:
        """The next step stored with the result, or "" if the patch is unpushed and no question is open."""
        assert self.result
        return "" if self.shows_diff and not self.question else self.result.next_step

    @property
    def subject(self) -> str:
        """Always "" here. Other kinds of run return a sentence on what the run is about."""
        return ""

    @property
    def branch(self) -> str | None:
        """Always None here. A backport's view returns its target branch."""
        return None

    @property
    def concerns(self) -> list[Concern]:
        """Always empty here. A review's view returns the bugs and questions that it found."""
        return []

    @property
    def unfixed(self) -> list[Concern]:
        """Always empty here. A review's view returns earlier reviews' concerns whose tests still fail."""
        return []

    @property
    def verdict(self) -> EvidenceView | None:
        """Always None here. A review's view returns the test evidence for the change under review."""
        return None

    @property
    def test(self) -> tuple[str, FailingTest] | None:
        """Always None here. A reproduction's view returns a caption and the failing test that it found."""
        return None

    # Where the run stands.

    @cached_property
    def status(self) -> RunStatus:
        """The run's kind, headline and state, as every surface shows them."""
        text, tone = self._headline
        return RunStatus(kind=self.kind, branch=self.branch, headline=text, tone=tone, state=self._state)

    @property
    def title(self) -> str:
        """The first line of the task's text."""
        return self.run.task.text.strip().partition("\n")[0]

    @property
    def _headline(self) -> Headline:
        """The run's current headline: its activity while working, a blocking conflict, or its outcome."""
        if not self.ending:
            resolving = self._conflict and self._conflict.paths and self.work.stage == self.work.author
            return Headline("Resolving a conflict" if resolving else self.work.activity, "working")
        if self.conflict and self._is_blocked:
            return Headline(f"Conflicts with {self.conflict.branch or 'newer commits'}", "open")
        return self.headline_of(self.ending)

    def headline_of(self, ending: Ending) -> Headline:
        """The headline for one ending: that of its result, "Asked a question", or its outcome."""
        if self._is_result(ending):
            return self._result_headline(ending)
        return (
            Headline("Asked a question", "answered")
            if self._is_question(ending)
            else OUTCOMES[ending.outcome]
        )

    @property
    def _state(self) -> RunState:
        """Whether the run is working, merged, closed, in conflict, waiting for a person, or finished."""
        if not self.latest or self.publishing:
            return RunState.WORKING
        if self.delivery.closed and self.follows_pull:
            return RunState.MERGED if self.delivery.closed_as == "merged" else RunState.CLOSED
        if self.conflict:
            return RunState.IN_CONFLICT
        if self._awaits_answer:
            return RunState.AWAITING_ANSWER
        return RunState.AWAITING_APPLY if self.shows_diff else RunState.FINISHED

    @property
    def _awaits_answer(self) -> bool:
        """True if the run has ended with a question, or with weakened tests that await acceptance."""
        if not self.latest:
            return False
        asked_back = any(answer.status == "question" for answer in self.run.answers(self.latest).values())
        unaccepted = self.ending is self.result and self.evidence and self.evidence.awaits_acceptance
        return bool(self.question or self._is_question(self.latest) or asked_back or unaccepted)

    def _is_question(self, ending: Ending) -> bool:
        """True if the ending is an agent's reply that asks a question, and not the run's result."""
        # A request that fails before its first step still ends on the earlier reply, which has been answered.
        is_reply = ending.outcome == "answered" and not self._is_result(ending)
        return is_reply and self.run.replied_with_question(ending)

    @property
    def cause(self) -> str:
        """Why the run ended as it did, without the sentences that `facts` shows.

        It is "" while working, for a verified result that has facts, or if a conflict has outdated the
        ending.
        """
        if not self.ending or not self.is_current(self.ending) or (self.outcome == "verified" and self.facts):
            return ""
        return without_facts(self.cause_of(self.ending), self.evidence)

    @property
    def answer(self) -> str:
        """The agent's reply at the ending that the headline is about, or "" if it has none."""
        return (self.ending and self.ending.answer) or ""

    @property
    def question(self) -> str:
        """The question that Remend needs answered before it can continue, or "" if there is none."""
        if not self.latest or not self.ending:
            return ""
        if self.latest is not self.ending and self._is_question(self.latest):
            return self.latest.answer or ""
        return (self.ending.question or "") if self.is_current(self.ending) else ""

    @property
    def follow_up(self) -> tuple[list[ShownRemark], str] | None:
        """The feedback given after the result, and the agent's reply to it, if the run last ended that way.

        None otherwise, and also for a reply that asks something, which `question` shows.
        """
        latest = self.latest
        if not latest or latest is self.ending or not latest.answer or self._is_question(latest):
            return None
        asked = [self.feedback[entry.id] for entry in self.run.request(latest) if isinstance(entry, Feedback)]
        return asked, latest.answer

    @property
    def next_step(self) -> str:
        """What the user should do next: deal with a conflict, answer a question, or the ending's own advice.

        It is "" while working or publishing, once the pull request is closed, or if `unpushed` says what to
        do.
        """
        if not self.ending or not self.latest or self.publishing or self.delivery.closed:
            return ""
        if self._is_blocked:
            return self._next_after_conflict
        if self._is_question(self.latest):
            return "Answer the question, and Remend will continue."
        return self._next_after_result if self.ending is self.result else self.ending.next_step

    @property
    def notes(self) -> list[str]:
        """The notes of the run, its evidence, its merges and its delivery, without duplicates.

        They say what was not read or run, and whatever else limits the result.
        """
        merges = [note for step in self._patch_steps if step.merge for note in step.merge.notes]
        of_evidence = self.evidence.notes if self.evidence else []
        return list(dict.fromkeys(self.run.notes + of_evidence + merges + self.delivery.notes))

    def command(self, words: str) -> str:
        """Format a command as the user would write it where this run is shown, in a code span."""
        return self.delivery.command(words)

    @property
    def _is_blocked(self) -> bool:
        """True if there is a conflict, and no patch that resolves it."""
        return bool(self.conflict and not self.conflict.has_resolution)

    @property
    def _next_after_conflict(self) -> str:
        """Sentences that tell the user how to get past the merge conflict: answer, rebase or resolve it."""
        assert self.latest and self.conflict
        if self.conflict.paths and (self.question or self._is_question(self.latest)):
            return "Answer the question, and Remend goes on to resolve the conflict."
        if self.conflict.of_pull:
            first = f"{self.latest.next_step} " if self.outcome == "failed" else ""
            return f"{first}To bring it up to date, write {self.command('rebase')}, or resolve it yourself."
        return f"The conflict is not resolved. {self.latest.next_step}"

    # The patch, and that patch's evidence. Until there is a patch, the head is the step last reached.

    @cached_property
    def _patch_steps(self) -> list[Step]:
        """The steps that led to the current patch, or to the last step reached if there is no patch yet."""
        return self.run.history(self.run.head)

    @cached_property
    def evidence(self) -> Evidence | None:
        """The test evidence for the current patch, or None if it has not been tested."""
        return self.run.evidence_at(self.run.head)

    @cached_property
    def review(self) -> Review | None:
        """The review agent's review of the current patch, or None if it has none."""
        return self.run.review_at(self.run.head)

    @cached_property
    def facts(self) -> list[Fact]:
        """Short statements on the patch's test evidence, its review, and any commit found by bisection."""
        return facts(self.evidence, self.review, len(self.run.task.findings)) + culprit_facts(self.run)

    @cached_property
    def promises(self) -> list[Fact]:
        """Each behaviour that the issue promises, with the test that was seen to pass for it."""
        if not (self.patch and self.evidence):
            return []
        return [promise_fact(each) for each in promises_at(self.run, self.run.head, self.evidence)]

    @property
    def choices(self) -> list[str]:
        """The decisions that the patch's author made where the issue left them open. Empty with no patch."""
        return WorkView(self.run, self.run.head, ended=True).choices if self.patch else []

    @property
    def warnings(self) -> list[tuple[PatchWarning, str | None]]:
        """Each warning about the current patch, paired with an agent's answer to it or None."""
        return self.run.warnings_at(self.run.head)

    @property
    def accept_hint(self) -> str:
        """A sentence on how to accept the patch's weakened tests, or "" if none await acceptance."""
        return self._accept_hint(self.evidence)

    def _accept_hint(self, evidence: Evidence | None) -> str:
        """A sentence on how to accept the weakened tests. "" if none await that, or in a terminal."""
        waits = self.on_github and evidence and evidence.awaits_acceptance
        return f"If these tests are meant to change, write {self.command('accept')}." if waits else ""

    @property
    def earlier_patch(self) -> str:
        """A sentence that says the patch is from an earlier request or from before a conflict.

        It is "" if there is no patch, or if the patch is the latest result.
        """
        if not self.patch:
            return ""
        if not self.ending:
            return "The earlier patch stands until this is done."
        if self._is_blocked:
            return f"The earlier patch was tested on `{self.patch.baseline[:7]}`, before this conflict."
        return "" if self.ending.patch else "The earlier patch stands."

    @property
    def publishing(self) -> bool:
        """True while the patch of the latest request is being published to GitHub."""
        return bool(self.delivery.reporting and self.latest and self.latest.patch)

    @property
    def shows_diff(self) -> bool:
        """True if the run's comment must show the diff, because the patch was proposed, held or refused."""
        return bool(self.patch) and self.delivery.fate in (Fate.PROPOSE, Fate.HOLD, Fate.REFUSE)

    @property
    def unpushed(self) -> Notice | None:
        """A notice that says why the patch was not pushed and how to apply it, or None if none is needed."""
        if not (self.patch and self.latest) or self.publishing:
            return None
        return unpushed_notice(self.patch, self.delivery)

    @property
    def how_to_apply(self) -> str:
        """A sentence on how to commit a patch that is offered as suggestions, or on why Remend cannot."""
        assert self.patch
        return apply_instructions(self.patch, self.delivery)

    @property
    def changed(self) -> str:
        """A sentence on which files the latest revision changed. Empty for a first patch."""
        revised = self.ending and self.ending.revised
        return changed_sentence(revised) if revised else ""

    @property
    def dropped(self) -> str:
        """A sentence on what the latest revision dropped from the patch before it, or "" if nothing."""
        revised = self.ending and self.ending.revised
        return dropped_sentence(revised) if revised else ""

    @property
    def open_points(self) -> str:
        """Sentences that count the latest request's comments that were declined or met with a question."""
        return open_points_sentences(self.run, self.latest) if self.latest else ""

    @property
    def revision_is_pushed(self) -> bool:
        """True if the latest revision changed some file, and is on the pull request's branch."""
        revised, delivery = self.ending and self.ending.revised, self.delivery
        return bool(
            revised and revised.paths and delivery.fate == Fate.PUSH and delivery.pull and delivery.commit
        )

    @property
    def ci(self) -> str:
        """A sentence on the CI result of the pushed commit, or "" if that is unknown."""
        return ci_sentence(self.delivery)

    @cached_property
    def files(self) -> list[FileDiff]:
        """The patch's diff, parsed into one entry for each file. Empty with no patch."""
        return list(read_diff(self.patch.diff).values()) if self.patch else []

    @property
    def diff(self) -> str:
        """The patch as a unified diff, or "" if there is no patch."""
        return "".join(file.text for file in self.files)

    @property
    def size(self) -> str:
        """The patch's size as text: the number of files, and of lines added and removed."""
        added, removed = sum(f.added for f in self.files), sum(f.removed for f in self.files)
        return f"{count(len(self.files), 'file')}, +{added:,} −{removed:,}"

    @property
    def merged(self) -> dict[str, str]:
        """For each path, a phrase that says how the patch was merged onto newer code. Empty with no merge."""
        steps = self._patch_steps if self.patch else []
        return describe_merges(steps, self.work.author) if steps else {}

    @property
    def model_resolved(self) -> bool:
        """True if a model resolved a conflict when the patch was merged onto newer code."""
        return any(how.startswith("a model") for how in self.merged.values())

    # The work, and what people said of it.

    @cached_property
    def work(self) -> WorkView:
        """The run's steps arranged for display: up to the latest if unfinished, or else up to the patch."""
        unfinished = not self.ending or (self.conflict and self.conflict.paths)
        at = self.run.tip if unfinished else self.run.head
        return WorkView(self.run, at, ended=bool(self.ending))

    def is_current(self, ending: Ending) -> bool:
        """True if `ending` is the one being reported or the latest, unless it is a result now in conflict."""
        if self._is_blocked and ending is self.result:
            return False
        return ending is self.ending or ending is self.latest

    @cached_property
    def feedback(self) -> dict[str, ShownRemark]:
        """All the run's feedback by its id, each with the agent's answer."""
        return shown_remarks(self.run)

    @property
    def remarks(self) -> list[ShownRemark]:
        """The run's feedback with the agents' answers, except Self-Fix's, which has its own section."""
        return [each for each in self.feedback.values() if each.author.lower() != "self-fix"]

    @property
    def waiting_remarks(self) -> list[ShownRemark]:
        """Feedback that no agent has been given yet, the inbox's included. Empty once the run has ended."""
        if self.latest:
            return []
        incoming = [ShownRemark(each.author, each.text, waiting=True) for each in self.delivery.incoming]
        return [remark for remark in self.remarks if remark.waiting] + incoming
