"""Calls a project's `@auth.authenticate` function. Whatever it does, the outcome is a `User` or a refusal."""

import asyncio
import inspect
import logging
import traceback
from collections.abc import Callable, Mapping, MutableMapping
from typing import Any
from urllib.parse import parse_qsl

import structlog
from pydantic import BaseModel, ValidationError

from graphdock import wire
from graphdock.auth.body import Receive, recording
from graphdock.auth.caller import User
from graphdock.auth.headers import Headers
from graphdock.errors import ConfigError, Refused, TooLarge

log = structlog.get_logger(__name__)

_PARAMETERS = ("request", "headers", "authorization", "method", "path", "path_params", "query_params", "body")
_CHALLENGE = {"WWW-Authenticate": "Bearer"}


def unauthenticated(message: str) -> Refused:
    return Refused(message, 401, _CHALLENGE)


def refusal_from(error: Exception) -> Refused | None:
    """The refusal that an `HTTPException` stands for, be it the SDK's, Starlette's or FastAPI's."""
    if isinstance(error, Refused):
        return error
    if not any(kind.__name__ == "HTTPException" for kind in type(error).__mro__):
        return None
    status, detail = getattr(error, "status_code", None), getattr(error, "detail", "")
    if not isinstance(status, int) or not 300 <= status < 600:
        return None
    text = detail if isinstance(detail, str) else wire.dumps(detail).decode()
    headers = {str(name): str(value) for name, value in (getattr(error, "headers", None) or {}).items()}
    return Refused(text, int(status), headers)


def log_failure(handler: Callable[..., Any], error: Exception, level: int) -> None:
    """Says where, and leaves the exception's text out, because that often quotes the token."""
    frames = traceback.extract_tb(error.__traceback__)
    source = getattr(getattr(inspect.unwrap(handler), "__code__", None), "co_filename", None)
    frame = ([frame for frame in frames if frame.filename == source] or frames)[-1]
    name = getattr(handler, "__name__", type(handler).__name__)
    log.log(level, "Auth handler %s raised %s at %s:%s", name, type(error).__name__, *frame[:2])


class AuthenticateHandler:
    def __init__(self, function: Callable[..., Any], max_body_bytes: int) -> None:
        self._function = function
        self._max_body_bytes = max_body_bytes
        self._is_async = inspect.iscoroutinefunction(function)
        self._positional, self._named = _parameters_of(function)

    async def __call__(self, scope: MutableMapping[str, Any], receive: Receive, headers: Headers) -> User:
        try:
            args = [await self._argument(name, scope, receive, headers) for name in self._positional]
            named = {name: await self._argument(name, scope, receive, headers) for name in self._named}
            if self._is_async:
                answer = await self._function(*args, **named)
            else:
                answer = await asyncio.to_thread(self._function, *args, **named)
                if inspect.isawaitable(answer):
                    answer = await answer
            return _user_from(answer)
        except TooLarge:
            raise
        except Exception as error:
            if refusal := refusal_from(error):
                raise refusal from None
            log_failure(self._function, error, logging.INFO)
            raise unauthenticated("Authentication failed.") from None

    async def _argument(
        self, name: str, scope: MutableMapping[str, Any], receive: Receive, headers: Headers
    ) -> Any:
        match name:
            case "headers":
                return headers
            case "authorization":
                return headers.get("authorization")
            case "method":
                return scope.get("method", "GET")
            case "path":
                return scope["path"]
            case "path_params":
                return dict(scope.get("path_params") or {})
            case "query_params":
                return dict(parse_qsl(scope["query_string"].decode("latin-1"), keep_blank_values=True))
        from starlette.requests import Request

        # A websocket's handshake is a GET without a body, and handlers expect a `Request`.
        as_http = scope if scope["type"] == "http" else {**scope, "type": "http", "method": "GET"}
        request = Request(as_http, recording(scope, receive, self._max_body_bytes))
        if name == "request":
            return request
        try:
            return wire.loads(await request.body())
        except ValueError:
            return {}  # the route reports a body that it cannot use


def _parameters_of(function: Callable[..., Any]) -> tuple[list[str], list[str]]:
    """What to pass by position, and what by name."""
    parameters = list(inspect.signature(function).parameters.values())
    plain = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    known = [p for p in plain if p.name in _PARAMETERS]
    unknown = [p for p in plain if p.name not in _PARAMETERS and p.default is p.empty]
    if not known and plain and plain[0].kind is not plain[0].KEYWORD_ONLY and unknown in ([], plain[:1]):
        return ["headers"], []  # Aegra passes the headers, whatever the parameter is called
    if unknown:
        raise ConfigError(
            f"auth.path: the @auth.authenticate function needs {unknown[0].name!r}, which is not passed. "
            f"It can take any of: {', '.join(_PARAMETERS)}."
        )
    if not plain and parameters:
        return (["headers"], []) if parameters[0].kind is parameters[0].VAR_POSITIONAL else ([], ["headers"])
    positional = [p.name for p in known if p.kind is p.POSITIONAL_ONLY]
    return positional, [p.name for p in known if p.name not in positional]


def _user_from(answer: Any) -> User:
    fields = _fields_of(answer)
    if not fields.get("is_authenticated", True) or answer is None or answer is False:
        raise unauthenticated("Authentication failed.")
    identity = fields.get("identity")
    if isinstance(identity, bytes):  # a header that was looked up by a bytes name
        fields["identity"] = identity.decode()
    elif identity is not None and not isinstance(identity, bool):
        fields["identity"] = str(identity)  # a number or a UUID, as the user's database has it
    if not fields.get("identity") or "\x00" in str(fields["identity"]):
        log.error("The @auth.authenticate function returned no usable identity.")
        raise unauthenticated("Authentication failed.")
    fields["permissions"] = fields.get("permissions") or []
    fields["display_name"] = fields.get("display_name") or fields["identity"]
    try:
        return User.model_validate(fields)
    except ValidationError as error:
        faults = "; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())
        log.error("The @auth.authenticate function returned a user that is not valid: %s", faults)
        raise unauthenticated("Authentication failed.") from None


def _fields_of(answer: Any) -> dict[str, Any]:
    if isinstance(answer, str | bytes):
        return {"identity": answer}
    if isinstance(answer, Mapping):
        return dict(answer)
    names = {*User.model_fields, *getattr(answer, "__dict__", ()), *getattr(answer, "__slots__", ())}
    names.update(getattr(answer, "_fields", ()))
    if isinstance(answer, BaseModel):
        names.update(answer.model_extra or ())
    return {name: getattr(answer, name) for name in names if name[0] != "_" and hasattr(answer, name)}
