"""`remend runs`: what the operator's page shows, in a terminal."""

import argparse
import json
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from bot.config.settings import load_settings
from bot.local.stored_runs import stored
from bot.monitoring.heartbeats import SeenWebhook, ServiceStatus
from bot.monitoring.overview import FILTERS, SPENDING_DAYS, Overview, read_overview
from bot.monitoring.run_summaries import RunSummary
from bot.render.list_cells import age, dollars
from bot.render.safe_text import clean
from bot.render.steps import count


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `remend runs`."""
    parser.add_argument(
        "--repository", default="", metavar="NAME", help="only the runs of owner/repo, or of a folder"
    )
    parser.add_argument("--outcome", default="", help=f"only the runs that are {', '.join(FILTERS)}")
    parser.add_argument("--page", default="1", metavar="N", help="a later page, with older runs")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def main(args: argparse.Namespace) -> int:
    """Print a page of the stored runs, with the queue, workers and spending, as text or JSON.

    It first adds to the stored list of runs any that an older release left out of it.
    """
    with stored(load_settings()) as store:
        if unlisted := store.dashboard.unlisted_runs():
            from bot.jobs.upgrade_run_list import list_runs  # Only an upgrade waits for this import.

            for run in list_runs(store, unlisted):
                print(f"remend: run {run} cannot be read, and is left out", file=sys.stderr)
        status = ServiceStatus.parse(store.dashboard.statuses())
        overview = read_overview(store, status, args.repository, args.outcome, args.page)
    print(json.dumps(as_json(overview), indent=2) if args.json else "\n".join(as_text(overview)))
    return 0


def as_json(overview: Overview) -> dict[str, Any]:
    """The object that `remend runs --json` prints: runs, queue, processes, webhooks and spending."""
    status, queue = overview.status, overview.queue
    return {
        "runs": [_run_json(summary) for summary in overview.runs],
        "next_page": overview.next_page,
        "queue": {"requests": queue.items, "threads_waiting": queue.due, "threads_working": queue.held},
        "processes": [process.model_dump() for process in status.processes],
        "last_webhook": _webhook_json(status.last_webhook),
        "last_refused_webhook": _webhook_json(status.last_refused_webhook),
        "spending": overview.spending,
        "pull_requests": overview.pulls,
    }


def _run_json(summary: RunSummary) -> dict[str, Any]:
    """One run's entry in `remend runs --json`."""
    github, status = summary.github, summary.status
    assert status
    return {
        "run": summary.run,
        "title": summary.title,
        "repository": summary.repository,
        "thread": _thread(summary),
        "pull": github and github.pull,
        "outcome": summary.outcome,
        **status.model_dump(mode="json", exclude={"tone"}),
        "cost_usd": summary.cost_usd,
        "started": _timestamp(summary.started),
    }


def _webhook_json(seen: SeenWebhook | None) -> dict[str, Any] | None:
    """A webhook's record as JSON data with an ISO timestamp, or None if there is no record."""
    return seen.model_dump() | {"at": _timestamp(seen.at)} if seen else None


def _timestamp(moment: float) -> str:
    """Format a Unix time as ISO 8601 in UTC, to the second."""
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="seconds")


def _thread(summary: RunSummary) -> str:
    """Where a run took place: `owner/repo#12`, or just the repository if it has no issue number."""
    number = summary.github and summary.github.number
    return f"{summary.repository}#{number}" if number else summary.repository


def as_text(overview: Overview) -> Iterator[str]:
    """The lines that `remend runs` prints: the service's status, then a table of runs."""
    yield from _columns(list(_facts(overview)))
    yield ""
    if not overview.runs:
        yield "No run matches." if overview.repositories else "There are no runs yet."
        return
    header = ("RUN", "THREAD", "KIND", "STATE", "HEADLINE", "COST", "STARTED", "TITLE")
    yield from _columns([header, *map(_run_cells, overview.runs)])
    if overview.next_page:
        yield f"\nFor older runs, add --page {overview.next_page}."


def _facts(overview: Overview) -> Iterator[tuple[str, str]]:
    """Label and value rows for the queue, workers, last webhooks, spending and pull requests."""
    status, queue, spent = overview.status, overview.queue, list(overview.spending.values())
    yield "Queue", f"{count(queue.items, 'request')}; {count(queue.due, 'thread')} waiting for a worker"
    loads = [f"{each.busy} of {each.workers} busy on {each.host}" for each in status.processes]
    yield "Workers", "; ".join(loads) or "none is running"
    for name, seen in (("Last webhook", status.last_webhook), ("Last refused", status.last_refused_webhook)):
        yield name, f"{seen.event}, {age(seen.at)}: {seen.cause or seen.result}" if seen else "none"
    yield "Spending", f"{dollars(spent[-1])} today, {dollars(sum(spent))} in {SPENDING_DAYS} days"
    ended = [
        f"{outcome}: {pulls['merged']} merged, {pulls['closed']} closed"
        for outcome, pulls in overview.pulls.items()
        if any(pulls.values())
    ]
    yield "Pull requests", "; ".join(ended) or "none merged or closed"


def _run_cells(summary: RunSummary) -> tuple[str, ...]:
    """The cells of one run's row in the table of `remend runs`."""
    assert summary.status
    cost = dollars(summary.cost_usd, summary.unpriced_calls)
    return (
        summary.run,
        _thread(summary),
        clean(summary.status.label),
        summary.status.state,
        clean(summary.status.headline),
        cost,
        age(summary.started),
        summary.title,
    )


def _columns(rows: list[tuple[str, ...]]) -> Iterator[str]:
    """Format rows as lines of left-aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
