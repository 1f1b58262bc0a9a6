"""A task is a list of calls. Flattening follows them through Makefiles, Justfiles and shell scripts."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, takewhile

from agents.environments.config import Service
from agents.environments.folder import Folder
from agents.project.shell import UNKNOWN, Call, join_path

MAX_DEPTH = 8
MAX_CALLS = 500
MAX_VALUE = 2_000

# Variables that would point the tools elsewhere, write snapshots, or make output unreadable.
_UNWANTED = re.compile(
    r"PATH|HOME|CI|PREFIX|TMPDIR|LD_.*|(GITHUB|RUNNER|REMEND|PIP|UV|TOX|COVERAGE|YARN|NPM|CARGO|RUSTUP|INSTA)_.*|npm_.*"
    r"|GO(PATH|PROXY|FLAGS|BIN|CACHE|ROOT|OS|ARCH|TOOLCHAIN)|RUST(DOC)?FLAGS|(MAVEN|GRADLE)_(ARGS|OPTS)|JAVA_HOME"
    r"|CC|CXX|VIRTUAL_ENV|PYTEST_ADDOPTS|.*(COLORS?|_PROXY|SNAPSHOTS?|UPDATE.*|BLESS)"
)
_BUILDER = r"(g?make|just|(npm|pnpm|yarn) run) \w\S*|go generate|(pybabel|django-admin) compile\w*|cythonize"
_NO_BUILD = re.compile(
    r"(?i)install|sync|\bci\b|deploy|publish|release|upload|push|curl|wget|docker|apt|\bgo (get|mod)"
    r"|lint|format|fmt|check|valid|test|cover|bench|mypy|ruff|flake8|\bvet\b|\bdocs?\b|clean"
)

Unwrap = Callable[[Call, Folder], Sequence[Call] | None]
"""Given a call and the repository's root: the calls that it stands for, or None if it is no wrapper."""


@dataclass(frozen=True)
class Task:
    """One job of a workflow, or one target of a task runner."""

    calls: tuple[Call, ...]
    versions: Mapping[str, str] = field(default_factory=dict, hash=False)  # by the tool's name in workflows
    services: tuple[Service, ...] = field(default=(), hash=False)
    steps: tuple[
        tuple[Call, tuple[Call, ...]], ...
    ] = ()  # each as it is written, with the calls that it makes

    def builds_before(self, runner: Call, folder: Folder) -> list[str]:
        """The commands ahead of a test runner that make something from the repository's own files."""
        earlier = takewhile(lambda step: runner not in step[1], self.steps)
        return [
            step.text
            for step, calls in earlier
            if step.folder == folder.path
            and step.exact
            and _runs_own_code(step, folder)
            and not any(_NO_BUILD.search(call.text) for call in (step, *calls))
        ]


def flatten(calls: Iterable[Call], top: Folder, unwrap: Unwrap = lambda call, top: None) -> list[Call]:
    """The calls with each wrapper replaced by what it runs."""

    def visit(call: Call, depth: int) -> Iterator[Call | None]:
        yield None  # so that a wrapper counts towards the limit too
        found = (step(call, top) for step in (unwrap, _prefix, _make, _just, _script))
        inner = next((calls for calls in found if calls is not None), None)
        if inner is None:
            yield call
        elif depth < MAX_DEPTH:
            yield from (leaf for each in inner for leaf in visit(each, depth + 1))

    return list(filter(None, islice((leaf for call in calls for leaf in visit(call, 0)), 2 * MAX_CALLS)))


def shared_env(calls: Sequence[Call]) -> dict[str, str]:
    """The variables that all these calls have, and that are fit to pass on."""
    return {
        name: value
        for name, value in (calls[0].env if calls else {}).items()
        if all(call.env.get(name) == value for call in calls) and is_wanted(name, value)
    }


def is_wanted(name: str, value: str) -> bool:
    plain = re.fullmatch(r"[A-Za-z_]\w*", name) and not {UNKNOWN, "\0"} & {*value}
    return bool(plain) and len(value) <= MAX_VALUE and not _UNWANTED.fullmatch(name)


def source_of(calls: Iterable[Call]) -> str:
    return ", ".join(dict.fromkeys(name for call in calls for name in call.via))


def _runs_own_code(call: Call, folder: Folder) -> bool:
    script = call.args[:1] if call.matches(r"python[\d.]*|node|(ba)?sh") else call.words[:1]
    return call.matches(_BUILDER) or any(folder.has(join_path("", path)) for path in script)


def _prefix(call: Call, top: Folder) -> list[Call] | None:
    if call.matches("env|time|exec|nice|xvfb-run|command"):
        return call.inner(options="-u|-n|-s")
    return call.inner(options="-k|-s")[0].inner() if call.matches(r"timeout \d\S* \S+") else None


def _script(call: Call, top: Folder) -> list[Call] | None:
    by_shell = call.matches("sh|bash")
    if by_shell and (commands := call.values("-c", "-ec")):
        return call.script(commands[0], call.via[-1] if call.via else "")
    for started in call.inner() if by_shell else [call] if "/" in call.words[0] else []:
        text = top.text(path := join_path(call.folder, started.words[0]))
        wrapper = re.fullmatch("gradlew|mvnw|configure", started.program)
        if wrapper and by_shell:
            return [started]
        if text and not wrapper and (by_shell or re.match(r"#!.*\b(ba)?sh\b", text)):
            return call.script(text, path, started.args)
    return None


def _make(call: Call, top: Folder) -> list[Call] | None:
    if not call.matches("g?make"):
        return None
    call = call.at(next(iter(call.values("-C", "--directory")), ""))
    words = call.without("-.*", "-[CfjI]|--directory|--file").args
    given = dict(word.split("=", 1) for word in words if "=" in word)
    names = (join_path(call.folder, name) for name in ("GNUmakefile", "Makefile", "makefile"))
    if not (path := next(filter(top.has, names), None)):
        return None
    text = top.text(path).replace("\r\n", "\n").replace("\\\n", " ")
    variables = {"MAKE": "make", "CURDIR": ".", **call.env}
    for name, operator, value in re.findall(r"(?m)^(?:export +)?(\w+) *([:?]?)= *([^#\n]*)", text):
        if operator != "?" or name not in variables:
            variables[name] = value.strip()
    rules = re.findall(r"(?m)^([\w./ -]+):(?!=)([^#\n]*).*\n((?:\t.*\n?|#.*\n|\n)*)", text)
    calls = []
    for target in (word for word in words if "=" not in word):
        for _, needs, body in (rule for rule in rules if target in rule[0].split()):
            first = (need for need in _expand(needs, variables | given).split() if "=" not in need)
            calls += [call.with_words(["make", need, *map("=".join, given.items())]) for need in first]
            for line in body.splitlines():
                calls += call.script(_expand(line.lstrip("\t @+-"), variables | given), path)
    return calls


def _expand(text: str, variables: Mapping[str, str]) -> str:
    """A make function, such as `$(shell ...)`, is left for the shell's reader, which finds it unknown."""
    text = text.replace("$$", "\0")
    for _ in range(MAX_DEPTH):
        text = re.sub(r"\$[({](\w+)[)}]", lambda name: variables.get(name[1], ""), text[:MAX_VALUE])
    return text.replace("\0", "$")


def _just(call: Call, top: Folder) -> list[Call] | None:
    names = (join_path(call.folder, name) for name in ("justfile", "Justfile", ".justfile"))
    if call.program != "just" or not (path := next(filter(top.has, names), None)):
        return None
    text = top.text(path).replace("\r\n", "\n").replace("\\\n", " ")
    variables = dict(re.findall(r"""(?m)^(?:export )?([\w-]+) *:= *["'](.*)["'] *$""", text))
    calls = []
    for target in call.inner():
        rule = re.search(
            rf"(?m)^@?{re.escape(target.words[0])}((?: [^:\n]*)?):(?!=)(.*)\n((?:[ \t]+.*\n?|\n)*)", text
        )
        if not rule:
            continue
        parameters = re.findall(r"""(\w+)(?:=["']([^"']*)["'])?""", rule[1])
        given = dict(zip(dict(parameters), target.args, strict=False))
        body = _interpolate(re.sub(r"(?m)^\s*[@-]*", "", rule[3]), variables | dict(parameters) | given)
        calls += [replace(call, words=("just", need)) for need in re.findall(r"[\w-]+", rule[2])]
        calls += call.script(body, path, target.args)
    return calls


def _interpolate(text: str, values: Mapping[str, str]) -> str:
    return re.sub(r"\{\{ *(.*?) *\}\}", lambda name: values.get(name[1], UNKNOWN), text)
