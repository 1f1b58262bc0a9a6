"""The same small bug in each language: `double` adds 2. Each project has a test that passes even so."""

import json
from typing import NamedTuple


class Sample(NamedTuple):
    files: dict
    source: str  # the file with the bug
    reproducer: dict
    command: str
    test: str | None  # the reproducer's id, where the runner gives ids
    needs: tuple = ()

    @property
    def fix(self):
        return {self.source: self.files[self.source].replace("n + 2", "n * 2")}

    def under(self, folder):
        def moved(files):
            return {f"{folder}/{path}": text for path, text in files.items()}

        return self._replace(
            files=moved(self.files),
            source=f"{folder}/{self.source}",
            reproducer=moved(self.reproducer),
            command=f"cd {folder} && {self.command}",
            test=f"{folder}/{self.test}",
        )


def package(**fields):
    return json.dumps({"name": "calc", "version": "1.0.0", **fields})


def pytest_file(name, number):
    return f"from calc import double\n\ndef test_{name}():\n    assert double({number}) == {number * 2}\n"


def node_file(name, number, imports='import { test } from "node:test";', module="../calc.js"):
    return f"""{imports}
import assert from "node:assert";
import {{ double }} from "{module}";
test("{name}", () => assert.equal(double({number}), {number * 2}));
"""


def go_file(name, number):
    return f"""package calc
import "testing"
func Test{name}(t *testing.T) {{ if got := Double({number}); got != {number * 2} {{ t.Fatal("got", got) }} }}
"""


def java_file(name, number):
    return f"""package calc;
public class {name}Test {{
    @org.junit.Test
    public void doubles() {{ org.junit.Assert.assertEquals({number * 2}, Calc.twice({number})); }}
}}
"""


def c_file(number):
    return f"int twice(int);\nint main(void) {{ return twice({number}) != {number * 2}; }}\n"


PYTHON = Sample(
    {
        "pyproject.toml": """[build-system]
requires = ["flit_core>=3.4,<4"]
build-backend = "flit_core.buildapi"
[project]
name = "calc"
version = "1.0"
description = "Doubles"
dependencies = []
""",
        "src/calc/__init__.py": "def double(n):\n    return n + 2\n",
        "tests/test_two.py": pytest_file("two", 2),
    },
    "src/calc/__init__.py",
    {"tests/test_three.py": pytest_file("three", 3)},
    "pytest tests/test_three.py",
    "tests/test_three.py::test_three",
)

PLAIN = PYTHON._replace(
    files={"calc.py": PYTHON.files[PYTHON.source], "tests/test_two.py": pytest_file("two", 2)},
    source="calc.py",
)

JAVASCRIPT = Sample(
    {
        "package.json": package(type="module", scripts={"test": "node --test"}),
        "calc.js": "export const double = (n) => n + 2;\n",
        "test/two.test.js": node_file("two", 2),
    },
    "calc.js",
    {"test/three.test.js": node_file("three", 3)},
    "node --test test/three.test.js",
    "test/three.test.js > three",
    ("node", "npm"),
)

_VITEST = 'import { test } from "vitest";'
TYPESCRIPT = Sample(
    {
        "package.json": package(
            type="module",
            scripts={"test": "eslint . && vitest run"},
            devDependencies={"vitest": "3.2.4", "vite": "^6"},
        ),
        "calc.ts": "export const double = (n: number): number => n + 2;\n",
        "test/two.test.ts": node_file("two", 2, _VITEST, "../calc"),
    },
    "calc.ts",
    {"test/three.test.ts": node_file("three", 3, _VITEST, "../calc")},
    "npx vitest run test/three.test.ts",
    "test/three.test.ts > three",
    ("node", "npm"),
)

_BUN = 'import { test } from "bun:test";'
BUN = TYPESCRIPT._replace(
    files={
        "package.json": package(type="module", scripts={"test": "bun test --coverage"}),
        "bun.lock": '{"lockfileVersion": 1, "workspaces": {"": {"name": "calc"}}, "packages": {}}',
        "calc.ts": TYPESCRIPT.files["calc.ts"],
        "test/two.test.ts": node_file("two", 2, _BUN, "../calc"),
    },
    reproducer={"test/three.test.ts": node_file("three", 3, _BUN, "../calc")},
    command="bun test ./test/three.test.ts",
)

GO = Sample(
    {
        "go.mod": "module example.com/calc\n\ngo 1.19\n",
        "calc.go": "package calc\n\nfunc Double(n int) int { return n + 2 }\n",
        "two_test.go": go_file("Two", 2),
    },
    "calc.go",
    {"three_test.go": go_file("Three", 3)},
    "go test -run TestThree",
    "example.com/calc::TestThree",
    ("go",),
)

RUST = Sample(
    {
        "Cargo.toml": '[package]\nname = "calc"\nversion = "1.0.0"\nedition = "2021"\n',
        "src/lib.rs": "pub fn double(n: i32) -> i32 { n + 2 }\n",
        "tests/two.rs": "#[test]\nfn two() { assert_eq!(calc::double(2), 4); }\n",
    },
    "src/lib.rs",
    {"tests/three.rs": "#[test]\nfn three() { assert_eq!(calc::double(3), 6); }\n"},
    "cargo test -q --test three",
    "three tests/three.rs::three",
    ("cargo",),
)

# Debian's Maven repository serves as the remote one, so the install resolves artifacts with no network.
_DEBIAN = "<id>central</id><url>file:///usr/share/maven-repo</url>"
_JAVA = {
    "src/main/java/calc/Calc.java": "package calc; class Calc { static int twice(int n) { return n + 2; } }",
    "src/test/java/calc/TwoTest.java": java_file("Two", 2),
}
MAVEN = Sample(
    {
        "pom.xml": f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId><artifactId>calc</artifactId><version>1.0</version>
  <properties>
    <maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target>
    <forkCount>0</forkCount>
  </properties>
  <repositories><repository>{_DEBIAN}</repository></repositories>
  <pluginRepositories><pluginRepository>{_DEBIAN}</pluginRepository></pluginRepositories>
  <dependencies><dependency>
    <groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version><scope>test</scope>
  </dependency></dependencies>
</project>
""",
        **_JAVA,
    },
    "src/main/java/calc/Calc.java",
    {"src/test/java/calc/ThreeTest.java": java_file("Three", 3)},
    "mvn -B -o -q test -Dtest=ThreeTest",
    "calc.ThreeTest::doubles",
    ("mvn", "javac", "/usr/share/maven-repo/org/apache/maven/plugins/maven-surefire-plugin"),
)

GRADLE = MAVEN._replace(
    files={
        "build.gradle": """apply plugin: 'java'
repositories { maven { url 'file:///usr/share/maven-repo' } }
dependencies { testImplementation 'junit:junit:4.x' }
""",
        **_JAVA,
    },
    command="gradle --no-daemon --offline test --tests calc.ThreeTest",
    needs=("gradle", "javac", "/usr/share/maven-repo/junit/junit/4.x"),
)

C = Sample(
    {
        "Makefile": "calc.o:\n\ntests/%: tests/%.c calc.o\n\t$(CC) -o $@ $^\n\n"
        "test: $(basename $(wildcard tests/*.c))\n\tfor test in $^; do $$test || exit; done\n",
        "calc.c": "int twice(int n) { return n + 2; }\n",
        "tests/two.c": c_file(2),
    },
    "calc.c",
    {"tests/three.c": c_file(3)},
    "make test",
    None,
    ("make", "cc"),
)

CPP = Sample(
    {
        "CMakeLists.txt": """cmake_minimum_required(VERSION 3.21)
project(calc CXX)
enable_testing()
add_library(calc calc.cpp)
file(GLOB sources tests/*.cpp)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} calc)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
""",
        "calc.cpp": "int twice(int n) { return n + 2; }\n",
        "tests/two.cpp": c_file(2),
    },
    "calc.cpp",
    {"tests/three.cpp": c_file(3)},
    "cmake -S . -B _build && cmake --build _build && ctest --test-dir _build -R three",
    "three",
    ("cmake", "c++", "make"),
)
