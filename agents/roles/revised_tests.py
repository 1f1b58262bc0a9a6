"""The tests of a revision. Its author may edit them, and is held to what they asserted before."""

import re
from dataclasses import replace

from agents.evidence import FailingCheck, ProofSource
from agents.evidence.change import Change
from agents.evidence.proof_sources import EarlierTests
from agents.journal import Ending, Run
from agents.roles import handoffs, revisions
from agents.runtime.context import RunContext
from agents.workspace.files import Files

_PLAIN = re.compile(r"[\w ./-]+")
_NAME = re.compile(rb"[A-Za-z][\w-]+")


def reproducer_of_revision(ctx: RunContext, at: str | None, files: Files) -> ProofSource:
    """Return the reproducer for a revised patch, extended with tests that the author added or changed.

    It also holds the earlier version of the tests, so that weakening them can be detected.
    """
    run, repository = ctx.run, ctx.repository
    reproducer = handoffs.reproducer_at(run, at)
    if not (step := _tests_to_keep(run, at)):
        return reproducer
    carried = revisions.carry_files(ctx, step, at, with_tests=True)
    # In a conflict, the author's edits cannot be told from those of the other side.
    resolved = {path: repository.read(files.tree, path) for path in carried.conflicts}
    command = handoffs.reproducer_at(run, step).command
    earlier = EarlierTests(repository.tree_with(carried.tree, resolved), command)
    # A failing check may be fixed in a test file, so the base must not get that edit.
    if isinstance(reproducer, FailingCheck):
        return replace(reproducer, earlier=earlier)
    change = Change(repository, files.baseline, files.tree)
    paths = change.test_paths + _test_dependencies(ctx, change, files.baseline)
    later = tuple(path for path in dict.fromkeys(paths) if path not in reproducer.paths)
    return replace(reproducer, paths=reproducer.paths + later, later=later, earlier=earlier)


def command_after_renames(ctx: RunContext, before: str, after: str, command: str) -> str:
    """Rewrite a test command for the tests, groups and files renamed between trees `before` and `after`."""
    names: dict[str, str] = {}
    for old, new in Change(ctx.repository, before, after).edits.successors.items():
        names |= {old.name: new.name, **dict(zip(old.groups, new.groups, strict=False))}
        if old.path not in ctx.repository.entries(after):
            names[old.path] = new.path
    # A name with other characters would need quoting, which is left to the agent.
    renamed = {old: new for old, new in names.items() if old and old != new and _PLAIN.fullmatch(new)}
    if not renamed:
        return command
    pattern = "|".join(map(re.escape, sorted(renamed, key=len, reverse=True)))
    return re.sub(rf"(?<!\w)(?:{pattern})(?!\w)", lambda found: renamed[found[0]], command)


def _tests_to_keep(run: Run, at: str | None) -> str | None:
    """Return the id of the step whose tests a revision must not weaken, or None.

    That is the last proven patch that was delivered, else the reproducer's step, else the first delivered or
    merged patch.
    """
    history = run.history(at)
    proven = set()
    for ending in run.all(Ending):
        evidence = run.evidence_at(ending.step) if ending.patch else None
        if evidence and (evidence.reproduced or evidence.clean) and not evidence.awaits_acceptance:
            proven.add(handoffs.last_edit(run, ending.step))
    if shown := [step.id for step in history if step.id in proven]:
        return shown[-1]
    if written := run.last_step("reproducer", at):
        return written.id
    endings = {ending.step for ending in run.all(Ending) if ending.patch}
    return next((step.id for step in history if step.merge or step.id in endings), None)


def _test_dependencies(ctx: RunContext, change: Change, baseline: str) -> list[str]:
    """Return the changed manifests that gain a dependency which only the tests use and need to load."""

    def new_names(paths: list[str]) -> set[bytes]:
        """Return the identifier-like words that the change adds to these files."""
        names: set[bytes] = set()
        for file in (change.files[path] for path in paths):
            names |= set(_NAME.findall(file.new_text)) - set(_NAME.findall(file.old_text))
        return names

    manifests = list(filter(ctx.environment(baseline).discovery.is_manifest, change.files))
    code = [file.path for file in change.code_files if file.path not in manifests]
    only_in_tests = new_names(change.test_paths) - new_names(code) if manifests else set()
    return [path for path in manifests if new_names([path]) & only_in_tests]
