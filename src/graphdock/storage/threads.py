"""The table `threads`. Whoever changes a thread's runs or checkpoints locks its row first."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields, replace
from operator import attrgetter
from typing import Any, get_args

from graphdock import wire
from graphdock.auth.scope import AllOf, Has, Scope
from graphdock.errors import Conflict, NotFound
from graphdock.records import Page, Thread, ThreadStatus, now
from graphdock.storage import labels
from graphdock.storage.checkpoints import tables
from graphdock.storage.database import Connection, Dialect, Row, Select, placeholders
from graphdock.storage.matching import Where, json_text
from graphdock.wire import Json

_FIELDS = [field.name for field in fields(Thread)]
COLUMNS = ", ".join(f"t.{name}" for name in _FIELDS)
WIDTH = len(_FIELDS)
# For a look-up by id. `IS NULL` would admit the partial indexes, which a plan made for a small table reads whole.
NOT_GONE = "COALESCE(t.gone_at, 0) = 0"
_FEW_IDS = 200
"""These are looked up and sorted. Given the choice, PostgreSQL plans each time, and may walk all threads in order."""
_plain_fields = attrgetter(*_FIELDS[:-1])
_INSERT = (
    f"INSERT INTO gd.threads ({', '.join(_FIELDS)}, rest_status) VALUES ({placeholders(WIDTH)}, $6) "
    "ON CONFLICT DO NOTHING"
)
_LAST_RUN_STATUS = (
    "(SELECT r.status FROM gd.runs r WHERE r.thread_id = t.thread_id AND r.started_at IS NOT NULL "
    "ORDER BY r.created_at DESC LIMIT 1)"
)
_END_OF_ID = "substr(t.thread_id, length(t.thread_id) - 7)"
# SQLite folds only ASCII by itself, and calling Python for every row is slow.
_NAME = "CAST(json_extract(t.metadata, '$.thread_name') AS TEXT)"
_FOLDED_NAME = f"CASE WHEN {_NAME} GLOB '*[^ -~]*' THEN casefold({_NAME}) ELSE lower({_NAME}) END"
_NAME_HOLDS = {
    "sqlite": f"instr({_FOLDED_NAME}, casefold({{}})) > 0",
    "postgres": """strpos(lower((t.metadata ->> 'thread_name') COLLATE "default"), lower({})) > 0""",
}


def from_row(row: Row) -> Thread:
    return Thread(*row[: WIDTH - 1], wire.loads(row[WIDTH - 1]))  # type: ignore[call-arg]


def tick(thread: Thread) -> int:
    """The time of a change to `thread`: later than the last one, whatever this instance's clock says."""
    return max(now(), thread.updated_at + 1)


async def get(connection: Connection, thread_id: str, scope: Scope, *, lock: bool = False) -> Thread:
    where = Where(connection.dialect, "t").equals(thread_id=thread_id).scope(scope)
    query = f"SELECT {COLUMNS} FROM gd.threads t WHERE {where} AND {NOT_GONE} {'FOR UPDATE' * lock}"
    if row := await connection.row(query, *where.args):
        return from_row(row)
    raise NotFound("Thread", thread_id)


def locking(dialect: Dialect, thread_ids: list[str], scope: Scope, *, wait: bool = True) -> Select:
    """Those of the threads that exist and, without `wait`, are free. One order for all rules out deadlocks."""
    where = Where(dialect, "t").add("t.thread_id = ANY({})", thread_ids).scope(scope)
    query = f"SELECT {COLUMNS} FROM gd.threads t WHERE {where} AND {NOT_GONE} ORDER BY t.thread_id FOR UPDATE"
    return Select(query if wait else f"{query} SKIP LOCKED", where.args)


async def lock(connection: Connection, thread_ids: list[str], scope: Scope) -> dict[str, Thread]:
    sql, args = locking(connection.dialect, thread_ids, scope)
    return {row[0]: from_row(row) for row in await connection.rows(sql, *args)}


async def skipped(connection: Connection, missed: list[str]) -> Collection[str]:
    """Of the threads that a lock which does not wait has missed, those that exist."""
    if not missed or connection.dialect == "sqlite":
        return ()
    query = f"SELECT t.thread_id FROM gd.threads t WHERE t.thread_id = ANY($1) AND {NOT_GONE}"
    return set(await connection.column(query, missed))


async def insert_if_absent(connection: Connection, threads: Sequence[Thread]) -> list[bool]:
    """Whether each thread is the stored one."""
    if not threads:
        return []
    await connection.many(_INSERT, [(*_plain_fields(t), json_text(t.metadata)) for t in threads])
    query = "SELECT thread_id, owner, created_at FROM gd.threads WHERE thread_id = ANY($1)"
    stored = {tuple(row) for row in await connection.rows(query, [thread.thread_id for thread in threads])}
    answers = []
    for thread in threads:
        answers.append((key := (thread.thread_id, thread.owner, thread.created_at)) in stored)
        stored.discard(key)
    await labels.relabel(
        connection, [(t, {}, t.metadata) for t, new in zip(threads, answers, strict=True) if new]
    )
    return answers


async def update(connection: Connection, thread_id: str, scope: Scope, metadata: Json, **ttl: Any) -> Thread:
    """Merge `metadata` into the top level. `ttl` replaces the three columns of the thread's time to live."""
    old = await get(connection, thread_id, scope, lock=True)
    new = replace(old, metadata=old.metadata | metadata, updated_at=tick(old), **ttl)
    await connection.run(
        "UPDATE gd.threads SET metadata = $2, updated_at = $3, ttl_minutes = $4, ttl_strategy = $5, expires_at = $6 "
        "WHERE thread_id = $1",
        thread_id,
        json_text(new.metadata),
        new.updated_at,
        new.ttl_minutes,
        new.ttl_strategy,
        new.expires_at,
    )
    await labels.relabel(connection, [(old, old.metadata, new.metadata)])
    return new


async def copy(connection: Connection, source_id: str, scope: Scope, target: Thread) -> Thread:
    """`target` gives the new thread's id, owner and times, and metadata to merge over the source's."""
    source = await get(connection, source_id, scope, lock=True)
    rest, scalars = (
        await connection.row("SELECT rest_status, scalars FROM gd.threads WHERE thread_id = $1", source_id)
        or ()
    )
    copied = replace(
        target,
        status=rest,
        epoch=source.epoch,
        state=source.state,
        counters=source.counters,
        metadata=source.metadata | target.metadata,
    )
    if not (connection.repeated and await lock(connection, [target.thread_id], Scope())):
        await insert_if_absent(connection, [copied])
        await connection.run(
            "UPDATE gd.threads SET scalars = $2 WHERE thread_id = $1", target.thread_id, scalars
        )
        await tables.copy(connection, source_id, target.thread_id)
    return copied


async def delete(connection: Connection, threads: Sequence[Thread]) -> None:
    """Delete locked threads with every row of theirs. The fence stops a run that is executing."""
    ids = [thread.thread_id for thread in threads]
    await empty(connection, threads)
    await forget(connection, ids)


async def empty(connection: Connection, threads: Sequence[Thread]) -> None:
    await labels.relabel(connection, [(thread, thread.metadata, {}) for thread in threads])
    if stocked := [thread.thread_id for thread in threads if thread.counters is not None]:
        await tables.delete(connection, stocked)


async def forget(connection: Connection, thread_ids: list[str], *, keep_crons: bool = False) -> None:
    for table in ("runs", "events", "threads") if keep_crons else ("runs", "events", "crons", "threads"):
        await connection.run(f"DELETE FROM gd.{table} WHERE thread_id = ANY($1)", thread_ids)


async def forget_gone(connection: Connection, before: int, limit: int) -> int:
    """Delete what is left of stateless runs that ended `before`."""
    query = "SELECT thread_id FROM gd.threads WHERE gone_at < $1 LIMIT $2 FOR UPDATE SKIP LOCKED"
    if ids := await connection.column(query, before, limit):
        await forget(connection, ids)
    return len(ids)


@dataclass(frozen=True, slots=True)
class Edit:
    """A change of state outside any run, made by a writer that read the thread as `base`."""

    base: Thread
    draft: tables.Draft | None
    state: bytes
    scalars: str | None
    status: ThreadStatus
    logged: int
    at: int


async def apply_edit_if_unchanged(connection: Connection, edit: Edit) -> bool:
    """False if the thread's state has moved on since `edit.base`. The edit takes the next epoch."""
    thread = await get(connection, edit.base.thread_id, Scope(), lock=True)
    if connection.repeated and await _is_applied(connection, edit):
        return True
    refuse_if_busy(thread)
    if (thread.epoch, thread.created_at) != (edit.base.epoch, edit.base.created_at):
        return False
    await tables.insert(connection, [edit.draft] if edit.draft else [])
    counters = edit.draft and edit.draft.counters
    await connection.along(
        "UPDATE gd.threads SET epoch = epoch + 1, counters = COALESCE($2, counters), state = $3, scalars = $4, "
        "status = $5, rest_status = $5, logged = $6, state_updated_at = $7, updated_at = $8 WHERE thread_id = $1",
        [
            (
                thread.thread_id,
                counters,
                edit.state,
                edit.scalars,
                edit.status,
                edit.logged,
                edit.at,
                tick(thread),
            )
        ],
    )
    return True


async def _is_applied(connection: Connection, edit: Edit) -> bool:
    """Its checkpoint tells, because runs and other edits may have changed the thread's row since."""
    if not (edit.draft and edit.draft.checkpoints):
        return False
    thread_id, ns, checkpoint_id = edit.draft.checkpoints[-1][:3]
    return bool(await tables.select(connection, thread_id, tables.Selection(ns, checkpoint_id), 1))


def is_unused(thread: Thread) -> bool:
    """It has never had a run or an edit."""
    return not (thread.active or thread.epoch)


def refuse_if_busy(thread: Thread) -> None:
    if thread.active:
        raise Conflict(f"Thread {thread.thread_id!r} is busy with a run. Wait for it to end, or cancel it.")


@dataclass(frozen=True, slots=True)
class Query:
    scope: Scope
    metadata: Json | None = None
    scalars: Json | None = None
    ids: list[str] | None = None
    status: ThreadStatus | None = None
    text: str | None = None
    waiting: bool = False


async def search(connection: Connection, query: Query, page: Page) -> list[Thread]:
    where = _where(connection, await _narrowed(connection, query, page), page)
    sql = f"SELECT {COLUMNS} FROM gd.threads t WHERE {where} {where.page(page, 'thread_id')}"
    return [from_row(row) for row in await connection.rows(sql, *where.args)]


async def some_ids(connection: Connection, query: Query, most: int) -> list[str]:
    where = _where(connection, await _narrowed(connection, query, Page(most)), None)
    return await connection.column(
        f"SELECT t.thread_id FROM gd.threads t WHERE {where} LIMIT {most}", *where.args
    )


async def count(connection: Connection, query: Query) -> int:
    where = _where(connection, await _narrowed(connection, query, None), None)
    return int(await connection.value(f"SELECT count(*) FROM gd.threads t WHERE {where}", *where.args))


async def _narrowed(connection: Connection, query: Query, page: Page | None) -> Query:
    """`query` with ids among which its matches are, up to the end of `page`, if the indexes can tell."""
    if query.ids is not None:
        return query
    filters = (query.scope.filter, Has(query.metadata) if query.metadata else None)
    if (found := await labels.candidates(connection, AllOf(tuple(filter(None, filters))))) is None:
        return query
    ids = found.ids
    for owner in found.owners:
        where = _where(connection, query, page).equals(owner=owner)
        tail = (
            where.page(replace(page, limit=page.offset + page.limit, offset=0), "thread_id") if page else ""
        )
        ids += await connection.column(
            f"SELECT t.thread_id FROM gd.threads t WHERE {where} {tail}", *where.args
        )
    return replace(query, ids=ids)


def _where(connection: Connection, query: Query, page: Page | None) -> Where:
    few = query.ids is not None and len(query.ids) <= _FEW_IDS
    where = Where(connection.dialect, "t").add(NOT_GONE if few else "t.gone_at IS NULL")
    if page and page.after:
        where.add(
            f"(t.{page.sort_by}, t.thread_id) {'<' if page.descending else '>'} ({{}}, {{}})", *page.after
        )
    if query.ids is not None:
        where.add("t.thread_id = ANY({})", query.ids)
    if query.status in get_args(ThreadStatus):
        # Spelled out, because only then does a planner see that the partial index applies.
        where.add(f"t.status = '{query.status}'" + " AND t.status <> 'idle'" * (query.status != "idle"))
    if query.waiting:
        where.add(
            f"t.status = 'interrupted' AND t.status <> 'idle' AND COALESCE({_LAST_RUN_STATUS}, '') <> 'interrupted'"
        )
    if query.text:
        where.add(
            f"({{}} IN (t.thread_id, {_END_OF_ID}) OR {_NAME_HOLDS[connection.dialect]})",
            query.text,
            query.text,
        )
    if query.scalars:
        where.add("t.scalars IS NOT NULL").has(query.scalars, "scalars")
    return where.scope(query.scope).has(query.metadata)
