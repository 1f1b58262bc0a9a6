"""Finds the place in a stack trace that is most likely the project's own."""

import re
from typing import NamedTuple

from agents.project.paths import is_installed

_FRAME = re.compile(
    r"""File\ "(?P<python>[^"]+)",\ line\ (?P<python_line>\d{1,9})
      | \bat\ (?:[\w.@-]*/){0,2}(?P<owner>[\w.$]+)\.[^.()]+
        \((?P<jvm>[\w$]+\.(?:java|kt|groovy|scala)):(?P<jvm_line>\d{1,9})\)
      | (?<![^\s(\['"]) (?:file://)?
        (?P<path>(?:/?[A-Za-z]:)?[\w./\\@+~-]+\.[A-Za-z][A-Za-z+]{0,5}):(?:line\ )?(?P<line>\d{1,9})\b""",
    re.VERBOSE,
)
_NO_FILE = re.compile(r"^<|\.(?:com|org|net|io|local|internal)$")  # such as <stdin>, or a host and its port
_FOREIGN_CLASS = re.compile(
    r"(?:javax?|jdk|sun|kotlinx?|scala|groovy|junit|com\.google\.common\.truth|org\.(?:junit|testng|hamcrest"
    r"|assertj|opentest4j|mockito|gradle|spockframework|springframework|apache\.maven|codehaus))\."
)
_NUMBERED = re.compile(r":\d|line \d")
MAX_LINE = 1000


class FrameLocation(NamedTuple):
    """The file and line of a stack frame."""

    path: str
    line: int


def is_foreign(path: str) -> bool:
    """Whether a path is outside the project: a dependency, the standard library, or no file at all."""
    return is_installed(path) or bool(_NO_FILE.search(path))


def own_place(trace: str, hint: str = "") -> FrameLocation | None:
    """Return the file and line of a stack trace's innermost frame in the project, or None.

    A frame in the file that `hint` (a path, class or test id) names is preferred.
    """
    places = []
    for line in trace.splitlines():
        if not _NUMBERED.search(line):
            continue
        for frame in _FRAME.finditer(line, 0, MAX_LINE):
            if place := _place(frame):
                places.append(place)
    if places and places[0].path.endswith(".py"):
        places.reverse()  # Python prints the innermost frame last
    words = set(re.split(r"[\s./\\:$()]+", hint))
    for place in places:
        file_name = place.path.rpartition("/")[2]
        if words.issuperset(file_name.split(".")[:-1]):
            return place
    return places[0] if places else None


def _place(frame: re.Match[str]) -> FrameLocation | None:
    """Return the file and line of a matched stack frame, or None if the frame is outside the project."""
    if frame["jvm"]:
        if _FOREIGN_CLASS.match(frame["owner"]):
            return None
        package = frame["owner"].split(".")[:-1]
        return FrameLocation("/".join([*package, frame["jvm"]]), int(frame["jvm_line"]))
    path = frame["python"] or frame["path"]
    if is_foreign(path):
        return None
    return FrameLocation(path.replace("\\", "/"), int(frame["python_line"] or frame["line"]))
