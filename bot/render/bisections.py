"""A bisection in words and as JSON, the same for every surface."""

from typing import Any

from agents.bisect.record import Bisection, CommitInfo
from agents.evidence.record import name_some
from agents.journal import Run
from bot.render import safe_text
from bot.render.evidence_facts import Fact
from bot.render.status import Headline
from bot.render.steps import count

_NO_CULPRIT = {
    "passes": "The test passes now",
    "no_good_commit": "No good commit",
    "range": "Narrowed to a range of commits",
    "flaky": "The test is flaky",
    "shallow": "The clone is shallow",
    "dependency": "A dependency is the cause",
    "cannot_run": "The test cannot run",
    "limit": "Stopped at a limit",
}


def commit_label(commit: CommitInfo) -> str:
    """A commit's short id and pull request number, such as `1a3bfbd (#123)`. It has no untrusted text."""
    return f"{commit.short_id} (#{commit.pull})" if commit.pull else commit.short_id


def bisection_headline(found: Bisection) -> Headline:
    """The headline of a bisection: the commit that broke or fixed the test, or why none was found."""
    if found.culprit:
        return Headline(f"Broken by {commit_label(found.culprit)}", "open")
    if found.fixed_by:
        return Headline(f"Already fixed by {commit_label(found.fixed_by)}", "answered")
    return Headline(_NO_CULPRIT[found.outcome], "answered")


def bisection_facts(found: Bisection) -> list[Fact]:
    """Statements that detail a bisection: the commit, suspects, tests used and commits tried.

    Untrusted text is put in code spans, where it cannot mention people or close issues.
    """
    facts = []
    if commit := found.commit:
        about = f"{_quoted(commit.subject)} by {_quoted(commit.author)}, {commit.date}"
        facts.append(Fact("bad" if found.culprit else "good", f"Commit {commit.short_id} is {about}."))
    if found.suspects:
        facts.append(Fact("note", f"Suspects: {name_some((each[:7] for each in found.suspects), 10)}."))
    if found.tests:
        facts.append(Fact("note", f"Tests: {name_some(map(_quoted, found.tests))}."))
    if found.test_files:
        files = name_some(map(_quoted, found.test_files))
        facts.append(Fact("note", f"Each commit got today's version of {files}."))
    if found.tested:
        skipped = [each for each in found.tested if each.verdict == "skipped"]
        tested = f"Tested {count(len(found.tested), 'commit')} in {found.seconds:.0f} s"
        if skipped:
            tested += (
                f", and skipped {len(skipped)}, such as {skipped[-1].id[:7]}: {_quoted(skipped[-1].reason)}"
            )
        facts.append(Fact("note", f"{tested}."))
    return facts


def culprit_facts(run: Run) -> list[Fact]:
    """A "Broken by COMMIT" statement if the repair's bisection found the culprit, or else an empty list."""
    bisected = run.bisected_at(run.head)
    culprit = bisected and bisected.result.culprit
    return [Fact("note", f"Broken by {commit_label(culprit)}.")] if culprit else []


def bisection_json(found: Bisection) -> dict[str, Any]:
    """A bisection as JSON data, with the ids of the commits that broke or fixed the test at the top."""
    culprit, fixed_by = (commit.id if commit else None for commit in (found.culprit, found.fixed_by))
    return {"culprit": culprit, "fixed_by": fixed_by, **found.model_dump(mode="json")}


def _quoted(words: str) -> str:
    """Put untrusted text in a short code span, which says `(empty)` if there is no text."""
    return safe_text.code(words.replace("`", "'"), 150) or "`(empty)`"
