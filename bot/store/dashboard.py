"""The part of the store that the operator's page, `remend runs` and the metrics read."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from bot.store.records import RunRow


class DashboardStore(ABC):
    """The list of runs, its totals, and each process's status. Any method may raise StoreDown.

    A worker writes a run's row through its lease, in the same transaction as the run's journal.
    """

    @abstractmethod
    def list_rows(self, repository: str, outcome: str, offset: int, limit: int) -> list[str]:
        """Return one page of the run list's row texts, newest first. An empty filter matches all runs."""

    @abstractmethod
    def row_texts(self, runs: Sequence[str]) -> dict[str, str]:
        """Return each given run's row text in the run list, by run id. Runs with no row are left out."""

    @abstractmethod
    def listed_repositories(self) -> list[str]:
        """Return the sorted names of the repositories that have a run in the run list."""

    @abstractmethod
    def unlisted_runs(self) -> list[str]:
        """Return the ids of stored runs that have no row in the run list yet."""

    @abstractmethod
    def add_rows(self, rows: Sequence[RunRow]) -> None:
        """Add rows to the run list without a lease, but only for stored runs that have no row."""

    @abstractmethod
    def set_status(self, name: str, text: str, seconds: float) -> None:
        """Store a named status text, which `statuses` returns until `seconds` have passed."""

    @abstractmethod
    def statuses(self) -> dict[str, str]:
        """Return the status texts that have not expired, by name."""

    @abstractmethod
    def counts(self) -> dict[str, float]:
        """Return the running totals of the metrics' counters, by name."""
