"""Which programs and files a shell command uses."""

import posixpath
import re
from dataclasses import dataclass
from itertools import dropwhile

from agents.project.shell import ShellCall, every_call, join_path

# These need nothing installed and no service started.
_PLAIN = """
    : [ [[ awk cat cp cut diff echo exit false file find for git grep head if ls mkdir mv nl
    printf pwd rg rm sed set sleep sort stat tail tee test touch tr tree true uniq wc
"""
_LEADING = re.compile(r"\w+=.*|env|time|timeout|exec|nice|xargs|sh|bash|-.*|\d+[sm]?")
_INTERPRETER = r"(?:ba|da|z)?sh|source|\.|python[\d.]*|node|bun|tsx|ruby|perl|php"


@dataclass(frozen=True)
class CommandUsage:
    """The programs and paths that a shell command mentions. It decides installs, so errs towards more."""

    programs: tuple[str, ...]  # by name, except standard tools such as `cat`
    paths: tuple[str, ...]  # every word as a path from the repository's root, whether or not it is one

    @classmethod
    def read(cls, text: str, folder: str = "") -> "CommandUsage":
        """Parse a shell command that runs in `folder`, and collect the programs and paths it mentions."""
        programs, paths = [], []
        for call in every_call(text, folder):
            words = list(dropwhile(_LEADING.fullmatch, call.words))
            if call.folder != folder:
                paths.append(call.folder or ".")
            if not words:
                continue
            programs.append(posixpath.basename(words[0]))
            program_is_path = "." in words[0] or "/" in words[0]
            for word in words if program_is_path else words[1:]:
                paths.append(join_path(call.folder, word.partition("::")[0].removesuffix("/...")) or ".")
        return cls(tuple(name for name in programs if name not in _PLAIN.split()), tuple(paths))


def script_of(call: ShellCall) -> str:
    """The file that a call runs: its program, or the script that it gives to an interpreter.

    The path is from the repository's root. It may be no file of the repository, as for `ls`.
    """
    inner = call.inner() if call.matches(_INTERPRETER) else []
    return join_path(call.folder, (inner[0] if inner else call).words[0])
