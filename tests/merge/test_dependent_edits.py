"""Edits that each make sense alone and not together, and independent edits that look like them.

`versions` explains how the cases are written. Git's line merge conflicts on every one.
"""

import pytest

from merge import merge_file
from merge.git_lines import merge_lines
from tests.support.merging import versions

ONE_EXPRESSION = {
    "negated twice": ("a.py", "if «not ¦»a «==¦==¦!=» b:\n    stop()\n"),
    "negated and swapped": ("a.js", "const fee = «member¦!member¦member» ? «0 : 5¦0 : 5¦5 : 0»;\n"),
    "condition and branches": (
        "a.go",
        "package a\nfunc f() bool {\n\tif n «>¦<=¦>» 0 {\n\t\treturn «true¦true¦false»\n\t}\n\tpanic(n)\n}\n",
    ),
    "both operands": ("A.java", "class A { int f() { return «width¦height¦width» * «2¦2¦3»; } }\n"),
    "scaled inside and outside": ("a.rs", "fn f() { wait(«delay¦delay * 1000¦delay»)«¦.mul(1000)»; }\n"),
    "assignment operator and sign": ("a.c", "void f(void) { total «+=¦-=¦+=» «step¦step¦-step»; }\n"),
    "loop start and bound": (
        "a.cs",
        "class A { void F() { for (int i = «0¦1¦0»; i < «n¦n¦n - 1»; i++) { Use(i); } } }\n",
    ),
    "keyword and condition": ("a.rb", "def f\n  stop «if¦unless¦if» list.«empty?¦empty?¦any?»\nend\n"),
    "opposite assertion and argument": (
        "a.kt",
        "fun f() {\n    «assertTrue¦assertFalse¦assertTrue»(«done¦done¦!done»)\n}\n",
    ),
    "opposite condition and its branch": ("a.py", "if «not ¦»ok:\n    flag = «True¦True¦False»\n"),
    "pattern and result": ("a.rs", "fn f() { match k {\n    «1¦2¦1» => «a¦a¦b»(),\n    _ => c(),\n} }\n"),
    "inside a macro": ("a.rs", 'fn f() { assert!(«!¦»a «==¦==¦!=» b, "m"); }\n'),
    "one of two uses replaced": ("a.js", "x = «a¦b¦a» * a + «1¦1¦2»;\n"),
    "slice bounds": ("a.py", "part = items[«0¦1¦0»:«n¦n¦n - 1»]\n"),
}
VALUE_AND_USE = {
    "index shifted twice": ("a.py", "def f(xs, i):\n    j = i« - 1¦»\n    return xs[j«¦ - 1»]\n"),
    "unit converted twice": ("a.js", "const timeout = «5¦5000¦5»;\nsetTimeout(run, timeout«¦ * 1000»);\n"),
    "flag inverted twice": (
        "a.go",
        "package a\nfunc f() {\n\tok := «!¦»check()\n\tif «¦!»ok {\n\t\trun()\n\t}\n}\n",
    ),
    "field": (
        "A.java",
        "class A {\n  void f() {\n    this.size = n« + 1¦»;\n    grow(this.size«¦ + 1»);\n  }\n}\n",
    ),
    "escaped twice": (
        "a.php",
        "<?php\n$name = «$raw¦escape($raw)¦$raw»;\necho «$name¦$name¦escape($name)»;\n",
    ),
    "macro": ("a.c", "#define SIZE «16¦17¦16»\nchar buffer[SIZE«¦ + 1»];\n"),
    "through another variable": (
        "a.rs",
        "fn f() {\n    let a = n« - 1¦»;\n    let b = a«¦ - 1»;\n    take(b);\n}\n",
    ),
    "changed by a call": ("a.py", "xs.sort(«reverse=True¦»)\nbest = xs[«0¦0¦-1»]\n"),
    "loop condition": ("a.py", "while i «<¦<=¦<» n:\n    use(xs[i«¦ + 1»])\n"),
    "parameters swapped": ("a.js", "function f(«a, b¦b, a¦a, b») {\n  return «a - b¦a - b¦b - a»;\n}\n"),
    "result of a function": ("a.py", "def last(): return n« - 1¦»\nx = xs[last()«¦ - 1»]\n"),
    "reference in a data file": ("a.ini", "[a]\nt = «5¦5000¦5»\nu = %(t)s«¦000»\n"),
    "default of a parameter": ("a.rb", "def wait(time = «1¦1000¦1»)\n  sleep(time«¦ * 1000»)\nend\n"),
}
LIST_ITEM = {
    "json user": ("a.json", '[{"user": "«alice¦guest¦alice»", "admin": «false¦false¦true»}]\n'),
    "yaml host": ("a.yml", "servers:\n  - host: «db1¦db2¦db1»\n    port: «5432¦5432¦6543»\n    tls: true\n"),
    "toml rule": ("a.toml", '[[rule]]\npath = "«/docs¦/admin¦/docs»"\npublic = «false¦false¦true»\n'),
    "xml grant": ("a.xml", '<acl>\n  <grant to="«staff¦guest¦staff»" write="«no¦no¦yes»" />\n</acl>\n'),
    "xml element": ("a.xml", '<a>\n<b who="«alice¦guest¦alice»">\n<c>«0¦0¦1»</c>\n</b>\n</a>\n'),
    "kotlin list": ("a.kt", 'val u = listOf(User("«alice¦guest¦alice»", «false¦false¦true»))\n'),
    "php array": ("a.php", "<?php\n$u = [['a' => «0¦0¦1», 'who' => '«alice¦guest¦alice»']];\n"),
    "python rows": (
        "a.py",
        'USERS = [\n    ("«alice¦guest¦alice»", «False¦False¦True»),\n    ("bob", False),\n]\n',
    ),
    "javascript routes": (
        "a.js",
        'const routes = [\n  { path: "«/help¦/admin¦/help»", open: «false¦false¦true», tab: 1 },\n];\n',
    ),
    "go table": (
        "a.go",
        'package a\nvar users = []User{\n\t{Name: "«alice¦guest¦alice»", Admin: «false¦false¦true»},\n}\n',
    ),
}
NAME_IN_STRING = {
    "compact": (
        "a.php",
        "<?php\nfunction f(«$n¦$count¦$n») {\n«¦    log(compact('n'));\n»    return «$n¦$count¦$n»;\n}\n",
    ),
    "getattr": (
        "a.py",
        'class A:\n    def «run¦start¦run»(self):\n        pass\n«¦    hook = attrgetter("run")\n»'
        "    alias = «run¦start¦run»\n",
    ),
    "symbol": (
        "a.rb",
        "class A\n«¦  before_save :check\n»  def «check¦validate¦check»\n    true\n  end\nend\n",
    ),
    "exported name": ("a.py", '«¦__all__ = ["load"]\n»def «load¦read¦load»(path):\n    return open(path)\n'),
    "subscript": (
        "a.js",
        'class A {\n«¦  other() { return this["total"](); }\n»  «total¦sum¦total»() { return 1; }\n}\n',
    ),
    "reflection": (
        "A.java",
        'class A {\n«¦  Object g() { return A.class.getMethod("save"); }\n»'
        "  void «save¦store¦save»() {}\n}\n",
    ),
    "yaml job": (
        "a.yml",
        "jobs:\n  test:\n    run: t\n«¦    needs: build\n»  «build¦make¦build»: {run: m}\n",
    ),
    "dictionary key": ("a.py", 'D = {"«n¦m¦n»": 1}\n«¦x = D["n"]\n»'),
    "format field": (
        "a.py",
        'def f(«name¦user¦name»):\n«¦    log("Hi {name}".format(**locals()))\n»    return «name¦user¦name»\n',
    ),
}
TRAPS = ONE_EXPRESSION | VALUE_AND_USE | LIST_ITEM | NAME_IN_STRING

# The result is both edits, unless a third column gives it.
LOOK_ALIKES = {
    "separate arguments": ("a.py", "draw(«x¦x + 1¦x», «y¦y¦y - 1»)\n"),
    "separate keyword arguments": ("a.rb", "connect(host: «a¦b¦a», retries: «1¦1¦3»)\n"),
    "separate keys": ("a.js", "const limits = { low: «1¦2¦1», high: «8¦8¦9» };\n"),
    "separate statements": (
        "a.go",
        "package a\nfunc f() {\n\ta := n« - 1¦»\n\tb := m«¦ - 1»\n\tuse(a, b)\n}\n",
    ),
    "condition and unrelated body": (
        "A.java",
        'class A {\n  void f() {\n    if (n «>¦>=¦>» 0) {\n      log("«a¦a¦b»");\n    }\n  }\n}\n',
    ),
    "value and another argument": (
        "a.py",
        "def f():\n    size = «1¦2¦1»\n    draw(size, «red¦red¦blue»)\n",
    ),
    "same name in another function": (
        "a.js",
        "function f() { const n = «1¦2¦1»; return n; }\nfunction g(n) { return n«¦ + 1»; }\n",
    ),
    "rename and logic": (
        "a.rs",
        "fn f(«n¦count¦n»: u8) -> bool {\n    «n¦count¦n» «>¦>¦>=» 1\n}\n",
    ),
    "layout and logic": ("a.c", "int f(void) { return «a+b¦a + b¦a+b» > «1¦1¦2»; }\n"),
    "type and value": ("a.ts", "const limit: «number¦Limit¦number» = «1¦1¦2»;\n"),
    "calls on a module": ("a.py", "import log\n\nlog.open(«1¦2¦1»)\nx = log.«a¦a¦b»\n"),
    "calls in a chain": ("a.py", "query.limit(«1¦2¦1»).offset(«1¦1¦2»)\n"),
    "a version and a setting": ("a.yml", "- uses: a/checkout@v«1¦2¦1»\n  with: {depth: «1¦1¦2»}\n"),
    "separate items": (
        "a.json",
        '[\n{"user": "«alice¦guest¦alice»", "admin": false},\n'
        '{"user": "bob", "admin": «false¦false¦true»}\n]\n',
    ),
    "two settings of one item": (
        "a.yml",
        "servers:\n  - name: db\n    port: «1¦2¦1»\n    tls: «false¦false¦true»\n",
    ),
    "keys of a mapping": ("a.toml", '[owner]\nuser = "«alice¦guest¦alice»"\nadmin = «false¦false¦true»\n'),
    "two cells of a row": ("a.py", 'ROWS = [\n    {"name": "a", "low": «1¦2¦1», "high": «8¦8¦9»},\n]\n'),
    "rename and another string": (
        "a.php",
        "<?php\nfunction f(«$n¦$count¦$n») {\n«¦    log('none', $n);\n»    return «$n¦$count¦$n»;\n}\n",
        "<?php\nfunction f($count) {\n    log('none', $count);\n    return $count;\n}\n",
    ),
    "rename and a sentence": (
        "a.py",
        'def f(«item¦order¦item»):\n«¦    log("One item was sent")\n»    return «item¦order¦item»\n',
    ),
}


@pytest.mark.parametrize("case", TRAPS)
def test_dependent_edits_conflict(case):
    path, text = TRAPS[case]
    base, ours, theirs, _ = versions(text)
    assert merge_lines(base, ours, theirs)[1]
    for sides in ((ours, theirs), (theirs, ours)):
        assert not merge_file(base, *sides, path).clean


@pytest.mark.parametrize("case", LOOK_ALIKES)
def test_independent_edits_merge(case):
    path, text, *given = LOOK_ALIKES[case]
    base, ours, theirs, _ = versions(text)
    expected = given[0].encode() if given else versions(text)[3]
    assert merge_lines(base, ours, theirs)[1]
    for sides in ((ours, theirs), (theirs, ours)):
        merged = merge_file(base, *sides, path)
        assert (merged.conflicts, merged.content) == ((), expected)
