"""The evidence for a batch of findings: reported before, gone after, none new, and the tests still pass."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache

from agents.environments import Environment
from agents.evidence import Evidence, FailingCheck, gather
from agents.evidence.record import CommandResult, clip, name_some
from agents.evidence.verdict import fault, gap
from agents.findings.analysers import Analysis, analysers_for, run_analyser
from agents.findings.silencing import only_commented, silencing
from agents.findings.tracking import Lines, follow, recognise
from agents.reports.finding import Finding
from agents.reports.paths import RepositoryPaths
from agents.workspace.repository import Repository


@dataclass
class _FindingsVerdict:
    """Which analyser findings a patch fixes, with the objections to it and the analysers' runs."""

    fixed: set[str] = field(default_factory=set)  # ids
    faults: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    before: list[CommandResult] = field(default_factory=list)
    after: list[CommandResult] = field(default_factory=list)


def gather_findings(
    environment: Environment, tree: str, findings: Sequence[Finding], command: str | None = None
) -> Evidence:
    """Verify that `tree` fixes these analyser findings and breaks no test, and return the evidence.

    `command` is the configured analyser. Without it, ruff and PMD check their own findings. The evidence's
    `tests` are the ids of the findings that are gone.
    """
    verdict = _judge(environment, tree, findings, command)
    evidence = gather(environment, tree, FailingCheck(None))
    before = _joined(verdict.before)
    objections = [fault("analysis", text) for text in verdict.faults]
    objections += [gap("analysis", text) for text in verdict.gaps]
    return evidence.model_copy(
        update={
            "command": before.command if before else None,
            "before": before,
            "after": _joined(verdict.after),
            "reproduced": bool(findings) and all(finding.id in verdict.fixed for finding in findings),
            "tests": sorted(verdict.fixed),
            "findings": [*objections, *evidence.findings],
        }
    )


def remaining(
    environment: Environment, tree: str, findings: Sequence[Finding], command: str | None = None
) -> list[Finding]:
    """The findings that are not shown to be fixed in `tree`. It runs no tests."""
    fixed = _judge(environment, tree, findings, command).fixed
    return [finding for finding in findings if finding.id not in fixed]


def _judge(
    environment: Environment, tree: str, findings: Sequence[Finding], command: str | None
) -> _FindingsVerdict:
    """Run the analysers on the baseline and on `tree`, and decide which findings are fixed.

    None counts as fixed if the patch silences an analyser.
    """
    repository, baseline = environment.repository, environment.baseline
    tree = repository.tree_of(tree)
    paths = repository.entries(baseline)
    own = RepositoryPaths(paths)
    findings = [f.model_copy(update={"path": f.path and (own.find(f.path) or f.path)}) for f in findings]
    old, new = _reader(repository, baseline), _reader(repository, tree)
    verdict = _FindingsVerdict()
    groups = analysers_for(findings, paths, command)
    for analyser, asked in groups.items():
        if analyser is None:
            tools = name_some(sorted({finding.tool for finding in asked}))
            verdict.gaps.append(f"{tools} cannot be run here. Configure an analyser that writes SARIF.")
            continue
        before = run_analyser(environment, baseline, analyser)
        if before.failure:
            verdict.gaps.append(before.failure)
            continue
        _compare(verdict, asked, before, run_analyser(environment, tree, analyser), old, new)

    silenced = list(silencing(environment, tree, findings, " ".join(filter(None, groups))))
    commented = [f for f in findings if f.id in verdict.fixed and only_commented(f, old, new)]
    if commented and not silenced:
        silenced = [f"A comment hides {_names(commented)}, and a suppression is not a fix."]
    if silenced:
        verdict.faults += silenced
        verdict.fixed.clear()
    return verdict


def _compare(
    verdict: _FindingsVerdict, asked: list[Finding], before: Analysis, after: Analysis, old: Lines, new: Lines
) -> None:
    """Add to `verdict` which findings are fixed, remain or are new, from one analyser's two runs."""
    known = recognise(asked, before.findings)
    verdict.before.append(_showing(before, known.values(), "Reports none of these findings."))
    if unknown := [finding for finding in asked if finding not in known]:
        verdict.gaps.append(f"The analyser does not report these before the patch: {_names(unknown)}.")
    if after.failure:
        verdict.after.append(after.run)
        verdict.faults.append(f"After the patch: {after.failure}")
        return
    survivors = follow(before.findings, after.findings, old, new)
    still = [survivors[here] for here in known.values() if here in survivors]
    inherited = set(survivors.values())
    fresh = [finding for finding in after.findings if finding not in inherited]
    verdict.after.append(_showing(after, still + fresh, "Reports none of these findings, and no new one."))
    verdict.fixed |= {finding.id for finding, here in known.items() if here not in survivors}
    if still:
        verdict.faults.append(f"The analyser still reports {_names(still)}.")
    if fresh:
        verdict.faults.append(f"The patch brings new findings: {_names(fresh)}.")


def _reader(repository: Repository, tree: str) -> Lines:
    """A cached function that returns the stripped lines of a file in this tree."""

    @cache
    def lines(path: str | None) -> list[str]:
        file = repository.read(tree, path) if path else None
        text = file.content.decode("utf-8-sig", errors="replace") if file else ""
        return [line.strip() for line in text.split("\n")]

    return lines


def _showing(analysis: Analysis, findings: Iterable[Finding], otherwise: str) -> CommandResult:
    """The analyser's run, with its output replaced by a list of these findings, or else `otherwise`."""
    listed = "\n".join(f"{finding.place}: {finding.rule} {finding.message}" for finding in findings)
    return analysis.run.model_copy(update={"output": clip(listed or otherwise)})


def _joined(results: list[CommandResult]) -> CommandResult | None:
    """Merge several analysers' runs into one record with the last exit code. None if there are none."""
    if not results:
        return None
    return CommandResult(
        command="; ".join(run.command for run in results),
        exit_code=results[-1].exit_code,
        output=clip("\n".join(run.output for run in results)),
        limit=next((run.limit for run in results if run.limit), None),
        seconds=sum(run.seconds for run in results),
    )


def _names(findings: list[Finding]) -> str:
    """List the first few findings for a message, each as "rule at place"."""
    return name_some(f"{finding.rule} at {finding.place}" for finding in findings)
