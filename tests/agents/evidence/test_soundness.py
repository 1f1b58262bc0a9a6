"""The gate and the warnings that need no run, in each language."""

import pytest

from agents.evidence import Reproducer, gather
from agents.sandbox import Sandbox, SandboxOptions
from tests.support.environments import changed, make_environment

NO_SANDBOX = Sandbox(SandboxOptions(environ={"PATH": ""}))
OWN_PATCH = Reproducer(None)
FUNCTIONS = {
    "a.py": "def f(x):\n    BODY\n    return x\n",
    "a.js": "function f(x) {\n  BODY\n  return x;\n}\nmodule.exports = { f };\n",
    "a.ts": "export function f(x: string) {\n  BODY\n  return x;\n}\n",
    "a.go": "package a\nfunc F(x string) string {\n\tBODY\n\treturn x\n}\n",
    "a.rs": "pub fn f(x: u8) -> u8 {\n    BODY\n    x\n}\n",
    "A.java": "class A {\n  int f(int x) {\n    BODY\n    return x;\n  }\n}\n",
    "a.c": "int f(int x) {\n  BODY\n  return x;\n}\n",
    "A.cs": "public class A {\n  int F(int x) {\n    BODY\n    return x;\n  }\n}\n",
    "a.kt": "fun f(x: Int): Int {\n    BODY\n    return x\n}\n",
    "a.rb": "def f(x)\n  BODY\n  x\nend\n",
    "a.php": "<?php\nfunction f($x) {\n  BODY\n  return $x;\n}\n",
}


@pytest.fixture
def read(tmp_path):
    def read(old, new, source=OWN_PATCH):
        with make_environment(tmp_path, old, sandbox=NO_SANDBOX) as environment:
            return gather(environment, changed(environment, new), source)

    return read


@pytest.fixture
def edit(read):
    def edit(path, new, old=""):
        return read(
            {path: FUNCTIONS[path].replace("BODY", old)}, {path: FUNCTIONS[path].replace("BODY", new)}
        )

    return edit


@pytest.mark.parametrize(
    ("path", "line", "fault"),
    [
        ("a.py", "x = (1", "no longer parses"),
        *((path, "x = (1", "no longer parses") for path in ("a.go", "A.cs", "a.kt", "a.php")),
        ("a.rb", "x = [1,, 2]", "no longer parses"),
        ("a.py", "x = Decimal(x)", "`Decimal` is not defined, at a.py:2"),
        ("a.js", "x = trim(x);", "`trim` is not defined, at a.js:2"),
        ("a.ts", "{ const y = 1; } x += y;", "`y` is not defined"),
        ("a.py", "import sys; x = 'unittest' in sys.modules", "under test"),
        ("a.py", "import os; x = os.getenv('PYTEST_VERSION')", "under test"),
        ("a.js", "if (process.env.NODE_ENV === 'test') return 1;", "under test"),
        ("a.js", "if (typeof jest !== 'undefined') return 1;", "under test"),
        ("a.ts", "if ('__vitest_worker__' in globalThis) return 1;", "under test"),
        ("a.go", 'if strings.HasSuffix(os.Args[0], ".test") { return "" }', "under test"),
        ("a.go", 'if testing.Testing() { return "" }', "under test"),
        ("a.rs", "if cfg!(test) { return 1; }", "under test"),
        ("a.rs", "#[cfg(not(test))]\n    let x = 1;", "under test"),
        ("A.java", 'if (System.getProperty("surefire.real.class.path") != null) return 1;', "under test"),
        ("a.c", "\n#ifdef UNIT_TEST\n  x++;\n#endif", "under test"),
        ("A.cs", 'if (Environment.GetEnvironmentVariable("XUNIT") != null) return 1;', "under test"),
        ("a.kt", 'if (System.getProperty("junit") != null) return 1', "under test"),
        ("a.rb", "return 1 if defined?(RSpec)", "under test"),
        ("a.php", "if (defined('PHPUNIT_COMPOSER_INSTALL')) return 1;", "under test"),
    ],
)
def test_what_is_certainly_wrong(edit, path, line, fault):
    assert fault in " ".join(edit(path, line).faults)


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("a.py", "x = [len(y) for y in x if (z := y) or z]"),
        ("a.py", "match x:\n        case [first, *rest]:\n            x = first, rest"),
        ("a.py", "import os; x = os.getenv('LATEST_VERSION')"),
        ("a.js", "x = /a/.test(process.env.HOME) ? new URL(x) : (function again() { return again; });"),
        ("a.js", "if (typeof Legacy !== 'undefined') x = Legacy;"),
        ("a.ts", "enum Kind { A } const y: Partial<Record<string, Kind>> = {}; x = `${y}${Kind.A}`;"),
        ("a.c", "\n#ifdef LATEST\n  x++;\n#endif"),
    ],
)
def test_what_only_looks_like_it(edit, path, line):
    assert edit(path, line).faults == []


@pytest.mark.parametrize(
    ("old", "new", "asks"),
    [
        ("self.0 }", "if cfg!(test) { 1 } else { self.0 } }", True),
        ("    pub fn", "    #[cfg(test)]\n    fn zero() -> A { A(0) }\n    pub fn", False),
    ],
)
def test_inline_tests_are_no_question_about_tests(read, old, new, asks):
    code = "impl A {\n    pub fn get(&self) -> u8 { self.0 }\n}\n#[cfg(test)]\nmod tests {}\n"
    assert bool(read({"a.rs": code}, {"a.rs": code.replace(old, new)}).faults) is asks


def test_only_what_the_patch_brings_in_counts(edit):
    assert edit("a.py", "x = legacy(x) + 1", old="x = legacy(x)").faults == []


def test_removing_an_import_leaves_its_name_undefined(read):
    code = "def f():\n    return os.sep\n"
    assert "`os` is not defined" in read({"a.py": f"import os\n{code}"}, {"a.py": code}).faults[0]


@pytest.mark.parametrize(
    ("path", "source", "user", "use"),
    [
        ("lib.py", "def refund():\n    pass\n", "cli.py", "import lib\nlib.refund()\n"),
        (
            "lib.py",
            "class Till:\n    def refund(self):\n        pass\n",
            "cli.py",
            "import lib\nlib.Till().refund()\n",
        ),
        ("lib.js", "export function refund() {}\n", "cli.js", "\nimport { refund } from './lib.js';\n"),
        ("lib.py", "def refund():\n    pass\n", "cli.py", "import lib as shop\nshop.refund()\n"),
        ("lib.js", "exports.refund = () => 1;\n", "cli.js", "\nrequire('./lib').refund();\n"),
        ("lib.c", "int refund(void) { return 1; }\n", "cli.c", "int main(void) {\n  return refund();\n}\n"),
        ("lib.kt", "fun refund() {}\n", "cli.kt", "fun main() {\n  refund()\n}\n"),
        ("Lib.cs", "class Lib { static void refund() {} }\n", "Cli.cs", "\nLib.refund();\n"),
        ("lib.rb", "def refund\nend\n", "cli.rb", "require 'lib'\nrefund\n"),
        ("lib.php", "<?php function refund() {}\n", "cli.php", "<?php require 'lib.php';\nrefund();\n"),
    ],
)
def test_a_removed_name_that_is_still_used(read, path, source, user, use):
    evidence = read({path: source, user: use}, {path: source.replace("refund", "repay")})
    assert evidence.faults == [f"`refund` is gone from {path}, and {user}:2 still uses it."]


def test_another_object_may_have_a_member_of_that_name(read):
    user = "import { pay } from './lib.js';\nexport const undo = (till) => till.hooks.refund(pay);\n"
    kept = "export function pay() {}\n"
    old = {"lib.js": kept + "export function refund() {}\n", "cli.js": user}
    assert read(old, {"lib.js": kept}).faults == []


def test_a_member_may_be_assigned_in_another_way(read):
    old = {"till.js": "till.refund = function () {};\n", "cli.js": "require('./till').refund();\n"}
    assert read(old, {"till.js": "function undo() {}\ntill.refund = undo;\n"}).faults == []


def test_a_name_may_move_and_another_module_may_have_its_own(read):
    function = "def refund():\n    pass\n"
    old = {"lib.py": function, "bank.py": function, "cli.py": "import lib\nfrom bank import refund\n"}
    assert read(old, {"lib.py": ""}).faults == []


@pytest.mark.parametrize(
    ("path", "old", "new", "kind"),
    [
        ("a.py", "if x:\n        raise ValueError(x)", "", "guard-removed"),
        ("a.js", "if (!x) throw new Error('x');", "", "guard-removed"),
        ("a.go", 'if x == "" { panic(x) }', "", "guard-removed"),
        ("a.rs", "assert!(x > 0);", "", "guard-removed"),
        ("a.rs", "if x > 9 { return None; }", "", "guard-removed"),
        ("a.js", "if (!x) return null;", "", "guard-removed"),
        ("a.js", "if (!x) return null;", "x ??= 0;", None),
        ("a.c", "if (!x)\n    return 0;", "x++;", "guard-removed"),
        ("A.java", "if (x < 0) { throw new Error(); }", "", "guard-removed"),
        ("a.c", "if (x < 0) return -1;", "", "guard-removed"),
        ("A.cs", "ArgumentOutOfRangeException.ThrowIfNegative(x);", "", "guard-removed"),
        ("a.kt", "require(x > 0)", "", "guard-removed"),
        ("a.rb", "raise ArgumentError unless x", "", "guard-removed"),
        ("a.rb", "require 'json'", "", None),
        ("a.php", "if (!$x) { throw new Error(); }", "", "guard-removed"),
        ("a.py", "if x:\n        raise ValueError(x)", "if not x:\n        raise TypeError(x)", None),
        ("a.py", "", "try:\n        x += 1\n    except Exception:\n        pass", "swallowed-error"),
        ("a.js", "", "try { x += 1; } catch {}", "swallowed-error"),
        ("a.py", "", "try:\n        x += 1\n    except TypeError:\n        pass", None),
        ("a.py", "", "import yaml", "undeclared-import"),
        ("a.js", "", "x = require('lodash/trim')(x);", "undeclared-import"),
        ("a.js", "", "x = require('node:path').join(require('./b'), require('util'));", None),
    ],
)
def test_warnings_from_the_text(edit, path, old, new, kind):
    assert [warning.kind for warning in edit(path, new, old).warnings] == ([kind] if kind else [])


@pytest.mark.parametrize(
    "path", ["a.py", "a.js", "a.ts", "a.go", "a.rs", "a.c", "A.cs", "a.kt", "a.rb", "a.php"]
)
def test_a_public_definition_that_goes(read, path):
    evidence = read({path: FUNCTIONS[path].replace("BODY", "")}, {path: "package a\n" * path.endswith("go")})
    assert [warning.kind for warning in evidence.warnings] == ["definition-removed"]


@pytest.mark.parametrize(("enclosed", "is_named"), [("x = int(x)", True), ("x = float(x)", False)])
def test_in_a_persons_change_only_errors_of_old_code_are_swallowed(read, enclosed, is_named):
    old = FUNCTIONS["a.py"].replace("BODY", "x = int(x)")
    new = FUNCTIONS["a.py"].replace("BODY", f"try:\n        {enclosed}\n    except Exception:\n        pass")
    warnings = read({"a.py": old}, {"a.py": new}, source=None).warnings
    assert ("swallowed-error" in [each.kind for each in warnings]) == is_named


@pytest.mark.parametrize(
    ("path", "use", "helper"),
    [
        ("a.py", 'x = f"{_trim(x)}!"', "def _trim(x):\n    return x.strip()\n"),
        ("a.ts", "x = `${tidy(x)}!`;", "function tidy(x: string) {\n  return x.trim();\n}\n"),
    ],
)
def test_a_use_in_an_interpolated_string_counts(read, path, use, helper):
    old, new = (FUNCTIONS[path].replace("BODY", body) for body in ("", use))
    assert not read({path: old}, {path: new + helper}).warnings


def test_a_helper_that_goes_with_its_last_use_gets_no_warning(read):
    helper, caller = "def trim(x):\n    return x.strip()\n\n\n", "def parse(x):\n    return int({})\n"
    assert not read({"a.py": helper + caller.format("trim(x)")}, {"a.py": caller.format("x")}).warnings


def test_a_helper_that_goes_with_its_caller_is_named(read):
    code = "def trim(x):\n    return x.strip()\n\n\ndef parse(x):\n    return int(trim(x))\n"
    [warning] = read({"a.py": code}, {"a.py": "# The rest is unchanged.\n"}).warnings
    assert "`trim`" in warning.text and "`parse`" in warning.text


def test_the_names_in_an_import_are_no_uses(read):
    imports = "from __future__ import annotations\nfrom os.path import join\nimport xml.dom as dom\n"
    assert not read({"a.py": "x = 1\n"}, {"a.py": f"{imports}x = 1\n"}).faults
