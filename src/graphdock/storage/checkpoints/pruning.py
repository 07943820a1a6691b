"""Dropping a thread's history without changing what it does next.

Each namespace keeps its newest checkpoint, and the ancestors from which that one's delta channels are rebuilt.
A subgraph call's namespace is kept only while the root graph's newest checkpoint can still resume it.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from langgraph.checkpoint.serde.base import SerializerProtocol

from graphdock.storage.checkpoints import codec, tables
from graphdock.storage.checkpoints.packing import SNAPSHOT
from graphdock.storage.checkpoints.tables import Selection, Stored
from graphdock.storage.database import Connection

_ALL = 2**62
_DELTA_COUNTERS = "counters_since_delta_snapshot"


async def keep_latest(connection: Connection, serde: SerializerProtocol, thread_id: str) -> None:
    """The caller holds the thread's lock, and no run of it is unfinished."""
    stored = await tables.select(connection, thread_id, Selection(), _ALL)
    if len(stored) < 2:
        return
    writes = await tables.select_writes(connection, thread_id, stored)
    by_namespace: dict[str, list[Stored]] = defaultdict(list)
    for checkpoint in stored:
        checkpoint.writes = writes.get((checkpoint.ns, checkpoint.checkpoint_id), [])
        by_namespace[checkpoint.ns].append(checkpoint)

    root = next(iter(by_namespace.get("", ())), None)
    lines = [
        _needed(checkpoints, serde)
        for checkpoints in by_namespace.values()
        if not _is_finished_call(checkpoints[0], root, serde)
    ]
    if sum(map(len, lines)) == len(stored):
        return

    kept = {line[0].ns: [checkpoint.checkpoint_id for checkpoint in line] for line in lines}
    for table in ("checkpoints", "writes"):
        delete = f"DELETE FROM gd.{table} WHERE thread_id = $1 AND"
        await connection.run(f"{delete} NOT (ns = ANY($2))", thread_id, list(kept))
        for ns, ids in kept.items():
            await connection.run(f"{delete} ns = $2 AND NOT (checkpoint_id = ANY($3))", thread_id, ns, ids)
    await connection.many(
        "UPDATE gd.checkpoints SET parent_id = NULL WHERE thread_id = $1 AND ns = $2 AND checkpoint_id = $3",
        [(thread_id, ns, ids[-1]) for ns, ids in kept.items()],
    )
    # A state edit that is under way may refer to items that go now. A new epoch makes it start over.
    await connection.run("UPDATE gd.threads SET epoch = epoch + 1 WHERE thread_id = $1", thread_id)
    await tables.sweep(connection, thread_id)


def _is_finished_call(head: Stored, root: Stored | None, serde: SerializerProtocol) -> bool:
    # A call's namespace has a task's id after a colon. One without belongs to a subgraph with its own memory.
    if ":" not in head.ns or root is None:
        return False
    if any(task.task_id in head.ns for task in root.writes):
        return False
    called_from = _metadata(head, serde).get("parents", {}).get("")
    return called_from not in (None, root.checkpoint_id)


def _needed(checkpoints: list[Stored], serde: SerializerProtocol) -> list[Stored]:
    """The newest of one namespace's checkpoints, then its ancestors as far as a delta channel reads them."""
    by_id = {checkpoint.checkpoint_id: checkpoint for checkpoint in checkpoints}
    line, length = [checkpoints[0]], 1
    unseeded = {name for each in checkpoints for name in _delta_channels(each, serde)} - line[
        0
    ].channels.keys()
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
