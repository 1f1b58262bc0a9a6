"""Reads stored runs, and describes them as data."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from agents.errors import InputError
from agents.journal import Run
from agents.workspace.git import GitError
from bot import render
from bot.config.settings import Settings
from bot.local.baselines import share_baseline
from bot.local.clone import open_clone
from bot.monitoring.run_summaries import GitHubDelivery, RunSummary
from bot.store import LeaseLost, Store, StoreDown, open_store


@contextmanager
def stored(settings: Settings) -> Iterator[Store]:
    """Open the store for the length of the block. An outage or a lost lease becomes an InputError."""
    try:
        with closing(open_store(settings.data_dir, settings.redis_url)) as store:
            yield store
    except StoreDown as error:
        raise InputError(f"cannot use the store: {error}") from None
    except LeaseLost:
        raise InputError("another process has taken over this run") from None


def load_run(store: Store, name: str) -> Run:
    """Load a run from its stored journal. Raises InputError if there is no run with this id."""
    if not (records := store.journal(name)):
        raise InputError(f"there is no run {name!r} in this store")
    return Run.load(records)


def read_run(settings: Settings, name: str) -> tuple[Run, GitHubDelivery | None]:
    """Load a stored run by its id, with its state on GitHub, which is None for a local run."""
    with stored(settings) as store:
        run = load_run(store, name)
        row = store.dashboard.row_texts([run.id]).get(run.id)
    return run, RunSummary.model_validate_json(row).github if row else None


def patch_of(run: Run) -> str:
    """The diff of the run's latest patch, ready for `git apply`, or "" if it has none."""
    patch = run.result.patch if run.result else None
    return (patch.exact_diff or patch.diff) if patch else ""


def run_json(settings: Settings, run: Run, github: GitHubDelivery | None = None) -> dict[str, Any]:
    """Describe a run as the object that `--json` prints: its outcome, patch, evidence, steps and cost.

    It also copies the `baseline` commit into a local run's clone, if that lacks it.
    """
    baseline, source = run.baseline_at(run.head), Path(run.task.source)
    if source.is_absolute():
        # The run can be shown when its clone is gone or read-only.
        with suppress(InputError, GitError, OSError), open_clone(source, settings) as clone:
            share_baseline(clone, baseline)
    view = render.view_of(run, github)
    ending, evidence = run.ending, view.evidence
    return {
        "run": run.id,
        "outcome": run.outcome,
        **view.status.model_dump(mode="json", exclude={"tone"}),
        "cause": ending and ending.cause,
        "next_step": ending and ending.next_step,
        "answer": ending and (ending.answer or ending.question),
        "baseline": baseline,
        "patch": patch_of(run),
        "evidence": evidence and evidence.model_dump(mode="json"),
        "steps": [{"id": step.id, "agent": step.agent} for step in run.live],
        "model_calls": run.usage.calls,
        "tokens": run.usage.tokens,
        "cached_tokens": run.usage.cached_tokens,
        "cost_usd": run.usage.cost_usd,
        "agents": [
            {
                "agent": agent,
                "model_calls": usage.calls,
                "tokens": usage.tokens,
                "cached_tokens": usage.cached_tokens,
                "cost_usd": usage.cost_usd,
            }
            for agent, usage in run.usage_by_agent.items()
        ],
    }
