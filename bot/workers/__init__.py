"""Workers: they take due threads from the store and give the job a turn at each."""

from bot.settings import Settings
from bot.store import Store
from bot.workers.dispatch import Dispatcher
from bot.workers.pool import Pool, Work

__all__ = ["Dispatcher", "Work", "make_dispatcher"]


def make_dispatcher(settings: Settings, store: Store, work: Work) -> Dispatcher:
    pool = Pool(store, work, settings.workers, settings.lease_seconds)
    if settings.redis_url:
        from bot.workers.queue import ArqDispatcher  # only those who use Redis wait for its import

        return ArqDispatcher(pool, store, settings.redis_url)
    return Dispatcher(pool)
