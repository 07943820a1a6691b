"""Another graphdock database: SQLite into PostgreSQL, or into a database with another key."""

from collections.abc import AsyncIterator, Sequence
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from graphdock.auth.scope import EVERYTHING
from graphdock.errors import ConfigError, Unreadable
from graphdock.importing.job import PAGE, Job
from graphdock.importing.store import Item, copy_store
from graphdock.importing.threads import Origin, Staged
from graphdock.storage import migrations, threads
from graphdock.storage.blobs import Blobs
from graphdock.storage.checkpoints.tables import TABLES
from graphdock.storage.cipher import make_cipher
from graphdock.storage.database import Connection, Row
from graphdock.storage.imports import own
from graphdock.storage.imports.target import Table, ThreadRows
from graphdock.storage.setup import is_encrypted, refuse_wrong_key
from graphdock.storage.snapshot import Snapshot
from graphdock.storage.store import vectors


class FromGraphdock(Origin):
    name = "graphdock"

    def __init__(self, job: Job, source: Snapshot, blobs: Blobs) -> None:
        self._job = job
        self._source = source
        self._blobs = blobs
        """The source's."""
        self._changes_key = blobs.cipher is not job.database.blobs.cipher

    @classmethod
    async def open(cls, job: Job, source: Snapshot) -> "FromGraphdock":
        if isinstance(path := job.request.source, Path) and Path(f"{path}.lock").exists():
            try:
                FileLock(f"{path}.lock").acquire(timeout=0).lock.release()
            except Timeout:
                raise ConfigError(
                    f"{path} is being served, so its queued runs would be executed twice. Stop that server."
                ) from None
        if await migrations.applied_on(source, job.request.schema) != [
            m.number for m in migrations.history()
        ]:
            raise ConfigError(
                "The source's schema is not this release's. Run `graphdock db upgrade` on it first."
            )
        return cls(job, source, await _blobs_of(source, job))

    async def count_threads(self) -> int:
        return await own.count_threads(self._source)

    def threads(self) -> AsyncIterator[Sequence[Row]]:
        return own.threads(self._source, PAGE)

    async def stage(self, row: Row) -> Staged:
        tables = [own.table(self._source, name) for name in own.THREAD_TABLES]
        rows = {t: self._sealed(t, await own.rows_of_thread(self._source, t, row[0])) for t in tables}
        staged = ThreadRows(await threads.get(self._source, row[0], EVERYTHING), rows)
        return Staged(staged, partial(self._job.database.read, partial(_verify, staged=staged)))

    async def copy_the_rest(self) -> None:
        for table in own.other_tables(self._source):
            async for page in own.all_rows(self._source, table, PAGE):
                kind = table.name.replace("_", " ").removesuffix("s")
                await self._job.put_if_newer(table, self._sealed(table, page), kind)
        await copy_store(self._job, self._source, self._items())

    def _sealed(self, table: Table, rows: Sequence[Row]) -> list[Row]:
        if not self._changes_key:
            return list(map(tuple, rows))
        seal = self._job.database.blobs.seal
        # `scalars` repeats values in clear text.
        return [
            tuple(
                None
                if name == "scalars"
                else seal(self._blobs.open(value))
                if type(value) is bytes
                else value
                for name, value in zip(table.columns, row, strict=True)
            )
            for row in rows
        ]

    async def _items(self) -> AsyncIterator[list[Item]]:
        source, index = self._source, self._job.store.index
        has_vectors = await vectors.contents(source) is not None
        async for page in own.store_items(source, PAGE):
            items = []
            for namespace, key, created_at, updated_at, ttl, expires_at, fields, indexed_as, blob in page:
                fits = has_vectors and (index is None or indexed_as == index.mark)
                embedded = await own.store_vectors(source, namespace, key) if fits else None
                value = self._blobs.open_json(blob)
                items.append(
                    Item((namespace, key), created_at, updated_at, ttl, expires_at, value, embedded, fields)
                )
            yield items


async def _blobs_of(source: Snapshot, job: Job) -> Blobs:
    if not await is_encrypted(source):
        return Blobs()
    if not job.database.blobs.cipher:
        raise ConfigError("The source is encrypted, so its copy must be too. Set LANGGRAPH_AES_KEY.")
    key = job.request.source_key
    blobs = Blobs(make_cipher(key)) if key else job.database.blobs
    try:
        await refuse_wrong_key(source, blobs.cipher)
    except ConfigError:
        raise ConfigError("The source was encrypted with another key. Set IMPORT_SOURCE_KEY to it.") from None
    return blobs


async def _verify(connection: Connection, staged: ThreadRows) -> None:
    for table, rows in staged.rows.items():
        if table.name in TABLES:
            found = await own.rows_of_thread(connection, table, staged.thread.thread_id)
            if set(map(tuple, found)) != set(rows):
                raise Unreadable(f"its {table.name} did not read back as they are in the source")
