"""Runs across threads: the newest ones, and figures over time. A run is guarded by its thread's scope.

Statuses are spelled out in the SQL, because only then does a planner see that a partial index applies.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import get_args

from graphdock.auth.scope import EVERYTHING, Scope
from graphdock.records import UNFINISHED, Page, RunStatus
from graphdock.storage import threads
from graphdock.storage.database import Connection
from graphdock.storage.matching import Where

_STATUSES: tuple[RunStatus, ...] = get_args(RunStatus)
_HAS_ENDED = "r.status <> 'pending' AND r.status <> 'running'"
_FAILED = "r.status IN ('error', 'timeout')"
_ENDED = f"r.status IN ('success', 'error', 'timeout', 'interrupted') AND {_HAS_ENDED}"
# Up to this many visible threads, their runs are looked up; past it, the runs are walked in order of time.
_FEW_THREADS = 1000
_SAMPLE = 400


@dataclass(frozen=True, slots=True)
class Query:
    scope: Scope
    status: RunStatus | None = None
    thread_id: str | None = None
    run_id: str | None = None
    assistant_id: str | None = None


@dataclass(frozen=True, slots=True)
class Summary:
    run_id: str
    thread_id: str
    assistant_id: str
    graph_id: str
    status: RunStatus
    attempt: int
    created_at: int
    started_at: int | None
    updated_at: int
    output: bytes | None
    """Read only for a run that failed."""


@dataclass(slots=True)
class Bucket:
    """The runs that ended from `start` until the next bucket's."""

    start: int
    runs: int
    errors: int
    latencies: list[int] = field(default_factory=list)
    """Of all its runs, or of an even sample of a few hundred."""


@dataclass(frozen=True, slots=True)
class Instance:
    instance_id: str
    role: str
    started_at: int
    silence: int
    running: int


async def _few_threads(connection: Connection, scope: Scope) -> list[str] | None:
    """The threads in `scope`, unless it admits many."""
    if scope == EVERYTHING:
        return None
    ids = await threads.some_ids(connection, threads.Query(scope), _FEW_THREADS + 1)
    return ids if len(ids) <= _FEW_THREADS else None


def _visible(where: Where, scope: Scope, *, one_by_one: bool = False) -> str:
    """A condition on `r`, with its arguments bound in `where`, which must have no conditions yet.

    `one_by_one` looks each thread up by its id. A join that was planned for small tables pairs all with all.
    """
    kept, fence = (threads.NOT_GONE, "LIMIT 1 OFFSET 0") if one_by_one else ("t.gone_at IS NULL", "")
    where.add(f"t.thread_id = r.thread_id AND {kept}").scope(scope)
    return f"EXISTS (SELECT 1 FROM gd.threads t WHERE {where} {fence})"


async def search(connection: Connection, query: Query, page: Page) -> list[Summary]:
    """The runs that changed last."""
    few = [query.thread_id] if query.thread_id else await _few_threads(connection, query.scope)
    where = Where(connection.dialect, "t")
    conditions = [_visible(where, query.scope, one_by_one=True)]
    for column in ("run_id", "assistant_id"):
        if (value := getattr(query, column)) is not None:
            conditions.append(f"r.{column} = {where.bind(value)}")
    statuses = [status for status in _STATUSES if query.status in (None, status)]
    if few is not None or query.run_id:
        if few is not None:
            conditions.append(f"r.thread_id = ANY({where.bind(few)})")
        # The concatenation keeps a planner from walking every run of that status.
        parts = [f"r.status || '' = '{statuses[0]}'" if query.status else "TRUE"]
    else:
        parts = [f"r.status = '{s}'" + f" AND {_HAS_ENDED}" * (s not in UNFINISHED) for s in statuses]
    end = where.bind(page.offset + page.limit)
    newest = " UNION ALL ".join(
        f"SELECT * FROM (SELECT r.run_id, r.updated_at FROM gd.runs r WHERE {' AND '.join([part, *conditions])} "
        f"ORDER BY r.updated_at DESC, r.run_id DESC LIMIT {end}) part"
        for part in parts
    )
    rows = await connection.rows(
        "SELECT r.run_id, r.thread_id, r.assistant_id, r.graph_id, r.status, r.attempt, r.created_at, "
        f"r.started_at, r.updated_at, CASE WHEN {_FAILED} THEN r.output END FROM gd.runs r WHERE r.run_id IN ("
        f"SELECT run_id FROM ({newest}) newest ORDER BY updated_at DESC, run_id DESC "
        f"LIMIT {where.bind(page.limit)} OFFSET {where.bind(page.offset)}"
        ") ORDER BY r.updated_at DESC, r.run_id DESC",
        *where.args,
    )
    return [Summary(*row) for row in rows]


async def queue(connection: Connection, scope: Scope) -> dict[str, int]:
    """How many runs are pending, and how many are running."""
    where = Where(connection.dialect, "t")
    visible = _visible(where, scope)
    counts = (f"(SELECT count(*) FROM gd.runs r WHERE r.status = '{s}' AND {visible})" for s in UNFINISHED)
    return dict(
        zip(UNFINISHED, await connection.row(f"SELECT {', '.join(counts)}", *where.args) or (), strict=True)
    )


async def buckets(connection: Connection, scope: Scope, starts: range) -> list[Bucket]:
    if (few := await _few_threads(connection, scope)) is not None:
        return await _buckets_of_threads(connection, few, starts)
    where = Where(connection.dialect, "t")
    visible = "TRUE" if scope == EVERYTHING else _visible(where, scope)

    def ended_in(start: int) -> str:
        during = f"r.updated_at >= {start} AND r.updated_at < {start + starts.step}"
        return f"FROM gd.runs r WHERE {_ENDED} AND {during} AND {visible}"

    counts = (f"SELECT {s}, count(*), count(*) FILTER (WHERE {_FAILED}) {ended_in(s)}" for s in starts)
    found = {row[0]: Bucket(*row) for row in await connection.rows(" UNION ALL ".join(counts), *where.args)}
    if samples := [
        f"SELECT {start}, r.updated_at - r.started_at {ended_in(start)} AND r.started_at IS NOT NULL "
        f"AND r.updated_at % {_stride(bucket.runs)} = 0"
        for start, bucket in found.items()
        if bucket.runs
    ]:
        for start, latency in await connection.rows(" UNION ALL ".join(samples), *where.args):
            found[start].latencies.append(latency)
    return [found[start] for start in starts]


async def _buckets_of_threads(
    connection: Connection, thread_ids: Sequence[str], starts: range
) -> list[Bucket]:
    found = [Bucket(start, 0, 0) for start in starts]
    rows = await connection.rows(
        f"SELECT r.updated_at, r.updated_at - r.started_at, {_FAILED} FROM gd.runs r "
        f"WHERE r.thread_id = ANY($1) AND r.status || '' NOT IN {UNFINISHED} "
        "AND r.updated_at >= $2 AND r.updated_at < $3",
        thread_ids,
        starts.start,
        starts.stop,
    )
    for ended_at, latency, failed in rows:
        bucket = found[(ended_at - starts.start) // starts.step]
        bucket.runs += 1
        bucket.errors += failed
        if latency is not None:
            bucket.latencies.append(latency)
    return found


def _stride(runs: int) -> int:
    """Sample one run in this many, by its end in microseconds. A coarse clock ticks in twos and fives."""
    stride = math.ceil(runs / _SAMPLE)
    return next(n for n in range(stride, stride + 4) if math.gcd(n, 10) == 1)


async def instances(connection: Connection) -> list[Instance]:
    # The one instance of a SQLite database is the one that answers, and it sends no heartbeats.
    silence = "0" if connection.dialect == "sqlite" else "{now} - i.seen_at"
    rows = await connection.rows(
        f"SELECT i.instance_id, i.role, i.started_at, {silence}, COALESCE(held.runs, 0) FROM gd.instances i "
        "LEFT JOIN (SELECT instance_id, count(*) AS runs FROM gd.runs WHERE status = 'running' GROUP BY 1) held "
        "ON held.instance_id = i.instance_id ORDER BY i.started_at, i.instance_id"
    )
    return [Instance(*row) for row in rows]


async def checkpoint_tree(
    connection: Connection, thread_id: str, scope: Scope
) -> list[dict[str, str | None]]:
    """The root graph's checkpoints without their values, oldest first."""
    await threads.get(connection, thread_id, scope)
    rows = await connection.rows(
        "SELECT checkpoint_id, parent_id, run_id FROM gd.checkpoints WHERE thread_id = $1 AND ns = '' ORDER BY seq",
        thread_id,
    )
    return [
        {"checkpoint_id": own, "parent_checkpoint_id": parent, "run_id": run} for own, parent, run in rows
    ]
