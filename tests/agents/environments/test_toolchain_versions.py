"""Which JDKs a Gradle build gets, and builds that need more than the machine's own toolchains."""

import pytest

from agents.environments import Channel
from agents.environments.explanation import explain_suite
from tests.support.environments import needs, statuses
from tests.support.projects import GO, MAVEN

BUILD = """plugins { id 'java' }
repositories { mavenCentral() }
dependencies { testImplementation 'junit:junit:4.13.2' }
"""
ON_JDK_11 = "java { toolchain { languageVersion = JavaLanguageVersion.of(11) } }\n"


@pytest.fixture(scope="module")
def channel(tmp_path_factory):
    return Channel("conda-forge", tmp_path_factory.mktemp("toolchains"))


def gradle_files(version, build=""):
    properties = f"distributionUrl=gradle-{version}-bin.zip\n"
    return {"build.gradle": BUILD + build, "gradle/wrapper/gradle-wrapper.properties": properties}


@pytest.mark.parametrize(
    ("gradle", "build", "jdks"),
    [
        ("6.9", "", ["JDK <12"]),
        ("7.3", "", ["JDK <18"]),
        ("8.4", "", ["JDK <18"]),
        ("8.13", "", ["JDK <22"]),
        ("9.1.0", "", ["JDK <26"]),
        ("8.13", ON_JDK_11, ["JDK 11", "JDK 11"]),
        ("9.0.0", ON_JDK_11, ["JDK <22", "JDK 11"]),
        ("8.5", "kotlin { jvmToolchain(25) }", ["JDK <22", "JDK 25"]),
    ],
)
def test_gradle_runs_on_a_jdk_that_it_supports(environment_of, gradle, build, jdks):
    wrapper = {"gradlew": "", "gradle/wrapper/gradle-wrapper.jar": ""}
    environment = environment_of(gradle_files(gradle, build) | wrapper)
    parts = explain_suite(environment, *environment.suites()).parts
    assert [part.value for part in parts if part.name == "toolchain"] == jdks


@pytest.mark.parametrize(("level", "jdk"), [("1.5", "JDK <9"), ("1.7", "JDK <20"), ("1.6", "JDK <12")])
def test_maven_gets_a_jdk_that_compiles_its_oldest_module(environment_of, level, jdk):
    environment = environment_of(
        MAVEN.files | {"old/pom.xml": f"<project><source>{level}</source></project>"}
    )
    parts = explain_suite(environment, *environment.suites()).parts
    assert next(part.value for part in parts if part.name == "toolchain").startswith(jdk)


@pytest.mark.parametrize(
    ("settings", "jdk"),
    [
        ("<jdk.level>1.6</jdk.level><source>${jdk.level}</source>", "JDK <12"),
        ("<artifactId>maven-compiler-plugin</artifactId>\n<version>2.5.1</version>", "JDK <9"),
        ("<v>3.10.1</v><artifactId>maven-compiler-plugin</artifactId><version>${v}</version>", "JDK <20"),
        ("<artifactId>maven-compiler-plugin</artifactId><version>3.1</version><source>7</source>", "JDK <20"),
    ],
)
def test_mavens_level_of_java_may_be_a_property_or_the_compilers_default(environment_of, settings, jdk):
    environment = environment_of(MAVEN.files | {"pom.xml": f"<project>{settings}</project>"})
    parts = explain_suite(environment, *environment.suites()).parts
    assert next(part.value for part in parts if part.name == "toolchain").startswith(jdk)


@pytest.mark.downloads
@pytest.mark.timeout(900)
def test_gradle_9_with_the_configuration_cache_tests_on_a_jdk_that_it_cannot_run_on(environment_of, channel):
    files = {path: text for path, text in MAVEN.files.items() if path.endswith(".java")}
    files |= gradle_files("9.0.0", ON_JDK_11) | {"gradle.properties": "org.gradle.configuration-cache=true\n"}
    environment = environment_of(files, channel=channel)
    result = environment.run_suite(environment.baseline, *environment.suites())
    assert (result.problems, list(statuses(result).values())) == ((), ["passed"]), result.output


@pytest.mark.downloads
@needs("cc")
def test_a_fetched_go_builds_cgo_packages(environment_of, channel, monkeypatch):
    monkeypatch.setattr("agents.environments.install.provisioning.Toolchains.installed", lambda *_: None)
    source = 'package calc\n\n// int twice(int n) { return 2 * n; }\nimport "C"\n\n'
    source += "func Double(n int) int { return int(C.twice(C.int(n))) }\n"
    environment = environment_of(GO.files | {GO.source: source}, channel=channel)
    result = environment.run_suite(environment.baseline, *environment.suites())
    assert (result.problems, list(statuses(result).values())) == ((), ["passed"]), result.output
