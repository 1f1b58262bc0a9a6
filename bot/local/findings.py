"""Lists what static analysis reports in a working copy, or asks for some of it to be fixed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from agents.findings import analyse
from agents.reports.finding import Finding
from agents.reports.finding_readers import normalise_findings, select
from bot.config.remend_yml import Config, load_local_config
from bot.local.baselines import working_commit
from bot.local.caller import Caller
from bot.local.clone import LocalClone, open_clone
from bot.local.git import root_of
from bot.local.tasks import Draft, findings_fields, new_task


def list_findings(caller: Caller, folder: Path) -> list[Finding]:
    """Run the static analyser on the working copy that contains `folder`, and return its findings."""
    with open_clone(root_of(folder), caller.settings) as clone:
        return _analyse(caller, clone, load_local_config(clone.root), working_commit(clone))


@dataclass(frozen=True)
class FindingsRequest:
    """A request to fix some of the working copy's static-analysis findings."""

    selectors: Sequence[str]
    """Ids, rules, paths or `all`."""

    def draft(self, caller: Caller, clone: LocalClone, config: Config) -> Draft:
        """Run the analyser on the working copy, and build a task to fix the selected findings."""
        baseline = working_commit(clone)
        chosen = select(_analyse(caller, clone, config, baseline), self.selectors)
        return Draft(new_task(caller, clone, baseline, workflow=config.workflow, **findings_fields(chosen)))


def _analyse(caller: Caller, clone: LocalClone, config: Config, commit: str) -> list[Finding]:
    """Run the static analyser on a commit, and return its findings, redacted and normalised."""
    caller.progress("Running the analyser")
    with caller.environments(clone, config) as environment:
        findings = analyse(environment(commit, ()), clone.repository.tree_of(commit), config.analyser)
    redact = caller.services.redactor
    return normalise_findings(each.model_copy(update={"message": redact(each.message)}) for each in findings)
