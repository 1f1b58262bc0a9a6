"""The evidence for a change in a user's clone, with no model."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from agents.errors import InputError
from agents.evidence import Evidence, gather
from agents.evidence.verdict import note
from bot.config.remend_yml import MAX_BYTES, PATHS, Config, load_config, parse_config
from bot.local.caller import Caller
from bot.local.clone import LocalClone, open_clone
from bot.local.git import root_of
from bot.local.revisions import commit_of, default_base, merge_base
from bot.local.working_copy import WorkingCopy


class NothingChanged(InputError):
    """The head has the same files as the base, so there is nothing to verify or review."""


def verify(
    caller: Caller,
    folder: Path,
    base: str | None = None,
    head: str | None = None,
    *,
    test: str | None = None,
    config_file: Path | None = None,
    accepted_by: str | None = None,
) -> Evidence:
    """Run the tests on the change from `base` to `head`, and return the evidence with its verdict.

    By default the change is from the default branch to the working copy. `config_file` replaces the base's
    `remend.yml`, and `test` its test command. `accepted_by` names whoever has agreed that the change may
    weaken existing tests.
    """
    with open_clone(root_of(folder), caller.settings) as clone:
        given = _read_config(config_file) if config_file else None
        start, tree = find_change(clone, base, head)
        config = (given or load_config(clone.repository, start)).with_test(test)
        evidence = gather_evidence(caller, clone, config, start, tree)
        notes = _config_notes(config_file, clone.repository.changed_paths(start, tree))
    evidence = evidence.with_findings(note("set-up", text) for text in notes)
    return evidence.accepted(accepted_by) if accepted_by and evidence.awaits_acceptance else evidence


def verdict_json(evidence: Evidence, next_step: str) -> dict[str, Any]:
    """The object that `remend verify --json` prints, and the MCP tool returns."""
    return {
        "outcome": evidence.outcome,
        "cause": evidence.cause,
        "next_step": next_step,
        "evidence": evidence.model_dump(mode="json"),
    }


def find_change(clone: LocalClone, base: str | None, head: str | None) -> tuple[str, str]:
    """Resolve the change to verify, and return its base commit and its head's tree.

    By default it goes from the merge base with the default branch to the working copy. Raises
    `NothingChanged` if both have the same files.
    """
    tip = commit_of(clone.git, head or "HEAD")
    if base:
        named = commit_of(clone.git, base)
        fork = merge_base(clone.git, named, tip)
        # A named head that is an ancestor of the base would be compared with itself, so the base is used.
        start = named if not fork or (head and fork == tip) else fork
    else:
        start = default_base(clone.git, tip)
    clone.fetch_missing(start, tip)
    tree = clone.repository.tree_of(tip) if head else WorkingCopy(clone).tree()
    if tree == clone.repository.tree_of(start):
        raise NothingChanged(f"there is no change: {head or 'the working copy'} is the same as {start[:7]}")
    return start, tree


def gather_evidence(caller: Caller, clone: LocalClone, config: Config, base: str, tree: str) -> Evidence:
    """Run the tests and checks for the change from `base` to `tree`, and return the redacted evidence.

    Meanwhile it trims the caches, in another thread.
    """
    paths, finished = tuple(clone.repository.changed_paths(base, tree)), threading.Event()
    with caller.environments(clone, config) as environment, ThreadPoolExecutor() as beside:
        tidying = beside.submit(caller.services.tidy, hurry=finished)
        try:
            evidence = gather(environment(base, paths), tree, progress=caller.progress)
        finally:
            finished.set()  # The verdict should not wait while large caches are measured.
        tidying.result()
    return evidence.redacted(caller.services.redactor)


def _read_config(file: Path) -> Config:
    """Parse the `remend.yml` given with `--config`. Raises InputError if it is unreadable or invalid."""
    try:
        with file.open("rb") as stream:
            return parse_config(stream.read(MAX_BYTES + 1), str(file))
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None


def _config_notes(given: Path | None, changed: Sequence[str]) -> list[str]:
    """Notes that `--config` replaced the base's `remend.yml`, or that the change's own was not used."""
    if given:
        return [f"The configuration is from {given}, and not from the base."]
    return [
        f"The change's {path} was not used, since a change cannot choose how it is judged. "
        f"To try it, add `--config {path}`."
        for path in PATHS
        if path in changed
    ]
