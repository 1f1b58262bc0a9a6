"""Turns the triage of a failing CI check into the fields of a task."""

import posixpath
import re
from typing import Any

from agents.code.places import Place
from agents.journal import FailingCommand
from agents.reports.triage import Triage

MAX_FAILURES = 20

_DOTTED = re.compile(r"[\w$]+(?:[.#][\w$]+)+(?<!\.py)(?<!\.js)(?<!\.ts)")


def check_of(triage: Triage, command: str | None = None, upgrade_base: str | None = None) -> FailingCommand:
    """Build the record of a failing command from its triage: command, output, and failing tests or files."""
    tests = [_own_name(failure.test) for failure in triage.failures if failure.test]
    files = [posixpath.basename(failure.path) for failure in triage.failures if failure.path]
    return FailingCommand(
        command=command or triage.command,
        output=triage.excerpt,
        errors=list(dict.fromkeys(tests or files))[:MAX_FAILURES],
        upgrade_base=upgrade_base,
    )


def check_facts(
    triage: Triage, command: str | None = None, upgrade_base: str | None = None
) -> dict[str, Any]:
    """Return the `check` and `places` fields of a task that fixes this failing check."""
    failures = [failure for failure in triage.failures[:MAX_FAILURES] if failure.path]
    places = [Place(path=str(f.path), line=f.line, reason="the check fails there") for f in failures]
    return {"check": check_of(triage, command, upgrade_base), "places": places}


def check_text(triage: Triage) -> str:
    """Return the title of a task that fixes the failing check, naming its first failing test or file."""
    names = (failure.test or failure.path for failure in triage.failures)
    first = next(filter(None, names), None)
    return f"Fix the failing check: {first}" if first else "Fix the failing check"


def _own_name(test: str) -> str:
    """Return a test's name without file, class or parameters, which logs and reports spell differently."""
    name = re.split("::| > | \u203a ", test.partition("[")[0])[-1].strip().replace("\\", "/")
    return re.split("[.#]", name)[-1] if _DOTTED.fullmatch(name) else name or test
