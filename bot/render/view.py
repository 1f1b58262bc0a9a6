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
    kind: ClassVar[str] = "repair"
    follows_pull: ClassVar[bool] = True
    """Its comment is kept up to date, so its state can follow the pull request's."""
    post_name: ClassVar[str] = "comment"
    """What a link to the result on GitHub calls it."""
    report_template: ClassVar[str | None] = None
    """The comment that gives the result to whoever asked, if the usual short answer would not do."""

    def __init__(self, run: Run, delivery: DeliveryState | None = None, ending: Ending | None = None) -> None:
        self.run = run = run.until(ending) if ending else run
        self.delivery = delivery or DeliveryState()
        self.on_github = delivery is not None
        self.latest: Ending | None = ending or (None if run.busy else run.ending)
        """How the latest request ended. None while there is work to do."""
        self.result = next(filter(self._is_result, reversed(run.all(Ending))), None)
        """The last ending that has what the run is for, such as a patch."""
        only_replied = self.latest and self.latest.outcome == "answered"
        self.ending = self.result if self.result and only_replied else self.latest
        """The ending that the headline is about. A reply leaves the result standing."""
        self.outcome = self.ending.outcome if self.ending else None
        self.patch: Patch | None = run.result.patch if run.result else None
        self._conflict = open_conflict(run, self.delivery)
        self.conflict = self._conflict if self.latest else None
        """While Remend is at work, a conflict is not yet anyone's problem."""

    # What a kind of run may define differently.

    def _is_result(self, ending: Ending) -> bool:
        return ending.patch is not None

    def _result_headline(self, ending: Ending) -> Headline:
        return OUTCOMES[ending.outcome]

    def cause_of(self, ending: Ending) -> str:
        """Why a request ended so. An agent's reply speaks for itself."""
        return "" if ending.answer and ending.step else ending.cause

    @property
    def _next_after_result(self) -> str:
        assert self.result
        return "" if self.shows_diff and not self.question else self.result.next_step

    @property
    def subject(self) -> str:
        """A sentence on what the run is about, where its title does not say."""
        return ""

    @property
    def branch(self) -> str | None:
        """The branch that the run is for, where that tells it from other runs."""
        return None

    @property
    def concerns(self) -> list[Concern]:
        """What the review of a pull request found."""
        return []

    @property
    def unfixed(self) -> list[Concern]:
        """What earlier reviews found, and a test still shows."""
        return []

    @property
    def verdict(self) -> EvidenceView | None:
        """The evidence for the change that a review is about."""
        return None

    @property
    def test(self) -> tuple[str, FailingTest] | None:
        """The test that a reproduction found, after its caption."""
        return None

    # Where the run stands.

    @cached_property
    def status(self) -> RunStatus:
        text, tone = self._headline
        return RunStatus(kind=self.kind, branch=self.branch, headline=text, tone=tone, state=self._state)

    @property
    def title(self) -> str:
        return self.run.task.text.strip().partition("\n")[0]

    @property
    def _headline(self) -> Headline:
        if not self.ending:
            resolving = self._conflict and self._conflict.paths and self.work.stage == self.work.author
            return Headline("Resolving a conflict" if resolving else self.work.activity, "working")
        if self.conflict and self._is_blocked:
            return Headline(f"Conflicts with {self.conflict.branch or 'newer commits'}", "open")
        return self.headline_of(self.ending)

    def headline_of(self, ending: Ending) -> Headline:
        if self._is_result(ending):
            return self._result_headline(ending)
        return Headline("Asked a question", "answered") if self._asks(ending) else OUTCOMES[ending.outcome]

    @property
    def _state(self) -> RunState:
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
        if not self.latest:
            return False
        asked_back = any(answer.status == "question" for answer in self.run.answers(self.latest).values())
        unaccepted = self.ending is self.result and self.evidence and self.evidence.awaits_acceptance
        return bool(self.question or self._asks(self.latest) or asked_back or unaccepted)

    def _asks(self, ending: Ending) -> bool:
        # A request that fails before its first step still ends on the earlier reply, which has been answered.
        is_reply = ending.outcome == "answered" and not self._is_result(ending)
        return is_reply and self.run.replied_with_question(ending)

    @property
    def cause(self) -> str:
        """Why the run ended so, less what its facts say."""
        if not self.ending or not self.is_current(self.ending) or (self.outcome == "verified" and self.facts):
            return ""
        return without_facts(self.cause_of(self.ending), self.evidence)

    @property
    def answer(self) -> str:
        """What the agent said at the ending that the headline is about."""
        return (self.ending and self.ending.answer) or ""

    @property
    def question(self) -> str:
        """What Remend asks before it can go on."""
        if not self.latest or not self.ending:
            return ""
        if self.latest is not self.ending and self._asks(self.latest):
            return self.latest.answer or ""
        return (self.ending.question or "") if self.is_current(self.ending) else ""

    @property
    def follow_up(self) -> tuple[list[ShownRemark], str] | None:
        """What was asked since the result, and the reply. A reply that asks back is the `question`."""
        latest = self.latest
        if not latest or latest is self.ending or not latest.answer or self._asks(latest):
            return None
        asked = [self.feedback[entry.id] for entry in self.run.request(latest) if isinstance(entry, Feedback)]
        return asked, latest.answer

    @property
    def next_step(self) -> str:
        """Empty where nothing is left to do, or where `unpushed` says what to do."""
        if not self.ending or not self.latest or self.publishing or self.delivery.closed:
            return ""
        if self._is_blocked:
            return self._way_out_of_conflict
        if self._asks(self.latest):
            return "Answer the question, and Remend will continue."
        return self._next_after_result if self.ending is self.result else self.ending.next_step

    @property
    def notes(self) -> list[str]:
        """What was not read or run, and whatever else limits the result."""
        merges = [note for step in self._patch_steps if step.merge for note in step.merge.notes]
        of_evidence = self.evidence.notes if self.evidence else []
        return list(dict.fromkeys(self.run.notes + of_evidence + merges + self.delivery.notes))

    def command(self, words: str) -> str:
        return self.delivery.command(words)

    @property
    def _is_blocked(self) -> bool:
        """True if there is a conflict, and no patch that resolves it."""
        return bool(self.conflict and not self.conflict.has_resolution)

    @property
    def _way_out_of_conflict(self) -> str:
        assert self.latest and self.conflict
        if self.conflict.paths and (self.question or self._asks(self.latest)):
            return "Answer the question, and Remend goes on to resolve the conflict."
        if self.conflict.of_pull:
            first = f"{self.latest.next_step} " if self.outcome == "failed" else ""
            return f"{first}To bring it up to date, write {self.command('rebase')}, or resolve it yourself."
        return f"The conflict is not resolved. {self.latest.next_step}"

    # The patch, and that patch's evidence. Until there is a patch, the head is the step last reached.

    @cached_property
    def _patch_steps(self) -> list[Step]:
        return self.run.history(self.run.head)

    @cached_property
    def evidence(self) -> Evidence | None:
        return self.run.evidence_at(self.run.head)

    @cached_property
    def review(self) -> Review | None:
        """What the review agent said of the patch."""
        return self.run.review_at(self.run.head)

    @cached_property
    def facts(self) -> list[Fact]:
        return facts(self.evidence, self.review, len(self.run.task.findings)) + culprit_facts(self.run)

    @cached_property
    def promises(self) -> list[Fact]:
        """Each behaviour that the issue promises, with the test that was seen to pass for it."""
        if not (self.patch and self.evidence):
            return []
        return [promise_fact(each) for each in promises_at(self.run, self.run.head, self.evidence)]

    @property
    def choices(self) -> list[str]:
        return WorkView(self.run, self.run.head, ended=True).choices if self.patch else []

    @property
    def warnings(self) -> list[tuple[PatchWarning, str | None]]:
        return self.run.warnings_at(self.run.head)

    @property
    def accept_hint(self) -> str:
        return self._accept_hint(self.evidence)

    def _accept_hint(self, evidence: Evidence | None) -> str:
        waits = self.on_github and evidence and evidence.awaits_acceptance
        return f"If these tests are meant to change, write {self.command('accept')}." if waits else ""

    @property
    def earlier_patch(self) -> str:
        """If the headline is not about the patch shown, a sentence that says how that patch stands."""
        if not self.patch:
            return ""
        if not self.ending:
            return "The earlier patch stands until this is done."
        if self._is_blocked:
            return f"The earlier patch was tested on `{self.patch.baseline[:7]}`, before this conflict."
        return "" if self.ending.patch else "The earlier patch stands."

    @property
    def publishing(self) -> bool:
        return bool(self.delivery.reporting and self.latest and self.latest.patch)

    @property
    def shows_diff(self) -> bool:
        """True if the patch is nowhere on GitHub but in the run's comment."""
        return bool(self.patch) and self.delivery.fate in (Fate.PROPOSE, Fate.HOLD, Fate.REFUSE)

    @property
    def unpushed(self) -> Notice | None:
        """Why the patch is not on its branch, and what to do about that."""
        if not (self.patch and self.latest) or self.publishing:
            return None
        return unpushed_notice(self.patch, self.delivery)

    @property
    def how_to_apply(self) -> str:
        assert self.patch
        return apply_instructions(self.patch, self.delivery)

    @property
    def changed(self) -> str:
        """A sentence on which files the latest revision changed. Empty for a first patch."""
        revised = self.ending and self.ending.revised
        return changed_sentence(revised) if revised else ""

    @property
    def dropped(self) -> str:
        """A sentence on what the latest revision lost of the patch before it, if anything."""
        revised = self.ending and self.ending.revised
        return dropped_sentence(revised) if revised else ""

    @property
    def open_points(self) -> str:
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
        return ci_sentence(self.delivery)

    @cached_property
    def files(self) -> list[FileDiff]:
        return list(read_diff(self.patch.diff).values()) if self.patch else []

    @property
    def diff(self) -> str:
        return "".join(file.text for file in self.files)

    @property
    def size(self) -> str:
        added, removed = sum(f.added for f in self.files), sum(f.removed for f in self.files)
        return f"{count(len(self.files), 'file')}, +{added:,} −{removed:,}"

    @property
    def merged(self) -> dict[str, str]:
        """By path, how the patch was carried onto code that had moved."""
        steps = self._patch_steps if self.patch else []
        return describe_merges(steps, self.work.author) if steps else {}

    @property
    def model_resolved(self) -> bool:
        return any(how.startswith("a model") for how in self.merged.values())

    # The work, and what people said of it.

    @cached_property
    def work(self) -> WorkView:
        unfinished = not self.ending or (self.conflict and self.conflict.paths)
        at = self.run.tip if unfinished else self.run.head
        return WorkView(self.run, at, ended=bool(self.ending))

    def is_current(self, ending: Ending) -> bool:
        """False for an ending that later events have overtaken."""
        if self._is_blocked and ending is self.result:
            return False
        return ending is self.ending or ending is self.latest

    @cached_property
    def feedback(self) -> dict[str, ShownRemark]:
        return shown_remarks(self.run)

    @property
    def remarks(self) -> list[ShownRemark]:
        """Feedback with its answers. Self-Fix's own has a section to itself."""
        return [each for each in self.feedback.values() if each.author.lower() != "self-fix"]

    @property
    def waiting_remarks(self) -> list[ShownRemark]:
        """Those that no agent has been given yet, whether or not they have reached the journal."""
        if self.latest:
            return []
        incoming = [ShownRemark(each.author, each.text, waiting=True) for each in self.delivery.incoming]
        return [remark for remark in self.remarks if remark.waiting] + incoming
