"""`/console`. Nothing here reads a thread or a run: the page gets those from the public API, as its user."""

import asyncio
from importlib.metadata import version
from typing import Annotated, Any

from pydantic import ConfigDict, Field

from graphdock.auth.authenticator import Authenticator
from graphdock.console.assets import Assets, content_type
from graphdock.errors import NotFound, Refused, TooLarge
from graphdock.operations.requests import Request
from graphdock.records import default_assistant_id
from graphdock.web.call import Call
from graphdock.web.responses import Response, json
from graphdock.web.routing import Route, Routes
from graphdock.wire import Json

_MARKDOWN_CHARACTERS = 200_000
_GROUPS = ("assistants", "threads", "runs", "store")
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "connect-src 'self'",
    # The page asks for a remote image only after a click.
    "img-src 'self' data: https: http:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS = {
    "content-security-policy": "; ".join(_POLICY),
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-cache",
}

NodeId = Annotated[str, Field(max_length=1000)]


class Texts(Request):
    texts: Annotated[list[str], Field(max_length=200)]


class Edge(Request):
    model_config = ConfigDict(extra="ignore")

    source: NodeId
    target: NodeId
    conditional: bool = False
    data: Any = None


class Graph(Request):
    nodes: Annotated[list[NodeId], Field(max_length=500)]
    edges: Annotated[list[Edge], Field(max_length=1500)]
    open: Annotated[
        list[Annotated[NodeId, Field(pattern="^[^:]*(:[^:]*){0,20}$")]], Field(max_length=200)
    ] = []


async def parse_markdown(call: Call, body: Texts) -> list[Any]:
    if sum(map(len, body.texts)) > _MARKDOWN_CHARACTERS:
        raise TooLarge(f"texts: at most {_MARKDOWN_CHARACTERS} characters are allowed in one request.")

    def parse_all() -> list[Any]:
        from graphdock.console.markdown import parse

        return [parse(text) for text in body.texts]

    return await asyncio.to_thread(parse_all)


async def lay_out_graph(call: Call, body: Graph) -> object:
    def draw() -> object:
        from graphdock.console.layout import lay_out

        links = [
            (e.source, e.target, e.conditional, None if e.data is None else str(e.data)[:24])
            for e in body.edges
        ]
        return lay_out(body.nodes, links, set(body.open))

    return await asyncio.to_thread(draw)


def served(authenticator: Authenticator) -> list[Route]:
    routes, assets = Routes("ui", documented=False, public=True), Assets()
    routes.post("/console/api/markdown", public=False)(parse_markdown)
    routes.post("/console/api/layout", public=False)(lay_out_graph)

    @routes.get("/console/api/session")
    async def session(call: Call) -> Response:
        """Who the credential names. A missing or wrong one is an ordinary answer: the page then asks for one."""
        found: Json = {"auth": authenticator.enabled, "user": None, "refusal": None}
        try:
            user = (await authenticator.authenticate(call.scope, call.receive)).user
        except Refused as refusal:
            if refusal.status not in (401, 403):
                raise
            found["refusal"] = str(refusal)
        else:
            found |= {
                "user": user.display_name or user.identity,
                "version": version("graphdock"),
                "graphs": [
                    {"graph_id": graph_id, "assistant_id": default_assistant_id(graph_id)}
                    for graph_id in call.ops.graph_ids
                ],
                "semantic_search": call.settings.store.index is not None,
                "disabled": [group for group in _GROUPS if getattr(call.settings.http, f"disable_{group}")],
            }
        return json(found, headers={"cache-control": "no-store"})

    @routes.get("/console/icon.svg")
    @routes.get("/console/assets/{digest}/{name:path}")
    async def asset(call: Call, digest: str = "", name: str = "icon.svg") -> Response:
        if name not in assets.files:
            raise NotFound("File", name)
        # While a deployment rolls, a page of another release may ask. What it gets must not be kept.
        lasting = {"cache-control": "max-age=31536000, immutable"} if digest == assets.digest else {}
        return Response(assets.files[name], 200, _HEADERS | lasting, content_type(name))

    @routes.get("/console")
    @routes.get("/console/{section}")
    @routes.get("/console/{section}/{item}")
    async def page(call: Call, **parts: str) -> Response:
        depth = len(parts) + (call.scope.get("raw_path") or call.scope["path"].encode()).endswith(b"/")
        home = "./" + "../" * (depth - 1) if depth else "console/"
        return Response(assets.page(home), 200, _HEADERS, "text/html; charset=utf-8")

    return list(routes)
