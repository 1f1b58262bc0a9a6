"""Parses GitHub's webhook events into requests. `_READERS` lists the events that Remend acts on."""

import re
from collections.abc import Callable
from typing import Any

from pydantic import ValidationError

from agents.errors import InputError
from bot.triggers import payloads
from bot.triggers.commands import Command, addressed_command, remark
from bot.triggers.markdown import visible_characters, visible_text
from bot.triggers.requests import (
    ButtonPress,
    CheckEvent,
    CheckRerun,
    MergeGroup,
    Message,
    PullChange,
    PullPush,
    Push,
    Request,
    Sender,
)

LABEL = "remend"

_Payload = dict[str, Any]


def parse(event: str, payload: object, slug: str) -> Request | None:
    """Parse a webhook delivery into a request for the App `slug`, or None if it asks for nothing.

    Raises InputError if the payload is malformed.
    """
    if not isinstance(payload, dict):
        raise InputError("malformed payload: it is not a JSON object")
    read = _READERS.get((event, str(payload.get("action", ""))))
    try:
        return read(payload, slug) if read else None
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        field = ".".join(map(str, first["loc"]))
        raise InputError(f"malformed {event} payload: {field}: {first['msg']}") from None


def _issue_opened(payload: _Payload, slug: str) -> Message | None:
    """Parse a new issue into a Message, or None if it does not mention the App."""
    event = payloads.ConversationEvent.model_validate(payload)
    command = _opening_command(event.issue, slug)
    return _message(event, event.issue, command, source="issue") if command else None


def _opening_command(issue: payloads.IssuePayload, slug: str) -> Command | None:
    """Return the command in a new issue's body, or else in its title. None without a mention."""
    command = addressed_command(issue.body, slug) or addressed_command(issue.title, slug)
    # A new issue has no step to steer: "@remend parser: it crashes" describes the fault.
    if command and command.name == "steer":
        return Command(name="task", text=f"{command.target}: {command.text}")
    return command


def _labelled(payload: _Payload, slug: str) -> Message | None:
    """Parse the adding of the `remend` label into a repair request. None for any other label.

    Also None if the issue was just filed with a mention, whose own event makes the request.
    """
    event = payloads.LabelledEvent.model_validate(payload)
    issue = event.issue
    if event.label.lower() != LABEL:
        return None
    # An issue filed with both the label and a mention sends two events for one request.
    just_filed = issue.created_at and issue.created_at == issue.updated_at and issue.user == event.sender
    if just_filed and "issue" in payload and _opening_command(issue, slug):
        return None
    return _message(event, payloads.PostPayload(), Command(name="task"), source="label")


def _commented(payload: _Payload, slug: str) -> Message | None:
    """Parse a person's comment into a Message, if it mentions the App or is by the issue's author."""
    event = payloads.CommentedEvent.model_validate(payload)
    comment = event.comment
    if _by_bot(event, comment):
        return None
    command, issue = addressed_command(comment.body, slug), event.issue
    said = command or _reporter_answer(issue, comment)
    if not said:
        return None
    return _message(
        event,
        comment,
        said,
        source="comment",
        comment_id=comment.id,
        written_at=comment.created_at,
        mentioned=bool(command),
    )


def _reporter_answer(issue: payloads.IssuePayload, comment: payloads.PostPayload) -> Command | None:
    """Return an `answer` command if an open issue's own author wrote the comment, or else None.

    The author may be answering a question of Remend's, which needs no mention.
    """
    is_reporter = comment.user and issue.user and comment.user.login == issue.user.login
    if is_reporter and issue.state == "open" and (text := visible_text(comment.body)):
        return Command(name="answer", text=text)
    return None


def _reviewed(payload: _Payload, slug: str) -> Message | None:
    """Parse a submitted review into a Message. None if it is empty and requests no changes."""
    event = payloads.ReviewedEvent.model_validate(payload)
    review, state = event.review, event.review.state.lower()
    addressed = addressed_command(review.body, slug)
    command = addressed or remark(review.body)
    if not (addressed or command.text) and state != "changes_requested":
        return None
    return _message(event, review, command, source="review", mentioned=bool(addressed), review_id=review.id)


def _review_commented(payload: _Payload, slug: str) -> Message | None:
    """Parse a review comment into a Message, whether or not it mentions the App. None for a bot's."""
    event = payloads.CommentedEvent.model_validate(payload)
    comment = event.comment
    addressed = addressed_command(comment.body, slug)
    return _message(
        event,
        comment,
        addressed or remark(comment.body),
        source="review_comment",
        mentioned=bool(addressed),
        comment_id=comment.id,
        review_id=comment.pull_request_review_id,
        in_reply_to=comment.in_reply_to_id,
        path=comment.path,
        line=comment.line or comment.original_line,
    )


def _message(
    event: payloads.ConversationEvent,
    post: payloads.PostPayload,
    command: Command,
    mentioned: bool = True,
    **more: Any,
) -> Message | None:
    """Build the Message for a post on an issue or a pull request. None if a bot sent or wrote it."""
    if _by_bot(event, post):
        return None
    issue = event.issue
    return Message(
        **_origin(event),
        **more,
        command=command,
        mentioned=mentioned,
        on_pull=event.pull_request is not None or issue.pull_request is not None,
        number=issue.number,
        head=event.head or "",
        open=issue.state == "open",
        title=visible_characters(issue.title),
        body=visible_text(issue.body),
        author=(issue.user or Sender()).login,
    )


def _by_bot(event: payloads.Event, post: payloads.PostPayload) -> bool:
    """Whether the event's sender or the post's author is a bot."""
    return any(user and user.is_bot for user in (event.sender, post.user))


def _pull_changed(payload: _Payload, slug: str) -> PullChange:
    """Parse the event of a pull request that was closed, merged or reopened."""
    event = payloads.PullChangedEvent.model_validate(payload)
    state = "merged" if event.merged else payload["action"]
    return PullChange(**_origin(event), number=event.issue.number, state=state)


def _pull_pushed(payload: _Payload, slug: str) -> PullPush:
    """Parse the event of a pull request that was opened or pushed to."""
    event = payloads.PullPushedEvent.model_validate(payload)
    return PullPush(
        **_origin(event),
        pull=event.issue.number,
        author=(event.issue.user or Sender()).login,
        head=event.head,
        before=event.before or "",
        pushed_at=event.pushed_at,
    )


def _pull_edited(payload: _Payload, slug: str) -> CheckRerun | None:
    """Parse a change of a pull request's base into a request to verify again. None for other edits."""
    event = payloads.PullEditedEvent.model_validate(payload)
    if not (event.old_base and event.head):
        return None
    return CheckRerun(**_origin(event), head_sha=event.head, pulls=(event.issue.number,), retargeted=True)


def _pushed(payload: _Payload, slug: str) -> Push | None:
    """Parse a push to a branch. None for a tag or a deleted branch."""
    event = payloads.PushedEvent.model_validate(payload)
    deleted = not event.after.strip("0")
    if deleted or not event.ref.startswith("refs/heads/"):
        return None
    branch = event.ref.removeprefix("refs/heads/")
    return Push(**_origin(event), branch=branch)


def _check_finished(payload: _Payload, slug: str) -> CheckEvent | None:
    """Parse a finished check run, check suite or workflow run. None if it is Remend's own."""
    event = payloads.CheckFinishedEvent.model_validate(payload)
    check = event.check
    if check.app == slug:
        return None
    # A fork's branch may be called `main` too, and must not pass for this repository's.
    from_fork = check.head_repo not in {None, event.repository.full_name}
    return CheckEvent(
        **_origin(event),
        head_sha=check.head_sha,
        conclusion=check.conclusion or "neutral",
        branch=None if from_fork else check.branch,
        pulls=_pull_numbers(event),
    )


def _button_pressed(payload: _Payload, slug: str) -> ButtonPress | None:
    """Parse the press of a button on a check run. None if the check run is another App's."""
    event = payloads.ButtonPressedEvent.model_validate(payload)
    check = event.check
    if check.app not in {None, slug}:
        return None
    return ButtonPress(
        **_origin(event),
        identifier=event.identifier,
        external_id=check.external_id or "",
        head_sha=check.head_sha,
        pulls=_pull_numbers(event),
    )


def _rerun(payload: _Payload, slug: str) -> CheckRerun | None:
    """Parse a press of Re-run on a check run or a check suite. None if it is another App's."""
    event = payloads.CheckFinishedEvent.model_validate(payload)
    check = event.check
    if check.app not in {None, slug}:
        return None
    return CheckRerun(**_origin(event), head_sha=check.head_sha, check=check.name, pulls=_pull_numbers(event))


def _merge_queued(payload: _Payload, slug: str) -> MergeGroup:
    """Parse a merge queue's request for checks on its commit."""
    event = payloads.MergeQueuedEvent.model_validate(payload)
    group = event.merge_group
    # Only the branch's name tells the pull request: gh-readonly-queue/main/pr-12-<commit>.
    number = re.search(r"/pr-([0-9]{1,9})-[0-9a-f]+$", group.head_ref)
    return MergeGroup(
        **_origin(event),
        head_sha=group.head_sha,
        base_sha=group.base_sha,
        branch=group.base_ref.removeprefix("refs/heads/"),
        pull=int(number[1]) if number else None,
    )


def _pull_numbers(event: payloads.CheckFinishedEvent) -> tuple[int, ...]:
    """Return the numbers of the check's pull requests that target this repository.

    GitHub also lists pull requests that carry the commit into other repositories.
    """
    here = f"/{event.repository.full_name}"
    pulls = filter(None, event.check.pull_requests or ())
    return tuple(pull.number for pull in pulls if (pull.base_url or here).endswith(here))


def _status(payload: _Payload, slug: str) -> CheckEvent | None:
    """Parse a commit status into a CheckEvent. None while it is pending."""
    event = payloads.StatusEvent.model_validate(payload)
    if event.state == "pending":
        return None
    return CheckEvent(**_origin(event), head_sha=event.sha, conclusion=event.state)


def _origin(event: payloads.Event) -> dict[str, Any]:
    """Return the fields that every request has: the installation id, the repository and the sender."""
    sender = event.sender or Sender()
    return {"installation_id": event.installation_id, "repo": event.repository, "sender": sender}


_READERS: dict[tuple[str, str], Callable[[_Payload, str], Request | None]] = {
    ("issues", "opened"): _issue_opened,
    ("issues", "labeled"): _labelled,
    ("issue_comment", "created"): _commented,
    ("pull_request", "labeled"): _labelled,
    ("pull_request", "opened"): _pull_pushed,
    ("pull_request", "synchronize"): _pull_pushed,
    ("pull_request", "edited"): _pull_edited,
    ("pull_request", "closed"): _pull_changed,
    ("pull_request", "reopened"): _pull_changed,
    ("pull_request_review", "submitted"): _reviewed,
    ("pull_request_review_comment", "created"): _review_commented,
    ("push", ""): _pushed,
    ("check_run", "completed"): _check_finished,
    ("check_run", "requested_action"): _button_pressed,
    ("check_run", "rerequested"): _rerun,
    ("check_suite", "completed"): _check_finished,
    ("check_suite", "rerequested"): _rerun,
    ("merge_group", "checks_requested"): _merge_queued,
    ("workflow_run", "completed"): _check_finished,
    ("status", ""): _status,
}
