"""The commit that a local run starts from, and the copy of it that lets the run outlive `git gc`.

Uncommitted work becomes a commit on top of HEAD that no branch has. The user's git may prune that, or after
a reset HEAD itself, so the baseline's files are also kept in the data folder. Runs share the files that
they have in common.
"""

from contextlib import closing, suppress

from agents.errors import InputError
from agents.workspace.checkout import AUTHOR
from agents.workspace.history import list_objects, write_pack
from agents.workspace.repository import Repository
from agents.workspace.submodules import written_submodules
from bot.local.clone import LocalClone
from bot.local.revisions import commit_of
from bot.local.working_copy import WorkingCopy


def working_commit(clone: LocalClone, tree: str | None = None) -> str:
    """Return a commit of the working copy's files: HEAD if nothing is edited, or a new one on top of it.

    `tree` is the working copy's tree, if that has been read already. The user's clone is not changed.
    """
    repository, head = clone.repository, commit_of(clone.git)
    clone.fetch_missing(head)
    tree = tree or WorkingCopy(clone).tree()
    if tree == repository.tree_of(head):
        return head
    # With HEAD's date, the same edits give the same commit, and get the dependencies that HEAD would.
    date = f"@{repository.line('log', '-1', '--format=%ct', head)} +0000"
    dates = {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
    return repository.commit(tree, [head], "Uncommitted edits", *AUTHOR, env=dates)


def keep_baseline(clone: LocalClone, commit: str) -> None:
    """Copy a commit and its files to the data folder, with those of its submodules, but no history."""
    repository = clone.repository
    commits = [commit]
    for each in commits:  # The list grows with the submodules of each commit in it.
        commits += [inner for inner in written_submodules(repository, each) if inner not in commits]
    needed, _ = list_objects(repository, commits, "--no-walk")
    kept = Repository.create(clone.baselines, repository.object_format)
    rows = kept.line("cat-file", "--batch-check=%(objectname)", "--buffer", stdin="\n".join(needed).encode())
    new = [row.split()[0] for row in rows.splitlines() if row.endswith(" missing")]
    write_pack(repository, new, kept.path / "objects", durable=True)


def restore_baseline(clone: LocalClone, commit: str) -> None:
    """Make a stored run's baseline commit readable again, using the copy in the data folder.

    The temporary repository borrows that copy's objects, and marks the commit as shallow if its history is
    gone. Raises InputError if neither the copy nor the user's clone has it.
    """
    repository = clone.repository
    has_history = _has(repository, commit) or _has_parents(clone, commit)
    if (clone.baselines / "objects").is_dir():
        with (repository.path / "objects/info/alternates").open("a") as alternates:
            print(clone.baselines / "objects", file=alternates)
        repository.close()  # Its reader knows only the alternates that it started with.
    if not _has(repository, commit):
        raise InputError(f"the run started from commit {commit[:7]}, which {clone.root} no longer has")
    if not has_history:
        with (repository.path / "shallow").open("a") as shallow:
            print(commit, file=shallow)
    clone.fetch_missing(commit)


def share_baseline(clone: LocalClone, commit: str) -> None:
    """Copy a saved baseline commit into the user's clone, if that lacks it but has its parents.

    Their git can then name it. As with `git stash create`, no ref points to the commit, and `git gc` removes
    it in time.
    """
    if not _has(clone.repository, commit) and _has_parents(clone, commit):
        restore_baseline(clone, commit)
        new, _ = list_objects(clone.repository, [f"{commit}^!"])
        write_pack(clone.repository, new, clone.git.path("objects"), durable=True)


def _has_parents(clone: LocalClone, commit: str) -> bool:
    """True if the data folder has a copy of `commit`, and the user's clone still has its parents."""
    if not clone.baselines.is_dir():
        return False
    with closing(Repository(clone.baselines)) as kept:
        if not _has(kept, commit):
            return False
        parents = kept.line("rev-parse", f"{commit}^@").split()
    return all(_has(clone.repository, parent) for parent in parents)


def _has(repository: Repository, commit: str) -> bool:
    """True if the repository has this commit."""
    with suppress(InputError):
        return bool(repository.resolve(commit))
    return False
