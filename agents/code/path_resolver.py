"""Maps a path from someone else's machine, or a module's name, to the repository's own files."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

from agents.project.paths import is_installed
from merge.languages import language_for

_COMPILED = re.compile(r"\.[cm]?js$")
_PACKAGE_FILES = ("__init__", "index", "mod", "lib")


class PathResolver:
    """Finds the repository files that a path or a dotted module name may refer to."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._files: dict[str, list[str]] = defaultdict(list)
        self._modules: dict[str, list[str]] = defaultdict(list)
        for path in paths:
            self._files[path.rpartition("/")[2].lower()].append(path)
            self._modules[_module(path)[-1]].append(path)

    def file(self, mention: str) -> dict[str, float]:
        """Return the repository files that a mentioned path may mean, each with a confidence from 0 to 1.

        Of the files with that name, those that share the most trailing folders split the confidence. A `.js`
        name may mean a TypeScript file. A bare word with no extension matches nothing, unless like
        `Makefile`.
        """
        mention = mention.replace("\\", "/")
        parts = [part for part in mention.lower().split("/") if part not in ("", ".", "..")]
        if not parts or ("." not in parts[-1] and len(parts) == 1 and not mention.endswith("file")):
            return {}
        candidates = self._files.get(parts[-1], [])
        if not candidates and _COMPILED.search(parts[-1]):
            stem = _COMPILED.sub("", parts[-1])
            candidates = [
                path for end in ("ts", "tsx", "mts") for path in self._files.get(f"{stem}.{end}", [])
            ]
        shared = {path: 1 + _shared(parts[:-1], path.lower().split("/")[:-1]) for path in candidates}
        most = max(shared.values(), default=0)
        best = [path for path in shared if shared[path] == most]
        best = [path for path in best if path.count("/") + 1 == most] or best
        if most > 1 or len(parts) == 1:
            sure = 1.0
        elif is_installed(mention):
            sure = 0.1  # Another project's utils.py, most likely.
        else:
            sure = 1.0 if best and "/" not in best[0] else 0.3
        return dict.fromkeys(best, sure / max(len(best), 1))

    def module(self, parts: Sequence[str]) -> dict[str, float]:
        """Return the files that a dotted name may be in, with confidences: a/b.py for `a.b.Thing`."""
        lower = [part.lower() for part in parts]
        for length in range(len(lower), 1, -1):
            candidates = self._modules.get(lower[length - 1], [])
            shared = {path: _shared(lower[:length], _module(path)) for path in candidates}
            most = max(shared.values(), default=0)
            if most > 1 and (best := [p for p in shared if shared[p] == most and language_for(p)]):
                return dict.fromkeys(best, 1 / len(best))
        return {}


def is_package_file(path: str) -> bool:
    """Whether the file stands for its folder, as `__init__.py`, `index.js`, `mod.rs` and `lib.rs` do."""
    return path.rpartition("/")[2].partition(".")[0] in _PACKAGE_FILES


@lru_cache(maxsize=1 << 16)
def _module(path: str) -> tuple[str, ...]:
    """Return a path's lower-case module name in parts: `a/b.py` and `a/b/__init__.py` both give (a, b)."""
    *folders, name = path.lower().split("/")
    return tuple(folders) if folders and is_package_file(name) else (*folders, name.partition(".")[0])


def _shared(left: Sequence[str], right: Sequence[str]) -> int:
    """Count the trailing parts that two split paths have in common."""
    pairs = list(zip(reversed(left), reversed(right), strict=False))
    return next((at for at, (one, other) in enumerate(pairs) if one != other), len(pairs))
