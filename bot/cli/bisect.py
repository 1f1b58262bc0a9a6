"""`remend bisect`: the commit that broke a test, with no model."""

import argparse
import json
import sys
from pathlib import Path

from bot import render
from bot.config.settings import load_settings
from bot.local.bisect import bisect_working_copy


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `remend bisect`."""
    parser.add_argument(
        "--test", required=True, metavar="CMD", help="the command that fails now, run from the top folder"
    )
    parser.add_argument("--repo", type=Path, default=Path(), metavar="DIR", help="default: this folder")
    parser.add_argument("--good", metavar="REV", help="a commit at which it passes; default: look for one")
    parser.add_argument(
        "--no-sandbox", action="store_true", help="run the repository's code with no isolation"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def main(args: argparse.Namespace) -> int:
    """Find and print the commit that broke the test. Returns 0 if one was found, or else 1."""
    settings = load_settings(**({"no_sandbox": True} if args.no_sandbox else {}))
    found = bisect_working_copy(args.repo, args.test, settings, good=args.good, progress=_show)
    if args.json:
        print(json.dumps(render.bisection_json(found), indent=2))
    else:
        print(f"\n{render.bisection_text(found)}", end="")
    return 0 if found.culprit else 1


def _show(stage: str) -> None:
    """Print a progress line to standard error."""
    print(render.progress_line(stage), file=sys.stderr)
