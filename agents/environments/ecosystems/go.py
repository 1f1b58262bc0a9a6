"""Go modules."""

import posixpath
import re
from collections.abc import Iterator, Sequence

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
from agents.environments.ecosystems.c import C_SOURCES
from agents.environments.toolchains import Requirement, ToolchainKind, at_least
from agents.environments.tree_folder import Folder, ancestors, hash_files
from agents.environments.workflows import shared_env, source_of
from agents.project import manifests as project_files
from agents.project.shell import ShellCall, join_path

# The channel's other Go package brings a whole C toolchain. This one only has cgo off by default.
GO = ToolchainKind(
    "Go",
    "go-nocgo",
    "go",
    "version",
    fetched_env={"GOROOT": "{prefix}/go"},
    cc_env={"CGO_ENABLED": "1", "CC": "cc", "CXX": "c++"},
)
_SOURCES = r"[^/]*\.go"
# Go ships its standard library as source, and compiling what `testing` imports takes many seconds.
_WARM_UP = "go mod init warm\nprintf 'package warm\\nimport _ \"testing\"\\n' >a_test.go\ngo test"
_ONE = "go test ./PACKAGE -run '^TestName$'"


class GoModules(PackageManager):
    """Downloads the dependencies of a Go module."""

    facts = InstallFacts(
        tools=(GO,),
        example_setup="go mod download",
        install_calls="go mod",
        downloads="go",
        env={
            "GOPATH": "{prefix}/go",
            "GOCACHE": "{build}",
            "GOFLAGS": "-modcacherw -count=1",  # no result is taken from the cache
            "GOTOOLCHAIN": "local",
        },
        run_env={"GOPROXY": "off"},
        offline_install_env={"GOPROXY": "off"},
    )

    def unaffected_by(self, path: str, project: Project) -> bool:
        """Always True: the install only downloads, and each build checks that it has what it needs."""
        return True

    def depends(self, project: Project, other: Project) -> bool:
        """True if go.mod replaces a module with the other's folder, or requires it under a go.work."""
        text, here = project.folder.text("go.mod"), project.folder.path
        replaced = [join_path(here, path) for path in re.findall(r"=>\s*(\.\S*)", text)]
        shared = any(project.folder.at(path).has("go.work") for path in ancestors(here))
        module = re.search(r"(?m)^module\s+(\S+)", other.folder.text("go.mod"))
        return other.folder.path in replaced or bool(shared and module and f"{module[1]} v" in text)

    def requirements(self, project: Project) -> list[Requirement]:
        """Go, at least in the version that go.mod names."""
        version = re.search(r"(?m)^go (\S+)", project.folder.text("go.mod"))
        return [Requirement(GO, at_least(version[1]), source="go.mod") if version else Requirement(GO)]

    def steps(self, project: Project) -> InstallSteps:
        """Scripts that download the modules that the project and its tests need."""
        # Listing fetches what tests import and an untidy go.mod leaves out.
        install = "go mod download\ngo list -deps -test ./... >/dev/null || true"
        return InstallSteps(install=install, relock="go mod download all", source="go.mod")


class GoTest(TestRunner):
    """Finds, narrows and reports on `go test` commands."""

    files = RunnerFiles(settings=r"\.golangci\.\w+|staticcheck\.conf")

    def tests(self, project: Project) -> Iterator[CandidateCommand]:
        """Yield `go test ./...` with CI's build tags, variables and services, then the plain command."""
        for job, call in list(project.calls("go test|gotestsum"))[:1]:
            tags = [
                f"-tags={tag}" for tag in call.values("-tags", "--tags") if re.fullmatch(r"\w[\w, ]*", tag)
            ]
            command = call.with_words(["go", "test", *tags, "./..."]).text
            found = CandidateCommand(command, source_of([call]), _ONE, shared_env([call]), job.services)
            yield from found.after(job.builds_before(call, project.folder))
            yield found
        yield CandidateCommand("go test ./...", "go.mod", _ONE)

    def checks(self, project: Project) -> Iterator[CandidateCommand]:
        """Yield `go vet ./...` and `go build ./...`, each if CI runs something like it."""
        # golangci-lint is not fetched, but what it runs includes `go vet`.
        for _, call in project.calls("go vet|golangci-lint"):
            yield CandidateCommand("go vet ./...", source_of([call]))
        for _, call in project.calls("go build"):
            yield CandidateCommand("go build ./...", source_of([call]))

    def narrow(self, calls: Sequence[ShellCall], selection: SelectedTests) -> Sequence[ShellCall] | None:
        """Limit a final `go test ./...` to the selected packages and tests. None for other commands."""
        return narrow_last_call(calls, selection, _narrow)

    def attach(self, builder: CommandBuilder, projects: Sequence[Project], command: str) -> None:
        """Put the reporting wrapper of `go` on the command's PATH."""
        builder.wrap("go")


def _narrow(call: ShellCall, selection: SelectedTests) -> ShellCall | None:
    """Limit a `go test ./...` call to the selected packages and tests. None for any other call."""
    if not (call.matches("go test") and call.words[-1] == "./..." and selection.all_named(_SOURCES)):
        return None
    packages = dict.fromkeys(f"./{posixpath.dirname(path)}".rstrip("/") for path in selection.files)
    names = dict.fromkeys(case.id.partition("::")[2].partition("/")[0] for case in selection.cases)
    names = names or dict.fromkeys(_declared_tests(selection))
    only = [f"-run=^({'|'.join(names)})$"] if names and all(map(str.isidentifier, names)) else []
    return call.with_words([*call.words[:-1], *only, *packages])


def _declared_tests(selection: SelectedTests) -> list[str]:
    """The names of the Go test, example and fuzz functions in the selected files.

    Empty if a file has none, has `TestMain`, or may add tests to another file's function. A suite's methods
    do that, and so do Ginkgo's specs and tests that register themselves.
    """
    names: list[str] = []
    for text in selection.folder.texts(list(selection.files)):
        own = re.findall(r"(?m)^func ((?:Test|Example|Fuzz)\w*)", text)
        if not own or "TestMain" in own or re.search(r"(?m)^(func \([^)]*\) Test|func init\(|var _ =)", text):
            return []
        names += own
    return names


def _c_files(top: Folder, command: str) -> object:
    """Hash of the tree's C and C++ files, as the key of Go's build cache.

    Go itself does not notice a change to a C file that cgo includes from another folder.
    """
    return hash_files(top, top.called(C_SOURCES))


ECOSYSTEM = Ecosystem(
    name="Go",
    programs="go|gofmt",
    layout=ProjectLayout(project_files.GO, _SOURCES),
    package_manager=GoModules(),
    test_runner=GoTest(),
    build_cache=BuildCache(_c_files, warm_up=_WARM_UP, holds_dependencies=True),
)
