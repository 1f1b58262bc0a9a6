"""One thing that a static analyser reported."""

from collections import Counter
from collections.abc import Iterable

from pydantic import BaseModel, ConfigDict

from agents.text.hashes import short_hash

ID_LENGTH = 6


class Finding(BaseModel):
    """One problem that a static analyser reported: its tool, rule, location and message."""

    model_config = ConfigDict(frozen=True)

    id: str = ""  # given by `assign_ids`
    tool: str
    rule: str
    path: str | None
    line: int | None
    message: str

    @property
    def place(self) -> str:
        """The location for display: `path:line`, the path alone, or "(no file)"."""
        if not self.path:
            return "(no file)"
        return f"{self.path}:{self.line}" if self.line else self.path


def assign_ids(findings: Iterable[Finding]) -> list[Finding]:
    """Sort findings by file and line, and give each a unique id that does not depend on its line."""
    seen: Counter[str] = Counter()
    named: dict[str, Finding] = {}
    for finding in sorted(findings, key=lambda f: (f.path or "", f.line or 0, f.rule, f.message)):
        key = f"{finding.tool.lower()}\0{finding.rule}\0{finding.path}\0{finding.message}"
        while True:
            seen[key] += 1
            short = short_hash(f"{key}\0{seen[key]}", ID_LENGTH)
            if short not in named:
                break
        named[short] = finding.model_copy(update={"id": short})
    return list(named.values())
