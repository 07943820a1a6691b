"""Aegra's tables. Rows are read as JSON, so that a column which an older release lacks is only a missing key."""

from collections.abc import AsyncIterator, Sequence

from graphdock import wire
from graphdock.storage.database import Row
from graphdock.storage.imports.savers import fingerprint_sql, is_saver
from graphdock.storage.snapshot import Snapshot
from graphdock.wire import Json


def is_aegra(source: Snapshot) -> bool:
    return "metadata_json" in source.tables.get("thread", ()) and "runs" in source.tables and is_saver(source)


async def count_threads(source: Snapshot) -> int:
    return int(await source.value("SELECT count(*) FROM gd.thread"))


async def count_orphans(source: Snapshot) -> int:
    """Threads that have checkpoints and no row."""
    return int(
        await source.value(
            "SELECT count(DISTINCT c.thread_id) FROM gd.checkpoints c "
            "WHERE NOT EXISTS (SELECT 1 FROM gd.thread t WHERE t.thread_id = c.thread_id)"
        )
    )


def threads(source: Snapshot, size: int) -> AsyncIterator[Sequence[Row]]:
    """Each row is a thread's id, its fingerprint, its row as JSON, and that of its time to live."""
    runs = "SELECT count(*) || coalesce(max(r.updated_at)::text, '') FROM gd.runs r WHERE r.thread_id = t.thread_id"
    ttl = "(SELECT to_jsonb(l) FROM gd.thread_ttl l WHERE l.thread_id = t.thread_id)"
    query = (
        f"SELECT t.thread_id, md5(t::text || ({runs}) || {fingerprint_sql(source, 't.thread_id')}), to_jsonb(t), "
        f"{ttl if 'thread_ttl' in source.tables else 'NULL'} FROM gd.thread t WHERE t.thread_id > $1 ORDER BY 1"
    )
    return source.pages(query, start=[""], size=size)


async def runs(source: Snapshot, thread_id: str) -> AsyncIterator[Json]:
    """Oldest first. Each holds the whole conversation, so few are read at a time."""
    ids = "SELECT run_id FROM gd.runs WHERE thread_id = $1 ORDER BY created_at, run_id"
    query = "SELECT to_jsonb(r) FROM gd.runs r WHERE run_id = ANY($1) ORDER BY created_at, run_id"
    found = await source.column(ids, thread_id)
    for start in range(0, len(found), 16):
        for text in await source.column(query, found[start : start + 16]):
            yield wire.loads(text)


async def assistants(source: Snapshot, size: int) -> AsyncIterator[list[tuple[Json, list[Json]]]]:
    """Each with its versions. The default ones are left out: graphdock makes its own, under the same ids."""
    query = (
        "SELECT a.assistant_id, to_jsonb(a), array(SELECT to_jsonb(v) FROM gd.assistant_versions v "
        "WHERE v.assistant_id = a.assistant_id) FROM gd.assistant a "
        "WHERE a.user_id <> 'system' AND a.assistant_id > $1 ORDER BY 1"
    )
    async for page in source.pages(query, start=[""], size=size):
        yield [(wire.loads(row[1]), list(map(wire.loads, row[2]))) for row in page]


async def crons(source: Snapshot, size: int) -> AsyncIterator[list[Json]]:
    if "crons" in source.tables:
        query = "SELECT c.cron_id, to_jsonb(c) FROM gd.crons c WHERE c.cron_id > $1 ORDER BY 1"
        async for page in source.pages(query, start=[""], size=size):
            yield [wire.loads(row[1]) for row in page]
