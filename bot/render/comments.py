"""The comments that Remend posts on issues and pull requests."""

import re
from collections.abc import Sequence

from agents.journal import Ending, Run, Step, spent
from agents.reports.finding import Finding
from bot.lifecycle import Fate
from bot.render.publication import Publication
from bot.render.remarks import shown_answers
from bot.render.run_kinds import view_of
from bot.render.safe_text import Safe
from bot.render.templating import fill


def live_comment(run: Run, publication: Publication) -> str:
    """The Markdown of a run's main comment, which is edited in place as the run goes on."""
    return fill("comment", run=run, view=view_of(run, publication), publication=publication)


def notice(run: Run, publication: Publication, comment_url: str | None = None) -> str | None:
    """A short new comment if the run's latest result needs a person's attention, or else None.

    It does if there is no patch, a question, an unpushed diff or dropped changes, or if a push to an existing
    pull request is unverified or resolved a conflict. A stopped run gets none. Editing the main comment would
    notify nobody.
    """
    ending = run.ending
    if not ending or ending.outcome == "stopped":
        return None
    view = view_of(run, publication, ending)
    # A new pull request needs no notice. Nor does a proven commit, unless a model resolved a conflict.
    opens = publication.own and publication.pull and _is_first_patch(run, ending)
    resolved = any(step.merge and step.merge.conflicts for step in _merges(run, ending))
    doubtful = publication.fate == Fate.PUSH and not opens and (ending.outcome == "unverified" or resolved)
    if ending.patch and not (ending.question or view.shows_diff or view.dropped or doubtful):
        return None
    return answer(run, ending, [], publication, comment_url)


def answer(
    run: Run,
    ending: Ending,
    feedback: Sequence[str],
    publication: Publication,
    comment_url: str | None = None,
) -> str:
    """The Markdown reply to the request that led to `ending`: its outcome, cost and the agent's answers.

    `feedback` has the ids of the remarks whose answers to show. A plan or a reproduction gets its own report
    instead.
    """
    view, usage = view_of(run, publication, ending), spent(run.request(ending))
    is_result = ending is view.result
    if is_result and view.report_template:
        return fill(view.report_template, view=view, publication=publication, usage=usage)
    answers = shown_answers(run, ending) if is_result else {}
    remarks = [remark for remark in run.feedback if remark.id in feedback]
    return fill(
        "answer",
        run=run,
        view=view,
        answers=[(remark, answers[remark.id]) for remark in remarks if remark.id in answers],
        several=len(remarks) > 1,
        merged=bool(_merges(run, ending)),
        usage=usage,
        publication=publication,
        comment_url=comment_url,
    )


def thread_reply(run: Run, ending: Ending, feedback: Sequence[str], publication: Publication) -> str:
    """The short reply under a review comment, with the agent's answers to the `feedback` ids.

    With no such answer it gives the agent's reply or a stock sentence. It says so if a change that was made
    is not pushed yet.
    """
    view = view_of(run, publication, ending)
    answers = shown_answers(run, ending) if ending is view.result else {}
    said = [answers[name] for name in feedback if name in answers]
    if not ending.patch:
        return message("\n\n".join(said) or ending.answer or "Remend stopped before it could address this.")
    if not said:
        return message("The patch was revised, but the agent did not say whether that addresses this.")
    statuses = {answer.status for name, answer in run.answers(ending).items() if name in feedback}
    is_unpushed = "done" in statuses and publication.fate != Fate.PUSH
    return message("\n\n".join([*said, "This change is not pushed yet."] if is_unpushed else said))


def applied(run: Run, publication: Publication, comment_url: str | None = None) -> str:
    """The reply to the `apply` command, which says where the patch was pushed or why it was not."""
    return fill(
        "applied",
        view=view_of(run, publication, run.result),
        publication=publication,
        comment_url=comment_url,
    )


def _merges(run: Run, ending: Ending) -> list[Step]:
    """The steps that merged the patch onto newer code during the request that led to `ending`."""
    return [entry for entry in run.request(ending) if isinstance(entry, Step) and entry.merge]


def _is_first_patch(run: Run, ending: Ending) -> bool:
    """True if `ending` is the run's first ending that has a patch."""
    return ending is next((each for each in run.all(Ending) if each.patch), None)


def help_text(slug: str) -> str:
    """The reply to `help`: a table of commands, addressed to the App named `slug`."""
    from bot.triggers.commands import VERBS  # The command line renders too, and need not wait for this.

    return fill(
        "help", slug=slug, verbs=tuple((verb.usage, verb.effect) for verb in VERBS.values() if verb.usage)
    )


def findings_list(findings: Sequence[Finding], slug: str, notes: Sequence[str] = ()) -> str:
    """The comment that lists static-analysis findings by file and line, and says how to have them fixed."""
    ordered = sorted(findings, key=lambda finding: (finding.path or "", finding.line or 0))
    return fill("findings", findings=ordered, command=f"@{slug} fix findings", notes=notes)


def as_sentence(cause: object) -> str:
    """Format an error or a phrase as a sentence, with a capital letter and one full stop."""
    text = str(cause).rstrip(".")
    return f"{text[:1].upper()}{text[1:]}."


def message(sentence: str, output: str = "", mention: str | None = None) -> str:
    """A short Markdown comment: a sentence, any program `output`, and an @-mention of a valid `mention`."""
    login = mention if mention and re.fullmatch(r"[A-Za-z0-9][\w-]*", mention) else None
    return fill("message", sentence=sentence, output=output, mention=login and Safe(f"@{login}"))
