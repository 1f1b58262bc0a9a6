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


def assertions(v: Verification) -> Verdict:
    objection = _why_turned_off(v) or _why_ended_early(v)
    return Verdict.of([fault("assertions", objection)] if objection else [])


def _why_turned_off(v: Verification) -> str | None:
    assert v.proof
    off: Changes = {file.path: file.new_file for file in _gaining(v, _ASSERTIONS_OFF)}
    if off and succeeded(v.run_proof(v.change.repository.tree_with(v.proof.before.tree, off))):
        return f"The test passes with only the change to {name_some(off)}, which turns assertions off."
    return None


def _why_ended_early(v: Verification) -> str | None:
    """A test program's status is all that is seen of it, and the code that it links can set that."""
    failing: Changes = {
        file.path: File(content=_EXIT_WITH_SUCCESS.sub(rb"\g<1>1", file.new_text))
        for file in _gaining(v, _EXIT_WITH_SUCCESS)
        if has_test_programs(v.reproducer) and file in v.change.code_files
    }
    if failing and not succeeded(v.run_proof(v.change.repository.tree_with(v.change.tree, failing))):
        return f"The test passes because {name_some(failing)} ends it early, with a status of success."
    return None


def _gaining(v: Verification, pattern: re.Pattern[bytes]) -> list[FileChange]:
    files = v.change.product_files
    return [f for f in files if len(pattern.findall(f.new_text)) > len(pattern.findall(f.old_text))]
