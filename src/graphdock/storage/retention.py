"""Threads whose time is up. A busy one waits for a later sweep."""

from collections.abc import Sequence
from typing import NamedTuple

from langgraph.checkpoint.serde.base import SerializerProtocol

from graphdock.auth.scope import Scope
from graphdock.records import Thread, now
from graphdock.storage import threads
from graphdock.storage.checkpoints import pruning
from graphdock.storage.database import Connection
from graphdock.storage.lifetimes import lifetime
from graphdock.storage.matching import Where


class Swept(NamedTuple):
    deleted: int = 0
    pruned: int = 0


async def expire(
    connection: Connection, serde: SerializerProtocol, scope: Scope, before: int, limit: int
) -> Swept:
    """Apply their strategy to threads that expired `before`. One that keeps its latest state starts anew."""
    where = Where(connection.dialect, "t").add("t.expires_at <= {}", before).scope(scope)
    rows = await connection.rows(
        f"SELECT {threads.COLUMNS} FROM gd.threads t WHERE {where} AND t.active = 0 "
        f"ORDER BY t.expires_at LIMIT {where.bind(limit)} FOR UPDATE SKIP LOCKED",
        *where.args,
    )
    expired = [threads.from_row(row) for row in rows]
    kept = [thread for thread in expired if thread.ttl_strategy == "keep_latest"]
    if doomed := [thread for thread in expired if thread.ttl_strategy != "keep_latest"]:
        await threads.delete(connection, doomed)
    await drop_history(connection, serde, kept)
    await connection.many(
        "UPDATE gd.threads SET expires_at = $2 WHERE thread_id = $1",
        [(thread.thread_id, now() + lifetime(thread.ttl_minutes or 0)) for thread in kept],
    )
    return Swept(len(doomed), len(kept))


async def drop_history(connection: Connection, serde: SerializerProtocol, locked: Sequence[Thread]) -> int:
    """Leave these threads only their latest state, and count those that were not busy."""
    idle = [thread.thread_id for thread in locked if not thread.active]
    return await pruning.keep_latest(connection, serde, idle) if idle else 0
