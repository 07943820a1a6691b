"""One import: what it was told, what it works with, and what it has done so far."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Literal

from langgraph.checkpoint.serde.base import SerializerProtocol

from graphdock.config.settings import Settings
from graphdock.importing.values import Decoder
from graphdock.project.graphs import Graphs
from graphdock.records import from_datetime
from graphdock.storage.database import Database, Row
from graphdock.storage.imports import target
from graphdock.storage.store.store import DatabaseStore

PAGE = 100
Outcome = Literal["imported", "present", "failed"]

_MOST_SHOWN = 20


@dataclass(frozen=True, slots=True)
class Request:
    source: str | Path
    """A PostgreSQL URL or a SQLite file."""
    schema: str = "public"
    dry_run: bool = False
    graph: str | None = None
    owner: str | None = None
    owner_key: str | None = None
    unprefix_store: bool = False
    source_key: str | None = field(default=None, repr=False)
    """What an encrypted graphdock database was made with, if not the target's key."""


@dataclass(slots=True)
class Tally:
    """It stays small however much goes wrong."""

    on_progress: Callable[[str, int, int], None] = lambda kind, done, total: None
    source: str = ""
    counts: dict[str, Counter[Outcome]] = field(default_factory=lambda: defaultdict(Counter))
    failures: list[str] = field(default_factory=list)
    """The first few."""
    notes: Counter[str] = field(default_factory=Counter)
    """Each has `{}` for its count."""

    def fail(self, kind: str, name: object, reason: object) -> None:
        self.counts[kind]["failed"] += 1
        if len(self.failures) < _MOST_SHOWN:
            self.failures.append(f"{kind} {name!r}: {reason}")

    def progress(self, kind: str, total: int) -> None:
        self.on_progress(kind, self.counts[kind].total(), total)


@dataclass(frozen=True, slots=True)
class Job:
    request: Request
    settings: Settings
    graphs: Graphs
    database: Database
    serde: SerializerProtocol
    store: DatabaseStore
    decoder: Decoder
    tally: Tally
    is_set_up: bool
    """False in a dry run whose database has no tables yet, or does not exist."""

    async def put_if_newer(self, table: target.Table, rows: Sequence[Row], kind: str) -> None:
        if not self.request.dry_run:
            stored = await self.database.write(
                partial(target.put_if_newer, table=table, rows=rows), bulk=True
            )
        else:
            stored = await self.newer_rows(table, rows)
        self.tally.counts[kind].update(imported=len(stored), present=len(rows) - len(stored))

    async def newer_rows(self, table: target.Table, rows: Sequence[Row]) -> list[Row]:
        if not self.is_set_up:
            return list(rows)
        return await self.database.read(partial(target.newer_rows, table=table, rows=rows))


def moment(text: str) -> int:
    """An ISO time with its offset, in microseconds since the Unix epoch."""
    return from_datetime(datetime.fromisoformat(text))
