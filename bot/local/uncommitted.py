"""When a repair starts from a named commit, its test command must not need files that the commit lacks."""

import re
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from agents.errors import InputError
from agents.project.commands import CommandUsage
from agents.project.paths import is_test
from agents.text import printable
from merge.languages import language_for

MAX_NAMED = 5


def require_committed(
    command: str, base: str, root: Path, edited: list[str], committed: Collection[str]
) -> str | None:
    """Raise InputError if the test command names a test or script that is not committed at `base`.

    Otherwise returns a warning that lists any other uncommitted tests, or None.
    """
    present = [path for path in edited if (root / path).is_file()]
    tests = [path for path in present if is_test(path) and _is_code(path)]
    scripts = [path for path in present if path not in committed and _is_code(path)]
    paths = {path.removeprefix(f"{root}/") for path in CommandUsage.read(command).paths}
    words = set(re.findall(r"[\w./-]*\w", command))
    named = [path for path in {*tests, *scripts} if _is_named(path, paths, words, committed)]
    if named:
        needed = _list_paths(named)
        raise InputError(
            f"--test needs {needed}, but the repair starts from {base}: commit that, or omit --base"
        )
    return f"The repair starts from {base}, so it does not see: {_list_paths(tests)}" if tests else None


def _is_code(path: str) -> bool:
    """True if the path looks like source code or a script: a known language, shell, or no extension."""
    name = PurePosixPath(path)
    return bool(language_for(path)) or name.suffix in (".sh", ".bats") or "." not in name.name


def _is_named(path: str, paths: set[str], words: set[str], committed: Collection[str]) -> bool:
    """True if a command with these `paths` and `words` refers to the file at `path`.

    It may do so by the path, by a folder that the commit lacks, as a module, or by a test's bare name.
    """
    file = PurePosixPath(path)
    if path in paths:
        return True
    for folder in map(str, file.parents[:-1]):
        if folder in paths and not any(other.startswith(f"{folder}/") for other in committed):
            return True
    module = str(file.with_suffix("")).replace("/", ".")
    if "." in module and any(f"{word}.".startswith(f"{module}.") for word in words):
        return True
    return is_test(path) and file.stem not in ("test", "tests") and bool({file.stem, file.name} & words)


def _list_paths(paths: list[str]) -> str:
    """List the first few paths in sorted order, followed by "and N more" if there are others."""
    more = f" and {len(paths) - MAX_NAMED:,} more" if len(paths) > MAX_NAMED else ""
    return printable(", ".join(sorted(paths)[:MAX_NAMED])) + more
