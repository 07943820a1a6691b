"""`/metrics`, and the counting of requests. A request is labelled by its route's pattern, never by its path."""

import asyncio
import time
from http import HTTPMethod
from typing import TYPE_CHECKING

from graphdock.web.api import PROBES, Api
from graphdock.web.asgi import App, Message, Receive, Scope, Send, header
from graphdock.web.call import Call
from graphdock.web.responses import Response
from graphdock.web.routing import Routes

if TYPE_CHECKING:
    from graphdock.telemetry.metrics import Metrics

_CLIENT_LEFT = 499


def routes(metrics: "Metrics | None") -> Routes:
    table = Routes(PROBES, public=True)
    if metrics:

        @table.get("/metrics")
        async def prometheus_metrics(call: Call) -> Response:
            """Requests, runs, the queue and tokens, in Prometheus's text format."""
            page = await asyncio.to_thread(metrics.render, await call.ops.health.backlog())
            return Response(page, media_type="text/plain; version=0.0.4; charset=utf-8")

    return table


class CountRequests:
    def __init__(self, app: App, api: Api, metrics: "Metrics") -> None:
        self._app, self._api, self._metrics = app, api, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, status, sent = time.perf_counter(), 0, 0

        async def counting(message: Message) -> None:
            nonlocal status, sent
            status = message.get("status", status)
            sent += len(message.get("body", b""))
            await send(message)

        try:
            await self._app(scope, receive, counting)
        except Exception:
            status = status or 500
            raise
        finally:
            method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
            declared = header(scope, b"content-length") or ""
            received = int(declared) if declared.isdecimal() and status != 413 else 0
            seconds = time.perf_counter() - began
            self._metrics.answered(
                self._handler(scope), method, status or _CLIENT_LEFT, seconds, received, sent
            )

    def _handler(self, scope: Scope) -> str:
        if route := scope.get("graphdock.route") or scope.get("route"):
            return str(getattr(route, "path", "none"))
        # The request was refused before it reached the route, or a middleware passed on a copy of its scope.
        found = self._api.find(scope)
        return found[0].path if isinstance(found, tuple) else "none"
