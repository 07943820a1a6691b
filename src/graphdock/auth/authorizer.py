"""What a caller may do. A handler that fails, or answers what is not understood, refuses."""

import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

import structlog
from langgraph_sdk.auth.types import AuthContext, StudioUser

from graphdock.auth.caller import Caller
from graphdock.auth.filters import BadFilter, parse_filter
from graphdock.auth.handler import log_failure, refusal_from
from graphdock.auth.namespaces import Namespace, private_namespace
from graphdock.auth.scope import EVERYTHING, Scope
from graphdock.errors import Refused
from graphdock.wire import Json

log = structlog.get_logger(__name__)

Handler = Callable[..., Awaitable[Any]]
Handlers = Mapping[tuple[str, str], Handler]
"""By resource and action, either of which may be `*`."""

STUDIO_IDENTITY = "langgraph-studio-user"

_WRITES_METADATA = ("create", "update", "create_run")
# Aegra's handlers find a search's namespace under these names.
_AEGRA_NAMESPACE_KEYS = {"search": "namespace_prefix", "list_namespaces": "prefix"}


class Authorizer:
    def __init__(
        self,
        *,
        enabled: bool = False,
        handlers: Handlers | None = None,
        handlers_decide: bool = False,
        store_scopes: Mapping[str, Sequence[str]] | None = None,
        studio_is_let_in: bool = False,
    ) -> None:
        self.enabled = enabled
        self._handlers = handlers or {}
        self._handlers_decide = handlers_decide
        self._store_scopes = store_scopes or {}
        self._studio_is_let_in = studio_is_let_in

    async def authorize(self, caller: Caller, resource: str, action: str, value: Json) -> Scope:
        """The rows that the action may touch. The handler may change or replace entries of `value`."""
        if not self.enabled:
            return EVERYTHING
        identity = caller.user.identity
        handler = self._handler_for(resource, action)
        if handler is None:
            return Scope(identity)
        if action in _WRITES_METADATA and value.get("metadata") is None:
            value["metadata"] = {}
        answer = await self._ask(handler, caller, resource, action, value)
        if action in _WRITES_METADATA and not isinstance(value.get("metadata") or {}, dict):
            raise _broken(handler, "metadata that is not a dict")
        try:
            narrowed = parse_filter(self._without_changes(answer, resource, action, value))
        except BadFilter as error:
            raise _broken(handler, f"a filter that is not valid: {error}") from None
        if self._handlers_decide:
            return Scope(None, narrowed)
        if (resource, action) == ("threads", "create"):
            # Aegra stamps this itself, so its projects filter on it without ever setting it.
            value["metadata"] = {"owner": identity, **(value.get("metadata") or {})}
        return Scope(identity, narrowed)

    async def store_namespace(self, caller: Caller, action: str, value: Json) -> Namespace:
        """The stored namespace for the client's `value["namespace"]`, which is a prefix in a search.

        Replies show stored namespaces, and a client may send those back.
        """
        given = tuple(value.get("namespace") or ())
        if not self.enabled:
            return given
        handler = self._handler_for("store", action)
        if handler is not None:
            value["namespace"] = given
            if action in _AEGRA_NAMESPACE_KEYS:
                value[_AEGRA_NAMESPACE_KEYS[action]] = list(given)
            answer = await self._ask(handler, caller, "store", action, value)
            rewrites = [name for name in ("namespace", *_AEGRA_NAMESPACE_KEYS.values()) if name in answer]
            chosen = (answer[rewrites[0]] if rewrites else value.get("namespace")) or ()
            if not isinstance(chosen, list | tuple) or not all(isinstance(label, str) for label in chosen):
                raise _broken(handler, "a namespace that is not a sequence of strings")
            given = tuple(chosen)
            # Items have no metadata to filter. A handler that returns a filter wants privacy, and gets it so.
            if self._is_for_the_store(action) and (rewrites or not answer):
                return given
        return private_namespace(caller.user, given, self._store_scopes)

    def _without_changes(self, answer: Json, resource: str, action: str, value: Json) -> Json:
        """The filter in a handler's dict. The changes that Aegra's handlers put in it go into `value`."""
        if action == "create_run":
            for name in ("config", "context"):
                if isinstance(answer.get(name), dict):
                    kwargs = value.setdefault("kwargs", {})
                    kwargs[name] = _merged(kwargs.get(name) or {}, answer.pop(name))
        wrapped = answer.get("metadata")
        if not isinstance(wrapped, dict) or "$eq" in wrapped or "$contains" in wrapped:
            return answer
        del answer["metadata"]
        if resource == "threads" and action in ("create", "update"):
            stamps = {key: item for key, item in wrapped.items() if not _is_comparison(key, item)}
            value["metadata"] = {**(value.get("metadata") or {}), **stamps}
            if not self._handlers_decide:  # or else nothing but this filter guards the thread
                wrapped = {key: item for key, item in wrapped.items() if key not in stamps}
        return {"$and": [answer, wrapped]} if answer and wrapped else answer or wrapped

    def _is_for_the_store(self, action: str) -> bool:
        return ("store", action) in self._handlers or ("store", "*") in self._handlers

    def _handler_for(self, resource: str, action: str) -> Handler | None:
        find = self._handlers.get
        return find((resource, action)) or find((resource, "*")) or find(("*", action)) or find(("*", "*"))

    async def _ask(self, handler: Handler, caller: Caller, resource: Any, action: Any, value: Json) -> Json:
        """The handler's dict, which is empty for a plain yes."""
        user: Any = caller.user
        if self._studio_is_let_in and user.identity == STUDIO_IDENTITY:
            user = StudioUser(STUDIO_IDENTITY, is_authenticated=True)
        context = AuthContext(permissions=user.permissions, user=user, resource=resource, action=action)
        try:
            answer = await handler(ctx=context, value=value)
        except AssertionError as error:
            raise Refused(str(error) or "Forbidden.") from None
        except Exception as error:
            if refusal := refusal_from(error):
                raise refusal from None
            log_failure(handler, error, logging.ERROR)
            raise Refused("The authorization handler failed. The server's log says where.") from None
        if answer is None or answer is True:
            return {}
        if answer is False:
            raise Refused("Forbidden.")
        if not isinstance(answer, Mapping):
            raise _broken(handler, f"a {type(answer).__name__}, not None, a bool or a dict")
        return dict(answer)


def _is_comparison(key: object, item: object) -> bool:
    names = [key, *item] if isinstance(item, dict) else [key]
    return any(str(name).startswith("$") for name in names)


def _merged(given: Json, forced: Json) -> Json:
    merged = given | forced
    if isinstance(given.get("configurable"), dict) and isinstance(forced.get("configurable"), dict):
        merged["configurable"] = given["configurable"] | forced["configurable"]
    return merged


def _broken(handler: Handler, gave: str) -> Refused:
    log.error("Auth handler %s gave %s.", getattr(handler, "__name__", "?"), gave)
    return Refused("The authorization handler's answer cannot be applied. The server's log says why.")
