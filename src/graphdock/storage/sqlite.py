"""The embedded driver: one process, one writing connection, and a commit for all the writes that waited.

A statement on another thread waits for the GIL, up to 5 ms beside busy graphs. So short statements run on
the event loop, where they take microseconds, and threads get only what can take long: the commit, bulk
writes, and reads that outrun a small budget.
"""

import asyncio
import re
import sqlite3
import threading
import time
from collections.abc import Awaitable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

from filelock import FileLock, Timeout

from graphdock import wire
from graphdock.errors import ConfigError, DatabaseAway, DatabaseUnavailable
from graphdock.records import now
from graphdock.storage.blobs import Blobs
from graphdock.storage.database import Connection, Database, Row, T, Work
from graphdock.storage.matching import contains, equal

_LOOP_BUDGET_S = 0.003
_CHECK_EVERY = 5000  # instructions of SQLite's virtual machine
_SPARE_PAGES = 256  # free pages that are kept for the next writes
_STEP_PAGES = 8
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)
_REWRITES = (
    (r"= ANY\(\$(\d+)(::\w+\[\])?\)", r"IN (SELECT value FROM json_each(?\1))"),
    (r"\$(\d+)", r"?\1"),
    (r"::\w+", ""),
    (r"FOR (NO KEY )?UPDATE( OF \w+(, \w+)*)?( SKIP LOCKED)?", ""),
    (r"\bgd\.", ""),
    (r"\{now\}", "now_us()"),
)


@lru_cache(maxsize=1024)
def _translate(sql: str) -> str:
    for pattern, replacement in _REWRITES:
        sql = re.sub(pattern, replacement, sql)
    return sql


class _Connection(Connection):
    dialect = "sqlite"

    def __init__(self, raw: sqlite3.Connection, blobs: Blobs) -> None:
        self.raw = raw
        self.blobs = blobs

    async def rows(self, sql: str, *args: Any) -> Sequence[Row]:
        if "ANY(" in sql:
            args = tuple(wire.dumps(arg).decode() if type(arg) is list else arg for arg in args)
        return self.raw.execute(_translate(sql), args).fetchall()

    async def many(self, sql: str, rows: Sequence[Row]) -> None:
        if rows:
            self.raw.executemany(_translate(sql), rows)

    async def script(self, sql: str) -> None:
        # `executescript` would commit first.
        statement = ""
        for line in _translate(sql).splitlines(keepends=True):
            statement += line
            if sqlite3.complete_statement(statement):
                self.raw.execute(statement)
                statement = ""
        self.raw.execute(statement)


def _step(awaitable: Awaitable[T]) -> T:
    try:
        awaitable.__await__().send(None)
    except StopIteration as stop:
        return cast(T, stop.value)
    raise RuntimeError("A transaction may await only its connection.")


@dataclass(slots=True)
class _Write:
    work: Work[Any]
    bulk: bool
    future: asyncio.Future[Any]
    result: Any = None
    error: BaseException | None = None


class SqliteDatabase(Database):
    dialect = "sqlite"
    driver_error = sqlite3.Error
    schema = "main"

    def __init__(self, path: Path, blobs: Blobs) -> None:
        super().__init__(blobs)
        self.path = path
        self._resources = ExitStack()
        self._waiting: list[_Write] = []
        self._writing: asyncio.Task[None] | None = None
        self._readers = threading.local()
        self._quick_until = 0.0
        self._closed = False

    async def open(self) -> None:
        self.loop, self._closed = asyncio.get_running_loop(), False
        try:
            self._lock_file()
            self._writer = self._connect(
                "auto_vacuum = INCREMENTAL",
                "journal_mode = WAL",
                "synchronous = FULL",
                "temp_store = MEMORY",
                "journal_size_limit = 16777216",
            )
            self._quick = self._connect("query_only = ON")
        except Timeout:
            raise ConfigError(
                f"{self.path} is in use by another graphdock process. Stop that one, or set DATABASE_URL: "
                "several instances need PostgreSQL."
            ) from None
        except (OSError, sqlite3.Error) as error:
            self._resources.close()
            raise ConfigError(f"The database {self.path} cannot be opened: {error}.") from None
        self._quick.raw.set_progress_handler(lambda: time.monotonic() > self._quick_until, _CHECK_EVERY)
        self._write_thread = ThreadPoolExecutor(1, "graphdock-write")
        self._read_threads = ThreadPoolExecutor(4, "graphdock-read")

    def _lock_file(self) -> None:
        folder = self.path.parent
        if not folder.exists():
            folder.mkdir(0o700, parents=True, exist_ok=True)
            (folder / ".gitignore").write_text("*\n")
        self._resources.enter_context(FileLock(f"{self.path}.lock", timeout=0, thread_local=False))

    def _connect(self, *pragmas: str) -> _Connection:
        raw = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False, cached_statements=256)
        self._resources.enter_context(closing(raw))
        for pragma in pragmas:
            raw.execute(f"PRAGMA {pragma}")
        raw.create_function("now_us", 0, now)
        raw.create_function("casefold", 1, str.casefold, deterministic=True)
        raw.create_function("json_has", 2, lambda a, b: contains(wire.loads(a), wire.loads(b)))
        raw.create_function("json_is", 3, lambda a, key, b: equal(wire.loads(a), key, wire.loads(b)))
        return _Connection(raw, self.blobs)

    async def close(self) -> None:
        self._closed = True
        if self._writing:
            await self._writing
        self._write_thread.shutdown()
        self._read_threads.shutdown()
        self._resources.close()

    def _require_open(self) -> None:
        if self._closed:
            raise DatabaseAway("The server is shutting down.")

    async def read(self, work: Work[T], *, bulk: bool = False, by_index: bool = False) -> T:
        self._require_open()
        with self._explained():
            try:
                if not bulk:
                    self._quick_until = time.monotonic() + _LOOP_BUDGET_S
                    return _step(work(self._quick))
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_INTERRUPT:
                    raise
            return await self.loop.run_in_executor(self._read_threads, self._read_on_thread, work)

    def _read_on_thread(self, work: Work[T]) -> T:
        if not hasattr(self._readers, "connection"):
            self._readers.connection = self._connect("query_only = ON")
        return _step(work(self._readers.connection))

    async def write(self, work: Work[T], *, bulk: bool = False, by_key: bool = False) -> T:
        self._require_open()
        future: asyncio.Future[T] = self.loop.create_future()
        self._waiting.append(_Write(work, bulk, future))
        if self._writing is None:
            self._writing = self.loop.create_task(self._write_waiting())
        return await future

    async def shrink(self, steps: int) -> int:
        async def work(connection: Connection) -> int:
            free = await connection.value("PRAGMA freelist_count")
            done: int = min(steps, max(free - _SPARE_PAGES, 0) // _STEP_PAGES)
            # `sqlite3` steps a statement that has no columns once, and each step frees one page.
            for _ in range(done * _STEP_PAGES):
                await connection.run("PRAGMA incremental_vacuum(1)")
            return done

        if (done := await self.write(work, bulk=True)) < steps:
            # The file is cut when the log is next copied into it, which an idle server never does by itself.
            await self.loop.run_in_executor(
                self._read_threads, self._read_on_thread, lambda c: c.run("PRAGMA wal_checkpoint(PASSIVE)")
            )
        return done

    async def _write_waiting(self) -> None:
        while writes := self._waiting:
            self._waiting = []
            try:
                await self._commit(writes)
            except Exception as error:
                for write in writes:
                    write.error = error
                with suppress(sqlite3.Error):
                    self._writer.raw.rollback()
            for write in writes:
                if write.future.done():
                    continue
                if write.error:
                    self.refused_a_write |= isinstance(write.error, DatabaseUnavailable)
                    write.future.set_exception(write.error)
                else:
                    write.future.set_result(write.result)
        self._writing = None

    async def _commit(self, writes: list[_Write]) -> None:
        with self._explained():
            self._writer.raw.execute("BEGIN IMMEDIATE")
            for write in writes:
                if write.bulk:
                    await self.loop.run_in_executor(self._write_thread, self._apply, write)
                else:
                    self._apply(write)
            await self._start_commit()

    def _start_commit(self) -> Awaitable[None]:
        """Return once the disk is at work. Left to itself, the thread would wait for a busy loop's GIL first."""
        begun = threading.Lock()

        def commit() -> None:
            begun.release()
            self._writer.raw.commit()

        begun.acquire()
        committed = self.loop.run_in_executor(self._write_thread, commit)
        begun.acquire()
        return committed

    def _apply(self, write: _Write) -> None:
        raw = self._writer.raw
        raw.execute("SAVEPOINT one")
        try:
            with self._explained():
                write.result = _step(write.work(self._writer))
        except Exception as error:
            if not raw.in_transaction:  # SQLite ended the whole transaction, as it may on a full disk
                raise
            write.error = error
            raw.execute("ROLLBACK TO one")
        raw.execute("RELEASE one")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            code = error.sqlite_errorcode & 0xFF
            if code in _NO_ROOM:
                raise DatabaseUnavailable(
                    "The database cannot be written: its disk is full or failing."
                ) from error
            if code == sqlite3.SQLITE_BUSY:
                raise DatabaseUnavailable("The database is locked by another program.") from error
            raise
