"""What was run on a tree and what it showed, as the journal stores it and a comment renders it."""

import re
from collections.abc import Callable, Iterable
from hashlib import sha256
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, computed_field, field_validator, model_validator

from agents import text
from agents.reports.runner_output import failures_only
from agents.workspace.repository import Changes

MAX_OUTPUT = 4000
MAX_NAMES = 50
MAX_SENTENCE = 1000

# A fault is what the patch or its test did wrong, which another try could fix. A gap is what could not be
# shown here. Either leaves the patch unverified. A warning needs an answer, and a note is only worth knowing.
Severity = Literal["fault", "gap", "warning", "note"]
Kind = Literal[
    "proof",
    "flaky",
    "assertions",
    "reach",
    "soundness",
    "expectation",
    "weakened",
    "broken",
    "vanished",
    "not-run",
    "check",
    "silenced",
    "analysis",
    "limit",
    "set-up",
    "guessed-command",
    "unknown",  # from evidence that was stored as sentences
]


class EvidenceModel(BaseModel):
    """The base of the immutable models in which evidence is stored."""

    model_config = ConfigDict(frozen=True)


class CommandResult(EvidenceModel):
    """One run of a command."""

    command: str
    exit_code: int | None  # None: it could not be started
    output: str = ""  # at most MAX_OUTPUT characters
    limit: str | None = None  # the sandbox's limit that stopped it
    seconds: float = 0


class FailingTest(EvidenceModel):
    """A test that was seen to fail on `baseline` with `files`."""

    command: str
    baseline: str
    files: Changes
    diff: str = ""
    output: str = ""
    asserts: bool = True  # it got as far as its checks, and did not only fail to load

    def redacted(self, redact: Callable[[str], str]) -> "FailingTest":
        """A copy with `redact` applied to the diff and the output, to remove secrets."""
        return self.model_copy(update={"diff": redact(self.diff), "output": redact(self.output)})


class Regression(EvidenceModel):
    """The existing tests, compared with the baseline. Each list of names holds at most MAX_NAMES."""

    commands: list[str] = []  # exactly what ran
    related_only: bool = False  # the whole suite hit a limit, so related tests ran first, and not all ran
    by_exit_code: bool = False  # a suite gave no results test by test, so the counts leave it out
    passed: int = 0
    skipped: int = 0
    already_failing: int = 0
    already_failing_names: list[str] = []
    could_not_run: int = 0  # errors in loading or setting up, on the baseline too
    broken: list[str] = []
    flaky: list[str] = []
    vanished: list[str] = []  # passed on the baseline; now missing or skipped
    output: str = ""  # why the broken ones fail

    def summary(self) -> str:
        """The counts as a phrase, such as "12 passed, 1 broken, 2 skipped"."""
        counts = {
            "broken": len(self.broken),
            "missing or newly skipped": len(self.vanished),
            "flaky": len(self.flaky),
            "already failing": self.already_failing,
            "could not run": self.could_not_run,
            "skipped": self.skipped,
        }
        parts = [f"{self.passed} passed"] if self.passed or not self.by_exit_code else []
        parts += [f"{count} {label}" for label, count in counts.items() if count]
        if self.by_exit_code:
            parts.append(f"{'' if self.broken else 'no new failure, '}judged by exit code")
        parts += ["tests related to the change first, and not all"] if self.related_only else []
        return ", ".join(parts)


class CheckResult(EvidenceModel):
    """The outcome of a lint, type or build command, which a patch must not break."""

    command: str
    status: Literal["passed", "broken", "already_failing", "could_not_run"]
    output: str = ""


class SetupProblem(EvidenceModel):
    """Why tests could not run: a sentence, the tool's own words, and lines to add to the configuration."""

    summary: str
    error: str = ""
    config: str = ""


class PatchWarning(EvidenceModel):
    """Something that a careful reviewer would ask about."""

    kind: str
    path: str
    line: int
    text: str
    old: str = ""  # for an edit to a test, its code before and after
    new: str = ""

    @property
    def subject(self) -> tuple[str, str, str]:
        """A key that identifies the warning when its lines move: kind, path, text without line numbers."""
        return self.kind, self.path, re.sub(r":\d+", "", self.text)

    @property
    def edit(self) -> str:
        """The old and new code as the `-` and `+` lines of a diff."""
        rows = [f"- {row}" for row in self.old.splitlines()] + [f"+ {row}" for row in self.new.splitlines()]
        return "\n".join(rows)

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.text}\n{self.edit}".strip()


class GateFinding(EvidenceModel):
    """A fault, gap, warning or note that a gate found."""

    kind: Kind
    severity: Severity
    text: str
    path: str = ""
    line: int = 0
    tests: tuple[str, ...] = ()  # their ids or, for an edit, their names in the source
    old: str = ""  # for an edit to a test, its code before and after
    new: str = ""
    problem: SetupProblem | None = None
    stored_key: str = ""  # in migrated evidence, the key by which stored acceptances refer to the finding

    @field_validator("text")
    @classmethod
    def _clip_text(cls, sentence: str) -> str:
        """Shorten the finding's text to `MAX_SENTENCE` characters."""
        return clip(sentence, MAX_SENTENCE)

    @field_validator("tests")
    @classmethod
    def _clip_tests(cls, tests: tuple[str, ...]) -> tuple[str, ...]:
        """Limit the number of test ids that a finding stores."""
        return tests[: 20 * MAX_NAMES]

    @property
    def key(self) -> str:
        """An id of a weakened test for the `accept` command, independent of wording and line."""
        return (
            self.stored_key
            or sha256(ascii((self.path, self.tests, self.old, self.new)).encode()).hexdigest()[:16]
        )

    def is_same_edit(self, new: "GateFinding") -> bool:
        """True if both findings are about the same edit to the same tests."""
        if self.stored_key:  # It has no list of tests but the one in its sentence.
            has_same_subject = self.as_warning().subject == new.as_warning().subject
            return has_same_subject and (self.old, self.new) == (new.old, new.new)
        return self.key == new.key

    def as_warning(self) -> PatchWarning:
        """The finding as a `PatchWarning`, with its kind, place, text and code."""
        return PatchWarning(
            kind=self.kind, path=self.path, line=self.line, text=self.text, old=self.old, new=self.new
        )


class Evidence(EvidenceModel):
    """The stored result of verifying `tree` against `baseline`. It says nothing about any other tree."""

    version: Literal[1] = 1
    baseline: str
    tree: str
    command: str | None = None  # the reproducer
    before: CommandResult | None = None
    after: CommandResult | None = None
    tests: list[str] = []  # those that failed before and pass after
    regression: Regression | None = None
    checks: list[CheckResult] = []
    warnings: list[PatchWarning] = []  # changed expectations first; they leave the outcome as it is
    findings: list[GateFinding] = []  # the faults, gaps and notes
    accepted_by: str | None = None  # who accepted the weakened tests
    test_edits: list[str] = []  # one sentence for each changed expectation and each weakened test
    problem: SetupProblem | None = None
    reproduced: bool = False  # the reproducer failed before and passes after

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, data: Any) -> Any:
        """Add `findings` to evidence that an earlier release stored as lists of sentences."""
        if isinstance(data, dict) and "findings" not in data:
            return {**data, "findings": _findings_from_sentences(data)}
        return data

    @computed_field  # type: ignore[prop-decorator]
    @property
    def faults(self) -> list[str]:
        """The sentences on what the patch or its test did wrong, except accepted weakenings."""
        return self._sentences("fault")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def gaps(self) -> list[str]:
        """The sentences on what could not be shown here, except accepted weakenings."""
        return self._sentences("gap")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def notes(self) -> list[str]:
        """The sentences of the findings that do not affect the outcome."""
        return self._sentences("note")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def weakened(self) -> list[PatchWarning]:
        """The weakened tests as warnings, whether accepted or not."""
        return [each.as_warning() for each in self.weakenings]

    @property
    def weakenings(self) -> list[GateFinding]:
        """The findings of weakened tests. Each is a fault or a gap until a writer accepts them."""
        return [each for each in self.findings if each.kind == "weakened"]

    @property
    def standing(self) -> list[GateFinding]:
        """The findings, without the weakened tests if someone has accepted those."""
        return [each for each in self.findings if not (self.accepted_by and each.kind == "weakened")]

    def _sentences(self, severity: Severity) -> list[str]:
        """The distinct texts of the findings of this severity that have not been accepted."""
        return list(dict.fromkeys(each.text for each in self.standing if each.severity == severity))

    def with_findings(self, findings: Iterable[GateFinding]) -> "Evidence":
        """A copy with these findings appended, without duplicates."""
        return self.model_copy(update={"findings": list(dict.fromkeys([*self.findings, *findings]))})

    def lists_edits_of(self, new: "Evidence") -> bool:
        """Whether each test that `new` weakens is weakened here too, in the same way."""
        return all(any(mine.is_same_edit(each) for mine in self.weakenings) for each in new.weakenings)

    @property
    def holds(self) -> bool:
        """True if the patch is proven: its test failed before and passes after, with no fault or gap."""
        return self.reproduced and not self.faults and not self.gaps

    @property
    def clean(self) -> bool:
        """True if there was nothing new to test, and the existing tests ran with no fault or gap."""
        ran = self.regression is not None and (self.regression.passed > 0 or self.regression.by_exit_code)
        return self.command is None and ran and not self.faults and not self.gaps

    @property
    def outcome(self) -> Literal["verified", "checked", "unverified"]:
        """ "verified" if the patch is proven, "checked" if only existing tests pass, else "unverified".

        This goes by the evidence alone. In a run, the review counts too.
        """
        if self.holds:
            return "verified"
        return "checked" if self.clean else "unverified"

    @property
    def cause(self) -> str:
        """The reason for the outcome, in sentences for the user."""
        if self.holds:
            subject, others = ("test", "no other test") if self.tests else ("check", "no test")
            return f"The {subject} failed before the patch and passes after it, and {others} broke."
        if self.clean and any(warning.kind == "no-test" for warning in self.warnings):
            return "No test fails without the patch, and the existing tests pass."
        if self.clean:
            return "There is nothing new to test, and the existing tests pass."
        return " ".join(self.faults + self.gaps) or "No test shows that the patch does its job."

    @property
    def awaits_acceptance(self) -> bool:
        """True if the patch weakens tests and nobody has accepted that yet."""
        return bool(self.weakened) and not self.accepted_by

    def accepted(self, by: str) -> "Evidence":
        """A copy that records that the user `by` has accepted the weakened tests."""
        return self.model_copy(update={"accepted_by": by})

    def redacted(self, redact: Callable[[str], str]) -> "Evidence":
        """A copy with `redact` applied to every string, to remove secrets."""
        return Evidence.model_validate(redact_values(self.model_dump(), redact))

    def summary(self) -> str:
        """The evidence as plain text for a prompt. It quotes the repository's output, which is data."""
        verdict = "The tests' evidence holds." if self.holds else "The patch is not proven."
        if self.clean:
            verdict = "There is no reproducer. The existing tests pass."
        parts = [verdict, _list("Faults", self.faults), _list("Could not be shown here", self.gaps)]
        parts += [_command("before the patch", self.before), _command("after the patch", self.after)]
        parts.append(_list("Failed before and pass after", self.tests))
        if regression := self.regression:
            parts.append(f"Existing tests ({'; '.join(regression.commands)}): {regression.summary()}.")
            parts.append(failures_only(regression.output))
        for check in self.checks:
            parts.append(f"Check `{check.command}`: {check.status.replace('_', ' ')}.\n{check.output}")
        parts += [_list("Weakened tests", list(map(str, self.weakened))), _list("Notes", self.notes)]
        parts.append(self.problem.error if self.problem else "")
        return "\n\n".join(part.strip() for part in parts if part)


def clip(output: str, size: int = MAX_OUTPUT) -> str:
    """Shorten a command's output to the size that evidence stores."""
    return text.clip(output, size)


def name_some(names: Iterable[str], most: int = 5) -> str:
    """Join the first `most` names with commas, and end with "and N more" if there are others."""
    listed = list(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if len(listed) > most else "")


def _findings_from_sentences(stored: dict[str, Any]) -> list[GateFinding]:
    """Convert the sentences of evidence stored by an earlier release into findings.

    Its acceptances name a weakening by its sentence, so that becomes the finding's `stored_key`.
    """
    edits = [PatchWarning.model_validate(each) for each in stored.get("weakened", [])]
    findings = []
    severities: dict[str, Severity] = {"faults": "fault", "gaps": "gap", "notes": "note"}
    for name, severity in severities.items():
        for sentence in stored.get(name, []):
            if all(sentence != edit.text for edit in edits):
                findings.append(GateFinding(kind="unknown", severity=severity, text=sentence))
    for edit in edits:
        severity = "gap" if edit.text in stored.get("gaps", []) else "fault"
        place = edit.model_dump(exclude={"kind"})
        findings.append(GateFinding(kind="weakened", severity=severity, stored_key=edit.text, **place))
    return findings


def redact_values(value: object, redact: Callable[[str], str]) -> object:
    """Apply `redact` to each string in nested dicts and lists. Keys stay, and tuples become lists."""
    if isinstance(value, dict):
        return {key: redact_values(inner, redact) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [redact_values(inner, redact) for inner in value]
    return redact(value) if isinstance(value, str) else value


def _list(title: str, items: list[str]) -> str:
    """A titled bullet list, or "" if there are no items."""
    return f"{title}:\n" + "\n".join(f"- {item}" for item in items) if items else ""


def _command(when: str, result: CommandResult | None) -> str:
    """Describe how a command ended, with its output if it failed. Empty if it did not run."""
    if result is None or result.exit_code is None:
        return ""
    ending = f"was stopped at {result.limit}" if result.limit else f"exited with {result.exit_code}"
    output = f":\n{failures_only(result.output)}" if result.exit_code or result.limit else "."
    return f"`{result.command}` {when} {ending}{output}"
