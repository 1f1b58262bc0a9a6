"""Reads what the scripts of a package.json would run, and tells test runners from linters and builds."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from agents.environments.tree_folder import Folder, table
from agents.project.shell import ShellCall

RUNNER = r"vitest|jest|_?mocha|ava|tap|uvu|tape|(react-scripts|craco) test|(node|tsx)( \S+)*? --test"
CHECK_NAME = (
    r"(.*[:_-])?(lint|eslint|tsc|tsd|types?|type-?check|type-?tests?|check|check-?types|prettier|format)"
    r"([:_-].*)?"
)
_LINTER = (
    r"(es|ox)?lint|prettier|biome|xo|standard|tslint|stylelint|tsd|check-dts|attw|publint|knip|size-limit|dtslint"
    r"|(vue-)?tsc( \S+)* --noEmit"
)
_MANAGER_OPTIONS = "-[wFC]|--(workspace|filter|prefix|dir|cwd)"
_NOT_SCRIPTS = "install|i|ci|add|remove|up|update|pack|publish|link|config|set|audit|dlx|version|cache|dedupe"
_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/|,(?=\s*[}\]])', re.DOTALL)


def scripts_of(folder: Folder) -> dict[str, str]:
    """The `scripts` of the folder's package.json, by name."""
    return {name: str(text) for name, text in table(folder.data("package.json"), "scripts").items()}


def script_names(call: ShellCall) -> list[str]:
    """The names of the package.json scripts that led to a call, the outermost first."""
    return [found[1] for source in call.via if (found := re.search(r"package\.json \((.*)\)$", source))]


def is_check(call: ShellCall, folder: Folder) -> bool:
    """Whether a call is a linter or a type check, judged by its program or by its script's name."""
    if call.matches(RUNNER):
        return False
    if call.matches(_LINTER) or any(re.fullmatch(CHECK_NAME, name) for name in script_names(call)):
        return True
    is_bare_tsc = call.program == "tsc" and not call.args
    return is_bare_tsc and bool(table(tsconfig(folder, "tsconfig.json"), "compilerOptions").get("noEmit"))


def tsconfig(folder: Folder, path: str) -> dict[str, Any]:
    """Parse a JSON file that may have comments and trailing commas. Missing or invalid, it gives {}."""
    text = folder.text(path)
    for _ in range(2):  # a comma may stand before a comment
        text = _COMMENT.sub(lambda found: found[1] or "", text)
    try:
        return table(json.loads(text))
    except (ValueError, RecursionError):
        return {}


def unwrap(call: ShellCall, top: Folder) -> Sequence[ShellCall] | None:
    """The calls that a package script or a wrapper such as npx makes, or None if this call is neither."""
    if call.matches("npx|pnpx|cross-env(-shell)?|nyc|c8"):
        options = r"-[prxn]|--(package|reporter|exclude|include|require|extension|lines|branches|functions)"
        return [] if call.matches("(nyc|c8) (report|check-coverage)") else call.inner(options=options)
    if call.matches("run-[sp]|npm-run-all2?"):
        scripts = scripts_of(top.at(call.folder))
        names = [name for word in call.args for name in scripts if fnmatchcase(name, word)]
        return [call.with_words(["npm", "run", name]) for name in names]
    if call.matches(r"node --run \S+"):
        return [call.with_words(["npm", "run", *call.args[1:]])]
    if "node_modules/.bin/" in call.words[0]:
        return [call.with_words([call.program, *call.args])]
    return _run_script(call, top) if call.matches("npm|pnpm|yarn") else None


def _run_script(call: ShellCall, top: Folder) -> Sequence[ShellCall] | None:
    """The calls that `npm run NAME`, `npm exec` or the like in pnpm or Yarn makes.

    None for a built-in command such as `install`, and for a run in a workspace's members, which are separate
    projects.
    """
    workspace_option = r"-r|-ws|-[wF]|--(workspaces?|recursive|filter)(=.*)?|workspaces?"
    own = call.args[: call.args.index("--")] if "--" in call.args else call.args
    inner = call.at("".join(call.values("--prefix", "--dir", "--cwd")[:1])).inner(options=_MANAGER_OPTIONS)
    if (
        not inner
        or inner[0].matches(_NOT_SCRIPTS)
        or any(re.fullmatch(workspace_option, word) for word in own)
    ):
        return None
    if inner[0].matches("exec"):
        return inner[0].inner()
    inner = inner[0].inner() if inner[0].matches("run|run-script") else inner
    return [leaf for each in inner for leaf in _script(each, top.at(each.folder), call.program)]


def _script(call: ShellCall, folder: Folder, manager: str) -> Sequence[ShellCall]:
    """The calls of the package script that `call` names, with those of its `pre` and `post` scripts.

    A `/^prefix/` pattern gives a `run` call for each matching script. An unknown name gives nothing for npm,
    and the call itself for pnpm and Yarn.
    """
    scripts, name = scripts_of(folder), call.words[0]
    if pattern := re.fullmatch(r"/\^([\w:-]+)(?:\.\*)?/", name):
        return [
            replace(call, words=(manager, "run", each)) for each in scripts if each.startswith(pattern[1])
        ]
    if name not in scripts:
        return [] if manager == "npm" else [call]  # pnpm and Yarn run an installed program of that name
    given = call.args if manager != "npm" or "--" in call.args else ()
    arguments = call.with_words(word for word in given if word != "--").text
    calls: list[ShellCall] = []
    for each in (f"pre{name}", name, f"post{name}"):
        if each in scripts:
            text = f"{scripts[each]} {arguments if each == name else ''}"
            calls += call.script(text, f"{folder.full('package.json')} ({each})")
    return calls
