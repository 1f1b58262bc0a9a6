"""`remend show`: print a stored run."""

import argparse
import json

from bot import render
from bot.config.settings import load_settings
from bot.local.stored_runs import patch_of, read_run, run_json
from bot.render.replay_commands import replay_commands


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `remend show`."""
    parser.add_argument("run", metavar="RUN")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def main(args: argparse.Namespace) -> int:
    """Print a stored run and its patch, as text or JSON. A local run's text has its replay commands."""
    settings = load_settings()
    run, github = read_run(settings, args.run)
    if args.json:
        print(json.dumps(run_json(settings, run, github), indent=2))
    else:
        commands = "" if github else replay_commands(run)
        print(f"{render.terminal(run, github, commands)}\n{patch_of(run)}".rstrip("\n"))
    return 0
