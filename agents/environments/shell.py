"""A rough reading of a shell command. It only decides what to install, so it may err towards more."""

import posixpath
import re
from dataclasses import dataclass

# These need nothing installed and no service started.
_PLAIN = """
    [ awk cat cd cp cut diff do done echo else exit export false fi file find for git grep head ls mkdir mv nl
    printf pwd rg rm sed set sleep sort stat tail tee test touch tr tree true uniq wc
"""
_LEADING = re.compile(r"\w+=.*|env|time|timeout|exec|nice|xargs|if|then|do|!|sh|bash|-.*|\d+[sm]?")
_WORD = re.compile(r"""\d*>&\d|(?:[^\s;&|()`'"]|'[^']*'|"(?:[^"\\]|\\.)*")+|[;&|()`\n]""")


@dataclass(frozen=True)
class Command:
    programs: tuple[str, ...]  # by name, less the plain ones
    paths: tuple[str, ...]  # every word as a path from the repository's root, whether or not it is one

    @classmethod
    def read(cls, text: str, folder: str = "") -> "Command":
        programs, paths, program = [], [], None
        for quoted in _WORD.findall(text):
            word = re.sub("""['"]""", "", quoted)
            if quoted in ";&|()`\n":
                program = None
                continue
            path = posixpath.normpath(posixpath.join(folder, word.partition("::")[0].removesuffix("/...")))
            if program == "cd":
                folder = path
            if program is None and not _LEADING.fullmatch(word):
                program = posixpath.basename(word)
                programs.append(program)
            if program is not None and (word != program or "." in word):
                paths.append(path)
        return cls(tuple(name for name in programs if name not in _PLAIN.split()), tuple(paths))
