"""Cargo packages and workspaces."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from shlex import join

from agents.environments.command_builder import CommandBuilder
from agents.environments.ecosystems.base import (
    BuildCache,
    CandidateCommand,
    Ecosystem,
    InstallFacts,
    InstallSteps,
    PackageManager,
    Project,
    ProjectLayout,
    RunnerFiles,
    SelectedTests,
    TestRunner,
    narrow_last_call,
)
from agents.environments.ecosystems.c import CC
from agents.environments.ecosystems.sections import restore_sections
from agents.environments.toolchains import Requirement, ToolchainKind, at_least, series
from agents.environments.tree_folder import Folder, named, table
from agents.environments.workflows import shared_env, source_of
from agents.project import manifests as project_files
from agents.project.shell import ShellCall
from agents.workspace.repository import Changes

RUST = ToolchainKind(
    "Rust", "rust", "cargo", fetched_env={"CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER": "cc"}
)
_RUSTUP = "$RUSTUP_HOME/toolchains/{}*/bin/cargo"
_CARGO = r"cargo(?: \+\S+)?"
_TABLES = ("dependencies", "dev-dependencies", "build-dependencies")
_SOURCES = r"[^/]*\.rs"
_ONE = "cargo test test_name"


class Cargo(PackageManager):
    """Provides Rust, and downloads the crates that a Cargo package needs."""

    facts = InstallFacts(
        tools=(RUST, CC),
        example_setup="cargo fetch",
        install_calls="cargo fetch",
        downloads="cargo",
        stubs=_SOURCES,
        keeps_generated_files=True,
        env={
            "CARGO_HOME": "{prefix}/cargo",
            "CARGO_TARGET_DIR": "{build}",
            "CARGO_INCREMENTAL": "0",
            "CARGO_PROFILE_DEV_DEBUG": "0",  # debug info is large, and panics name their line anyway
            "INSTA_UPDATE": "no",
        },
        run_env={"CARGO_NET_OFFLINE": "true"},
        offline_install_env={"CARGO_NET_OFFLINE": "true"},
    )

    def unaffected_by(self, path: str, project: Project) -> bool:
        """Always True: the install only downloads, and each build checks that it has what it needs."""
        return True

    def depends(self, project: Project, other: Project) -> bool:
        """True if both crates share a workspace, and the first has a local dependency on the other."""
        manifest = project.folder.data("Cargo.toml")
        name = table(other.folder.data("Cargo.toml"), "package").get("name")
        if project.root != other.root:
            return False
        for section in [manifest, *table(manifest, "target").values()]:
            for kind in _TABLES:
                for key, value in table(section, kind).items():
                    dependency = table(value)
                    is_local = "path" in dependency or "workspace" in dependency
                    if is_local and dependency.get("package", key) == name:
                        return True
        return False

    def requirements(self, project: Project) -> list[Requirement]:
        """A C compiler, and a Rust of at least `rust-version`, preferring that of `rust-toolchain`."""
        root, manifest = project.root, project.root.data("Cargo.toml")
        package = table(manifest, "workspace", "package") or table(manifest, "package")
        accepted = at_least(package.get("rust-version"))
        pinned = table(root.data("rust-toolchain.toml"), "toolchain").get("channel")
        if not (pinned := str(pinned or root.text("rust-toolchain")).strip()):
            return [Requirement(RUST, accepted, source="Cargo.toml"), Requirement(CC)]
        # rustup would try to download what the file names, so its toolchains are used without it.
        kinds = ("nightly", "stable", "1") if "nightly" in pinned else ("stable", "1")
        tool = replace(RUST, on_path=False, others=(*map(_RUSTUP.format, kinds), "/usr/bin/cargo"))
        return [Requirement(tool, accepted, series(pinned, 2), "rust-toolchain"), Requirement(CC)]

    def steps(self, project: Project) -> InstallSteps:
        """Scripts that download the dependencies with `cargo fetch`."""
        return InstallSteps(install="cargo fetch", relock="cargo fetch", source="Cargo.toml")


class CargoTest(TestRunner):
    """Finds, narrows and reports on `cargo test` commands."""

    files = RunnerFiles(settings=r"nextest\.toml|\.?(clippy|rustfmt)\.toml", mixed_settings=r"Cargo\.toml")

    def tests(self, project: Project) -> Iterator[CandidateCommand]:
        """Yield `cargo test` with CI's features, variables and services, then the plain command."""
        virtual = "package" not in project.folder.data("Cargo.toml")
        plain = "cargo test --workspace" if virtual else "cargo test"
        for job, call in list(project.calls(f"{_CARGO} (test|nextest run)"))[:1]:
            command = " ".join([plain, *_features(call, project.folder)])
            yield CandidateCommand(command, source_of([call]), _ONE, shared_env([call]), job.services)
        yield CandidateCommand(plain, "Cargo.toml", _ONE)

    def checks(self, project: Project) -> Iterator[CandidateCommand]:
        """Yield `cargo fmt --check` and `cargo clippy` with CI's lint flags, each if CI runs that tool."""
        for _, call in list(project.calls("cargo fmt"))[:1]:
            yield CandidateCommand("cargo fmt --check", source_of([call]))
        for _, call in list(project.calls("cargo clippy"))[:1]:
            lints = call.words[call.words.index("--") :] if "--" in call.words and call.exact else ()
            yield CandidateCommand(join(["cargo", "clippy", "--no-deps", *lints]), source_of([call]))

    def narrow(self, calls: Sequence[ShellCall], selection: SelectedTests) -> Sequence[ShellCall] | None:
        """Limit a final `cargo test` to the selected tests. None if that is not possible."""
        return narrow_last_call(calls, selection, _narrow)

    def restore_settings(self, baseline: Folder, patched: Folder, path: str) -> Changes:
        """The change that restores the baseline's lint levels in a Cargo.toml. A new crate keeps its own."""
        if not (named(self.files.mixed_settings, path) and baseline.has(path)):
            return {}
        return restore_sections(baseline, patched, path, ["lints", "workspace.lints"])

    def attach(self, builder: CommandBuilder, projects: Sequence[Project], command: str) -> None:
        """Put the reporting wrapper of `cargo` on the command's PATH."""
        builder.wrap("cargo")


def _narrow(call: ShellCall, selection: SelectedTests) -> ShellCall | None:
    """Add filters for the selected tests to a plain `cargo test` call. None if that is not possible."""
    if not call.matches("cargo test") or call.without("--workspace|--\\S*features\\S*").args != ("test",):
        return None
    words = _for_cases(selection) if selection.cases else _for_files(selection)
    return call.with_words([*call.words, *words]) if words else None


def _features(call: ShellCall, folder: Folder) -> list[str]:
    """The feature options of a cargo call, keeping only the features that this package declares."""
    if "--all-features" in call.words:
        return ["--all-features"]
    known = table(folder.data("Cargo.toml"), "features")
    given = re.findall(r"[\w-]+", " ".join(call.values("--features", "-F")))
    names = [name for name in given if name in known]
    return [f"--features={','.join(names)}"] if names else []


def _for_cases(selection: SelectedTests) -> list[str]:
    """The `cargo test` arguments that select these test cases by name. Empty if one has no name.

    A case's id is `target source::name`, or `target doc::file - item`.
    """
    parts = [case.id.partition("::") for case in selection.cases]
    names = [name.split(" ")[0] for _, _, name in parts]
    if not all(names):
        return []
    filters = ["--", *dict.fromkeys(names)]
    programs = {program for program, _, _ in parts}
    if len(programs) > 1:
        return filters
    target, _, source = programs.pop().partition(" ")
    if re.search(r"(^|/)tests/", source):
        return [f"--test={target}", *filters]
    option = {"doc": "--doc", "lib.rs": "--lib"}.get(posixpath.basename(source))
    return [option, *filters] if option else filters


def _for_files(selection: SelectedTests) -> list[str]:
    """The `cargo test` arguments that select the tests in these files. Empty if that is not possible.

    Whole test programs are chosen by name, and modules by their paths. The two cannot be mixed.
    """
    folder = selection.folder
    if not selection.all_named(_SOURCES):
        return []
    listed = "test" in folder.data("Cargo.toml")
    stems = [re.match(r"tests/([^/.]+)", path) for path in selection.files]
    targets = [s[1] for s in stems if s and (folder.has(f"{s[0]}.rs") or folder.has(f"{s[0]}/main.rs"))]
    if len(targets) == len(stems) and not listed:
        return [f"--test={name}" for name in dict.fromkeys(targets)]
    modules = [
        re.fullmatch(r"src/(?!lib\.rs|main\.rs|bin/)(.*?)(/mod)?\.rs", path) for path in selection.files
    ]
    names = [module[1].replace("/", "::") for module in modules if module]
    return ["--", *names, *selection.files] if len(names) == len(modules) else []


ECOSYSTEM = Ecosystem(
    name="Rust",
    programs="cargo|rustc",
    layout=ProjectLayout(project_files.RUST, _SOURCES, workspace=r"\[workspace[].]"),
    package_manager=Cargo(),
    test_runner=CargoTest(),
    build_cache=BuildCache(holds_dependencies=True),
)
