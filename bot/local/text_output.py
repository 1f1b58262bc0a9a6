"""The results of `locate` and `triage` as plain text.

This is outside `bot.render`, which takes longer to import than these commands take to run.
"""

from collections.abc import Iterable

from agents.code.places import Hint
from agents.reports.triage_result import Triage


def failures_text(triage: Triage) -> str:
    """Format a log's triage for a terminal: the cause, what could help, the failures and an excerpt."""
    lines = [triage.explanation]
    if triage.failures:
        lines.append("A patch could fix this." if triage.fixable else "No patch can fix this.")
    if triage.rerun and not triage.fixable:
        lines.append("A re-run could help.")
    if triage.failures:
        lines += ["", "Failures:"]
    for failure in triage.failures:
        place = f"{failure.path}:{failure.line}" if failure.line else failure.path
        parts = (place, failure.test, (failure.message or "").partition("\n")[0])
        lines.append("  " + "  ".join(part for part in parts if part))
    if triage.excerpt:
        lines += ["", "Excerpt:", triage.excerpt]
    return "\n".join(lines)


def hints_text(hints: Iterable[Hint]) -> str:
    """Format ranked files as a numbered list, each with its line, symbol and reasons."""
    lines = []
    for rank, hint in enumerate(hints, 1):
        place = (
            hint.path + (f":{hint.line}" if hint.line else "") + (f"  {hint.symbol}" if hint.symbol else "")
        )
        # A file's name may hold control characters, which a terminal would obey.
        rows = [row if row.isprintable() else ascii(row) for row in [place, *hint.reasons]]
        lines.append(f"{rank:2}. " + "\n      ".join(rows) + "\n")
    return "".join(lines)
