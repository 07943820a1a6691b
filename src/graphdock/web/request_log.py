"""Gives each request an id, and logs one line when it ends. The line never has a query or a credential."""

import re
import time
from urllib.parse import quote

import structlog

from graphdock.auth.authenticator import REQUEST_ID
from graphdock.auth.headers import HeaderPatterns, Headers
from graphdock.auth.secrets import is_credential_name
from graphdock.config.settings import Settings
from graphdock.records import new_id
from graphdock.web.asgi import App, Message, Receive, Scope, Send, header

log = structlog.get_logger(__name__)

_USABLE_ID = re.compile(r"[!-~]{1,128}")
_PROBES = ("/health", "/ready", "/live", "/ok", "/metrics")


class RequestLog:
    def __init__(self, app: App, settings: Settings) -> None:
        self._app = app
        self._quiet_prefixes = tuple(settings.logs.exclude_paths)
        self._quiet_paths = {prefix + path for prefix in ("", settings.http.mount_prefix) for path in _PROBES}
        # An open console asks for news every few seconds, which would bury a developer's own output.
        self._quiet_console = settings.command == "dev"
        shown = settings.http.logging_headers
        self._shown = HeaderPatterns(shown.includes, shown.excludes) if shown.includes else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        given = header(scope, b"x-request-id")
        request_id = given if given and _USABLE_ID.fullmatch(given) else new_id()
        scope[REQUEST_ID] = request_id
        path, began = scope["path"], time.perf_counter()
        status: int | None = None

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, headers = message["status"], list(message.get("headers", ()))
                # A project's middleware may have added its own.
                if not any(name == b"x-request-id" for name, _ in headers):
                    message = {**message, "headers": [*headers, (b"x-request-id", request_id.encode())]}
            elif message["type"] == "websocket.accept":
                status = 101
            await send(message)

        tokens = structlog.contextvars.bind_contextvars(request_id=request_id)
        try:
            await self._app(scope, receive, send_with_id)
        finally:
            quiet = path in self._quiet_paths or path.startswith(self._quiet_prefixes)
            if self._quiet_console and not quiet:
                quiet = "/console/" in path or header(scope, b"x-console-read") is not None
            if not (quiet and status and status < 400):
                self._log(scope, path, status, time.perf_counter() - began)
            structlog.contextvars.reset_contextvars(**tokens)

    def _log(self, scope: Scope, path: str, status: int | None, seconds: float) -> None:
        facts = {}
        if self._shown:
            shown = self._shown.select(Headers(scope["headers"]))
            facts["headers"] = {name: value for name, value in shown.items() if not is_credential_name(name)}
        # Quoted again, so that a path cannot hold a line break or a terminal's escape code.
        line = f"{scope.get('method', 'WEBSOCKET')} {quote(path, errors='replace')}"
        log.info(line, status=status, ms=round(seconds * 1000, 1), **facts)
