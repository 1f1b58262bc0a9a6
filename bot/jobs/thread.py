"""A thread in the store, as the worker that holds it reads and writes it."""

import json
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import structlog

from agents.journal import Ending, Entry, Journal, RoutingCost, Run, Usage, spent
from agents.text import to_json
from bot.jobs import upgrade_threads
from bot.jobs.thread_state import Pin, RunRecord, ThreadState
from bot.monitoring.run_summaries import GitHubDelivery, run_row
from bot.render.publication import IncomingRemark
from bot.store import InboxItem, Lease, NewItem, RunRow, Store
from bot.triggers.requests import REQUEST, Request


def load_state(store: Store, stored: str | None) -> ThreadState | None:
    """Parse a thread's stored state, upgrading it from format 1 if needed. None if nothing is stored."""
    if not stored:
        return None
    state = json.loads(stored)
    return ThreadState.model_validate(
        upgrade_threads.upgrade(state, store) if state["format"] == 1 else state
    )


class Thread:
    """The state, inbox and runs of a leased issue with its pull requests, or of a repository.

    Whatever one call is given is stored in one transaction, with the state.
    """

    def __init__(self, store: Store, lease: Lease, state: ThreadState) -> None:
        self.store, self.lease, self.state = store, lease, state
        self.repository, _, self.name = lease.thread.partition("#")
        """The repository's key, and the thread's name in it: a number, or empty for the repository's own."""
        self.failures = lease.failures - state.failures
        """How many workers in a row crashed here, and stored nothing."""
        self.taken: set[int] = set()
        self._stored = to_json(state)
        self._saving = threading.Lock()
        self._runs: dict[str, Run] = {}
        self._listed = self._records()
        self._in_rows: dict[str, tuple[Run, GitHubDelivery]] = {}
        """What the last row of each run was made from."""

    @classmethod
    def open(cls, store: Store, lease: Lease) -> "Thread | None":
        """Load the leased thread, or start it from its inbox. None if it has neither state nor items.

        The repository's details are taken from the newest request.
        """
        state, items = load_state(store, lease.state()), lease.inbox()
        if not items:
            return cls(store, lease, state) if state else None
        newest = REQUEST.validate_json(items[-1].body)
        thread = cls(
            store, lease, state or ThreadState(installation_id=newest.installation_id, repo=newest.repo)
        )
        thread.state.follow(newest.installation_id, newest.repo)
        return thread

    @property
    def active(self) -> RunRecord | None:
        """The run that is working or reporting, or None."""
        runs = self.state.runs
        return runs[-1] if runs and runs[-1].active else None

    def sibling(self, name: object) -> str:
        """The store's key for another thread of this repository."""
        return f"{self.repository}#{name}"

    def inbox(self) -> list[tuple[InboxItem, Request]]:
        """Return the items that wait in the inbox, each with its parsed request."""
        return [(item, REQUEST.validate_json(item.body)) for item in self.lease.inbox()]

    def run(self, record: RunRecord) -> Run:
        """Return the run for a record, loading its journal from the store on first use."""
        if record.run not in self._runs:
            self._runs[record.run] = Run.load(self.store.journal(record.run))
        return self._runs[record.run]

    def save(
        self,
        take: Iterable[InboxItem] = (),
        failing_since: float | None = None,
        grown: Run | None = None,
        **change: Any,
    ) -> None:
        """Store the thread's state and remove the items in `take` from its inbox, in one transaction.

        Changed dashboard rows are stored too. `change` is passed on to `Lease.commit`, and `grown` is the run
        with the entries that it appends. The time when failures began is cleared, unless `failing_since` is
        given.
        """
        self.state.failures, self.state.failing_since = self.lease.failures, failing_since
        with self._saving:
            take, state = list(take), to_json(self.state)
            if state != self._stored:
                change |= {"state": state, "unfinished": bool(self.active), "pinned": self.state.pinned}
            taken = {item.id for item in take}
            for record in self.state.runs:
                record.incoming = [
                    each for each in record.incoming if record.active and each.item not in taken
                ]
            records = self._records()
            self.lease.commit(take=take, rows=list(self._rows(records, grown)), **change)
            self._stored, self._listed = state, records
            self.taken |= taken

    def show_incoming(self, record: RunRecord, remarks: list[IncomingRemark]) -> bool:
        """Store the remarks that wait in the inbox in the run's dashboard row and in `record`.

        Returns False, storing nothing, if they are unchanged or the run has no row yet. The rest of the row
        stays as last stored, since a job may be changing the state meanwhile.
        """
        with self._saving:
            remarks = [remark for remark in remarks if remark.item not in self.taken]
            if remarks == record.incoming or record.run not in self._in_rows:
                return False
            run, github = self._in_rows[record.run]
            self.lease.commit(rows=[run_row(run, github.model_copy(update={"incoming": remarks}))])
            record.incoming = remarks
            return True

    def save_pin(self, key: str, pin: Pin, keep: Collection[str]) -> None:
        """Store a pin, and drop those whose keys are not in `keep`.

        The watcher calls this while a job is changing the state, so no other change is stored with it.
        """
        with self._saving:
            stored = ThreadState.model_validate_json(self._stored)
            stored.pins = {other: each for other, each in stored.pins.items() if other in keep} | {key: pin}
            state = to_json(stored)
            self.lease.commit(state=state)
            self._stored, self.state.pins = state, stored.pins

    def begin(self, record: RunRecord, run: Run, item: InboxItem, post: Sequence[NewItem] = ()) -> None:
        """Store a new run as the thread's latest, and remove its request `item` from the inbox.

        The same transaction stores the run's entries so far, with any routing cost, and delivers the `post`
        items. It also updates the count of automatic attempts.
        """
        self._runs[run.id] = run
        self._activate(record)
        for entry in self._routing_cost(record):
            run.add(entry)
        self.save([item], grown=run, append={run.id: [to_json(entry) for entry in run.entries]}, post=post)

    def resume(self, record: RunRecord, entries: Sequence[Entry], take: Sequence[InboxItem]) -> None:
        """Make an existing run the thread's latest, append `entries`, and take its requests off the inbox.

        The caller has already made the record's transition.
        """
        self._activate(record)
        self.journal(record, take).write(*self._routing_cost(record), *entries)

    def journal(self, record: RunRecord, take: Sequence[InboxItem] = (), **change: Any) -> Journal:
        """Return the run's Journal, whose writes also save the thread and remove `take` from its inbox."""

        def store(entries: list[Entry]) -> None:
            """Save new entries with the thread. An Ending moves the run to REPORTING.

            The cost of automatic work is added to the repository's daily spending.
            """
            if any(isinstance(entry, Ending) for entry in entries):
                record.end()
            grown = self.run(record).after(entries)
            self.save(take, grown=grown, append={record.run: [to_json(entry) for entry in entries]}, **change)
            if record.automatic and (cost := spent(entries).cost_usd):
                self.store.spend(self.repository, cost)

        return Journal(self.run(record), store)

    def _routing_cost(self, record: RunRecord) -> list[Entry]:
        """Return an entry that charges the uncharged routing calls to this run, and reset their count.

        It is [] for an automatic run, or if there were no calls. The daily cap has counted them already.
        """
        usage = self.state.routing_usage
        if record.automatic or not usage.calls:
            return []
        self.state.routing_usage = Usage()
        return [RoutingCost(usage=usage)]

    def _records(self) -> dict[str, object]:
        """Return a snapshot of each run's record, by run id, to detect which dashboard rows changed."""
        return {
            record.run: (self.state.repo, record.model_dump(), record.incoming) for record in self.state.runs
        }

    def _rows(self, records: dict[str, object], grown: Run | None) -> Iterator[RunRow]:
        """Yield a new dashboard row for each run whose journal or record has changed."""
        for record in self.state.runs:
            if grown and grown.id == record.run:
                run = grown
            elif records[record.run] != self._listed.get(record.run):
                run = self.run(record)
            else:
                continue
            self._in_rows[run.id] = run.copy(), record.on_github(self.state.repo, run)
            yield run_row(*self._in_rows[run.id])

    def _activate(self, record: RunRecord) -> None:
        """Make the record the thread's latest run, and count an automatic attempt or reset the count."""
        structlog.contextvars.bind_contextvars(run=record.run)
        self.state.runs = [*(other for other in self.state.runs if other is not record), record]
        self.state.attempts = self.state.attempts + 1 if record.automatic else 0
