"""What an install will run and see, and the key under which it is cached."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from shlex import quote
from typing import Literal

from agents.environments.cache import cache_key
from agents.environments.command_builder import PROBES
from agents.environments.config import RepoConfig
from agents.environments.ecosystems import Project
from agents.environments.toolchains import Toolchain
from agents.environments.tree_folder import Folder, hash_files, named, within
from agents.project.commands import CommandUsage
from agents.project.paths import is_borrowed
from agents.project.shell import every_call
from agents.workspace.repository import Changes, File
from agents.workspace.submodules import written_submodules

# An install never has both the network and a changed tree's source. So a changed tree is installed either
# `offline`, from what the baseline's install downloaded, or from its `manifests` with no source beside them.
Mode = Literal["baseline", "offline", "manifests"]

_INSTALL_PROBES = (
    "remend_probe.py", "prepare_venv.py", "pip_optional.sh", "uv_as_of.sh", "resolve.gradle",
    "install_available.cjs", "absent_packages.cjs", "npm_as_of.cjs", "lock_addresses.cjs",
)  # fmt: skip


@dataclass(frozen=True)
class InstallSite:
    """The baseline folder where one install runs, with its projects, `setup` and toolchains."""

    folder: Folder
    projects: tuple[Project, ...]
    setup: str | None = None
    on_demand: str = ""  # installs what a command asks for, whether or not the projects do
    toolchains: tuple[Toolchain, ...] = ()

    def reads(self, path: str) -> bool:
        """True if this file is one of the install's manifests, or is named in its `setup` command."""
        return self.is_manifest(path) or path in self._named_by_setup

    def is_manifest(self, path: str) -> bool:
        """True if this is a manifest or lock file of one of the site's projects, and is not vendored."""
        mine = any(within(path, p.root.path) and p.layout.is_manifest(path) for p in self.projects)
        return mine and not is_borrowed(path)

    @cached_property
    def installed(self) -> set[Project]:
        """The projects whose package managers run. Empty if a `setup` does anything else as well."""
        if not self.setup:
            return set(self.projects)
        found = set()
        for call in every_call(self.setup):
            if not (called := {p for p in self.projects if p.package_manager.only_installs(call, p)}):
                return set()
            found |= called
        return found

    @cached_property
    def _named_by_setup(self) -> set[str]:
        """The words of the `setup` command, each read as a path from the repository's root."""
        return set(CommandUsage.read(self.setup or "", self.folder.path).paths)


@dataclass(frozen=True)
class InstallPlan:
    """One install to run: its script, its variables, and the files that it may see."""

    site: InstallSite
    folder: Folder  # in the tree that the manifests are from
    mode: Mode
    script: str
    env: tuple[tuple[str, str], ...]
    manifests: tuple[str, ...]
    shown: tuple[str, ...]  # what else it sees in the mode `manifests`
    relocks: bool  # whether a patch changed the manifests, so that it needs new lock files
    left_out: tuple[str, ...]  # what the baseline's install went without, in the mode `manifests`

    @cached_property
    def key(self) -> str:
        """The install's cache key: a hash of its script, variables, manifests and toolchains.

        An install that sees a repository's files belongs to that repository. Any other is shared by all.
        """
        owner = self.folder.repository.cache_name if self.sees_files else ""
        files = (
            hash_files(self.folder, self.manifests),
            written_submodules(self.folder.repository, self.folder.tree),
        )
        toolchains = [toolchain.identity for toolchain in self.site.toolchains]
        probes = _installed_probes() if "$REMEND_PROBES" in self.script else ""
        how = self.mode, self.relocks, self.script, self.env, self.left_out
        return cache_key(owner, self.folder.path, how, files, toolchains, probes)

    @property
    def projects(self) -> tuple[Project, ...]:
        return self.site.projects

    @property
    def custom(self) -> bool:
        """Whether the repository gave its own `setup`."""
        return bool(self.site.setup)

    @property
    def runs_scripts(self) -> bool:
        """Whether a `setup` does more than call package managers, so that it may read anything."""
        return not self.site.installed

    @property
    def sees_files(self) -> bool:
        """True if the install is given files of the repository: it has manifests or a `setup`."""
        return bool(self.manifests) or self.custom

    @cached_property
    def visible(self) -> Folder:
        """The root of the tree that the install runs on: the whole tree, a part of it, or an empty one.

        In the mode `manifests`, it has the manifests, the `shown` files, and empty stubs of files that must
        exist.
        """
        folder, repository = self.folder, self.folder.repository
        if self.sees_files and self.mode != "manifests":
            return Folder(repository, repository.tree_of(folder.tree))
        files: Changes = {folder.full(".keep"): File(content=b"")}
        if self.mode == "manifests":
            stubs = "|".join(project.package_manager.facts.stubs for project in self.projects)
            files |= {folder.full(name): File(content=b"") for name in folder.files if named(stubs, name)}
            files |= {path: repository.read(folder.tree, path) for path in (*self.manifests, *self.shown)}
        return Folder(repository, repository.tree_with(repository.line("mktree"), files))

    def unaffected_by(self, path: str) -> bool:
        """True if the install stays valid when this file changes, even though the install read it."""
        return not self.runs_scripts and all(
            p.package_manager.unaffected_by(path, p) for p in self.site.installed
        )

    def compiles(self, path: str) -> bool:
        """True if this file is native source code, such as C, that the install would compile."""
        return within(path, self.folder.path) and any(
            named(p.package_manager.facts.native_sources, path) for p in self.projects
        )


def plan(
    site: InstallSite,
    config: RepoConfig,
    tree: str,
    mode: Mode,
    shown: tuple[str, ...] = (),
    may_guess: bool = False,
    left_out: tuple[str, ...] = (),
) -> InstallPlan | None:
    """Build the plan for installing a site from `tree`, or return None if there is nothing to install.

    `shown` lists the other files that it may see in the mode `manifests`. If it `may_guess`, the discovered
    install runs when the repository's `setup` fails. `left_out` lists what the baseline's install could not
    get, which is all that this one may go without.
    """
    folder = Folder(site.folder.repository, tree, site.folder.path)
    checks = bool(config.command("check", folder.path)) or any(p.checks for p in site.projects)
    if not (commands := _commands(site, tree, mode, checks, may_guess)):
        return None
    env = {name: text for _, held in reversed(config.scopes(folder.path)) for name, text in held.env.items()}
    manifests = tuple(filter(site.reads, folder.at("").files))
    changed = [] if mode == "baseline" else folder.repository.changed_paths(site.folder.tree, tree)
    relocks = any(map(site.reads, changed))
    return InstallPlan(site, folder, mode, commands, tuple(env.items()), manifests, shown, relocks, left_out)


def _commands(site: InstallSite, tree: str, mode: Mode, checks: bool, may_guess: bool) -> str:
    """The whole shell script of an install: tools, dependencies or `setup`, and finishing steps.

    Empty if there is nothing to install.
    """
    steps = [(p.root.path, p.steps if mode == "baseline" else p.in_tree(tree).steps) for p in site.projects]

    def each(name: str) -> str:
        """Join the install step with this name of every project, each run in its own folder."""
        return script(in_folder(folder, getattr(held, name)) for folder, held in steps)

    install = script(
        [each("relock" if mode == "manifests" else "install"), each("linters") if checks else ""]
    )
    if site.setup:
        granted = (project.package_manager.before_setup(site.setup) for project in site.projects)
        own = script([*granted, in_folder(site.folder.path, site.setup)])
        install = f"bash -ec {quote(own)} || bash -ec {quote(install or 'false')}" if may_guess else own
    asked = "" if site.on_demand in each("finish") else site.on_demand
    return script([each("tools"), install, asked, each("finish")]) if install or each("tools") else ""


def in_folder(folder: str, commands: str) -> str:
    """A script that changes to a folder of the checkout and runs the commands, or "" if there are none."""
    return f'cd "$REMEND_ROOT"/{quote(folder)}\n{commands.strip()}' if commands.strip() else ""


def script(lines: Iterable[str]) -> str:
    """Join the non-empty lines into one shell script."""
    return "\n".join(filter(None, lines))


@cache
def _installed_probes() -> str:
    """Hash of the helper scripts that an install uses, for its cache key."""
    return cache_key([(PROBES / name).read_text() for name in _INSTALL_PROBES])
