"""Detects a patch that silences an analyser instead of fixing the code."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from agents.environments import Environment
from agents.evidence.silencing import removals, silenced_checks
from agents.findings.tracking import Lines
from agents.reports.finding import Finding

_COMMENT = re.compile(r"\s*(?:#|//|/\*|--|<!--)")


def silencing(
    environment: Environment, tree: str, findings: Sequence[Finding], command: str
) -> Iterator[str]:
    """Yield a sentence for each way the patch silences the analyser: suppression, setting, removed file."""
    repository, baseline = environment.repository, environment.baseline
    targets = {finding.path for finding in findings if finding.path}
    yield from silenced_checks(repository, baseline, tree)
    yield from removals(repository, baseline, tree, "\n".join(targets))
    named = {posixpath.normpath(word) for word in re.split(r"""[\s='",]+""", command)} - targets
    for path in named.intersection(repository.changed_paths(baseline, tree)):
        yield f"The patch changes {path}, which is part of the analyser."


def only_commented(finding: Finding, old: Lines, new: Lines) -> bool:
    """True if the finding's line merely gained a trailing comment.

    That catches a moved suppression, and unknown kinds of suppression.
    """
    before = old(finding.path)
    if not finding.line or not (line := "".join(before[finding.line - 1 : finding.line])):
        return False
    added = set(new(finding.path)).difference(before)
    return any(text.startswith(line) and _COMMENT.match(text, len(line)) for text in added)
