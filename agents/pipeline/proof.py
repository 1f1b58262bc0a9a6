"""Computing the evidence for a step, once."""

import time

from agents.bench import Bench
from agents.evidence import Evidence, gather
from agents.findings import gather_findings
from agents.journal import Proof
from agents.roles import work


def prove(bench: Bench, step: str) -> None:
    if bench.run.evidence_at(step):
        return
    started = time.monotonic()
    evidence = _gather(bench, step)
    redacted = Evidence.model_validate(_redacted(bench, evidence.model_dump()))
    bench.journal.write(Proof(step=step, evidence=redacted, seconds=time.monotonic() - started))


def _gather(bench: Bench, step: str) -> Evidence:
    task, files = bench.run.task, bench.files_at(step)
    environment = bench.environment(files.baseline)
    if task.findings:
        return gather_findings(environment, files.tree, task.findings, bench.analyser)
    upgrade_base = task.check.upgrade_base if task.check else None
    return gather(environment, files.tree, work.reproducer_at(bench.run, step), upgrade_base=upgrade_base)


def _redacted(bench: Bench, value: object) -> object:
    if isinstance(value, dict):
        return {key: _redacted(bench, inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_redacted(bench, inner) for inner in value]
    return bench.redact(value) if isinstance(value, str) else value
