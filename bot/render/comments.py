"""What Remend says in a conversation."""

import re
from collections.abc import Sequence

from agents.journal import Ending, Run, spent
from agents.reports.finding import Finding
from bot.render.delivery import Delivery
from bot.render.diff import read_diff
from bot.render.templating import fill
from bot.render.text import Safe
from bot.render.view import View


def live_comment(run: Run, delivery: Delivery) -> str:
    """The run's one comment, which is edited in place."""
    return fill("comment", run=run, view=View(run), delivery=delivery)


def notice(run: Run, delivery: Delivery, comment_url: str | None = None) -> str | None:
    """A short new comment where the latest ending needs a person: an edit notifies nobody."""
    ending = run.ending
    if not ending or ending.outcome == "stopped":
        return None
    if ending.patch and not ending.question and delivery.patch not in {"proposed", "held", "refused"}:
        return None
    return _answer(run, ending, None, delivery, comment_url)


def answer(run: Run, ending: Ending, feedback: str | None, delivery: Delivery) -> str:
    """The answer to one remark, named by its id: what was done about it, what changed, and the cost."""
    return _answer(run, ending, feedback, delivery, None)


def _answer(
    run: Run, ending: Ending, feedback: str | None, delivery: Delivery, comment_url: str | None
) -> str:
    return fill(
        "answer",
        run=run,
        view=View(run, ending),
        said=run.answers(ending).get(feedback or "") if ending.patch else None,
        changed=_changed_files(run, ending),
        usage=spent(run.request(ending)),
        delivery=delivery,
        comment_url=comment_url,
    )


def _changed_files(run: Run, ending: Ending) -> list[str] | None:
    """The files in which this ending's patch differs from the one before. None if it is no revision."""
    endings = run.all(Ending)
    earlier = [each.patch for each in endings[: endings.index(ending)] if each.patch]
    if not ending.patch or not earlier:
        return None
    old, new = (
        {path: file.changes for path, file in read_diff(patch.diff).items()}
        for patch in (earlier[-1], ending.patch)
    )
    return sorted(path for path in old | new if old.get(path) != new.get(path))


def help_text(slug: str) -> str:
    return fill("help", slug=slug)


def findings_list(findings: Sequence[Finding], slug: str, notes: Sequence[str] = ()) -> str:
    ordered = sorted(findings, key=lambda finding: (finding.path or "", finding.line or 0))
    return fill("findings", findings=ordered, slug=slug, notes=notes)


def unknown_target(run: Run, target: str) -> str:
    """Says which agents and steps can be replayed."""
    agents: dict[str, list[str]] = {}
    for step in run.steps.values():
        if step.agent not in {"rebase", "self-fix"}:
            agents.setdefault(step.agent, []).append(step.id)
    return fill("unknown_target", target=target, agents=agents)


def message(sentence: str, output: str = "", mention: str | None = None) -> str:
    """Any other short reply, with a program's `output` below it. Only the login in `mention` is pinged."""
    login = mention if mention and re.fullmatch(r"[A-Za-z0-9][\w-]*", mention) else None
    return fill("message", sentence=sentence, output=output, mention=login and Safe(f"@{login}"))
