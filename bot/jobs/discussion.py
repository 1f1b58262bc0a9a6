"""The whole story behind a request: comments, linked issues and pull requests, attachments and screenshots.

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
    text: str = ""
    images: list[str] = field(default_factory=list)  # As data URLs.
    notes: list[str] = field(default_factory=list)  # What was cut or left out, and why.
    keys: list[str] = field(default_factory=list)


class DiscussionReader:
    def __init__(
        self, github: Repo, redact: Redactor, request: AuthorizedComment, known: Collection[str]
    ) -> None:
        self._github, self._redact, self._known = github, redact, set(known)
        self._message, self._authorised = request.message, request.item.received
        self._story = Discussion()

    def first(self) -> Discussion:
        """For a new run, whose task has the issue's own text and the request."""
        message = self._message
        self._is_new(f"{message.number} {message.subject}")
        return self._finish(self._comments(message.number), [message.body, message.command.text])

    def since(self, issue: int | None, skip: Collection[str]) -> Discussion:
        """For a writer who asks again: what is new or edited, here and on the run's `issue`."""
        message, said = self._message, []
        for number in dict.fromkeys(filter(None, [issue, message.number])):
            with suppress(*FINAL):
                said += self._subject(number) + self._comments(number, skip, until=message.comment_id)
        return self._finish(said, [message.command.text])

    def answer(self) -> Discussion:
        """The reporter's answer alone. Their edits wait for a writer."""
        return self._finish([f"{self._message.sender.login}: {self._message.command.text}"], [])

    def _subject(self, number: int) -> list[str]:
        message = self._message
        if number == message.number:
            author, text = message.author, message.subject
        else:
            issue = self._github.issues.get(number)
            author, text = (
                issue.user.login,
                f"{visible_text(issue.title)}\n\n{visible_text(issue.body)}".strip(),
            )
        is_news = author != self._github.bot.login and self._is_new(f"{number} {text}")
        return [f"#{number} now reads: {text}"] if is_news else []

    def _comments(self, number: int, skip: Collection[str] = (), until: int | None = None) -> list[str]:
        comments, said = self._github.issues.comments(number), []
        if comments.cut:
            self._story.notes.append(f"Only the first {len(comments):,} comments were read.")
        for comment in comments:
            is_later = until and self._message.source == "comment" and comment.id > until
            is_given = comment.id == self._message.comment_id or f"comment:{comment.id}" in skip
            if is_later or is_given or self._github.bot.owns(comment.user):
                continue
            if self._was_edited_since(comment):
                self._story.notes.append(
                    f"A comment by {comment.user.login} was edited after the request, and not read."
                )
            elif self._is_new(f"{comment.id} {comment.body}"):
                said.append(quote([comment]))
        return said

    def _was_edited_since(self, comment: Comment) -> bool:
        edited = comment.updated_at if comment.updated_at != comment.created_at else None
        return bool(edited and edited.timestamp() > self._authorised + CLOCK_SKEW)

    def _finish(self, said: list[str], own: list[str]) -> Discussion:
        """Adds what these texts point to. That in turn is followed no further."""
        story, discussion = self._story, "\n\n".join(said)
        if len(discussion) > MAX_DISCUSSION:
            story.notes.append(
                f"The discussion was cut to {MAX_DISCUSSION:,} characters from its start and its end."
            )
        texts = [*own, *said]
        parts = [clip(discussion, MAX_DISCUSSION), *self._linked(texts), *self._attached("\n\n".join(texts))]
        story.text = self._redact("\n\n".join(filter(None, parts)))
        self._add_screenshots("\n\n".join(texts))
        return story

    def _linked(self, texts: list[str]) -> list[str]:
        name = re.escape(self._github.full_name)
        reference = (
            rf"(?i)(?:(?<![\w/&#-])(?:#|gh-|{name}#)|/{name}/(?:issues|pull)/)(\d{{1,9}})\b(?! now reads)"
        )
        found = (int(number) for text in texts for number in re.findall(reference, _with_links(text)))
        numbers = [
            n for n in dict.fromkeys(found) if n != self._message.number and f"#{n}" not in self._known
        ]
        if len(numbers) > MAX_LINKS:
            self._story.notes.append(
                f"Of {len(numbers)} linked issues and pull requests, {MAX_LINKS} were read."
            )
        parts = []
        for number in numbers[:MAX_LINKS]:
            with suppress(*FINAL):
                parts.append(self._other(number))
                self._story.keys.append(f"#{number}")
        return parts

    def _other(self, number: int) -> str:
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
        parts = []
        for tried, attachment in enumerate(each for each in attachments_in(text) if self._is_new(each.url)):
            try:
                if tried >= MAX_ATTACHMENTS:
                    raise AttachmentSkipped(f"only the first {MAX_ATTACHMENTS} are read")
                content = self._github.issues.attachment(attachment)
            except AttachmentSkipped as why:
                note = f"The attachment `{attachment.name}` was not read: {why}. Paste the part that matters."
                self._story.notes.append(note)
                continue
            if len(content) > MAX_ATTACHED:  # A long log has its failure anywhere.
                triage = triage_text(content, self._redact)
                content = triage.excerpt if triage.failures else content
                self._story.notes.append(
                    f"The attachment `{attachment.name}` was cut to {MAX_ATTACHED:,} characters."
                )
            parts.append(f"The attached file {attachment.name}:\n{clip(content, MAX_ATTACHED)}")
        return parts

    def _add_screenshots(self, text: str) -> None:
        fresh = "".join(f"![]({url})" for url in image_urls(text) if self._is_new(url))
        shots = self._github.issues.screenshots(self._message.number, fresh)
        self._story.notes += [f"A screenshot was not read: {why}" for why in shots.skipped.values()]
        self._story.images = [
            f"data:{image.media_type};base64,{base64.b64encode(image.data).decode()}"
            for image in shots.images
        ]

    def _is_new(self, part: str) -> bool:
        key = short_hash(part, 10)
        if key in self._known:
            return False
        self._known.add(key)
        self._story.keys.append(key)
        return True


def pull_description(pull: Pull, redact: Redactor) -> Discussion:
    """A pull request's title and body, for a repair of its CI. An upgrade's body often names what broke."""
    if pull.from_fork:  # Its author may have edited the text since a maintainer asked for the repair.
        return Discussion()
    text = redact(f"{visible_text(pull.title)}\n\n{visible_text(pull.body)}".strip())
    story = Discussion(f"The pull request by {pull.user.login} says: {clip(text, MAX_DISCUSSION)}")
    if len(text) > MAX_DISCUSSION:
        story.notes.append(f"The pull request's description was cut to {MAX_DISCUSSION:,} characters.")
    return story


def quote(comments: Iterable[Comment]) -> str:
    return "\n\n".join(f"{comment.user.login}: {visible_text(comment.body)}" for comment in comments)


def _with_links(text: str) -> str:
    """Its prose and its links' addresses. In code, as in a backtrace, `#1` is no reference."""
    return " ".join([own_words(text), *re.findall(r"\]\((\S+)\)", text)])
