"""What a revision changed and dropped, in sentences."""

from agents.evidence.record import name_some
from agents.journal.endings import DroppedChange, RevisionDiff
from bot.render.steps import count

MAX_DROPPED_NAMED = 20


def changed_sentence(revised: RevisionDiff) -> str:
    """A sentence that names the files that a revision changed, or says that the patch is the same."""
    if not revised.paths:
        return "The patch makes the same changes as before."
    return f"This revision changes {name_some(f'`{path}`' for path in revised.paths)}."


def dropped_sentence(revised: RevisionDiff) -> str:
    """A sentence that names what a revision dropped from the earlier patch, or "" if it dropped nothing."""
    if not revised.dropped:
        return ""
    return f"Dropped from the earlier patch: {name_some(map(_amount, revised.dropped), MAX_DROPPED_NAMED)}."


def _amount(dropped: DroppedChange) -> str:
    """A file's path with how much of its change was dropped, such as "`a.py` (3 lines)"."""
    amount = "the whole change" if dropped.whole_file else count(len(dropped.lines), "line")
    return f"`{dropped.path}` ({amount})"
