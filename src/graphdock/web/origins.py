"""Which web pages may call the server. A page that someone merely visits must not drive their agents."""

import ipaddress
import re
from collections.abc import Callable
from urllib.parse import urlsplit

from graphdock.config.http import Cors
from graphdock.config.settings import Settings
from graphdock.web import responses
from graphdock.web.asgi import App, Message, Receive, Scope, Send, header

_HOSTED_CLIENTS = (
    "https://smith.langchain.com",
    "https://eu.smith.langchain.com",
    "https://agentchat.vercel.app",
)
_READ_BY_SDKS = ("Content-Location", "Location", "X-Pagination-Next", "X-Pagination-Total")


class Origins:
    def __init__(self, app: App, settings: Settings, find_route: Callable[[Scope], object]) -> None:
        self._app = app
        self._find_route = find_route
        self._cors = settings.http.cors or Cors()
        self._open = not settings.auth.enabled
        self._by_default = self._open and settings.http.cors is None
        self._own_origin = "://".join(urlsplit(settings.server_url)[:2])
        listed = (*_HOSTED_CLIENTS, settings.studio_url) if self._by_default else self._cors.origins
        self._known = {origin.rstrip("/").lower() for origin in listed}
        self._pattern = re.compile(self._cors.allow_origin_regex) if self._cors.allow_origin_regex else None
        # A page can point a name of its own at 127.0.0.1, and then calls from its own origin.
        self._checks_host = self._by_default and settings.command == "dev" and settings.binds_loopback
        self._exposed = ", ".join(dict.fromkeys([*self._cors.expose_headers, *_READ_BY_SDKS]))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if self._checks_host and not self._is_our_host(header(scope, b"host") or "localhost"):
            app = responses.failure(
                403, "This Host is not the server's. Set SERVER_URL to the URL that clients use."
            )
        elif origin := header(scope, b"origin"):
            asked = (
                header(scope, b"access-control-request-method") if scope.get("method") == "OPTIONS" else None
            )
            allowed = self._allows(origin)
            if not (allowed and self._cors.credentials) and self._may_be_forged(origin, scope):
                scope["headers"] = [pair for pair in scope["headers"] if pair[0] != b"cookie"]
            if allowed:
                send = self._with_grant(send, origin)
                app = self._preflight(scope, asked) if asked else app
            # CORS only hides the reply. Where the request itself would do harm, it is refused.
            elif self._is_refused(origin, scope, bool(asked)):
                app = responses.failure(
                    403, "This Origin may not call the server. Add it to http.cors.allow_origins."
                )
        await app(scope, receive, send)

    def _allows(self, origin: str) -> bool:
        if origin in self._known or "*" in self._known:
            return True
        return (
            _is_loopback(origin)
            if self._by_default
            else bool(self._pattern and self._pattern.fullmatch(origin))
        )

    def _is_refused(self, origin: str, scope: Scope, is_preflight: bool) -> bool:
        found = self._find_route(scope)
        if isinstance(found, tuple) and found[0].group == "mcp":
            # MCP requires the check with auth too, and of a page whose own name points at this server.
            return origin != self._own_origin
        return (self._open or is_preflight or scope["type"] == "websocket") and not self._is_own(
            origin, scope
        )

    def _may_be_forged(self, origin: str, scope: Scope) -> bool:
        """A browser sends cookies with another site's form or websocket, with no preflight to refuse."""
        return (
            (scope["type"] == "websocket" or header(scope, b"sec-fetch-site") == "cross-site")
            and not self._is_own(origin, scope)
            and isinstance(self._find_route(scope), tuple)
        )

    def _is_own(self, origin: str, scope: Scope) -> bool:
        return origin == self._own_origin or origin.partition("://")[2] == header(scope, b"host")

    def _is_our_host(self, host: str) -> bool:
        return _is_loopback(f"//{host}") or _host_of(f"//{host}") == _host_of(self._own_origin)

    def _preflight(self, scope: Scope, method: str) -> App:
        cors, names = self._cors, header(scope, b"access-control-request-headers") or ""
        allowed = {"", "accept", "content-type", *(name.lower() for name in cors.allow_headers)}
        if not {"*", method} & {name.upper() for name in cors.allow_methods}:
            return responses.failure(400, "This method is not in http.cors.allow_methods.")
        if "*" not in allowed and not allowed.issuperset(name.strip() for name in names.lower().split(",")):
            return responses.failure(400, "A header is not in http.cors.allow_headers.")
        headers = {
            "access-control-allow-methods": method,
            "access-control-allow-headers": names,
            "access-control-max-age": str(cors.max_age),
        }
        if header(scope, b"access-control-request-private-network"):
            headers["access-control-allow-private-network"] = "true"
        return responses.Response(headers=headers, media_type="text/plain")

    def _with_grant(self, send: Send, origin: str) -> Send:
        credentials = self._cors.credentials
        grant = {
            "access-control-allow-origin": "*" if "*" in self._known and not credentials else origin,
            "access-control-expose-headers": self._exposed,
            **({"access-control-allow-credentials": "true"} if credentials else {}),
        }
        added = {name.encode(): value.encode("latin-1") for name, value in grant.items()}

        async def send_with_grant(message: Message) -> None:
            if message["type"] == "http.response.start":
                kept = [pair for pair in message.get("headers", ()) if pair[0] not in added]
                message = {**message, "headers": [*kept, *added.items(), (b"vary", b"Origin")]}
            await send(message)

        return send_with_grant


def _host_of(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _is_loopback(url: str) -> bool:
    host = _host_of(url)
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
