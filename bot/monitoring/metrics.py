"""Prometheus metrics. Runs are counted in the store, so every server reports the work of all workers."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from bot.store import Store, StoreDown

RUN_BUCKETS = (10, 30, 60, 120, 300, 600, 1200, 1800, 3600)
WEBHOOK_BUCKETS = (0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 10)
OUTCOME = "outcome:"


def run_ended(outcome: str, cost_usd: float, seconds: float) -> dict[str, float]:
    """The increments to the store's counters for a finished run: its outcome, cost and duration."""
    buckets = {f"seconds<={limit}": 1.0 for limit in RUN_BUCKETS if seconds <= limit}
    return {OUTCOME + outcome: 1, "cost": cost_usd, "seconds": seconds, **buckets}


class Metrics:
    """The Prometheus registry of one process: its webhooks and resource use, and the store's figures."""

    def __init__(self, store: Store) -> None:
        self._registry = CollectorRegistry()
        self._registry.register(StoreCollector(store))
        ProcessCollector(registry=self._registry)
        self._webhooks = Counter(
            "remend_webhooks", "Webhooks that this process answered.", ["result"], registry=self._registry
        )
        self._webhook_seconds = Histogram(
            "remend_webhook_seconds",
            "Time that this process took to answer a webhook.",
            buckets=WEBHOOK_BUCKETS,
            registry=self._registry,
        )

    def webhook(self, result: str, seconds: float) -> None:
        """Count an answered webhook by its result, and record how long it took."""
        self._webhooks.labels(result).inc()
        self._webhook_seconds.observe(seconds)

    def render(self) -> bytes:
        """All metrics in Prometheus's text format."""
        return generate_latest(self._registry)


class StoreCollector(Collector):
    """Reads the queue's and the runs' metrics from the store on each scrape."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        """Yield the queue's and the runs' metrics, if the store answers, and a gauge for whether it does."""
        up = False
        with suppress(StoreDown):
            backlog, counts = self._store.backlog(), self._store.dashboard.counts()
            up = True
            yield GaugeMetricFamily("remend_queue_depth", "Requests in all inboxes.", backlog.items)
            yield GaugeMetricFamily("remend_threads_waiting", "Threads that wait for a worker.", backlog.due)
            yield GaugeMetricFamily("remend_threads_working", "Threads that have a worker.", backlog.held)
            yield from run_metrics(counts)
        yield GaugeMetricFamily("remend_store_up", "Whether the store answers.", up)


def run_metrics(counts: Mapping[str, float]) -> Iterator[Metric]:
    """Convert the store's counters to Prometheus metrics: runs by outcome, total cost and durations."""
    outcomes = {name.removeprefix(OUTCOME): n for name, n in counts.items() if name.startswith(OUTCOME)}
    runs = CounterMetricFamily("remend_runs", "Runs that ended.", labels=["outcome"])
    for outcome, count in sorted(outcomes.items()):
        runs.add_metric([outcome], count)
    yield runs
    yield CounterMetricFamily("remend_cost_usd", "Model cost of the runs that ended.", counts.get("cost", 0))
    buckets = [(str(float(limit)), counts.get(f"seconds<={limit}", 0)) for limit in RUN_BUCKETS]
    yield HistogramMetricFamily(
        "remend_run_seconds",
        "Time that a run took.",
        buckets=[*buckets, ("+Inf", sum(outcomes.values()))],
        sum_value=counts.get("seconds", 0),
    )
