"""`remend doctor`: check the set-up, and say how to fix any problem."""

import argparse
from pathlib import Path

from rich.console import Console
from rich.text import Text

from bot.cli import doctor_repo
from bot.config.assembly import make_redactor
from bot.config.credentials import with_stored_app
from bot.config.settings import load_settings
from bot.server.doctor import examine

COLOURS = {"ok": "green", "warn": "yellow", "fail": "bold red"}


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `remend doctor`."""
    parser.epilog = "It makes one small call to each model. The exit status is 1 if a check fails."
    parser.add_argument(
        "--repo", type=Path, metavar="DIR", help="show how this repository's tests run instead"
    )


def main(args: argparse.Namespace) -> int:
    """Check the server's set-up, or a repository's tests with `--repo`, and print each result.

    Returns 1 if a check fails, or else 0.
    """
    if args.repo:
        return int(not doctor_repo.examine(args.repo, load_settings()))
    settings = with_stored_app(load_settings())
    redact = make_redactor(settings)
    console = Console(soft_wrap=True, highlight=False)
    failed = False
    for result in examine(settings, redact):
        level = (f"{result.level:<6}", COLOURS[result.level])
        console.print(Text.assemble(level, f"{result.part:<13}{redact(result.found)}"))
        if result.advice:
            console.print(Text(f"{'':<19}{redact(result.advice)}", "cyan"))
        failed |= result.level == "fail"
    return int(failed)
