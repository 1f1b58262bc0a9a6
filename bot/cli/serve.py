"""`remend serve`: the web server and its workers."""

import argparse
import sys

import structlog

from bot.config.logs import configure_logging
from bot.config.settings import load_settings
from bot.server import Server, run_until_signal

log = structlog.get_logger()


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `remend serve`."""
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    parser.add_argument("--port", type=int, default=8000, help="0 takes a free one (default: %(default)s)")


def main(args: argparse.Namespace) -> int:
    """Run the web server and its workers until a signal stops them."""
    server = Server(load_settings(), args.host, args.port)
    configure_logging(server.settings, server.redactor)

    def start() -> None:
        """Start the server and log that, then print the operator's link and any set-up link.

        It warns if no model is set.
        """
        server.start()
        log.info("serving", url=server.url, store="Redis" if server.settings.redis_url else "SQLite")
        if not server.settings.model:
            log.warning("no repair can run until REMEND_MODEL is set")
        if server.setup_url:
            print(
                f"\nRemend has no GitHub App yet. Register one at\n\n  {server.setup_url}\n", file=sys.stderr
            )
        # Not in the log, which others may read.
        print(f"\nThe operator's page, whose link is a secret:\n\n  {server.home_url}\n", flush=True)

    run_until_signal(start, server.stop)
