"""Reads the calls that `make TARGET` or `just RECIPE` would make, without running either tool."""

import re
from collections.abc import Mapping
from dataclasses import replace

from agents.environments.tree_folder import Folder
from agents.project.shell import UNKNOWN, ShellCall, join_path

MAX_EXPANSIONS = 8
MAX_LINE = 2_000

_MAKE_RULE = re.compile(r"(?m)^([\w./ -]+):(?!=)([^#\n]*).*\n((?:\t.*\n?|#.*\n|\n)*)")
_MAKE_STATEMENT = re.compile(
    r"(?m)^ *(?:(?P<keyword>ifn?eq|ifn?def|endif)\b"
    r"|(?:export +|override +)?(?P<name>\w+) *(?P<operator>:{0,3}|[?+!])= *(?P<value>[^#\n]*))"
)


def make_calls(call: ShellCall, top: Folder) -> list[ShellCall] | None:
    """The calls that a `make` call would run: `make` for each prerequisite, then each recipe's calls.

    None if the call is not `make`, or there is no Makefile.
    """
    if not call.matches("g?make"):
        return None
    call = call.at(next(iter(call.values("-C", "--directory")), ""))
    named = call.values("-f", "--file")
    path, text = _first_file(call, top, named or ["GNUmakefile", "Makefile", "makefile"])
    if not path:
        return None
    words = call.without("-.*", "-[CfjI]|--directory|--file").args
    assignments = [word for word in words if "=" in word]
    variables = _make_variables(text, call.env) | dict(word.split("=", 1) for word in assignments)
    unset = UNKNOWN if re.search(r"(?m)^include ", text) else ""  # an included file may set any variable
    options = [*(f"--file={name}" for name in named), *assignments]
    rules = _MAKE_RULE.findall(text)
    calls = []
    for target in (word for word in words if "=" not in word):
        for _, prerequisites, recipe in (rule for rule in rules if target in rule[0].split()):
            for name in _expand(prerequisites, variables, unset).split():
                if "=" not in name:
                    calls.append(call.with_words(["make", name, *options]))
            for line in recipe.splitlines():
                calls += call.script(_expand(line.lstrip("\t @+-"), variables, unset), path)
    return calls


def just_calls(call: ShellCall, top: Folder) -> list[ShellCall] | None:
    """The calls that a `just` call would run: `just` for each dependency, then the recipe's calls.

    None if the call is not `just`, or there is no justfile.
    """
    if call.program != "just":
        return None
    path, text = _first_file(call, top, ["justfile", "Justfile", ".justfile"])
    if not path:
        return None
    variables = dict(re.findall(r"""(?m)^(?:export )?([\w-]+) *:= *["'](.*)["'] *$""", text))
    calls = []
    for target in call.inner():
        name = re.escape(target.words[0])
        recipe = re.search(rf"(?m)^@?{name}((?: [^:\n]*)?):(?!=)(.*)\n((?:[ \t]+.*\n?|\n)*)", text)
        if not recipe:
            continue
        signature, dependencies, body = recipe.groups()
        body = re.sub(r"(?m)^\s*[@-]*", "", body)
        values = variables | _just_arguments(signature, target.args)
        calls += [replace(call, words=("just", each)) for each in re.findall(r"[\w-]+", dependencies)]
        calls += call.script(_interpolate(body, values), path, target.args)
    return calls


def _first_file(call: ShellCall, top: Folder, names: list[str]) -> tuple[str, str]:
    """The path of the first of these files in the call's folder, and its text with continued lines joined."""
    path = next(filter(top.has, (join_path(call.folder, name) for name in names)), "")
    return path, top.text(path).replace("\r\n", "\n").replace("\\\n", " ")


def _make_variables(text: str, env: Mapping[str, str]) -> dict[str, str]:
    """A Makefile's variables. One that is set under a condition, or by a shell command, is UNKNOWN."""
    variables = {"MAKE": "make", "CURDIR": ".", **env}
    conditions = 0
    for statement in _MAKE_STATEMENT.finditer(text):
        keyword, name, operator, value = statement.groups()
        if keyword:
            conditions += -1 if keyword == "endif" else 1
        elif operator != "?" or name not in variables:
            value = UNKNOWN if conditions or operator == "!" else value.strip()
            variables[name] = f"{variables.get(name, '')} {value}"[:MAX_LINE] if operator == "+" else value
    return variables


def _expand(text: str, variables: Mapping[str, str], unset: str) -> str:
    """Expand Make's variables. A function such as `$(shell ...)` stays, and the shell reads it as UNKNOWN."""
    text = text.replace("$$", "\0")
    for _ in range(MAX_EXPANSIONS):
        text = re.sub(r"\$[({](\w+)[)}]", lambda name: variables.get(name[1], unset), text[:MAX_LINE])
    return text.replace("\0", "$")


def _just_arguments(signature: str, given: tuple[str, ...]) -> dict[str, str]:
    """The value of each parameter of a justfile's recipe: the given argument, or else its default.

    A last parameter with `*` or `+` in front takes all the remaining arguments.
    """
    values = {}
    parameters = re.findall(r"""([*+]?)\$?([\w-]+)(?:=(?:"([^"]*)"|'([^']*)'|(\S+)))?""", signature)
    for index, (variadic, name, double_quoted, single_quoted, computed) in enumerate(parameters):
        arguments = given[index:] if variadic else given[index : index + 1]
        default = UNKNOWN if computed else double_quoted or single_quoted
        values[name] = " ".join(arguments) if arguments else default
    return values


def _interpolate(text: str, values: Mapping[str, str]) -> str:
    """Replace each `{{ name }}` in a justfile's text with its value, or with UNKNOWN."""
    return re.sub(r"\{\{ *(.*?) *\}\}", lambda name: values.get(name[1], UNKNOWN), text)
