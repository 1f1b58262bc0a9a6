"""Reads the shell script of a workflow's `run` step: its calls, and what it writes to `$GITHUB_ENV`."""

import re
from collections.abc import Mapping

from agents.environments.workflows.expressions import INCOMPLETE
from agents.project.shell import MAX_SCRIPT, UNKNOWN, ShellCall, read_calls

WORKSPACE = "/github/workspace"  # stands for the runner's working folder

_WORKSPACE_VARIABLE = re.compile(r"\$(?:GITHUB_WORKSPACE\b|\{GITHUB_WORKSPACE\})")
_TO_ENV_FILE = r"""(?:>>|\| ?tee -a) ?"?\$\{?GITHUB_ENV\}?"?"""
_ECHO = re.compile(rf"(?m)^[ \t]*echo ([^\n]{{1,2000}}?){_TO_ENV_FILE}[ \t]*$")
_ECHO_GROUP = re.compile(
    rf"(?m)^[ \t]*\{{[ \t]*\n((?:[ \t]*echo [^\n]*+\n){{1,50}})[ \t]*\}} ?{_TO_ENV_FILE}"
)
_CURRENT_FOLDER = re.compile(r"\$(?:PWD\b|\{PWD\}|\(pwd\))")
# Words that mark a write, and the folder that it runs in, while the script is being read.
_EXPORT, _HERE = "remend-export", "/remend-here"


def script_calls(script: str, folder: str, env: Mapping[str, str]) -> list[ShellCall]:
    """The calls of a step's script. A variable that it does not set is UNKNOWN: any action may export one."""
    script = _WORKSPACE_VARIABLE.sub(WORKSPACE, script)
    unset = {}
    for name in dict.fromkeys(re.findall(r"\$\{?([A-Za-z_]\w*+)(?!:?-)", script[:MAX_SCRIPT])):
        extends_itself = re.search(rf"\b{name}=[^\n]{{0,200}}?\$\{{?{name}\b", script)
        if name not in env and not extends_itself:
            unset[name] = UNKNOWN
    return read_calls(script, folder, {**env, **unset})


def exported(script: str, folder: str, env: Mapping[str, str]) -> dict[str, str]:
    """The variables that a script writes to `$GITHUB_ENV`, by name.

    Only an unconditional `echo` gives a known value. With any other write, each name that the script assigns
    elsewhere is UNKNOWN, and the mapping is marked as incomplete.
    """
    ungrouped = _ECHO_GROUP.sub(lambda group: group[1].replace("\n", " >> $GITHUB_ENV\n"), script)
    marked = _ECHO.sub(lambda echo: f"{_EXPORT} {_CURRENT_FOLDER.sub(_HERE, echo[1])}", ungrouped)
    writes = []
    for call in script_calls(marked, folder, env):
        name, _, value = " ".join(call.args).partition("=")
        if call.program == _EXPORT and name.isidentifier():
            writes.append((name, value.replace(_HERE, call.folder)))
    if len(writes) == ungrouped.count("GITHUB_ENV"):
        return dict(writes)
    names = _assigned_names(script)
    certain = {name: value for name, value in writes if names.count(name) == 1}
    return possibly_exported(script) | certain


def possibly_exported(script: str) -> dict[str, str]:
    """Mark as UNKNOWN the variables that a script may give later steps, when it cannot be followed."""
    return dict.fromkeys(_assigned_names(script), UNKNOWN) | dict(INCOMPLETE)


def _assigned_names(script: str) -> list[str]:
    """The variable names that a script's text has before `=` or `<<`, with repeats."""
    return re.findall(r"\b([A-Za-z_]\w*+)(?:=|<<)", script)
