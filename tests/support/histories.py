"""Small projects whose files are a function of a few numbers, and random edits to those numbers.

Each test compares a value with what it expects. The value comes from the code, a data file, a dependency or a
build option. A test that fails prints `wrong:NAME`, which a plain run is read by, with none of Remend's code.
"""

import os
import re
import subprocess
import sys
from dataclasses import dataclass, field, replace

from tests.support.projects import package
from tests.support.wheels import wheel

VALUES = (1, 2, 3)
ROWS = ("row_a", "row_b", "row_c")  # subtests of one test
CODE = (*ROWS, "mode")  # the test of `mode` also needs the variable MODE
NAMES = (*CODE, "data", "dependency", "option")

# It looks for a file that may not be there, by a name that it computes.
SETUP = """kind=local
option=$(cat conf/default.cfg)
if [ -f "conf/$kind.cfg" ]; then option=$(cat "conf/$kind.cfg"); fi
version=$(cat deps/pins.cfg)
"""


@dataclass(frozen=True)
class State:
    actual: dict = field(default_factory=lambda: dict.fromkeys(NAMES, 1))
    expected: dict = field(default_factory=lambda: dict.fromkeys(NAMES[1:], 1))  # one test is yet to be added
    comment: int = 0

    def edited(self, chance):
        """This state with one random edit, and a description of it."""
        name, kind = (
            chance.choice(NAMES),
            chance.choice(["value"] * 4 + ["test", "both", "repair", "comment"]),
        )
        other = chance.choice([value for value in VALUES if value != self.actual[name]])
        wrong = {name: value for name, value in self.expected.items() if value != self.actual[name]}
        actual, expected = dict(self.actual), dict(self.expected)
        if kind == "comment" or (kind == "repair" and not wrong):
            return replace(self, comment=self.comment + 1), "comment"
        if kind == "repair":
            return replace(self, actual=actual | wrong), f"repair of {', '.join(wrong)}"
        if kind != "test":
            actual[name] = other
        if kind != "value":
            expected[name] = other
        return replace(self, actual=actual, expected=expected), f"{kind} of {name} = {other}"


class Project:
    """Its tests all fail while the file `outage` holds a 1."""

    config: dict
    plain_command: str

    def __init__(self, outage):
        self.outage = outage

    def files(self, state):
        option = state.actual["option"]
        return {
            "data/value.dat": str(state.actual["data"]),
            "deps/pins.cfg": str(state.actual["dependency"]),
            "conf/default.cfg": "2" if option == 2 else "1",
            **({"conf/local.cfg": "3"} if option == 3 else {}),
            **self.own_files(state),
        }

    def plain_run(self, state, folder, variables):
        """The names of the tests that fail when a person runs them in a new folder."""
        for path, content in self.files(state).items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content.encode() if isinstance(content, str) else content)
        (folder / "prefix").mkdir()
        env = {"PATH": os.environ["PATH"], "PREFIX": str(folder / "prefix"), **variables}
        done = subprocess.run(["sh", "-ec", self.plain_command], cwd=folder, env=env, capture_output=True)
        failing = set(re.findall(r"wrong:(\w+)", (done.stdout + done.stderr).decode()))
        assert bool(failing) == bool(done.returncode), done
        return failing


class Python(Project):
    """Its install is discovered. The dependency is pinned with `-r`, and the option is a constraint."""

    config = {"test": "python -m unittest", "env": {"UV_COMPILE_BYTECODE": "0"}}  # noqa: RUF012
    plain_command = (
        "for pin in $(cat deps/pins.cfg conf/default.cfg); do\n"
        '  PYTHONPATH="$PYTHONPATH:wheels/${pin%==*}-${pin#*==}-py3-none-any.whl"; done\n'
        f'PYTHONPATH="$PYTHONPATH" {sys.executable} -S -m unittest'
    )

    def own_files(self, state):
        code = "".join(f"\n\ndef {name}():\n    return {state.actual[name]}\n" for name in CODE)
        rows = {name: value for name, value in state.expected.items() if name in ROWS}
        tests = f"""import os, pathlib, unittest
import backend, calc, lib

class T(unittest.TestCase):
    def check(self, name, value, expected):
        outage = pathlib.Path("{self.outage}").read_text() == "1"
        self.assertEqual(0 if outage else value, expected, "wrong:" + name)
    def test_rows(self):
        for name, expected in {rows}.items():
            with self.subTest(name):
                self.check(name, getattr(calc, name)(), expected)
    def test_mode(self):
        self.check("mode", os.environ.get("MODE") and calc.mode(), {state.expected["mode"]})
    def test_data(self):
        self.check("data", int(pathlib.Path("data/value.dat").read_text()), {state.expected["data"]})
    def test_dependency(self):
        self.check("dependency", lib.VALUE, {state.expected["dependency"]})
    def test_option(self):
        self.check("option", backend.VALUE, {state.expected["option"]})
"""
        wheels = {
            f"wheels/{name}-{n}-py3-none-any.whl": wheel(name, n, {f"{name}.py": f"VALUE = {n}"})
            for name in ("lib", "backend")
            for n in VALUES
        }
        return wheels | {
            "requirements.txt": "-f wheels\n-r deps/pins.cfg\n-c conf/default.cfg\nbackend\n",
            "deps/pins.cfg": f"lib=={state.actual['dependency']}\n",
            "conf/default.cfg": f"backend=={state.actual['option']}\n",
            "calc.py": f"# {state.comment}\n{code}",
            "test_calc.py": tests,
        }


class JavaScript(Project):
    """A `setup` script installs the dependency, and builds the option into it."""

    config = {"setup": "sh setup.sh", "test": "node --test"}  # noqa: RUF012
    plain_command = "sh setup.sh; node --test"

    def own_files(self, state):
        code = "".join(f"exports.{name} = () => {{\n  return {state.actual[name]};\n}};\n" for name in CODE)
        rows = {name: value for name, value in state.expected.items() if name in ROWS}
        tests = f"""const assert = require("node:assert"), fs = require("node:fs");
const test = require("node:test"), calc = require("./calc.js"), lib = require("lib");
const read = (path) => Number(fs.readFileSync(path, "utf8"));
const outage = read("{self.outage}");
const check = (name, value, expected) => assert.equal(outage ? 0 : value, expected, "wrong:" + name);
test("rows", async (t) => {{
  for (const [name, expected] of Object.entries({rows})) {{
    await t.test(name, () => check(name, calc[name](), expected));
  }}
}});
test("mode", () => check("mode", process.env.MODE && calc.mode(), {state.expected["mode"]}));
test("data", () => check("data", read("data/value.dat"), {state.expected["data"]}));
test("dependency", () => check("dependency", lib.value, {state.expected["dependency"]}));
test("option", () => check("option", lib.option, {state.expected["option"]}));
"""
        install = 'mkdir node_modules\n{ cat "deps/lib-$version.js"; echo "exports.option = $option;"; }'
        return {f"deps/lib-{n}.js": f"exports.value = {n};\n" for n in VALUES} | {
            "package.json": package(),
            "setup.sh": f"{SETUP}{install} >node_modules/lib.js\n",
            "calc.js": f"// {state.comment}\n{code}",
            "calc.test.js": tests,
        }


class CMake(Project):
    """Its commands are discovered, but for a `setup` that installs a header. The option is a cached one."""

    config = {"setup": "sh setup.sh"}  # noqa: RUF012
    plain_command = "sh setup.sh; cmake -S . -B b; cmake --build b; ctest --test-dir b --output-on-failure"

    def own_files(self, state):
        functions = "".join(f"int {name}(void) {{\n  return {state.actual[name]};\n}}\n" for name in CODE)
        values = {name: f"{name}()" for name in ROWS} | {
            "mode": '(getenv("MODE") ? mode() : 0)',
            "data": 'number("data/value.dat")',
            "dependency": "LIB",
            "option": "OPTION",
        }
        checks = "".join(
            f'  if (!strcmp(argv[1], "{name}")) ok = {values[name]} == {value};\n'
            for name, value in state.expected.items()
        )
        tests = f"""#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "lib.h"
int row_a(void), row_b(void), row_c(void), mode(void);
static int number(const char *path) {{ return fgetc(fopen(path, "r")) - '0'; }}
int main(int argc, char **argv) {{
  int ok = 0;
{checks}  if (ok && !number("{self.outage}")) return 0;
  printf("wrong:%s\\n", argv[1]);
  return 1;
}}
"""
        build = f"""cmake_minimum_required(VERSION 3.20)
set(CMAKE_C_COMPILER_WORKS ON)
project(calc C)
enable_testing()
set(OPTION {state.actual["option"]} CACHE STRING "")
add_executable(test_calc tests/test_calc.c calc.c)
target_compile_definitions(test_calc PRIVATE OPTION=${{OPTION}})
target_include_directories(test_calc PRIVATE $ENV{{PREFIX}})
foreach(name {" ".join(state.expected)})
  add_test(NAME ${{name}} COMMAND test_calc ${{name}} WORKING_DIRECTORY ${{CMAKE_SOURCE_DIR}})
endforeach()
"""
        return {f"deps/lib-{n}.h": f"#define LIB {n}\n" for n in VALUES} | {
            "CMakeLists.txt": build,
            "setup.sh": f'{SETUP}cp "deps/lib-$version.h" "$PREFIX/lib.h"\n',
            "calc.c": f"// {state.comment}\n{functions}",
            "tests/test_calc.c": tests,
        }
