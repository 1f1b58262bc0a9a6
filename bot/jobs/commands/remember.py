"""`remember` proposes a line for AGENTS.md in a pull request, so that what Remend remembers is reviewed."""

from agents.code.edits import encode_like
from agents.code.file_text import FileText
from agents.conventions.instructions import follow_links, instructions_for, read_instructions
from agents.conventions.titles import read_title_style
from agents.errors import InputError
from agents.text.hashes import short_hash
from agents.workspace.repository import LINK, File, Repository
from bot import render
from bot.github.models import Pull
from bot.jobs.authorize import AuthorizedComment
from bot.jobs.context import JobContext
from bot.jobs.publish import branch_name, commit_as

PATH = "AGENTS.md"
HEADING = "## Remembered"
MAX_CHARACTERS = 500


def handle(ctx: JobContext, comment: AuthorizedComment) -> None:
    """Open a pull request that adds the comment's line to AGENTS.md, or find it, and reply with it.

    Raises InputError if the line is empty, too long or secret, or the instructions have it already.
    """
    message, clone, github = comment.message, ctx.clone, ctx.github
    line = _checked_line(ctx, message.command.remark)
    tip, config = ctx.default_branch()
    base, repository = ctx.thread.state.repo.default_branch, clone.repository
    known = instructions_for(read_instructions(repository, tip), ()).lower()
    if line.lower().rstrip(".") in {row.lstrip("-* ").rstrip(". ") for row in known.splitlines()}:
        raise InputError("The repository's instructions say that already.")
    # The line names the branch, so that its open pull request is found. So does the request: an earlier
    # branch may have been merged and left behind, while a retry after a crash must find this one.
    stem = branch_name(clone, f"{config.branch_prefix}remember-{_branch_suffix(line)}")
    marker = render.marker("memory", comment.key)
    pull: Pull | None = None
    for branch in clone.branches():
        if branch.startswith(stem) and (pull := github.pulls.find(branch, marker)):
            break
    if not pull:
        branch = f"{stem}-{_branch_suffix(comment.key)}"
        title = read_title_style(repository, tip).apply(render.memory_title(line), "docs")
        if not clone.tip(branch):
            tree = _tree_with_line(repository, tip, line)
            clone.publish(commit_as(github.bot, repository, config, tree, [tip], f"{title}\n"), branch)
        body = render.memory_body(line, message.sender.login, message.number)
        pull = github.pulls.create(branch, base, title, body, marker)
    ctx.comments.reply(comment.asker, render.remembered(pull.number), comment.key)


def _branch_suffix(text: str) -> str:
    """Return an 8-character hash of a text, for a branch's name."""
    return short_hash(text, 8)


def _checked_line(ctx: JobContext, words: str) -> str:
    """Return the words to remember as one line. Raises InputError if empty, too long or secret."""
    line = " ".join(words.split()).removeprefix("- ")
    if not line:
        raise InputError(
            f"Say what to remember, as in `@{ctx.github.bot.slug} remember: no new dependencies`."
        )
    if len(line) > MAX_CHARACTERS:
        raise InputError(
            f"That is over the limit of {MAX_CHARACTERS} characters. Shorten it, or edit {PATH}."
        )
    if ctx.redact(line) != line:
        raise InputError("That holds a secret, so it was not written down.")
    return line


def _tree_with_line(repository: Repository, commit: str, line: str) -> str:
    """Return the id of the commit's tree with `line` added to AGENTS.md, under "## Remembered".

    The file and the heading are created if they are missing.
    """
    name = next((path for path in repository.entries(commit) if path.lower() == PATH.lower()), PATH)
    path = follow_links(repository, commit, name)
    file = repository.read(commit, path) or File(content=b"")
    if file.mode == LINK or (path != name and path not in repository.entries(commit)):
        raise InputError(f"{name} is a broken link. Point it at a file of this repository, and ask again.")
    rows = FileText(file.content).shown.rstrip("\n").split("\n") if file.content.strip() else []
    if HEADING not in rows:
        if rows:
            rows.append("")
        rows += [HEADING, "", f"- {line}"]
    else:
        start = rows.index(HEADING) + 1
        after_last_text = start
        for at in range(start, len(rows)):
            if rows[at].startswith("#"):
                break
            if rows[at].strip():
                after_last_text = at + 1
        rows.insert(after_last_text, f"- {line}")
    content = encode_like(file.content, "\n".join(rows) + "\n")
    return repository.tree_with(commit, {path: file.model_copy(update={"content": content})})
