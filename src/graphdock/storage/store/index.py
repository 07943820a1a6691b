"""Semantic search. Two models' vectors are never compared, and an item is stored with all its vectors."""

import zlib
from collections.abc import AsyncIterator, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import structlog
from langgraph.store.base import get_text_at_path

from graphdock import wire
from graphdock.config.settings import Settings
from graphdock.config.store import StoreIndex
from graphdock.errors import ConfigError, Unavailable
from graphdock.storage.database import Connection, Database, Row
from graphdock.storage.store import vectors
from graphdock.storage.store.items import Address, Selection, Stored
from graphdock.storage.store.vectors import Contents, Vector, VectorTable
from graphdock.wire import Json

if TYPE_CHECKING:
    from graphdock.project.embeddings import Embedder

log = structlog.get_logger(__name__)

_REINDEX_PAGE = 512
_COMMAND = "`graphdock store reindex`"


class Hit(NamedTuple):
    stored: Stored
    value: Json
    score: float | None = None


def make_index(database: Database, settings: Settings) -> "SemanticIndex | None":
    options = settings.store.index
    if options is None:
        return None
    try:
        from graphdock.project.embeddings import load_embedder
    except ModuleNotFoundError as error:
        raise ConfigError(f"store.index needs {error.name}. Install graphdock[search].") from None
    return SemanticIndex(database, options, load_embedder(options, settings.root))


class SemanticIndex:
    def __init__(self, database: Database, options: StoreIndex, embedder: "Embedder") -> None:
        self._database = database
        self._embedder = embedder
        self._contents = Contents(options.embed, options.dims, options.fields, complete=True)
        self._table = _table_for(database, options.dims)
        self.mark = 1 + zlib.crc32(wire.dumps(self._contents[:3]))
        """What `indexed_as` holds for an item that is indexed with these settings."""

    async def open(self) -> None:
        if not await self._database.write(self._adopt, bulk=True):
            log.warning(f"Some store items may not be indexed as store.index says. Run {_COMMAND}")

    async def _adopt(self, connection: Connection) -> bool:
        """Whether every item is known to be indexed."""
        await self._table.prepare(connection)
        found = await vectors.contents(connection)
        if found and found[:3] == self._contents[:3]:
            return found.complete
        if not self._is_our_model(found):
            if found and await connection.value("SELECT 1 FROM gd.store_vectors LIMIT 1"):
                raise ConfigError(
                    f"store.index is now {_describe(self._contents)}, but the store was indexed with "
                    f"{_describe(found)}. Run {_COMMAND} to embed it again, or change the setting back."
                )
            await self._recreate(connection)
            await self._table.speed_up_empty(connection)
        complete = not await connection.value("SELECT 1 FROM gd.store LIMIT 1")
        await vectors.record(connection, self._contents._replace(complete=complete))
        return complete

    def texts(self, value: Json, own_paths: Sequence[str] | None) -> list[str]:
        paths = self._contents.fields if own_paths is None else own_paths
        found = (text for path in paths for text in get_text_at_path(value, path))
        return list(dict.fromkeys(text for text in found if text.strip()))  # providers refuse blank text

    async def embed(self, texts: Sequence[Sequence[str]]) -> list[list[Vector]]:
        """The vectors for each item's texts."""
        embedded = iter(await self._embedder.documents([text for each in texts for text in each]))
        return [list(islice(embedded, len(each))) for each in texts]

    async def replace(self, connection: Connection, changed: Mapping[Address, Sequence[Vector]]) -> None:
        """The caller has locked the items' rows."""
        # Deleting first waits out a rebuild of the table, so that the check sees its result.
        await vectors.delete(connection, list(changed))
        await self._refuse_if_replaced(connection)
        await self._table.insert(
            connection, [(*address, vector) for address, each in changed.items() for vector in each]
        )

    async def search(self, text: str, selection: Selection, count: int) -> list[Hit]:
        """Best first. An item scores as its best vector does."""
        if not count:
            return []
        query = await self._embedder.query(wire.mend_text(text))
        await self._database.read(self._refuse_if_replaced)
        breadth = count
        while True:
            found = await self._table.nearest(query, selection, breadth)
            best: dict[Address, Hit] = {}
            for stored, score in sorted(found, key=lambda pair: -pair[1]):
                if stored[:2] not in best:
                    best[stored[:2]] = Hit(
                        stored, self._database.blobs.open_json(stored.value), round(score, 6)
                    )
            hits = [hit for hit in best.values() if selection.filter.passes(hit.value)]
            if len(hits) >= count or len(found) < breadth:
                return hits[:count]
            breadth *= 4

    async def begin_reindex(self, *, everything: bool) -> int:
        """Drop the vectors of another model, or all of them, and count the items that are left to embed."""

        async def work(connection: Connection) -> int:
            await self._table.prepare(connection)
            if everything or not self._is_our_model(await vectors.contents(connection)):
                await self._recreate(connection)
            await vectors.record(connection, self._contents._replace(complete=False))
            return int(
                await connection.value("SELECT count(*) FROM gd.store WHERE indexed_as <> $1", self.mark)
            )

        return await self._database.write(work, bulk=True)

    async def reindex(self) -> AsyncIterator[int]:
        """Embed the items that need it, and yield how many after each batch. What is done stays done."""
        above: Address = ("", "")
        while rows := await self._unindexed(above):
            await self._reindex(rows)
            above = (rows[-1][0], rows[-1][1])
            yield len(rows)

    async def finish_reindex(self) -> None:
        async def work(connection: Connection) -> None:
            await self._refuse_if_replaced(connection)
            await vectors.record(connection, self._contents)

        await self._database.read(self._refuse_if_replaced)
        await self._table.speed_up()
        await self._database.write(work, bulk=True)

    async def _unindexed(self, above: Address) -> Sequence[Row]:
        query = (
            "SELECT namespace, key, updated_at, fields, value FROM gd.store WHERE (namespace, key) > ($1, $2) "
            f"AND indexed_as <> $3 ORDER BY namespace, key LIMIT {_REINDEX_PAGE}"
        )
        return await self._database.read(lambda connection: connection.rows(query, *above, self.mark))

    async def _reindex(self, rows: Sequence[Row]) -> None:
        open_json = self._database.blobs.open_json
        embedded = await self.embed(
            [self.texts(open_json(row[4]), row[3] and wire.loads(row[3])) for row in rows]
        )
        versions = {tuple(row[:3]): each for row, each in zip(rows, embedded, strict=True)}

        async def work(connection: Connection) -> None:
            # An item that was put again meanwhile got its vectors then.
            locked = await connection.rows(
                "SELECT namespace, key, updated_at FROM gd.store WHERE (namespace, key) >= ($1, $2) "
                "AND (namespace, key) <= ($3, $4) AND indexed_as <> $5 ORDER BY namespace, key FOR UPDATE",
                *rows[0][:2],
                *rows[-1][:2],
                self.mark,
            )
            unchanged = {(row[0], row[1]): versions[tuple(row)] for row in locked if tuple(row) in versions}
            await connection.many(
                "UPDATE gd.store SET indexed_as = $3 WHERE namespace = $1 AND key = $2",
                [(*address, self.mark) for address in unchanged],
            )
            await self.replace(connection, unchanged)

        await self._database.write(work, bulk=True)

    async def _recreate(self, connection: Connection) -> None:
        await connection.run("UPDATE gd.store SET indexed_as = 0 WHERE indexed_as <> 0")
        await connection.script("DROP TABLE IF EXISTS gd.store_vectors")
        await self._table.create(connection)

    async def _refuse_if_replaced(self, connection: Connection) -> None:
        if not self._is_our_model(await vectors.contents(connection)):
            raise Unavailable(
                "The store is now indexed with another model. Restart with the new store.index."
            )

    def _is_our_model(self, found: Contents | None) -> bool:
        return found is not None and found[:2] == self._contents[:2]


def _table_for(database: Database, dims: int) -> VectorTable:
    if database.dialect == "postgres":
        from graphdock.storage.store.vectors_postgres import PostgresVectors

        return PostgresVectors(database, dims)
    from graphdock.storage.store.vectors_sqlite import SqliteVectors

    return SqliteVectors(database, dims)


def _describe(contents: Contents) -> str:
    return f"{contents.embed} ({contents.dims} dimensions)"
