"""The boxes of a pull request template. One is ticked only where the evidence or the diff bears it out."""

import re
from collections.abc import Collection

from agents.code.paths import FileKind, is_test, kind_of
from bot.render.view import RunView

_BOX = re.compile(r"(?m)^(?P<before>[ \t]*[-*+] +\[)(?P<mark>[ xX])(?P<after>\] +(?P<claim>[^\r\n]+))")
_CHANGELOG = re.compile(r"(?i)(?:^|/)(?:\.?change(?:log|s|set)|news|history|release.?notes)")
_WRITTEN = r"\b(?:add|wr[io]t|includ|updat|cover|made|extend)"
_CLAIMS = {
    "passes": r"\btests?\b.*\b(?:pass|green|succe)",
    "tests": rf"{_WRITTEN}.*\btests?\b|\btests?\b.*{_WRITTEN}",
    "proves": r"\btests?\b.*\b(?:prove|fail)",
    "changelog": r"change ?log|changeset|release notes?|news (?:entry|fragment)",
    "docs": rf"{_WRITTEN}.*\bdoc(?:s|umentation)\b|\bdoc(?:s|umentation)\b.*{_WRITTEN}",
}
# What only a person can say, or what Remend does not know.
_BEYOND = re.compile(
    r"(?i)\b(?:no|not|n't|read|agree|sign\w*|cla|licen[cs]e|manual\w*|review\w*|screenshots?|lint\w*|format\w*|style"
    r"|ci|e2e|end-to-end|integration|browsers?|platforms?|windows|macos|devices?|coverage|build\w*|human|ai|issue"
    r"|each|every|tried)\b"
)


def borne_out(view: RunView) -> set[str]:
    paths, evidence = [file.path for file in view.files], view.evidence
    logs = [path for path in paths if _CHANGELOG.search(path)]
    ran = evidence.regression if evidence and evidence.outcome != "unverified" else None
    facts = {
        "passes": ran and not (ran.already_failing or ran.could_not_run or ran.related_only),
        "tests": any(map(is_test, paths)) and ran,
        "proves": evidence and evidence.holds,
        "changelog": logs,
        "docs": any(kind_of(path) == FileKind.DOCS and path not in logs for path in paths),
    }
    return {name for name, holds in facts.items() if holds}


def tick(text: str, done: Collection[str], before: Collection[str] = ()) -> str:
    """Changes only the boxes whose truth differs from `before`, so that people's own ticks stay."""

    def mark(box: re.Match[str]) -> str:
        claims = {
            name for name, pattern in _CLAIMS.items() if re.search(pattern, box["claim"], re.IGNORECASE)
        }
        holds, held = claims <= set(done), claims <= set(before)
        if not claims or _BEYOND.search(box["claim"]) or holds == held:
            return box[0]
        return f"{box['before']}{'x' if holds else ' '}{box['after']}"

    return _BOX.sub(mark, text)
