"""Reads the calls that tox, nox, Hatch, PDM, Poe and uv would make, without running them.

The packages that they would install are given as a `pip install` call.
"""

import ast
import configparser
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from shlex import join
from typing import Any

from agents.environments.tree_folder import Folder, strings, table
from agents.project.shell import UNKNOWN, ShellCall

_MODULES = "pytest|tox|nox|coverage|pip|uv|hatch|pdm|poetry|mypy|ruff|flake8|black|isort|pylint|pyright"
_MODULE_CALL = re.compile(rf"python[\d.]*(?: -[bBIuOsE]+| -[XW] ?\S+)* -[A-Z]*m ({_MODULES})(?: |$)")
_UV_OPTIONS = (
    r"-[pw]|--(python|extra|(only-|no-)?group|with(-requirements|-editable)?|from|package|project|directory"
    r"|resolution|python-preference|env-file)"
)
_TEST_ENV = re.compile(r"py(\d.*)?|\d\.\d+.*|(unit_?)?tests?|")
MAX_ENVS = 6


def unwrap(call: ShellCall, top: Folder) -> Sequence[ShellCall] | None:
    """The calls that a Python task runner or wrapper makes, or None if this call is not one."""
    folder = top.at(call.folder)
    if module := _MODULE_CALL.match(" ".join([call.program, *call.args])):
        return [call.with_words(call.words[call.words.index(module[1], 1) :])]
    if call.matches("coverage run"):
        options = r"-[ap]|--[\w-]+=.*|--(branch|append|parallel-mode|timid)|--(source|omit|include|rcfile)"
        at = 2
        while at < len(call.words) and (option := re.fullmatch(options, call.words[at])):
            at += 2 if option[2] else 1
        return [call.with_words(["python", *call.words[at:]])]
    if call.matches("uv run|uv tool run|uvx|pipx run"):
        inner = call.inner(call.words.index("run") + 1 if call.program != "uvx" else 1, _UV_OPTIONS)
        own = call.words[1 : len(call.words) - len(inner[0].words)] if inner else ()
        return [call.with_words(["uv", "sync", *(word for word in own if word != "run")]), *inner]
    if call.matches("pdm run|poetry run|pipenv run"):
        return [leaf for inner in call.inner(2) for leaf in _pdm_or_poe(inner, folder)]
    if call.matches(r"poe|pdm (?!install|sync)\S+"):
        return [leaf for inner in call.inner() for leaf in _pdm_or_poe(inner, folder)]
    runner = {"tox": _tox, "nox": _nox, "hatch": _hatch}.get(call.program)
    return list(runner(call, folder)) if runner else None


def _with_default_args(command: str) -> str:
    """Replace Hatch's and PDM's `{args:default}` with the default."""
    return re.sub(r"\{args(?::([^}]*))?\}", lambda found: found[1] or "", command)


def _pip_install(packages: Iterable[str], extras: Iterable[str] = (), groups: Iterable[str] = ()) -> str:
    """The text of a `pip install` command for these packages and groups, and the project with extras."""
    words = [word for line in packages for word in (line.split() if line.startswith("-") else [line])]
    return join(["pip", "install", *words, f".[{','.join(extras)}]", *(f"--group={name}" for name in groups)])


def _with_env(call: ShellCall, env: Mapping[str, Any]) -> ShellCall:
    """A copy of the call with the string values of `env` added to its environment variables."""
    return replace(call, env={**call.env, **{k: v for k, v in env.items() if isinstance(v, str)}})


def _pdm_or_poe(call: ShellCall, folder: Folder) -> Sequence[ShellCall]:
    """The calls of the PDM script or Poe task with this name, or else the call itself."""
    tools = table(folder.data("pyproject.toml"), "tool")
    script = (table(tools, "pdm", "scripts") | table(tools, "poe", "tasks")).get(call.words[0])
    if script is None:
        return [call]
    settings = table(script)
    command = settings.get("cmd") or settings.get("shell") or script
    lines = [f"pdm run {step}" for step in strings(settings.get("composite") or settings.get("sequence"))]
    if not lines:
        lines = [join(strings(command))] if isinstance(command, list) else strings(command)
    text = "\n".join(lines)
    return _with_env(call, table(settings, "env")).script(
        _with_default_args(text), folder.full("pyproject.toml")
    )


def _hatch(call: ShellCall, folder: Folder) -> Iterator[ShellCall]:
    """Yield the calls that `hatch run` or `hatch test` would make: an install, then the script's."""
    name = "hatch.toml" if folder.has("hatch.toml") else "pyproject.toml"
    data = folder.data(name)
    envs = table(data, "envs") or table(data, "tool", "hatch", "envs")
    words = [word for word in call.args[1:] if not word.startswith(("+", "-"))]
    if call.matches("hatch test"):
        env, script, rest = "hatch-test", "pytest", []
    elif call.matches("hatch run") and words:
        (env, _, script), rest = words[0].rpartition(":"), words[1:]
    else:
        return
    own = table(envs, (env or "default").partition(".")[0])
    settings = table(envs, "default") | own
    scripts = table(envs, "default", "scripts") | table(own, "scripts")

    def lines(command: str, depth: int) -> list[str]:
        """The command lines that a Hatch command stands for, with the scripts that it names expanded."""
        first, _, arguments = command.removeprefix("- ").partition(" ")
        if first not in scripts or depth > 3:
            return [_with_default_args(command)]
        return [line for each in strings(scripts[first]) for line in lines(f"{each} {arguments}", depth + 1)]

    packages = [*strings(settings.get("dependencies")), *strings(settings.get("extra-dependencies"))]
    install = _pip_install(
        packages, strings(settings.get("features")), strings(settings.get("dependency-groups"))
    )
    text = "\n".join([install, *lines(join([script, *rest]), 0)])
    yield from _with_env(call, table(settings, "env-vars")).script(text, folder.full(name))


def _nox(call: ShellCall, folder: Folder) -> Iterator[ShellCall]:
    """Yield the `install` and `run` calls of the nox sessions that a `nox` call selects.

    With none selected, those named `test`, `tests` or `unit` are read. A computed argument is UNKNOWN.
    """
    try:
        module = ast.parse(folder.text("noxfile.py"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return
    names = [re.split(r"[-(]\d|\(", name)[0] for name in call.values("-s", "-e", "--session", "--sessions")]
    for function in module.body:
        if isinstance(function, ast.FunctionDef) and function.name in (names or ["test", "tests", "unit"]):
            for command in _nox_commands(function):
                yield from call.script(command, folder.full("noxfile.py"))


def _nox_commands(session: ast.FunctionDef) -> Iterator[str]:
    """Yield a shell command for each `install`, `run` and `run_install` call in a nox session."""
    for node in ast.walk(session):
        if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)):
            continue
        words = [_nox_word(each) for each in node.args if not _is_posargs(each)]
        if words and node.func.attr == "install":
            yield join(["pip", "install", *words])
        elif words and node.func.attr in ("run", "run_install"):
            yield join(words)


def _nox_word(argument: ast.expr) -> str:
    """The value of an argument in a noxfile if it is a string literal, or else UNKNOWN."""
    return (
        argument.value if isinstance(argument, ast.Constant) and isinstance(argument.value, str) else UNKNOWN
    )


def _is_posargs(argument: ast.expr) -> bool:
    """Whether this is `*session.posargs`, which is empty unless a person adds arguments."""
    value = argument.value if isinstance(argument, ast.Starred) else None
    return isinstance(value, ast.Attribute) and value.attr == "posargs"


def _tox(call: ShellCall, folder: Folder) -> Iterator[ShellCall]:
    """Yield the calls that `tox` would make for each chosen environment: an install, then its commands."""
    names = [name for value in call.values("-e") or [call.env.get("TOXENV", "")] for name in value.split(",")]
    for name in names[:MAX_ENVS]:
        source, settings = _tox_toml(folder, name) or _tox_ini(folder, name)
        install = _pip_install(
            settings.get("deps", []), settings.get("extras", []), settings.get("dependency_groups", [])
        )
        env = dict(re.findall(r"(?m)^(\w+) *= *(.*)$", "\n".join(settings.get("set_env", []))))
        here = _with_env(call, env).at("".join(settings.get("change_dir", [])))
        if settings:
            yield from call.script(install, folder.full(source))
        for command in settings.get("commands", []):
            yield from here.script(command.lstrip("-! "), folder.full(source))


def _tox_toml(folder: Folder, name: str) -> tuple[str, dict[str, list[str]]] | None:
    """The name of tox's TOML file, and the lines of each setting of an environment. None if it has none."""
    source = "tox.toml" if folder.has("tox.toml") else "pyproject.toml"
    data = folder.data(source) if source == "tox.toml" else table(folder.data(source), "tool", "tox")
    settings = table(data, "env_run_base") | table(data, "env", name)
    if not settings:
        return None

    def words(command: Any) -> Iterator[str]:
        """Yield the words of a tox command in TOML form, with substitutions replaced by their defaults."""
        for word in command if isinstance(command, list) else []:
            yield from map(_substitute, strings(table(word).get("default", word)))

    found = {key: strings(settings.get(key)) for key in ("deps", "extras", "dependency_groups", "change_dir")}
    found["set_env"] = [
        f"{k}={_substitute(v)}" for k, v in table(settings, "set_env").items() if isinstance(v, str)
    ]
    commands = settings.get("commands")
    found["commands"] = [join(words(command)) for command in commands] if isinstance(commands, list) else []
    return source, found


def _tox_ini(folder: Folder, name: str) -> tuple[str, dict[str, list[str]]]:
    """The name of tox's INI file, and the lines of each setting of the environment `name`."""
    legacy = table(folder.data("pyproject.toml"), "tool", "tox").get("legacy_tox_ini")
    source = "tox.ini"
    if not folder.has(source):
        source = "pyproject.toml" if legacy else "setup.cfg"
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(str(legacy) if source == "pyproject.toml" else folder.text(source))
    except configparser.Error:
        return source, {}
    sections = [each for each in ("testenv", f"testenv:{name}") if parser.has_section(each)]
    aliases = {"setenv": "set_env", "changedir": "change_dir"}
    factors = set(name.split("-")) | ({"py"} if _TEST_ENV.fullmatch(name) else set())
    found = {}
    for key, text in (item for section in sections for item in parser.items(section)):
        text = re.sub(r"\{\[([^]]+)\](\w+)\}", lambda at: parser.get(at[1], at[2], fallback=""), text)
        lines = [line.partition(" #")[0].strip() for line in text.replace("\\\n", " ").splitlines()]
        chosen = [_substitute(line) for line in _for_factors(lines, factors) if line]
        found[aliases.get(key, key)] = chosen + (_always_needed(lines) if key == "deps" else [])
    found["extras"] = re.findall(r"[\w-]+", " ".join(found.get("extras", [])))
    return source, found if sections else {}


_CONDITION = re.compile(r"([\w!{},.-]+): +(.*)")


def _for_factors(lines: list[str], factors: set[str]) -> Iterator[str]:
    """Yield the lines of a tox setting that apply to an environment with these factors.

    A condition, as in `py312,!lint: line`, is checked and removed.
    """

    def holds(factor: str) -> bool:
        """True if the tox environment has this factor or, with `!` in front, lacks it."""
        return (factor.lstrip("!") in factors) != factor.startswith("!")

    for line in lines:
        if not (found := _CONDITION.fullmatch(line)):
            yield line
        elif any(all(map(holds, choice.split("-"))) for choice in found[1].split(",")):
            yield found[2]


def _always_needed(lines: list[str]) -> list[str]:
    """The packages that tox's `deps` pins under more than one condition, taken to be always needed."""
    counts: Counter[str] = Counter()
    for line in lines:
        conditional = _CONDITION.fullmatch(line)
        if conditional and (pinned := re.match(r"([\w.-]+) *[<>=~]", conditional[2])):
            counts[pinned[1]] += 1
    return [name for name, count in counts.items() if count > 1]


def _substitute(text: str) -> str:
    """Fill in tox's `{...}` substitutions with their defaults, or with UNKNOWN."""
    known = {"toxinidir": ".", "tox_root": ".", "envpython": "python", "env_python": "python", "/": "/"}

    def value(found: re.Match[str]) -> str:
        """The value of one tox substitution such as `{posargs:tests}`, or UNKNOWN."""
        kind, _, rest = found[1].partition(":")
        given = {"posargs": rest, "env": rest.partition(":")[2], "tty": ""}
        return (known | given).get(kind, UNKNOWN)

    for _ in range(3):
        text = re.sub(r"\{([^{}]*)\}", value, text)
    return text
