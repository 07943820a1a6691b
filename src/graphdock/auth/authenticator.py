"""From a request to its `Caller`. Once `auth` is set, no failure at start or later leaves the server open."""

from collections.abc import MutableMapping
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import structlog
from langgraph_sdk import Auth

from graphdock.auth.authorizer import STUDIO_IDENTITY, Authorizer, Handlers
from graphdock.auth.body import Receive
from graphdock.auth.caller import ANONYMOUS, Caller, User
from graphdock.auth.credentials import ApiKeys, UserCache
from graphdock.auth.handler import AuthenticateHandler, unauthenticated
from graphdock.auth.headers import HeaderPatterns, Headers
from graphdock.auth.rate import RequestRate
from graphdock.config.settings import Settings
from graphdock.errors import ConfigError
from graphdock.project.modules import load_object

if TYPE_CHECKING:
    from graphdock.auth.oidc import OidcVerifier

log = structlog.get_logger(__name__)

CALLER = "graphdock.caller"
"""The scope's entry for a caller who is known: set by an in-process call, or by `authenticate` itself."""
REQUEST_ID = "graphdock.request_id"
"""The scope's entry for the id that the request is logged under."""

_TRACE_HEADERS = {b"traceparent": "traceparent", b"tracestate": "tracestate", b"x-idun-user-id": "user"}
_STORE_ACTIONS = {"put", "get", "search", "delete", "list_namespaces"}
_ACTIONS = _STORE_ACTIONS | {"create", "read", "update", "create_run"}
_RESOURCES = ("threads", "assistants", "crons", "store")


class Authenticator:
    def __init__(self, settings: Settings, handler: AuthenticateHandler | None = None) -> None:
        auth, copied = settings.auth, settings.http.configurable_headers
        self.enabled = auth.enabled
        self.studio_origin = _studio_origin(settings)
        """The origin whose requests skip sign-in, if any does."""
        self._handler = handler
        self._api_keys = _api_keys(settings)
        self._oidc = _oidc(settings)
        self._copied = HeaderPatterns(copied.includes, copied.excludes) if copied.includes else None
        cache = auth.cache
        self._cache = UserCache(cache.cache_keys, cache.ttl_seconds, cache.max_size) if cache else None
        rate = auth.limits.requests_per_minute
        self._rate = RequestRate(rate) if rate else None

    async def authenticate(self, scope: MutableMapping[str, Any], receive: Receive) -> Caller:
        """The request's caller. Afterwards, read the body through `body.replaying(scope, receive)`."""
        known: Caller | None = scope.get(CALLER)
        if known is not None:
            return known
        user, copied = ANONYMOUS.user, {}
        if self.enabled or self._copied:
            headers = Headers(scope["headers"])
            if self.enabled:
                user = await self._user_of(scope, receive, headers)
            if self._copied:
                copied = self._copied.select(headers)
        if self._rate:
            self._rate.spend(user.identity)
        trace = {}
        for name, value in scope["headers"]:
            if name in _TRACE_HEADERS:
                trace[_TRACE_HEADERS[name]] = value.decode("latin-1")
        caller = scope[CALLER] = Caller(user, self.enabled, copied, scope.get(REQUEST_ID), trace)
        return caller

    async def _user_of(self, scope: MutableMapping[str, Any], receive: Receive, headers: Headers) -> User:
        if self._is_studio(headers):
            return User(identity=STUDIO_IDENTITY, display_name=STUDIO_IDENTITY, permissions=["authenticated"])
        if self._api_keys and (user := self._api_keys.user_of(headers)):
            return user
        token = headers.bearer_token()
        if self._oidc and token and (self._handler is None or self._oidc.is_from_issuer(token)):
            return await self._oidc.verify(token)
        if self._handler is None:
            if token or (self._api_keys and "x-api-key" in headers):
                raise unauthenticated("The API key is not valid.")
            raise unauthenticated("Sign in: send the header `Authorization: Bearer <credential>`.")
        if self._cache is None or (key := self._cache.key_of(headers)) is None:
            return await self._handler(scope, receive, headers)
        if (user := self._cache.get(key)) is None:
            user = await self._handler(scope, receive, headers)
            self._cache.put(key, user)
        return user

    def _is_studio(self, headers: Headers) -> bool:
        return (
            self.studio_origin is not None
            and headers.get("origin") == self.studio_origin
            and headers.get("x-auth-scheme") == "langsmith"
        )


def load_auth(settings: Settings) -> tuple[Authenticator, Authorizer]:
    handler, handlers = _load_handlers(settings)
    authenticator = Authenticator(settings, handler)
    authorizer = Authorizer(
        enabled=authenticator.enabled,
        handlers=handlers,
        handlers_decide=settings.auth.scope == "handlers",
        store_scopes=settings.store.scopes,
        studio_is_let_in=authenticator.studio_origin is not None,
    )
    if authenticator.enabled:
        _log_policy(settings, handlers, authenticator.studio_origin)
    return authenticator, authorizer


def _load_handlers(settings: Settings) -> tuple[AuthenticateHandler | None, Handlers]:
    config = settings.auth
    auth = load_object(config.path, settings.root, key="auth.path") if config.path else Auth()
    if not isinstance(auth, Auth):
        raise ConfigError(f"auth.path: {config.path} is a {type(auth).__name__}, not a langgraph_sdk.Auth.")
    # The SDK has no public way to read what its decorators registered.
    function = auth._authenticate_handler
    handlers = {key: registered[-1] for key, registered in auth._handlers.items()}
    if auth._global_handlers:
        handlers["*", "*"] = auth._global_handlers[-1]
    if function is None and config.path and not (config.api_keys or config.oidc):
        raise ConfigError(
            f"auth.path: {config.path} has no @auth.authenticate function, so nobody could sign in. "
            "Add one, or set auth.api_keys or auth.oidc."
        )
    if function is None and config.cache:
        raise ConfigError(
            "auth.cache keeps the results of an @auth.authenticate function, and there is none."
        )
    _check_targets(handlers)
    return (AuthenticateHandler(function, settings.limits.body_bytes) if function else None), handlers


def _check_targets(handlers: Handlers) -> None:
    """A guard that is registered only for a misspelt resource or action would never run."""
    reached = [
        handler
        for (resource, action), handler in handlers.items()
        if resource in (*_RESOURCES, "*") and action in (*_ACTIONS, "*")
    ]
    for (resource, action), handler in handlers.items():
        if handler not in reached:
            raise ConfigError(
                f"auth.path: {handler.__name__} is registered for {resource}.{action}, and would never run. "
                f"The resources are {', '.join(_RESOURCES)} (a run counts as its thread); "
                f"the actions are {', '.join(sorted(_ACTIONS))}."
            )


def _log_policy(settings: Settings, handlers: Handlers, studio_origin: str | None) -> None:
    if settings.auth.scope == "handlers":
        log.info("auth.scope is \"handlers\": a handler's answer is final, and the rest is its creator's.")
    else:
        log.info('auth.scope is "owner": a resource is its creator\'s, and handlers only narrow that.')
    if studio_origin:
        log.info("Studio at %s needs no sign-in. auth.disable_studio_auth changes that.", studio_origin)
    handled = {action for resource, action in handlers if resource == "store"}
    if handled and "*" not in handled and (rest := _STORE_ACTIONS - handled):
        log.warning(
            "The store has handlers for %s, which use namespaces as given, but none for %s, which stay under "
            "users/<identity>. Add an @auth.on.store handler so that all actions reach the same items.",
            ", ".join(sorted(handled)),
            ", ".join(sorted(rest)),
        )


def _studio_origin(settings: Settings) -> str | None:
    auth = settings.auth
    if (
        auth.enabled
        and settings.command == "dev"
        and settings.binds_loopback
        and not auth.disable_studio_auth
    ):
        return "/".join(settings.studio_url.split("/")[:3])
    return None


def _api_keys(settings: Settings) -> ApiKeys | None:
    keys: dict[str, User] = {}
    for entry in settings.auth.api_keys:
        user = User(identity=entry.identity, display_name=entry.identity, permissions=entry.permissions)
        if (first := keys.setdefault(entry.key.get_secret_value(), user)) != user:
            raise ConfigError(f"auth.api_keys: {first.identity} and {user.identity} have the same key.")
    return ApiKeys(keys.items()) if keys else None


def _oidc(settings: Settings) -> "OidcVerifier | None":
    oidc = settings.auth.oidc
    if oidc is None:
        return None
    # Without it, PyJWT would quietly skip each of the issuer's keys.
    if not find_spec("cryptography"):
        raise ConfigError("auth.oidc (Idun's `sso`) needs the `crypto` extra: install graphdock[crypto].")
    from graphdock.auth.oidc import OidcVerifier

    audiences = [oidc.audience] if isinstance(oidc.audience, str) else oidc.audience
    return OidcVerifier(oidc.issuer, audiences, oidc.allowed_domains, oidc.allowed_emails)
