"""The pull request's title and body, and the commit message."""

import posixpath
import re
import textwrap
from collections.abc import Collection
from itertools import pairwise

from markdown_it import MarkdownIt

from agents.journal import Patch, Run
from bot.render import checklists, markdown, safe_text
from bot.render.markers import marker
from bot.render.publication import Publication
from bot.render.revisions import changed_sentence, dropped_sentence
from bot.render.run_kinds import view_of
from bot.render.templating import MAX_BODY, fill

MAX_TEMPLATE = 20_000
_DESCRIPTION = re.compile(
    r"\W*(?:description|summary|overview|what (?!type|kind)|(?:proposed )?changes)", re.I
)
_BULLET = re.compile(r" *(?:[-*+]|\d+[.)]) +")
_TRAILER = re.compile(r"(?i)(-by|change-id)\s*:+")


def pull_title(run: Run) -> str:
    """The pull request's title: that of the patch, or for a backport the original's plus the branch."""
    if backport := run.task.backport:
        return f"{_subject(backport.title)} ({safe_text.shorten(safe_text.plain(backport.branch), 100)})"
    return _subject(_patch(run).title)


def done_for_template(run: Run) -> list[str]:
    """The sorted facts about a run's patch, such as `passes`, that tick a pull request template's boxes."""
    return sorted(checklists.work_done(view_of(run, ending=run.result)))


def pull_body(
    run: Run,
    publication: Publication,
    closes: int | None = None,
    template: str = "",
    current: str | None = None,
    ticked: Collection[str] = (),
) -> str:
    """The pull request's body: Remend's description inside the repository's `template`, with boxes ticked.

    Given the `current` body, it replaces only Remend's part, or returns `current` if the new part would not
    fit. `ticked` is what `done_for_template` gave for that body. `closes` is the issue to name in "Fixes" or
    "Part of".
    """
    start, end = marker("pull", run.id), marker("pull-end", run.id)
    before, after = _around_description(template) if current is None else _around(current, start, end)
    done = done_for_template(run)
    before, after = (checklists.tick(part, done, ticked) for part in (before, after))
    room = MAX_BODY - len(before) - len(after) - 200
    # The body is rewritten only with a push, so it leaves a conflict, which comes and goes, to the comment.
    view = view_of(run, publication.model_copy(update={"conflict": None}), run.result)
    # A first patch has the reviewer's concerns as comments on its lines.
    values = {"view": view, "is_revision": current is not None}
    # A squash merge can make this body a commit message.
    part = safe_text.disarm(fill("pull", room, run=run, publication=publication, **values))
    if current is not None and len(part) > room:
        return current
    issue = f"{'Part of' if view.work.is_partial else 'Fixes'} #{closes}" if closes else ""
    parts = [before.rstrip(), start, issue, part, end, after.lstrip("\r\n")]
    return "\n\n".join(filter(None, parts))


def commit_message(run: Run, revises: Patch | None = None) -> str:
    """The commit message for the run's patch: its title and wrapped summary, made harmless to GitHub.

    One that `revises` a pushed patch describes only what is new. A backport has the original's title, with
    cherry-pick and co-author lines. The model's words can add no trailer.
    """
    title, summary, trailers = _patch(run).title, _patch(run).summary, ""
    if revises:
        title, summary = _revision(run, revises)
    elif backport := run.task.backport:
        picked = "\n".join(f"(cherry picked from commit {commit})" for commit in backport.commits)
        credit = "\n".join(
            f"Co-authored-by: {safe_text.disarm(safe_text.clean(each))}" for each in backport.authors
        )
        title, trailers = backport.title, f"{picked}\n\n{credit}".strip()
    body = _wrapped(_TRAILER.sub(r"\1", safe_text.plain(safe_text.cut(summary, 4000))))
    # The subject's last word and the body's first could make a closing keyword and its reference.
    described = safe_text.disarm("\n\n".join(filter(None, [_subject(title), body])))
    return "\n\n".join(filter(None, [described, trailers])) + "\n"


def _revision(run: Run, earlier: Patch) -> tuple[str, str]:
    """The subject and body of the commit that revises the patch `earlier`, as the agent wrote them.

    The subject falls back to the patch's new title, then to "Revise" and the files' names. The body falls
    back to the changed files, and adds what was dropped.
    """
    assert run.result
    patch, revised = _patch(run), run.result.revised
    change = view_of(run, ending=run.result).work.change
    title, body = (change.revision, change.revision_body) if change else (None, None)
    if not title and patch.title != earlier.title:
        title = patch.title
    if not title:
        names = ", ".join(posixpath.basename(path) for path in revised.paths[:3]) if revised else ""
        title = run.task.titles.apply(f"Revise {names or 'the patch'}")
    if not revised:
        return title, body or ""
    return title, f"{body or changed_sentence(revised)}\n\n{dropped_sentence(revised)}"


def _wrapped(body: str) -> str:
    """Wrap running text at 72 columns. Code and tables keep their lines."""
    lines = body.split("\n")
    for index in markdown.paragraph_lines(body):
        bullet = _BULLET.match(lines[index])
        indent = " " * len(bullet[0]) if bullet else ""
        lines[index] = textwrap.fill(
            lines[index], 72, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
        )
    return "\n".join(lines).strip()


def _subject(title: str) -> str:
    """Make a title safe for a commit or pull request: one line of at most 120 characters, never empty."""
    title = _TRAILER.sub(r"\1", safe_text.plain(safe_text.shorten(title, 200)))
    return safe_text.shorten(title, 120) or "Apply Remend's patch"


def _patch(run: Run) -> Patch:
    """The run's latest patch. Raises ValueError if it has none."""
    if not run.result or not run.result.patch:
        raise ValueError(f"run {run.id} has no patch")
    return run.result.patch


def _around(body: str, start: str, end: str) -> tuple[str, str]:
    """The text before and after Remend's marked part of a pull request's body.

    If a marker is gone, the whole body counts as people's text, and comes before.
    """
    before, _, rest = body.partition(start)
    _, closed, after = rest.partition(end)
    return (before, after) if closed else (body.replace(start, "").replace(end, ""), "")


def _around_description(template: str) -> tuple[str, str]:
    """Split a pull request template just below its description heading. With none, all of it comes after."""
    template = safe_text.disarm(safe_text.cut(safe_text.clean(template).removeprefix("\ufeff"), MAX_TEMPLATE))
    lines = template.split("\n")
    tokens = MarkdownIt("commonmark").parse(template)
    for token, inline in pairwise(tokens):
        if (
            token.type == "heading_open"
            and token.level == 0
            and token.map
            and _DESCRIPTION.match(inline.content)
        ):
            return "\n".join(lines[: token.map[1]]), "\n".join(lines[token.map[1] :])
    return "", template
