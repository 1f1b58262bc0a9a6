"""The evidence for anyone's pull request, shown as a check run and one comment. It needs no model."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from agents.errors import Cancelled, InputError
from agents.evidence import Evidence, gather
from bot import render
from bot.github.errors import FINAL
from bot.github.models import Annotation, Pull
from bot.jobs.context import JobContext
from bot.jobs.state import PullVerdict

CHECK = "Remend verify"


def compute(ctx: JobContext, pull: Pull, head: str) -> PullVerdict:
    """For the pull request's `head`, against the commit that it branched from."""
    repository, base = ctx.clone.repository, ctx.clone.fork_point(pull.base.ref, head)
    if not (paths := repository.changed_paths(base, head)):
        raise InputError("This pull request changes nothing, so there is nothing to verify.")
    config = ctx.default_branch()[1]
    with ctx.environments(config, not pull.from_fork) as environment:
        evidence = gather(environment(base, tuple(paths)), head).redacted(ctx.redact)
    return PullVerdict(commit=head, evidence=_with_acceptance(ctx, pull.number, evidence), at=time.time())


def show(ctx: JobContext, number: int, verdict: PullVerdict, marker: str) -> None:
    """`marker` names the check run. Each request has its own, since annotations cannot be taken back."""
    evidence, github = verdict.evidence, ctx.github
    body = ctx.redact(render.verdict(evidence, verdict.commit, github.bot.slug))
    github.checks.put(
        verdict.commit,
        CHECK,
        marker,
        title=render.verdict_title(evidence),
        summary=body,
        conclusion=_conclusion(evidence),
        annotations=_annotations(evidence),
    )
    github.issues.put_comment(number, body, render.marker("verdict", number))
    ctx.thread.state.verdicts[number] = verdict


@contextmanager
def in_progress(ctx: JobContext, commit: str, marker: str) -> Iterator[None]:
    """Shows the check as running. It is completed by `show`, or here if there will be no verdict."""

    def put(title: str, summary: str, conclusion: str | None) -> None:
        summary = ctx.redact(render.message(summary))
        ctx.github.checks.put(commit, CHECK, marker, title=title, summary=summary, conclusion=conclusion)

    put("Running the tests", "They run without the change, and with it.", None)
    try:
        yield
    except (InputError, *FINAL) as error:
        put("No verdict", render.as_sentence(error), "neutral")
        raise
    except Cancelled:
        put("Stopped", "It was stopped before there was a verdict.", "cancelled")
        raise


def _with_acceptance(ctx: JobContext, number: int, evidence: Evidence) -> Evidence:
    """What a writer has accepted for these very files stays accepted."""
    thread = ctx.thread
    runs = [thread.run(record) for record in thread.state.runs if record.pull == number]
    earlier = [run.evidence_at(run.result.step) for run in runs if run.result]
    earlier += [verdict.evidence] if (verdict := thread.state.verdicts.get(number)) else []
    accepted = (each.accepted_by for each in earlier if each and each.tree == evidence.tree)
    by = next(filter(None, accepted), None)
    return evidence.accepted(by) if by and evidence.weakened else evidence


def _conclusion(evidence: Evidence) -> str:
    """Tests that could not run here are no failure of the change."""
    if evidence.outcome != "unverified":
        return "success"
    return "failure" if evidence.faults else "neutral"


def _annotations(evidence: Evidence) -> list[Annotation]:
    weakened = "failure" if evidence.awaits_acceptance else "notice"
    levels = [(each, weakened) for each in evidence.weakened] + [(w, "warning") for w in evidence.warnings]
    return [
        Annotation(
            path=each.path,
            start_line=each.line,
            end_line=each.line,
            annotation_level=level,
            title=each.kind,
            message=f"{each.text}\n{each.edit}".strip(),
        )
        for each, level in levels
    ]
