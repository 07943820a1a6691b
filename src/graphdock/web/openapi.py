"""The OpenAPI document, derived from the route table, and a page for it that needs no network."""

import html
import inspect
from collections.abc import Iterable
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from typing_extensions import TypedDict

from graphdock.errors import NotFound
from graphdock.web.call import Call
from graphdock.web.responses import Response
from graphdock.web.routing import EVENT_STREAM, Route, Routes
from graphdock.wire import Json

DOCUMENT = "graphdock.openapi"
"""The scope's entry for the function that returns the server's document."""

_ASSETS = {"swagger-ui-bundle.js": "text/javascript", "swagger-ui.css": "text/css"}
_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>graphdock API</title><link rel="icon" href="data:,">
<link rel="stylesheet" href="{base}/docs/swagger-ui.css"><div id="docs" data-url="{base}/openapi.json"></div>
<script src="{base}/docs/swagger-ui-bundle.js"></script>
<script>SwaggerUIBundle({{url: docs.dataset.url, domNode: docs, validatorUrl: null}})</script></html>"""

routes = Routes("meta", public=True, documented=False)


class Failure(TypedDict):
    detail: str


@routes.get("/openapi.json")
async def openapi(call: Call) -> Json:
    return {**call.scope[DOCUMENT](), "servers": [{"url": _base(call) or "/"}]}


@routes.get("/docs")
async def docs(call: Call) -> Response:
    return Response(
        _PAGE.format(base=html.escape(_base(call))).encode(), media_type="text/html; charset=utf-8"
    )


@routes.get("/docs/{name}")
async def docs_asset(call: Call, name: str) -> Response:
    # Found, not imported: importing that package would load all of FastAPI.
    package = find_spec("fastapi_offline")
    if name not in _ASSETS or not (package and package.origin):
        raise NotFound("File", name)
    body = (Path(package.origin).parent / "static" / name).read_bytes()
    return Response(body, headers={"cache-control": "max-age=86400"}, media_type=_ASSETS[name])


def _base(call: Call) -> str:
    return f"{call.scope.get('root_path', '').rstrip('/')}{call.settings.http.mount_prefix}"


def document(table: Iterable[Route]) -> Json:
    shown = [route for route in table if route.documented and route.method != "WEBSOCKET"]
    types: dict[Any, Any] = {"failure": Failure}
    for index, route in enumerate(shown):
        given = {"body": route.types.get("body"), "query": route.types.get("query"), "returns": route.returns}
        types |= {(index, role): kind for role, kind in given.items() if kind not in (None, EVENT_STREAM)}
    found, definitions = TypeAdapter.json_schemas(
        [(key, "validation", TypeAdapter(kind)) for key, kind in types.items()],
        ref_template="#/components/schemas/{model}",
    )
    schemas = {key: schema for (key, _), schema in found.items()}
    models = definitions.get("$defs", {})
    paths: Json = {}
    for index, route in enumerate(shown):
        own = {role: schemas.get((index, role)) for role in ("body", "query", "returns")}
        operation = _operation(route, own, schemas["failure"], models)
        paths.setdefault(route.path.replace(":path}", "}"), {})[route.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "graphdock", "version": version("graphdock")},
        "paths": paths,
        "components": {"schemas": models},
    }


def _operation(route: Route, schemas: Json, failure: Json, models: Json) -> Json:
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in route.parameters
    ]
    if schemas["query"]:
        query = models[schemas["query"]["$ref"].rpartition("/")[2]]
        parameters += [
            {"name": name, "in": "query", "required": name in query.get("required", ()), "schema": schema}
            for name, schema in query["properties"].items()
        ]
    media_type = "text/event-stream" if route.returns is EVENT_STREAM else "application/json"
    content = {} if route.status == 204 else {"content": {media_type: {"schema": schemas["returns"] or {}}}}
    operation = {
        "tags": [route.group],
        "summary": route.handler.__name__.replace("_", " ").capitalize(),
        "description": inspect.getdoc(route.handler) or "",
        "parameters": parameters,
        "responses": {
            str(route.status): {"description": "Success", **content},
            "default": {"description": "Failure", "content": {"application/json": {"schema": failure}}},
        },
    }
    if route.public:
        operation["security"] = []
    if schemas["body"]:
        operation["requestBody"] = {"content": {"application/json": {"schema": schemas["body"]}}}
    return operation
