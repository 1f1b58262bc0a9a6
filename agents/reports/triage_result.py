"""The result of triage, and how the results of several jobs add up."""

import re
from collections.abc import Iterable, Sequence

from pydantic import BaseModel, ConfigDict, computed_field

from agents.errors import InputError
from agents.reports.excerpt import MAX_EXCERPT
from agents.reports.paths import RepositoryPaths
from agents.reports.unfixable_causes import Kind
from agents.text.hashes import short_hash

MAX_FAILURES = 200
MAX_EXCERPTS = 4  # that share one budget
# What differs between two runs of one failure: folders, addresses, ids, times, ports and line numbers.
_VOLATILE = re.compile(
    r"(?<![^\s'\"(=])(?:[A-Za-z]:)?[/\\][^\s'\"]*|0x[\da-f]+|\b(?=[a-f-]{0,30}\d)[\da-f-]{7,}\b"
    r"|\d++(?>(?:[.:]\d++)+)\w*|\d++ ?m?s\b|\d{5,}|(?::|line )\d+"
)


class Failure(BaseModel):
    """One failure from a log or a report: its test, location and message, as far as they are known."""

    model_config = ConfigDict(frozen=True)

    path: str | None = None
    line: int | None = None
    test: str | None = None
    message: str | None = None

    @property
    def signature(self) -> str:
        """A key that identifies this failure across runs, systems and line numbers."""
        where = (self.test or "").replace("\\", "/") or (self.path or "").rpartition("/")[2]
        return f"{where}\0{_VOLATILE.sub('', self.message or '')}"


class Triage(BaseModel):
    """What failed in CI, and whether a patch or a re-run could fix it."""

    model_config = ConfigDict(frozen=True)

    fixable: bool  # could a patch to the repository fix it?
    kind: Kind | None = None  # why not
    explanation: str  # in Remend's own words, with nothing from the log
    rerun: bool = False  # could running it again help? A failing test that blames the network is both
    failures: tuple[Failure, ...] = ()
    excerpt: str = ""
    command: str | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def fingerprint(self) -> str:
        """A hash that is equal when the same failure repeats: of the unfixable cause, or else the failures.

        The command is included unless the triage is fixable and has failures.
        """
        signatures = {self.kind} if self.kind else {failure.signature for failure in self.failures}
        lines: list[str] = sorted(signatures)
        if not (self.fixable and self.failures):
            lines.append(self.command or "")
        return short_hash("\n".join(lines), 16)

    def in_repository(self, paths: Iterable[str]) -> "Triage":
        """Return a copy whose failures' paths are resolved against the repository's `paths`.

        A failure in a file that is not among them loses its path and line.
        """
        own = RepositoryPaths(paths)
        failures = []
        for failure in self.failures:
            path = own.find(failure.path) if failure.path else None
            failures.append(failure.model_copy(update={"path": path, "line": failure.line if path else None}))
        return self.model_copy(update={"failures": tuple(failures)})


def combine(triages: Sequence[Triage]) -> Triage:
    """Merge several jobs' triages into one. Fixable failures outrank the rest; cancelled jobs come last.

    Raises InputError if there are none.
    """
    if not triages:
        raise InputError("There is no log or report to read.")
    red = [t for t in triages if t.fixable or t.kind] or triages  # a test report can be all green
    failed = [t for t in red if t.kind != "cancelled"] or red
    fixable = [t for t in failed if t.fixable]
    located = [t for t in fixable if any(f.test or f.path for f in t.failures)]
    # A job that only reports "another job failed" must not hide that job's cause.
    leading = located or [t for t in fixable if t.failures] or [t for t in failed if not t.fixable] or fixable
    if len(leading) == 1:
        return leading[0]
    distinct: dict[str, Triage] = {}
    failures: dict[tuple[str, int | None], Failure] = {}
    for triage in leading:
        distinct.setdefault(triage.fingerprint, triage)
        for failure in triage.failures:
            failures.setdefault((failure.signature, None if failure.test else failure.line), failure)
    return leading[0].model_copy(
        update={
            "explanation": " ".join(dict.fromkeys(t.explanation for t in leading)),
            "rerun": all(t.rerun for t in leading),
            "failures": tuple(failures.values())[:MAX_FAILURES],
            "excerpt": _join_excerpts([t.excerpt for t in distinct.values()][:MAX_EXCERPTS]),
            "command": next((t.command for t in leading if t.command), None),
        }
    )


def _join_excerpts(excerpts: list[str]) -> str:
    """Join excerpts within one size limit, cutting the middle out of long ones."""
    room = MAX_EXCERPT + 2
    shortest_first = sorted(range(len(excerpts)), key=lambda index: len(excerpts[index]))
    for done, index in enumerate(shortest_first):
        text = excerpts[index]
        part = room // (len(excerpts) - done) - 2  # an equal share of the room that is left
        if len(text) > part:
            head = text[: part * 2 // 3].rpartition("\n")[0]
            tail = text[3 - part // 3 :].partition("\n")[2]
            excerpts[index] = f"{head}\n…\n{tail}"
        room -= len(excerpts[index]) + 2
    return "\n\n".join(excerpts)
