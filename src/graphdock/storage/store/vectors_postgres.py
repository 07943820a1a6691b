"""Vector search with pgvector: exact under a narrow prefix, through an HNSW index under a wide one.

The extension's names are qualified, because it may live in a schema that is not on the search path.
"""

from collections.abc import Sequence
from typing import cast

import asyncpg

from graphdock.errors import ConfigError, Unavailable
from graphdock.storage.database import Connection, lock_name
from graphdock.storage.postgres import PostgresDatabase
from graphdock.storage.store import items
from graphdock.storage.store.items import Selection, Stored
from graphdock.storage.store.vectors import WITH_ITEM, Vector, VectorTable

_EXACT_NUMBERS = 4_000_000  # compared in about 15 ms
_BREADTH = 200  # candidates that a walk of the index keeps; pgvector's 40 misses too many
_MOST_BREADTH = 1000  # pgvector's limit, as are the next three
_MOST_INDEXED_DIMS = 2000
_MOST_HALVED_DIMS = 4000
_MOST_DIMS = 16_000
_EXTENSION = "SELECT extnamespace::regnamespace::text, extversion FROM pg_extension WHERE extname = 'vector'"
_BUILT = (
    "SELECT (SELECT count(*) FROM gd.store_vectors), "
    "(SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass('gd.store_vectors_nearest'))"
)


class PostgresVectors(VectorTable):
    _home: str
    """The extension's schema, quoted."""

    async def prepare(self, connection: Connection) -> None:
        if self._dims > _MOST_DIMS:
            raise ConfigError(f"store.index.dims: pgvector holds at most {_MOST_DIMS}.")
        await lock_name(connection, "graphdock vectors")
        if not await connection.row(_EXTENSION):
            try:
                await connection.script("CREATE EXTENSION vector")
            except (
                asyncpg.FeatureNotSupportedError,
                asyncpg.InsufficientPrivilegeError,
                asyncpg.InvalidSchemaNameError,
                asyncpg.UndefinedFileError,
            ) as error:
                raise ConfigError(
                    f"store.index needs pgvector, which PostgreSQL could not enable: {error.args[0]}. Install it "
                    "and have an administrator run `CREATE EXTENSION vector`, or remove store.index."
                ) from None
        [(self._home, version)] = await connection.rows(_EXTENSION)
        if [int(part) for part in version.split(".")[:2]] < [0, 8]:
            raise ConfigError(
                f"store.index needs pgvector 0.8 or later, not {version}. Run `ALTER EXTENSION vector UPDATE`."
            )

    async def create(self, connection: Connection) -> None:
        await connection.script(
            'CREATE TABLE gd.store_vectors (namespace TEXT COLLATE "C" NOT NULL, key TEXT COLLATE "C" NOT NULL, '
            f"embedding {self._home}.vector({self._dims}) NOT NULL);"
            "CREATE INDEX store_vectors_by_item ON gd.store_vectors (namespace, key)"
        )

    async def speed_up_empty(self, connection: Connection) -> None:
        if self._dims <= _MOST_HALVED_DIMS:
            await connection.script(f"CREATE INDEX {self._nearest_index}")

    async def speed_up(self) -> None:
        if self._dims > _MOST_HALVED_DIMS:
            return
        database = cast(PostgresDatabase, self._database)
        [(count, is_valid)] = await database.read(lambda connection: connection.rows(_BUILT), bulk=True)
        # A build that does not fit in memory takes many times as long. One without workers needs no shared
        # memory, of which a container has 64 MB.
        megabytes = min(64 + count * (4 * self._dims + 1000) // 1_000_000, 1024)
        build = [
            "DROP INDEX CONCURRENTLY IF EXISTS gd.store_vectors_nearest",  # what a stopped build leaves
            "ALTER TABLE gd.store_vectors SET (parallel_workers = 0)",
            f"CREATE INDEX CONCURRENTLY {self._nearest_index}",
            "ALTER TABLE gd.store_vectors RESET (parallel_workers)",
        ]
        analyze = ["ANALYZE gd.store_vectors, gd.store"] if count else []
        try:
            await database.maintain(
                analyze if is_valid else build + analyze, {"maintenance_work_mem": f"{megabytes}MB"}
            )
        except (asyncpg.PostgresError, asyncpg.InterfaceError, OSError) as error:
            raise Unavailable(f"The index was not built: {error}. Run the command again.") from error

    async def insert(self, connection: Connection, rows: Sequence[tuple[str, str, Vector]]) -> None:
        await connection.many(
            f"INSERT INTO gd.store_vectors VALUES ($1, $2, $3::real[]::{self._home}.vector)",
            [(namespace, key, vector.tolist()) for namespace, key, vector in rows],
        )

    async def nearest(self, query: Vector, selection: Selection, count: int) -> list[tuple[Stored, float]]:
        async def work(connection: Connection) -> list[tuple[Stored, float]]:
            few = _EXACT_NUMBERS // self._dims
            indexed = self._dims <= _MOST_HALVED_DIMS and count <= _MOST_BREADTH
            if indexed and await items.has_more_than(connection, "store_vectors", selection.prefix, few):
                found = await self._approximate(connection, query, selection, count)
                if len(found) == count:  # a walk that gives up early has not seen everything
                    return found
            return await self._exact(connection, query, selection, count)

        # The settings of a search last for a transaction, which is all that a pooler guarantees.
        return await self._database.write(work)

    async def _approximate(
        self, connection: Connection, query: Vector, selection: Selection, count: int
    ) -> list[tuple[Stored, float]]:
        await connection.script(
            f"SET LOCAL hnsw.ef_search = {max(_BREADTH, count)}; SET LOCAL hnsw.iterative_scan = relaxed_order;"
            "SET LOCAL enable_sort = off; SET LOCAL jit = off"
        )
        where = selection.where(connection, "v.namespace")
        target = self._target(where.bind(query.tolist()))
        rows = await connection.rows(
            f"SELECT {items.COLUMNS}, {self._distance('v.embedding', target)} FROM gd.store_vectors v {WITH_ITEM} "
            f"WHERE {where} ORDER BY {self._distance(self._indexed('v.embedding'), self._indexed(target))} "
            f"LIMIT {where.bind(count)}",
            *where.args,
        )
        return [(Stored(*row[:-1]), -row[-1]) for row in rows]

    async def _exact(
        self, connection: Connection, query: Vector, selection: Selection, count: int
    ) -> list[tuple[Stored, float]]:
        await connection.script(
            "SET LOCAL enable_sort = on; SET LOCAL jit = off; SET LOCAL plan_cache_mode = force_custom_plan"
        )
        where = items.under(selection.where(connection), "v.namespace", selection.prefix)
        # `+ 0` keeps the planner off the approximate index.
        distance = f"{self._distance('v.embedding', self._target(where.bind(query.tolist())))} + 0"
        rows = await connection.rows(
            f"SELECT {items.COLUMNS}, {distance} AS distance FROM gd.store_vectors v {WITH_ITEM} WHERE {where} "
            f"ORDER BY distance, v.namespace, v.key LIMIT {where.bind(count)}",
            *where.args,
        )
        return [(Stored(*row[:-1]), -row[-1]) for row in rows]

    @property
    def _nearest_index(self) -> str:
        key = f"({self._indexed('embedding')}) {self._home}.{self._indexed_type}_ip_ops"
        return f"store_vectors_nearest ON gd.store_vectors USING hnsw ({key})"

    @property
    def _indexed_type(self) -> str:
        return "vector" if self._dims <= _MOST_INDEXED_DIMS else "halfvec"

    def _indexed(self, vector: str) -> str:
        return f"{vector}::{self._home}.{self._indexed_type}({self._dims})"

    def _target(self, parameter: str) -> str:
        # As a subquery it is converted once, not for each row.
        return f"(SELECT {parameter}::real[]::{self._home}.vector)"

    def _distance(self, one: str, other: str) -> str:
        return f"({one} OPERATOR({self._home}.<#>) {other})"
