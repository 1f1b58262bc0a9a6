"""Data files, manifests and lock files. `versions` explains how the cases are written."""

import re

import pytest

from merge import merge_file
from merge.keyed.entries import MAX_DEPTH
from merge.syntax import MAX_BYTES
from tests.support.merging import versions


def dependency(name, more=""):
    return f"    <dependency>\n      <artifactId>{name}</artifactId>{more}\n    </dependency>\n"


def pom(inner, tag="dependencies"):
    return f'<?xml version="1.0"?>\n<project>\n  <!-- why -->\n  <{tag}>\n{inner}  </{tag}>\n</project>\n'


# The result is ours and then theirs, unless a third column gives it.
MERGES = {
    "json keys": ("a.json", '{\n  "z": 1,\n  "a": 1«,\n  "y": 2¦,\n  "b": 3»\n}\n'),
    "json sorted": ("a.json", '{"a": 1«, "z": 2¦, "m": 3»}', '{"a": 1, "m": 3, "z": 2}'),
    "json neighbours": ("a.json", '{\n  "a": «1¦2¦1»,\n  "b": «1¦1¦3»\n}\n'),
    "json empty": ("a.json", '{"d": {«\n  "a": 1\n¦\n  "b": 2\n»}}', '{"d": {\n  "a": 1,\n  "b": 2\n}}'),
    "json last removed": (
        "a.json",
        '{\n "a": 1«,\n "b": 1¦¦,\n "b": 1,\n "c": 1»\n}',
        '{\n "a": 1,\n "c": 1\n}',
    ),
    "json one parent": (
        "a.json",
        '{"a": 1«, "d": {"x": 1}¦, "d": {"y": 1}»}',
        '{"a": 1, "d": {"x": 1, "y": 1}}',
    ),
    "json comments": (
        "tsconfig.json",
        '{\n  "a": 1, // one\n«  /* b\n  */\n  "b": 1,\n¦  "c": 1, // c\n»}\n',
    ),
    "json set": ("package.json", '{"keywords": ["a"«, "b"¦, "c"»]}'),
    "json same key apart": (
        "a.json",
        '{\n« "n": 1,\n¦» "a": 1,\n "b": 1,\n«¦ "n": 1,\n» "c": 1\n}',
        '{\n "n": 1,\n "a": 1,\n "b": 1,\n "c": 1\n}',
    ),
    "yaml keys": ("a.yml", "---\n# é\nenv:\n  Z: é # last\n«  # why\n  A: 1\n¦  B: >\n    text\n»on: push\n"),
    "yaml null": ("a.yml", "env:\n«  A: 1\n¦  B: 2\n»on: push\n"),
    "yaml items": ("a.yml", "steps:\n- uses: a@«1¦2¦1»\n- run: make «all¦all¦test»\n"),
    "yaml first key": (
        "a.yml",
        "- «if: a\n  ¦id: b\n  »run: make all the things\n",
        "- id: b\n  if: a\n  run: make all the things\n",
    ),
    "yaml flow": ("a.yml", "env: {a: 1«, b: 2¦, c: 3»}\n"),
    "yaml documents": ("a.yml", "a: 1\n---\nb: 1\n«c: 1\n¦d: 1\n»"),
    "yaml anchor of one side": ("a.yml", "a: &x\n  k: «1¦2¦1»\nb: «1¦1¦2»\nc: *x\n"),
    "yaml reindented": ("a.yml", "a:\n«  b: 1\n¦    b: 1\n¦  b: 1\n  c: 2\n»", "a:\n    b: 1\n    c: 2\n"),
    "toml keys": ("Cargo.toml", '[dependencies]\na = "1" # old\n«b = { version = "1" }\n¦c = "1"\n»\n[x]\n'),
    "toml tables": ("a.toml", 'a = """\n[b]\n"""\n«\n[t]\nx = 1\n¦\n[u]\ny = 1979-05-27 07:32:00\n»'),
    "toml key before table": ("a.toml", "a = 1\n«\n[t]\nx = 1\n¦b = 2\n»", "a = 1\nb = 2\n\n[t]\nx = 1\n"),
    "toml requirements": (
        "pyproject.toml",
        '[project]\ndependencies = [\n  "a",\n«  "b>=1",\n¦  "c",  # c\n»]\n',
    ),
    "toml targets": ("Cargo.toml", '[package]\n«\n[[bin]]\nname = "a"\n¦\n[[bin]]\nname = "b"\n»'),
    "toml inline": ("Cargo.toml", '[dependencies]\na = { version = "«1¦2¦1»", features = ["x"«¦, "y"»] }\n'),
    "pom dependencies": ("pom.xml", pom(dependency("a") + f"«{dependency('b')}¦{dependency('c')}»")),
    "pom properties": ("pom.xml", pom("    <a>1</a>\n«    <b>1</b>\n¦    <c>&lt;</c>\n»", "properties")),
    "xml attributes": ("a.xml", '<a>\n  <b x="1"« y="2"¦ z="3"» />\n</a>\n'),
    "xml references": (
        "a.csproj",
        '<G>\n«  <PackageReference Include="A" />\n¦  <PackageReference Include="B" />\n»</G>',
    ),
    "go.mod": (
        "go.mod",
        "module m\n\nrequire (\n\ta.io/a v1.0.0\n«\tb.io/b v1.0.0\n¦\tc.io/c v1.0.0 // c\n»)\n",
    ),
    "go.sum": (
        "go.sum",
        "«a v1.0.0 h1:a\n¦a v1.9.0 h1:b\n¦a v1.10.0 h1:c\n»",
        "a v1.9.0 h1:b\na v1.10.0 h1:c\n",
    ),
    "requirements": (
        "requirements/dev.txt",
        "-r base.txt\n«b==1 \\\n  --hash=x\n  # via a\n¦c==1\n  # via a\n»",
    ),
    "requirements markers": ("requirements.txt", "«a==1; os_name=='nt'\n¦a==2; os_name=='posix'\n»"),
    "ini": ("tox.ini", "[tox]\na = 1\n«b = 1\n¦; why\nc: 1\n»\n[testenv]\ndeps =\n  a\n«  b\n¦  c\n»"),
    "ignore": (".gitignore", "# built\ndist/\n«*.log\n¦!.keep\n»", "# built\ndist/\n*.log\n!.keep\n"),
    "ignore groups": (".gitignore", "a\n«\n# new\nb\n¦c\n»", "a\nc\n\n# new\nb\n"),
}

CONFLICTS = {
    "two versions": ("package.json", '{"a": "«1.0.0¦1.1.0¦1.2.0»"}', "both sides changed `a`"),
    "one key, two values": ("a.json", '{"a": 1«, "b": 1¦, "\\u0062": 2»}', "both sides added `b`"),
    "one key in two places": ("a.json", '{\n«"n": 1,\n¦»"a": 1,\n"b": 1,\n«¦"n": 2,\n»"c": 1\n}', "`n`"),
    "removed and changed": ("a.json", '{"a": 1«, "b": 1¦¦, "b": 2»}', "one side removed `b`"),
    "renamed twice": ("a.json", '{"«a¦b¦c»": 1}', "in different ways"),
    "json list": ("a.json", '{"a": [\n1«,\n2¦,\n3»\n]}', "order matters"),
    "short list": ("a.json", '{"a": [«0, ¦»1«¦, 2»]}', "both sides changed `a`"),
    "conditions": ("package.json", '{"exports": {".": {«"a": 1, ¦"b": 1, »"default": 1}}}', "order matters"),
    "files with exclusions": ("package.json", '{"files": [\n"a"«,\n"!*.map"¦,\n"b"»]}', "order matters"),
    "yaml steps": ("a.yml", "steps:\n  - run: a\n«  - run: b\n¦  - run: c\n»", "order matters"),
    "yaml quoted key": ("a.yml", "«n: 1\n¦»a: 1\nb: 1\n«¦'n': 2\n»", "both sides added `n`"),
    "yaml emptied": ("a.yml", "a:\n«  b: 1\n¦¦  b: 1\n»«  c: 1\n¦  c: 1\n¦»", "mean something else"),
    "toml key and table": ("a.toml", "«t.x = 1\n¦»a = 1\nb = 1\n«¦[t]\ny = 1\n»", "do not parse"),
    "toml array": ("a.toml", "[[s]]\na = 1\n«\n[[s]]\nb = 1\n¦\n[[s]]\nc = 1\n»", "order matters"),
    "toml requirement": (
        "pyproject.toml",
        '[project]\ndependencies = [«"a_b>=1"¦"A-b>=2"»]\n',
        "added `a-b`",
    ),
    "pom scope": ("pom.xml", pom(f"«{dependency('b')}¦{dependency('b', '<scope>t</scope>')}»"), "added `b`"),
    "xml children": ("a.xml", "<a>\n  <p>a</p>\n«  <p>b</p>\n¦  <q>c</q>\n»</a>", "order matters"),
    "go.mod blocks": (
        "go.mod",
        "require (\n\ta v1\n«\tn v1\n¦»)\n\ngo 1.2\n«¦require n v2\n»",
        "added `require n`",
    ),
    "go.sum": ("go.sum", "«a v1 h1:a\n¦a v1 h1:b\n»", "both sides added `a v1`"),
    "requirement": ("requirements.txt", "«Flask==1\n¦»a\nb\n«¦flask==2\n»", "both sides added `flask`"),
    "ini commands": ("tox.ini", "[testenv]\ncommands =\n  a\n«  b\n¦  c\n»", "both sides changed `commands`"),
    "editorconfig": (".editorconfig", "[*]\na = 1\n«[*.py]\na = 2\n¦[t/*]\na = 3\n»", "order matters"),
    "ignore exception": (".gitignore", "a\n«*.log\n¦!keep.log\n»", "order matters"),
}


@pytest.mark.parametrize("case", MERGES)
def test_merges(case):
    path, text, *given = MERGES[case]
    base, ours, theirs, both = versions(text)
    expected = given[0].encode() if given else both
    merged = merge_file(base, ours, theirs, path)
    assert (merged.conflicts, merged.notes, merged.method) == ((), (), "syntax")
    assert merged.content.decode() == expected.decode()
    swapped = merge_file(base, theirs, ours, path)
    assert sorted(re.findall(rb"\w+", swapped.content)) == sorted(re.findall(rb"\w+", expected))

    def as_saved(text):
        return b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n")

    assert merge_file(*map(as_saved, (base, ours, theirs)), f"a/{path}").content == as_saved(expected)


@pytest.mark.parametrize("case", CONFLICTS)
def test_conflicts_and_keeps_both_sides(case):
    path, text, reason = CONFLICTS[case]
    base, ours, theirs, _ = versions(text)
    for first, second in ((ours, theirs), (theirs, ours)):
        merged = merge_file(base, first, second, path)
        assert reason in merged.conflicts[0].reason
        assert {*ours.splitlines(), *theirs.splitlines(), b"======="} - {*base.splitlines()} <= {
            *merged.content.splitlines()
        }


def test_a_clean_line_merge_follows_an_edit_into_a_renamed_parent():
    *sides, both = versions("«old¦new¦old»:\n  a: 1\n  b: «1¦1¦2»\n")
    merged = merge_file(*sides, "a.yml")
    assert (merged.content, merged.method) == (both, "line")


BOMB = "".join(f"l{n + 1}: &l{n + 1} [{f'*l{n}, ' * 9}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("path", "text", "note"),
    [
        ("a.json", '{\n"a": 1\nEDITS}', "does not parse as JSON"),
        ("a.yml", "a: {{ b }}: [\nEDITS", "does not parse as YAML"),
        ("a.toml", "a = 1\na = 2\nEDITS", "does not parse as TOML"),
        ("a.xml", "<a>\nEDITS</b>", "does not parse as XML"),
        ("go.mod", "require (\nEDITS", "does not parse as go.mod"),
        ("a.ini", "[a\nEDITS", "does not parse as INI"),
        ("a.yml", "a: &x\nEDITSb: *x\n", "an anchor, `x`, that both sides touched"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY e SYSTEM "e.txt">]>\n<a>&e;\nEDITS</a>', "declares an XML entity"),
        ("a.json", "[\n" * (MAX_DEPTH + 1) + "EDITS", "nested deeper"),
        ("a.yml", "- " * (MAX_DEPTH + 1) + "a\nEDITS", "nested deeper"),
        ("a.toml", "a = " + "[\n" * 5000 + "EDITS", "nested deeper"),
        ("a.xml", "<a>\n" * (MAX_DEPTH + 1) + "EDITS" + "</a>" * (MAX_DEPTH + 1), "nested deeper"),
        ("a.yml", "# a\n" * (MAX_BYTES // 4) + "EDITS", "larger than"),
    ],
    ids=lambda each: each[:20],
)
def test_bad_input_gets_the_line_merge_and_a_note(path, text, note):
    *sides, both = versions(text.replace("EDITS", "  x: «1¦2¦1»\n  y: 1\n  z: «1¦1¦2»\n"))
    merged = merge_file(*sides, path)
    assert (merged.content, merged.method) == (both, "line")
    assert note in merged.notes[0]


def test_no_alias_is_expanded():
    *sides, both = versions(f"l0: &l0 a\n{BOMB}«x: 1\n¦y: 1\n»")
    assert merge_file(*sides, "a.yaml").content == both


def test_edits_just_inside_the_nesting_limit_merge():
    *sides, both = versions('{"a":' * (MAX_DEPTH - 1) + '{«"b": 1,¦"c": 1,»"d": 1' + "}" * MAX_DEPTH)
    assert merge_file(*sides, "a.json").content == both


@pytest.mark.parametrize(
    ("path", "command"), [("web/package-lock.json", "npm install"), ("uv.lock", "uv lock")]
)
def test_a_lock_file_stays_ours_even_if_its_lines_would_merge(path, command):
    base, ours, theirs, _ = versions('{\n"a": «1¦2¦1»,\n"b": 1,\n"c": «1¦1¦2»\n}')
    merged = merge_file(base, ours, theirs, path)
    assert merged.content == ours
    assert f"run `{command}" in merged.conflicts[0].reason
    assert merge_file(base, base, theirs, path).content == theirs
