"""The PostgreSQL driver. It keeps no state on a connection, so PgBouncer's transaction mode can sit between."""

import asyncio
import re
import secrets
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import asyncpg
import structlog

from graphdock.errors import ConfigError, DatabaseAway, DatabaseUnavailable, Invalid
from graphdock.storage.blobs import Blobs
from graphdock.storage.database import Connection, Database, Row, Select, T, Work
from graphdock.storage.postgres_fusing import fuse, pair
from graphdock.storage.postgres_url import connect_arguments

log = structlog.get_logger(__name__)

_NOW = "(date_part('epoch', statement_timestamp()) * 1000000)::bigint"
# A plan that was cached while a table was nearly empty would scan it whole, under locks, until its next ANALYZE.
_BY_INDEX = "SET LOCAL enable_seqscan = off; SET LOCAL jit = off"
# PostgreSQL would plan a statement anew for each short array of keys.
_PLAN_ONCE = "SET LOCAL plan_cache_mode = force_generic_plan"
_ARRAYS = "SELECT $1::int4[], $2::int8[], $3::bytea[], $4::jsonb[], ARRAY[ROW(1)]"
_FUSED_BYTES = 1 << 20  # arrays are copied several times, which for large rows costs more than round trips
_STATEMENT_TIMEOUT_S = 30
_BULK_TIMEOUT_S = 3600
# Waiting for a lock takes a connection. After the first wait, such transactions take turns on a quarter of the pool.
_FIRST_WAIT = "SET LOCAL lock_timeout = 200"
_LATER_WAIT = "SET LOCAL lock_timeout = 1000"
_TURN_S = 0.002
_NO_PREPARED_STATEMENTS = ("26000", "42P05")
# SQLSTATE prefixes: lost connection, deadlock, too many connections, shutdown, failover, idle transaction.
_PASSING = ("08", "40", "53300", "57", "25006", "25P03")
_WRONG_SETUP = ("28", "3D", "42501", "42704")
_NETWORK = (OSError, asyncpg.InterfaceError, asyncpg.InternalClientError)


@lru_cache(maxsize=1024)
def _translate(sql: str, schema: str) -> str:
    return re.sub(r"\bgd\.", f'"{schema}".', sql).replace("{now}", _NOW)


class PoolerSafeConnection(asyncpg.Connection):
    knows_arrays = False

    async def learn_arrays(self, timeout: float) -> None:
        """asyncpg looks up an array's type when it first meets it, and for that changes a setting of the session."""
        if self.knows_arrays:
            return
        await self.execute("SAVEPOINT arrays", timeout=timeout)
        await self.prepare(_ARRAYS, name="", timeout=timeout)
        await self.execute("ROLLBACK TO arrays; RELEASE arrays", timeout=timeout)
        self.knows_arrays = True

    def _get_unique_id(self, prefix: str) -> str:
        # asyncpg counts from 1 in each process. Behind a pooler, such a name could mean another process's SQL.
        return f"graphdock_{prefix}_{secrets.token_hex(8)}"


class _Connection(Connection):
    dialect = "postgres"
    _turn_ends = 0.0

    def __init__(self, raw: Any, database: "PostgresDatabase", timeout: float, repeated: bool) -> None:
        self._raw = raw
        self._schema = database.schema
        self._timeout = timeout
        self.blobs = database.blobs
        self.repeated = repeated
        self._types = database.parameter_types
        self._held: dict[str, Sequence[Row]] = {}

    async def rows(self, sql: str, *args: Any) -> Sequence[Row]:
        if self._held:
            await self.send_held()
        rows: Sequence[Row] = await self._raw.fetch(
            _translate(sql, self._schema), *args, timeout=self._timeout
        )
        return rows

    async def both(self, first: Select, second: Select) -> tuple[Sequence[Row], Sequence[Row]]:
        await self._raw.learn_arrays(self._timeout)
        [(one, other)] = await self.rows(
            pair(first.sql, len(first.args), second.sql), *first.args, *second.args
        )
        return one, other

    async def many(self, sql: str, rows: Sequence[Row]) -> None:
        if rows:
            await self.send_held()
            await self._raw.executemany(_translate(sql, self._schema), rows, timeout=self._timeout)

    async def along(self, sql: str, rows: Sequence[Row]) -> None:
        if rows:
            if sql in self._held:
                await self.send_held()
            self._held[sql] = rows

    async def send_held(self) -> None:
        held, self._held = self._held, {}
        if len(held) < 2 or _blob_bytes(held.values()) > _FUSED_BYTES:
            for sql, rows in held.items():
                await self.many(sql, rows)
            return
        await self._raw.learn_arrays(self._timeout)
        for sql in held.keys() - self._types.keys():
            prepared = await self._raw.prepare(_translate(sql, self._schema), name="", timeout=self._timeout)
            self._types[sql] = tuple(kind.name for kind in prepared.get_parameters())
        columns = (column for rows in held.values() for column in zip(*rows, strict=True))
        await self.run(fuse(tuple((sql, self._types[sql]) for sql in held)), *columns)

    async def script(self, sql: str) -> None:
        await self.send_held()
        await self._raw.execute(_translate(sql, self._schema), timeout=self._timeout)

    async def give_way(self) -> None:
        if time.monotonic() > self._turn_ends:
            if self._turn_ends:
                await asyncio.sleep(0)
            self._turn_ends = time.monotonic() + _TURN_S


def _blob_bytes(statements: Iterable[Sequence[Row]]) -> int:
    return sum([len(value) for rows in statements for row in rows for value in row if type(value) is bytes])


@dataclass(slots=True)
class _Doubt:
    """What a transaction's failed tries leave open."""

    commit_sent: bool = False


class PostgresDatabase(Database):
    dialect = "postgres"
    driver_error = asyncpg.PostgresError

    def __init__(
        self, url: str, schema: str, blobs: Blobs, *, pool_size: int, lease_s: float, patience_s: float = 8
    ) -> None:
        super().__init__(blobs)
        self.schema = schema
        self.parameter_types: dict[str, tuple[str, ...]] = {}
        self._arguments = connect_arguments(url)
        self._slots = asyncio.Semaphore(pool_size)
        self._waiting_slots = asyncio.Semaphore(max(pool_size // 4, 1))
        self._idle: list[Any] = []
        self._patience_s = patience_s
        # A frozen instance must lose its row locks before it loses its runs.
        self._begin = (
            f"BEGIN; SET LOCAL idle_in_transaction_session_timeout = {int(lease_s * 500)}; {_BY_INDEX}"
        )

    async def open(self) -> None:
        """Wait until the server answers, unless it says that the URL is wrong."""
        self.loop = asyncio.get_running_loop()
        reported = -1e9
        while True:
            try:
                self._idle.append(await self._connect())
                return
            except Exception as error:
                state = getattr(error, "sqlstate", None) or ""
                if state.startswith(_WRONG_SETUP) or isinstance(error, ValueError | FileNotFoundError):
                    raise ConfigError(f"DATABASE_URL does not work: {error}.") from None
                if time.monotonic() - reported > 10:
                    reported = time.monotonic()
                    log.warning("Waiting for PostgreSQL", cause=str(error) or type(error).__name__)
                await asyncio.sleep(0.5)

    async def _connect(self, **more: Any) -> Any:
        return await asyncpg.connect(connection_class=PoolerSafeConnection, **self._arguments | more)

    async def close(self) -> None:
        idle, self._idle = self._idle, []
        await asyncio.gather(*(raw.close(timeout=2) for raw in idle), return_exceptions=True)

    async def read(self, work: Work[T], *, bulk: bool = False, by_index: bool = False) -> T:
        begin = self._begin if by_index else None
        return await self._persist(work, begin, _BULK_TIMEOUT_S if bulk else _STATEMENT_TIMEOUT_S, _Doubt())

    async def write(self, work: Work[T], *, bulk: bool = False, by_key: bool = False) -> T:
        try:
            if bulk:
                return await self._wait_aside(
                    work, "BEGIN; SET LOCAL idle_in_transaction_session_timeout = 60000", _BULK_TIMEOUT_S
                )
            if by_key:  # a `Batcher` has one transaction at a time, so its waits cannot fill the pool
                return await self._persist(
                    work, f"{self._begin}; {_PLAN_ONCE}", _STATEMENT_TIMEOUT_S, _Doubt()
                )
            return await self._wait_aside(work, self._begin, _STATEMENT_TIMEOUT_S)
        except DatabaseUnavailable:
            self.refused_a_write = True
            raise

    async def _wait_aside(self, work: Work[T], begin: str, timeout: float) -> T:
        """Run a transaction that may wait for locks, and leave most of the pool to those that need not."""
        give_up, doubt = time.monotonic() + timeout, _Doubt()
        with suppress(asyncpg.LockNotAvailableError):
            return await self._persist(work, f"{begin}; {_FIRST_WAIT}", timeout, doubt)
        while True:
            async with self._waiting_slots:
                if time.monotonic() > give_up:
                    raise DatabaseUnavailable("A long transaction has locked what this changes. Try again.")
                with suppress(asyncpg.LockNotAvailableError):
                    return await self._persist(work, f"{begin}; {_LATER_WAIT}", timeout, doubt)

    async def maintain(self, statements: Sequence[str], settings: dict[str, str]) -> None:
        """Execute what PostgreSQL allows in no transaction, on a connection of its own.

        `settings` are given as it connects, so that they outlive it nowhere. A pooler may refuse or ignore them.
        """
        given = self._arguments.get("server_settings", {})
        try:
            raw = await self._connect(server_settings=given | settings)
        except asyncpg.ProtocolViolationError:
            raw = await self._connect()
        try:
            for statement in statements:
                await raw.execute(_translate(statement, self.schema))
        finally:
            raw.terminate()

    async def _persist(self, work: Work[T], begin: str | None, timeout: float, doubt: _Doubt) -> T:
        failures, give_up = 0, 0.0
        while True:
            try:
                return await self._try(work, begin, timeout, doubt)
            except (asyncpg.PostgresError, asyncpg.TargetServerAttributeNotMatched, *_NETWORK) as error:
                self._raise_unless_passing(error)
                give_up = give_up or time.monotonic() + self._patience_s
                if failures and time.monotonic() > give_up:
                    raise DatabaseAway("PostgreSQL cannot be reached. Try again shortly.") from error
                # What closed one connection has probably closed the others.
                while self._idle:
                    self._idle.pop().terminate()
                await asyncio.sleep(min(0.05 * failures, 0.5))
                failures += 1

    def _raise_unless_passing(self, error: Exception) -> None:
        state = getattr(error, "sqlstate", None) or ""
        if state in _NO_PREPARED_STATEMENTS:
            self._arguments["statement_cache_size"] = 0
        elif state in ("22021", "22P05"):
            raise Invalid("Names, ids and metadata cannot contain the character U+0000.") from error
        elif state == "54000":
            raise Invalid("An id or a checkpoint's namespace is too long for PostgreSQL to index.") from error
        elif state.startswith(("53100", "58030")):
            raise DatabaseUnavailable(
                "The database cannot be written: its disk is full or failing."
            ) from error
        elif state and not state.startswith(_PASSING):
            raise error

    async def _try(self, work: Work[T], begin: str | None, timeout: float, doubt: _Doubt) -> T:
        # asyncpg's own pool spends a task on each release, which costs as much as a short query.
        async with self._slots:
            try:
                raw = self._idle.pop() if self._idle else await self._connect()
            except (
                asyncpg.PostgresError
            ) as error:  # it worked at start-up, so whatever the reason, it may pass
                raise ConnectionError(str(error)) from error
            reusable = False
            try:
                if begin:
                    await raw.execute(begin, timeout=timeout)
                try:
                    connection = _Connection(raw, self, timeout, doubt.commit_sent)
                    result = await work(connection)
                    await connection.send_held()
                except _NETWORK:
                    raise
                except Exception as error:
                    gave_way = isinstance(error, asyncpg.LockNotAvailableError)
                    if not raw.is_closed() and (gave_way or not isinstance(error, asyncpg.PostgresError)):
                        if begin:
                            await raw.execute("ROLLBACK", timeout=timeout)
                        reusable = True
                    raise
                if begin:
                    doubt.commit_sent = True
                    await raw.execute("COMMIT", timeout=timeout)
                reusable = True
                return result
            finally:
                if reusable:
                    self._idle.append(raw)
                else:
                    raw.terminate()
