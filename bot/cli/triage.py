"""`remend triage`: the failures in a CI log or a JUnit report."""

import argparse
from pathlib import Path

from agents.reports.triage import Triage, triage_file


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("log", type=Path, metavar="LOG", help="a build or test log, or a JUnit report")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def main(args: argparse.Namespace) -> int:
    triage = triage_file(args.log)
    print(triage.model_dump_json(indent=2) if args.json else _describe(triage))
    return 0


def _describe(triage: Triage) -> str:
    lines = [triage.explanation]
    if triage.failures:
        lines.append("A patch could mend this." if triage.fixable else "No patch can mend this.")
    if triage.rerun and not triage.fixable:
        lines.append("A re-run could help.")
    if triage.failures:
        lines += ["", "Failures:"]
    for failure in triage.failures:
        place = f"{failure.path}:{failure.line}" if failure.line else failure.path
        parts = (place, failure.test, (failure.message or "").partition("\n")[0])
        lines.append("  " + "  ".join(part for part in parts if part))
    if triage.excerpt:
        lines += ["", "Excerpt:", triage.excerpt]
    return "\n".join(lines)
