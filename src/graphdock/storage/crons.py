"""The table `crons`.

A tick fires once because `pass_tick_if_pending` moves the cron on in the transaction that stores the tick's run.
A claim only spares other instances the attempt.
"""

from dataclasses import dataclass, fields

import structlog

from graphdock import wire
from graphdock.auth.scope import Scope
from graphdock.errors import NotFound, Unreadable
from graphdock.records import SECOND, Page
from graphdock.storage.blobs import Blobs
from graphdock.storage.database import Connection, Row, lock_name, placeholders
from graphdock.storage.matching import Where, json_text
from graphdock.wire import Json

log = structlog.get_logger(__name__)

_CLAIM = 5 * SECOND
_DAMAGED_WAIT = 600 * SECOND


@dataclass(frozen=True, slots=True)
class Cron:
    cron_id: str
    assistant_id: str
    thread_id: str | None
    owner: str
    schedule: str
    timezone: str | None
    enabled: bool
    end_time: int | None
    next_run_date: int | None
    created_at: int
    updated_at: int
    metadata: Json
    payload: Json
    """The request of each run, without its secrets."""
    private: Json
    """The creator, and those secrets."""

    @property
    def has_ended(self) -> bool:
        return self.enabled and self.next_run_date is None


FIELDS = [field.name for field in fields(Cron)]
_COLUMNS = ", ".join(FIELDS)
_NEXT = f"${FIELDS.index('next_run_date') + 1}"


def _from_row(connection: Connection, row: Row) -> Cron:
    values = dict(zip(FIELDS, row, strict=False))
    values["enabled"], values["metadata"] = bool(values["enabled"]), wire.loads(values["metadata"])
    for name in ("payload", "private"):
        values[name] = connection.blobs.open_json(values[name])
    return Cron(**values)


def to_row(blobs: Blobs, cron: Cron) -> Row:
    return (
        *(getattr(cron, name) for name in FIELDS[:-3]),
        json_text(cron.metadata),
        blobs.seal_json(cron.payload),
        blobs.seal_json(cron.private),
    )


async def save(connection: Connection, cron: Cron) -> None:
    changes = ", ".join(f"{name} = excluded.{name}" for name in (*FIELDS[1:], "due_at"))
    await connection.run(
        f"INSERT INTO gd.crons ({_COLUMNS}, due_at) VALUES ({placeholders(len(FIELDS))}, {_NEXT}) "
        f"ON CONFLICT (cron_id) DO UPDATE SET {changes}",
        *to_row(connection.blobs, cron),
    )


async def count_others_of_owner(connection: Connection, cron: Cron) -> int:
    """Those that have not ended. No other transaction gets past this call for that owner until this one ends."""
    await lock_name(connection, f"crons {cron.owner}")
    query = "SELECT count(*) FROM gd.crons WHERE owner = $1 AND cron_id <> $2"
    unended = "(next_run_date IS NOT NULL OR NOT enabled)"
    return int(await connection.value(f"{query} AND {unended}", cron.owner, cron.cron_id))


async def get(connection: Connection, cron_id: str, scope: Scope, *, lock: bool = False) -> Cron:
    where = Where(connection.dialect).equals(cron_id=cron_id).scope(scope)
    query = f"SELECT {_COLUMNS} FROM gd.crons WHERE {where} {'FOR UPDATE' * lock}"
    if row := await connection.row(query, *where.args):
        return _from_row(connection, row)
    raise NotFound("Cron", cron_id)


async def delete(connection: Connection, cron_id: str, scope: Scope) -> None:
    where = Where(connection.dialect).equals(cron_id=cron_id).scope(scope)
    deleted = await connection.value(f"DELETE FROM gd.crons WHERE {where} RETURNING 1", *where.args)
    if not deleted and not connection.repeated:
        raise NotFound("Cron", cron_id)


@dataclass(frozen=True, slots=True)
class Query:
    scope: Scope
    assistant_id: str | None = None
    thread_id: str | None = None
    enabled: bool | None = None
    metadata: Json | None = None

    def where(self, connection: Connection) -> Where:
        where = Where(connection.dialect).scope(self.scope).has(self.metadata)
        return where.equals(assistant_id=self.assistant_id, thread_id=self.thread_id, enabled=self.enabled)


async def search(connection: Connection, query: Query, page: Page) -> list[Cron]:
    where = query.where(connection)
    # The databases disagree on where NULL sorts.
    order = where.page(page, "cron_id").replace("ORDER BY", f"ORDER BY {page.sort_by} IS NULL,")
    rows = await connection.rows(f"SELECT {_COLUMNS} FROM gd.crons WHERE {where} {order}", *where.args)
    return [_from_row(connection, row) for row in rows]


async def count(connection: Connection, query: Query) -> int:
    where = query.where(connection)
    return int(await connection.value(f"SELECT count(*) FROM gd.crons WHERE {where}", *where.args))


async def next_due_in(connection: Connection) -> float | None:
    """Seconds until a cron can be claimed; not positive if one can be now."""
    wait = await connection.value("SELECT min(due_at) - {now} FROM gd.crons WHERE due_at IS NOT NULL")
    return None if wait is None else wait / SECOND


async def claim_due(connection: Connection, limit: int) -> list[tuple[Cron, int]]:
    """Each with the database's time."""
    rows = await connection.rows(
        f"SELECT {_COLUMNS}, {{now}} FROM gd.crons WHERE due_at <= {{now}} ORDER BY due_at LIMIT $1 "
        "FOR UPDATE SKIP LOCKED",
        limit,
    )
    await connection.run(
        f"UPDATE gd.crons SET due_at = {{now}} + {_CLAIM} WHERE cron_id = ANY($1)", [row[0] for row in rows]
    )
    claimed = []
    for row in rows:
        try:
            claimed.append((_from_row(connection, row), row[-1]))
        except (Unreadable, ValueError) as error:  # one such cron must not stop the others
            log.error("A cron cannot be read, and does not fire. Delete it", cron_id=row[0], cause=str(error))
            await connection.run(
                f"UPDATE gd.crons SET due_at = {{now}} + {_DAMAGED_WAIT} WHERE cron_id = $1", row[0]
            )
    return claimed


async def pass_tick_if_pending(connection: Connection, cron: Cron, following: int | None) -> bool:
    """False if the tick has been passed already, or the cron has been changed or deleted since it was read."""
    passed = await connection.value(
        "UPDATE gd.crons SET next_run_date = $4, due_at = $4 "
        "WHERE cron_id = $1 AND next_run_date = $2 AND updated_at = $3 RETURNING 1",
        cron.cron_id,
        cron.next_run_date,
        cron.updated_at,
        following,
    )
    return bool(passed)
