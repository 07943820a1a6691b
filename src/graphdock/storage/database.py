"""What the two drivers have in common.

A transaction is an `async` function that takes a `Connection` and awaits nothing else. It may be run more
than once, even after it has committed (`Connection.repeated`), so it must not change its arguments.

SQL is written once, for PostgreSQL, with `gd.` before each table and `{now}` for the database's clock in
microseconds. For SQLite, the driver rewrites `$n` and `= ANY($n)`, and drops casts and `FOR UPDATE`.
"""

import asyncio
import os
import zlib
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, Literal, NamedTuple, TypeVar

from graphdock.storage.blobs import Blobs

T = TypeVar("T")
Row = Sequence[Any]
Dialect = Literal["sqlite", "postgres"]

_PROBE_BYTES = 64 << 10


class Select(NamedTuple):
    sql: str
    args: Sequence[Any]


class Connection(ABC):
    dialect: Dialect
    blobs: Blobs
    repeated = False
    """An earlier try of this transaction may have committed."""

    @abstractmethod
    async def rows(self, sql: str, *args: Any) -> Sequence[Row]: ...

    @abstractmethod
    async def many(self, sql: str, rows: Sequence[Row]) -> None:
        """Execute `sql` for each row, in one round trip. No rows, no trip."""

    async def both(self, first: Select, second: Select) -> tuple[Sequence[Row], Sequence[Row]]:
        """The rows of two queries of a transaction, in one round trip."""
        return await self.rows(first.sql, *first.args), await self.rows(second.sql, *second.args)

    async def along(self, sql: str, rows: Sequence[Row]) -> None:
        """As `many`, but calls that follow each other may share a round trip, and fail at the next statement.

        So among them no row is written twice, and none reads what another writes. `sql` is an
        `INSERT ... VALUES`, or an `UPDATE` that ends in `WHERE key = $1`.
        """
        await self.many(sql, rows)

    @abstractmethod
    async def script(self, sql: str) -> None:
        """Execute statements that take no arguments."""

    async def give_way(self) -> None:
        """Bulk work calls this as it computes. Where it runs on the event loop, others get their turns."""
        return

    async def run(self, sql: str, *args: Any) -> None:
        await self.rows(sql, *args)

    async def row(self, sql: str, *args: Any) -> Row | None:
        rows = await self.rows(sql, *args)
        return rows[0] if rows else None

    async def value(self, sql: str, *args: Any) -> Any:
        rows = await self.rows(sql, *args)
        return rows[0][0] if rows else None

    async def column(self, sql: str, *args: Any) -> list[Any]:
        return [row[0] for row in await self.rows(sql, *args)]


Work = Callable[[Connection], Awaitable[T]]


class StorageError(Exception):
    """What a graph gets for a driver's error, whose text would reach clients as the run's. That is its cause."""

    def __str__(self) -> str:
        return "The database failed. The server's log says why."


class Database(ABC):
    """Runs transactions. Raises `DatabaseUnavailable` when the database cannot be reached or has no room."""

    dialect: Dialect
    schema: str
    driver_error: type[Exception]
    loop: asyncio.AbstractEventLoop

    def __init__(self, blobs: Blobs) -> None:
        self.blobs = blobs
        self.refused_a_write = False
        """Set when a write meets `DatabaseUnavailable`, until `prove_writable` clears it."""

    @abstractmethod
    async def open(self) -> None: ...

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def read(self, work: Work[T], *, bulk: bool = False, by_index: bool = False) -> T:
        """Run `work`, which only reads. Each of its statements sees what is committed by then.

        `by_index` keeps PostgreSQL from scanning a table because it was small when the plan was made.
        """

    @abstractmethod
    async def write(self, work: Work[T], *, bulk: bool = False, by_key: bool = False) -> T:
        """Run `work` in a transaction, and return once that is on disk.

        `bulk` marks work whose size has no small bound, which must stay off the event loop.
        `by_key` marks work that finds its rows by their keys, so that one plan suits any arguments.
        """

    async def shrink(self, steps: int) -> int:
        """Give free room back to the disk, and say how many steps that took. PostgreSQL's vacuum does it unasked."""
        return 0

    async def prove_writable(self) -> None:
        """Write enough to need new room, and take it back. A row that is changed in place needs none."""
        insert = "INSERT INTO gd.settings VALUES ('probe', $1) ON CONFLICT (name) DO UPDATE SET value = $1"
        await self.write(lambda connection: connection.run(insert, os.urandom(_PROBE_BYTES)))
        await self.write(lambda connection: connection.run("DELETE FROM gd.settings WHERE name = 'probe'"))
        self.refused_a_write = False

    async def on_loop(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Await `coroutine` on the server's loop, even if a node calls from a loop of its own."""
        try:
            if asyncio.get_running_loop() is self.loop:
                return await coroutine
            return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(coroutine, self.loop))
        except self.driver_error as error:
            raise StorageError from error

    def from_thread(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Wait for `coroutine` from a sync node's thread."""
        if asyncio._get_running_loop() is self.loop:
            coroutine.close()
            raise asyncio.InvalidStateError(
                "A synchronous storage call from an async node would deadlock. Await the async method instead, "
                "such as `store.aget` or `graph.ainvoke`."
            )
        return asyncio.run_coroutine_threadsafe(self.on_loop(coroutine), self.loop).result()


async def ping(connection: Connection) -> None:
    await connection.value("SELECT 1")


async def lock_name(connection: Connection, name: str) -> None:
    """Until this transaction ends, any other that locks `name` waits. SQLite has only one writer."""
    if connection.dialect == "postgres":
        await connection.run("SELECT pg_advisory_xact_lock($1)", zlib.crc32(name.encode()))


def placeholders(count: int) -> str:
    return ", ".join(f"${n}" for n in range(1, count + 1))
