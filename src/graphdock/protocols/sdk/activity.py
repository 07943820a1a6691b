"""What the SDK's API lacks: runs across threads, figures over time, and the shape of a thread's history."""

from collections.abc import Sequence

from graphdock.operations.activity import RunSearch, Window, latency_percentiles
from graphdock.records import SECOND, UNFINISHED, iso
from graphdock.storage.activity import Bucket
from graphdock.web.call import Call, Query
from graphdock.web.routing import Routes
from graphdock.wire import Json

routes = Routes("runs")


class OverviewQuery(Query):
    window: Window = "1h"


@routes.post("/runs/search", returns=list[Json])
async def search_runs(call: Call, body: RunSearch) -> list[Json]:
    """The runs of all the threads that the caller can find, last changed first, without input or output."""
    return [
        {
            "run_id": run.run_id,
            "thread_id": run.thread_id,
            "assistant_id": run.assistant_id,
            "graph_id": run.graph_id,
            "status": run.status,
            "attempt": run.attempt,
            "created_at": iso(run.created_at),
            "started_at": None if run.started_at is None else iso(run.started_at),
            "ended_at": None if run.status in UNFINISHED else iso(run.updated_at),
            "error": error,
        }
        for run, error in await call.ops.activity.runs(call.caller, body)
    ]


def _figures(buckets: Sequence[Bucket]) -> Json:
    p50, p95 = (None if one is None else one / 1000 for one in latency_percentiles(buckets, 0.5, 0.95))
    runs, errors = sum(bucket.runs for bucket in buckets), sum(bucket.errors for bucket in buckets)
    return {"runs": runs, "errors": errors, "p50_ms": p50, "p95_ms": p95}


@routes.get("/overview", returns=Json)
async def overview(call: Call, query: OverviewQuery) -> Json:
    """The queue, and the runs that ended in the window. `instances` is null for a caller who may not see them."""
    found = await call.ops.activity.overview(call.caller, query.window)
    instances = [
        {
            "instance_id": instance.instance_id,
            "role": instance.role,
            "started_at": iso(instance.started_at),
            "alive": instance.silence < call.settings.engine.lease_s * SECOND,
            "running": instance.running,
        }
        for instance in found.instances or ()
    ]
    return {
        "queue": found.queue,
        "instances": None if found.instances is None else instances,
        "total": _figures(found.buckets),
        "series": [{"start": iso(bucket.start), **_figures([bucket])} for bucket in found.buckets],
    }


@routes.get("/threads/{thread_id}/checkpoints", group="threads", returns=list[Json])
async def checkpoint_tree(call: Call, thread_id: str) -> list[dict[str, str | None]]:
    """Each checkpoint's id, parent and run, oldest first: every branch of the thread, without its values."""
    return await call.ops.activity.checkpoints(call.caller, thread_id)
