"""Maven and Gradle builds. Each runs from its outermost folder, and so covers all its modules."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from agents.environments.ecosystems.base import (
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
from agents.environments.toolchains import Requirement, ToolchainKind, series
from agents.environments.tree_folder import Folder, named
from agents.project import manifests as project_files
from agents.project.shell import ShellCall

JDK = ToolchainKind(
    "JDK",
    "openjdk",
    "javac",
    "-version",
    others=("/usr/lib/jvm/*/bin/javac", "$SDKMAN_CANDIDATES_DIR/java/*/bin/javac"),
    env={"JAVA_HOME": "{home}"},
    ci_name="java",
)
MAVEN = ToolchainKind("Maven", "maven", "mvn", alone=True, version_file="lib/maven-core-*.jar")
GRADLE = ToolchainKind("Gradle", "gradle", "gradle", alone=True, version_file="lib/gradle-launcher-*.jar")

_SOURCES = r"[^/]*\.(java|kt|groovy|scala)"
_BUILT = rf"{_SOURCES}|src/.*"  # resources too
_WRAPPER = "gradle/wrapper/gradle-wrapper"
# Plug-ins that judge or measure the code on the way to its tests.
_SKIPPED = "enforcer rat checkstyle spotless.check spotbugs pmd jacoco animal.sniffer license fmt formatter"
_LENIENT = "-Dsurefire.failIfNoSpecifiedTests=false"
# The first Gradle that runs on each JDK, from Gradle's compatibility matrix.
_FIRST_GRADLE = {
    8: (2, 0), 9: (4, 3), 10: (4, 7), 11: (5, 0), 12: (5, 4), 13: (6, 0), 14: (6, 3), 15: (6, 7), 16: (7, 0),
    17: (7, 3), 18: (7, 5), 19: (7, 6), 20: (8, 3), 21: (8, 5), 22: (8, 8), 23: (8, 10), 24: (8, 14),
    25: (9, 1), 26: (9, 4),
}  # fmt: skip
_DROPPED_IN_JDK = {5: 9, 6: 12, 7: 20}  # by version of the language
# The first maven-compiler-plugin that compiles for each version of the language, unless a POM names one.
_DEFAULT_LEVEL_SINCE = {5: (0, 0), 6: (3, 8), 7: (3, 9), 8: (3, 11)}
_LONG_TERM_JDKS = (8, 11, 17, 21, 25)
_JDKS_FOR_ANY_GRADLE = range(17, 22)  # from 8.5 on
_MAX_TOOLCHAIN_JDKS = 3
# The task that downloads dependencies reads the project as it runs, which these features forbid.
_NO_CONFIGURATION_CACHE = (
    "-Dorg.gradle.configuration-cache=false -Dorg.gradle.unsafe.configuration-cache=false"
    " -Dorg.gradle.unsafe.isolated-projects=false"
)


class Maven(PackageManager):
    """Provides a JDK and Maven, and downloads a Maven build's dependencies and plug-ins."""

    facts = InstallFacts(
        tools=(JDK, MAVEN),
        example_setup="mvn -B test-compile",
        install_calls=r"mvnw?( (-\S+|dependency:\S+|(test-)?compile))+$",
        downloads="maven",
        env={"MAVEN_OPTS": "-Dmaven.repo.local={prefix}/maven -Dstyle.color=never -XX:TieredStopAtLevel=1"},
    )

    def unaffected_by(self, path: str, project: Project) -> bool:
        """True for JVM source files and anything under `src/`, which do not change what is downloaded."""
        return named(_BUILT, path)

    def requirements(self, project: Project) -> list[Requirement]:
        """A JDK and a Maven whose versions suit pom.xml and the project's CI."""
        pom = project.root.text("pom.xml")
        level = r"<(?:maven\.compiler\.(?:release|source|testRelease)|java\.version|release)>(?:1\.)?(\d+)<"
        enforced = r"(?s)<require{}Version>(?:(?!</require).)*?<version>\[?({})"
        levels = [*re.findall(level, pom), *re.findall(enforced.format("Java", r"\d+"), pom)]
        maven = re.search(enforced.format("Maven", r"\d+(?:\.\d+){0,2}"), pom)
        least = max(map(int, levels), default=0)
        jdk = _jdk(project, "mvnw?", f">={least}" if least else "", "pom.xml")
        if not jdk.wanted and (too_new := _first_jdk_too_new(project.root)) and least < too_new:
            jdk = replace(jdk, wanted=f"<{too_new}")
        return [
            jdk,
            # Plug-ins have their own needs, and are tried with what CI machines have.
            Requirement(MAVEN, f">={maven[1]}" if maven else "", ">=3.9,<4", "pom.xml"),
        ]

    def steps(self, project: Project) -> InstallSteps:
        """Scripts that download all that Maven's tests need, by a test run that selects no test."""
        # Surefire fetches its provider only for a test class to run, so give it every class and no method.
        install = f"mvn -B -q -fae test '-Dtest=*#noSuchTest' -DfailIfNoTests=false {_LENIENT}"
        install += f" -Dmaven.test.failure.ignore{_skip_options(project.root)}"
        # A module that builds only in a later phase must not keep the others from being tested.
        some = "find . -path '*/target/test-classes/*.class' | grep -q ."
        # With no source there is no test class, so an empty one stands in.
        relock = (
            "for module in $(find . -name pom.xml); do\n"
            'tests="${module%pom.xml}src/test/java"; mkdir -p "$tests"\n'
            f"echo 'public class EmptyTest {{}}' > \"$tests/EmptyTest.java\"; done\n{install}"
        )
        whole = f"{install} || {some} || {{ find . -name '*.java' -delete\n{relock}; }}"  # it may not compile
        return InstallSteps(install=whole, relock=relock, source="pom.xml")


class Surefire(TestRunner):
    """Finds and narrows Maven's test command. Results come from its JUnit XML reports."""

    files = RunnerFiles(
        settings=r"junit-platform\.properties|testng\.xml|checkstyle[\w-]*\.xml",
        reports=r"target/(surefire|failsafe)-reports/TEST-[^/]*\.xml",
    )

    def tests(self, project: Project) -> Iterator[CandidateCommand]:
        """Yield an offline `mvn test` that goes on after failures and skips linting plug-ins."""
        skips = _skip_options(project.root)
        modules = " -fae" if "<module>" in project.root.text("pom.xml") else ""
        one = f"mvn -B -o -q test -Dtest='SomeTest#someMethod' {_LENIENT}{skips}"
        yield CandidateCommand(f"mvn -B -o test{modules} -Dmaven.test.failure.ignore{skips}", "pom.xml", one)

    def narrow(self, calls: Sequence[ShellCall], selection: SelectedTests) -> Sequence[ShellCall] | None:
        """Add `-Dtest=` for the selected tests to a final `mvn test`. None for other commands."""
        return narrow_last_call(calls, selection, _narrow_maven)


class Gradle(PackageManager):
    """Provides a JDK and Gradle, and downloads a Gradle build's dependencies."""

    facts = InstallFacts(
        tools=(JDK, GRADLE),
        example_setup="./gradlew testClasses",
        install_calls=r"(sh )?(\./)?gradlew?( (-\S+|dependencies|classes|testClasses))+$",
        downloads="gradle",
        env={"GRADLE_USER_HOME": "{prefix}/gradle"},
    )
    program = "gradle"

    def unaffected_by(self, path: str, project: Project) -> bool:
        """True for JVM source files and anything under `src/`, which do not change what is downloaded."""
        return named(_BUILT, path)

    def requirements(self, project: Project) -> list[Requirement]:
        """The build's JDKs, and a Gradle of its wrapper's major version, but at least 8.5.

        Gradle 8.5 is the first to run on JDK 21.
        """
        written_for = _wrapper_version(project.root)
        oldest = max((*written_for[:1], 0), (8, 5)) if written_for else (8, 5)
        wanted = ">={}.{}".format(*oldest) + (f",<{oldest[0] + 1}" if written_for else "")
        jdks = _jdks_for(oldest) if written_for else _JDKS_FOR_ANY_GRADLE
        return [*_gradle_jdks(project, jdks), Requirement(GRADLE, wanted=wanted, source=_WRAPPER)]

    def steps(self, project: Project) -> InstallSteps:
        """Scripts that tell Gradle where its JDKs are, and download the tests' dependencies."""
        resolve = f"{self.program} --no-daemon {_NO_CONFIGURATION_CACHE}"
        resolve += ' --init-script "$REMEND_PROBES/resolve.gradle" remendResolve'
        install = f"{resolve} testClasses || {resolve}"  # a baseline may not compile
        variables = ",".join(f"REMEND_JDK_{version}" for version in _toolchain_jdks(project.root))
        name_jdks = (
            'mkdir -p "$GRADLE_USER_HOME"\n'
            f'echo org.gradle.java.installations.fromEnv={variables} >"$GRADLE_USER_HOME/gradle.properties"'
        )
        return InstallSteps(name_jdks if variables else "", install, resolve, source="build.gradle")


class GradleWrapper(Gradle):
    """Installs through `gradlew`, which downloads the Gradle version that the build was written for.

    The host that it downloads from may be out of reach.
    """

    facts = replace(Gradle.facts, tools=(JDK,))
    program = "sh gradlew"

    def requirements(self, project: Project) -> list[Requirement]:
        """A JDK that the wrapper's Gradle runs on, and those that the build names as toolchains."""
        version = _wrapper_version(project.root)
        return _gradle_jdks(project, _jdks_for(version) if version else _JDKS_FOR_ANY_GRADLE)


class GradleTest(TestRunner):
    """Finds and narrows Gradle's test command. Results come from its JUnit XML reports."""

    files = RunnerFiles(reports=r"build/test-results/[^/]+/TEST-[^/]*\.xml")

    def __init__(self, program: str) -> None:
        self._program = program

    def tests(self, project: Project) -> Iterator[CandidateCommand]:
        """Yield an offline run of Gradle's `test` task that goes on after failures."""
        offline = f"{self._program} --no-daemon --offline"
        one = f"{offline} test --tests SomeTest.someMethod"
        yield CandidateCommand(f"{offline} --no-build-cache --continue test", "build.gradle", one)

    def narrow(self, calls: Sequence[ShellCall], selection: SelectedTests) -> Sequence[ShellCall] | None:
        """Add `--tests=` for the selected tests to a final `gradle test`. None for other commands."""
        return narrow_last_call(calls, selection, _narrow_gradle)


def _narrow_maven(call: ShellCall, selection: SelectedTests) -> ShellCall | None:
    """Add `-Dtest=` with the selected classes and methods to a `mvn test` call. None for other calls."""
    if not (call.matches(r"mvnw?( -\S+)* test") and selection.all_named(_SOURCES)):
        return None
    # Before 2.19, Surefire reads only the first entry that contains a class's full name. So each class has
    # one entry, which comes before those of the classes with longer names.
    classes = sorted(_methods_by_class(selection).items())
    names = [f"{kind}#{'+'.join(methods)}" if methods else kind for kind, methods in classes]
    return call.with_words([*call.words, f"-Dtest={','.join(names)}", _LENIENT])


def _narrow_gradle(call: ShellCall, selection: SelectedTests) -> ShellCall | None:
    """Add `--tests=` for each selected class or method to a `gradle test` call. None for other calls."""
    if not (call.matches(r"(sh )?gradlew?( -\S+)* test$") and selection.all_named(_SOURCES)):
        return None
    names = []
    for kind, methods in _methods_by_class(selection).items():
        names += [f"*{kind}.{method}*" for method in methods] or [f"*{kind}*"]
    return call.with_words([*call.words, *(f"--tests={name}" for name in names)])


def _has_wrapper(marker: str, top: Folder) -> bool:
    """True if the folder of this Gradle build file has `gradlew` and the wrapper's jar."""
    folder = top.at(posixpath.dirname(marker))
    return folder.has("gradlew") and folder.has(f"{_WRAPPER}.jar")


def _jdk(project: Project, runner: str, accepted: str, source: str) -> Requirement:
    """A requirement for an `accepted` JDK, preferring the major version that CI starts `runner` with."""
    version, workflow = project.version("java", runner)
    return Requirement(JDK, accepted, series(version.removeprefix("1."), 1), workflow or source)


def _first_jdk_too_new(root: Folder) -> int | None:
    """The first JDK that no longer compiles the oldest version of Java that a Maven module asks for.

    None if that version is unknown, or is 8 or later.
    """
    poms = "".join(root.texts(root.called(r"pom\.xml")))
    oldest = min(_language_levels(poms), default=None)
    return None if oldest is None else _DROPPED_IN_JDK.get(max(oldest, 5))


def _language_levels(poms: str) -> list[int]:
    """The versions of Java that the POMs compile for: those they state, or else their compiler's default."""
    properties = dict(re.findall(r"<([\w.-]+)>([\d.]+)</", poms))
    poms = re.sub(r"\$\{([\w.-]+)\}", lambda used: properties.get(used[1], used[0]), poms)
    if stated := re.findall(r"<(?:maven\.compiler\.)?(?:source|release)>(?:1\.)?(\d+|\$\{[^}]*\})<", poms):
        return [int(level) for level in stated if level.isdigit()]
    levels = []
    for major, minor in re.findall(r"maven-compiler-plugin</artifactId>\s*<version>(\d+)\.(\d+)", poms):
        plugin = int(major), int(minor)
        levels.append(max(level for level, since in _DEFAULT_LEVEL_SINCE.items() if since <= plugin))
    return levels


def _jdks_for(gradle: tuple[int, ...]) -> range:
    """The JDKs that this version of Gradle runs on."""
    newest = max((jdk for jdk, first in _FIRST_GRADLE.items() if first <= gradle), default=8)
    return range(17 if gradle >= (9,) else 8, newest + 1)


def _gradle_jdks(project: Project, supported: range) -> list[Requirement]:
    """Requirements for the JDK that runs Gradle, and then for each JDK toolchain of the build.

    The first is one of the `supported` versions: a toolchain's, else CI's, else at most the newest long-term
    release.
    """
    toolchains = _toolchain_jdks(project.root)
    main = _jdk(project, "gradlew?", f">={supported.start},<{supported.stop}", _WRAPPER)
    if usable := [version for version in toolchains if version in supported]:
        main = replace(main, wanted=f"=={usable[0]}.*", source="build.gradle")
    elif not any(f"=={version}.*" == main.wanted for version in supported):
        # Plug-ins often fail on the short-lived JDKs.
        newest = max(version for version in _LONG_TERM_JDKS if version in supported)
        main = replace(main, wanted=f"<{newest + 1}", source=_WRAPPER)
    requirements = [main]
    for version in toolchains:
        tool = replace(JDK, joins_path=False, env={f"REMEND_JDK_{version}": "{home}"})
        requirements.append(Requirement(tool, wanted=f"=={version}.*", source="build.gradle"))
    return requirements


def _toolchain_jdks(root: Folder) -> list[int]:
    """The versions of the JDKs that a Gradle build asks for, with the one for Gradle itself first."""
    files = ["gradle/gradle-daemon-jvm.properties", *root.called(r"[^/]*\.gradle(\.kts)?")]
    asked = r"""(?:(?:JavaLanguageVersion\.of|jvmToolchain)[( ]\s*["']?|toolchainVersion=)(\d+)"""
    versions = re.findall(asked, "\n".join(root.texts(files)))
    return list(dict.fromkeys(map(int, versions)))[:_MAX_TOOLCHAIN_JDKS]


def _wrapper_version(root: Folder) -> tuple[int, ...]:
    """The major and minor Gradle version in the wrapper's properties file, or () if there is none."""
    found = re.search(r"gradle-(\d+)\.(\d+)", root.text(f"{_WRAPPER}.properties"))
    return tuple(map(int, found.groups())) if found else ()


def _skip_options(root: Folder) -> str:
    """Maven's `-DNAME.skip` options for the linting and coverage plug-ins that pom.xml may use.

    With a parent POM all are skipped, since it may bring any of them.
    """
    pom = root.text("pom.xml")
    used = (name for name in _SKIPPED.split() if "<parent>" in pom or f"{name.split('.')[0]}-" in pom)
    return "".join(f" -D{name}.skip" for name in used)


def _methods_by_class(selection: SelectedTests) -> dict[str, list[str]]:
    """The selected JVM test methods, by their class's name. A class with no methods is selected whole.

    A display name or a nested class cannot be asked for by method, so whole files are then selected.
    """
    plain = [re.fullmatch(r"([\w.]+)::(\w+)(?:[(\[].*)?", case.id) for case in selection.cases]
    if not (plain and all(plain)):
        return {posixpath.basename(path).partition(".")[0]: [] for path in selection.files}
    methods: dict[str, list[str]] = {}
    for kind, method in dict.fromkeys(found.groups() for found in plain if found):
        methods.setdefault(kind, []).append(method)
    return methods


WITH_MAVEN = Ecosystem(
    name="Maven",
    programs="mvnw?",
    layout=ProjectLayout(project_files.MAVEN, _SOURCES, outermost_only=True),
    package_manager=Maven(),
    test_runner=Surefire(),
)
WITH_GRADLE = Ecosystem(
    name="Gradle",
    programs="gradle",
    layout=ProjectLayout(project_files.GRADLE, _SOURCES, outermost_only=True),
    package_manager=Gradle(),
    test_runner=GradleTest(Gradle.program),
)
WITH_GRADLE_WRAPPER = Ecosystem(
    name="Gradle",
    programs="gradlew",
    layout=replace(WITH_GRADLE.layout, is_project=_has_wrapper),
    package_manager=GradleWrapper(),
    test_runner=GradleTest(GradleWrapper.program),
)
