"""Hands each item of a thread's inbox to its job.

A job returns when it is done with its item, raises RetryLater to leave it in the inbox, or InputError to
have it refused with that cause. A comment is authorised, then routed, and `decide` says what it does.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import structlog

from agents.errors import Cancelled, InputError
from bot import render
from bot.github.errors import FINAL, PASSING
from bot.jobs import base_branches, pinned_commits, rebase, router, verify_events
from bot.jobs.authorize import UNREAD, AuthorizedComment, Authorizer
from bot.jobs.ci import events as ci
from bot.jobs.commands import (
    accept,
    answer,
    apply,
    backport,
    bisect,
    fix_ci,
    fix_findings,
    plan,
    remember,
    reproduce,
    rerun,
    review,
    stop,
    task,
    verify,
)
from bot.jobs.commands import help as help_command
from bot.jobs.commands import rebase as rebase_command
from bot.jobs.context import JobContext
from bot.jobs.decision import REMARKS, DecisionFacts, NextAction, decide
from bot.jobs.watcher import watching
from bot.lifecycle import REPORTING, Asker, Goal
from bot.store import InboxItem, RetryLater
from bot.triggers.requests import (
    ButtonPress,
    CheckEvent,
    CheckRerun,
    MergeGroup,
    Message,
    PullChange,
    PullPush,
    Push,
    RepairBegun,
    Request,
)

log = structlog.get_logger()

EVENTS: dict[type[Request], Callable[[JobContext, InboxItem, Any], None]] = {
    ButtonPress: ci.on_button,
    CheckEvent: ci.on_check,
    CheckRerun: verify_events.on_rerun,
    MergeGroup: verify_events.on_merge_group,
    PullChange: stop.on_pull_change,
    PullPush: verify.on_pull_push,
    Push: rebase.on_push,
    RepairBegun: ci.on_repair_begun,
}
JOBS: dict[str, Callable[[JobContext, AuthorizedComment], None]] = {
    "accept": accept.handle,
    "apply": apply.handle,
    "backport": backport.handle,
    "bisect": bisect.handle,
    "fix_ci": fix_ci.handle,
    "fix_findings": fix_findings.handle,
    "help": help_command.handle,
    "plan": plan.handle,
    "rebase": rebase_command.handle,
    "remember": remember.handle,
    "reporter_answer": answer.handle,
    "reproduce": reproduce.handle,
    "rerun": rerun.handle,
    "review": review.handle,
    "verify": verify.handle,
}
LONGEST_BURST = 12  # The longest wait for more remarks, in multiples of `feedback_wait`.


def _hold_notice(comment: AuthorizedComment, slug: str) -> str:
    """Return the reply to a comment that sets or lifts a hold on pushing, or "" if it does neither."""
    if comment.route.hold:
        return f"Remend will push nothing here until you write `@{slug} apply`."
    if comment.route.lift:
        return f"Remend may push here again. A patch that is already waiting still needs `@{slug} apply`."
    return ""


class Dispatcher:
    """Goes through one thread's inbox, and handles, defers or refuses each item."""

    def __init__(self, ctx: JobContext) -> None:
        self.ctx, self.thread, self.authorize = ctx, ctx.thread, Authorizer(ctx, pinned_commits.pin_command)
        self.waits: list[float] = []
        self.failed: tuple[InboxItem, Request, Exception] | None = None
        """The item that GitHub is failing on. Only `stop` overtakes it."""
        self.has_unread = False
        """A comment could not be read in the last pass. It may say not to push."""

    def dispatch(self) -> None:
        """Handle the items in the thread's inbox.

        While a report is due it also reads the comments that arrive meanwhile, since one may say not to push.
        """
        inbox = self.thread.inbox()
        self._pass_inbox(inbox)
        while (active := self.thread.active) and active.state == REPORTING:
            known, inbox = {item for item, _ in inbox}, self.thread.inbox()
            if all(item in known for item, request in inbox if isinstance(request, Message)):
                return
            self._pass_inbox(inbox)

    def _pass_inbox(self, inbox: list[tuple[InboxItem, Request]]) -> None:
        """Go through the inbox once: handle events and commands, then the free-text remarks.

        Messages that are not for Remend are dropped, and remarks are put off while more may come. `waits`,
        `failed` and `has_unread` are reset, and describe this pass afterwards.
        """
        self.waits, self.failed, self.has_unread = [], None, False
        earlier: list[AuthorizedComment] = []
        for item, request in inbox:
            if item.id in self.thread.taken:  # It was handled together with an earlier item.
                continue
            with self._guard(item, request):
                if not isinstance(request, Message):
                    self._handle_event(item, request, earlier)
                elif comment := self._read(item, request, inbox):
                    self._handle_comment(comment, earlier)
                else:
                    self.thread.save([item])
        if (wait := self._seconds_to_wait(self._remarks(earlier))) > 0:
            self.waits.append(wait)
        else:
            self._carry_out_remarks(earlier)

    def refuse(self, item: InboxItem, request: Request, cause: str) -> None:
        """Remove a request from the inbox, and tell a writer or the commit's check run the `cause`."""
        log.warning("refused a request", cause=cause)
        with suppress(*FINAL):
            if isinstance(request, Message) and self.ctx.github.can_write(request.sender.login):
                comment = AuthorizedComment(item, request)
                sentence = cause if cause[:1].isupper() else f"Remend cannot do that: {cause}."
                self.ctx.comments.reply(comment.asker, render.message(sentence), comment.key)
            elif isinstance(request, ButtonPress | CheckEvent) and self.thread.name:
                ci.refuse(self.ctx.comments, request, cause)
        self.thread.save([item])

    def _handle_event(self, item: InboxItem, request: Request, earlier: list[AuthorizedComment]) -> None:
        """Run the handler of an event and remove it from the inbox, unless it must wait for other work.

        A push to a pull request is logged even if it must wait, and prompts a new check of any known
        conflict. `earlier` has the comments that came before it.
        """
        if isinstance(request, PullPush):
            pinned_commits.record_push(self.thread, item, request)
        if self._may_start(earlier, urgent=isinstance(request, PullChange)):
            if isinstance(request, PullPush):
                rebase.on_pull_push(self.thread, request)
            EVENTS[type(request)](self.ctx, item, request)
            self._take(item)

    def _read(
        self, item: InboxItem, message: Message, inbox: list[tuple[InboxItem, Request]]
    ) -> AuthorizedComment | None:
        """Authorise a message and find the action that it asks for. Returns None if it is to be ignored.

        No model is asked about a message that a later `stop` will cancel: it comes back unrouted. If this
        raises, `has_unread` stays set.
        """
        had_unread, self.has_unread = self.has_unread, True
        if comment := self.authorize(item, message):
            routed = router.route(
                self.ctx, self.authorize, comment, may_ask=not self._is_stopped(item, inbox)
            )
            comment = routed or comment
        self.has_unread = had_unread
        return comment

    def _is_stopped(self, item: InboxItem, inbox: list[tuple[InboxItem, Request]]) -> bool:
        """Whether an authorised `stop` comes after `item` in the inbox."""
        for other, request in inbox:
            if other.id > item.id and isinstance(request, Message) and request.command.name == "stop":
                comment = self.authorize(other, request)
                if comment and comment.message.command.name == "stop":
                    return True
        return False

    def _handle_comment(self, comment: AuthorizedComment, earlier: list[AuthorizedComment]) -> None:
        """Handle a routed comment: stop the work for `stop`, carry out a command, or collect a remark.

        Pushing is put on hold if the comment asks for that, or could not be read while work is under way. Any
        comment but `stop` is added to `earlier`, where remarks wait until the end of the pass.
        """
        waiting = self._waiting(earlier)
        is_unread = comment.reading is UNREAD or bool(comment.reading.failure)
        # A hold binds the work under way at once, even if the comment itself must wait.
        if comment.route.hold or (is_unread and (self.thread.active or waiting)):
            self.thread.state.set_hold(True)
        if comment.route.action == "stop":
            self._carry_out_remarks(earlier)
            stop.handle(self.ctx, comment, self._waiting(earlier))
            return self._take(comment.item)
        earlier.append(comment)
        if comment.reading is not UNREAD and comment.route.action not in REMARKS and not self.failed:
            self._carry_out(comment, behind_remarks=bool(self._remarks(waiting)))
        return None

    def _carry_out(self, comment: AuthorizedComment, behind_remarks: bool = False) -> None:
        """Act on a comment and remove it from the inbox, unless it must wait.

        It starts a repair, becomes feedback, runs a command, gets a reply or is ignored, and may set or lift
        the hold on pushing. `behind_remarks` says that earlier remarks are still in the inbox.
        """
        ctx, state, route = self.ctx, self.thread.state, comment.route
        if comment.key in state.seen:  # It came in with the rest of its review.
            return self._take(comment.item)
        decision = decide(comment, self._decision_facts(comment, behind_remarks))
        if decision.do == NextAction.WAIT:
            return None
        if route.hold or (route.lift and decision.do != NextAction.REFUSE):
            state.set_hold(route.hold)
        if decision.do == NextAction.REPAIR:
            task.begin_repair(ctx, comment, decision.record)
        elif decision.do == NextAction.FEEDBACK and decision.record:
            task.continue_run(ctx, comment, decision.record)
        elif decision.do == NextAction.JOB:
            with watching(ctx, self.authorize):
                JOBS[decision.job](ctx, comment)
        elif sentence := decision.reason or _hold_notice(comment, ctx.github.bot.slug):
            self._reply(comment, sentence)
        return self._take(comment.item)

    def _reply(self, comment: AuthorizedComment, sentence: str) -> None:
        """Reply to a comment with one sentence. A review gets one reply, not one per comment."""
        asker, key = comment.asker, router.reading_key(comment)
        if key != comment.key and not comment.message.in_reply_to:
            asker = Asker(number=asker.number)
        with suppress(*FINAL):
            self.ctx.comments.reply(asker, render.message(sentence), key)

    def _decision_facts(self, comment: AuthorizedComment, behind_remarks: bool) -> DecisionFacts:
        """Collect the facts that `decide` needs for a comment: runs, closed pull requests and branches."""
        ctx, message, runs = self.ctx, comment.message, self.thread.state.runs
        facts = DecisionFacts(runs, ctx.github.bot.slug, behind_remarks)
        if comment.route.action not in REMARKS:
            return facts
        pulls = {each.pull for each in runs if each.goal == Goal.REPAIR or each.pull == message.number}
        facts = replace(facts, closed_pulls=[n for n in pulls if n and not ctx.github.pulls.is_open(n)])
        if not comment.route.branch:
            return facts
        pull = pinned_commits.pull_of(ctx, comment) if message.on_pull else None
        branches = (pull.base.ref, pull.head.ref) if pull else ()
        if comment.route.branch in branches:  # A fork's branch is not among the repository's.
            return facts
        return replace(facts, base=base_branches.named_base(ctx.clone, comment.route), pull_branches=branches)

    def _may_start(self, earlier: list[AuthorizedComment], urgent: bool = False) -> bool:
        """Whether an item may be handled now. None may during a report, or after a temporary failure.

        One that is not `urgent` also waits for the active run, and for earlier remarks.
        """
        active = self.thread.active
        if self.failed or (active and active.state == REPORTING):
            return False
        return urgent or not (active or self._remarks(earlier))

    def _waiting(self, comments: list[AuthorizedComment]) -> list[AuthorizedComment]:
        """Return those of the comments that are still in the inbox."""
        return [comment for comment in comments if comment.item.id not in self.thread.taken]

    def _remarks(self, comments: list[AuthorizedComment]) -> list[AuthorizedComment]:
        """Return the comments still in the inbox that are free-text remarks, not commands."""
        return [comment for comment in self._waiting(comments) if comment.route.action in REMARKS]

    def _carry_out_remarks(self, comments: list[AuthorizedComment]) -> None:
        """Carry out each waiting remark among the comments, as a new repair or as feedback."""
        for comment in self._remarks(comments):
            if self._may_start([], urgent=True):
                with self._guard(comment.item, comment.message):
                    self._carry_out(comment)

    def _seconds_to_wait(self, remarks: list[AuthorizedComment]) -> float:
        """Return the seconds left to wait for more remarks, so that a burst makes one revision.

        Zero or less means no wait. A first request for a repair does not wait.
        """
        if not remarks or self.thread.active or not (self.thread.state.runs or remarks[0].message.review_id):
            return 0
        wait = self.ctx.settings.feedback_wait
        first, last = remarks[0].item.received, remarks[-1].item.received
        return min(last + wait, first + wait * LONGEST_BURST) - time.time()

    def _take(self, item: InboxItem) -> None:
        """Remove an item from the inbox and save the state, unless its handler has removed it already."""
        if item.id not in self.thread.taken:
            self.thread.save([item])

    @contextmanager
    def _guard(self, item: InboxItem, request: Request) -> Iterator[None]:
        """Catch the errors of handling one item: refuse it for a permanent one, or else retry it later."""
        try:
            try:
                yield
            except (InputError, *FINAL) as error:
                self.refuse(item, request, str(error))
        except RetryLater as later:
            self.waits.append(later.seconds)
        except PASSING as error:
            self.failed = self.failed or (item, request, error)
        except Cancelled:  # Either the lease is lost, or the next pass handles the `stop`.
            self.thread.lease.check()
            self.waits.append(0)
