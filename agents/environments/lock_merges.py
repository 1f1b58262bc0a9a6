"""Lock files that both a patch and its branch changed: the branch's is taken, and locked again."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from agents.environments.environment import Environment
from agents.workspace.repository import Repository
from merge import TreeMerge, merge_trees
from merge.locks import lock_command


def merge_patch(repository: Repository, base: str, patched: str, branch: str) -> TreeMerge:
    """Merge a patch into a branch as `merge_trees` does, but take the branch's conflicting lock files.

    Each of those gets the merge method `lock`.
    """
    merged = merge_trees(repository.path, base, patched, branch)
    locks = {
        path: repository.read(branch, path)
        for path in (conflict.path for conflict in merged.conflicts)
        if lock_command(path) and any(path in repository.entries(tree) for tree in (base, branch))
    }
    if not locks:
        return merged
    return replace(
        merged,
        tree=repository.tree_with(merged.tree, locks),
        conflicts=tuple(conflict for conflict in merged.conflicts if conflict.path not in locks),
        methods={path: "lock" if path in locks else method for path, method in merged.methods.items()},
    )


def taken_locks(methods: Mapping[str, str]) -> list[str]:
    """The lock files that `merge_patch` took from the branch, given each path's merge method."""
    return [path for path, method in methods.items() if method == "lock"]


def lock_again(environment: Environment, tree: str, paths: Iterable[str]) -> str:
    """Return `tree` with these lock files regenerated from its manifests, as far as that is possible."""
    repository, locked = environment.repository, environment.relock(tree)
    return repository.tree_with(tree, {path: repository.read(locked, path) for path in paths})


def unchanged_locks(repository: Repository, branch: str, tree: str, paths: Iterable[str]) -> Iterator[str]:
    """Yield a warning for each of these lock files that is still the branch's after locking again.

    Remend may not know the tool, or the branch may have the same dependencies.
    """
    for path in paths:
        if (file := repository.read(tree, path)) and file == repository.read(branch, path):
            yield (
                f"Both sides changed `{path}`, and the patch's changes to it were dropped. "
                f"If it lacks one of the patch's dependencies, run `{lock_command(path)}`."
            )
