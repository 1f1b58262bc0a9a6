"""Reads shell text into the simple commands that it would run. Nothing here runs anything.

Remend takes only these words from a repository's scripts, quoted again, and never the text itself.
"""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from tree_sitter import Node
from tree_sitter_language_pack import get_parser

UNKNOWN = "\ue000"  # stands, inside a word, for a value that is known only when the command runs
CHECKOUT = "{remend-checkout}"  # in a variable's value, stands for the absolute path of the checkout
MAX_SCRIPT = 50_000
MAX_NESTING = 50

_VARIABLE = re.compile(r"""'[^']*'|\\.|\$(?:([A-Za-z_]\w*|\d)|\{(\w+)(?::?-([^{}]*))?\}|[({@*$?])|`""")
_SAFE_GLOB = re.compile(r"[\w@%+=:,./*?{}\[\]-]+")
_ASSIGNMENT = re.compile(r"(?s)([A-Za-z_]\w*)=(.*)")


class Glob(str):
    """A word that the shell is to expand."""


@dataclass(frozen=True)
class ShellCall:
    """One simple command: its words, the folder that it runs in, and its environment variables."""

    words: tuple[str, ...]
    folder: str = ""  # from the repository's root
    env: Mapping[str, str] = field(default_factory=dict, hash=False)
    via: tuple[str, ...] = ()  # the files that led to it

    @property
    def program(self) -> str:
        """The name of the program that the call runs, without its folder."""
        return posixpath.basename(self.words[0])

    @property
    def args(self) -> tuple[str, ...]:
        """The words after the program."""
        return self.words[1:]

    @property
    def text(self) -> str:
        """The call's words as shell text, quoted except for globs, and without its variables."""
        return " ".join(word if isinstance(word, Glob) else shlex.quote(word) for word in self.words)

    @property
    def exact(self) -> bool:
        """True if every word is known, so that none depends on a value that exists only at run time."""
        return not any(UNKNOWN in word for word in self.words)

    def matches(self, pattern: str) -> bool:
        """Whether a regular expression matches the program's name and first arguments, as whole words."""
        return bool(re.match(f"(?:{pattern})(?: |$)", " ".join([self.program, *self.args])))

    def with_words(self, words: Iterable[str]) -> "ShellCall":
        """A copy of the call with other words, and the same folder, variables and sources."""
        return replace(self, words=tuple(words))

    def values(self, *options: str) -> list[str]:
        """The values given to these options, as `--option value`, `--option=value` or `-ovalue`."""
        found = []
        for word, following in zip(self.args, [*self.args[1:], None], strict=False):
            for option in options:
                if word == option and following is not None:
                    found.append(following)
                elif word.startswith(f"{option}=") or (len(option) == 2 and word[:2] == option != word):
                    found.append(word[len(option) :].removeprefix("="))
        return found

    def without(self, flags: str, options: str = "(?!)") -> "ShellCall":
        """Return a copy of the call without the arguments that match the patterns `flags` or `options`.

        One that matches `options` loses its value too, whether that is the next word or follows an `=`.
        """
        words, skip = [self.words[0]], False
        for word in self.args:
            if skip and not word.startswith("-"):
                skip = False
                continue
            skip = bool(re.fullmatch(options, word))
            if not (skip or re.fullmatch(f"(?s)(?:{flags})|(?:{options})=.*", word)):
                words.append(word)
        return self.with_words(words)

    def inner(self, skip: int = 1, options: str = "(?!)") -> list["ShellCall"]:
        """Return the command that this one wraps, as `env` or `timeout` does, in a list of one or of none.

        It is what follows the first `skip` words, any options, and any `NAME=value` words, which join its
        `env`. An option that matches the pattern `options` takes a value.
        """
        words, env = list(self.words[skip:]), dict(self.env)
        while words and (words[0].startswith("-") or _ASSIGNMENT.fullmatch(words[0])):
            if assignment := _ASSIGNMENT.fullmatch(words[0]):
                env[assignment[1]] = assignment[2]
            del words[: 2 if re.fullmatch(options, words[0]) else 1]
        return [replace(self, words=tuple(words), env=env)] if words else []

    def script(self, text: str, source: str, args: Sequence[str] = ()) -> list["ShellCall"]:
        """Parse a script that this call starts into calls, which inherit its folder and variables.

        `source`, the file that the script came from, is added to each call's `via`.
        """
        via = tuple(dict.fromkeys([*self.via, source]))
        return [replace(call, via=via) for call in read_calls(text, self.folder, self.env, args)]

    def at(self, folder: str) -> "ShellCall":
        """A copy of the call that runs in this folder, given relative to its current one."""
        return replace(self, folder=join_path(self.folder, folder))


def join_path(folder: str, path: str) -> str:
    """Join and normalise a folder and a path. The repository's root is ""."""
    joined = posixpath.normpath(posixpath.join(folder, path))
    return "" if joined == "." else joined


def read_calls(
    text: str, folder: str = "", env: Mapping[str, str] | None = None, args: Sequence[str] = ()
) -> list[ShellCall]:
    """Parse shell text into the commands that run when all goes well.

    Those under an `if`, in a loop, or after a pipe or `||` are left out. An overlong text gives none.
    """
    if len(text) > MAX_SCRIPT:
        return []
    return list(_ShellReader(folder, dict(env or {}), args).walk(_parse(text), 0))


def every_call(text: str, folder: str = "") -> list[ShellCall]:
    """Parse shell text into every command that it may run, in any branch, loop or pipe.

    A call's redirections follow its words, as in `echo a > b`. An `if`, a `for` and a `[` test are calls too,
    and text that cannot be read is a call of UNKNOWN.
    """
    return list(_FullShellReader(folder, {}, [UNKNOWN]).walk(_parse(text), 0))


def plain_chain(text: str) -> list[ShellCall] | None:
    """Parse one simple command, or several joined by `&&`, into calls that `chain_text` can rebuild.

    Returns None for anything more, such as a pipe, a redirection, a `$`, a `cd` or several lines.
    """
    if len(text) > MAX_SCRIPT or re.search(r"[\n$`~]|\bcd ", text):
        return None
    root = _parse(text)
    if root.has_error:
        return None
    nodes = [root]
    while nodes:
        node = nodes.pop()
        if node.type in ("program", "list"):
            nodes += node.children
        elif node.type not in ("command", "&&") or any("redirect" in part.type for part in node.children):
            return None
    return read_calls(text)


def chain_text(calls: Iterable[ShellCall]) -> str:
    """Join calls with `&&` into one shell command, each with its environment variables in front."""

    def text(call: ShellCall) -> str:
        """One call as shell text, with its variable assignments in front."""
        return " ".join([*(f"{name}={shlex.quote(value)}" for name, value in call.env.items()), call.text])

    return " && ".join(map(text, calls))


def _parse(text: str) -> Node:
    """Parse shell text with tree-sitter's Bash grammar, and return the root node."""
    return get_parser("bash").parse(text.replace("\r\n", "\n").encode(errors="replace")).root_node


class _ShellReader:
    """Walks a script's syntax tree along its main path, tracking the current folder and variables."""

    UNSET = ""
    """The value of a variable that the text does not set."""

    def __init__(self, folder: str, env: dict[str, str], args: Sequence[str]) -> None:
        self._folder = folder
        self._env = env
        self._args = args
        self._local = {str(number): value for number, value in enumerate(args, 1)}
        self._pushed: list[str] = []  # the folders that `popd` returns to

    def _subshell(self) -> Self:
        """A reader that starts with this one's folder and variables, and whose changes do not come back."""
        inner = type(self)(self._folder, dict(self._env), self._args)
        inner._local, inner._pushed = dict(self._local), list(self._pushed)
        return inner

    def walk(self, node: Node, depth: int) -> Iterator[ShellCall]:
        """Yield the calls that a syntax node runs unconditionally, and note the variables it sets."""
        parts = node.named_children if depth < MAX_NESTING else []
        if node.type == "command":
            yield from self._command(node)
        elif node.type == "variable_assignment":
            self._local |= self._assigned([node])
        elif node.type == "declaration_command":
            self._env |= self._assigned(parts)
        elif node.type == "subshell":
            inner = self._subshell()
            yield from (call for part in parts for call in inner.walk(part, depth + 1))
        elif node.type in ("program", "list", "compound_statement", "pipeline", "redirected_statement"):
            first_only = node.type in ("pipeline", "redirected_statement")
            if first_only or any(child.type == "||" for child in node.children):
                parts = parts[:1]
            for part in parts:
                yield from self.walk(part, depth + 1)

    def _command(self, node: Node) -> Iterator[ShellCall]:
        """Yield the call of a simple command's node. `cd`, `pushd` and `popd` change the folder instead."""
        parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
        words = [word for part in parts for word in self._words(part)]
        if words[:1] == ["pushd"]:
            self._pushed.append(self._folder)
        if words[:1] in (["cd"], ["pushd"]):
            self._folder = join_path(self._folder, words[-1])
        elif words[:1] == ["popd"] and self._pushed:
            self._folder = self._pushed.pop()
        elif words:
            yield ShellCall(tuple(words), self._folder, self._env | self._assigned(node.named_children))

    def _assigned(self, nodes: list[Node]) -> dict[str, str]:
        """The names and values that the variable assignments among these nodes set."""
        texts = (" ".join(self._words(node)) for node in nodes if node.type == "variable_assignment")
        return {found[1]: str(found[2]) for found in map(_ASSIGNMENT.fullmatch, texts) if found}

    def _words(self, node: Node) -> Sequence[str]:
        """Return the words that a syntax node expands to, with variables filled in and quotes removed.

        `$@` gives the script's arguments, a glob stays unexpanded as a `Glob`, and unreadable text is
        UNKNOWN.
        """
        raw = (node.text or b"").decode(errors="replace")
        if raw.strip('"') in ("$@", "${@}", "$*"):
            return self._args
        if _SAFE_GLOB.fullmatch(raw) and re.search(r"[*?]|\{.*,", raw):
            return [Glob(raw)]
        try:
            words = shlex.split(_VARIABLE.sub(self._value, raw))
        except ValueError:
            return [UNKNOWN]
        return [" ".join(words)] if "$(" in raw and UNKNOWN in "".join(words) else words

    def _value(self, found: re.Match[str]) -> str:
        """Return the replacement for one `$` expansion: the variable's value, its default, or `UNSET`.

        A command substitution or a variable that the runner provides gives UNKNOWN. The workspace and current
        folder give relative paths. Single-quoted and escaped text is returned unchanged.
        """
        name = found[1] or found[2]
        if not name:
            return found[0] if found[0][0] in "'\\" else UNKNOWN
        if name in ("GITHUB_WORKSPACE", "PWD", "INIT_CWD"):
            return posixpath.relpath("/", f"/{self._folder}") if name == "GITHUB_WORKSPACE" else "."
        provided = UNKNOWN if re.match(r"GITHUB_|RUNNER_|npm_|HOME$|PATH$", name) else self.UNSET
        return (self._env | self._local).get(name) or found[3] or provided


class _FullShellReader(_ShellReader):
    """A reader that yields every call that a script may make, in any branch, loop or pipe."""

    UNSET = UNKNOWN

    def walk(self, node: Node, depth: int) -> Iterator[ShellCall]:
        """Yield every call in and below a syntax node, and a call of UNKNOWN for what cannot be read."""
        if node.is_error or depth >= MAX_NESTING or (depth == 0 and node.has_error):
            yield ShellCall((UNKNOWN,), self._folder)
        reader = self._subshell() if node.type == "subshell" else self
        for part in node.named_children if depth < MAX_NESTING else []:
            calls = list(reader.walk(part, depth + 1))
            if node.type == "redirected_statement" and part == node.child_by_field_name("body"):
                last = calls.pop() if calls else ShellCall((":",), self._folder)
                calls.append(last.with_words([*last.words, *self._redirections(node)]))
            yield from calls
        yield from self._own_calls(node)

    def _own_calls(self, node: Node) -> Iterator[ShellCall]:
        """Yield the call of this node itself, if it is a command, `if`, `for` or test; note assignments."""
        if node.type == "command":
            for call in self._command(node):
                yield call.with_words([*call.words, *self._redirections(node)])
        elif node.type == "declaration_command":
            self._env |= self._assigned(node.named_children)
        elif node.type == "variable_assignment":
            self._local |= self._assigned([node])
        elif node.type in ("if_statement", "for_statement", "test_command"):
            values = [word for part in node.children_by_field_name("value") for word in self._words(part)]
            yield ShellCall((node.children[0].type, *values), self._folder)

    def _redirections(self, node: Node) -> Iterator[str]:
        """Yield each redirection's operator and file. One that joins streams, as `2>&1`, is left out."""
        for part in node.children:
            operator = next((child.type for child in part.children if not child.is_named), "")
            if part.type.endswith("_redirect") and "&" not in operator[1:]:
                yield operator
                for target in part.children_by_field_name("destination"):
                    yield from self._words(target)
