"""Whether a failure is worth a repair. Each step raises Halt where it is not, before any model is asked."""

from contextlib import suppress
from typing import Any

from agents.pipeline.checks import check_facts
from agents.reports.triage import Triage
from agents.text import clip
from bot.github.errors import HOPELESS
from bot.jobs.ci.memory import Mending
from bot.jobs.ci.reading import Report
from bot.jobs.ci.scene import Halt, Scene
from bot.jobs.ci.trial import fails_here
from bot.jobs.state import Work

MAX_NOTES = 5


def rule_out_infrastructure(scene: Scene, report: Report) -> None:
    """The commit stays open after these, since a re-run may get further and find a real failure."""
    triage = report.triage
    said = f"{scene.fails(report.checks)}. {triage.explanation}"
    output = clip("\n".join(failure.message or "" for failure in triage.failures[:3]), 1500)
    if triage.rerun and _rerun(scene, report):
        sentence = f"{said} Remend has started the failed jobs again, once."
        raise Halt("Running it again", sentence, f"rerun:{scene.commit}", output, final=False)
    if not triage.fixable:
        again = any(reading.job and reading.job.run_attempt > 1 for reading in report.readings)
        sentence = f"{said} {'A re-run did not help. ' if again else ''}No patch can mend this."
        raise Halt("No patch can mend this", sentence, triage.fingerprint, output, final=False)


def _rerun(scene: Scene, report: Report) -> bool:
    jobs = [reading.job for reading in report.readings if reading.triage.rerun]
    started = False
    for run in {job.run_id for job in jobs if job and job.run_attempt == 1}:
        with suppress(*HOPELESS):
            scene.turn.github.actions.rerun(run)
            started = True
    return started


def failure_of(scene: Scene, report: Report, before: str | None) -> Triage:
    """What the agents are given. `before` is a commit that should not have the failure."""
    turn, triage = scene.turn, report.triage
    commit = turn.clone.fetch_commit(scene.commit)
    if not report.telling:
        trusted = not (scene.pull and scene.pull.from_fork)
        if found := fails_here(turn, scene.config, commit, None if scene.by else before, trusted):
            triage = found
        elif not (scene.by and triage.excerpt):
            sentences = [
                f"{scene.fails(report.checks)}, and Remend cannot tell why.",
                *(report.notes[:MAX_NOTES] or ["It names no test or file, and has no log on GitHub."]),
                "The repository's own tests show no new failure in the sandbox.",
                f"Run the check again, or write {scene.command('fix this')} with the error.",
            ]
            raise Halt(
                "The cause is not known", " ".join(sentences), min(report.keys), triage.excerpt, final=False
            )
    return triage.in_repository(turn.repository.entries(commit))


def keep_to_limits(scene: Scene, report: Report, triage: Triage) -> None:
    """They bind only automatic work."""
    turn, fails = scene.turn, scene.fails(report.checks)
    if scene.by:
        return
    again = f"To have it try, write {scene.command('fix ci')}" if scene.number else "Press Fix to have it try"
    if triage.fingerprint in turn.state.ci.fingerprints:
        offered = turn.work and turn.work.ci and turn.work.delivery.patch == "suggested"
        stands = " The fix that it offered still stands." if offered else ""
        sentence = f"{fails} in the same way as before, so Remend stops.{stands} {again} again."
        raise Halt("The same failure again", sentence, f"repeat:{triage.fingerprint}")
    if why := turn.may_automate(scene.config):
        key = f"limit:{turn.state.attempts}:{len(turn.state.works)}:{triage.fingerprint}"
        raise Halt("Not repaired", f"{fails}. Remend stops, since {why}. {again}.", key)


def facts_of(scene: Scene, report: Report, triage: Triage, upgrade_base: str | None = None) -> dict[str, Any]:
    """The fields of a new run's task."""
    request = scene.turn.redact(scene.said.message.command.text) if scene.said else ""
    return check_facts(triage, upgrade_base=upgrade_base) | {
        "notes": report.notes[:MAX_NOTES],
        "author": scene.by,
        "request": request,
    }


def count_attempt(scene: Scene, work: Work, report: Report, triage: Triage, marker: str | None) -> None:
    """Nothing may be refused after this: it changes the state that is stored with the run."""
    turn, memory = scene.turn, scene.turn.state.ci
    memory.close(scene.commit)
    memory.fingerprints = [*memory.fingerprints, triage.fingerprint][-10:]
    memory.trees = [*memory.trees, turn.repository.tree_of(scene.commit)][-10:]
    failures = sorted(report.keys.union(work.ci.failures if work.ci else ()))
    work.ci = Mending(commit=scene.commit, failures=failures, failed_trees=memory.trees, marker=marker)
    work.automatic = not scene.by
    turn.state.attempts = 0 if scene.by else turn.state.attempts + 1
