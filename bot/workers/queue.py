"""Starting jobs on Redis, where arq spreads them over the processes that have room.

An arq job says only "a thread is due", and ends as soon as a worker has begun. The store picks the thread,
which keeps the order fair, and the lease guards the work: arq strands a killed worker's job for as long as
the longest job may take.
"""

import asyncio
import json
import logging
from contextlib import suppress
from typing import Any

from arq.connections import ArqRedis
from arq.worker import Worker, func
from redis import RedisError
from redis.asyncio import ConnectionPool

from bot.store import Store, StoreDown
from bot.store.redis_connection import TIMEOUT_SECONDS
from bot.workers.pool import Pool
from bot.workers.scheduler import SWEEP_SECONDS, Scheduler

QUEUE = "remend:queue"
MAX_QUEUED = 32
POLL_SECONDS = 0.05
STARTS_PER_POLL = 4  # few, so that a burst is shared out
RECONNECT_SECONDS = 0.5

# arq pickles by default, which would let whoever can write to Redis run code here.
AS_JSON: dict[str, Any] = {
    "job_serializer": lambda job: json.dumps(job, default=str).encode(),
    "job_deserializer": json.loads,
}


class ArqScheduler(Scheduler):
    """A scheduler that shares the due threads between processes, through an arq queue on Redis."""

    def __init__(self, pool: Pool, store: Store, redis_url: str) -> None:
        super().__init__(pool)
        self._store = store
        self._redis_url = redis_url

    def _run(self) -> None:
        """Run the arq worker until stopped, reconnecting whenever Redis fails."""
        logging.getLogger("arq").setLevel(logging.ERROR)  # it warns of each job that another worker took
        while not self._stopped.is_set():
            try:
                asyncio.run(self._session())
            except (RedisError, StoreDown, OSError) as error:  # arq's worker does not outlive its connection
                self._outage.began(error)
                self._stopped.wait(RECONNECT_SECONDS)

    async def _session(self) -> None:
        """Connect to Redis, and run an arq worker and the sweeps until stopped or disconnected."""
        connections: ConnectionPool = ConnectionPool.from_url(
            self._redis_url, socket_timeout=TIMEOUT_SECONDS, socket_connect_timeout=TIMEOUT_SECONDS
        )
        redis = ArqRedis(connections, default_queue_name=QUEUE, **AS_JSON)
        worker = Worker(
            [func(self._look, name="look", timeout=TIMEOUT_SECONDS + 1)],
            redis_pool=redis,
            queue_name=QUEUE,
            max_jobs=STARTS_PER_POLL,
            poll_delay=POLL_SECONDS,
            keep_result=0,
            handle_signals=False,
            **AS_JSON,
        )
        taking = asyncio.create_task(worker.async_run())
        try:
            while not self._stopped.is_set() and not taking.done():
                await self._sweep(redis, worker)
            worker.allow_pick_jobs = False
            await asyncio.sleep(POLL_SECONDS)
        finally:
            await asyncio.gather(*worker.tasks.values(), return_exceptions=True)
            while taking.cancel():  # on Python 3.11, a write to Redis can swallow a cancellation
                await asyncio.wait([taking], timeout=POLL_SECONDS)
            await connections.disconnect()
            if not taking.cancelled():
                taking.result()

    async def _sweep(self, redis: ArqRedis, worker: Worker) -> None:
        """Keep one arq job queued for each due thread, then wait for a wake-up or the next sweep."""
        self._woken.clear()
        worker.allow_pick_jobs = self._pool.has_room()
        due = (await asyncio.to_thread(self._store.backlog)).due
        self._outage.ended()
        if due:
            missing = min(due, MAX_QUEUED) - await redis.zcard(QUEUE)
            for _ in range(missing):
                await redis.enqueue_job("look")
        await asyncio.sleep(POLL_SECONDS)
        await asyncio.to_thread(self._woken.wait, SWEEP_SECONDS)

    async def _look(self, ctx: dict[Any, Any], *args: Any, **kwargs: Any) -> None:
        """The arq job: start a worker of this process's pool on the next due thread."""
        with suppress(StoreDown):  # the sweep reports it, and queues another job
            await asyncio.to_thread(self._pool.start_one)
