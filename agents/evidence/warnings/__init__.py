"""The warnings, for what a careful reviewer would ask about. Each counts only what the change brought in."""

from itertools import islice

from agents.evidence.record import PatchWarning
from agents.evidence.verification import Verification
from agents.evidence.warnings import additions, coverage, removals, special_cases, tests, twins
from agents.evidence.warnings.finder import Finder

MAX_OF_A_KIND = 3

WARNINGS: dict[str, Finder] = {
    "special-case": special_cases.special_cases,
    "swallowed-error": additions.swallowed_errors,
    "suppression": additions.suppressions,
    "undeclared-import": additions.undeclared_imports,
    "guard-removed": removals.removed_guards,
    "definition-removed": removals.removed_definitions,
    "twin": twins.unchanged_twins,
    "untested": coverage.untested_functions,
    "unused": coverage.unused_definitions,
    "no-assertion": tests.without_assertions,
    "missing-name": tests.failing_for_a_name,
    "reads-source": tests.reading_source,
    "test-data": tests.changed_data,
    "no-test": tests.without_proof,
}


def find_warnings(verification: Verification) -> list[PatchWarning]:
    """Collect the gates' warnings, and then up to `MAX_OF_A_KIND` from each finder in `WARNINGS`."""
    return verification.verdict.warnings + [
        PatchWarning(kind=kind, path=path, line=line, text=text)
        for kind, find in WARNINGS.items()
        for path, line, text in islice(find(verification), MAX_OF_A_KIND)
    ]
