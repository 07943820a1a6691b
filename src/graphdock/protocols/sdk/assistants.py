"""`/assistants`."""

from typing import Annotated

from langgraph_sdk import schema
from pydantic import Field

from graphdock.operations.requests import (
    AssistantCreate,
    AssistantFilter,
    AssistantSearch,
    AssistantUpdate,
    Limit,
    Metadata,
    Offset,
    Request,
)
from graphdock.protocols.sdk import shapes, views
from graphdock.web import responses
from graphdock.web.call import Call, Query
from graphdock.web.responses import Response
from graphdock.web.routing import Routes
from graphdock.wire import Json

routes = Routes("assistants")


class AssistantSearchBody(AssistantSearch):
    select: list[schema.AssistantSelectField] | None = None


class VersionSearch(Request):
    metadata: Metadata | None = None
    limit: Limit = 10
    offset: Offset = 0


class VersionChoice(Request):
    version: Annotated[int, Field(ge=1, lt=2**31)]


class DeleteAssistantQuery(Query):
    delete_threads: bool = False


class DrawingQuery(Query):
    xray: Annotated[Annotated[int, Field(ge=0)] | bool, Field(union_mode="left_to_right")] = False


class SubgraphsQuery(Query):
    recurse: bool = False
    namespace: str | None = None


@routes.post("/assistants", returns=shapes.Assistant)
async def create_assistant(call: Call, body: AssistantCreate) -> Json:
    return views.assistant(await call.ops.assistants.create(call.caller, body))


@routes.get("/assistants")
async def list_assistants(call: Call) -> Json:
    """The newest assistants, in Aegra's form."""
    found, _ = await call.ops.assistants.search(call.caller, AssistantSearch(limit=call.settings.limits.page))
    total = await call.ops.assistants.count(call.caller, AssistantFilter())
    return {"assistants": [views.assistant(assistant) for assistant in found], "total": total}


@routes.post("/assistants/search", returns=list[Json])
async def search_assistants(call: Call, body: AssistantSearchBody) -> Response:
    """`X-Pagination-Next` holds the next page's offset, unless this is the last."""
    found, more = await call.ops.assistants.search(call.caller, body)
    headers = {"x-pagination-next": str(body.offset + len(found))} if more else None
    return responses.json(
        [views.only(views.assistant(assistant), body.select) for assistant in found], 200, headers
    )


@routes.post("/assistants/count", returns=int)
async def count_assistants(call: Call, body: AssistantSearch) -> int:
    """Takes the body of a search. Its page and its order do not change the count."""
    return await call.ops.assistants.count(call.caller, body)


@routes.get("/assistants/{assistant_id}", returns=shapes.Assistant)
async def get_assistant(call: Call, assistant_id: str) -> Json:
    return views.assistant(await call.ops.assistants.get(call.caller, assistant_id))


@routes.patch("/assistants/{assistant_id}", returns=shapes.Assistant)
async def update_assistant(call: Call, assistant_id: str, body: AssistantUpdate) -> Json:
    """Adds a version. `metadata` is merged; `config` and `context` are replaced."""
    return views.assistant(await call.ops.assistants.update(call.caller, assistant_id, body))


@routes.delete("/assistants/{assistant_id}", status=204)
async def delete_assistant(call: Call, assistant_id: str, query: DeleteAssistantQuery) -> Response:
    await call.ops.assistants.delete(call.caller, assistant_id, delete_threads=query.delete_threads)
    return responses.no_content()


@routes.post("/assistants/{assistant_id}/versions", returns=list[shapes.Assistant])
async def list_versions(call: Call, assistant_id: str, body: VersionSearch) -> list[Json]:
    found = await call.ops.assistants.versions(
        call.caller, assistant_id, body.metadata, body.limit, body.offset
    )
    return [views.assistant(version) for version in found]


@routes.post("/assistants/{assistant_id}/latest", returns=shapes.Assistant)
async def set_latest_version(call: Call, assistant_id: str, body: VersionChoice) -> Json:
    return views.assistant(await call.ops.assistants.set_latest(call.caller, assistant_id, body.version))


@routes.get("/assistants/{assistant_id}/schemas")
async def get_schemas(call: Call, assistant_id: str) -> Json:
    return await call.ops.assistants.schemas(call.caller, assistant_id)


@routes.get("/assistants/{assistant_id}/graph")
async def get_graph(call: Call, assistant_id: str, query: DrawingQuery) -> Json:
    """`xray` opens subgraphs: all of them, or to a depth."""
    return await call.ops.assistants.drawing(call.caller, assistant_id, query.xray)


@routes.get("/assistants/{assistant_id}/subgraphs")
@routes.get("/assistants/{assistant_id}/subgraphs/{namespace}")
async def get_subgraphs(
    call: Call, assistant_id: str, query: SubgraphsQuery, namespace: str | None = None
) -> Json:
    return await call.ops.assistants.subgraphs(
        call.caller, assistant_id, namespace or query.namespace, query.recurse
    )
