"""A run on a working copy: start it, give it feedback, resume it, and apply its patch."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from agents import pipeline
from agents.errors import Cancelled, InputError
from agents.journal import Entry, Journal, Run
from agents.journal.endings import was_cut_short
from agents.pipeline.resuming import resume
from agents.text import to_json
from bot.config.assembly import make_models
from bot.config.remend_yml import Config, load_local_config
from bot.local.apply import PatchPlan, plan_patch
from bot.local.baselines import keep_baseline, restore_baseline
from bot.local.buffers import Buffers, EditorFiles
from bot.local.caller import Caller
from bot.local.clone import LocalClone, open_clone
from bot.local.git import root_of
from bot.local.stored_runs import load_run, stored
from bot.local.tasks import TaskSource
from bot.local.writes import DiskFile, Write
from bot.monitoring.run_summaries import run_row
from bot.store import Lease, local_thread
from bot.store.records import LOCAL

USER = "maintainer"


class LocalState(BaseModel):
    """What the store remembers of a local run, beside its journal."""

    format: Literal[1] = 1
    root: Path
    test: str | None = None
    applied: str | None = None
    """The step whose patch was last merged into the working copy."""


@contextmanager
def start_run(
    caller: Caller, folder: Path, request: TaskSource, test: str | None = None
) -> Iterator["LocalRun"]:
    """Build a task from the request, store it as a new run, and yield the run while holding its lease.

    The caller then calls `LocalRun.work`. `test` is the command for the existing tests.
    """
    settings = caller.settings
    with open_clone(root_of(folder), settings) as clone:
        make_models(settings)  # Without a model, say so before any test runs.
        config = load_local_config(clone.root).with_test(test)
        task, answer = request.draft(caller, clone, config)
        keep_baseline(clone, task.baseline)
        with stored(settings) as store, store.hold(local_thread()) as lease:
            local = LocalRun(caller, clone, config, lease, LocalState(root=clone.root, test=test), Run(task))
            local.begin(answer)
            yield local


@contextmanager
def open_run(caller: Caller, name: str, wait: bool = False) -> Iterator["LocalRun"]:
    """Load a stored local run by its id, and yield it while holding its lease.

    With `wait`, it waits for the lease of a killed process to expire. A run from GitHub is an InputError.
    """

    def say_waiting(seconds: float) -> None:
        """Tell the user that the run is locked, and how long the wait can be."""
        caller.progress(
            f"Another process holds this run. If it was killed, its lock expires in {seconds:g} s."
        )

    with stored(caller.settings) as store:
        source = load_run(store, name).task.source
        thread = store.thread_of(name) or ""
        if not thread.startswith(LOCAL):
            raise InputError(f"run {name} belongs to {source} on GitHub: reply to it there")
        with store.hold(thread, on_wait=say_waiting if wait else None) as lease:
            run, state = load_run(store, name), LocalState.model_validate_json(lease.state() or "")
            with open_clone(state.root, caller.settings) as clone:
                config = load_local_config(state.root).with_test(state.test)
                restore_baseline(clone, run.task.baseline)
                yield LocalRun(caller, clone, config, lease, state, run)


class LocalRun:
    """A run that this process holds. Get one from `start_run` or `open_run`."""

    def __init__(
        self, caller: Caller, clone: LocalClone, config: Config, lease: Lease, state: LocalState, run: Run
    ) -> None:
        self.run = run
        self.clone = clone
        self._caller = caller
        self._config = config
        self._lease = lease
        self._state = state
        self._journal = Journal(run, lambda entries: self._store(run.after(entries), entries))

    def begin(self, answer: str | None) -> None:
        """Store the new run's task. With an `answer`, end the run at once with that answer."""
        self._store(self.run, [self.run.task])
        if answer:
            pipeline.answer(self._journal, answer)

    def give_feedback(
        self,
        text: str,
        target: str | None = None,
        *,
        path: str | None = None,
        line: int | None = None,
        images: Sequence[str] = (),
    ) -> None:
        """Record the user's feedback for an agent or a step, to be handled by the next `work`.

        With no `target`, it goes to the agent that asked a question, or else to the patch's author.
        """
        text = self._caller.services.redactor(text)
        self._request(pipeline.feedback(self.run, USER, text, target, path=path, line=line, images=images))

    def accept(self) -> None:
        """Record that the user accepts the patch's edits to existing tests, for the next `work` to act on."""
        self._request(pipeline.accept(self.run, USER))

    def resume(self) -> bool:
        """Reopen an interrupted run, so that `work` continues it. Returns False if it has finished.

        Raises InputError if there is work to do and no model is set.
        """
        run = self.run
        if run.busy:  # It was killed, and so never ended.
            self._request()
        elif run.ending and was_cut_short(run.ending):
            self._request(resume(run))
        return run.busy

    def work(self) -> None:
        """Run the agents until the request ends, and then trim the caches.

        A cancel or Ctrl-C is recorded as a resumable stop, and re-raised.
        """
        caller, clone = self._caller, self.clone
        try:
            with caller.services.run_context(
                self._journal,
                clone.repository,
                str(clone.root),
                self._config,
                caller.cancel,
                fetch=clone.fetch_submodule,
            ) as ctx:
                while self.run.busy:
                    pipeline.advance(ctx)
        except (KeyboardInterrupt, Cancelled) as stop:
            if self.run.busy:
                pipeline.stop(self._journal, "the user" if isinstance(stop, Cancelled) else "Ctrl-C")
            raise
        caller.services.tidy()

    def plan_apply(self, editor: EditorFiles | None = None) -> PatchPlan:
        """Work out how to merge the run's patch into the working copy, or into an editor's buffers."""
        return self._plan(self._buffers(editor))

    def apply(self, editor: EditorFiles | None = None, plan: PatchPlan | None = None) -> PatchPlan:
        """Merge the run's patch into the working copy or the editor's buffers, and return the plan used.

        It replaces a patch applied earlier, and stores which one is now applied. With a conflict it changes
        nothing. A `plan` from `plan_apply` is reused unless its files have been edited since.
        """
        buffers = self._buffers(editor)
        if not (plan and buffers.are_unchanged(plan.writes)):
            plan = self._plan(buffers)
        if not plan.conflicts:
            buffers.perform(plan.writes)
            self._state.applied = self.run.head
            self._lease.commit(state=self._state.model_dump_json())
        return plan

    def patch_files(self) -> list[Write]:
        """The patch as one `Write` for each file, from the baseline's content to the patched, for display."""
        baseline, writes = self.run.baseline_at(self.run.head), []
        for path, new in self.run.changes_at(self.run.head).items():
            old = self.clone.repository.read(baseline, path)
            before, after = (DiskFile(file.content, 0) if file else None for file in (old, new))
            writes.append(Write(path, before, after))
        return writes

    def _buffers(self, editor: EditorFiles | None) -> Buffers:
        """A fresh `Buffers` for the working copy, which knows the paths of the patch last applied."""
        return Buffers(self.clone.root, editor, self.run.changes_at(self._state.applied))

    def _plan(self, buffers: Buffers) -> PatchPlan:
        """Plan how to merge the current patch into the working copy, replacing any patch applied earlier."""
        baseline, applied = self.run.baseline_at(self.run.head), self._state.applied
        patched, earlier = self._tree_at(self.run.head), self._tree_at(applied) if applied else None
        with self._caller.environments(self.clone, self._config) as environment:
            return plan_patch(self.clone, baseline, patched, earlier, environment(baseline, ()), buffers)

    def _tree_at(self, step: str | None) -> str:
        """The id of the git tree that holds the run's files as they were after a step."""
        return self.clone.repository.tree_with(self.run.baseline_at(step), self.run.changes_at(step))

    def _request(self, *entries: Entry) -> None:
        """Check that a model is set, raising InputError if not, then append any `entries` to the journal."""
        make_models(self._caller.settings)
        if entries:
            self._journal.write(*entries)

    def _store(self, after: Run, entries: list[Entry]) -> None:
        """Store new journal entries with the run's list row and state, then pass each to the front end."""
        self._lease.commit(
            append={after.id: [to_json(entry) for entry in entries]},
            rows=[run_row(after)],
            state=self._state.model_dump_json(),
        )
        for entry in entries:
            self._caller.on_entry(after, entry)
