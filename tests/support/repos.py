"""Small real git repositories."""

from agents.workspace.repository import File, Repository


def make_repository(folder, files):
    """A trusted repository whose one commit holds `files`. Returns it and the commit."""
    repository = Repository.create(folder)
    return repository, add_commit(repository, None, files)


def add_commit(repository, parent, files, message="Change files"):
    """`files` maps each path to text, bytes, a File, or None to delete it."""
    tree = repository.tree_with(
        parent or repository.line("mktree"), {p: as_file(f) for p, f in files.items()}
    )
    return repository.commit(
        tree, [parent] if parent else [], message, "maintainer", "maintainer@example.com"
    )


def as_file(value):
    if isinstance(value, str):
        value = value.encode()
    return File(content=value) if isinstance(value, bytes) else value
