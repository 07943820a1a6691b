"""The SQL of the tables `checkpoints`, `writes` and `items`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import ormsgpack

from graphdock.storage.checkpoints.packing import Packed
from graphdock.storage.database import Connection, Row, Select
from graphdock.storage.matching import Where

TABLES = {
    "checkpoints": "ns, checkpoint_id, seq, parent_id, run_id, data",
    "writes": "ns, checkpoint_id, seq, run_id, data",
    "items": "block, first, data",
}
_WRITES_OF_HEAD = (
    "SELECT ns, checkpoint_id, NULL, NULL, data FROM gd.writes "
    "WHERE thread_id = $1 AND ns = (SELECT ns FROM head) AND checkpoint_id = (SELECT checkpoint_id FROM head)"
)


class TaskWrites(NamedTuple):
    """One call of `put_writes`."""

    seq: int
    task_id: str
    task_path: str
    values: Sequence[tuple[str, Packed]]


@dataclass(slots=True)
class Stored:
    """A checkpoint with its writes, still packed."""

    ns: str
    checkpoint_id: str
    seq: int
    parent_id: str | None
    header: bytes
    """The encoded checkpoint without its values, and its metadata."""
    channels: dict[str, Packed]
    writes: list[TaskWrites] = field(default_factory=list)


@dataclass(slots=True)
class Draft:
    """Sealed rows that a writer wants stored together, and its item counters after them."""

    checkpoints: list[Row]
    writes: list[Row]
    items: list[Row]
    counters: str
    taken: tuple[int, int, int]


async def insert(connection: Connection, drafts: Sequence[Draft]) -> None:
    """The caller holds each thread's lock, and stores the counters. Inserting a draft again changes nothing."""
    checkpoints: dict[Row, Row] = {}
    for row in (row for draft in drafts for row in draft.checkpoints):
        # One that is put again keeps its place, and takes the later data.
        checkpoints[row[:3]] = (*checkpoints.get(row[:3], row)[:-1], row[-1])
    await connection.along(
        f"INSERT INTO gd.checkpoints (thread_id, {TABLES['checkpoints']}) VALUES ($1, $2, $3, $4, $5, $6, $7) "
        "ON CONFLICT (thread_id, ns, checkpoint_id) DO UPDATE SET data = excluded.data",
        list(checkpoints.values()),
    )
    await connection.along(
        f"INSERT INTO gd.writes (thread_id, {TABLES['writes']}) VALUES ($1, $2, $3, $4, $5, $6) "
        "ON CONFLICT DO NOTHING",
        [row for draft in drafts for row in draft.writes],
    )
    await connection.along(
        f"INSERT INTO gd.items (thread_id, {TABLES['items']}) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
        [row for draft in drafts for row in draft.items],
    )


@dataclass(frozen=True, slots=True)
class Selection:
    """Which checkpoints of a thread to read. None does not narrow."""

    ns: str | None = None
    checkpoint_id: str | None = None
    below_seq: int | None = None
    below_id: str | None = None

    def covers(self, stored: Stored) -> bool:
        return (
            self.ns in (None, stored.ns)
            and self.checkpoint_id in (None, stored.checkpoint_id)
            and (self.below_seq is None or stored.seq < self.below_seq)
            and (self.below_id is None or stored.checkpoint_id < self.below_id)
        )


def _newest(connection: Connection, thread_id: str, selection: Selection, limit: int) -> Select:
    where = Where(connection.dialect).equals(
        thread_id=thread_id, ns=selection.ns, checkpoint_id=selection.checkpoint_id
    )
    if selection.below_seq is not None:
        where.add("seq < {}", selection.below_seq)
    if selection.below_id is not None:
        where.add("checkpoint_id < {}", selection.below_id)
    order = "" if selection.checkpoint_id and selection.ns is not None else "ORDER BY seq DESC"
    query = f"SELECT ns, checkpoint_id, seq, parent_id, data FROM gd.checkpoints WHERE {where} {order}"
    return Select(f"{query} LIMIT {1 if limit == 1 else where.bind(limit)}", where.args)


async def select(connection: Connection, thread_id: str, selection: Selection, limit: int) -> list[Stored]:
    """Newest first, with their writes."""
    sql, args = _newest(connection, thread_id, selection, limit)
    if limit == 1:  # each run and each reading of a state starts here, so it takes one round trip
        sql = f"WITH head AS ({sql}) SELECT * FROM head UNION ALL {_WRITES_OF_HEAD}"
    rows = await connection.rows(sql, *args)
    found = [Stored(*row[:4], *unpack(connection, row[4])) for row in rows if row[2] is not None]
    if limit != 1:
        await add_writes(connection, thread_id, found)
    elif found:
        found[0].writes = [task for row in rows if row[2] is None for task in tasks_of(connection, row[4])]
    return found


async def add_writes(connection: Connection, thread_id: str, checkpoints: Sequence[Stored]) -> None:
    query = "SELECT checkpoint_id, data FROM gd.writes WHERE thread_id = $1 AND ns = $2 AND checkpoint_id = ANY($3)"
    for ns in {stored.ns for stored in checkpoints}:
        by_id = {stored.checkpoint_id: stored for stored in checkpoints if stored.ns == ns}
        for checkpoint_id, data in await connection.rows(query, thread_id, ns, list(by_id)):
            by_id[checkpoint_id].writes += tasks_of(connection, data)


async def select_writes_beside(
    connection: Connection, thread_id: str, run_id: str
) -> list[tuple[str | None, TaskWrites]]:
    """The writes at the checkpoints that a run found and wrote to, each with the run that made it."""
    query = (
        "SELECT run_id, data FROM gd.writes WHERE thread_id = $1 AND (ns, checkpoint_id) IN ("
        "  SELECT ns, checkpoint_id FROM gd.writes WHERE thread_id = $1 AND run_id = $2"
        "  EXCEPT SELECT ns, checkpoint_id FROM gd.checkpoints WHERE thread_id = $1 AND run_id = $2)"
    )
    rows = await connection.rows(query, thread_id, run_id)
    return [(writer, task) for writer, data in rows for task in tasks_of(connection, data)]


async def stored_by(connection: Connection, thread_id: str, run_id: str) -> tuple[bool, bool]:
    """Whether the run has stored a checkpoint of the root graph, and whether it has stored writes there."""
    query = "EXISTS (SELECT 1 FROM gd.{} WHERE thread_id = $1 AND ns = '' AND run_id = $2)"
    [row] = await connection.rows(
        f"SELECT {query.format('checkpoints')}, {query.format('writes')}", thread_id, run_id
    )
    return bool(row[0]), bool(row[1])


async def copy(connection: Connection, source: str, target: str) -> None:
    for table, columns in TABLES.items():
        await connection.run(
            f"INSERT INTO gd.{table} (thread_id, {columns}) "
            f"SELECT $2::text, {columns} FROM gd.{table} WHERE thread_id = $1",
            source,
            target,
        )


async def delete(connection: Connection, thread_ids: list[str]) -> None:
    for table in TABLES:
        await connection.run(f"DELETE FROM gd.{table} WHERE thread_id = ANY($1)", thread_ids)


async def delete_for_run(connection: Connection, thread_id: str, run_id: str) -> None:
    """Its items are left to `sweeping`."""
    for table in ("checkpoints", "writes"):
        await connection.run(
            f"DELETE FROM gd.{table} WHERE thread_id = $1 AND run_id = $2", thread_id, run_id
        )


def tasks_of(connection: Connection, blob: bytes) -> list[TaskWrites]:
    return list(map(TaskWrites._make, unpack(connection, blob)))


def unpack(connection: Connection, blob: bytes) -> Any:
    return ormsgpack.unpackb(connection.blobs.open(blob))
