"""The ASGI app of the route table: find the route, authenticate, parse, call, and render."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

from graphdock.auth.authenticator import Authenticator
from graphdock.auth.body import replaying
from graphdock.auth.caller import ANONYMOUS
from graphdock.config.settings import Settings
from graphdock.operations import Operations
from graphdock.web import responses
from graphdock.web.asgi import App, Receive, Scope, Send
from graphdock.web.call import Call, validated
from graphdock.web.routing import Route, Router

PROBES = "probes"
"""The group of routes that answer while the server is still starting, and on a worker."""

IN_PROCESS = "graphdock.in_process"
"""The scope's mark of a call by the project's own code, which its lifespan may make before the start is over."""


class Api:
    def __init__(
        self, routes: Iterable[Route], settings: Settings, ops: Operations, authenticator: Authenticator
    ) -> None:
        self.router = Router(route for route in routes if _is_served(route, settings))
        self._settings = settings
        self._ops = ops
        self._authenticator = authenticator
        self._prefix = _parts(settings.http.mount_prefix)

    def find(self, scope: Scope) -> tuple[Route, list[str]] | set[str]:
        raw = scope.get("raw_path") or b""
        # An id may hold an escaped slash, which the decoded path no longer tells from a real one.
        parts = (
            [unquote(part) for part in _parts(raw.decode("latin-1"))]
            if b"%" in raw
            else _parts(scope["path"])
        )
        if (root := _parts(scope.get("root_path", ""))) == parts[: len(root)]:
            parts = parts[len(root) :]
        method = (
            "WEBSOCKET"
            if scope["type"] == "websocket"
            else "GET"
            if scope["method"] == "HEAD"
            else scope["method"]
        )
        if "\0" in scope["path"]:
            return set()
        if parts[: len(self._prefix)] == self._prefix:
            return self.router.match(method, parts[len(self._prefix) :])
        # An orchestrator's probes need not know the prefix.
        found = self.router.match(method, parts)
        return found if isinstance(found, tuple) and found[0].group == PROBES else set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        found = self.find(scope)
        reply: App
        if isinstance(found, tuple):
            try:
                reply = await self._handle(*found, scope, receive)
            except Exception as error:
                reply = responses.from_error(error)
        elif allowed := ", ".join(sorted(found - {"WEBSOCKET"})):
            reply = responses.failure(
                405, f"Method not allowed. This path takes {allowed}.", {"allow": allowed}
            )
        else:
            reply = responses.failure(404, "Route not found.")
        await reply(scope, receive, send)

    async def _handle(self, route: Route, values: list[str], scope: Scope, receive: Receive) -> App:
        arguments: dict[str, Any] = dict(zip(route.parameters, values, strict=True))
        scope["path_params"], scope["graphdock.route"] = dict(arguments), route
        if not self._ops.health.started.is_set() and route.group != PROBES and IN_PROCESS not in scope:
            await self._ops.health.until_started()
        caller = ANONYMOUS
        if not route.public:
            caller = await self._authenticator.authenticate(scope, receive)
            receive = replaying(scope, receive)
        call = Call(scope, receive, caller, self._ops, self._settings)
        if "query" in route.types:
            arguments["query"] = call.query(route.types["query"])
        if route.body:
            arguments["body"] = validated(route.body.validate_python, await call.json())
        reply = await route.handler(call, **arguments)
        return reply if callable(reply) else responses.json(reply, route.status)


def _parts(path: str) -> list[str]:
    return [part for part in path.split("/") if part]


def _is_served(route: Route, settings: Settings) -> bool:
    if settings.role == "worker":
        return route.group == PROBES
    return not getattr(settings.http, f"disable_{route.group}", False)
