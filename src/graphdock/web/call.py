"""One request, as a handler sees it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, get_args, get_origin
from urllib.parse import parse_qsl

from pydantic import BaseModel, ConfigDict, ValidationError

from graphdock import wire
from graphdock.auth.caller import Caller
from graphdock.config.settings import Settings
from graphdock.errors import BadRequest, Invalid, TooLarge
from graphdock.operations import Operations
from graphdock.web.asgi import Receive, Scope, header

T = TypeVar("T")

_MOST_FAULTS = 5


class Query(BaseModel):
    """A route's query string. A list is given by repeating its name, with commas, or as a JSON array."""

    # Other parameters may be meant for an auth handler or a proxy.
    model_config = ConfigDict(extra="ignore", defer_build=True)


@dataclass(slots=True)
class Call:
    scope: Scope
    receive: Receive
    caller: Caller
    ops: Operations
    settings: Settings

    def header(self, name: str) -> str | None:
        return header(self.scope, name.encode())

    async def read(self) -> bytes:
        limit = self.settings.limits.body_bytes
        declared = header(self.scope, b"content-length")
        pieces: list[bytes] = []
        size, more = 0, True
        while size <= limit and not (declared and declared.isdecimal() and int(declared) > limit):
            if not more:
                return b"".join(pieces)
            message = await self.receive()
            if message["type"] == "http.disconnect":
                raise BadRequest("The connection closed before the body was complete.")
            pieces.append(message.get("body", b""))
            size, more = size + len(pieces[-1]), message.get("more_body", False)
        raise TooLarge(f"The body is larger than {limit} bytes. MAX_BODY_BYTES sets this limit.")

    async def json(self) -> Any:
        """Whatever its `Content-Type`, because Studio sends JSON as text. No body is an empty object."""
        data = (await self.read()).removeprefix(b"\xef\xbb\xbf")
        return wire.parse(data, self.settings.limits.json_depth) if data else {}

    def query(self, model: type[Query]) -> Any:
        given: dict[str, Any] = {}
        for name, value in parse_qsl(self.scope["query_string"].decode("latin-1")):
            field = model.model_fields.get(name)
            if field and list in map(get_origin, (field.annotation, *get_args(field.annotation))):
                given.setdefault(name, []).extend(
                    filter(None, (item.strip('[]" ') for item in value.split(",")))
                )
            else:
                given[name] = value
        return validated(model.model_validate, given)


def validated(validate: Callable[[Any], T], given: Any) -> T:
    try:
        return validate(given)
    except ValidationError as error:
        faults = [_fault(fault) for fault in error.errors(include_input=False)[:_MOST_FAULTS]]
        raise Invalid("; ".join(faults) + ".") from None


def _fault(fault: Any) -> str:
    message = (
        "unknown field" if fault["type"] == "extra_forbidden" else fault["msg"].removeprefix("Value error, ")
    )
    return f"{'.'.join(str(part)[:100] for part in fault['loc']) or 'body'}: {message}"
