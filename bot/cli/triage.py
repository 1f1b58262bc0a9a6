"""`remend triage`: the failures in a CI log or a JUnit report."""

import argparse
from pathlib import Path

from agents.reports.triage import triage_file
from bot.local.text_output import failures_text


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `remend triage`."""
    parser.add_argument("log", type=Path, metavar="LOG", help="a build or test log, or a JUnit report")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def main(args: argparse.Namespace) -> int:
    """Print the failures found in a log, as text or JSON."""
    triage = triage_file(args.log)
    print(triage.model_dump_json(indent=2) if args.json else failures_text(triage))
    return 0
