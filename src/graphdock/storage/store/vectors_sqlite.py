"""Exact vector search with numpy.

A narrow prefix is read from the table for each search. The first search under a wide one loads all vectors into
memory. Ids only rise and a row never changes, so that copy catches up by reading the newer rows, and a row that
has gone since is simply not found when its item is fetched.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from graphdock.storage.database import Connection, Database, Row
from graphdock.storage.matching import Where
from graphdock.storage.store import items
from graphdock.storage.store.items import Selection, Stored
from graphdock.storage.store.vectors import WITH_ITEM, Vector, VectorTable

_NUMBER = np.dtype("<f4")
_FEW_NUMBERS = 200_000  # read in about a millisecond
_LOAD_PAGE = 1000


@dataclass(frozen=True, slots=True)
class _Copy:
    """The first `size` rows of the arrays never change, so a search can use them while more are added."""

    ids: Vector
    codes: Vector
    """Each row's namespace, as its place in `namespaces`."""
    matrix: Vector
    size: int = 0
    last_id: int = 0
    namespaces: dict[str, int] = field(default_factory=dict)

    def only(self, live_ids: Sequence[int]) -> "_Copy":
        """Without the rows that have gone, and with room for all that are live and some more."""
        kept = np.flatnonzero(np.isin(self.ids[: self.size], live_ids))
        room = _empty(len(live_ids) * 5 // 4 + _LOAD_PAGE, self.matrix.shape[1])
        for old, new in ((self.ids, room.ids), (self.codes, room.codes), (self.matrix, room.matrix)):
            np.take(old, kept, axis=0, out=new[: len(kept)], mode="clip")
        return replace(room, size=len(kept), last_id=self.last_id, namespaces=self.namespaces)

    def extended(self, rows: Sequence[Row]) -> "_Copy":
        added, known = slice(self.size, self.size + len(rows)), self.namespaces
        self.ids[added] = [row[0] for row in rows]
        self.codes[added] = [known.setdefault(row[1], len(known)) for row in rows]
        self.matrix[added] = _matrix([row[2] for row in rows])
        return replace(self, size=added.stop, last_id=rows[-1][0])

    def scores(self, query: Vector, prefix: str) -> tuple[Vector, Vector]:
        """The ids under `prefix`, and their scores."""
        wanted = np.array([name.startswith(prefix) for name in list(self.namespaces)], bool)
        rows = np.flatnonzero(wanted[self.codes[: self.size]])
        # Picking rows copies them, which pays only for a small share.
        if len(rows) < self.size // 5:
            return self.ids[rows], _products(self.matrix[rows], query)
        return self.ids[rows], _products(self.matrix[: self.size], query)[rows]


class SqliteVectors(VectorTable):
    def __init__(self, database: Database, dims: int) -> None:
        super().__init__(database, dims)
        self._copy = _empty(0, dims)
        self._loading = asyncio.Lock()

    async def prepare(self, connection: Connection) -> None:
        """SQLite needs nothing, and has one writer."""

    async def create(self, connection: Connection) -> None:
        await connection.script(
            "CREATE TABLE gd.store_vectors (id INTEGER PRIMARY KEY AUTOINCREMENT, namespace TEXT NOT NULL, "
            "key TEXT NOT NULL, embedding BLOB NOT NULL);\n"
            "CREATE INDEX store_vectors_by_item ON gd.store_vectors (namespace, key)"
        )
        self._copy = _empty(0, self._dims)

    async def speed_up_empty(self, connection: Connection) -> None:
        """There is no index."""

    async def speed_up(self) -> None:
        """The copy in memory is all there is, and a search loads it."""

    async def insert(self, connection: Connection, rows: Sequence[tuple[str, str, Vector]]) -> None:
        await connection.many(
            "INSERT INTO gd.store_vectors (namespace, key, embedding) VALUES ($1, $2, $3)",
            [(namespace, key, vector.astype(_NUMBER).tobytes()) for namespace, key, vector in rows],
        )

    async def nearest(self, query: Vector, selection: Selection, count: int) -> list[tuple[Stored, float]]:
        few = await self._database.read(lambda connection: self._read_if_few(connection, selection.prefix))
        if few is None:
            ids, scores = await asyncio.to_thread(
                (await self._current_copy()).scores, query, selection.prefix
            )
        elif few:
            ids, scores = (
                np.array([row[0] for row in few]),
                _products(_matrix([row[1] for row in few]), query),
            )
        else:
            return []

        async def fetch(wanted: list[int]) -> dict[int, Stored]:
            return await self._database.read(lambda connection: _items_of(connection, wanted, selection))

        found: list[tuple[Stored, float]] = []
        done = 0
        while len(found) < count and done < len(ids):
            places = _best(scores, max(count, 8 * done))[done:]
            wanted = ids[places].tolist()
            stored = await fetch(wanted)
            ranked = zip(wanted, scores[places].tolist(), strict=True)
            found += ((stored[id_], score) for id_, score in ranked if id_ in stored)
            done += len(places)
        return found[:count]

    async def _read_if_few(self, connection: Connection, prefix: str) -> Sequence[Row] | None:
        if await items.has_more_than(connection, "store_vectors", prefix, _FEW_NUMBERS // self._dims):
            return None
        where = items.under(Where("sqlite"), "namespace", prefix)
        query = f"SELECT id, embedding FROM gd.store_vectors WHERE {where} ORDER BY namespace, key"
        return await connection.rows(query, *where.args)

    async def _current_copy(self) -> _Copy:
        newer = f"SELECT id, namespace, embedding FROM gd.store_vectors WHERE id > $1 ORDER BY id LIMIT {_LOAD_PAGE}"
        read = self._database.read
        async with self._loading:
            while rows := await read(lambda connection: connection.rows(newer, self._copy.last_id)):
                if self._copy.size + len(rows) > len(self._copy.ids):
                    live = await read(lambda connection: connection.column("SELECT id FROM gd.store_vectors"))
                    self._copy = await asyncio.to_thread(self._copy.only, live)
                self._copy = self._copy.extended(rows)
                if len(rows) < _LOAD_PAGE:
                    break
                await asyncio.sleep(0)  # a quick read does not yield
            return self._copy


async def _items_of(connection: Connection, ids: list[int], selection: Selection) -> dict[int, Stored]:
    # The expression keeps the planner on the ids, off the index of namespaces.
    where = selection.where(connection, "(s.namespace || '')").add("v.id = ANY({})", ids)
    query = f"SELECT v.id, {items.COLUMNS} FROM gd.store_vectors v CROSS {WITH_ITEM} WHERE {where}"
    return {row[0]: Stored(*row[1:]) for row in await connection.rows(query, *where.args)}


def _empty(rows: int, dims: int) -> _Copy:
    return _Copy(np.empty(rows, np.int64), np.empty(rows, np.int32), np.empty((rows, dims), _NUMBER))


def _matrix(blobs: Sequence[bytes]) -> Vector:
    return np.frombuffer(b"".join(blobs), _NUMBER).reshape(len(blobs), -1)


def _products(matrix: Vector, query: Vector) -> Vector:
    # Not BLAS, whose threads spin beside the server's, and which rounds equal rows differently by their place.
    products: Vector = np.einsum("ij,j->i", matrix, query)
    return products


def _best(scores: Vector, count: int) -> Vector:
    """The places of the highest scores, best first. Equal ones keep their order, so pages do not overlap."""
    floor = np.partition(scores, -count)[-count] if count < len(scores) else -np.inf
    places = np.flatnonzero(scores >= floor)
    return places[np.argsort(-scores[places], kind="stable")][:count]
