"""What a user sends from an editor, and the task that it becomes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agents.code.places import Place
from agents.errors import InputError
from agents.pipeline.check_tasks import check_facts, check_text
from agents.reports.triage import Triage, triage_text
from agents.text import clip, decode, printable
from bot.config.remend_yml import Config
from bot.local.baselines import working_commit
from bot.local.caller import Caller
from bot.local.clone import LocalClone
from bot.local.revisions import commit_of
from bot.local.tasks import Draft, edited_places, new_task
from bot.render.safe_text import fence
from merge.languages import language_for

MAX_CHARACTERS = 5_000_000
MAX_QUOTED = 8_000
MAX_IMAGES = 5


@dataclass(frozen=True)
class EditorAttachment:
    """A file, a selection, or text from elsewhere, such as a terminal."""

    name: str
    file: Path | None = None
    line: int | None = None
    """The first line, if it is a selection."""
    text: str | None = None

    def path_in(self, root: Path) -> str | None:
        """The attached file's path relative to `root`, or None if it is not a file under `root`."""
        file = self.file and self.file.resolve()
        return file.relative_to(root).as_posix() if file and file.is_relative_to(root) else None

    @property
    def named(self) -> str:
        """A line that names the attachment without its content: `Attached: NAME`."""
        return f"Attached: {self.name}"

    @property
    def quoted(self) -> str:
        """The line that names the attachment, followed by any text of it, clipped, in a code block."""
        if not self.text:
            return self.named
        return f"{self.named}\n{fence(clip(self.text, MAX_QUOTED), 'text')}"


@dataclass(frozen=True)
class EditorPrompt:
    """One message from the user of an editor: its text, attachments and images."""

    text: str
    attachments: tuple[EditorAttachment, ...] = ()
    images: tuple[str, ...] = ()
    """As data URLs."""

    def __post_init__(self) -> None:
        """Raise InputError if the prompt has too much text or too many images."""
        if len(self.text) + sum(len(each.text or "") for each in self.attachments) > MAX_CHARACTERS:
            raise InputError(f"the prompt and its attachments are over {MAX_CHARACTERS:,} characters")
        if len(self.images) > MAX_IMAGES:
            raise InputError(f"a prompt can have at most {MAX_IMAGES} images")

    def in_full(self, root: Path) -> str:
        """The prompt's text followed by its quoted attachments. A whole file under `root` is only named."""
        parts = [
            each.named if each.path_in(root) and not each.line else each.quoted for each in self.attachments
        ]
        return "\n\n".join([self.text, *parts]).strip()

    def draft(self, caller: Caller, clone: LocalClone, config: Config) -> Draft:
        """Build a task to repair the working copy, from the prompt's text, attachments and images.

        Attached and edited files become search hints, and pasted failures are triaged. If a command's log
        shows that no patch could help, the draft has that as its answer. Raises InputError if there is
        neither text nor a failure.
        """
        repository, baseline = clone.repository, working_commit(clone)
        paths, edited = repository.entries(baseline), repository.changed_paths(commit_of(clone.git), baseline)
        places, notes, quotes, logs = [], [], [], [self.text]
        for each in self.attachments:
            path = each.path_in(clone.root)
            if path and path in paths:
                reason = "the user selected it" if each.line else "the user attached it"
                places.append(Place(path=path, line=each.line, reason=reason))
                quotes.append(each.quoted if each.line else each.named)
                if path in edited and not language_for(path) and (file := repository.read(baseline, path)):
                    logs.append(each.text or decode(file.content))  # It may be a log that was just saved.
            elif each.text:
                quotes.append(each.quoted)
                logs.append(each.text)
            elif path and (clone.root / path).is_dir():
                quotes.append(each.named)
            else:
                notes.append(
                    f"`{printable(each.name)}` was not read: it is ignored, or not in the repository."
                )

        triage = triage_text("\n".join(logs), caller.services.redactor).in_repository(paths)
        fields = _failure_fields(triage)
        if not (self.text or fields):
            raise InputError("there is nothing to fix: say what is wrong, or paste a failure")
        fields["places"] = [*places, *fields.get("places", []), *edited_places(edited)]
        text = "\n\n".join([self.text or check_text(triage), *quotes])
        task = new_task(
            caller, clone, baseline, text, workflow=config.workflow, images=self.images, notes=notes, **fields
        )
        # A sentence can mention a network error too, so only a command's own log rules a patch out.
        return Draft(task, triage.explanation if triage.command and not triage.fixable else None)


def _failure_fields(triage: Triage) -> dict[str, Any]:
    """The `Task` fields that describe a triaged failure, or {} if no failure names a test or a file.

    If triage found neither a command nor a test, the error messages to reproduce are left out.
    """
    if not any(failure.test or failure.path for failure in triage.failures):
        return {}
    fields = check_facts(triage)
    if not (triage.command or any(failure.test for failure in triage.failures)):
        # It may only be a sentence that names a line, which no reproducer could be made to print.
        fields["check"] = fields["check"].model_copy(update={"errors": []})
    return fields
