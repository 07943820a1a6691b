"""A database as it is at one moment, which cannot be written. It may be in use, and need not be ours."""

import re
import sqlite3
from abc import abstractmethod
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import Any

from graphdock.errors import ConfigError, Unavailable
from graphdock.storage.blobs import Blobs
from graphdock.storage.database import Connection, Row
from graphdock.storage.postgres_url import connect_arguments


class Snapshot(Connection):
    """In its SQL, `gd.` stands for its own schema."""

    blobs = Blobs()
    tables: dict[str, dict[str, str]]
    """Each table's columns, with their types in lower case."""

    async def many(self, sql: str, rows: Sequence[Row]) -> None:
        raise TypeError("A snapshot cannot be written.")

    async def script(self, sql: str) -> None:
        raise TypeError("A snapshot cannot be written.")

    async def pages(self, sql: str, *args: Any, start: Row, size: int) -> AsyncIterator[Sequence[Row]]:
        """`sql` is ordered by its first columns. Their values in the last row read follow `args`."""
        while rows := await self.rows(f"{sql} LIMIT {size}", *args, *start):
            yield rows
            if len(rows) < size:
                return
            start = tuple(rows[-1])[: len(start)]

    async def _learn_tables(self) -> None:
        self.tables = {}
        for table, column, kind in await self._columns():
            self.tables.setdefault(table, {})[column] = kind.lower()

    @abstractmethod
    async def _columns(self) -> Sequence[Row]: ...


class _Sqlite(Snapshot):
    dialect = "sqlite"

    def __init__(self, raw: sqlite3.Connection, path: Path) -> None:
        self._raw = raw
        self._path = path

    async def rows(self, sql: str, *args: Any) -> Sequence[Row]:
        try:
            return self._raw.execute(re.sub(r"\$(?=\d)", "?", sql.replace("gd.", "")), args).fetchall()
        except sqlite3.Error as error:
            raise Unavailable(f"{self._path} cannot be read: {error}.") from None

    async def _columns(self) -> Sequence[Row]:
        # A virtual table may need an extension that is not loaded.
        return await self.rows(
            "SELECT t.name, c.name, c.type FROM sqlite_master t, pragma_table_info(t.name) c "
            "WHERE t.sql LIKE 'CREATE TABLE%' AND t.name NOT LIKE 'sqlite_%' ORDER BY t.name, c.cid"
        )


class _Postgres(Snapshot):
    dialect = "postgres"

    def __init__(self, raw: Any, schema: str, failures: tuple[type[Exception], ...]) -> None:
        self._raw = raw
        self._schema = schema
        self._failures = failures

    async def rows(self, sql: str, *args: Any) -> Sequence[Row]:
        quoted = self._schema.replace('"', '""')
        try:
            rows: Sequence[Row] = await self._raw.fetch(sql.replace("gd.", f'"{quoted}".'), *args)
        except self._failures as error:
            raise Unavailable(f"PostgreSQL cannot be read: {error}.") from None
        return rows

    async def _columns(self) -> Sequence[Row]:
        # information_schema would hide a table that this role may not read, and its data would be left behind.
        return await self.rows(
            "SELECT c.relname, a.attname, a.atttypid::regtype::text "
            "FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid "
            "JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = $1 AND c.relkind IN ('r', 'p') "
            "AND a.attnum > 0 AND NOT a.attisdropped ORDER BY c.relname, a.attnum",
            self._schema,
        )


def open_read_only(path: Path) -> sqlite3.Connection:
    if not path.is_file():
        raise ConfigError(f"There is no database at {path}.")
    try:
        return sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, isolation_level=None)
    except sqlite3.Error as error:
        raise Unavailable(f"{path} cannot be opened: {error}.") from None


@asynccontextmanager
async def open_snapshot(place: str | Path, schema: str) -> AsyncIterator[Snapshot]:
    """`place` is a PostgreSQL URL or a SQLite file."""
    snapshot: Snapshot
    if isinstance(place, Path):
        with closing(open_read_only(place)) as file:
            snapshot = _Sqlite(file, place)
            await snapshot.run("BEGIN")
            await snapshot._learn_tables()
            yield snapshot
        return

    import asyncpg

    from graphdock.storage.postgres import PoolerSafeConnection

    failures = (OSError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError)
    try:
        raw = await asyncpg.connect(connection_class=PoolerSafeConnection, **connect_arguments(place))
        await raw.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL jit = off")
    except (*failures, ValueError) as error:
        raise Unavailable(f"PostgreSQL cannot be reached: {str(error) or type(error).__name__}.") from None
    try:
        snapshot = _Postgres(raw, schema, failures)
        await snapshot._learn_tables()
        yield snapshot
    finally:
        raw.terminate()
