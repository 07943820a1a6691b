"""Who is calling. Every operation takes a `Caller`."""

from collections.abc import Iterator, KeysView, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class User(BaseModel):
    """A signed-in user. Fields, the extra ones too, read as attributes, by `[]` and by `.get`."""

    model_config = ConfigDict(extra="allow")

    identity: str
    display_name: str | None = None
    is_authenticated: bool = True
    permissions: list[str] = Field(default_factory=list)
    org_id: str | None = None
    email: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return {**self.__dict__, **(self.__pydantic_extra__ or {})}

    def get(self, key: str, default: Any = None) -> Any:
        return self.to_dict().get(key, default)

    def __getitem__(self, key: str) -> Any:
        return self.to_dict()[key]

    def __contains__(self, key: object) -> bool:
        return key in self.to_dict()

    def keys(self) -> KeysView[str]:
        return self.to_dict().keys()

    def __repr_args__(self) -> Iterator[tuple[str, Any]]:
        # Extra fields may be tokens, and a repr ends up in logs and traces.
        yield "identity", self.identity


@dataclass(frozen=True, slots=True)
class Caller:
    """A user, with what their request hands on to the runs that it starts."""

    user: User
    signed_in: bool = False
    """False when the server has no auth, where a client may choose its own `user_id`."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """The headers that `http.configurable_headers` copies to the graph."""
    request_id: str | None = None
    trace: Mapping[str, str] = field(default_factory=dict)
    """The request's `traceparent` and `tracestate`, and the `user` that it names for traces alone."""


ANONYMOUS = Caller(User(identity="anonymous", display_name="Anonymous User"))

current_caller: ContextVar[Caller | None] = ContextVar("current_caller", default=None)
"""The caller of the run or custom route that is executing, for `get_client()` and `get_auth_ctx()`."""
