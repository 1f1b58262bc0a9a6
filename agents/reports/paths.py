"""Turns the paths that CI runners and analysers print into a repository's own."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from urllib.parse import unquote

from agents.reports.stack_frames import is_foreign

_URI = re.compile(r"file:(?://(?:localhost)?)?", re.IGNORECASE)
_WORKSPACE = re.compile(
    r"""(?: /home/runner/work | /Users/runner/work | /__w | [A-Za-z]:/a | /[a-z]/a | .{0,200}?/_work )
          /([^/]+)/\1/
      | /github/workspace/""",
    re.VERBOSE,
)


def tidy(path: str) -> str:
    """Normalise a printed path or file URI: forward slashes, and no CI checkout folder in front."""
    if uri := _URI.match(path):
        path = unquote(path[uri.end() :])
    path = posixpath.normpath(path.replace("\\", "/"))
    if path.startswith("/") and path[2:4] == ":/":  # a Windows drive from a URI, such as /C:/work
        path = path[1:]
    workspace = _WORKSPACE.match(path)
    return path[workspace.end() :] if workspace else path


class RepositoryPaths:
    """An index of a repository's files, for resolving the paths that tools print."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._paths = frozenset(paths)
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for path in self._paths:
            self._by_name[posixpath.basename(path).lower()].append(path)

    def find(self, printed: str) -> str | None:
        """Return the repository's file that a printed path refers to, matching on the path's end.

        Returns None if there is no such file, if several match, or if the path is a dependency's.
        """
        path = tidy(printed)
        if path in self._paths:
            return path
        if is_foreign(path):
            return None
        path = "/" + re.sub(r"^(?:\.\./)+", "", path)
        named = self._by_name.get(posixpath.basename(path).lower(), [])
        for fold in (str, str.lower):  # Windows and macOS ignore letter case
            inside = [own for own in named if fold(path).endswith(fold(f"/{own}"))]
            around = [own for own in named if fold(f"/{own}").endswith(fold(path))]
            if fold(path)[1:] not in map(fold, inside) and around:
                return around[0] if len(around) == 1 else None
            if inside:
                return max(sorted(inside), key=len)
        return None
