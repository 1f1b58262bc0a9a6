"""`remend worker`: workers only, beside a server on the same Redis."""

import argparse

import structlog

from agents.errors import InputError
from agents.workspace.git import require_git
from bot.config.assembly import make_redactor
from bot.config.credentials import with_stored_app
from bot.config.logs import configure_logging
from bot.config.settings import load_settings
from bot.monitoring.heartbeats import Heartbeat
from bot.server import connect, real_jobs, run_until_signal
from bot.store import open_store
from bot.workers import make_scheduler

log = structlog.get_logger()


def configure(parser: argparse.ArgumentParser) -> None:
    """Add nothing: `remend worker` takes no arguments."""
    pass


def main(args: argparse.Namespace) -> int:
    """Run workers on the Redis queue, with no web server, until a signal stops them.

    Raises InputError unless Redis and the GitHub App's credentials are set.
    """
    settings = with_stored_app(load_settings())
    if not settings.redis_url:
        raise InputError("a worker needs REMEND_REDIS_URL; without Redis, `remend serve` does all the work")
    if not (settings.app_id and settings.private_key_file):
        raise InputError("a worker needs the server's App: set REMEND_APP_ID and REMEND_PRIVATE_KEY_FILE")
    require_git()
    redactor = make_redactor(settings)
    configure_logging(settings, redactor)
    store = open_store(settings.data_dir, settings.redis_url)
    jobs = real_jobs(settings, store, connect(settings, redactor), redactor)
    scheduler = make_scheduler(settings, store, jobs.work)
    heartbeat = Heartbeat(store)

    def start() -> None:
        """Start the workers and their heartbeat."""
        scheduler.start()
        heartbeat.start(scheduler.load)
        log.info("working", workers=settings.workers)

    def stop() -> None:
        """Stop the workers and their heartbeat."""
        scheduler.stop()
        heartbeat.stop()

    run_until_signal(start, stop)
