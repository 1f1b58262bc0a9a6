"""Collects a request's context: comments, linked issues and pull requests, attachments and screenshots.

Anyone may have written it, so agents get all of it as data. Each part has a key that changes with its text,
and a run is given only the parts whose keys it lacks.
"""

import base64
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from agents.reports.triage import triage_text
from agents.text import clip
from agents.text.hashes import short_hash
from agents.text.redaction import Redactor
from bot.github import Repo
from bot.github.attachments import attachments_in
from bot.github.errors import FINAL
from bot.github.models import Comment, Pull
from bot.github.screenshots import AttachmentSkipped, image_urls
from bot.jobs.authorize import AuthorizedComment
from bot.triggers import visible_text
from bot.triggers.markdown import own_words

MAX_DISCUSSION = 20_000
MAX_LINKS, MAX_LINKED = 4, 4_000
MAX_ATTACHMENTS, MAX_ATTACHED = 3, 8_000
CLOCK_SKEW = 2


@dataclass
class Discussion:
    """The context that was read for a request, with the keys of the parts that it holds."""

    text: str = ""
    images: list[str] = field(default_factory=list)  # As data URLs.
    notes: list[str] = field(default_factory=list)  # What was cut or left out, and why.
    keys: list[str] = field(default_factory=list)


class DiscussionReader:
    """Reads the discussion around one request, leaving out the parts whose keys are `known`."""

    def __init__(
        self, github: Repo, redact: Redactor, request: AuthorizedComment, known: Collection[str]
    ) -> None:
        self._github, self._redact, self._known = github, redact, set(known)
        self._message, self._requested_at = request.message, request.item.received
        self._result = Discussion()

    def first(self) -> Discussion:
        """Read the discussion for a new run: the comments, linked issues, attachments and images.

        The issue's own text and the request are left out, since the task has them.
        """
        message = self._message
        self._is_new(f"{message.number} {message.subject}")
        return self._finish(self._comments(message.number), [message.body, message.command.text])

    def since(self, issue: int | None, skip: Collection[str]) -> Discussion:
        """Read what is new or edited for a follow-up request, here and on the run's `issue`.

        `skip` has the keys of comments that the run has been given as feedback.
        """
        message, said = self._message, []
        for number in dict.fromkeys(filter(None, [issue, message.number])):
            with suppress(*FINAL):
                said += self._subject(number) + self._comments(number, skip, until=message.comment_id)
        return self._finish(said, [message.command.text])

    def answer(self) -> Discussion:
        """Read only the reporter's answer, and what it links to. Their edits wait for a writer."""
        return self._finish([f"{self._message.sender.login}: {self._message.command.text}"], [])

    def _subject(self, number: int) -> list[str]:
        """Return an issue's title and body as a one-item list, or [] if known already or Remend's own."""
        message = self._message
        if number == message.number:
            author, text = message.author, message.subject
        else:
            issue = self._github.issues.get(number)
            author = issue.user.login
            text = f"{visible_text(issue.title)}\n\n{visible_text(issue.body)}".strip()
        is_news = author != self._github.bot.login and self._is_new(f"{number} {text}")
        return [f"#{number} now reads: {text}"] if is_news else []

    def _comments(self, number: int, skip: Collection[str] = (), until: int | None = None) -> list[str]:
        """Return the unread comments on an issue as `login: text`, without Remend's or the request.

        Also left out are those in `skip`, those after the id `until`, and those edited since the request.
        """
        comments, said = self._github.issues.comments(number), []
        if comments.cut:
            self._result.notes.append(f"Only the first {len(comments):,} comments were read.")
        for comment in comments:
            is_later = until and self._message.source == "comment" and comment.id > until
            is_given = comment.id == self._message.comment_id or f"comment:{comment.id}" in skip
            if is_later or is_given or self._github.bot.owns(comment.user):
                continue
            if self._was_edited_since(comment):
                self._result.notes.append(
                    f"A comment by {comment.user.login} was edited after the request, and not read."
                )
            elif self._is_new(f"{comment.id} {comment.body}"):
                said.append(quote([comment]))
        return said

    def _was_edited_since(self, comment: Comment) -> bool:
        """Whether the comment was edited after Remend received the request."""
        edited = comment.updated_at if comment.updated_at != comment.created_at else None
        return bool(edited and edited.timestamp() > self._requested_at + CLOCK_SKEW)

    def _finish(self, said: list[str], own: list[str]) -> Discussion:
        """Build the Discussion from the texts `said`, with the issues, files and images they link to.

        The texts in `own` are searched for links too, but are not included. Links are followed one level
        deep.
        """
        result, discussion = self._result, "\n\n".join(said)
        if len(discussion) > MAX_DISCUSSION:
            result.notes.append(
                f"The discussion was cut to {MAX_DISCUSSION:,} characters from its start and its end."
            )
        texts = [*own, *said]
        parts = [clip(discussion, MAX_DISCUSSION), *self._linked(texts), *self._attached("\n\n".join(texts))]
        result.text = self._redact("\n\n".join(filter(None, parts)))
        self._add_screenshots("\n\n".join(texts))
        return result

    def _linked(self, texts: list[str]) -> list[str]:
        """Fetch and summarise up to MAX_LINKS unread issues and pull requests that the texts refer to."""
        name = re.escape(self._github.full_name)
        reference = (
            rf"(?i)(?:(?<![\w/&#-])(?:#|gh-|{name}#)|/{name}/(?:issues|pull)/)(\d{{1,9}})\b(?! now reads)"
        )
        found = (int(number) for text in texts for number in re.findall(reference, _prose_and_links(text)))
        numbers = [
            n for n in dict.fromkeys(found) if n != self._message.number and f"#{n}" not in self._known
        ]
        if len(numbers) > MAX_LINKS:
            self._result.notes.append(
                f"Of {len(numbers)} linked issues and pull requests, {MAX_LINKS} were read."
            )
        parts = []
        for number in numbers[:MAX_LINKS]:
            with suppress(*FINAL):
                parts.append(self._read_linked(number))
                self._result.keys.append(f"#{number}")
        return parts

    def _read_linked(self, number: int) -> str:
        """Fetch a linked issue or pull request as clipped text: its title, body, patches and comments."""
        github, issue = self._github, self._github.issues.get(number)
        kind = "pull request" if issue.pull_request is not None else "issue"
        parts = [
            f"The linked {kind} #{number} ({issue.state}): {visible_text(issue.title)}",
            visible_text(issue.body),
        ]
        if issue.pull_request is not None:
            patches = (f"{file.filename}\n{file.patch or ''}" for file in github.pulls.files(number, 20))
            parts.append(clip("\n".join(patches), MAX_LINKED // 2))
        parts.append(quote(each for each in github.issues.comments(number) if not github.bot.owns(each.user)))
        return clip("\n\n".join(filter(None, parts)), MAX_LINKED)

    def _attached(self, text: str) -> list[str]:
        """Download up to MAX_ATTACHMENTS unread files that the text links to, and return their text.

        Adds a note for each file that was cut or skipped.
        """
        parts = []
        unread = (each for each in attachments_in(text) if self._is_new(each.url))
        for tried, attachment in enumerate(unread):
            try:
                if tried >= MAX_ATTACHMENTS:
                    raise AttachmentSkipped(f"only the first {MAX_ATTACHMENTS} are read")
                content = self._github.issues.attachment(attachment)
            except AttachmentSkipped as why:
                note = f"The attachment `{attachment.name}` was not read: {why}. Paste the part that matters."
                self._result.notes.append(note)
                continue
            if len(content) > MAX_ATTACHED:  # A long log has its failure anywhere.
                triage = triage_text(content, self._redact)
                content = triage.excerpt if triage.failures else content
                self._result.notes.append(
                    f"The attachment `{attachment.name}` was cut to {MAX_ATTACHED:,} characters."
                )
            parts.append(f"The attached file {attachment.name}:\n{clip(content, MAX_ATTACHED)}")
        return parts

    def _add_screenshots(self, text: str) -> None:
        """Download the text's unread images into the discussion, and note those that were skipped."""
        fresh = "".join(f"![]({url})" for url in image_urls(text) if self._is_new(url))
        shots = self._github.issues.screenshots(self._message.number, fresh)
        self._result.notes += [f"A screenshot was not read: {why}" for why in shots.skipped.values()]
        self._result.images = [
            f"data:{image.media_type};base64,{base64.b64encode(image.data).decode()}"
            for image in shots.images
        ]

    def _is_new(self, part: str) -> bool:
        """Whether this text has not been read before. If so, its key is now recorded as read."""
        key = short_hash(part, 10)
        if key in self._known:
            return False
        self._known.add(key)
        self._result.keys.append(key)
        return True


def pull_description(pull: Pull, redact: Redactor) -> Discussion:
    """A pull request's title and body, for a repair of its CI. An upgrade's body often names what broke."""
    if pull.from_fork:  # Its author may have edited the text since a maintainer asked for the repair.
        return Discussion()
    text = redact(f"{visible_text(pull.title)}\n\n{visible_text(pull.body)}".strip())
    result = Discussion(f"The pull request by {pull.user.login} says: {clip(text, MAX_DISCUSSION)}")
    if len(text) > MAX_DISCUSSION:
        result.notes.append(f"The pull request's description was cut to {MAX_DISCUSSION:,} characters.")
    return result


def quote(comments: Iterable[Comment]) -> str:
    """Format comments as `login: text` paragraphs, without their hidden text."""
    return "\n\n".join(f"{comment.user.login}: {visible_text(comment.body)}" for comment in comments)


def _prose_and_links(text: str) -> str:
    """Return a Markdown text's prose and link URLs, without its code and quotes.

    In code, as in a backtrace, `#1` does not refer to an issue.
    """
    return " ".join([own_words(text), *re.findall(r"\]\((\S+)\)", text)])
