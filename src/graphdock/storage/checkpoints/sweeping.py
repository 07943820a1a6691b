"""Deleting the items that nothing refers to.

Finding them reads a thread's whole history, so it is apart from deleting them and needs no lock. What is found
holds for as long as no writer is at work on the thread.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import ormsgpack
import structlog

from graphdock.errors import Unreadable
from graphdock.storage.checkpoints.items import BLOCK, capacity
from graphdock.storage.checkpoints.packing import Packed, references
from graphdock.storage.checkpoints.tables import TaskWrites, unpack
from graphdock.storage.database import Connection, Row

log = structlog.get_logger(__name__)

DAMAGE = (Unreadable, ormsgpack.MsgpackDecodeError)

_REFERRERS = (
    "SELECT thread_id, run_id, 'checkpoint', data FROM gd.checkpoints WHERE thread_id = ANY($1) UNION ALL "
    "SELECT thread_id, run_id, 'writes', data FROM gd.writes WHERE thread_id = ANY($1) UNION ALL "
    "SELECT thread_id, run_id, 'result', output FROM gd.runs WHERE thread_id = ANY($1) UNION ALL "
    "SELECT thread_id, NULL, 'result', state FROM gd.threads WHERE thread_id = ANY($1)"
)
_KEY = "thread_id = $1 AND block = $2 AND first = $3"


class Leftovers(NamedTuple):
    """Rows of `items`: the keys of those to delete, and the keys and new data of those that keep some items."""

    emptied: list[Row]
    thinned: list[Row]


async def find(connection: Connection, thread_ids: list[str], without_run: str | None = None) -> Leftovers:
    """`without_run` is about to be erased. What cannot be read is left as it is, with all it may refer to."""
    used = await _used(connection, thread_ids, without_run)
    filled = {id_: Counter(number // BLOCK for number in numbers) for id_, numbers in used.items()}
    leftovers, partly_used = Leftovers([], []), set()
    query = "SELECT thread_id, block, first FROM gd.items WHERE thread_id = ANY($1)"
    for thread_id, block, first in await connection.rows(query, list(used)):
        if not (count := filled[thread_id][block]):
            leftovers.emptied.append((thread_id, block, first))
        elif count < capacity(block):
            partly_used.add((thread_id, block))

    query = "SELECT thread_id, block, first, data FROM gd.items WHERE thread_id = ANY($1) AND block = ANY($2)"
    blocks = list({block for _, block in partly_used})
    for thread_id, block, first, blob in await connection.rows(query, list(used), blocks):
        if (thread_id, block) not in partly_used:
            continue
        await connection.give_way()
        try:
            items = unpack(connection, blob)
        except DAMAGE:
            continue
        kept = [item if number in used[thread_id] else None for number, item in enumerate(items, first)]
        if not any(kept):
            leftovers.emptied.append((thread_id, block, first))
        elif kept != items:
            leftovers.thinned.append((thread_id, block, first, connection.blobs.seal(ormsgpack.packb(kept))))
    return leftovers


async def delete(connection: Connection, leftovers: Leftovers) -> None:
    """The caller holds the threads' locks."""
    await connection.many(f"DELETE FROM gd.items WHERE {_KEY}", leftovers.emptied)
    await connection.many(f"UPDATE gd.items SET data = $4 WHERE {_KEY}", leftovers.thinned)


async def _used(
    connection: Connection, thread_ids: list[str], without_run: str | None
) -> dict[str, set[int]]:
    ends: dict[str, dict[int, int]] = {thread_id: {} for thread_id in thread_ids}
    for thread_id, run_id, kind, blob in await connection.rows(_REFERRERS, thread_ids):
        if blob is None or (without_run and run_id == without_run) or thread_id not in ends:
            continue
        await connection.give_way()
        by_start = ends[thread_id]
        try:
            for span in references(_packed(kind, unpack(connection, blob))):
                by_start[span.start] = max(span.stop, by_start.get(span.start, 0))
        except DAMAGE as error:
            log.warning("A thread's unused values are kept", thread_id=thread_id, cause=str(error))
            del ends[thread_id]
    return {thread_id: _covered(by_start) for thread_id, by_start in ends.items()}


def _packed(kind: str, row: Any) -> Iterable[Packed]:
    if kind == "writes":
        return (value for task in map(TaskWrites._make, row) for _, value in task.values)
    values: Iterable[Packed] = row[1].values() if kind == "checkpoint" else row[:1]
    return values


def _covered(ends: dict[int, int]) -> set[int]:
    numbers: set[int] = set()
    reached = 0
    for start in sorted(ends):
        numbers.update(range(max(start, reached), ends[start]))
        reached = max(reached, ends[start])
    return numbers
