"""The tables `assistants` and `assistant_versions`. An assistant's row is a copy of one of its versions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from graphdock import wire
from graphdock.auth.scope import Scope
from graphdock.errors import NotFound
from graphdock.records import Assistant, Page, now
from graphdock.storage.blobs import Blobs
from graphdock.storage.database import Connection, Row, Select, placeholders
from graphdock.storage.matching import Where, json_text
from graphdock.wire import Json

FIELDS = [
    "assistant_id",
    "owner",
    "version",
    "graph_id",
    "name",
    "description",
    "created_at",
    "updated_at",
    "metadata",
    "settings",
]
_COLUMNS = ", ".join(FIELDS)
_INSERT = f"({_COLUMNS}) VALUES ({placeholders(len(FIELDS))}) ON CONFLICT DO NOTHING"


def from_row(connection: Connection, row: Row) -> Assistant:
    return Assistant(*row[:8], wire.loads(row[8]), *connection.blobs.open_json(row[9]))  # type: ignore[call-arg]


def to_row(blobs: Blobs, assistant: Assistant) -> Row:
    settings = blobs.seal_json((assistant.config, assistant.context))
    return (*(getattr(assistant, name) for name in FIELDS[:8]), json_text(assistant.metadata), settings)


async def _select(
    connection: Connection, where: Where, tail: str = "", table: str = "assistants"
) -> list[Assistant]:
    rows = await connection.rows(f"SELECT {_COLUMNS} FROM gd.{table} WHERE {where} {tail}", *where.args)
    return [from_row(connection, row) for row in rows]


async def get(connection: Connection, assistant_id: str, scope: Scope, *, lock: bool = False) -> Assistant:
    """Everyone may read a default assistant, but a scope with an owner may not `lock` one to change it."""
    where = Where(connection.dialect).equals(assistant_id=assistant_id).scope(scope, or_ownerless=not lock)
    for assistant in await _select(connection, where, "FOR UPDATE" * lock):
        return assistant
    raise NotFound("Assistant", assistant_id)


def with_ids(assistant_ids: list[str]) -> Select:
    return Select(f"SELECT {_COLUMNS} FROM gd.assistants WHERE assistant_id = ANY($1)", [assistant_ids])


async def get_many(connection: Connection, assistant_ids: list[str]) -> dict[str, Assistant]:
    sql, args = with_ids(assistant_ids)
    return {row[0]: from_row(connection, row) for row in await connection.rows(sql, *args)}


async def insert_if_absent(connection: Connection, assistant: Assistant) -> bool:
    """Whether `assistant` is the stored one."""
    row = to_row(connection.blobs, assistant)
    if await connection.rows(f"INSERT INTO gd.assistants {_INSERT} RETURNING 1", *row):
        await connection.run(f"INSERT INTO gd.assistant_versions {_INSERT}", *row)
        return True
    return (
        connection.repeated and assistant in (await get_many(connection, [assistant.assistant_id])).values()
    )


async def register_defaults(connection: Connection, defaults: Sequence[Assistant]) -> None:
    """Add the missing ones, and bring up to date the description of those that nobody has edited."""
    # A user may have taken the id before its graph came, and everyone would then run that user's settings.
    for taken in (await get_many(connection, [assistant.assistant_id for assistant in defaults])).values():
        if taken.owner is not None:
            await delete(connection, taken.assistant_id)
    for assistant in sorted(defaults, key=lambda assistant: assistant.assistant_id):
        if not await insert_if_absent(connection, assistant):
            for table in ("assistants", "assistant_versions"):
                query = f"UPDATE gd.{table} SET description = $2 WHERE assistant_id = $1 AND version = 1"
                await connection.run(query, assistant.assistant_id, assistant.description)


async def add_version(
    connection: Connection, assistant_id: str, scope: Scope, at: int, change: Callable[[Assistant], Assistant]
) -> Assistant:
    old = await get(connection, assistant_id, scope, lock=True)
    if connection.repeated and old.updated_at == at:
        return old
    highest = await connection.value(
        "SELECT max(version) FROM gd.assistant_versions WHERE assistant_id = $1", assistant_id
    )
    new = replace(change(old), version=highest + 1, updated_at=at)
    await connection.run(
        f"INSERT INTO gd.assistant_versions {_INSERT}", *to_row(connection.blobs, replace(new, created_at=at))
    )
    return await _overwrite(connection, new)


async def set_latest(connection: Connection, assistant_id: str, scope: Scope, version: int) -> Assistant:
    current = await get(connection, assistant_id, scope, lock=True)
    where = Where(connection.dialect).equals(assistant_id=assistant_id, version=version)
    for chosen in await _select(connection, where, table="assistant_versions"):
        return await _overwrite(connection, replace(chosen, created_at=current.created_at, updated_at=now()))
    raise NotFound("Assistant version", version)


async def _overwrite(connection: Connection, assistant: Assistant) -> Assistant:
    changes = ", ".join(f"{name} = ${n}" for n, name in enumerate(FIELDS[1:], 2))
    await connection.run(
        f"UPDATE gd.assistants SET {changes} WHERE assistant_id = $1", *to_row(connection.blobs, assistant)
    )
    return assistant


async def versions(
    connection: Connection, assistant_id: str, scope: Scope, metadata: Json | None, page: Page
) -> list[Assistant]:
    await get(connection, assistant_id, scope)
    where = Where(connection.dialect).equals(assistant_id=assistant_id).has(metadata)
    return await _select(connection, where, where.page(page, "version"), "assistant_versions")


async def delete(connection: Connection, assistant_id: str) -> None:
    for table in ("crons", "assistant_versions", "assistants"):
        await connection.run(f"DELETE FROM gd.{table} WHERE assistant_id = $1", assistant_id)


@dataclass(frozen=True, slots=True)
class Query:
    scope: Scope
    graph_ids: list[str]
    """The graphs that are served. The default assistant of any other graph is not listed."""
    metadata: Json | None = None
    graph_id: str | None = None
    name: str | None = None
    description: str | None = None


async def search(connection: Connection, query: Query, page: Page) -> list[Assistant]:
    where = _where(connection, query)
    return await _select(connection, where, where.page(page, "assistant_id"))


async def oldest_first(connection: Connection, query: Query, words: Sequence[str]) -> list[Assistant]:
    """All matches, or at least those whose name has `words`, which are letters and digits, in this order."""
    where = _where(connection, query)
    if words:
        where.add("name LIKE {}", f"%{'%'.join(words)}%")
    return await _select(connection, where, "ORDER BY created_at, assistant_id")


async def count(connection: Connection, query: Query) -> int:
    where = _where(connection, query)
    return int(await connection.value(f"SELECT count(*) FROM gd.assistants WHERE {where}", *where.args))


def _where(connection: Connection, query: Query) -> Where:
    where = Where(connection.dialect).scope(query.scope, or_ownerless=True).has(query.metadata)
    where.add("(owner IS NOT NULL OR graph_id = ANY({}))", query.graph_ids).equals(graph_id=query.graph_id)
    for column, part in (("name", query.name), ("COALESCE(description, '')", query.description)):
        if part and connection.dialect == "sqlite":
            where.add(f"instr(casefold({column}), casefold({{}})) > 0", part)
        elif part:
            where.add(f'strpos(lower({column} COLLATE "default"), lower({{}})) > 0', part)
    return where
