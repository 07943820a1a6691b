"""Pruning threads: by name, or those whose time is up. Both need the right to delete them."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import groupby
from typing import Literal

from graphdock.auth.caller import Caller
from graphdock.auth.scope import Scope
from graphdock.config.checkpointer import ThreadTtl
from graphdock.engine.resources import Resources
from graphdock.operations.threads import Threads
from graphdock.records import now
from graphdock.storage import retention, threads
from graphdock.storage.database import Connection
from graphdock.storage.retention import Swept

PruneStrategy = Literal["delete", "keep_latest"]

_SLICE_S = 0.004
_REST = 3
"""How many times as long as a batch took the next one waits."""
_LONGEST_REST_S = 0.5  # a batch that took long has mostly waited its own turn
_FEWEST_AT_ONCE = 20
_MOST_AT_ONCE = 200
_FEWEST_ON_POSTGRES = 100
"""There a batch keeps no writer from others, and on a busy instance its time is mostly that of its round trips."""


async def in_slices(
    work: Callable[[int], Awaitable[int]], limit: float = float("inf"), fewest: int = _FEWEST_AT_ONCE
) -> None:
    """Call `work` with a batch size until it does less than that, or `limit` in all.

    Runs wait for the same writer and processor, so batches are sized to be short, with pauses between them.
    """
    size = fewest
    while (size := int(min(size, limit))) > 0:
        started = time.monotonic()
        if await work(size) < size:
            return
        limit -= size
        took = time.monotonic() - started
        size = min(size + size // 4 + 1, _MOST_AT_ONCE) if took < _SLICE_S else max(size // 2, fewest)
        await asyncio.sleep(min(took * _REST, _LONGEST_REST_S))


class Retention:
    def __init__(self, resources: Resources, threads: Threads) -> None:
        self.options = resources.settings.checkpointer.ttl or ThreadTtl()
        """A thread may have its own TTL where the config gives none, so there is always a sweep."""
        self._database = resources.database
        self._serde = resources.serde
        self._metrics = resources.observer.metrics
        self._threads = threads
        self._fewest = _FEWEST_ON_POSTGRES if self._database.dialect == "postgres" else _FEWEST_AT_ONCE

    async def prune(self, caller: Caller, thread_ids: list[str], strategy: PruneStrategy) -> int:
        """How many were pruned. Unknown threads are passed over, and under `keep_latest` busy ones too."""
        act = self._threads.delete_in_scope if strategy == "delete" else self._drop_history
        # A refusal for any of them comes before anything is lost.
        scoped = [
            (id_, await self._threads.scope(caller, "delete", id_)) for id_ in dict.fromkeys(thread_ids)
        ]
        pruned = 0

        async def some(count: int) -> int:
            nonlocal pruned
            batch = scoped[:count]
            del scoped[:count]
            for scope, pairs in groupby(batch, lambda pair: pair[1]):
                pruned += await act([id_ for id_, _ in pairs], scope)
            return len(batch)

        await in_slices(some, fewest=self._fewest)
        return pruned

    async def _drop_history(self, thread_ids: list[str], scope: Scope) -> int:
        async def work(connection: Connection) -> int:
            locked = await threads.lock(connection, thread_ids, scope)
            return await retention.drop_history(connection, self._serde, list(locked.values()))

        return await self._database.write(work, bulk=True)

    async def prune_expired(self, caller: Caller) -> Swept:
        return await self.sweep(await self._threads.scope(caller, "delete", None))

    async def sweep(self, scope: Scope) -> Swept:
        """With every thread in scope, this is the server's own act."""
        expire = partial(retention.expire, serde=self._serde, scope=scope, before=now())
        total = Swept()

        async def some(count: int) -> int:
            nonlocal total
            swept = await self._database.write(partial(expire, limit=count), bulk=True)
            total = Swept(total.deleted + swept.deleted, total.pruned + swept.pruned)
            if self._metrics:
                self._metrics.expired_threads.labels("delete").inc(swept.deleted)
                self._metrics.expired_threads.labels("keep_latest").inc(swept.pruned)
            return sum(swept)

        await in_slices(some, self.options.sweep_limit, self._fewest)
        return total
