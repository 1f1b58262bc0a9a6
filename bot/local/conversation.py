"""A conversation in an editor: what each message does, and what the user is shown and asked."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import NamedTuple, Protocol

from agents.errors import InputError
from agents.journal import Ending, Entry, Run
from agents.text import clip
from bot import render
from bot.local.bisect import bisect_working_copy
from bot.local.buffers import EditorFiles
from bot.local.caller import Caller
from bot.local.findings import FindingsRequest, list_findings
from bot.local.prompts import EditorPrompt
from bot.local.review import ReviewRequest, describe_bugs
from bot.local.runs import LocalRun, open_run, start_run
from bot.local.sessions import Session, Turn
from bot.local.stored_runs import read_run
from bot.local.tasks import TaskSource
from bot.local.verify import NothingChanged, verify
from bot.local.writes import Write
from bot.render import editor as messages
from bot.render import markdown
from bot.triggers.commands import addressed_command, words_of

MAX_STORED_PROMPT = 20_000

_SLASH_COMMAND = re.compile(r"/([a-z]+)(?:\s+(.*))?", re.DOTALL | re.IGNORECASE)


class Editor(Protocol):
    """What a conversation needs of its front end. Steps and progress go through the `Caller`."""

    @property
    def files(self) -> EditorFiles | None:
        """None if the editor gives no access to its buffers."""

    def say(self, text: str) -> None:
        """Show a reply, in Markdown."""

    def repeat_prompt(self, text: str) -> None:
        """Show what the user wrote in an earlier turn."""

    def repeat_patch(self, title: str, diff: str) -> None:
        """Show a patch of an earlier turn."""

    def show_patch(self, title: str, writes: Sequence[Write]) -> None:
        """Show the file changes of a patch that is about to be offered."""

    def may_apply(self) -> bool:
        """Ask the user whether to apply the patch last shown."""

    def close_patch(self, applied: bool) -> None:
        """Mark the patch last shown as applied or not."""


class EditorConversation:
    """Handles one user message in an editor session, or shows the session's history again."""

    def __init__(self, caller: Caller, session: Session, editor: Editor) -> None:
        self._caller = caller
        self._session = session
        self._editor = editor

    def answer(self, prompt: EditorPrompt) -> None:
        """Handle a user's message, and save it, redacted, as a turn of the session.

        It runs a slash command, gives feedback to the session's run, or starts a repair if there is no run.
        An unknown command raises InputError. If there is no change to verify or review, it says so.
        """
        prompt = replace(prompt, text=prompt.text.strip())
        written = self._caller.services.redactor(prompt.text)
        self._session.turns.append(Turn(prompt=clip(written, MAX_STORED_PROMPT)))
        try:
            named = _SLASH_COMMAND.fullmatch(prompt.text)
            if named and (command := COMMANDS.get(named[1].lower())):
                command.run(self, replace(prompt, text=named[2] or ""))
            elif named and not named[2]:  # With more words it may be a report, as in "/login hangs".
                raise InputError(f"there is no command {named[0]}. Commands: /{', /'.join(COMMANDS)}")
            elif self._session.run:
                self._give_feedback(prompt)
            else:
                self._start(prompt)
        except NothingChanged as error:
            advice = "Edit some files first, or verify against an earlier commit, as in `/verify HEAD~1`."
            self._say(f"{render.as_sentence(error)} {advice}")
        finally:
            self._session.save(self._caller.settings)

    def repeat(self) -> None:
        """Show the whole conversation again: each turn's prompt, steps and replies.

        If the latest run did not finish, it then suggests `/resume`.
        """
        turns = self._session.turns
        runs: dict[str, Run] = {}
        for number, turn in enumerate(turns):
            self._editor.repeat_prompt(turn.prompt)
            if turn.run:
                if turn.run not in runs:
                    runs[turn.run], _ = read_run(self._caller.settings, turn.run)
                # A turn's entries are those written before the next turn of the same run.
                later_starts = (later.started for later in turns[number + 1 :] if later.run == turn.run)
                end = next(later_starts, math.inf)
                for entry in runs[turn.run].entries:
                    if turn.started <= entry.at < end:
                        self._repeat_entry(runs[turn.run], entry)
            for reply in turn.replies:
                self._editor.say(reply)
        if self._session.run:
            run = runs[self._session.run]
            if run.busy or run.outcome == "stopped":
                self._editor.say("This run did not finish. To go on from where it stopped, write `/resume`.")

    def _repeat_entry(self, run: Run, entry: Entry) -> None:
        """Show a stored journal entry again, with its patch if it is an ending that has one."""
        self._caller.on_entry(run, entry)
        if isinstance(entry, Ending) and entry.patch:
            self._editor.repeat_patch(messages.patch_title(run, entry), entry.patch.diff)

    # Commands. Each is given the prompt without the command's name.

    def fix(self, prompt: EditorPrompt) -> None:
        """`/fix`: start a new repair from the working copy, adding any bugs that the last review found.

        With no text, it reuses the task of the session's last repair.
        """
        bugs = ""
        if self._session.run:
            run, _ = read_run(self._caller.settings, self._session.run)
            bugs = describe_bugs(render.view_of(run).concerns)
            if not (prompt.text or run.task.review):
                prompt = replace(prompt, text=run.task.text)
        self._start(replace(prompt, text=f"{prompt.text}\n\n{bugs}".strip()))

    def verify(self, prompt: EditorPrompt) -> None:
        """`/verify [BASE] [accept]`: run the tests on the working copy's change, and show the verdict."""
        words = prompt.text.split()
        bases = [word for word in words if word != "accept"]
        if len(bases) > 1:
            raise InputError("/verify takes at most a base revision and the word `accept`")
        base = bases[0] if bases else None
        accepted_by = "the user" if "accept" in words else None
        evidence = verify(self._caller, self._session.root, base, accepted_by=accepted_by)
        self._say(messages.verdict_message(evidence))

    def review(self, prompt: EditorPrompt) -> None:
        """`/review`: start a review of the working copy's change, with the prompt as its focus."""
        self._start(ReviewRequest(prompt.in_full(self._session.root)))

    def findings(self, prompt: EditorPrompt) -> None:
        """`/findings`: list static-analysis findings, or start a repair of those that the prompt selects."""
        if selectors := words_of(prompt.text):
            self._start(FindingsRequest(selectors))
        else:
            self._say(messages.findings_message(list_findings(self._caller, self._session.root)))

    def bisect(self, prompt: EditorPrompt) -> None:
        """`/bisect COMMAND`: find the commit that broke a test command, and show the result."""
        if not (command := prompt.text.strip("`")):
            raise InputError("/bisect needs a test command that fails now, such as `/bisect pytest -k empty`")
        caller = self._caller
        found = bisect_working_copy(
            self._session.root, command, caller.settings, progress=caller.progress, cancel=caller.cancel
        )
        self._say(messages.bisection_message(found))

    def apply(self, prompt: EditorPrompt) -> None:
        """`/apply`: offer the run's latest patch to the user again. Raises InputError if there is none."""
        with self._open_run() as local:
            if not local.run.result:
                raise InputError("this run has no patch to apply")
            self._offer_patch(local)

    def resume(self, prompt: EditorPrompt) -> None:
        """`/resume`: continue the session's run if it was interrupted, or say that it has finished."""
        with self._open_run() as local:
            if local.resume():
                self._work(local)
            else:
                self._say("This run has finished, so there is nothing to resume.")

    def accept(self, prompt: EditorPrompt) -> None:
        """`/accept`: accept the patch's changes to existing tests, and continue the run."""
        with self._open_run() as local:
            local.accept()
            self._work(local)

    # Runs.

    def _start(self, request: TaskSource) -> None:
        """Start a new run for the request, take it to its end, show the result and offer any patch."""
        with start_run(self._caller, self._session.root, request) as local:
            self._work(local)

    def _give_feedback(self, prompt: EditorPrompt) -> None:
        """Give the prompt to the session's run as feedback, and continue the run.

        A prefix such as `patch-7:` names the target. The first attached selection gives the file and line.
        """
        root, target = self._session.root, None
        command = addressed_command(f"/remend {prompt.text}", "remend")
        if command and command.name == "steer":
            prompt, target = replace(prompt, text=command.text), command.target
        selected = [each for each in prompt.attachments if each.line and each.path_in(root)]
        path, line = (selected[0].path_in(root), selected[0].line) if selected else (None, None)
        with self._open_run() as local:
            local.give_feedback(prompt.in_full(root), target, path=path, line=line, images=prompt.images)
            self._work(local)

    def _open_run(self) -> AbstractContextManager[LocalRun]:
        """Open the session's latest run, waiting for its lease. Raises InputError if there is no run."""
        if not self._session.run:
            raise InputError("this session has no run yet: say what to fix first")
        return open_run(self._caller, self._session.run, wait=True)

    def _work(self, local: LocalRun) -> None:
        """Link the run to this turn, take it to its end, show the result, and offer any patch."""
        self._session.turns[-1].run = local.run.id
        self._session.save(self._caller.settings)  # Now, so that a session that is killed knows its run.
        local.work()
        self._say(messages.run_message(local.run))
        if local.run.ending and local.run.ending.patch:
            self._offer_patch(local)

    def _offer_patch(self, local: LocalRun) -> None:
        """Show the run's patch as it would be merged, ask the user, and apply it if they agree.

        It does not ask if the patch conflicts or is already applied. In each case it says what happened.
        """
        editor, plan = self._editor, local.plan_apply(self._editor.files)
        if not (plan.writes or plan.conflicts):
            self._say("Your files already have this patch.")
            return
        assert local.run.result
        editor.show_patch(
            messages.patch_title(local.run, local.run.result), plan.writes or local.patch_files()
        )
        if not plan.conflicts:
            if not editor.may_apply():
                editor.close_patch(applied=False)
                self._say("Nothing was applied. Say what to change, or write `/apply` to be asked again.")
                return
            plan = local.apply(editor.files, plan)
        editor.close_patch(applied=not plan.conflicts)
        if plan.conflicts:
            self._say(messages.conflicts_message(plan.conflicts))
        else:
            self._say("\n\n".join(["The patch is applied.", *map(markdown.line, plan.notes)]))

    def _say(self, text: str) -> None:
        """Show a reply in the editor, and record it in the current turn."""
        self._session.turns[-1].replies.append(text)
        self._editor.say(text)


class SlashCommand(NamedTuple):
    """A command such as `/verify`: its handler, and what the editor shows of it."""

    run: Callable[[EditorConversation, EditorPrompt], None]
    description: str
    hint: str = ""
    """What may follow its name."""


COMMANDS = {
    "verify": SlashCommand(
        EditorConversation.verify, "Show whether your change's tests prove it", "base revision"
    ),
    "review": SlashCommand(
        EditorConversation.review, "Review your change, with a test for each bug", "what to look at"
    ),
    "findings": SlashCommand(
        EditorConversation.findings,
        "List static-analysis findings, or fix some",
        "ids, a rule, a path or all",
    ),
    "bisect": SlashCommand(
        EditorConversation.bisect, "Find the commit that broke a test", "a command that fails now"
    ),
    "fix": SlashCommand(
        EditorConversation.fix, "Start a new repair from your files as they are", "what is wrong"
    ),
    "apply": SlashCommand(EditorConversation.apply, "Offer the latest patch again"),
    "resume": SlashCommand(EditorConversation.resume, "Go on with a run that was cut short"),
    "accept": SlashCommand(EditorConversation.accept, "Accept the patch's changes to existing tests"),
}
