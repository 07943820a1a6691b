"""The queue: which run may start, who holds it, and requests to stop.

Only a thread's oldest unfinished run has `ready_at`, so only that one can be claimed. A run that has ever
started is settled by an attempt, never from outside, because only the graph can say what state it left.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from graphdock import wire
from graphdock.records import EPOCH, GAP, SECOND, UNFINISHED, Cancel, Event, Run, Thread, now
from graphdock.storage import log, runs, threads
from graphdock.storage.database import Connection

_FOREIGN_GRAPH_WAIT = 300 * SECOND
CANCELLED = wire.dumps({"status": "interrupted", "paused": False, "interrupts": []})
"""The data of the `end` event of a run that left nothing behind."""


@dataclass(frozen=True, slots=True)
class Claimant:
    instance_id: str
    graph_ids: list[str]
    timeout: int
    """Microseconds that an attempt may take."""
    last_try: int = -1
    """A run with this many crashes fails at its next one. An instance takes one such run at a time, so that a
    run which kills its instance cannot use up the retries of those beside it."""
    has_last_try: bool = False

    def barred_crashes(self) -> int:
        return self.last_try if self.has_last_try else -1


class Claim(NamedTuple):
    """A run that is now the claimant's, and its thread in the attempt's own epoch."""

    run: Run
    thread: Thread
    waited_s: float = 0
    """Since the run first became due."""


def _claimable(connection: Connection) -> str:
    # During a rollout, a new graph's runs wait for an instance that has it. If none comes, they fail anywhere.
    wait = _FOREIGN_GRAPH_WAIT if connection.dialect == "postgres" else 0
    return f"(r.graph_id = ANY($1) OR r.ready_at < {{now}} - {wait}) AND (r.crashes <> $2 OR r.cancel IS NOT NULL)"


async def next_due_in(connection: Connection, claimant: Claimant) -> float | None:
    """Seconds until a run can be claimed; not positive if one can be now."""
    wait = await connection.value(
        f"SELECT r.ready_at - {{now}} FROM gd.runs r WHERE r.ready_at IS NOT NULL AND {_claimable(connection)} "
        "ORDER BY r.ready_at LIMIT 1",
        claimant.graph_ids,
        claimant.barred_crashes(),
    )
    return None if wait is None else wait / SECOND


async def claim(connection: Connection, claimant: Claimant, limit: int) -> list[Claim]:
    rows = await connection.rows(
        f"SELECT {threads.COLUMNS}, {runs.COLUMNS}, {{now}} - r.not_before "
        "FROM gd.threads t JOIN gd.runs r ON r.thread_id = t.thread_id "
        f"WHERE r.ready_at <= {{now}} AND {_claimable(connection)} ORDER BY r.ready_at LIMIT $3 "
        "FOR UPDATE SKIP LOCKED",
        claimant.graph_ids,
        claimant.barred_crashes(),
        limit,
    )
    claims, moment, has_last_try = [], now(), False
    for row in rows:
        thread, run = threads.from_row(row), runs.from_row(connection, row[threads.WIDTH : -1])
        if run.crashes == claimant.last_try and not run.cancel:
            if has_last_try:
                continue
            has_last_try = True
        thread.epoch += 1
        run.status, run.attempt, run.started_at = "running", run.attempt + 1, run.started_at or moment
        claims.append(Claim(run, thread, row[-1] / SECOND))
    await connection.many(
        "UPDATE gd.runs SET status = 'running', attempt = $2, started_at = $3, instance_id = $4, ready_at = NULL, "
        "deadline = {now} + $5 WHERE run_id = $1",
        [
            (run.run_id, run.attempt, run.started_at, claimant.instance_id, claimant.timeout)
            for run, *_ in claims
        ],
    )
    await connection.many(
        "UPDATE gd.threads SET epoch = $2 WHERE thread_id = $1",
        [(t.thread_id, t.epoch) for _, t, _ in claims],
    )
    return claims


async def held_by(connection: Connection, instance_id: str) -> dict[tuple[str, int], Cancel | None]:
    """The instance's attempts, and the stop that is asked of each."""
    query = "SELECT run_id, attempt, cancel FROM gd.runs WHERE status = 'running' AND instance_id = $1"
    return {
        (run_id, attempt): cancel for run_id, attempt, cancel in await connection.rows(query, instance_id)
    }


class Stray(NamedTuple):
    """An attempt that nobody will finish."""

    run_id: str
    attempt: int
    crashed: bool = False
    overdue: bool = False
    refused: bool = False


async def strays(connection: Connection, lease: int, grace: int) -> list[Stray]:
    """The attempts of instances silent for `lease`, and those more than `grace` past their deadline."""
    silent = "NOT EXISTS (SELECT 1 FROM gd.instances i WHERE i.instance_id = r.instance_id AND i.seen_at > {now} - $1)"
    overdue = "r.deadline < {now} - $2"
    query = f"SELECT run_id, attempt, {silent} FROM gd.runs r WHERE status = 'running' AND ({silent} OR {overdue})"
    rows = await connection.rows(query, lease, grace)
    return [Stray(run_id, attempt, bool(crashed), not crashed) for run_id, attempt, crashed in rows]


async def requeue(connection: Connection, attempts: Sequence[Stray]) -> int:
    """Put runs back at the head of their threads' queues, which fences the attempts named."""
    rows = await connection.rows(
        "SELECT r.run_id, r.attempt FROM gd.threads t JOIN gd.runs r ON r.thread_id = t.thread_id "
        "WHERE r.run_id = ANY($1) AND r.status = 'running' ORDER BY t.thread_id FOR UPDATE SKIP LOCKED",
        [stray.run_id for stray in attempts],
    )
    held = {tuple(row) for row in rows}
    chosen = [stray for stray in attempts if stray[:2] in held]
    await release(connection, chosen)
    return len(chosen)


async def release(connection: Connection, attempts: Sequence[Stray]) -> None:
    await connection.many(
        "UPDATE gd.runs SET status = 'pending', ready_at = not_before, instance_id = NULL, deadline = NULL, "
        "crashes = crashes + $2, refusals = refusals + $3, cancel = COALESCE(cancel, $4) WHERE run_id = $1",
        [
            (stray.run_id, int(stray.crashed), int(stray.refused), "timeout" if stray.overdue else None)
            for stray in attempts
        ],
    )


async def promote(connection: Connection, thread_ids: Sequence[str]) -> None:
    """Make claimable the oldest pending run of each of these threads, on which none is running."""
    await connection.many(
        "UPDATE gd.runs SET ready_at = not_before WHERE run_id = ("
        "  SELECT run_id FROM gd.runs WHERE thread_id = $1 AND status = 'pending' ORDER BY created_at LIMIT 1)",
        [(thread_id,) for thread_id in thread_ids],
    )


async def cancel(
    connection: Connection,
    thread: Thread,
    action: Cancel,
    run_ids: Collection[str] | None = None,
    statuses: Collection[str] = UNFINISHED,
) -> list[str]:
    """Stop unfinished runs of a locked thread, bring `thread` up to date, and return their ids."""
    select = f"SELECT {runs.COLUMNS} FROM gd.runs r WHERE r.thread_id = $1 AND r.status = "
    rows = await connection.rows(f"{select} 'pending' UNION ALL {select} 'running'", thread.thread_id)
    unfinished = [runs.from_row(connection, row) for row in rows]
    chosen = [
        run for run in unfinished if run.status in statuses and (run_ids is None or run.run_id in run_ids)
    ]
    await connection.many(
        "UPDATE gd.runs SET cancel = $2 WHERE run_id = $1",
        [(run.run_id, action) for run in chosen if run.attempt and run.cancel != "rollback"],
    )
    if unstarted := [run for run in chosen if not run.attempt]:
        executing = any(run.status == "running" for run in unfinished)
        await _drop_unstarted(connection, thread, unstarted, action, executing)
    return [run.run_id for run in chosen]


async def _drop_unstarted(
    connection: Connection, thread: Thread, dropped: Sequence[Run], action: Cancel, executing: bool
) -> None:
    thread.updated_at = threads.tick(thread)
    thread.active -= len(dropped)
    if action == "rollback":
        await connection.run("DELETE FROM gd.runs WHERE run_id = ANY($1)", [run.run_id for run in dropped])
    else:
        ended = [
            replace(run, status="interrupted", cancel=action, updated_at=thread.updated_at) for run in dropped
        ]
        await runs.finish(connection, ended)
    # While a run executes, the log is its own: a later epoch would hide its next events from the thread's listeners.
    if not executing:
        thread.epoch += 1
        for position, run in enumerate(dropped, 1):
            thread.logged = thread.epoch * EPOCH + GAP * position
            end = Event(thread.logged, run.run_id, "end", (), CANCELLED)
            await log.insert(connection, log.to_rows(connection.blobs, thread.thread_id, [end]))
        await promote(connection, [thread.thread_id])
    await connection.run(
        "UPDATE gd.threads SET active = $2, status = CASE WHEN $2 > 0 THEN 'busy' ELSE rest_status END, epoch = $3, "
        "logged = $4, updated_at = $5 WHERE thread_id = $1",
        thread.thread_id,
        thread.active,
        thread.epoch,
        thread.logged,
        thread.updated_at,
    )
    if any(run.spec.temporary for run in dropped):
        await retire(connection, [thread])


async def retire(connection: Connection, finished: Sequence[Thread]) -> None:
    """Remove the threads of stateless runs, but for what a client needs to collect the output or replay events."""
    if not finished:
        return
    await threads.empty(connection, finished)
    ids = [thread.thread_id for thread in finished]
    await connection.run(
        "UPDATE gd.threads SET gone_at = $2, state = NULL, scalars = NULL, counters = NULL, expires_at = NULL, "
        "active = 0, status = 'idle' WHERE thread_id = ANY($1)",
        ids,
        now(),
    )
