"""The `remend` command. Each subcommand is a module here, imported only when it is used."""

import argparse
import atexit
import gc
import importlib
import io
import os
import sys
from typing import Any, NoReturn

from agents.errors import InputError

COMMANDS = {
    "serve": "run the web server and its workers",
    "worker": "run workers only (needs Redis)",
    "fix": "repair a local repository",
    "verify": "show whether a change's tests prove it, with no model",
    "bisect": "find the commit that broke a test, with no model",
    "replay": "resume a run, or give feedback to one of its agents or steps",
    "acp": "work in an editor, over the Agent Client Protocol",
    "mcp": "give other agents Remend's tools, over the Model Context Protocol",
    "runs": "list the stored runs, the queue and the spending",
    "show": "print a stored run",
    "locate": "rank the files that an issue is likely about, with no model",
    "triage": "find the failures in a CI log, with no model",
    "merge": "merge three versions of a file by syntax tree",
    "migrate": "copy stored runs from SQLite to Redis",
    "doctor": "check the set-up, and say how to fix any problem",
    "demo": "show the product on a sample repository, with no keys",
    "scripted": "run a command with a model whose replies come from a file",
}


class _HelpFormatter(argparse.HelpFormatter):
    """Finds the terminal's width without `shutil`, which argparse would import on every start."""

    def __init__(self, prog: str) -> None:
        super().__init__(prog, width=(os.get_terminal_size(1).columns if os.isatty(1) else 0) or 80)


class _ArgumentParser(argparse.ArgumentParser):
    """An argument parser whose errors are one line, without the usage text."""

    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=_HelpFormatter, **options)

    def error(self, message: str) -> NoReturn:
        """Print a usage error on one line, and exit with 2."""
        self.exit(2, f"{self.prog}: {message}\n")


def collect_garbage_rarely() -> None:
    """Make Python's garbage collector run less often, and skip its last pass at exit.

    At the default rate it spends a quarter of a run scanning LiteLLM and the syntax trees.
    """
    gc.set_threshold(50_000, 5, 5)
    atexit.register(gc.freeze)  # The last collection would only delay the exit.


def main(argv: list[str] | None = None) -> int:
    """Parse the command line, run the subcommand and return its exit code.

    An InputError or OSError is printed and gives 2. Ctrl-C gives 130.
    """
    collect_garbage_rarely()
    argv = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):  # Patches and JSON are UTF-8 in any locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    parser = _ArgumentParser(
        prog="remend", description="Repairs issues, pull requests and failing CI, with proof."
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    is_known = bool(argv) and argv[0] in COMMANDS
    for name in argv[:1] if is_known else COMMANDS:  # Only help and usage errors need the other commands.
        purpose = COMMANDS[name]
        command = commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
        if argv[:1] == [name]:
            module = importlib.import_module(f"bot.cli.{name}")
            module.configure(command)
            command.set_defaults(main=module.main)
    args = parser.parse_args(argv)
    try:
        return int(args.main(args))
    except (InputError, OSError) as error:  # An OSError may be a full disk, for example.
        print(f"remend: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
