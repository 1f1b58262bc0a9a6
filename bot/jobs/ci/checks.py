"""Reads the state of a commit's checks from GitHub, since events come late and in any order."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from bot.config.remend_yml import Config
from bot.github import Repo
from bot.github.errors import MissingPermission, NotFound
from bot.github.models import CheckRun, CommitStatus, WorkflowRun

Source = CheckRun | CommitStatus | WorkflowRun

HARMLESS = ("success", "neutral", "skipped")
TESTS_THE_COMMIT = ("push", "pull_request", "pull_request_target", "merge_group", "")
"""Other workflows, such as scheduled ones and Dependabot's own, only happen to run on a branch's tip."""


@dataclass
class CommitChecks:
    """The combined state of a commit's check runs, statuses and workflows."""

    commit: str
    failed: list[Source] = field(default_factory=list)
    passed: set[str] = field(default_factory=set)
    pending: bool = False
    undecided: bool = False  # A check was cancelled, or waits for a person.
    pushers: set[str] = field(default_factory=set)  # Whose push started the workflows.

    @property
    def green(self) -> bool:
        """Whether at least one check passed, and none is failed, pending or undecided."""
        return bool(self.passed) and not (self.failed or self.pending or self.undecided)

    @property
    def red(self) -> set[str]:
        """The names of the failed checks."""
        return {source.name for source in self.failed}

    def count(self, source: Source, conclusion: str | None) -> None:
        """Record one check as failed, passed or undecided, or as pending if `conclusion` is None."""
        if conclusion is None:
            self.pending = True
        elif source.failed:
            self.failed.append(source)
        elif conclusion == "success":
            self.passed.add(source.name)
        elif conclusion not in HARMLESS:
            self.undecided = True


def is_ignored(name: str, config: Config) -> bool:
    """Whether a check's name matches a name or glob in `ignore_checks`, ignoring case.

    `test` also matches the matrix job `test (3.12)`.
    """
    names = (name.lower(), name.lower().partition(" (")[0])
    patterns = [pattern.strip().lower() for pattern in config.ignore_checks]
    return any(each == pattern or fnmatchcase(each, pattern) for each in names for pattern in patterns)


def latest_workflow_runs(runs: Iterable[WorkflowRun]) -> list[WorkflowRun]:
    """Keep only the newest run of each workflow for each triggering event."""
    oldest_first = sorted(runs, key=lambda run: run.id)
    return list({(run.path or run.name, run.event): run for run in oldest_first}.values())


def read_checks(github: Repo, commit: str, config: Config, asked: bool = False) -> CommitChecks:
    """Fetch and combine a commit's check runs, workflows and statuses, by the latest run of each.

    Remend's own and ignored checks are left out. So are workflows that do not test the commit, such as
    scheduled ones, unless a person has `asked`.
    """
    found, runs, checks = CommitChecks(commit), list[WorkflowRun](), github.checks.on(commit)
    with suppress(MissingPermission, NotFound):
        runs = sorted(github.actions.runs(commit), key=lambda run: run.id)
    found.pushers = {
        run.actor.login for run in runs if run.event in ("push", "pull_request") and run.actor.id
    }
    # A workflow that is started again makes a new suite, and GitHub lists the checks of both.
    workflows = {run.check_suite_id: (run.path or run.name, run.event) for run in runs if run.check_suite_id}
    latest: dict[tuple[str, str, str, str], CheckRun] = {}
    for check in sorted(checks, key=lambda check: check.id):
        workflow, event = workflows.get(check.check_suite_id, ("", ""))
        latest[workflow, event, check.app.slug, check.name] = check
    for (_, event, _, _), check in latest.items():
        if github.checks.is_own(check) or is_ignored(check.name, config):
            continue
        if asked or event in TESTS_THE_COMMIT:
            found.count(check, check.conclusion if check.status == "completed" else None)
    # A workflow's jobs count as check runs. But a job that is yet to start, or never did, has none.
    for run in latest_workflow_runs(runs):
        if (asked or run.event in TESTS_THE_COMMIT) and not is_ignored(run.name, config):
            found.pending |= run.status != "completed"
            if run.conclusion == "startup_failure":
                found.failed.append(run)
    with suppress(MissingPermission, NotFound):
        for status in github.checks.statuses(commit):
            if not is_ignored(status.name, config):
                found.count(status, None if status.state == "pending" else status.state)
    found.failed.sort(key=lambda source: source.name)
    return found
