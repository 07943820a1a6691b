"""`/runs` and `/threads/{thread_id}/runs`."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Literal, Self
from urllib.parse import quote

from langgraph_sdk import schema
from pydantic import model_validator
from pydantic.alias_generators import to_snake

from graphdock.errors import Conflict
from graphdock.operations.requests import Id, Limit, Offset, Request, RunRequest, StreamMode, Text
from graphdock.protocols.sdk import shapes, views
from graphdock.protocols.sdk.following import NEVER, frames_of, last_event_id, output_of
from graphdock.records import UNFINISHED, Run, RunStatus
from graphdock.web import responses, sse
from graphdock.web.call import Call, Query
from graphdock.web.loopback import CALLING_THREAD
from graphdock.web.responses import Response, Stream
from graphdock.web.routing import EVENT_STREAM, Routes
from graphdock.wire import Json

routes = Routes("runs")

Action = Literal["interrupt", "rollback"]


class BatchRun(RunRequest):
    thread_id: Id | None = None

    @model_validator(mode="before")
    @classmethod
    def _any_spelling(cls, given: Any) -> Any:
        """The JavaScript SDK sends a batch's options as its caller wrote them."""
        if not isinstance(given, dict):
            return given
        return {to_snake(name): value for name, value in given.items()}


class RunUpdate(Request):
    status: Literal["interrupted", "cancelled"]
    run_id: str | None = None
    """The run in the path wins."""


class RunsQuery(Query):
    limit: Limit = 10
    offset: Offset = 0
    status: RunStatus | None = None
    select: list[schema.RunSelectField] | None = None


class JoinQuery(Query):
    cancel_on_disconnect: bool = False


class JoinStreamQuery(JoinQuery):
    stream_mode: list[StreamMode] | None = None
    last_event_id: str | None = None


class CancelManyQuery(Query):
    action: Action = "interrupt"


class CancelQuery(CancelManyQuery):
    wait: bool = False
    reason: Literal["taken"] | None = None
    """Another run has taken over this one's input. Its `cancel_reason` then starts with `taken:`."""

    @model_validator(mode="after")
    def _keeps_the_run(self) -> Self:
        if self.reason and self.action == "rollback":
            raise ValueError("a reason needs action=interrupt, because a rollback erases the run")
        return self


class DeleteRunQuery(Query):
    force: bool = False


class CancelMany(Request):
    thread_id: Id | None = None
    run_ids: list[Text] | None = None
    status: Literal["pending", "running", "all"] | None = None

    @model_validator(mode="after")
    def _names_runs(self) -> Self:
        if not (self.status or (self.thread_id and self.run_ids)):
            raise ValueError("give a status, or a thread_id with run_ids")
        return self


@routes.post("/runs", returns=shapes.Run)
@routes.post("/threads/{thread_id}/runs", returns=shapes.Run)
async def create_run(call: Call, body: RunRequest, thread_id: str | None = None) -> Response:
    """Starts a run in the background. Without a thread, it gets one that is deleted afterwards."""
    run = await call.ops.runs.create(call.caller, thread_id, body)
    return responses.json(_as_created(run), headers=_locations(run))


@routes.post("/runs/batch", returns=list[shapes.Run])
async def create_runs(call: Call, body: list[BatchRun]) -> list[Json]:
    created = await call.ops.runs.create_batch(
        call.caller, [(request.thread_id, request) for request in body]
    )
    return [_as_created(run) for run in created]


@routes.post("/runs/wait")
@routes.post("/threads/{thread_id}/runs/wait")
async def wait_for_run(call: Call, body: RunRequest, thread_id: str | None = None) -> Response:
    """Starts a run and answers with its final values, or with `__error__`. Newlines keep the connection alive."""
    _require_progress(call, thread_id, body)
    modes = body.stream_mode if "stream_mode" in body.model_fields_set else ()
    run = await call.ops.runs.create(call.caller, thread_id, body, modes=modes)
    return Stream(
        output_of(call, run),
        _locations(run, "join"),
        on_disconnect=_abandon(call, run, body.on_disconnect == "cancel"),
    )


@routes.post("/runs/stream", returns=EVENT_STREAM)
@routes.post("/threads/{thread_id}/runs/stream", returns=EVENT_STREAM)
async def stream_run(call: Call, body: RunRequest, thread_id: str | None = None) -> Response:
    _require_progress(call, thread_id, body)
    run = await call.ops.runs.create(call.caller, thread_id, body)
    frames = frames_of(call, run, body.stream_mode, -1)
    return sse.response(
        frames, _locations(run, "stream"), _abandon(call, run, body.on_disconnect == "cancel")
    )


@routes.get("/threads/{thread_id}/runs", returns=list[Json])
async def list_runs(call: Call, thread_id: str, query: RunsQuery) -> list[Json]:
    """Newest first."""
    found = await call.ops.runs.of_thread(
        call.caller, thread_id, status=query.status, limit=query.limit, offset=query.offset
    )
    outputs = {} if query.select else await call.ops.runs.outputs(found)
    return [views.only(views.run(run, outputs.get(run.run_id)), query.select) for run in found]


@routes.get("/threads/{thread_id}/runs/{run_id}", returns=shapes.Run)
async def get_run(call: Call, thread_id: str, run_id: str) -> Json:
    return await _view(call, await call.ops.runs.get(call.caller, thread_id, run_id))


@routes.patch("/threads/{thread_id}/runs/{run_id}", returns=shapes.Run)
async def update_run(call: Call, thread_id: str, run_id: str, body: RunUpdate) -> Json:
    """Aegra's form of a cancel. Answers once the run has stopped."""
    return views.run(await call.ops.runs.cancel(call.caller, thread_id, run_id, wait=True))


@routes.delete("/threads/{thread_id}/runs/{run_id}", status=204)
async def delete_run(call: Call, thread_id: str, run_id: str, query: DeleteRunQuery) -> Response:
    """Its checkpoints stay. An unfinished run needs `force`, which cancels it first."""
    await call.ops.runs.delete(call.caller, thread_id, run_id, force=query.force)
    return responses.no_content()


@routes.get("/threads/{thread_id}/runs/{run_id}/join")
async def join_run(call: Call, thread_id: str, run_id: str, query: JoinQuery) -> Response:
    """Answers as `wait` does."""
    run = await _joined(call, thread_id, run_id, query)
    return Stream(
        output_of(call, run),
        _locations(run, "join"),
        on_disconnect=_abandon(call, run, query.cancel_on_disconnect),
    )


@routes.get("/runs/{run_id}/stream", returns=EVENT_STREAM)
@routes.get("/threads/{thread_id}/runs/{run_id}/stream", returns=EVENT_STREAM)
async def join_run_stream(
    call: Call, run_id: str, query: JoinStreamQuery, thread_id: str | None = None
) -> Response:
    """Follows an unfinished run from its start. `Last-Event-ID` replays what follows that id, and `-1` all of it."""
    run = await _joined(call, thread_id, run_id, query)
    after = last_event_id(call.header("last-event-id") or query.last_event_id)
    if after is None:
        after = -1 if run.status in UNFINISHED else NEVER
    recorded = run.spec.stream_mode
    modes = [
        mode for mode in query.stream_mode or recorded if mode in recorded or mode.startswith("messages")
    ]
    headers = _locations(run, "stream")
    if query.stream_mode:  # the SDK reconnects without its query
        headers["location"] += f"?stream_mode={','.join(query.stream_mode)}"
    return sse.response(
        frames_of(call, run, modes, after), headers, _abandon(call, run, query.cancel_on_disconnect)
    )


@routes.post("/threads/{thread_id}/runs/{run_id}/cancel", returns=shapes.Run, status=202)
async def cancel_run(call: Call, thread_id: str, run_id: str, query: CancelQuery) -> Response:
    """`rollback` also erases the run and its checkpoints. With `wait`, the reply is 200 once the run has stopped."""
    if query.reason:
        await call.ops.runs.annotate(call.caller, thread_id, run_id, {views.CANCELLED_AS: query.reason})
    run = await call.ops.runs.cancel(call.caller, thread_id, run_id, query.action, wait=query.wait)
    return responses.json(views.run(run), 200 if query.wait else 202)


@routes.post("/runs/cancel", status=204)
async def cancel_runs(call: Call, body: CancelMany, query: CancelManyQuery) -> Response:
    statuses = [body.status] if body.status in UNFINISHED else UNFINISHED
    await call.ops.runs.cancel_many(
        call.caller, query.action, thread_id=body.thread_id, run_ids=body.run_ids, statuses=statuses
    )
    return responses.no_content()


def _require_progress(call: Call, thread_id: str | None, body: RunRequest) -> None:
    if thread_id and thread_id == call.scope.get(CALLING_THREAD) and body.multitask_strategy == "enqueue":
        raise Conflict(
            "This call comes from a run on the same thread, and would wait for ever behind it. "
            "Give it another thread_id, or none."
        )


async def _joined(call: Call, thread_id: str | None, run_id: str, query: JoinQuery) -> Run:
    if query.cancel_on_disconnect:
        await call.ops.runs.get(call.caller, thread_id, run_id, or_gone=True, action="update")
    return await call.ops.runs.get(call.caller, thread_id, run_id, or_gone=True)


def _abandon(call: Call, run: Run, wanted: bool) -> Callable[[], Awaitable[None]] | None:
    return partial(call.ops.runs.abandon, run) if wanted else None


def _as_created(run: Run) -> Json:
    return views.run(run) | {"status": "pending"}


async def _view(call: Call, run: Run) -> Json:
    return views.run(run, await call.ops.runs.output(run) if run.output else None)


def _locations(run: Run, rejoin: str | None = None) -> dict[str, str]:
    # Without any mount prefix: both SDKs append these to their base URL.
    path = f"/threads/{quote(run.thread_id, safe='')}/runs/{quote(run.run_id, safe='')}"
    return {"content-location": path} | ({"location": f"{path}/{rejoin}"} if rejoin else {})
