"""Adding imported rows. A thread arrives whole, and one that has been used here is never overwritten."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

from graphdock.auth.scope import EVERYTHING
from graphdock.records import Run, Thread
from graphdock.storage import labels, runs, threads
from graphdock.storage.blobs import Blobs
from graphdock.storage.checkpoints.tables import TABLES, Draft
from graphdock.storage.database import Connection, Row, placeholders
from graphdock.storage.matching import json_text

_KEYS = {
    "assistants": ("assistant_id",),
    "assistant_versions": ("assistant_id", "version"),
    "crons": ("cron_id",),
    "store": ("namespace", "key"),
}


class Table(NamedTuple):
    name: str
    columns: tuple[str, ...]


STORE = Table(
    "store",
    (
        *_KEYS["store"],
        "created_at",
        "updated_at",
        "ttl",
        "expires_at",
        "fields",
        "indexed_as",
        "scalars",
        "value",
    ),
)


@dataclass(slots=True)
class ThreadRows:
    thread: Thread
    rows: Mapping[Table, Sequence[Row]]


class Standing(NamedTuple):
    """What this database knows of a thread's id."""

    fingerprint: str | None
    """That of the source's thread when it was imported."""
    free: bool
    """There is no such thread and never was an imported one, or it is just as it was imported."""


def thread_rows(
    blobs: Blobs, thread: Thread, scalars: str | None, finished: Sequence[Run], draft: Draft | None
) -> ThreadRows:
    own = {field.name: getattr(thread, field.name) for field in fields(thread)}
    own |= {"metadata": json_text(thread.metadata), "rest_status": thread.status, "scalars": scalars}
    rows: dict[Table, Sequence[Row]] = {
        Table("threads", tuple(own)): [tuple(own.values())],
        Table("runs", (*runs.FIELDS[:-3], "metadata", "spec", "not_before")): [
            (
                *(getattr(run, name) for name in runs.FIELDS[:-3]),
                json_text(run.metadata),
                blobs.seal_json(run.spec),
                run.created_at,
            )
            for run in finished
        ],
    }
    for name, columns in TABLES.items() if draft else ():
        rows[Table(name, ("thread_id", *columns.split(", ")))] = getattr(draft, name)
    return ThreadRows(thread, rows)


async def standings(connection: Connection, thread_ids: list[str]) -> dict[str, Standing]:
    query = "SELECT thread_id, updated_at{} FROM gd.{} WHERE thread_id = ANY($1)"
    here = {row[0]: row[1] for row in await connection.rows(query.format("", "threads"), thread_ids)}
    result = {thread_id: Standing(None, thread_id not in here) for thread_id in thread_ids}
    for thread_id, updated_at, fingerprint in await connection.rows(
        query.format(", fingerprint", "imported_threads"), thread_ids
    ):
        result[thread_id] = Standing(fingerprint, here.get(thread_id) == updated_at)
    return result


async def put_threads_if_free(connection: Connection, batch: Sequence[ThreadRows]) -> set[str]:
    """The ids of those that were stored. They count as unverified until `confirm`."""
    ids = [each.thread.thread_id for each in batch]
    old = await threads.lock(connection, ids, EVERYTHING)
    free = {thread_id for thread_id, known in (await standings(connection, ids)).items() if known.free}
    if replaced := [thread for thread_id, thread in old.items() if thread_id in free]:
        await threads.empty(connection, replaced)
        # Making or editing a cron here leaves its thread as it was imported.
        await threads.forget(connection, [thread.thread_id for thread in replaced], keep_crons=True)
    batch = [each for each in batch if each.thread.thread_id in free]
    for table in dict.fromkeys(table for each in batch for table in each.rows):
        await connection.many(_insert(table), [row for each in batch for row in each.rows.get(table, ())])
    await labels.relabel(connection, [(each.thread, {}, each.thread.metadata) for each in batch])
    await connection.many(
        "INSERT INTO gd.imported_threads VALUES ($1, '', $2) "
        "ON CONFLICT (thread_id) DO UPDATE SET fingerprint = '', updated_at = $2",
        [(each.thread.thread_id, each.thread.updated_at) for each in batch],
    )
    return free


async def confirm(connection: Connection, fingerprints: Mapping[str, str], wrong: list[str]) -> None:
    """Record the threads that were verified, and take back those that were not."""
    query = "UPDATE gd.imported_threads SET fingerprint = $2 WHERE thread_id = $1"
    await connection.many(query, list(fingerprints.items()))
    if wrong:
        await threads.delete(connection, list((await threads.lock(connection, wrong, EVERYTHING)).values()))
        await connection.run("DELETE FROM gd.imported_threads WHERE thread_id = ANY($1)", wrong)


async def newer_rows(connection: Connection, table: Table, rows: Sequence[Row]) -> list[Row]:
    """Those of `rows` that this database lacks, or has in an older form."""
    if table.name not in _KEYS or not rows:
        return list(rows)
    key = _KEYS[table.name]
    places = [table.columns.index(name) for name in key]
    match = " AND ".join(f"{name} = ANY(${n})" for n, name in enumerate(key, 1))
    # A server stamps its default assistants when it first starts, which does not make them news.
    edited = " AND (owner IS NOT NULL OR version > 1)" if table.name == "assistants" else ""
    found = await connection.rows(
        f"SELECT updated_at, {', '.join(key)} FROM gd.{table.name} WHERE {match}{edited}",
        *(list({row[place] for row in rows}) for place in places),
    )
    here, stamp = {tuple(row)[1:]: row[0] for row in found}, table.columns.index("updated_at")
    return [row for row in rows if row[stamp] > here.get(tuple(row[place] for place in places), -1)]


async def put_if_newer(connection: Connection, table: Table, rows: Sequence[Row]) -> list[Row]:
    """The rows that were stored."""
    newer = await newer_rows(connection, table, rows)
    conflict = "DO NOTHING"
    if key := _KEYS.get(table.name):
        changes = ", ".join(f"{name} = excluded.{name}" for name in table.columns if name not in key)
        conflict = f"({', '.join(key)}) DO UPDATE SET {changes}"
    await connection.many(f"{_insert(table)} ON CONFLICT {conflict}", newer)
    return newer


def _insert(table: Table) -> str:
    return f"INSERT INTO gd.{table.name} ({', '.join(table.columns)}) VALUES ({placeholders(len(table.columns))})"
