"""Random programs, edited at random by two sides. Each edit brings a word by which it can be traced."""

import ast
import copy
import itertools
import random
import re

import pytest

from merge import merge_file
from merge.languages import language_for
from merge.syntax import Source

# The header of a function, the header of a block, and what ends a statement.
SYNTAX = {
    "shop.py": ("def {}({}):", "if {}:", ""),
    "Shop.java": ("void {}(int {}) {{", "if ({}) {{", ";"),
    "shop.js": ("function {}({}) {{", "if ({}) {{", ";"),
    "shop.tsx": ("function {}({}: number) {{", "if ({}) {{", ";"),
    "shop.go": ("func {}({} int) {{", "if {} {{", ""),
    "shop.rs": ("fn {}({}: u8) {{", "if {} {{", ";"),
    "shop.c": ("void {}(int {}) {{", "if ({}) {{", ";"),
    "shop.cpp": ("void {}(int {}) {{", "if ({}) {{", ";"),
    "Shop.cs": ("void {}(int {}) {{", "if ({}) {{", ";"),
    "shop.kt": ("fun {}({}: Int) {{", "if ({}) {{", ""),
    "shop.rb": ("def {}({})", "if {}", ""),
    "shop.php": ("function {}({}) {{", "if ({}) {{", ";"),
}
CLOSING = {"shop.py": [], "shop.rb": ["end"]}
FILE = {
    "Shop.java": "class Shop {{\n{}\n}}\n",
    "Shop.cs": "class Shop {{\n{}\n}}\n",
    "shop.php": "<?php\n{}\n",
}
ROUNDS = 40


class Author:
    """Writes and edits a program: functions (name, parameter, body) whose statements are calls or blocks."""

    def __init__(self, chance, prefix):
        self.chance = chance
        self.words = (f"{prefix}{number}" for number in itertools.count())

    def call(self):
        return {"call": next(self.words), "args": ["PARAMETER", next(self.words), next(self.words)]}

    def body(self):
        return [self.call() for _ in range(self.chance.randint(2, 4))]

    def function(self):
        body = self.body()
        body.insert(1, {"if": next(self.words), "body": self.body()})
        return {"name": next(self.words), "parameter": next(self.words), "body": body}

    def edited(self, program):
        program = copy.deepcopy(program)
        for _ in range(self.chance.randint(1, 3)):
            self.edit(program)
        return program

    def edit(self, program):
        function = self.chance.choice(program)
        body = self.chance.choice([function["body"], *(s["body"] for s in function["body"] if "if" in s)])
        at = self.chance.randrange(len(body))
        match self.chance.choice(
            ["argument", "argument", "insert", "delete", "wrap", "rename", "add", "move"]
        ):
            case "argument" if "call" in body[at]:
                body[at]["args"][self.chance.randint(1, 2)] = next(self.words)
            case "delete" if len(body) > 1:
                del body[at]
            case "wrap":
                body[at : at + 2] = [{"if": next(self.words), "body": body[at : at + 2]}]
            case "rename":
                function["parameter"] = next(self.words)
            case "add":
                program.insert(self.chance.randint(0, len(program)), self.function())
            case "move":
                program.remove(function)
                program.append(function)
            case _:
                body.insert(at, self.call())


def write(program, path):
    function_header, block_header, end = SYNTAX[path]

    def block(header, body):
        lines = [line for statement in body for line in lines_of(statement)]
        return [header, *(f"    {line}" for line in lines), *CLOSING.get(path, ["}"])]

    def lines_of(statement):
        if "if" in statement:
            return block(block_header.format(statement["if"]), statement["body"])
        return [f"{statement['call']}({', '.join(statement['args'])}){end}"]

    text = "\n\n".join(
        "\n".join(block(function_header.format(f["name"], "PARAMETER"), f["body"])).replace(
            "PARAMETER", "$" * path.endswith(".php") + f["parameter"]
        )
        for f in program
    )
    return FILE.get(path, "{}\n").format(text).encode()


def triples(path):
    for seed in range(ROUNDS):
        chance = random.Random(f"{path} {seed}")
        author = Author(chance, "base")
        base = [author.function() for _ in range(3)]
        ours, theirs = Author(chance, "ours").edited(base), Author(chance, "theirs").edited(base)
        yield [write(program, path) for program in (base, ours, theirs)]


def nodes(node):
    return [(node.type, node.byte_range), *(each for child in node.children for each in nodes(child))]


@pytest.mark.parametrize("path", SYNTAX)
def test_a_tree_that_reuses_another_versions_is_the_tree_of_a_fresh_parse(path):
    language = language_for(path)
    for base, ours, theirs in itertools.islice(triples(path), 10):
        for old, new in ((base, ours), (base.strip(), theirs), (ours, theirs.strip())):
            reusing, fresh = Source(new, language, Source(old, language)), Source(new, language)
            assert nodes(reusing.root.raw) == nodes(fresh.root.raw)


def words(text):
    return set(re.findall(rb"(?:base|ours|theirs)\d+", text))


@pytest.mark.parametrize("path", SYNTAX)
def test_an_unchanged_side_gives_the_other_byte_for_byte(path):
    for base, ours, _ in triples(path):
        assert merge_file(base, ours, base, path).content == ours
        assert merge_file(base, base, ours, path).content == ours
        assert merge_file(base, ours, ours, path).content == ours


@pytest.mark.parametrize("path", SYNTAX)
def test_no_edit_vanishes_and_swapping_the_sides_only_reorders_functions(path):
    methods = set()
    for base, ours, theirs in triples(path):
        merged, swapped = merge_file(base, ours, theirs, path), merge_file(base, theirs, ours, path)
        methods.add(merged.method)
        assert merged.clean == swapped.clean
        added = (words(ours) | words(theirs)) - words(base)
        assert added <= words(merged.content)
        if not merged.clean:
            continue
        assert words(merged.content) == added | (words(ours) & words(theirs))
        assert sorted(merged.content.splitlines()) == sorted(swapped.content.splitlines())
        for function in merged.content.split(b"\n\n")[1:-1]:
            assert function in swapped.content
        if path.endswith(".py"):
            ast.parse(merged.content)
    assert {"line", "syntax", "rename", "conflict"} <= methods
