"""The test that proves a change passes because its assertions hold, and not because they never run."""

import re

from agents.evidence.command_results import succeeded
from agents.evidence.file_change import FileChange
from agents.evidence.record import name_some
from agents.evidence.reproducer import has_test_programs
from agents.evidence.verdict import Verdict, fault
from agents.evidence.verification import Verification
from agents.workspace.repository import Changes, File

_ASSERTIONS_OFF = re.compile(
    rb"(?<!def )(?<!defined\()NDEBUG|b_ndebug|PYTHONOPTIMIZE|\s-da\b|disableassertions"
    rb"|(?:enableAssertions|debug-assertions)\W+false|CMAKE_BUILD_TYPE\W+(?:Rel|MinSize)"
)
_EXIT_WITH_SUCCESS = re.compile(rb"(\b(?:_|quick_)?[eE]xit *\() *(?:0|EXIT_SUCCESS)(?= *\))")


def assertions(verification: Verification) -> Verdict:
    """Gate: a fault if the proving test passes only because the patch disables assertions or exits early."""
    objection = _why_turned_off(verification) or _why_ended_early(verification)
    return Verdict.of([fault("assertions", objection)] if objection else [])


def _why_turned_off(verification: Verification) -> str | None:
    """An objection if the test passes on the old code with only the files that disable assertions."""
    assert verification.proof
    off: Changes = {file.path: file.new_file for file in _gaining(verification, _ASSERTIONS_OFF)}
    if off and succeeded(
        verification.run_proof(verification.change.repository.tree_with(verification.proof.before.tree, off))
    ):
        return f"The test passes with only the change to {name_some(off)}, which turns assertions off."
    return None


def _why_ended_early(verification: Verification) -> str | None:
    """An objection if a C or C++ test passes only because the patch adds an `exit(0)` to the code.

    A test program's status is all that is seen of it, and the code that it links can set that.
    """
    change = verification.change
    failing: Changes = {
        file.path: File(content=_EXIT_WITH_SUCCESS.sub(rb"\g<1>1", file.new_text))
        for file in _gaining(verification, _EXIT_WITH_SUCCESS)
        if has_test_programs(verification.reproducer) and file in change.code_files
    }
    if failing and not succeeded(verification.run_proof(change.repository.tree_with(change.tree, failing))):
        return f"The test passes because {name_some(failing)} ends it early, with a status of success."
    return None


def _gaining(verification: Verification, pattern: re.Pattern[bytes]) -> list[FileChange]:
    """The changed product files in which the pattern matches more often than before."""
    files = verification.change.product_files
    return [f for f in files if len(pattern.findall(f.new_text)) > len(pattern.findall(f.old_text))]
