"""A user's own clone, opened for one command. Opening and reading it write nothing to its git folder."""

import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from agents.errors import InputError
from agents.workspace.eviction import evict, in_use
from agents.workspace.git import GitError
from agents.workspace.repository import Repository
from agents.workspace.submodules import fetch_arguments, on_same_host
from bot.config.assembly import baselines_folder, cache_folder
from bot.config.settings import Settings
from bot.local.git import UserGit

_ORIGIN = re.compile(r"(?:(https?)://(?:[^/]*@)?([^/]+)/|\w+@([\w.-]+):)(.*)")


@dataclass(frozen=True)
class LocalClone:
    """A user's clone, with the temporary repository in which Remend works on its objects."""

    git: UserGit
    repository: Repository
    """The trusted repository. It borrows the user's objects, and what it adds is deleted on closing."""
    downloads: Repository
    """A cache of the objects that had to be fetched. `repository` borrows these too."""
    own_folders: tuple[Path, ...]
    """Remend's data and cache folders, which may lie inside the working copy."""
    baselines: Path
    """The repository in the data folder that keeps the commits that this clone's runs started from."""

    @property
    def root(self) -> Path:
        """The folder that was opened: the top of the working copy, if its files are used."""
        return self.git.folder

    def fetch_missing(self, *revisions: str) -> None:
        """In a partial clone, fetch the missing files of these commits or trees into the download cache.

        Raises InputError if some cannot be fetched. In a full clone it does nothing.
        """
        if not (remotes := _promisor_remotes(self.git)):
            return
        git = self.git.with_env(
            GIT_OBJECT_DIRECTORY=self.downloads.path.absolute() / "objects",
            GIT_ALTERNATE_OBJECT_DIRECTORIES=f'"{self.repository.path.absolute()}/objects"',
        )
        options = ["--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", "--filter=blob:none"]
        cause = "the remote did not send them"
        for remote in remotes * 2:  # A clone without trees gets those first, and then their files.
            if not (missing := self._missing(revisions)):
                return
            try:
                request = "\n".join(missing).encode()
                git.run(
                    "-c",
                    "fetch.negotiationAlgorithm=noop",
                    "fetch",
                    *options,
                    "--stdin",
                    remote,
                    stdin=request,
                )
            except InputError as error:
                cause = str(error)
        if self._missing(revisions):
            raise InputError(f"this partial clone lacks files that could not be fetched: {cause}")

    def fetch_submodule(self, url: str, commit: str) -> None:
        """Fetch a submodule's commit into the download cache. A failure is ignored.

        It fetches only from the same server as `origin`, and without credentials.
        """
        origin = _ORIGIN.match(self.git.config.get("remote.origin.url", ""))
        if not origin:
            return
        scheme, web_host, ssh_host, path = origin.groups()
        if address := on_same_host(f"{scheme or 'https'}://{web_host or ssh_host}/{path}", url):
            network = {name: text for name, text in os.environ.items() if re.search("(?i)proxy|ssl", name)}
            with suppress(GitError):  # The evidence says which submodules are missing.
                self.downloads.git(*fetch_arguments(address, commit), env=network)

    def _missing(self, revisions: tuple[str, ...]) -> list[str]:
        """The ids of the objects of these commits or trees that are not available locally."""
        listing = self.repository.line(
            "rev-list", "--objects", "--no-walk", "--quiet", "--missing=print", *revisions
        )
        return [row.removeprefix("?") for row in listing.split()]


@contextmanager
def open_clone(folder: Path, settings: Settings) -> Iterator[LocalClone]:
    """Open a user's clone, with a temporary repository that borrows its objects and is deleted at the end.

    `folder` must be the top of a working copy if its files are to be used.
    """
    git = UserGit(folder)
    objects, object_format = git.path("objects"), git.line("rev-parse", "--show-object-format")
    scratch = settings.data_dir.absolute() / "local" / uuid.uuid4().hex
    name = f"{objects} {object_format}"
    with ExitStack() as stack:
        try:
            # Deletes this repository at the end, with any that a killed command left behind.
            stack.callback(evict, scratch.parent, -1)
            stack.enter_context(in_use(scratch))
            repository = Repository.create(scratch, object_format, stands_for=name)
            stack.callback(repository.close)
            cache = stack.enter_context(cache_folder(settings, "clones", name))
            downloads = Repository.create(cache, object_format)
            repository.borrow_from([objects, cache / "objects", *_submodules_objects(git)])
            if (shallow := git.path("shallow")).exists():  # It tells git where the history ends.
                shutil.copyfile(shallow, scratch / "shallow")
            (scratch / "packed-refs").write_bytes(_tags(git))
        except OSError as error:
            place = error.filename or settings.data_dir
            raise InputError(f"cannot write to the data folder {place}: {error.strerror}") from None
        own_folders = (settings.data_dir.resolve(), settings.cache.resolve())
        yield LocalClone(git, repository, downloads, own_folders, baselines_folder(settings, name))


def _tags(git: UserGit) -> bytes:
    """The clone's tags in the format of `packed-refs`, or nothing if git cannot list them.

    Builds take their version from them.
    """
    with suppress(InputError):  # One of them is broken.
        return git.run("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
    return b""


def _promisor_remotes(git: UserGit) -> list[str]:
    """The remotes that have promised the objects that a partial clone lacks."""
    remotes = []
    if name := git.config.get("extensions.partialclone"):
        remotes.append(name)
    for key, value in git.config.items():
        found = re.fullmatch(r"remote\.(.+)\.promisor", key)
        if found and value != "false":
            remotes.append(found[1])
    return list(dict.fromkeys(remotes))


def _submodules_objects(git: UserGit) -> list[Path]:
    """The git object folders of the clone's submodules, nested ones included."""
    found = []
    for parent, names, files in os.walk(git.path("modules")):
        if "objects" in names and "HEAD" in files:
            found.append(Path(parent, "objects"))
            names[:] = ["modules"] if "modules" in names else []
    with suppress(OSError):  # A clone that was added as a submodule in place keeps its own .git folder.
        listing = (git.folder / ".gitmodules").read_text(errors="replace")
        paths = re.findall(r"(?m)^\s*path\s*=\s*(.*\S)", listing)
        found += filter(Path.is_dir, (git.folder / path / ".git/objects" for path in paths))
    return found
