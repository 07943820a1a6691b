"""`/threads/{thread_id}/state` and `/history`."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from graphdock import wire
from graphdock.operations.requests import (
    AtCheckpoint,
    Limit,
    Metadata,
    Request,
    StateEdit,
    Text,
    ThreadUpdate,
)
from graphdock.protocols.sdk import views
from graphdock.web import responses
from graphdock.web.call import Call, Query
from graphdock.web.responses import Response
from graphdock.web.routing import Routes
from graphdock.wire import Json

routes = Routes("threads")

_FIELD = r"^(values(\..+)?|next|tasks|metadata|created_at|interrupts|(parent_)?checkpoint(_id)?)$"
StateField = Annotated[str, Field(pattern=_FIELD)]


def _checkpoint_id(before: Any) -> Any:
    """Clients give `before` as an id, a checkpoint, or a config."""
    if isinstance(before, dict):
        inner = before.get("configurable", before)
        return inner.get("checkpoint_id") if isinstance(inner, dict) else inner
    return before


class StateQuery(Query):
    subgraphs: bool = False
    select: list[StateField] | None = None
    checkpoint_ns: Text = ""


class StateRequest(AtCheckpoint):
    subgraphs: bool = False
    select: list[StateField] | None = None


class StateEditBody(StateEdit):
    subgraphs: Literal[False] = False
    """The reply holds no state. To edit a subgraph, name its checkpoint."""


class StatePatch(Request):
    metadata: Metadata


class HistoryQuery(Query):
    subgraphs: bool = False
    limit: Limit = 10
    before: Text | None = None
    checkpoint_ns: Text = ""
    metadata: Annotated[Json | None, BeforeValidator(wire.loads)] = None
    select: list[StateField] | None = None


class HistoryRequest(AtCheckpoint):
    subgraphs: bool = False
    limit: Limit = 10
    before: Annotated[Text | None, BeforeValidator(_checkpoint_id)] = None
    metadata: Json | None = None
    select: list[StateField] | None = None


@routes.get("/threads/{thread_id}/state")
@routes.get("/threads/{thread_id}/state/{checkpoint_id}")
async def get_state(call: Call, thread_id: str, query: StateQuery, checkpoint_id: str | None = None) -> Json:
    checkpoint = {"checkpoint_ns": query.checkpoint_ns} | (
        {"checkpoint_id": checkpoint_id} if checkpoint_id else {}
    )
    return views.state(
        await call.ops.states.get(call.caller, thread_id, checkpoint, subgraphs=query.subgraphs), query.select
    )


@routes.post("/threads/{thread_id}/state/checkpoint")
async def get_state_at_checkpoint(call: Call, thread_id: str, body: StateRequest) -> Json:
    """A `checkpoint` without an id means the newest in its namespace."""
    state = await call.ops.states.get(call.caller, thread_id, body.coordinates(), subgraphs=body.subgraphs)
    return views.state(state, body.select)


@routes.post("/threads/{thread_id}/state")
async def update_state(call: Call, thread_id: str, body: StateEditBody) -> Json:
    """Applies `values` as if `as_node` had returned them. At a past checkpoint, this forks the thread."""
    checkpoint = await call.ops.states.update(call.caller, thread_id, body)
    return {
        "checkpoint": checkpoint,
        "configurable": checkpoint,
        "checkpoint_id": checkpoint["checkpoint_id"],
    }


@routes.patch("/threads/{thread_id}/state", status=204)
async def patch_state(call: Call, thread_id: str, body: StatePatch) -> responses.Response:
    """Merges `metadata` into the thread's."""
    await call.ops.threads.update(call.caller, thread_id, ThreadUpdate(metadata=body.metadata))
    return responses.no_content()


@routes.get("/threads/{thread_id}/history", returns=list[Json])
async def get_history(call: Call, thread_id: str, query: HistoryQuery) -> Response:
    return await _history(call, thread_id, query, {"checkpoint_ns": query.checkpoint_ns})


@routes.post("/threads/{thread_id}/history", returns=list[Json])
async def search_history(call: Call, thread_id: str, body: HistoryRequest) -> Response:
    return await _history(call, thread_id, body, body.coordinates())


async def _history(
    call: Call, thread_id: str, asked: HistoryQuery | HistoryRequest, checkpoint: Json
) -> Response:
    states = await call.ops.states.history(
        call.caller,
        thread_id,
        limit=asked.limit,
        before=asked.before,
        metadata=asked.metadata,
        checkpoint=checkpoint,
    )
    for index, state in enumerate(states if asked.subgraphs else ()):
        if any(task["checkpoint"] for task in state["tasks"]):
            place = {name: state["checkpoint"][name] for name in ("checkpoint_ns", "checkpoint_id")}
            states[index] = await call.ops.states.get(call.caller, thread_id, place, subgraphs=True)
    return Response(wire.dumps_repetitive([views.state(state, asked.select) for state in states]))
