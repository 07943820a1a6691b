"""Sweeps expired threads and store items, and gives the room back. Any number of instances may do so at once."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

import structlog

from graphdock.auth.scope import EVERYTHING
from graphdock.errors import DatabaseUnavailable
from graphdock.operations.retention import Retention, in_slices
from graphdock.storage.database import Database
from graphdock.storage.store.store import DatabaseStore

log = structlog.get_logger(__name__)

FIRST_SWEEP_S = 30  # a server that restarts more often than its interval must still sweep


async def sweep_threads(database: Database, retention: Retention) -> None:
    async def sweep() -> None:
        if any(swept := await retention.sweep(EVERYTHING)):
            log.info("Expired threads were swept", **swept._asdict())
        # Also the room of whatever else has been deleted since the last sweep.
        await in_slices(database.shrink)

    await _every(retention.options.sweep_interval_minutes, sweep)


async def sweep_store(store: DatabaseStore, interval_minutes: float) -> None:
    await _every(interval_minutes, lambda: in_slices(store.delete_expired))


async def _every(minutes: float, sweep: Callable[[], Awaitable[None]]) -> None:
    await asyncio.sleep(min(minutes * 60, FIRST_SWEEP_S))
    while True:
        with suppress(DatabaseUnavailable):
            await sweep()
        await asyncio.sleep(minutes * 60)
