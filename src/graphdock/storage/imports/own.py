"""Another graphdock database. Its rows fit ours as they are, once its schema is this release's."""

from collections.abc import AsyncIterator, Sequence

from graphdock.storage.checkpoints.tables import TABLES
from graphdock.storage.database import Connection, Row
from graphdock.storage.imports.target import Table
from graphdock.storage.snapshot import Snapshot

THREAD_TABLES = ("threads", "runs", *TABLES)
_NOT_COPIED = ("events", "imported_threads", "instances", "migrations", "settings", "thread_labels")
_STORE = ("store", "store_vectors")


def is_own(source: Snapshot) -> bool:
    return {"migrations", "thread_labels"} <= source.tables.keys()


def table(source: Snapshot, name: str) -> Table:
    return Table(name, tuple(source.tables[name]))


def other_tables(source: Snapshot) -> list[Table]:
    """Assistants, crons, and whatever else belongs neither to one thread nor to the store."""
    names = source.tables.keys() - {*THREAD_TABLES, *_NOT_COPIED, *_STORE}
    return [table(source, name) for name in sorted(names)]


async def count_threads(source: Snapshot) -> int:
    return int(await source.value("SELECT count(*) FROM gd.threads WHERE gone_at IS NULL"))


def threads(source: Snapshot, size: int) -> AsyncIterator[Sequence[Row]]:
    """Each row is a thread's id and its fingerprint."""
    query = (
        "SELECT thread_id, updated_at || ' ' || epoch FROM gd.threads "
        "WHERE gone_at IS NULL AND thread_id > $1 ORDER BY 1"
    )
    return source.pages(query, start=[""], size=size)


async def rows_of_thread(connection: Connection, table: Table, thread_id: str) -> Sequence[Row]:
    query = f"SELECT {', '.join(table.columns)} FROM gd.{table.name} WHERE thread_id = $1"
    return await connection.rows(query, thread_id)


async def all_rows(source: Snapshot, table: Table, size: int) -> AsyncIterator[Sequence[Row]]:
    query = f"SELECT {', '.join(table.columns)} FROM gd.{table.name} ORDER BY 1, 2, 3 LIMIT {size} OFFSET $1"
    # SQLite gives a boolean as a number, which PostgreSQL would refuse.
    flags = [kind == "boolean" for kind in source.tables[table.name].values()]
    offset = 0
    while rows := await source.rows(query, offset):
        yield [
            [bool(value) if flag else value for flag, value in zip(flags, row, strict=True)] for row in rows
        ]
        offset += size


def store_items(source: Snapshot, size: int) -> AsyncIterator[Sequence[Row]]:
    query = (
        "SELECT namespace, key, created_at, updated_at, ttl, expires_at, fields, indexed_as, value "
        "FROM gd.store WHERE (namespace, key) > ($1, $2) ORDER BY 1, 2"
    )
    return source.pages(query, start=["", ""], size=size)


async def store_vectors(source: Snapshot, namespace: str, key: str) -> list[bytes | str]:
    """SQLite's are packed floats, and PostgreSQL's are text."""
    column = "embedding::text" if source.dialect == "postgres" else "embedding"
    query = f"SELECT {column} FROM gd.store_vectors WHERE namespace = $1 AND key = $2"
    return await source.column(query, namespace, key)
