"""The SQL of the table `store`. An item whose time is up is never read, whether or not it has been swept."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from graphdock.records import now
from graphdock.storage.database import Connection, Row
from graphdock.storage.matching import Where
from graphdock.storage.store import names
from graphdock.storage.store.filters import ValueFilter

Address = tuple[str, str]
"""An encoded namespace and a key."""

COLUMNS = "s.namespace, s.key, s.created_at, s.updated_at, s.ttl, s.value"
NAMESPACE_PAGE = 256
_LIVE = "(s.expires_at IS NULL OR s.expires_at > {})"
_FEW = 1000


class Stored(NamedTuple):
    namespace: str
    key: str
    created_at: int
    updated_at: int
    ttl: int | None
    value: bytes


@dataclass(frozen=True, slots=True)
class Selection:
    """The items under an encoded prefix whose values may pass a filter."""

    prefix: str
    filter: ValueFilter

    def where(self, connection: Connection, namespace: str = "s.namespace") -> Where:
        """Conditions on the table `s`. `namespace` is the expression that the prefix is tested on."""
        where = under(Where(connection.dialect, "s"), namespace, self.prefix).add(_LIVE, now())
        self.filter.narrow(where, connection)
        return where


def under(where: Where, namespace: str, prefix: str) -> Where:
    if prefix:
        where.add(f"{namespace} >= {{}} AND {namespace} < {{}}", prefix, names.after(prefix))
    return where


async def has_more_than(connection: Connection, table: str, prefix: str, count: int) -> bool:
    """Whether more than `count` rows of a table with a column `namespace` lie under `prefix`."""
    where = under(Where(connection.dialect), "namespace", prefix)
    query = f"SELECT 1 FROM gd.{table} WHERE {where} ORDER BY namespace LIMIT 1 OFFSET {count}"
    return bool(await connection.value(query, *where.args))


async def get(connection: Connection, address: Address) -> Stored | None:
    query = f"SELECT {COLUMNS} FROM gd.store s WHERE s.namespace = $1 AND s.key = $2 AND {_LIVE.format('$3')}"
    row = await connection.row(query, *address, now())
    return Stored(*row) if row else None


async def get_many_from_postgres(connection: Connection, addresses: Sequence[Address]) -> list[Stored | None]:
    # The limit makes each a lookup in the index, whatever size the table had when the plan was cached.
    rows = await connection.rows(
        f"SELECT item.* FROM unnest($1::text[], $2::text[]) AS wanted (namespace, key), LATERAL (SELECT {COLUMNS} "
        "FROM gd.store s WHERE s.namespace = wanted.namespace AND s.key = wanted.key "
        f"AND {_LIVE.format('$3')} LIMIT 1) item",
        *zip(*addresses, strict=True),
        now(),
    )
    found = {(row[0], row[1]): Stored(*row) for row in rows}
    return [found.get(address) for address in addresses]


async def newest(
    connection: Connection, selection: Selection, limit: int, offset: int = 0, below: Stored | None = None
) -> list[Stored]:
    # Few items are found by name and sorted; among many, the order of time is walked. A planner cannot tell
    # which from a prepared statement, so an expression keeps it off the wrong index.
    many = await has_more_than(connection, "store", selection.prefix, _FEW)
    namespace, moment = (
        ("(s.namespace || '')", "s.updated_at") if many else ("s.namespace", "s.updated_at + 0")
    )
    where = selection.where(connection, namespace)
    if below:
        position = (below.updated_at, below.namespace, below.key)
        where.add(f"({moment}, s.namespace, s.key) < ({{}}, {{}}, {{}})", *position)
    query = (
        f"SELECT {COLUMNS} FROM gd.store s WHERE {where} ORDER BY {moment} DESC, s.namespace DESC, s.key DESC "
        f"LIMIT {where.bind(limit)} OFFSET {where.bind(offset)}"
    )
    return [Stored(*row) for row in await connection.rows(query, *where.args)]


async def namespaces(connection: Connection, prefix: str, start: str) -> list[str]:
    """A page of the namespaces under `prefix` from `start` on. Each costs one step in the index."""
    where = Where(connection.dialect).add(_LIVE, now())
    # With this bound inside a step, a plan made while the table was small would sort the whole prefix at each one.
    inside = f"name < {where.bind(names.after(prefix))}" if prefix else "name IS NOT NULL"
    following = f"(SELECT s.namespace FROM gd.store s WHERE s.namespace {{}} AND {where} ORDER BY 1 LIMIT 1)"
    return await connection.column(
        f"WITH RECURSIVE found (name) AS (SELECT {following.format('>= ' + where.bind(start))} "
        f"UNION ALL SELECT {following.format('> found.name')} FROM found WHERE {inside}) "
        f"SELECT name FROM found WHERE {inside} LIMIT {NAMESPACE_PAGE}",
        *where.args,
    )


async def put(connection: Connection, rows: Sequence[Row]) -> None:
    """A row is namespace, key, time, ttl, fields, indexed_as, scalars and value."""
    await connection.many(
        "INSERT INTO gd.store AS s VALUES ($1, $2, $3, $3, $4, $3::bigint + $4::bigint, $5, $6, $7, $8) "
        "ON CONFLICT (namespace, key) DO UPDATE SET "
        "created_at = CASE WHEN s.expires_at <= $3 THEN $3 ELSE s.created_at END, updated_at = $3, ttl = $4, "
        "expires_at = excluded.expires_at, fields = $5, indexed_as = $6, scalars = $7, value = $8",
        rows,
    )


async def delete(connection: Connection, addresses: Sequence[Row]) -> None:
    await connection.many("DELETE FROM gd.store WHERE namespace = $1 AND key = $2", addresses)


async def refresh(connection: Connection, batch: Sequence[Sequence[Address]]) -> list[None]:
    """Restart the time to live of items that were read."""
    moment = now()
    await connection.many(
        "UPDATE gd.store SET expires_at = $3 + ttl WHERE namespace = $1 AND key = $2",
        [(*address, moment) for address in sorted({address for each in batch for address in each})],
    )
    return [None] * len(batch)


async def delete_expired(connection: Connection, limit: int) -> list[Row]:
    """The addresses of those deleted."""
    query = "SELECT namespace, key FROM gd.store WHERE expires_at <= $1 LIMIT $2 FOR UPDATE SKIP LOCKED"
    addresses: list[Row] = [tuple(row) for row in await connection.rows(query, now(), limit)]
    await delete(connection, addresses)
    return addresses
