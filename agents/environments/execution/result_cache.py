"""Keeps the results that are asked for again and again, such as a suite's on the baseline."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from agents.environments.cache import write_atomically
from agents.environments.results import Result
from agents.workspace.eviction import evict, in_use

MAX_CACHE_BYTES = 64 * 2**20


def cached_result(entry: Path, run: Callable[[], Result]) -> Result:
    """What `run` last gave for this entry. A set-up that failed is tried again by the next run."""
    with in_use(entry):
        with suppress(OSError, ValidationError):
            return Result.model_validate_json((entry / "result.json").read_bytes())
        result = run()
        if not (result.blocked or any(problem.kind == "guess" for problem in result.problems)):
            with suppress(OSError):  # a full disk costs only the cache
                write_atomically(entry / "result.json", result.model_dump_json().encode())
                evict(entry.parent, MAX_CACHE_BYTES)
        return result
