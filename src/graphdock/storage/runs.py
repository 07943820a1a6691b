"""Reading the table `runs`, and ending its rows. A run is guarded by its thread's scope."""

from collections.abc import Sequence
from dataclasses import fields

from graphdock import wire
from graphdock.auth.scope import EVERYTHING, Scope
from graphdock.errors import Conflict, NotFound, Unreadable
from graphdock.records import UNFINISHED, Page, Run, RunSpec, RunStatus, Thread
from graphdock.storage import log, threads, webhooks
from graphdock.storage.database import Connection, Row
from graphdock.storage.matching import Where, json_text
from graphdock.wire import Json

FIELDS = [field.name for field in fields(Run)]
COLUMNS = ", ".join(f"r.{name}" for name in FIELDS)
WITHOUT_SECRETS = COLUMNS.replace("r.private", "NULL")
WITH_THREAD = "gd.runs r JOIN gd.threads t ON t.thread_id = r.thread_id"
UNREADABLE = "unreadable"
"""The key in `Run.private` of the reason why the run cannot be executed."""


def from_row(connection: Connection, row: Row) -> Run:
    """What cannot be decoded is left empty, so that the run can still be listed, cancelled and ended."""
    *plain, metadata, spec, private = row
    run, blobs = Run(*plain), connection.blobs
    try:
        run.metadata = wire.loads(metadata)
        run.spec = RunSpec.stored(blobs.open_json(spec))
        if private:
            run.private.update(blobs.open_json(private).items())
    except (Unreadable, ValueError, AttributeError) as error:
        cause = error if isinstance(error, Unreadable) else "It is damaged."
        run.private = {UNREADABLE: f"The run's stored request cannot be read. {cause}"}
    return run


async def get(
    connection: Connection, thread_id: str, run_id: str, scope: Scope, *, or_gone: bool = False
) -> Run:
    """`or_gone` also finds a stateless run that has ended, for as long as its events are kept."""
    where = (
        Where(connection.dialect, "t").add("r.run_id = {}", run_id).equals(thread_id=thread_id).scope(scope)
    )
    if not or_gone:
        where.add("t.gone_at IS NULL")
    if row := await connection.row(f"SELECT {WITHOUT_SECRETS} FROM {WITH_THREAD} WHERE {where}", *where.args):
        return from_row(connection, row)
    raise NotFound("Run", run_id)


async def thread_of(connection: Connection, run_id: str) -> str:
    if thread_id := await connection.value("SELECT thread_id FROM gd.runs WHERE run_id = $1", run_id):
        return str(thread_id)
    raise NotFound("Run", run_id)


async def annotate(connection: Connection, thread_id: str, run_id: str, scope: Scope, notes: Json) -> None:
    await threads.lock(connection, [thread_id], scope)
    metadata = (await get(connection, thread_id, run_id, scope)).metadata | notes
    await connection.run("UPDATE gd.runs SET metadata = $2 WHERE run_id = $1", run_id, json_text(metadata))


async def status_of(connection: Connection, run_id: str) -> RunStatus | None:
    status: RunStatus | None = await connection.value("SELECT status FROM gd.runs WHERE run_id = $1", run_id)
    return status


async def of_thread(
    connection: Connection, thread_id: str, scope: Scope, status: RunStatus | None, page: Page
) -> list[Run]:
    await threads.get(connection, thread_id, scope)
    where = Where(connection.dialect, "r").equals(thread_id=thread_id, status=status)
    query = f"SELECT {WITHOUT_SECRETS} FROM gd.runs r WHERE {where} {where.page(page, 'run_id')}"
    return [from_row(connection, row) for row in await connection.rows(query, *where.args)]


async def refuse_if_stateless(connection: Connection, thread: Thread) -> None:
    """Whatever was added to the locked thread of a stateless run would be deleted as that run ends."""
    if thread.active == 1 and thread.state is None:  # as such a thread is for all its life
        query = (
            f"SELECT {WITHOUT_SECRETS} FROM gd.runs r WHERE r.thread_id = $1 ORDER BY r.created_at LIMIT 1"
        )
        [first] = await connection.rows(query, thread.thread_id)
        if from_row(connection, first).spec.temporary:
            raise Conflict(f"Thread {thread.thread_id!r} belongs to a stateless run, and ends with it.")


async def threads_with_runs(connection: Connection, scope: Scope, statuses: Sequence[str]) -> list[str]:
    """The threads in `scope` that have a run in one of `statuses`, which are among `UNFINISHED`."""
    found: set[str] = set()
    for status in UNFINISHED:
        if status in statuses:
            where = Where(connection.dialect, "t").add(f"r.status = '{status}'").scope(scope)
            found.update(
                await connection.column(f"SELECT t.thread_id FROM {WITH_THREAD} WHERE {where}", *where.args)
            )
    return sorted(found)


async def delete_if_finished(connection: Connection, thread_id: str, run_id: str, scope: Scope) -> None:
    await threads.get(connection, thread_id, scope, lock=True)
    query = "SELECT status FROM gd.runs WHERE run_id = $1 AND thread_id = $2"
    status = await connection.value(query, run_id, thread_id)
    if status is None and not connection.repeated:
        raise NotFound("Run", run_id)
    if status in UNFINISHED:
        raise Conflict(f"Run {run_id!r} is {status}. Cancel it first, or delete it with force=1.")
    await connection.run("DELETE FROM gd.runs WHERE run_id = $1 AND thread_id = $2", run_id, thread_id)
    await log.delete_for_run(connection, thread_id, run_id)


async def finish(connection: Connection, ended: Sequence[Run]) -> None:
    """Store each run's final `status`, `cancel`, `output` and `updated_at`. Every run that ends passes here."""
    await connection.along(
        "UPDATE gd.runs SET status = $2, cancel = $3, output = $4, updated_at = $5, "
        "private = NULL, instance_id = NULL, ready_at = NULL, deadline = NULL WHERE run_id = $1",
        [(run.run_id, run.status, run.cancel, run.output, run.updated_at) for run in ended],
    )
    await webhooks.enqueue(connection, ended)


async def restore_graph_of(connection: Connection, thread_id: str) -> None:
    """After a run has left no trace, a locked thread's state is again that of the run before it."""
    row = await connection.row(
        "SELECT graph_id, assistant_id FROM gd.runs WHERE thread_id = $1 AND (attempt > 0 OR status = 'pending') "
        "ORDER BY created_at DESC LIMIT 1",
        thread_id,
    )
    if row and (thread := (await threads.lock(connection, [thread_id], EVERYTHING)).get(thread_id)):
        ids = {"graph_id": row[0], "assistant_id": row[1]}
        if thread.metadata | ids != thread.metadata:
            await threads.update(connection, thread_id, EVERYTHING, ids)
