"""`fix findings` lists what static analysis reports, or fixes the findings that it names in one run."""

from collections.abc import Collection
from contextlib import suppress

from agents.code.places import Place
from agents.errors import InputError
from agents.findings import analyse
from agents.reports.finding import Finding
from agents.reports.finding_readers import from_annotations, normalise_findings, select, task_text
from bot import render
from bot.config.assembly import make_models
from bot.config.remend_yml import Config
from bot.github import Repo
from bot.github.errors import MissingPermission, NotFound, Refused
from bot.github.pulls import PinnedPull
from bot.jobs import pinned_commits, tasks
from bot.jobs.authorize import AuthorizedComment
from bot.jobs.ci.checks import is_ignored
from bot.jobs.context import JobContext

MAX_CHECKS = 20
MIRRORS = ("github-code-scanning", "github-advanced-security")
"""Their annotations only repeat the alerts."""


def handle(ctx: JobContext, comment: AuthorizedComment) -> None:
    """Reply with the list of static-analysis findings, or begin a run that fixes the selected ones."""
    message = comment.message
    pull = pinned_commits.open_pull(ctx, comment) if message.on_pull else None
    tip, config = ctx.default_branch()
    findings, notes = _gather_findings(ctx, config, ctx.clone.fetch_head(pull) if pull else tip, pull)
    if not (findings and message.command.selectors):
        body = render.findings_list(findings, ctx.github.bot.slug, notes)
        ctx.comments.reply(comment.asker, body, comment.key)
        return None
    chosen = select(findings, message.command.selectors)
    if not chosen:
        raise InputError("Name the findings by id, rule or path, or write `all`.")
    make_models(ctx.settings)  # Without a model, say so now.
    text = _describe_task(chosen)
    places = [
        Place(path=each.path, line=each.line, reason="a finding is there") for each in chosen if each.path
    ]
    record, run = tasks.new_run(
        ctx,
        message.number,
        pull,
        text,
        author=message.sender.login,
        findings=chosen,
        places=places,
        notes=notes,
    )
    ctx.thread.state.seen.append(comment.key)
    return ctx.thread.begin(record, run, comment.item)


def _describe_task(findings: list[Finding]) -> str:
    """Return the task text for fixing the findings. Raises InputError if one run cannot take them."""
    try:
        return task_text(findings)
    except InputError as error:
        raise InputError(f"Remend cannot fix them at once: {error}") from None


def _gather_findings(
    ctx: JobContext, config: Config, commit: str, pull: PinnedPull | None
) -> tuple[list[Finding], list[str]]:
    """Return a commit's findings, and notes on how they were collected.

    They come from GitHub's alerts and annotations, or, if it has none, from an analyser in the sandbox.
    """
    repository, notes = ctx.clone.repository, list[str]()
    paths = repository.entries(commit)
    reported = normalise_findings(
        [*_alerts(ctx.github, pull, notes), *_annotations(ctx.github, config, commit, paths)], paths
    )
    findings = [each for each in reported if each.path in paths]
    if gone := len(reported) - len(findings):
        notes.append(f"Left out, since they name no file of this commit: {gone:,}.")
    if not findings:
        trusted = not (pull and pull.from_fork)
        with ctx.environments(config, trusted) as environment:
            findings = analyse(environment(commit, ()), repository.tree_of(commit), config.analyser)
        notes.append("GitHub reports no findings, so the analyser was run in the sandbox.")
    redacted = (each.model_copy(update={"message": ctx.redact(each.message)}) for each in findings)
    return normalise_findings(redacted), notes


def _alerts(github: Repo, pull: PinnedPull | None, notes: list[str]) -> list[Finding]:
    """Fetch the code-scanning alerts of the pull request or default branch, adding any gaps to `notes`.

    A pull request is analysed either as its head or as its merge, whichever its workflow checks out.
    """
    if pull and pull.moved:
        notes.append("Code-scanning alerts were not read: they may be for a commit pushed after you asked.")
        return []
    refs = [f"refs/pull/{pull.number}/{kind}" for kind in ("head", "merge")] if pull else [None]
    for ref in refs:
        try:
            alerts = github.alerts(ref)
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


def _annotations(github: Repo, config: Config, commit: str, paths: Collection[str]) -> list[Finding]:
    """Return the findings in the annotations of a commit's check runs, without duplicates.

    Each job of a matrix repeats its annotations, so one is kept for each place and message.
    """
    checks = github.checks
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
