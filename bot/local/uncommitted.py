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
    """Refuse a command that names an uncommitted test or script. Returns a warning about other such tests."""
    present = [path for path in edited if (root / path).is_file()]
    tests = [path for path in present if is_test(path) and _is_code(path)]
    scripts = [path for path in present if path not in committed and _is_code(path)]
    paths = {path.removeprefix(f"{root}/") for path in CommandUsage.read(command).paths}
    words = set(re.findall(r"[\w./-]*\w", command))
    named = [path for path in {*tests, *scripts} if _is_named(path, paths, words, committed)]
    if named:
        raise InputError(
            f"--test needs {_some(named)}, but the repair starts from {base}: commit that, or omit --base"
        )
    return f"The repair starts from {base}, so it does not see: {_some(tests)}" if tests else None


def _is_code(path: str) -> bool:
    name = PurePosixPath(path)
    return bool(language_for(path)) or name.suffix in (".sh", ".bats") or "." not in name.name


def _is_named(path: str, paths: set[str], words: set[str], committed: Collection[str]) -> bool:
    """By its path, by a folder that the commit lacks, as a module, or by a test's bare name."""
    file = PurePosixPath(path)
    folders = [f"{folder}/" for folder in map(str, file.parents[:-1]) if folder in paths]
    if path in paths or any(not any(other.startswith(f) for other in committed) for f in folders):
        return True
    module = str(file.with_suffix("")).replace("/", ".")
    if "." in module and any(f"{word}.".startswith(f"{module}.") for word in words):
        return True
    return is_test(path) and file.stem not in ("test", "tests") and bool({file.stem, file.name} & words)


def _some(paths: list[str]) -> str:
    more = f" and {len(paths) - MAX_NAMED:,} more" if len(paths) > MAX_NAMED else ""
    return printable(", ".join(sorted(paths)[:MAX_NAMED])) + more
