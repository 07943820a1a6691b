"""Deletes events, and what is left of stateless runs, once they can no longer be replayed."""

import asyncio
from contextlib import suppress
from functools import partial

from graphdock.errors import DatabaseUnavailable
from graphdock.records import SECOND, now
from graphdock.storage import log, threads
from graphdock.storage.database import Database

_AT_ONCE = 500


async def expire_events(database: Database, retention_s: float) -> None:
    while True:
        await asyncio.sleep(min(max(retention_s / 10, 0.2), 30))
        before = now() - int(retention_s * SECOND)
        with suppress(DatabaseUnavailable):
            for delete in (threads.forget_gone, log.expire):
                while (
                    await database.write(partial(delete, before=before, limit=_AT_ONCE), bulk=True)
                    == _AT_ONCE
                ):
                    pass
