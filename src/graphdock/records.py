"""The nouns. Times are microseconds since the Unix epoch, which both databases store and compare alike."""

import os
import time
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from graphdock.wire import Json

RunStatus = Literal["pending", "running", "success", "error", "timeout", "interrupted"]
ThreadStatus = Literal["idle", "busy", "interrupted", "error"]
Strategy = Literal["enqueue", "reject", "interrupt", "rollback"]
Durability = Literal["sync", "async", "exit"]
Cancel = Literal["interrupt", "rollback", "timeout"]

SECOND = 1_000_000
UNFINISHED = ("pending", "running")
EPOCH = 1 << 28
"""A position is `epoch * EPOCH + n`. Each claim of a run and each state update starts an epoch."""
GAP = 64
"""The fewest positions from one event to the next, and from an epoch's start to its first event."""

_UNIX_EPOCH = datetime.fromtimestamp(0, UTC)
_DEFAULT_ASSISTANTS = uuid.UUID("6ba7b821-9dad-11d1-80b4-00c04fd430c8")


def now() -> int:
    return time.time_ns() // 1000


def to_datetime(moment: int) -> datetime:
    return _UNIX_EPOCH + timedelta(microseconds=moment)


def from_datetime(when: datetime) -> int:
    """A time without a zone is in UTC."""
    return (when.replace(tzinfo=when.tzinfo or UTC) - _UNIX_EPOCH) // timedelta.resolution


def iso(moment: int) -> str:
    return f"{_iso_second(moment // SECOND)}.{moment % SECOND:06}+00:00"


@lru_cache(maxsize=256)
def _iso_second(second: int) -> str:
    return to_datetime(second * SECOND).isoformat()[:19]


def new_id() -> str:
    """A version 7 UUID: ids that rise with time keep index inserts on one page."""
    head, tail = f"{time.time_ns() // 1_000_000:012x}", os.urandom(10)
    digits = tail.hex()
    return f"{head[:8]}-{head[8:]}-7{digits[2:5]}-{'89ab'[tail[0] & 3]}{digits[5:8]}-{digits[8:]}"


@lru_cache(maxsize=1024)
def default_assistant_id(graph_id: str) -> str:
    return str(uuid.uuid5(_DEFAULT_ASSISTANTS, graph_id))


@dataclass(slots=True)
class Assistant:
    assistant_id: str
    owner: str | None
    """None for a graph's default assistant."""
    version: int
    graph_id: str
    name: str
    description: str | None
    created_at: int
    updated_at: int
    metadata: Json
    config: Json
    context: Json


@dataclass(slots=True)
class Thread:
    thread_id: str
    owner: str
    created_at: int
    updated_at: int
    state_updated_at: int
    status: ThreadStatus = "idle"
    active: int = 0
    """How many of its runs are unfinished."""
    epoch: int = 0
    logged: int = 0
    """The position of the newest stored event."""
    ttl_minutes: float | None = None
    ttl_strategy: str | None = None
    expires_at: int | None = None
    state: bytes | None = None
    """Its packed values, interrupts and error; see `storage.checkpoints.results`."""
    counters: str | None = None
    """The next item numbers, as JSON. None until the thread has a checkpoint."""
    metadata: Json = field(default_factory=dict)


@dataclass(slots=True)
class RunSpec:
    """What a run executes. It holds no secrets, so it can be shown to the run's readers."""

    input: Any = None
    command: Json | None = None
    config: Json = field(default_factory=dict)
    context: Json = field(default_factory=dict)
    checkpoint: Json | None = None
    stream_mode: list[str] = field(default_factory=list)
    subgraphs: bool = False
    whole_state: bool = False
    """Stream every state key, not only those of the output schema."""
    interrupt_before: list[str] | Literal["*"] | None = None
    interrupt_after: list[str] | Literal["*"] | None = None
    durability: Durability = "async"
    strict_resume: bool = False
    webhook: str | None = None
    temporary: bool = False
    """The run's thread goes when the run ends."""
    langsmith_tracer: Json | None = None

    @classmethod
    def stored(cls, fields: Json) -> "RunSpec":
        """While a deployment rolls, a later release may have stored more. One such run must not stop the queue."""
        return cls(**{name: value for name, value in fields.items() if name in cls.__dataclass_fields__})


@dataclass(slots=True)
class Run:
    run_id: str
    thread_id: str
    assistant_id: str
    graph_id: str
    owner: str
    multitask_strategy: Strategy
    created_at: int
    updated_at: int
    status: RunStatus = "pending"
    attempt: int = 0
    """How often it has been claimed. With `run_id`, the fence that every write of an attempt checks."""
    crashes: int = 0
    """How many attempts ended with their instance. A hand-over or an outage is not one."""
    refusals: int = 0
    """How many attempts ended because the database, though it was there, refused a node."""
    cancel: Cancel | None = None
    started_at: int | None = None
    answers: str | None = None
    """The id of the interrupt that a bare resume value answers."""
    output: bytes | None = None
    """Its packed values, interrupts and error; see `storage.checkpoints.results`."""
    metadata: Json = field(default_factory=dict)
    spec: RunSpec = field(default_factory=RunSpec)
    private: Json = field(default_factory=dict)
    """The caller, and the secrets among the run's settings. They leave the row when the run ends."""


@dataclass(slots=True)
class Result:
    """Where a run left its thread."""

    values: Any = None
    interrupts: dict[str, list[Json]] = field(default_factory=dict)
    """By task id."""
    error: Json | None = None
    ending: Literal["paused", "cancelled"] | None = None
    """Why a run that did not fail stopped short. It pauses at an interrupt or a breakpoint."""

    def pending_interrupts(self) -> list[Json]:
        return [interrupt for interrupts in self.interrupts.values() for interrupt in interrupts]


@dataclass(frozen=True, slots=True)
class Page:
    limit: int = 10
    offset: int = 0
    sort_by: str = "created_at"
    descending: bool = True
    after: tuple[Any, str] | None = None
    """The sort value and id of the row that the page follows, for walking through many pages."""


class Backlog(NamedTuple):
    """The unfinished runs of a graph."""

    graph_id: str
    queued: int = 0
    """They could be claimed now."""
    deferred: int = 0
    """They wait for their time, or for an earlier run of their thread."""
    running: int = 0
    oldest_s: float = 0
    """How long the oldest queued one has been due."""


class Event(NamedTuple):
    """A part of a run's stream, encoded once.

    `mode` is one of LangGraph's stream modes, with its payload as `data` (`messages` is
    `[message, metadata]`; a run's last `values` has `__interrupt__` if it paused), or one of ours:

    - `metadata`: `{run_id, attempt}`, first in each attempt.
    - `dispatch`: `{name, data}` from `dispatch_custom_event`.
    - `lifecycle`: `{event, namespace, graph_name, tool_call_id?, error?}` as a subgraph starts or ends.
    - `error`: `{error, message}`, just before the `end` of a failed run.
    - `end`: `{status, paused, interrupts}`, last in each run. `status` is the run's, `paused` is true at an
      interrupt or a breakpoint, and `interrupts` is `[{id, value}]`.
    - `state_update`: `{state}`, after a state update. Its `run_id` is empty.
    """

    position: int
    run_id: str
    mode: str
    namespace: tuple[str, ...]
    data: bytes
    at: int = 0
    """When it happened, in milliseconds since the Unix epoch. If it is 0, the log fills it in."""
