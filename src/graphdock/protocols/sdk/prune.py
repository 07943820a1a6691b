"""`/threads/prune`."""

from graphdock.errors import Invalid
from graphdock.operations.requests import Request, Text
from graphdock.operations.retention import PruneStrategy
from graphdock.web.call import Call
from graphdock.web.routing import Routes

routes = Routes("threads")


class PruneBody(Request):
    thread_ids: list[Text] | None = None
    strategy: PruneStrategy | None = None


@routes.post("/threads/prune", returns=dict[str, int])
async def prune_threads(call: Call, body: PruneBody) -> dict[str, int]:
    """With `thread_ids`, prunes those and answers `{pruned_count}`.

    Without, applies their own strategy to the caller's expired threads and answers `{deleted, pruned}`.
    """
    retention = call.ops.retention
    if body.thread_ids is not None:
        return {
            "pruned_count": await retention.prune(call.caller, body.thread_ids, body.strategy or "delete")
        }
    if body.strategy:
        raise Invalid("strategy: it needs thread_ids. An expired thread has a strategy of its own.")
    return (await retention.prune_expired(call.caller))._asdict()
