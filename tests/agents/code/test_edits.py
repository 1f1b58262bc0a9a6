import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.code.edits import apply_edit, encode_like
from agents.code.file_text import FileText
from agents.code.syntax import new_syntax_error
from agents.errors import ToolError
from agents.workspace.files import Files
from agents.workspace.repository import EXECUTABLE, File
from tests.support.repos import make_repository


def notebook(*cells):
    cells = [{"cell_type": "code", "source": [cell]} for cell in cells]
    return json.dumps({"cells": cells}, indent=1).encode()


def edit(content, old, new, path="a.txt"):
    return apply_edit(path, content.encode(), old, new).content.decode()


@pytest.mark.parametrize(
    "content",
    [
        b"a\r\nx = 1\r\nb\r\n",
        b"a\r\nx = 1\nb\r\nc\rd\n",
        b"\xef\xbb\xbfx = 1\n",
        b"caf\xe9\nx = 1\n\x81\xff\n",
        b"x = 1 # caf\xe9 \x80\n",
        b"caf\xc3\xa9\nx = 1 # caf\xe9\n",
        b"x = 1 # caf\xc3\xa9 caf\xe9\n",
        "x = 1 # 日本語のコメント\n".encode("shift_jis"),
        b"a\n\tx = 1 \t\n\x0c\n",
        b"a\nx = 1",
        b"a\r\nx = 1",
    ],
)
def test_every_other_byte_stays(content):
    line = next(line for line in FileText(content).lines if "x = 1" in line)
    for old in ("x = 1", line, f"{line}\n", f"      {line.strip()}\r\n" if line == line.strip() else line):
        edited = apply_edit("a.txt", content, old, old.replace("x = 1", "x = 2"))
        assert edited.content == content.replace(b"x = 1", b"x = 2")
        assert "x = 2" in edited.note.encode().decode()


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.lists(st.sampled_from([b"a", b" ", b"\t", b"\n", b"\r\n", b"\r", b"\xe9", b"\xc3\xa9", b"\x0c"])),
    st.lists(st.sampled_from([b"a", b" ", b"\t", b"\n", b"\r\n", b"\r", b"\xe9", b"\xc3\xa9", b"\x0c"])),
)
def test_no_surroundings_are_disturbed(before, after):
    content = b"".join([*before, b"OLD", *after])
    assert apply_edit("a.txt", content, "OLD", "NEW").content == content.replace(b"OLD", b"NEW")
    assert encode_like(content, FileText(content).shown) == content


def test_new_lines_take_the_ending_and_encoding_of_the_file():
    assert (
        apply_edit("a.txt", b"caf\xe9\r\nend", "café\nend", "thé\nfin\nà").content == b"th\xe9\r\nfin\r\n\xe0"
    )
    assert apply_edit("a.txt", "a\r\n".encode("utf-16"), "a", "€\nb").content == "€\r\nb\r\n".encode("utf-16")
    with pytest.raises(ToolError, match="Latin-1, which has no '日'"):
        apply_edit("a.txt", b"caf\xe9", "café", "日")


@pytest.mark.parametrize(
    ("head", "codec", "word"),
    [
        ("# -*- coding: gbk -*-\r\n", "gbk", "中文"),
        ("#!/usr/bin/ruby\n# encoding: Shift_JIS\n# 表示\n", "shift_jis", "日本語"),
        ("# coding=gbk\n# 一\n", "gbk", "中文"),  # these bytes are valid UTF-8 too
        ('<?xml version="1.0" encoding="windows-1251"?>\n', "cp1251", "да"),
        ('<html>\n<meta charset="big5">\n', "big5", "中文"),
        ("# coding: latin-1\n", "latin-1", "é"),
        ("# coding: gbk\n# 中文\n", "utf-8", "中文"),
        ("# coding: unknown\n", "utf-8", "中文"),
        ("# coding: utf-16\n", "utf-8", "中文"),
        ("# coding: hex\n", "utf-8", "中文"),
        ("open(path, encoding=gbk)\n", "utf-8", "中文"),
    ],
)
def test_text_is_written_in_the_encoding_that_the_file_declares(head, codec, word):
    edited = apply_edit("a.txt", f"{head}OLD".encode(codec), "OLD", word)
    assert edited.content == f"{head}{word}".encode(codec)
    assert word in edited.note


def test_a_new_or_changed_declaration_sets_the_encoding():
    text = "# coding: gbk\n# 中文\n"
    assert encode_like(None, text) == text.encode("gbk")
    assert (
        apply_edit("a.py", text.encode("gbk"), "gbk", "utf-8").content == "# coding: utf-8\n# 中文\n".encode()
    )
    with pytest.raises(ToolError, match="gbk, which has no '🙂'"):
        apply_edit("a.py", text.encode("gbk"), "中文", "🙂")


def test_the_mode_stays_and_an_edit_that_misses_changes_nothing(tmp_path):
    repository, commit = make_repository(tmp_path, {"run": File(mode=EXECUTABLE, content=b"one\ntwo\n")})
    files = Files(repository, commit)
    files.write("run", apply_edit("run", files.read("run").content, "one", "1").content)
    with pytest.raises(ToolError, match="nothing was changed"):
        files.write("run", apply_edit("run", files.read("run").content, "two\nthree", "2\n3").content)
    assert files.changes == {"run": File(mode=EXECUTABLE, content=b"1\ntwo\n")}


@pytest.mark.parametrize(
    ("content", "old", "new", "expected"),
    [
        (
            "    if a:\n        b\n",
            "if a:\n    b",
            "if a:\n    b\n    c\nd",
            "    if a:\n        b\n        c\n    d\n",
        ),
        (
            "if a:\n  b\n",
            "    if a:\n        b",
            "    if a:\n        if c:\n            b",
            "if a:\n  if c:\n    b\n",
        ),
        (
            "\tif a {\n\t\tb\n\t}\n",
            "    if a {\n        b",
            "    if a {\n        c\n            d",
            "\tif a {\n\t\tc\n\t\t\td\n\t}\n",
        ),
        ("f:\n\tb\n", "    b", "    if a:\n        b", "f:\n\tif a:\n\t\tb\n"),
        ("f:\n        b\n", "    b", "    b\n    c", "f:\n        b\n        c\n"),
        ("f:\n    b\n", "b", "b\nc", "f:\n    b\n    c\n"),
        ("f:\n    b\n", "b", "b\n    c", "f:\n    b\n    c\n"),
        ("f:\n    b\n", "b", "b\n\ng:", "f:\n    b\n\ng:\n"),
        ("  a  \n \n  b\n", "a\n\nb\n", "a\n\nc\n", "  a  \n \n  c\n"),
        ("a\n  b\nc\n", "      b\n", "", "a\nc\n"),
        ("  a\n    a\n", "  a", "  b", "  b\n    a\n"),
        ("", "", "first\n", "first\n"),
    ],
)
def test_a_unique_match_is_fitted_to_the_file(content, old, new, expected):
    assert edit(content, old, new) == expected


def test_indentation_that_was_already_right_is_left_alone():
    content = "def f():\n    a()\n    b()\n"
    assert edit(content, "        a()", "    c()", "a.py") == "def f():\n    c()\n    b()\n"


@pytest.mark.parametrize(
    ("content", "old"),
    [
        ("x = 1\ny\nx = 1\n", "x = 1"),
        ("a\na\na\n", "a\na"),
        ("f(x)\ng(x)", "(x)"),
        (" a\n b\n\ta\n\tb", "a\nb"),
    ],
)
def test_an_ambiguous_edit_is_refused_with_its_places(content, old):
    with pytest.raises(ToolError, match=r"(?s)matches 2 places.*\n1\|"):
        edit(content, old, "z")


def test_an_invented_edit_is_refused_with_the_closest_text():
    content = "".join(f"filler {n}\n" for n in range(50)) + "def total(items):\n    return sum(items)\n"
    with pytest.raises(ToolError) as refusal:
        edit(content, "def total(items):\n    return sum(values)", "")
    assert "differs is: return sum(values)" in str(refusal.value)
    assert "51|def total(items):\n52|    return sum(items)" in str(refusal.value)
    with pytest.raises(ToolError, match="Leave out the line numbers"):
        edit(content, "51|def total(items):", "")


@pytest.mark.parametrize(
    ("content", "old", "new", "cause"),
    [
        (b"a\0b", "a", "b", "binary"),
        (b"a", "", "b", "empty"),
        (b"a", "a", "\ud83d", "half of a character"),
        (b"a", "\ud83d", "b", "not in"),
    ],
)
def test_other_refusals_name_their_cause(content, old, new, cause):
    with pytest.raises(ToolError, match=cause) as refusal:
        apply_edit("a.txt", content, old, new)
    assert str(refusal.value).encode()


def test_the_note_shows_the_edit_in_context():
    content = "".join(f"{n}\n" for n in "abcdefghi").encode()
    assert apply_edit("a.txt", content, "e", "E").note == "Edited a.txt:\n2|b\n3|c\n4|d\n5|E\n6|f\n7|g\n8|h"
    assert "unchanged" in apply_edit("a.txt", content, "e", "e").note
    assert len(apply_edit("a.txt", content, "e", "long line\n" * 5000).note) < 5000


@pytest.mark.parametrize(
    ("path", "before", "after", "expected"),
    [
        ("a.py", b"if a:\n    b\n", b"if a:\n    b\n      c\n", "line 3: unexpected indent: c"),
        ("a.py", None, b"def f(:\n", "line 1: "),
        ("a.py", b"x = 1\n", b"x = '\\d'\n", None),
        ("a.py", b"print 'old'\n", b"print 'new'\n", None),
        ("a.c", b"int a = @;\n", b"int b;\nint c;\nint a = @;\n", None),
        ("a.c", b"int a = @;\n", b"int a = @;\nint f() { return 1 }\n", "line 2: missing ;"),
        ("a.json", b"{}", b'{\n"a" 1}', "line 2: "),
        ("tsconfig.json", b"// note\n{}", b"// note\n{ }", None),
        ("a.toml", b"a = 1\n", b"a = 1\nb = \n", "line 2: "),
        ("a.md", b"", b"(((", None),
        ("a.py", b"x = 1\n", b"type A = int\ndef f[T](a: T): return f'{a['b']}'\n", None),
        ("a.py", b"x = 1\n", b"x = f'{a}' +* (\n", "line 1: "),
        ("tsconfig.base.json", b"{}", b'{"a": "//", /* b\n */ "c": [1,],} // d', None),
        ("tsconfig.json", b"// note\n{}", b'/* a\n */\n{"a" 1}', "line 3: "),
        ("a.json", b"{}", b'// note\n{"a": "\\"/*"}', None),
        ("a.json", b"[1]", b"[1,]", "line 1: "),
        ("a.json", b"[1,]", b"[1, 2,]", None),
        ("a.json", b"[1]", b"", "line 1: "),
        ("a.json", b"[", b"[[", None),
        ("malformed.json", None, b"[", None),
        ("package.json", b"{}", b"// note\n{}", "line 1: "),
        ("a.yml", b"a: 1\n", b"a: ${{ b }}\n c: 2\n", "line 2: "),
        ("a.yml", b"a: &x 1\nb: *x\n", b"a: 1\nb: *x\n", "line 2: undefined alias x"),
        ("a.yaml", b"a: 1\n", b"a: !Ref b\n---\nc: &x 1\nd: *x\n", None),
        ("a.yaml", b"a: 1\n", b"{{- if .b }}\na: 1\n{{- end }}\n", None),
        ("a.yaml", b"a: 1\n", b"[" * 1000, "line 1: nested too deeply"),
        ("pom.xml", b"<a/>", b"<a>\n<b></a>", "line 2: mismatched tag"),
        ("a.xml", b"<a/>", '<?xml version="1.0" encoding="GBK"?><a>中文</a>'.encode("gbk"), None),
        ("a.ipynb", notebook("x = 1"), notebook("x = 1").replace(b"1", b'"a"'), "line 6: "),
        ("a.ipynb", None, b"{}", "line 1: not a notebook"),
        ("a.ipynb", notebook("x = 1"), notebook("x = (1"), "line 6: "),
        ("a.ipynb", notebook("x = 1"), notebook("%time x = 2", "await x"), None),
        ("a.ipynb", notebook("x = 1", "fill in"), notebook("x = 2", "fill in"), None),
    ],
)
def test_only_a_new_syntax_error_is_reported(path, before, after, expected, recwarn):
    error = new_syntax_error(path, before, after)
    assert error.startswith(expected) if expected else error is None


@pytest.mark.parametrize(
    ("previous", "expected"),
    [
        (None, b"\xc3\xa9\nb\n"),
        (b"\0\xff", b"\xc3\xa9\nb\n"),
        (b"\xef\xbb\xbfa\r\n", b"\xef\xbb\xbf\xc3\xa9\r\nb\r\n"),
        (b"\xe0\n", b"\xe9\nb\n"),
        (b"a\r\nb\n", b"\xc3\xa9\r\nb\n"),
        ("a\r\n".encode("utf-16"), "é\r\nb\r\n".encode("utf-16")),
    ],
)
def test_a_rewritten_file_is_encoded_like_the_old_one(previous, expected):
    assert encode_like(previous, "é\nb\n") == expected
