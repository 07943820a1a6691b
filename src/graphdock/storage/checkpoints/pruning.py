"""Dropping a thread's history without changing what it does next.

Each namespace keeps its newest checkpoint, and the ancestors from which that one's delta channels are rebuilt.
A subgraph call's namespace is kept only while the root graph's newest checkpoint can still resume it.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import structlog
from langgraph.checkpoint.serde.base import SerializerProtocol

from graphdock.storage.checkpoints import codec, sweeping
from graphdock.storage.checkpoints.packing import SNAPSHOT
from graphdock.storage.checkpoints.tables import Stored, TaskWrites, tasks_of, unpack
from graphdock.storage.database import Connection, Row

log = structlog.get_logger(__name__)

_DELTA_COUNTERS = "counters_since_delta_snapshot"
_CHECKPOINTS_AT_ONCE = 2000
_KEY = "thread_id = $1 AND ns = $2 AND checkpoint_id = $3"


async def keep_latest(connection: Connection, serde: SerializerProtocol, thread_ids: list[str]) -> int:
    """The caller holds the threads' locks, and no run of them is unfinished. Counts those that could be read.

    Threads share statements, because on a busy instance each round trip waits for a turn of the event loop.
    """
    query = "SELECT thread_id, count(*) FROM gd.checkpoints WHERE thread_id = ANY($1) GROUP BY thread_id"
    groups: list[list[str]] = []
    room = 0
    for thread_id, count in await connection.rows(query, thread_ids):
        if count > 1:
            if count > room:
                groups.append([])
                room = _CHECKPOINTS_AT_ONCE
            groups[-1].append(thread_id)
            room -= count
    return len(thread_ids) - sum([await _prune(connection, serde, group) for group in groups])


async def _prune(connection: Connection, serde: SerializerProtocol, thread_ids: list[str]) -> int:
    """Returns how many could not be read."""

    async def by_thread(columns: str, table: str) -> dict[str, list[Row]]:
        found: dict[str, list[Row]] = defaultdict(list)
        query = f"SELECT thread_id, ns, checkpoint_id, {columns} FROM gd.{table} WHERE thread_id = ANY($1)"
        for row in await connection.rows(query, thread_ids):
            found[row[0]].append(row)
        return found

    rows = {
        "checkpoints": await by_thread("seq, parent_id, data", "checkpoints"),
        "writes": await by_thread("data", "writes"),
    }
    kept: dict[str, set[tuple[str, str]]] = {}
    oldest, damaged = [], 0
    for thread_id, checkpoints in rows["checkpoints"].items():
        try:
            lines = await _lines(connection, serde, checkpoints, rows["writes"][thread_id])
        except sweeping.DAMAGE as error:  # one such thread must not stop every sweep
            log.warning("A thread's history cannot be pruned", thread_id=thread_id, cause=str(error))
            damaged += 1
            continue
        if sum(map(len, lines)) < len(checkpoints):
            kept[thread_id] = {(each.ns, each.checkpoint_id) for line in lines for each in line}
            oldest += [(thread_id, line[-1].ns, line[-1].checkpoint_id) for line in lines]
    if not kept:
        return damaged

    for table, found in rows.items():
        keys = {(id_, row[1], row[2]) for id_ in kept for row in found[id_] if row[1:3] not in kept[id_]}
        await connection.many(f"DELETE FROM gd.{table} WHERE {_KEY}", sorted(keys))
    await connection.many(f"UPDATE gd.checkpoints SET parent_id = NULL WHERE {_KEY}", oldest)
    # A state edit that is under way may refer to items that go now. A new epoch makes it start over.
    await connection.run("UPDATE gd.threads SET epoch = epoch + 1 WHERE thread_id = ANY($1)", list(kept))
    await sweeping.delete(connection, await sweeping.find(connection, list(kept)))
    return damaged


async def _lines(
    connection: Connection, serde: SerializerProtocol, checkpoints: Sequence[Row], writes: Sequence[Row]
) -> list[list[Stored]]:
    """What one thread keeps of each namespace, newest first."""
    tasks: dict[tuple[str, str], list[TaskWrites]] = defaultdict(list)
    for _, ns, checkpoint_id, data in writes:
        await connection.give_way()
        tasks[ns, checkpoint_id] += tasks_of(connection, data)
    by_namespace: dict[str, list[Stored]] = defaultdict(list)
    deltas: dict[str, set[str]] = defaultdict(set)
    for _, ns, checkpoint_id, seq, parent_id, data in sorted(checkpoints, key=lambda row: -row[3]):
        await connection.give_way()
        header, channels = unpack(connection, data)
        stored = Stored(ns, checkpoint_id, seq, parent_id, header, channels, tasks[ns, checkpoint_id])
        by_namespace[ns].append(stored)
        deltas[ns].update(_delta_channels(stored, serde))

    root = next(iter(by_namespace.get("", ())), None)
    return [
        _needed(each, deltas[ns])
        for ns, each in by_namespace.items()
        if not _is_finished_call(each[0], root, serde)
    ]


def _is_finished_call(head: Stored, root: Stored | None, serde: SerializerProtocol) -> bool:
    # A call's namespace has a task's id after a colon. One without belongs to a subgraph with its own memory.
    if ":" not in head.ns or root is None:
        return False
    if any(task.task_id in head.ns for task in root.writes):
        return False
    called_from = _metadata(head, serde).get("parents", {}).get("")
    return called_from not in (None, root.checkpoint_id)


def _needed(checkpoints: list[Stored], delta_channels: set[str]) -> list[Stored]:
    """The newest of one namespace's checkpoints, then its ancestors as far as a delta channel reads them."""
    by_id = {checkpoint.checkpoint_id: checkpoint for checkpoint in checkpoints}
    line, length = [checkpoints[0]], 1
    unseeded = delta_channels - line[0].channels.keys()
    while unseeded and (parent := by_id.pop(line[-1].parent_id or "", None)):
        line.append(parent)
        written = (channel for task in parent.writes for channel, _ in task.values)
        if not unseeded.isdisjoint((*parent.channels, *written)):
            length = len(line)
        unseeded -= parent.channels.keys()
    return line[:length]


def _delta_channels(checkpoint: Stored, serde: SerializerProtocol) -> Iterator[str]:
    """Those that this checkpoint shows to be delta channels. No single one shows them all."""
    yield from _metadata(checkpoint, serde).get(_DELTA_COUNTERS) or ()
    yield from (
        name for name, packed in checkpoint.channels.items() if type(packed) is list and packed[0] == SNAPSHOT
    )


def _metadata(checkpoint: Stored, serde: SerializerProtocol) -> Mapping[str, Any]:
    metadata: Mapping[str, Any] = codec.decode(checkpoint.header, serde)[1]
    return metadata
