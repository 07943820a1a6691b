"""Serves the project's app around the API: its middleware wraps both, and its router is asked for its own routes.

Sign-in for custom routes happens in front of that router, so no nested router, mount or websocket can miss it.
"""

from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import structlog
from fastapi import FastAPI, HTTPException
from fastapi.exception_handlers import http_exception_handler
from starlette.applications import Starlette
from starlette.authentication import AuthCredentials
from starlette.exceptions import HTTPException as StarletteHTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.middleware.exceptions import ExceptionMiddleware
from starlette.requests import HTTPConnection, Request

from graphdock.auth.authenticator import CALLER, Authenticator
from graphdock.auth.body import replaying
from graphdock.auth.caller import Caller, current_caller
from graphdock.config.settings import Settings
from graphdock.errors import ConfigError, GraphdockError, Unavailable
from graphdock.operations.health import Health
from graphdock.project.app import CustomRoute, docs_paths, routes_of
from graphdock.web import responses
from graphdock.web.api import IN_PROCESS, PROBES, Api
from graphdock.web.asgi import App, Message, Receive, Scope, Send
from graphdock.web.dependencies import SIGN_IN, require_auth
from graphdock.web.routing import Route
from graphdock.wire import Json

log = structlog.get_logger(__name__)

_SERVER = "graphdock.custom_app"


class _Switch:
    """Stands before the app's router. Several servers of one process may share the app, so it holds none."""

    def __init__(self, router: App) -> None:
        self._router = router

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        server: CustomApp | None = scope.pop(_SERVER, None)
        await (
            server.route(self._router, scope, receive, send) if server else self._router(scope, receive, send)
        )


class CustomApp:
    def __init__(
        self, app: Starlette, api: Api, settings: Settings, authenticator: Authenticator, health: Health
    ) -> None:
        self._app, self._api, self._settings = app, api, settings
        self._authenticator, self._health = authenticator, health
        self._http = settings.http
        self._state: Mapping[str, Any] = {}
        self._routes: list[CustomRoute] = []
        self._hidden = docs_paths(app) if self._http.disable_meta else set()
        self._error_handlers = {
            kind: handler
            for kind, handler in app.exception_handlers.items()
            if handler is not http_exception_handler
            and (kind in (HTTPException, StarletteHTTPException) or isinstance(kind, int))
        }
        if not isinstance(app.router.middleware_stack, _Switch):
            app.router.middleware_stack = _Switch(app.router.middleware_stack)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            try:
                lifespan: Any = self._app.router.lifespan_context(self._app)
                self._state = await stack.enter_async_context(lifespan) or {}
            except Exception as error:
                log.error("The lifespan of http.app failed", exc_info=error)
                raise ConfigError(
                    f"http.app: its lifespan failed to start with {type(error).__name__}."
                ) from None
            self._routes = routes_of(self._app)  # only now, because a lifespan may add some
            self._warn()
            yield

    def document(self) -> Json:
        """The OpenAPI document of the custom routes."""
        return self._app.openapi() if isinstance(self._app, FastAPI) else {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._settings.role == "worker":
            return await self._api(scope, receive, send)
        if not self._health.started.is_set():
            # The app's middleware may need its lifespan. A request from outside must not get round it.
            found = self._api.find(scope)
            if scope.get(IN_PROCESS) or (isinstance(found, tuple) and found[0].group == PROBES):
                return await self._api(scope, receive, send)
            try:
                await self._health.until_started()
            except Unavailable as error:
                return await responses.from_error(error)(scope, receive, send)
        scope[_SERVER], scope[SIGN_IN] = self, self._sign_in_for_dependency
        scope["state"] = {**scope.get("state", {}), **self._state}
        if self._error_handlers:
            scope[responses.ON_FAILURE] = self._handled_failure
        if self._http.middleware_order == "auth_first" and self._needs_sign_in(scope):
            try:
                await self._sign_in(scope, receive)
            except GraphdockError as error:
                scope["app"] = self._app
                return await responses.from_error(error)(scope, receive, send)
            receive = replaying(scope, receive)
        await self._app(scope, receive, send)

    async def route(self, router: App, scope: Scope, receive: Receive, send: Send) -> None:
        """The request has passed the app's middleware, which may have changed its path or its headers."""
        path = self._own_path(scope)
        if path is None or self._api_route(scope, path):
            return await self._api(scope, receive, send)
        if self._http.enable_custom_route_auth:
            try:
                await self._sign_in(scope, receive)
            except GraphdockError as error:
                return await responses.from_error(error)(scope, receive, send)
            receive = replaying(scope, receive)
        if self._http.mount_prefix:
            scope["root_path"] = scope["path"].removesuffix(path)
        token = current_caller.set(scope.get(CALLER))
        try:
            await router(scope, receive, send)
        finally:
            current_caller.reset(token)

    def _own_path(self, scope: Scope) -> str | None:
        """The path as the app's routes spell it. None if the app is not served there."""
        path: str = scope["path"]
        root, prefix = scope.get("root_path", "").rstrip("/"), self._http.mount_prefix
        if f"{path}/".startswith(f"{root}/"):
            path = path.removeprefix(root)
        if not f"{path}/".startswith(f"{prefix}/") or path.removeprefix(prefix) in self._hidden:
            return None
        return path.removeprefix(prefix)

    def _api_route(self, scope: Scope, path: str | None) -> Route | None:
        found = self._api.find(scope)
        if not isinstance(found, tuple):
            return None
        route, method = found[0], scope.get("method", "WEBSOCKET")
        if path is None or route.path == "/ok":
            return route
        # A catch-all, such as a mounted web page, gets the root, but must not swallow the API.
        rivals = (own for own in self._routes if route.path == "/" or not own.catches_all)
        return None if any(own.matches(method, path or "/") for own in rivals) else route

    def _needs_sign_in(self, scope: Scope) -> bool:
        path = self._own_path(scope)
        if route := self._api_route(scope, path):
            _, values = self._api.find(scope)
            scope["path_params"] = dict(zip(route.parameters, values, strict=True))
            return not route.public
        return path is not None and self._http.enable_custom_route_auth

    async def _sign_in(self, scope: Scope, receive: Receive) -> Caller:
        caller = await self._authenticator.authenticate(scope, receive)
        scope["user"], scope["auth"] = caller.user, AuthCredentials(caller.user.permissions)
        return caller

    async def _sign_in_for_dependency(self, connection: HTTPConnection) -> Caller:
        async def receive() -> Message:
            # FastAPI has read the body by now, or will want it again. Its request keeps it.
            assert isinstance(connection, Request)
            return {"type": "http.request", "body": await connection.body()}

        return await self._sign_in(connection.scope, receive)

    def _handled_failure(self, status: int, message: str, headers: Mapping[str, str] | None) -> App | None:
        """The app's own rendering of one of the API's errors, if it has a handler for that."""
        if not {status, HTTPException, StarletteHTTPException} & self._error_handlers.keys():
            return None

        async def fail(scope: Scope, receive: Receive, send: Send) -> None:
            raise HTTPException(status, message, dict(headers or {}))

        return ExceptionMiddleware(fail, self._error_handlers)

    def _warn(self) -> None:
        public = [str(route) for route in self._routes if require_auth not in route.dependencies]
        if public and self._authenticator.enabled and not self._http.enable_custom_route_auth:
            log.warning(
                f"These routes of http.app need no sign-in: {', '.join(public)}. "
                "http.enable_custom_route_auth changes that."
            )
        if getattr(self._app.router, "dependencies", None):
            log.warning("The `dependencies` of http.app guard its own routes only. `auth` guards the API.")
        if any(entry.cls is CORSMiddleware for entry in self._app.user_middleware):  # type: ignore[comparison-overlap]
            log.warning(
                "http.app has a CORSMiddleware, but the server answers browsers first. Use http.cors."
            )
