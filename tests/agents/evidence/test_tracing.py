"""Probes compile in each language, under strict flags, and show exactly which statements ran."""

import pytest

from agents.evidence.statements import ParsedCode
from agents.evidence.tracing import aborting, met, probes_before, recording
from merge.languages import language_for
from tests.support.environments import make_environment, needs

STRICT = "-Wall -Wextra -pedantic -Wunused-macros -Werror"


def program(path, command, text, *programs, marks=()):
    return pytest.param(path, command, text, marks=[needs(*programs), *marks], id=path)


# The lines that say `yes` run, and those that say `no` do not.
PROGRAMS = [
    program(
        "a.py", "python3 a.py", 'def f(x):\n    """Doc."""\n    if x: return "no"\n    return "yes"\nf(0)\n'
    ),
    program(
        "a.mjs",
        "node a.mjs",
        'const g = () => "yes"\n'
        'function f(x) {\n  if (x) {\n    return "no"\n  }\n  return g("yes")\n}\nf(0)\n',
        "node",
    ),
    program(
        "a.go",
        "go run a.go",
        'package main\nfunc main() {\n\tswitch len("yes") {\n\tcase 1:\n\t\tprintln("no")\n\t}\n}\n',
        "go",
        marks=[pytest.mark.slow],
    ),
    program(
        "a.rs",
        "rustc -D warnings a.rs -o /tmp/a && /tmp/a",
        "const fn one() -> usize { 1 }\n"
        "pub fn two() -> u8 {\n    #![allow(unused)]\n"
        "    #[cfg(unix)]\n    { 2 }\n    #[cfg(not(unix))]\n    3\n}\n"
        'fn main() {\n    if "yes".len() == one() {\n        print!("no")\n    }\n}\n',
        "rustc",
    ),
    program(
        "A.java",
        "java A.java",
        "class A {\n  A() { super(); }\n  public static void main(String[] a) {\n"
        '    if ("yes".isEmpty()) {\n      "no".trim();\n    }\n  }\n}\n',
        "java",
    ),
    program(
        "a.c",
        f"cc -std=c89 {STRICT} a.c -o /tmp/a && /tmp/a",
        "int main(void) {\n#ifdef A\n  int x = 1;\n#else\n  int x = 0;\n#endif\n"
        '  if (x == *"yes") {\n    return *"no";\n  }\n  return 0;\n}\n',
        "cc",
    ),
    program(
        "a.cc",
        f"c++ -std=c++14 {STRICT} a.cc -o /tmp/a && /tmp/a",
        'constexpr int f(int x) {\n  if (x == *"yes") {\n    return *"no";\n  }\n  return 0;\n}\n'
        'static_assert(f(0) == 0, "");\nint main(int n, char **) { return f(n); }\n',
        "c++",
    ),
    program(
        "a.rb", "ruby -w a.rb", 'def f(x)\n  if x\n    return "no"\n  end\n  "yes"\nend\nf(nil)\n', "ruby"
    ),
    program(
        "a.php",
        "php -d display_errors=0 -d log_errors=0 a.php",
        "<?php\nnamespace Shop;\nfunction f($x) {\n"
        '  if ($x) {\n    return "no";\n  }\n  return "yes";\n}\nf(0);\n',
        "php",
    ),
]


@pytest.mark.parametrize(("path", "command", "text"), PROGRAMS)
def test_probes(tmp_path, shared_cache, path, command, text):
    statements = ParsedCode.read(text.encode(), language_for(path)).statements
    probes = list(dict.fromkeys(probe for each in statements for probe in probes_before(path, each)))
    with make_environment(tmp_path, {path: text}, shared_cache) as environment:
        repository, tree = environment.repository, environment.baseline
        traced = environment.test(recording(repository, tree, probes), command)
        aborted = environment.test(aborting(repository, tree, probes), command)
    assert traced.exit_code == 0, traced.output
    ran = {each.node.text.split(b"\n")[0]: each in met(probes, traced.trace) for each in probes}
    assert {met for line, met in ran.items() if b'"yes"' in line} == {True}
    assert [met for line, met in ran.items() if b'"no"' in line and not line.startswith(b"if")] == [False]
    assert aborted.exit_code and "error:" not in aborted.output, aborted.output


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        (
            "A.cs",
            "class A { void F() { switch (x) { case 1: G(); break; case > 1 when y: H(); break; } } }",
            ["switch", "G()", "break", "H()", "break"],
        ),
        ("a.cc", "struct API a {\n  static_assert(b);\n  int f() { return 1; }\n};\n", ["return"]),
        ("a.kt", "fun f() {\n  contract { }\n  if (x) {\n    g()\n  }\n}\n", ["if", "g()"]),
    ],
)
def test_where_probes_go(path, text, expected):
    statements = ParsedCode.read(text.encode(), language_for(path)).statements
    probes = dict.fromkeys(probe for each in statements for probe in probes_before(path, each))
    assert [each.node.text.decode().split()[0].rstrip(";") for each in probes] == expected
