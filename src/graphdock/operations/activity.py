"""What has been running, across threads. A caller sees the runs of the threads that their search would find."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

from graphdock.auth.caller import Caller
from graphdock.auth.scope import EVERYTHING
from graphdock.engine.resources import Resources
from graphdock.operations.requests import Limit, Offset, Request, Text
from graphdock.operations.rules import page_of
from graphdock.operations.threads import Threads
from graphdock.records import SECOND, RunStatus, now
from graphdock.storage import activity
from graphdock.storage.checkpoints import results
from graphdock.storage.database import Connection
from graphdock.wire import Json

Window = Literal["1h", "24h", "7d"]

SEES_INSTANCES = "instances:read"
"""The permission that shows the instances to a user who cannot see every thread."""

_MINUTE = 60 * SECOND
_BUCKETS: dict[Window, tuple[int, int]] = {
    "1h": (60, _MINUTE),
    "24h": (48, 30 * _MINUTE),
    "7d": (56, 180 * _MINUTE),
}


class RunSearch(Request):
    status: RunStatus | None = None
    thread_id: Text | None = None
    run_id: Text | None = None
    assistant_id: Text | None = None
    limit: Limit = 10
    offset: Offset = 0


@dataclass(frozen=True, slots=True)
class Overview:
    queue: dict[str, int]
    buckets: list[activity.Bucket]
    instances: list[activity.Instance] | None


class Activity:
    def __init__(self, resources: Resources, threads: Threads) -> None:
        self._database = resources.database
        self._limits = resources.settings.limits
        self._threads = threads

    async def runs(self, caller: Caller, request: RunSearch) -> list[tuple[activity.Summary, Json | None]]:
        """Each run with its error. The runs of one thread need only the right to read that thread."""
        page = page_of(self._limits, request.limit, request.offset)
        scope = await (
            self._threads.scope(caller, "read", request.thread_id)
            if request.thread_id
            else self._threads.scope_of_search(caller)
        )
        query = activity.Query(scope, request.status, request.thread_id, request.run_id, request.assistant_id)
        found = await self._database.read(
            lambda connection: activity.search(connection, query, page), by_index=True
        )
        return [
            (run, results.error_of(self._database.blobs, run.output) if run.output else None) for run in found
        ]

    async def overview(self, caller: Caller, window: Window) -> Overview:
        scope = await self._threads.scope_of_search(caller)
        count, width = _BUCKETS[window]
        end = (now() // width + 1) * width
        sees_instances = scope == EVERYTHING or SEES_INSTANCES in caller.user.permissions

        async def read(connection: Connection) -> Overview:
            return Overview(
                await activity.queue(connection, scope),
                await activity.buckets(connection, scope, range(end - count * width, end, width)),
                await activity.instances(connection) if sees_instances else None,
            )

        return await self._database.read(read)

    async def checkpoints(self, caller: Caller, thread_id: str) -> list[dict[str, str | None]]:
        scope = await self._threads.scope(caller, "read", thread_id)
        return await self._database.read(lambda c: activity.checkpoint_tree(c, thread_id, scope))


def latency_percentiles(buckets: Sequence[activity.Bucket], *shares: float) -> list[int | None]:
    """The latencies within which those shares of the runs ended. A sample counts for its whole bucket."""
    weighted = sorted((max(0, one), b.runs / len(b.latencies)) for b in buckets for one in b.latencies)
    reached = list(accumulate(weight for _, weight in weighted))
    return [weighted[bisect_left(reached, share * reached[-1])][0] if weighted else None for share in shares]
