"""Expands a job's `strategy.matrix` into its combinations, as GitHub Actions does."""

from itertools import islice, product
from typing import Any

from agents.environments.tree_folder import table
from agents.environments.workflows.expressions import INCOMPLETE, Contexts, as_text, resolve
from agents.project.shell import UNKNOWN

MAX_COMBINATIONS = 256  # GitHub's own limit


def combinations(job: dict[str, Any], contexts: Contexts) -> list[dict[str, Any]]:
    """The `matrix` context of each run of a job. What another job computes is UNKNOWN."""
    strategy = resolve(job.get("strategy"), contexts)
    matrix = table(strategy).get("matrix", {})
    if isinstance(strategy, str) or not isinstance(matrix, dict):
        return [dict(INCOMPLETE)]
    axes = {
        name: values if isinstance(values, list) else [UNKNOWN]
        for name, values in matrix.items()
        if name not in ("include", "exclude")
    }
    products = islice(product(*axes.values()), MAX_COMBINATIONS) if axes else ()
    rows = [dict(zip(axes, values, strict=True)) for values in products]
    for excluded in tables(matrix.get("exclude"))[:MAX_COMBINATIONS]:
        rows = [row for row in rows if not _matches(row, excluded)]
    included = matrix.get("include") or []
    added = []
    for extra in tables(included if isinstance(included, list) else [dict(INCOMPLETE)])[:MAX_COMBINATIONS]:
        on_axes = {name: value for name, value in extra.items() if name in axes}
        fitting = [row for row in rows if _matches(row, on_axes)]
        for row in fitting:
            row.update({name: value for name, value in extra.items() if name not in axes})
        if not fitting:
            added.append(extra)
    return [*rows, *added][:MAX_COMBINATIONS] if axes or added else [{}]


def tables(value: Any) -> list[dict[str, Any]]:
    """The mappings in a YAML list."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _matches(value: Any, pattern: Any) -> bool:
    """Whether a value has every leaf of an `include` or `exclude` entry, at any depth."""
    if isinstance(pattern, dict):
        return all(_matches(table(value).get(key), item) for key, item in pattern.items())
    if isinstance(pattern, list):
        return isinstance(value, list) and len(value) >= len(pattern) and all(map(_matches, value, pattern))
    return UNKNOWN not in as_text(pattern) and as_text(value).lower() == as_text(pattern).lower()
