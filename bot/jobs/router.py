"""Routes each authorised comment: finds and stores the action that it asks for, with a model if needed."""

from collections.abc import Collection
from dataclasses import replace

from agents.pipeline.acceptance import asked_about, awaits_acceptance
from agents.roles.route import ThreadFacts
from bot.config.assembly import make_models
from bot.github import Repo
from bot.jobs.authorize import AuthorizedComment, Authorizer, acknowledge
from bot.jobs.context import JobContext
from bot.jobs.thread import Thread
from bot.jobs.watcher import watching
from bot.lifecycle import AWAITING_APPLY, Goal, find_run
from bot.triggers import commands, routes
from bot.triggers.commands import Command
from bot.triggers.requests import Message
from bot.triggers.routes import FREE_TEXT, RoutingResult

KEPT_READINGS = 10
"""How many routes are kept besides the inbox's, since the events of one review can arrive far apart."""


def route(
    ctx: JobContext, authorize: Authorizer, comment: AuthorizedComment, may_ask: bool = True
) -> AuthorizedComment | None:
    """Return the comment with the action that it asks for, from its command, the store or a model.

    A model's answer is stored, and the comment gets a reaction if that answer asks for something. Returns
    None if a model call is needed and `may_ask` is False.
    """
    message = _with_plain_branches(ctx, comment.message)
    command, key = message.command, reading_key(comment)
    reading = None if command.routed else ctx.thread.state.readings.get(key)
    if not reading:
        said = _all_said(ctx, message)
        if not (words := routes.words_to_read(said)):
            reading = RoutingResult(route=routes.own_route(command))
        elif may_ask:
            facts = thread_facts(ctx.thread, comment, whole_review=len(said) > 1 and key != comment.key)
            reading = _ask_model(ctx, authorize, key, command, words, facts)
        else:
            return None
    if key in ctx.thread.state.readings and reading.route.action != "none":
        acknowledge(ctx, comment)
    message = message.model_copy(update={"command": routes.command_for(command, reading.route)})
    return replace(comment, message=message, reading=reading)


def reading_key(comment: AuthorizedComment) -> str:
    """Return the key under which a comment's route is stored.

    The remarks of one review share a key, and so one routing call.
    """
    message = comment.message
    return f"remarks:{message.review_id}" if _is_in_review(message) else comment.key


def thread_facts(thread: Thread, comment: AuthorizedComment, whole_review: bool) -> ThreadFacts:
    """Summarise the thread's state for the routing model, such as whether a patch is waiting."""
    state, message = thread.state, comment.message
    record, verdict = find_run(state.runs, message.number), state.verdicts.get(message.number)
    latest = next(reversed(state.agent_runs), None)
    asked_to_accept = bool(verdict and verdict.evidence.awaits_acceptance)
    if record and not record.active:
        run = thread.run(record)
        asked_to_accept = asked_to_accept or awaits_acceptance(run) or bool(asked_about(run))
    facts = ThreadFacts(
        on_pull=message.on_pull,
        own_pull=bool(record and record.own and record.pull),
        working=bool(thread.active),
        patch_waits=bool(record and record.state == AWAITING_APPLY),
        told_to_wait=state.told_to_wait,
        asked_to_accept=asked_to_accept,
        replies_to_remend=bool(comment.note),
        whole_review=whole_review,
    )
    if not latest or latest.active:
        return facts
    if latest.planning:
        return replace(facts, last_report="plan")
    if latest.read_only:
        return replace(facts, last_report="review" if latest.goal == Goal.REVIEW else "reproduce")
    run = thread.run(latest)
    asks = run.ending and (run.ending.question or run.replied_with_question(run.ending))
    return replace(facts, asked_question=bool(asks))


def _ask_model(
    ctx: JobContext, authorize: Authorizer, key: str, command: Command, words: str, facts: ThreadFacts
) -> RoutingResult:
    """Ask the routing model about `words`, store the result under `key`, and return it.

    The cost is added to the thread's routing usage and the repository's daily spending. Old results are
    dropped. A `stop` cancels the call.
    """
    thread, state = ctx.thread, ctx.thread.state
    with watching(ctx, authorize):
        reading, usage = routes.read_request(
            lambda: make_models(ctx.settings).for_agent("route"),
            command,
            ctx.redact(words),
            facts,
            ctx.cancel,
        )
    keep = {*_waiting_keys(thread), *list(state.readings)[-KEPT_READINGS:]}
    state.readings = {other: each for other, each in state.readings.items() if other in keep}
    state.readings[key] = reading.model_copy(update={"failure": ctx.redact(reading.failure)})
    state.routing_usage += usage
    thread.save()
    if usage.cost_usd:
        thread.store.spend(thread.repository, usage.cost_usd)
    return state.readings[key]


def _waiting_keys(thread: Thread) -> Collection[str]:
    """Return the routing keys of the messages that are still in the inbox."""
    return [
        reading_key(AuthorizedComment(item, request))
        for item, request in thread.inbox()
        if isinstance(request, Message)
    ]


def _is_in_review(message: Message) -> bool:
    """Whether the message is free text that is part of a review and has not been routed yet."""
    return bool(message.review_id) and message.command.name in FREE_TEXT and not message.command.routed


def _all_said(ctx: JobContext, message: Message) -> list[Command]:
    """Return the comment's command, with the rest of its review or its new issue's body."""
    said = [message.command] if message.command.text else []
    if _is_in_review(message):
        record = find_run(ctx.thread.state.runs, message.number)
        is_under_way = record and record.pull == message.number and (record.own or not record.done)
        said += _rest_of_review(ctx.github, message, bool(is_under_way))
    is_own_issue = message.source == "issue" and message.sender.login == message.author
    if is_own_issue and not commands.addressed_command(message.body, ctx.github.bot.slug):
        said.append(commands.remark(message.body))  # The mention is in the title.
    return said


def _rest_of_review(github: Repo, message: Message, goes_to_run: bool) -> list[Command]:
    """Return the free-text remarks for Remend in the other posts of the message's review.

    A comment is for the pull request's author, unless a run takes the review, it or the review's summary
    mentions Remend, or it replies to Remend.
    """
    slug, comments = github.bot.slug, github.reviews.comments(message.number)
    body = next(
        (each.body for each in github.reviews.all(message.number) if each.id == message.review_id), ""
    )
    summary = commands.addressed_command(body, slug)
    is_all_for_remend = goes_to_run or bool(summary)
    own_threads = {each.id for each in comments if github.bot.owns(each.user)}
    rest = [summary or commands.remark(body)] if is_all_for_remend and message.source != "review" else []
    for each in comments:
        if each.pull_request_review_id != message.review_id or each.id == message.comment_id:
            continue
        addressed = commands.addressed_command(each.body, slug)
        is_for_remend = addressed or is_all_for_remend or each.thread in own_threads
        if is_for_remend and each.user.login == message.sender.login:
            rest.append(addressed or commands.remark(each.body))
    return [command for command in rest if command.name in FREE_TEXT and command.text]


def _with_plain_branches(ctx: JobContext, message: Message) -> Message:
    """Return a `backport` message with its trailing words read as branch names, if all of them exist.

    Any other message is returned unchanged. In `backport stable legacy`, only the repository can tell that
    the words are branches and not prose.
    """
    command = message.command
    if not (command.name == "backport" and command.has_prose and command.text.lower().startswith("backport")):
        return message
    words, remark = list(commands.words_of(command.remark)), ""
    if words[-1:] == ["anyway"]:
        remark = words.pop()
    if not set(words) <= set(ctx.clone.branches()):
        return message
    changes = {"selectors": (*command.selectors, *words), "remark": remark, "has_prose": False}
    return message.model_copy(update={"command": command.model_copy(update=changes)})
