"""The replies' types, for the API docs. `views` builds them."""

from datetime import datetime
from typing import Any

from typing_extensions import TypedDict

from graphdock.records import Cancel, RunStatus, Strategy, ThreadStatus
from graphdock.wire import Json


class Assistant(TypedDict):
    assistant_id: str
    graph_id: str
    name: str
    description: str | None
    version: int
    config: Json
    context: Json
    metadata: Json
    created_at: datetime
    updated_at: datetime


class Thread(TypedDict):
    thread_id: str
    created_at: datetime
    updated_at: datetime
    state_updated_at: datetime
    metadata: Json
    status: ThreadStatus
    user_id: str
    values: Any
    interrupts: dict[str, list[Json]]
    error: Json | None


class Run(TypedDict):
    run_id: str
    thread_id: str
    assistant_id: str
    created_at: datetime
    updated_at: datetime
    status: RunStatus
    metadata: Json
    multitask_strategy: Strategy
    cancel_reason: Cancel | None
    kwargs: Json
    user_id: str
    output: Any
    error_message: str | None
