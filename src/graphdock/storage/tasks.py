"""Tasks: the runs of a thread that carry one task id in their metadata. The newest of them stands for the task."""

from dataclasses import dataclass

from graphdock.auth.scope import Scope
from graphdock.records import Run, Thread
from graphdock.storage import runs, threads
from graphdock.storage.database import Connection
from graphdock.storage.matching import Where

TASK_ID = "a2a_task_id"

Place = tuple[int, str]
"""A run's `updated_at` and id, by which tasks are ordered."""


@dataclass(frozen=True, slots=True)
class Query:
    scope: Scope
    assistant_id: str
    thread_id: str | None = None
    task_id: str | None = None
    statuses: list[str] | None = None
    updated_from: int | None = None


async def search(
    connection: Connection, query: Query, before: Place | None, limit: int
) -> list[tuple[Thread, Run]]:
    """The most recently updated first."""
    where = _where(connection, query)
    if before:
        where.add("(r.updated_at, r.run_id) < ({}, {})", *before)
    rows = await connection.rows(
        f"SELECT {threads.COLUMNS}, {runs.WITHOUT_SECRETS} FROM {runs.WITH_THREAD} WHERE {where} "
        f"ORDER BY r.updated_at DESC, r.run_id DESC LIMIT {where.bind(limit)}",
        *where.args,
    )
    return [(threads.from_row(row), runs.from_row(connection, row[threads.WIDTH :])) for row in rows]


async def count(connection: Connection, query: Query) -> int:
    where = _where(connection, query)
    return int(await connection.value(f"SELECT count(*) FROM {runs.WITH_THREAD} WHERE {where}", *where.args))


def _where(connection: Connection, query: Query) -> Where:
    own, later = (
        f"{table}.metadata ->> '{TASK_ID}'"
        if connection.dialect == "postgres"
        else f"json_extract({table}.metadata, '$.{TASK_ID}')"
        for table in ("r", "later")
    )
    where = Where(connection.dialect, "t").equals(thread_id=query.thread_id).scope(query.scope)
    where.add("t.gone_at IS NULL").add("r.assistant_id = {}", query.assistant_id)
    if query.task_id:
        where.add(f"{own} = {{}}", query.task_id)
    else:
        where.add(f"{own} IS NOT NULL")
        if connection.dialect == "postgres":
            # The condition of the index `runs_of_tasks`. The planner takes the one above to hold for all runs.
            where.add(f"r.metadata ? '{TASK_ID}'")
    if query.statuses:
        where.add("r.status = ANY({})", query.statuses)
    if query.updated_from is not None:
        where.add("r.updated_at >= {}", query.updated_from)
    return where.add(
        "NOT EXISTS (SELECT 1 FROM gd.runs later WHERE later.thread_id = r.thread_id "
        f"AND later.created_at > r.created_at AND {later} = {own})"
    )
