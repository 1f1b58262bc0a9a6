"""C and C++, built by CMake, Meson or Make."""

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
from agents.environments.toolchains import Requirement, ToolchainKind, at_least
from agents.environments.tree_folder import Folder
from agents.environments.workflows import source_of
from agents.project import manifests as project_files
from agents.project.manifests import NOTHING
from agents.project.shell import ShellCall

CC = ToolchainKind("A C compiler", None, "cc")
MAKE = ToolchainKind("Make", "make", "make")
CMAKE = ToolchainKind("CMake", "cmake", "cmake")
MESON = ToolchainKind("Meson", "meson", "meson")

C_SOURCES = r"[^/]*\.(c|cc|cpp|cxx|h|hh|hpp|inl|ipp)"
# A switch for the tests as a whole, and not for those that need more than a compiler.
_TEST_SWITCH = (
    r"(?i)(?:\w+[_-])?(?:build|enable|with)[_-]?(?:unit[_-]?)?test(?:s|ing)?|(?:[a-z0-9]+_)?test(?:s|ing)?"
)
_UNOPTIMISED = "-DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG=-O0 -DCMAKE_CXX_FLAGS_DEBUG=-O0"
_AFTER_CONFIGURING = re.compile(r"(cmake --build|ctest|meson (test|compile)|ninja) [^&;|\n]*")


class CMakePackages(PackageManager):
    """Provides the toolchains of a CMake project, and downloads its FetchContent dependencies."""

    facts = InstallFacts(
        tools=(CMAKE, MAKE, CC),
        example_setup="cmake -S . -B _build",
        stubs=rf"{C_SOURCES}|[^/]*\.in",
        env={"CMAKE_BUILD_PARALLEL_LEVEL": "{cores}", "CMAKE_EXPORT_COMPILE_COMMANDS": "1"},
    )

    def requirements(self, project: Project) -> list[Requirement]:
        """CMake 3.20 or the project's higher minimum, Make, and a C compiler."""
        text = project.root.text("CMakeLists.txt")
        least = re.search(r"(?i)cmake_minimum_required\s*\(\s*VERSION\s+(\d+\.\d+)", text)
        # CTest has `--test-dir` from 3.20 on.
        accepted = f">=3.20,{at_least(least[1])}" if least else ">=3.20"
        return [Requirement(CMAKE, accepted, source="CMakeLists.txt"), Requirement(MAKE), Requirement(CC)]

    def steps(self, project: Project) -> InstallSteps:
        """Scripts that configure the project to download its FetchContent dependencies, if it has any."""
        if not _fetches_content(project):
            return InstallSteps()
        fetch = f'{_configure_command(project)[0]} -DFETCHCONTENT_BASE_DIR="$PREFIX/fetched"'
        return InstallSteps(install=fetch, relock=fetch, source="CMakeLists.txt")


class CTest(TestRunner):
    """Builds a CMake project and runs its tests with CTest."""

    files = RunnerFiles(settings=r"CTestCustom\.cmake|\.clang-(format|tidy)")

    def tests(self, project: Project) -> Iterator[CandidateCommand]:
        """Yield one command that configures, builds and runs CTest, if the project declares tests."""
        if not re.search(r"(?i)enable_testing|include\s*\(\s*CTest|add_test", _cmake_text(project)):
            return
        configure, source = _configure_command(project)
        if _fetches_content(project):
            configure += ' -DFETCHCONTENT_BASE_DIR="$PREFIX/fetched" -DFETCHCONTENT_FULLY_DISCONNECTED=ON'
        test = f"{configure} && cmake --build _build && ctest --test-dir _build --output-on-failure"
        yield CandidateCommand(test, source, f"{test} -R test_name")

    def narrow(self, calls: Sequence[ShellCall], selection: SelectedTests) -> Sequence[ShellCall] | None:
        """Replace a final `cmake --build` and `ctest` with a probe that builds just the selected tests.

        Which programs hold the tests is known only once the build is configured. None for any other command.
        """
        if len(calls) < 2 or not (calls[-2].matches(r"cmake --build \S+$") and calls[-1].matches("ctest")):
            return None
        wanted = [f"--test={case.id}" for case in selection.cases] or [f"--file={f}" for f in selection.files]
        return [*calls[:-2], calls[-1].with_words(["ctest-only", calls[-2].words[2], *wanted])]

    def attach(self, builder: CommandBuilder, projects: Sequence[Project], command: str) -> None:
        """Make GoogleTest write XML reports, and put the reporting wrapper of `ctest` on PATH."""
        builder.env["GTEST_OUTPUT"] = f"xml:{builder.env['REMEND_REPORTS']}/"
        builder.wrap("ctest")


def _cmake_text(project: Project) -> str:
    """The text of all the project's CMakeLists.txt and .cmake files, joined."""
    return "".join(project.root.texts(project.root.called(r"CMakeLists\.txt|.*\.cmake")))


def _fetches_content(project: Project) -> bool:
    """True if the CMake project downloads dependencies with `FetchContent_Declare`."""
    return bool(re.search(r"(?m)^[^#\n]*FetchContent_Declare\s*\(", _cmake_text(project)))


def _configure_command(project: Project) -> tuple[str, str]:
    """The `cmake` command that configures an unoptimised build with tests on, and its source files."""
    declared = re.findall(r"(?i)\boption\s*\(\s*(\w+)", project.root.text("CMakeLists.txt"))
    calls = [call for job in project.jobs for call in job.calls if call.program == "cmake"]
    given: dict[str, ShellCall] = {}  # by option, the CI call that turns it on
    for call in calls:
        for value in call.values("-D"):
            if found := re.fullmatch(r"(\w+)(?::BOOL)?=(?i:on|1|true)", value):
                given[found[1]] = call
    switches = [name for name in dict.fromkeys([*declared, *given]) if re.fullmatch(_TEST_SWITCH, name)]
    source = source_of(given[name] for name in switches if name in given) or "CMakeLists.txt"
    return " ".join(["cmake -S . -B _build", _UNOPTIMISED, *(f"-D{name}=ON" for name in switches)]), source


class MesonPackages(PackageManager):
    """Provides the toolchains of a Meson project, and downloads its subprojects."""

    facts = InstallFacts(
        tools=(MESON, CC),
        example_setup="meson subprojects download",
        install_calls="meson subprojects download",
        stubs=C_SOURCES,
        keeps_generated_files=True,
    )

    def requirements(self, project: Project) -> list[Requirement]:
        """Meson 1.1 or the project's higher minimum, and a C compiler."""
        least = re.search(r"meson_version\s*:\s*'([^']*)'", project.root.text("meson.build"))
        # From 1.1 on, `--reconfigure` works on a new folder too.
        accepted = ",".join(filter(None, [">=1.1", at_least(least[1]) if least else ""]))
        return [Requirement(MESON, accepted, source="meson.build"), Requirement(CC)]

    def steps(self, project: Project) -> InstallSteps:
        """Scripts that try to download the Meson subprojects, if the project has wrap files."""
        # Many are only a fallback for what the machine or the repository has.
        fetch = "meson subprojects download || true" if project.root.matching(r"subprojects/.*\.wrap") else ""
        return InstallSteps(install=fetch, relock=fetch, source="subprojects")


class MesonTest(TestRunner):
    """Builds a Meson project and runs its tests with `meson test`."""

    def tests(self, project: Project) -> Iterator[CandidateCommand]:
        """Yield one command that sets up a build with tests on and runs them, if any are declared."""
        root = project.root
        if not re.search(r"\btest\s*\(", "".join(root.texts(root.called(project_files.MESON.markers)))):
            return
        declared = re.findall(
            r"option\s*\(\s*'([\w-]+)'[^)]*?type\s*:\s*'(boolean|feature)'",
            root.text("meson_options.txt") + root.text("meson.options"),
        )
        switches = "".join(
            f" -D{name}={'true' if kind == 'boolean' else 'enabled'}"
            for name, kind in declared
            if re.fullmatch(_TEST_SWITCH, name)
        )
        setup = f"meson setup --reconfigure _build --buildtype=plain{switches}"
        test = f"{setup} && meson test -C _build --print-errorlogs"
        yield CandidateCommand(test, "meson.build", f"{test} test_name")

    def narrow(self, calls: Sequence[ShellCall], selection: SelectedTests) -> Sequence[ShellCall] | None:
        """Add the selected tests' names to a final `meson test`. None if that is not possible."""
        return narrow_last_call(calls, selection, _narrow_meson)

    def attach(self, builder: CommandBuilder, projects: Sequence[Project], command: str) -> None:
        """Put the reporting wrapper of `meson` on the command's PATH."""
        builder.wrap("meson")


def _narrow_meson(call: ShellCall, selection: SelectedTests) -> ShellCall | None:
    """Add the selected tests' names to a `meson test` call. None if Meson would read one as a pattern."""
    names = [case.id for case in selection.cases]
    plain = names and all(re.fullmatch(r"\w[^:*?\[]*", name) for name in names)
    return call.with_words([*call.words, *names]) if call.matches("meson test") and plain else None


class MakePackages(PackageManager):
    """A Makefile project needs only Make, and has nothing to install."""

    facts = InstallFacts(tools=(MAKE,), example_setup="./configure")


class MakeTest(TestRunner):
    """Runs a project's tests through a target of its Makefile."""

    def tests(self, project: Project) -> Iterator[CandidateCommand]:
        """Yield `make && make TARGET` for the first of `check`, `test` and `tests` in the Makefile."""
        rules = "\n".join(project.folder.texts(["GNUmakefile", "Makefile", "makefile"]))
        for target in ("check", "test", "tests"):
            if re.search(rf"(?m)^{target} *:(?!=)", rules):
                one = "make path/to/test && path/to/test"
                yield CandidateCommand(f"make && make {target}", "Makefile", one, names_tests=False)
                return


def _configure_inputs(top: Folder, command: str) -> object:
    """The cache key of a CMake or Meson build folder: the configure command and non-source files.

    A build folder keeps options and generated files, so only edits to existing sources can reuse it.
    """
    return top.all_but_edits_to(C_SOURCES), _AFTER_CONFIGURING.sub("", command)


WITH_CMAKE = Ecosystem(
    name="CMake",
    programs="cmake|ctest",
    layout=ProjectLayout(project_files.CMAKE, C_SOURCES, outermost_only=True),
    package_manager=CMakePackages(),
    test_runner=CTest(),
    build_cache=BuildCache(_configure_inputs, link="_build", configure_cache="CMakeCache.txt"),
)
WITH_MESON = Ecosystem(
    name="Meson",
    programs="meson",
    layout=ProjectLayout(project_files.MESON, C_SOURCES, outermost_only=True),
    package_manager=MesonPackages(),
    test_runner=MesonTest(),
    build_cache=BuildCache(_configure_inputs, link="_build"),
)
WITH_MAKE = Ecosystem(
    name="Make",
    programs=NOTHING,  # a Makefile may run anything
    layout=ProjectLayout(project_files.MAKE, C_SOURCES, outermost_only=True, is_task_runner=True),
    package_manager=MakePackages(),
    test_runner=MakeTest(),
)
