"""`remend locate`: rank the files that an issue is likely about, with no model."""

import argparse
import json
from pathlib import Path

from agents.errors import InputError
from bot.cli.inputs import read_issue
from bot.config.settings import load_settings
from bot.local.locate import locate
from bot.local.text_output import hints_text


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `remend locate`."""
    parser.add_argument("--issue", metavar="FILE", required=True, help="the issue, title first; - for stdin")
    parser.add_argument("--repo", metavar="DIR", type=Path, default=Path(), help="a repository, bare or not")
    parser.add_argument("--rev", default="HEAD", help="the commit to search (default: HEAD)")
    parser.add_argument("--limit", metavar="N", type=int, default=10, help="how many files (default: 10)")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def main(args: argparse.Namespace) -> int:
    """Print the files that the issue is most likely about, as text or JSON."""
    if args.limit < 1:
        raise InputError("--limit must be at least 1")
    issue = read_issue(args.issue)
    ranking = locate(load_settings(), args.repo, issue, args.rev, args.limit)
    if args.json:
        print(json.dumps(ranking.as_json(), indent=2))
    else:
        print(hints_text(ranking.files), end="")
    return 0
