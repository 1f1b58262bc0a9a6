"""How the checks on one commit stand. Events come late and in any order, so GitHub is always asked."""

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
    commit: str
    failed: list[Source] = field(default_factory=list)
    passed: set[str] = field(default_factory=set)
    pending: bool = False
    undecided: bool = False  # A check was cancelled, or waits for a person.
    pushers: set[str] = field(default_factory=set)  # Whose push started the workflows.

    @property
    def green(self) -> bool:
        return bool(self.passed) and not (self.failed or self.pending or self.undecided)

    @property
    def red(self) -> set[str]:
        return {source.name for source in self.failed}

    def count(self, source: Source, conclusion: str | None) -> None:
        if conclusion is None:
            self.pending = True
        elif source.failed:
            self.failed.append(source)
        elif conclusion == "success":
            self.passed.add(source.name)
        elif conclusion not in HARMLESS:
            self.undecided = True


def is_ignored(name: str, config: Config) -> bool:
    """A name or a glob, in any case. `test` also stands for the matrix job `test (3.12)`."""
    names = (name.lower(), name.lower().partition(" (")[0])
    patterns = [pattern.strip().lower() for pattern in config.ignore_checks]
    return any(each == pattern or fnmatchcase(each, pattern) for each in names for pattern in patterns)


def read_checks(github: Repo, commit: str, config: Config, asked: bool = False) -> CommitChecks:
    """Only the latest run of each check counts. Every kind of workflow does, if a person has `asked`."""
    found, runs, checks = CommitChecks(commit), list[WorkflowRun](), github.checks.on(commit)
    with suppress(MissingPermission, NotFound):
        runs = sorted(github.actions.runs(commit), key=lambda run: run.id)
    found.pushers = {
        run.actor.login for run in runs if run.event in ("push", "pull_request") and run.actor.id
    }
    # A workflow that is started again makes a new suite, and GitHub lists the checks of both.
    workflows = {run.check_suite_id: (run.path or run.name, run.event) for run in runs if run.check_suite_id}
    latest = {
        (*workflows.get(check.check_suite_id, ("", "")), check.app.slug, check.name): check
        for check in sorted(checks, key=lambda check: check.id)
    }
    for (_, event, *_), check in latest.items():
        if (asked or event in TESTS_THE_COMMIT) and not (
            github.checks.is_own(check) or is_ignored(check.name, config)
        ):
            found.count(check, check.conclusion if check.status == "completed" else None)
    # A workflow's jobs count as check runs. But a job that is yet to start, or never did, has none.
    for run in {(run.path or run.name, run.event): run for run in runs}.values():
        if (asked or run.event in TESTS_THE_COMMIT) and not is_ignored(run.name, config):
            found.pending |= run.status != "completed"
            found.failed += [run] if run.conclusion == "startup_failure" else []
    with suppress(MissingPermission, NotFound):
        for status in github.checks.statuses(commit):
            if not is_ignored(status.name, config):
                found.count(status, None if status.state == "pending" else status.state)
    found.failed.sort(key=lambda source: source.name)
    return found
