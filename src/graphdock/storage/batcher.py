"""Gives the callers that wait at the same time one transaction, with many rows to a statement."""

import asyncio
import contextvars
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Generic, TypeVar

from graphdock.errors import DatabaseUnavailable
from graphdock.storage.database import Connection, Database

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_MOST = 256
_GATHER_TURNS, _GATHER_S = 16, 0.004
_SOONEST_S, _LATEST_S, _PATIENCE_S = 0.002, 0.1, 30


class Locked(Exception):
    """The answer for an item whose row someone else has locked. It joins later batches, and holds up none."""


class Batcher(Generic[Item, Answer]):
    """`work` answers each item in order; an exception among its answers is raised to that caller alone."""

    def __init__(
        self,
        database: Database,
        work: Callable[[Connection, Sequence[Item]], Awaitable[Sequence[Answer | Exception]]],
        *,
        only_reads: bool = False,
    ) -> None:
        self._only_reads = only_reads
        self._database = database
        self._work = work
        self._waiting: list[tuple[Item, asyncio.Future[Answer]]] = []
        self._waiting_since = 0.0
        self._crowded = False
        self._task: asyncio.Task[None] | None = None
        self._deferred: list[tuple[Item, asyncio.Future[Answer]]] = []
        self._deferred_at: dict[asyncio.Future[Answer], float] = {}
        self._timer: asyncio.TimerHandle | None = None

    def submit(self, item: Item) -> asyncio.Future[Answer]:
        future: asyncio.Future[Answer] = self._database.loop.create_future()
        if not self._waiting:
            self._waiting_since = time.perf_counter()
        self._waiting.append((item, future))
        self._start()
        return future

    def _start(self) -> None:
        if self._task is None:
            self._task = self._database.loop.create_task(self._drain(), context=contextvars.Context())

    async def _drain(self) -> None:
        try:
            while self._waiting or self._deferred:
                await self._gather()
                # Deferred items lead, so that those for one row keep their order.
                batch = self._deferred + self._waiting[:_MOST]
                self._crowded = len(batch) > 1
                self._deferred, self._waiting = [], self._waiting[_MOST:]
                answers = await self._answer([item for item, _ in batch])
                for (item, future), answer in zip(batch, answers, strict=True):
                    if future.done():
                        continue
                    if not isinstance(answer, Exception):
                        future.set_result(answer)
                    elif isinstance(answer, Locked):
                        self._defer(item, future)
                    else:
                        future.set_exception(answer)
                if self._deferred and not self._waiting:
                    return self._start_later()
        finally:
            self._task = None

    async def _gather(self) -> None:
        """Among many callers, others are a few turns of the loop away. A turn with nothing to do takes no time."""
        for _ in range(_GATHER_TURNS if self._crowded else 0):
            if time.perf_counter() - self._waiting_since > _GATHER_S:
                return
            await asyncio.sleep(0)

    def _defer(self, item: Item, future: asyncio.Future[Answer]) -> None:
        moment = self._database.loop.time()
        if future not in self._deferred_at:
            self._deferred_at[future] = moment
            future.add_done_callback(self._deferred_at.pop)
        if moment - self._deferred_at[future] < _PATIENCE_S:
            self._deferred.append((item, future))
        else:
            future.set_exception(
                DatabaseUnavailable("The thread is locked by a long transaction. Try again.")
            )

    def _start_later(self) -> None:
        loop = self._database.loop
        youngest_s = loop.time() - self._deferred_at[self._deferred[-1][1]]
        if self._timer:
            self._timer.cancel()
        self._timer = loop.call_later(min(max(youngest_s / 2, _SOONEST_S), _LATEST_S), self._start)

    async def _answer(self, items: list[Item]) -> Sequence[Answer | Exception]:
        run = self._database.read if self._only_reads else partial(self._database.write, by_key=True)
        try:
            return await run(lambda connection: self._work(connection, items))
        except Exception as error:
            if len(items) == 1 or isinstance(error, DatabaseUnavailable):
                return [error] * len(items)
        # One caller's bad row must not fail the others.
        return [answer for item in items for answer in await self._answer([item])]
