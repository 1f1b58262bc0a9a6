"""`remend migrate`: copy the SQLite store to Redis."""

import argparse
import sys
from collections import Counter
from contextlib import closing

from agents.errors import InputError
from bot.config.settings import load_settings
from bot.store import SQLITE_FILE, StoreDown
from bot.store.redis import RedisStore
from bot.store.sqlite import SqliteStore


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the help text of `remend migrate`, which takes no arguments."""
    parser.epilog = "Stop the server first. The SQLite file keeps its data, and it is safe to run this again."


def main(args: argparse.Namespace) -> int:
    """Open the SQLite and Redis stores that the settings name, and copy the first into the second.

    Returns the exit code. Raises InputError if either is missing or down.
    """
    settings = load_settings()
    path = settings.data_dir / SQLITE_FILE
    if not settings.redis_url:
        raise InputError("set REMEND_REDIS_URL to the Redis that the runs should go to")
    if not path.is_file():
        raise InputError(f"there is no store at {path}: set REMEND_DATA_DIR to the server's data folder")
    try:
        with closing(SqliteStore(path)) as source, closing(RedisStore(settings.redis_url)) as target:
            return migrate(source, target)
    except StoreDown as error:
        raise InputError(f"{error} (it is safe to run this again)") from None


def migrate(source: SqliteStore, target: RedisStore) -> int:
    """Copy the totals and every thread from SQLite to Redis, and print the counts.

    Returns 1 if a thread was skipped because Redis has newer work on it, or else 0. Raises InputError while a
    server is working on the SQLite store.
    """
    if source.backlog().held:
        raise InputError("a server is still working on the SQLite store: stop it first")
    target.restore_totals(source.copy_totals())
    threads: Counter[str] = Counter()
    runs = items = 0
    for thread in source.copy_threads():
        result = target.restore_thread(thread)
        threads[result] += 1
        if result == "copied":
            runs, items = runs + len(thread.runs), items + len(thread.items)
        elif result == "in use":
            print(f"{thread.name} was not copied: Redis has newer work on it", file=sys.stderr)
    print(
        f"Copied to Redis: threads {threads['copied']}, runs {runs}, waiting requests {items}."
        f" Threads copied before: {threads['copied before']}."
    )
    return 1 if threads["in use"] else 0
