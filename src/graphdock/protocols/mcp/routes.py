"""`/mcp`. There is no session: each request is authenticated and answered by itself, on any instance."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial
from importlib.metadata import version

from graphdock.errors import Refused
from graphdock.operations.requests import RunRequest
from graphdock.protocols import jsonrpc
from graphdock.protocols.jsonrpc import INVALID_PARAMS, METHOD_NOT_FOUND, RpcCall, RpcError
from graphdock.protocols.mcp import tools
from graphdock.records import Assistant, Run
from graphdock.web.call import Call
from graphdock.web.responses import Response, Stream
from graphdock.web.routing import Routes
from graphdock.wire import Json

routes = Routes("mcp")

REVISIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_LONGEST_NAME = 128


@routes.post("/mcp")
async def mcp(call: Call) -> Response:
    """JSON-RPC: `initialize`, `ping`, `tools/list` and `tools/call`. Each assistant is a tool."""
    try:
        rpc = await jsonrpc.read(call)
    except RpcError as error:
        return Response(jsonrpc.failure(error.call_id, error), 400)
    if rpc.id is None:
        return Response(status=202)
    try:
        match rpc.method:
            case "tools/call":
                return await _call_tool(call, rpc)
            case "tools/list":
                result = await _list_tools(call, rpc.params)
            case "initialize":
                result = _initialize(rpc.params)
            case "ping":
                result = {}
            case other:
                raise RpcError(
                    METHOD_NOT_FOUND, f"There is no method {other[:100]!r}. This server has only tools."
                )
    except Exception as error:
        return Response(jsonrpc.failure(rpc.id, error))
    return Response(jsonrpc.success(rpc.id, result))


def _initialize(params: Json) -> Json:
    asked = params.get("protocolVersion")
    return {
        "protocolVersion": asked if asked in REVISIONS else REVISIONS[-1],
        "capabilities": {"tools": {"listChanged": False}},
        "serverInfo": {"name": "graphdock", "version": version("graphdock")},
    }


async def _list_tools(call: Call, params: Json) -> Json:
    listed = list(tools.named(await call.ops.assistants.visible(call.caller)).items())
    if (cursor := params.get("cursor")) is not None:
        after = _place_in(cursor)
        listed = [tool for tool in listed if (tool[1].created_at, tool[1].assistant_id) > after]
    page = dict(listed[: call.settings.limits.page])
    assistants = list(page.values())
    inputs = await call.ops.inputs.of_each(call.caller, assistants)
    result: Json = {"tools": list(map(tools.describe, page, assistants, inputs))}
    if len(listed) > len(page):
        result["nextCursor"] = f"{assistants[-1].created_at}:{assistants[-1].assistant_id}"
    return result


def _place_in(cursor: object) -> tuple[int, str]:
    moment, colon, assistant_id = str(cursor).partition(":")
    if not (colon and moment.isdecimal() and len(moment) < 20):
        raise RpcError(INVALID_PARAMS, "cursor must be the nextCursor of an earlier page.")
    return int(moment), assistant_id


async def _call_tool(call: Call, rpc: RpcCall) -> Response:
    name, arguments = rpc.params.get("name"), rpc.params.get("arguments")
    if not isinstance(name, str) or not isinstance(arguments, dict | None):
        raise RpcError(INVALID_PARAMS, "name must be a string, and arguments an object.")
    assistant = await _assistant_named(call, name[:_LONGEST_NAME])
    given = (await call.ops.inputs.of(call.caller, assistant)).to_input(arguments or {})
    try:
        request = RunRequest(assistant_id=assistant.assistant_id, input=given)
        run = await call.ops.runs.create(call.caller, None, request, modes=())
    except Refused as refusal:  # a guard's or a limit's reason is for the calling model to read
        return Response(jsonrpc.success(rpc.id, tools.failed(str(refusal))))
    return Stream(
        jsonrpc.awaited(rpc.id, _result(call, run)), on_disconnect=partial(call.ops.runs.abandon, run)
    )


async def _assistant_named(call: Call, name: str) -> Assistant:
    for words in tools.clues(name):
        if found := tools.named(await call.ops.assistants.visible(call.caller, words)).get(name):
            return found
    raise RpcError(INVALID_PARAMS, f"There is no tool {name!r}.")


async def _result(call: Call, run: Run) -> AsyncGenerator[Json | None, None]:
    async with aclosing(call.ops.runs.result(run)) as waiting:
        async for result in waiting:
            yield tools.to_result(result) if result else None
