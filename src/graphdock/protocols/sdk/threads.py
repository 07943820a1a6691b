"""`/threads`."""

from typing import Annotated, Any, Literal

from langgraph_sdk import schema
from pydantic import Field, model_validator

from graphdock.operations.requests import ThreadCreate, ThreadFilter, ThreadSearch, ThreadUpdate
from graphdock.protocols.sdk import shapes, views
from graphdock.records import Result, Thread
from graphdock.web import responses
from graphdock.web.call import Call, Query
from graphdock.web.responses import Response
from graphdock.web.routing import Routes
from graphdock.wire import Json

routes = Routes("threads")


class ThreadSearchBody(ThreadSearch):
    select: list[schema.ThreadSelectField | Literal["state_updated_at", "error", "user_id"]] | None = None
    extract: Annotated[dict[str, Annotated[str, Field(pattern=views.PATH)]], Field(max_length=10)] | None = (
        None
    )

    @model_validator(mode="before")
    @classmethod
    def _aegras_order(cls, given: Any) -> Any:
        """`order_by` is `"<column> <direction>"`."""
        if not (isinstance(given, dict) and isinstance(given.get("order_by"), str)):
            return given
        order = dict(
            zip(("sort_by", "sort_order"), given["order_by"].lower().split(maxsplit=1), strict=False)
        )
        return order | {
            name: value for name, value in given.items() if name != "order_by" and value is not None
        }

    def state_keys(self) -> set[str] | None:
        """The keys of the values that the reply shows; None for all."""
        if not self.select or "values" in self.select:
            return None
        paths = [steps for steps in map(views.steps, (self.extract or {}).values()) if steps[0] == "values"]
        return None if any(len(steps) == 1 for steps in paths) else {str(steps[1]) for steps in paths}


class ThreadQuery(Query):
    include: list[Literal["ttl"]] = []


async def _view(call: Call, thread: Thread) -> Json:
    return views.thread(thread, await call.ops.threads.values(thread))


@routes.post("/threads", returns=shapes.Thread)
async def create_thread(call: Call, body: ThreadCreate) -> Json:
    return await _view(call, await call.ops.states.create_thread(call.caller, body))


@routes.get("/threads")
async def list_threads(call: Call) -> Json:
    """The newest threads without their values, in Aegra's form."""
    found = await call.ops.threads.search(call.caller, ThreadSearch(limit=call.settings.limits.page))
    total = await call.ops.threads.count(call.caller, ThreadFilter())
    return {"threads": [views.thread(thread, Result()) for thread in found], "total": total}


@routes.post("/threads/search", returns=list[Json])
async def search_threads(call: Call, body: ThreadSearchBody) -> list[Json]:
    """`metadata` and `values` match by containment. `extract` takes paths such as `values.messages[-1]`."""
    rows, keys = [], body.state_keys()
    for thread in await call.ops.threads.search(call.caller, body):
        record = views.thread(thread, await call.ops.threads.values(thread, keys))
        extracted = {name: views.extract(record, path) for name, path in (body.extract or {}).items()}
        rows.append(views.only(record, body.select) | ({"extracted": extracted} if extracted else {}))
    return rows


@routes.post("/threads/count", returns=int)
async def count_threads(call: Call, body: ThreadFilter) -> int:
    return await call.ops.threads.count(call.caller, body)


@routes.get("/threads/{thread_id}", returns=shapes.Thread)
async def get_thread(call: Call, thread_id: str, query: ThreadQuery) -> Json:
    thread = await call.ops.threads.get(call.caller, thread_id)
    return await _view(call, thread) | ({"ttl": views.ttl(thread)} if query.include else {})


@routes.patch("/threads/{thread_id}", returns=shapes.Thread)
async def update_thread(call: Call, thread_id: str, body: ThreadUpdate) -> Json | Response:
    """Merges the top level of `metadata`. With `Prefer: return=minimal` the reply is 204."""
    thread = await call.ops.threads.update(call.caller, thread_id, body)
    return (
        responses.no_content()
        if "return=minimal" in (call.header("prefer") or "")
        else await _view(call, thread)
    )


@routes.delete("/threads/{thread_id}", status=204)
async def delete_thread(call: Call, thread_id: str) -> Response:
    """Also stops and deletes its runs."""
    await call.ops.threads.delete(call.caller, thread_id)
    return responses.no_content()


@routes.post("/threads/{thread_id}/copy", returns=shapes.Thread)
async def copy_thread(call: Call, thread_id: str) -> Json:
    """The copy has the same history, and no runs."""
    return await _view(call, await call.ops.threads.copy(call.caller, thread_id))
