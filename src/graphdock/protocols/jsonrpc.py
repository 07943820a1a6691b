"""JSON-RPC 2.0, as MCP and A2A use it: one call a request, and every failure as an error with a code."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any, NamedTuple

from graphdock import wire
from graphdock.errors import Invalid, Unavailable
from graphdock.web import responses
from graphdock.web.call import Call
from graphdock.wire import Json

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
REFUSED = -32000

CallId = str | int | None


class RpcError(Exception):
    def __init__(self, code: int, message: str, data: Any = None, *, call_id: CallId = None) -> None:
        super().__init__(message)
        self.code = code
        self.data = data
        self.call_id = call_id


class RpcCall(NamedTuple):
    id: CallId
    """None for a notification."""
    method: str
    params: Json


async def read(call: Call) -> RpcCall:
    try:
        body = await call.json()
    except Invalid as error:
        raise RpcError(PARSE_ERROR, str(error)) from None
    if not isinstance(body, dict):
        raise RpcError(INVALID_REQUEST, "The body must be one JSON object. Batches are not supported.")
    call_id, method, params = body.get("id"), body.get("method"), body.get("params")
    if call_id is not None and type(call_id) not in (str, int):
        raise RpcError(INVALID_REQUEST, "id must be a string or an integer.")
    if body.get("jsonrpc") != "2.0":
        raise RpcError(INVALID_REQUEST, 'jsonrpc must be "2.0".', call_id=call_id)
    if not isinstance(method, str):
        raise RpcError(INVALID_REQUEST, "method must be a string.", call_id=call_id)
    if not isinstance(params, dict | None):
        raise RpcError(INVALID_PARAMS, "params must be an object.", call_id=call_id)
    return RpcCall(call_id, method, params or {})


def success(call_id: CallId, result: Any) -> bytes:
    return wire.dumps({"jsonrpc": "2.0", "id": call_id, "result": result})


def failure(call_id: CallId, error: Exception) -> bytes:
    """An outage is raised again: as a 503 or a cut connection, it tells the client to try again."""
    if isinstance(error, Unavailable):
        raise error
    if isinstance(error, RpcError):
        fault = {"code": error.code, "message": str(error)} | ({"data": error.data} if error.data else {})
    else:
        status = responses.status_of(error)
        code = (
            INVALID_PARAMS if status in (400, 404, 413, 422) else INTERNAL_ERROR if status == 500 else REFUSED
        )
        fault = {"code": code, "message": responses.explain(error)}
    return wire.dumps({"jsonrpc": "2.0", "id": call_id, "error": fault})


async def awaited(call_id: CallId, results: AsyncGenerator[Json | None, None]) -> AsyncGenerator[bytes, None]:
    """The body of a slow reply. Each None before the result is a newline, which keeps the connection alive."""
    try:
        async with aclosing(results):
            async for result in results:
                yield b"\n" if result is None else success(call_id, result)
    except Exception as error:
        yield failure(call_id, error)
