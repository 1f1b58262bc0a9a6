"""`remend mcp`: serve tools to other agents over the Model Context Protocol."""

import argparse

from bot.config.assembly import make_redactor
from bot.config.logs import configure_logging
from bot.config.settings import load_settings
from bot.local.stdio import Stdio


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the help text of `remend mcp`, which takes no arguments."""
    parser.epilog = "The client starts this command, and talks to it on standard input and output."


def main(args: argparse.Namespace) -> int:
    """Serve the Model Context Protocol on standard input and output until the client disconnects."""
    settings = load_settings()
    configure_logging(settings, make_redactor(settings))
    stdio = Stdio()
    from bot.mcp.server import serve  # Only now, so that nothing an import prints reaches the client.

    stdio.serve(lambda: serve(stdio, settings))
    return 0
