"""A task is the list of calls that a CI job makes. `flatten` follows calls into scripts and task runners."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from agents.environments.config import Service
from agents.environments.tree_folder import Folder
from agents.environments.workflows.makefiles import just_calls, make_calls
from agents.project.shell import CHECKOUT, UNKNOWN, ShellCall, join_path

MAX_DEPTH = 8
MAX_CALLS = 500
MAX_VALUE = 2_000

# Variables that would point the tools elsewhere, write snapshots, or make output unreadable.
_UNWANTED = re.compile(
    r"PATH|HOME|CI|PREFIX|TMPDIR|LD_.*|(GITHUB|RUNNER|REMEND|PIP|UV|TOX|COVERAGE|YARN|NPM|CARGO|RUSTUP|INSTA)_.*|npm_.*"
    r"|GO(PATH|PROXY|FLAGS|BIN|CACHE|ROOT|OS|ARCH|TOOLCHAIN)|RUST(DOC)?FLAGS|(MAVEN|GRADLE)_(ARGS|OPTS)|JAVA_HOME"
    r"|CC|CXX|VIRTUAL_ENV|PYTEST_ADDOPTS|.*(COLORS?|_PROXY|SNAPSHOTS?|UPDATE.*|BLESS)"
)
_BUILD_COMMAND = (
    r"(g?make|just|(npm|pnpm|yarn) run) \w\S*|go generate|(pybabel|django-admin) compile\w*|cythonize"
)
_NOT_A_BUILD = re.compile(
    r"(?i)install|sync|\bci\b|deploy|publish|release|upload|push|curl|wget|docker|apt|\bgo (get|mod)"
    r"|lint|format|fmt|check|valid|test|cover|bench|mypy|ruff|flake8|\bvet\b|\bdocs?\b|clean"
)

Unwrap = Callable[[ShellCall, Folder], Sequence[ShellCall] | None]
"""Given a call and the repository's root, returns the calls that it makes. None if it is not a wrapper."""


@dataclass(frozen=True)
class WorkflowTask:
    """One job of a workflow, or one target of a task runner."""

    calls: tuple[ShellCall, ...]
    versions: Mapping[str, str] = field(default_factory=dict, hash=False)  # by the tool's name in workflows
    version_files: Mapping[str, str] = field(default_factory=dict, hash=False)  # such as `.nvmrc`, by tool
    services: tuple[Service, ...] = field(default=(), hash=False)
    # Each call as the workflow has it, with the calls that it leads to.
    steps: tuple[tuple[ShellCall, tuple[ShellCall, ...]], ...] = ()

    def builds_before(self, runner: ShellCall, folder: Folder) -> list[str]:
        """The commands of the job's steps before `runner` that build with the repository's own scripts.

        Only steps in `folder` count, and none that looks like an install, a check, a test or a release.
        """
        builds = []
        for step, calls in self.steps:
            if runner in calls:
                break
            is_own = step.folder == folder.path and step.exact and _runs_own_code(step, folder)
            if is_own and not any(_NOT_A_BUILD.search(call.text) for call in (step, *calls)):
                builds.append(step.text)
        return builds


def flatten(
    calls: Iterable[ShellCall], top: Folder, unwrap: Unwrap = lambda call, top: None
) -> list[ShellCall]:
    """Replace each wrapper, such as `make test` or a shell script, with the calls that it makes.

    This is recursive, and calls past the limits on depth and number are dropped. `unwrap` knows more
    wrappers.
    """

    def visit(call: ShellCall, depth: int) -> Iterator[ShellCall | None]:
        """Yield None for this call, then the call itself or, for a wrapper, what its inner calls yield."""
        yield None  # so that a wrapper counts towards the limit too
        for expand in (unwrap, _prefixed_call, make_calls, just_calls, _script_calls):
            if (inner := expand(call, top)) is not None:
                break
        if inner is None:
            yield call
        elif depth < MAX_DEPTH:
            for each in inner:
                yield from visit(each, depth + 1)

    visited = (leaf for call in calls for leaf in visit(call, 0))
    return [leaf for leaf in islice(visited, 2 * MAX_CALLS) if leaf]


def shared_env(calls: Sequence[ShellCall]) -> dict[str, str]:
    """The environment variables that all these calls share, less those that tests should not get."""
    return {
        name: value
        for name, value in (calls[0].env if calls else {}).items()
        if all(call.env.get(name) == value for call in calls) and is_wanted(name, value)
    }


def is_wanted(name: str, value: str) -> bool:
    """Whether tests should get a variable: its value is known, and it does not redirect the tools."""
    plain = re.fullmatch(r"[A-Za-z_]\w*", name) and not {UNKNOWN, "\0"} & {*value}
    return bool(plain) and len(value) <= MAX_VALUE and not _UNWANTED.fullmatch(name)


def with_relative_paths(call: ShellCall) -> ShellCall:
    """Replace CHECKOUT in a call's words with the path from the call's folder to the repository's root."""
    if not any(CHECKOUT in word for word in call.words):
        return call
    root = posixpath.relpath("/", f"/{call.folder}")
    words: list[str] = []
    for word in call.words:
        text = word.replace(f"{CHECKOUT}/", f"{root}/" if call.folder or not words else "")
        words.append(type(word)(text.replace(CHECKOUT, root) or root))  # a Glob stays a Glob
    return call.with_words(words)


def source_of(calls: Iterable[ShellCall]) -> str:
    """The files that led to these calls, for people to read."""
    return ", ".join(dict.fromkeys(name for call in calls for name in call.via))


def _runs_own_code(call: ShellCall, folder: Folder) -> bool:
    """True if the call runs a script in the repository, or a build task such as `make X` or `npm run X`."""
    script = call.args[:1] if call.matches(r"python[\d.]*|node|(ba)?sh") else call.words[:1]
    return call.matches(_BUILD_COMMAND) or any(folder.has(join_path("", path)) for path in script)


def _prefixed_call(call: ShellCall, top: Folder) -> list[ShellCall] | None:
    """The command that follows a prefix such as `env` or `timeout 60`. None if the call has none."""
    if call.matches("env|time|exec|nice|xvfb-run|command"):
        return call.inner(options="-u|-n|-s")
    return call.inner(options="-k|-s")[0].inner() if call.matches(r"timeout \d\S* \S+") else None


def _script_calls(call: ShellCall, top: Folder) -> list[ShellCall] | None:
    """The calls of `sh -c`, or of a shell script in the repository. None for any other call.

    The scripts `gradlew`, `mvnw` and `configure` are not read.
    """
    by_shell = call.matches("sh|bash")
    if by_shell and (commands := call.values("-c", "-ec")):
        return call.script(commands[0], call.via[-1] if call.via else "")
    if not by_shell and "/" not in call.words[0]:
        return None
    for started in call.inner() if by_shell else [call]:
        path = join_path(call.folder, started.words[0])
        text = top.text(path)
        wrapper = re.fullmatch("gradlew|mvnw|configure", started.program)
        if wrapper and by_shell:
            return [started]
        if text and not wrapper and (by_shell or re.match(r"#!.*\b(ba)?sh\b", text)):
            return call.script(text, path, started.args)
    return None
