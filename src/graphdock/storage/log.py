"""The table `events`: each thread's log, in compressed batches."""

from collections.abc import Iterator, Sequence

import ormsgpack

from graphdock.errors import NotFound
from graphdock.records import SECOND, Event, now
from graphdock.storage.blobs import Blobs
from graphdock.storage.database import Connection, Row
from graphdock.storage.matching import Where

BATCH_BYTES = 256 << 10
WATCH_S = 60
"""How long a mark of `watch` holds."""


def to_rows(blobs: Blobs, thread_id: str, events: Sequence[Event]) -> list[Row]:
    """Rows for one run's events."""
    return [
        (thread_id, batch[-1][0], events[0].run_id, now(), blobs.seal(ormsgpack.packb(batch)))
        for batch in _batches(events)
    ]


def _batches(events: Sequence[Event]) -> Iterator[list[tuple[int, str, tuple[str, ...], bytes, int]]]:
    batch, size = [], 0
    for position, _, mode, namespace, data, at in events:
        batch.append((position, mode, namespace, data, at or now() // 1000))
        size += len(data)
        if size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def from_row(blobs: Blobs, row: Row, after: int) -> list[Event]:
    run_id, blob = row
    batch = ormsgpack.unpackb(blobs.open(blob))
    return [
        Event(position, run_id, mode, tuple(ns), data, at)
        for position, mode, ns, data, at in batch
        if position > after
    ]


async def insert(connection: Connection, rows: Sequence[Row]) -> None:
    await connection.along(
        "INSERT INTO gd.events (thread_id, last, run_id, stored_at, data) VALUES ($1, $2, $3, $4, $5) "
        "ON CONFLICT DO NOTHING",
        rows,
    )


async def read(
    connection: Connection, thread_id: str, run_id: str | None, after: int, limit: int
) -> Sequence[Row]:
    where = Where(connection.dialect).equals(thread_id=thread_id, run_id=run_id).add("last > {}", after)
    query = f"SELECT run_id, data FROM gd.events WHERE {where} ORDER BY last LIMIT {limit}"
    return await connection.rows(query, *where.args)


async def read_thread(
    connection: Connection, thread_id: str, created_at: int, after: int, limit: int
) -> Sequence[Row]:
    """Raises if the id is now that of another thread, whose positions start over."""
    rows = await connection.rows(
        "SELECT run_id, data, last FROM ("
        f"  SELECT run_id, data, last FROM gd.events WHERE thread_id = $1 AND last > $2 ORDER BY last LIMIT {limit}) e "
        "UNION ALL SELECT NULL, NULL, 0 FROM gd.threads WHERE thread_id = $1 AND created_at <> $3 ORDER BY last",
        thread_id,
        after,
        created_at,
    )
    if rows and not rows[0][2]:
        raise NotFound("Thread", thread_id)
    return [row[:2] for row in rows]


async def delete_for_run(connection: Connection, thread_id: str, run_id: str) -> None:
    await connection.run("DELETE FROM gd.events WHERE thread_id = $1 AND run_id = $2", thread_id, run_id)


async def expire(connection: Connection, before: int, limit: int) -> int:
    """Delete batches of the runs that ended `before`."""
    deleted = await connection.rows(
        "DELETE FROM gd.events WHERE (thread_id, last) IN ("
        "  SELECT e.thread_id, e.last FROM gd.events e WHERE e.stored_at < $1 AND NOT EXISTS ("
        "    SELECT 1 FROM gd.runs r WHERE r.run_id = e.run_id"
        "    AND (r.status IN ('pending', 'running') OR r.updated_at >= $1))"
        "  LIMIT $2 FOR UPDATE SKIP LOCKED) RETURNING 1",
        before,
        limit,
    )
    return len(deleted)


async def heads(connection: Connection, thread_ids: list[str]) -> dict[str, tuple[int, int, int]]:
    """For each thread that exists, what changes whenever a listener has something to read."""
    query = "SELECT thread_id, active, logged, updated_at FROM gd.threads WHERE thread_id = ANY($1)"
    return {row[0]: (row[1], row[2], row[3]) for row in await connection.rows(query, thread_ids)}


async def watch(connection: Connection, thread_ids: list[str], instance_id: str) -> list[str]:
    """Ask whoever executes on these threads to store events promptly, and to send wake-ups.

    Returns those that were marked. One that someone has locked is not.
    """
    return await connection.column(
        "UPDATE gd.threads SET watched_by = CASE WHEN watched_until > {now} AND watched_by <> $2 THEN '*' ELSE $2 END, "
        f"watched_until = {{now}} + {WATCH_S * SECOND} WHERE thread_id = ANY($1) AND thread_id IN ("
        "  SELECT thread_id FROM gd.threads WHERE thread_id = ANY($1) FOR UPDATE SKIP LOCKED) RETURNING thread_id",
        thread_ids,
        instance_id,
    )
