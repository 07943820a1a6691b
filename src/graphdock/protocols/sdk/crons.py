"""`/runs/crons`."""

from datetime import datetime
from typing import Literal

from langgraph_sdk import schema
from typing_extensions import TypedDict

from graphdock.operations.cron_requests import CronCreate, CronFilter, CronSearch, CronUpdate
from graphdock.protocols.sdk import views
from graphdock.records import iso, now
from graphdock.storage import crons
from graphdock.web import responses
from graphdock.web.call import Call
from graphdock.web.responses import Response
from graphdock.web.routing import Routes
from graphdock.wire import Json

routes = Routes("runs")


class Cron(TypedDict):
    cron_id: str
    assistant_id: str
    thread_id: str | None
    user_id: str
    schedule: str
    timezone: str | None
    enabled: bool
    on_run_completed: Literal["delete", "keep"] | None
    end_time: datetime | None
    next_run_date: datetime | None
    created_at: datetime
    updated_at: datetime
    metadata: Json
    payload: Json


class CronSearchBody(CronSearch):
    select: list[schema.CronSelectField] | None = None


def _view(cron: crons.Cron) -> Json:
    return {
        "cron_id": cron.cron_id,
        "assistant_id": cron.assistant_id,
        "thread_id": cron.thread_id,
        "user_id": cron.owner,
        "schedule": cron.schedule,
        "timezone": cron.timezone,
        "enabled": cron.enabled,
        "on_run_completed": None if cron.thread_id else cron.payload.get("on_completion", "delete"),
        "end_time": cron.end_time and iso(cron.end_time),
        "next_run_date": cron.next_run_date and iso(cron.next_run_date),
        "created_at": iso(cron.created_at),
        "updated_at": iso(cron.updated_at),
        "metadata": cron.metadata,
        "payload": cron.payload,
    }


@routes.post("/runs/crons", returns=Cron)
async def create_cron(call: Call, body: CronCreate) -> Json:
    """Each run gets a thread of its own. The first comes at the schedule's next tick."""
    return _view(await call.ops.crons.create(call.caller, None, body))


@routes.post("/threads/{thread_id}/runs/crons", returns=Cron)
async def create_thread_cron(call: Call, thread_id: str, body: CronCreate) -> Json:
    return _view(await call.ops.crons.create(call.caller, thread_id, body))


@routes.post("/runs/crons/search", returns=list[Json])
async def search_crons(call: Call, body: CronSearchBody) -> list[Json]:
    clock = {"now": iso(now())} if body.select else {}
    return [
        views.only(_view(cron) | clock, body.select)
        for cron in await call.ops.crons.search(call.caller, body)
    ]


@routes.post("/runs/crons/count", returns=int)
async def count_crons(call: Call, body: CronFilter) -> int:
    return await call.ops.crons.count(call.caller, body)


@routes.get("/runs/crons/{cron_id}", returns=Cron)
async def get_cron(call: Call, cron_id: str) -> Json:
    return _view(await call.ops.crons.get(call.caller, cron_id))


@routes.patch("/runs/crons/{cron_id}", returns=Cron)
async def update_cron(call: Call, cron_id: str, body: CronUpdate) -> Json:
    """Merges the top level of `metadata`, and replaces any other field. `end_time: null` clears the end."""
    return _view(await call.ops.crons.update(call.caller, cron_id, body))


@routes.delete("/runs/crons/{cron_id}", status=204)
async def delete_cron(call: Call, cron_id: str) -> Response:
    """Runs that it has started go on."""
    await call.ops.crons.delete(call.caller, cron_id)
    return responses.no_content()
