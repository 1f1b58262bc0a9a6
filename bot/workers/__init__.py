"""Workers: they take due threads from the store and run a job on each."""

from bot.config.settings import Settings
from bot.store import Store
from bot.workers.pool import JobFunction, Pool
from bot.workers.scheduler import Scheduler

__all__ = ["JobFunction", "Scheduler", "make_scheduler"]


def make_scheduler(settings: Settings, store: Store, work: JobFunction) -> Scheduler:
    """Build the worker pool and its scheduler: arq if Redis is configured, otherwise in-process."""
    pool = Pool(store, work, settings.workers, settings.lease_seconds)
    if settings.redis_url:
        from bot.workers.queue import ArqScheduler  # only those who use Redis wait for its import

        return ArqScheduler(pool, store, settings.redis_url)
    return Scheduler(pool)
