"""How the checks on one commit stand. Events come late and in any order, so GitHub is always asked."""

from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from bot.config import Config
from bot.github.errors import MissingPermission, NotFound
from bot.github.models import CheckRun, Status, WorkflowRun
from bot.github.repo import Repo

Source = CheckRun | Status | WorkflowRun

HARMLESS = ("success", "neutral", "skipped")


@dataclass
class Survey:
    commit: str
    failed: list[Source] = field(default_factory=list)
    passed: set[str] = field(default_factory=set)
    pending: bool = False
    undecided: bool = False
    """A check was cancelled, or waits for a person."""
    pushers: set[str] = field(default_factory=set)
    """Whose push started the workflows."""

    @property
    def green(self) -> bool:
        return bool(self.passed) and not (self.failed or self.pending or self.undecided)

    @property
    def red(self) -> set[str]:
        return set(map(name_of, self.failed))


def name_of(source: Source) -> str:
    return source.context if isinstance(source, Status) else source.name


def is_ignored(name: str, config: Config) -> bool:
    """A name or a glob, in any case. `test` also stands for the matrix job `test (3.12)`."""
    names = (name.lower(), name.lower().partition(" (")[0])
    patterns = [pattern.strip().lower() for pattern in config.ignore_checks]
    return any(each == pattern or fnmatchcase(each, pattern) for each in names for pattern in patterns)


def survey(github: Repo, commit: str, config: Config) -> Survey:
    found = Survey(commit)
    for check in github.checks.on(commit):
        if not (github.checks.is_own(check) or is_ignored(check.name, config)):
            _count(found, check, check.conclusion if check.status == "completed" else None)
    with suppress(MissingPermission, NotFound):
        for status in github.checks.statuses(commit):
            if not is_ignored(status.context, config):
                _count(found, status, None if status.state == "pending" else status.state)
    with suppress(MissingPermission, NotFound):
        for run in github.actions.runs(commit):
            _count_workflow(found, run, config)
    found.failed.sort(key=name_of)
    return found


def _count(found: Survey, source: Source, conclusion: str | None) -> None:
    if conclusion is None:
        found.pending = True
    elif source.failed:
        found.failed.append(source)
    elif conclusion == "success":
        found.passed.add(name_of(source))
    elif conclusion not in HARMLESS:
        found.undecided = True


def _count_workflow(found: Survey, run: WorkflowRun, config: Config) -> None:
    """Its jobs are check runs, and count as those. But a job that is yet to start, or never did, has none."""
    if run.event in ("push", "pull_request") and run.actor.id:
        found.pushers.add(run.actor.login)
    if is_ignored(run.name, config):
        return
    found.pending |= run.status != "completed"
    if run.conclusion == "startup_failure":
        found.failed.append(run)
