"""What callers may ask for. A field that is not declared here is refused, unless it is null."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)

from graphdock import wire
from graphdock.records import Durability, Strategy, ThreadStatus
from graphdock.wire import Json

_NUL = re.compile(rb"(?<!\\)(?:\\\\)*\\u0000")


def _without_nul(value: Any) -> Any:
    # PostgreSQL cannot hold it in a column that is searched, and both databases must answer alike.
    if value and b"\\u0000" in (encoded := wire.dumps(value)) and _NUL.search(encoded):
        raise ValueError("cannot contain the character U+0000")
    return value


Text = Annotated[str, AfterValidator(_without_nul)]
Id = Annotated[Text, Field(min_length=1)]
Metadata = Annotated[Json, AfterValidator(_without_nul)]
Limit = Annotated[int, Field(ge=1)]
Offset = Annotated[int, Field(ge=0, lt=2**31)]
SortOrder = Annotated[
    Literal["asc", "desc"], BeforeValidator(lambda v: v.lower() if isinstance(v, str) else v)
]
IfExists = Literal["raise", "do_nothing"]
Nodes = Annotated[
    Literal["*"] | list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) and v != "*" else v)
]
StreamMode = Literal[
    "values",
    "updates",
    "messages",
    "messages-tuple",
    "custom",
    "tasks",
    "checkpoints",
    "debug",
    "events",
    "tools",
    "lifecycle",
]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, given: Any) -> Any:
        if isinstance(given, dict) and None in given.values():
            return {name: value for name, value in given.items() if value is not None}
        return given


class Config(Request):
    """LangGraph moves any other key into `configurable`."""

    model_config = ConfigDict(extra="allow")

    configurable: Json = Field(default_factory=dict)
    tags: list[str] | None = None
    recursion_limit: Annotated[int, Field(ge=1, lt=2**63)] | None = None
    max_concurrency: Annotated[int, Field(ge=1, lt=2**31)] | None = None
    run_name: str | None = None
    metadata: Json | None = None


class Checkpoint(Request):
    thread_id: str | None = None
    """The thread in the path wins."""
    checkpoint_ns: Text = ""
    checkpoint_id: Text | None = None
    checkpoint_map: dict[str, Text] | None = None

    def coordinates(self) -> Json:
        return {name: value for name, value in self if value and name != "thread_id"}


class Send(Request):
    node: str
    input: Any = None


class Command(Request):
    resume: Any = None
    update: Json | list[tuple[str, Any]] | None = None
    goto: str | Send | list[str | Send] | None = None


class LangSmithTracing(Request):
    project_name: str | None = None
    example_id: str | None = None


class AtCheckpoint(Request):
    checkpoint: Checkpoint | None = None
    checkpoint_id: Text | None = None
    checkpoint_ns: Text = ""

    def coordinates(self) -> Json:
        given = self.checkpoint.coordinates() if self.checkpoint else {}
        if self.checkpoint_ns:
            given["checkpoint_ns"] = self.checkpoint_ns
        return given | {"checkpoint_id": self.checkpoint_id} if self.checkpoint_id else given


class RunRequest(AtCheckpoint):
    assistant_id: Id
    """An assistant's id, or a graph's for its default assistant."""
    input: Any = None
    command: Command | None = None
    metadata: Metadata | None = None
    config: Config | None = None
    context: Json | None = None
    stream_mode: Annotated[list[StreamMode], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)] = [
        "values"
    ]
    stream: bool = True
    """Every run can be streamed. The route decides whether this reply is its stream."""
    stream_subgraphs: bool = False
    stream_resumable: bool = True
    """Every stream can be resumed."""
    interrupt_before: Nodes | None = None
    interrupt_after: Nodes | None = None
    durability: Durability | None = None
    checkpoint_during: bool | None = None
    strict_resume: bool = False
    multitask_strategy: Strategy = "enqueue"
    if_not_exists: Literal["create", "reject"] = "reject"
    on_completion: Literal["delete", "keep"] | None = None
    on_disconnect: Literal["cancel", "continue"] = "continue"
    after_seconds: Annotated[float, Field(ge=0, le=10**9)] = 0
    webhook: Text | None = None
    langsmith_tracer: LangSmithTracing | None = None
    feedback_keys: list[str] | None = None

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.feedback_keys:
            raise ValueError(
                "feedback_keys needs LangSmith's own server. Ask LangSmith for feedback tokens instead"
            )
        if self.command and self.input:
            raise ValueError("give either input or command, not both")
        return self


class Ttl(Request):
    ttl: Annotated[float, Field(gt=0, le=10**9)] | None = Field(
        None, validation_alias=AliasChoices("ttl", "default_ttl")
    )
    """Minutes."""
    strategy: Literal["delete", "keep_latest"] | None = None


class StateUpdate(Request):
    values: Any = None
    command: Command | None = None
    as_node: str | None = None

    @model_validator(mode="after")
    def _is_one_update(self) -> Self:
        if self.command and self.values:
            raise ValueError("give either values or command, not both")
        return self


class Superstep(Request):
    updates: list[StateUpdate]


class ThreadUpdate(Request):
    metadata: Metadata | None = None
    ttl: Ttl | None = None


class ThreadCreate(ThreadUpdate):
    thread_id: Id | None = Field(None, validation_alias=AliasChoices("thread_id", "threadId"))
    if_exists: IfExists = Field("raise", validation_alias=AliasChoices("if_exists", "ifExists"))
    initial_state: Json | None = None
    """Values that are applied before any supersteps. Both need `metadata.graph_id`."""
    supersteps: list[Superstep] | None = None


class ThreadFilter(Request):
    metadata: Metadata | None = None
    values: Json | None = None
    ids: list[Text] | None = None
    status: ThreadStatus | None = None
    text: Text | None = None
    """Part of `metadata.thread_name`, in any letter case, or a thread id or its last 8 characters."""
    waiting: bool = False
    """Only threads that wait for a person: interrupted, and not by a cancel."""


class ThreadSearch(ThreadFilter):
    limit: Limit = 10
    offset: Offset = 0
    sort_by: Literal["thread_id", "status", "created_at", "updated_at", "state_updated_at"] = "updated_at"
    sort_order: SortOrder = "desc"


class StateEdit(AtCheckpoint):
    values: Any = None
    as_node: str | None = None


class AssistantUpdate(Request):
    graph_id: Id | None = None
    name: Text | None = None
    description: Text | None = None
    metadata: Metadata | None = None
    config: Config | None = None
    context: Json | None = None


class AssistantCreate(AssistantUpdate):
    graph_id: Id
    assistant_id: Id | None = None
    if_exists: IfExists = "raise"


class AssistantFilter(Request):
    metadata: Metadata | None = None
    graph_id: Text | None = None
    name: Text | None = None
    description: Text | None = None


class AssistantSearch(AssistantFilter):
    limit: Limit = 10
    offset: Offset = 0
    sort_by: Literal["assistant_id", "graph_id", "name", "created_at", "updated_at"] = "created_at"
    sort_order: SortOrder = "desc"
