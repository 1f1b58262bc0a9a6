"""What Remend knows of test runners: how to narrow a run, and where their configuration is kept."""

import json
import posixpath
import re
from collections.abc import Sequence
from shlex import join

from agents.environments.folder import Folder, table
from agents.environments.toolchains import TOOLCHAINS, named
from agents.workspace.repository import Changes, File

_OPTIONS = r"(?: --?[\w:.=,/-]+)*"
_SCRIPT = r".*\.[cm]?[jt]sx?"

# A command's last part, the test files that it can be given, and the arguments that name one.
_NARROWINGS = (
    (
        rf"(?:python[\d.]* -m )?pytest(?P<options>{_OPTIONS})",
        r".*\.py",
        lambda path: f"./{path}" if path[0] == "-" else path,
    ),
    (rf"(?:npx )?(?:vitest(?: run)?|jest|mocha)(?P<options>{_OPTIONS})", _SCRIPT, lambda path: f"./{path}"),
    (rf"(?:node|tsx){_OPTIONS} --test{_OPTIONS}", _SCRIPT, lambda path: f"./{path}"),
    (rf"go test{_OPTIONS}(?= \./\.\.\.$)", r".*\.go", lambda path: f"./{posixpath.dirname(path)}"),
)


def narrowed(command: str, files: Sequence[str]) -> str:
    """A command that runs at least these test files, given from its folder. Where in doubt, the whole one."""
    if not files or "\n" in command:
        return command
    before, joint, last = command.rpartition(" && ")
    for pattern, kind, argument in _NARROWINGS:
        found = re.match(pattern, last)
        if (
            found
            and last[found.end() :] in ("", " ./...")
            and all(re.fullmatch(kind, path) for path in files)
        ):
            names = join(dict.fromkeys(map(argument, files)))
            if found.groupdict().get("options"):  # an option at the end could take a file for its value
                return f"{before}{joint}{last[: found.start('options')]} {names}{found['options']}"
            return f"{before}{joint}{found[0]} {names}"
    if re.fullmatch(rf"mvn{_OPTIONS} test{_OPTIONS}", last) and all(path.endswith(".java") for path in files):
        classes = ",".join(posixpath.basename(path).removesuffix(".java") for path in files)
        return f"{command} {join([f'-Dtest={classes}', '-Dsurefire.failIfNoSpecifiedTests=false'])}"
    return command


_WHOLE_FILES = (
    r"conftest\.py|\.?pytest\.(ini|toml)|(site|user)customize\.py|\.mocharc\.\w+|jest\.(config|setup)\.\w+"
    r"|vitest\.(config|workspace|setup)\.\w+|nextest\.toml|junit-platform\.properties|testng\.xml|CTestCustom\.cmake"
)
_PYTEST_SECTION = re.compile(r"(?ms)^\[(?:tool[.:])?pytest\b[^\n]*\].*?(?=^\[[\w.\[\"]|\Z)")


def is_runner_config(path: str) -> bool:
    """Whether this file can change which tests run, or how they are judged."""
    shared = r"setup\.cfg|tox\.ini|vite\.config\.\w+"
    return named(f"{_WHOLE_FILES}|{shared}", path) or any(named(t.markers, path) for t in TOOLCHAINS)


def restorations(baseline: Folder, patched: Folder) -> Changes:
    """The changes that give `patched` the baseline's runner configuration, and keep its dependencies."""
    repository = baseline.repository
    changes: Changes = {}
    for path in repository.changed_paths(baseline.tree, patched.tree):
        if named(_WHOLE_FILES, path):
            changes[path] = repository.read(baseline.tree, path)
        elif named(r"pyproject\.toml|setup\.cfg|tox\.ini", path):
            changes |= _restore_pytest(baseline, patched, path)
        elif named(r"package\.json", path):
            changes |= _restore_package(baseline, patched, path)
    return changes


def _restore_pytest(baseline: Folder, patched: Folder, path: str) -> Changes:
    old, new = (
        [part.strip() for part in _PYTEST_SECTION.findall(at.text(path))] for at in (baseline, patched)
    )
    if old != new:
        text = "\n".join([_PYTEST_SECTION.sub("", patched.text(path)), *old, ""])
        return {path: File(content=text.encode())}
    if table(baseline.data(path), "tool", "pytest") != table(patched.data(path), "tool", "pytest"):
        return {path: baseline.repository.read(baseline.tree, path)}  # it was set by dotted keys
    return {}


def _restore_package(baseline: Folder, patched: Folder, path: str) -> Changes:
    old, new = baseline.data(path), patched.data(path)
    if not (old and new):
        return {}
    restored = _with_keys(new, old, "jest|mocha")
    if scripts := _with_keys(table(new, "scripts"), table(old, "scripts"), "(pre|post)?test.*"):
        restored["scripts"] = scripts
    return {} if restored == new else {path: File(content=json.dumps(restored, indent=2).encode())}


def _with_keys(new: dict[str, object], old: dict[str, object], pattern: str) -> dict[str, object]:
    kept = {key: value for key, value in new.items() if not re.fullmatch(pattern, key)}
    return kept | {key: value for key, value in old.items() if re.fullmatch(pattern, key)}
