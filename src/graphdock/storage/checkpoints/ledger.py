"""One reader's or writer's view of a thread: what is stored, under what it has written and not yet saved."""

from collections.abc import Iterable
from dataclasses import replace

import ormsgpack

from graphdock.records import EPOCH, Thread
from graphdock.storage.checkpoints import tables
from graphdock.storage.checkpoints.items import BLOCK, Items
from graphdock.storage.checkpoints.packing import Packed, references
from graphdock.storage.checkpoints.tables import Draft, Selection, Stored, TaskWrites
from graphdock.storage.database import Connection, Database

_COMPRESS_ITEMS_FROM = 4096
"""Every turn reads all of a conversation's rows, and a few kilobytes of prose hardly shrink."""


class Ledger:
    """A writer's `thread.epoch` must be its own, which keeps its rows in order after all earlier ones."""

    def __init__(self, database: Database, thread: Thread, run_id: str | None = None) -> None:
        self.database = database
        self.thread_id = thread.thread_id
        self.items = Items(thread.thread_id, thread.counters)
        self.run_id = run_id
        self.sealed = False
        """It takes no more checkpoints or writes."""
        self._seq = thread.epoch * EPOCH
        self._nothing_stored = thread.counters is None
        self._checkpoints: list[Stored] = []
        self._writes: list[tuple[tuple[str, str], TaskWrites]] = []

    @property
    def is_blank(self) -> bool:
        return self._nothing_stored and not self._checkpoints

    def add_checkpoint(
        self, ns: str, checkpoint_id: str, parent_id: str | None, header: bytes, channels: dict[str, Packed]
    ) -> None:
        self._checkpoints.append(Stored(ns, checkpoint_id, self._next_seq(), parent_id, header, channels))

    def add_writes(
        self, ns: str, checkpoint_id: str, task_id: str, task_path: str, values: list[tuple[str, Packed]]
    ) -> None:
        self._writes.append(((ns, checkpoint_id), TaskWrites(self._next_seq(), task_id, task_path, values)))

    def _next_seq(self) -> int:
        if self.sealed:
            raise RuntimeError("The run has ended, and can store no more state.")
        self._seq += 1
        return self._seq

    def take(self) -> Draft | None:
        """The unsaved rows. They stay readable here until `saved`."""
        numbers = self.items.unsaved
        if not (self._checkpoints or self._writes or numbers):
            return None
        self._nothing_stored = False
        thread_id, run_id, seal, pack = (
            self.thread_id,
            self.run_id,
            self.database.blobs.seal,
            ormsgpack.packb,
        )
        by_checkpoint: dict[tuple[str, str], list[tuple[object, ...]]] = {}
        for key, task in self._writes:
            by_checkpoint.setdefault(key, []).append(tuple(task))
        return Draft(
            [
                (
                    thread_id,
                    c.ns,
                    c.checkpoint_id,
                    c.seq,
                    c.parent_id,
                    run_id,
                    seal(pack((c.header, c.channels))),
                )
                for c in self._checkpoints
            ],
            [
                (thread_id, *key, tasks[0][0], run_id, seal(pack(tasks)))
                for key, tasks in by_checkpoint.items()
            ],
            [
                (thread_id, first // BLOCK, first, seal(pack(chunk), _COMPRESS_ITEMS_FROM))
                for first, chunk in self.items.chunks(numbers)
            ],
            self.items.counters(),
            (len(self._checkpoints), len(self._writes), len(numbers)),
        )

    def saved(self, draft: Draft) -> None:
        checkpoints, writes, items = draft.taken
        del self._checkpoints[:checkpoints], self._writes[:writes], self.items.unsaved[:items]

    async def select(self, selection: Selection, limit: int) -> list[Stored]:
        """Newest first."""
        # Copied before the read: a row that is saved meanwhile is then met twice, never missed.
        unsaved, unsaved_writes = [c for c in self._checkpoints if selection.covers(c)], list(self._writes)

        def newest(stored: list[Stored]) -> list[Stored]:
            unique = {(c.ns, c.checkpoint_id): c for c in (*stored, *unsaved)}
            return [
                replace(c, writes=list(c.writes))
                for c in sorted(unique.values(), key=lambda c: -c.seq)[:limit]
            ]

        async def read(connection: Connection) -> list[Stored]:
            found = await tables.select(connection, self.thread_id, selection, limit)
            if unsaved:
                found, seqs = newest(found), {c.seq for c in unsaved}
                # Writes can be saved before their checkpoint.
                await tables.add_writes(connection, self.thread_id, [c for c in found if c.seq in seqs])
            return found

        found = newest([]) if self._nothing_stored else await self.database.read(read)
        by_key = {(c.ns, c.checkpoint_id): c for c in found}
        for key, task in unsaved_writes:
            if key in by_key:
                by_key[key].writes.append(task)
        return found

    async def load(self, values: Iterable[Packed]) -> None:
        """Fetch the items that `values` refer to. They are at hand until the caller next awaits."""
        wanted = list(references(values))
        while missing := self.items.missing(wanted):
            self.items.learn(
                await self.database.read(lambda connection: self.items.read(connection, missing))
            )
