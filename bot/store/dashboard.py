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
        """The texts of runs' rows, the latest to start first. An empty filter lets every run through."""

    @abstractmethod
    def row_texts(self, runs: Sequence[str]) -> dict[str, str]:
        """By run, for those that have a row."""

    @abstractmethod
    def listed_repositories(self) -> list[str]:
        """In order, each that has a row."""

    @abstractmethod
    def unlisted_runs(self) -> list[str]: ...

    @abstractmethod
    def add_rows(self, rows: Sequence[RunRow]) -> None:
        """With no lease, and so only for stored runs that have no row."""

    @abstractmethod
    def set_status(self, name: str, text: str, seconds: float) -> None:
        """Show a text in `statuses` for so long."""

    @abstractmethod
    def statuses(self) -> dict[str, str]: ...

    @abstractmethod
    def counts(self) -> dict[str, float]:
        """The totals of all that commits have counted."""
