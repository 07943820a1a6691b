"""Everything that an attempt writes: checkpoints, events and its end, behind one fence.

Nothing is stored unless the run's row, locked, still says `(run_id, attempt, 'running')`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from graphdock.auth.scope import EVERYTHING
from graphdock.records import EPOCH, GAP, UNFINISHED, Cancel, Event, Run, RunStatus, ThreadStatus, now
from graphdock.storage import log, queue, runs, threads
from graphdock.storage.batcher import Locked
from graphdock.storage.checkpoints import sweeping, tables
from graphdock.storage.checkpoints.tables import Draft
from graphdock.storage.database import Connection, Row


@dataclass(slots=True)
class Ending:
    status: RunStatus
    """`pending` hands the run over to a later attempt."""
    cancel: Cancel | None = None
    thread_status: ThreadStatus | None = None
    output: bytes | None = None
    state: bytes | None = None
    """None leaves the thread's values as they are."""
    scalars: str | None = None
    refused: bool = False
    """The hand-over counts among the run's `refusals`."""


@dataclass(slots=True)
class Progress:
    run: Run
    instance_id: str
    draft: Draft | None
    events: Sequence[Row]
    ending: Ending | None = None
    leftovers: sweeping.Leftovers | None = None
    """The items that go with the run, if it is rolled back."""


class Receipt(NamedTuple):
    held: bool
    cancel: Cancel | None = None
    """What the run is asked to do. With an ending, `rollback` means that it has been rolled back."""
    watched: bool = False
    """A listener on another instance is waiting for these events."""
    successor: bool = False
    """A run of this thread has become claimable."""
    needs_leftovers: bool = False
    """Nothing was stored. The run is to be rolled back, and finding its items would hold up the batch."""


class _Locked(NamedTuple):
    attempt: int
    status: RunStatus
    cancel: Cancel | None
    active: int
    epoch: int
    updated_at: int
    watched_by: str | None


async def save_if_held(connection: Connection, batch: Sequence[Progress]) -> list[Receipt | Locked]:
    # Each table has its own keys, and `|| ''` hides the runs' other index. Otherwise a plan that was made for small
    # tables would read one of them whole.
    rows = await connection.rows(
        "SELECT r.run_id, r.attempt, r.status, r.cancel, t.active, t.epoch, t.updated_at, "
        "CASE WHEN t.watched_until > {now} THEN t.watched_by END "
        "FROM gd.threads t JOIN gd.runs r ON r.thread_id || '' = t.thread_id "
        "WHERE r.run_id = ANY($1) AND t.thread_id = ANY($2) FOR UPDATE SKIP LOCKED",
        [progress.run.run_id for progress in batch],
        [progress.run.thread_id for progress in batch],
    )
    locked = {row[0]: _Locked(*row[1:]) for row in rows}
    receipts: list[Receipt | Locked] = []
    held = []
    for progress in batch:
        row = locked.get(progress.run.run_id)
        if row is None:
            exists = await runs.status_of(connection, progress.run.run_id)
            receipts.append(Locked() if exists else Receipt(False))
        elif row.attempt != progress.run.attempt:
            receipts.append(Receipt(False))
        elif row.status != "running":
            # Only this attempt can have ended the run: an earlier try was committed, and its reply lost.
            receipts.append(Receipt(row.status not in UNFINISHED, watched=True, successor=True))
        else:
            if progress.ending and row.cancel == "rollback":
                if progress.leftovers is None:
                    receipts.append(Receipt(True, row.cancel, needs_leftovers=True))
                    continue
                await sweeping.delete(connection, progress.leftovers)
                progress = await _roll_back(connection, progress, row)
            held.append((progress, row))
            handed_over = progress.ending is not None and progress.ending.status == "pending"
            successor = handed_over or (progress.ending is not None and row.active > 1)
            receipts.append(
                Receipt(True, row.cancel, row.watched_by not in (None, progress.instance_id), successor)
            )
    await _store(connection, held)
    return receipts


async def _roll_back(connection: Connection, progress: Progress, row: _Locked) -> Progress:
    """Erase the run, and return what is left to store. The thread's values change only when a run ends."""
    run = progress.run
    await connection.run("DELETE FROM gd.runs WHERE run_id = $1", run.run_id)
    await runs.restore_graph_of(connection, run.thread_id)
    await tables.delete_for_run(connection, run.thread_id, run.run_id)
    await log.delete_for_run(connection, run.thread_id, run.run_id)
    end = Event((row.epoch + 1) * EPOCH + GAP, run.run_id, "end", (), queue.CANCELLED)
    events = log.to_rows(connection.blobs, run.thread_id, [end])
    return replace(progress, draft=None, events=events, ending=Ending("interrupted", "rollback"))


async def _store(connection: Connection, held: list[tuple[Progress, _Locked]]) -> None:
    advanced: list[Row] = []
    freed: list[Row] = []
    ended: list[Run] = []
    with_successor: list[str] = []
    stateless: list[str] = []
    handed_over: list[queue.Stray] = []
    moment = now()
    for progress, row in held:
        run, ending = progress.run, progress.ending
        logged = progress.events[-1][1] if progress.events else None
        # A very long run's positions can spill into the next epoch, which is then taken.
        epoch = max(row.epoch, (logged or 0) // EPOCH)
        head: tuple[Any, ...] = (run.thread_id, progress.draft and progress.draft.counters, logged, epoch)
        if ending is None or ending.status == "pending":
            advanced.append(head)
            if ending:
                handed_over.append(queue.Stray(run.run_id, run.attempt, refused=ending.refused))
            continue
        at = max(moment, row.updated_at + 1)
        freed.append((*head, row.active - 1, ending.thread_status, at, ending.state, ending.scalars))
        if row.active > 1:
            with_successor.append(run.thread_id)
        if run.spec.temporary:
            stateless.append(run.thread_id)
        if ending.cancel != "rollback":
            ended.append(
                replace(run, status=ending.status, cancel=ending.cancel, output=ending.output, updated_at=at)
            )

    await tables.insert(connection, [progress.draft for progress, _ in held if progress.draft])
    await log.insert(connection, [event for progress, _ in held for event in progress.events])
    await connection.many(
        "UPDATE gd.runs SET answers = $2 WHERE run_id = $1 AND answers IS NULL",
        [(p.run.run_id, p.run.answers) for p, _ in held if p.run.answers and p.draft],
    )
    advance = (
        "UPDATE gd.threads SET counters = COALESCE($2, counters), logged = COALESCE($3, logged), epoch = $4"
    )
    await connection.along(f"{advance} WHERE thread_id = $1", advanced)
    await queue.release(connection, handed_over)
    await runs.finish(connection, ended)
    await connection.along(
        f"{advance}, active = $5, rest_status = COALESCE($6, rest_status), "
        "status = CASE WHEN $5 > 0 THEN 'busy' ELSE COALESCE($6, rest_status) END, updated_at = $7, "
        "state_updated_at = CASE WHEN $8::bytea IS NULL THEN state_updated_at ELSE $7 END, "
        "state = COALESCE($8, state), scalars = COALESCE($9, scalars) "
        "WHERE thread_id = $1",
        freed,
    )
    await queue.promote(connection, with_successor)
    if stateless:
        await queue.retire(connection, list((await threads.lock(connection, stateless, EVERYTHING)).values()))
