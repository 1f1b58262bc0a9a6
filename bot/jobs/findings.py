"""`fix findings` lists what static analysis reports, or fixes the findings that it names in one run."""

from collections.abc import Collection
from contextlib import suppress

from agents.code.places import Place
from agents.errors import InputError
from agents.findings import analyse
from agents.reports.finding import Finding
from agents.reports.findings import from_annotations, select, settle, task_text
from bot import render
from bot.config import Config
from bot.github.errors import MissingPermission, NotFound, Refused
from bot.github.models import Pull
from bot.jobs import tasks
from bot.jobs.ci.survey import is_ignored
from bot.jobs.mail import Said
from bot.jobs.turn import Turn

MAX_CHECKS = 20
MIRRORS = ("github-code-scanning", "github-advanced-security")
"""Their annotations only repeat the alerts."""


def on_request(turn: Turn, said: Said) -> None:
    message = said.message
    pull = turn.github.pulls.get(message.number) if message.on_pull else None
    if pull and pull.state != "open":
        raise InputError(tasks.CLOSED)
    tip, config = turn.default_branch()
    findings, notes = _gather(turn, config, tasks.head_of(turn, pull) if pull else tip, pull)
    if not (findings and message.command.selectors):
        body = render.findings_list(findings, turn.github.bot.slug, notes)
        turn.say(message.number, body, said.key, message.reply_to)
        return turn.lease.commit(take=[said.letter])
    chosen = select(findings, message.command.selectors)
    if not chosen:
        raise InputError("Name the findings by id, rule or path, or write `all`.")
    text = _text(chosen)
    places = [
        Place(path=each.path, line=each.line, reason="a finding is there") for each in chosen if each.path
    ]
    facts = {"findings": chosen, "places": places, "notes": notes, "author": message.sender.login}
    if pull:
        work, run = tasks.for_pull(turn, pull, text, **facts)
    else:
        work, run = tasks.for_branch(turn, message.number, text, **facts)
    turn.state.attempts = 0
    turn.state.seen.append(said.key)
    return turn.begin(work, run, [said.letter])


def _text(findings: list[Finding]) -> str:
    try:
        return task_text(findings)
    except InputError as error:
        raise InputError(f"Remend cannot fix them at once: {error}") from None


def _gather(turn: Turn, config: Config, commit: str, pull: Pull | None) -> tuple[list[Finding], list[str]]:
    """What GitHub has for the commit, or else what an analyser finds in the sandbox; and notes on that."""
    paths, notes = turn.repository.entries(commit), list[str]()
    reported = settle([*_alerts(turn, pull, notes), *_annotations(turn, config, commit, paths)], paths)
    findings = [each for each in reported if each.path in paths]
    if gone := len(reported) - len(findings):
        notes.append(f"Left out, since they name no file of this commit: {gone:,}.")
    if not findings:
        trusted, cancel = not (pull and pull.from_fork), turn.lease.ending
        with turn.services.environments(turn.repository, turn.name, config, cancel, trusted) as environment:
            findings = analyse(environment(commit, ()), turn.repository.tree_of(commit), config.analyser)
        notes.append("GitHub reports no findings, so the analyser was run in the sandbox.")
    redacted = (each.model_copy(update={"message": turn.redact(each.message)}) for each in findings)
    return settle(redacted), notes


def _alerts(turn: Turn, pull: Pull | None, notes: list[str]) -> list[Finding]:
    """A pull request is analysed either as its head or as its merge, whichever its workflow checks out."""
    refs = [f"refs/pull/{pull.number}/{kind}" for kind in ("head", "merge")] if pull else [None]
    for ref in refs:
        try:
            alerts = turn.github.alerts(ref)
        except MissingPermission as error:
            notes.append(f"Code-scanning alerts were not read: {error}.")
            break
        except (NotFound, Refused):  # Code scanning is off.
            continue
        if alerts.cut:
            notes.append(f"Only the first {len(alerts):,} code-scanning alerts were read.")
        if alerts:
            return [
                Finding(tool=a.tool, rule=a.rule_id or "", path=a.path, line=a.start_line, message=a.message)
                for a in alerts
            ]
    return []


def _annotations(turn: Turn, config: Config, commit: str, paths: Collection[str]) -> list[Finding]:
    """Each job of a matrix repeats its annotations, so one is kept for each place and message."""
    checks = turn.github.checks
    annotated = [
        check
        for check in checks.on(commit)
        if check.output.annotations_count != 0 and check.app.slug not in MIRRORS
        if not (checks.is_own(check) or is_ignored(check.name, config))
    ]
    found: dict[object, Finding] = {}
    for check in sorted(annotated, key=lambda check: check.name)[:MAX_CHECKS]:
        with suppress(NotFound):
            rows = [annotation.model_dump() for annotation in checks.annotations(check.id)]
            for finding in from_annotations(rows, check.name, paths):
                found.setdefault((finding.place, finding.message), finding)
    return list(found.values())
