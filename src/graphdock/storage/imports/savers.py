"""The tables of LangGraph's own PostgreSQL and SQLite savers and of its store. Values stay as stored."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from graphdock import wire
from graphdock.storage.database import Row
from graphdock.storage.snapshot import Snapshot
from graphdock.wire import Json

Typed = tuple[str, bytes]
"""A serializer's name for a format, and bytes in it."""

# Each checkpoint holds the whole conversation, so few are read at a time.
_PAGE = 16
_ITS_WRITES = (
    "w.thread_id = c.thread_id AND w.checkpoint_ns = c.checkpoint_ns AND w.checkpoint_id = c.checkpoint_id"
)
_IN_ORDER = (
    "FROM gd.checkpoints c WHERE c.thread_id = $1 AND (c.checkpoint_ns, c.checkpoint_id) > ($2, $3) "
    "ORDER BY c.checkpoint_ns, c.checkpoint_id"
)


class Write(NamedTuple):
    task_id: str
    task_path: str
    idx: int
    channel: str
    value: Typed


@dataclass(slots=True)
class Saved:
    ns: str
    checkpoint_id: str
    parent_id: str | None
    checkpoint: Json | Typed
    metadata: bytes | str
    blobs: dict[str, Typed]
    """The values that are stored apart from `checkpoint`, by channel."""
    writes: list[Write]


def is_saver(source: Snapshot) -> bool:
    return "parent_checkpoint_id" in source.tables.get("checkpoints", ()) and _writes(source) in source.tables


def fingerprint_sql(source: Snapshot, thread_id: str) -> str:
    """Text that changes when the checkpoints of the thread in the column `thread_id` do."""
    return (
        f"(SELECT count(*) || ' ' || coalesce(max(checkpoint_id), '') FROM gd.checkpoints c "
        f"WHERE c.thread_id = {thread_id}) || ' ' || "
        f"(SELECT count(*) FROM gd.{_writes(source)} w WHERE w.thread_id = {thread_id})"
    )


async def count_threads(source: Snapshot) -> int:
    return int(await source.value("SELECT count(DISTINCT thread_id) FROM gd.checkpoints"))


def threads(source: Snapshot, size: int) -> AsyncIterator[Sequence[Row]]:
    """Each row is a thread's id and its fingerprint."""
    ids = f"SELECT DISTINCT thread_id FROM gd.checkpoints WHERE thread_id > $1 ORDER BY 1 LIMIT {size}"
    query = f"SELECT t.thread_id, {fingerprint_sql(source, 't.thread_id')} FROM ({ids}) t ORDER BY 1"
    return source.pages(query, start=[""], size=size)


async def checkpoints(source: Snapshot, thread_id: str) -> AsyncIterator[Saved]:
    """Namespace by namespace, oldest first."""
    path = "w.task_path" if "task_path" in source.tables[_writes(source)] else "''"
    read = _from_postgres if source.dialect == "postgres" else _from_sqlite
    async for saved in read(source, thread_id, f"w.task_id, {path}, w.idx, w.channel, w.type"):
        yield saved


async def _from_postgres(source: Snapshot, thread_id: str, write: str) -> AsyncIterator[Saved]:
    query = (
        "SELECT c.checkpoint_ns, c.checkpoint_id, c.parent_checkpoint_id, c.checkpoint, c.metadata, "
        "array(SELECT (b.channel, b.type, b.blob) FROM jsonb_each_text(c.checkpoint -> 'channel_versions') v, "
        "LATERAL (SELECT * FROM gd.checkpoint_blobs b WHERE b.thread_id = c.thread_id "
        "AND b.checkpoint_ns = c.checkpoint_ns AND b.channel = v.key AND b.version = v.value LIMIT 1) b "
        "WHERE b.type <> 'empty'), "
        f"array(SELECT ({write}, w.blob) FROM gd.checkpoint_writes w WHERE {_ITS_WRITES}) {_IN_ORDER}"
    )
    async for page in source.pages(query, thread_id, start=["", ""], size=_PAGE):
        for ns, id_, parent, checkpoint, metadata, blobs, writes in page:
            values = {channel: (kind, data) for channel, kind, data in blobs}
            yield Saved(ns, id_, parent, wire.loads(checkpoint), metadata, values, list(map(_write, writes)))


async def _from_sqlite(source: Snapshot, thread_id: str, write: str) -> AsyncIterator[Saved]:
    query = (
        f"SELECT checkpoint_ns, checkpoint_id, parent_checkpoint_id, type, checkpoint, metadata {_IN_ORDER}"
    )
    writes = f"SELECT {write}, w.value FROM gd.writes w WHERE (thread_id, checkpoint_ns, checkpoint_id) = ($1, $2, $3)"
    async for page in source.pages(query, thread_id, start=["", ""], size=_PAGE):
        for ns, id_, parent, kind, checkpoint, metadata in page:
            found = await source.rows(writes, thread_id, ns, id_)
            yield Saved(ns, id_, parent, (kind, checkpoint), metadata or b"{}", {}, list(map(_write, found)))


def _write(row: Row) -> Write:
    task_id, task_path, idx, channel, kind, data = row
    return Write(task_id, task_path, idx, channel, (kind, data))


def _writes(source: Snapshot) -> str:
    return "checkpoint_writes" if source.dialect == "postgres" else "writes"


async def count_store_items(source: Snapshot) -> int:
    """graphdock's own table has the same name, so this counts either."""
    return int(await source.value("SELECT count(*) FROM gd.store"))


def store_items(source: Snapshot, size: int) -> AsyncIterator[Sequence[Row]]:
    """Of PostgreSQL's store: prefix, key, the whole row as JSON, and its vectors as text, or None if none are kept."""
    vectors = (
        "array(SELECT v.embedding::text FROM gd.store_vectors v WHERE (v.prefix, v.key) = (s.prefix, s.key))"
    )
    query = (
        f"SELECT s.prefix, s.key, to_jsonb(s), {vectors if 'store_vectors' in source.tables else 'NULL'} "
        "FROM gd.store s WHERE (s.prefix, s.key) > ($1, $2) ORDER BY 1, 2"
    )
    return source.pages(query, start=["", ""], size=size)
