"""Commits made again through the Git Data API, where GitHub signs them for the App."""

import base64
from collections.abc import Sequence
from functools import partial

from agents.workspace.repository import SUBMODULE, Repository
from bot.github.api import Api
from bot.github.errors import PushRefused
from bot.github.models import GitObject

MAX_UPLOADS = 100  # each is one request, and GitHub allows 500 writes an hour
MAX_BLOB = 40 * 2**20


def sign(api: Api, at: Sequence[str], repository: Repository, commits: list[str]) -> str:
    """Recreate commits through GitHub's API, which signs them. Returns the id of the last copy.

    `at` is the repository's owner and name, and `commits` lists parents first. The copies have the same trees
    and messages. Raises PushRefused if the server does not sign them, or a change is too large.
    """
    copies: dict[str, str] = {}
    for commit in commits:
        parents = repository.line("rev-parse", f"{commit}^@").split()
        message = repository.git("cat-file", "commit", commit).partition(b"\n\n")[2].decode(errors="replace")
        # GitHub signs only a commit that names no author and no committer.
        content = {
            "message": message,
            "tree": _upload_tree(api, at, repository, commit, parents),
            "parents": [copies.get(parent, parent) for parent in parents],
        }
        copy = api.create(GitObject, partial(api.rest.git.create_commit, *at, **content))
        if copy.verified is False:
            raise PushRefused("the branch needs signed commits, and this server does not sign for Apps")
        copies[commit] = copy.sha
    return copies[commits[-1]]


def _upload_tree(api: Api, at: Sequence[str], repository: Repository, commit: str, parents: list[str]) -> str:
    """Create a commit's tree on GitHub, uploading the blobs that its parents lack. Returns its id.

    Raises PushRefused if the change is too large, or if GitHub's tree differs from the local one.
    """
    tree, base = repository.tree_of(commit), repository.tree_of(parents[0])
    if tree == base:
        return tree
    old, new = repository.entries(base), repository.entries(tree)
    paths = sorted(repository.changed_paths(base, tree), key=lambda path: path in new)  # deletions first
    known = {entry.blob for parent in parents for entry in repository.entries(parent).values()}
    sizes: dict[str, int] = {}  # Of the blobs to upload.
    for path in paths:
        added = new.get(path)
        if added and added.mode != SUBMODULE and added.blob not in known:
            sizes[added.blob] = added.size
    if len(sizes) > MAX_UPLOADS or max(sizes.values(), default=0) > MAX_BLOB:
        raise PushRefused(f"a signed commit can change at most {MAX_UPLOADS} files of 40 MiB each")
    for blob in repository.blobs(sizes):
        content = {"content": base64.b64encode(blob).decode(), "encoding": "base64"}
        api.create(GitObject, partial(api.rest.git.create_blob, *at, **content))
    rows = []
    for path in paths:
        mode = (new.get(path) or old[path]).mode
        sha = new[path].blob if path in new else None  # None deletes the file.
        rows.append(
            {"path": path, "mode": mode, "type": "commit" if mode == SUBMODULE else "blob", "sha": sha}
        )
    if api.create(GitObject, partial(api.rest.git.create_tree, *at, base_tree=base, tree=rows)).sha != tree:
        raise PushRefused("the files that GitHub stored for the signed commit differ from the tested ones")
    return tree
