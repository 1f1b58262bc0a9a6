"""Chooses an analyser, runs it in the sandbox, and reads its SARIF."""

import json
import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from agents.environments import Environment
from agents.errors import InputError
from agents.evidence.record import CommandResult, clip
from agents.reports.finding import Finding
from agents.reports.finding_readers import normalise_findings
from agents.reports.sarif import Sarif

RUFF = "ruff check --no-cache --no-fix --no-fix-only --exit-zero --output-format sarif"
PMD = "pmd check --no-progress --no-cache --no-fail-on-violation --format sarif --dir . --rulesets"
PMD_DEFAULT_RULES = "rulesets/java/quickstart.xml"
NOT_FOUND = 127

_PYTHON = (".py", ".pyi")
_RUFF_RULE = re.compile(r"[A-Z]{1,5}\d{3,4}")
_PMD_RULES = re.compile(r"(?:^|/)(?:pmd(?:[-_]?rules(?:et)?)?|pmd/rule\w*|ruleset)\.xml$")
_DIVIDER = "\n=== SARIF ===\n"
# Standard output is held back so that warnings cannot land inside it. A report that is already in the
# checkout is removed first, so that only what the analyser writes now is read. The launcher in conda's PMD
# package finds its files through CONDA_PREFIX, which no sandbox has.
_SCRIPT = """\
pmd() {{ CONDA_PREFIX=$(type -P pmd | sed 's,/bin/pmd$,,') command pmd "$@"; }}
reports() {{
  find . -name node_modules -prune -o -type f \\( -name '*.sarif' -o -name '*.sarif.json' \\) "$@"
}}
reports -exec rm -f {{}} +
held=$(mktemp)
(
{command}
) >"$held"
status=$?
printf %s {divider}
cat "$held"
reports -exec echo \\; -exec cat {{}} \\;
rm -f "$held"
exit $status
"""


@dataclass(frozen=True)
class Analysis:
    """One run of a static analyser: its findings, or why it gave no usable report."""

    run: CommandResult
    findings: list[Finding] = field(default_factory=list)
    failure: str | None = None  # a sentence, if there is no report to trust


def analyse(environment: Environment, tree: str, command: str | None = None) -> list[Finding]:
    """Run static analysis on a tree and return its findings. Raises InputError if that fails.

    Without a command, it runs ruff for Python and PMD, if installed, for Java.
    """
    paths = environment.repository.entries(tree)
    commands = [command] if command else _defaults(paths)
    if not commands:
        raise InputError("There is no default analyser for this language. Configure one that writes SARIF.")
    analyses = [run_analyser(environment, tree, each) for each in commands]
    installed = [each for each in analyses if each.run.exit_code != NOT_FOUND] or analyses
    if failure := next((each.failure for each in installed if each.failure), None):
        raise InputError(failure)
    return normalise_findings(finding for each in installed for finding in each.findings)


def analysers_for(
    findings: Sequence[Finding], paths: Collection[str], command: str | None
) -> dict[str | None, list[Finding]]:
    """Group findings by the analyser command that can report them again, or None if there is none."""
    if command:
        return {command: list(findings)}
    # The report may have been made with more rules than the repository's configuration selects.
    rules = ",".join(sorted({f.rule for f in findings if _is_ruffs(f) and _RUFF_RULE.fullmatch(f.rule)}))
    ruff = f"{RUFF} --extend-select {rules}" if rules else RUFF
    pmd = _pmd(paths)
    groups: dict[str | None, list[Finding]] = {}
    for finding in findings:
        is_pmds = "pmd" in finding.tool.lower() and (finding.path or "").endswith(".java")
        analyser = None
        if _is_ruffs(finding):
            analyser = ruff
        elif is_pmds:
            analyser = pmd
        groups.setdefault(analyser, []).append(finding)
    return groups


def run_analyser(environment: Environment, tree: str, command: str) -> Analysis:
    """Run an analyser on a tree in the sandbox, and read the SARIF that it prints or writes.

    If it cannot run or gives no complete report, the result has a `failure` and no findings.
    """
    script = _SCRIPT.format(command=command, divider=shlex.quote(_DIVIDER))
    result = environment.test(tree, script, whole_output=True)
    errors, _, printed = result.output.partition(_DIVIDER)
    reports = list(_reports(printed))
    run = CommandResult(
        command=command,
        exit_code=result.exit_code,
        output=clip(errors if reports else errors + printed),
        limit=result.limit,
        seconds=result.seconds,
    )
    if result.exit_code is None:
        why = " ".join(problem.summary for problem in result.problems)
        return Analysis(run, failure=f"The analyser cannot run here. {why}".strip())
    if result.limit:
        return Analysis(run, failure=f"The analyser was stopped at {result.limit}.")
    if not reports:
        said = run.output.strip().rpartition("\n")[2][:200]
        what = "is not installed" if result.exit_code == NOT_FOUND else "wrote no valid SARIF"
        return Analysis(run, failure=f"The analyser {what} (exit code {result.exit_code}): {said}")
    if not all(report.complete for report in reports):
        return Analysis(run, failure="The analyser says that it did not finish.")
    found = (finding for report in reports for finding in report.findings())
    return Analysis(run, normalise_findings(found, environment.repository.entries(tree)))


def _defaults(paths: Collection[str]) -> list[str]:
    """The default analyser commands for these files: ruff if any is Python, PMD if any is Java."""
    commands = []
    if any(path.endswith(_PYTHON) for path in paths):
        commands.append(RUFF)
    if any(path.endswith(".java") for path in paths):
        commands.append(_pmd(paths))
    return commands


def _pmd(paths: Collection[str]) -> str:
    """The PMD command, with the repository's own ruleset if it has one, or else the default rules."""
    return f"{PMD} {shlex.quote(min(filter(_PMD_RULES.search, paths), default=PMD_DEFAULT_RULES))}"


def _is_ruffs(finding: Finding) -> bool:
    """True if the finding names ruff as its tool, or has a ruff-style rule code in a Python file.

    A CI annotation names its check and not its tool, which is why the rule counts too.
    """
    coded = (finding.path or "").endswith(_PYTHON) and _RUFF_RULE.fullmatch(finding.rule)
    return bool(coded) or "ruff" in finding.tool.lower()


def _reports(printed: str) -> Iterator[Sarif]:
    """Yield the distinct SARIF documents in a command's output, skipping any text around them."""
    decoder, opening, end = json.JSONDecoder(), re.compile(r"^\ufeff?(\{)", re.MULTILINE), 0
    documents = []
    for _ in range(100):
        if not (start := opening.search(printed, end)):
            break
        try:
            document, end = decoder.raw_decode(printed, start.start(1))
            if "runs" in document and document not in documents:  # `tee` gives it twice
                documents.append(document)
                yield Sarif.model_validate(document)
        except (ValueError, RecursionError):
            end = start.end()
