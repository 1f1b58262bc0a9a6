"""Reads a toolchain's version from a setup action's input, or from a file such as `.tool-versions`."""

import posixpath
import re

from agents.environments.tree_folder import Folder, ancestors

TOOLS = ("python", "node", "go", "java", "pnpm")
_ASDF_NAMES = {"node": "node(?:js)?", "go": "go(?:lang)?"}


def plain_version(text: str) -> str:
    """Normalise a version such as `v3.12` or `lts/*`. Empty for others, such as a range or `pypy3.10`."""
    if re.fullmatch(r"v?\d+(\.\d+){0,2}(\.x)?|lts/\*|latest", text):
        return text.removeprefix("v").removesuffix(".x")
    return ""


def pinned_version(folder: Folder, tool: str, named_file: str | None = None) -> tuple[str, str]:
    """A tool's version and the file that pins it, or two empty strings if none does.

    `named_file` is read first, and then each `.tool-versions` from the folder up to the root.
    """
    top = folder.at("")
    paths = [posixpath.join(above, ".tool-versions") for above in ancestors(folder.path)]
    for path in filter(None, [named_file, *paths]):
        if version := _version_in(top.text(path), tool):
            return version, path
    return "", ""


def _version_in(text: str, tool: str) -> str:
    """A tool's version in the text of a version file, or "" if it names none.

    The file holds either a version alone, or a line for each tool with its preferred version first.
    """
    listed = re.search(rf"(?m)^[ \t]*{_ASDF_NAMES.get(tool, tool)}[ \t]+([^\s#]+)", text)
    version = listed[1] if listed else text.strip()
    # A JDK has its vendor in front, as in `temurin-17.0.9+9`. GraalVM's number is not that of its Java.
    if tool == "java" and (jdk := re.fullmatch(r"(?!graalvm)(?:[a-z][a-z\d]*-)*(?:1\.)?(\d+)\S*", version)):
        return jdk[1]
    return plain_version(version)
